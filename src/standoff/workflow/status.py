"""Campaign status. This reads a few small files, and is safe while the campaign runs."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from standoff.campaign import locks
from standoff.campaign.results import STAGE_OUTPUTS, CaseDirectory, Results, read_json, write_json
from standoff.errors import StandoffError
from standoff.workflow import cluster, config_changes, packing

STATES = ("done", "running", "waiting", "failed")
ROLES = {"mesh": "Mesh check", "finer": "Structure check", "case": "Cases"}


@dataclass(frozen=True)
class RunStatus:
    name: str
    role: str
    state: str
    detail: str = ""
    log: Path | None = None


def list_slurm_jobs(results: Results) -> list[cluster.QueuedJob]:
    """Return the queued and running jobs of the working directory, if the campaign has used SLURM."""
    submissions = read_json(results.get_state_path("slurm.json"))
    return cluster.list_active_jobs(submissions["clusters"]) if submissions else []


def record_slurm_cluster(results: Results, clusters: str) -> None:
    """Make `list_slurm_jobs` query `clusters`, which is empty for the local cluster."""
    path = results.get_state_path("slurm.json")
    write_json(path, {"clusters": sorted({*read_json(path).get("clusters", []), clusters})})


def find_active_packs(results: Results) -> dict[str, cluster.QueuedJob | None]:
    """Return the SLURM job, if any, of each pack that is queued or running."""
    jobs = {job.pack_id: job for job in list_slurm_jobs(results) if job.pack_id}
    return {pack_id: jobs.get(pack_id) for pack_id in (*packing.list_running_packs(results), *jobs)}


def find_active_cases(results: Results, cases: Iterable[str]) -> list[str]:
    """Return the cases that have a running or queued job, for example of a killed controller."""
    packed = {case for pack in find_active_packs(results) for case in packing.read_case_ids(results, pack)}
    return [case for case in cases if case in packed or locks.is_held(results.get_case_directory(case).lock)]


def read_run_statuses(results: Results) -> list[RunStatus]:
    planned = read_json(results.runs)
    started = {path.name for path in (results / "cases").glob("*")}
    packs = {}
    with suppress(StandoffError):  # Without squeue, the locks identify the running cases.
        packs = find_active_packs(results)
    jobs = {case: job for pack, job in packs.items() for case in packing.read_case_ids(results, pack)}
    statuses = [RunStatus(name, "case", "waiting") for name in planned.get("awaiting_mesh", [])]
    for run in planned.get("runs", []):
        case = run["id"]
        state, detail = _get_run_state(results, case, jobs) if case in started else ("waiting", "")
        statuses.append(
            RunStatus(run["name"], run["role"], state, detail, results.get_log_path(case) if detail else None)
        )
    return statuses


def _get_run_state(results: Results, case: str, jobs: dict[str, cluster.QueuedJob | None]) -> tuple[str, str]:
    case_directory = results.get_case_directory(case)
    if case_directory.finished:
        return "done", ""
    record, job = read_json(case_directory.record), jobs.get(case)
    progress = record.get("progress_text", "0%")
    if locks.is_held(case_directory.lock):
        return "running", f"{progress}, job {job.id}" if job else progress
    if "failure" in record and not (job and job.state == "PENDING"):
        return "failed", record["failure"]
    percentage = progress.partition(",")[0]
    return "waiting", f"stopped at {percentage}, and resumes from its last checkpoint" if record else ""


def read_progress(case_directory: CaseDirectory) -> float:
    """Return the fraction that the case's last attempt reached."""
    with suppress(StandoffError):
        text = (
            "100%" if case_directory.finished else read_json(case_directory.record).get("progress_text", "0%")
        )
        return float(text.partition("%")[0]) / 100
    return 0.0


def describe_slurm_jobs(results: Results) -> list[str]:
    """Return a line for each combination of rule, state and reason."""
    groups: dict[str, list[str]] = {}
    try:
        for job in list_slurm_jobs(results):
            reason = "" if job.reason == "None" else f" ({job.reason})"
            groups.setdefault(f"{job.rule}, {job.state.lower()}{reason}", []).append(job.id)
    except StandoffError as error:
        return [f"SLURM: squeue failed: {error}"]
    return [f"SLURM jobs of {group}: {', '.join(ids)}" for group, ids in sorted(groups.items())]


def describe_runs(statuses: list[RunStatus], max_count: int | None = None) -> list[str]:
    """Return counts by state, then a line for each run with a detail, up to `max_count` per state."""
    lines = []
    for role, title in ROLES.items():
        counts = Counter(status.state for status in statuses if status.role == role)
        if counts:
            lines.append(f"{title}: {', '.join(f'{counts[state]} {state}' for state in STATES)}")
    for state in STATES:
        detailed = [status for status in statuses if status.state == state and status.detail]
        for status in detailed[:max_count]:
            name = f"{status.name} (finer)" if status.role == "finer" else status.name
            lines.append(f"  {state:8} {name}: {status.detail}")
            if state == "failed" or status.detail.startswith("stopped"):
                lines.append(f"           log: {status.log}")
        if max_count is not None and len(detailed) > max_count:
            lines.append(f"  and {len(detailed) - max_count} more {state}")
    return lines


def describe_campaign(results: Results) -> list[str]:
    active = "running" if locks.is_held(results.controller_lock) else "not running"
    lines = [f"{results.path}: the workflow is {active}", *describe_runs(read_run_statuses(results))]
    lines += describe_slurm_jobs(results)
    if verdict := read_json(results.runs).get("mesh_summary"):
        lines.append(verdict)
    keys = read_json(results.settings_path)["keys"]
    done = [stage for stage in STAGE_OUTPUTS if results.get_stamp_path(stage, keys.get(stage, "")).exists()]
    lines.append(f"Stages done: {', '.join(done) or 'none'}")
    lines += describe_stage_failures(results) + config_changes.describe_config_change(results)
    if "report" in done:
        lines.append(f"Report: {results / 'report.html'}")
    return lines


def describe_stage_failures(results: Results) -> list[str]:
    return [
        f"Stage {path.stem} failed: {read_json(path)['failure']} (log: {results.get_log_path(path.stem)})"
        for path in sorted(results.get_state_path("failed").glob("*.json"))
    ]
