# ruff: noqa: F821 (Snakemake defines `snakemake`)
from standoff import report
from standoff.campaign import stages
from standoff.verification import mesh_check
from standoff.workflow import jobs

with jobs.run_stage(snakemake, "mesh_sensitivity") as (campaign, job):
    verdict = stages.evaluate_mesh_check(campaign)
    job.log_info(mesh_check.describe_verdict(verdict))
    report.write_mesh_check_figure(campaign.results / "mesh_check.png", verdict)
