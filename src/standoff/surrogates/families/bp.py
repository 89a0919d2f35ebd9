"""A back-propagation network with one tanh layer, trained by Levenberg-Marquardt."""

from dataclasses import dataclass
from itertools import islice

import numpy as np

from standoff.surrogates.components import perceptron
from standoff.surrogates.folds import Indices, split_by_group, subsample_rows
from standoff.surrogates.protocol import Array, Surrogate, Weights

INITIAL_WEIGHT_STD = 0.001
EARLY_STOPPING_FOLDS = 10
# The gradient and the error always use every row. The Gauss-Newton Hessian is estimated from this many.
HESSIAN_ROWS = 3000


@dataclass(eq=False, kw_only=True)
class BackPropagationNetwork(Surrogate):
    """Stops once `patience` steps have not lowered the error on a held-out tenth of the groups.

    With `second_training_folds` = K, training then resumes K times, holding out each of K folds in turn.
    `decay` is the L2 penalty, relative to the squared error of the standardised target.
    """

    name = "bp"
    multi_output = True
    stored_keys = ("units", "iterations", "patience", "decay", "second_training_folds")

    units: int = 29
    iterations: int = 100
    patience: int = 10
    decay: float = 0.01
    second_training_folds: int = 0

    def _fit_weights(self, X: Array, y: Array, groups: Indices) -> Weights:
        rng = np.random.default_rng(self.seed)
        sizes = [X.shape[1], self.units, y.shape[1]]
        parameter_count = (sizes[0] + 1) * self.units + (self.units + 1) * sizes[2]
        parameters: Array = rng.normal(0, INITIAL_WEIGHT_STD, parameter_count)
        splits = split_by_group(groups, EARLY_STOPPING_FOLDS, seed=self.seed)[:1]
        if self.second_training_folds:
            splits += split_by_group(groups, self.second_training_folds, seed=self.seed + 1)
        for train, test in splits:
            parameters = self._train_until_stopped(parameters, sizes, X, y, train, test, rng)
        return {"parameters": parameters, "sizes": sizes}

    def _predict_moments(self, weights: Weights, X: Array) -> tuple[Array, None]:
        layers = perceptron.unpack_layers(weights["parameters"], weights["sizes"])
        return perceptron.compute_outputs(layers, X), None

    def _train_until_stopped(
        self,
        initial_parameters: Array,
        sizes: list[int],
        X: Array,
        y: Array,
        train: Indices,
        test: Indices,
        rng: np.random.Generator,
    ) -> Array:
        from standoff.surrogates.optimizers.levenberg_marquardt import iterate_levenberg_marquardt

        inputs, targets, test_inputs, test_targets = X[train], y[train], X[test], y[test]

        def compute_error(parameters: Array, X: Array, y: Array) -> float:
            return perceptron.compute_squared_error(perceptron.unpack_layers(parameters, sizes), X, y)

        def compute_cost(parameters: Array) -> float:
            return compute_error(parameters, inputs, targets) + self.decay * float(parameters @ parameters)

        def build_normal_equations(parameters: Array) -> tuple[Array, Array]:
            layers = perceptron.unpack_layers(parameters, sizes)
            sample = inputs[subsample_rows(HESSIAN_ROWS, len(inputs), rng)].astype(np.float32)
            hessian = perceptron.compute_gauss_newton(layers, sample)
            hessian *= len(inputs) / len(sample)
            hessian[np.diag_indices_from(hessian)] += self.decay
            _, gradient = perceptron.compute_loss_and_gradient(layers, inputs, targets)
            return hessian, gradient + self.decay * parameters

        best_parameters, min_error, stalled_steps = initial_parameters, np.inf, 0
        steps = iterate_levenberg_marquardt(compute_cost, build_normal_equations, initial_parameters)
        for parameters in islice(steps, self.iterations):
            stalled_steps += 1
            if (error := compute_error(parameters, test_inputs, test_targets)) < min_error:
                best_parameters, min_error, stalled_steps = parameters, error, 0
            if stalled_steps >= self.patience:
                break
        return best_parameters
