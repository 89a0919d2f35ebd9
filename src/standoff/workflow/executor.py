"""The SLURM executor plugin, with its submission and polling replaced.

The plugin waits indefinitely for a job in a state that it does not list, counts a submit limit as a failed
attempt, and starts each job through a second Snakemake that removes SLURM_CONF and other variables.
Here one thread submits and polls, and a job that waits for submission is an active job without an id.
"""

import os
import threading
import time
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import snakemake_executor_plugin_slurm as plugin
from snakemake_executor_plugin_slurm.utils import get_job_wildcards
from snakemake_executor_plugin_slurm.validation import validate_or_get_slurm_job_id
from snakemake_interface_executor_plugins.executors.base import SubmittedJobInfo

from standoff.errors import StandoffError
from standoff.workflow import cluster
from standoff.workflow.submission import Submission, get_clusters

MAX_POLL_INTERVAL_S = 60
_ORDINARY_REASONS = {"None", "Priority", "Resources", "BeginTime"}


@dataclass
class _Attempt:
    submission: Submission
    log_pattern: Path
    cluster_name: str = ""
    final_state: str = ""
    progress: float = 0.0

    def can_continue_after(self, state: str) -> bool:
        """Return whether to resubmit without using a retry. A case may outlast the longest time limit."""
        submission = self.submission
        if state != "TIMEOUT" or submission.allocation.minutes + 1 <= submission.limits.minutes:
            return state == "PREEMPTED"
        previous_progress, self.progress = self.progress, submission.read_progress()
        return self.progress > previous_progress


class SlurmExecutor(plugin.Executor):  # type: ignore[misc, unused-ignore]
    """`create_submission` returns the submission of a Snakemake job's first attempt."""

    create_submission: Callable[[Any], Submission]

    def __init__(self, workflow: Any, logger: Any) -> None:
        self._wakeup = threading.Event()
        self._attempts: dict[Any, _Attempt] = {}
        self._printed_messages: set[str] = set()
        self._last_change_time = time.monotonic()
        workflow.executor_settings.status_command = None
        # If the controller itself is a SLURM job, the plugin deletes every SLURM_ variable.
        location = {name: value for name, value in os.environ.items() if name.startswith("SLURM_CONF")}
        super().__init__(workflow, logger)
        os.environ.update(location)

    def additional_general_args(self) -> str:
        """The job runs in the batch step, on Snakemake's local executor."""
        return ""

    def run_jobs(self, jobs: list[Any]) -> None:
        for job in sorted(jobs, key=lambda job: -job.priority):
            self.run_job_pre(job)
            self.run_job(job)
        self._wakeup.set()

    def run_job(self, job: Any) -> None:
        submission, wildcards = self.create_submission(job), get_job_wildcards(job)
        if previous := self._attempts.get(job):
            submission.min_memory_mb = previous.submission.min_memory_mb
            submission.allocation = submission.allocation.grow_after(
                previous.final_state, previous.submission.allocation
            )
        log_pattern = self.slurm_logdir / f"rule_{job.name}" / wildcards / "%j.log"
        submission.script = self.format_job_exec(job)
        submission.parameters = {
            "run_uuid": self.run_uuid,
            "slurm_logfile": log_pattern,
            "comment_str": f"rule_{job.name}" + (f"_wildcards_{wildcards}" if wildcards else ""),
            "workdir": self.workflow.workdir_init,
        } | ({"partition": self.get_partition_arg(job)} if self._partitions else {})
        self._attempts[job] = _Attempt(submission, log_pattern, progress=submission.read_progress())
        self.report_job_submission(SubmittedJobInfo(job))

    async def check_active_jobs(self, active_jobs: list[Any]) -> AsyncIterator[Any]:
        queues: dict[str, dict[str, cluster.QueuedJob]] = {}
        try:
            for name in {
                self._attempts[info.job].cluster_name for info in active_jobs if info.external_jobid
            }:
                queues[name] = cluster.query_queue(name)
        except StandoffError as error:
            self._warn_once(f"squeue failed, and will be retried: {error}")
        full_queues: set[str] = set()
        for info in active_jobs:
            attempt = self._attempts[info.job]
            is_active = True
            if info.external_jobid and attempt.cluster_name in queues:
                is_active = self._update_job(info, queues[attempt.cluster_name].get(info.external_jobid))
            # After one temporary rejection, the rule's other jobs wait for the next poll.
            if is_active and not info.external_jobid and self.wait and info.job.name not in full_queues:
                is_active = self._submit_attempt(info, full_queues)
            if is_active:
                yield info

    async def sleep(self) -> None:
        """Block the polling thread. The interval grows while no job is submitted or ends."""
        interval_s = self.workflow.executor_settings.init_seconds_before_status_checks
        idle_s = time.monotonic() - self._last_change_time
        self._wakeup.wait(max(interval_s, min(idle_s / 20, MAX_POLL_INTERVAL_S)))
        self._wakeup.clear()

    def shutdown(self) -> None:
        self.wait = False
        self._wakeup.set()
        super().shutdown()

    def cancel(self) -> None:
        """Cancel by name once polling has stopped, since a poll removes its jobs from `active_jobs`."""
        self.shutdown()
        for clusters in {get_clusters(attempt.submission.resources) for attempt in self._attempts.values()}:
            self._run_scancel(clusters, f"--name={self.run_uuid}")

    def _submit_attempt(self, info: Any, full_queues: set[str]) -> bool:
        """Return False if SLURM rejects the job permanently."""
        attempt = self._attempts[info.job]
        try:
            attempt.log_pattern.parent.mkdir(parents=True, exist_ok=True)
            output = attempt.submission.run_sbatch()
        except (StandoffError, OSError) as error:
            if cluster.TEMPORARY_REJECTION.search(str(error)):
                self._warn_once(f"Waiting until SLURM accepts more jobs. {error}")
                full_queues.add(info.job.name)
                return True
            self._report_failure(info, "REJECTED", f"SLURM rejected a job of {info.job.name}: {error}")
            return False
        job_id, _, cluster_name = output.strip().rpartition("\n")[2].partition(";")
        info.external_jobid = validate_or_get_slurm_job_id(job_id, output)
        attempt.cluster_name = cluster_name if get_clusters(attempt.submission.resources) else ""
        self._last_change_time = time.monotonic()
        self.logger.info(
            f"Job {info.job.jobid} has been submitted with SLURM jobid {info.external_jobid}, for "
            f"{attempt.submission.allocation} (log: {self._get_log_path(info)})."
        )
        return True

    def _update_job(self, info: Any, queued: cluster.QueuedJob | None) -> bool:
        """Return False once the job's outcome is reported. Clear its id if it must be submitted again."""
        attempt, subject = self._attempts[info.job], f"SLURM job {info.external_jobid} ({info.job.name})"
        if queued:  # Whatever its state is called, a job that squeue lists has not ended.
            if not cluster.NEVER_STARTS.search(f"{queued.state} {queued.reason}"):
                if queued.state == "PENDING" and queued.reason not in _ORDINARY_REASONS:
                    self._warn_once(f"Jobs of {info.job.name} are pending: {queued.reason}")
                return True
            if not self._run_scancel(attempt.cluster_name, info.external_jobid):
                return True
            message = f"{subject} cannot start with {attempt.submission.allocation}: {queued.reason}."
            if not attempt.submission.reduce_limits(queued.reason):
                self._report_failure(info, "REJECTED", message)
                return False
            self.logger.warning(f"{message} It is submitted again with less.")
            info.external_jobid = None
            return True
        self._last_change_time = time.monotonic()
        state = cluster.query_final_state(info.external_jobid, attempt.cluster_name)
        if attempt.can_continue_after(state):
            self.logger.warning(f"{subject} ended as {state}, and is submitted again.")
            info.external_jobid = None
            return True
        if state == "COMPLETED" or (state == "UNKNOWN" and all(map(os.path.exists, info.job.output))):
            if not self.workflow.executor_settings.keep_successful_logs:
                with suppress(OSError):
                    self._get_log_path(info).unlink()
            self.report_job_success(info)
        else:
            self._report_failure(
                info, state, f"{subject} ended as {state}, with {attempt.submission.allocation}."
            )
        return False

    def _report_failure(self, info: Any, state: str, message: str) -> None:
        self._attempts[info.job].final_state = state
        log = "" if state == "REJECTED" else f" Log: {self._get_log_path(info)}"
        self.logger.warning(message + log)  # --quiet=rules hides the report of a job's error.
        self.report_job_error(info)

    def _run_scancel(self, clusters: str, selector: str) -> bool:
        try:
            cluster.run_command("scancel", *cluster.select_clusters(clusters), selector)
        except StandoffError as error:
            self._warn_once(f"scancel {selector} failed: {error}")
            return False
        return True

    def _get_log_path(self, info: Any) -> Path:
        return self._attempts[info.job].log_pattern.with_name(f"{info.external_jobid}.log")

    def _warn_once(self, message: str) -> None:
        if message not in self._printed_messages:
            self._printed_messages.add(message)
            self.logger.warning(message)


def install_executor(workflow: Any, create_submission: Callable[[Any], Submission]) -> None:
    """Call this before Snakemake creates its scheduler."""
    SlurmExecutor.create_submission = staticmethod(create_submission)
    workflow.executor_plugin.executor = SlurmExecutor
