"""The stages that turn finished runs into a verdict, a dataset, or the next round's scenarios."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from standoff.campaign import simulation
from standoff.campaign.loads import CaseLoads, describe_faults, read_loads
from standoff.campaign.plan import Campaign
from standoff.campaign.results import STAGE_OUTPUTS, read_json, write_json
from standoff.campaign.runs import Run
from standoff.errors import StandoffError
from standoff.physics.loads import LOAD_COLUMNS
from standoff.scenarios import build_scenario_columns
from standoff.storage import Dataset, write_dataset
from standoff.storage.mesh_verdict import MeshVerdict
from standoff.tables import write_table
from standoff.verification import mesh_check


def write_samples(campaign: Campaign) -> None:
    write_table(campaign.results / "scenarios.csv", build_scenario_columns(campaign.list_scenarios()))
    write_table(campaign.results / "probes.csv", campaign.site.probes.to_columns())


def render_cases(campaign: Campaign) -> str:
    """Write every case's input files. This needs no solver, so it doesn't wait for the mesh check."""
    chosen = campaign.get_resolution()
    cases = campaign.create_runs(chosen or campaign.first_resolution)
    for run in cases:
        simulation.render_case(run, campaign.get_case_directory(run), campaign.solver)
    write_index(campaign, cases)
    caveat = "" if chosen else ", the coarsest candidate: the mesh check has not chosen yet"
    return f"Rendered {len(cases)} cases at resolution {cases[0].case.resolution:g}{caveat}."


def write_index(campaign: Campaign, runs: Sequence[Run]) -> None:
    columns = {
        "scenario": [run.name for run in runs],
        "role": [run.role for run in runs],
        "resolution": [run.case.resolution for run in runs],
        "folder": [f"cases/{run.id}" for run in runs],
    }
    write_table(campaign.results / "cases.csv", columns)


def evaluate_mesh_check(campaign: Campaign) -> MeshVerdict:
    runs, notes = campaign.mesh_plan
    config, campaign_range = campaign.config, campaign.mesh_study.campaign_range
    finished = [run for run in runs if campaign.get_case_directory(run).finished]
    notes = notes + [
        f"The run of {run.name} failed: {campaign.get_case_directory(run).failure}."
        for run in campaign.filter_unfinished(runs)
    ]
    rows = [
        mesh_check.compare_with_reference(
            run.case, _read_run_loads(campaign, run), config.mesh_check, campaign_range
        )
        for run in finished
    ]
    verdict = mesh_check.evaluate_mesh_convergence(rows, config, campaign_range, notes)
    write_table(campaign.results / "mesh_check.csv", mesh_check.concatenate_tables(rows), digits=6)
    write_json(campaign.results / "mesh_check.json", verdict.to_json() | {"key": campaign.mesh_key})
    return verdict


def evaluate_structure_check(campaign: Campaign) -> dict[str, Any]:
    """Compute the relative change of each probe's load on a finer mesh. The result is informational."""
    path = campaign.results / "structure_check.csv"
    runs = campaign.plan_structure_check(campaign.require_resolution())
    if not isinstance(runs, str) and (missing := campaign.filter_unfinished(runs)):
        runs = (
            f"its run at resolution {missing[0].case.resolution:g} {_describe_missing(campaign, missing[0])}"
        )
    if isinstance(runs, str):
        path.unlink(missing_ok=True)
        return {"skipped": runs}
    probes = campaign.site.probes
    chosen, finer = (_read_run_loads(campaign, run) for run in runs)
    table = {"probe": np.array(probes.names), **dict(zip("xyz", probes.coordinates.T, strict=True))}
    for column in ("peak_kpa", "impulse_pa_s"):
        before, after = chosen.get_column(column)[: len(probes)], finer.get_column(column)[: len(probes)]
        table |= {
            column: before,
            f"finer_{column}": after,
            f"{column.split('_')[0]}_change": after / before - 1,
        }
    write_table(path, table, digits=6)
    median, p90 = np.nanquantile(np.abs(table["peak_change"]), [0.5, 0.9]).tolist()
    return {
        "scenario": runs[0].name,
        "resolution": runs[0].case.resolution,
        "finer_resolution": runs[1].case.resolution,
        "median_change": median,
        "p90_change": p90,
        "table": mesh_check.serialize_table(table),
    }


def describe_structure_check(record: dict[str, Any]) -> str:
    if "skipped" in record:
        return f"The convergence check on the structure was skipped: {record['skipped'].rstrip('.')}."
    return (
        f"On the structure, refining scenario {record['scenario']} from {record['resolution']:g} to "
        f"{record['finer_resolution']:g} changes the median peak by {record['median_change']:.1%}, and "
        f"90% of peaks by under {record['p90_change']:.1%}."
    )


def collect_dataset(campaign: Campaign, path: Path, histories: bool = True) -> Dataset:
    """Write the finished cases as a dataset, which names the others and why they are missing."""
    config, site = campaign.config, campaign.site
    cases = campaign.create_runs(campaign.require_resolution())
    probe_count = len(site.probes)
    values = np.empty((len(LOAD_COLUMNS), len(cases), probe_count))
    surface = np.empty((len(LOAD_COLUMNS), len(cases), len(site.surface or ())), dtype=np.float32)
    kept: list[Run] = []
    cost, missing = [], {}
    for run in cases:
        if not campaign.get_case_directory(run).finished:
            missing[run.name] = _describe_missing(campaign, run)
            continue
        loads = _read_run_loads(campaign, run)
        if loads.faults:  # Only if the extraction has become stricter since the case ran.
            missing[run.name] = f"failed: {describe_faults(loads.faults, site.probes)}"
            if not config.allow_missing:
                raise StandoffError(
                    f"Scenario {run.name} {missing[run.name]}. "
                    f"Delete {campaign.get_case_directory(run).path} to run it "
                    "again, or leave it out with allow_missing: true."
                )
            continue
        values[:, len(kept)], surface[:, len(kept)] = np.hsplit(loads.values, [probe_count])
        cost.append(loads.core_seconds)
        kept.append(run)
    if not kept:
        raise StandoffError("No case has finished, so there is nothing to collect. See `standoff status`.")
    verdict = campaign.read_mesh_verdict() or mesh_check.create_unchecked_verdict(
        config, "The mesh check is unfinished."
    )
    dataset = Dataset(
        scenarios=[run.case.scenario for run in kept],
        probes=site.probes,
        panels=site.panels,
        structure=site.structure,
        ground=config.ground,
        centre=site.get_centre(config),
        loads=dict(zip(LOAD_COLUMNS, values[:, : len(kept)], strict=True)),
        surface=site.surface,
        surface_loads=dict(zip(LOAD_COLUMNS, surface[:, : len(kept)], strict=True)) if site.surface else {},
        cost={"core_seconds": np.array(cost)},
        config=config.model_dump(mode="json"),
        solver=campaign.solver.name,
        solver_version=str(campaign.solver.get_identity()["version"]),
        mesh_check=verdict.to_json() | {"structure": evaluate_structure_check(campaign)},
        missing=missing,
    )
    write_dataset(
        path, dataset, [campaign.get_case_directory(run).result for run in kept] if histories else None
    )
    return dataset


def extract_dataset(campaign: Campaign) -> Dataset:
    """Write dataset.h5, update rounds.csv, and delete outdated tables."""
    results = campaign.results
    dataset = collect_dataset(campaign, results / "dataset.h5")
    outdated = ["mesh_check.csv", "mesh_check.json", "mesh_check.png"] * campaign.config.mesh_check.skip
    if campaign.config.active_learning.enabled and campaign.read_rounds().done:
        write_table(results / "rounds.csv", campaign.read_rounds().to_table(), digits=6)
    else:
        outdated.append("rounds.csv")
    for name in outdated:
        (results / name).unlink(missing_ok=True)
    return dataset


def remove_stale_outputs(campaign: Campaign) -> None:
    """Delete the outputs of optional stages that have no current stamp, so that the report omits them."""
    for stage in ("compare", "grid_search", "design_loads"):
        if not campaign.get_stamp_path(stage).exists():
            (campaign.results / STAGE_OUTPUTS[stage][0]).unlink(missing_ok=True)


def select_next_round(campaign: Campaign, cases: int) -> str:
    """Train on the first `cases`, score on the held-out ones, and record the next batch."""
    from standoff.training.acquisition import select_next_scenarios

    previous_rounds, results = campaign.read_rounds(), campaign.results
    if previous_rounds.stopped or len(previous_rounds.scenarios) != cases:
        return "An earlier job has completed this round."
    holdout_names = [scenario.name for scenario in previous_rounds.scenarios[: previous_rounds.holdout]]
    existing = {scenario.name for scenario in previous_rounds.scenarios}
    candidates = [scenario for scenario in campaign.pool if scenario.name not in existing]
    dataset = results.get_state_path("round.h5")
    collect_dataset(campaign, dataset, histories=False)
    batch = min(campaign.config.active_learning.batch, len(candidates))
    outcome = select_next_scenarios(dataset, candidates, batch, campaign.config.surrogate, holdout_names)
    dataset.unlink()
    step = {
        "cases": cases,
        "error": outcome.peak_mape,
        "next": [scenario.name for scenario in outcome.selected],
    }
    path = results.get_state_path("rounds.json")
    write_json(path, read_json(path) | {campaign.compute_rounds_key(): [*previous_rounds.done, step]})
    current_rounds = campaign.read_rounds()
    write_table(results / "rounds.csv", current_rounds.to_table(), digits=6)
    write_samples(campaign)
    summary = (
        f"the {current_rounds.stopped} is reached"
        if current_rounds.stopped
        else f"{len(current_rounds.scenarios) - cases} more follow"
    )
    return (
        f"Round {len(current_rounds.done)}: {cases - len(holdout_names)} cases give "
        f"{outcome.peak_mape:.1%} peak error on "
        f"{len(holdout_names)} held-out cases; {summary}."
    )


def _read_run_loads(campaign: Campaign, run: Run) -> CaseLoads:
    try:
        return read_loads(campaign.get_case_directory(run).result, run.id, campaign.config.extraction)
    except StandoffError as error:
        raise StandoffError(f"{error} (To simulate {run.name} again, delete the file's directory.)") from None


def _describe_missing(campaign: Campaign, run: Run) -> str:
    failure = campaign.get_case_directory(run).failure
    return f"failed: {failure}" if failure else "has not finished"
