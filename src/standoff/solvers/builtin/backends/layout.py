"""The memory layout that all back ends share, and scalar access to it.

A block has 8 x 8 x 8 cells, or one plane of 8 x 8 in a symmetric frame. A pool is a flat float32 array
indexed by (slot, i, variable, j, k). A sweep advances the 64 lines of a block; line number `lane` is 8 times
the first transverse index plus the second. A SIMD back end substitutes vector versions of the access
functions.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from standoff.solvers.builtin.numerics.elementwise import Real
from standoff.solvers.builtin.numerics.state import Conserved

Array = NDArray[Any]

BLOCK_WIDTH = 8
LINE_COUNT = BLOCK_WIDTH**2
BLOCK_CELL_COUNT = BLOCK_WIDTH**3
VARIABLE_COUNT = len(Conserved._fields)
PLANE_SIZE = VARIABLE_COUNT * LINE_COUNT
BLOCK_SIZE = BLOCK_WIDTH * PLANE_SIZE

# Per block: fluxes at faces 0 and 4 of each axis, where a finer block can end; and the second difference of
# pressure along each axis.
FACE_FLUX_SIZE = 3 * 2 * PLANE_SIZE
CURVATURE_SIZE = 3 * BLOCK_CELL_COUNT

# The byte record of a block's wall geometry. Its sections, in order:
#   fractions     (axis, cell along it, field, lane). The fields are the volume and the low and high aperture,
#                 times FULL_FRACTION; then the unit normal's u, v and w, plus 1, times NORMAL_SCALE
#   line flags    (axis, lane): OPEN_LINE, CUT_LINE, or CUT_TAIL if one of the last three cells is cut
#   wall areas    (axis, i, j, k): on oblique walls, half the high less the low aperture, plus WALL_AREA_BIAS
#   parent codes  (i, j, k) from -1 to 8: which of the 27 coarse cells around the parent is on the same side
#                 of every wall, or NO_PARENT; plus CUT_PARENT if that cell is cut
FULL_FRACTION = 128
OPEN_LINE, CUT_LINE, CUT_TAIL = 0, 1, 2
GEOMETRY_FIELD_COUNT, NORMAL_SCALE, WALL_AREA_BIAS = 6, 127, 64
OWN_PARENT, NO_PARENT, CUT_PARENT = 13, 27, 32
PADDED_WIDTH = BLOCK_WIDTH + 2
LINE_FLAGS_OFFSET = 3 * GEOMETRY_FIELD_COUNT * BLOCK_CELL_COUNT
WALL_AREAS_OFFSET = LINE_FLAGS_OFFSET + 3 * LINE_COUNT
PARENT_CODES_OFFSET = WALL_AREAS_OFFSET + 3 * BLOCK_CELL_COUNT
WALL_RECORD_SIZE = PARENT_CODES_OFFSET + 1024
OPEN_RECORD, SOLID_RECORD = 0, 1

# Columns of a level's block table. The eight parent slots are those of the 2 x 2 x 2 coarse blocks nearest
# the block.
SLOT, WALL_RECORD, SLIP_SLOT, COORDINATES, PARENT_SLOTS, BLOCK_COLUMN_COUNT = 0, 1, 2, 3, 6, 14
# Columns of a run table: the run's first row in the block table, and its first cell's coordinate along the
# axis.
FIRST_ROW, FIRST_CELL = 0, 1

# Overridden by a SIMD back end: lines per call, cells per pass of the sweep, and whether planes are
# transposed so that the lanes of a sweep along k are contiguous.
LANE_COUNT = 1
CHUNK_LENGTH = 1
TRANSPOSES_PLANES = False


def convert_to_index(value: int) -> int:
    """The CPU substitutes an unsigned conversion, which removes Numba's handling of negative indices."""
    return value


def load_element(array: Array, index: int) -> Any:
    """Load one value for all lanes."""
    return array[convert_to_index(index)]


def load_lanes(array: Array, index: int) -> Real:
    return load_element(array, index)


def store_lanes(array: Array, index: int, value: Real) -> None:
    array[convert_to_index(index)] = value


def load_rows(array: Array, index: int, row_stride: int) -> Real:
    """Load lanes whose rows of 8 are `row_stride` apart."""
    return load_lanes(array, index)


def store_rows(array: Array, index: int, row_stride: int, value: Real) -> None:
    store_lanes(array, index, value)


def load_bytes(array: Array, index: int) -> Real:
    return convert_to_float(array[index])


def convert_to_float(value: int) -> Real:
    """Every back end substitutes its float32 conversion, since Python's `float` compiles to float64."""
    return float(value)


def gather_lanes(array: Array, offset: int, addresses: Array, index: int, default: Real) -> Real:
    """Load `array[offset + address]` for each lane's address, or `default` where that is negative."""
    return default if addresses[index] < 0 else array[offset + addresses[index]]


def prefetch_line(array: Array, index: int) -> None:
    """Hint that a cache line is about to be read."""


def transpose_tile(array: Array, index: int) -> None:
    """Transpose 8 x 8 values in place. Called only if `TRANSPOSES_PLANES`."""


def allocate_scratch(size: int, dtype: Any) -> Array:
    """Return `size` values per lane that are private to the caller.

    A compiled back end takes them from the stack.
    """
    return np.empty(size, dtype)


def accumulate_maximum(array: Array, index: int, value: Real) -> None:
    """Raise an element of `array` to the largest lane of `value`, without a race between lanes."""
    array[index] = max(array[index], value)


def get_block_entry(blocks: Array, row: int, column: int) -> int:
    return load_element(blocks, row * BLOCK_COLUMN_COUNT + column)


def get_run_entry(runs: Array, run: int, column: int) -> int:
    return load_element(runs, 2 * run + column)


def get_cell_offset(i: int, j: int, k: int) -> int:
    return i * PLANE_SIZE + j * BLOCK_WIDTH + k


def load_state(array: Array, index: int, row_stride: int, axis: int) -> Conserved:
    """Load from a pool, with the momentum along `axis` as component `u`."""
    return Conserved(
        load_rows(array, index, row_stride),
        load_rows(array, index + LINE_COUNT * (1 + axis), row_stride),
        load_rows(array, index + LINE_COUNT * (1 + (axis + 1) % 3), row_stride),
        load_rows(array, index + LINE_COUNT * (1 + (axis + 2) % 3), row_stride),
        load_rows(array, index + LINE_COUNT * 4, row_stride),
        load_rows(array, index + LINE_COUNT * 5, row_stride),
    )


def store_state(array: Array, index: int, row_stride: int, axis: int, state: Any) -> None:
    store_rows(array, index, row_stride, state[0])
    store_rows(array, index + LINE_COUNT * (1 + axis), row_stride, state[1])
    store_rows(array, index + LINE_COUNT * (1 + (axis + 1) % 3), row_stride, state[2])
    store_rows(array, index + LINE_COUNT * (1 + (axis + 2) % 3), row_stride, state[3])
    store_rows(array, index + LINE_COUNT * 4, row_stride, state[4])
    store_rows(array, index + LINE_COUNT * 5, row_stride, state[5])
