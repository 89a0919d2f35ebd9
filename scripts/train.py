# ruff: noqa: F821 (Snakemake defines `snakemake`)
from standoff.training import stages
from standoff.workflow import jobs

with jobs.run_stage(snakemake, "train") as (campaign, job):
    results, progress = campaign.results, job.create_progress_reporter("Training")
    stages.run_train_stage(
        results / "dataset.h5", results / "model.h5", campaign.config.surrogate, progress, campaign.tuning
    )
