"""The wall records of blocks, computed when a block is first needed. `backends.layout` gives their format."""

from typing import NamedTuple

import numpy as np

from standoff.solvers.builtin.backends import Backend
from standoff.solvers.builtin.backends.cpu import compile_host_function
from standoff.solvers.builtin.backends.layout import (
    BLOCK_CELL_COUNT,
    BLOCK_WIDTH,
    CUT_LINE,
    CUT_PARENT,
    CUT_TAIL,
    FULL_FRACTION,
    GEOMETRY_FIELD_COUNT,
    LINE_COUNT,
    LINE_FLAGS_OFFSET,
    NO_PARENT,
    NORMAL_SCALE,
    OPEN_RECORD,
    OWN_PARENT,
    PADDED_WIDTH,
    PARENT_CODES_OFFSET,
    SOLID_RECORD,
    WALL_AREA_BIAS,
    WALL_AREAS_OFFSET,
    WALL_RECORD_SIZE,
    Array,
)
from standoff.solvers.builtin.mesh.block_keys import decode_key, get_parent_keys, look_up_values
from standoff.solvers.builtin.mesh.cut_geometry import (
    CENTRE_ANCHOR,
    IS_CUT,
    IS_OBLIQUE,
    IS_THIN,
    SAMPLE_COUNT,
    CellGeometry,
    collect_upstream_triangles,
    compute_cell_geometry,
    count_bits,
    get_anchor_point,
)
from standoff.solvers.builtin.mesh.triangles import (
    TriangleIndex,
    Vector,
    collect_triangles,
    compute_unit_normal,
    intersect_segment,
    is_visible,
    overlaps_cube,
)

# Parent codes in the order in which they are tried, for each child of a coarse cell: nearest first.
_NEIGHBOUR_OFFSETS = np.indices((3, 3, 3)).reshape(3, -1).T - 1
_CHILD_OFFSETS = np.indices((2, 2, 2)).reshape(3, -1).T / 2 - 0.25
_CODE_ORDER = np.linalg.norm(_NEIGHBOUR_OFFSETS - _CHILD_OFFSETS[:, None], axis=2).argsort(
    axis=1, kind="stable"
)


class WallRecords(NamedTuple):
    """Arrays indexed by record.

    `anchors` and `cell_flags` are those of `CellGeometry`, without the padding.
    """

    data: Array
    anchors: Array
    cell_flags: Array
    has_slip: Array


@compile_host_function
def get_volume(records: WallRecords, record: int, i: int, j: int, k: int) -> int:
    return records.data[record, GEOMETRY_FIELD_COUNT * LINE_COUNT * i + BLOCK_WIDTH * j + k]


@compile_host_function
def _is_prismatic(geometry: CellGeometry, i: int, j: int, k: int, face: int) -> bool:
    """Return whether a cell holds one oblique wall, which is parallel to the axis of `face`."""
    is_plain = geometry.flags[i, j, k] & (IS_OBLIQUE | IS_THIN) == IS_OBLIQUE
    return is_plain and geometry.masks[i, j, k, face] == geometry.masks[i, j, k, face ^ 1] != 0


@compile_host_function
def _compute_aperture(geometry: CellGeometry, i: int, j: int, k: int, face: int, is_on_ground: bool) -> int:
    """The result is even, so that a record holds half the difference of two apertures exactly."""
    step = 2 * (face & 1) - 1
    a, b, c = i + step * (face >> 1 == 0), j + step * (face >> 1 == 1), k + step * (face >> 1 == 2)
    mask, volume = geometry.masks[i, j, k, face], geometry.volumes[i, j, k]
    # An enlarged cell needs a face to match, or a shock that grazes the wall lags there and then overshoots.
    if _is_prismatic(geometry, i, j, k, face) and (is_on_ground or _is_prismatic(geometry, a, b, c, face)):
        return (volume if is_on_ground else min(volume, geometry.volumes[a, b, c])) + 1 & ~1
    if is_on_ground:
        return min(count_bits(mask) * FULL_FRACTION // SAMPLE_COUNT, volume + 1 & ~1)
    if volume == 0 or geometry.volumes[a, b, c] == 0:
        return 0
    count = count_bits(mask & geometry.masks[a, b, c, face ^ 1])
    count = min(
        count, np.int64(geometry.throats[i, j, k, face]), np.int64(geometry.throats[a, b, c, face ^ 1])
    )
    # The bound holds for any plane wall. In a crease it keeps the slip flux stable.
    return min(int(count) * FULL_FRACTION // SAMPLE_COUNT, max(volume, geometry.volumes[a, b, c]) + 1 & ~1)


@compile_host_function
def _write_fractions(geometry: CellGeometry, records: WallRecords, record: int, touches_ground: bool) -> None:
    data, apertures, wall_areas = records.data[record], np.empty(6, np.int64), np.empty(3, np.int64)
    for i, j, k in np.ndindex(BLOCK_WIDTH, BLOCK_WIDTH, BLOCK_WIDTH):
        volume, flags = geometry.volumes[i + 1, j + 1, k + 1], geometry.flags[i + 1, j + 1, k + 1]
        for face in range(6):
            is_on_ground = touches_ground and k == 0 and face == 4
            apertures[face] = _compute_aperture(geometry, i + 1, j + 1, k + 1, face, is_on_ground)
            if apertures[face] < FULL_FRACTION and not geometry.flags[i + 1, j + 1, k + 1]:
                # The cell holds no surface, but its neighbour has dropped a fragment beside it.
                step = 2 * (face & 1) - 1
                a, b, c = (
                    i + step * (face >> 1 == 0),
                    j + step * (face >> 1 == 1),
                    k + step * (face >> 1 == 2),
                )
                flags |= IS_CUT | geometry.flags[a + 1, b + 1, c + 1] & IS_OBLIQUE
        records.cell_flags[record, i, j, k] = flags
        records.anchors[record, i, j, k] = geometry.anchors[i + 1, j + 1, k + 1]
        for axis in range(3):
            wall_areas[axis] = apertures[2 * axis + 1] - apertures[2 * axis] if flags & IS_OBLIQUE else 0
        wall_area = np.sqrt(wall_areas[0] ** 2 + wall_areas[1] ** 2 + wall_areas[2] ** 2)
        for axis in range(3):
            along, lane = (i, 8 * j + k) if axis == 0 else (j, 8 * i + k) if axis == 1 else (k, 8 * i + j)
            low, high = apertures[2 * axis], apertures[2 * axis + 1]
            index = (axis * BLOCK_WIDTH + along) * GEOMETRY_FIELD_COUNT * LINE_COUNT + lane
            data[index], data[index + LINE_COUNT], data[index + 2 * LINE_COUNT] = volume, low, high
            for component in range(3):
                normal = (
                    wall_areas[(axis + component) % 3] / wall_area if wall_area else 1.0 * (component == 0)
                )
                data[index + (3 + component) * LINE_COUNT] = round(NORMAL_SCALE * (1 + normal))
            if min(volume, low, high) < FULL_FRACTION or wall_area:
                index = LINE_FLAGS_OFFSET + axis * LINE_COUNT + lane
                data[index] = max(data[index], CUT_TAIL if along >= BLOCK_WIDTH - 3 else CUT_LINE)
            data[WALL_AREAS_OFFSET + axis * BLOCK_CELL_COUNT + 64 * i + 8 * j + k] = (
                WALL_AREA_BIAS + wall_areas[axis] // 2
            )
        records.has_slip[record] |= wall_area > 0


@compile_host_function
def _write_parent_codes(
    geometry: CellGeometry,
    triangles: Array,
    records: WallRecords,
    record: int,
    key: int,
    parent_records: Array,
) -> None:
    block = decode_key(key)
    # The index of the first coarse cell under the block, within the 2 x 2 x 2 parent blocks.
    first_i, first_j, first_k = 8 - 4 * (block[0] & 1), 8 - 4 * (block[1] & 1), 8 - 4 * (block[2] & 1)
    for i, j, k in np.ndindex(PADDED_WIDTH, PADDED_WIDTH, PADDED_WIDTH):
        result, is_parent_cut = NO_PARENT, True
        child = 4 * (~i & 1) + 2 * (~j & 1) + (~k & 1)
        for code in _CODE_ORDER[child, : 27 * (geometry.volumes[i, j, k] > 0)]:
            di, dj, dk = (
                ((i - 1) >> 1) + code // 9 - 1,
                ((j - 1) >> 1) + code // 3 % 3 - 1,
                ((k - 1) >> 1) + code % 3 - 1,
            )
            a, b, c = first_i + di, first_j + dj, first_k + dk
            parent = parent_records[4 * (a >> 3) + 2 * (b >> 3) + (c >> 3)]
            if parent < 0 or get_volume(records, parent, a & 7, b & 7, c & 7) == 0:
                continue
            flags = records.cell_flags[parent, a & 7, b & 7, c & 7]
            is_connected = code == OWN_PARENT and not flags & IS_THIN
            if not is_connected:
                x, y, z = get_anchor_point(records.anchors[parent, a & 7, b & 7, c & 7], di, dj, dk)
                is_connected = is_visible(
                    triangles,
                    get_anchor_point(geometry.anchors[i, j, k], i, j, k),
                    (2 * x + 1, 2 * y + 1, 2 * z + 1),
                )
            if is_connected:
                result, is_parent_cut = code, flags != 0
                break
        index = PARENT_CODES_OFFSET + (i * PADDED_WIDTH + j) * PADDED_WIDTH + k
        records.data[record, index] = result + CUT_PARENT * is_parent_cut


@compile_host_function
def _is_inside_solid(index: TriangleIndex, cell_size: float, origin: Vector) -> bool:
    """Test a point near `origin` by the winding number along a vertical ray."""
    triangles = collect_upstream_triangles(index, cell_size, origin, 2, 1.0)
    start, winding = (0.2**0.5, 0.3**0.5, 0.5), 0
    for n in range(len(triangles)):
        length = 2 - min(triangles[n, 0, 2], triangles[n, 1, 2], triangles[n, 2, 2])
        if intersect_segment(triangles, n, start, (0.0, 0.0, -length)) >= 0:
            winding += 1 if compute_unit_normal(triangles, n)[2] < 0 else -1
    return winding > 0


@compile_host_function
def _compute_records(
    index: TriangleIndex,
    cell_size: float,
    has_ground: bool,
    keys: Array,
    parent_records: Array,
    records: WallRecords,
    count: int,
) -> tuple[Array, int]:
    """Append records after the first `count`. Return each block's record, and the new count."""
    result = np.empty(len(keys), np.int32)
    for n, key in enumerate(keys):
        i, j, k = decode_key(key)
        origin = 8.0 * i - 1, 8.0 * j - 1, 8.0 * k - 1
        # A line to a coarse cell's anchor can reach three cells beyond the padding.
        triangles = collect_triangles(index, cell_size, origin, (-3.0, -3.0, -3.0), (13.0, 13.0, 13.0))
        is_cut = False
        for triangle in range(len(triangles)):
            is_footprint = (
                has_ground
                and max(triangles[triangle, 0, 2], triangles[triangle, 1, 2], triangles[triangle, 2, 2])
                < -origin[2]
            )
            is_cut = is_cut or (not is_footprint and overlaps_cube(triangles, triangle, (5.0, 5.0, 5.0), 6.0))
        if not is_cut:
            is_solid = _is_inside_solid(index, cell_size, (origin[0] + 4, origin[1] + 4, origin[2] + 4))
            result[n] = SOLID_RECORD if is_solid else OPEN_RECORD
            continue
        geometry = compute_cell_geometry(index, cell_size, origin, triangles)
        if geometry.volumes[1:-1, 1:-1, 1:-1].max() == 0:
            result[n] = SOLID_RECORD
            continue
        _write_fractions(geometry, records, count, has_ground and k == 0)
        _write_parent_codes(geometry, triangles, records, count, key, parent_records[8 * n : 8 * n + 8])
        result[n], count = count, count + 1
    return result, count


def _allocate_records(capacity: int) -> WallRecords:
    shape = (capacity, BLOCK_WIDTH, BLOCK_WIDTH, BLOCK_WIDTH)
    data = np.zeros((capacity, WALL_RECORD_SIZE), np.uint8)
    return WallRecords(data, np.zeros(shape, np.uint16), np.zeros(shape, np.uint8), np.zeros(capacity, bool))


class WallStore:
    """The records of all levels. `triangles` is None in a free field."""

    def __init__(
        self, backend: Backend, triangles: TriangleIndex | None, base_cell_size: float, has_ground: bool
    ) -> None:
        self.triangles, self._backend = triangles, backend
        self._base_cell_size, self._has_ground = base_cell_size, has_ground
        self.records, self._count = _allocate_records(2), 2
        open_fields = np.array([FULL_FRACTION] * 3 + [2 * NORMAL_SCALE, NORMAL_SCALE, NORMAL_SCALE])
        self.records.data[OPEN_RECORD, :LINE_FLAGS_OFFSET].reshape(-1, GEOMETRY_FIELD_COUNT, LINE_COUNT)[
            :
        ] = open_fields[:, None]
        self.records.data[SOLID_RECORD, PARENT_CODES_OFFSET:] = NO_PARENT
        self.records.anchors[:] = CENTRE_ANCHOR
        self.device_data = backend.copy_to_device(self.records.data)
        self._known: dict[int, tuple[Array, Array]] = {}  # by level: sorted keys, and their records

    @property
    def byte_count(self) -> int:
        return self._count * sum(array[0].nbytes for array in self.records)

    def get_records(self, level: int, keys: Array) -> Array:
        """Return the record of each block, computing those that are new. A key of -1 gives -1."""
        if self.triangles is None or level < 0:
            return np.where(keys < 0, -1, OPEN_RECORD).astype(np.int32)
        known = self._known.setdefault(level, (np.empty(0, np.int64), np.empty(0, np.int32)))
        new_keys = np.unique(keys[(look_up_values(*known, keys) < 0) & (keys >= 0)])
        if len(new_keys):
            parents = self.get_records(level - 1, get_parent_keys(new_keys, 3, False, self._has_ground))
            positions = np.searchsorted(known[0], new_keys)
            new_records = self._append_records(level, new_keys, parents)
            known = self._known[level] = (
                np.insert(known[0], positions, new_keys),
                np.insert(known[1], positions, new_records),
            )
        return look_up_values(*known, keys)

    def _append_records(self, level: int, keys: Array, parent_records: Array) -> Array:
        first_stale = self._count
        if self._count + len(keys) > len(self.records.data):
            old, self.records = self.records, _allocate_records(2 * self._count + len(keys))
            for source, target in zip(old, self.records, strict=True):
                target[: self._count] = source[: self._count]
            self.device_data = self._backend.copy_to_device(self.records.data)
        cell_size = self._base_cell_size / 2**level
        result, self._count = _compute_records(
            self.triangles, cell_size, self._has_ground, keys, parent_records, self.records, self._count
        )
        new_data = self.records.data[first_stale : self._count].ravel()
        self._backend.copy_array(new_data, self.device_data, first_stale * WALL_RECORD_SIZE)
        return result
