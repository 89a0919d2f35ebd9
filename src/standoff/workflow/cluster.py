"""SLURM's commands, job states and reasons. This imports no heavy library, for `standoff status`."""

import getpass
import re
import shutil
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from standoff.errors import StandoffError

PROFILE = "slurm/config.yaml"
COMMAND_TIMEOUT_S = 300

FINAL_STATES = {
    *("BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED"),
    *("NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "REVOKED", "TIMEOUT"),
}
# Each pattern matches a queued job's state and reason, or the message with which sbatch rejects a job.
SUBMIT_LIMIT_REACHED = re.compile(r"SubmitJob")
TEMPORARY_REJECTION = re.compile(
    rf"{SUBMIT_LIMIT_REACHED.pattern}|temporarily|Unable to contact|timed out|Zero Bytes"
)
TIME_LIMIT_EXCEEDED = re.compile(r"PartitionTimeLimit|(WallDuration|Minutes)PerJob|time limit is invalid")
MEMORY_LIMIT_EXCEEDED = re.compile(
    r"MaxMem\w*Per(Job|Node|Limit)|Memory specification|node configuration is not available"
)
NEVER_STARTS = re.compile(
    rf"{TIME_LIMIT_EXCEEDED.pattern}|MaxMemPerLimit|Max\w+Per(Job|Node)|QOSMin|NeverSatisfied"
    r"|requeued.held|JobHoldMaxRequeue|REQUEUE_HOLD|RESV_DEL_HOLD|SPECIAL_EXIT"
)


@dataclass(frozen=True)
class QueuedJob:
    """`comment` holds the rule and its wildcards."""

    id: str
    state: str
    reason: str
    comment: str
    directory: str

    @property
    def rule(self) -> str:
        return self.comment.removeprefix("rule_").partition("_wildcards_")[0]

    @property
    def pack_id(self) -> str | None:
        match = re.search(r"_wildcards_\S*_([0-9a-f]{16})$", self.comment)
        return match[1] if match else None


def run_command(*command: str, stdin: str = "") -> str:
    """Return stdout. Raises StandoffError with the end of stderr."""
    try:
        process = subprocess.run(
            command, input=stdin, capture_output=True, errors="replace", timeout=COMMAND_TIMEOUT_S
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise StandoffError(f"{command[0]} failed: {error}") from None
    if process.returncode:
        raise StandoffError(" ".join((process.stderr or process.stdout).split())[-400:])
    return process.stdout


def select_clusters(clusters: str) -> list[str]:
    """Return the option for `clusters`, which is empty for the local cluster."""
    return [f"--clusters={clusters}"] if clusters else []


def validate_environment(directories: Sequence[Path]) -> None:
    for directory in directories:
        # Snakemake quotes paths in job scripts as Python does, which a shell misreads for these characters.
        if set(str(directory)) & set("'\\") or not str(directory).isprintable():
            raise StandoffError(
                f"{directory}: a path with an apostrophe, a backslash or a control character cannot be "
                "passed to SLURM jobs. Rename the directory: nothing in it is lost."
            )
    if not shutil.which("sbatch"):
        raise StandoffError(
            "sbatch is not on PATH. Run this on a login node, or leave out `--profile slurm`."
        )


def query_queue(clusters: str, *options: str) -> dict[str, QueuedJob]:
    """Return the user's jobs by id. Unless `options` has --states, squeue lists those that have not ended."""
    output = run_command(
        *("squeue", "--noheader", "--all", f"--user={getpass.getuser()}", "--format=%i|%T|%r|%k|%Z"),
        *select_clusters(clusters),
        *options,
    )
    rows = (line.split("|", 4) for line in output.splitlines())
    return {row[0]: QueuedJob(*row) for row in rows if len(row) == 5}


def query_final_state(job_id: str, cluster: str) -> str:
    """Return the state of a job that has left the queue, or UNKNOWN if neither daemon has recorded it."""
    options = ("--noheader", f"--jobs={job_id}", *select_clusters(cluster))
    # The controller forgets a job after MinJobAge. The database may lag behind it, or not exist.
    for command in (("squeue", "--states=all", "--format=%T"), ("sacct", "-XP", "--format=State")):
        with suppress(StandoffError):
            # sacct appends to some states, as in "CANCELLED by 1000".
            if states := [word for word in run_command(*command, *options).split() if word in FINAL_STATES]:
                return states[-1]
    return "UNKNOWN"


def list_active_jobs(clusters: Sequence[str] = ("",)) -> list[QueuedJob]:
    """Return the jobs that were submitted from the working directory and have not ended."""
    if not shutil.which("squeue"):
        return []
    jobs = [job for names in clusters for job in query_queue(names).values()]
    return [
        job for job in jobs if job.comment.startswith("rule_") and Path(job.directory).resolve() == Path.cwd()
    ]


def query_time_limit(partitions: str, qos: str, clusters: str) -> int | None:
    """Return the minutes that `qos` allows or, if it sets no limit, `partitions` (empty for the default)."""
    if qos:
        with suppress(StandoffError):
            if limit := parse_minutes(run_command("sacctmgr", "-nP", "show", "qos", qos, "format=MaxWall")):
                return limit
    output = run_command("sinfo", "--noheader", "--all", "--format=%P|%l", *select_clusters(clusters))
    limits = [
        parse_minutes(limit)
        for name, _, limit in (line.partition("|") for line in output.splitlines())
        if (name.rstrip("*") in partitions.split(",") if partitions else name.endswith("*"))
    ]
    return min(filter(None, limits), default=None)


def parse_minutes(duration: str) -> int | None:
    """Parse [[days-]hours:]minutes:seconds. Return None for text such as `infinite`."""
    match = re.fullmatch(r"(?:(?:(\d+)-)?(\d+):)?(\d+):\d+", duration.strip())
    return 1440 * int(match[1] or 0) + 60 * int(match[2] or 0) + int(match[3]) if match else None


def describe_partitions() -> str:
    output = run_command("sinfo", "--noheader", "--format=%P (%c cores and %m MB a node, GRES %G, up to %l)")
    return ", ".join(output.splitlines())
