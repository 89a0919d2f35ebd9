"""One directional sweep, in place, along a run of consecutive blocks.

The lines of a run stream through a window of `CHUNK_LENGTH` new cells and two cells that are carried over.
Each stage is a short loop over that window: load, reconstruct, solve the Riemann problems, update. The window
stays in the first-level cache on a CPU, and in registers on a GPU.
"""

from typing import NamedTuple

import numpy as np

from standoff.solvers.builtin.backends.layout import (
    BLOCK_CELL_COUNT,
    BLOCK_WIDTH,
    CHUNK_LENGTH,
    CURVATURE_SIZE,
    CUT_LINE,
    FACE_FLUX_SIZE,
    FIRST_CELL,
    FIRST_ROW,
    FULL_FRACTION,
    GEOMETRY_FIELD_COUNT,
    LANE_COUNT,
    LINE_COUNT,
    LINE_FLAGS_OFFSET,
    NORMAL_SCALE,
    OPEN_LINE,
    OPEN_RECORD,
    PLANE_SIZE,
    SLIP_SLOT,
    SLOT,
    TRANSPOSES_PLANES,
    VARIABLE_COUNT,
    WALL_RECORD,
    WALL_RECORD_SIZE,
    Array,
    accumulate_maximum,
    allocate_scratch,
    convert_to_float,
    gather_lanes,
    get_block_entry,
    get_run_entry,
    load_bytes,
    load_element,
    load_lanes,
    load_state,
    prefetch_line,
    store_lanes,
    store_state,
    transpose_tile,
)
from standoff.solvers.builtin.numerics.cut_cells import (
    CutCell,
    Normal,
    SlipState,
    add_wall_flux,
    blend_with_mirror_image,
    compute_cut_face,
    compute_wall_force,
)
from standoff.solvers.builtin.numerics.elementwise import Real, absolute, any_lane, broadcast, maximum, where
from standoff.solvers.builtin.numerics.equation_of_state import JwlCoefficients, compute_primitive
from standoff.solvers.builtin.numerics.reconstruction import expand_isentropically, reconstruct_faces
from standoff.solvers.builtin.numerics.riemann import compute_hllc_flux
from standoff.solvers.builtin.numerics.state import Conserved, Primitive, combine_linearly
from standoff.solvers.builtin.numerics.wave_speeds import compute_wave_speeds, count_substeps

_AMBIENT_TOLERANCE = 2e-6  # 0.2 Pa
_FRACTION_UNIT, _NORMAL_UNIT, _NORMAL_BIAS = 1 / FULL_FRACTION, 1 / NORMAL_SCALE, float(NORMAL_SCALE)

# Fields of each cell in the window. The flux is that through the cell's low face. Faces share the cell's last
# two fields.
_CELL, _GEOMETRY, _HIGH_FACE, _FLUX = 0, 8, 20, 26
_CURVATURE, _MEAN_PRESSURE, _AREA, _LOW_WALL, _HIGH_WALL, _LOW_FACE, _FIELD_COUNT = 32, 33, 34, 35, 36, 37, 43
_WINDOW_SIZE = 10 * _FIELD_COUNT
_PLANAR, _RADIAL, _CUT = range(3)  # each is compiled into loops of its own


class Sweep(NamedTuple):
    """The arguments of `sweep_run`."""

    state: Array
    old_state: Array
    slip: Array
    walls: Array
    blocks: Array  # the block table, in runs
    runs: Array  # the run table, with a final row that ends the last run
    ghost_addresses: Array  # (run, end, lane): the parent level's cell beyond that end; negative for outflow
    end_fluxes: Array  # (run, end, variable, lane): accumulated for refluxing
    parent_old_state: Array
    parent_state: Array
    face_fluxes: Array
    curvatures: Array
    previous_speeds: Array  # (slot, 2): the maxima of `compute_wave_speeds` in the previous step
    speeds: Array  # the same for this step
    block_count: int
    axis: int
    plane_count: int
    radial_power: int  # of the face area: 0 is planar, 1 cylindrical, 2 spherical
    has_mirror: bool  # at coordinate 0
    stores_old_state: bool
    stores_face_fluxes: bool
    stores_curvatures: bool
    dt_over_dx: Real
    parent_time_fraction: Real
    afterburn_heat: Real  # per unit mass of products
    jwl: JwlCoefficients


class _Lines(NamedTuple):
    """The lines of one call: their rows of the block table, their addresses in a block, and the substep."""

    run: int
    lane: int
    first_row: int
    cell_count: int
    first_cell: int
    offset: int
    cell_stride: int
    row_stride: int
    substep: int
    step_fraction: Real
    dt_over_dx: Real


def _get_field(window: Array, cell: int, field: int) -> Real:
    return load_lanes(window, (cell * _FIELD_COUNT + field) * LANE_COUNT)


def _set_field(window: Array, cell: int, field: int, value: Real) -> None:
    store_lanes(window, (cell * _FIELD_COUNT + field) * LANE_COUNT, value)


def _get_conserved(window: Array, cell: int, field: int) -> Conserved:
    return Conserved(
        _get_field(window, cell, field),
        _get_field(window, cell, field + 1),
        _get_field(window, cell, field + 2),
        _get_field(window, cell, field + 3),
        _get_field(window, cell, field + 4),
        _get_field(window, cell, field + 5),
    )


def _set_conserved(window: Array, cell: int, field: int, values: tuple[Real, ...]) -> None:
    _set_field(window, cell, field, values[0])
    _set_field(window, cell, field + 1, values[1])
    _set_field(window, cell, field + 2, values[2])
    _set_field(window, cell, field + 3, values[3])
    _set_field(window, cell, field + 4, values[4])
    _set_field(window, cell, field + 5, values[5])


def _get_primitive(window: Array, cell: int, field: int) -> Primitive:
    density, u, v, w, pressure, mass_fraction = _get_conserved(window, cell, field)
    sound_speed, energy_ratio = _get_field(window, cell, _CELL + 6), _get_field(window, cell, _CELL + 7)
    return Primitive(density, u, v, w, pressure, mass_fraction, sound_speed, energy_ratio)


def _set_cell_state(window: Array, cell: int, state: Primitive) -> None:
    _set_conserved(window, cell, _CELL, state)
    _set_field(window, cell, _CELL + 6, state.sound_speed)
    _set_field(window, cell, _CELL + 7, state.energy_ratio)


def _get_geometry(window: Array, cell: int) -> CutCell:
    volume, low_aperture, high_aperture, normal_u, normal_v, normal_w = _get_conserved(
        window, cell, _GEOMETRY
    )
    density, u, v, w, enthalpy, mass_fraction = _get_conserved(window, cell, _GEOMETRY + 6)
    slip = SlipState(density, u, v, w, enthalpy, mass_fraction)
    return CutCell(volume, low_aperture, high_aperture, Normal(normal_u, normal_v, normal_w), slip)


def _set_geometry(window: Array, cell: int, geometry: CutCell) -> None:
    volume, low_aperture, high_aperture, normal, slip = geometry
    _set_conserved(
        window, cell, _GEOMETRY, (volume, low_aperture, high_aperture, normal.u, normal.v, normal.w)
    )
    _set_conserved(window, cell, _GEOMETRY + 6, slip)


def _create_zero_slip() -> SlipState:
    zero = broadcast(0.0)
    return SlipState(zero, zero, zero, zero, zero, zero)


def _get_address(sweep: Sweep, lines: _Lines, index: int, column: int) -> int:
    """Return the pool address of cell `index` of the run, for the slot in `column` of the block table."""
    slot = get_block_entry(sweep.blocks, lines.first_row + (index >> 3), column)
    return slot * sweep.plane_count * PLANE_SIZE + lines.offset + (index & 7) * lines.cell_stride


def _load_cell(sweep: Sweep, lines: _Lines, index: int) -> Conserved:
    return load_state(sweep.state, _get_address(sweep, lines, index, SLOT), lines.row_stride, sweep.axis)


def _load_geometry(sweep: Sweep, lines: _Lines, index: int) -> CutCell:
    row = lines.first_row + (index >> 3)
    address = get_block_entry(sweep.blocks, row, WALL_RECORD) * WALL_RECORD_SIZE + lines.lane
    address += (sweep.axis * BLOCK_WIDTH + (index & 7)) * GEOMETRY_FIELD_COUNT * LINE_COUNT
    slip = _create_zero_slip()
    if get_block_entry(sweep.blocks, row, SLIP_SLOT) >= 0:
        slip_address = _get_address(sweep, lines, index, SLIP_SLOT)
        density, u, v, w, enthalpy, fraction = load_state(
            sweep.slip, slip_address, lines.row_stride, sweep.axis
        )
        slip = SlipState(density, u, v, w, enthalpy, fraction)
    return CutCell(
        load_bytes(sweep.walls, address) * _FRACTION_UNIT,
        load_bytes(sweep.walls, address + LINE_COUNT) * _FRACTION_UNIT,
        load_bytes(sweep.walls, address + 2 * LINE_COUNT) * _FRACTION_UNIT,
        Normal(
            (load_bytes(sweep.walls, address + 3 * LINE_COUNT) - _NORMAL_BIAS) * _NORMAL_UNIT,
            (load_bytes(sweep.walls, address + 4 * LINE_COUNT) - _NORMAL_BIAS) * _NORMAL_UNIT,
            (load_bytes(sweep.walls, address + 5 * LINE_COUNT) - _NORMAL_BIAS) * _NORMAL_UNIT,
        ),
        slip,
    )


def _gather_state(pool: Array, sweep: Sweep, index: int, default: Conserved) -> Conserved:
    addresses, axis = sweep.ghost_addresses, sweep.axis
    return Conserved(
        gather_lanes(pool, 0, addresses, index, default.mass),
        gather_lanes(pool, LINE_COUNT * (1 + axis), addresses, index, default.momentum_u),
        gather_lanes(pool, LINE_COUNT * (1 + (axis + 1) % 3), addresses, index, default.momentum_v),
        gather_lanes(pool, LINE_COUNT * (1 + (axis + 2) % 3), addresses, index, default.momentum_w),
        gather_lanes(pool, LINE_COUNT * 4, addresses, index, default.energy),
        gather_lanes(pool, LINE_COUNT * 5, addresses, index, default.products),
    )


def _reflect_state(state: Conserved) -> Conserved:
    return Conserved(
        state.mass, 0.0 - state.momentum_u, state.momentum_v, state.momentum_w, state.energy, state.products
    )


def _compute_ghost_cells(sweep: Sweep, lines: _Lines, end: int) -> tuple[Conserved, Conserved]:
    """Return the inner and the outer ghost cell at the low (0) or high (1) `end` of the run."""
    last = _load_cell(sweep, lines, end * (lines.cell_count - 1))
    if end == 0 and sweep.has_mirror and lines.first_cell == 0:
        return _reflect_state(last), _reflect_state(_load_cell(sweep, lines, 1))
    index, fraction = (2 * lines.run + end) * LINE_COUNT + lines.lane, sweep.parent_time_fraction
    old = _gather_state(sweep.parent_old_state, sweep, index, last)
    coarse = combine_linearly(
        1.0 - fraction, old, fraction, _gather_state(sweep.parent_state, sweep, index, last)
    )
    return combine_linearly(2 / 3, coarse, 1 / 3, last), coarse


def _is_ambient(window: Array, cell: int) -> bool:
    state = _get_primitive(window, cell, _CELL)
    return not any_lane(
        absolute(state.u) + absolute(state.pressure - 1.0) + state.mass_fraction > _AMBIENT_TOLERANCE
    )


def _reconstruct_cell(
    window: Array, cell: int, sweep: Sweep, lines: _Lines, position: int, mode: int
) -> tuple[Real, Real]:
    """Store the face states of a cell at grid coordinate `position`, and return its wave speeds."""
    state = _get_primitive(window, cell, _CELL)
    low, high = _get_primitive(window, cell - 1, _CELL), _get_primitive(window, cell + 1, _CELL)
    if mode == _CUT:
        geometry = _get_geometry(window, cell)
        low = blend_with_mirror_image(
            state, geometry, low, _get_geometry(window, cell - 1), geometry.low_aperture
        )
        high = blend_with_mirror_image(
            state, geometry, high, _get_geometry(window, cell + 1), geometry.high_aperture
        )
    _set_field(window, cell, _CURVATURE, (high.pressure - state.pressure) - (state.pressure - low.pressure))
    speed, cold_speed = compute_wave_speeds(state, state.u)
    low_face, high_face = reconstruct_faces(low, state, high, lines.dt_over_dx)
    if mode == _RADIAL:
        power = convert_to_float(sweep.radial_power)
        strain = state.u * (0.5 * lines.dt_over_dx * power / (convert_to_float(position) + 0.5))
        low_face, high_face = (
            expand_isentropically(low_face, state, strain),
            expand_isentropically(high_face, state, strain),
        )
        _set_field(window, cell, _MEAN_PRESSURE, low_face.pressure + high_face.pressure - state.pressure)
        if position == 0:  # this cell has a large face for its volume
            speed = speed * (1.0 + 0.4 * power)
    _set_conserved(window, cell, _LOW_FACE, low_face)
    _set_conserved(window, cell, _HIGH_FACE, high_face)
    return speed, cold_speed


def _solve_face(window: Array, cell: int, dt_over_dx: Real, mode: int) -> None:
    left, right = _get_primitive(window, cell - 1, _HIGH_FACE), _get_primitive(window, cell, _LOW_FACE)
    flux = compute_hllc_flux(left, right)
    if mode == _CUT:
        face = compute_cut_face(
            flux, left, _get_geometry(window, cell - 1), right, _get_geometry(window, cell), dt_over_dx
        )
        _set_field(window, cell - 1, _HIGH_WALL, face.left_overpressure)
        _set_field(window, cell, _AREA, face.area)
        _set_field(window, cell, _LOW_WALL, face.right_overpressure)
        flux = face.flux
    _set_conserved(window, cell, _FLUX, flux)


def _update_cell(
    window: Array, cell: int, sweep: Sweep, lines: _Lines, index: int, address: int, mode: int
) -> None:
    low_flux, high_flux = _get_conserved(window, cell, _FLUX), _get_conserved(window, cell + 1, _FLUX)
    inflow = combine_linearly(1.0, low_flux, -1.0, high_flux)
    scale, force = broadcast(lines.dt_over_dx), broadcast(0.0)
    if mode == _RADIAL:
        radius = convert_to_float(lines.first_cell + index)
        inner_area, outer_area, volume = radius, radius + 1.0, radius + 0.5
        if sweep.radial_power == 2:
            inner_area, outer_area, volume = (
                inner_area * inner_area,
                outer_area * outer_area,
                volume * volume + 1 / 12,
            )
        inflow = combine_linearly(inner_area, low_flux, -outer_area, high_flux)
        force = (outer_area - inner_area) * (_get_field(window, cell, _MEAN_PRESSURE) - 1.0)
        scale = scale / volume
    if mode == _CUT:
        geometry = _get_geometry(window, cell)
        inflow = add_wall_flux(inflow, geometry)
        low_area, high_area = _get_field(window, cell, _AREA), _get_field(window, cell + 1, _AREA)
        force = compute_wall_force(
            geometry,
            low_area,
            _get_field(window, cell, _LOW_WALL),
            high_area,
            _get_field(window, cell, _HIGH_WALL),
        )
        scale = where(geometry.volume > 0.0, scale / geometry.volume, 0.0)
    new = combine_linearly(1.0, load_state(sweep.state, address, lines.row_stride, sweep.axis), scale, inflow)
    new = Conserved(
        new.mass,
        new.momentum_u + scale * force,
        new.momentum_v,
        new.momentum_w,
        new.energy + sweep.afterburn_heat * lines.step_fraction * new.products,
        where(absolute(new.products) > 1e-12, new.products, 0.0),  # subnormal numbers are slow
    )
    store_state(sweep.state, address, lines.row_stride, sweep.axis, new)


def _record_face(window: Array, cell: int, sweep: Sweep, lines: _Lines, index: int) -> None:
    """Keep the flux through the low face of cell `index`, a multiple of 4, for refluxing."""
    flux = _get_conserved(window, cell, _FLUX)
    if index == 0 or index == lines.cell_count:
        address = (2 * lines.run + min(index, 1)) * PLANE_SIZE + lines.lane
        total = load_state(sweep.end_fluxes, address, BLOCK_WIDTH, sweep.axis)
        total = combine_linearly(1.0, total, lines.dt_over_dx, flux)
        store_state(sweep.end_fluxes, address, BLOCK_WIDTH, sweep.axis, total)
    if sweep.stores_face_fluxes and index < lines.cell_count:
        address = (
            get_block_entry(sweep.blocks, lines.first_row + (index >> 3), SLOT) * FACE_FLUX_SIZE + lines.lane
        )
        address += (2 * sweep.axis + (index >> 2 & 1)) * PLANE_SIZE
        mean = combine_linearly(lines.step_fraction, flux, 0.0, flux)
        if lines.substep:
            mean = combine_linearly(
                1.0, mean, 1.0, load_state(sweep.face_fluxes, address, BLOCK_WIDTH, sweep.axis)
            )
        store_state(sweep.face_fluxes, address, BLOCK_WIDTH, sweep.axis, mean)


def _advance_window(
    window: Array, count: int, sweep: Sweep, lines: _Lines, index: int, mode: int
) -> tuple[Real, Real]:
    """Advance after `count` cells were loaded, of which the first is cell `index`.

    Return the maxima of their wave speeds.
    """
    max_speed = max_cold_speed = broadcast(0.0)
    for n in range(count):
        speed, cold_speed = _reconstruct_cell(
            window, n + 1, sweep, lines, lines.first_cell + index + n - 1, mode
        )
        max_speed, max_cold_speed = maximum(max_speed, speed), maximum(max_cold_speed, cold_speed)
    for n in range(_count_skipped_cells(index, 1), count):
        if CHUNK_LENGTH > 1 or index >= 1:
            _solve_face(window, n + 1, lines.dt_over_dx, mode)
    # The updated cells trail the loaded ones by two, and so may lie in two blocks.
    first_address = _get_address(sweep, lines, max(index - 2, 0), SLOT)
    third_address = _get_address(sweep, lines, min(index, lines.cell_count - 1), SLOT)
    for n in range(_count_skipped_cells(index, 2), count):
        if CHUNK_LENGTH > 1 or index >= 2:
            address = (
                first_address if n < 2 else third_address - 2 * lines.cell_stride
            ) + n * lines.cell_stride
            _update_cell(window, n, sweep, lines, index + n - 2, address, mode)
    return max_speed, max_cold_speed


def _count_skipped_cells(index: int, lag: int) -> int:
    """A stage that trails the loading by `lag` cells starts late.

    A window of one cell keeps constant indices.
    """
    return lag if CHUNK_LENGTH > 1 and index == 0 else 0


def _skip_window(window: Array) -> None:
    """Leave ambient air unchanged, and set what `_advance_window` would have left in the window."""
    zero = broadcast(0.0)
    for n in range(CHUNK_LENGTH):
        _set_conserved(window, n + 1, _FLUX, _create_zero_slip())
        _set_field(window, n + 1, _CURVATURE, zero)
    _set_conserved(window, CHUNK_LENGTH, _HIGH_FACE, _get_conserved(window, CHUNK_LENGTH, _CELL))
    _set_field(window, CHUNK_LENGTH, _MEAN_PRESSURE, broadcast(1.0))
    _set_field(window, CHUNK_LENGTH, _LOW_WALL, zero)
    _set_field(window, CHUNK_LENGTH, _AREA, zero)


def _shift_window(window: Array, is_cut: bool) -> None:
    _set_conserved(window, 0, _HIGH_FACE, _get_conserved(window, CHUNK_LENGTH, _HIGH_FACE))
    _set_conserved(window, 0, _FLUX, _get_conserved(window, CHUNK_LENGTH, _FLUX))
    _set_field(window, 0, _MEAN_PRESSURE, _get_field(window, CHUNK_LENGTH, _MEAN_PRESSURE))
    for cell in range(2):
        _set_cell_state(window, cell, _get_primitive(window, CHUNK_LENGTH + cell, _CELL))
        if is_cut:
            _set_geometry(window, cell, _get_geometry(window, CHUNK_LENGTH + cell))
    if is_cut:
        _set_field(window, 0, _LOW_WALL, _get_field(window, CHUNK_LENGTH, _LOW_WALL))
        _set_field(window, 0, _AREA, _get_field(window, CHUNK_LENGTH, _AREA))


def _transpose_planes(sweep: Sweep, lines: _Lines) -> None:
    for index in range(0, lines.cell_count, BLOCK_WIDTH):
        has_slip = get_block_entry(sweep.blocks, lines.first_row + (index >> 3), SLIP_SLOT) >= 0
        for tile in range(min(LANE_COUNT // BLOCK_WIDTH, sweep.plane_count) * VARIABLE_COUNT):
            transpose_tile(sweep.state, _get_address(sweep, lines, index, SLOT) + tile * LINE_COUNT)
            if has_slip:
                transpose_tile(sweep.slip, _get_address(sweep, lines, index, SLIP_SLOT) + tile * LINE_COUNT)


def _locate_lines(run: int, lane: int, sweep: Sweep, substep: int, substep_count: int) -> _Lines:
    first_row = get_run_entry(sweep.runs, run, FIRST_ROW)
    cell_count = (get_run_entry(sweep.runs, run + 1, FIRST_ROW) - first_row) * BLOCK_WIDTH
    offset, cell_stride = (lane >> 3) * PLANE_SIZE + (lane & 7), BLOCK_WIDTH
    row_stride = PLANE_SIZE if sweep.plane_count > 1 else 0
    if sweep.axis == 0:
        offset, cell_stride, row_stride = lane, PLANE_SIZE, BLOCK_WIDTH
    elif sweep.axis == 2 and not TRANSPOSES_PLANES:
        offset, cell_stride = (lane >> 3) * PLANE_SIZE + (lane & 7) * BLOCK_WIDTH, 1
    first_cell = get_run_entry(sweep.runs, run, FIRST_CELL)
    fraction = 1.0 / convert_to_float(substep_count)
    return _Lines(
        run,
        lane,
        first_row,
        cell_count,
        first_cell,
        offset,
        cell_stride,
        row_stride,
        substep,
        fraction,
        fraction * sweep.dt_over_dx,
    )


def _load_window(window: Array, count: int, sweep: Sweep, lines: _Lines, index: int) -> None:
    """Load `count` cells from `index`.

    A CPU also fetches a slice of a later block, so that it reads memory in order.
    """
    address = _get_address(sweep, lines, index, SLOT)
    later_row = min(lines.first_row + ((lines.cell_count + index) >> 3), sweep.block_count - 1)
    later_address = (
        (get_block_entry(sweep.blocks, later_row, SLOT) * LINE_COUNT + lines.lane)
        * sweep.plane_count
        * VARIABLE_COUNT
    )
    for n in range(count):
        for offset in range(0, LANE_COUNT * VARIABLE_COUNT, 16):
            prefetch_line(sweep.state, later_address + n * LANE_COUNT * VARIABLE_COUNT + offset)
        cell_address = address + n * lines.cell_stride
        conserved = load_state(sweep.state, cell_address, lines.row_stride, sweep.axis)
        if sweep.stores_old_state and lines.substep == 0:
            store_state(sweep.old_state, cell_address, lines.row_stride, sweep.axis, conserved)
        _set_cell_state(window, n + 2, compute_primitive(conserved, sweep.jwl))


def _load_window_geometry(window: Array, count: int, sweep: Sweep, lines: _Lines, index: int) -> None:
    """The ghost cells beyond the run's high end repeat its last cell."""
    for n in range(count):
        geometry = _load_geometry(sweep, lines, min(index + n, lines.cell_count - 1))
        if index >= lines.cell_count:
            geometry = CutCell(
                geometry.volume,
                geometry.high_aperture,
                geometry.high_aperture,
                geometry.normal,
                geometry.slip,
            )
        _set_geometry(window, n + 2, geometry)


def _initialize_carried_geometry(window: Array, sweep: Sweep, lines: _Lines, index: int) -> None:
    """The carried cells are uncut, or are ghost cells that repeat the run's first cell."""
    one, zero = broadcast(1.0), broadcast(0.0)
    carried = CutCell(one, one, one, Normal(one, zero, zero), _create_zero_slip())
    if index == 0:
        first = _load_geometry(sweep, lines, 0)
        slip = carried.slip if sweep.has_mirror and lines.first_cell == 0 else first.slip
        carried = CutCell(first.volume, first.low_aperture, first.low_aperture, first.normal, slip)
    _set_geometry(window, 0, carried)
    _set_geometry(window, 1, carried)
    _set_field(window, 0, _LOW_WALL, zero)
    _set_field(window, 0, _AREA, one)


def _load_line_flags(sweep: Sweep, lines: _Lines, index: int) -> Real:
    record = (
        get_block_entry(sweep.blocks, lines.first_row + (index >> 3), WALL_RECORD)
        if index < lines.cell_count
        else OPEN_RECORD
    )
    return load_bytes(
        sweep.walls, record * WALL_RECORD_SIZE + LINE_FLAGS_OFFSET + sweep.axis * LINE_COUNT + lines.lane
    )


def _record_window(window: Array, count: int, sweep: Sweep, lines: _Lines, index: int) -> None:
    """Store the fluxes and the curvatures of the cells just reconstructed, from cell `index - 1`."""
    for n in range(min(1, CHUNK_LENGTH - 1), count, 4):
        cell = index + n - 1
        if cell & 3 == 0 and (sweep.stores_face_fluxes or cell == 0 or cell == lines.cell_count):
            _record_face(window, n + 1, sweep, lines, cell)
    if sweep.stores_curvatures:
        for n in range(count):
            cell = index + n - 1
            if 0 <= cell < lines.cell_count:
                address = (
                    get_block_entry(sweep.blocks, lines.first_row + (cell >> 3), SLOT) * CURVATURE_SIZE
                    + lines.lane
                )
                address += sweep.axis * BLOCK_CELL_COUNT + (cell & 7) * LINE_COUNT
                store_lanes(sweep.curvatures, address, absolute(_get_field(window, n + 1, _CURVATURE)))


def _advance_lines(sweep: Sweep, lines: _Lines) -> None:
    window = allocate_scratch(_WINDOW_SIZE, np.float32)
    inner_ghost, outer_ghost = _compute_ghost_cells(sweep, lines, 0)
    _set_cell_state(window, 0, compute_primitive(outer_ghost, sweep.jwl))
    _set_cell_state(window, 1, compute_primitive(inner_ghost, sweep.jwl))
    ambient_count = 4 if _is_ambient(window, 0) else 0
    max_speed = max_cold_speed = broadcast(0.0)
    is_cut = has_cut_tail = False
    for index in range(0, lines.cell_count + 2, CHUNK_LENGTH):
        count = min(CHUNK_LENGTH, 2) if index >= lines.cell_count else CHUNK_LENGTH
        if index & 7 == 0:
            flags, was_cut = _load_line_flags(sweep, lines, index), is_cut
            is_cut = has_cut_tail or any_lane(flags > convert_to_float(OPEN_LINE))
            has_cut_tail = any_lane(flags > convert_to_float(CUT_LINE))
            if is_cut and not was_cut:
                _initialize_carried_geometry(window, sweep, lines, index)
        if index < lines.cell_count:
            _load_window(window, CHUNK_LENGTH, sweep, lines, index)
        else:
            inner_ghost, outer_ghost = _compute_ghost_cells(sweep, lines, 1)
            for n in range(count):
                ghost = inner_ghost if index + n == lines.cell_count else outer_ghost
                _set_cell_state(window, n + 2, compute_primitive(ghost, sweep.jwl))
        if is_cut:
            _load_window_geometry(window, count, sweep, lines, index)
        for n in range(count):
            if not _is_ambient(window, n + 2):
                ambient_count = 0
                break
            ambient_count += 1
        if ambient_count >= count + 4:
            _skip_window(window)
            speed = cold_speed = broadcast(0.0)
        elif is_cut:
            speed, cold_speed = _advance_window(window, count, sweep, lines, index, _CUT)
        elif sweep.radial_power:
            speed, cold_speed = _advance_window(window, count, sweep, lines, index, _RADIAL)
        else:
            speed, cold_speed = _advance_window(window, count, sweep, lines, index, _PLANAR)
        _record_window(window, count, sweep, lines, index)
        _shift_window(window, is_cut)
        max_speed, max_cold_speed = maximum(max_speed, speed), maximum(max_cold_speed, cold_speed)
        if (index + count) & 7 == 0 or index + count == lines.cell_count + 2:
            slot = get_block_entry(
                sweep.blocks, lines.first_row + (min(index, lines.cell_count - 1) >> 3), SLOT
            )
            accumulate_maximum(sweep.speeds, 2 * slot, max_speed)
            if index >= lines.cell_count:
                accumulate_maximum(sweep.speeds, 2 * slot + 1, max_cold_speed)
            max_speed = broadcast(0.0)


def sweep_run(run: int, lane: int, sweep: Sweep) -> None:
    """Advance the lines from `lane` of one run by one time step."""
    lines, max_speed = _locate_lines(run, lane, sweep, 0, 1), 0.0
    for row in range(lines.first_row, lines.first_row + (lines.cell_count >> 3)):
        max_speed = max(
            max_speed, load_element(sweep.previous_speeds, 2 * get_block_entry(sweep.blocks, row, SLOT))
        )
    substep_count = count_substeps(max_speed * sweep.dt_over_dx)
    if TRANSPOSES_PLANES and sweep.axis == 2:
        _transpose_planes(sweep, lines)
    for substep in range(substep_count):
        _advance_lines(sweep, _locate_lines(run, lane, sweep, substep, substep_count))
    if TRANSPOSES_PLANES and sweep.axis == 2:
        _transpose_planes(sweep, lines)
