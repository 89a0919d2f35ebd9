"""A deep belief network: two pre-trained Boltzmann machines, fine-tuned, with a QPSO search."""

from dataclasses import dataclass
from typing import TypedDict

import numpy as np

from standoff.surrogates.components import perceptron
from standoff.surrogates.components.rbm import train_machine
from standoff.surrogates.folds import Indices, select_holdout_splits, subsample_rows
from standoff.surrogates.optimizers import qpso
from standoff.surrogates.protocol import Array, Surrogate, Weights

# Searched on a log scale, in the order of the fields of Hyperparameters.
SEARCH_RANGES = ((0.01, 0.5), (4, 64), (4, 32), (3e-3, 1.0))
SEARCH_ROWS, SEARCH_TEST_ROWS, SEARCH_TEST_GROUPS = 6000, 15, 3
SEARCH_ITERATION_FRACTION = 0.4  # of the fine-tuning iterations, for each candidate


class Hyperparameters(TypedDict):
    """The variables of the QPSO search, under their keys in model format version 1."""

    learning_rate: float  # of contrastive divergence
    first_units: int
    second_units: int
    decay: float


def _decode_position(position: Array) -> Hyperparameters:
    rate, first, second, decay = np.exp(position).tolist()
    return {"learning_rate": rate, "first_units": round(first), "second_units": round(second), "decay": decay}


@dataclass(eq=False, kw_only=True)
class DeepBeliefNetwork(Surrogate):
    """The search trains `particles` x `generations` small candidates, each scored on held-out groups."""

    name = "dbn"
    multi_output = True
    stored_keys = ("particles", "generations", "pretraining_steps", "iterations")

    particles: int = 6
    generations: int = 4
    pretraining_steps: int = 150
    iterations: int = 600

    def _fit_weights(self, X: Array, y: Array, groups: Indices) -> Weights:
        return self._train_network(self._search_hyperparameters(X, y, groups), X, y, self.iterations)

    def _refit_weights(self, weights: Weights, X: Array, y: Array, groups: Indices) -> Weights:
        return self._train_network(weights["design"], X, y, self.iterations)

    def _predict_moments(self, weights: Weights, X: Array) -> tuple[Array, None]:
        layers = perceptron.unpack_layers(weights["parameters"], weights["sizes"])
        return perceptron.compute_outputs(layers, X), None

    def _search_hyperparameters(self, X: Array, y: Array, groups: Indices) -> Hyperparameters:
        rng = np.random.default_rng(self.seed)
        rows = subsample_rows(SEARCH_ROWS, len(X), rng)
        X, y = X[rows], y[rows]
        splits = select_holdout_splits(groups[rows], SEARCH_TEST_ROWS, SEARCH_TEST_GROUPS, self.seed)
        iterations = max(round(SEARCH_ITERATION_FRACTION * self.iterations), 1)

        def compute_holdout_error(position: Array) -> float:
            candidate, total_error = _decode_position(position), 0.0
            for train, test in splits:
                weights = self._train_network(candidate, X[train], y[train], iterations)
                total_error += np.square(self._predict_moments(weights, X[test])[0] - y[test]).sum()
            return total_error

        bounds = np.log(SEARCH_RANGES)
        position, _ = qpso.minimize_cost(compute_holdout_error, bounds, self.particles, self.generations, rng)
        return _decode_position(position)

    def _train_network(self, design: Hyperparameters, X: Array, y: Array, iterations: int) -> Weights:
        from scipy.optimize import minimize

        X, y = X.astype(np.float32), y.astype(np.float32)
        sizes = [X.shape[1], design["first_units"], design["second_units"], y.shape[1]]
        output_layer = np.zeros((design["second_units"] + 1, y.shape[1]))
        initial_parameters = perceptron.pack_layers([*self._pretrain_layers(design, X), output_layer])

        def compute_cost(parameters: Array) -> tuple[float, Array]:
            layers = perceptron.unpack_layers(parameters, sizes)
            loss, gradient = perceptron.compute_loss_and_gradient(layers, X, y)
            penalty = 0.5 * design["decay"] * float(parameters @ parameters)
            return loss + penalty, gradient + design["decay"] * parameters

        options = {"maxiter": iterations, "ftol": 1e-6}
        result = minimize(compute_cost, initial_parameters, jac=True, method="L-BFGS-B", options=options)
        return {"parameters": result.x, "sizes": sizes, "design": design}

    def _pretrain_layers(self, design: Hyperparameters, X: Array) -> list[Array]:
        """Train the two machines greedily, layer by layer, and convert both to tanh layers."""
        schedule = design["learning_rate"], self.pretraining_steps, np.random.default_rng(self.seed)
        first = train_machine(X, design["first_units"], *schedule, gaussian=True)
        features = first.compute_hidden_probabilities(X)
        second = train_machine(features, design["second_units"], *schedule, gaussian=False)
        # sigmoid(a) = (1 + tanh(a / 2)) / 2: the same network, whose centred units fine-tune faster.
        return [
            np.vstack([first.weights, first.hidden_bias]) / 2,
            np.vstack([second.weights / 2, second.hidden_bias + second.weights.sum(axis=0) / 2]) / 2,
        ]
