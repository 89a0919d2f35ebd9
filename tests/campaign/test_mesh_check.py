import numpy as np
import pytest

from standoff.errors import StandoffError
from standoff.tables import read_table


def test_mesh_check_selects_coarsest_passing_resolution(harness):
    record = harness.run_campaign().mesh_check
    assert (record["verdict"], record["resolution"]) == ("passed", 0.08)
    assert [mesh["passed"] for mesh in record["resolutions"]] == [False, True, True]
    assert [mesh["peak_error"] for mesh in record["resolutions"]] == pytest.approx(
        [-0.15, -0.08, -0.04], abs=1e-3
    )
    assert record["bias"] == pytest.approx({"peak": -0.08, "impulse": -0.08}, abs=2e-3)


def test_mesh_study_probes_cover_paper_distances_and_campaign_range(harness):
    dataset = harness.run_campaign()
    table = read_table("results/mesh_check.csv")
    mass, z, speed = (table.get_numbers(name) for name in ("mass_kg", "scaled_distance", "speed_m_s"))
    evaluated = np.array(table.get_texts("judged")) == "true"
    campaign_distances = [
        np.linalg.norm(dataset.probes.points - s.position, axis=1) / np.cbrt(s.mass_kg)
        for s in dataset.scenarios
    ]
    for mass_kg in (200, 2000):
        rows = (mass == mass_kg) & (table.get_numbers("resolution") == 0.08)
        assert set(range(10, 151, 10)) <= set(table.get_numbers("distance_m")[rows].round(3))
        assert (rows & evaluated).sum() >= 5
        assert 1 <= z[rows & evaluated].min() < 3
        assert z[rows & evaluated].max() >= np.max(campaign_distances)
    assert z[evaluated].max() <= 20
    assert (speed == 1020).sum() == 9
    assert not evaluated[speed > 0].any()
    assert (table.get_numbers("core_seconds") > 0).all()


def test_mesh_check_no_passing_resolution_stops_campaign(harness):
    for _ in range(2):
        with pytest.raises(StandoffError, match=r"failed at resolution 0.2: .* worst peak is -20.0%"):
            harness.run_campaign({"mesh_check.resolutions": [0.3, 0.2]})
        assert "s1" not in harness.solver.simulated_names
    record = harness.run_campaign(
        {"mesh_check.resolutions": [0.3, 0.2], "mesh_check.enforce": False}
    ).mesh_check
    assert harness.solver.simulated_names == ["s1", "s2", "s3", "s4"]
    assert (record["verdict"], record["resolution"]) == ("failed", 0.2)
    assert record["bias"]["peak"] == pytest.approx(-0.2, abs=1e-3)


def test_mesh_check_fixed_resolution_decides_verdict(harness):
    with pytest.raises(StandoffError, match=r"failed at resolution 0\.15"):
        harness.run_campaign({"solver.resolution": 0.15})


@pytest.mark.parametrize(
    "change",
    [
        {"scenarios.mass_kg": 10, "scenarios.distance_m": [60, 70]},
        {"scenarios.mass_kg": 1000, "scenarios.distance_m": [206, 250]},
        {"scenarios.mass_kg": 100, "scenarios.distance_m": [60, 70], "mesh_check.formula": "sadovsky"},
    ],
)
def test_mesh_check_no_probe_in_range_is_unchecked(harness, change):
    with pytest.raises(StandoffError, match="unchecked"):
        harness.run_campaign(change)
    record = harness.run_campaign(change, {"mesh_check.enforce": False}).mesh_check
    assert record["verdict"] == "unchecked"
    assert record["bias"]["peak"] == pytest.approx(-0.04, abs=1e-3)


def test_mesh_check_other_formula_applies_within_its_range(harness):
    table = harness.run_campaign({"mesh_check.formula": "henrych", "mesh_check.enforce": False}).mesh_check[
        "table"
    ]
    names = ("scaled_distance", "formula_peak_kpa", "peak_bias", "speed_m_s")
    for z, formula, bias, speed in zip(*(table[name] for name in names), strict=True):
        assert bias is not None
        if not speed:
            assert formula == (pytest.approx(66.2 / z + 405 / z**2 + 328.8 / z**3) if 1 <= z <= 10 else None)


def test_mesh_check_faulty_probe_fails_resolution(harness):
    harness.solver.truncated_probes["200 kg, resolution 0.08"] = [8]
    assert harness.run_campaign().mesh_check["resolution"] == 0.04


def test_mesh_check_failed_run_raises(harness):
    harness.solver.diverging_names = {"200 kg, resolution 0.08"}
    with pytest.raises(
        StandoffError, match=r"(?s)could not finish.*200 kg, resolution 0.08: the run diverged"
    ):
        harness.run_campaign()
    harness.solver.diverging_names = set()
    assert harness.run_campaign().mesh_check["resolution"] == 0.08
    assert len(harness.solver.simulated_names) == 1 + 4


def test_mesh_check_oversized_resolution_is_skipped_or_rejected(harness):
    harness.solver.min_resolution = 0.2
    with pytest.raises(StandoffError, match="too much memory"):
        harness.run_campaign()
    assert harness.solver.simulated_names == []
    harness.solver.min_resolution = 0.05
    assert "Resolution 0.04 was not tried" in harness.run_campaign().mesh_check["summary"]


def test_mesh_check_skip_is_unchecked_and_deletes_table(harness, unchecked):
    harness.run_campaign()
    assert harness.run_campaign(unchecked).mesh_check["verdict"] == "unchecked"
    assert not (harness.results / "mesh_check.csv").exists()


def test_structure_check_adds_one_run_and_reports_each_probe(harness):
    assert harness.run_campaign().mesh_check["structure"] == {"skipped": "mesh_check.structure is false"}
    check = harness.run_campaign({"mesh_check.structure": True}).mesh_check["structure"]
    assert harness.solver.simulated_names == [check["scenario"]]
    assert check["finer_resolution"] == pytest.approx(0.056)
    changes = read_table("results/structure_check.csv").get_numbers("peak_change")
    assert changes == pytest.approx(np.full(10, (1 - 0.056) / (1 - 0.08) - 1), rel=1e-3)
