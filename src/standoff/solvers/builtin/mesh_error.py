"""The discretisation error at each point, from the change between the pilot run and the main run."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from standoff.solvers.builtin.backends.layout import Array
from standoff.solvers.builtin.planning.targets import Targets

_NEIGHBOUR_COUNT = 4
_NEIGHBOUR_RADIUS = 16  # cells
# A floor, and the weights of the point's own change and of its neighbours'. docs/validation.md has the
# calibration.
_PEAK_COEFFICIENTS = 0.045, 0.6, 0.5
_IMPULSE_COEFFICIENTS = 0.02, 0.6, 1.4
# Near the angle of incidence at which a Mach stem forms, the peak is a spike that neither run resolves.
_INCIDENCE_ANGLES_DEG, _SPIKE_ERRORS = (35, 55, 90), (0, 0.06, 0)
_UNKNOWN_CHANGE = 1.0  # where the pilot gave no load


def _estimate_error(
    targets: Targets, loads: Array, pilot_loads: Array, coefficients: tuple[float, float, float]
) -> Array:
    """Two resolutions can agree at one point by chance, so the change at the points around it counts too."""
    changes = np.nan_to_num(np.abs(loads / pilot_loads - 1), nan=_UNKNOWN_CHANGE)
    ranks = range(1, min(_NEIGHBOUR_COUNT, len(loads)) + 1)
    distances, neighbours = KDTree(targets.points).query(targets.points, ranks)
    is_near = distances <= _NEIGHBOUR_RADIUS * targets.cell_sizes[:, None]
    floor, own_weight, neighbour_weight = coefficients
    return floor + own_weight * changes + neighbour_weight * changes[neighbours].mean(axis=1, where=is_near)


def estimate_mesh_errors(
    targets: Targets,
    burst: ArrayLike,
    loads: dict[str, Array],
    pilot_peak_kpa: Array,
    pilot_impulse_pa_s: Array,
) -> tuple[Array, Array]:
    """Return one-sided 95% bounds on the fractions by which the converged peak and impulse exceed `loads`."""
    rays = np.subtract(burst, targets.points)
    cosines = np.vecdot(rays, targets.normals) / np.linalg.norm(rays, axis=1)
    spike_errors = np.interp(np.degrees(np.arccos(cosines.clip(-1, 1))), _INCIDENCE_ANGLES_DEG, _SPIKE_ERRORS)
    return (
        _estimate_error(targets, loads["peak_kpa"], pilot_peak_kpa, _PEAK_COEFFICIENTS) + spike_errors,
        _estimate_error(targets, loads["impulse_pa_s"], pilot_impulse_pa_s, _IMPULSE_COEFFICIENTS),
    )
