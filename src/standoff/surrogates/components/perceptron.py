"""Networks of tanh layers with a linear output: their values and derivatives, in NumPy alone.

A layer is one matrix whose last row is its bias.
"""

from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np


def apply_sigmoid(preactivation: np.ndarray) -> np.ndarray:
    """Apply the logistic function in place. Unlike 1 / (1 + exp), this form cannot overflow."""
    preactivation *= 0.5
    np.tanh(preactivation, out=preactivation)
    preactivation += 1
    preactivation *= 0.5
    return preactivation


def unpack_layers(parameters: np.ndarray, sizes: Sequence[int]) -> list[np.ndarray]:
    """Return views of a flat vector as layers, for `sizes` from the inputs to the outputs."""
    layers, start = [], 0
    for fan_in, fan_out in pairwise(sizes):
        stop = start + (fan_in + 1) * fan_out
        layers.append(parameters[start:stop].reshape(fan_in + 1, fan_out))
        start = stop
    return layers


def pack_layers(layers: Iterable[np.ndarray]) -> np.ndarray:
    return np.concatenate([layer.ravel() for layer in layers], dtype=np.float64)


def compute_activations(layers: Sequence[np.ndarray], X: np.ndarray) -> list[np.ndarray]:
    """Return the inputs, each hidden layer's values, then the outputs, in the precision of `X`."""
    values = [X]
    for depth, layer in enumerate(layers, start=1):
        layer = layer.astype(X.dtype, copy=False)
        preactivation = values[-1] @ layer[:-1]
        preactivation += layer[-1]
        values.append(np.tanh(preactivation, out=preactivation) if depth < len(layers) else preactivation)
    return values


def compute_outputs(layers: Sequence[np.ndarray], X: np.ndarray) -> np.ndarray:
    return compute_activations(layers, X)[-1]


def compute_squared_error(layers: Sequence[np.ndarray], X: np.ndarray, Y: np.ndarray) -> float:
    return float(np.square(compute_outputs(layers, X) - Y).sum(dtype=np.float64))


def compute_loss_and_gradient(
    layers: Sequence[np.ndarray], X: np.ndarray, Y: np.ndarray
) -> tuple[float, np.ndarray]:
    """Return half the squared error, and its gradient as a flat vector."""
    *inputs, predicted = compute_activations(layers, X)
    delta = predicted - Y
    loss = 0.5 * float(np.square(delta).sum(dtype=np.float64))
    ones = np.ones(len(X), X.dtype)
    gradients = []
    for depth in reversed(range(len(layers))):
        gradients.append(np.vstack([inputs[depth].T @ delta, ones @ delta]))
        if depth:
            delta = delta @ layers[depth][:-1].T.astype(X.dtype)
            delta *= 1 - np.square(inputs[depth])
    return loss, pack_layers(reversed(gradients))


def compute_gauss_newton(layers: Sequence[np.ndarray], X: np.ndarray) -> np.ndarray:
    """Return J'J for a network with one hidden layer, from one product shared by all outputs."""
    hidden = compute_activations(layers, X)[1]
    ones = np.ones((len(X), 1), X.dtype)
    first_jacobian = np.hstack([X, ones])[:, :, None] * (1 - np.square(hidden))[:, None, :]
    first_jacobian = first_jacobian.reshape(len(X), -1)
    second_jacobian = np.hstack([hidden, ones])
    output_weights = np.tile(layers[1][:-1], (X.shape[1] + 1, 1))  # Shaped (first-layer weight, output).

    first_block = (first_jacobian.T @ first_jacobian) * (output_weights @ output_weights.T)
    cross_block = (first_jacobian.T @ second_jacobian)[:, :, None] * output_weights[:, None, :]
    cross_block = cross_block.reshape(len(output_weights), -1)
    second_block = np.kron(second_jacobian.T @ second_jacobian, np.eye(output_weights.shape[1]))
    return np.block([[first_block, cross_block], [cross_block.T, second_block]])
