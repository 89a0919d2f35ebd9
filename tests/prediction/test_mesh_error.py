"""model-v2.h5 is model-v1.h5 with a mesh error that increases from point to point."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import standoff
from standoff.prediction.mesh_error import reduce_case_errors

pytestmark = pytest.mark.filterwarnings("ignore::standoff.StandoffWarning")
QUERIES = {"mass_kg": [500, 1500], "x": [60, -30], "y": [10, 0], "z": [0, 40]}


@pytest.fixture(scope="module")
def models():
    return [standoff.load(Path(__file__).with_name(f"model-v{version}.h5")) for version in (1, 2)]


@pytest.mark.parametrize("points", [None, {"x": [6, 1], "y": [1, 2], "z": [2, 5]}])
def test_predict_widens_only_peak_and_impulse_bounds(models, points):
    own, combined = (model.predict(QUERIES, points) for model in models)
    for name, error in ("peak_kpa", combined.peak_mesh_error), ("impulse_pa_s", combined.impulse_mesh_error):
        assert error.between(0.01, 0.2).all()
        np.testing.assert_allclose(combined[f"{name}_high"], own[f"{name}_high"] * (1 + error))
        np.testing.assert_allclose(combined[f"{name}_low"], own[f"{name}_low"] / (1 + error))
    unchanged = ["peak_kpa", "impulse_pa_s", "arrival_ms_high", "duration_ms_low"]
    assert combined[unchanged].equals(own[unchanged])


def test_predict_at_probe_positions_uses_probe_errors(models):
    model = models[1]
    actual = model.predict(QUERIES, replace(model.probes)).peak_mesh_error
    np.testing.assert_array_equal(actual, np.tile(model.mesh_error[: len(model.probes), 0], 2))


def test_envelope_includes_mesh_error(models):
    own, combined = (model.envelope(mass_kg=500, speed_m_s=0, elevation_deg=10) for model in models)
    assert own.peak_mesh_error.isna().all()
    np.testing.assert_allclose(combined.peak_kpa_high, own.peak_kpa_high * (1 + combined.peak_mesh_error))


def test_reduce_case_errors_takes_upper_quantile_and_fills_missing_points():
    errors = np.linspace(0, 1, 101)[:, None, None] * np.array([[0.1, 0.2], [0.4, 0.1], [np.nan, np.nan]])
    np.testing.assert_allclose(
        reduce_case_errors(errors), 0.95 * np.array([[0.1, 0.2], [0.4, 0.1], [0.4, 0.2]])
    )
    assert reduce_case_errors(np.nan * errors) is None
