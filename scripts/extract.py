# ruff: noqa: F821 (Snakemake defines `snakemake`)
from standoff.campaign import stages
from standoff.workflow import jobs

with jobs.run_stage(snakemake, "extract") as (campaign, job):
    dataset = stages.extract_dataset(campaign)
    job.log_info(f"Collected {len(dataset.scenarios)} cases, with {len(dataset.missing) or 'none'} missing.")
    job.log_info(stages.describe_structure_check(dataset.mesh_check["structure"]))
