"""Whole cases against published formulas, reference solutions and the symmetries of the equations."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from standoff.config import SolverSettings
from standoff.geometry import Structure
from standoff.physics import empirical
from standoff.physics.loads import QUANTITIES
from standoff.solvers import create_solver

DEFAULT = 0.04
BLOCK = ([-4, -3, 0], [5, 6, 7])
ON_BLOCK = np.array([[-4, 1, 3], [0, -3, 2], [1, 1, 7], [5, 2, 3], [2, 6, 5]])


def test_free_air_loads_match_kingery_bulmash(simulate_loads):
    scaled, length = np.array([3.0, 5.0, 12.0]), 200 ** (1 / 3)
    loads = simulate_loads(200, (0, 0, 0), np.outer(scaled * length, [0.8, 0.48, 0.36]), resolution=DEFAULT)
    assert loads["peak_kpa"] == pytest.approx(empirical.incident_peak(scaled), rel=0.1)
    assert loads["impulse_pa_s"] / length == pytest.approx(empirical.incident_impulse(scaled), rel=0.1)
    assert loads["arrival_ms"] / length == pytest.approx(empirical.arrival(scaled), rel=0.03)
    assert (loads["raw_peak_kpa"] <= loads["peak_kpa"]).all()
    # Far from the source, the suction nearly cancels the positive impulse.
    assert loads["negative_impulse_pa_s"][-1] == pytest.approx(loads["impulse_pa_s"][-1], rel=0.3)
    assert (loads["min_kpa"] < 0).all()
    assert (loads["negative_duration_ms"] > loads["duration_ms"]).all()
    assert ((loads["peak_mesh_error"] > 0) & (loads["peak_mesh_error"] < 0.2)).all()


def test_free_air_history_has_no_false_second_peak(create_case, tmp_path):
    case = create_case(1, (0, 0, 0), np.outer([7, 9], [0.8, 0.48, 0.36]), resolution=0.06)
    pressure = np.nan_to_num(create_solver(SolverSettings()).run_case(case, tmp_path).overpressure_pa[-1])
    decay = pressure[pressure.argmax() : pressure.argmin()] / pressure.max()
    assert (decay - np.minimum.accumulate(decay)).max() < 0.08


@pytest.mark.parametrize("scaled", [0.5, 2.0, 7.0])
def test_large_wall_peak_matches_kingery_bulmash(simulate_loads, build_solid, scaled):
    wall = build_solid(([0, -99, -99], [2, 99, 99]), ground=False)
    loads = simulate_loads(27, (-3 * scaled, 0, 0), [[0, 0, 0]], structure=wall, resolution=DEFAULT)
    assert loads["peak_kpa"] == pytest.approx(empirical.reflected_peak(np.array([scaled])), rel=0.1)


@pytest.mark.parametrize("name", ["rest", "moving"])
def test_tower_loads_match_reference(simulate_loads, build_solid, name):
    table = pd.read_csv(Path(__file__).parents[3] / "examples/reference/tower.csv").query("case == @name")
    tower = build_solid({"cylinder": {"from": [0, 0, 0], "to": [0, 0, 9.6], "radius": 6.4}})
    velocity = (0, 0, table["vz"].iloc[0])
    loads = simulate_loads(
        2000, (0, 0, 40), table[list("xyz")], velocity, tower, True, DEFAULT, afterburn=False
    )
    errors = {key: np.abs(loads[key] / table[key].to_numpy() - 1) for key in QUANTITIES[:3]}
    assert errors["peak_kpa"].max() < 0.1
    assert np.median(errors["peak_kpa"]) < 0.05
    assert np.nanmax(errors["impulse_pa_s"]) < 0.1
    assert errors["arrival_ms"].max() < 0.03


def test_surface_burst_equals_twice_the_mass_in_free_air(simulate_loads):
    points = [[30, 10, 0], [45, -20, 6]]
    on_ground = simulate_loads(500, (0, 0, 0), points, (300, 0, 0), ground=True, resolution=DEFAULT)
    in_air = simulate_loads(1000, (0, 0, 0), points, (300, 0, 0), resolution=DEFAULT)
    for key in QUANTITIES[:3]:
        assert on_ground[key] == pytest.approx(in_air[key], rel=0.04)


def test_loads_scale_with_cube_root_of_mass(simulate_loads, build_solid):
    block, scale, burst, velocity = build_solid(BLOCK), 0.23, np.array([-30, -8, 6]), (600, 150, -100)
    model = Structure(block.vertices * scale, block.faces)
    large = simulate_loads(400, burst, ON_BLOCK, velocity, block, True, 0.15)
    small = simulate_loads(400 * scale**3, burst * scale, ON_BLOCK * scale, velocity, model, True, 0.15)
    for key in QUANTITIES:
        assert small[key] == pytest.approx(large[key] * (1 if key == "peak_kpa" else scale), rel=0.01)


# The sample points that measure a curved wall's cut cells have no mirror symmetry.
@pytest.mark.parametrize(
    ("mirror", "part_count", "tolerance"),
    [((-1, 1, 1), 2, 0.01), ((1, -1, 1), 1, 0.01), ((1, -1, 1), 2, 0.08)],
)
def test_mirrored_scenario_gives_mirrored_loads(simulate_loads, build_solid, mirror, part_count, tolerance):
    parts = BLOCK, {"cylinder": {"from": [3, -3, 0], "to": [3, -3, 9], "radius": 1.7}}
    structure = build_solid(*parts[:part_count])
    burst, velocity = np.array([-25, -18, 5]), np.array([500, 360, -100])
    image = Structure(structure.vertices * mirror, structure.faces[:, ::-1])
    first = simulate_loads(300, burst, ON_BLOCK, velocity, structure, True, 0.15)
    second = simulate_loads(300, burst * mirror, ON_BLOCK * mirror, velocity * mirror, image, True, 0.15)
    for key in QUANTITIES[:3]:
        assert second[key] == pytest.approx(first[key], rel=tolerance)


def test_thin_wall_shields_its_back(simulate_loads, build_solid):
    wall, points = build_solid(([0, -2, 0], [0.005, 2, 3])), [[0, 0, 1.5], [0.005, 0, 1.5]]
    loads = simulate_loads(1, (-3, 0, 1.5), points, structure=wall, ground=True, resolution=0.07)
    assert loads["peak_kpa"][0] == pytest.approx(empirical.reflected_peak(np.array(3.0)), rel=0.2)
    assert loads["peak_kpa"][1] < 0.1 * loads["peak_kpa"][0]
    assert loads["arrival_ms"][1] - loads["arrival_ms"][0] > 4  # the path over the top is 1.85 m longer
