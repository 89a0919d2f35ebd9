"""The extreme learning machine: a wide layer of random sigmoid units, and a ridge solution on top."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Literal

import numpy as np

from standoff.surrogates.calibration import MIN_CALIBRATION_GROUPS
from standoff.surrogates.components.perceptron import apply_sigmoid
from standoff.surrogates.folds import Indices, Split, select_holdout_splits, subsample_rows
from standoff.surrogates.protocol import CALIBRATION_ROWS, Array, Surrogate, Weights

if TYPE_CHECKING:
    from standoff.surrogates.optimizers.ridge import RidgeProblem

GAINS = (0.25, 0.5, 1.0, 2.0)
PILOT_ROWS, PILOT_UNITS = 2000, 300


@dataclass(eq=False, kw_only=True)
class ExtremeLearningMachine(Surrogate):
    """`gain` is the standard deviation of a unit's pre-activation. It and `ridge` are tuned if None.

    `form` picks the primal or dual ridge solution; "auto" takes the smaller system.
    """

    name = "elm"
    multi_output = True
    stored_keys = ("units", "gain", "ridge", "form")

    units: int = 2000
    gain: float | None = None
    ridge: float | None = None
    form: Literal["auto", "primal", "dual"] = "auto"

    def _fit_weights(self, X: Array, y: Array, groups: Indices) -> Weights:
        from standoff.surrogates.optimizers.ridge import INITIAL_EXPONENT

        gain, exponent = (
            self._tune_on_subsample(X, y, groups) if self.gain is None else (self.gain, INITIAL_EXPONENT)
        )
        layer = self._draw_hidden_layer(X, self.units, gain)
        problem = self._build_problem(layer, X, y, groups, CALIBRATION_ROWS)
        if self.ridge is None:
            _, ridge, predicted, _ = problem.tune_penalty(y, exponent)
        else:
            ridge, predicted = self.ridge, problem.predict_held_out(self.ridge)
        self._out_of_fold = problem.rows, predicted, np.ones_like(predicted)
        readout = problem.full_system.solve_with_penalty(ridge)
        return {"layer": layer, "readout": readout, "gain": gain, "ridge": ridge}

    def _get_calibration_splits(self, groups: Indices) -> list[Split]:
        return select_holdout_splits(groups, CALIBRATION_ROWS, MIN_CALIBRATION_GROUPS, self.seed)

    def _predict_out_of_fold(self, X: Array, y: Array, groups: Indices) -> tuple[Indices, Array, Array]:
        """Return the out-of-fold predictions that were computed to tune `ridge`."""
        return self._out_of_fold

    def _predict_moments(self, weights: Weights, X: Array) -> tuple[Array, None]:
        return _evaluate_hidden_layer(weights["layer"], X) @ weights["readout"], None

    def _tune_on_subsample(self, X: Array, y: Array, groups: Indices) -> tuple[float, int]:
        """Return the best gain and base-10 ridge exponent for a small model on a subsample of the rows."""
        rows = subsample_rows(PILOT_ROWS, len(X), np.random.default_rng(self.seed))
        X, y, groups = X[rows], y[rows], groups[rows]
        trials = {}
        for gain in GAINS:
            layer = self._draw_hidden_layer(X, min(PILOT_UNITS, self.units), gain)
            trials[gain] = self._build_problem(layer, X, y, groups, PILOT_ROWS // 5).tune_penalty(y)
        best_gain = min(trials, key=lambda gain: trials[gain].error)
        return best_gain, trials[best_gain].exponent

    def _build_problem(
        self, layer: Array, X: Array, y: Array, groups: Indices, min_test_rows: int
    ) -> "RidgeProblem":
        from standoff.surrogates.optimizers.ridge import build_dual_problem, build_primal_problem

        use_primal = self.form == "primal" or (self.form == "auto" and len(X) > layer.shape[1])
        build_problem = build_primal_problem if use_primal else build_dual_problem
        splits = select_holdout_splits(groups, min_test_rows, MIN_CALIBRATION_GROUPS, self.seed)
        return build_problem(partial(_evaluate_hidden_layer, layer), X, y, splits)

    def _draw_hidden_layer(self, X: Array, units: int, gain: float) -> Array:
        """Return uniform weights that include the scaling of the inputs to [-1, 1], then a row of biases."""
        rng = np.random.default_rng(self.seed)
        half_range = np.ptp(X, axis=0) / 2
        half_range[half_range < 1e-9] = np.inf  # A constant input gets zero weight.
        weights = rng.uniform(-1, 1, (X.shape[1], units)) / half_range[:, None]
        weights *= gain * np.sqrt(3 / max(np.sum(X.var(axis=0) / half_range**2), 1e-12))
        # Each unit's pre-activation is zero at one random row, so none saturates on all rows.
        return np.vstack([weights, -np.einsum("ui,iu->u", X[rng.integers(len(X), size=units)], weights)])


def _evaluate_hidden_layer(layer: Array, X: Array) -> Array:
    return apply_sigmoid(np.column_stack([X, np.ones(len(X))]) @ layer)
