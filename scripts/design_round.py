# ruff: noqa: F821 (Snakemake defines `snakemake`)
from standoff.design import stages
from standoff.workflow import jobs

with jobs.run_stage(snakemake, "design_round") as (campaign, job):
    job.log_info(stages.run_design_round(campaign, job.create_progress_reporter("Training")))
