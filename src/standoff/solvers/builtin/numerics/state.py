"""The flow variables.

Velocity and momentum component `u` is along the sweep; `v` and `w` follow cyclically.
"""

import math
from typing import NamedTuple

from standoff.physics.materials import AIR_DENSITY, AIR_GAMMA, AIR_PRESSURE
from standoff.solvers.builtin.numerics.elementwise import Real

SPEED_UNIT_M_S = math.sqrt(AIR_PRESSURE / AIR_DENSITY)
AMBIENT_ENERGY = 1 / (AIR_GAMMA - 1)


class Conserved(NamedTuple):
    """Conserved quantities per unit volume, or their fluxes. `products` is the detonation products' mass."""

    mass: Real
    momentum_u: Real
    momentum_v: Real
    momentum_w: Real
    energy: Real
    products: Real


class Primitive(NamedTuple):
    """`mass_fraction` is that of the products. `energy_ratio` is internal energy density over pressure."""

    density: Real
    u: Real
    v: Real
    w: Real
    pressure: Real
    mass_fraction: Real
    sound_speed: Real
    energy_ratio: Real


AMBIENT_STATE = Conserved(1.0, 0.0, 0.0, 0.0, AMBIENT_ENERGY, 0.0)


def combine_linearly(
    first_weight: Real, first: Conserved, second_weight: Real, second: Conserved
) -> Conserved:
    return Conserved(
        first_weight * first.mass + second_weight * second.mass,
        first_weight * first.momentum_u + second_weight * second.momentum_u,
        first_weight * first.momentum_v + second_weight * second.momentum_v,
        first_weight * first.momentum_w + second_weight * second.momentum_w,
        first_weight * first.energy + second_weight * second.energy,
        first_weight * first.products + second_weight * second.products,
    )
