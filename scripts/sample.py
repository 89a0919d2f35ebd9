# ruff: noqa: F821 (Snakemake defines `snakemake`)
from standoff import report
from standoff.campaign import stages
from standoff.workflow import jobs

with jobs.run_stage(snakemake, "sample") as (campaign, job):
    stages.write_samples(campaign)
    preview_path = campaign.results / "preview.png"
    report.write_preview(preview_path, campaign.config, campaign.site, campaign.list_scenarios())
    job.log_info(f"Check the structure, the probes and the sources in {preview_path}.")
