"""The `design_loads` stage: rounds that add design cases to a campaign, then the table of design loads."""

import numpy as np

from standoff.campaign import stages
from standoff.campaign.design_rounds import DesignRound, build_rounds_table
from standoff.campaign.plan import Campaign
from standoff.design.schedule import FILE_NAME, build_schedule
from standoff.design.search import RegionSearch, list_regions
from standoff.design.selection import select_cases
from standoff.prediction import CampaignModel, load_campaign_model
from standoff.prediction.columns import Columns
from standoff.prediction.envelope import stack_sources
from standoff.scenarios import pack_scenarios
from standoff.storage import Dataset, read_dataset
from standoff.tables import write_table
from standoff.training.cross_validation import Progress
from standoff.training.fitting import create_surrogate, fit_campaign_model

DIGITS = 9  # Governing positions keep a millimetre in site coordinates of up to 1,000 km.


def create_searches(model: CampaignModel, dataset: Dataset) -> list[RegionSearch]:
    return [RegionSearch(model, dataset, region) for region in list_regions(model)]


def run_design_round(campaign: Campaign, progress: Progress | None = None) -> str:
    """Train on the finished cases, and record the scenarios to simulate next, if any."""
    if not campaign.needs_design_round():
        return "An earlier job has completed this round."
    dataset_path = campaign.results.get_state_path("design_round.h5")
    dataset = stages.collect_dataset(campaign, dataset_path, histories=False)
    dataset_path.unlink()
    surrogate = create_surrogate(campaign.config.surrogate)
    model = fit_campaign_model(dataset, surrogate, progress, scores_unseen_points=False)
    points = dataset.panel_indices if dataset.panels else np.arange(len(dataset.probes))
    searches = create_searches(model, dataset)
    summaries = [search.summarize_points(points) for search in searches]
    attempted = stack_sources(pack_scenarios(campaign.list_scenarios()))
    sources = select_cases(searches, summaries, points, attempted, campaign.count_remaining_design_cases())
    record = DesignRound(
        state=campaign.compute_design_state(),
        cases=len(dataset.scenarios),
        rows=len(points) * len(searches),
        confirmed=sum(int(summary.is_confirmed.all(axis=1).sum()) for summary in summaries),
        max_excess=max(float((summary.predicted / summary.simulated).max()) - 1 for summary in summaries),
        next=sources.tolist(),
    )
    campaign.record_design_round(record)
    stages.write_samples(campaign)
    purpose = ", to tighten the bounds" if len(sources) and record["confirmed"] == record["rows"] else ""
    return (
        f"Design round {len(campaign.read_design_rounds())}: {record['cases']} cases confirm "
        f"{record['confirmed']} of {record['rows']} {'panel' if dataset.panels else 'probe'} rows; "
        f"{len(sources) or 'no'} more to simulate{purpose}."
    )


def write_design_loads(campaign: Campaign) -> str:
    """Write design_loads.csv from dataset.h5 and model.h5, and return a summary."""
    results = campaign.results
    model, dataset = load_campaign_model(results / "model.h5"), read_dataset(results / "dataset.h5", False)
    columns = build_schedule(model, dataset, create_searches(model, dataset))
    write_table(results / FILE_NAME, columns, DIGITS)
    if rounds := campaign.read_design_rounds():
        write_table(results / "design_rounds.csv", build_rounds_table(rounds), digits=4)
    else:
        (results / "design_rounds.csv").unlink(missing_ok=True)
    lines = [f"{results / FILE_NAME}: {_describe_schedule(columns)}"]
    if model.mesh_check["verdict"] == "failed":
        lines.append(
            f"Warning: the mesh check failed: {model.describe_bias()}. The loads are not corrected for it."
        )
    if model.mesh_error is None:
        lines.append(f"Warning: {model.describe_mesh_error()}")
    if dataset.missing:
        lines.append(f"Warning: {len(dataset.missing)} cases gave no loads, and are not covered.")
    return "\n".join(lines)


def _describe_schedule(columns: Columns) -> str:
    kind = columns["kind"][0]
    is_confirmed, utilisation = columns["simulated"][columns["kind"] == kind], columns["utilisation"]
    text = f"{is_confirmed.sum()} of {len(is_confirmed)} {kind} rows are confirmed by simulation."
    if not is_confirmed.all():
        text += " The others keep the surrogate's bound: raise design_loads.max_cases to confirm more."
    if not np.isnan(utilisation).all():
        worst = np.nanargmax(utilisation)
        text += (
            f" {(utilisation > 1).sum()} exceed their capacity. The highest utilisation is "
            f"{utilisation[worst]:.2f}, at {columns['name'][worst]} from {columns['zone'][worst]}."
        )
    return text
