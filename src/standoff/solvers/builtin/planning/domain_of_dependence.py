"""Empirical estimates of the wave's speed and strength, which bound the air that can affect a point."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from standoff.physics import empirical
from standoff.physics.materials import AIR_PRESSURE, AIR_SOUND_SPEED
from standoff.solvers.builtin.planning.frames import Floats
from standoff.solvers.protocol import Case

# Along a Kingery-Bulmash front, over the cube root of the mass: its radius, the distance that sound has
# travelled, and its lead over sound.
_RADII = np.geomspace(0.06, 39.9, 200)
_SOUND_PATHS = AIR_SOUND_SPEED * empirical.arrival(_RADII) / 1e3
_LEADS = np.maximum.accumulate(_RADII - _SOUND_PATHS)
_LOG_PEAKS = np.log(empirical.incident_peak(_RADII) * _RADII * 1e3 / AIR_PRESSURE)

# Lengths in m/kg^(1/3), with a margin.
_POSITIVE_PHASE, _NEGATIVE_PHASE, _DIFFRACTION_DETOUR = 1.8, 4.0, 0.5


class TimeWindows(NamedTuple):
    """For each point: its peak overpressure in atmospheres, the ends of the phases of its load, and the time
    before which no front can give the peak.
    """

    peak: Floats
    peak_end_s: Floats
    loading_end_s: Floats
    record_end_s: Floats
    peak_start_s: Floats


class LoadSchedule(NamedTuple):
    """What a pilot run found: its windows as rows, and the times of the fronts that could give each peak.

    `candidate_keys` are sorted complex numbers: the index of a point, plus 1j times the time in seconds.
    """

    windows: Floats
    candidate_keys: NDArray[np.complex128]

    @classmethod
    def create(cls, windows: Floats, indices: NDArray[np.int32], times_s: Floats) -> Self:
        return cls(windows, np.sort(np.append(indices + 1j * times_s, np.inf)))

    def find_next_candidates(self, times_s: Floats) -> Floats:
        """Return the time of each point's first such front after `times_s`, or 0 if it has no more."""
        indices = np.arange(len(times_s))
        keys = self.candidate_keys[np.searchsorted(self.candidate_keys, indices + 1j * times_s)]
        return np.where(keys.real == indices, keys.imag, 0.0)


class WaveEstimate:
    def __init__(self, case: Case) -> None:
        self._case = case
        self.length_scale = (case.scenario.mass_kg * (1 + case.ground)) ** (1 / 3)
        # The wave ahead of a source at Mach 3 is that of 2.5 times the mass.
        mach = float(np.linalg.norm(case.scenario.velocity)) / AIR_SOUND_SPEED
        self._upper_scale = self.length_scale * (1 + mach / 2) ** (1 / 3)
        self._lower_scale = case.scenario.mass_kg ** (1 / 3)

    def _compute_lead(self, time_s: ArrayLike, scale: float) -> Floats:
        return scale * np.interp(AIR_SOUND_SPEED * np.asarray(time_s) / scale, _SOUND_PATHS, _LEADS)

    def compute_front_radius(self, time_s: float) -> float:
        return AIR_SOUND_SPEED * time_s + float(self._compute_lead(time_s, self.length_scale))

    def compute_signal_path(self, time_s: ArrayLike) -> Floats:
        """Return the distance that the fastest part of the front has travelled since the detonation."""
        return AIR_SOUND_SPEED * np.asarray(time_s) + self._compute_lead(time_s, self._upper_scale)

    def compute_arrival_time(self, path: ArrayLike) -> Floats:
        """Return a late estimate: that of the mass at rest in free air."""
        scaled = np.asarray(path) / self._lower_scale
        return self._lower_scale * (scaled - np.interp(scaled, _RADII, _LEADS)) / AIR_SOUND_SPEED

    def compute_incident_peak(self, distance: ArrayLike) -> Floats:
        """Return a low estimate in atmospheres: that of the mass in free air."""
        scaled = np.maximum(np.asarray(distance) / self._lower_scale, _RADII[0])
        return np.exp(np.interp(scaled, _RADII, _LOG_PEAKS)) / scaled

    def estimate_windows(self, points: Floats) -> TimeWindows:
        """Return the windows of the direct and the ground-reflected wave, without other echoes."""
        burst, scale = np.array(self._case.scenario.position), self.length_scale
        path = np.linalg.norm(points - burst * (1, 1, -1 if self._case.ground else 1), axis=1)
        stretch = np.maximum(path / scale / 24, 1) ** 0.15  # a weak pulse lengthens as it travels
        detour = _DIFFRACTION_DETOUR * scale * np.minimum(path / scale / 3, 1)
        loading_end_s = self.compute_arrival_time(path + _POSITIVE_PHASE * scale * stretch)
        return TimeWindows(
            self.compute_incident_peak(path),
            self.compute_arrival_time(path + detour),
            loading_end_s,
            loading_end_s + _NEGATIVE_PHASE * scale * stretch / AIR_SOUND_SPEED,
            np.zeros(len(points)),
        )
