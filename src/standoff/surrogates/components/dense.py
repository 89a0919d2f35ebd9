"""The forward pass of the Bayesian networks, shared by training (JAX) and prediction (NumPy)."""

from typing import Any, Literal

import numpy as np

# kernel0, bias0, kernel1, ... The last layer gives each output's mean, then each output's log noise scale.
type Layers = dict[str, Any]
Activation = Literal["relu", "leaky_relu", "smooth"]
Likelihood = Literal["normal", "laplace"]

LEAKY_RELU_SLOPE = 0.1
MIN_LOG_NOISE, MAX_LOG_NOISE = -7.0, 2.0


def evaluate_network(
    layers: Layers, X: Any, activation: Activation, heteroscedastic: bool, xp: Any = np
) -> tuple[Any, Any]:
    """Return the means and log noise scales. `xp` is numpy or jax.numpy."""
    hidden_layer_count = len(layers) // 2 - 1
    for index in range(hidden_layer_count):
        X = X @ layers[f"kernel{index}"]
        X += layers[f"bias{index}"]
        if activation == "smooth":
            X *= 1 + xp.tanh(X)
        else:
            X = xp.maximum(X, LEAKY_RELU_SLOPE * X if activation == "leaky_relu" else 0)
    outputs, bias = X @ layers[f"kernel{hidden_layer_count}"], layers[f"bias{hidden_layer_count}"]
    output_count = len(bias) // 2
    log_noise = bias[output_count:] + heteroscedastic * outputs[:, output_count:]
    log_noise = xp.maximum(xp.minimum(log_noise, MAX_LOG_NOISE), MIN_LOG_NOISE)
    return outputs[:, :output_count] + bias[:output_count], log_noise
