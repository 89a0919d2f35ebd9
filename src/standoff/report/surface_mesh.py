"""A uniform triangulation of the structure, and the interpolation of point loads onto its vertices."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import shapely
from manifold3d import Manifold, Mesh64
from numpy.typing import NDArray
from scipy.spatial import KDTree

if TYPE_CHECKING:
    from standoff.geometry import Structure

MAX_TRIANGLES = 40_000  # finer meshes are simplified, which bounds page size and render time
EDGES_PER_DIAGONAL = 60
NEIGHBOUR_COUNT = 8


@dataclass(frozen=True)
class SurfaceMesh:
    """Vertices are duplicated along sharp edges, so that each has one normal.

    `unloaded_vertices` indexes those of parts with `loaded: false`, whose loads are unknown.
    """

    vertices: NDArray[np.float64]
    faces: NDArray[np.int64]
    normals: NDArray[np.float64]
    unloaded_vertices: NDArray[np.int64]

    def compute_weights(
        self, points: NDArray, normals: NDArray
    ) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """Return each vertex's nearest `points` and their weights, scaled to a maximum of 1.

        The distance includes the difference of `normals`, so that loads are not interpolated across edges.
        Points with a zero normal are ignored. A vertex with no point inside the cutoff has zero weights.
        """
        shape = (len(self.vertices), NEIGHBOUR_COUNT)
        on_surface = np.flatnonzero(normals.any(axis=1))
        if not len(on_surface) or not len(self.vertices):
            return np.zeros(shape, np.int64), np.zeros(shape)
        diagonal = float(np.linalg.norm(np.ptp(self.vertices, axis=0)))
        normal_scale = 0.2 * diagonal
        tree = KDTree(np.hstack([points[on_surface], normal_scale * normals[on_surface]]))
        distance, nearest = tree.query(
            np.hstack([self.vertices, normal_scale * self.normals]), k=NEIGHBOUR_COUNT + 1
        )
        cutoff = np.minimum(distance[:, -1:], 1.4 * normal_scale) + 1e-9 * diagonal
        distance = np.minimum(distance[:, :-1], cutoff)
        weights = (1 - distance / cutoff) ** 2 / (distance / cutoff + 0.5)
        weights[self.unloaded_vertices] = 0
        max_weights = weights.max(axis=1, keepdims=True)
        neighbours = on_surface[np.minimum(nearest[:, :-1], len(on_surface) - 1)]
        return neighbours, weights / np.where(max_weights > 0, max_weights, 1)


def interpolate_values(values: NDArray, neighbours: NDArray, weights: NDArray) -> NDArray[np.float64]:
    """Return the weighted mean of the finite `values` at each vertex, or NaN where it has none."""
    weights = weights * np.isfinite(values[neighbours])
    with np.errstate(invalid="ignore"):
        return (weights * np.nan_to_num(values)[neighbours]).sum(axis=1) / weights.sum(axis=1)


def build_surface_mesh(structure: Structure | None) -> SurfaceMesh:
    if structure is None:
        return SurfaceMesh(np.zeros((0, 3)), np.zeros((0, 3), np.int64), np.zeros((0, 3)), np.arange(0))
    diagonal = float(np.linalg.norm(np.ptp(structure.vertices, axis=0)))
    solid = Manifold(Mesh64(np.array(structure.vertices, np.float64), np.array(structure.faces, np.uint64)))
    for divisor in (4000, 2000, 1000, 500, 250):
        if solid.num_tri() > MAX_TRIANGLES:
            solid = solid.simplify(diagonal / divisor)
    edge_length = max(diagonal / EDGES_PER_DIAGONAL, np.sqrt(4 * solid.surface_area() / MAX_TRIANGLES))
    mesh = solid.refine_to_length(edge_length).to_mesh64()
    vertices, faces = np.array(mesh.vert_properties[:, :3]), np.array(mesh.tri_verts, np.int64)

    corners = vertices[faces]
    normals = _normalize_rows(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]))
    normal_bin = (np.round(3 * normals).astype(np.int64) + 3) @ [49, 7, 1]
    keys, vertex_indices = np.unique((343 * faces + normal_bin[:, None]).ravel(), return_inverse=True)
    normal_sums = np.zeros((len(keys), 3))
    np.add.at(normal_sums, vertex_indices, np.repeat(normals, 3, axis=0))
    faces, is_loaded = vertex_indices.reshape(-1, 3), np.ones(len(faces), bool)
    if not structure.loaded_faces.all():
        offset = (
            diagonal / 250 if len(structure.faces) > MAX_TRIANGLES else 1e-4
        )  # the simplification's error
        hits = structure.cast_rays(corners.mean(axis=1) + offset * normals, -normals, 2 * offset)[1]
        is_loaded = (hits >= 0) & structure.loaded_faces[hits]
    unloaded_vertices = np.setdiff1d(faces, faces[is_loaded])
    return SurfaceMesh(
        vertices[(keys // 343).astype(int)], faces, _normalize_rows(normal_sums), unloaded_vertices
    )


def compute_footprint(structure: Structure | None) -> list[NDArray[np.float64]]:
    """Return the closed rings, outer and inner, of the structure's outline in plan."""
    if structure is None:
        return []
    outline = shapely.union_all(shapely.polygons(structure.triangles[structure.normals[:, 2] > 1e-6, :, :2]))
    rings = shapely.get_rings(shapely.get_parts(shapely.simplify(outline, 0.01)))
    return [shapely.get_coordinates(ring) for ring in rings]


def _normalize_rows(vectors: NDArray[np.float64]) -> NDArray[np.float64]:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-300)
