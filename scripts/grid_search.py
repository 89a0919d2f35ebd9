# ruff: noqa: F821 (Snakemake defines `snakemake`)
from standoff.training import grid_search
from standoff.workflow import jobs

with jobs.run_stage(snakemake, "grid_search") as (campaign, job):
    points = map(campaign.get_grid_point_path, range(len(grid_search.GRID)))
    grid_search.merge_grid_results(points, campaign.results / "grid_search.csv")
