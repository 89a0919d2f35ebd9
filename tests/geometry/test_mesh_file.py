import json
import re

import meshio
import numpy as np
import pytest
import trimesh

from standoff.errors import StandoffError
from standoff.geometry import sample_surface_probes
from standoff.geometry.cells import MAX_TRIANGLES


def make_box(low, high):
    return trimesh.creation.box(bounds=[low, high]).triangles


HALL = make_box([-10, -6, 0], [10, 6, 8])


def export_mesh(triangles, file_type="stl"):
    faces = np.arange(3 * len(triangles)).reshape(-1, 3)
    data = trimesh.Trimesh(triangles.reshape(-1, 3), faces, process=False).export(file_type=file_type)
    return data if isinstance(data, bytes) else data.encode()


def flip_faces(triangles, indices=slice(None)):
    triangles = triangles.copy()
    triangles[indices] = triangles[indices, ::-1]
    return triangles


def measure_volume_and_area(structure):
    return np.linalg.det(structure.triangles).sum() / 6, structure.areas.sum()


def assert_hall(structure):
    np.testing.assert_allclose(structure.bounds, [[-10, -6, 0], [10, 6, 8]], atol=1e-4)
    assert measure_volume_and_area(structure) == pytest.approx((1920, 992), rel=1e-5)


ASCII = export_mesh(HALL, "stl_ascii")
HALVES = np.vstack([make_box([-10, -6, 0], [0, 6, 8]), make_box([0, -6, 0], [10, 6, 8])])
STL_VARIANTS = {
    "binary": export_mesh(HALL),
    "binary beginning with solid": b"solid" + export_mesh(HALL)[5:],
    "ascii": ASCII,
    "ascii from Windows": b"\xef\xbb\xbf" + ASCII.upper().replace(b"\n", b"\r\n\r\n\t"),
    "ascii with a local name and commas": ASCII.replace(b"solid", b"solid Geb\xe4ude vertex").replace(
        b".", b","
    ),
    "one surface as named patches": export_mesh(HALL[:5], "stl_ascii") + export_mesh(HALL[5:], "stl_ascii"),
    "overlapping solids": b"".join(
        export_mesh(make_box([x, -6, 0], [x + 15, 6, 8]), "stl_ascii") for x in (-10, -5)
    ),
    "solids that share a face": export_mesh(HALVES),
    "the same, shuffled": export_mesh(np.random.default_rng(0).permutation(HALVES)),
    "the same, one inside out": export_mesh(flip_faces(HALVES, slice(12))),
    "a solid twice": export_mesh(np.vstack([HALL, HALL])),
    "hollow": export_mesh(np.vstack([HALL, flip_faces(make_box([-9, -5, 1], [9, 5, 7]))])),
    "inside out": export_mesh(flip_faces(HALL)),
    "some normals flipped": export_mesh(flip_faces(HALL, [0, 3, 4, 9])),
    "a face twice": export_mesh(np.vstack([HALL, HALL[:1]])),
    "a collapsed face": export_mesh(np.vstack([HALL, HALL[:1, [0, 0, 1]]])),
    "corners rounded apart": export_mesh(HALL + np.random.default_rng(0).uniform(-2e-6, 2e-6, HALL.shape)),
}


@pytest.mark.parametrize("variant", STL_VARIANTS)
def test_stl_variant_gives_same_structure(build_mesh, variant):
    assert_hall(build_mesh(STL_VARIANTS[variant], ".STL"))


@pytest.mark.parametrize("file_type", ["obj", "ply", "off"])
def test_trimesh_export_gives_same_structure(build_mesh, file_type):
    assert_hall(build_mesh(export_mesh(HALL, file_type), f".{file_type}"))


def test_obj_concave_faces_and_negative_indices_give_exact_volume(build_mesh):
    outline = [(4, 0), (4, 1), (1, 1), (1, 4), (0, 4), (0, 0)]
    lines = [
        "mtllib absent.mtl",
        "o Hall # L-shaped",
        *(f"v {x} {y} {z}" for z in (0, 2) for x, y in outline),
    ]
    lines += ["vn 0 0 1", "vt 0 0", "f 6 5 4 3 2 1", "f -6//1 -5//1 -4//1 \\", "-3//1 -2//1 -1//1"]
    lines += [f"f {n + 1}/1/1 {(n + 1) % 6 + 1}/1/1 {(n + 1) % 6 + 7}/1/1 {n + 7}/1/1" for n in range(6)]
    assert measure_volume_and_area(build_mesh("\r\n".join(lines).encode(), ".obj")) == pytest.approx((14, 46))


def test_volume_mesh_gives_boundary_surface(build_mesh):
    points = [(x, y, z) for x in (-10, 0, 10) for y, z in [(-6, 0), (6, 0), (6, 8), (-6, 8)]]
    assert_hall(
        build_mesh(meshio.Mesh(np.array(points, float), [("hexahedron", [range(8), range(4, 12)])]), ".vtu")
    )


def test_solids_sharing_edge_keep_volume(build_mesh):
    pair = np.vstack([make_box([0, 0, 0], [2, 2, 2]), flip_faces(make_box([2, 2, 0], [3, 3, 2]))])
    assert measure_volume_and_area(build_mesh(export_mesh(pair))) == pytest.approx((10, 34))


@pytest.mark.parametrize("seed", range(30))
def test_shuffled_touching_solids_give_exact_volume_or_error(build_mesh, seed):
    random = np.random.default_rng(seed)
    cells = np.argwhere(random.random((3, 2, 2)) < 0.6)
    triangles = np.vstack([make_box(cell, cell + 1) for cell in cells])
    if seed % 3 > 0:
        triangles = random.permutation(triangles)
    if seed % 2:
        triangles = flip_faces(triangles, random.random(len(triangles)) < 0.3)
    try:
        structure = build_mesh(export_mesh(triangles), raised=True)
    except StandoffError as error:
        assert seed % 3 > 0, error
    else:
        assert measure_volume_and_area(structure)[0] == pytest.approx(len(cells))
        assert structure.contains_points(cells + 0.5).all()


def test_units_scale_mesh_and_implausible_size_raises(build_mesh):
    with pytest.raises(StandoffError, match=r"20,000 units across.*millimetres.*structure\.units"):
        build_mesh(export_mesh(HALL * 1000))
    with pytest.raises(StandoffError, match=r"m across.*structure\.units"):
        build_mesh(export_mesh(HALL * 1000), units="m")
    with pytest.raises(StandoffError, match=r"is 0\.02 m across"):
        build_mesh(export_mesh(HALL), units="mm")
    assert_hall(build_mesh(export_mesh(HALL * 1000), units="mm"))
    assert_hall(build_mesh(export_mesh(HALL / 0.3048), units="ft"))


def test_misplaced_mesh_raises_until_transformed(build_mesh):
    y_up = export_mesh(HALL[:, :, [0, 2, 1]])
    with pytest.raises(StandoffError, match=r"50% of it is under the ground.*y-up"):
        build_mesh(y_up)
    assert_hall(build_mesh(y_up, rotate_deg=[90, 0, 0]))
    above_sea_level = export_mesh(HALL + np.array([0, 0, 250]))
    with pytest.raises(StandoffError, match=r"floats 250 m.*\[0, 0, -250\]"):
        build_mesh(above_sea_level)
    assert_hall(build_mesh(above_sea_level, offset=[0, 0, -250]))


@pytest.mark.parametrize(
    ("data", "suffix", "message"),
    [
        (export_mesh(HALL[1:]), ".stl", r"is open.*3 edges.*from \("),
        (export_mesh(np.vstack([HALL[:1], flip_faces(HALL[:1])])), ".stl", "encloses no volume"),
        (export_mesh(HALL[:, [0, 0, 0]]), ".stl", "encloses no volume"),
        (export_mesh(HALL)[:-60], ".stl", "truncated"),
        (ASCII[:-60], ".stl", "truncated"),
        (ASCII.replace(b"8.0", b"nan"), ".stl", "not a finite number"),
        (b"", ".stl", "holds no faces"),
        (b"v 0 0 0\nv 1 0\n", ".obj", "line 2"),
        (b"v 0 0 0\nf 1 2 3\n", ".obj", "vertex that is not in the file"),
        (b"not a mesh", ".vtu", "not a readable"),
        (b"ISO-10303-21;", ".step", "Export the structure as STL"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_invalid_mesh_error_names_file_and_cause(build_mesh, data, suffix, message):
    with pytest.raises(StandoffError, match=rf"mesh\{suffix}.*{message}"):
        build_mesh(data, suffix)


def test_mesh_over_face_limit_raises(build_mesh):
    count = MAX_TRIANGLES + 1
    with pytest.raises(StandoffError, match="500,001 faces, over the limit"):
        build_mesh(bytes(80) + count.to_bytes(4, "little") + bytes(50 * count))


def split_face(triangles, index, fraction):
    """Leaves a T-junction on the face's first edge."""
    a, b, c = triangles[index]
    point = a + fraction * (b - a)
    return np.vstack([np.delete(triangles, index, axis=0), [[a, point, c], [point, b, c]]])


def remove_underside(triangles):
    return triangles[triangles[:, :, 2].max(axis=1) > triangles[:, :, 2].min()]


def assert_volume(structure, expected):
    assert measure_volume_and_area(structure)[0] == pytest.approx(expected, rel=1e-3)


FIN = np.array([[[10, 6, 0], [10, 6, 8], [15, 6, 8]]], float)
SLIVER = np.array([[[10, 6, 0], [10, 6, 8], [10.001, 6, 8]]])
REPAIRABLE = {
    "open underside": remove_underside(HALL),
    "open underside under ground": remove_underside(make_box([-10, -6, -1], [10, 6, 8])),
    "adjacent solids with open undersides": remove_underside(HALVES),
    "shuffled adjacent solids with open undersides": np.random.default_rng(1).permutation(
        remove_underside(HALVES)
    ),
    "ground plane": np.vstack([HALL, [[[-30, -30, 0], [30, -30, 0], [0, 30, 0]]]]),
    "two-sided faces": np.stack([HALL, flip_faces(HALL)], axis=1).reshape(-1, 3, 3),
    "two-sided sliver": np.vstack([HALL, SLIVER, flip_faces(SLIVER)]),
    "collinear face": np.vstack([HALL, [[[20, 0, 1], [21, 0, 1], [23, 0, 1]]]]),
    "interior sheet": np.vstack([HALL, [[[-9, -5, 4], [9, -5, 4], [9, 5, 4]]]]),
    "flipped face in shuffled adjacent solids": np.random.default_rng(0).permutation(flip_faces(HALVES, [1])),
}


@pytest.mark.parametrize("defect", REPAIRABLE)
def test_repairable_defect_gives_same_structure(build_mesh, defect):
    assert_hall(build_mesh(export_mesh(REPAIRABLE[defect])))


@pytest.mark.parametrize("seed", range(20))
def test_random_cracks_and_t_junctions_keep_volume(build_mesh, seed):
    random = np.random.default_rng(seed)
    triangles = remove_underside(HALL) if seed % 2 else HALL
    for _ in range(8):
        triangles = split_face(triangles, random.integers(len(triangles)), random.uniform(0.2, 0.8))
        triangles = np.roll(triangles, 1, axis=1)
    triangles = triangles + random.uniform(-4e-4, 4e-4, triangles.shape) * (seed % 4 > 1)
    assert_volume(build_mesh(export_mesh(flip_faces(triangles, [3]))), 1920)


def test_open_underside_keeps_courtyard(build_mesh):
    ring = trimesh.creation.annulus(3, 6, 4, sections=4).triangles + np.array([0, 0, 2])
    structure = build_mesh(export_mesh(remove_underside(ring)))
    assert_volume(structure, (72 - 18) * 4)
    assert not structure.contains_points([0, 0, 1])


def test_open_underside_follows_units_rotation_and_offset(build_mesh):
    y_up = (remove_underside(HALL) + np.array([0, 0, 5]))[:, :, [0, 2, 1]] * 1000
    assert_hall(build_mesh(export_mesh(y_up), units="mm", rotate_deg=[90, 0, 0], offset=[0, 0, -5]))


@pytest.mark.parametrize("settings", [{"ground": False}, {"raised": True, "offset": [0, 0, 1]}])
def test_open_underside_off_ground_raises(build_mesh, settings):
    with pytest.raises(StandoffError, match="is open"):
        build_mesh(export_mesh(remove_underside(HALL)), **settings)


def test_hole_error_locates_roof_and_not_open_underside(build_mesh):
    triangles = remove_underside(HALL)
    triangles = np.delete(triangles, triangles[:, :, 2].min(axis=1).argmax(), axis=0)
    with pytest.raises(StandoffError, match=r"3 edges.*from \(.*, 8\) to \(.*, 8\)"):
        build_mesh(export_mesh(triangles))


@pytest.mark.parametrize("sheet", [FIN, np.vstack([FIN, flip_faces(FIN)]), FIN + np.array([5, 0, 0])])
def test_exterior_wall_without_thickness_raises(build_mesh, sheet):
    with pytest.raises(StandoffError, match="a thickness"):
        build_mesh(export_mesh(np.vstack([HALL, sheet])))


@pytest.mark.parametrize("elevation", [1234.567, -40.25, 0.6])
@pytest.mark.parametrize("triangles", [HALL, remove_underside(HALL)], ids=["closed", "open underside"])
def test_advised_survey_offset_puts_mesh_on_ground(build_mesh, triangles, elevation):
    data = export_mesh(triangles + np.array([500_000, 5_400_000, elevation]), "obj")
    with pytest.raises(StandoffError, match="too far from the origin") as error:
        build_mesh(data, ".obj", offset=[3, 0, 2])
    offset = json.loads(re.search(r"offset: (\[.*?\])", str(error.value))[1])
    assert_hall(build_mesh(data, ".obj", offset=offset))


@pytest.mark.parametrize("seed", range(20))
def test_rooms_with_single_shared_walls_give_outer_volume(build_mesh, seed):
    """Columns of unit rooms as shell elements, in random order and winding."""
    random = np.random.default_rng(seed)
    heights = random.integers(1, 4, (3, 2))
    rooms = np.argwhere(np.arange(3) < heights[:, :, None])
    square = np.array([(0, 0, 0), (0, 1, 0), (0, 1, 1), (0, 0, 1)])
    walls = [np.roll(square + np.array([side, 0, 0]), axis, axis=1) for axis in range(3) for side in (0, 1)]
    quads = np.unique([room + wall for room in rooms for wall in walls], axis=0).astype(float)
    triangles = random.permutation(quads[:, [[0, 1, 2], [0, 2, 3]]].reshape(-1, 3, 3))
    triangles = flip_faces(triangles, random.random(len(triangles)) < 0.5)
    triangles = remove_underside(triangles) if seed % 2 else triangles
    assert_volume(build_mesh(export_mesh(triangles)), len(rooms))
    with pytest.raises(StandoffError, match="is open"):
        build_mesh(export_mesh(np.delete(triangles, triangles[:, :, 2].min(axis=1).argmax(), axis=0)))


@pytest.mark.parametrize("seed", range(40))
def test_shuffled_overlapping_solids_give_exact_volume_or_error(build_mesh, seed):
    random = np.random.default_rng(seed)
    lows = random.integers(0, (3, 3, 1), (3, 3))
    highs = lows + random.integers(1, 3, (3, 3))
    voxels = np.zeros((4, 4, 2), dtype=bool)
    for low, high in zip(lows, highs, strict=True):
        voxels[tuple(map(slice, low, high))] = True
    triangles = random.permutation(np.vstack([*map(make_box, lows, highs)]))
    try:
        structure = build_mesh(export_mesh(remove_underside(triangles) if seed % 2 else triangles))
    except StandoffError as error:
        assert "where solids meet" in str(error) or "overlap" in str(error)
    else:
        assert_volume(structure, voxels.sum())


@pytest.mark.parametrize("angle_deg", [17, 33, 61])
def test_rotated_party_wall_gets_no_probes(build_mesh, angle_deg):
    """Rounding to single precision leaves a gap of under a micrometre between the two buildings."""
    rotation = trimesh.transformations.rotation_matrix(np.radians(angle_deg), [0, 0, 1])[:3, :3]
    pair = np.vstack([make_box([0, 0, 0], [10, 8, 9]), make_box([10, 1, 0], [20, 7, 6])])
    x, y, z = (sample_surface_probes(build_mesh(export_mesh(pair @ rotation.T)), 100).points @ rotation).T
    assert not ((np.abs(x - 10) < 1e-3) & (np.abs(y - 4) < 3) & (z < 6)).any()
