"""A rigid structure as a closed surface of triangles, and geometric queries on it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from standoff.geometry.box_tree import BoxTree, Floats, Indices

SURFACE_TOLERANCE_M = 1e-6  # Closer than this to the surface is on it.

# Oblique to every axis and diagonal, so that a ray from a round-numbered point meets no edge.
_RAYS = np.array([[0.0917, 0.1353, 0.9866], [0.8931, -0.4127, 0.1789], [-0.3719, 0.9043, 0.2097]])


class Part(NamedTuple):
    name: str
    loaded: bool


@dataclass(frozen=True, eq=False)
class Structure:
    """The closed surface of a union of solids, in metres. Faces wind anticlockwise seen from the air.

    `face_parts` indexes `parts`. Both are unset if no part has a name or `loaded: false`.
    """

    vertices: Floats
    faces: NDArray[np.int64]
    parts: tuple[Part, ...] = ()
    face_parts: Indices | None = None

    def __repr__(self) -> str:
        size = " x ".join(f"{length:g}" for length in np.ptp(self.bounds, axis=0))
        return f"<Structure: {size} m, {len(self.faces):,} faces>"

    @cached_property
    def triangles(self) -> Floats:
        """Shaped (face, corner, xyz)."""
        return self.vertices[self.faces]

    @cached_property
    def _area_vectors(self) -> Floats:
        a, b, c = self.triangles.transpose(1, 0, 2)
        return np.cross(b - a, c - a) / 2

    @cached_property
    def areas(self) -> Floats:
        return np.linalg.norm(self._area_vectors, axis=1)

    @cached_property
    def normals(self) -> Floats:
        return self._area_vectors / np.maximum(self.areas, 1e-300)[:, None]

    @cached_property
    def bounds(self) -> Floats:
        """The lowest and the highest corner, shaped (2, xyz)."""
        return np.array([self.vertices.min(axis=0), self.vertices.max(axis=0)])

    @cached_property
    def _tree(self) -> BoxTree:
        return BoxTree(self.triangles)

    @cached_property
    def loaded_faces(self) -> NDArray[np.bool_]:
        if self.face_parts is None:
            return np.ones(len(self.faces), bool)
        return np.array([part.loaded for part in self.parts])[self.face_parts]

    def get_part_names(self, faces: ArrayLike) -> Any:
        """Return the part name of each of `faces`, or an empty string for face -1 or without named parts."""
        face_parts = np.full(len(self.faces), -1) if self.face_parts is None else self.face_parts
        return np.array([*(part.name for part in self.parts), ""], object)[
            np.append(face_parts, -1)[np.asarray(faces)]
        ]

    def find_part_names(self, points: Floats, normals: Floats) -> NDArray[np.object_]:
        """Return the part name at each surface point, or an empty string where the normal is zero."""
        return self.get_part_names(self.cast_rays(points + 1e-4 * normals, -normals, 1e-3)[1])

    def get_exposed_faces(self, ground: bool) -> NDArray[np.bool_]:
        """Which faces touch the air: all but those that rest on the ground."""
        return (self.areas > 0) & ((self.triangles[:, :, 2].max(axis=1) > SURFACE_TOLERANCE_M) | (not ground))

    def contains_points(self, points: ArrayLike) -> NDArray[np.bool_]:
        """Which points are inside. The surface is not, except for the footprint at z = 0."""
        query_points = np.array(points, dtype=float)
        flat = query_points.reshape(-1, 3)
        flat[np.abs(flat[:, 2]) <= SURFACE_TOLERANCE_M, 2] = 3 * SURFACE_TOLERANCE_M
        inside = ((flat > self.bounds[0]) & (flat < self.bounds[1])).all(axis=1)
        inside[inside] = self.compute_winding_numbers(flat[inside]) > 0
        inside[inside] = np.isinf(self.find_nearest(flat[inside], SURFACE_TOLERANCE_M)[0])
        return inside.reshape(query_points.shape[:-1])

    def compute_winding_numbers(self, points: Floats) -> Floats:
        """How many times the surface encloses each point within its bounds: the median over three rays."""
        exits = np.zeros((len(_RAYS), len(points)))
        ray_length = 2 * np.linalg.norm(self.bounds[1] - self.bounds[0])
        for ray, ray_exits in zip(_RAYS, exits, strict=True):
            spans = np.broadcast_to(ray * ray_length, points.shape)
            for point, face, _ in self._intersect_segments(points, spans):
                np.add.at(ray_exits, point, np.sign(self.normals[face] @ ray))
        return np.sort(exits, axis=0)[1]

    def intersects_segments(self, starts: ArrayLike, ends: ArrayLike) -> NDArray[np.bool_]:
        """Which segments cross the surface between their ends, which may lie on it. Shapes broadcast."""
        first, last = np.broadcast_arrays(np.asarray(starts, dtype=float), np.asarray(ends, dtype=float))
        spans = (last - first).reshape(-1, 3)
        margin = 10 * SURFACE_TOLERANCE_M / np.maximum(np.linalg.norm(spans, axis=1), SURFACE_TOLERANCE_M)
        blocked = np.zeros(len(spans), dtype=bool)
        for segment, _, fraction in self._intersect_segments(first.reshape(-1, 3), spans):
            blocked[segment[(fraction > margin[segment]) & (fraction < 1 - margin[segment])]] = True
        return blocked.reshape(first.shape[:-1])

    def cast_rays(self, origins: Floats, directions: Floats, max_distance: float) -> tuple[Floats, Indices]:
        """Return the distance to the first face that each ray crosses, and that face.

        `directions` are unit vectors, shaped (ray, 3). A ray that crosses no face within `max_distance` gets
        infinity and -1. Origins may be inside the solid.
        """
        distances, faces = np.full(len(origins), np.inf), np.full(len(origins), -1, dtype=np.intp)
        farthest_corners = np.abs(origins[:, None] - self.bounds).max(axis=1)
        lengths = np.minimum(max_distance, 2 * np.linalg.norm(farthest_corners, axis=1))
        for ray, face, fraction in self._intersect_segments(origins, directions * lengths[:, None]):
            distance = fraction * lengths[ray]
            np.minimum.at(distances, ray, distance)
            is_first = distance == distances[ray]
            faces[ray[is_first]] = face[is_first]
        return distances, faces

    def matches_surface(self, other: "Structure") -> bool:
        """Return whether both describe one surface to SURFACE_TOLERANCE_M, however it is triangulated."""

        def lies_on(first: Structure, second: Structure) -> bool:
            triangles = first.triangles[first.areas > 0]
            points = np.vstack([np.unique(triangles.reshape(-1, 3), axis=0), triangles.mean(axis=1)])
            return bool(np.isfinite(second.find_nearest(points, SURFACE_TOLERANCE_M)[0]).all())

        if np.array_equal(self.triangles, other.triangles):
            return True
        has_equal_area = bool(np.isclose(self.areas.sum(), other.areas.sum(), rtol=1e-6))
        return has_equal_area and lies_on(self, other) and lies_on(other, self)

    def find_nearest(
        self, points: ArrayLike, max_distance: float, ground: bool = False
    ) -> tuple[Floats, Floats, Floats]:
        """For each point: the distance to the exposed surface, the closest point on it, and its normal.

        On an edge the normal lies midway between the faces'. A point farther away than `max_distance` gets an
        infinite distance, itself and a zero normal.
        """
        flat = np.asarray(points, dtype=float).reshape(-1, 3)
        distances, closest, normals = np.full(len(flat), np.inf), flat.copy(), np.zeros_like(flat)
        exposed = self.get_exposed_faces(ground)
        ties = [(np.empty(0, dtype=np.intp), np.empty(0, dtype=np.intp), np.empty((0, 3)))]
        for point, face in self._tree.query_points(flat, max_distance):
            on_face = _find_closest_points(flat[point], self.triangles[face], self.normals[face])
            distance = np.linalg.norm(on_face - flat[point], axis=1)
            distance[~exposed[face] | (distance > max_distance)] = np.inf
            np.minimum.at(distances, point, distance)
            best = np.isfinite(distance) & (distance == distances[point])
            closest[point[best]] = on_face[best]
            tied = distance < distances[point] + SURFACE_TOLERANCE_M
            ties.append((point[tied], face[tied], on_face[tied]))
        point, face, on_face = (np.concatenate(column) for column in zip(*ties, strict=True))
        coincident = np.linalg.norm(on_face - closest[point], axis=1) < SURFACE_TOLERANCE_M
        point, face = point[coincident], face[coincident]
        # Triangles of one flat face count once.
        _, distinct = np.unique(
            np.column_stack([point, self.normals[face].round(5)]), axis=0, return_index=True
        )
        np.add.at(normals, point[distinct], self.normals[face[distinct]])
        return distances, closest, normals / np.maximum(np.linalg.norm(normals, axis=1), 1e-300)[:, None]

    def _intersect_segments(self, starts: Floats, spans: Floats) -> Iterator[tuple[Indices, Indices, Floats]]:
        """Batches of segment, face crossed, and the fraction of the segment length (Moller-Trumbore)."""
        for segment, face in self._tree.query_segments(starts, spans):
            a, b, c = self.triangles[face].transpose(1, 0, 2)
            span, offset, area = spans[segment], starts[segment] - a, self._area_vectors[face]
            offset_cross_span = np.cross(offset, span)
            determinant = -2 * _dot_rows(span, area)
            # A segment in a face's plane slides along it without crossing.
            determinant[determinant**2 <= 1e-20 * _dot_rows(span, span) * _dot_rows(area, area)] = np.nan
            u = _dot_rows(c - a, offset_cross_span) / determinant
            v = _dot_rows(a - b, offset_cross_span) / determinant
            fraction = 2 * _dot_rows(offset, area) / determinant
            hit = (u >= -1e-10) & (v >= -1e-10) & (u + v <= 1 + 1e-10) & (fraction >= 0) & (fraction <= 1)
            yield segment[hit], face[hit], fraction[hit]


def _dot_rows(first: Floats, second: Floats) -> Floats:
    return np.einsum("...i,...i->...", first, second)


def _find_closest_points(points: Floats, triangles: Floats, normals: Floats) -> Floats:
    """The closest point of each triangle to its own query: in its plane, or else on one of its edges."""
    edges = np.roll(triangles, -1, axis=1) - triangles
    offsets = points[:, None] - triangles
    edge_fraction = np.clip(_dot_rows(offsets, edges) / np.maximum(_dot_rows(edges, edges), 1e-300), 0, 1)
    residuals = offsets - edge_fraction[:, :, None] * edges
    residual = residuals[np.arange(len(points)), _dot_rows(residuals, residuals).argmin(axis=1)]
    over_face = _dot_rows(np.cross(edges, offsets), normals[:, None]).min(axis=1) > 0
    return points - np.where(
        over_face[:, None], _dot_rows(offsets[:, 0], normals)[:, None] * normals, residual
    )
