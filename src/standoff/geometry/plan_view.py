"""Projections of a structure's faces onto the ground plane."""

from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from standoff.geometry.box_tree import Floats, Indices


def project_triangles(triangles: Floats, low: float, high: float) -> tuple[NDArray[Any], Indices]:
    """Return the plan shape of each triangle's part between the heights `low` and `high`, and its index."""
    starts, spans = triangles, np.roll(triangles, -1, axis=1) - triangles
    heights, rises = starts[..., 2], spans[..., 2]
    is_crossing = (np.minimum(heights, heights + rises) <= high) & (
        np.maximum(heights, heights + rises) >= low
    )
    triangle, edge = np.nonzero(is_crossing)
    starts, spans = starts[triangle, edge], spans[triangle, edge]
    # Clip each edge to the slab. A horizontal edge is kept whole.
    is_level = spans[:, 2:] == 0
    fractions = ((low, high) - starts[:, 2:]) / np.where(is_level, 1, spans[:, 2:])
    fractions = np.where(is_level, (0, 1), fractions.clip(0, 1))
    ends = starts[:, None, :2] + fractions[..., None] * spans[:, None, :2]
    indices, groups = np.unique(triangle, return_inverse=True)
    if not len(indices):
        return np.empty(0, object), indices
    return shapely.convex_hull(shapely.multipoints(ends.reshape(-1, 2), indices=groups.repeat(2))), indices


def build_footprint(triangles: Floats) -> shapely.Geometry:
    """Return the overlapping plan shapes of `triangles` as one collection, for distance queries."""
    return shapely.geometrycollections(shapely.convex_hull(shapely.multipoints(triangles[..., :2])))
