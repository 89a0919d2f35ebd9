"""Transfers between a level and its parent: prolongation, restriction, ghost cells and refluxing."""

from typing import NamedTuple

from standoff.physics.materials import AIR_GAMMA
from standoff.solvers.builtin.backends.layout import (
    BLOCK_WIDTH,
    COORDINATES,
    CURVATURE_SIZE,
    CUT_PARENT,
    FACE_FLUX_SIZE,
    FIRST_ROW,
    GEOMETRY_FIELD_COUNT,
    LINE_COUNT,
    NO_PARENT,
    OPEN_RECORD,
    OWN_PARENT,
    PADDED_WIDTH,
    PARENT_CODES_OFFSET,
    PARENT_SLOTS,
    PLANE_SIZE,
    SLOT,
    WALL_RECORD,
    WALL_RECORD_SIZE,
    Array,
    accumulate_maximum,
    convert_to_float,
    get_block_entry,
    get_cell_offset,
    get_run_entry,
    load_element,
    load_state,
    store_state,
)
from standoff.solvers.builtin.numerics.elementwise import Real
from standoff.solvers.builtin.numerics.equation_of_state import JwlCoefficients, compute_primitive
from standoff.solvers.builtin.numerics.reconstruction import compute_minmod
from standoff.solvers.builtin.numerics.state import AMBIENT_ENERGY, Conserved, combine_linearly
from standoff.solvers.builtin.numerics.wave_speeds import compute_wave_speeds

Index = tuple[int, int, int]
_SQUARED_SPEED_PER_ENERGY = AIR_GAMMA * (AIR_GAMMA - 1)


class LevelPair(NamedTuple):
    """A fine level and its parent. Axis j is always refined; axis k in 2-D and 3-D, and axis i in 3-D."""

    state: Array
    parent_state: Array
    walls: Array
    blocks: Array
    dimension_count: int


def get_parent_cell_count(dimension_count: int) -> int:
    """Return the number of coarse cells under one fine block."""
    return (32, 16, 64)[dimension_count - 1]


def _get_refinement_shifts(pair: LevelPair) -> Index:
    return int(pair.dimension_count == 3), 1, int(pair.dimension_count >= 2)


def _get_block_size(pair: LevelPair) -> int:
    return PLANE_SIZE * (BLOCK_WIDTH if pair.dimension_count == 3 else 1)


def _unravel_parent_cell(pair: LevelPair, lane: int) -> Index:
    bits = 2 if pair.dimension_count >= 2 else 3
    return lane >> (bits + 2), lane >> bits & 3, lane & ((1 << bits) - 1)


def _locate_on_axis(pair: LevelPair, row: int, axis: int, shift: int, index: int) -> tuple[int, int]:
    """Return which of the two parent blocks along `axis` holds a coarse cell, and the cell's index in it."""
    if shift == 0:
        return 0, index
    position = index + (4 if get_block_entry(pair.blocks, row, COORDINATES + axis) & 1 else 8)
    return position >> 3, position & 7


def _get_parent_address(pair: LevelPair, row: int, i: int, j: int, k: int) -> int:
    """Return the address of a coarse cell, indexed from the first one under the block; negative if absent."""
    shifts = _get_refinement_shifts(pair)
    block_i, i = _locate_on_axis(pair, row, 0, shifts[0], i)
    block_j, j = _locate_on_axis(pair, row, 1, shifts[1], j)
    block_k, k = _locate_on_axis(pair, row, 2, shifts[2], k)
    slot = get_block_entry(pair.blocks, row, PARENT_SLOTS + 4 * block_i + 2 * block_j + block_k)
    return -1 if slot < 0 else slot * _get_block_size(pair) + get_cell_offset(i, j, k)


def _get_parent_code(pair: LevelPair, row: int, i: int, j: int, k: int) -> int:
    record = get_block_entry(pair.blocks, row, WALL_RECORD)
    if record == OPEN_RECORD:
        return OWN_PARENT
    index = ((i + 1) * PADDED_WIDTH + j + 1) * PADDED_WIDTH + k + 1
    return int(load_element(pair.walls, record * WALL_RECORD_SIZE + PARENT_CODES_OFFSET + index))


def _get_connected_parent_address(pair: LevelPair, row: int, i: int, j: int, k: int) -> int:
    """Return the address of the coarse cell on the same side of every wall as a fine cell, or -1."""
    code, shifts = _get_parent_code(pair, row, i, j, k) % CUT_PARENT, _get_refinement_shifts(pair)
    if code == NO_PARENT:
        return -1
    i, j, k = i >> shifts[0], j >> 1, k >> shifts[2]
    return _get_parent_address(pair, row, i + code // 9 - 1, j + code // 3 % 3 - 1, k + code % 3 - 1)


def _get_child_index(pair: LevelPair, parent: Index, child: int) -> Index:
    """Child numbers run below 2 to the power of `dimension_count`."""
    shifts = _get_refinement_shifts(pair)
    return (
        (parent[0] << shifts[0]) + (child >> 2),
        2 * parent[1] + (child & 1),
        (parent[2] << shifts[2]) + (child >> 1 & 1),
    )


def _get_fine_address(pair: LevelPair, row: int, i: int, j: int, k: int) -> int:
    return get_block_entry(pair.blocks, row, SLOT) * _get_block_size(pair) + get_cell_offset(i, j, k)


def _compute_radial_volume(pair: LevelPair, row: int, j: int) -> Real:
    """Return a fine cell's volume relative to one at unit radius, for its index `j` in the block."""
    radius = convert_to_float(get_block_entry(pair.blocks, row, COORDINATES + 1) * BLOCK_WIDTH + j) + 0.5
    return (
        radius * radius + 1 / 12
        if pair.dimension_count == 1
        else radius
        if pair.dimension_count == 2
        else 1.0
    )


def _limit_difference(low: Real, centre: Real, high: Real) -> Real:
    """Return a quarter of the slope. The sum over three axes stays within the neighbours' range."""
    return compute_minmod((centre - low) * (1 / 3), (high - centre) * (1 / 3), (high - low) * (1 / 8))


def _compute_increment(pool: Array, low_address: int, address: int, high_address: int) -> Conserved:
    low = load_state(pool, address if low_address < 0 else low_address, 0, 0)
    centre = load_state(pool, address, 0, 0)
    high = load_state(pool, address if high_address < 0 else high_address, 0, 0)
    return Conserved(
        _limit_difference(low.mass, centre.mass, high.mass),
        _limit_difference(low.momentum_u, centre.momentum_u, high.momentum_u),
        _limit_difference(low.momentum_v, centre.momentum_v, high.momentum_v),
        _limit_difference(low.momentum_w, centre.momentum_w, high.momentum_w),
        _limit_difference(low.energy, centre.energy, high.energy),
        _limit_difference(low.products, centre.products, high.products),
    )


class Prolongation(NamedTuple):
    pair: LevelPair
    curvatures: Array  # cleared for the new blocks, if `has_curvatures`
    has_curvatures: bool
    speeds: Array  # (row, 2): the maxima of `compute_wave_speeds`
    jwl: JwlCoefficients


def prolong_cell(row: int, lane: int, arguments: Prolongation) -> None:
    """Fill the children of one coarse cell of a new block by limited linear interpolation."""
    pair, pool = arguments.pair, arguments.pair.parent_state
    i, j, k = parent = _unravel_parent_cell(pair, lane)
    di, _, dk = _get_refinement_shifts(pair)
    address = _get_parent_address(pair, row, i, j, k)
    centre = load_state(pool, address, 0, 0)
    low, high = _get_parent_address(pair, row, i - di, j, k), _get_parent_address(pair, row, i + di, j, k)
    increment_i = _compute_increment(pool, low, address, high)
    low, high = _get_parent_address(pair, row, i, j - 1, k), _get_parent_address(pair, row, i, j + 1, k)
    increment_j = _compute_increment(pool, low, address, high)
    low, high = _get_parent_address(pair, row, i, j, k - dk), _get_parent_address(pair, row, i, j, k + dk)
    increment_k = _compute_increment(pool, low, address, high)
    for child in range(1 << pair.dimension_count):
        a, b, c = _get_child_index(pair, parent, child)
        state = Conserved(1.0, 0.0, 0.0, 0.0, AMBIENT_ENERGY, 0.0)
        if _get_parent_code(pair, row, a, b, c) == OWN_PARENT:
            state = combine_linearly(1.0, centre, convert_to_float((child >> 1 & 2) - 1), increment_i)
            state = combine_linearly(1.0, state, convert_to_float((child << 1 & 2) - 1), increment_j)
            state = combine_linearly(1.0, state, convert_to_float((child & 2) - 1), increment_k)
        else:
            source = _get_connected_parent_address(pair, row, a, b, c)
            if source >= 0:
                state = load_state(pool, source, 0, 0)
        store_state(pair.state, _get_fine_address(pair, row, a, b, c), 0, 0, state)
    primitive = compute_primitive(centre, arguments.jwl)
    flow_speed = max(abs(primitive.u), abs(primitive.v), abs(primitive.w))
    speed, cold_speed = compute_wave_speeds(primitive, flow_speed)
    accumulate_maximum(arguments.speeds, 2 * row, speed)
    accumulate_maximum(arguments.speeds, 2 * row + 1, cold_speed)
    if arguments.has_curvatures:
        count = CURVATURE_SIZE // get_parent_cell_count(pair.dimension_count)
        for index in range(lane * count, (lane + 1) * count):
            arguments.curvatures[get_block_entry(pair.blocks, row, SLOT) * CURVATURE_SIZE + index] = 0.0


def restrict_cell(row: int, lane: int, pair: LevelPair) -> None:
    """Replace one coarse cell by the volume average of the children that it is connected to."""
    record = get_block_entry(pair.blocks, row, WALL_RECORD)
    if pair.dimension_count == 3 and record == OPEN_RECORD:  # the same, compiled with constants
        _restrict_cell(
            row, lane, LevelPair(pair.state, pair.parent_state, pair.walls, pair.blocks, 3), OPEN_RECORD
        )
    else:
        _restrict_cell(row, lane, pair, record)


def _restrict_cell(row: int, lane: int, pair: LevelPair, record: int) -> None:
    parent = _unravel_parent_cell(pair, lane)
    total, total_volume = Conserved(0.0, 0.0, 0.0, 0.0, 0.0, 0.0), 0.0
    for child in range(1 << pair.dimension_count):
        i, j, k = _get_child_index(pair, parent, child)
        volume = _compute_radial_volume(pair, row, j)
        if record != OPEN_RECORD:
            index = record * WALL_RECORD_SIZE + GEOMETRY_FIELD_COUNT * LINE_COUNT * i + BLOCK_WIDTH * j + k
            is_connected = _get_parent_code(pair, row, i, j, k) % CUT_PARENT == OWN_PARENT
            volume = convert_to_float(load_element(pair.walls, index)) if is_connected else 0.0
        total = combine_linearly(
            1.0, total, volume, load_state(pair.state, _get_fine_address(pair, row, i, j, k), 0, 0)
        )
        total_volume += volume
    if total_volume > 0.0:
        address = _get_parent_address(pair, row, parent[0], parent[1], parent[2])
        store_state(pair.parent_state, address, 0, 0, combine_linearly(1.0 / total_volume, total, 0.0, total))


class RunEnds(NamedTuple):
    """The ends of the fine level's runs along one axis. `pair.blocks` is in the order of those runs."""

    pair: LevelPair
    runs: Array
    ghost_addresses: Array
    end_fluxes: Array
    parent_face_fluxes: Array
    axis: int
    parent_dt_over_dx: Real


def _get_end_row(ends: RunEnds, end: int) -> int:
    """End `2 * run` is the low end of a run, and the next one is its high end."""
    return get_run_entry(ends.runs, (end + 1) >> 1, FIRST_ROW) - (end & 1)


def _get_cell_index(axis: int, along: int, first: int, second: int) -> Index:
    if axis == 0:
        return along, first, second
    return (first, along, second) if axis == 1 else (first, second, along)


def link_ghost_cell(end: int, lane: int, ends: RunEnds) -> None:
    """Find the coarse cell beyond the end of one line."""
    first = lane >> 3 if ends.pair.dimension_count == 3 else 0
    i, j, k = _get_cell_index(ends.axis, BLOCK_WIDTH if end & 1 else -1, first, lane & 7)
    address = _get_connected_parent_address(ends.pair, _get_end_row(ends, end), i, j, k)
    ends.ghost_addresses[end * LINE_COUNT + lane] = address


def reflux_cell(end: int, lane: int, ends: RunEnds) -> None:
    """Correct a coarse cell beside a run's end by the difference of the fine and coarse fluxes, and clear the
    former.

    `lane` numbers the coarse faces of the end. Cut cells are skipped: a small volume would amplify the
    correction.
    """
    pair, axis, row, is_high = ends.pair, ends.axis, _get_end_row(ends, end), end & 1
    first_shift, _, second_shift = _get_refinement_shifts(pair)
    first, second = lane >> (3 - second_shift), lane & (7 >> second_shift)
    fine_flux, total_area, is_uncut = Conserved(0.0, 0.0, 0.0, 0.0, 0.0, 0.0), 0.0, True
    for child in range(1 << (pair.dimension_count - 1)):
        a, b = (first << first_shift) + (child >> 1), (second << second_shift) + (child & 1)
        address = end * PLANE_SIZE + a * BLOCK_WIDTH + b
        area = _compute_radial_volume(pair, row, b) if axis == 2 else 1.0
        fine_flux = combine_linearly(1.0, fine_flux, area, load_state(ends.end_fluxes, address, 0, 0))
        total_area += area
        store_state(ends.end_fluxes, address, 0, 0, Conserved(0.0, 0.0, 0.0, 0.0, 0.0, 0.0))
        for along in range(is_high * BLOCK_WIDTH - 1, is_high * BLOCK_WIDTH + 1):
            i, j, k = _get_cell_index(axis, along, a, b)
            is_uncut &= _get_parent_code(pair, row, i, j, k) == OWN_PARENT
    i, j, k = _get_cell_index(axis, 4 if is_high else -1, first, second)
    address = _get_parent_address(pair, row, i, j, k)
    if address < 0 or not is_uncut:
        return
    # The coarse flux is stored with the cell on the high side of the face.
    i, j, k = _get_cell_index(axis, 4 * is_high, first, second)
    slot, offset = divmod(_get_parent_address(pair, row, i, j, k), _get_block_size(pair))
    i, j, k = offset // PLANE_SIZE, offset >> 3 & 7, offset & 7
    along, line = (i, 8 * j + k) if axis == 0 else (j, 8 * i + k) if axis == 1 else (k, 8 * i + j)
    flux_address = slot * FACE_FLUX_SIZE + (2 * axis + (along >> 2)) * PLANE_SIZE + line
    coarse_flux = load_state(ends.parent_face_fluxes, flux_address, 0, 0)
    excess = combine_linearly(0.5 / total_area, fine_flux, -ends.parent_dt_over_dx, coarse_flux)
    scale = 1.0 if is_high else -1.0
    if axis == 1 and pair.dimension_count < 3:
        face_radius = convert_to_float(4 * (get_block_entry(pair.blocks, row, COORDINATES + 1) + is_high))
        radius = face_radius + 0.5 * scale
        scale *= (
            face_radius / radius
            if pair.dimension_count == 2
            else face_radius * face_radius / (radius * radius + 1 / 12)
        )
    old = load_state(pair.parent_state, address, 0, 0)
    # In hot gas, which takes substeps, sound crosses more than a cell and the whole correction is unstable.
    squared_courant = (
        _SQUARED_SPEED_PER_ENERGY * old.energy / old.mass * ends.parent_dt_over_dx * ends.parent_dt_over_dx
    )
    new = combine_linearly(1.0, old, scale / max(squared_courant, 1.0), excess)
    if new.mass > 0.5 * old.mass and new.energy > 0.5 * old.energy:
        store_state(pair.parent_state, address, 0, 0, new)
