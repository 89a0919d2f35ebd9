"""Boxes, cylinders and prisms as solids, and helpers for any solid."""

import math
from collections.abc import Sequence

import numpy as np
from manifold3d import Manifold, Mesh64, OpType, triangulate
from numpy.typing import ArrayLike

from standoff.config.structure import Box, Cylinder
from standoff.geometry.box_tree import Floats

CHORD_TOLERANCE_M = 0.01  # The largest distance between a facet and the curved surface that it represents.


def build_box(box: Box) -> Manifold:
    # From the corners as written, so that boxes which share a face share it exactly.
    corners = np.stack(np.meshgrid(*zip(box.min, box.max, strict=True)), axis=-1).reshape(-1, 3)
    solid = Manifold.hull_points(corners)
    if not any(box.rotate_deg):
        return solid
    centre = corners.mean(axis=0)
    return solid.translate(-centre).rotate(box.rotate_deg).translate(centre)


def build_cylinder(cylinder: Cylinder) -> Manifold:
    min_facet_count = math.pi * math.sqrt(cylinder.radius / (2 * CHORD_TOLERANCE_M))
    # A multiple of 12 keeps the mirror symmetries, and the same shape under rotations of 30 degrees.
    facet_count = min(360, max(48, 12 * math.ceil(min_facet_count / 12)))
    axis = np.subtract(cylinder.end, cylinder.start)
    direction = axis / np.linalg.norm(axis)
    radial = (
        np.cross([0, 0, 1], direction) if np.hypot(*direction[:2]) > 1e-9 else np.cross([0, 1, 0], direction)
    )
    radial /= np.linalg.norm(radial)
    frame = np.column_stack([radial, np.cross(direction, radial), axis, cylinder.start])
    return Manifold.cylinder(1.0, cylinder.radius, cylinder.radius, facet_count).transform(frame)


def build_prism(footprint: ArrayLike, heights: tuple[float, float]) -> Manifold:
    import shapely

    # Built from the coordinates as written, which `Manifold.extrude` would round.
    polygon = shapely.orient_polygons(shapely.remove_repeated_points(shapely.Polygon(footprint)))
    outline = shapely.get_coordinates(polygon)[:-1]
    count, cap = len(outline), np.asarray(triangulate([outline]), dtype=np.int64)
    vertices = np.vstack([np.column_stack([outline, np.full(count, z)]) for z in heights])
    start, end = np.arange(count), np.roll(np.arange(count), -1)
    walls = [np.column_stack([start, end, end + count]), np.column_stack([start, end + count, start + count])]
    return Manifold(Mesh64(vertices, np.vstack([cap[:, ::-1], cap + count, *walls]).astype(np.uint64)))


def compute_union(solids: Sequence[Manifold]) -> Manifold:
    return Manifold.batch_boolean(list(solids), OpType.Add)


def format_point(point: Floats) -> str:
    return ", ".join(f"{value:.12g}" for value in np.round(point, 4) + 0.0)
