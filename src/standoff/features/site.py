"""The points at which loads are evaluated, and their rows in the table of acoustic gains."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from standoff.features.gains import Floats, Gains

NEIGHBOUR_COUNT = 4
PAIR_BATCH_SIZE = 2_000_000


@dataclass(frozen=True, eq=False)
class Site:
    """`gains` is None in a free field, and for inputs that don't use it.

    Each point is a sum of that table's `rows`, weighted by `row_weights`. Both are shaped (point, neighbour).
    `edges`, shaped (point, 2, xyz), spans the panel that is centred on each point, and is 0 at a probe.
    """

    points: Floats
    normals: Floats
    ground: bool
    centre: Floats
    gains: Gains | None
    rows: NDArray[np.intp]
    row_weights: Floats
    edges: Floats

    @classmethod
    def from_table(
        cls,
        points: Floats,
        normals: Floats,
        ground: bool,
        centre: Floats,
        gains: Gains | None,
        edges: Floats | None = None,
    ) -> Self:
        """The table's own points, in its order."""
        rows = np.arange(len(points))[:, None]
        edges = np.zeros((len(points), 2, 3)) if edges is None else edges
        return cls(points, normals, ground, centre, gains, rows, np.ones(rows.shape, np.float32), edges)

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, indices: NDArray[np.intp] | slice) -> Self:
        parts = {
            name: getattr(self, name)[indices]
            for name in ("points", "normals", "rows", "row_weights", "edges")
        }
        return replace(self, **parts)

    def interpolate_points(self, points: Floats, normals: Floats) -> tuple[Self, Floats]:
        """A site for `points`, interpolated from neighbours with similar normals, and their distances."""
        # Counting the normal as distance keeps a point from interpolating across a corner or a thin wall.
        normal_weight = 0.15 * np.linalg.norm(np.ptp(self.points, axis=0))
        tabulated_points = np.hstack([self.points - self.centre, normal_weight * self.normals])
        query_points = np.hstack([points - self.centre, normal_weight * normals])
        neighbour_count = min(NEIGHBOUR_COUNT, len(tabulated_points))
        batches = []
        for batch in np.array_split(query_points, 1 + len(points) * len(self) // PAIR_BATCH_SIZE):
            scores = (tabulated_points**2).sum(axis=1) - 2 * batch @ tabulated_points.T
            batches.append(np.argpartition(scores, neighbour_count - 1, axis=1)[:, :neighbour_count].copy())
        nearest = np.concatenate(batches)
        distances = np.linalg.norm(tabulated_points[nearest] - query_points[:, None], axis=2)
        weights = 1 / np.maximum(distances, 1e-9) ** 3
        weights = (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
        site = replace(
            self,
            points=points,
            normals=normals,
            rows=self.rows[nearest, 0],
            row_weights=weights,
            edges=np.zeros((len(points), 2, 3)),
        )
        return site, distances.min(axis=1)
