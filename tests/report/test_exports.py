import csv

import meshio
import numpy as np
import pandas as pd
import pytest
from scipy.optimize import curve_fit

import standoff
from standoff.export import CurveShape
from standoff.export.curves import compute_curves
from standoff.storage import has_histories, read_dataset, read_histories
from standoff.tables import read_table, write_table

# The reference predictions include an out-of-range scenario. Commands' warnings are asserted on their output.
pytestmark = pytest.mark.filterwarnings("ignore::standoff.errors.StandoffWarning")


@pytest.fixture
def queries(tmp_path):
    columns = {
        "scenario": ["near", "too heavy"],
        "mass_kg": [500, 9000],
        "x": [50, -60],
        "y": 10,
        "z": [0, 20],
    }
    write_table(tmp_path / "queries.csv", columns)
    return tmp_path / "queries.csv"


@pytest.fixture
def run_export(run_command, tmp_path):
    def export_file(name, *arguments):
        status, export_file.output = run_command("export", *arguments, "-o", tmp_path / name)
        assert status == 0, export_file.output
        return tmp_path / name

    return export_file


@pytest.mark.parametrize("shape", [CurveShape.FRIEDLANDER, CurveShape.TRIANGLE])
def test_compute_curves_random_loads_preserves_peak_impulse_and_arrival(shape):
    peak, impulse, arrival, duration = 10 ** np.random.default_rng(0).uniform(-1, 4, (4, 2000))
    time, pressure = compute_curves(peak, impulse, arrival, duration, shape)
    np.testing.assert_allclose(pressure.max(axis=1), peak)
    np.testing.assert_allclose(np.trapezoid(pressure, time), impulse, rtol=1e-5)
    np.testing.assert_array_equal(time[:, 0], arrival)
    assert (np.diff(time) > 0).all()
    assert (pressure >= 0).all()
    assert not pressure[:, [0, -1]].any()


def test_compute_curves_friedlander_recovers_analytic_decay_rate():
    peak, duration, decay = 80.0, 25.0, 1.7
    impulse = peak * duration * (1 / decay - (1 - np.exp(-decay)) / decay**2)
    (time,), (pressure,) = compute_curves(
        *np.array([[peak], [impulse], [0], [duration]]), CurveShape.FRIEDLANDER
    )
    assert time[-1] == pytest.approx(duration)
    fitted = curve_fit(lambda s, b: peak * (1 - s) * np.exp(-b * s), time[1:] / duration, pressure[1:])[0]
    assert fitted == pytest.approx(decay, rel=0.01)


def test_export_csv_preserves_values_and_names(run_export, campaign, special_names):
    path, dataset = run_export("loads.csv", campaign / "dataset.h5"), read_dataset(campaign / "dataset.h5")
    table = read_table(path)
    assert table.names[:9] == (
        "scenario",
        "probe",
        *"xyz",
        "peak_kpa",
        "impulse_pa_s",
        "arrival_ms",
        "duration_ms",
    )
    np.testing.assert_allclose(table.get_numbers("peak_kpa"), dataset.loads["peak_kpa"].ravel(), rtol=1e-5)
    assert tuple(table.get_texts("probe")[: len(special_names)]) == special_names
    with path.open(encoding="utf-8") as file:
        assert not any(cell.startswith("=") for row in csv.reader(file) for cell in row)

    table = read_table(
        run_export(
            "one.csv", campaign / "dataset.h5", "--surface", "--scenario", "s7", "--probe", "surface-2"
        )
    )
    assert table.get_numbers("impulse_pa_s") == pytest.approx(
        [dataset.surface_loads["impulse_pa_s"][6, 1]], rel=1e-5
    )


def test_export_vtu_contains_exact_probe_values_and_full_surface(run_export, campaign, special_names):
    dataset = read_dataset(campaign / "dataset.h5")
    mesh, count = meshio.read(run_export("loads.vtu", campaign / "dataset.h5")), len(dataset.probes)
    np.testing.assert_array_equal(mesh.points[:count], dataset.probes.coordinates)
    for case, name in enumerate(special_names):
        values, truth = mesh.point_data[f"{name}/peak_kpa"], dataset.loads["peak_kpa"][case]
        np.testing.assert_allclose(values[:count], truth, rtol=1e-6)
        assert np.nanmax(values) <= truth.max() * (1 + 1e-6)
    a, b, c = mesh.points[mesh.cells_dict["triangle"]].transpose(1, 0, 2)
    assert np.linalg.norm(np.cross(b - a, c - a), axis=1).sum() / 2 == pytest.approx(
        dataset.structure.areas.sum()
    )


def test_export_vtu_from_model_matches_predictions(run_command, run_export, campaign, queries, tmp_path):
    model = campaign / "model.h5"
    mesh = meshio.read(run_export("one.vtu", model, queries, "--scenario", "too heavy"))
    expected = standoff.load(model).predict(queries).query("scenario == 'too heavy'")
    np.testing.assert_allclose(
        mesh.point_data["peak_kpa_high"][: len(expected)], expected["peak_kpa_high"], rtol=1e-5
    )
    assert not mesh.point_data["in_range"].any()
    assert "outside the trained range" in run_export.output

    assert run_command("envelope", model, "-o", tmp_path / "design.vtu")[0] == 0
    design = meshio.read(tmp_path / "design.vtu").point_data
    probes = design["probe_number"] > 0
    assert (design["peak_kpa_high"][probes] >= design["peak_kpa"][probes]).all()
    assert np.isfinite(design["peak_mass_kg"]).tolist() == probes.tolist()


def test_export_histories_match_dataset_and_warn_about_peak_deficit(run_export, campaign):
    source = campaign / "dataset.h5"
    curve = pd.read_csv(
        run_export("curve.csv", source, "--curves", "simulated", "--scenario", "s5", "--probe", "p9")
    )
    stored = read_histories(source, "s5")
    recorded = ~np.isnan(stored.overpressure_pa[8])
    np.testing.assert_allclose(
        curve["overpressure_kpa"], stored.overpressure_pa[8][recorded] / 1e3, rtol=1e-6
    )
    np.testing.assert_allclose(curve["time_ms"], 1e3 * stored.time_s[recorded])
    assert curve["overpressure_kpa"].min() < 0
    assert "below the reported loads" in run_export.output


@pytest.mark.parametrize("suffix", ["", "_high"])
def test_export_curves_from_model_preserve_predicted_loads(run_export, campaign, queries, suffix):
    path = run_export(
        "curves.csv", campaign / "model.h5", queries, "--curves", "friedlander", *["--upper"] * bool(suffix)
    )
    curves, expected = pd.read_csv(path), standoff.load(campaign / "model.h5").predict(queries)
    time, pressure = (
        curves[key].to_numpy().reshape(len(expected), -1) for key in ("time_ms", "overpressure_kpa")
    )
    np.testing.assert_allclose(pressure.max(axis=1), expected[f"peak_kpa{suffix}"], rtol=1e-5)
    np.testing.assert_allclose(np.trapezoid(pressure, time), expected[f"impulse_pa_s{suffix}"], rtol=1e-5)
    assert curves["shape"].str.fullmatch("friedlander.*without suction").all()
    assert curves.groupby("scenario")["in_range"].all().to_dict() == {"near": True, "too heavy": False}


@pytest.mark.parametrize("kind", ["dataset", "model"])
def test_export_failed_mesh_requires_flag_and_includes_bias(
    run_command, run_export, failed_campaign, queries, kind, tmp_path
):
    source = [failed_campaign / f"{kind}.h5"] + [queries] * (kind == "model")
    status, output = run_command("export", *source, "-o", tmp_path / "no.csv")
    assert (status, (tmp_path / "no.csv").exists()) == (1, False)
    assert "--allow-failed-mesh" in output
    for options in ([], ["--curves", "triangle"]):
        table = pd.read_csv(run_export("yes.csv", *source, "--allow-failed-mesh", *options))
        assert set(table["mesh_check"]) == {"failed"}
        np.testing.assert_allclose(table["mesh_peak_bias"], -0.3, atol=1e-4)
    arrays = meshio.read(run_export("yes.vtu", *source, "--allow-failed-mesh")).point_data
    biases = [values for name, values in arrays.items() if name.endswith("/mesh_peak_bias")]
    assert biases
    np.testing.assert_allclose(biases, -0.3, atol=1e-4)


def test_export_h5_preserves_loads_and_omits_histories(run_export, campaign):
    original, path = read_dataset(campaign / "dataset.h5"), run_export("small.h5", campaign / "dataset.h5")
    small = read_dataset(path)
    assert not has_histories(path)
    assert (small.scenarios, small.mesh_check) == (original.scenarios, original.mesh_check)
    for name, values in original.loads.items():
        np.testing.assert_allclose(small.loads[name], values, rtol=2.5e-4)
        np.testing.assert_allclose(small.surface_loads[name], original.surface_loads[name], rtol=2.5e-4)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("dataset.h5 -o out.csv --scenario nope", "has no scenario 'nope'"),
        ("dataset.h5 -o out.txt", "must end in"),
        ("dataset.h5 -o out.h5 --scenario s1", "a whole dataset"),
        ("dataset.h5 -o model.h5", "already exists"),
        ("dataset.h5 -o dataset.h5", "is the input"),
        ("dataset.h5 -o out.vtu --curves triangle", "not VTU"),
        ("model.h5 -o out.csv", "name a table of scenarios"),
        ("model.h5 scenarios.csv -o out.csv --curves simulated", "no histories"),
    ],
)
def test_export_invalid_options_report_cause(run_command, campaign, monkeypatch, arguments, cause):
    monkeypatch.chdir(campaign)
    status, output = run_command("export", *arguments.split())
    assert status == 1
    assert cause in output
    assert not list(campaign.glob("out.*"))
