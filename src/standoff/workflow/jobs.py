"""The context of every rule's script: the saved campaign, logs, a lock, and error handling."""

import os
import signal
import socket
import sys
import time
import traceback
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from standoff.campaign import locks, simulation
from standoff.campaign.plan import Campaign
from standoff.campaign.progress import ProgressReporter
from standoff.campaign.results import STAGE_OUTPUTS, Results, read_json, write_json
from standoff.errors import CaseFailed, StandoffError
from standoff.files import replace_atomically
from standoff.interrupts import handle_signals
from standoff.workflow import packing, status
from standoff.workflow.workers import run_in_workers


class Job:
    """`snakemake` is the object that Snakemake passes to a script."""

    def __init__(self, snakemake: Any, name: str) -> None:
        self.results = Results(Path(snakemake.params.results_directory))
        # Snakemake deletes the declared log before each attempt. The other one accumulates.
        self._log_paths = (self.results.get_log_path(name), Path(snakemake.log[0]))

    def write_log(self, text: str) -> None:
        for path in self._log_paths:
            with suppress(OSError):  # A full disk is reported when a result cannot be written.
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("a") as file:
                    print(time.strftime("%Y-%m-%d %H:%M:%S"), text, file=file)

    def log_info(self, text: str) -> None:
        self.write_log(text)
        with suppress(OSError):  # stderr may be closed, if the controller was killed.
            print(text, file=sys.stderr, flush=True)

    def create_progress_reporter(self, subject: str) -> ProgressReporter:
        return ProgressReporter(lambda text: self.log_info(f"{subject}: {text}"))


@contextmanager
def _run_job(snakemake: Any, name: str) -> Iterator[Job]:
    job = Job(snakemake, name)
    slurm = f", SLURM job {os.environ['SLURM_JOB_ID']}" if "SLURM_JOB_ID" in os.environ else ""
    stop_signals = (signal.SIGINT, signal.SIGTERM)

    def stop_job(number: int) -> NoReturn:
        for stop_signal in stop_signals:  # A second signal must not interrupt the cleanup.
            signal.signal(stop_signal, lambda number, frame: None)
        job.write_log(
            f"Stopped by {signal.Signals(number).name}: an interruption, a cancellation or the time limit."
        )
        sys.exit(128 + number)

    _ensure_writable_cache()
    try:
        with handle_signals(stop_job, *stop_signals):
            job.write_log(f"Started on {socket.gethostname()}, process {os.getpid()}{slurm}.")
            yield job
    except (StandoffError, OSError) as error:
        job.log_info(f"Error: {error}")
        sys.exit(1)
    except Exception:
        job.log_info(traceback.format_exc())
        sys.exit(1)


def _ensure_writable_cache() -> None:
    """Compiled kernels go to the user's cache, which a compute node may mount read-only or not at all."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    if not os.access(cache if cache.exists() else cache.parent, os.W_OK):
        os.environ["XDG_CACHE_HOME"] = str(Path(".snakemake", "cache").resolve())


@contextmanager
def run_stage(snakemake: Any, name: str) -> Iterator[tuple[Campaign, Job]]:
    """Run the block as the only job on this stage, and stamp the stage as done if it succeeds."""
    with _run_job(snakemake, name) as job, locks.wait_for_lock(job.results.get_state_path(f"locks/{name}")):
        results = job.results
        campaign = Campaign.from_directory(job.results.path)
        failure = results.get_state_path(f"failed/{name}.json")
        for stamp in results.get_state_path("done").glob(f"{name}.*"):
            stamp.unlink()
        try:
            yield campaign, job
        except Exception as error:
            with suppress(StandoffError):
                write_json(failure, {"failure": str(error) or type(error).__name__})
            raise
        failure.unlink(missing_ok=True)
        if name in STAGE_OUTPUTS:
            with replace_atomically(campaign.get_stamp_path(name)) as temporary:
                # Snakemake compares checksums, so each stamp needs unique content.
                temporary.write_text(uuid.uuid4().hex)
        job.write_log("Done.")


def run_simulations(snakemake: Any) -> None:
    """Simulate a pack's unfinished cases, and exit with status 1 if any of them merits a retry."""
    pack_id, parameters = snakemake.wildcards.pack, snakemake.params
    with (
        _run_job(snakemake, "simulate") as job,
        locks.wait_for_lock(packing.get_lock_path(job.results, pack_id)),
    ):
        results = job.results
        campaign = Campaign.from_directory(results.path)
        directories = {
            case: results.get_case_directory(case) for case in packing.read_case_ids(results, pack_id)
        }
        # A case that was started goes last, since it may be why SLURM killed the previous attempt.
        cases = sorted(
            (case for case, directory in directories.items() if not directory.finished),
            key=lambda case: directories[case].record.exists(),
        )
        worker_count = packing.count_workers(campaign.config.solver, parameters.cores)
        simulate = partial(_simulate_case, snakemake, campaign, parameters.cores // worker_count)
        has_failure = False
        for case, exit_status in run_in_workers(simulate, cases, worker_count):
            has_failure |= exit_status != 0
            if exit_status < 0:
                cause = f"its process was killed by {signal.Signals(-exit_status).name}"
                cause += ", probably for lack of memory" if exit_status == -signal.SIGKILL else ""
                Job(snakemake, case).log_info(f"Case {case} failed: {cause}.")
                write_json(directories[case].record, read_json(directories[case].record) | {"failure": cause})
        if has_failure:
            sys.exit(1)


def _simulate_case(snakemake: Any, campaign: Campaign, cores: int, case: str) -> bool:
    """Return False after CaseFailed, which is deterministic and merits no retry. Other errors exit."""
    with _run_job(snakemake, case) as job:
        run = campaign.find_run(case)
        subject = f"Scenario {run.name}" if run.role == "case" else f"{status.ROLES[run.role]}, {run.name}"
        case_directory, progress = campaign.get_case_directory(run), job.create_progress_reporter(subject)
        start_time = time.monotonic()
        try:
            simulation.simulate_case(run, case_directory, campaign.solver, campaign.config, cores, progress)
            job.log_info(f"{subject}: finished in {time.monotonic() - start_time:.0f} s.")
        except CaseFailed as error:
            job.log_info(f"{subject} failed: {error}")
            return False
    return True


def wait_for_cases(snakemake: Any) -> None:
    """Block until no job of an earlier run is active on `params.cases`."""
    cases, start_time = snakemake.params.cases, time.monotonic()
    with _run_job(snakemake, "wait") as job:
        while cases:
            time.sleep(min(0.5 + (time.monotonic() - start_time) / 10, 60))
            try:
                cases = status.find_active_cases(job.results, cases)
            except StandoffError as error:
                job.log_info(f"squeue failed, and will be retried: {error}")
