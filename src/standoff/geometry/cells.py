"""Finite-element cells, and their conversion to a triangulated surface."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

import numpy as np
from manifold3d import triangulate
from numpy.typing import NDArray

from standoff.errors import StandoffError
from standoff.geometry.box_tree import Floats
from standoff.geometry.topology import label_components

MAX_TRIANGLES = 500_000

type Face = Sequence[int]

_CORNER_COUNTS = {"line": 2, "triangle": 3, "quad": 4}  # Higher-order cells list their corners first.
# In the order of Abaqus's face numbers, which exported decks use.
CELL_FACES: dict[str, list[Face]] = {
    "tetra": [(0, 2, 1), (0, 1, 3), (1, 2, 3), (0, 3, 2)],
    "pyramid": [(0, 3, 2, 1), (0, 1, 4), (1, 2, 4), (2, 3, 4), (3, 0, 4)],
    "wedge": [(0, 2, 1), (3, 4, 5), (0, 1, 4, 3), (1, 2, 5, 4), (2, 0, 3, 5)],
    "hexahedron": [(0, 3, 2, 1), (4, 5, 6, 7), (0, 1, 5, 4), (1, 2, 6, 5), (2, 3, 7, 6), (3, 0, 4, 7)],
}
# The two corner indices of each mid-edge node of a quadratic cell, in node order.
_QUADRATIC_EDGES = {
    cell_type: [(int(edge[0]), int(edge[1])) for edge in edges.split()]
    for cell_types, edges in {
        "triangle6 triangle7": "01 12 20",
        "quad8 quad9": "01 12 23 30",
        "tetra10": "01 12 20 03 13 23",
        "pyramid13 pyramid14": "01 12 23 30 04 14 24 34",
        "wedge15 wedge18": "01 12 20 34 45 53 03 14 25",
        "hexahedron20 hexahedron24 hexahedron27": "01 12 23 30 45 56 67 74 04 15 26 37",
    }.items()
    for cell_type in cell_types.split()
}


@dataclass(frozen=True)
class CellMesh:
    """`blocks` pairs a meshio cell type with its cells: lists of node indices, in VTK order.

    A "polyhedron" is a list of faces. A "polyline" and a "strip" have any number of nodes.
    """

    points: Floats
    blocks: list[tuple[str, list]]


@dataclass(frozen=True)
class Surface:
    """`triangles` is shaped (face, corner, xyz), and `segments`, from line cells, (segment, end, xyz)."""

    triangles: Floats
    segments: Floats
    cell_counts: Counter[str]


def validate_face_count(face_count: int) -> None:
    if face_count > MAX_TRIANGLES:
        raise StandoffError(
            f"has {face_count:,} faces, over the limit of {MAX_TRIANGLES:,}. Export it more coarsely: "
            "detail smaller than a solver cell does not change the loads."
        )


def format_cell_counts(cell_counts: Counter[str]) -> str:
    return ", ".join(f"{count:,} of type {cell_type}" for cell_type, count in cell_counts.items())


def raise_for_unsupported_cells(cell_counts: Counter[str]) -> None:
    if cell_counts:
        raise StandoffError(
            f"has unsupported cells: {format_cell_counts(cell_counts)}. "
            "Remove them, or export the outer surface as STL or OBJ."
        )


def extract_surface(mesh: CellMesh, chord_tolerance: float) -> Surface:
    """The boundary of the volume cells, with the surface and line cells that are not part of it.

    Mid-edge nodes are used if any lies more than `chord_tolerance` from its edge's chord.
    """
    points = np.asarray(mesh.points, dtype=float)
    if points.shape[1:] != (3,):
        raise StandoffError("is not a 3-D mesh.")
    cell_counts: Counter[str] = Counter()
    unsupported: Counter[str] = Counter()
    shell_faces: list[Face] = []
    segments: list[Face] = []
    boundary: dict[frozenset[int], Face] = {}
    interior: set[frozenset[int]] = set()
    seen_cells: set[frozenset[int]] = set()
    for cell_type, cells in mesh.blocks:
        cell_counts[cell_type] += len(cells)
        shape = cell_type.rstrip("0123456789")
        node_lists = [face for cell in cells for face in cell] if shape == "polyhedron" else cells
        if cells and not 0 <= min(map(min, node_lists)) <= max(map(max, node_lists)) < len(points):
            raise StandoffError(f"has a {cell_type} cell with a vertex that is not in the file.")
        if cell_type not in _QUADRATIC_EDGES and (
            count := _count_curved_cells(points, shape, cells, chord_tolerance)
        ):
            unsupported[f"{shape} (curved, and of Lagrange, Bezier or cubic form)"] += count
        elif shape in CELL_FACES or shape == "polyhedron":
            for face in _iterate_cell_faces(shape, cells, seen_cells):
                if boundary.pop(key := frozenset(face), None) is None:
                    boundary[key] = face
                else:
                    interior.add(key)
        elif shape in ("triangle", "quad", "polygon"):
            shell_faces += [cell[: _CORNER_COUNTS.get(shape)] for cell in cells]
        elif shape == "strip":
            shell_faces += [
                (cell[index + index % 2], cell[index + 1 - index % 2], cell[index + 2])
                for cell in cells
                for index in range(len(cell) - 2)
            ]
        elif shape in ("line", "polyline"):
            segments += [pair for cell in cells for pair in pairwise(cell[: _CORNER_COUNTS.get(shape)])]
        elif shape != "vertex":
            unsupported[cell_type] += len(cells)
    raise_for_unsupported_cells(unsupported)
    if boundary and shell_faces:
        shell_faces = _remove_boundary_markers(shell_faces, boundary.keys() | interior, len(points))
    faces = [*boundary.values(), *shell_faces]
    if segments:
        edges = {frozenset(edge) for face in faces for edge in pairwise([*face, face[0]])}
        segments = [segment for segment in segments if frozenset(segment) not in edges]
    points, faces = _subdivide_curved_faces(points, faces, mesh.blocks, chord_tolerance)
    validate_face_count(sum(len(face) - 2 for face in faces))
    if not np.isfinite(points[[node for face in faces for node in face]]).all():
        raise StandoffError("has a coordinate that is not a finite number.")
    triangles = [triangle for face in faces for triangle in _triangulate_face(points, face)]
    return Surface(
        points[np.array(triangles, dtype=int).reshape(-1, 3)],
        points[np.array(segments, dtype=int).reshape(-1, 2)],
        +cell_counts,
    )


def _is_on_chord(point: Floats, start: Floats, end: Floats, tolerance: float) -> NDArray[np.bool_]:
    twice_area = np.linalg.norm(np.cross(point - start, end - start), axis=-1)
    return twice_area <= tolerance * np.linalg.norm(end - start, axis=-1)


def _count_curved_cells(points: Floats, shape: str, cells: list, tolerance: float) -> int:
    """Count high-order cells that have an edge with no node on its chord. Node order is irrelevant."""
    faces = CELL_FACES.get(shape) or [range(_CORNER_COUNTS.get(shape, 0))]
    edges = {(min(edge), max(edge)) for face in faces for edge in pairwise([*face, *face[:1]])}
    corner_count, curved_count = len(set().union(*faces)), 0
    for node_count, group in groupby(cells, len):
        if 2 < corner_count < node_count:
            nodes = points[np.array(list(group)).T]
            is_straight = [
                _is_on_chord(nodes[corner_count:], nodes[start], nodes[end], tolerance).any(axis=0)
                for start, end in edges
            ]
            curved_count += int(np.count_nonzero(~np.all(is_straight, axis=0)))
    return curved_count


def _iterate_cell_faces(shape: str, cells: list, seen_cells: set[frozenset[int]]) -> Iterator[Face]:
    """Skips a repeated cell, whose faces would cancel. Gmsh 2.2 writes a cell once per physical group."""
    distinct = []
    for cell in cells:
        key = frozenset().union(*cell) if shape == "polyhedron" else frozenset(cell)
        if key not in seen_cells:
            seen_cells.add(key)
            distinct.append(cell)
    if shape == "polyhedron":
        yield from (face for cell in distinct for face in cell)
    elif distinct:
        connectivity = np.array(distinct)
        for corners in CELL_FACES[shape]:
            yield from connectivity[:, corners].tolist()


def _remove_boundary_markers(faces: list[Face], cell_faces: set[frozenset[int]], node_count: int) -> list:
    """Remove each connected set of surface cells that only repeats faces of volume cells."""
    links = np.array([(face[0], node) for face in faces for node in face])
    labels = label_components(node_count, *links.T).tolist()
    independent = {labels[face[0]] for face in faces if frozenset(face) not in cell_faces}
    return [face for face in faces if labels[face[0]] in independent]


def _subdivide_curved_faces(
    points: Floats, faces: list[Face], blocks: list[tuple[str, list]], chord_tolerance: float
) -> tuple[Floats, list[Face]]:
    """Split each quadratic face into four at its mid-edge nodes, unless every edge is straight."""
    edge_nodes = []
    for cell_type, cells in blocks:
        if cells and (edges := _QUADRATIC_EDGES.get(cell_type)):
            columns = [(*edge, node) for node, edge in enumerate(edges, max(map(max, edges)) + 1)]
            edge_nodes.append(np.array(cells)[:, columns].reshape(-1, 3))
    if not edge_nodes:
        return points, faces
    nodes = np.concatenate(edge_nodes)
    start, end, midpoint = points[nodes.T]
    if _is_on_chord(midpoint, start, end, chord_tolerance).all():
        return points, faces
    mid_nodes = {frozenset(row[:2]): row[2] for row in nodes.tolist()}
    centres: list[Floats] = []
    subdivided: list[Face] = []
    for face in faces:
        mids = [mid_nodes.get(frozenset(edge), -1) for edge in pairwise([*face, face[0]])]
        if -1 in mids:
            subdivided.append(face)
        elif len(face) == 3:
            subdivided += [mids, *((mids[index - 1], face[index], mids[index]) for index in range(3))]
        else:
            centre = len(points) + len(centres)
            centres.append(points[mids].sum(axis=0) / 2 - points[list(face)].sum(axis=0) / 4)  # Serendipity.
            subdivided += [(mids[index - 1], face[index], mids[index], centre) for index in range(4)]
    return np.vstack([points, *centres]), subdivided


def _triangulate_face(points: Floats, face: Face) -> list[Face]:
    """Handles concave polygons, which a triangle fan does not."""
    if len(face) <= 3:
        return [face] if len(face) == 3 else []
    corners = points.take(face, axis=0)
    corners -= corners[0]
    moments = corners[:-1].T @ corners[1:]
    # Project onto the coordinate plane of largest area, with anticlockwise winding.
    axes = list(divmod(int((moments - moments.T).argmax()), 3))
    return [[face[corner] for corner in triangle] for triangle in triangulate([corners[:, axes]]).tolist()]
