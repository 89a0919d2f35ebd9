import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import trimesh

from standoff.campaign import keys, loads
from standoff.campaign.plan import Campaign
from standoff.campaign.results import Results
from standoff.campaign.site import Site
from standoff.config import load_config
from standoff.errors import StandoffError
from standoff.geometry import Structure
from standoff.storage import read_case, read_case_histories, write_case
from standoff.workflow import config_changes

RELEASE_SOLVER_IDENTITY = {
    "version": "1",
    "afterburn": {"energy_j_kg": 2300000.0, "scaled_duration_s": 0.0013},
}
TALLER = {"structure": {"parts": [{"box": {"min": [-3, -2, 0], "max": [4, 2, 5]}}]}}


def test_identity_second_run_simulates_no_case(harness):
    harness.run_campaign()
    assert len(harness.solver.simulated_names) == 7 + 4
    harness.run_campaign()
    assert (harness.solver.simulated_names, harness.messages) == ([], "")


def test_identity_larger_count_runs_only_new_cases(harness):
    before = harness.run_campaign()
    after = harness.run_campaign({"scenarios.count": 7})
    assert harness.solver.simulated_names == ["s5", "s6", "s7"]
    assert np.array_equal(after.loads["peak_kpa"][:4], before.loads["peak_kpa"])
    assert "Cases: 3 to simulate; about 3 core-hours" in harness.messages
    assert "6.0 GB of disk" in harness.messages
    assert "again" not in harness.messages


@pytest.mark.parametrize(
    "change",
    [
        {"surrogate.model": "rvm", "surrogate.seed": 3},
        {"extraction.recover_peaks": True, "mesh_check.tolerance": 0.12},
        {"solver.checkpoint_minutes": 1, "solver.memory_gb": 2, "solver.keep_fields": True},
        {"solver.device": "auto"},
        {"mesh_check.enforce": False},
        {"allow_missing": True},
    ],
)
def test_identity_irrelevant_setting_reruns_no_case(harness, change):
    harness.run_campaign()
    assert len(harness.run_campaign(change).scenarios) == 4
    assert harness.solver.simulated_names == []


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (TALLER, "structure"),
        ({"probes.count": 11}, "probes"),
        ({"source.afterburn": False}, "source.afterburn"),
        ({"solver.resolution": 0.04}, "resolution"),
        ({"scenarios.seed": 2}, "scenario"),
    ],
)
def test_identity_changed_setting_reports_reason_and_is_reversible(harness, unchecked, change, reason):
    harness.run_campaign(unchecked)
    harness.run_campaign(unchecked, change)
    assert len(harness.solver.simulated_names) == 4
    assert (
        f"4 finished cases will be simulated again, because of a change in {reason}: about 4 core-h"
        in harness.messages
    )
    harness.run_campaign(unchecked)
    assert harness.solver.simulated_names == []


def test_notices_report_rerun_before_mesh_check(harness):
    harness.run_campaign()
    harness.solver.version = "2"
    harness.run_campaign()
    first_batch = harness.messages.split("Cases: 4 to simulate")[0]
    assert (
        "4 finished cases will be simulated again, because of a change in the solver's version" in first_batch
    )


def test_identity_hashes_file_content_not_scenario_names(harness, unchecked):
    table, settings = Path("scenarios.csv"), {"scenarios.file": "scenarios.csv"}
    table.write_text("scenario,mass_kg,x,y,z\na,300,30,0,0\nb,500,0,40,5\n")
    harness.run_campaign(unchecked, settings)
    table.write_text("scenario,mass_kg,x,y,z\nfar,500,0,40,5\na,301,30,0,0\ntwin,301,30,0,0\n")
    dataset = harness.run_campaign(unchecked, settings)
    assert len(harness.solver.simulated_names) == 1
    assert [(s.name, s.mass_kg) for s in dataset.scenarios] == [("far", 500), ("a", 301), ("twin", 301)]


def test_find_run_changed_solver_raises(harness, unchecked):
    harness.run_campaign(unchecked)
    case = harness.create_campaign(unchecked).create_runs(0.05)[0].id
    harness.solver.version = "2"
    with pytest.raises(StandoffError, match="changed after it was scheduled"):
        Campaign.from_directory("results").find_run(case)


def test_campaign_deleted_state_reruns_no_case(harness):
    harness.run_campaign()
    shutil.rmtree("results/state")
    Path("results/mesh_check.csv").unlink()
    harness.run_campaign()
    assert harness.solver.simulated_names == []
    assert Path("results/mesh_check.csv").exists()


def test_extraction_changed_settings_reextracts_finished_cases(harness, unchecked, monkeypatch):
    harness.run_campaign(unchecked)
    requested, original = [], loads.extract_loads
    monkeypatch.setattr(
        loads, "extract_loads", lambda h, recover: requested.append(recover) or original(h, recover)
    )
    harness.run_campaign(unchecked, {"extraction.recover_peaks": True})
    assert requested == [True] * 4


def test_identities_of_tiny_campaign_match_first_release(harness, monkeypatch):
    monkeypatch.setattr(harness.solver, "get_identity", lambda: RELEASE_SOLVER_IDENTITY)
    campaign = Campaign(load_config(Path(__file__).parents[1] / "workflow" / "tiny.yaml"), harness.results)
    assert (campaign.keys["site"], campaign.keys["design"]) == ("3759f71dd934f819", "5b7d204159025e72")
    assert [run.id for run in campaign.mesh_plan[0]] == ["2f1bbf5349f420c4"]
    assert [run.id for run in campaign.create_runs(0.3)] == [
        "37885c271b00f93f",
        "e1d60abdac28fa50",
        "ed12d33fabc406dc",
        "906bc62e278bb752",
        "24c940dfb5122042",
        "b9b48cd0446ca2e8",
    ]


def test_result_of_another_case_is_rejected_and_one_without_identity_is_valid(harness, unchecked):
    expected = harness.run_campaign(unchecked).loads["peak_kpa"]
    campaign = harness.create_campaign(unchecked)
    first, second = (campaign.get_case_directory(run).result for run in campaign.create_runs(0.05)[:2])
    stored = read_case(first)
    del stored.info["run"]["identity"]
    write_case(first, read_case_histories(first), stored.probe_count, stored.info)
    np.testing.assert_array_equal(harness.run_campaign(unchecked).loads["peak_kpa"], expected)
    shutil.copy(second, first)
    with pytest.raises(StandoffError, match=f"contains the result of case {second.parent.name}"):
        harness.run_campaign(unchecked)


def test_config_change_is_reported_for_a_setting_but_not_a_comment(harness):
    path, results = Path("config.yaml"), Results(Path("results/campaign"))
    path.write_text("structure: default\nprobes: {count: 4}\nscenarios: {count: 4}\n")
    config = load_config(path, {"solver.surface_points": 0})
    Campaign(config, results).save_settings()
    config_changes.save_config_source(results, config, path, ["solver={surface_points: 0}"])
    path.write_text(path.read_text() + "# A comment\n")
    assert config_changes.describe_config_change(results) == []
    path.write_text(path.read_text() + "ground: false\n")
    assert "config has changed" in config_changes.describe_config_change(results)[0]


def test_keys_of_default_structure_match_first_release(harness):
    keys = Campaign(load_config(None, {"structure": "default"}), harness.results).keys
    assert (keys["site"], keys["design"]) == ("49d27ea8de0c4896", "ec806c94cbbd73fc")


def test_stage_keys_ignore_raised_and_device(harness):
    assert harness.create_campaign({"solver.device": "cuda"}).keys == harness.create_campaign().keys
    assert (
        harness.create_campaign(TALLER, {"structure.raised": True}).keys
        == harness.create_campaign(TALLER).keys
    )


@pytest.mark.parametrize(("cached_height", "expected_run_count"), [(5, 0), (4, 4)])
def test_site_of_first_release_is_reused_only_for_equal_surface(
    harness, unchecked, monkeypatch, cached_height, expected_run_count
):
    trimesh.creation.box(bounds=[[-3, -2, 0], [4, 2, 5]]).export("box.stl")
    settings = {"structure": {"file": "box.stl"}}
    cached = trimesh.creation.box(bounds=[[-3, -2, 0], [4, 2, cached_height]]).subdivide()
    site = replace(
        harness.create_campaign(settings).site,
        structure=Structure(np.array(cached.vertices), np.array(cached.faces)),
    )
    with monkeypatch.context() as patch:
        patch.setattr(keys, "MESH_READER_VERSION", 1)
        patch.setattr(Site, "from_config", lambda config: site)
        harness.run_campaign(unchecked, settings)
        previous_keys = harness.create_campaign(unchecked, settings).keys
    cache_path = harness.results.get_state_path(f"site.{previous_keys['site']}.h5")
    cache_path.rename(cache_path.with_name(f"site.{previous_keys['site_inputs']}.h5"))
    dataset = harness.run_campaign(unchecked, settings)
    assert len(harness.solver.simulated_names) == expected_run_count
    assert dataset.structure.bounds[1, 2] == 5


def test_site_key_changes_with_included_file(harness):
    Path("model.inp").write_text("*INCLUDE, INPUT=nodes.inp\n")
    site_keys = set()
    for height in (1, 2):
        Path("nodes.inp").write_text(f"*NODE\n1, 0, 0, {height}\n")
        site_keys.add(harness.create_campaign({"structure": {"file": "model.inp"}}).keys["site"])
    assert len(site_keys) == 2
