# ruff: noqa: F821 (Snakemake defines `snakemake`)
from standoff.campaign import stages
from standoff.workflow import jobs

with jobs.run_stage(snakemake, "render") as (campaign, job):
    job.log_info(stages.render_cases(campaign))
