# ruff: noqa: F821 (Snakemake defines `snakemake`)
from standoff.training import grid_search
from standoff.workflow import jobs

index = int(snakemake.wildcards.index)
with jobs.run_stage(snakemake, f"grid_point_{index}") as (campaign, job):
    settings = campaign.config.surrogate.model_copy(update={"model": "bdl-paper"})
    grid_search.evaluate_grid_point(
        campaign.results / "dataset.h5", index, campaign.get_grid_point_path(index), settings
    )
