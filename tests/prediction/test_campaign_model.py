"""Prediction, sweeps and envelopes, with a model stored in format version 1.

model-v1.h5 was trained on the dataset of tests/training/test_training.py: a 12 x 8 x 5 m box. It and its
predictions, model-v1.csv, must never be regenerated.
"""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import standoff
from standoff.cli import main
from standoff.errors import StandoffError
from standoff.prediction.ranges import PARAMETERS, TrainedRange, build_sources
from standoff.scenarios import unpack_scenarios

MODEL_PATH = Path(__file__).with_name("model-v1.h5")
QUERIES = {"scenario": ["a", "b"], "mass_kg": [500, 1500], "x": [60, -30], "y": [10, 0], "z": [0, 40]}
QUERIES |= {"vx": [0, 300], "vz": [0, -400]}
ORIGIN = np.zeros(3)


@pytest.fixture(scope="module")
def model():
    return standoff.load(MODEL_PATH)


@pytest.fixture
def run_command(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(QUERIES).to_csv("q.csv", index=False)

    def invoke_main(*arguments, exit_code=0):
        with pytest.raises(SystemExit) as exit_info:
            main(list(map(str, arguments)))
        assert exit_info.value.code == exit_code
        return "".join(capsys.readouterr())

    return invoke_main


def sample_sources(limits, count):
    rng = np.random.default_rng(0)
    return build_sources({name: rng.uniform(*limits[name], count) for name in PARAMETERS}, ORIGIN, True)


def test_predict_version_1_model_matches_stored_predictions(model):
    expected = pd.read_csv(MODEL_PATH.with_suffix(".csv"))
    expected = expected.assign(peak_mesh_error=np.nan, impulse_mesh_error=np.nan)
    assert "intervals omit the mesh error" in repr(model)
    pd.testing.assert_frame_equal(model.predict(QUERIES), expected, rtol=1e-4, check_dtype=False)


def test_predict_command_matches_api_without_heavy_imports(model, run_command):
    script = (
        "import sys, atexit, standoff.cli; heavy = {'jax', 'scipy', 'pandas', 'sklearn', 'trimesh', 'numba'};"
        "atexit.register(lambda: print('heavy:', heavy & set(sys.modules))); standoff.cli.main()"
    )
    arguments = [sys.executable, "-c", script, "predict", MODEL_PATH, "q.csv", "-o", "out.csv"]
    assert "heavy: set()" in subprocess.run(arguments, capture_output=True, text=True, check=True).stdout
    pd.testing.assert_frame_equal(
        pd.read_csv("out.csv"), model.predict(QUERIES), rtol=1e-5, check_dtype=False
    )


def test_loads_far_out_of_range_are_positive_and_ordered(model):
    limits = dict(zip(PARAMETERS, [(1, 1e5), (20, 3000), (0, 2500), (0, 90), (0, 360)], strict=True))
    loads = model.predict_loads(unpack_scenarios(*sample_sources(limits, 500)))
    assert ((loads.low > 0) & (loads.low <= loads.value) & (loads.value <= loads.high)).all()
    assert np.isfinite(loads.high).all()


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"mass_kg": 2100}, "mass_kg 2100"),
        ({"x": 30}, "distance_m 30"),
        ({"x": 10, "z": 60}, "elevation_deg 80"),
        ({"vx": -1100}, "speed_m_s 1100"),
        ({"vy": 500}, "90 degrees away"),
    ],
)
def test_predict_command_out_of_range_sets_flag_and_warns(run_command, change, reason):
    inside = {"mass_kg": 2000, "x": 40, "y": 0, "z": 0, "vx": 0, "vy": 0}
    pd.DataFrame([inside, inside | change]).to_csv("q.csv", index=False)
    assert reason in run_command("predict", MODEL_PATH, "q.csv", "-o", "out.csv")
    assert list(pd.read_csv("out.csv").in_range) == [True] * 10 + [False] * 10


def test_trained_range_excludes_unsampled_configured_limits():
    design = dict(zip(PARAMETERS, [[200, 2000], [40, 100], [0, 1020], [0, 60], [0, 360]], strict=True))
    sources = sample_sources(design | {"mass_kg": (200, 900), "azimuth_deg": (-40, 50)}, 200)
    trained = TrainedRange.from_sources(sources, ORIGIN, design)
    assert trained.limits["distance_m"] == (40, 100)
    assert trained.limits["mass_kg"] == pytest.approx((200, 900), rel=0.02)
    assert list(trained.is_outside("azimuth_deg", np.array([0, 330, 60, 180]))) == [False, False, True, True]


def test_predict_source_inside_structure_raises(model):
    with pytest.raises(StandoffError, match="inside the structure"):
        model.predict({"mass_kg": [500], "x": [0], "y": [0], "z": [2]})


@pytest.mark.parametrize("command", [["predict", "q.csv"], ["envelope"], ["sweep", "mass"]])
def test_commands_failed_mesh_require_flag_and_output_bias(model, run_command, command):
    replace(model, mesh_check={"verdict": "failed", "bias": {"peak": -0.6, "impulse": -0.2}}).save("bad.h5")
    arguments = [command[0], "bad.h5", *command[1:], "-o", "out.csv"]
    assert "--allow-failed-mesh" in run_command(*arguments, exit_code=1)
    assert not Path("out.csv").exists()
    assert "-60%" in run_command(*arguments, "--allow-failed-mesh")
    assert set(pd.read_csv("out.csv").mesh_peak_bias) == {-0.6}


def test_predict_points_reports_surface_error_and_rejects_off_surface_points(model, run_command):
    points = pd.DataFrame([model.probes.points[3], [6, 1.234, 2.5]], columns=list("xyz"))
    points.to_csv("p.csv", index=False)
    assert f"{model.surface_error:.1%}" in run_command(
        "predict", MODEL_PATH, "q.csv", "--points", "p.csv", "-o", "out.csv"
    )
    assert pd.read_csv("out.csv").peak_kpa_high[0] == pytest.approx(
        model.predict(QUERIES).peak_kpa_high[3], 1e-4
    )
    with pytest.raises(StandoffError, match="not on the structure's surface"):
        model.predict(QUERIES, {"x": [9], "y": [0], "z": [1]})


def test_sweep_command_matches_predict(model, run_command):
    fixed = ["--at", "mass=500", "--at", "elevation_deg=0", "--at", "speed=0", "--at", "azimuth=90"]
    run_command(
        "sweep",
        MODEL_PATH,
        "distance",
        "--count",
        4,
        "--probe",
        "p2",
        *fixed,
        "-o",
        "s.csv",
        "--plot",
        "s.png",
    )
    expected = model.predict({"mass_kg": [500] * 4, "x": [0] * 4, "y": [40, 60, 80, 100], "z": [0] * 4})
    actual = pd.read_csv("s.csv")
    assert list(actual.distance_m) == [40, 60, 80, 100]
    assert list(actual.peak_kpa_high) == pytest.approx(
        list(expected[expected.probe == "p2"].peak_kpa_high), 1e-5
    )
    assert Path("s.png").stat().st_size > 10_000
    assert "Choose from: mass_kg" in run_command("sweep", MODEL_PATH, "charge", "-o", "s.csv", exit_code=1)


def test_envelope_bounds_random_samples_and_equals_governing_prediction(model):
    ranges = {"mass_kg": (300, 900), "azimuth_deg": (-60, 200)}
    design = model.envelope(**ranges)
    sampled_maxima = model.predict_loads(
        unpack_scenarios(*sample_sources(model.ranges | ranges, 5000))
    ).high.max(axis=0)
    for index, (load, column) in enumerate([("peak", "peak_kpa_high"), ("impulse", "impulse_pa_s_high")]):
        assert (design[column] >= sampled_maxima[:, index]).all()
        governing = {name: design[f"{load}_{name}"] for name in ("mass_kg", "x", "y", "z", "vx", "vy", "vz")}
        governing_loads = model.predict(governing)
        assert governing_loads.in_range.all()
        assert governing_loads[column].to_numpy().reshape(10, 10).diagonal() == pytest.approx(
            list(design[column]), rel=1e-4
        )
        assert design[f"{load}_mass_kg"].to_numpy() == pytest.approx(900)


def test_envelope_command_wide_bounds_warns(model, run_command):
    wide_calibration = replace(model.surrogate.calibration_, above=50 * model.surrogate.calibration_.above)
    wide_model = standoff.load(MODEL_PATH)
    wide_model.surrogate.calibration_ = wide_calibration
    wide_model.save("wide.h5")
    assert "times the prediction" in run_command("envelope", "wide.h5", "-o", "e.csv")
    assert "times the prediction" not in run_command(
        "envelope", MODEL_PATH, "--distance", 80, 90, "-o", "e.csv"
    )


@pytest.mark.parametrize(
    ("option", "cause"),
    [(["--mass", 200, 5000], "outside the trained range"), (["--distance", 90, 50], "lower to")],
)
def test_envelope_command_invalid_range_exits_with_cause(run_command, option, cause):
    assert cause in run_command("envelope", MODEL_PATH, *option, "-o", "e.csv", exit_code=1)
