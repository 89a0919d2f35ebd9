"""Each point's design load: the largest upper bound over a range of scenarios."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from standoff.errors import StandoffError, emit_warning
from standoff.features.gains import Floats
from standoff.features.inputs import Sources
from standoff.geometry import Probes
from standoff.physics.loads import QUANTITIES
from standoff.prediction.arguments import Bounds, parse_bounds
from standoff.prediction.columns import Columns, concatenate_columns
from standoff.prediction.evaluation import QueryPoints
from standoff.prediction.ranges import (
    PARAMETERS,
    Limits,
    compute_parameters,
    describe_limits,
    is_outside_limits,
    is_ring_design,
)
from standoff.prediction.regions import DIMENSION_COUNT, Mask, Region, Ring

if TYPE_CHECKING:
    from standoff.prediction.campaign_model import CampaignModel

DESIGN_LOADS = ("peak", "impulse")  # The first two of QUANTITIES.
ROWS_PER_BATCH = 1_000_000
# Local search starts from the candidates of these ranks: consecutive ranks often share a local maximum.
START_RANKS = [0, 1, 2, 4, 8, 16]
PROPOSALS_PER_STEP = 24
STEP_SIZES = (0.2, 0.12, 0.07, 0.04, 0.02, 0.01, 0.005)  # Fractions of each range.
# Above this ratio of upper bound to prediction, the design load is dominated by the model's uncertainty.
MAX_BOUND_RATIO = 2.0

type Ranges = Mapping[str, Bounds | float | None]


class Maxima(NamedTuple):
    """`high` and `value` are shaped (point, design load). `sources` adds an axis: see `stack_sources`."""

    high: Floats
    value: Floats
    sources: Floats


def stack_sources(sources: Sources) -> Floats:
    """Return rows of mass, position and velocity."""
    return np.column_stack(sources)


def split_sources(rows: Floats) -> Sources:
    return rows[:, 0], rows[:, 1:4], rows[:, 4:]


def compute_envelope(
    model: "CampaignModel", regions: list[Region], probes: Probes, allow_failed_mesh: bool
) -> Columns:
    """Return one row for each of `regions` and each probe."""
    model.validate_mesh_verdict(allow_failed_mesh)
    columns = concatenate_columns([_compute_region_rows(model, region, probes) for region in regions])
    model.warn_about_limitations()
    surrogate_bound = columns["peak_kpa_high"] / (1 + np.nan_to_num(columns["peak_mesh_error"]))
    _warn_about_wide_bounds(surrogate_bound / columns["peak_kpa"])
    if count := int((~columns["in_range"]).sum()):
        emit_warning(
            f"in {count:,} of {len(surrogate_bound):,} rows a governing scenario lies beyond the finished "
            "cases (in_range is false), so the design load is extrapolated. The `design_loads` stage "
            "simulates those scenarios."
        )
    return columns


def _compute_region_rows(model: "CampaignModel", region: Region, probes: Probes) -> Columns:
    maxima = find_maxima(model, region, model.get_query_points(probes))
    if probes is model.probes and model.cases is not None:
        _include_simulated_loads(model, region, maxima)
    columns: Columns = {
        "probe": np.array(probes.names, object),
        **({"zone": np.full(len(probes), region.name, object)} if model.zones else {}),
        **dict(zip("xyz", probes.coordinates.T.copy(), strict=True)),
    }
    for index, name in enumerate(QUANTITIES[: len(DESIGN_LOADS)]):
        columns[f"{name}_high"], columns[name] = maxima.high[:, index], maxima.value[:, index]
    in_range = np.ones(maxima.high.shape, bool)
    in_range.flat[list(model.describe_violations(split_sources(np.concatenate(maxima.sources))))] = False
    return (
        columns
        | build_governing_columns(maxima.sources, model.centre)
        | model.build_mesh_columns(probes)
        | {"in_range": in_range.all(axis=1)}
        | model.build_part_columns(probes)
    )


def _include_simulated_loads(model: "CampaignModel", region: Region, maxima: Maxima) -> None:
    """Raise `maxima`, in place, to the loads simulated in `region` plus the mesh error."""
    assert model.cases is not None
    is_inside = region.contains_sources(split_sources(model.cases.sources))
    if not is_inside.any():
        return
    loads = model.cases.loads[is_inside]
    largest = loads.max(axis=0)
    bounds = largest * (1 if model.mesh_error is None else 1 + model.mesh_error[: len(largest)])
    is_higher = bounds > maxima.high
    maxima.high[is_higher], maxima.value[is_higher] = bounds[is_higher], largest[is_higher]
    maxima.sources[is_higher] = model.cases.sources[is_inside][loads.argmax(axis=0)[is_higher]]


def build_governing_columns(sources: Floats, centre: Floats) -> Columns:
    """Return the parameters, position and velocity of `sources`, which is shaped like `Maxima.sources`."""
    columns: Columns = {}
    for index, name in enumerate(DESIGN_LOADS):
        values = compute_parameters(split_sources(sources[:, index]), centre)
        columns |= {f"{name}_{parameter}": values[parameter] for parameter in PARAMETERS}
        axes = zip(("x", "y", "z", "vx", "vy", "vz"), sources[:, index, 1:].T, strict=True)
        columns |= {f"{name}_{axis}": column for axis, column in axes}
    return columns


def find_maxima(model: "CampaignModel", region: Region, query_points: QueryPoints) -> Maxima:
    """Return each point's largest upper bounds in `region`, and the predictions and sources there."""
    search = _EnvelopeSearch(model, region)
    candidates, point_count = search.generate_candidates(), len(query_points.site)
    batch_size = max(ROWS_PER_BATCH // len(candidates), 1)
    governing = np.empty((point_count, len(DESIGN_LOADS), DIMENSION_COUNT))
    loads = np.empty((point_count, len(DESIGN_LOADS), 2))
    for start in range(0, point_count, batch_size):
        bounds = search.evaluate_candidates(candidates, query_points[start : start + batch_size])[..., 0]
        for index, best in enumerate(np.argsort(-bounds, axis=0)[START_RANKS].transpose(1, 0, 2), start):
            query_point = query_points[index : index + 1]
            governing[index], loads[index] = search.refine_candidates(candidates[best], query_point)
    sources = stack_sources(region.build_sources(governing.reshape(-1, DIMENSION_COUNT)))
    return Maxima(loads[..., 0], loads[..., 1], sources.reshape(point_count, len(DESIGN_LOADS), -1))


def select_regions(model: "CampaignModel", ranges: Ranges, zone: str | None = None) -> list[Region]:
    """Return the ring, or else `zone` or every zone. A range that is None stands for the trained one."""
    if not model.zones and zone is None:
        return [Ring(_resolve_ranges(model.ranges, ranges), model.centre, model.ground)]
    zones = list(model.zones.values()) if zone is None else [model.get_zone(zone)]
    return [
        replace(region, limits=_resolve_ranges(region.limits, ranges, f" in zone {region.name!r}"))
        for region in zones
    ]


def _resolve_ranges(trained: Limits, ranges: Ranges, location: str = "") -> Limits:
    """Return the validated bounds of every parameter. One number stands for equal bounds."""
    limits = dict(trained)
    for name, value in ranges.items():
        if value is None:
            continue
        if name not in trained:
            raise StandoffError(f"{name} is not a parameter{location}. Choose from: {', '.join(trained)}.")
        low, high = limits[name] = parse_bounds(name, (value, value) if np.isscalar(value) else value)
        if low > high:
            hint = " To cross 0 degrees, start below it, as in -30 to 30." if name == "azimuth_deg" else ""
            raise StandoffError(
                f"{name} must run from a lower to a higher number, not {low:g} to {high:g}.{hint}"
            )
        if name == "azimuth_deg" and high - low > 360:
            raise StandoffError(f"azimuth_deg {low:g} to {high:g} spans more than 360 degrees.")
        if is_outside_limits(trained, name, np.linspace(low, high, 721)).any():
            raise StandoffError(
                f"{name} {low:g} to {high:g} goes outside {describe_limits(trained, name)}{location}. Design "
                "loads are not extrapolated: narrow the range, or run a wider campaign."
            )
    return limits


def _warn_about_wide_bounds(ratios: Floats) -> None:
    if count := int((ratios > MAX_BOUND_RATIO).sum()):
        emit_warning(
            f"in {count:,} of {len(ratios):,} rows the design peak is over {MAX_BOUND_RATIO:g} times the "
            f"prediction (up to {ratios.max():.1f}), since few cases lie near the governing scenario. "
            "The `design_loads` stage simulates those scenarios (docs/design.md)."
        )


def find_excluded_sources(model: "CampaignModel", region: Region, sources: Sources) -> Mask:
    """Mark the sources of `region` that are no part of the threat.

    The ring of a scenario file only bounds its cases, so it ends at their least scaled distance.
    """
    is_excluded = np.zeros(len(sources[0]), bool)
    if model.structure is not None and isinstance(region, Ring):
        is_excluded = model.structure.contains_points(sources[1])
        if not is_ring_design(model.provenance["config"].get("scenarios", {})):
            is_excluded[list(model.trained_range.find_close_sources(sources, model.structure))] = True
    return is_excluded


class _EnvelopeSearch:
    """Multi-start random search over the candidates of a region."""

    def __init__(self, model: "CampaignModel", region: Region) -> None:
        self.model, self.region = model, region
        # All points share the perturbations, so a point's result is independent of the other points.
        rng = np.random.default_rng(0)
        shape = (len(STEP_SIZES), PROPOSALS_PER_STEP, len(START_RANKS), len(DESIGN_LOADS), DIMENSION_COUNT)
        self.perturbations = rng.normal(size=shape) * (rng.random(shape) < 0.5) * region.step_scales
        self.perturbations[:, 0] = 0  # The current candidate is always a proposal.

    def generate_candidates(self) -> Floats:
        candidates = self.region.generate_candidates()
        if find_excluded_sources(self.model, self.region, self.region.build_sources(candidates)).all():
            raise StandoffError(
                "Every source in that range lies inside the structure, or nearer to it than any case."
            )
        return np.resize(candidates, (max(len(candidates), START_RANKS[-1] + 1), DIMENSION_COUNT))

    def evaluate_candidates(self, candidates: Floats, query_points: QueryPoints) -> Floats:
        """Return an array shaped (candidate, point, design load, [upper bound, prediction])."""
        sources = self.region.build_sources(candidates)
        value, _, high = self.model.evaluate_surrogate(sources, query_points)
        high[find_excluded_sources(self.model, self.region, sources)] = 0
        return np.stack([high, value], axis=-1)[:, :, : len(DESIGN_LOADS)]

    def refine_candidates(self, candidates: Floats, query_point: QueryPoints) -> tuple[Floats, Floats]:
        """Search from `candidates` (start, design load, parameter). Return each load's argmax and maximum."""
        start_index, load_index = np.arange(len(candidates))[:, None], np.arange(len(DESIGN_LOADS))
        for step_size, perturbations in zip(STEP_SIZES, self.perturbations, strict=True):
            proposals = np.clip(candidates + step_size * perturbations, 0, 1)
            scores = self.evaluate_candidates(proposals.reshape(-1, DIMENSION_COUNT), query_point)
            scores = scores.reshape(*proposals.shape[:3], -1, 2)[:, start_index, load_index, load_index]
            best = scores[..., 0].argmax(axis=0), start_index, load_index
            candidates, loads = proposals[best], scores[best]
        best_start = loads[..., 0].argmax(axis=0)
        return candidates[best_start, load_index], loads[best_start, load_index]
