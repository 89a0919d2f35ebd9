"""Sets of scenarios to search: a ring about the centre, or a zone in plan.

A region maps the five-dimensional unit cube onto its scenarios. A point of that cube is a candidate.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from standoff.features.gains import Floats
from standoff.features.inputs import Sources
from standoff.prediction.ranges import (
    MAX_GAP_SPACINGS,
    PARAMETERS,
    Labels,
    Limits,
    Messages,
    build_sources,
    compute_limits,
    compute_parameters,
    describe_parameter,
    is_outside_limits,
)
from standoff.scenarios.zones import Zone, build_zones

type Mask = NDArray[np.bool_]

DIMENSION_COUNT = 5
ZONE_PARAMETERS = ("mass_kg", "z", "speed_m_s")
PLAN_TOLERANCE_M = 0.1
RANDOM_RING_COUNT, RANDOM_ZONE_COUNT = 1024, 256
ELEVATION_COUNT, AZIMUTH_COUNT = 9, 37
OUTLINE_SPACING_M, MAX_OUTLINE_COUNT, INTERIOR_COUNT, HEIGHT_COUNT = 0.5, 600, 150, 4


@dataclass(frozen=True, eq=False)
class Ring:
    """`limits` has each of PARAMETERS."""

    name: ClassVar[str] = "ring"
    step_scales: ClassVar = (1.0, 1.0, 2.0, 0.7, 0.2)

    limits: Limits
    centre: Floats
    ground: bool

    def generate_candidates(self) -> Floats:
        """Return both bounds of mass, distance and speed on a grid of directions, and random samples."""
        elevations, azimuths = np.linspace(0, 1, ELEVATION_COUNT) ** 1.5, np.linspace(0, 1, AZIMUTH_COUNT)
        grid = list(product((0.0, 1.0), (0.0, 1.0), (0.0, 1.0), elevations, azimuths))
        samples = np.random.default_rng(0).random((RANDOM_RING_COUNT, DIMENSION_COUNT))
        is_variable = [high > low for low, high in map(self.limits.__getitem__, PARAMETERS)]
        return np.unique(np.vstack([grid, samples]) * is_variable, axis=0)

    def build_sources(self, candidates: Floats) -> Sources:
        return build_sources(_scale_to_limits(candidates, self.limits, PARAMETERS), self.centre, self.ground)

    def contains_sources(self, sources: Sources) -> Mask:
        values = compute_parameters(sources, self.centre)
        return ~np.any([is_outside_limits(self.limits, name, values[name]) for name in PARAMETERS], axis=0)


@dataclass(frozen=True, eq=False)
class ZoneRegion(Zone):
    """If `case_positions` is set, the zone is trained only within `max_gap_m` of those plan positions."""

    step_scales: ClassVar = (1.0, 1.0, 1.0, 0.3, 0.3)

    case_positions: Floats | None = None

    @cached_property
    def max_gap_m(self) -> float:
        """MAX_GAP_SPACINGS mean spacings of the cases, and at most a third of the zone's extent."""
        count = 0 if self.case_positions is None else len(np.unique(self.case_positions, axis=0))
        spacing = max(self.outline.length / max(count, 1), np.sqrt(self.geometry.area / max(count, 1)))
        extent = float(np.linalg.norm(np.ptp(self.vertices, axis=0)))
        return max(min(MAX_GAP_SPACINGS * spacing, extent / 3), PLAN_TOLERANCE_M)

    def restrict_to_cases(self, sources: Sources) -> Self | None:
        """Return the part of this zone that the finished `sources` cover, or None if none lies in it."""
        is_inside = self.contains_sources(sources)
        if not is_inside.any():
            return None
        limits = {
            name: compute_limits(values[is_inside], self.limits[name], log_scale=name == "mass_kg")
            for name, values in _compute_zone_parameters(sources).items()
        }
        return replace(self, limits=limits, case_positions=sources[1][is_inside, :2])

    def sample_plan(self, spacing_m: float, interior_count: int) -> Floats:
        """Return the vertices, outline points at most `spacing_m` apart, and a grid over the interior."""
        import shapely

        outline = shapely.get_coordinates(shapely.segmentize(self.outline, spacing_m))
        if not self.is_polygon:
            return np.unique(outline, axis=0)
        step = max(np.sqrt(self.geometry.area / interior_count), spacing_m)
        axes = (np.arange(low + step / 2, high, step) for low, high in zip(*self._bounds, strict=True))
        grid = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
        return np.unique(np.vstack([outline, grid[shapely.contains_xy(self.geometry, grid)]]), axis=0)

    def generate_candidates(self) -> Floats:
        """Return the largest mass over the plan, at several heights and both speeds, and random samples."""
        spacing_m = max(OUTLINE_SPACING_M, self.outline.length / MAX_OUTLINE_COUNT)
        low, high = self._bounds
        plan = (self.sample_plan(spacing_m, INTERIOR_COUNT) - low) / np.maximum(high - low, 1e-12)
        levels = product([1.0], np.linspace(0, 1, HEIGHT_COUNT), (0.0, 1.0))
        grid = [np.column_stack([np.tile(level, (len(plan), 1)), plan]) for level in levels]
        samples = np.random.default_rng(0).random((RANDOM_ZONE_COUNT, DIMENSION_COUNT))
        is_variable = [*(np.ptp(self.limits[name]) > 0 for name in ZONE_PARAMETERS), *(high > low)]
        return np.unique(np.vstack([*grid, samples]) * is_variable, axis=0)

    def build_sources(self, candidates: Floats) -> Sources:
        """The last two coordinates span the bounding box, and are projected onto the zone."""
        import shapely

        low, high = self._bounds
        lines = shapely.shortest_line(self.geometry, shapely.points(low + candidates[:, 3:] * (high - low)))
        values = _scale_to_limits(candidates[:, :3], self.limits, ZONE_PARAMETERS)
        return self.place_sources(shapely.get_coordinates(lines)[::2], **values)

    def measure_plan_distances(self, positions: Floats) -> Floats:
        import shapely

        return shapely.distance(self.geometry, shapely.points(positions[:, :2]))

    def contains_sources(self, sources: Sources) -> Mask:
        values = _compute_zone_parameters(sources)
        is_outside = [is_outside_limits(self.limits, name, values[name]) for name in ZONE_PARAMETERS]
        return ~np.any([*is_outside, self.measure_plan_distances(sources[1]) > PLAN_TOLERANCE_M], axis=0)

    def describe_violations(self, sources: Sources, labels: Labels | None = None) -> Messages:
        """Map the index of each source outside the trained part of this zone to its messages."""
        messages: Messages = {}

        def add_message(index: int, text: str) -> None:
            messages.setdefault(index, []).append(text)

        distances = self.measure_plan_distances(sources[1])
        for index in np.flatnonzero(distances > PLAN_TOLERANCE_M).tolist():
            add_message(index, f"the source is {distances[index]:.3g} m outside zone {self.name!r} in plan")
        if self.case_positions is not None:
            gaps = np.full(len(distances), np.inf)
            for position in self.case_positions:
                gaps = np.minimum(gaps, np.linalg.norm(sources[1][:, :2] - position, axis=1))
            for index in np.flatnonzero((gaps > self.max_gap_m) & (distances <= PLAN_TOLERANCE_M)).tolist():
                add_message(
                    index, f"the nearest finished case of zone {self.name!r} is {gaps[index]:.3g} m away"
                )
        for name, values in _compute_zone_parameters(sources).items():
            for index in np.flatnonzero(is_outside_limits(self.limits, name, values)).tolist():
                text = describe_parameter(self.limits, name, values[index], labels)
                add_message(index, f"{text} in zone {self.name!r}")
        return messages

    @property
    def _bounds(self) -> tuple[Floats, Floats]:
        return self.vertices.min(axis=0), self.vertices.max(axis=0)


type Region = Ring | ZoneRegion


def build_zone_regions(design: dict[str, Any], centre: Floats) -> list[ZoneRegion]:
    """Return the zones of a stored `scenarios` section, with `mass_factor` applied."""
    return build_zones(design, centre, ZoneRegion)


def describe_zone_violations(
    zones: list[ZoneRegion], sources: Sources, labels: Labels | None = None
) -> Messages:
    """Map the index of each source that no zone covers to the messages of the zone nearest to it."""
    violations = [zone.describe_violations(sources, labels) for zone in zones]
    nearest = np.argmin([zone.measure_plan_distances(sources[1]) for zone in zones], axis=0)
    return {index: violations[nearest[index]][index] for index in set.intersection(*map(set, violations))}


def _compute_zone_parameters(sources: Sources) -> dict[str, Floats]:
    return {"mass_kg": sources[0], "z": sources[1][:, 2], "speed_m_s": np.linalg.norm(sources[2], axis=1)}


def _scale_to_limits(fractions: Floats, limits: Limits, names: tuple[str, ...]) -> dict[str, Floats]:
    low, high = np.array([limits[name] for name in names], float).T
    return dict(zip(names, (low + fractions * (high - low)).T, strict=True))
