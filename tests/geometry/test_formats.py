import gzip
from pathlib import Path

import meshio
import numpy as np
import pytest
import trimesh
from scipy.spatial import ConvexHull, Delaunay
from vtkmodules import vtkCommonDataModel as vtk_model
from vtkmodules import vtkIOXML as vtk_xml
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkFiltersCore import vtkStripper, vtkTriangleFilter
from vtkmodules.vtkFiltersSources import vtkCellTypeSource, vtkCubeSource
from vtkmodules.vtkIOLegacy import vtkDataSetWriter

from standoff.errors import StandoffError
from standoff.geometry.formats import list_referenced_files

DATA = Path(__file__).parent / "data"
CORNERS = np.array([(x, y, z) for z in (0, 4) for x, y in [(0, 0), (10, 0), (10, 6), (0, 6)]], float)
QUADS = [(0, 3, 2, 1), (4, 5, 6, 7), (0, 1, 5, 4), (1, 2, 6, 5), (2, 3, 7, 6), (3, 0, 4, 7)]
HEXAHEDRON = ("hexahedron", [range(8)])
DECK = (DATA / "two-instances.inp").read_bytes()


def compute_volume(structure):
    return np.linalg.det(structure.triangles).sum() / 6


def write_vtk(path, dataset, writer_type=vtk_xml.vtkXMLUnstructuredGridWriter):
    writer = writer_type()
    writer.SetFileName(str(path))
    writer.SetInputData(dataset)
    assert writer.Write()
    return path


def get_output(algorithm):
    algorithm.Update()
    return algorithm.GetOutputDataObject(0)


def make_vtk_box(x=0):
    source = vtkCubeSource()
    source.SetBounds(x, x + 10, 0, 6, 0, 4)
    return get_output(source)


@pytest.mark.parametrize(
    ("name", "length", "volume"),
    [
        ("shell-and-solid.inp", 14.5, 249),
        ("two-pieces.vtu", 14.5, 249),
        ("two-instances.inp", 24, 480),
        *((name, 10, 240) for name in ("open-bottom.obj", "t-junction.obj", "compressed.obj.gz")),
        *((name, 10, 240) for name in ("polydata.vtk", "quads.off", "vertex-index.ply")),
    ],
)
def test_sample_file_gives_expected_bounds_and_volume(build_mesh, name, length, volume):
    structure = build_mesh(DATA / name)
    assert structure.bounds.tolist() == [[0, 0, 0], [length, 6, 4]]
    assert compute_volume(structure) == pytest.approx(volume)


def test_floating_sample_raises_unless_raised(build_mesh):
    with pytest.raises(StandoffError, match=r"floats 0.6 m.*offset: \[0, 0, -0.6\]"):
        build_mesh(DATA / "floating.obj")
    assert build_mesh(DATA / "floating.obj", offset=[0, 0, -0.6]).bounds[0, 2] == 0
    assert build_mesh(DATA / "floating.obj", raised=True).bounds[0, 2] == 0.6


SURFACE_FORMATS = [".stl:stl", ".obj:obj", ".off:off", ".ply:ply"]
VOLUME_FORMATS = [".vtk:vtk", ".vtk:vtk42", ".vtu:vtu", ".inp:abaqus", ".msh:gmsh22", ".bdf:nastran"]
VOLUME_FORMATS += [".mesh:medit", ".xdmf:xdmf", ".med:med", ".vol:netgen", ".avs:avsucd", ".post:permas"]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("file_format", SURFACE_FORMATS + VOLUME_FORMATS)
def test_random_solids_round_trip_with_same_volume(build_mesh, tmp_path, file_format, seed):
    """Two convex bodies. Where the format allows it, one is tetrahedra and the other is shell elements."""
    suffix, writer = file_format.split(":")
    first, second = np.random.default_rng(seed).uniform(1, 9, (2, 12, 3)).round(3)
    cells = [("triangle", np.vstack([ConvexHull(first).simplices, ConvexHull(second).simplices + 12]))]
    if file_format in VOLUME_FORMATS:
        cells = [("tetra", Delaunay(first).simplices), ("triangle", ConvexHull(second).simplices + 12)]
    path = tmp_path / f"mesh{suffix.upper() if seed == 1 else suffix}"
    meshio.write(path, meshio.Mesh(np.vstack([first, second + 10]), cells), writer)
    source = gzip.compress(path.read_bytes()) if seed == 2 and suffix != ".xdmf" else path
    structure = build_mesh(source, f"{suffix}.gz", ground=False)
    assert compute_volume(structure) == pytest.approx(
        ConvexHull(first).volume + ConvexHull(second).volume, 1e-5
    )


@pytest.mark.parametrize("type_id", [10, 12, 13, 14, 15, 16, 24, 25, 26, 27, 29, 42, 71, 72, 73, 78, 79, 80])
@pytest.mark.parametrize("suffix", [".vtu", ".vtk"])
def test_vtk_volume_cell_type_fills_block(build_mesh, tmp_path, type_id, suffix):
    source = vtkCellTypeSource()
    source.SetCellType(type_id)
    source.SetBlocksDimensions(3, 2, 2)
    writer_type = vtkDataSetWriter if suffix == ".vtk" else vtk_xml.vtkXMLUnstructuredGridWriter
    structure = build_mesh(write_vtk(tmp_path / f"mesh{suffix}", get_output(source), writer_type))
    assert (compute_volume(structure), structure.areas.sum()) == pytest.approx((12, 32), rel=1e-5)


def make_legacy_vtk(type_id, cells):
    points = " ".join(map(str, CORNERS[[0, 1, 3, 2, 4, 5, 7, 6]].ravel()))
    rows = [" ".join(map(str, [len(cell), *cell])) for cell in cells]
    lines = [
        "# vtk DataFile Version 3.0",
        "box",
        "ASCII",
        "DATASET UNSTRUCTURED_GRID",
        "POINTS 8 float",
        points,
    ]
    lines += [f"CELLS {len(cells)} {sum(len(cell) + 1 for cell in cells)}", *rows]
    return "\n".join([*lines, f"CELL_TYPES {len(cells)}", *[str(type_id)] * len(cells), ""]).encode()


def test_vtk_voxel_and_pixels_give_box(build_mesh):
    pixels = [(0, 1, 2, 3), (4, 5, 6, 7), (0, 1, 4, 5), (2, 3, 6, 7), (0, 2, 4, 6), (1, 3, 5, 7)]
    for data in make_legacy_vtk(11, [range(8)]), make_legacy_vtk(8, pixels):
        assert compute_volume(build_mesh(data, ".vtk")) == pytest.approx(240)


def test_vtk_triangle_strips_give_box(build_mesh, tmp_path):
    strips = vtkStripper(input_data=get_output(vtkTriangleFilter(input_data=make_vtk_box())))
    path = write_vtk(tmp_path / "mesh.vtp", get_output(strips), vtk_xml.vtkXMLPolyDataWriter)
    assert compute_volume(build_mesh(path)) == pytest.approx(240)


def test_vtk_multiblock_reads_every_block_and_missing_block_raises(build_mesh, tmp_path):
    blocks = vtk_model.vtkMultiBlockDataSet()
    for index in range(2):
        blocks.SetBlock(index, make_vtk_box(14 * index))
    path = write_vtk(tmp_path / "mesh.vtm", blocks, vtk_xml.vtkXMLMultiBlockDataWriter)
    assert compute_volume(build_mesh(path)) == pytest.approx(480)
    _, second = list_referenced_files(path)
    second.unlink()
    with pytest.raises(StandoffError, match="not a readable"):
        build_mesh(path)


def test_curved_quadratic_cell_uses_mid_edge_nodes(build_mesh):
    edges = [
        (int(a), int(b)) for a, b in ("01", "12", "23", "30", "45", "56", "67", "74", "04", "15", "26", "37")
    ]
    points = np.vstack([CORNERS, CORNERS[edges].mean(axis=1)])
    points[[12, 14], 2] += 1  # A ridge along y.
    structure = build_mesh(meshio.Mesh(points, [("hexahedron20", [range(20)])]), ".vtu")
    assert compute_volume(structure) == pytest.approx(240 + 30)


@pytest.mark.parametrize(
    "extra", [HEXAHEDRON, ("quad", QUADS), ("quad", QUADS[:2]), ("line", [(0, 1), (0, 6)]), ("vertex", [[0]])]
)
def test_cells_that_repeat_part_of_solid_keep_volume(build_mesh, extra):
    assert compute_volume(build_mesh(meshio.Mesh(CORNERS, [HEXAHEDRON, extra]), ".vtu")) == pytest.approx(240)


@pytest.mark.parametrize("extra", [("quad", [(8, 9, 13, 12)]), ("line", [(8, 12)]), ("line", [(6, 15)])])
def test_exterior_shell_or_beam_raises_with_type_and_count(build_mesh, extra):
    mesh = meshio.Mesh(np.vstack([CORNERS, CORNERS + np.array([14, 0, 0])]), [HEXAHEDRON, extra])
    with pytest.raises(StandoffError, match=f"1 of type {extra[0]}"):
        build_mesh(mesh, ".vtu")


def test_abaqus_instance_is_translated_then_rotated(build_mesh):
    structure = build_mesh(
        DECK.replace(b"14., 0., 0.", b"20., 0., 0.\n20., 0., 0., 20., 0., 1., 90."), ".inp"
    )
    assert structure.bounds.tolist() == [[0, 0, 0], [20, 10, 4]]


def test_abaqus_includes_and_split_node_blocks_are_read(build_mesh, tmp_path):
    lines = DECK.splitlines(keepends=True)
    (tmp_path / "Nodes.txt").write_bytes(b"".join(lines[3:7]))
    (tmp_path / "rest.inp").write_bytes(b"*NODE\n" + b"".join(lines[7:13]).replace(b"4, 5,", b"4,\n5,"))
    deck = [*lines[:2], b"*Node, input=Nodes.txt\n** Comment\n*Include, input=rest.inp\n", *lines[13:]]
    assert compute_volume(build_mesh(b"".join(deck), ".inp")) == pytest.approx(480)
    assert [path.name for path in list_referenced_files(tmp_path / "mesh.inp")] == ["Nodes.txt", "rest.inp"]


@pytest.mark.parametrize("suffix", [".off", ".ply"])
def test_concave_polygons_with_colours_give_exact_volume(build_mesh, suffix):
    outline = [(4, 0), (4, 1), (1, 1), (1, 4), (0, 4), (0, 0)]
    faces = [range(5, -1, -1), range(6, 12), *((n, (n + 1) % 6, (n + 1) % 6 + 6, n + 6) for n in range(6))]
    lines = ["COFF", "# Comment", "12 8 0"]
    if suffix == ".ply":
        lines = ["ply", "format ascii 1.0", "comment Gebäude", "element vertex 12"]
        lines += [*(f"property float {name}" for name in ("x", "y", "z", "red")), "element face 8"]
        lines += ["property list uchar int vertex_index", "property uchar red", "end_header"]
    lines += [
        f"{x + 500_000.01} {y + 5_400_000.3 * (x >= 0)} {z * 1.1} 1" for z in (0, 2) for x, y in outline
    ]
    lines += [" ".join(map(str, [len(face), *face, 9])) for face in faces]
    structure = build_mesh("\r\n".join(lines).encode(), suffix, offset=[-500_000, -5_400_000, 0])
    assert compute_volume(structure) == pytest.approx(7 * 2.2)
    assert structure.bounds[0] == pytest.approx([0.01, 0.3, 0], abs=1e-6)


@pytest.mark.parametrize(
    ("data", "suffix", "message"),
    [
        (DECK.replace(b"C3D8", b"EC3D8R"), ".inp", "1 of type EC3D8R"),
        (DECK.replace(b"2, part=Block", b"2, part=Wall"), ".inp", "line 18.*WALL"),
        (DECK + b"*Elgen\n1, 3, 4\n", ".inp", "ELGEN.*not supported"),
        (DECK + b"*Include, input=absent.inp\n", ".inp", "absent.inp"),
        (DECK + b"*Include, input=mesh.inp\n", ".inp", "includes itself"),
        (b"BEGIN BULK\nCQUADX8 1\nCTRIAR,1\nCFAST,2\nENDDATA\n", ".bdf", "1 of type CFAST"),
        (make_legacy_vtk(41, [range(8)]), ".vtk", "1 of type 41"),
        (make_legacy_vtk(11, [range(1, 9)]), ".vtk", "not in the file"),
        ((DATA / "polydata.vtk").read_bytes()[:-12], ".vtk", "not a readable"),
        ((DATA / "two-pieces.vtu").read_bytes()[:-200], ".vtu", "not a readable"),
        ((DATA / "quads.off").read_bytes()[:-10], ".off", "expected 14 data lines"),
        (trimesh.creation.box().export(file_type="ply")[:-10], ".ply", "not a readable"),
        ((DATA / "compressed.obj.gz").read_bytes()[:-20], ".obj.gz", "gzip"),
        ((DATA / "open-bottom.obj").read_bytes() + b"surf 0 1 0 1 1 2 3 4\n", ".obj", "1 of type surf"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_unreadable_content_error_names_file_and_cause(build_mesh, data, suffix, message):
    with pytest.raises(StandoffError, match=rf"mesh\{suffix}.*{message}"):
        build_mesh(data, suffix)


def make_nastran_deck(second_element):
    points = np.vstack([CORNERS, CORNERS + np.array([14, 0, 0])])
    grids = "".join(f"GRID,{label},,{x},{y},{z}\n" for label, (x, y, z) in enumerate(points, 1))
    return f"BEGIN BULK\n{grids}CHEXA,1,1,1,2,3,4,5,6,+\n+,7,8\n{second_element}\nENDDATA".encode()


NASTRAN_ELEMENT = "CHEXA,2,1,9,10,11,12,13,14\n,15,16"
NASTRAN_TABBED_ELEMENT = NASTRAN_ELEMENT.replace(",", "\t")


@pytest.mark.parametrize(
    "element",
    [
        NASTRAN_ELEMENT,
        NASTRAN_ELEMENT.lower(),
        NASTRAN_TABBED_ELEMENT,
        NASTRAN_TABBED_ELEMENT.expandtabs(8),
        f"$ Comment\n\nGRDSET,,,,,,,456\n{NASTRAN_ELEMENT}",
    ],
)
def test_nastran_card_layout_gives_both_solids(build_mesh, element):
    assert compute_volume(build_mesh(make_nastran_deck(element), ".bdf")) == pytest.approx(480)


@pytest.mark.parametrize(
    ("element", "message"),
    [
        ("CHEXA*  2", r"1 of type CHEXA\*"),
        (" include 'rest.bdf'", "1 of type INCLUDE"),
        ("=,*1,=,*8", "1 of type ="),
        (f"GRDSET,,5\n{NASTRAN_ELEMENT}", "1 of type GRDSET"),
        (f"ENDDATA\nBEGIN BULK\n{NASTRAN_ELEMENT}", "1 of type BEGIN"),
        ("CHEXA 2 1 9 10 11 12 13 14 15 16", "1 element cards that are misaligned"),
    ],
)
def test_nastran_card_that_meshio_skips_raises(build_mesh, element, message):
    with pytest.raises(StandoffError, match=message):
        build_mesh(make_nastran_deck(element), ".bdf")


def test_nastran_deck_without_end_raises(build_mesh):
    with pytest.raises(StandoffError, match="truncated"):
        build_mesh(b"BEGIN BULK\n", ".bdf")


@pytest.mark.parametrize("type_id", [71, 72, 73, 79])
def test_curved_lagrange_cells_raise_with_count(build_mesh, tmp_path, type_id):
    grid = get_output(vtkCellTypeSource(cell_type=type_id, cell_order=3, blocks_dimensions=(2, 1, 1)))
    points = vtk_to_numpy(grid.GetPoints().GetData())
    points[:, 2] *= 1 + points[:, 1] * (1 - points[:, 1])  # A vault, whose corners form a box.
    with pytest.raises(StandoffError, match=r"\d+ of type \w+ \(curved"):
        build_mesh(write_vtk(tmp_path / "mesh.vtu", grid))


def test_ply_trailing_spaces_are_ignored(build_mesh):
    data = (DATA / "vertex-index.ply").read_bytes().replace(b"\n", b"  \n")
    assert compute_volume(build_mesh(data, ".ply")) == pytest.approx(240)
