# ruff: noqa: F821 (Snakemake defines `snakemake`)
from standoff.training import comparison
from standoff.workflow import jobs

with jobs.run_stage(snakemake, "compare") as (campaign, job):
    results = campaign.results
    comparison.run_compare_stage(
        results / "dataset.h5", results / "comparison.csv", campaign.config.surrogate
    )
