"""Each family's algorithm against an independent reference."""

from collections import deque
from itertools import product

import numpy as np
import pytest
from scipy.optimize import approx_fprime, least_squares, rosen
from scipy.special import logsumexp
from scipy.stats import multivariate_normal
from sklearn.linear_model import Ridge

from standoff.surrogates import create
from standoff.surrogates.components import perceptron
from standoff.surrogates.components.kernel import build_kernel_basis
from standoff.surrogates.components.rbm import train_machine
from standoff.surrogates.families.bp import EARLY_STOPPING_FOLDS
from standoff.surrogates.folds import split_by_group
from standoff.surrogates.optimizers import qpso
from standoff.surrogates.optimizers.levenberg_marquardt import iterate_levenberg_marquardt
from standoff.surrogates.optimizers.sparse_bayes import compute_width_objective, maximize_evidence


def sample_noisy_sinc(seed, noise, row_count=200):
    x = np.linspace(-10, 10, row_count)
    return x[:, None], np.sinc(x / np.pi) + np.random.default_rng(seed).normal(0, noise, row_count)


@pytest.mark.parametrize(("seed", "noise"), [(0, 0.1), (1, 0.1), (2, 0.03), (3, 0.2)])
def test_rvm_noisy_sinc_is_sparse_and_recovers_noise(seed, noise):
    X, y = sample_noisy_sinc(seed, noise)
    model = create("rvm", calibration_folds=0).fit(X, y)
    assert len(model.relevance_vectors_) < 0.15 * len(X)
    assert np.abs(model.relevance_vectors_ - X.T).min(axis=1).max() < 1e-9
    assert model.noise_[0] == pytest.approx(noise, rel=0.15)
    assert np.sqrt(np.mean((model.predict(X) - np.sinc(X[:, 0] / np.pi)) ** 2)) < 0.4 * noise


def test_rvm_solution_maximizes_evidence():
    X, y = sample_noisy_sinc(0, 0.1, row_count=60)
    basis = build_kernel_basis(X, X, np.array([2.0]))
    posterior = maximize_evidence(basis.T @ basis, basis.T @ y, y @ y, len(y), max_iterations=5000)
    active, root = basis[:, posterior.active], posterior.covariance_root
    precisions = np.diag(np.linalg.inv(root @ root.T) - active.T @ active / posterior.noise_variance)

    def compute_evidence(log_parameters):
        covariance = (
            np.exp(log_parameters[-1]) * np.eye(len(y)) + active / np.exp(log_parameters[:-1]) @ active.T
        )
        return multivariate_normal(cov=covariance).logpdf(y)

    actual = np.log([*precisions, posterior.noise_variance])
    for perturbation in np.vstack([np.eye(len(actual)), -np.eye(len(actual))]):
        assert compute_evidence(actual + 0.5 * perturbation) < compute_evidence(actual) + 1e-2


def test_rvm_width_gradient_matches_finite_differences():
    rng = np.random.default_rng(0)
    X, Y, log_parameters = (
        rng.normal(size=(40, 3)),
        rng.normal(size=(40, 2)),
        np.array([0.2, 0.5, -0.1, -2.0]),
    )
    expected = approx_fprime(
        log_parameters, lambda point: compute_width_objective(point, X, Y, X[:15])[0], 1e-6
    )
    np.testing.assert_allclose(compute_width_objective(log_parameters, X, Y, X[:15])[1], expected, atol=1e-3)


def test_rvm_irrelevant_input_gets_wide_kernel():
    X = np.random.default_rng(0).uniform(-1, 1, (200, 2))
    widths = create("rvm", calibration_folds=0).fit(X, np.sin(4 * X[:, 0])).weights_[0]["widths"]
    assert widths[1] > 10 * widths[0]


def build_network_problem():
    rng = np.random.default_rng(0)
    sizes, X = [2, 3, 2], rng.normal(size=(80, 2))
    true_parameters = rng.normal(size=17)
    Y = perceptron.compute_outputs(perceptron.unpack_layers(true_parameters, sizes), X) + rng.normal(
        0, 0.02, (80, 2)
    )

    def compute_residuals(parameters):
        first, second = parameters[:9].reshape(3, 3), parameters[9:].reshape(4, 2)
        return (np.tanh(X @ first[:2] + first[2]) @ second[:3] + second[3] - Y).ravel()

    def build_normal_equations(parameters):
        layers = perceptron.unpack_layers(parameters, sizes)
        return perceptron.compute_gauss_newton(layers, X), perceptron.compute_loss_and_gradient(layers, X, Y)[
            1
        ]

    return compute_residuals, build_normal_equations, true_parameters + rng.normal(0, 0.1, 17)


def test_normal_equations_match_finite_difference_jacobian():
    compute_residuals, build_normal_equations, start = build_network_problem()
    jacobian = approx_fprime(start, compute_residuals, 1e-7)
    hessian, gradient = build_normal_equations(start)
    np.testing.assert_allclose(hessian, jacobian.T @ jacobian, atol=1e-4)
    np.testing.assert_allclose(gradient, jacobian.T @ compute_residuals(start), atol=1e-4)


def test_levenberg_marquardt_matches_scipy():
    compute_residuals, build_normal_equations, start = build_network_problem()
    expected = least_squares(compute_residuals, start, method="lm", xtol=1e-14, ftol=1e-14, gtol=1e-14)
    steps = iterate_levenberg_marquardt(
        lambda point: float(np.sum(compute_residuals(point) ** 2)), build_normal_equations, start
    )
    actual = deque(steps, maxlen=1)[0]
    np.testing.assert_allclose(actual, expected.x, atol=1e-4)
    assert np.sum(compute_residuals(actual) ** 2) / 2 == pytest.approx(expected.cost, rel=1e-9)


def test_bp_second_training_reduces_error_on_early_stopping_rows():
    X = np.random.default_rng(0).uniform(-1, 1, (80, 3))
    y = np.sin(3 * X[:, 0]) * X[:, 1] + X[:, 2] ** 2
    once, twice = (
        create("bp", second_training_folds=folds, calibration_folds=0).fit(X, y).predict(X)
        for folds in (0, 5)
    )
    test_rows = split_by_group(np.arange(80), EARLY_STOPPING_FOLDS)[0][1]
    assert np.abs(twice - y)[test_rows].mean() < 0.8 * np.abs(once - y)[test_rows].mean()


@pytest.mark.parametrize("row_count", [40, 150])
def test_elm_primal_and_dual_match_scikit_learn(row_count):
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(row_count, 3)), rng.normal(size=(row_count, 2))
    primal, dual = (
        create("elm", units=80, gain=1.0, ridge=1e-3, form=form).fit(X, Y) for form in ("primal", "dual")
    )
    np.testing.assert_allclose(primal.predict_all(X + 0.1), dual.predict_all(X + 0.1), atol=1e-6)

    layer = primal.weights_[0]["layer"]
    hidden = 1 / (1 + np.exp(-(primal.input_scaler_.scale_columns(X) @ layer[:-1] + layer[-1])))
    expected = (
        Ridge(alpha=1e-3, fit_intercept=False).fit(hidden, primal.target_scaler_.scale_columns(Y)).coef_.T
    )
    np.testing.assert_allclose(dual.weights_[0]["readout"], expected, atol=1e-6)


def compute_exact_log_likelihood(machine, data):
    """Sums over every hidden state; the visible units sum, or integrate, in closed form."""
    states = np.array(list(product([0, 1], repeat=len(machine.hidden_bias))), float)
    preactivations = states @ machine.weights.T + machine.visible_bias
    if machine.gaussian:
        base, summed = -0.5 * np.sum(data**2, axis=1), 0.5 * (preactivations**2 + np.log(2 * np.pi))
    else:
        base, summed = 0.0, np.logaddexp(0, preactivations)
    priors = states @ machine.hidden_bias
    return np.mean(base + logsumexp(data @ preactivations.T + priors, axis=1)) - logsumexp(
        summed.sum(axis=1) + priors
    )


@pytest.mark.parametrize("gaussian", [False, True])
def test_rbm_training_exceeds_likelihood_of_independent_units(gaussian):
    rng = np.random.default_rng(0)
    patterns = np.array([[1, 1, 1, 0, 0, 0], [0, 0, 0, 1, 1, 1]])[rng.integers(2, size=400)]
    if gaussian:
        data = (2 * patterns - 1) * 0.9 + rng.normal(0, 0.44, patterns.shape)
        independent = -3 * (1 + np.log(2 * np.pi))
    else:
        data, independent = patterns ^ (rng.random(patterns.shape) < 0.05), -6 * np.log(2)
    before, after = (
        compute_exact_log_likelihood(
            train_machine(data.astype(np.float32), 3, 0.1, step_count, rng, gaussian=gaussian), data
        )
        for step_count in (0, 600)
    )
    assert after > max(before, independent) + 1


def evaluate_rastrigin(x):
    return float(np.sum(x**2 - 10 * np.cos(2 * np.pi * x) + 10))


def evaluate_ackley(x):
    return float(
        20 + np.e - 20 * np.exp(-0.2 * np.sqrt(np.mean(x**2))) - np.exp(np.cos(2 * np.pi * x).mean())
    )


@pytest.mark.parametrize(
    ("cost", "bounds", "minimum"),
    [
        (lambda x: float(np.sum((x - 3) ** 2)), [(-10, 10)] * 6, 3),
        (rosen, [(-2, 2)] * 2, 1),
        (evaluate_rastrigin, [(-4, 6)] * 2, 0),
        (evaluate_ackley, [(-20, 32)] * 4, 0),
        (lambda x: float(x.sum()), [(2, 5)] * 3, 2),
    ],
    ids=["sphere", "rosenbrock", "rastrigin", "ackley", "corner"],
)
def test_qpso_finds_global_minimum(cost, bounds, minimum):
    position, value = qpso.minimize_cost(cost, bounds, 30, 200, np.random.default_rng(0))
    np.testing.assert_allclose(position, minimum, atol=0.03)
    assert value == cost(position)
