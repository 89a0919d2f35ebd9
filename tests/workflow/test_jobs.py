"""Packs, workers, allocations and the executor's handling of each SLURM state, without a cluster."""

import asyncio
import os
import random
import signal
import sys
from collections import defaultdict
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from snakemake_executor_plugin_slurm import ExecutorSettings

from standoff.campaign.results import Results
from standoff.errors import StandoffError
from standoff.solvers import Cost
from standoff.workflow import cluster, executor, packing, status
from standoff.workflow.allocation import Allocation, Limits, plan_allocation
from standoff.workflow.submission import Submission
from standoff.workflow.workers import run_in_workers


@pytest.mark.parametrize("seed", range(10))
def test_plan_packs_partitions_cases_and_balances_slots(seed):
    generator = random.Random(seed)
    seconds = [generator.lognormvariate(2, 1) for _ in range(generator.randint(200, 2000))]
    slots = [0.0] * generator.randint(1, 8)
    packs = packing.plan_packs(seconds, len(slots), on_cluster=False)
    assert sorted(index for pack in packs for index in pack) == list(range(len(seconds)))
    assert len(packs) < len(seconds) / 3
    for pack_s in sorted((sum(seconds[index] for index in pack) for pack in packs), reverse=True):
        slots[slots.index(min(slots))] += pack_s
    assert max(slots) < max(1.1 * sum(seconds) / len(slots), 1.01 * max(seconds))


@pytest.mark.parametrize(
    ("seconds", "options", "expected_sizes"),
    [
        ([10] * 160, {}, [30, 30, 25, 19, 14, 11, 8, 6, 6, 6, 5]),
        ([3600] * 3, {}, [1, 1, 1]),
        ([3600] * 6, {"worker_count": 4}, [4, 2]),
        ([1] * 5, {"pack_size": 2}, [2, 2, 1]),
    ],
)
def test_plan_packs_on_cluster_gives_expected_sizes(seconds, options, expected_sizes):
    assert list(map(len, packing.plan_packs(seconds, 100, True, **options))) == expected_sizes


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("worker_count", [1, 3])
def test_run_in_workers_crash_loses_only_its_item(tmp_path, worker_count):
    def process_item(item):
        if item == "killed":
            os.kill(os.getpid(), signal.SIGKILL)
        if item == "exits":
            sys.exit(3)
        (tmp_path / item).write_text(str(os.getpid()))
        return item != "diverges"

    items = ["killed", "a", "exits", "diverges", *"bcdefgh"]
    exit_codes = dict(run_in_workers(process_item, items, worker_count))
    assert exit_codes == dict.fromkeys(items, 0) | {"killed": -signal.SIGKILL, "exits": 3}
    assert len({(tmp_path / item).read_text() for item in "bcdefgh"}) <= worker_count


@pytest.mark.parametrize(
    ("resources", "explicit_names", "worker_count", "expected"),
    [
        ({}, (), 1, Allocation(70, 17_000, "mem_mb")),
        ({"_cores": 2}, (), 2, Allocation(40, 19_000, "mem_mb")),
        ({"tasks": 32}, (), 1, Allocation(14, 1500, "mem_mb_per_cpu")),
        ({"runtime": 5, "mem_mb_per_cpu": 2000}, (), 1, Allocation(70, 17_000, "mem_mb")),
        ({"runtime": 500, "mem_mb": 20_000}, (), 1, Allocation(500, 20_000, "mem_mb")),
        ({"runtime": 5, "mem_mb": 900, "mem_mb_per_cpu": 4000}, None, 1, Allocation(5, 900, "mem_mb")),
    ],
)
def test_plan_allocation_uses_explicit_value_or_estimate(resources, explicit_names, worker_count, expected):
    explicit_names = set(resources) if explicit_names is None else explicit_names
    costs = [Cost(600, 8e9, 0), Cost(600, 1e9, 0)]
    assert plan_allocation({"_cores": 1} | resources, explicit_names, costs, worker_count) == expected


@pytest.mark.parametrize(
    ("text", "expected"), [("2-12:00:00", 3600), ("1:30:00", 90), ("10:00\n", 10), ("infinite", None)]
)
def test_parse_minutes_reads_slurm_durations(text, expected):
    assert cluster.parse_minutes(text) == expected


class MockCluster:
    """An executor with one submitted job. `outputs` holds each command's stdout, or its error."""

    def __init__(self, directory, monkeypatch):
        self.outputs, self.commands = defaultdict(str, sbatch="7\n"), []
        monkeypatch.setattr(cluster, "run_command", self.run_command)
        monkeypatch.setattr(executor.plugin.Executor, "__init__", lambda *arguments: None)
        self.job = Mock(wildcards=[], output=[directory / "stamp"])
        self.job.name = "train"
        settings, limits = ExecutorSettings(), Limits(minutes=100)
        workflow = SimpleNamespace(executor_settings=settings, workdir_init=directory)
        self.executor = executor.SlurmExecutor(workflow, None)
        vars(self.executor).update(
            {
                name: Mock()
                for name in ("logger", "report_job_success", "report_job_error", "format_job_exec")
            },
            workflow=workflow,
            wait=True,
            run_uuid="run",
            slurm_logdir=directory,
            _partitions=None,
            report_job_submission=lambda info: setattr(self, "active_jobs", [info]),
            create_submission=lambda job: Submission(
                {"_cores": 1}, Allocation(60, 1000, "mem_mb"), 1000, limits, settings
            ),
        )
        self.submit_job()

    def run_command(self, *command, stdin=""):
        line = " ".join(command).removeprefix("sh -c ")
        self.commands.append(line)
        output = self.outputs["squeue --states" if "--states" in line else line.split()[0]]
        output = output(line) if callable(output) else output
        if isinstance(output, Exception):
            raise output
        return output

    def submit_job(self):
        self.executor.run_job(self.job)
        self.poll_jobs()

    def poll_jobs(self):
        async def collect_jobs():
            return [info async for info in self.executor.check_active_jobs(self.active_jobs)]

        self.active_jobs = asyncio.run(collect_jobs())
        if self.active_jobs:
            return "active"
        return "success" if self.executor.report_job_success.called else "error"

    def list_submissions(self):
        return [command for command in self.commands if command.startswith("sbatch")]


@pytest.fixture
def slurm(tmp_path, monkeypatch):
    return MockCluster(tmp_path, monkeypatch)


# With STOPPED, SUSPENDED, PREEMPTED and COMPLETED, these are the states of `man squeue`.
WAITING_STATES = "CONFIGURING COMPLETING PENDING RUNNING REQUEUE_FED REQUEUED RESIZING SIGNALING STAGE_OUT"
HELD_STATES = "RESV_DEL_HOLD REQUEUE_HOLD SPECIAL_EXIT"
ENDED_STATES = "BOOT_FAIL CANCELLED DEADLINE FAILED NODE_FAIL OUT_OF_MEMORY REVOKED TIMEOUT"


@pytest.mark.parametrize("state", [*WAITING_STATES.split(), "STOPPED", "SUSPENDED", "NEW_STATE"])
def test_executor_queued_job_stays_active(slurm, state):
    slurm.outputs["squeue"] = f"7|{state}|QOSMaxJobsPerUserLimit|rule_train|/\n"
    assert slurm.poll_jobs() == "active"
    assert len(slurm.list_submissions()) == 1


@pytest.mark.parametrize(
    "row",
    [
        *(f"{state}|None" for state in HELD_STATES.split()),
        "PENDING|launch failed requeued held",
        "PENDING|QOSMaxCpuPerJobLimit",
        "PENDING|QOSMaxMemoryPerJob",
    ],
)
def test_executor_job_that_never_starts_is_cancelled(slurm, row):
    slurm.outputs["squeue"] = f"7|{row}|rule_train|/\n"
    assert slurm.poll_jobs() == "error"
    assert slurm.commands[-1] == "scancel 7"


@pytest.mark.parametrize("source", ["squeue --states", "sacct"])
@pytest.mark.parametrize("state", [*ENDED_STATES.split(), "CANCELLED by 1000", "NEW_STATE", ""])
def test_executor_ended_job_is_retried_with_grown_allocation(slurm, source, state):
    slurm.outputs |= {"squeue --states": StandoffError("Invalid job id"), source: f"{state}\n"}
    assert slurm.poll_jobs() == "error"
    slurm.submit_job()
    expected = {"TIMEOUT": (100, 1000), "OUT_OF_MEMORY": (60, 2000), "FAILED": (60, 2000)}.get(
        state, (60, 1000)
    )
    assert "-t {} --mem {} ".format(*expected) in slurm.list_submissions()[1]


@pytest.mark.parametrize("state", ["COMPLETED", "NEW_STATE", "RUNNING", ""])
def test_executor_dequeued_job_with_output_succeeds(slurm, state):
    slurm.outputs["sacct"] = state
    slurm.job.output[0].touch()
    assert slurm.poll_jobs() == "success"


def test_executor_preemption_submit_limit_and_outage_use_no_retry(slurm):
    slurm.outputs |= {"sacct": "PREEMPTED", "sbatch": StandoffError("AssocMaxSubmitJobLimit")}
    assert [slurm.poll_jobs() for _ in range(9)] == ["active"] * 9
    slurm.outputs |= {"sbatch": "8\n", "squeue": StandoffError("Unable to contact slurm controller")}
    assert [slurm.poll_jobs() for _ in range(9)] == ["active"] * 9
    assert slurm.active_jobs[0].external_jobid == "8"
    assert len(slurm.list_submissions()) == 11


def test_executor_timeout_at_limit_uses_no_retry_while_case_advances(slurm):
    slurm.outputs["sacct"] = "TIMEOUT"
    assert slurm.poll_jobs() == "error"
    slurm.submit_job()
    slurm.executor._attempts[slurm.job].submission.read_progress = iter([0.2, 0.4, 0.6, 0.8, 0.8]).__next__
    assert [slurm.poll_jobs() for _ in range(5)] == ["active"] * 4 + ["error"]


def test_executor_unqueried_limits_reduce_request(slurm):
    slurm.outputs["squeue"] = "7|PENDING|AssocMaxWallDurationPerJobLimit|rule_train|/\n"
    assert slurm.poll_jobs() == "active"
    assert "-t 45 --mem 1000 " in slurm.list_submissions()[-1]
    slurm.outputs |= {"squeue": "", "sacct": "OUT_OF_MEMORY"}
    slurm.poll_jobs()
    rejection = StandoffError("Memory specification can not be satisfied")
    slurm.outputs["sbatch"] = lambda command: rejection if "--mem 2000" in command else "8"
    slurm.submit_job()
    assert "-t 45 --mem 1500 " in slurm.list_submissions()[-1]


def test_status_shows_pending_reason_on_other_cluster(slurm, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(cluster.shutil, "which", str)
    results = Results(tmp_path)
    status.record_slurm_cluster(results, "far")
    slurm.outputs["squeue"] = (
        f"CLUSTER: far\n7|PENDING|ReqNodeNotAvail, Reserved for maintenance|rule_train|{tmp_path}\n"
        "8|RUNNING|None|rule_train|/another/campaign\n"
    )
    expected = "SLURM jobs of train, pending (ReqNodeNotAvail, Reserved for maintenance): 7"
    assert status.describe_slurm_jobs(results) == [expected]
    assert "--clusters=far" in slurm.commands[-1]
