"""Experimental designs. A design with a higher `count` starts with the same scenarios."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from standoff.geometry import Structure
from standoff.physics.limits import PAPER_LEVELS
from standoff.scenarios.scenario import (
    Floats,
    Scenario,
    Vector,
    convert_from_polar,
    unpack_scenarios,
    validate_scenarios,
)
from standoff.scenarios.table import read_scenarios
from standoff.scenarios.zones import Zone, build_zones, sample_zones, validate_clearance

if TYPE_CHECKING:
    from standoff.config import Config, ScenarioSettings

# The fraction of surface bursts, and of stationary sources. Sobol points match a power of two exactly.
ZERO_FRACTION = 0.25


def compute_design_centre(config: Config, structure: Structure | None) -> Vector:
    """Return the point that distances and angles are measured from."""
    if config.scenarios.centre is not None:
        return config.scenarios.centre
    if structure is None:
        return (0.0, 0.0, 0.0)
    points = structure.triangles[structure.loaded_faces].reshape(-1, 3)
    x, y, _ = (((points.min(axis=0) + points.max(axis=0)) / 2).round(6) + 0.0).tolist()
    return (x, y, 0.0)


def generate_scenarios(
    config: Config, structure: Structure | None, count: int | None = None
) -> list[Scenario]:
    """Return the validated scenarios of the configured design or file. `count` overrides a design's size."""
    settings = config.scenarios
    if settings.file:
        scenarios = [
            replace(scenario, mass_kg=scenario.mass_kg * settings.mass_factor)
            for scenario in read_scenarios(settings.file)
        ]
        validate_scenarios(scenarios, structure, config.ground, settings.file)
        return scenarios
    count, centre = settings.count if count is None else count, compute_design_centre(config, structure)
    if zones := build_zones(settings.model_dump(mode="json"), centre, Zone):
        if structure is not None:
            for zone in zones:
                validate_clearance(zone, structure)
        scenarios = unpack_scenarios(*sample_zones(zones, structure, count, settings.seed))
        validate_scenarios(scenarios, structure, config.ground, "scenarios.zones")
        return scenarios
    sample_design = _sample_sobol if settings.design == "sobol" else _sample_factorial
    mass, distance, speed, elevation, azimuth = sample_design(settings, count)
    if config.ground and centre[2] > 0:
        # From a raised centre, the ground is at a negative elevation. Clip the sources to it.
        ground_elevation = -np.degrees(np.arcsin(np.minimum(centre[2] / distance, 1)))
        elevation = np.where(elevation == 0, ground_elevation, np.maximum(elevation, ground_elevation))
    scenarios = unpack_scenarios(
        (mass * settings.mass_factor).round(9),
        *convert_from_polar(distance, speed, elevation, azimuth, centre),
    )
    validate_scenarios(scenarios, structure, config.ground, "scenarios.distance_m")
    return scenarios


def _sample_sobol(settings: ScenarioSettings, count: int) -> tuple[Floats, ...]:
    from scipy.stats import qmc

    points = qmc.Sobol(5, rng=settings.seed).random_base2(math.ceil(math.log2(count)))[:count]
    # The first two dimensions have the lowest joint discrepancy: one scenario in 16 has both zeros.
    elevation, speed, azimuth, distance, mass = points.T
    return (
        np.exp(_scale_to_range(mass, *np.log(settings.mass_kg))),
        _scale_to_range(distance, *settings.distance_m),
        _scale_with_zeros(speed, *settings.speed_m_s),
        _scale_with_zeros(elevation, *settings.elevation_deg),
        _scale_to_range(azimuth, *settings.azimuth_deg),
    )


def _sample_factorial(settings: ScenarioSettings, count: int) -> tuple[Floats, ...]:
    """Sample the paper's full factorial of random positions and evenly spaced masses and speeds."""
    generator = np.random.RandomState(settings.seed % 2**32)  # Its stream is the same in every NumPy.
    position_count, mass_count, speed_count = PAPER_LEVELS
    distance, elevation, azimuth = generator.random_sample((3, position_count))
    position_index, mass_index, speed_index = np.unravel_index(
        generator.permutation(math.prod(PAPER_LEVELS))[:count], PAPER_LEVELS
    )
    return (
        np.linspace(*settings.mass_kg, mass_count)[mass_index],
        _scale_to_range(distance, *settings.distance_m)[position_index],
        np.linspace(*settings.speed_m_s, speed_count)[speed_index],
        _scale_to_range(elevation, *settings.elevation_deg)[position_index],
        _scale_to_range(azimuth, *settings.azimuth_deg)[position_index],
    )


def _scale_to_range(fraction: Floats, low: float, high: float) -> Floats:
    return low + fraction * (high - low)


def _scale_with_zeros(fraction: Floats, low: float, high: float) -> Floats:
    """Scale to the range. If `low` is 0, the first ZERO_FRACTION of the unit interval maps to exactly 0."""
    if low == 0:
        fraction = np.maximum(fraction - ZERO_FRACTION, 0) / (1 - ZERO_FRACTION)
    return _scale_to_range(fraction, low, high)
