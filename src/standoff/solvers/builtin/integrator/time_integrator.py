"""Berger-Colella time stepping: each level takes as many steps as it needs to catch up with its parent."""

import math
from collections.abc import Callable, Iterator

from standoff.errors import CaseFailed
from standoff.physics.materials import AIR_SOUND_SPEED
from standoff.solvers.builtin.mesh.hierarchy import Hierarchy
from standoff.solvers.builtin.mesh.level import Level
from standoff.solvers.builtin.numerics.state import SPEED_UNIT_M_S

_COURANT = 0.85
_SOUND_COURANT = 0.6  # longer steps make weak shocks ring along the grid's diagonals
_STEP_TOLERANCE = 1.1  # a step may be this much longer than planned, to save a substep
_MAX_PHYSICAL_SPEED = 200  # in speed units: several times that of any detonation product
# In steps of the parent. A front crosses under two coarse cells in that time, which is the margin of
# `tagging`.
_REGRID_INTERVAL = 2


class TimeIntegrator:
    """`compute_heat` gives the afterburn energy in J/kg between two times.

    `on_synchronized` is called with a level whenever it and all finer ones have reached the same time.
    """

    def __init__(
        self,
        hierarchy: Hierarchy,
        compute_heat: Callable[[float, float], float] = lambda start_s, end_s: 0.0,
        on_synchronized: Callable[[Level], None] = lambda level: None,
    ) -> None:
        self._hierarchy, self._compute_heat, self._on_synchronized = hierarchy, compute_heat, on_synchronized
        self.cell_step_count = 0

    def iterate_steps(self, end_time_s: float = math.inf) -> Iterator[float]:
        """Yield the time after each step of the finest level.

        The hierarchy alone holds the state between steps.
        """
        levels = self._hierarchy.levels
        while (time_s := self._hierarchy.active_levels[-1].time_s) < end_time_s:
            level = next(level for level in self._hierarchy.active_levels if level.time_s == time_s)
            while True:
                child = levels[level.index + 1] if level.index + 1 < len(levels) else None
                if child and level.step_count % _REGRID_INTERVAL == 0:
                    self._hierarchy.regrid_level(child)
                has_child = bool(child and len(child.keys))
                self._advance_level(level, level.parent.time_s if level.parent else end_time_s, has_child)
                if not (child and has_child):
                    break
                level = child
            self._synchronize_levels(level)
            yield level.time_s

    def _synchronize_levels(self, level: Level) -> None:
        self._on_synchronized(level)
        while level.parent and level.time_s == level.parent.time_s:
            level.reflux_parent()
            level.restrict_to_parent()
            level = level.parent
            self._on_synchronized(level)

    def _advance_level(self, level: Level, limit_s: float, has_child: bool) -> None:
        if not level.max_speed < _MAX_PHYSICAL_SPEED:
            raise CaseFailed(
                f"diverged: the wave speed is {level.max_speed * SPEED_UNIT_M_S:.3g} m/s "
                f"at {level.time_s * 1e3:.3g} ms"
            )
        dt_s, remaining_s = self._plan_time_step(level), limit_s - level.time_s
        if math.isfinite(remaining_s):
            dt_s = remaining_s / math.ceil(remaining_s / dt_s / _STEP_TOLERANCE)
        end_s = limit_s if dt_s == remaining_s else level.time_s + dt_s
        level.step_count += 1
        level.advance_to(
            end_s,
            self._compute_heat(level.time_s, end_s),
            has_child,
            level.step_count % _REGRID_INTERVAL == 0,
        )
        self.cell_step_count += level.cell_count

    def _plan_time_step(self, level: Level) -> float:
        """Return a stable step that holds one or two steps of the next finer level, whichever costs less."""
        dt_s, cell_steps = math.inf, 0
        for other in reversed(self._hierarchy.active_levels[level.index :]):
            stable_s = other.cell_size / max(
                other.max_speed * SPEED_UNIT_M_S / _COURANT, AIR_SOUND_SPEED / _SOUND_COURANT
            )
            # For each number of substeps: the step, and its cost.
            options = [
                (min(stable_s, count * dt_s), other.cell_count + count * cell_steps) for count in (2, 1)
            ]
            dt_s, cell_steps = min(options, key=lambda option: option[1] / option[0])
        return dt_s
