"""Ridge regression on a large basis, in primal or dual form, with its penalty chosen on held-out rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from standoff.surrogates.folds import Indices, Split
from standoff.surrogates.protocol import Array

BLOCK_ROWS = 2048
# Penalties are powers of ten times the trace of the Gram matrix. Smaller ones are lost to rounding.
MIN_EXPONENT, MAX_EXPONENT, INITIAL_EXPONENT = -14, -1, -8


class LinearSystem(NamedTuple):
    """Normal equations, and the matrix that maps their solution to weights or predictions."""

    matrix: Array
    rhs: Array
    readout: Array | None

    def solve_with_penalty(self, penalty: float) -> Array:
        matrix = self.matrix.copy().T  # Symmetric, so this gives LAPACK's column-major order.
        matrix[np.diag_indices_from(matrix)] += penalty
        factor = cho_factor(matrix, lower=True, overwrite_a=True, check_finite=False)
        solution = cho_solve(factor, self.rhs, check_finite=False)
        return solution if self.readout is None else self.readout @ solution


@dataclass(frozen=True)
class RidgeProblem:
    """`full_system` solves for the weights; each of `folds` for the held-out `rows`, from the other rows."""

    full_system: LinearSystem
    folds: list[LinearSystem]
    rows: Indices

    def predict_held_out(self, penalty: float) -> Array:
        return np.concatenate([fold.solve_with_penalty(penalty) for fold in self.folds])

    def tune_penalty(self, y: Array, exponent: int = INITIAL_EXPONENT) -> "PenaltyTrial":
        """Minimise the held-out error by a line search on the base-10 exponent of the penalty."""

        def evaluate_exponent(exponent: int) -> PenaltyTrial:
            penalty = 10.0**exponent * float(np.trace(self.full_system.matrix))
            predicted = self.predict_held_out(penalty)
            error = float(np.square(predicted - y[self.rows]).mean())
            return PenaltyTrial(exponent, penalty, predicted, error)

        best = evaluate_exponent(exponent)
        for step in (-1, 1):
            while MIN_EXPONENT <= best.exponent + step <= MAX_EXPONENT:
                trial = evaluate_exponent(best.exponent + step)
                if trial.error >= best.error:
                    break
                best = trial
            if best.exponent != exponent:
                break
        return best


class PenaltyTrial(NamedTuple):
    exponent: int
    penalty: float
    predicted: Array
    error: float


def build_primal_problem(
    evaluate_basis: Callable[[Array], Array], X: Array, y: Array, folds: list[Split]
) -> RidgeProblem:
    """(H'H + penalty I) w = H'y, for more rows than units. The folds cost no further products."""

    def accumulate_moments(rows: Indices) -> tuple[Array, Array]:
        gram = rhs = np.zeros(())
        for start in range(0, len(rows), BLOCK_ROWS):
            block = rows[start : start + BLOCK_ROWS]
            values = evaluate_basis(X[block])
            gram, rhs = gram + values.T @ values, rhs + values.T @ y[block]
        return gram, rhs

    test_sets = [test for _, test in folds]
    fold_moments = [accumulate_moments(test) for test in test_sets]
    gram, rhs = accumulate_moments(np.setdiff1d(np.arange(len(X)), np.concatenate(test_sets)))
    for fold_gram, fold_rhs in fold_moments:
        gram, rhs = gram + fold_gram, rhs + fold_rhs
    scored_rows = [test[:: 1 + len(test) // (4 * BLOCK_ROWS)] for test in test_sets]  # bounds the memory
    systems = [
        LinearSystem(gram - fold_gram, rhs - fold_rhs, evaluate_basis(X[rows]))
        for (fold_gram, fold_rhs), rows in zip(fold_moments, scored_rows, strict=True)
    ]
    return RidgeProblem(LinearSystem(gram, rhs, None), systems, np.concatenate(scored_rows))


def build_dual_problem(
    evaluate_basis: Callable[[Array], Array], X: Array, y: Array, folds: list[Split]
) -> RidgeProblem:
    """w = H'(HH' + penalty I)^-1 y, for fewer rows than units."""
    values = evaluate_basis(X)
    gram = values @ values.T
    systems = [
        LinearSystem(gram[np.ix_(train, train)], y[train], gram[np.ix_(test, train)]) for train, test in folds
    ]
    return RidgeProblem(LinearSystem(gram, y, values.T), systems, np.concatenate([test for _, test in folds]))
