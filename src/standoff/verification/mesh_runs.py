"""The free-field runs of the mesh check: masses, resolutions and probe positions."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from standoff.config import Config, MeshCheckSettings
from standoff.config.blastfoam import BLASTFOAM_RESOLUTIONS
from standoff.geometry import Probes
from standoff.physics import empirical
from standoff.scenarios import Scenario, pack_scenarios
from standoff.storage.mesh_verdict import Range

BUILTIN_RESOLUTIONS = (0.04, 0.036, 0.032)
EVALUATED_RANGE = (1.0, 20.0)
# PROBES_PER_RANGE probes span the campaign's part of this range. Their positions identify a run.
FAR_FIELD_RANGE = (3.0, 20.0)
# A campaign that starts below this scaled distance gets more probes, up to FAR_FIELD_RANGE.
NEAR_FIELD_LIMIT, NEAR_FIELD_PROBE_COUNT = 2.0, 4
PAPER_DISTANCES_M = np.arange(10.0, 151.0, 10.0)
PROBES_PER_RANGE = 6
# Where the directional factor was fitted.
MOVING_SCALED_DISTANCES = (3.0, 5.0, 7.0)
MOVING_ANGLES_DEG = (0.0, 90.0, 180.0)
# Along no axis or diagonal of a grid, where a solver does better than it will in a campaign.
PROBE_DIRECTION = np.array([6.0, 3.0, 2.0]) / 7
RAY_NORMAL = np.array([-3.0, 6.0, 0.0]) / math.sqrt(45)


class FreeFieldCase(NamedTuple):
    scenario: Scenario
    points: NDArray[np.float64]


def _has_default_criterion(settings: MeshCheckSettings) -> bool:
    default = MeshCheckSettings()
    return settings.formula == default.formula and settings.tolerance >= default.tolerance


def list_resolutions(config: Config) -> list[float]:
    """The resolutions to run, coarsest first."""
    listed, fixed = config.mesh_check.resolutions, config.solver.resolution
    if listed is None and fixed is None:
        listed = BUILTIN_RESOLUTIONS if config.solver.name == "builtin" else BLASTFOAM_RESOLUTIONS
        # The first meets the default criterion at every distance, so finer ones would never be selected.
        if listed is BUILTIN_RESOLUTIONS and _has_default_criterion(config.mesh_check):
            listed = listed[:1]
    return sorted({*(listed or ()), *([fixed] if fixed else [])}, reverse=True)


def clip_to_evaluated_range(own: Range, limits: Range = EVALUATED_RANGE) -> Range | None:
    low, high = max(own[0], limits[0]), min(own[1], limits[1])
    return (low, high) if low < high else None


class MeshStudy:
    """A design's ranges decide these runs, not its draws, so that more scenarios need no new check."""

    def __init__(
        self, config: Config, probes: Probes, centre: Sequence[float], scenarios: Sequence[Scenario]
    ) -> None:
        design = config.scenarios
        if design.file or design.zones:  # each zone's first scenarios are its extremes
            masses, positions, velocities = pack_scenarios(scenarios)
            distances = (np.linalg.norm(probes.points - position, axis=1) for position in positions)
            scaled = np.array([(row.min(), row.max()) for row in distances]) / np.cbrt(masses)[:, None]
            self.masses = sorted({float(masses.min()), float(masses.max())})
            self.speed = round(float(np.linalg.norm(velocities, axis=1).max()))
            near, far = scaled.min(), scaled.max()
        else:
            probe_radius = np.linalg.norm(probes.points - centre, axis=1).max()
            self.masses = sorted({mass * design.mass_factor for mass in design.mass_kg})
            self.speed = round(design.speed_m_s[1])
            near = (design.distance_m[0] - probe_radius) / np.cbrt(self.masses[-1])
            far = (design.distance_m[1] + probe_radius) / np.cbrt(self.masses[0])
        # Widened to halves, so that moving a probe a little needs no new check either.
        self.campaign_range: Range = (max(math.floor(2 * near), 0) / 2, math.floor(2 * far + 1) / 2)

    def create_static_cases(self, resolution: float) -> list[FreeFieldCase]:
        return [
            self._create_case(
                mass, 0, self._compute_probe_distances(mass)[:, None] * PROBE_DIRECTION, resolution
            )
            for mass in self.masses
        ]

    def create_moving_cases(self, resolution: float) -> list[FreeFieldCase]:
        """None or one: the largest mass at the highest speed."""
        if not self.speed:
            return []
        angles = np.radians(MOVING_ANGLES_DEG)[:, None]
        directions = np.cos(angles) * PROBE_DIRECTION + np.sin(angles) * RAY_NORMAL
        distances = np.cbrt(self.masses[-1]) * np.array(MOVING_SCALED_DISTANCES)
        points = (directions[:, None] * distances[:, None]).reshape(-1, 3)
        return [self._create_case(self.masses[-1], self.speed, points, resolution)]

    def _create_case(
        self, mass: float, speed: float, points: NDArray[np.float64], resolution: float
    ) -> FreeFieldCase:
        name = f"{mass:g} kg{f' at {speed:g} m/s' if speed else ''}, resolution {resolution:g}"
        scenario = Scenario(name, mass, (0.0, 0.0, 0.0), tuple((speed * PROBE_DIRECTION).tolist()))
        return FreeFieldCase(scenario, points.round(6))

    def _compute_probe_distances(self, mass: float) -> NDArray[np.float64]:
        """The paper's and the campaign's own, as far as Kingery-Bulmash has a value to compare with."""
        limits = (1.01 * empirical.incident_impulse.z_min, 0.999 * empirical.incident_impulse.z_max)
        scale = np.cbrt(mass)
        paper = PAPER_DISTANCES_M[np.isfinite(empirical.incident_impulse(PAPER_DISTANCES_M / scale))]
        near, far = np.clip(self.campaign_range, *limits)
        low, high = clip_to_evaluated_range(self.campaign_range, FAR_FIELD_RANGE) or (near, far)
        evaluated = np.geomspace(low, high, PROBES_PER_RANGE)
        # Where those span most of the campaign's range, its two ends are enough.
        own = np.geomspace(near, far, 2 if (high / low) ** 2 > far / near else PROBES_PER_RANGE)
        near_field = clip_to_evaluated_range(self.campaign_range, (EVALUATED_RANGE[0], FAR_FIELD_RANGE[0]))
        if near_field and near_field[0] < NEAR_FIELD_LIMIT:
            evaluated = np.append(evaluated, np.geomspace(*near_field, NEAR_FIELD_PROBE_COUNT))
        return np.unique(np.concatenate([paper, scale * own, scale * evaluated]).round(6))
