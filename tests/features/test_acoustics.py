"""The acoustic solution against exact ones, and the table made from it."""

import numpy as np
import pytest
import trimesh
from scipy.special import eval_legendre, spherical_jn, spherical_yn

from standoff.config import load_config
from standoff.features.gains import CHANNELS
from standoff.features.scattering import Patches, solve_scattering
from standoff.features.site import Site
from standoff.features.tabulation import tabulate_gains
from standoff.geometry import Structure, build_structure, sample_surface_probes


def make_box(low, high):
    return build_structure(load_config(None, {"structure": {"parts": [{"box": {"min": low, "max": high}}]}}))


def compute_sphere_series(k, points, source):
    """The series for a plane wave on the unit sphere (Morse), over the incident wave at the same place."""
    cosine = -(points @ source) / np.linalg.norm(points, axis=1) / np.linalg.norm(source)
    n = np.arange(30)[:, None]
    hankel_slope = spherical_jn(n, k, True) - 1j * spherical_yn(n, k, True)
    terms = (2 * n + 1) * (-1j) ** (n + 1) * eval_legendre(n, cosine) / (k**2 * hankel_slope)
    return terms.sum(axis=0) * np.exp(1j * k * cosine)


@pytest.mark.parametrize("k", [0.5, 2.0])
def test_sphere_scattering_matches_series_solution(k):
    mesh = trimesh.creation.icosphere(3)
    sphere = Structure(np.array(mesh.vertices), np.array(mesh.faces))
    points, source = sample_surface_probes(sphere, 30, False).points, np.array([300.0, 200.0, 100.0])
    found = solve_scattering(
        Patches.from_structure(sphere, False, 400), False, points, source[None], np.array([1j * k])
    )
    assert np.abs(found[0, 0, :, 0] - compute_sphere_series(k, points, source)).max() < 0.04


def test_hemisphere_on_ground_matches_sphere_for_direct_and_image_waves():
    mesh = trimesh.creation.icosphere(3)
    half = trimesh.boolean.intersection([mesh, trimesh.creation.box(bounds=[[-2, -2, 0], [2, 2, 2]])])
    dome = Structure(np.array(half.vertices, float), np.array(half.faces))
    points, source = sample_surface_probes(dome, 20).points, np.array([300.0, 0.0, 200.0])
    direct, image = solve_scattering(
        Patches.from_structure(dome, True, 250), True, points, source[None], np.array([1.5j])
    )
    assert np.abs(direct[0, :, 0] - compute_sphere_series(1.5, points, source)).max() < 0.04
    assert np.abs(image[0, :, 0] - compute_sphere_series(1.5, points, source * (1, 1, -1))).max() < 0.04


@pytest.fixture(scope="module")
def wall():
    """A thin wall, with a point low on each face and one in the air far to its side."""
    points = np.array([[0.0, 0, 1], [0.4, 0, 1], [0, 25, 0]])
    normals = np.array([[-1.0, 0, 0], [1, 0, 0], [0, 0, 0]])
    gains = tabulate_gains(
        make_box([0, -10, 0], [0.4, 10, 8]), True, points, normals, np.array([[-80.0, 0, 0]]), 6.0, 0.4
    )
    return Site.from_table(points, normals, True, np.zeros(3), gains)


def get_channels(site, source):
    offsets = (np.array(source) - site.points).T[:, None].astype(np.float32)
    found = site.gains.interpolate_channels(
        site.points, site.rows, site.row_weights, offsets / np.linalg.norm(offsets, axis=0)
    )
    return dict(zip(CHANNELS, found[:, 0], strict=True))


def test_wall_gain_doubles_in_front_and_drops_behind(wall):
    found = get_channels(wall, [-80, 0, 0])
    front, back, beside = np.exp(found["peak_0.5"])
    assert front == pytest.approx(4, rel=0.05)
    assert beside == pytest.approx(2, rel=0.05)
    assert back < 0.25 * front
    # The shortest way to the back is up 7 m over the top and down again, less what the slant saves.
    detour = np.hypot(80, 8) + 0.4 + 7 - 80.4
    assert found["arrival"][1] * wall.gains.pulse_m == pytest.approx(detour, abs=1.0)


def test_opposite_source_swaps_wall_gains(wall):
    left, right = get_channels(wall, [-80, 20, 10]), get_channels(wall, [80.4, 20, 10])
    assert left["peak_1.0"][:2] == pytest.approx(right["peak_1.0"][1::-1], abs=0.1)


def test_interpolation_uses_same_side_of_thin_wall(wall):
    site, distances = wall.interpolate_points(np.array([[0.4, 0.5, 1]]), np.array([[1.0, 0, 0]]))
    assert distances == pytest.approx([0.5])
    assert site.rows[0, site.row_weights.argmax()] == 1
    assert site.row_weights.max() > 0.99
