"""Interpolation stencils of probes. A probe reads only the cells on its own side of every wall."""

import numpy as np

from standoff.solvers.builtin.backends.cpu import compile_host_function
from standoff.solvers.builtin.backends.layout import BLOCK_SIZE, BLOCK_WIDTH, PLANE_SIZE, Array
from standoff.solvers.builtin.mesh.block_keys import encode_keys
from standoff.solvers.builtin.mesh.cut_geometry import get_anchor_point
from standoff.solvers.builtin.mesh.level import Level
from standoff.solvers.builtin.mesh.triangles import TriangleIndex, collect_triangles, is_visible
from standoff.solvers.builtin.mesh.walls import WallRecords, get_volume

_CORNERS = np.indices((2, 2, 2)).reshape(3, -1).T
# In cells along the normal. The second is for a point in a crevice, which sees no cell around it.
_NORMAL_OFFSETS = (0.0, 0.8)


@compile_host_function
def _compute_visible_volumes(
    index: TriangleIndex,
    cell_size: float,
    records: WallRecords,
    ray_origins: Array,
    cells: Array,
    cell_records: Array,
) -> Array:
    """Return the volume of each of `cells[point, corner]`, or zero if a wall hides it from the point."""
    volumes = np.zeros(cell_records.shape)
    for point in range(len(ray_origins)):
        x, y, z = cells[point, 0, 0], cells[point, 0, 1], cells[point, 0, 2]
        triangles = collect_triangles(
            index, cell_size, (float(x), float(y), float(z)), (-1.0, -1.0, -1.0), (3.0, 3.0, 3.0)
        )
        ray_origin = ray_origins[point, 0] - x, ray_origins[point, 1] - y, ray_origins[point, 2] - z
        for corner in range(8):
            i, j, k, record = (
                cells[point, corner, 0],
                cells[point, corner, 1],
                cells[point, corner, 2],
                cell_records[point, corner],
            )
            anchor = get_anchor_point(records.anchors[record, i & 7, j & 7, k & 7], i - x, j - y, k - z)
            if is_visible(triangles, ray_origin, anchor):
                volumes[point, corner] = get_volume(records, record, i & 7, j & 7, k & 7)
    return volumes


class LevelStencils:
    """The stencils of some points on one level. `indices` omits the points that see no cell there."""

    def __init__(self, level: Level, indices: Array, points: Array, normals: Array) -> None:
        """`points` and `normals` are in the grid's frame, and `indices` selects from them."""
        self._level = level
        walls, has_ground = level.context.walls, level.context.frame.has_ground
        positions, normals = points[indices] / level.cell_size, normals[indices]
        cells, weights = np.zeros((len(indices), 8, 3), np.int64), np.zeros((len(indices), 8))
        for offset in _NORMAL_OFFSETS:
            rows = np.flatnonzero(weights.sum(axis=1) == 0)
            centred = positions[rows] + offset * normals[rows] - 0.5
            fractions = (centred - np.floor(centred))[:, None]
            cells[rows] = np.floor(centred)[:, None] + _CORNERS
            if has_ground:
                cells[..., 2] = np.maximum(cells[..., 2], 0)
            weights[rows] = np.where(_CORNERS, fractions, 1 - fractions).prod(axis=2) + 1e-6
            if walls.triangles is not None:
                ray_origins = positions[rows] + 1e-3 * (normals[rows] + (0, 0, 0.1 * has_ground))
                records = walls.get_records(
                    level.index, encode_keys(cells[rows].reshape(-1, 3) // BLOCK_WIDTH)
                )
                weights[rows] *= _compute_visible_volumes(
                    walls.triangles,
                    level.cell_size,
                    walls.records,
                    ray_origins,
                    cells[rows],
                    records.reshape(-1, 8),
                )
        has_visible_cell = weights.sum(axis=1) > 0
        cells, weights = cells[has_visible_cell], weights[has_visible_cell]
        # A hidden corner repeats the main one, so that its block need not exist.
        cells = np.where(
            weights[..., None] > 0, cells, cells[np.arange(len(cells)), weights.argmax(axis=1), None]
        )
        self.indices = indices[has_visible_cell]
        self._weights = (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
        self._offsets = cells % BLOCK_WIDTH @ (PLANE_SIZE, BLOCK_WIDTH, 1)
        self._keys, self._key_indices = np.unique(
            encode_keys(cells.reshape(-1, 3) // BLOCK_WIDTH), return_inverse=True
        )

    def locate_covered_points(self) -> tuple[Array, Array, Array]:
        """Return the indices, pool addresses and weights of the points whose cells all exist now."""
        slots = self._level.find_slots(self._keys)[self._key_indices].reshape(-1, 8)
        is_covered = slots.min(axis=1, initial=0) >= 0
        addresses = slots[is_covered].astype(np.int64) * BLOCK_SIZE + self._offsets[is_covered]
        return self.indices[is_covered], addresses, self._weights[is_covered]
