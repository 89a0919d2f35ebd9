# ruff: noqa: F821 (Snakemake defines `snakemake`)
from standoff.campaign import stages
from standoff.workflow import jobs

with jobs.run_stage(snakemake, "active_learning") as (campaign, job):
    job.log_info(stages.select_next_round(campaign, snakemake.params.case_count))
