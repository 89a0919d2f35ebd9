"""Writer of idealised pressure-time curves, for loads that have no history."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from standoff.export import CurveShape
from standoff.export.sources import Columns
from standoff.tables import write_table
from standoff.unit_system import UnitSystem

CURVE_DIGITS = 9  # significant digits that keep the times of a steep front distinct
RISE_FRACTION = 1e-3  # of the duration: structural solvers require strictly increasing times
MAX_DECAY_RATE = 1e4


def write_curves(
    path: Path, chunks: Iterable[Columns], shape: CurveShape, upper: bool, units: UnitSystem
) -> None:
    """Write a curve for each row of a loads table. `upper` uses the upper bounds of peak and impulse."""
    write_table(path, (_build_curve_columns(loads, shape, upper) for loads in chunks), CURVE_DIGITS, units)


def compute_curves(
    peak_kpa: NDArray, impulse_pa_s: NDArray, arrival_ms: NDArray, duration_ms: NDArray, shape: CurveShape
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return time in ms and overpressure in kPa, each shaped (load, point), without a negative phase.

    The piecewise-linear curve has exactly the given peak and impulse. Friedlander's p = P (1 - s) exp(-b s)
    also keeps `duration_ms`, unless the impulse requires a longer duration: the curve is then a triangle.
    """
    triangle_ms = 2 * impulse_pa_s / peak_kpa
    if shape is CurveShape.TRIANGLE:
        length_ms, phase = triangle_ms, np.array([0.0, 1.0])
    else:
        length_ms, phase = np.clip(duration_ms, triangle_ms, 100 * triangle_ms), np.linspace(0, 1, 31) ** 2
    unit_time = np.concatenate([[0], RISE_FRACTION + (1 - RISE_FRACTION) * phase])

    def compute_unit_pulse(rate: NDArray) -> NDArray:
        return np.pad((1 - phase) * np.exp(-rate[:, None] * phase), ((0, 0), (1, 0)))

    # The integral decreases with the decay rate, so the lower bisection bound never gives too low an impulse.
    lower, upper = np.zeros(len(length_ms)), np.full(len(length_ms), MAX_DECAY_RATE)
    for _ in range(44):
        rate = (lower + upper) / 2
        reaches_impulse = np.trapezoid(compute_unit_pulse(rate), unit_time) >= triangle_ms / (2 * length_ms)
        lower, upper = np.where(reaches_impulse, rate, lower), np.where(reaches_impulse, upper, rate)
    return arrival_ms[:, None] + length_ms[:, None] * unit_time, peak_kpa[:, None] * compute_unit_pulse(lower)


def _build_curve_columns(loads: Columns, shape: CurveShape, upper: bool) -> Columns:
    peak, impulse = (loads[f"{name}_high" if upper else name] for name in ("peak_kpa", "impulse_pa_s"))
    time, pressure = compute_curves(peak, impulse, loads["arrival_ms"], loads["duration_ms"], shape)
    flag_names = [name for name in loads if name == "in_range" or name.startswith("mesh_")]
    return {
        **{name: np.repeat(loads[name], time.shape[1]) for name in ("scenario", "probe")},
        "time_ms": time.ravel(),
        "overpressure_kpa": pressure.ravel(),
        "shape": f"{shape.value}{' at upper bound' * upper} without suction",
        **{name: np.repeat(loads[name], time.shape[1]) for name in flag_names},
    }
