import numpy as np
import pytest

from standoff.features.inputs import (
    compute_formula_inputs,
    compute_paper_inputs,
    compute_physical_inputs,
    interpolate_free_air,
)
from standoff.features.site import Site


def make_site(points, normals=None, ground=False):
    points = np.array(points, float)
    normals = np.zeros_like(points) if normals is None else np.array(normals, float)
    return Site.from_table(points, normals, ground, np.zeros(3), None)


def make_source(mass, position, velocity=(0, 0, 0)):
    return np.array([mass], float), np.array([position], float), np.array([velocity], float)


def test_paper_inputs_match_fifteen_definitions():
    X, estimate = compute_paper_inputs(make_site([[1, 2, 3]]), make_source(1000, (31, 2, 43), (0, 0, -200)))
    expected = [31, 2, 43, 1000, 200, 1, 2, 3, 0, 0, -200, 1 / 5, 1 / 25, 1 / 125, np.arccos(0.8)]
    assert X[0] == pytest.approx(expected, rel=1e-5)
    assert (estimate == 1).all()


def test_free_air_table_matches_published_values():
    assert np.exp(interpolate_free_air(np.log([5.0])))[:, 0] == pytest.approx(
        [31.30, 40.62, 8.995, 3.333], rel=1e-3
    )


def test_formula_estimate_includes_normal_reflection_and_ground_doubling():
    facing = make_site([[0, 0, 0]], [[1, 0, 0]])
    assert compute_formula_inputs(facing, make_source(1000, (50, 0, 0)))[1][0, :2] == pytest.approx(
        [70.02, 833.2], rel=1e-3
    )
    on_ground = compute_formula_inputs(make_site([[0, 0, 0]], ground=True), make_source(500, (50, 0, 0)))[1]
    assert on_ground[0] == pytest.approx([31.30, 406.2, 89.95, 33.33], rel=1e-3)


def test_estimates_follow_cube_root_scaling_and_stay_finite():
    random = np.random.default_rng(0)
    for _ in range(30):
        points, position = random.uniform(0, 10, (5, 3)), random.uniform(0, 1, 3) * 10 ** random.uniform(0, 4)
        mass, velocity = 10 ** random.uniform(-2, 6), random.normal(0, 500, 3)
        X, small = compute_physical_inputs(
            make_site(points, ground=True), make_source(mass, position, velocity)
        )
        large = compute_physical_inputs(
            make_site(3 * points, ground=True), make_source(27 * mass, 3 * position, velocity)
        )[1]
        assert np.isfinite(X).all()
        assert large / small == pytest.approx(np.tile([1, 3, 3, 3], (5, 1)), rel=1e-3)
