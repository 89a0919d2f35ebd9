"""The three-dimensional run of a case at one resolution."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from standoff.physics.loads import Histories
from standoff.physics.materials import MATERIALS
from standoff.solvers.builtin.backends import Backend
from standoff.solvers.builtin.backends.layout import Array
from standoff.solvers.builtin.integrator.probe_recorder import ProbeRecorder
from standoff.solvers.builtin.integrator.symmetric_stages import InitialFlow
from standoff.solvers.builtin.integrator.termination import TerminationCriterion
from standoff.solvers.builtin.integrator.time_integrator import TimeIntegrator
from standoff.solvers.builtin.mesh.hierarchy import Hierarchy
from standoff.solvers.builtin.planning.domain_of_dependence import LoadSchedule, WaveEstimate
from standoff.solvers.builtin.planning.refinement import PointCriterion
from standoff.solvers.builtin.planning.source import compute_afterburn_heat
from standoff.solvers.builtin.planning.stages import plan_stages
from standoff.solvers.builtin.planning.targets import Targets
from standoff.solvers.protocol import Case

_TERMINATION_INTERVAL = 16  # steps of the finest level


class Run:
    """`schedule`, from a coarser run, controls the refinement. Without one, the run's own record does."""

    def __init__(
        self, case: Case, targets: Targets, schedule: LoadSchedule | None, backend: Backend, max_bytes: float
    ) -> None:
        stage, is_pilot = plan_stages(case, targets)[-1], schedule is None
        criterion = PointCriterion(
            case, stage, targets, lambda time_s: self._recorder.get_running_windows(time_s), is_pilot
        )
        triangles = None if case.structure is None else case.structure.triangles
        jwl, compute_heat = MATERIALS[case.source.material], partial(compute_afterburn_heat, case)
        self.hierarchy = Hierarchy(backend, stage.domain, jwl, criterion, triangles, max_bytes)
        self._recorder = ProbeRecorder(self.hierarchy, targets, WaveEstimate(case), schedule)
        criterion.max_cell_sizes = self._recorder.max_cell_sizes
        self._integrator = TimeIntegrator(self.hierarchy, compute_heat, self._recorder.record_level)
        self.termination = TerminationCriterion(case, targets, self.hierarchy, self._recorder, is_pilot)
        self._start_time_s = 0.0
        # After each step: the time, and the cell-steps so far.
        self.work_history: list[tuple[float, int]] = []

    def initialize_flow(self, flow: InitialFlow) -> None:
        self._start_time_s = flow.time_s
        self.hierarchy.initialize_state(*flow)

    def iterate_steps(self) -> Iterator[float]:
        """Yield the time after each step, when a snapshot can be taken."""
        for time_s in self._integrator.iterate_steps():
            self.work_history.append((time_s, self._integrator.cell_step_count))
            if len(self.work_history) % _TERMINATION_INTERVAL == 0 and self.termination.is_satisfied(time_s):
                return
            yield time_s

    def create_schedule(self) -> LoadSchedule:
        return self._recorder.create_schedule()

    def assemble_histories(self) -> Histories:
        return self._recorder.assemble_histories(self._start_time_s)

    def create_snapshot(self) -> dict[str, Array]:
        snapshot = {"start_time_s": np.array(self._start_time_s), "work_history": np.array(self.work_history)}
        for level in self.hierarchy.levels:
            snapshot |= {
                f"level{level.index}_{name}": array for name, array in level.create_snapshot().items()
            }
        return snapshot | self._recorder.create_snapshot()

    def restore_snapshot(self, snapshot: dict[str, Array]) -> None:
        self._start_time_s = float(snapshot["start_time_s"])
        self.work_history = [(time_s, int(count)) for time_s, count in snapshot["work_history"].tolist()]
        self._integrator.cell_step_count = self.work_history[-1][1]
        for level in self.hierarchy.levels:
            prefix = f"level{level.index}_"
            level.restore_snapshot(
                {
                    name.removeprefix(prefix): array
                    for name, array in snapshot.items()
                    if name.startswith(prefix)
                }
            )
        self._recorder.restore_snapshot(snapshot)
