"""The network of Pan et al. (doi:10.11883/bzycj-2024-0191), as published."""

from dataclasses import dataclass

import numpy as np

from standoff.surrogates.components.dense import Activation, evaluate_network
from standoff.surrogates.families.network import VariationalNetwork
from standoff.surrogates.folds import Indices
from standoff.surrogates.optimizers.config import TrainingConfig
from standoff.surrogates.protocol import Array, Weights

BATCH_SIZE = 256
DRAW_COUNT = 30


@dataclass(eq=False, kw_only=True)
class PaperNetwork(VariationalNetwork):
    """One network with a Gaussian likelihood, trained by Adam. As in the paper, it is not calibrated."""

    name = "bdl-paper"

    layers: int = 4
    units: int = 128
    activation: Activation = "relu"
    learning_rate: float = 0.005
    calibration_folds: int = 0

    def _fit_weights(self, X: Array, y: Array, groups: Indices) -> Weights:
        config = TrainingConfig(self.layers, self.units, self.activation, "normal", False, "adam", BATCH_SIZE)
        step_count = self.steps or max(60 * np.sqrt(len(X)), 2000)
        mean, std = self._fit_posterior(config, X, y, step_count=step_count, kl_weight=0.1)
        # The draws are stored, so that a prediction is the same every time and in every release.
        rng = np.random.default_rng(self.seed)
        return {
            name: np.float32(rng.normal(mean[name], std[name], (DRAW_COUNT, *mean[name].shape)))
            for name in mean
        }

    def _predict_moments(self, weights: Weights, X: Array) -> tuple[Array, Array]:
        X = X.astype(np.float32)
        draws = [
            {name: array[index] for name, array in weights.items()} for index in range(len(weights["bias0"]))
        ]
        means, log_noises = np.stack(
            [evaluate_network(layers, X, self.activation, False) for layers in draws], axis=1
        )
        return means.mean(axis=0), np.sqrt(means.var(axis=0) + np.exp(2 * log_noises).mean(axis=0))
