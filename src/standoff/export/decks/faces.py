"""The faces of a finite-element mesh that pressure can act on, with the mesh's own labels."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from standoff.geometry.box_tree import Floats, Indices
from standoff.geometry.cells import CELL_FACES, Face
from standoff.geometry.topology import label_components

_SHELL_FACES: dict[str, list[Face]] = {"triangle": [(0, 1, 2)], "quad": [(0, 1, 2, 3)]}
_FACE_FIELDS = ("nodes", "element_labels", "face_numbers", "is_quadratic", "is_reversed")


class ElementBlock(NamedTuple):
    """Elements of one meshio cell type. `nodes` holds indices of points, shaped (element, node)."""

    cell_type: str
    labels: list[str]
    nodes: Indices


@dataclass(frozen=True, eq=False)
class Faces:
    """`points` (in metres) and `node_labels` describe all nodes, and the other fields each face.

    `nodes` is shaped (face, 4), and a triangle repeats its last node. On a solid, the right-hand normal
    points outwards, and `face_numbers` has Abaqus's number. On a shell that number is 0, and `is_reversed`
    says that the normal is opposite to the element's.
    """

    points: Floats
    node_labels: NDArray[np.int64]
    nodes: Indices
    element_labels: NDArray[np.object_]
    face_numbers: Indices
    is_quadratic: NDArray[np.bool_]
    is_reversed: NDArray[np.bool_]

    def __len__(self) -> int:
        return len(self.nodes)

    @property
    def is_shell(self) -> NDArray[np.bool_]:
        return self.face_numbers == 0

    @cached_property
    def area_vectors(self) -> Floats:
        a, b, c, d = self.points[self.nodes.T]
        return np.cross(c - a, d - b) / 2

    @cached_property
    def areas(self) -> Floats:
        return np.linalg.norm(self.area_vectors, axis=1)

    @cached_property
    def centres(self) -> Floats:
        corners = self.points[self.nodes]
        is_triangle = self.nodes[:, 2:3] == self.nodes[:, 3:]
        return np.where(is_triangle, corners[:, :3].mean(axis=1), corners.mean(axis=1))

    def select(self, selection: Indices | NDArray[np.bool_]) -> Self:
        return replace(self, **{name: getattr(self, name)[selection] for name in _FACE_FIELDS})

    def reverse_normals(self, mask: NDArray[np.bool_]) -> Self:
        nodes = np.where(mask[:, None], _collapse_repeated_nodes(self.nodes[:, ::-1]), self.nodes)
        return replace(self, nodes=nodes, is_reversed=self.is_reversed ^ mask)

    def label_bodies(self) -> Indices:
        """Return a label for each face, equal among faces that are connected through nodes."""
        labels = label_components(len(self.points), self.nodes[:, :-1].ravel(), self.nodes[:, 1:].ravel())
        return labels[self.nodes[:, 0]]

    def compute_corner_areas(self) -> Floats:
        """Integrate each corner's shape function times the normal. Shaped (face, corner, xyz)."""
        corners = self.points[self.nodes]
        corner_triangles = np.cross(np.roll(corners, -1, 1) - corners, np.roll(corners, 1, 1) - corners) / 2
        return self.area_vectors[:, None] / 6 + corner_triangles / 6


def extract_faces(points: Floats, node_labels: NDArray[np.int64], blocks: list[ElementBlock]) -> Faces:
    """Return the free faces of the solids, and the shells. Coincident faces count once, so that a skin of
    shells on a solid does not double its load.
    """
    columns = []
    for cell_type, labels, nodes in blocks:
        shape = cell_type.rstrip("0123456789")
        centres, count = points[nodes].mean(axis=1), len(nodes)
        for number, corners in enumerate((CELL_FACES | _SHELL_FACES)[shape], 1):
            face_nodes = _collapse_repeated_nodes(nodes[:, [*corners, corners[-1]][:4]])
            numbers = np.full(count, number * (shape in CELL_FACES))
            flags = np.full(count, shape != cell_type), np.zeros(count, bool)
            columns.append((face_nodes, np.array(labels, object), numbers, *flags, centres))
    *fields, element_centres = map(np.concatenate, zip(*columns, strict=True))
    faces = Faces(points, node_labels, *fields)

    keys = faces.nodes.copy()
    keys[keys[:, 2] == keys[:, 3], 3] = -1
    keys.sort(axis=1)
    order = np.lexsort((faces.is_shell, *keys.T))
    starts = np.flatnonzero(np.r_[True, np.diff(keys[order], axis=0).any(axis=1)])
    solid_counts = np.add.reduceat(~faces.is_shell[order], starts, dtype=int)
    selected = np.sort(order[starts[solid_counts < 2]])
    faces = faces.select(selected)
    is_inward = np.vecdot(faces.centres - element_centres[selected], faces.area_vectors) < 0
    return faces.reverse_normals(is_inward & ~faces.is_shell).select(faces.areas > 0)


def _collapse_repeated_nodes(nodes: Indices) -> Indices:
    """Rotate each row that has a repeated pair of nodes, so that the pair comes last."""
    is_repeated = nodes == np.roll(nodes, -1, axis=1)
    shifts = np.where(is_repeated.any(axis=1), is_repeated.argmax(axis=1) + 2, 0)
    return np.take_along_axis(nodes, (np.arange(4) + shifts[:, None]) % 4, axis=1)
