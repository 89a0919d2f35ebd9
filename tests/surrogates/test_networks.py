"""The Bayesian networks, on functions whose truth and noise are known."""

import numpy as np
import pytest

from standoff import surrogates
from standoff.storage import read_tree, write_tree
from standoff.surrogates.metrics import compute_scores


def sample_sine(row_count, seed, noise=lambda x: 0.1):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (row_count, 2))
    truth = np.sin(2 * X[:, 0]) + X[:, 1] ** 2 / 2
    return X, truth + noise(X[:, 0]) * rng.normal(size=row_count), truth


def compute_noise_std(x):
    return 0.1 * np.exp(x / 2)


@pytest.fixture(scope="module")
def ensemble():
    return surrogates.create("bdl", members=6, units=24, kl_weight=0.2, steps=700).fit(
        *sample_sine(2000, 0, compute_noise_std)[:2]
    )


def test_bdl_recovers_function_and_heteroscedastic_noise(ensemble):
    X, y, truth = sample_sine(4000, 1, compute_noise_std)
    value, low, high = prediction = ensemble.predict_all(X)
    assert np.sqrt(np.mean((value - truth) ** 2)) < 0.05
    assert 0.93 < compute_scores(y, prediction)["picp"] < 0.975
    for side in X[:, 0] < -1, X[:, 0] > 1:
        assert np.mean((high - low)[side]) == pytest.approx(
            np.mean(3.92 * compute_noise_std(X[side, 0])), rel=0.35
        )


def test_bdl_interval_widens_outside_training_range(ensemble):
    low, high = ensemble.predict_interval([[0, 0], [0, 6]])
    assert high[1] - low[1] > 1.5 * (high[0] - low[0])


def test_bdl_state_round_trip_preserves_predictions(ensemble, tmp_path):
    write_tree(tmp_path / "m.h5", "model", ensemble.to_state())
    X = sample_sine(50, 2)[0]
    stored = surrogates.deserialize_surrogate(read_tree(tmp_path / "m.h5", "model"))
    assert np.array_equal(stored.predict_all(X), ensemble.predict_all(X))


def test_bdl_fit_on_thirty_rows_is_accurate_and_covers():
    model = surrogates.create("bdl", units=24, steps=300).fit(*sample_sine(30, 3)[:2])
    X, y, _ = sample_sine(1000, 4)
    scores = compute_scores(y, model.predict_all(X))
    assert scores["r2"] > 0.6
    assert scores["picp"] > 0.9


def test_bdl_paper_recovers_noise_with_and_without_loss_curves():
    X, y, _ = sample_sine(3000, 5)
    X_test, y_test, _ = sample_sine(500, 6)
    unmonitored, monitored = (
        surrogates.create("bdl-paper", layers=2, units=32, steps=2500) for _ in range(2)
    )
    curves = monitored.fit_with_loss_curves(X, y, np.arange(len(X)), X_test, y_test)
    assert np.array_equal(unmonitored.fit(X, y).predict_all(X_test), monitored.predict_all(X_test))
    assert compute_scores(y_test, unmonitored.predict_all(X_test))["width"] == pytest.approx(
        3.92 * 0.1, rel=0.3
    )
    assert curves["test"][-1] < curves["test"][0] - 1
