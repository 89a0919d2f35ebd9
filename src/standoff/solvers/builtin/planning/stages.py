"""The stages of a run: spherical and axisymmetric for as long as the flow is, and then three-dimensional."""

import math
from dataclasses import dataclass

import numpy as np

from standoff.solvers.builtin.planning.domain import Domain
from standoff.solvers.builtin.planning.domain_of_dependence import WaveEstimate
from standoff.solvers.builtin.planning.frames import Floats, Frame
from standoff.solvers.builtin.planning.source import compute_charge_radius, measure_standoff
from standoff.solvers.builtin.planning.targets import Targets
from standoff.solvers.protocol import Case

# By dimension count: the least cells per radius of the wave, times the resolution; and the largest cell
# behind the front, in transit cells.
_CELLS_PER_RADIUS = {1: 6.0, 2: 4.0, 3: 1.0}
_MAX_BULK_RATIO = {1: 0.5, 2: 2.0, 3: 2.0}
_MIN_CELLS_PER_RADIUS = 10
_MAX_FRONT_CELLS_PER_RADIUS = 40.0  # times the resolution
_CLEARANCE_CELLS = 8  # between the front and an obstacle at the end of a symmetric stage
# In m/kg^(1/3) in 3-D before a point in the air, so that the mesh check tests that stage.
_AIR_PROBE_CLEARANCE = 3.0
_ECHO_RANGE_FACTOR, _ECHO_RANGE = 2.0, 10.0  # times the distance to the farthest point, plus m/kg^(1/3)


@dataclass(frozen=True)
class Stage:
    """One hierarchy, used from `start_radius` until the front is `end_radius` from the burst.

    The disturbed air has `cells_per_radius` cells across its radius, or cells of `max_bulk_cell_size` if
    those are smaller. In a symmetric stage, shock fronts have cells of at most `front_cell_size`.
    """

    domain: Domain
    start_radius: float
    end_radius: float
    cells_per_radius: float
    max_bulk_cell_size: float
    front_cell_size: float


def get_site_bounds(case: Case, targets: Targets) -> Floats:
    """Return the box, in grid coordinates, around the points and the structure whose echoes can matter."""
    points = targets.frame.transform_points(targets.points)
    low, high = points.min(axis=0), points.max(axis=0)
    if case.structure is None:
        return np.array([low, high])
    distance = np.linalg.norm(targets.points - case.scenario.position, axis=1).max()
    echo_range = _ECHO_RANGE_FACTOR * distance + _ECHO_RANGE * WaveEstimate(case).length_scale
    vertices = targets.frame.transform_points(case.structure.vertices).clip(
        low - echo_range, high + echo_range
    )
    return np.array([np.minimum(low, vertices.min(axis=0)), np.maximum(high, vertices.max(axis=0))])


def _list_symmetric_frames(case: Case, obstacle_distance: float) -> list[tuple[Frame, float]]:
    """Return the frames that the case's symmetry allows, each with the radius at which that symmetry ends."""
    burst, velocity = np.array(case.scenario.position, float), np.array(case.scenario.velocity, float)
    # The ground is a plane of symmetry for a surface burst that does not move into it.
    ignores_ground = not case.ground or (burst[2] == 0 and velocity[2] == 0)
    free_frame = (
        Frame.create_axisymmetric(burst, velocity) if velocity.any() else Frame.create_spherical(burst)
    )
    frames = [(free_frame, obstacle_distance if ignores_ground else min(burst[2], obstacle_distance))]
    if not ignores_ground and not velocity[:2].any():
        frames.append(
            (Frame.create_axisymmetric(burst * (1, 1, 0), (0, 0, 1), has_ground=True), obstacle_distance)
        )
    return frames


def plan_stages(case: Case, targets: Targets) -> list[Stage]:
    burst, transit_size = np.array(case.scenario.position, float), targets.transit_cell_size
    distances = np.linalg.norm(targets.points - burst, axis=1)
    air_clearances = np.minimum(distances / 2, _AIR_PROBE_CLEARANCE * case.scenario.mass_kg ** (1 / 3))
    obstacle_distance = min(
        measure_standoff(case), (distances - air_clearances * ~targets.normals.any(axis=1)).min()
    )

    def round_down(size: float) -> float:
        return transit_size * 2.0 ** math.floor(math.log2(size / transit_size) + 1e-6)

    def create_stage(frame: Frame, low: Floats, high: Floats, end_radius: float, front_size: float) -> Stage:
        cells_per_radius = count_cells_per_radius(frame)
        max_bulk_size = _MAX_BULK_RATIO[frame.dimension_count] * transit_size
        domain = Domain.enclose_box(
            frame, low, high, min(round_down(radius / cells_per_radius), max_bulk_size, front_size)
        )
        return Stage(domain, radius, end_radius, cells_per_radius, max_bulk_size, front_size)

    def count_cells_per_radius(frame: Frame) -> float:
        return max(_CELLS_PER_RADIUS[frame.dimension_count] / case.resolution, _MIN_CELLS_PER_RADIUS)

    radius, stages = compute_charge_radius(case), []
    for frame, limit in _list_symmetric_frames(case, obstacle_distance):
        if limit <= radius:
            continue
        front_size = max(
            targets.cell_sizes.min(),
            transit_size / 4,
            round_down(limit * case.resolution / _MAX_FRONT_CELLS_PER_RADIUS),
        )
        front_size = min(
            front_size / (2 if frame.dimension_count == 1 else 1),
            round_down(limit / count_cells_per_radius(frame)),
        )
        end_radius = limit - _CLEARANCE_CELLS * front_size
        if end_radius > 1.1 * radius:
            centre = frame.transform_points(burst)
            stages.append(
                create_stage(frame, centre - 1.2 * limit, centre + 1.2 * limit, end_radius, front_size)
            )
            radius = end_radius
    wave = WaveEstimate(case)
    margin = 0.6 * float(wave.compute_signal_path(wave.estimate_windows(targets.points).record_end_s.max()))
    corners = np.vstack([get_site_bounds(case, targets), targets.frame.transform_points(burst)])
    low, high = corners.min(axis=0) - margin, corners.max(axis=0) + margin
    return [*stages, create_stage(targets.frame, low, high, math.inf, float(targets.cell_sizes.min()))]
