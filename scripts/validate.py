# ruff: noqa: F821 (Snakemake defines `snakemake`)
from standoff.training import stages
from standoff.workflow import jobs

with jobs.run_stage(snakemake, "validate") as (campaign, job):
    results, settings = campaign.results, campaign.config.surrogate
    progress = job.create_progress_reporter("Validating")
    metrics = stages.run_validate_stage(
        results / "dataset.h5", results / "metrics.json", settings, progress, campaign.tuning
    )
    job.log_info(
        "On held-out sources: peak error {mape:.1%}, interval coverage {picp:.1%}.".format(**metrics["test"])
    )
