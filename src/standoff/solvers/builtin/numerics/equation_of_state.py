"""Ideal air mixed with Jones-Wilkins-Lee (JWL) detonation products."""

from typing import NamedTuple

import numpy as np

from standoff.physics.materials import AIR_DENSITY, AIR_GAMMA, AIR_PRESSURE, Jwl
from standoff.solvers.builtin.numerics.elementwise import Real, any_lane, broadcast, maximum, minimum, sqrt
from standoff.solvers.builtin.numerics.state import AMBIENT_ENERGY, Conserved, Primitive

_POSITIVITY_FLOOR = 1e-4
_AIR_GRUENEISEN = AIR_GAMMA - 1


class JwlCoefficients(NamedTuple):
    """Nondimensional JWL coefficients. `r1` and `r2` are multiplied by the explosive's density."""

    a: Real
    b: Real
    r1: Real
    r2: Real
    omega: Real


def scale_jwl_coefficients(jwl: Jwl) -> JwlCoefficients:
    density = jwl.density / AIR_DENSITY
    values = jwl.a / AIR_PRESSURE, jwl.b / AIR_PRESSURE, jwl.r1 * density, jwl.r2 * density, jwl.omega
    return JwlCoefficients(*map(np.float32, values))


def _compute_cold_term(coefficient: Real, exponent: Real, omega: Real) -> tuple[Real, Real]:
    """Return one exponential term of the JWL pressure, and its derivative with respect to log(density)."""
    x = minimum(exponent, 50.0)
    reduced = x * (1 / 64)
    decay = 1.0 / (1.0 + reduced * (1.0 + reduced * (0.5 + reduced * (1 / 6 + reduced * (1 / 24)))))
    for _ in range(6):
        decay = decay * decay
    decay = decay * coefficient
    return decay * (1.0 - omega / x), decay * (x - omega - omega / x)


def compute_primitive(state: Conserved, jwl: JwlCoefficients) -> Primitive:
    density = maximum(_POSITIVITY_FLOOR, state.mass)
    specific_volume = 1.0 / density
    u = state.momentum_u * specific_volume
    v = state.momentum_v * specific_volume
    w = state.momentum_w * specific_volume
    kinetic_energy = 0.5 * (state.momentum_u * u + state.momentum_v * v + state.momentum_w * w)
    # In the cold, hypersonic products, truncation error can exceed the internal energy.
    internal_energy = maximum(_POSITIVITY_FLOOR + 0.003 * kinetic_energy, state.energy - kinetic_energy)
    mass_fraction = state.products * specific_volume
    if not any_lane(mass_fraction > 1e-6):
        pressure = _AIR_GRUENEISEN * internal_energy
        sound_speed = sqrt(AIR_GAMMA * pressure * specific_volume)
        return Primitive(density, u, v, w, pressure, broadcast(0.0), sound_speed, broadcast(AMBIENT_ENERGY))
    mass_fraction = minimum(maximum(mass_fraction, 0.0), 1.0)
    grueneisen = _AIR_GRUENEISEN + (jwl.omega - _AIR_GRUENEISEN) * mass_fraction
    pressure = grueneisen * internal_energy
    modulus = pressure
    if any_lane(state.products > jwl.r2 * (1 / 30)):
        expansion = 1.0 / maximum(state.products, 1e-3)
        pressure_a, modulus_a = _compute_cold_term(jwl.a, jwl.r1 * expansion, jwl.omega)
        pressure_b, modulus_b = _compute_cold_term(jwl.b, jwl.r2 * expansion, jwl.omega)
        pressure += pressure_a + pressure_b
        modulus += modulus_a + modulus_b
    sound_speed = sqrt((modulus + grueneisen * pressure) * specific_volume)
    return Primitive(density, u, v, w, pressure, mass_fraction, sound_speed, internal_energy / pressure)
