"""The positive and negative phases of pressure histories shaped (point, time).

A long record has baseline drift and weak ripples after its suction. Neither belongs to a phase.
"""

import numpy as np
from numpy.typing import NDArray

from standoff.physics.fronts import Floats

# Exceeds the drift and ripple of a record's baseline.
_BASELINE_PA = 600.0
# A recovery to this fraction of the suction's depth ends the suction.
_RECOVERY_FRACTION = 0.02


def integrate_pressure(time: Floats, pressure: Floats, last: NDArray[np.intp]) -> Floats:
    """Return the running integral at each sample. It is constant after each row's sample index `last`."""
    areas = np.diff(time) * (pressure[:, 1:] + pressure[:, :-1]) / 2
    areas[np.arange(1, len(time)) > last[:, None]] = 0
    return np.pad(np.cumsum(areas, axis=1), ((0, 0), (1, 0)))


def remove_drift(time: Floats, pressure: Floats) -> Floats:
    """Return `pressure` with zero at weak samples that follow the first suction and adjoin no pulse.

    A pulse is a run of samples above the baseline, extended both ways by the total time of such samples.
    """
    peak = pressure.max(axis=1, keepdims=True)
    is_pulse = pressure > np.minimum(np.maximum(_BASELINE_PA, 0.01 * peak), 0.3 * peak)
    margin = (is_pulse[:, 1:] * np.diff(time)).sum(axis=1, keepdims=True)
    previous_pulse = np.maximum.accumulate(np.where(is_pulse, time, -np.inf), axis=1)
    next_pulse = np.minimum.accumulate(np.where(is_pulse, time, np.inf)[:, ::-1], axis=1)[:, ::-1]
    minimum = np.minimum.accumulate(np.where(np.isfinite(previous_pulse), pressure, 0), axis=1)
    has_suction = minimum < -np.minimum(_BASELINE_PA, 0.05 * peak)
    has_recovered = np.logical_or.accumulate(has_suction & (pressure > 0.1 * minimum), axis=1)
    is_weak = pressure > np.maximum(-_BASELINE_PA, 0.25 * minimum)
    is_isolated = np.minimum(time - previous_pulse, next_pulse - time) > margin
    return np.where(has_recovered & is_weak & is_isolated, 0, pressure)


def measure_negative_phase(
    time: Floats, pressure: Floats, start: NDArray[np.intp], last: NDArray[np.intp]
) -> tuple[Floats, Floats]:
    """Return the impulse magnitude and end time of the suction after sample `start`, or NaN if incomplete.

    The suction ends at the minimum of the running integral, taken relative to any negative drift. The search
    covers the deep part of the suction and as long again.
    """
    rows, samples = np.arange(len(pressure)), np.arange(len(time))
    is_after_start = samples >= start[:, None]
    depth = -np.where(is_after_start, pressure, 0).min(axis=1)
    threshold = np.minimum(np.maximum(_BASELINE_PA, 0.2 * depth), 0.5 * depth)
    last_deep = np.where(pressure < -threshold[:, None], samples, 0).max(axis=1)
    deep_duration = time[last_deep] - time[start]
    limit = np.minimum(np.searchsorted(time, time[last_deep] + deep_duration, "right"), last)
    level = np.maximum(1.25 * np.minimum(pressure[rows, limit], 0) - _RECOVERY_FRACTION * depth, -threshold)
    excess = pressure - level[:, None]
    is_searched = is_after_start & (samples <= limit[:, None])
    end = np.where(is_searched, integrate_pressure(time, excess, last), np.inf).argmin(axis=1)
    has_recovered = pressure[rows, last] >= -_RECOVERY_FRACTION * depth
    has_settled = time[last] - time[last_deep] > 0.5 * deep_duration
    integral = integrate_pressure(time, pressure, last)
    impulse = integral[rows, start] - integral[rows, end]
    is_complete = (depth > 0) & (impulse > 0) & (has_recovered | has_settled)
    end_time = find_zero_crossing(time, -excess, np.maximum(end, 1))
    return np.where(is_complete, impulse, np.nan), np.where(is_complete, end_time, np.nan)


def find_zero_crossing(time: Floats, pressure: Floats, sample_index: NDArray[np.intp]) -> Floats:
    """Return the time of the downward zero crossing adjacent to sample `sample_index`."""
    rows = np.arange(len(pressure))
    before = np.minimum(sample_index - (pressure[rows, sample_index] <= 0), len(time) - 2)
    above, below = pressure[rows, before], pressure[rows, before + 1]
    fraction = np.clip(above / np.maximum(above - below, 1e-30), 0, 1)
    return time[before] + fraction * (time[before + 1] - time[before])
