"""Design loads, ranges, setback and diff on the analytic solver, whose maxima have a closed form."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import brentq

import standoff
from standoff.campaign.plan import Campaign
from standoff.cli import main
from standoff.design import stages
from standoff.design.moved_zone import POSITION_MARGIN, Trial
from standoff.design.schedule import compute_utilisation
from standoff.design.setback_search import find_least_offset
from standoff.errors import StandoffError, StandoffWarning
from standoff.physics import empirical
from standoff.storage import read_dataset, read_tree
from standoff.training.fitting import CAMPAIGN_PARAMETERS
from standoff.training.stages import run_train_stage

pytestmark = pytest.mark.filterwarnings("ignore::standoff.errors.StandoffWarning")

RESOLUTION = 0.05
PANELS = """name,x,y,z,width,height,capacity_kpa,capacity_pa_s
west,-7,0,2,0.4,0.4,40,100
middle,1.3,0,2,0.4,0.4,40,
east,10,4.2,2,0.4,0.4,,
"""
BUILDING = {"box": {"min": [-10, 0, 0], "max": [10, 8, 4]}}
COMMON = {
    "mesh_check.skip": True,
    "solver.resolution": RESOLUTION,
    "solver.surface_points": 0,
    "surrogate.model": "elm",
    "probes.count": 6,
}
ZONES = COMMON | {
    "structure": {"parts": [BUILDING]},
    "panels.file": "panels.csv",
    "scenarios.count": 22,
    "scenarios.mass_kg": [50, 400],
    "scenarios.zones": [
        {"name": "kerb", "line": [[-25, -12], [25, -12]]},
        {"name": "yard", "polygon": [[22, -5], [35, -5], [35, 15], [22, 15]], "mass_kg": [50, 200]},
    ],
}
RING = COMMON | {
    "structure": None,
    "scenarios.count": 12,
    "scenarios.distance_m": [25, 60],
    "scenarios.speed_m_s": 0,
    "scenarios.elevation_deg": [0, 30],
}


def compute_true_loads(mass_kg, distance_m):
    scale = np.cbrt(mass_kg)
    z = distance_m / scale
    return (1 - RESOLUTION) * np.stack(
        [empirical.incident_peak(z), scale * empirical.incident_impulse(z)], -1
    )


def run_design(harness, *changes):
    harness.run_campaign(*changes, goal="design")
    results, campaign = harness.results, Campaign.from_directory(harness.results.path)
    run_train_stage(results / "dataset.h5", results / "model.h5", campaign.config.surrogate)
    stages.write_design_loads(campaign)
    stamp = campaign.get_stamp_path("design_loads")
    stamp.parent.mkdir(exist_ok=True)
    stamp.touch()
    return standoff.read_design_loads(results.path)


def run_command(capsys, *arguments):
    with pytest.raises(SystemExit):
        main(list(map(str, arguments)))
    return "".join(capsys.readouterr())


@pytest.fixture(autouse=True)
def prepare_inputs(harness, monkeypatch):
    monkeypatch.setitem(CAMPAIGN_PARAMETERS, "elm", {"units": 60, "gain": 0.3})
    monkeypatch.setattr("standoff.features.tabulation.PATCH_COUNT", 100)
    monkeypatch.setattr("standoff.training.samples.ANCHOR_COUNT", 20)
    Path("panels.csv").write_text(PANELS)


def test_zone_design_loads_bound_true_maxima_and_resume(harness):
    settings = ZONES | {"scenarios.mass_factor": 1.2}
    table = run_design(harness, settings)
    assert list(table.kind) == ["panel"] * 6 + ["probe"] * 12
    is_kerb = (table.zone == "kerb").to_numpy()
    gaps = np.where(is_kerb, table.y + 12, 22 - table.x)
    expected = compute_true_loads(np.where(is_kerb, 480, 240), np.hypot(gaps, table.z).to_numpy())
    high = table[["peak_kpa_high", "impulse_pa_s_high"]].to_numpy()
    assert (high >= expected).all()
    assert table.simulated[:6].all()
    assert table[["peak_kpa", "impulse_pa_s"]][:6].to_numpy() == pytest.approx(expected[:6], rel=0.05)
    assert np.median(high[:6] / expected[:6]) < 1.15
    assert table.utilisation[0] == pytest.approx(min(high[0] / (40, 100)))
    assert table.utilisation[1] == pytest.approx(high[1, 0] / 40)
    assert np.isnan(table.utilisation[2])

    dataset = read_dataset("results/dataset.h5")
    case = [scenario.name for scenario in dataset.scenarios].index(table.peak_scenario[0])
    assert dataset.scenarios[case].position == pytest.approx((table.peak_x[0], -12, 0))
    assert dataset.loads["peak_kpa"][case, dataset.panel_indices[0]] == pytest.approx(table.peak_kpa[0])

    # Neither a rerun nor a lower budget simulates or discards a case.
    for change in {}, {"design_loads.max_cases": 0}:
        assert len(harness.run_campaign(settings, change, goal="design").scenarios) == len(dataset.scenarios)
        assert not harness.solver.simulated_names


def test_ring_design_loads_respect_budget_and_continue(harness):
    before = run_design(harness, RING, {"design_loads.max_cases": 0})
    assert not before.simulated.any()
    model = standoff.load("results/model.h5")
    assert (before.peak_kpa_high >= 0.999 * model.envelope().peak_kpa_high).all()
    run_design(harness, RING, {"design_loads.max_cases": 2})
    assert harness.solver.simulated_names == ["d1", "d2"]
    after = run_design(harness, RING, {"design_loads.max_cases": 20})
    assert harness.solver.simulated_names[0] == "d3"
    assert after.simulated.all()
    # The nearest source is at 25 m, in the probe's direction or at the highest elevation below it.
    points = after[["x", "y", "z"]].to_numpy()
    radii, elevations = np.linalg.norm(points, axis=1), np.arctan2(after.z, np.hypot(after.x, after.y))
    angles = np.maximum(elevations.to_numpy() - np.radians(30), 0)
    expected = compute_true_loads(2000, np.sqrt(25**2 + radii**2 - 50 * radii * np.cos(angles)))
    assert (after[["peak_kpa_high", "impulse_pa_s_high"]].to_numpy() >= expected).all()
    assert np.median(after.peak_kpa_high / expected[:, 0]) < 1.25


def test_ring_in_range_respects_least_scaled_distance(harness):
    rng = np.random.default_rng(0)
    cases = pd.DataFrame(
        {"mass_kg": rng.uniform(50, 400, 12), "x": np.linspace(-25, 25, 12), "y": -12, "z": 0}
    )
    cases.loc[0] = 400, 0, -12, 0
    cases.to_csv("cases.csv", index=False)
    changes = {"structure": {"parts": [BUILDING]}, "scenarios.file": "cases.csv", "design_loads.max_cases": 2}
    run_design(harness, COMMON, changes)
    model = standoff.load("results/model.h5")
    # The second source is within every polar limit, and 5.5 m from a corner.
    queries = {"mass_kg": 400, "x": [0, 13], "y": [-12, -4.6], "z": 0}
    with pytest.warns(StandoffWarning, match="scaled distance to the structure is 0.74"):
        assert list(model.predict(queries).in_range[::6]) == [True, False]
    envelope = model.envelope()
    assert envelope.in_range.all()
    assert (envelope.peak_kpa_high >= read_dataset("results/dataset.h5").loads["peak_kpa"].max(axis=0)).all()


def test_zone_model_checks_and_searches_only_its_zones(harness, capsys):
    run_design(harness, ZONES, {"design_loads.max_cases": 0})
    model = standoff.load("results/model.h5")
    tree = read_tree("results/model.h5", "model")
    assert [
        " ".join(node) for node in (tree["site"], tree["trained"], tree["zones"][0], tree["simulated"])
    ] == [
        "points normals ground centre edges",
        "limits off_aim_deg min_scaled_distance",
        "name vertices is_polygon limits case_positions",
        "sources loads",
    ]
    assert model.panels.centres.names == ("west", "middle", "east")
    queries = [
        (400, 3, -12.09, 0, 0, True),
        (400, 3, -11.8, 0, 0, False),
        (400, 25.2, -12, 0, 0, False),
        (200, 30, 5, 0, 0, True),
        (400, 30, 5, 0, 0, False),
        (200, 30, 5, 1, 0, False),
        (200, 30, 5, 0, -20, False),
    ]
    queries = pd.DataFrame(queries, columns=["mass_kg", "x", "y", "z", "vx", "expected"])
    predictions = model.predict(queries.drop(columns="expected"))
    assert list(predictions.in_range[:: len(model.probes)]) == list(queries.expected)

    envelope = model.envelope()
    kerb, yard = (envelope[envelope.zone == name] for name in ("kerb", "yard"))
    assert (kerb.peak_y == -12).all()
    assert yard.impulse_x.between(22, 35).all()
    assert yard.peak_mass_kg.max() == pytest.approx(200)
    sweep = model.sweep("position", zone="kerb", count=101, at={"mass": 400})
    assert list(sweep.source_x.unique()) == pytest.approx(np.linspace(-25, 25, 101))
    assert (
        sweep.groupby("probe", sort=False).peak_kpa_high.max() <= 1.0001 * kerb.peak_kpa_high.values
    ).all()

    one_panel = model.sweep("position", zone="kerb", count=101, at={"mass": 400}, probes="west")
    assert list(one_panel.peak_kpa) == pytest.approx(list(sweep.peak_kpa[sweep.probe == "west"]), rel=1e-4)

    for call, cause in [
        (lambda: model.sweep("mass"), "Choose from: kerb, yard"),
        (lambda: model.sweep("position", zone="kerb", range=(0, 60)), "position_m goes outside"),
        (lambda: model.envelope(distance_m=30), "distance_m is not a parameter"),
        (lambda: model.envelope(mass_kg=400), "in zone 'yard'"),
    ]:
        with pytest.raises(StandoffError, match=cause):
            call()
    options = ["--zone", "kerb", "--mass", 200, 500, "--units", "us", "-o", "us.csv"]
    assert "psi" in run_command(capsys, "envelope", "results/model.h5", *options)
    assert pd.read_csv("us.csv").peak_mass_lb.max() == pytest.approx(500)

    zone = model.zones["kerb"]
    half = replace(zone, case_positions=np.column_stack([np.linspace(-25, 0, 20), np.full(20, -12)]))
    assert list(half.describe_violations(zone.place_sources([[-3, -12], [24, -12]], 400, 0, 0))) == [1]


def test_setback_matches_closed_form_and_diff_gives_change(harness, capsys):
    before = run_design(harness, ZONES)
    result = standoff.setback("results", "kerb")
    distance = brentq(lambda r: POSITION_MARGIN * compute_true_loads(400, r)[0] - 40, 12, 100)
    expected = np.sqrt(distance**2 - 2**2)
    assert result.direction == (0, -1)
    assert 0.995 * expected <= result.standoff_m <= 1.025 * expected
    assert result.setback_m == pytest.approx(result.standoff_m - 12)
    harness.solver.simulated_names.clear()
    assert f"{result.setback_m / 0.3048:.1f} ft" in run_command(
        capsys, "setback", "results", "--zone", "kerb", "--units", "us"
    )
    assert not harness.solver.simulated_names
    assert "Choose from: kerb, yard" in run_command(capsys, "setback", "results", "--zone", "road")

    shutil.copy("results/design_loads.csv", "before.csv")
    fence = {"box": {"min": [20, -20.1, 0], "max": [21, -20, 2]}, "loaded": False}
    after = run_design(
        harness, ZONES, {"structure": {"parts": [BUILDING, fence]}, "scenarios.mass_factor": 1.5}
    )
    blocked = standoff.setback("results", "kerb")
    assert blocked.setback_m is None
    assert blocked.blocked_m == pytest.approx(8 - 0.2 * np.cbrt(600), abs=0.15)
    assert "No setback" in run_command(capsys, "setback", "results", "--zone", "kerb")

    assert "kerb, peak: +" in run_command(capsys, "diff", "before.csv", "results", "-o", "diff.csv")
    changes = pd.read_csv("diff.csv").peak_high_change[:6]
    assert list(changes) == pytest.approx(
        list((after.peak_kpa_high / before.peak_kpa_high - 1)[:6]), rel=1e-4
    )
    after.assign(x=after.x + (after.name == "west")).to_csv("moved.csv", index=False)
    with pytest.warns(StandoffWarning, match="panel 'west'"):
        assert np.isnan(standoff.diff("before.csv", "moved.csv").peak_change[0])


@pytest.mark.parametrize(
    ("failing_ranges", "block_m", "expected"),
    [
        ([], np.inf, 0),
        ([(0, 7)], np.inf, 7),
        ([(0, 3), (14, 31)], np.inf, 31),
        ([(14, 31)], np.inf, 31),
        ([(0, 3), (14, 31)], 20, None),
        ([(0, 7)], 9, 7),
        ([(0, 7)], 0, None),
    ],
)
def test_find_least_offset_passes_last_failure(failing_ranges, block_m, expected):
    def run_trial(offset_m):
        has_failed = any(low <= offset_m < high for low, high in failing_ranges)
        return Trial(offset_m, 10 + offset_m, 2.0 if has_failed else 0.5, "a", int(offset_m < 80))

    actual, _ = find_least_offset(run_trial, lambda start, target: min(target, block_m), 10)
    assert actual is None if expected is None else expected <= actual <= expected + 0.02 * (10 + expected)


def test_compute_utilisation_uses_given_capacities():
    capacities = np.array([[100, 1000], [100, np.nan], [np.nan, 1000], [np.nan, np.nan]])
    np.testing.assert_array_equal(
        compute_utilisation(np.array([200, 500]), capacities), [0.5, 2, 0.5, np.nan]
    )
