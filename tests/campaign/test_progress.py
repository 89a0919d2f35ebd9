import subprocess
import sys
import time

import pytest

from standoff.campaign import progress, simulation
from standoff.campaign.results import read_json
from standoff.workflow import status


@pytest.fixture
def replay_progress(monkeypatch):
    def replay_samples(samples, *intervals_s):
        messages = []
        monkeypatch.setattr(progress, "monotonic", lambda: 0)
        reporter = progress.ProgressReporter(messages.append, *intervals_s)
        for seconds, fraction in samples:
            monkeypatch.setattr(progress, "monotonic", lambda seconds=seconds: seconds)
            reporter(fraction)
        return messages

    return replay_samples


@pytest.mark.parametrize(
    ("samples", "expected"),
    [
        ([(0, 0), (50, 0.01), (74, 0.25)], "25%, about 75 s left"),  # After 50 s of compilation.
        ([(0, 0), (1, 0.8), (601, 0.9)], "90%, about 10 min left"),  # Resumed at 80%.
        ([(0, 0.1), (9, 1), (10, 0.5), (1810, 0.6)], "60%, about 2.0 h left"),  # End time extended.
        ([(0, 0.3), (20, 0.301)], "30%"),
    ],
)
def test_progress_reporter_extrapolates_current_rate(replay_progress, samples, expected):
    assert replay_progress(samples, 0, 0)[-1] == expected


def test_progress_reporter_limits_message_rate(replay_progress):
    assert replay_progress([(seconds, seconds / 10) for seconds in range(10)]) == []
    assert 12 <= len(replay_progress([(seconds, seconds / 3600) for seconds in range(3600)])) <= 50


def test_status_running_case_shows_remaining_time(harness, unchecked, monkeypatch):
    monkeypatch.setattr(simulation, "RECORD_INTERVAL_S", 0)
    original, details = harness.solver.run_case, []

    def run_case(case, directory, cores, report_progress):
        report_progress(0.25)
        report_progress(0.5)
        details.append(status.read_run_statuses(harness.results)[len(details)].detail)
        return original(case, directory)

    monkeypatch.setattr(harness.solver, "run_case", run_case)
    harness.run_campaign(unchecked)
    assert details[0].startswith("50%, about ") and details[0].endswith(" left")


@pytest.mark.parametrize("solver_name", ["builtin", "blastfoam"])
def test_core_seconds_is_cpu_time_or_mpi_rank_time(harness, unchecked, monkeypatch, solver_name):
    original = harness.solver.run_case

    def run_case(case, directory, *arguments):
        busy_loop = "import time\nwhile time.process_time() < 0.2: pass"
        subprocess.run([sys.executable, "-c", busy_loop], check=True)
        time.sleep(0.5)
        return original(case, directory)

    monkeypatch.setattr(harness.solver, "run_case", run_case)
    monkeypatch.setattr(harness.solver, "name", solver_name)
    campaign = harness.create_campaign(unchecked)
    run = campaign.create_runs(0.05)[0]
    case_directory = campaign.get_case_directory(run)
    simulation.simulate_case(run, case_directory, harness.solver, campaign.config, cores=4)
    core_seconds = read_json(case_directory.record)["core_seconds"]
    assert (0.2 <= core_seconds < 0.7) if solver_name == "builtin" else (core_seconds >= 4 * 0.7)
