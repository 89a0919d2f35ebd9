"""Running a case's Allrun, and monitoring the solver's log."""

import fcntl
import os
import re
import signal
import subprocess
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

from standoff.errors import CaseFailed, StandoffError
from standoff.solvers.blastfoam.charge import Charge, compute_source_errors, validate_source_errors
from standoff.solvers.blastfoam.probe_files import MAX_PRESSURE_PA

_FATAL_ERROR_PATTERN = re.compile(
    r"FOAM FATAL (?:IO )?ERROR:?(.*?)(?:From function|From |FOAM exiting|\Z)", re.DOTALL
)
_MAX_PRESSURE_PATTERN = re.compile(r"max\(p\): ([-+.\w]+),")
_MAX_STEPS_WITHOUT_TOTALS = 100
# Written once the source is validated. Meshing deletes it with the other logs.
_SOURCE_LOG = "log.sourceErrors"


@contextmanager
def _start_allrun(case_directory: Path, rank_count: int, stage: str) -> Iterator[subprocess.Popen[str]]:
    with subprocess.Popen(
        ["bash", "Allrun", str(rank_count), stage],
        cwd=case_directory,
        env=os.environ | {"PWD": str(case_directory.resolve())},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
    ) as process:
        try:
            yield process
        finally:
            process.terminate()


def _raise_program_failure(program: str, log: Path, log_tail: str) -> NoReturn:
    """Raise CaseFailed for a reproducible error, and StandoffError, which allows a retry, otherwise."""
    if fatal_error := _FATAL_ERROR_PATTERN.search(log_tail):
        cause = " ".join(re.sub(r"\[\d+\]", "", fatal_error[1]).split())[:300]
        raise CaseFailed(f"{program} stopped: {cause} (see {log})")
    if "sigFpe::sigHandler" in log_tail or "Floating point exception" in log_tail:
        raise CaseFailed(f"the run diverged: {program} hit a floating-point exception (see {log})")
    raise StandoffError(f"{program} was killed or crashed: {' '.join(log_tail.split())[-200:]} (see {log})")


def wait_for_orphaned_processes(case_directory: Path) -> None:
    """Block until the child processes of a killed run have exited and released Allrun.lock."""
    with (case_directory / "Allrun.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)


def run_meshing(case_directory: Path, rank_count: int) -> None:
    with _start_allrun(case_directory, rank_count, "mesh") as process:
        output = process.communicate()[0]
    if process.returncode:
        failure = re.search(r"^(\w+) failed$", output, re.MULTILINE)
        if failure is None:
            raise StandoffError(f"{case_directory / 'Allrun'} stopped: {output.strip()[-300:]}")
        log = case_directory / f"log.{failure[1]}"
        _raise_program_failure(failure[1], log, log.read_text(errors="replace")[-20_000:])


def is_source_validated(case_directory: Path) -> bool:
    return (case_directory / _SOURCE_LOG).exists()


def run_solver(
    case_directory: Path, rank_count: int, charge: Charge | None, on_step: Callable[[float], None]
) -> None:
    """Run blastFoam, and abort on an invalid source or pressure. `charge` is None on a resume."""
    log_path = case_directory / "log.blastFoam"
    recent_lines: deque[str] = deque(maxlen=400)
    time, step_count = 0.0, 0
    with (
        _start_allrun(case_directory, rank_count, "solve") as process,
        log_path.open("a", buffering=1) as log,
    ):
        assert process.stdout is not None
        for line in process.stdout:
            log.write(line)
            recent_lines.append(line)
            if step := re.fullmatch(r"Time = ([-+.e\d]+)\n", line):
                time, step_count = float(step[1]), step_count + 1
                on_step(time)
                if charge and (errors := compute_source_errors(charge, "".join(recent_lines))):
                    validate_source_errors(errors)
                    summary = "".join(f"{name} {error:+.4%}\n" for name, error in errors.items())
                    (case_directory / _SOURCE_LOG).write_text(summary)
                    charge = None
                if charge and step_count > _MAX_STEPS_WITHOUT_TOTALS:
                    raise CaseFailed(
                        "the source cannot be checked: keep `totals` in the controlDict template"
                    )
            elif (peak := _MAX_PRESSURE_PATTERN.match(line)) and not 0 < float(peak[1]) < MAX_PRESSURE_PA:
                raise CaseFailed(
                    f"the run diverged: the largest pressure is {peak[1]} Pa at {time:g} s (see {log_path})"
                )
        process.wait()
    if process.returncode == -signal.SIGFPE:  # Without an MPI launcher, nothing logs the signal.
        recent_lines.append("Floating point exception")
    if process.returncode or "End\n" not in recent_lines:
        _raise_program_failure("blastFoam", log_path, "".join(recent_lines))
