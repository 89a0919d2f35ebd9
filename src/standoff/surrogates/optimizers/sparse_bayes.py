"""Evidence maximisation for a linear model of Gaussian kernels (Tipping, 2001)."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cholesky, lapack
from scipy.optimize import minimize

from standoff.surrogates.components.kernel import build_kernel_basis

MIN_NOISE_VARIANCE = 1e-8  # variance, as a fraction of the target's
JITTER = 1e-12  # keeps the posterior's precision matrix positive definite in floating point
PRUNING_THRESHOLD = 1e-2  # on Tipping's gamma: how far the data, not the prior, determine a weight
INITIAL_PRECISION = 1e-3  # a weak prior to start from: a strong one prunes useful kernels early
LOG_WIDTH_PRIOR_STD = 1.0


@dataclass(frozen=True)
class Posterior:
    """The active basis functions, the Gaussian over their weights, and the noise variance."""

    active: np.ndarray
    mean: np.ndarray
    covariance_root: np.ndarray
    noise_variance: float


def _compute_inverse_root(matrix: np.ndarray) -> np.ndarray:
    """Return R such that R R' is the inverse of `matrix`, which is overwritten."""
    return lapack.dtrtri(cholesky(matrix.T, overwrite_a=True, check_finite=False), overwrite_c=True)[0]


def maximize_evidence(
    gram: np.ndarray, projection: np.ndarray, sum_of_squares: float, row_count: int, max_iterations: int
) -> Posterior:
    """Re-estimate one prior precision per weight and the noise, pruning weights whose precision diverges.

    Takes Phi'Phi, Phi'y and y'y, so the cost of an iteration does not depend on the number of rows.
    """
    variance = max(sum_of_squares / row_count, MIN_NOISE_VARIANCE)
    active = np.arange(len(projection))
    noise_variance = 0.01 * variance
    precisions = np.full(len(active), INITIAL_PRECISION / variance)
    for _ in range(max_iterations):
        precisions = np.maximum(precisions, JITTER * np.trace(gram) / noise_variance)
        matrix = gram / noise_variance
        matrix[np.diag_indices_from(matrix)] += precisions
        root = _compute_inverse_root(matrix)
        mean = root @ (root.T @ projection) / noise_variance
        posterior = Posterior(active, mean, root, noise_variance)

        gamma = np.clip(1 - precisions * np.einsum("ij,ij->i", root, root), JITTER, 1)
        residual = sum_of_squares - mean @ (2 * projection - gram @ mean)
        noise_variance = max(residual / max(row_count - gamma.sum(), 1.0), MIN_NOISE_VARIANCE * variance)
        new_precisions = gamma / np.maximum(mean**2, JITTER**2)
        change = np.log(new_precisions / precisions)
        # Faul and Tipping (2002): with the others fixed, this precision's best value is infinite.
        diverging = new_precisions * (1 - gamma) >= precisions
        is_retained = ~(diverging & (gamma < PRUNING_THRESHOLD))
        is_retained[gamma.argmax()] = True
        precisions = new_precisions[is_retained]
        if not is_retained.all():
            active, projection = active[is_retained], projection[is_retained]
            gram = gram[np.ix_(is_retained, is_retained)]
        elif np.abs(change).max() < 1e-2:
            break
    return posterior


def compute_width_objective(
    log_parameters: np.ndarray, X: np.ndarray, Y: np.ndarray, centres: np.ndarray
) -> tuple[float, np.ndarray]:
    """Return the negative log evidence and its gradient in the log widths and the log shared precision.

    With one precision per weight the evidence favours kernels narrow enough to fit single rows.
    """
    row_count, output_count = Y.shape
    widths, ridge = np.exp(log_parameters[:-1]), np.exp(log_parameters[-1])
    basis = build_kernel_basis(X, centres, widths)
    basis_count = basis.shape[1]
    root = _compute_inverse_root(basis.T @ basis + ridge * np.eye(basis_count))
    inverse = root @ root.T
    weights = inverse @ (basis.T @ Y)
    residuals = Y - basis @ weights
    penalties = ridge * np.square(weights).sum(axis=0)
    noise_variance = (np.square(residuals).sum(axis=0) + penalties) / row_count + MIN_NOISE_VARIANCE
    value = 0.5 * row_count * np.log(noise_variance).sum() - output_count * (
        np.log(np.diag(root)).sum() + 0.5 * basis_count * log_parameters[-1]
    )

    basis_gradient = output_count * basis @ inverse - (residuals / noise_variance) @ weights.T
    exponent_gradient = (basis_gradient * basis)[:, 1:]
    width_gradient = (
        exponent_gradient.sum(axis=1) @ X**2
        + exponent_gradient.sum(axis=0) @ centres**2
        - 2 * (X * (exponent_gradient @ centres)).sum(axis=0)
    )
    ridge_gradient = 0.5 * (
        (penalties / noise_variance).sum() + output_count * (ridge * np.trace(inverse) - basis_count)
    )
    return value, np.append(width_gradient / widths**2, ridge_gradient)


def tune_widths(X: np.ndarray, Y: np.ndarray, centres: np.ndarray, max_iterations: int = 25) -> np.ndarray:
    """Return one kernel width for each standardised input."""
    prior_mean = 0.5 * np.log(X.shape[1])

    def compute_cost(log_parameters: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = compute_width_objective(log_parameters, X, Y, centres)
        offsets = (log_parameters[:-1] - prior_mean) / LOG_WIDTH_PRIOR_STD
        gradient[:-1] += offsets / LOG_WIDTH_PRIOR_STD
        return (value + 0.5 * offsets @ offsets) / Y.size, gradient / Y.size

    initial_parameters = np.append(np.full(X.shape[1], prior_mean), np.log(1e-2))
    bounds = [(prior_mean - 4, prior_mean + 4)] * X.shape[1] + [(np.log(1e-6), np.log(1e3))]
    options = {"maxiter": max_iterations, "ftol": 1e-4}
    result = minimize(
        compute_cost, initial_parameters, jac=True, method="L-BFGS-B", bounds=bounds, options=options
    )
    return np.exp(result.x[:-1])
