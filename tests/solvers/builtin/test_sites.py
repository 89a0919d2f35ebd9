"""Sites with thin members, gaps and distant parts."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from standoff.geometry import Structure

BURST = np.array([-50.0, 0, 0])
DISTANT_BUILDING = ([0, 80, 0], [30, 110, 15])
BUILDING = ([2, -6, 0], [8, 6, 4])
LOADS = ("peak_kpa", "impulse_pa_s")


@pytest.fixture
def simulate_site(simulate_loads, build_solid):
    def run_site(parts, point, resolution=0.04):
        return simulate_loads(
            1000, BURST, [point], structure=build_solid(*parts), ground=True, resolution=resolution
        )

    return run_site


def test_column_peak_is_the_reflected_peak_despite_a_distant_building(simulate_site):
    loads = simulate_site([([0, -0.2, 0], [0.4, 0.2, 4]), DISTANT_BUILDING], (0, 0, 2))
    assert loads["peak_kpa"] == pytest.approx([121], rel=0.05)  # the peak on a uniform fine mesh


def test_louvre_loads_do_not_depend_on_slat_position(simulate_site):
    room = [
        ([0, -3, 0], [5, -2.7, 4]),
        ([0, 2.7, 0], [5, 3, 4]),
        ([4.7, -3, 0], [5, 3, 4]),
        ([0, -3, 3.7], [5, 3, 4]),
    ]
    raised, lowered = (
        simulate_site(
            [*room, *(([0, -2.7, z], [0.1, 2.7, z + 0.3]) for z in (offset + 0.4 * np.arange(9)).tolist())],
            (4.7, 0, 2),
        )
        for offset in (0.1, 0.0)
    )
    for key in LOADS:
        assert raised[key] == pytest.approx(lowered[key], rel=0.05)


def test_narrow_gap_changes_impulse_in_proportion_to_its_width(simulate_site):
    solid, narrow, wide = (
        simulate_site(
            [([0, -10, 0], [0.1, 10, 0.4]), ([0, -10, 0.4 + gap], [0.1, 10, 5]), BUILDING], (2, 0, 1.5), 0.08
        )["impulse_pa_s"]
        for gap in (0, 0.02, 0.1)
    )
    assert narrow == pytest.approx(solid, rel=0.05)
    assert wide == pytest.approx(solid, rel=0.2)  # the slot vents the space behind the wall


@pytest.mark.parametrize("seed", range(2))
def test_loads_are_invariant_to_shift_rotation_and_a_distant_part(simulate_loads, build_solid, seed):
    generator, points = np.random.default_rng(seed), np.array([[2, 1, 2], [5, -6, 1], [8, 2, 3]])
    rotate = Rotation.from_euler("z", generator.uniform(0, 360), degrees=True).apply
    shift = np.append(generator.uniform(-90, 90, 2), 0)
    site = build_solid(BUILDING, DISTANT_BUILDING)
    moved_site = Structure(rotate(site.vertices) + shift, site.faces)
    original = simulate_loads(500, (-30, -9, 0), points, structure=build_solid(BUILDING), ground=True)
    moved = simulate_loads(
        500, rotate((-30, -9, 0)) + shift, rotate(points) + shift, structure=moved_site, ground=True
    )
    for key in LOADS:
        assert moved[key] == pytest.approx(
            original[key], rel=0.08
        )  # a quarter turn changes the order of the sweeps
