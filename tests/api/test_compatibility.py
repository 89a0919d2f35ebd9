"""Every Python name in the user docs of version 0.1.0, called as those docs call it."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import standoff
from standoff.storage import read_dataset, read_histories
from standoff.surrogates import create

TESTS = Path(__file__).parents[1]
DATASET = TESTS / "storage/dataset-v1.h5"

pytestmark = pytest.mark.filterwarnings("ignore::standoff.errors.StandoffWarning")


def test_campaign_model_documented_names_work(tmp_path):
    model = standoff.load(str(TESTS / "prediction/model-v1.h5"))
    query = {"mass_kg": [500], "x": [60], "y": [0], "z": [0]}
    loads = model.predict(query)
    assert loads[["probe", "peak_kpa", "peak_kpa_high", "impulse_pa_s", "in_range"]].shape == (10, 5)
    pd.DataFrame(query).to_csv(tmp_path / "scenarios.csv", index=False)
    for table in pd.DataFrame(query), tmp_path / "scenarios.csv":
        pd.testing.assert_frame_equal(model.predict(table), loads)
    points = {"name": ["door"], "x": [6], "y": [1], "z": [1.2]}
    assert list(model.predict(query, points=points, allow_failed_mesh=True).probe) == ["door"]
    assert model.ranges["mass_kg"] == (200, 2000)
    assert 0 < model.surface_error < 1


def test_table_model_documented_names_work():
    model = standoff.load(TESTS / "prediction/stored_table_models/rvm.h5")
    predictions = model.predict({"Load (kN)": 50, "distance_m": [10, 20], "ground": "clay"})
    assert list(predictions)[-4:] == ["speed", "speed_low", "speed_high", "in_range"]
    assert model.ranges["distance_m"] == (5, 500)
    assert model.validation["rmse"] == pytest.approx(43.6, abs=0.01)


def test_storage_documented_names_work():
    assert read_dataset(path=DATASET).loads["peak_kpa"][0, 0] == 153.5
    assert read_histories(path=DATASET, case=0).overpressure_pa.shape == (2, 5)


def test_storage_is_accessible_after_importing_only_the_package():
    script = "import sys, standoff; print(standoff.storage.read_dataset(sys.argv[1]).solver)"
    assert subprocess.check_output([sys.executable, "-c", script, DATASET], text=True) == "builtin\n"


def test_surrogate_documented_names_work():
    rng = np.random.default_rng(0)
    X = rng.random((60, 2))
    y = np.sin(3 * X[:, 0]) + rng.normal(0, 0.1, 60)
    model = create("rvm").fit(X, y, groups=np.arange(60) // 2)
    low, high = model.predict_interval(X)
    assert ((low < model.predict(X)) & (model.predict(X) < high)).all()
    assert model.noise_ == pytest.approx(0.1, rel=0.5)
    assert 0 < len(model.relevance_vectors_) < 60
