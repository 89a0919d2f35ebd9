import numpy as np
import pytest

from standoff.errors import StandoffError, StandoffWarning
from standoff.export import DeckFormat
from standoff.export.decks.mesh_file import read_mesh_faces

CUBE = {
    10 * (index + 1): point
    for index, point in enumerate([(x, y, z) for z in (0, 2) for x, y in ((0, 0), (2, 0), (2, 2), (0, 2))])
}
FREE_NODES = "*NODE\n" + "".join(f"{label},{x},{y},{z}\n" for label, (x, y, z) in CUBE.items())


def format_card(width, *fields):
    return "".join(f"{field:>{width}}" for field in fields) + "\n"


def format_nodes(label_width, coordinate_width):
    return "".join(
        f"{label:>{label_width}}" + format_card(coordinate_width, *map(float, point))
        for label, point in CUBE.items()
    )


@pytest.fixture
def read_text(tmp_path):
    def read_faces(text, name="mesh.k", deck_format=DeckFormat.LS_DYNA, encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return read_mesh_faces(tmp_path / name, 1.0, deck_format)

    return read_faces


@pytest.mark.parametrize(
    "text",
    [
        f"*KEYWORD\n$ béton\n*NODE\n{format_nodes(8, 16)}"
        f"*ELEMENT_SOLID\n{format_card(8, 7, 1, *CUBE)}*END\n*NODE\nx",
        f"*node\n{format_nodes(8, 16)}\n*element_solid\n{format_card(8, 7, 1)}{format_card(8, *CUBE, 0, 0)}",
        f"*KEYWORD LONG=Y\n*NODE\n{format_nodes(20, 20)}*ELEMENT_SOLID\n{format_card(20, 7, 1, *CUBE)}",
        f"*NODE %\n{format_nodes(10, 16)}*ELEMENT_TSHELL +\n{format_card(20, 7, 1, *CUBE)}",
        FREE_NODES.replace(",2", ",20.-1") + "*ELEMENT_SOLID\n7,1,50,60,70,80,10,20,30,40\n",
    ],
    ids=["fixed", "two cards", "long", "mixed widths", "free and inverted"],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252"])
def test_read_mesh_faces_ls_dyna_layouts_give_outward_cube(read_text, text, encoding):
    faces = read_text(text.replace("\n", "\r\n"), encoding=encoding)
    np.testing.assert_allclose(faces.area_vectors, 4 * (faces.centres - 1))
    assert list(faces.element_labels) == ["7"] * 6
    np.testing.assert_allclose(faces.points, [CUBE[label] for label in faces.node_labels])


@pytest.mark.parametrize(
    ("nodes", "face_count", "volume"),
    [
        ("10,20,40,50,50,50,50,50", 4, 8 / 6),
        ("10,20,40,40,50,50,50,50", 4, 8 / 6),
        ("10,20,30,40,50,50,80,80", 5, 4),
        ("10,20,30,40,50,50,50,50", 5, 8 / 3),
    ],
)
def test_read_mesh_faces_degenerate_hexahedra_enclose_their_volume(read_text, nodes, face_count, volume):
    faces = read_text(f"{FREE_NODES}*ELEMENT_SOLID\n1,1,{nodes}\n")
    assert len(faces) == face_count
    assert np.vecdot(faces.centres, faces.area_vectors).sum() / 3 == pytest.approx(volume)
    assert all(len(set(row[:3])) == 3 for row in faces.nodes)


def test_read_mesh_faces_skips_option_cards_and_coincident_shells(read_text, tmp_path):
    (tmp_path / "nodes").mkdir()
    (tmp_path / "nodes/all.k").write_text(FREE_NODES + "*END\n")
    shells = "*ELEMENT_SHELL_THICKNESS_OFFSET\n1,1,10,20,30,40\n.1,.1,.1,.1\n\n2,1,10,20,70,70\n\n.5\n"
    others = "*ELEMENT_SOLID\n3,1,10,20,30,40,50,60,70,80\n*ELEMENT_BEAM\n4,1,10,20,30\n"
    with pytest.warns(StandoffWarning, match="1 beam"):
        faces = read_text(f"*INCLUDE_PATH\nnodes\n*INCLUDE\nall.k\n{shells}{others}")
    assert sorted(faces.element_labels) == ["2", *"333333"]


def test_read_mesh_faces_abaqus_instances_have_qualified_labels(read_text):
    part = f"*Part, name=P\n{FREE_NODES}*Element, type=S4R\n5,10,20,30,40\n*End Part\n"
    instances = "*Instance, name=A, part=P\n*End Instance\n*Instance, name=B, part=P\n0,0,3\n*End Instance\n"
    faces = read_text(part + instances, "mesh.inp", DeckFormat.ABAQUS)
    assert dict(zip(faces.element_labels, faces.centres[:, 2], strict=True)) == {"A.5": 0, "B.5": 3}
    with pytest.raises(StandoffError, match="repeats node labels"):
        read_text(part + instances, "mesh.inp")


def test_compute_corner_areas_match_quadrature_on_trapezoid(read_text):
    faces = read_text("*NODE\n1,0,0\n2,4,0\n3,3,1\n4,1,1\n*ELEMENT_SHELL\n1,1,1,2,3,4\n")
    np.testing.assert_allclose(faces.compute_corner_areas()[0, :, 2], np.array([5, 5, 4, 4]) / 6)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("mesh.stl", "", "must be its keyword file"),
        ("mesh.k", "", "no shell or solid"),
        ("mesh.k", "*ELEMENT_SHELL\n1,1,10,20,30,99\n", "node 99"),
        ("mesh.k", "*ELEMENT_SHELL\n1,1,10,x,30\n", r"\*ELEMENT_SHELL at line 11 of mesh.k"),
        ("mesh.k", "*ELEMENT_SHELL\n1,1,10,20,30,40,50,60,70,80\n", "only linear"),
        ("mesh.k", "*INCLUDE_TRANSFORM\nother.k\n", "line 10 of mesh.k: not supported"),
        ("mesh.k", "*INCLUDE\nmesh.k\n", "includes itself"),
        ("mesh.k", "*INCLUDE\nabsent.k\n", "absent.k: cannot be read"),
        ("mesh.inp", "*ELEMENT, TYPE=S6\n1,10,20,30,40,50,60\n", "quadratic"),
    ],
)
def test_read_mesh_faces_invalid_file_reports_cause(read_text, name, text, cause):
    with pytest.raises(StandoffError, match=cause):
        read_text(FREE_NODES + text, name)
