"""Seeded sites of boxes, walls, canopies and cylinders, each with one scenario."""

import numpy as np

from standoff.config import load_config
from standoff.geometry import build_probes, build_structure
from standoff.scenarios import Scenario
from standoff.solvers import Case

PROBE_COUNT = 160


def create_part(generator: np.random.Generator, kind: str) -> dict:
    centre, height = generator.uniform(-6, 6, 2), generator.uniform(3, 9)
    if kind == "cylinder":
        return {
            kind: {"from": [*centre, 0], "to": [*centre, height + 1], "radius": generator.uniform(1.5, 3.5)}
        }
    widths, levels = generator.uniform(4, 11, 2), (0, height)
    if kind == "wall":
        widths[generator.integers(2)] = 0.3
    if kind == "canopy":
        levels = (height, height + 0.4)
    angle = generator.uniform(0, 90) if generator.random() < 0.3 else 0.0
    low, high = [*(centre - widths / 2), levels[0]], [*(centre + widths / 2), levels[1]]
    return {"box": {"min": low, "max": high, "rotate_deg": angle}}


def create_random_case(seed: int, resolution: float) -> Case:
    generator = np.random.default_rng(seed)
    kinds = ["box", *generator.choice(["box", "box", "cylinder", "wall", "canopy"], 2)]
    parts = [create_part(generator, str(kind)) for kind in kinds]
    config = load_config(
        None, {"structure": {"parts": parts, "raised": True}, "probes": {"count": PROBE_COUNT}}
    )
    structure = build_structure(config)
    mass_kg = float(np.exp(generator.uniform(np.log(100), np.log(2000))))
    distance = 12 + np.cbrt(mass_kg) * generator.uniform(1.5, 7)
    azimuth, elevation = generator.uniform(0, 2 * np.pi), np.radians(generator.choice([0, 0, 15, 40]))
    direction = np.append(np.cos(elevation) * np.array([np.cos(azimuth), np.sin(azimuth)]), np.sin(elevation))
    speed = generator.choice([0, 0, 700])
    scenario = Scenario(f"site {seed}", mass_kg, tuple(distance * direction), tuple(-speed * direction))
    return Case(scenario, structure, True, build_probes(config, structure), config.source, resolution)
