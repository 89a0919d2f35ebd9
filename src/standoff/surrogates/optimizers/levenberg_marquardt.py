"""Levenberg-Marquardt as an iterator, so that a caller can stop on held-out error.

SciPy's runs to convergence and needs the whole Jacobian at once; a campaign's would take a gigabyte.
"""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve

DAMPING_INCREASE, DAMPING_DECREASE = 4.0, 3.0
MIN_DAMPING, MAX_DAMPING = 1e-12, 1e10


def iterate_levenberg_marquardt(
    compute_squared_error: Callable[[np.ndarray], float],
    build_normal_equations: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]],
    initial_parameters: np.ndarray,
    damping: float = 1.0,
) -> Iterator[np.ndarray]:
    """Yield the parameters after each accepted step. `build_normal_equations` returns J'J and J'r."""
    parameters, error = initial_parameters, compute_squared_error(initial_parameters)
    while True:
        hessian, gradient = build_normal_equations(parameters)
        while True:
            trial = parameters - _solve_damped_step(hessian, gradient, damping)
            trial_error = compute_squared_error(trial)
            if trial_error < error:
                break
            damping *= DAMPING_INCREASE
            if damping > MAX_DAMPING:
                return
        parameters, error = trial, trial_error
        damping = max(damping / DAMPING_DECREASE, MIN_DAMPING)
        yield parameters


def _solve_damped_step(hessian: np.ndarray, gradient: np.ndarray, damping: float) -> np.ndarray:
    damped = hessian.copy(order="F")
    damped[np.diag_indices_from(damped)] += damping
    try:
        return cho_solve(
            cho_factor(damped, overwrite_a=True, check_finite=False), gradient, check_finite=False
        )
    except LinAlgError:  # Not positive definite: a zero step makes the caller increase the damping.
        return np.zeros_like(gradient)
