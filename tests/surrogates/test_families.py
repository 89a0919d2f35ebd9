"""Estimator behaviour of rvm, bp, elm, dbn and the baselines."""

import subprocess
import sys
from typing import get_args

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import cross_val_score

from standoff.config.sections import ModelName
from standoff.report.sections.surrogate import FAMILY_NAMES
from standoff.storage import write_tree
from standoff.surrogates import FAMILIES, create
from standoff.surrogates.families.baselines import BoostedTrees, Formula, SupportVectorRegression
from standoff.training.log_target import should_log_transform

FAST_PARAMETERS = {
    "rvm": {},
    "bp": {},
    "elm": {"units": 300},
    "dbn": {"particles": 3, "generations": 2, "iterations": 200},
}
MODELS = [create(name, **parameters) for name, parameters in FAST_PARAMETERS.items()]
BASELINES = [SupportVectorRegression(), BoostedTrees(tree_count=60)]
parametrize_families = pytest.mark.parametrize("model", MODELS, ids=list(FAST_PARAMETERS))


def generate_data(row_count, seed, noise=0.1):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (row_count, 3))
    truth = np.column_stack([np.sin(2 * X[:, 0]) + X[:, 1] ** 2, X[:, 0] * X[:, 2] + X[:, 1]])
    return X * [1, 1e3, 1e-3] + [0, 5e3, 1], truth + rng.normal(0, noise, truth.shape)


@pytest.mark.parametrize("model", MODELS + BASELINES, ids=lambda model: model.name)
def test_fit_reaches_noise_level_with_nominal_coverage(model):
    X, Y = generate_data(2000, seed=1)
    value, low, high = clone(model).fit(*generate_data(400, seed=0)).predict_all(X)
    assert np.sqrt(np.mean((value - Y) ** 2)) < (0.17 if model.name == "trees" else 0.125)
    assert 0.92 < np.mean((low <= Y) & (high >= Y)) < 0.985


@parametrize_families
def test_fit_on_thirty_rows_is_accurate_and_covers(model):
    """Coverage from one small table has high variance, so it is averaged over six."""
    new_X, new_Y = generate_data(500, seed=99)
    tables = [generate_data(30, seed) for seed in range(6)]
    value, low, high = np.stack([clone(model).fit(X, Y[:, 0]).predict_all(new_X) for X, Y in tables], axis=1)
    truth = new_Y[:, 0]
    assert np.sqrt(np.mean((value - truth) ** 2)) < 0.45 * truth.std()
    assert np.mean((low <= truth) & (truth <= high)) > 0.9
    assert np.mean(high - low) < 3 * truth.std()


@parametrize_families
@pytest.mark.parametrize("row_count", [3, 12])
def test_fit_accepts_constant_and_duplicate_columns(model, row_count):
    x = np.linspace(0, 1, row_count)
    X, Y = np.column_stack([x, x, np.full(row_count, 7.0)]), np.column_stack([2 * x, np.full(row_count, 5.0)])
    value, low, high = clone(model).fit(X, Y).predict_all(X)
    assert ((low <= value) & (value <= high)).all()
    np.testing.assert_allclose(value[:, 1], 5, rtol=1e-2)


@parametrize_families
def test_family_supports_cross_val_score(model):
    X, Y = generate_data(90, seed=4)
    assert cross_val_score(clone(model).set_params(calibration_folds=0), X, Y[:, 0], cv=2).min() > 0.7


def test_stored_family_predicts_without_scipy(tmp_path):
    X, Y = generate_data(40, seed=5)
    tree = {"X": X}
    for model in MODELS:
        fitted = clone(model).fit(X, Y)
        tree[model.name] = {"state": fitted.to_state(), "expected": np.array(fitted.predict_all(X))}
    write_tree(tmp_path / "models.h5", "model", tree)
    program = """
import sys, pathlib, numpy, standoff.storage, standoff.surrogates
tree = standoff.storage.read_tree(pathlib.Path(sys.argv[1]), "model")
for name in sys.argv[2:]:
    actual = standoff.surrogates.deserialize_surrogate(tree[name]["state"]).predict_all(tree["X"])
    numpy.testing.assert_allclose(actual, tree[name]["expected"], atol=1e-9)
assert not {"scipy", "sklearn", "pandas"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program, tmp_path / "models.h5", *FAST_PARAMETERS], check=True)


@pytest.mark.parametrize("log_target", [False, True])
def test_formula_baseline_predicts_unit_ratio(log_target):
    X, Y = generate_data(500, seed=6)
    ratios = np.exp(0.2 * Y)
    value, low, high = Formula(log_target=log_target).fit(X, ratios).predict_all(X)
    np.testing.assert_allclose(value, 1)
    assert 0.93 < np.mean((low <= ratios) & (ratios <= high)) < 0.98


@pytest.mark.parametrize("seed", range(3))
def test_log_transform_is_selected_only_for_multiplicative_noise(seed):
    X, Y = generate_data(80, seed)
    groups = np.arange(80)
    assert should_log_transform(X, np.exp(2 * Y[:, 0]), groups)
    assert not should_log_transform(X, Y[:, 0] - Y[:, 0].min() + 0.2, groups)
    assert not should_log_transform(X, np.exp(2 * Y[:, 0]) - 1, groups)


NETWORK_KEYS = "layers units activation learning_rate steps emphasis"
VERSION_1_PARAMETER_KEYS = {
    "bdl": f"{NETWORK_KEYS} members likelihood kl_weight decay batch",
    "bdl-paper": NETWORK_KEYS,
    "rvm": "width candidates iterations",
    "bp": "units iterations patience decay second_training_folds",
    "elm": "units gain ridge form",
    "dbn": "particles generations pretraining_steps iterations",
}


@pytest.mark.parametrize("family", VERSION_1_PARAMETER_KEYS)
def test_stored_keys_include_version_1_keys(family):
    assert set(VERSION_1_PARAMETER_KEYS[family].split()) <= set(create(family).stored_keys)


@pytest.mark.parametrize("family", FAMILIES)
def test_stored_keys_cover_every_parameter(family):
    model = create(family)
    keys = {*model.stored_keys, "log_target", "calibration_folds", "seed"}
    assert {"loss_weights" if key == "emphasis" else key for key in keys} == set(model.get_params())


def test_family_names_match_config_and_report():
    assert set(FAMILIES) == set(get_args(ModelName)) == set(FAMILY_NAMES)


@parametrize_families
@pytest.mark.parametrize(("group_count", "group_size"), [(7, 3), (23, 2)])
def test_count_calibration_groups_matches_fit(model, group_count, group_size):
    groups = np.arange(group_count).repeat(group_size)
    fitted = clone(model).fit(*generate_data(len(groups), seed=7), groups)
    assert model.count_calibration_groups(groups) == fitted.calibration_.groups
