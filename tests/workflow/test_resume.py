"""After any interruption, a rerun executes only the unfinished jobs and writes an identical dataset."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import yaml

from standoff.campaign import simulation, stages
from standoff.campaign.plan import Campaign
from standoff.campaign.results import Results
from standoff.config import load_config
from standoff.installation import WORKFLOW_ROOT
from standoff.storage import read_dataset, read_histories

TEST_DIRECTORY = Path(__file__).parent
ONE_NODE = ("env", "ACCOUNTING=0", WORKFLOW_ROOT / "slurm" / "one-node.sh")
TWO_NODES = WORKFLOW_ROOT / "slurm" / "two-nodes.sh"


def can_start(daemon_name):
    daemon = shutil.which(daemon_name, path=f"{os.environ['PATH']}:/usr/sbin")
    return (
        daemon
        and subprocess.run(["unshare", "--net", "--mount", "true"], capture_output=True).returncode == 0
    )


needs_slurm, needs_accounting = (
    pytest.mark.skipif(
        not os.environ.get("REQUIRE_SLURM") and not can_start(name), reason=f"needs root and {name}"
    )
    for name in ("slurmctld", "slurmdbd")
)


@pytest.fixture
def campaign_directory(campaign_directory):
    config = campaign_directory.path / "config" / "config.yaml"
    settings = yaml.safe_load(config.read_text()) | {"mesh_check": {"skip": True}}
    settings["solver"]["checkpoint_minutes"] = 0.0005
    config.write_text(yaml.safe_dump(settings))
    return campaign_directory


@pytest.fixture(scope="module")
def reference_dataset(tmp_path_factory):
    results = Results(tmp_path_factory.mktemp("reference_dataset"))
    campaign = Campaign(load_config(TEST_DIRECTORY / "tiny.yaml", {"mesh_check.skip": True}), results)
    for run in campaign.create_runs(0.3):
        simulation.simulate_case(run, campaign.get_case_directory(run), campaign.solver, campaign.config)
    stages.extract_dataset(campaign)
    return results / "dataset.h5"


@pytest.mark.parametrize("executor", ["local", pytest.param("slurm", marks=needs_slurm)])
def test_resume_after_kill_cancel_truncation_and_failure_matches_reference(
    campaign_directory, reference_dataset, executor
):
    cluster = ONE_NODE if executor == "slurm" else []
    campaign_directory.run_command(
        *cluster,
        sys.executable,
        TEST_DIRECTORY / "inject_faults.py",
        executor,
        env=os.environ | {"NODE_CPUS": "3"},
    )
    observations = json.loads((campaign_directory.path / "observations.json").read_text())
    logs = "\n".join(path.read_text() for path in sorted(campaign_directory.path.glob("*.log")))
    assert (observations["second_exit"], observations["third_exit"]) == (1, 0), logs
    assert "never awaited" not in logs
    assert "2 simulations belong to jobs of an earlier run" in logs
    assert "the workflow is not running" in observations["killed"]
    assert observations["killed"].count("resumes from its last checkpoint") == 2
    assert "5 done, 0 running, 0 waiting, 1 failed" in observations["failed"]
    assert "Is a directory" in observations["failed"]

    for case in (path.name for path in campaign_directory.results.glob("cases/*")):
        log = (campaign_directory.results / "logs" / f"{case}.log").read_text()
        assert log.count("finished in") == 1
        if case != observations["failing"]:
            assert log.count("Started") == 1 + (
                case in (observations["cancelled"], observations["truncated"])
            )
    assert not list(campaign_directory.results.glob("cases/*/checkpoint*"))
    assert not list(campaign_directory.path.parent.rglob("hit"))
    assert_datasets_equal(campaign_directory, reference_dataset)


@needs_accounting
def test_slurm_cancellation_preemption_node_failure_timeout_and_limits_match_reference(
    campaign_directory, reference_dataset
):
    command = [sys.executable, TEST_DIRECTORY / "inject_faults.py", "two-nodes"]
    campaign_directory.run_command("env", "MAX_SUBMIT_JOBS=4", TWO_NODES, *command)
    observations = json.loads((campaign_directory.path / "observations.json").read_text())
    log = (campaign_directory.path / "first.log").read_text()
    assert observations["exit"] == 0, log
    assert "Waiting until SLURM accepts more jobs" in log
    states, minutes, memory = map(set, zip(*observations["jobs"], strict=True))
    assert states >= {"CANCELLED by 0", "PREEMPTED", "NODE_FAIL", "TIMEOUT", "FAILED"}
    assert max(map(int, minutes)) == 60  # Twice 45, capped by the partition.
    assert {"250M", "500M"} <= memory
    assert_datasets_equal(campaign_directory, reference_dataset)


def assert_datasets_equal(campaign_directory, reference_dataset):
    path = campaign_directory.results / "dataset.h5"
    actual, expected = read_dataset(path), read_dataset(reference_dataset)
    assert actual.scenarios == expected.scenarios
    np.testing.assert_equal((actual.loads, actual.surface_loads), (expected.loads, expected.surface_loads))
    for case in range(6):
        np.testing.assert_equal(
            vars(read_histories(path, case)), vars(read_histories(reference_dataset, case))
        )


@needs_slurm
@pytest.mark.parametrize(
    ("resources", "expected"),
    [
        ((), "requests no GPU"),
        (("gpu", "gpu_model"), "--gpus=h100:1"),
        (("gres",), "--gres=shard:1"),
    ],
)
def test_slurm_cuda_without_available_gpu_submits_no_job(campaign_directory, resources, expected):
    profile = campaign_directory.path / "slurm" / "config.yaml"
    for name in resources:
        profile.write_text(profile.read_text().replace(f"# {name}:", f"{name}:"))
    command = [sys.executable, "-m", "snakemake", "--profile", "slurm", "--config", "solver={device: cuda}"]
    messages = campaign_directory.run_command(*ONE_NODE, *command, expect_success=False)
    assert expected in messages
    assert "has been submitted" not in messages


@needs_accounting
@pytest.mark.parametrize(
    ("option", "expected"),
    [
        ("--default-resources=slurm_partition=big", "The partitions are main*"),
        ("--set-resources=simulate_builtin:clusters=far", "--clusters far"),
        ("--set-resources=simulate_builtin:mem_mb=99999999", "--mem 99999999"),
        ("--set-resources=validate:slurm_extra='--licenses=none'", "jobs of validate"),
        ("--slurm-qos=gold", "Invalid qos"),
        ("--slurm-reservation=none", "reservation is invalid"),
    ],
)
def test_slurm_unavailable_resource_submits_no_job(campaign_directory, option, expected):
    command = [sys.executable, "-m", "snakemake", "--profile", "slurm", option]
    cluster = [TWO_NODES] if "qos" in option else ONE_NODE
    messages = campaign_directory.run_command(*cluster, *command, expect_success=False)
    assert "SLURM would reject" in messages
    assert expected in messages
    assert "has been submitted" not in messages


def test_slurm_unquotable_path_is_rejected(campaign_directory):
    campaign_directory.path = campaign_directory.path.rename(
        campaign_directory.path.with_name("it's $(touch hit)")
    )
    assert "Rename the directory" in campaign_directory.run_standoff(
        "run", "--profile", "slurm", expect_success=False
    )


def test_run_sigint_prints_message_and_preserves_results(campaign_directory):
    command = [sys.executable, "-m", "standoff.cli", "run", "simulate", "--cores", "1"]
    with subprocess.Popen(
        command, cwd=campaign_directory.path, stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as run:
        while (
            not (finished := list(campaign_directory.results.glob("cases/*/result.h5")))
            and run.poll() is None
        ):
            time.sleep(0.05)
        time.sleep(0.5)
        os.killpg(run.pid, signal.SIGINT)
        messages = run.communicate(timeout=120)[1]
    assert run.returncode != 0
    assert "Traceback" not in messages
    assert messages.endswith("Finished results are kept: run again to resume.\n")
    assert finished[0].exists()
    assert not list(campaign_directory.results.rglob("*.partial*"))
    assert "0 running" in campaign_directory.run_standoff("status")
