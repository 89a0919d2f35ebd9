"""Compiled queries on the structure's triangles: range search, box overlap and visibility."""

from typing import NamedTuple

import numpy as np

from standoff.solvers.builtin.backends.cpu import compile_host_function
from standoff.solvers.builtin.backends.layout import Array

Vector = tuple[float, float, float]
_BUCKET_SIZE = 128
# In cells. It keeps surfaces off cell faces, where the side is ambiguous, and the footprint below the ground.
_TIE_BREAK = (1.0e-6, 1.7e-6, -2.9e-6)


class TriangleIndex(NamedTuple):
    """Triangles in the grid's frame, in metres, in spatially coherent buckets.

    Bounds are (low, high) by axis.
    """

    corners: Array
    bounds: Array
    bucket_bounds: Array


def build_triangle_index(corners: Array) -> TriangleIndex:
    def sort_spatially(indices: Array) -> list[Array]:
        if len(indices) <= _BUCKET_SIZE:
            return [indices]
        indices = indices[
            np.argsort(centres[indices, np.ptp(centres[indices], axis=0).argmax()], kind="stable")
        ]
        middle = _BUCKET_SIZE * -(-len(indices) // (2 * _BUCKET_SIZE))
        return sort_spatially(indices[:middle]) + sort_spatially(indices[middle:])

    centres = corners.mean(axis=1)
    corners = np.ascontiguousarray(corners[np.concatenate(sort_spatially(np.arange(len(corners))))])
    low, high, starts = corners.min(axis=1), corners.max(axis=1), np.arange(0, len(corners), _BUCKET_SIZE)
    bucket_bounds = np.stack([np.minimum.reduceat(low, starts), np.maximum.reduceat(high, starts)], axis=1)
    return TriangleIndex(corners, np.stack([low, high], axis=1), bucket_bounds)


@compile_host_function
def subtract_vectors(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@compile_host_function
def compute_dot_product(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@compile_host_function
def compute_cross_product(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@compile_host_function
def get_corners(triangles: Array, n: int) -> tuple[Vector, Vector, Vector]:
    return (
        (triangles[n, 0, 0], triangles[n, 0, 1], triangles[n, 0, 2]),
        (triangles[n, 1, 0], triangles[n, 1, 1], triangles[n, 1, 2]),
        (triangles[n, 2, 0], triangles[n, 2, 1], triangles[n, 2, 2]),
    )


@compile_host_function
def compute_unit_normal(triangles: Array, n: int) -> Vector:
    a, b, c = get_corners(triangles, n)
    normal = compute_cross_product(subtract_vectors(b, a), subtract_vectors(c, a))
    scale = 1 / max(np.sqrt(compute_dot_product(normal, normal)), 1e-300)
    return normal[0] * scale, normal[1] * scale, normal[2] * scale


@compile_host_function
def _overlaps_bounds(bounds: Array, n: int, low: Vector, high: Vector) -> bool:
    return (
        bounds[n, 0, 0] <= high[0] and bounds[n, 1, 0] >= low[0]
        and bounds[n, 0, 1] <= high[1] and bounds[n, 1, 1] >= low[1]
        and bounds[n, 0, 2] <= high[2] and bounds[n, 1, 2] >= low[2]
    )  # fmt: skip


@compile_host_function
def collect_triangles(
    index: TriangleIndex, cell_size: float, origin: Vector, low: Vector, high: Vector
) -> Array:
    """Return the triangles whose bounds overlap a box. The box and the result are in cells from `origin`."""
    margin = 1e-5
    low = (
        (origin[0] + low[0] - margin) * cell_size,
        (origin[1] + low[1] - margin) * cell_size,
        (origin[2] + low[2] - margin) * cell_size,
    )
    high = (
        (origin[0] + high[0] + margin) * cell_size,
        (origin[1] + high[1] + margin) * cell_size,
        (origin[2] + high[2] + margin) * cell_size,
    )
    selected = []
    for bucket in range(len(index.bucket_bounds)):
        if _overlaps_bounds(index.bucket_bounds, bucket, low, high):
            for n in range(bucket * _BUCKET_SIZE, min((bucket + 1) * _BUCKET_SIZE, len(index.corners))):
                if _overlaps_bounds(index.bounds, n, low, high):
                    selected.append(n)
    triangles = np.empty((len(selected), 3, 3))
    for row, n in enumerate(selected):
        for corner in range(3):
            for axis in range(3):
                triangles[row, corner, axis] = (
                    index.corners[n, corner, axis] / cell_size - origin[axis] + _TIE_BREAK[axis]
                )
    return triangles


@compile_host_function
def _is_separating_axis(direction: Vector, a: Vector, b: Vector, c: Vector, half_width: float) -> bool:
    radius = half_width * (abs(direction[0]) + abs(direction[1]) + abs(direction[2]))
    first, second, third = (
        compute_dot_product(direction, a),
        compute_dot_product(direction, b),
        compute_dot_product(direction, c),
    )
    return min(first, second, third) > radius or max(first, second, third) < -radius


@compile_host_function
def overlaps_cube(triangles: Array, n: int, centre: Vector, half_width: float) -> bool:
    """Test triangle `n` against a cube by the separating axis theorem."""
    a, b, c = get_corners(triangles, n)
    a, b, c = subtract_vectors(a, centre), subtract_vectors(b, centre), subtract_vectors(c, centre)
    edges = subtract_vectors(b, a), subtract_vectors(c, b), subtract_vectors(a, c)
    if _is_separating_axis(compute_cross_product(edges[0], edges[1]), a, b, c, half_width):
        return False
    for axis in ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0)):
        if _is_separating_axis(axis, a, b, c, half_width):
            return False
        for edge in edges:
            if _is_separating_axis(compute_cross_product(edge, axis), a, b, c, half_width):
                return False
    return True


@compile_host_function
def intersect_segment(triangles: Array, n: int, start: Vector, span: Vector) -> float:
    """Return the fraction of `span` at which a segment crosses triangle `n`, or -1 (Moller-Trumbore)."""
    a, b, c = get_corners(triangles, n)
    first_edge, second_edge, offset = (
        subtract_vectors(b, a),
        subtract_vectors(c, a),
        subtract_vectors(start, a),
    )
    normal = compute_cross_product(first_edge, second_edge)
    determinant, height = -compute_dot_product(span, normal), compute_dot_product(offset, normal)
    if not 0 < height * determinant < determinant * determinant:
        return -1.0
    swept = compute_cross_product(offset, span)
    u, v = (
        compute_dot_product(second_edge, swept) / determinant,
        -compute_dot_product(first_edge, swept) / determinant,
    )
    return height / determinant if u >= -1e-12 and v >= -1e-12 and u + v <= 1 + 1e-12 else -1.0


@compile_host_function
def is_visible(triangles: Array, start: Vector, end: Vector) -> bool:
    span = subtract_vectors(end, start)
    for n in range(len(triangles)):  # noqa: SIM110 (Numba has no generator expressions)
        if intersect_segment(triangles, n, start, span) >= 0:
            return False
    return True
