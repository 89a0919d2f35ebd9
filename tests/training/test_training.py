"""Training, validation, the grid search and acquisition, on analytic loads."""

import json
from dataclasses import replace

import numpy as np
import pytest

import standoff
from standoff.cli import main
from standoff.config import SurrogateSettings, load_config
from standoff.errors import StandoffError
from standoff.geometry import build_structure, sample_surface_probes
from standoff.scenarios import build_scenario_columns, generate_scenarios, pack_scenarios
from standoff.storage import Dataset, read_tree, write_dataset
from standoff.tables import read_table
from standoff.training import acquisition, api, grid_search, stages
from standoff.training.fitting import create_surrogate
from standoff.training.samples import Samples
from standoff.training.validation import build_splits, cross_validate_campaign

CONFIG = load_config(
    None, {"structure": {"parts": [{"box": {"min": [-6, -4, 0], "max": [6, 4, 5]}}]}, "scenarios.count": 24}
)
FAST_SETTINGS = SurrogateSettings(steps=200, folds=2, repeats=1)


def compute_analytic_loads(scenarios, probes):
    masses, positions, _ = pack_scenarios(scenarios)
    offsets, scale = positions[:, None] - probes.points, np.cbrt(masses)[:, None]
    ranges = np.linalg.norm(offsets, axis=2)
    gain = np.exp(0.5 * (offsets * probes.normals).sum(axis=2) / ranges)
    return {
        "peak_kpa": 700 * gain * (ranges / scale) ** -1.5,
        "impulse_pa_s": 400 * gain * scale**2 / ranges,
        "arrival_ms": ranges / 0.34 - 5 * scale,
        "duration_ms": 2 * scale * (ranges / scale) ** 0.3,
    }


def build_analytic_dataset():
    structure = build_structure(CONFIG)
    scenarios = generate_scenarios(CONFIG, structure)
    probes, surface = sample_surface_probes(structure, 10), sample_surface_probes(structure, 30)
    return Dataset(
        scenarios=scenarios,
        probes=probes,
        structure=structure,
        ground=True,
        centre=(0, 0, 0),
        loads=compute_analytic_loads(scenarios, probes),
        surface=surface,
        surface_loads=compute_analytic_loads(scenarios, surface),
        config=CONFIG.model_dump(mode="json"),
    )


@pytest.fixture(scope="module")
def dataset():
    return build_analytic_dataset()


@pytest.fixture(scope="module")
def path(dataset, tmp_path_factory):
    path = tmp_path_factory.mktemp("campaign") / "dataset.h5"
    write_dataset(path, dataset)
    return path


def test_train_command_writes_accurate_model_and_metrics(dataset, path, tmp_path, capsys):
    options = [
        "--steps",
        "200",
        "--folds",
        "2",
        "--repeats",
        "1",
        "--metrics",
        str(tmp_path / "metrics.json"),
    ]
    with pytest.raises(SystemExit) as exit_info:
        main(["train", str(path), "-o", str(tmp_path / "model.h5"), *options])
    assert exit_info.value.code == 0
    assert "intervals are widened" in capsys.readouterr().err

    model, new_scenarios = (
        standoff.load(tmp_path / "model.h5"),
        generate_scenarios(CONFIG, dataset.structure, 64)[24:],
    )
    assert model.ranges["mass_kg"] == (200, 2000)
    for probes in dataset.probes, sample_surface_probes(dataset.structure, 17):
        table = model.predict(build_scenario_columns(new_scenarios), probes)
        for name, truth in compute_analytic_loads(new_scenarios, probes).items():
            assert np.mean(np.abs(table[name] / truth.ravel() - 1)) < 0.06
            assert np.mean(table[f"{name}_high"] >= truth.ravel()) > 0.9

    metrics = json.loads((tmp_path / "metrics.json").read_text())
    validation = read_tree(tmp_path / "validation.h5", "validation")
    errors = np.abs(validation["value"][..., 0] / dataset.loads["peak_kpa"] - 1)
    assert metrics["train"]["mape"] < metrics["test"]["mape"] == pytest.approx(errors.mean())
    signed_errors = validation["value"][..., 0] / dataset.loads["peak_kpa"] - 1
    assert metrics["test"]["bias"] == pytest.approx(signed_errors.mean())
    # On a box, a probe is lit when the source lies on the outer side of its face.
    offsets = pack_scenarios(dataset.scenarios)[1][:, None] - dataset.probes.points
    has_line_of_sight = (offsets * dataset.probes.normals).sum(axis=2) > 0
    assert metrics["groups"]["exposure"][0]["mape"] == pytest.approx(errors[has_line_of_sight].mean())
    assert metrics["groups"]["exposure"][0]["bias"] == pytest.approx(signed_errors[has_line_of_sight].mean())
    for grouping in "peak_kpa", "scaled_distance", "exposure":
        assert sum(group["count"] for group in metrics["groups"][grouping]) == errors.size
    assert validation["split"]["loss"]["train"][-1] < validation["split"]["loss"]["train"][0]


def test_cross_validation_does_not_leak_test_position(dataset):
    duplicate = replace(dataset.scenarios[0], name="twin", mass_kg=777.0)
    scenarios = [*dataset.scenarios[:-1], duplicate]
    samples = Samples.from_dataset(replace(dataset, scenarios=scenarios), "physical")
    perturbed_samples = replace(
        samples, truth=samples.truth * np.isin(samples.cases, [0, 23]).choose([1, 50])[:, None, None]
    )
    reference, perturbed = (
        np.array(
            cross_validate_campaign(
                variant, create_surrogate(FAST_SETTINGS, steps=100), FAST_SETTINGS
            ).prediction
        )
        for variant in (samples, perturbed_samples)
    )
    assert np.array_equal(reference[:, :, [0, 23]], perturbed[:, :, [0, 23]])
    assert not np.allclose(reference, perturbed)


def test_train_accepts_free_field_and_rejects_two_positions(dataset, tmp_path):
    free_air_probes = replace(dataset.probes, normals=np.zeros((10, 3)))
    free_field = replace(dataset, structure=None, probes=free_air_probes, surface=None, surface_loads={})
    write_dataset(
        tmp_path / "d.h5",
        replace(free_field, loads=compute_analytic_loads(dataset.scenarios, free_air_probes)),
    )
    model = stages.run_train_stage(tmp_path / "d.h5", tmp_path / "m.h5", SurrogateSettings(model="elm"))
    peaks = standoff.load(tmp_path / "m.h5").predict_loads(dataset.scenarios).value[..., 0]
    assert peaks == pytest.approx(
        compute_analytic_loads(dataset.scenarios, free_air_probes)["peak_kpa"], rel=0.1
    )
    assert model.surface_error is None
    write_dataset(tmp_path / "d.h5", free_field.select_cases([0, 1]))
    with pytest.raises(StandoffError, match="at least 3 different source positions"):
        stages.run_train_stage(tmp_path / "d.h5", tmp_path / "m.h5", FAST_SETTINGS)


def test_grid_search_selects_lowest_error(path, tmp_path):
    assert len({tuple(point.values()) for point in grid_search.GRID}) == 210
    settings = FAST_SETTINGS.model_copy(update={"model": "bdl-paper"})
    jobs = [tmp_path / f"{index}.json" for index in (0, 2)]  # rates of 0.001 and 0.01
    for job in jobs:
        grid_search.evaluate_grid_point(path, int(job.stem), job, settings)
    grid_search.merge_grid_results(jobs, tmp_path / "grid.csv")
    assert list(read_table(tmp_path / "grid.csv").get_numbers("learning_rate")) == [0.01, 0.001]
    model = stages.run_train_stage(path, tmp_path / "m.h5", settings, grid_search_path=tmp_path / "grid.csv")
    assert (model.surrogate.units, model.surrogate.learning_rate) == (16, 0.01)
    metrics = stages.run_validate_stage(
        path, tmp_path / "metrics.json", settings, grid_search_path=tmp_path / "grid.csv"
    )
    assert metrics["model"] == "bdl-paper" and metrics["test"]["r2"] > 0


def test_acquisition_selects_unsampled_region(dataset, tmp_path):
    east = dataset.select_cases([scenario.position[0] > 0 for scenario in dataset.scenarios])
    write_dataset(tmp_path / "east.h5", east)
    candidates = generate_scenarios(CONFIG, dataset.structure, 128)
    result = acquisition.select_next_scenarios(
        tmp_path / "east.h5", candidates, 4, FAST_SETTINGS, [east.scenarios[0].name]
    )
    assert len(set(result.selected) - set(east.scenarios)) == 4
    assert sum(scenario.position[0] < 0 for scenario in result.selected) >= 3
    assert 0 < result.peak_mape < 0.3


def test_fold_count_increases_for_few_positions(dataset):
    splits = build_splits(Samples.from_dataset(dataset.select_cases(range(4)), "paper"), FAST_SETTINGS)
    assert [len(cases) for cases, _ in splits.values()] == [3] * 5


@pytest.mark.parametrize("family", ["bdl", "elm"])
def test_validation_uses_interval_scale_of_final_model(dataset, tmp_path, family):
    """Folds hold fewer positions than the final model, but must not get a larger Student's t factor."""
    write_dataset(tmp_path / "dataset.h5", dataset.select_cases(range(9)))
    settings = FAST_SETTINGS.model_copy(update={"model": family, "steps": 100})
    model = stages.run_train_stage(tmp_path / "dataset.h5", tmp_path / "model.h5", settings)
    metrics = stages.run_validate_stage(tmp_path / "dataset.h5", tmp_path / "metrics.json", settings)
    assert "widened by" in metrics["calibration_note"]
    assert metrics["calibration_note"] == model.surrogate.calibration_.note


def test_train_function_accepts_dataset_without_output(dataset):
    fractions = []
    with pytest.warns(UserWarning, match="1 of the campaign's cases are missing"):
        model = api.train(replace(dataset, missing={"s99": "failed"}), model="elm", progress=fractions.append)
    assert model.predict_loads(dataset.scenarios).value[..., 0] == pytest.approx(
        dataset.loads["peak_kpa"], rel=0.1
    )
    assert fractions == sorted(fractions) and fractions[-1] == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"output": "dataset.h5"}, "is the input"),
        ({"output": "validation.h5", "metrics": "metrics.json"}, "two outputs"),
        ({"folds": 1}, "folds=1"),
        ({"model": "forest"}, "Choose from"),
    ],
)
def test_train_function_invalid_options_raise_before_writing(path, monkeypatch, options, message):
    monkeypatch.chdir(path.parent)
    with pytest.raises(StandoffError, match=message):
        api.train(str(path), **options)
    assert list(path.parent.iterdir()) == [path]
