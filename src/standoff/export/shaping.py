"""Piecewise-linear load curves from simulated histories, with a prescribed peak and impulse."""

from typing import NamedTuple

import numpy as np
import shapely
from scipy.optimize import brentq

from standoff.physics.fronts import Floats
from standoff.physics.phases import remove_drift

THINNING_TOLERANCE = 0.002  # of the peak; in the suction, of its depth
MIN_STEP_FRACTION = 1e-6  # of the record: times stay distinct in single precision
CURVATURE_RANGE = (0.25, 100.0)


class Curve(NamedTuple):
    """Overpressure against time from detonation. It is zero before its first point and after its last."""

    time_s: Floats
    pressure_pa: Floats


def trim_history(time_s: Floats, pressure_pa: Floats) -> Curve:
    """Return the recorded samples, unmodified."""
    is_recorded = ~np.isnan(pressure_pa)
    return Curve(time_s[is_recorded], pressure_pa[is_recorded].astype(float))


def shape_history(history: Curve, peak_pa: float, impulse_pa_s: float, suction_scale: float = 1.0) -> Curve:
    """Return `history`, thinned, with the maximum `peak_pa` and the maximum running integral `impulse_pa_s`.

    A positive pressure that is the fraction x of the raw peak becomes the fraction x / (x + k (1 - x)) of
    `peak_pa`, and the curvature k sets the impulse. That preserves the time of every front and zero crossing.
    If k is outside CURVATURE_RANGE, one of the two targets is exceeded: neither is ever missed.
    """
    time, pressure = history
    time, pressure = _insert_zero_crossings(*_thin_curve(time, remove_drift(time, pressure[None])[0]))
    fraction, suction = np.maximum(pressure, 0) / pressure.max(), suction_scale * np.minimum(pressure, 0)

    def compute_pressure(curvature: float) -> Floats:
        return peak_pa * fraction / (fraction + curvature * (1 - fraction)) + suction

    def compute_excess(curvature: float) -> float:
        return compute_impulse(Curve(time, compute_pressure(curvature))) / impulse_pa_s - 1

    low, high = CURVATURE_RANGE
    if (excess := compute_excess(low)) < 0:
        return Curve(time, compute_pressure(low) / (1 + excess))
    curvature = high if compute_excess(high) > 0 else brentq(compute_excess, low, high, rtol=1e-9)
    return Curve(time, compute_pressure(curvature))


def compute_impulse(curve: Curve) -> float:
    """Return the maximum of the running integral over the curve's points."""
    time, pressure = curve
    return float(np.cumsum(np.diff(time) * (pressure[1:] + pressure[:-1]) / 2).max())


def subtract_curves(first: Curve, second: Curve) -> Curve:
    time = np.union1d(first.time_s, second.time_s)
    return Curve(time, np.interp(time, *first, left=0, right=0) - np.interp(time, *second, left=0, right=0))


def close_curve(curve: Curve) -> Curve:
    """Return `curve` from time zero to a final segment of zero pressure, with distinct times.

    LS-DYNA extrapolates the last segment, and CalculiX holds the last value.
    """
    time, pressure = curve
    step = MIN_STEP_FRACTION * time[-1]
    if time[0] > 0:
        time, pressure = np.r_[0, max(time[0] - step, 0), time], np.r_[0, 0, pressure]
    time, pressure = np.r_[time, time[-1], 2 * time[-1]], np.r_[pressure, 0, 0]
    offsets = step * np.arange(len(time))
    return Curve(np.maximum.accumulate(time - offsets) + offsets, pressure)


def _thin_curve(time: Floats, pressure: Floats) -> tuple[Floats, Floats]:
    """Apply Douglas-Peucker to the whole curve and, more finely, to the range of its suction."""
    indices, depth = np.arange(len(time)), max(-pressure.min(), 0.01 * pressure.max())
    kept = [[pressure.argmax(), pressure.argmin()]]
    for scale in pressure.max(), depth:
        # With time stretched, the distance to a chord is the error in pressure. The z value is the index.
        line = shapely.linestrings(1e9 * time / time[-1], np.clip(pressure / scale, -1, 1), indices)
        simplified = shapely.simplify(line, THINNING_TOLERANCE, preserve_topology=False)
        kept.append(shapely.get_coordinates(simplified, include_z=True)[:, 2].astype(int))
    selected = np.unique(np.concatenate(kept))
    return time[selected], pressure[selected]


def _insert_zero_crossings(time: Floats, pressure: Floats) -> tuple[Floats, Floats]:
    before = np.flatnonzero(pressure[:-1] * pressure[1:] < 0)
    crossings = time[before] - pressure[before] * np.diff(time)[before] / np.diff(pressure)[before]
    return np.insert(time, before + 1, crossings), np.insert(pressure, before + 1, 0.0)
