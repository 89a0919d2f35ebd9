import json
import math

import numpy as np
import pytest
import trimesh

from standoff.campaign.keys import compute_stage_keys
from standoff.config import load_config
from standoff.errors import StandoffError
from standoff.geometry import build_structure
from standoff.solvers import create_solver

SHED = {"name": "shed", "box": {"min": [-9, -9, 0], "max": [-7, -7, 2]}}


def create_ring(x0, y0, x1, y1):
    return [[x0, y0], [x1, y0], [x1, y1], [x0, y1], [x0, y0]]


def create_feature(coordinates=None, kind="Polygon", **properties):
    geometry = {"type": kind, "coordinates": coordinates or [create_ring(0, 0, 20, 10)]}
    return {"type": "Feature", "properties": properties, "geometry": geometry}


def write_features(path, features, crs=None):
    member = {"crs": {"type": "name", "properties": {"name": crs}}} if crs else {}
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features, **member}))
    return path


def build_parts(*parts, **settings):
    return build_structure(load_config(None, {"structure": {"parts": parts, **settings}}))


def compute_volume(structure):
    return np.linalg.det(structure.triangles).sum() / 6


def get_part_bounds(structure, name):
    points = structure.triangles[structure.get_part_names(range(len(structure.faces))) == name]
    return np.array([points.min(axis=(0, 1)), points.max(axis=(0, 1))])


@pytest.fixture
def build_footprints(tmp_path):
    def build_footprints(*features, file_crs=None, **keys):
        return build_parts({"file": write_features(tmp_path / "site.geojson", features, file_crs), **keys})

    return build_footprints


def test_holes_multipolygons_and_bases_give_exact_volume_and_names(build_footprints):
    features = [
        create_feature([create_ring(0, 0, 20, 10), create_ring(4, 2, 8, 6)], name="hall", height=6),
        create_feature(
            [[create_ring(30, 0, 32, 2)], [create_ring(40, 0, 43, 3)[::-1]]], "MultiPolygon", height=2
        ),
        create_feature([create_ring(20, 0, 22, 5)], Name="canopy", height=4, min_height=3.5),
        create_feature([1, 1], "Point", name="gate"),
    ]
    structure = build_footprints(*features)
    assert compute_volume(structure) == pytest.approx((200 - 16) * 6 + (4 + 9) * 2 + 10 * 0.5)
    assert [part.name for part in structure.parts] == ["hall", "site", "canopy"]
    assert structure.contains_points([[6, 4, 1], [2, 4, 1], [21, 2, 1]]).tolist() == [False, True, False]
    assert build_footprints(*features, name="all").parts == (("all", True),)


def test_feature_selection_splits_one_file_into_loaded_and_reflecting_parts(tmp_path):
    features = [
        create_feature(name="hall", height=6),
        create_feature([create_ring(20, 0, 30, 10)], id=7, height=9),
    ]
    path = write_features(tmp_path / "site.json", features)
    hall, others = {"file": path, "features": ["hall"]}, {"file": path, "loaded": False}
    structure = build_parts(hall, others | {"exclude_features": ["hall"]})
    assert structure.parts == (("hall", True), ("7", False))
    assert structure.areas[structure.loaded_faces & structure.get_exposed_faces(True)].sum() == pytest.approx(
        500
    )
    with pytest.raises(StandoffError, match="'hall' is both loaded and not loaded"):
        build_parts(hall, others)
    with pytest.raises(StandoffError, match="'school' is both loaded and not loaded"):
        build_parts(hall | {"name": "school"}, others)


@pytest.mark.parametrize("seed", range(3))
def test_rounded_terrace_has_no_exposed_party_walls(build_footprints, seed):
    angle = np.random.default_rng(seed).uniform(0, np.pi)
    rotation = [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]
    rings = [np.dot(create_ring(6 * i, 0, 6 * i + 6, 10 + i), rotation).round(2) for i in range(4)]
    structure = build_footprints(*(create_feature([ring.tolist()], height=6) for ring in rings))
    roof_area, perimeter = 6 * (10 + 11 + 12 + 13), 2 * (24 + 13)
    assert structure.areas[structure.get_exposed_faces(True)].sum() == pytest.approx(
        roof_area + 6 * perimeter, 2e-3
    )


def test_buried_named_part_raises_unless_offset_raises_it():
    wall = {"name": "wall", "box": {"min": [0, 0, -3], "max": [9, 1, 0]}}
    with pytest.raises(StandoffError, match="'wall' is entirely under the ground"):
        build_parts(SHED, wall)
    assert get_part_bounds(build_parts(SHED, wall, offset=[0, 0, 1], raised=True), "wall")[1, 2] == 1


@pytest.mark.parametrize(
    ("properties", "keys", "expected"),
    [
        ({"HEIGHT": "12,5 m"}, {}, 12.5),
        ({"height": None, "building:height": "40'"}, {}, 12.192),
        ({"Height (ft)": 40}, {}, 12.192),
        ({"height": 40}, {"units": "ft"}, 12.192),
        ({"building:levels": "3"}, {"storey_height": 3.5}, 10.5),
        ({"height": -1}, {"default_height": 7}, 7),
        ({"height": 3, "RelHMax": 8}, {"height_property": "RelHMax"}, 8),
    ],
)
def test_height_properties_convert_to_metres(build_footprints, properties, keys, expected):
    assert build_footprints(create_feature(**properties), **keys).bounds[1, 2] == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(3))
def test_geographic_and_web_mercator_coordinates_give_true_lengths(build_footprints, seed):
    longitude, latitude = np.random.default_rng(seed).uniform([-170, -65], [170, 65]).tolist()
    # The WGS 84 radii of curvature along the parallel and the meridian.
    radius, eccentricity_squared = 6378137, 0.00669437999
    factor = 1 - eccentricity_squared * math.sin(math.radians(latitude)) ** 2
    radii = (
        radius
        * np.array([math.cos(math.radians(latitude)), (1 - eccentricity_squared) / factor])
        / factor**0.5
    )
    degrees = np.add([longitude, latitude], np.degrees(create_ring(0, 0, 40, 25) / radii))
    mercator = radius * np.column_stack(
        [np.radians(degrees[:, 0]), np.arcsinh(np.tan(np.radians(degrees[:, 1])))]
    )
    for ring, crs in ((degrees, None), (degrees, "EPSG:4326"), (mercator, "urn:ogc:def:crs:EPSG::3857")):
        feature = create_feature([ring.tolist()], height=9)
        structure = build_footprints(feature, file_crs=crs, origin=ring[0].tolist())
        np.testing.assert_allclose(structure.bounds, [[0, 0, 0], [40, 25, 9]], atol=2e-3)


@pytest.mark.parametrize(
    ("origin", "keys", "scale"),
    [
        ([391000, 5820000], {"crs": "EPSG:32633"}, 1),
        ([391000, 5820000], {"units": "m"}, 1),
        ([987000, 210000], {"crs": "EPSG:2263", "units": "ft"}, 0.3048),
    ],
)
def test_survey_grid_keeps_its_axes_and_lengths(build_footprints, origin, keys, scale):
    feature = create_feature([np.add(origin, create_ring(0, 0, 40, 25)).tolist()], height=9)
    bounds = build_footprints(feature, origin=origin, **keys).bounds
    np.testing.assert_allclose(bounds, scale * np.array([[0, 0, 0], [40, 25, 9]]), atol=1e-4)


GEOGRAPHIC = create_feature([create_ring(13.4, 52.5, 13.4004, 52.5002)], height=9)
PROJECTED = create_feature([create_ring(987000, 210000, 987040, 210020)], height=9)


@pytest.mark.parametrize(
    ("feature", "keys", "message"),
    [
        (GEOGRAPHIC, {}, r"longitude, latitude.*origin: \[13.400200, 52.500100\]"),
        (GEOGRAPHIC, {"origin": [52.5, 13.4]}, "over 10 km from the part's `origin`"),
        (GEOGRAPHIC, {"origin": [391000, 5820000]}, "`origin` is outside"),
        (PROJECTED, {"origin": [987000, 210000]}, "names no coordinate system"),
        (PROJECTED, {"origin": [987000, 210000], "crs": "EPSG:2263"}, "unit of the heights"),
        (PROJECTED, {"origin": [987000, 210000], "crs": "EPSG:4326"}, "not degrees"),
        (PROJECTED, {"origin": [987000, 210000], "crs": "grid"}, "not a map coordinate system"),
        (create_feature(name="hall", use="school"), {}, r"feature 1 \('hall'\) has no positive 'height'"),
        (create_feature(levels=3), {}, "`storey_height`"),
        (create_feature(height="tall"), {}, "needs a number"),
        (create_feature(height="1,250"), {}, "needs a number"),
        (create_feature(height=9000), {}, "may not be metres"),
        (create_feature(height=3, min_height=4), {}, "base at 4 m and its top at 3 m"),
        (create_feature(height=3), {"features": ["hal"]}, "no feature 'hal'"),
        (create_feature([[[0, 0], [8, 8], [8, 0], [0, 8]]], height=3), {}, r"crosses itself at \(4, 4\)"),
        (create_feature([[0, 0], [8, 8]], height=3), {}, "invalid geometry"),
        (create_feature([[0, 0], [8, 8]], "LineString", height=3), {}, "line with a height"),
        (create_feature([0, 0], "Point"), {}, "no Polygon"),
    ],
)
def test_invalid_footprints_raise_with_file_and_cause(build_footprints, feature, keys, message):
    with pytest.raises(StandoffError, match=rf"site\.geojson: .*{message}"):
        build_footprints(feature, **keys)


def test_mesh_part_applies_units_rotation_and_offset_before_the_structure(tmp_path):
    mesh = trimesh.creation.box(bounds=[[0, 0, 0], [4000, 3000, 2000]])
    mesh.update_faces(mesh.face_normals[:, 1] > -0.5)  # A y-up model with an open underside.
    mesh.export(path := tmp_path / "kiosk.stl")
    part = {"file": path, "units": "mm", "rotate_deg": [90, 0, 0], "offset": [10, 0, 0], "loaded": False}
    structure = build_parts(part, SHED, rotate_deg=90)
    assert set(structure.parts) == {("shed", True), ("kiosk", False)}
    assert compute_volume(structure) == pytest.approx(24 + 8)
    assert structure.bounds[1] == pytest.approx([9, 14, 3])
    assert get_part_bounds(structure, "shed").tolist() == [[7, -9, 0], [9, -7, 2]]


@pytest.mark.parametrize(
    ("bounds", "keys", "message"),
    [
        ([[0, 0, 0], [4000, 3000, 2000]], {}, "Set the part's `units`"),
        ([[0, 0, 0], [4, 3, 2]], {"units": "mm"}, "is 0.004 m across"),
        ([[0, 0, -2], [4, 3, 2]], {}, "50% of it is under the ground"),
        ([[0, 0, 0], [4, 3, 2]], {"offset": [0, 0, -5]}, "100% of it is under the ground"),
        ([[50000, 0, 30], [50004, 4, 32]], {}, r"`offset: \[-50002, -2, -30\]`"),
        ([[0, 0, 0], [4, 3, 2]], {"origin": [0, 0]}, "applies only to a part with a GeoJSON `file`"),
    ],
)
def test_misplaced_mesh_part_raises_beside_valid_parts(tmp_path, bounds, keys, message):
    trimesh.creation.box(bounds=bounds).export(path := tmp_path / "kiosk.stl")
    with pytest.raises(StandoffError, match=message):
        build_parts(SHED, {"file": path, **keys})


def test_site_key_depends_on_part_file_content_and_not_path(tmp_path):
    def compute_site_key(name, height):
        path = write_features(tmp_path / name, [create_feature(height=height)])
        config = load_config(None, {"structure.parts": [{"name": "hall", "file": path}]})
        return compute_stage_keys(config, create_solver(config.solver))["site"]

    assert compute_site_key("a.json", 6) == compute_site_key("b.json", 6) != compute_site_key("a.json", 7)
