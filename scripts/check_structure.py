# ruff: noqa: F821 (Snakemake defines `snakemake`)
from standoff.campaign import stages
from standoff.workflow import jobs

with jobs.run_stage(snakemake, "mesh_sensitivity") as (campaign, job):
    job.log_info(stages.describe_structure_check(stages.evaluate_structure_check(campaign)))
