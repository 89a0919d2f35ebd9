"""Quantum-behaved particle swarm optimisation (Sun, Feng and Xu, 2004)."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

# The contraction coefficient decreases linearly, from exploration to exploitation.
INITIAL_CONTRACTION, FINAL_CONTRACTION = 1.0, 0.5


def minimize_cost(
    compute_cost: Callable[[np.ndarray], float],
    bounds: ArrayLike,
    particle_count: int,
    iteration_count: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, float]:
    """Return the best position inside `bounds` (rows of low, high) and its cost."""
    low, high = np.asarray(bounds, dtype=float).T
    # A Latin hypercube, so that even a small swarm covers every axis.
    strata = rng.permuted(np.tile(np.arange(particle_count)[:, None], len(low)), axis=0)
    positions = low + (high - low) * (strata + rng.random(strata.shape)) / particle_count
    best_positions, best_costs = positions.copy(), np.full(particle_count, np.inf)

    for contraction in np.linspace(INITIAL_CONTRACTION, FINAL_CONTRACTION, iteration_count):
        costs = np.array([compute_cost(position) for position in positions])
        improved = costs < best_costs
        best_positions[improved], best_costs[improved] = positions[improved], costs[improved]

        mixing_weights = rng.random(positions.shape)
        attractors = (
            mixing_weights * best_positions + (1 - mixing_weights) * best_positions[best_costs.argmin()]
        )
        well_widths = contraction * np.abs(best_positions.mean(axis=0) - positions)
        # Laplace noise is the method's +-ln(1/u).
        positions = np.clip(attractors + well_widths * rng.laplace(size=positions.shape), low, high)
    return best_positions[best_costs.argmin()], float(best_costs.min())
