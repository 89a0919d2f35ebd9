"""Extraction of loads from pressure histories, for both solvers."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from standoff.physics.fronts import compute_arrival_time, recover_peak
from standoff.physics.materials import AIR_PRESSURE
from standoff.physics.phases import (
    find_zero_crossing,
    integrate_pressure,
    measure_negative_phase,
    remove_drift,
)

QUANTITIES = ("peak_kpa", "impulse_pa_s", "arrival_ms", "duration_ms")
MESH_ERRORS = ("peak_mesh_error", "impulse_mesh_error")  # Of the first two of QUANTITIES.
LOAD_COLUMNS = (
    *QUANTITIES,
    "raw_peak_kpa",
    "min_kpa",
    *MESH_ERRORS,
    "negative_impulse_pa_s",
    "negative_duration_ms",
)

NOISE_PA = 5.0
_MAX_PHYSICAL_PA = 1e11  # several times any detonation pressure
_SAMPLES_PER_CHUNK = 200_000


@dataclass(frozen=True)
class Histories:
    """Overpressure at points, shaped (point, time). A point's row is NaN after its record ends.

    `cell_crossing_s`, if the solver gives it, is the time that sound takes to cross a cell at each point.
    `peak_mesh_error` and `impulse_mesh_error`, likewise, are one-sided 95% bounds on the fraction by which
    the true load exceeds the simulated one. `peak_gain` is a panel's recovered peak over its raw one, and NaN
    for a point, whose peak is recovered from its own history.
    """

    time_s: NDArray[np.float64]
    overpressure_pa: NDArray[np.float32]
    cell_crossing_s: NDArray[np.float64] | None = None
    peak_mesh_error: NDArray[np.float64] | None = None
    impulse_mesh_error: NDArray[np.float64] | None = None
    peak_gain: NDArray[np.float64] | None = None

    def get_point_arrays(self) -> dict[str, Any]:
        """Return the per-point fields that are not None, by name."""
        return {
            name: values for name, values in vars(self).items() if name != "time_s" and values is not None
        }

    def select_rows(self, selection: slice) -> "Histories":
        arrays = self.get_point_arrays()
        return Histories(self.time_s, **{name: values[selection] for name, values in arrays.items()})


@dataclass(frozen=True)
class Loads:
    """One value per point for each of LOAD_COLUMNS. A point with a fault has NaN in all of them."""

    columns: dict[str, NDArray[np.float64]]
    faults: dict[int, str]


def extract_loads(histories: Histories, recover_peaks: bool = True) -> Loads:
    """Return each point's peak, impulse, arrival, duration and suction, or the cause of its fault."""
    point_count, time = len(histories.overpressure_pa), histories.time_s
    loads = Loads({name: np.full(point_count, np.nan) for name in LOAD_COLUMNS}, {})
    if len(time) < 3:
        return Loads(loads.columns, dict.fromkeys(range(point_count), "unfinished: the record is empty"))
    chunk_size = max(1, _SAMPLES_PER_CHUNK // len(time))
    for start in range(0, point_count, chunk_size):
        _extract_chunk(histories.select_rows(slice(start, start + chunk_size)), recover_peaks, loads, start)
    return loads


def _extract_chunk(histories: Histories, recover_peaks: bool, loads: Loads, start: int) -> None:
    time, record, crossing = (
        histories.time_s,
        histories.overpressure_pa.astype(float),
        histories.cell_crossing_s,
    )
    rows, missing = np.arange(len(record)), np.isnan(record)
    last = np.maximum(len(time) - missing.sum(axis=1) - 1, 0)
    unphysical = (record > _MAX_PHYSICAL_PA) | (record < 1 - AIR_PRESSURE)
    diverged = unphysical.any(axis=1) | (missing[:, :-1] & ~missing[:, 1:]).any(axis=1)
    # The last value is held, so that the end of a record is not read as a front.
    pressure = np.nan_to_num(np.where(missing, record[rows, last, None], record))
    pressure[diverged] = 0
    raw_peak = pressure.max(axis=1)
    cumulative_impulse = integrate_pressure(time, remove_drift(time, pressure), last)
    end = cumulative_impulse[:, 1:].argmax(axis=1) + 1
    final_pressure = pressure[rows, last]
    # A record that ends during a new rise may omit the maximum load.
    still_loaded = (final_pressure > 0.005 * raw_peak) & (end >= last) | (final_pressure > 0.5 * raw_peak)
    faults = {
        "unfinished: the wave has not passed": still_loaded,
        "unfinished: the wave has not arrived": raw_peak < NOISE_PA,
        "diverged: the pressure is not physical": diverged,
    }
    for cause, is_faulty in faults.items():
        loads.faults.update({start + int(row): cause for row in np.flatnonzero(is_faulty)})
    valid_rows = np.flatnonzero(~np.any(list(faults.values()), axis=0))
    if not len(valid_rows):
        return
    impulse = cumulative_impulse[rows, end][valid_rows]
    pressure, raw_peak = pressure[valid_rows], raw_peak[valid_rows]
    end, last = end[valid_rows], last[valid_rows]
    crossing = None if crossing is None else crossing[valid_rows]
    arrival, suction_start = compute_arrival_time(time, pressure), find_zero_crossing(time, pressure, end)
    negative_impulse, suction_end = measure_negative_phase(time, pressure, end, last)
    minimum = pressure.min(axis=1)
    suction_covered = (minimum < 0) & (final_pressure[valid_rows] > 0.9 * minimum)
    point_arrays = histories.get_point_arrays()
    recovered_peak = recover_peak(time, pressure, crossing)
    if histories.peak_gain is not None:
        gains = histories.peak_gain[valid_rows]
        recovered_peak = np.where(np.isnan(gains), recovered_peak, gains * raw_peak)
    columns = {
        "peak_kpa": (recovered_peak if recover_peaks else raw_peak) / 1e3,
        "impulse_pa_s": impulse,
        "arrival_ms": arrival * 1e3,
        "duration_ms": (suction_start - arrival) * 1e3,
        "raw_peak_kpa": raw_peak / 1e3,
        "min_kpa": np.where(suction_covered, minimum / 1e3, np.nan),
        "negative_impulse_pa_s": negative_impulse,
        "negative_duration_ms": (suction_end - suction_start) * 1e3,
        **{name: point_arrays[name][valid_rows] for name in MESH_ERRORS if name in point_arrays},
    }
    if not recover_peaks and "peak_mesh_error" in columns:  # the solver's bound is on the recovered peak
        columns["peak_mesh_error"] = (1 + columns["peak_mesh_error"]) * recovered_peak / raw_peak - 1
    for name, values in columns.items():
        loads.columns[name][start + valid_rows] = values
