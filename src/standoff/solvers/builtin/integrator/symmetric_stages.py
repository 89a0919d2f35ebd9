"""The spherical and axisymmetric stages, which carry the wave from the charge to the first obstacle."""

from functools import partial
from typing import NamedTuple

import numpy as np

from standoff.physics.materials import AIR_SOUND_SPEED, MATERIALS
from standoff.solvers.builtin.backends.cpu import CpuBackend
from standoff.solvers.builtin.backends.layout import Array
from standoff.solvers.builtin.integrator.time_integrator import TimeIntegrator
from standoff.solvers.builtin.mesh.hierarchy import Hierarchy, InitialCondition
from standoff.solvers.builtin.mesh.initial_conditions import (
    compute_cell_centres,
    create_charge_condition,
    create_remap_condition,
)
from standoff.solvers.builtin.mesh.level import Level
from standoff.solvers.builtin.numerics.state import AMBIENT_ENERGY, SPEED_UNIT_M_S, Conserved
from standoff.solvers.builtin.planning.refinement import SourceCriterion
from standoff.solvers.builtin.planning.source import compute_afterburn_heat
from standoff.solvers.builtin.planning.stages import Stage
from standoff.solvers.protocol import Case

_DISTURBED_ENERGY = 5e-5  # 2 Pa
_SMEARED_CELLS = 4


class InitialFlow(NamedTuple):
    condition: InitialCondition
    time_s: float


def _measure_disturbed_radius(level: Level, centre: Array) -> float:
    energy = level.read_state()[:, :, Conserved._fields.index("energy")]
    centres = compute_cell_centres(level)[np.abs(energy - AMBIENT_ENERGY) > _DISTURBED_ENERGY]
    return float(np.linalg.norm(centres - centre, axis=-1).max(initial=0))


def _advance_to_radius(case: Case, hierarchy: Hierarchy, end_radius: float) -> float:
    """Approach `end_radius` in intervals that no wave can overshoot, and return the final time."""
    integrator = TimeIntegrator(hierarchy, partial(compute_afterburn_heat, case))
    centre = hierarchy.domain.frame.transform_points(np.array(case.scenario.position, float))
    while True:
        finest = hierarchy.active_levels[-1]
        # The front is on the finest level. The coarser ones, which smear it, guard against its loss there.
        radius = max(
            _measure_disturbed_radius(level, centre) - _SMEARED_CELLS * (level.cell_size - finest.cell_size)
            for level in hierarchy.active_levels[-3:]
        )
        if radius > end_radius - finest.cell_size:
            return finest.time_s
        speed = max(finest.max_speed * SPEED_UNIT_M_S, AIR_SOUND_SPEED)
        for _ in integrator.iterate_steps(finest.time_s + min(end_radius - radius, radius) / speed):
            pass


def run_symmetric_stages(case: Case, stages: list[Stage]) -> InitialFlow:
    """Return the flow at the end of the last stage, or the charge if there is none."""
    flow, burst = InitialFlow(create_charge_condition(case), 0.0), np.array(case.scenario.position, float)
    for stage in stages:
        hierarchy = Hierarchy(
            CpuBackend(), stage.domain, MATERIALS[case.source.material], SourceCriterion(case, stage)
        )
        hierarchy.initialize_state(*flow)
        time_s = _advance_to_radius(case, hierarchy, stage.end_radius)
        radius = stage.end_radius + 4 * stage.front_cell_size
        flow = InitialFlow(create_remap_condition(hierarchy, burst, radius), time_s)
    return flow
