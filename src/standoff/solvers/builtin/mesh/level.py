"""One level of the hierarchy: a sparse set of blocks of one cell size, and its operations on the device."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from standoff.solvers.builtin.backends import Backend
from standoff.solvers.builtin.backends.kernels import sampling, slip, sweep, transfer
from standoff.solvers.builtin.backends.layout import (
    BLOCK_CELL_COUNT,
    BLOCK_COLUMN_COUNT,
    BLOCK_SIZE,
    BLOCK_WIDTH,
    COORDINATES,
    CURVATURE_SIZE,
    FACE_FLUX_SIZE,
    LINE_COUNT,
    PARENT_SLOTS,
    PLANE_SIZE,
    SLIP_SLOT,
    SLOT,
    SOLID_RECORD,
    VARIABLE_COUNT,
    WALL_RECORD,
    Array,
)
from standoff.solvers.builtin.mesh.block_keys import build_runs, decode_keys, get_parent_keys, look_up_values
from standoff.solvers.builtin.mesh.walls import WallStore
from standoff.solvers.builtin.numerics.equation_of_state import JwlCoefficients
from standoff.solvers.builtin.numerics.state import SPEED_UNIT_M_S
from standoff.solvers.builtin.numerics.wave_speeds import MAX_SUBSTEP_COUNT
from standoff.solvers.builtin.planning.frames import Frame


@dataclass(frozen=True)
class MeshContext:
    """What all levels of a hierarchy share."""

    backend: Backend
    frame: Frame
    walls: WallStore
    jwl: JwlCoefficients


class _AxisRuns(NamedTuple):
    """The device arrays of the sweeps along one axis."""

    run_count: int
    blocks: Array
    runs: Array
    ghost_addresses: Array
    end_fluxes: Array


class Level:
    """`keys` are sorted, and `table` has a row for each.

    A block keeps its slot in the pools while it exists.
    """

    def __init__(
        self, context: MeshContext, parent: "Level | None", cell_size: float, can_refine: bool
    ) -> None:
        self.context, self.parent, self.cell_size = context, parent, cell_size
        self.index: int = parent.index + 1 if parent else 0
        self.plane_count = BLOCK_WIDTH if context.frame.dimension_count == 3 else 1
        self.keys, self.table = np.empty(0, np.int64), np.empty((0, BLOCK_COLUMN_COUNT), np.int32)
        self.time_s = self.previous_time_s = self.max_speed = 0.0
        self._speeds = np.zeros((0, 2), np.float32)  # by slot: the maxima of `compute_wave_speeds`
        self.step_count = self.cell_count = 0
        self._can_refine = can_refine
        block_size = self.plane_count * PLANE_SIZE
        self._pool_sizes = {"state": block_size}
        if can_refine:
            self._pool_sizes |= {
                "old_state": block_size,
                "face_fluxes": FACE_FLUX_SIZE,
                "curvatures": CURVATURE_SIZE,
            }
        self.pools = {name: context.backend.allocate_array(0, np.float32) for name in self._pool_sizes}
        self._slip = context.backend.allocate_array(0, np.float32)
        self._slot_count = 0
        self._runs: dict[int, _AxisRuns] = {}

    @property
    def byte_count(self) -> int:
        return 4 * (self._slot_count * sum(self._pool_sizes.values()) + len(self._slip))

    @property
    def coordinates(self) -> Array:
        return self.table[:, COORDINATES : COORDINATES + 3]

    @property
    def _line_count(self) -> int:
        return self.plane_count * BLOCK_WIDTH

    def get_parent_keys(self, keys: Array) -> Array:
        frame = self.context.frame
        return get_parent_keys(keys, frame.dimension_count, *frame.mirrors[1:])

    def find_slots(self, keys: Array) -> Array:
        return look_up_values(self.keys, np.ascontiguousarray(self.table[:, SLOT]), keys)

    def set_blocks(self, keys: Array, slots: Array | None = None) -> Array:
        """Allocate and release blocks to match the sorted `keys`.

        Return a mask of the new ones, which are unset.
        """
        known_slots = self.find_slots(keys)
        is_new = known_slots < 0
        if slots is None:
            is_free = np.ones(len(keys) + len(self.keys), bool)
            is_free[known_slots[~is_new & (known_slots < len(is_free))]] = False
            slots = known_slots
            slots[is_new] = np.flatnonzero(is_free)[: is_new.sum()]
        self._reserve_slots(int(slots.max(initial=-1)) + 1)
        walls, table = self.context.walls, np.full((len(keys), BLOCK_COLUMN_COUNT), -1, np.int32)
        table[:, SLOT], table[:, WALL_RECORD] = slots, walls.get_records(self.index, keys)
        table[:, COORDINATES : COORDINATES + 3] = decode_keys(keys)
        has_slip = walls.records.has_slip[table[:, WALL_RECORD]]
        table[has_slip, SLIP_SLOT] = np.arange(has_slip.sum())
        if self.parent:
            table[:, PARENT_SLOTS:] = self.parent.find_slots(self.get_parent_keys(keys)).reshape(-1, 8)
        self.keys, self.table = keys, table
        self._upload_tables(table[table[:, WALL_RECORD] != SOLID_RECORD], table[has_slip])
        return is_new

    def _reserve_slots(self, slot_count: int) -> None:
        backend = self.context.backend
        for name, size in self._pool_sizes.items():
            if slot_count * size > len(self.pools[name]):
                old_pool, self.pools[name] = (
                    self.pools[name],
                    backend.allocate_array(2 * slot_count * size, np.float32),
                )
                backend.copy_array(old_pool[: self._slot_count * size], self.pools[name])
        if slot_count > self._slot_count:
            self._slot_count, self._speeds = slot_count, np.resize(self._speeds, (slot_count, 2))

    def _upload_tables(self, fluid_table: Array, slip_table: Array) -> None:
        backend, frame = self.context.backend, self.context.frame
        self.cell_count = len(fluid_table) * self.plane_count * LINE_COUNT
        self._device_table, self._slip_table = (
            backend.copy_to_device(self.table),
            backend.copy_to_device(slip_table),
        )
        if len(slip_table) * BLOCK_SIZE > len(self._slip):
            self._slip = backend.allocate_array(2 * len(slip_table) * BLOCK_SIZE, np.float32)
        for axis in frame.axes:
            order, runs = build_runs(fluid_table[:, COORDINATES : COORDINATES + 3], axis)
            end_count = 2 * (len(runs) - 1)
            self._runs[axis] = _AxisRuns(
                len(runs) - 1,
                backend.copy_to_device(fluid_table[order]),
                backend.copy_to_device(runs),
                backend.allocate_array(end_count * LINE_COUNT, np.int32),
                backend.allocate_array(end_count * PLANE_SIZE, np.float32),
            )
            # A SIMD vector is at most two rows wide. With one plane, the second row repeats the first.
            lane_count = max(self._line_count, 2 * BLOCK_WIDTH)
            backend.launch_kernel(transfer.link_ghost_cell, end_count, lane_count, self._get_run_ends(axis))

    def _get_pool(self, name: str) -> Array:
        """A level that cannot be refined passes `state` for the pools that its kernels do not touch."""
        return self.pools.get(name, self.pools["state"])

    def _get_level_pair(self, blocks: Array) -> transfer.LevelPair:
        context, parent_state = self.context, (self.parent or self).pools["state"]
        return transfer.LevelPair(
            self.pools["state"],
            parent_state,
            context.walls.device_data,
            blocks,
            context.frame.dimension_count,
        )

    def _get_run_ends(self, axis: int) -> transfer.RunEnds:
        runs, parent = self._runs[axis], self.parent or self
        return transfer.RunEnds(
            self._get_level_pair(runs.blocks),
            runs.runs,
            runs.ghost_addresses,
            runs.end_fluxes,
            parent._get_pool("face_fluxes"),
            axis,
            np.float32((parent.time_s - parent.previous_time_s) * SPEED_UNIT_M_S / parent.cell_size),
        )

    def prolong_blocks(self, mask: Array) -> None:
        """Fill the blocks that `mask` selects from the parent level."""
        backend, row_count = self.context.backend, int(mask.sum())
        speeds = backend.allocate_array(2 * row_count, np.float32)
        pair = self._get_level_pair(backend.copy_to_device(self.table[mask]))
        arguments = transfer.Prolongation(
            pair, self._get_pool("curvatures"), self._can_refine, speeds, self.context.jwl
        )
        backend.launch_kernel(
            transfer.prolong_cell, row_count, transfer.get_parent_cell_count(pair.dimension_count), arguments
        )
        self._speeds[self.table[mask, SLOT]] = new_speeds = backend.copy_to_host(speeds).reshape(-1, 2)
        self.max_speed = max(self._compute_limiting_speed(new_speeds), self.max_speed)

    def _compute_limiting_speed(self, speeds: Array) -> float:
        """Return the speed that sets the time step. In 3-D, hot gas may exceed it and take substeps."""
        speed, cold_speed = float(speeds[:, 0].max(initial=0)), float(speeds[:, 1].max(initial=0))
        return max(speed / MAX_SUBSTEP_COUNT, cold_speed) if self.plane_count > 1 else speed

    def restrict_to_parent(self) -> None:
        pair = self._get_level_pair(self._device_table)
        lane_count = transfer.get_parent_cell_count(pair.dimension_count)
        self.context.backend.launch_kernel(transfer.restrict_cell, len(self.keys), lane_count, pair)

    def reflux_parent(self) -> None:
        face_count = transfer.get_parent_cell_count(self.context.frame.dimension_count) // 4
        for axis, runs in self._runs.items():
            self.context.backend.launch_kernel(
                transfer.reflux_cell, 2 * runs.run_count, face_count, self._get_run_ends(axis)
            )

    def advance_to(self, time_s: float, heat_j_kg: float, has_child: bool, stores_curvatures: bool) -> None:
        """Take one step, in which the products gain `heat_j_kg`.

        A step of zero length only measures the flow.

        The sweeps keep their order: alternating it would quadruple the phase error of pressure waves.
        """
        backend, frame, state = self.context.backend, self.context.frame, self.pools["state"]
        walls, jwl, parent = self.context.walls.device_data, self.context.jwl, self.parent or self
        slip_update = slip.SlipUpdate(state, self._slip, walls, self._slip_table, jwl)
        backend.launch_kernel(
            slip.freeze_slip_states,
            len(self._slip_table) // BLOCK_COLUMN_COUNT,
            BLOCK_CELL_COUNT,
            slip_update,
            vectorized=True,
        )
        previous_speeds = backend.copy_to_device(self._speeds)
        speeds = backend.allocate_array(self._speeds.size, np.float32)
        dt_s, parent_dt_s = time_s - self.time_s, parent.time_s - parent.previous_time_s
        for number, (axis, runs) in enumerate(self._runs.items()):
            sweep_time_s = self.time_s + dt_s * number / frame.dimension_count
            arguments = sweep.Sweep(
                state=state,
                old_state=self._get_pool("old_state"),
                slip=self._slip,
                walls=walls,
                blocks=runs.blocks,
                runs=runs.runs,
                ghost_addresses=runs.ghost_addresses,
                end_fluxes=runs.end_fluxes,
                parent_old_state=parent._get_pool("old_state" if dt_s else "state"),
                parent_state=parent.pools["state"],
                face_fluxes=self._get_pool("face_fluxes"),
                curvatures=self._get_pool("curvatures"),
                previous_speeds=previous_speeds,
                speeds=speeds,
                block_count=len(runs.blocks) // BLOCK_COLUMN_COUNT,
                axis=axis,
                plane_count=self.plane_count,
                radial_power=3 - frame.dimension_count if axis == 1 else 0,
                has_mirror=frame.mirrors[axis],
                stores_old_state=has_child and number == 0,
                stores_face_fluxes=has_child,
                stores_curvatures=stores_curvatures and self._can_refine,
                dt_over_dx=np.float32(dt_s * SPEED_UNIT_M_S / self.cell_size),
                parent_time_fraction=np.float32(
                    (sweep_time_s - parent.previous_time_s) / parent_dt_s if dt_s and self.parent else 1
                ),
                afterburn_heat=np.float32(heat_j_kg / SPEED_UNIT_M_S**2 / frame.dimension_count),
                jwl=jwl,
            )
            backend.launch_kernel(
                sweep.sweep_run, runs.run_count, self._line_count, arguments, vectorized=True
            )
        self.previous_time_s, self.time_s = self.time_s, time_s
        self._speeds = backend.copy_to_host(speeds).reshape(-1, 2)
        self.max_speed = self._compute_limiting_speed(self._speeds)

    def compute_indicators(self) -> Array:
        """Return the refinement indicators, shaped (block, indicator, 4, 4, 4)."""
        backend, dimension_count = self.context.backend, self.context.frame.dimension_count
        indicators = backend.allocate_array(
            len(self.keys) * sampling.INDICATOR_COUNT * sampling.GROUP_COUNT, np.float32
        )
        arguments = sampling.IndicatorReduction(
            self.pools["state"], self.pools["curvatures"], self._device_table, indicators, dimension_count
        )
        group_count = sampling.GROUP_COUNT // (1 if dimension_count == 3 else 4)
        backend.launch_kernel(sampling.reduce_indicators, len(self.keys), group_count, arguments)
        return backend.copy_to_host(indicators).reshape(-1, sampling.INDICATOR_COUNT, 4, 4, 4)

    def _copy_pool_to_host(self, name: str) -> Array:
        size = self._pool_sizes[name]
        return self.context.backend.copy_to_host(self.pools[name][: self._slot_count * size]).reshape(
            -1, size
        )

    def read_state(self) -> Array:
        """Return the conserved variables, shaped (block, i, variable, j, k)."""
        blocks = self._copy_pool_to_host("state")[self.table[:, SLOT]]
        return blocks.reshape(-1, self.plane_count, VARIABLE_COUNT, BLOCK_WIDTH, BLOCK_WIDTH)

    def write_state(self, state: Array) -> None:
        """Set all blocks from an array shaped like the result of `read_state`."""
        self._write_pool("state", state, self.table[:, SLOT])

    def _write_pool(self, name: str, values: Array, slots: Array) -> None:
        pool = self._copy_pool_to_host(name)
        pool[slots] = values.reshape(len(slots), pool.shape[1])
        self.context.backend.copy_array(pool.ravel(), self.pools[name])

    def create_snapshot(self) -> dict[str, Array]:
        slots = self.table[:, SLOT]
        return {
            "keys": self.keys,
            "slots": slots,
            "speeds": self._speeds[slots],
            "scalars": np.array([self.time_s, self.previous_time_s, self.max_speed, self.step_count]),
            **{name: self._copy_pool_to_host(name)[slots] for name in self.pools},
            **{
                f"end_fluxes_{axis}": self.context.backend.copy_to_host(runs.end_fluxes)
                for axis, runs in self._runs.items()
            },
        }

    def restore_snapshot(self, snapshot: dict[str, Array]) -> None:
        self.set_blocks(snapshot["keys"], snapshot["slots"])
        self.time_s, self.previous_time_s, self.max_speed, step_count = snapshot["scalars"].tolist()
        self.step_count, self._speeds[snapshot["slots"]] = int(step_count), snapshot["speeds"]
        for name in self.pools:
            self._write_pool(name, snapshot[name], snapshot["slots"])
        for axis, runs in self._runs.items():
            if len(runs.end_fluxes):
                self.context.backend.copy_array(snapshot[f"end_fluxes_{axis}"], runs.end_fluxes)
