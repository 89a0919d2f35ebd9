"""Riemann solvers. Momentum fluxes carry overpressure, so that ambient air has zero flux."""

from standoff.solvers.builtin.numerics.elementwise import Real, maximum, minimum, where
from standoff.solvers.builtin.numerics.state import Conserved, Primitive


def compute_hllc_flux(left: Primitive, right: Primitive) -> Conserved:
    left_speed = minimum(left.u - left.sound_speed, right.u - right.sound_speed)
    right_speed = maximum(left.u + left.sound_speed, right.u + right.sound_speed)
    left_mass_rate = left.density * (left_speed - left.u)
    right_mass_rate = right.density * (right_speed - right.u)
    contact_speed = (right.pressure - left.pressure + left_mass_rate * left.u - right_mass_rate * right.u) / (
        left_mass_rate - right_mass_rate
    )
    is_left = contact_speed > 0.0
    density, pressure = (
        where(is_left, left.density, right.density),
        where(is_left, left.pressure, right.pressure),
    )
    u, v, w = (
        where(is_left, left.u, right.u),
        where(is_left, left.v, right.v),
        where(is_left, left.w, right.w),
    )
    energy = pressure * where(is_left, left.energy_ratio, right.energy_ratio)
    energy += 0.5 * density * (u * u + v * v + w * w)
    wave_speed = where(is_left, left_speed, right_speed)
    # In supersonic flow the upwind state itself crosses the face.
    face_speed = where(wave_speed * contact_speed > 0.0, u, contact_speed)
    relative_speed = wave_speed - u
    face_pressure = pressure + density * relative_speed * (face_speed - u)
    reciprocal = 1.0 / (wave_speed - face_speed)
    mass_flux = density * relative_speed * face_speed * reciprocal
    face_energy = (energy * relative_speed + face_pressure * face_speed - pressure * u) * reciprocal
    return Conserved(
        mass_flux,
        mass_flux * face_speed + (face_pressure - 1.0),
        mass_flux * v,
        mass_flux * w,
        (face_energy + face_pressure) * face_speed,
        mass_flux * where(is_left, left.mass_fraction, right.mass_fraction),
    )


def compute_wall_overpressure(state: Primitive, approach_speed: Real) -> Real:
    """Return the HLLC overpressure between `state` and its mirror image in a wall that it approaches."""
    impedance = state.density * (state.sound_speed + 2.0 * maximum(approach_speed, 0.0))
    return maximum(state.pressure + impedance * approach_speed, 0.0) - 1.0
