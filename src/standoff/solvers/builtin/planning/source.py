"""The source: its size, the energy that it releases later, and the situations that the solver refuses."""

import math

import numpy as np

from standoff.errors import StandoffError
from standoff.physics.materials import AFTERBURN, MATERIALS, compute_free_air_mass
from standoff.solvers.protocol import Case

MIN_SCALED_DISTANCE = 0.2
MIN_OPEN_FRACTION = 0.2
_DIRECTION_COUNT = 256
# The part of the afterburn's duration in which its energy is released. Without the delay, the converged peak
# at a scaled distance of 1 is 10% above Kingery-Bulmash.
_AFTERBURN_WINDOW = 0.11, 0.85


def compute_charge_radius(case: Case) -> float:
    """A sphere that the ground cuts is enlarged until the part above holds the whole mass."""
    free_radius = radius = MATERIALS[case.source.material].compute_charge_radius(case.scenario.mass_kg)
    for _ in range(30 if case.ground else 0):
        depth = max(radius - case.scenario.position[2], 0.0)
        radius = (free_radius**3 + depth**2 * (3 * radius - depth) / 4) ** (1 / 3)
    return radius


def compute_afterburn_heat(case: Case, start_s: float, end_s: float) -> float:
    """Return the energy in J/kg that the products gain between two times."""
    mass_kg = case.scenario.mass_kg
    duration_s = AFTERBURN.compute_duration_s(
        compute_free_air_mass(mass_kg, case.scenario.position[2]) if case.ground else mass_kg
    )
    first_s, last_s = (fraction * duration_s for fraction in _AFTERBURN_WINDOW)
    burnt_fraction = max(min(end_s, last_s) - max(start_s, first_s), 0.0) / (last_s - first_s)
    return case.source.afterburn * AFTERBURN.energy_j_kg * burnt_fraction


def measure_standoff(case: Case) -> float:
    """Return the distance from the source to the structure, or infinity in a free field."""
    if case.structure is None:
        return math.inf
    return float(case.structure.find_nearest(case.scenario.position, math.inf)[0][0])


def compute_open_fraction(case: Case) -> float:
    """Return the fraction of the directions above the source, or of all without a ground, that meet no
    structure.

    Over the ground it is the larger of the fraction by solid angle and the sky view factor. The latter
    favours the zenith, through which a deep street or courtyard vents the fireball.
    """
    if case.structure is None:
        return 1.0
    numbers = np.arange(_DIRECTION_COUNT) + 0.5
    heights, azimuths = (
        1 - numbers / _DIRECTION_COUNT * (1 if case.ground else 2),
        numbers * math.pi * (3 - math.sqrt(5)),
    )
    directions = np.column_stack([*np.sqrt(1 - heights**2) * (np.cos(azimuths), np.sin(azimuths)), heights])
    burst = np.array(case.scenario.position, float)
    length = 2 * np.linalg.norm(case.structure.bounds - burst, axis=1).sum()
    is_open = ~case.structure.intersects_segments(burst, burst + length * directions)
    return float(max(is_open.mean(), case.ground * np.average(is_open, weights=np.abs(heights))))


def is_source_within_site(case: Case) -> bool:
    """Return whether the source is within the structure's bounding box in plan."""
    position = case.scenario.position
    return case.structure is not None and np.array_equal(
        np.clip(position, *case.structure.bounds)[:2], position[:2]
    )


def validate_source(case: Case) -> None:
    scenario, points = case.scenario, case.probes.points
    distance = min(measure_standoff(case), np.linalg.norm(points - scenario.position, axis=1).min())
    if distance < (min_distance := MIN_SCALED_DISTANCE * scenario.mass_kg ** (1 / 3)):
        raise StandoffError(
            f"Scenario {scenario.name}: the source is {distance:.3g} m from the structure or a probe. "
            f"The built-in solver needs {min_distance:.3g} m for this mass: "
            "it does not model contact charges."
        )
    # From outside its bounding box, a structure hides at most half of the directions.
    if is_source_within_site(case) and (open_fraction := compute_open_fraction(case)) < MIN_OPEN_FRACTION:
        raise StandoffError(
            f"Scenario {scenario.name}: the burst is confined. Only {open_fraction:.0%} of the directions "
            f"above the source are open, and the built-in solver needs {MIN_OPEN_FRACTION:.0%}. A confined "
            "fireball releases more energy than the afterburn model gives, so the loads would be too low."
        )
