"""What a case will cost, from its plan alone.

The constants are fitted to the cases of `benchmarks/validation.py`.
"""

import numpy as np

from standoff.solvers.builtin.planning.source import is_source_within_site, validate_source
from standoff.solvers.builtin.planning.stages import get_site_bounds
from standoff.solvers.builtin.planning.targets import (
    REFERENCE_RESOLUTION,
    Targets,
    plan_targets,
    split_free_field,
)
from standoff.solvers.protocol import Case, Cost

PILOT_COST_FRACTION = 0.22
_CUBE_WIDTH = 16  # cells. The refined air around the points is counted in cubes of this width
_CUBE_OFFSETS = np.indices((3, 3, 3)).reshape(3, -1).T - 1
_CUBE_STRIDES = np.array([1.0, 2.0**17, 2.0**34])
# Times are those of an AVX2 core. A cube of smaller cells than the wave's stays refined for more steps.
_SECONDS_PER_CUBE, _DURATION_EXPONENT, _SECONDS_PER_LEVEL = 0.012, 0.5, 0.6
_REVERBERATION_FACTOR = 1.8  # for a source among buildings
_SECONDS_PER_SITE_CELL, _BYTES_PER_SITE_CELL, _MAX_SITE_CELLS = 8e-6, 40, 400
# At the reference resolution: the 1-D stage; a 2-D stage; and a 3-D wave in transit.
_SPHERICAL_S, _AXISYMMETRIC_S, _TRANSIT_S = 3.0, 3.0, 8.0
_BASE_BYTES, _TRANSIT_BYTES, _BYTES_PER_CUBE = 350e6, 60e6, 0.1e6


def _count_cubes(targets: Targets) -> dict[float, int]:
    """Return the number of cubes at or beside a point, by the cell size of each level refined there."""
    counts, cell_size = {}, float(targets.cell_sizes.min())
    while cell_size < 3 * targets.transit_cell_size:
        cubes = np.floor(targets.points[targets.cell_sizes < 1.5 * cell_size] / (_CUBE_WIDTH * cell_size))
        keys = np.unique(cubes @ _CUBE_STRIDES)[:, None] + _CUBE_OFFSETS @ _CUBE_STRIDES
        counts[cell_size] = len(np.unique(keys))
        cell_size *= 2
    return counts


def _count_site_cells(case: Case, targets: Targets) -> float:
    """Return the number of transit cells in the part of the site that is within an echo's range."""
    widths = np.ptp(get_site_bounds(case, targets), axis=0) / targets.transit_cell_size
    return float(np.minimum(widths, _MAX_SITE_CELLS * REFERENCE_RESOLUTION / case.resolution).prod())


def estimate_cost(case: Case) -> Cost:
    """Raises StandoffError for a source that the solver does not model."""
    validate_source(case)
    costs = [_estimate_group_cost(group) for _, group in split_free_field(case)]
    return Cost(
        sum(cost.core_seconds for cost in costs),
        max(cost.memory_bytes for cost in costs),
        sum(cost.disk_bytes for cost in costs),
    )


def _estimate_group_cost(case: Case) -> Cost:
    targets, scenario = plan_targets(case), case.scenario
    refinement, cube_counts = REFERENCE_RESOLUTION / case.resolution, _count_cubes(targets)
    wave_cell_size = case.resolution * scenario.mass_kg ** (1 / 3)
    cube_s = _SECONDS_PER_CUBE * (_REVERBERATION_FACTOR if is_source_within_site(case) else 1)
    seconds = sum(
        _SECONDS_PER_LEVEL + cube_s * count * (wave_cell_size / size) ** _DURATION_EXPONENT
        for size, count in cube_counts.items()
    )
    is_elevated = case.ground and scenario.position[2] > 0
    seconds += _SPHERICAL_S * refinement
    seconds += _AXISYMMETRIC_S * refinement**2 * (is_elevated or any(scenario.velocity))
    seconds += _TRANSIT_S * refinement**3 * (is_elevated and any(scenario.velocity[:2]))
    memory_bytes = _BASE_BYTES + _TRANSIT_BYTES * refinement**2 + _BYTES_PER_CUBE * sum(cube_counts.values())
    if case.structure is not None:  # echoes are followed across the site
        site_cell_count = _count_site_cells(case, targets)
        seconds += _SECONDS_PER_SITE_CELL * site_cell_count
        memory_bytes += _BYTES_PER_SITE_CELL * site_cell_count
    return Cost(float(seconds), memory_bytes, 5e3 * len(targets.points))
