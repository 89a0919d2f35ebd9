import numpy as np
import pytest
from scipy.spatial import KDTree

from standoff.config import load_config
from standoff.errors import StandoffError
from standoff.geometry import build_probes, build_structure, locate_probes, read_probes, sample_surface_probes
from standoff.tables import write_table


def build_parts(*parts):
    return build_structure(load_config(None, {"structure": {"parts": parts, "raised": True}}))


def make_box(low, high):
    return {"box": {"min": low, "max": high}}


@pytest.fixture(scope="module")
def default():
    return build_structure(load_config(None, {"structure": "default"}))


@pytest.fixture(scope="module")
def tower():
    return build_parts({"cylinder": {"from": [0, 0, 0], "to": [0, 0, 9.6], "radius": 6.4}})


@pytest.mark.parametrize("count", [1, 7, 200])
def test_surface_probes_lie_on_surface_with_outward_normals(default, count):
    probes = sample_surface_probes(default, count)
    assert len(set(probes.names)) == len(probes.points) == count
    assert np.isfinite(default.find_nearest(probes.points, 1e-8)[0]).all() and probes.points[:, 2].min() > 0.3
    assert default.contains_points(probes.points - 0.1 * probes.normals).all()
    assert not default.contains_points(probes.points + 0.5 * probes.normals).any()
    assert np.array_equal(probes.points, sample_surface_probes(default, count).points)


def test_surface_probes_are_uniformly_spaced(default):
    probes, everywhere = sample_surface_probes(default, 200), sample_surface_probes(default, 3000)
    spacing = np.sqrt(default.areas[default.get_exposed_faces(True)].sum() / 200)
    tree = KDTree(probes.points)
    assert tree.query(probes.points, 2)[0][:, 1].min() > 0.35 * spacing
    assert tree.query(everywhere.points)[0].max() < 1.15 * spacing


def test_surface_probes_follow_face_area_and_avoid_edges():
    probes = sample_surface_probes(build_parts(make_box([-10, -5, 0], [10, 5, 5])), 100)
    normals, counts = np.unique(probes.normals, axis=0, return_counts=True)
    assert normals.tolist() == [[-1, 0, 0], [0, -1, 0], [0, 0, 1], [0, 1, 0], [1, 0, 0]]
    assert counts == pytest.approx([10, 20, 40, 20, 10], rel=0.21)
    to_faces = np.sort((10, 5, 2.5) - np.abs(probes.points - (0, 0, 2.5)), axis=1)
    assert to_faces[:, 1].min() > 0.5


def test_surface_probes_cover_undersides_above_ground_only():
    resting, raised = build_parts(make_box([0, 0, 0], [4, 4, 4])), build_parts(make_box([0, 0, 2], [4, 4, 6]))
    counts = [
        (sample_surface_probes(s, 60, ground).normals[:, 2] < 0).sum()
        for s, ground in [(resting, True), (resting, False), (raised, True)]
    ]
    assert counts[0] == 0 and counts[1:] == pytest.approx([10, 10], abs=2)


def test_surface_probes_cover_thin_wall_and_skip_narrow_gap():
    probes = sample_surface_probes(
        build_parts(make_box([0, 0, 0], [0.05, 10, 4]), make_box([0.051, 0, 0], [0.1, 10, 4])), 40
    )
    sides, counts = np.unique(probes.points[:, 0], return_counts=True)
    assert sides.tolist() == [0, 0.1] and counts == pytest.approx([20, 20], abs=2)


def test_locate_probes_on_reference_tower_assigns_normals(tower):
    given = [
        [2.2981, 1.9284, 9.6],
        [-3.205, 5.5512, 8.0],
        [-6.0234, -2.1923, 1.6],
        [-4, -6.9282, 0],
        [0, 0, 9.7],
    ]
    probes = locate_probes("abcde", given, tower, True)
    assert probes.coordinates.tolist() == given and probes.points[3:].tolist() == given[3:]
    expected = [[0, 0, 1], [-0.5, 0.866, 0], [-0.94, -0.342, 0], [0, 0, 0], [0, 0, 0]]
    np.testing.assert_allclose(probes.normals, expected, atol=0.06)
    assert np.isfinite(tower.find_nearest(probes.points[:3], 1e-8)[0]).all()


@pytest.mark.parametrize("radius", [0.3, 6.4, 60])
def test_locate_probes_projects_cylinder_points_onto_facets(radius):
    structure = build_parts({"cylinder": {"from": [0, 0, 0], "to": [0, 0, 5], "radius": radius}})
    angles = np.linspace(0, 6.28, 300)
    outward = np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
    probes = locate_probes(angles.astype(str), (radius * outward + (0, 0, 2)).round(2), structure, True)
    assert (probes.normals * outward).sum(axis=1).min() > 0.995


def test_locate_probes_at_wall_base_and_edge_assigns_normals():
    probes = locate_probes("ab", [[4, 2, 0], [4, 1, 4]], build_parts(make_box([0, 0, 0], [4, 4, 4])), True)
    np.testing.assert_allclose(probes.normals, [[1, 0, 0], [0.5**0.5, 0, 0.5**0.5]])


@pytest.mark.parametrize(
    ("point", "cause"),
    [
        ((0, 0, 5), "inside"),
        ((6.36, 0, 5), "inside"),
        ((0, 0, 0), "inside"),
        ((9, 0, -0.1), "under the ground"),
    ],
)
def test_invalid_probe_error_names_probe(tower, point, cause):
    table = dict(zip("xyz", np.array([(9, 9, 9), point]).T, strict=True), name=["fine", "G7"])
    with pytest.raises(StandoffError, match=f"probe 'G7' at .* is {cause}"):
        read_probes(table, tower, True)


def test_probe_on_thin_wall_midplane_raises():
    wall = build_parts(make_box([-0.015, 0, 0], [0.015, 10, 4]))
    assert locate_probes("ab", [[0.01, 5, 2], [-0.02, 5, 2]], wall, True).normals[:, 0].tolist() == [1, -1]
    with pytest.raises(StandoffError, match="inside the structure"):
        locate_probes("a", [[0, 5, 2]], wall, True)


def test_probe_table_round_trips(default, tmp_path):
    probes = sample_surface_probes(default, 50)
    write_table(tmp_path / "p.csv", probes.to_columns())
    again = build_probes(load_config(None, {"probes.file": tmp_path / "p.csv"}), default)
    assert again.names == probes.names and np.array_equal(again.coordinates, probes.points)
    np.testing.assert_allclose(again.normals, probes.normals)


def test_free_field_probes_avoid_source_region():
    probes = build_probes(load_config(None), None)
    assert len(probes) == 200 and not probes.normals.any() and probes.points[:, 2].min() > 0
    assert np.linalg.norm(probes.points, axis=1).max() < 20
