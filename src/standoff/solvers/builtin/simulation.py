"""A whole case: a pilot run on cells of twice the size, and then the run that gives the loads.

The pilot contributes no pressures. It shows when each point is loaded, which limits the air that the main run
must refine, and its loads give the estimate of the discretisation error.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from standoff.physics.loads import Histories, extract_loads
from standoff.solvers.builtin.backends import Backend
from standoff.solvers.builtin.backends.layout import Array
from standoff.solvers.builtin.integrator.checkpoint import CheckpointFile
from standoff.solvers.builtin.integrator.run import Run
from standoff.solvers.builtin.integrator.symmetric_stages import InitialFlow, run_symmetric_stages
from standoff.solvers.builtin.mesh_error import estimate_mesh_errors
from standoff.solvers.builtin.planning.cost import PILOT_COST_FRACTION
from standoff.solvers.builtin.planning.domain_of_dependence import LoadSchedule
from standoff.solvers.builtin.planning.stages import plan_stages
from standoff.solvers.builtin.planning.targets import Targets, plan_targets, split_free_field
from standoff.solvers.protocol import Case, Progress


class PilotResult(NamedTuple):
    peak_kpa: Array
    impulse_pa_s: Array
    windows: Array  # with `candidate_keys`, a `LoadSchedule`
    candidate_keys: Array
    work_fractions: Array  # rows of a time, and the fraction of the cell-steps that were taken by then


def _merge_histories(parts: list[Histories], order: Array) -> Histories:
    time_s = np.unique(np.concatenate([part.time_s for part in parts]))
    rows = [
        np.interp(time_s, part.time_s, row, right=np.nan) for part in parts for row in part.overpressure_pa
    ]
    arrays = [part.get_point_arrays() for part in parts]
    point_arrays = {
        name: np.concatenate([each[name] for each in arrays])[order]
        for name in arrays[0].keys() - {"overpressure_pa"}
    }
    return Histories(time_s, np.array(rows, np.float32)[order], **point_arrays)


class Simulation:
    def __init__(
        self, backend: Backend, checkpoint: CheckpointFile, max_bytes: float, progress: Progress
    ) -> None:
        self._backend, self._checkpoint, self._max_bytes, self._progress = (
            backend,
            checkpoint,
            max_bytes,
            progress,
        )
        self._saved_arrays = checkpoint.load_arrays()

    def run_case(self, case: Case) -> Histories:
        groups = split_free_field(case)
        if len(groups) == 1:
            return self._run_group(case)
        # Each group of a free field takes seconds, so none is checkpointed.
        self._checkpoint.interval_s, progress, parts = math.inf, self._progress, []
        for number, (_, group) in enumerate(groups):
            self._progress = lambda fraction, done=number: progress((done + fraction) / len(groups))  # type: ignore[misc]
            parts.append(self._run_group(group))
        return _merge_histories(parts, np.argsort(np.concatenate([rows for rows, _ in groups])))

    def _run_group(self, case: Case) -> Histories:
        targets = plan_targets(case)
        # Both runs start from the same flow, which a run that resumes does not need.
        get_flow = cache(lambda: run_symmetric_stages(case, plan_stages(case, targets)[:-1]))
        if PilotResult._fields[0] in self._saved_arrays:
            pilot = PilotResult(*map(self._saved_arrays.pop, PilotResult._fields))
        else:
            pilot = self._run_pilot(replace(case, resolution=2 * case.resolution), get_flow)
        run = self._start_run(case, targets, LoadSchedule(pilot.windows, pilot.candidate_keys), get_flow)
        for time_s in run.iterate_steps():
            self._checkpoint.save_if_due(lambda: run.create_snapshot() | pilot._asdict())
            self._progress(
                PILOT_COST_FRACTION
                + (1 - PILOT_COST_FRACTION) * float(np.interp(time_s, *pilot.work_fractions.T))
            )
        histories = run.assemble_histories()
        loads = extract_loads(histories).columns
        peak_errors, impulse_errors = estimate_mesh_errors(
            targets, case.scenario.position, loads, pilot.peak_kpa, pilot.impulse_pa_s
        )
        return replace(histories, peak_mesh_error=peak_errors, impulse_mesh_error=impulse_errors)

    def _run_pilot(self, case: Case, get_flow: Callable[[], InitialFlow]) -> PilotResult:
        run = self._start_run(case, plan_targets(case), None, get_flow)
        for time_s in run.iterate_steps():
            self._checkpoint.save_if_due(run.create_snapshot)
            self._progress(PILOT_COST_FRACTION * min(time_s / run.termination.min_time_s, 1.0))
        loads, work = extract_loads(run.assemble_histories()).columns, np.array(run.work_history)
        return PilotResult(
            loads["peak_kpa"],
            loads["impulse_pa_s"],
            *run.create_schedule(),
            work / (1, work[-1, 1]),
        )

    def _start_run(
        self, case: Case, targets: Targets, schedule: LoadSchedule | None, get_flow: Callable[[], InitialFlow]
    ) -> Run:
        """Return a run, restored from the checkpoint if the case stopped in it."""
        run = Run(case, targets, schedule, self._backend, self._max_bytes)
        if self._saved_arrays:
            run.restore_snapshot(self._saved_arrays)
            self._saved_arrays = {}
        else:
            run.initialize_flow(get_flow())
        return run
