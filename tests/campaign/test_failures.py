import threading

import numpy as np
import pytest

from standoff.campaign import locks, simulation
from standoff.errors import StandoffError
from standoff.storage import read_dataset, read_histories
from standoff.workflow import status
from standoff.workflow.controller import Controller


def test_campaign_failed_case_is_isolated_and_retried_alone(harness, unchecked):
    harness.solver.diverging_names = {"s2"}
    with pytest.raises(StandoffError, match="s2: the run diverged"):
        harness.run_campaign(unchecked)
    assert harness.solver.simulated_names == ["s1", "s2", "s3", "s4"]
    assert not (harness.results / "dataset.h5").exists()
    status_text = "\n".join(status.describe_campaign(harness.results))
    assert "3 done, 0 running, 0 waiting, 1 failed" in status_text
    assert "log: results/logs/" in status_text
    harness.solver.diverging_names = set()
    assert harness.run_campaign(unchecked).missing == {}
    assert harness.solver.simulated_names == ["s2"]


def test_partial_goal_lists_missing_cases_without_simulation(harness, unchecked):
    harness.solver.diverging_names = {"s2"}
    harness.run_campaign(unchecked, {"allow_missing": True})
    harness.run_campaign(unchecked, {"allow_missing": True})
    assert harness.solver.simulated_names == []
    harness.run_campaign(unchecked, {"scenarios.count": 5}, goal="partial")
    assert harness.solver.simulated_names == []
    dataset = read_dataset("results/dataset.h5")
    assert dataset.missing == {"s2": "failed: the run diverged", "s5": "has not finished"}
    peaks = read_histories("results/dataset.h5", "s3").overpressure_pa.max(axis=1) / 1e3
    assert peaks == pytest.approx(dataset.loads["peak_kpa"][1])


def test_extraction_faulty_probe_fails_case_and_faulty_surface_point_is_nan(harness, unchecked):
    harness.solver.truncated_probes = {"s1": [3], "s2": [10 + 5]}
    dataset = harness.run_campaign(unchecked, {"allow_missing": True})
    assert dataset.missing == {"s1": "failed: probe p4: unfinished: the wave has not passed"}
    assert np.isfinite(dataset.loads["peak_kpa"]).all()
    assert np.argwhere(np.isnan(dataset.surface_loads["peak_kpa"])).tolist() == [[0, 5]]


@pytest.mark.parametrize(("keep_fields", "expected_count"), [(False, 1), (True, 4)])
def test_pruning_skips_unfinished_cases(harness, unchecked, keep_fields, expected_count):
    harness.solver.truncated_probes = {"s1": [3]}
    harness.run_campaign(unchecked, {"allow_missing": True, "solver.keep_fields": keep_fields})
    assert len(list(harness.results.path.glob("cases/*/fields"))) == expected_count


def test_extract_corrupt_result_is_named_and_dataset_preserved(harness, unchecked):
    harness.run_campaign(unchecked)
    before = (harness.results / "dataset.h5").read_bytes()
    result = next(harness.results.path.glob("cases/*/result.h5"))
    result.write_bytes(result.read_bytes()[:3000])
    with pytest.raises(StandoffError, match=f"{result}: is truncated"):
        harness.run_campaign(unchecked)
    assert (harness.results / "dataset.h5").read_bytes() == before


def test_simulate_case_concurrent_jobs_run_solver_once(harness, unchecked):
    campaign = harness.create_campaign(unchecked)
    run = campaign.create_runs(0.05)[0]
    arguments = (run, campaign.get_case_directory(run), harness.solver, campaign.config)
    jobs = [threading.Thread(target=simulation.simulate_case, args=arguments) for _ in range(3)]
    for job in jobs:
        job.start()
    for job in jobs:
        job.join()
    assert harness.solver.simulated_names == ["s1"]


def test_controller_locked_case_is_awaited(harness, unchecked):
    campaign = harness.create_campaign(unchecked)
    locked_run, controller = campaign.create_runs(0.05)[1], Controller(campaign, print)
    controller.acquire_lock()
    with locks.wait_for_lock(campaign.get_case_directory(locked_run).lock):
        step = controller.plan_next_step("cases")
        assert (step.active_case_ids, [run.name for run in step.runs]) == (
            [locked_run.id],
            ["s1", "s3", "s4"],
        )
        assert "0 done, 1 running, 3 waiting" in "\n".join(status.describe_campaign(harness.results))
    assert [run.name for run in controller.plan_next_step("cases").runs] == ["s2"]
    with pytest.raises(StandoffError, match="another run of this campaign"):
        Controller(campaign, print).acquire_lock()


def test_controller_without_lock_writes_no_file(harness):
    assert len(Controller(harness.create_campaign(), print).plan_next_step("cases").runs) == 7
    assert not harness.results.path.exists()
