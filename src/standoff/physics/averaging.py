"""Panel histories: the mean of pressure over a panel's quadrature points at each instant."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from standoff.physics.loads import MESH_ERRORS, Histories, extract_loads

# The mesh clips the mean's peak less as the points peak further apart in time. With this exponent, the
# recovered peak follows that of an exact oblique front (tests/physics/test_averaging.py).
COHERENCE_EXPONENT = 3


def average_histories(histories: Histories, start: int, point_counts: NDArray[np.intp]) -> Histories:
    """Replace consecutive groups of rows, from row `start` on, by the mean of each group.

    A mean ends with the first of its records to end. Its `peak_gain` is its points' recovery of the clipped
    peak, reduced by the coherence: the peak of the mean over the mean of the peaks.
    """
    arrays = histories.get_point_arrays() | {"peak_gain": np.full(len(histories.overpressure_pa), np.nan)}
    bounds = start + np.r_[0, np.cumsum(point_counts)]
    means = [_average_group(histories.select_rows(slice(*pair))) for pair in pairwise(bounds)]
    merged = {
        name: np.concatenate(
            [values[:start], [mean[name] for mean in means], values[bounds[-1] :]], dtype=values.dtype
        )
        for name, values in arrays.items()
    }
    return Histories(histories.time_s, **merged)


def _average_group(group: Histories) -> dict[str, Any]:
    mean = {name: values.mean(axis=0, dtype=float) for name, values in group.get_point_arrays().items()}
    loads, mean["peak_gain"] = extract_loads(group), np.nan
    if any(cause.startswith("diverged") for cause in loads.faults.values()):
        mean["overpressure_pa"][:] = np.inf  # The other points must not mask the fault.
    elif (is_valid := np.isfinite(loads.columns["peak_kpa"])).any():
        peaks, raw_peaks, impulses = (
            loads.columns[name][is_valid] for name in ("peak_kpa", "raw_peak_kpa", "impulse_pa_s")
        )
        coherence = min(np.nanmax(mean["overpressure_pa"]) / (1e3 * raw_peaks.mean()), 1)
        mean["peak_gain"] = 1 + (peaks.sum() / raw_peaks.sum() - 1) * coherence**COHERENCE_EXPONENT
        for name, weights in zip(MESH_ERRORS, (peaks, impulses), strict=True):
            if name in mean:
                mean[name] = np.average(getattr(group, name)[is_valid], weights=np.abs(weights))
    return mean
