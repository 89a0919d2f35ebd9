"""A restricted Boltzmann machine, trained by one-step contrastive divergence (Hinton, 2002).

scikit-learn's has binary visible units only, and measurements need Gaussian ones.
"""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from standoff.surrogates.components.perceptron import apply_sigmoid

BATCH_SIZE = 64
MOMENTUM = 0.5
WEIGHT_DECAY = 1e-3


@dataclass
class RestrictedBoltzmannMachine:
    """Binary hidden units over visible ones that are binary, or Gaussian with unit variance."""

    weights: np.ndarray
    visible_bias: np.ndarray
    hidden_bias: np.ndarray
    gaussian: bool

    def compute_hidden_probabilities(self, visible: np.ndarray) -> np.ndarray:
        return apply_sigmoid(visible @ self.weights + self.hidden_bias)

    def reconstruct_visible(self, hidden: np.ndarray, rng: Generator) -> np.ndarray:
        """Half a Gibbs step: sample the hidden units, then the visible ones (Gaussian ones at their mean)."""
        preactivation = _sample_bernoulli(hidden, rng) @ self.weights.T + self.visible_bias
        return preactivation if self.gaussian else _sample_bernoulli(apply_sigmoid(preactivation), rng)


def train_machine(
    data: np.ndarray, hidden_count: int, rate: float, step_count: int, rng: Generator, *, gaussian: bool
) -> RestrictedBoltzmannMachine:
    """Train from random weights, with the learning rate `rate`."""
    visible_count = data.shape[1]
    weights = rng.normal(0, visible_count**-0.5, (visible_count, hidden_count)).astype(np.float32)
    parameters = weights, np.zeros(visible_count, np.float32), np.zeros(hidden_count, np.float32)
    machine = RestrictedBoltzmannMachine(*parameters, gaussian)
    velocities = [np.zeros_like(parameter) for parameter in parameters]
    if gaussian:
        # Unbounded reconstructions diverge if the step is large relative to the data's variance.
        rate /= max(visible_count, hidden_count) ** 0.5
    for rows in rng.integers(len(data), size=(step_count, BATCH_SIZE)):
        visible = data[rows]
        hidden = machine.compute_hidden_probabilities(visible)
        model_visible = machine.reconstruct_visible(hidden, rng)
        model_hidden = machine.compute_hidden_probabilities(model_visible)
        gradients = (
            (visible.T @ hidden - model_visible.T @ model_hidden) / BATCH_SIZE - WEIGHT_DECAY * weights,
            (visible - model_visible).sum(axis=0) / BATCH_SIZE,
            (hidden - model_hidden).sum(axis=0) / BATCH_SIZE,
        )
        for parameter, velocity, gradient in zip(parameters, velocities, gradients, strict=True):
            velocity *= MOMENTUM
            velocity += rate * gradient
            parameter += velocity
    return machine


def _sample_bernoulli(probabilities: np.ndarray, rng: Generator) -> np.ndarray:
    return (rng.random(probabilities.shape, dtype=np.float32) < probabilities).astype(np.float32)
