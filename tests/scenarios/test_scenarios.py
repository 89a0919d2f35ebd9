import hashlib

import numpy as np
import pytest

from standoff.config import load_config
from standoff.errors import StandoffError
from standoff.geometry import build_structure
from standoff.scenarios import (
    Scenario,
    build_scenario_columns,
    compute_design_centre,
    convert_from_polar,
    convert_to_polar,
    generate_scenarios,
    pack_scenarios,
    validate_scenarios,
)
from standoff.tables import write_table

BOX = {"parts": [{"box": {"min": [90, -5, 0], "max": [110, 15, 8]}}]}


def build_design(structure=None, **scenarios):
    config = load_config(None, {"structure": structure, "scenarios": scenarios})
    return generate_scenarios(config, build_structure(config))


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("count", [16, 128])
def test_sobol_design_is_stratified(seed, count):
    mass, positions, velocities = pack_scenarios(build_design(seed=seed, count=count))
    polar = convert_to_polar(positions, velocities)
    surface, resting = positions[:, 2] == 0, polar.speed_m_s == 0
    assert (surface.mean(), resting.mean(), (surface & resting).mean()) == (1 / 4, 1 / 4, 1 / 16)
    assert not velocities[surface, 2].any() and polar.off_aim_deg.max() < 1e-6
    assert polar.speed_m_s.max() <= 1020 and polar.elevation_deg.max() <= 60
    for values, span in [
        (polar.azimuth_deg, (0, 360)),
        (polar.distance_m, (40, 100)),
        (np.log10(mass / 200), (0, 1)),
    ]:
        assert np.histogram(values, 8, span)[0].tolist() == [count // 8] * 8


@pytest.mark.parametrize("name", ["sobol", "paper"])
def test_design_higher_count_keeps_prefix(name):
    longest = build_design(design=name, count=1100)
    for count in (1, 5, 16, 120):
        assert build_design(design=name, count=count) == longest[:count]
    assert build_design(design=name, count=5, seed=2) != longest[:5]


@pytest.mark.parametrize(
    ("settings", "expected_digest"),
    [
        ({}, "4da33965df1dd7f9"),
        ({"seed": 0, "count": 16}, "d6e92544452c5c5b"),
        ({"seed": 2**40, "count": 1100, "centre": [3, -2, 7]}, "8e5676c1a205daae"),
        ({"design": "paper"}, "eace838f756f60d4"),
    ],
)
def test_design_is_bit_identical_to_first_release(settings, expected_digest):
    """Case identities hash these values: if a SciPy or NumPy upgrade changed them, every case would rerun."""
    rows = [(s.name, s.mass_kg, s.position, s.velocity) for s in build_design(**settings)]
    assert hashlib.sha256(repr(rows).encode()).hexdigest()[:16] == expected_digest


def test_paper_design_is_full_factorial():
    scenarios = build_design(design="paper", count=9000)
    rows = [(s.position, s.mass_kg, round(float(np.linalg.norm(s.velocity)), 3)) for s in scenarios]
    assert len(set(rows)) == 9000
    assert [len(set(column)) for column in zip(*rows, strict=True)] == [30, 30, 10]


def test_design_respects_positive_and_fixed_ranges():
    mass, *motion = pack_scenarios(
        build_design(elevation_deg=[10, 20], speed_m_s=300, mass_kg=500, azimuth_deg=[-45, 45])
    )
    polar = convert_to_polar(*motion)
    assert polar.elevation_deg.min() > 10 and (motion[0][:, 0] > np.abs(motion[0][:, 1])).all()
    assert (mass == 500).all() and polar.speed_m_s == pytest.approx(300)


def test_design_centre_defaults_to_structure_base():
    config = load_config(None, {"structure": BOX})
    assert compute_design_centre(config, build_structure(config)) == (100, 5, 0)
    _, positions, _ = pack_scenarios(build_design(BOX, distance_m=50))
    assert np.linalg.norm(positions - (100, 5, 0), axis=1) == pytest.approx(50)


def test_design_raised_centre_has_surface_bursts():
    _, positions, velocities = pack_scenarios(build_design(centre=[0, 0, 7], count=64))
    surface = positions[:, 2] == 0
    assert surface.sum() == 16 and not velocities[surface, 2].any()
    assert convert_to_polar(positions, velocities, (0, 0, 7)).off_aim_deg.max() < 1e-6


def test_polar_conversion_round_trip():
    position, velocity = convert_from_polar(10, 200, 30, 90, (1, 2, 0))
    assert position == pytest.approx([1, 2 + 75**0.5, 5]) and velocity == pytest.approx(
        [0, -(3e4**0.5), -100]
    )
    values = np.random.default_rng(0).uniform((1, 1, -89, 0), (500, 1000, 89, 360), (200, 4)).T
    np.testing.assert_allclose(
        convert_to_polar(*convert_from_polar(*values, (3, 4, 5)), (3, 4, 5))[:4], values, atol=1e-6
    )
    assert convert_to_polar([10, 0, 0], [[5, 0, 0], [0, 5, 0], [0, 0, 0]]).off_aim_deg == pytest.approx(
        [180, 90, 0]
    )


def test_design_inside_structure_raises():
    with pytest.raises(StandoffError, match=r"scenarios\.distance_m.*inside the structure"):
        build_design(BOX, distance_m=[2, 30])


@pytest.mark.parametrize(
    ("scenario", "message"),
    [
        (Scenario("a", -1, (0, 0, 5)), "must be positive"),
        (Scenario("a", 1, (0, 0, -0.5)), "under the ground"),
        (Scenario("a", 1, (100, 0, 4)), "source is inside"),
        (Scenario("a", 1, (100, 0, 0)), "source is inside"),
        (Scenario("a", 1000, (89.7, 0, 4)), "contact bursts"),
        (Scenario("a", 1, (40_000, 0, 0)), "from the origin"),
        (Scenario("a", 1, (0, 0, np.nan)), "from the origin"),
        (Scenario("a", 1, (0, 0, 1), (9000, 0, 0)), "faster than"),
    ],
)
def test_check_scenarios_unphysical_raises(scenario, message):
    structure = build_structure(load_config(None, {"structure": BOX}))
    possible = Scenario("ok", 1, (89.7, 0, 0))
    with pytest.raises(StandoffError, match=f"^s.csv: scenario 'a'.*{message}"):
        validate_scenarios([possible, scenario], structure, True, "s.csv")


def test_scenario_table_round_trip_is_exact(tmp_path):
    scenarios = [*build_design(count=20), Scenario("=1+1", 0.1 + 0.2, (1, 2, 3))]
    write_table(tmp_path / "s.csv", build_scenario_columns(scenarios))
    assert build_design(file=tmp_path / "s.csv") == scenarios
