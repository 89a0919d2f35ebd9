"""Shock fronts in pressure histories shaped (point, time): arrival times and recovered peaks.

A captured shock is spread over a few cells, which clips the peak but leaves the decay behind it right. The
loss is about the decay rate times the rise time. Both are measured as averages, with no fit or threshold, so
that the peak varies continuously with the history: a surrogate cannot learn scatter.
"""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

# Times are in units of the acoustic cell-crossing time.
_SPACING, _WINDOW_BEFORE, _WINDOW_AFTER = 0.5, 6, 8
_SHOCK_RISE = 1.7
_LOSS_PER_RISE = 0.88
_MAX_GAIN = 0.35
# Recovery fades out over these ranges, because a smooth pulse is not clipped.
_JUMP_RANGE = (0.0, 0.7)  # the fraction of the pressure gained during the rise
_RISE_RANGE = (3.5, 5.5)
_DROP_RANGE = (0.65, 0.85)  # the mean fraction of the pressure lost after the sample
# The fraction gained in the last few intervals. The end of a plateau, as on a column, is not clipped either.
_RECENT_COUNT, _RECENT_RANGE = 4, (0.0, 0.08)


def _compute_slopes(time: Floats, pressure: Floats) -> Floats:
    return np.diff(pressure, axis=1) / np.maximum(np.diff(time), 1e-30)


def compute_arrival_time(time: Floats, pressure: Floats) -> Floats:
    """Return the time at half the first shock's amplitude. A rise under 3% of the peak is not a shock."""
    rows, slope = np.arange(len(pressure)), _compute_slopes(time, pressure)
    has_started = np.logical_or.accumulate(
        pressure[:, 1:] > 0.03 * pressure.max(axis=1, keepdims=True), axis=1
    )
    steepest = np.maximum.accumulate(np.where(has_started, slope, 0), axis=1)
    crest_index = (has_started & (slope < 0.3 * steepest)).argmax(axis=1)
    half_amplitude = np.maximum(pressure[rows, crest_index], pressure[rows, crest_index + 1]) / 2
    index = np.maximum((pressure >= half_amplitude[:, None]).argmax(axis=1), 1)
    below, above = pressure[rows, index - 1], pressure[rows, index]
    fraction = np.clip((half_amplitude - below) / np.maximum(above - below, 1e-30), 0, 1)
    return time[index - 1] + fraction * (time[index] - time[index - 1])


def recover_peak(time: Floats, pressure: Floats, cell_crossing_s: Floats | None) -> Floats:
    """Return the maximum after correcting each near-peak sample for clipping; at least the raw peak."""
    peak = pressure.max(axis=1)
    if cell_crossing_s is None:  # assume that the steepest rise is a captured shock
        cell_crossing_s = peak / np.maximum(_compute_slopes(time, pressure).max(axis=1), 1e-30) / _SHOCK_RISE
    rows, samples = np.nonzero(pressure * (1 + _MAX_GAIN) > peak[:, None])
    amplitudes = pressure[rows, samples]

    def sample_relative_pressure(first_offset: float, last_offset: float) -> Floats:
        offsets = np.arange(first_offset, last_offset + _SPACING, _SPACING) * cell_crossing_s[rows, None]
        fractional_index = np.interp(time[samples, None] + offsets, time, np.arange(len(time)))
        index = np.minimum(fractional_index.astype(int), len(time) - 2)
        left, right = pressure[rows[:, None], index], pressure[rows[:, None], index + 1]
        return (left + (fractional_index - index) * (right - left)) / amplitudes[:, None]

    gains = np.maximum(np.diff(sample_relative_pressure(-_WINDOW_BEFORE, 0)), 0)
    jump = gains.sum(axis=1)
    rise = _SPACING * jump**2 / np.maximum((gains**2).sum(axis=1), 1e-30)
    # A later front inside the window must not mask the decay.
    drop = np.maximum(
        1 - np.minimum.accumulate(sample_relative_pressure(0, _WINDOW_AFTER), axis=1).mean(axis=1), 0
    )
    gain = _MAX_GAIN * np.tanh(_LOSS_PER_RISE * rise * drop / (_WINDOW_AFTER / 2) / _MAX_GAIN)
    gain *= (
        np.interp(jump, _JUMP_RANGE, (0, 1))
        * np.interp(rise, _RISE_RANGE, (1, 0))
        * np.interp(drop, _DROP_RANGE, (1, 0))
        * np.interp(gains[:, -_RECENT_COUNT:].sum(axis=1), _RECENT_RANGE, (0, 1))
    )
    np.maximum.at(peak, rows, amplitudes * (1 + gain))
    return peak
