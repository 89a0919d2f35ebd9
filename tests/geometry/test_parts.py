"""Prisms, named parts and parts that only reflect."""

import numpy as np
import pytest

from standoff.config import load_config
from standoff.errors import StandoffError
from standoff.geometry import build_probes, build_structure
from standoff.scenarios import compute_design_centre

L_SHAPE = [[0, 0], [10.1, 0], [10.1, 4], [4, 4], [4, 8], [0, 8]]
PARTS = [
    {"name": "lower", "prism": {"footprint": L_SHAPE, "z": [-1, 3.3]}},
    {"name": "upper", "prism": {"footprint": [*L_SHAPE[::-1], L_SHAPE[-1]], "z": [3.3, 7]}},
    {"box": {"min": [-20, -9, 0], "max": [20, -8, 2]}, "loaded": False},
]
PERIMETER, AREA = 2 * (10.1 + 8), 10.1 * 4 + 16


@pytest.mark.parametrize("angle", [0, 37])
def test_named_parts_have_exact_exposed_areas(angle):
    structure = build_structure(load_config(None, {"structure": {"parts": PARTS, "rotate_deg": angle}}))
    assert [part.name for part in structure.parts] == ["lower", "upper", "part_3"]
    areas = np.bincount(structure.face_parts, structure.areas * structure.get_exposed_faces(True))
    assert areas == pytest.approx([3.3 * PERIMETER, 3.7 * PERIMETER + AREA, 82 * 2 + 40])


def test_probes_and_centre_ignore_unloaded_parts():
    config = load_config(None, {"structure.parts": PARTS, "probes.count": 40})
    structure = build_structure(config)
    probes = build_probes(config, structure)
    assert probes.points[:, 1].min() >= 0
    expected = np.where(probes.points[:, 2] < 3.3, "lower", "upper")
    assert list(structure.find_part_names(probes.points, probes.normals)) == list(expected)
    assert list(structure.find_part_names(np.array([[0, -3.0, 1]]), np.zeros((1, 3)))) == [""]
    assert compute_design_centre(config, structure) == (5.05, 4, 0)


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        (
            [{"prism": {"footprint": [[0, 0], [4, 4], [4, 0], [0, 4]], "z": [0, 3]}}],
            r"crosses itself at \(2, 2\)",
        ),
        ([{"prism": {"footprint": [[0, 0], [1, 1], [2, 2]], "z": [0, 3]}}], "has no area"),
        ([{"prism": {"footprint": [[0, 0, 0], [1, 1, 0], [2, 0, 0]], "z": [0, 3]}}], r"as \[x, y\]"),
        ([{"prism": {"footprint": L_SHAPE, "z": 3}}], "top above bottom"),
        (PARTS[2:], "no surface to load"),
        ([PARTS[0], PARTS[2] | {"name": "lower"}], "differ in `loaded`"),
    ],
)
def test_invalid_parts_name_the_cause(parts, cause):
    with pytest.raises(StandoffError, match=cause):
        load_config(None, {"structure.parts": parts})
