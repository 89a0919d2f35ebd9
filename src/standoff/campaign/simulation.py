"""Simulation of one case, under an exclusive lock, resuming from its last checkpoint."""

import os
import resource
import time
from contextlib import suppress
from typing import Any

from standoff.campaign import loads, locks
from standoff.campaign.progress import ProgressReporter
from standoff.campaign.results import CaseDirectory, read_json, write_json
from standoff.campaign.runs import Run
from standoff.config import Config
from standoff.errors import CaseFailed, StandoffError
from standoff.physics.averaging import average_histories
from standoff.solvers import Progress, Solver
from standoff.storage import read_case_histories, write_case

RECORD_INTERVAL_S = 2.0


def _read_cpu_time() -> float:
    """Return the CPU seconds of this process's threads and of its terminated children."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


class _CaseRecorder:
    """Updates case.json. `core_seconds` accumulates over attempts."""

    def __init__(self, run: Run, case_directory: CaseDirectory, rank_count: int) -> None:
        # MPI ranks on other nodes, or under srun, are not children of this process. Ranks busy-wait, so the
        # CPU time of each is the elapsed time.
        self._read_clock = _read_cpu_time if rank_count == 1 else lambda: rank_count * time.monotonic()
        self._path = case_directory.record
        self._offset_s = read_json(self._path).get("core_seconds", 0.0) - self._read_clock()
        self._values = {"name": run.name, "role": run.role, "parts": run.parts}
        self.update_record()

    @property
    def core_seconds(self) -> float:
        return self._offset_s + self._read_clock()

    def update_record(self, **values: Any) -> None:
        self._values |= values
        write_json(self._path, self._values | {"core_seconds": self.core_seconds})


def simulate_case(
    run: Run,
    case_directory: CaseDirectory,
    solver: Solver,
    config: Config,
    cores: int = 1,
    progress: Progress = lambda fraction: None,
) -> None:
    """Block until the case's lock is free. If the run gives no loads, record the cause and raise."""
    with locks.wait_for_lock(case_directory.lock):
        if not case_directory.finished:
            # A job that is killed during a write leaves its temporary file.
            for temporary_file in case_directory.path.glob(".*.partial*"):
                temporary_file.unlink()
            recorder = _CaseRecorder(run, case_directory, cores if solver.name == "blastfoam" else 1)
            record_progress = ProgressReporter(
                lambda text: recorder.update_record(progress_text=text), RECORD_INTERVAL_S, RECORD_INTERVAL_S
            )

            def report_progress(fraction: float) -> None:
                record_progress(fraction)
                progress(fraction)

            outcome = {}
            try:
                case, probes = run.build_solver_case(), run.case.probes
                solver.prepare_case(case, case_directory.path)
                histories = solver.run_case(case, case_directory.path, cores, report_progress)
                if panels := run.panels:
                    histories = average_histories(histories, len(probes) - len(panels), panels.point_counts)
                case_loads = loads.extract_case_loads(
                    histories, len(probes), config.extraction, recorder.core_seconds
                )
                # The mesh check evaluates faults itself, since some of its probes are informational.
                if case_loads.faults and run.role != "mesh":
                    raise CaseFailed(loads.describe_faults(case_loads.faults, probes))
                write_case(
                    case_directory.result,
                    histories,
                    len(probes),
                    loads.serialize_loads(case_loads, run.id, config.extraction),
                )
            except Exception as error:
                outcome["failure"] = str(error) or type(error).__name__
                raise
            finally:
                with suppress(StandoffError):  # On a full disk, report the original error.
                    recorder.update_record(**outcome)
        loads.read_result(case_directory.result, run.id)
        if not config.solver.keep_fields:
            _verify_result(case_directory)
            solver.prune_case(case_directory.path)


def render_case(run: Run, case_directory: CaseDirectory, solver: Solver) -> None:
    """Write the solver's input files, unless the case is running or finished."""
    if lock := locks.acquire_lock(case_directory.lock, timeout_s=0):
        with lock:
            if not case_directory.finished:
                solver.prepare_case(run.build_solver_case(), case_directory.path)


def _verify_result(case_directory: CaseDirectory) -> None:
    """Flush the result to disk and read it back, before the fields are deleted."""
    with case_directory.result.open("rb") as file:
        os.fsync(file.fileno())
    read_case_histories(case_directory.result, surface=False)
