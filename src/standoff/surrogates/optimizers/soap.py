"""SOAP (Vyas et al. 2024): Adam in the eigenbasis of each weight matrix's gradients. Optax has none."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import optax

BETA1, BETA2 = 0.95, 0.99


class SoapState(NamedTuple):
    """For each kernel: running products of its gradient's rows and columns, and their eigenvectors."""

    adam: Any
    products: dict[str, tuple[Any, Any]]
    bases: dict[str, tuple[Any, Any]]


def scale_by_soap() -> optax.GradientTransformation:
    """Precondition the kernels under the key `mean`. Call `update_eigenbases` every few dozen steps."""
    adam = optax.scale_by_adam(BETA1, BETA2)

    def initialize_state(parameters: Any) -> SoapState:
        shapes = {name: array.shape for name, array in parameters["mean"].items() if array.ndim == 2}
        bases = {name: (jnp.eye(rows), jnp.eye(columns)) for name, (rows, columns) in shapes.items()}
        products = {name: (1e-12 * left, 1e-12 * right) for name, (left, right) in bases.items()}
        return SoapState(adam.init(parameters), products, bases)

    def transform_gradient(gradient: Any, state: SoapState, params: Any = None) -> tuple[Any, SoapState]:
        mean, products = dict(gradient["mean"]), {}
        for name, (left, right) in state.bases.items():
            kernel_gradient, (rows, columns) = mean[name], state.products[name]
            products[name] = (
                BETA2 * rows + kernel_gradient @ kernel_gradient.T,
                BETA2 * columns + kernel_gradient.T @ kernel_gradient,
            )
            mean[name] = left.T @ kernel_gradient @ right
        updates, moments = adam.update(gradient | {"mean": mean}, state.adam)
        for name, (left, right) in state.bases.items():
            updates["mean"][name] = left @ updates["mean"][name] @ right.T
        return updates, SoapState(moments, products, state.bases)

    return optax.GradientTransformation(initialize_state, transform_gradient)


def update_eigenbases(state: SoapState) -> SoapState:
    """Recompute the eigenvectors, and rotate Adam's moments into the new bases."""
    first_moments, second_moments, bases = dict(state.adam.mu["mean"]), dict(state.adam.nu["mean"]), {}
    for name, products in state.products.items():
        bases[name] = jnp.linalg.eigh(products[0])[1], jnp.linalg.eigh(products[1])[1]
        left, right = (new.T @ old for new, old in zip(bases[name], state.bases[name], strict=True))
        first_moments[name] = left @ first_moments[name] @ right.T
        second_moments[name] = left**2 @ second_moments[name] @ right.T**2
    moments = state.adam._replace(
        mu=state.adam.mu | {"mean": first_moments}, nu=state.adam.nu | {"mean": second_moments}
    )
    return SoapState(moments, state.products, bases)
