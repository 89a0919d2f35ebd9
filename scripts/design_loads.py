# ruff: noqa: F821 (Snakemake defines `snakemake`)
from standoff.design import stages
from standoff.workflow import jobs

with jobs.run_stage(snakemake, "design_loads") as (campaign, job):
    job.log_info(stages.write_design_loads(campaign))
