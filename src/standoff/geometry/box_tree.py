"""A bounding-box hierarchy over triangles, searched for many queries at once."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

BRANCHING_FACTOR = 4
MAX_PAIRS = 1 << 14  # Bounds the memory of a search, and keeps it in the cache.
PADDING_M = 1e-7


class BoxTree:
    """A complete tree: node n has children from BRANCHING_FACTOR * n. A leaf holds at most one triangle."""

    def __init__(self, triangles: Floats) -> None:
        depth = max(1, int(np.ceil(np.log(len(triangles)) / np.log(BRANCHING_FACTOR) - 1e-9)))
        low, high = triangles.min(axis=1) - PADDING_M, triangles.max(axis=1) + PADDING_M
        self._leaf_triangles = _assign_leaves(np.hstack([low, high]), BRANCHING_FACTOR**depth)
        # An empty leaf's box is NaN, which no query intersects.
        boxes = np.where(
            self._leaf_triangles >= 0, np.stack([low.T, high.T])[:, :, self._leaf_triangles], np.nan
        )
        self._levels: list[Floats] = []
        for _ in range(depth):
            children = boxes.reshape(2, 3, -1, BRANCHING_FACTOR)
            self._levels.insert(0, np.ascontiguousarray(children.transpose(0, 1, 3, 2)))
            boxes = np.stack([np.fmin.reduce(children[0], axis=-1), np.fmax.reduce(children[1], axis=-1)])

    def query_segments(self, starts: Floats, spans: Floats) -> Iterator[tuple[Indices, Indices]]:
        """Batches of (segment, triangle) pairs in which the segment meets the triangle's box."""
        origins = np.ascontiguousarray(starts.T)
        inverse = np.ascontiguousarray(1 / np.where(np.abs(spans) < 1e-30, 1e-30, spans).T)

        def intersects_boxes(query: Indices, boxes: Floats) -> NDArray[np.bool_]:
            boxes -= origins.take(query, axis=1)[:, None]
            boxes *= inverse.take(query, axis=1)[:, None]
            enter = np.minimum(boxes[0], boxes[1]).max(axis=0, initial=0.0)
            return enter <= np.maximum(boxes[0], boxes[1]).min(axis=0, initial=1.0)

        return self._traverse_tree(len(starts), intersects_boxes)

    def query_points(self, points: Floats, radius: float) -> Iterator[tuple[Indices, Indices]]:
        """Batches of (point, triangle) pairs in which the point is near the triangle's box."""
        centres = np.ascontiguousarray(points.T)

        def intersects_boxes(query: Indices, boxes: Floats) -> NDArray[np.bool_]:
            boxes -= centres.take(query, axis=1)[:, None]
            return np.maximum(boxes[0], -boxes[1]).max(axis=0) <= radius

        return self._traverse_tree(len(points), intersects_boxes)

    def _traverse_tree(
        self, count: int, intersects_boxes: Callable[[Indices, Floats], NDArray[np.bool_]]
    ) -> Iterator[tuple[Indices, Indices]]:
        pending = [(0, np.arange(count), np.zeros(count, dtype=np.intp))]
        while pending:
            level, query, node = pending.pop()
            if len(query) > MAX_PAIRS:
                pending.append((level, query[MAX_PAIRS:], node[MAX_PAIRS:]))
                query, node = query[:MAX_PAIRS], node[:MAX_PAIRS]
            if level == len(self._levels):
                yield query, self._leaf_triangles[node]
            elif len(query):
                child, pair = np.nonzero(intersects_boxes(query, self._levels[level].take(node, axis=-1)))
                pending.append((level + 1, query[pair], node[pair] * BRANCHING_FACTOR + child))


def _assign_leaves(boxes: Floats, leaf_count: int) -> Indices:
    """Halve each group at the median of the box face that varies most. Empty leaves hold -1."""
    count = len(boxes)
    order = np.arange(count)
    leaf = order * leaf_count // count
    width = leaf_count
    while width > 1:
        _, first, group = np.unique(leaf // width, return_index=True, return_inverse=True)
        ordered = boxes[order]
        extent = np.maximum.reduceat(ordered, first) - np.minimum.reduceat(ordered, first)
        order = order[np.lexsort((ordered[np.arange(count), extent.argmax(axis=1)[group]], group))]
        width //= 2
    leaf_triangles = np.full(leaf_count, -1)
    leaf_triangles[leaf] = order
    return leaf_triangles
