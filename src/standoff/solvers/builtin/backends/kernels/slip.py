"""The tangential flow on oblique walls, which all sweeps of a step share."""

from typing import NamedTuple

from standoff.solvers.builtin.backends.layout import (
    BLOCK_CELL_COUNT,
    BLOCK_SIZE,
    BLOCK_WIDTH,
    PLANE_SIZE,
    SLIP_SLOT,
    SLOT,
    WALL_AREA_BIAS,
    WALL_AREAS_OFFSET,
    WALL_RECORD,
    WALL_RECORD_SIZE,
    Array,
    convert_to_float,
    get_block_entry,
    load_bytes,
    load_state,
    store_state,
)
from standoff.solvers.builtin.numerics.cut_cells import (
    compute_slip_state,
)
from standoff.solvers.builtin.numerics.equation_of_state import JwlCoefficients, compute_primitive


class SlipUpdate(NamedTuple):
    """The arguments of `freeze_slip_states`. `blocks` is the table of the blocks with oblique walls."""

    state: Array
    slip: Array
    walls: Array
    blocks: Array
    jwl: JwlCoefficients


def freeze_slip_states(row: int, cell: int, update: SlipUpdate) -> None:
    """Store the tangential flow at the start of a step, for the cells from number `cell` of one block."""
    offset = (cell >> 6) * PLANE_SIZE + (cell & 63)
    address = get_block_entry(update.blocks, row, WALL_RECORD) * WALL_RECORD_SIZE + WALL_AREAS_OFFSET + cell
    bias = convert_to_float(WALL_AREA_BIAS)
    conserved = load_state(
        update.state, get_block_entry(update.blocks, row, SLOT) * BLOCK_SIZE + offset, BLOCK_WIDTH, 0
    )
    slip = compute_slip_state(
        compute_primitive(conserved, update.jwl),
        load_bytes(update.walls, address) - bias,
        load_bytes(update.walls, address + BLOCK_CELL_COUNT) - bias,
        load_bytes(update.walls, address + 2 * BLOCK_CELL_COUNT) - bias,
    )
    store_state(
        update.slip,
        get_block_entry(update.blocks, row, SLIP_SLOT) * BLOCK_SIZE + offset,
        BLOCK_WIDTH,
        0,
        slip,
    )
