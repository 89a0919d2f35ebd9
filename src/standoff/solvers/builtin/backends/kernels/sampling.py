"""Reading the flow: pressure at probes, and the indicators that steer refinement."""

from typing import NamedTuple

from standoff.solvers.builtin.backends.layout import (
    BLOCK_CELL_COUNT,
    BLOCK_WIDTH,
    CURVATURE_SIZE,
    PLANE_SIZE,
    SLOT,
    Array,
    get_block_entry,
    get_cell_offset,
    load_lanes,
    load_state,
)
from standoff.solvers.builtin.numerics.elementwise import maximum, minimum
from standoff.solvers.builtin.numerics.equation_of_state import JwlCoefficients, compute_primitive
from standoff.solvers.builtin.numerics.state import AMBIENT_ENERGY

_PRODUCTS_ENERGY = 0.5  # the most by which the products exceed the energy density of air at ambient pressure
STENCIL_SIZE = 8
GROUP_COUNT = 64
AMPLITUDE, CURVATURE, INDICATOR_COUNT = 0, 1, 2


class ProbeSampling(NamedTuple):
    state: Array
    addresses: Array  # (probe, STENCIL_SIZE)
    weights: Array
    overpressures: Array
    jwl: JwlCoefficients


def sample_overpressure(probe: int, lane: int, sampling: ProbeSampling) -> None:
    total = 0.0
    for corner in range(STENCIL_SIZE):
        state = load_state(sampling.state, sampling.addresses[probe * STENCIL_SIZE + corner], 0, 0)
        total += sampling.weights[probe * STENCIL_SIZE + corner] * (
            compute_primitive(state, sampling.jwl).pressure - 1.0
        )
    sampling.overpressures[probe] = total


class IndicatorReduction(NamedTuple):
    state: Array
    curvatures: Array
    blocks: Array
    indicators: Array  # (row, indicator, group)
    dimension_count: int


def reduce_indicators(row: int, group: int, reduction: IndicatorReduction) -> None:
    """Store the largest positive overpressure and second difference of pressure in 2 x 2 x 2 cells.

    The overpressure is estimated from the energy, and is NaN after divergence.
    """
    slot, is_3d = get_block_entry(reduction.blocks, row, SLOT), reduction.dimension_count == 3
    start = slot * PLANE_SIZE * (BLOCK_WIDTH if is_3d else 1)
    curvatures, first = reduction.curvatures, slot * CURVATURE_SIZE
    amplitude = curvature = checksum = 0.0
    for cell in range(8):
        i, j, k = (
            2 * (group >> 4) + (cell >> 2) * is_3d,
            2 * (group >> 2 & 3) + (cell >> 1 & 1),
            2 * (group & 3) + (cell & 1),
        )
        state = load_state(reduction.state, start + get_cell_offset(i, j, k), 0, 0)
        energy = state.energy - _PRODUCTS_ENERGY * AMBIENT_ENERGY * minimum(10.0 * state.products, 1.0)
        amplitude, checksum = maximum(amplitude, energy * (1 / AMBIENT_ENERGY) - 1.0), checksum + energy
        along_i = load_lanes(curvatures, first + 64 * i + 8 * j + k)
        along_j = load_lanes(curvatures, first + BLOCK_CELL_COUNT + 64 * j + 8 * i + k)
        along_k = load_lanes(curvatures, first + 2 * BLOCK_CELL_COUNT + 64 * k + 8 * i + j)
        curvature = maximum(maximum(curvature, along_i), maximum(along_j, along_k))
    index = row * INDICATOR_COUNT * GROUP_COUNT + group
    reduction.indicators[index + AMPLITUDE * GROUP_COUNT] = amplitude + 0.0 * checksum
    reduction.indicators[index + CURVATURE * GROUP_COUNT] = curvature
