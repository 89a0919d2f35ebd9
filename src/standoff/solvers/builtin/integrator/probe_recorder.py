"""Recording each point's pressure from the finest level that covers it."""

import numpy as np

from standoff.physics.loads import NOISE_PA, Histories
from standoff.physics.materials import AIR_PRESSURE, AIR_SOUND_SPEED
from standoff.solvers.builtin.backends.kernels.sampling import ProbeSampling, sample_overpressure
from standoff.solvers.builtin.backends.layout import Array
from standoff.solvers.builtin.mesh.hierarchy import Hierarchy
from standoff.solvers.builtin.mesh.level import Level
from standoff.solvers.builtin.mesh.stencils import LevelStencils
from standoff.solvers.builtin.planning.domain_of_dependence import LoadSchedule, TimeWindows, WaveEstimate
from standoff.solvers.builtin.planning.targets import Targets

_STATISTICS = (
    "time_s",
    "overpressure",
    "peak",
    "rise",
    "candidate_time_s",
    "loading_time_s",
    "peak_cell_size",
    "impulse",
    "max_impulse",
    "minimum",
    "is_unloaded",
)
_SAMPLE_TYPE = np.dtype(
    [("time_s", float), ("index", np.int32), ("overpressure", np.float32), ("potential_peak", np.float32)]
)
# A later wave that comes this close to the peak or the impulse so far may exceed it on finer cells.
_CANDIDATE_FRACTION = 0.9
_RISE_GROWTH = 0.8  # the fraction by which finer cells may raise the jump across a front
_DECAY_CELLS = 10  # resolved after a peak, for its recovery
_FALLBACK_PEAK_FRACTION = 0.2  # of the incident peak: what a point is assumed to get until it has more
_RECOVERED_FRACTION = 0.02  # of the deepest suction
_RESIDUAL_FRACTION, _RELOADED_FRACTION = 0.004, 0.25  # of the peak


class ProbeRecorder:
    """`statistics` has each point's latest sample and running extremes, with pressures in atmospheres."""

    def __init__(
        self, hierarchy: Hierarchy, targets: Targets, wave: WaveEstimate, schedule: LoadSchedule | None
    ) -> None:
        self._schedule = schedule
        self._cell_crossing_s = targets.cell_sizes / AIR_SOUND_SPEED
        self._fallback_peaks = _FALLBACK_PEAK_FRACTION * wave.estimate_windows(targets.points).peak
        self._pilot_peaks = TimeWindows(*schedule.windows).peak if schedule else 0 * self._fallback_peaks
        self._levels, point_count = hierarchy.levels, len(targets.points)
        points, normals = (
            targets.frame.transform_points(targets.points),
            targets.normals @ targets.frame.basis.T,
        )
        self._stencils = [
            LevelStencils(level, np.flatnonzero(targets.cell_sizes < 1.5 * level.cell_size), points, normals)
            for level in self._levels
        ]
        # By level: the keys that the coverage belongs to, the covered points, and the kernel's arguments.
        self._coverage: dict[int, tuple[Array, Array, tuple[Array, Array, Array]]] = {}
        self._samples = [np.empty(0, _SAMPLE_TYPE)]
        self.statistics = np.zeros(point_count, [(name, float) for name in _STATISTICS])
        self.max_cell_sizes = np.full(point_count, np.inf)
        for level, stencils in zip(self._levels, self._stencils, strict=True):
            is_hidden = np.ones(point_count, bool)
            is_hidden[stencils.indices] = False
            self.max_cell_sizes[is_hidden & (targets.cell_sizes < 0.75 * level.cell_size)] = (
                level.cell_size / 2
            )

    def _get_coverage(self, level: Level) -> tuple[Array, tuple[Array, Array, Array]]:
        if level.index not in self._coverage or self._coverage[level.index][0] is not level.keys:
            indices, addresses, weights = self._stencils[level.index].locate_covered_points()
            backend = level.context.backend
            arrays = (
                backend.copy_to_device(addresses),
                backend.copy_to_device(weights),
                backend.allocate_array(len(indices), np.float32),
            )
            self._coverage[level.index] = level.keys, indices, arrays
        return self._coverage[level.index][1:]

    def record_level(self, level: Level) -> None:
        """Sample the points that no finer level has sampled at this time."""
        indices, arrays = self._get_coverage(level)
        is_due = self.statistics["time_s"][indices] < level.time_s
        if not is_due.any():
            return
        backend = level.context.backend
        backend.launch_kernel(
            sample_overpressure,
            len(indices),
            1,
            ProbeSampling(level.pools["state"], *arrays, level.context.jwl),
        )
        indices, values = indices[is_due], backend.copy_to_host(arrays[2])[is_due]
        rows = self.statistics[indices]
        rows["impulse"] += (level.time_s - rows["time_s"]) * (values + rows["overpressure"]) / 2
        rows["max_impulse"] = np.maximum(rows["max_impulse"], rows["impulse"])
        is_peak = values > rows["peak"]
        rows["peak"][is_peak], rows["peak_cell_size"][is_peak] = values[is_peak], level.cell_size
        crossing_count = (level.time_s - rows["time_s"]) * AIR_SOUND_SPEED / level.cell_size
        rise = np.maximum(
            rows["rise"] * np.exp(-crossing_count / _DECAY_CELLS) + values - rows["overpressure"], 0
        )
        potential_peaks = np.where(values > rows["overpressure"], values + _RISE_GROWTH * rise, -1)
        is_candidate = potential_peaks >= _CANDIDATE_FRACTION * np.maximum(
            rows["peak"], self._pilot_peaks[indices]
        )
        rows["rise"], rows["candidate_time_s"][is_candidate] = rise, level.time_s
        samples = np.empty(len(indices), _SAMPLE_TYPE)
        samples["time_s"], samples["index"] = level.time_s, indices
        samples["overpressure"], samples["potential_peak"] = values, potential_peaks
        self._samples.append(samples)
        rows["loading_time_s"][
            (values > 0) & (rows["impulse"] >= _CANDIDATE_FRACTION * rows["max_impulse"])
        ] = level.time_s
        has_passed = (rows["impulse"] < rows["max_impulse"]) | (values < _RESIDUAL_FRACTION * rows["peak"])
        has_recovered = has_passed & (values >= _RECOVERED_FRACTION * rows["minimum"])
        is_reloaded = (values < rows["minimum"]) | (values > _RELOADED_FRACTION * rows["peak"])
        rows["is_unloaded"] = ~is_reloaded * np.maximum(rows["is_unloaded"], has_recovered)
        rows["minimum"] = np.minimum(rows["minimum"], values)
        rows["time_s"], rows["overpressure"] = level.time_s, values
        self.statistics[indices] = rows

    def get_running_windows(self, time_s: float) -> TimeWindows:
        """Return the pilot run's windows, extended for as long as the record shows a phase to continue.

        In the pilot run itself, each phase is assumed to last while it is not over.
        """
        rows, decay_s = self.statistics, _DECAY_CELLS * self._cell_crossing_s
        if self._schedule is None:
            is_waiting = rows["peak"] < 0.1 * self._fallback_peaks
            peak_end_s = np.where(is_waiting, np.inf, rows["candidate_time_s"] + 2 * decay_s)
            loading_end_s = np.where(rows["loading_time_s"] == rows["time_s"], np.inf, peak_end_s)
            peaks = np.maximum(rows["peak"], self._fallback_peaks)
            return TimeWindows(
                peaks, peak_end_s, loading_end_s, np.full(len(rows), np.inf), np.zeros(len(rows))
            )
        windows = TimeWindows(*self._schedule.windows)
        own_end_s = rows["candidate_time_s"] + decay_s
        peak_end_s = np.maximum(windows.peak_end_s, own_end_s)
        return windows._replace(
            peak_end_s=peak_end_s,
            loading_end_s=np.maximum(windows.loading_end_s, peak_end_s),
            peak_start_s=np.where(
                time_s < own_end_s, 0, self._schedule.find_next_candidates(time_s - decay_s)
            ),
        )

    def create_schedule(self) -> LoadSchedule:
        """Return the schedule for a run on cells of half the size.

        A point that no wave reached is refined throughout.
        """
        rows, samples = self.statistics, self._merge_samples()
        record_end_s = np.full(len(rows), rows["time_s"].max())
        peak_end_s = np.where(
            self.has_arrived,
            rows["candidate_time_s"] + _DECAY_CELLS / 2 * self._cell_crossing_s,
            record_end_s,
        )
        peaks = np.where(self.has_arrived, rows["peak"], self._fallback_peaks)
        loading_end_s = np.maximum(rows["loading_time_s"], peak_end_s)
        windows = np.array(TimeWindows(peaks, peak_end_s, loading_end_s, record_end_s, 0 * peaks))
        candidates = samples[samples["potential_peak"] >= _CANDIDATE_FRACTION * peaks[samples["index"]]]
        return LoadSchedule.create(windows, candidates["index"], candidates["time_s"])

    def _merge_samples(self) -> Array:
        self._samples = [np.concatenate(self._samples)]
        return self._samples[0]

    @property
    def has_arrived(self) -> Array:
        return self.statistics["peak"] * AIR_PRESSURE >= NOISE_PA

    @property
    def is_unloaded(self) -> Array:
        """Whether each point's positive phase and the suction after it have ended."""
        return self.statistics["is_unloaded"] > 0

    def assemble_histories(self, start_time_s: float) -> Histories:
        """Interpolate all points to the times of all samples.

        A point that no level sees reads ambient air.
        """
        samples = self._merge_samples()
        times_s, indices = samples["time_s"], samples["index"]
        time_s = np.union1d((0.0, start_time_s), times_s)
        order = np.argsort(indices, kind="stable")
        overpressure = np.zeros((len(self.statistics), len(time_s)), np.float32)
        for row, selected in zip(
            overpressure,
            np.split(order, np.searchsorted(indices[order], np.arange(1, len(overpressure)))),
            strict=True,
        ):
            if len(selected):
                row[:] = AIR_PRESSURE * np.interp(
                    time_s, times_s[selected], samples["overpressure"][selected], left=0, right=np.nan
                )
        cell_sizes = np.where(self.has_arrived, self.statistics["peak_cell_size"], self._levels[0].cell_size)
        return Histories(time_s, overpressure, cell_sizes / AIR_SOUND_SPEED)

    def create_snapshot(self) -> dict[str, Array]:
        return {"statistics": self.statistics, "samples": self._merge_samples()}

    def restore_snapshot(self, snapshot: dict[str, Array]) -> None:
        self.statistics[:], self._samples = snapshot["statistics"], [snapshot["samples"]]
