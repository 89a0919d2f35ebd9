"""When a run may end: every load has passed, and too little wave energy is left on the site for an echo to
matter.
"""

import numpy as np
from scipy.spatial import KDTree

from standoff.physics.loads import extract_loads
from standoff.physics.materials import AIR_SOUND_SPEED
from standoff.solvers.builtin.backends.layout import Array
from standoff.solvers.builtin.integrator.probe_recorder import ProbeRecorder
from standoff.solvers.builtin.mesh.hierarchy import Hierarchy
from standoff.solvers.builtin.mesh.initial_conditions import compute_cell_centres
from standoff.solvers.builtin.numerics.state import AMBIENT_ENERGY, Conserved
from standoff.solvers.builtin.planning.domain_of_dependence import WaveEstimate
from standoff.solvers.builtin.planning.stages import get_site_bounds
from standoff.solvers.builtin.planning.targets import Targets
from standoff.solvers.protocol import Case

_MAX_ECHO_RATIO = 0.25  # a reflection doubles it, which still leaves it well under the peak
_NEIGHBOUR_COUNT = 8
_MAX_TIME_FACTOR = 6.0  # times the duration of the direct wave and of one crossing of the site
_SITE_CELL_SIZE = 0.1  # m/kg^(1/3): coarser levels resolve a pulse, but average a vortex core away
_MAX_PRODUCTS = 1e-3  # density above which the energy is not that of a wave in air


class TerminationCriterion:
    def __init__(
        self, case: Case, targets: Targets, hierarchy: Hierarchy, recorder: ProbeRecorder, is_pilot: bool
    ) -> None:
        wave = WaveEstimate(case)
        self._hierarchy, self._recorder, self._bounds = hierarchy, recorder, get_site_bounds(case, targets)
        self._points = targets.frame.transform_points(targets.points)
        self.min_time_s = float(wave.estimate_windows(targets.points).record_end_s.max())
        crossing_s = float(np.linalg.norm(np.ptp(self._bounds, axis=0))) / AIR_SOUND_SPEED
        self._arrival_timeout_s = self.min_time_s + 2 * crossing_s
        # The pilot run's suction is not reported, and a nearly sealed room may have none.
        self._suction_timeout_s = 0.0 if is_pilot else self.min_time_s + self._arrival_timeout_s
        self._max_time_s = _MAX_TIME_FACTOR * (self.min_time_s + crossing_s)
        self._spreading_length = wave.length_scale
        self._min_cell_size = min(_SITE_CELL_SIZE * wave.length_scale, hierarchy.levels[0].cell_size)

    def is_satisfied(self, time_s: float) -> bool:
        if not self.min_time_s <= time_s < self._max_time_s:
            return time_s >= self._max_time_s
        has_arrived = self._recorder.has_arrived
        if not np.where(has_arrived, self._recorder.is_unloaded, time_s > self._arrival_timeout_s).all():
            return False
        if self._compute_echo_ratio(has_arrived) >= _MAX_ECHO_RATIO:
            return False
        return time_s > self._suction_timeout_s or self._has_suction_ended(has_arrived)

    def _has_suction_ended(self, has_arrived: Array) -> bool:
        """A room reverberates, so a suction that has ended can be followed by a deeper one."""
        loads = extract_loads(self._recorder.assemble_histories(0.0), recover_peaks=False).columns
        return bool(np.isfinite(loads["negative_impulse_pa_s"][has_arrived]).all())

    def _compute_echo_ratio(self, has_arrived: Array) -> float:
        """Return the largest ratio of the overpressure that is left on the site to the peak of a point near
        it.
        """
        if not has_arrived.any():
            return 0.0
        levels = [level for level in self._hierarchy.active_levels if level.cell_size >= self._min_cell_size]
        tree, peaks, ratio = (
            KDTree(self._points[has_arrived]),
            self._recorder.statistics["peak"][has_arrived],
            0.0,
        )
        weakest_point = self._points[has_arrived][peaks.argmin()]
        for level in levels:
            centres, state = compute_cell_centres(level), Conserved(*np.moveaxis(level.read_state(), 2, 0))
            overpressure = state.energy / AMBIENT_ENERGY - 1
            is_wave = (overpressure > _MAX_ECHO_RATIO * peaks.min()) & (state.products < _MAX_PRODUCTS)
            is_wave &= (np.abs(centres - centres.clip(*self._bounds)) <= level.cell_size / 2).all(axis=-1)
            neighbours = tree.query(centres[is_wave], range(1, min(_NEIGHBOUR_COUNT, len(peaks)) + 1))[1]
            ratio = max(ratio, (overpressure[is_wave, None] / peaks[neighbours]).max(initial=0))
            # Dense points, as on a panel, must not hide a shielded one.
            spreading = 1 + np.linalg.norm(centres[is_wave] - weakest_point, axis=1) / self._spreading_length
            ratio = max(ratio, (overpressure[is_wave] / spreading).max(initial=0) / peaks.min())
        return ratio
