# ruff: noqa: F821 (Snakemake defines `snakemake`)
from standoff import report
from standoff.campaign import stages
from standoff.workflow import jobs

with jobs.run_stage(snakemake, "report") as (campaign, job):
    stages.remove_stale_outputs(campaign)
    report.build_report(campaign.results.path)
