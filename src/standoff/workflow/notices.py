"""Messages printed before any simulation starts: the cost, and why finished cases are not reused."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from standoff.campaign.plan import Campaign
from standoff.campaign.results import read_json
from standoff.campaign.runs import Run
from standoff.errors import StandoffError
from standoff.solvers import Cost, Solver
from standoff.verification.mesh_runs import list_resolutions
from standoff.workflow.status import ROLES

MAX_ESTIMATE_COUNT = 200


def sample_costs(solver: Solver, runs: Sequence[Run]) -> list[Cost]:
    """Return a cost for each run. Raises StandoffError for a sampled run that is too large.

    At most MAX_ESTIMATE_COUNT runs are sampled, at even quantiles of scaled distance. Each other run takes
    the cost of the nearest sample.
    """
    centre = runs[0].case.probes.points.mean(axis=0)
    scenarios = [run.case.scenario for run in runs]
    order = np.argsort([np.linalg.norm(s.position - centre) / np.cbrt(s.mass_kg) for s in scenarios])
    sample_count = min(len(runs), MAX_ESTIMATE_COUNT)
    sample_indices = order[np.linspace(0, len(runs) - 1, sample_count).round().astype(int)]
    costs = [solver.estimate_cost(runs[index].build_solver_case()) for index in sample_indices]
    nearest_samples = np.linspace(0, sample_count - 1, len(runs)).round().astype(int)
    return [costs[index] for index in nearest_samples[order.argsort()]]


def estimate_cost(solver: Solver, runs: Sequence[Run]) -> Cost:
    """Return total time and disk, and peak memory."""
    costs = sample_costs(solver, runs)
    return Cost(
        sum(cost.core_seconds for cost in costs),
        max(cost.memory_bytes for cost in costs),
        sum(cost.disk_bytes for cost in costs),
    )


def describe_cost(cost: Cost) -> str:
    hours = float(f"{cost.core_seconds / 3600:.2g}")
    time = f"about {hours:,.10g}" if hours >= 0.01 else "under 0.01"
    return (
        f"{time} core-hours, {_format_size(cost.memory_bytes)} of memory for the largest, and "
        f"{_format_size(cost.disk_bytes)} of disk before pruning"
    )


def describe_batch(campaign: Campaign, runs: Sequence[Run], cases_deferred: bool) -> list[str]:
    """`cases_deferred` is true while the cases depend on the mesh check's verdict."""
    lines = []
    for role, subject in ROLES.items():
        if selected_runs := [run for run in runs if run.role == role]:
            lines.append(
                f"{subject}: {len(selected_runs)} to simulate; "
                f"{describe_cost(estimate_cost(campaign.solver, selected_runs))}."
            )
    if not cases_deferred:
        return lines + _describe_reruns(campaign, [run for run in runs if run.role == "case"])
    fixed_resolution = campaign.config.solver.resolution
    case_sets = []
    for resolution in [fixed_resolution] if fixed_resolution else list_resolutions(campaign.config):
        cases = campaign.filter_unfinished(campaign.create_runs(resolution))
        try:
            cost = f"; {describe_cost(estimate_cost(campaign.solver, cases))}." if cases else "."
        except StandoffError as error:
            if resolution == campaign.first_resolution:
                raise
            cost = f", which exceeds a limit. {error}"
        lines.append(f"Cases, if resolution {resolution:g} passes: {len(cases)} to simulate{cost}")
        case_sets.append(cases)
    return lines + _describe_reruns(
        campaign, min(case_sets, key=len), ignored=() if fixed_resolution else ("resolution",)
    )


def _describe_reruns(campaign: Campaign, runs: Sequence[Run], ignored: Sequence[str] = ()) -> list[str]:
    if not runs:
        return []
    current_ids = {run.id for run in campaign.create_runs(runs[0].case.resolution)}
    previous_parts: dict[Any, list[dict[str, Any]]] = {}
    for path in (campaign.results / "cases").glob("*"):
        case_directory = campaign.results.get_case_directory(path.name)
        record = (
            read_json(case_directory.record)
            if path.name not in current_ids and case_directory.finished
            else {}
        )
        if record.get("role") == "case":
            # Index by name too: positions are relative to the centre, which depends on the structure.
            for key in (record["name"], tuple(record["parts"]["scenario"])):
                previous_parts.setdefault(key, []).append(record["parts"])
    rerun_cases: list[Run] = []
    reasons: Counter[str] = Counter()
    for run in runs:
        previous_versions = previous_parts.get(tuple(run.parts["scenario"])) or previous_parts.get(
            run.name, []
        )
        changes = [_list_changed_parts(parts, run.parts, ignored) for parts in previous_versions]
        if changes and (fewest_changes := min(changes, key=len)):
            rerun_cases.append(run)
            reasons.update(fewest_changes)
    if not rerun_cases:
        return []
    lines = [
        f"{len(rerun_cases)} finished cases will be simulated again, "
        f"because of a change in {', '.join(reasons)}: "
        f"{describe_cost(estimate_cost(campaign.solver, rerun_cases))}. "
        "The earlier results are kept, and are used again if the change is undone."
    ]
    if list(reasons) == ["probes"] and campaign.site.surface:
        lines.append("`standoff gauges` gives loads at new points on the surface without simulating.")
    return lines


def _list_changed_parts(
    previous: dict[str, Any], current: dict[str, Any], ignored: Sequence[str]
) -> list[str]:
    changed = [name for name in current if previous.get(name) != current[name] and name not in ignored]
    # Omit the parts that are derived from another changed part.
    if "structure" in changed:
        changed = [name for name in changed if name not in ("scenario", "probes", "solver.surface_points")]
    if "solver.name" in changed:
        changed = [name for name in changed if not name.startswith("the solver's")]
    return changed


def _format_size(count: float) -> str:
    unit, size = next((pair for pair in (("TB", 1e12), ("GB", 1e9)) if count >= pair[1]), ("MB", 1e6))
    return f"{max(count / size, 0.1):,.1f} {unit}"
