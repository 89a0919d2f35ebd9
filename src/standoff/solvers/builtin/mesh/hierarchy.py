"""Nested levels of blocks, each with half the cell size of its parent, and their regridding."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from standoff.errors import CaseFailed
from standoff.physics.materials import Jwl
from standoff.solvers.builtin.backends import Backend
from standoff.solvers.builtin.backends.layout import BLOCK_WIDTH, Array
from standoff.solvers.builtin.mesh.block_keys import decode_keys, encode_keys
from standoff.solvers.builtin.mesh.level import Level, MeshContext
from standoff.solvers.builtin.mesh.tagging import select_child_keys
from standoff.solvers.builtin.mesh.triangles import build_triangle_index
from standoff.solvers.builtin.mesh.walls import WallStore
from standoff.solvers.builtin.numerics.equation_of_state import scale_jwl_coefficients
from standoff.solvers.builtin.planning.domain import Domain
from standoff.solvers.builtin.planning.refinement import RefinementZones

# From a level's cell size and the time in seconds.
RefinementCriterion = Callable[[float, float], RefinementZones]
# From a level to the state of its blocks, shaped like the result of `Level.read_state`.
InitialCondition = Callable[[Level], Array]


class Hierarchy:
    """The base level covers the domain. Every finer block lies in a coarse block, and keeps those beside it.

    A front may be refined up to the edge of the coarse level, so that it never outruns its fine cells. Until
    the coarse level is next regridded, that edge of the fine level is an outflow boundary.
    """

    def __init__(
        self,
        backend: Backend,
        domain: Domain,
        jwl: Jwl,
        criterion: RefinementCriterion,
        triangles: Array | None = None,
        max_bytes: float = np.inf,
    ) -> None:
        self.domain, self._criterion, self._max_bytes = domain, criterion, max_bytes
        frame = domain.frame
        index = None if triangles is None else build_triangle_index(frame.transform_points(triangles))
        self.walls = WallStore(backend, index, domain.base_cell_size, frame.has_ground)
        context = MeshContext(backend, frame, self.walls, scale_jwl_coefficients(jwl))
        self.levels: list[Level] = []
        for number in range(domain.level_count):
            parent, can_refine = self.levels[-1] if number else None, number + 1 < domain.level_count
            self.levels.append(Level(context, parent, domain.base_cell_size / 2**number, can_refine))

    @property
    def active_levels(self) -> list[Level]:
        return [level for level in self.levels if len(level.keys)]

    def initialize_state(self, initial_condition: InitialCondition, time_s: float = 0.0) -> None:
        """Build the levels that the criterion asks for, and fill each from `initial_condition`."""
        base_keys = encode_keys(np.argwhere(np.ones(self.domain.block_counts)) + self.domain.first_block)
        for _ in range(2):  # the second pass adds the coarse blocks around the finer ones
            for level in self.levels:
                level.time_s = time_s
                keys = self._select_blocks(level) if level.parent else base_keys
                if not np.isin(keys, level.keys).all():
                    level.set_blocks(np.union1d(keys, level.keys))
                    self._check_memory(level)
                    level.write_state(initial_condition(level))
                    level.advance_to(time_s, 0.0, False, True)
        for fine, coarse in pairwise(reversed(self.active_levels)):
            fine.set_blocks(fine.keys)  # links it to the coarse blocks of the second pass
            fine.restrict_to_parent()
            coarse.advance_to(time_s, 0.0, False, True)

    def regrid_level(self, level: Level) -> None:
        """Update the blocks of `level`, which must be at the same time as its parent."""
        assert level.parent
        if not len(level.keys):
            level.time_s, level.max_speed, level.step_count = level.parent.time_s, 0.0, 0
        keys = self._select_blocks(level)
        if not np.array_equal(keys, level.keys):
            is_new = level.set_blocks(keys)
            self._check_memory(level)
            level.prolong_blocks(is_new)
            for child in self.active_levels[level.index + 1 : level.index + 2]:
                child.set_blocks(child.keys)  # its ghost cells may lie in the new blocks

    def _select_blocks(self, level: Level) -> Array:
        parent, frame = level.parent, self.domain.frame
        assert parent
        zones, block_width = self._criterion(level.cell_size, parent.time_s), BLOCK_WIDTH * level.cell_size
        candidates = [level.keys[:0]]
        if len(zones.centres) and len(parent.keys):
            indicators = parent.compute_indicators()
            if not np.isfinite(indicators.max()):
                raise CaseFailed(f"diverged: the flow is not finite at {parent.time_s * 1e3:.3g} ms")
            zones = zones.scale_lengths(1 / block_width)
            candidates.append(select_child_keys(parent.keys, indicators, frame.dimension_count, zones))
        candidates += [
            child.get_parent_keys(child.keys) for child in self.levels[level.index + 1 : level.index + 2]
        ]
        keys = np.unique(np.concatenate(candidates), sorted=True)
        keys = keys[keys >= 0]
        return keys[parent.find_slots(encode_keys(decode_keys(keys) >> 1)) >= 0]

    def _check_memory(self, level: Level) -> None:
        if self.walls.byte_count + sum(other.byte_count for other in self.levels) > self._max_bytes:
            raise CaseFailed(
                f"The level of {level.cell_size:.3g} m cells exceeded solver.memory_gb = "
                f"{self._max_bytes / 1e9:g}. Raise that, or use a coarser solver.resolution."
            )
