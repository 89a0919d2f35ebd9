import numpy as np
import pytest

from standoff.config import load_config
from standoff.errors import StandoffError
from standoff.geometry import build_structure
from standoff.geometry.panels import read_panels

HEADER = "name,x,y,z,width,height,capacity_kpa,capacity_pa_s\n"


@pytest.fixture(scope="module")
def structure():
    parts = [
        {"name": "block", "box": {"min": [-5, 0, 0], "max": [5, 6, 8]}},
        {"name": "ledge", "box": {"min": [-5, -0.2, 4], "max": [0, 0, 4.2]}},
        {"name": "tank", "cylinder": {"from": [20, 0, 0], "to": [20, 0, 8], "radius": 4}},
        {"name": "wall", "box": {"min": [-5, -9, 0], "max": [5, -8, 3]}, "loaded": False},
    ]
    return build_structure(load_config(None, {"structure": {"parts": parts}}))


@pytest.fixture
def read_text(structure, tmp_path):
    def read_file(text):
        (tmp_path / "panels.csv").write_text(text)
        return read_panels(tmp_path / "panels.csv", structure, True)

    return read_file


@pytest.mark.parametrize(
    ("row", "low", "high"),
    [
        ("3,-0.03,2,3,1.8", (1.5, 0, 1.1), (4.5, 0, 2.9)),
        ("5,3,4,6,8", (5, 0, 0), (5, 6, 8)),
        ("0,3,8,9,2", (-4.5, 2, 8), (4.5, 4, 8)),
    ],
    ids=["window", "whole wall", "roof"],
)
def test_quadrature_points_integrate_quadratic_over_rectangle(read_text, structure, row, low, high):
    panels = read_text(f"{HEADER}a,{row},250,\n")
    np.testing.assert_allclose([panels.corners[0].min(axis=0), panels.corners[0].max(axis=0)], [low, high])
    np.testing.assert_equal(panels.capacities, [[250, np.nan]])
    points = panels.locate_quadrature_points(structure).points
    np.testing.assert_allclose(points.mean(axis=0), np.add(low, high) / 2, atol=1e-6)
    np.testing.assert_allclose(points.var(axis=0), np.subtract(high, low) ** 2 / 12, rtol=0.005, atol=1e-9)


def test_quadrature_points_follow_curved_surface(read_text, structure):
    points = read_text(f"{HEADER}a,16,0,4,2,2,,\n").locate_quadrature_points(structure).points
    np.testing.assert_allclose(np.hypot(points[:, 0] - 20, points[:, 1]), 4, atol=0.03)


def test_read_panels_converts_us_units(read_text):
    panels = read_text(
        "Name;x (ft);y (ft);z (ft);Width (in);Height (in);Capacity (psi);Capacity (psi-ms)\n"
        "a;10;0;5;50;25;10;100\n"
    )
    actual = np.hstack([panels.centres.points, panels.sizes, panels.capacities])
    np.testing.assert_allclose(actual, [[3.048, 0, 1.524, 1.27, 0.635, 68.94757, 689.4757]], rtol=1e-6)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("b,3,-0.5,2,1,1,,", r"off the surface.*0.5 m away, is \(3.00, 0.00, 2.00\)"),
        ("b,3,2,2,1,1,,", "off the surface"),
        ("b,4,0,2,2.2,1,,", "overhangs"),
        ("b,3,0,7.6,1,1,,", "overhangs"),
        ("b,3,0,0.4,1,1,,", "overhangs"),
        ("b,5,0,2,1,1,,", "overhangs"),
        ("b,-2,0,3.3,1,3,,", "overhangs"),
        ("b,-2,-0.2,4.1,1,1,,", "overhangs"),
        ("b,0,-9,1,1,1,,", "loaded: false"),
        ("b,3,0,2,0,1,,", "positive width"),
        ("b,3,0,2,1,1,0,", "positive capacity"),
        ("b,3,0,2,,1,,", "empty"),
    ],
)
def test_read_panels_invalid_row_reports_row_and_cause(read_text, row, cause):
    with pytest.raises(StandoffError, match=f"panels.csv, row 3.*{cause}"):
        read_text(f"{HEADER}a,3,0,2,1,1,,\n{row}\n")


def test_read_panels_capacity_without_unit_is_rejected(read_text):
    with pytest.raises(StandoffError, match="not read as a capacity"):
        read_text("name,x,y,z,width,height,capacity\na,3,0,2,1,1,250\n")
