"""Mean-field variational inference for a dense network, with TensorFlow Probability on JAX."""

import warnings
from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from standoff.surrogates.components.dense import Layers, evaluate_network
from standoff.surrogates.optimizers.config import DivergenceError, TrainingConfig
from standoff.surrogates.optimizers.soap import scale_by_soap, update_eigenbases
from standoff.surrogates.protocol import Array

# Importing TensorFlow Probability reads this deprecated attribute of JAX.
with warnings.catch_warnings():
    warnings.filterwarnings("ignore", "jax.core.pytype_aval_mappings", DeprecationWarning)
    from tensorflow_probability.substrates.jax import distributions as tfd

# Steps per compiled call. Batches are arguments, so one compilation serves any row count.
CHUNK_STEPS = 25
INITIAL_STD = 2e-3
LOSS_CURVE_ROWS, LOSS_CURVE_POINTS = 2000, 60


def fit_posterior(
    config: TrainingConfig,
    X: Array,
    y: Array,
    *,
    step_count: float,
    learning_rate: float,
    kl_weight: float,
    seed: Sequence[int],
    loss_weights: Sequence[float] | None = None,
    test_data: tuple[Array, Array] | None = None,
) -> tuple[Layers, Layers, dict[str, Array]]:
    """Minimise the negative log likelihood plus `kl_weight` times the KL divergence from the prior.

    Return each weight's posterior mean and standard deviation and, given `test_data`, the loss curves.
    """
    rng = np.random.default_rng(seed)
    X, y = X.astype(np.float32, copy=False), y.astype(np.float32, copy=False)
    posterior = _initialize_posterior(config, X.shape[1], y.shape[1], rng)
    optimizer, run_chunk = _compile_training(config)
    state = optimizer.init(posterior)
    chunk_count = max(round(step_count / CHUNK_STEPS), 4)
    total_steps = chunk_count * CHUNK_STEPS
    progress = (np.arange(total_steps, dtype=np.float32).reshape(chunk_count, -1) + 0.5) / total_steps
    # Linear warm-up over the first 3% of the steps, and linear decay over the last 80%.
    rates = learning_rate * np.minimum(progress / 0.03, np.minimum(1.0, (1 - progress) / 0.8))
    output_weights = np.asarray(np.ones(y.shape[1]) if loss_weights is None else loss_weights, np.float32)
    weight_count = sum(array.size for array in posterior["mean"].values())
    monitored_data = [] if test_data is None else [_subsample_data(*data) for data in ((X, y), test_data)]
    curves = []
    for chunk in range(chunk_count):
        rows = rng.integers(len(X), size=(CHUNK_STEPS, config.batch_size))
        # Each step reads its weight noise at a random offset in one pool, which is cheaper than new draws.
        noise_pool = rng.standard_normal(2 * weight_count, np.float32)
        batches = X[rows], y[rows], rates[chunk], rng.integers(weight_count, size=CHUNK_STEPS, dtype=np.int32)
        posterior, state = jax.block_until_ready(
            run_chunk(posterior, state, batches, noise_pool, output_weights, np.float32(kl_weight / len(X)))
        )
        if monitored_data and chunk % max(chunk_count // LOSS_CURVE_POINTS, 1) == 0:
            losses = [
                float(_compute_monitored_loss(config, posterior["mean"], *data)) for data in monitored_data
            ]
            curves.append([(chunk + 1) * CHUNK_STEPS, *losses])
    mean = jax.tree.map(np.array, posterior["mean"])
    if not all(np.isfinite(array).all() for array in mean.values()):
        raise DivergenceError(f"Training diverged at learning_rate={learning_rate:g}. Use a lower value.")
    std = jax.tree.map(np.exp, jax.device_get(posterior["log_std"]))
    return mean, std, dict(zip(("step", "train", "test"), np.array(curves).T, strict=False))


def _initialize_posterior(
    config: TrainingConfig, input_count: int, output_count: int, rng: np.random.Generator
) -> dict[str, Layers]:
    mean, sizes = {}, [input_count, *[config.unit_count] * config.layer_count, 2 * output_count]
    for index, (fan_in, fan_out) in enumerate(pairwise(sizes)):
        gain = 0.1 if index == config.layer_count else 0.6 if config.activation == "smooth" else 1.4
        mean[f"kernel{index}"] = rng.normal(0, gain / np.sqrt(fan_in), (fan_in, fan_out)).astype(np.float32)
        mean[f"bias{index}"] = np.zeros(fan_out, np.float32)
    log_std = {name: np.full_like(array, np.log(INITIAL_STD)) for name, array in mean.items()}
    return {"mean": mean, "log_std": log_std}


def _build_likelihood(config: TrainingConfig, layers: Layers, X: Any) -> Any:
    mean, log_noise = evaluate_network(layers, X, config.activation, config.heteroscedastic, jnp)
    return (tfd.Laplace if config.likelihood == "laplace" else tfd.Normal)(mean, jnp.exp(log_noise))


def _compute_loss(
    posterior: Any, config: TrainingConfig, X: Any, y: Any, noise: Any, loss_weights: Any, kl_weight: Any
) -> Any:
    layers, divergence, offset = {}, 0.0, 0
    for name, mean in posterior["mean"].items():
        distribution = tfd.Normal(mean, jnp.exp(posterior["log_std"][name]))
        prior = tfd.Normal(0.0, np.float32(np.sqrt(2 / len(mean)) if mean.ndim == 2 else 1.0))
        divergence += tfd.kl_divergence(distribution, prior).sum()
        layers[name] = mean + distribution.scale * noise[offset : offset + mean.size].reshape(mean.shape)
        offset += mean.size
    likelihood = _build_likelihood(config, layers, X)
    # Beta-NLL (Seitzer et al. 2022): weighting each row by its noise scale stops the network from
    # underfitting a row by inflating its predicted noise.
    row_weights = jax.lax.stop_gradient(likelihood.scale / likelihood.scale.mean(axis=0))
    return -(row_weights * likelihood.log_prob(y)).mean(axis=0) @ loss_weights + kl_weight * divergence


@cache
def _compile_training(config: TrainingConfig) -> tuple[optax.GradientTransformation, Callable[..., Any]]:
    preconditioner = scale_by_soap() if config.optimizer == "soap" else optax.scale_by_adam()
    optimizer = optax.chain(optax.clip_by_global_norm(50.0), preconditioner)

    def run_chunk(
        posterior: Any, state: Any, batches: Any, noise_pool: Any, loss_weights: Any, kl_weight: Any
    ) -> Any:
        def run_step(carry: Any, batch: Any) -> Any:
            (posterior, state), (X, y, rate, offset) = carry, batch
            noise = jax.lax.dynamic_slice(noise_pool, (offset,), (len(noise_pool) // 2,))
            gradient = jax.grad(_compute_loss)(posterior, config, X, y, noise, loss_weights, kl_weight)
            updates, state = optimizer.update(gradient, state)
            for name, mean in posterior["mean"].items():
                updates["mean"][name] += config.weight_decay * mean * (mean.ndim == 2)
            return (
                jax.tree.map(lambda value, update: value - rate * update, posterior, updates),
                state,
            ), None

        posterior, state = jax.lax.scan(run_step, (posterior, state), batches)[0]
        return posterior, (state[0], update_eigenbases(state[1])) if config.optimizer == "soap" else state

    return optimizer, jax.jit(run_chunk)


def _subsample_data(X: Array, y: Array) -> tuple[Array, Array]:
    rows = np.random.default_rng(0).permutation(len(X))[:LOSS_CURVE_ROWS]
    return X[rows].astype(np.float32), y[rows].astype(np.float32)


@partial(jax.jit, static_argnums=0)
def _compute_monitored_loss(config: TrainingConfig, layers: Layers, X: Array, y: Array) -> Any:
    """Return the mean negative log likelihood of the first output."""
    return -_build_likelihood(config, layers, X).log_prob(y)[:, 0].mean()
