"""The base class, tested through least squares, whose exact intervals are known."""

from dataclasses import dataclass

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import cross_val_score

from standoff import surrogates
from standoff.errors import StandoffError
from standoff.surrogates import Prediction, Surrogate
from standoff.surrogates.folds import split_by_group
from standoff.surrogates.metrics import compute_scores
from standoff.training.cross_validation import cross_validate
from standoff.training.table_training import TrainingTable


@dataclass(eq=False, kw_only=True)
class LinearModel(Surrogate):
    name = "line"

    def _fit_weights(self, X, y, groups):
        return {"slopes": np.linalg.lstsq(X, y)[0]}

    def _predict_moments(self, weights, X):
        return X @ weights["slopes"], None


def sample_cases(rng, group_count, group_size):
    """Half of the error is shared by the rows of a case."""
    groups = np.arange(group_count).repeat(group_size)
    X = rng.normal(size=(len(groups), 2))
    return X, X @ [2, -1] + rng.normal(size=group_count)[groups] + rng.normal(size=len(groups)), groups


def cross_validate_line(X, y, groups):
    return TrainingTable("y", [], [], X, y, groups, log_target=False).cross_validate(LinearModel(), 5)


def test_scores_match_closed_form_values():
    truth, value = np.array([10.0, 20, 40, 50]), np.array([11.0, 18, 40, 45])
    assert compute_scores(truth, Prediction(value, value - 2, value + 3)) == pytest.approx(
        {"count": 4, "mape": 0.075, "bias": -0.025, "rmse": 7.5**0.5, "r2": 0.97}
        | {"picp": 0.75, "above": 0.25, "width": 5, "nmpiw": 5 / 34}
    )


def test_folds_test_each_row_once_without_splitting_groups():
    groups = np.random.default_rng(0).integers(0, 3, (200, 3))
    splits = split_by_group(groups, 5, 2)
    assert sorted(np.concatenate([test for _, test in splits[:5]])) == list(range(200))
    assert not np.array_equal(splits[0][1], splits[5][1])
    for train, test in splits:
        assert not set(map(tuple, groups[train])) & set(map(tuple, groups[test]))


def test_interval_width_matches_normal_theory():
    X, y, groups = sample_cases(np.random.default_rng(0), 1000, 2)
    low, high = LinearModel().fit(X, y, groups).predict_interval(X)
    assert np.mean(high - low) == pytest.approx(2 * 1.96 * 2**0.5, rel=0.06)


def test_intervals_cover_heteroscedastic_noise():
    rng = np.random.default_rng(1)
    X = rng.uniform(-1, 1, (12000, 2))
    y = X[:, 0] + np.exp(X[:, 1]) * rng.normal(size=len(X))
    low, high = LinearModel().fit(X[:6000], y[:6000]).predict_interval(X)
    for region in X[:, 1] < -0.5, X[:, 1] > 0.5:
        assert 0.92 < np.mean(((low <= y) & (y <= high))[region]) < 0.98


@pytest.mark.parametrize("group_count", [4, 10, 25])
def test_intervals_from_few_groups_cover_new_groups(group_count):
    rng, covered = np.random.default_rng(group_count), []
    for _ in range(60):
        model = LinearModel().fit(*sample_cases(rng, group_count, 20))
        X, y, _ = sample_cases(rng, 200, 1)
        covered.append(compute_scores(y, model.predict_all(X))["picp"])
    assert np.mean(covered) > 0.94
    assert (f"Only {group_count} independent cases" in model.calibration_.note) == (group_count < 19)


def test_cross_validation_does_not_leak_test_group():
    X, y, groups = sample_cases(np.random.default_rng(2), 30, 5)
    reference = np.array(cross_validate_line(X, y, groups).prediction)
    perturbed = np.array(cross_validate_line(X, y + 1e3 * (groups == 7), groups).prediction)
    assert np.array_equal(reference[..., groups == 7], perturbed[..., groups == 7])
    assert not np.allclose(reference, perturbed)


def test_surrogate_is_scikit_learn_regressor():
    X, y, _ = sample_cases(np.random.default_rng(3), 200, 1)
    assert clone(LinearModel(seed=4)).get_params()["seed"] == 4
    assert cross_val_score(LinearModel(), X, y).mean() == pytest.approx(5 / 7, abs=0.1)


@pytest.mark.parametrize(
    ("X", "y", "cause"),
    [
        ([[1], [2]], [1, 2], "at least 3"),
        ([[1], [np.nan], [3]], [1, 2, 3], "row 2, column 1"),
        ([[1], [2], [3]], [1, 2], "number of rows"),
        ([[1], [2], [3]], [1, 0, 3], "must be positive"),
    ],
)
def test_fit_invalid_data_raises(X, y, cause):
    with pytest.raises(StandoffError, match=cause):
        LinearModel(log_target=True).fit(X, y)


def test_create_unknown_family_lists_choices():
    with pytest.raises(StandoffError, match="bdl-paper"):
        surrogates.create("gp")


@pytest.mark.parametrize("group_count", [5, 8, 20])
def test_cross_validation_uses_interval_scale_of_final_model(group_count):
    X, y, groups = sample_cases(np.random.default_rng(4), group_count, 10)
    expected = LinearModel().fit(X, y, groups).calibration_
    for model in cross_validate_line(X, y, groups).models:
        assert (model.calibration_.groups, model.calibration_.note) == (expected.groups, expected.note)


def test_cross_validation_coverage_matches_final_model_on_new_groups():
    rng, estimated, actual = np.random.default_rng(5), [], []
    for _ in range(150):
        X, y, groups = sample_cases(rng, 5, 10)
        X_new, y_new, _ = sample_cases(rng, 200, 1)
        estimated.append(compute_scores(y, cross_validate_line(X, y, groups).prediction)["picp"])
        actual.append(compute_scores(y_new, LinearModel().fit(X, y, groups).predict_all(X_new))["picp"])
    assert np.mean(actual) - 0.02 < np.mean(estimated) <= np.mean(actual)


def test_cross_validate_orders_predictions_by_repeat_and_sample():
    splits = split_by_group(np.arange(11) // 2, 3, 2)
    result = cross_validate(
        splits, lambda index, _: index // 3, lambda repeat, test: Prediction(*[100 * repeat + test] * 3)
    )
    np.testing.assert_array_equal(result.prediction.value, [np.arange(11), 100 + np.arange(11)])
