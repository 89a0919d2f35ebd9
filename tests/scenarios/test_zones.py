"""The sampling and validation of zones."""

from pathlib import Path

import numpy as np
import pytest
import shapely

from standoff.config import load_config
from standoff.errors import StandoffError
from standoff.geometry import build_structure
from standoff.scenarios import generate_scenarios, pack_scenarios

OFFICE = Path(__file__).parents[2] / "examples/office.yaml"
L_SHAPE = [[30, 0], [60, 0], [60, 10], [40, 10], [40, 40], [30, 40]]


def generate_office_scenarios(changes):
    config = load_config(OFFICE, {f"scenarios.{key}": value for key, value in changes.items()})
    return generate_scenarios(config, build_structure(config))


def test_sample_covers_corners_and_nearest_edge_at_largest_mass():
    scenarios = generate_office_scenarios({"mass_factor": 1.2})
    sources = {(scenario.mass_kg, *scenario.position) for scenario in scenarios}
    assert len(sources) == 48
    corners = [(32, -8), (55, -8), (55, 20), (40, 25), (32, 25), (32, 8.5)]
    assert {(600, x, -15, 0) for x in (-30, 0, 30)} | {(300, x, y, 0) for x, y in corners} <= sources
    assert min(sources)[0] == 60
    assert not any(any(scenario.velocity) for scenario in scenarios)
    assert generate_office_scenarios({"mass_factor": 1.2, "count": 101})[:48] == scenarios


def test_sample_of_concave_polygon_is_uniform_and_within_limits():
    zone = {"name": "yard", "polygon": L_SHAPE, "z": [0.5, 2], "speed_m_s": [0, 30]}
    masses, positions, velocities = pack_scenarios(generate_office_scenarios({"zones": [zone], "count": 512}))
    assert shapely.distance(shapely.Polygon(L_SHAPE), shapely.points(positions[:, :2])).max() < 1e-5
    assert (positions[:, 0] > 40).mean() == pytest.approx(1 / 3, abs=0.03)
    for values, limits in (
        (masses, (50, 500)),
        (positions[:, 2], (0.5, 2)),
        (np.linalg.norm(velocities, axis=1), (0, 30)),
    ):
        assert (values.min(), values.max()) == pytest.approx(limits)
    assert (velocities[:, 0] <= 0).all()


def test_mass_factor_scales_ring_and_file(tmp_path):
    (tmp_path / "cases.csv").write_text("mass_kg,x,y,z\n100,50,0,0\n")
    for changes in {"scenarios.count": 4}, {"scenarios.file": str(tmp_path / "cases.csv")}:
        before, after = (
            pack_scenarios(
                generate_scenarios(load_config(None, changes | {"scenarios.mass_factor": factor}), None)
            )
            for factor in (1, 1.2)
        )
        assert after[0] == pytest.approx(1.2 * before[0])
        assert (after[1] == before[1]).all()


@pytest.mark.parametrize(
    ("zone", "cause"),
    [
        ({"line": [[25, -20], [25, -5]]}, r"touches part 'perimeter_wall' at \(25, -12"),
        ({"line": [[21, 0], [21, 9]]}, "within 1 m of part 'ground_floor'.*clearance of 1.59 m"),
        ({"polygon": [[-50, -50], [50, -50], [50, -20], [-50, -20]]}, "touches part 'neighbour'"),
        ({"line": [[-1, -2], [1, -2]], "z": [0, 4]}, "touches part 'canopy'"),
        ({"line": [[-5, 7], [5, 7]], "z": 8}, "inside the structure"),
        ({"polygon": [[30, 0], [40, 10], [40, 0], [30, 10]]}, r"crosses itself at \(35, 5\)"),
        ({"line": [[30, 0], [30, 0]]}, "no length"),
        ({"line": [[30, 0], [40, 0]], "z": -1}, "under the ground"),
        ({"line": [[-30000, -15000], [30000, -15000]]}, "zones are in metres"),
        ({}, "one `line` or one `polygon`"),
    ],
)
def test_invalid_zone_names_the_cause(zone, cause):
    with pytest.raises(StandoffError, match=cause):
        generate_office_scenarios({"zones": [{"name": "a"} | zone]})


def test_zone_under_canopy_is_accepted():
    assert generate_office_scenarios({"zones": [{"name": "a", "line": [[-1, -2], [1, -2]]}]})


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"speed_m_s": [0, 30]}, "speed_m_s does not apply to zones"),
        ({"distance_m": [10, 20]}, "distance_m does not apply to zones"),
        ({"count": 11}, "corners and nearest points need 12"),
    ],
)
def test_settings_that_conflict_with_zones_are_rejected(changes, cause):
    with pytest.raises(StandoffError, match=cause):
        generate_office_scenarios(changes)
