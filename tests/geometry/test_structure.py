import numpy as np
import pytest
import trimesh
from scipy.ndimage import binary_fill_holes
from scipy.spatial.transform import Rotation

from standoff.config import load_config
from standoff.errors import StandoffError
from standoff.geometry import build_structure, sample_surface_probes


def make_box(low, high, **settings):
    return {"box": {"min": low, "max": high, **settings}}


def build_parts(*parts, ground=True, **settings):
    return build_structure(load_config(None, {"structure": {"parts": parts, **settings}, "ground": ground}))


def compute_volume(structure):
    mesh = trimesh.Trimesh(structure.vertices, structure.faces, process=False)
    assert mesh.is_watertight and mesh.is_winding_consistent
    return mesh.volume


def test_default_structure_has_analytic_bounds_and_volume():
    structure = build_structure(load_config(None, {"structure": "default"}))
    assert structure.bounds.tolist() == [[-15, -8, 0], [15, 8, 14]]
    tower, tank = 16 * np.pi * (14 - 8 / 2), 8 * 2.5**2 * (2 * np.pi / 3 + 3**0.5 / 4)
    assert compute_volume(structure) == pytest.approx(20 * 12 * 8 + 10 * 5 * 4.5 + tower + tank, rel=1e-3)


def test_box_union_has_no_interior_faces():
    structure = build_parts(
        make_box([0, 0, 0], [2, 1, 1]), make_box([1, 0, 0], [3.3, 1, 1]), make_box([3.3, 0, 0], [4, 1, 1])
    )
    assert (compute_volume(structure), structure.areas.sum()) == pytest.approx((4, 18))


@pytest.mark.parametrize("seed", range(5))
def test_rotated_box_queries_match_analytic_results(seed):
    random = np.random.default_rng(seed)
    half, centre, angles = random.uniform(1, 4, 3), random.uniform(-9, 9, 3), random.uniform(-180, 180, 3)
    structure = build_parts(
        make_box(list(centre - half), list(centre + half), rotate_deg=list(angles)), ground=False
    )
    rotation = Rotation.from_euler("xyz", angles, degrees=True)
    starts, ends = random.uniform(-6, 6, (2, 20_000, 3))
    first, last = centre + rotation.apply(starts), centre + rotation.apply(ends)

    inside = (np.abs(starts) < half).all(axis=1)
    assert np.array_equal(structure.contains_points(first), inside)
    walls = (np.array([-half, half])[:, None] - starts) / (ends - starts)
    enter, leave = walls.min(axis=0).max(axis=1), walls.max(axis=0).min(axis=1)
    crosses = (enter < leave) & (((enter > 0) & (enter < 1)) | ((leave > 0) & (leave < 1)))
    assert np.array_equal(structure.intersects_segments(first, last), crosses)
    beyond = np.abs(starts) - half
    exact = np.where(inside, -beyond.max(axis=1), np.linalg.norm(np.maximum(beyond, 0), axis=1))
    np.testing.assert_allclose(
        structure.find_nearest(first, 1.0)[0], np.where(exact <= 1, exact, np.inf), atol=1e-8
    )


@pytest.mark.parametrize("end", [(0, 0, 9), (0, 0, -9), (9, 0, 0), (3, -6, 6)])
def test_oriented_cylinder_matches_analytic_shape(end):
    structure = build_parts({"cylinder": {"from": [0, 0, 0], "to": end, "radius": 2}}, ground=False)
    assert compute_volume(structure) == pytest.approx(np.pi * 4 * 9, rel=0.003)
    along = structure.vertices @ end / 9
    assert set(along.round(6)) == {0, 9}
    assert np.linalg.norm(np.cross(structure.vertices, end) / 9, axis=1) == pytest.approx(2)


def test_contains_excludes_surface_and_includes_footprint():
    structure = build_parts(make_box([-1, -1, 0], [1, 1, 2]))
    on_surface = [[1, 0, 1], [-1, 0, 1], [0, 0, 2], [1, 1, 2], [-1, 0, 0]]
    assert not structure.contains_points(on_surface).any()
    assert structure.contains_points([[0, 0, 0], [0, 0, 1], [0.999, 0.999, 0]]).all()
    # The line to the far wall's middle runs through the diagonal of both walls.
    assert structure.intersects_segments([9, 0, 1], [[1, 0, 1], [-1, 0, 1], [0, 0, 2]]).tolist() == [
        False,
        True,
        True,
    ]
    assert structure.intersects_segments([9, 0, 0], [[2, 0, 0], [-5, 0, 0]]).tolist() == [False, True]


@pytest.mark.parametrize(
    "floor", [[], [make_box([0, 0, 0], [6, 6, 0.5])]], ids=["sealed by the ground", "with a floor"]
)
def test_room_is_filled_only_when_sealed(floor):
    walls = [make_box([0, 0, 0], [1, 6, 4]), make_box([5, 0, 0], [6, 6, 4]), make_box([0, 0, 0], [6, 1, 4])]
    shed = [*walls, make_box([0, 0, 3], [6, 6, 4]), *floor]
    assert not build_parts(*shed).contains_points([3, 3, 2])
    closed = build_parts(*shed, make_box([0, 5, 0], [6, 6, 4]))
    assert (compute_volume(closed), closed.areas.sum()) == pytest.approx((144, 168))


def test_buried_part_is_clipped_at_ground():
    assert build_parts(make_box([0, 0, -3], [1, 1, 2])).bounds[0, 2] == 0
    assert build_parts(make_box([0, 0, -3], [1, 1, 2]), ground=False).bounds[0, 2] == -3
    assert build_parts(make_box([0, 0, 1e-5], [1, 1, 2])).bounds[0, 2] == 0
    with pytest.raises(StandoffError, match="100% of it is under the ground"):
        build_parts(make_box([0, 0, -3], [1, 1, -2]))


def test_rotation_is_applied_before_offset():
    assert build_parts(make_box([0, 0, 0], [4, 1, 2]), rotate_deg=90, offset=[10, 0, 0]).bounds.tolist() == [
        [9, 0, 0],
        [10, 4, 2],
    ]


@pytest.mark.parametrize("seed", range(8))
def test_random_box_union_matches_voxel_model(seed):
    random = np.random.default_rng(seed)
    lows = random.integers(0, (6, 6, 2), (6, 3))
    highs, rotation = lows + random.integers(1, 5, (6, 3)), random.uniform(0, 360)
    voxels = np.zeros((12, 12, 8), dtype=bool)
    for (x0, y0, z0), (x1, y1, z1) in zip(lows + 1, highs + 1, strict=True):
        voxels[x0:x1, y0:y1, z0:z1] = True
    voxels[:, :, 0] = True  # The ground, which may seal a space.
    voxels = binary_fill_holes(voxels)[:, :, 1:]
    structure = build_parts(
        *map(make_box, (1.1 * lows).tolist(), (1.1 * highs).tolist()), rotate_deg=rotation, raised=True
    )

    centres = 1.1 * (np.argwhere(np.ones_like(voxels)) + np.array([-0.5, -0.5, 0.5]))
    rotated = Rotation.from_euler("z", rotation, degrees=True).apply(centres)
    assert np.array_equal(structure.contains_points(rotated), voxels.ravel())
    faces = sum(np.diff(voxels, axis=axis, prepend=False).sum() for axis in range(3))
    assert structure.areas.sum() == pytest.approx(faces * 1.1**2)
    probes = sample_surface_probes(structure, 30)
    assert not structure.contains_points(probes.points + 0.5 * probes.normals).any()


def test_survey_coordinates_without_offset_raise():
    hall = make_box([500_000, 0, 0], [500_020, 10, 8])
    with pytest.raises(StandoffError, match=r"offset: \[-500010, -5, 0\]"):
        build_parts(hall)
    assert build_parts(hall, offset=[-500_010, -5, 0]).bounds.tolist() == [[-10, -5, 0], [10, 5, 8]]


def test_parts_in_millimetres_raise():
    with pytest.raises(StandoffError, match="Parts are in metres"):
        build_parts(make_box([0, 0, 0], [20_000, 12_000, 8000]))


@pytest.mark.parametrize(("offset", "gap"), [(None, 0.6), ([0, 0, 0], 0.6), ([0, 0, 1], 1.6)])
def test_floating_structure_raises_with_gap_and_offset(offset, gap):
    with pytest.raises(StandoffError, match=rf"floats {gap} m.*offset: \[0, 0, -0.6\].*raised: true"):
        build_parts(make_box([0, 0, 0.6], [10, 6, 4]), offset=offset)


@pytest.mark.parametrize("settings", [{"raised": True}, {"ground": False}])
def test_floating_structure_is_accepted_if_raised_or_without_ground(settings):
    assert build_parts(make_box([0, 0, 0.6], [10, 6, 4]), **settings).bounds[0, 2] == 0.6


def test_floating_body_beside_grounded_body_raises():
    with pytest.raises(StandoffError, match=r"body from \(14, 0, 0.6\).*floats 0.6 m"):
        build_parts(make_box([0, 0, 0], [10, 6, 4]), make_box([14, 0, 0.6], [20, 6, 4]))


def test_wall_with_full_width_slot_is_accepted():
    structure = build_parts(make_box([0, -10, 0], [0.1, 10, 0.4]), make_box([0, -10, 0.5], [0.1, 10, 5]))
    assert compute_volume(structure) == pytest.approx(2 * 4.9)


@pytest.mark.parametrize("gap", [-0.1, 0, 0.005])
def test_canopy_attached_to_building_is_accepted(gap):
    canopy = make_box([10 + gap, 0, 3], [13, 6, 3.2]), make_box([13.005, 0, 2.5], [13.1, 6, 3.2])
    assert not build_parts(make_box([0, 0, 0], [10, 6, 4]), *canopy).contains_points([12, 3, 1])


def test_default_raised_is_absent_from_settings_dump():
    for raised in False, True:
        settings = load_config(None, {"structure": {"parts": "default", "raised": raised}}).structure
        assert ("raised" in settings.model_dump()) == raised


@pytest.mark.parametrize("max_distance", [10.0, np.inf])
def test_cast_rays_returns_first_crossing_or_miss(max_distance):
    structure = build_parts(make_box([0, 0, 0], [2, 1, 1]), make_box([4, 0, 0], [5, 1, 1]))
    origins = np.array([[-3, 0.3, 0.6], [0.5, 0.3, 0.6], [3, 0.3, 0.6], [-3, 0.3, 2], [-20, 0.3, 0.6]])
    directions = np.array([[1.0, 0, 0], [1, 0, 0], [-1, 0, 0], [1, 0, 0], [1, 0, 0]])
    distances, faces = structure.cast_rays(origins, directions, max_distance)
    assert distances == pytest.approx([3, 1.5, 1, np.inf, 20 if max_distance > 20 else np.inf])
    assert structure.normals[faces[:3], 0].tolist() == [-1, 1, 1]
    assert np.array_equal(faces == -1, np.isinf(distances))
