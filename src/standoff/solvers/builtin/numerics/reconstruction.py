"""Limited reconstruction of each characteristic wave, traced over the time step."""

from standoff.solvers.builtin.numerics.elementwise import (
    Real,
    absolute,
    any_lane,
    broadcast,
    maximum,
    minimum,
    where,
)
from standoff.solvers.builtin.numerics.state import Primitive


def compute_minmod(first: Real, second: Real, third: Real) -> Real:
    """Return the argument of least magnitude, or zero if their signs differ."""
    return maximum(
        minimum(minimum(first, second), third), minimum(maximum(maximum(first, second), third), 0.0)
    )


def _trace_acoustic_wave(upwind_difference: Real, downwind_difference: Real, courant: Real) -> Real:
    """Return the change of a characteristic variable from the cell to its downwind face, averaged over the
    step.

    The slope is biased upwind, more so at a high Courant number. That phase lead cancels the lag which
    dimensional splitting gives an oblique wave, and which would otherwise ring behind a weak shock.
    """
    complement = maximum(1.0 - courant, 0.0)
    bound = complement * upwind_difference
    unlimited = 0.5 * bound + (0.25 * complement) * (complement * downwind_difference - bound)
    return compute_minmod(bound, downwind_difference, unlimited)


def _trace_both_ways(low_difference: Real, high_difference: Real, courant: Real) -> tuple[Real, Real]:
    """Return what a wave of either direction subtracts at the low face and adds at the high face."""
    is_forward = courant > 0.0
    upwind, downwind = (
        where(is_forward, low_difference, high_difference),
        where(is_forward, high_difference, low_difference),
    )
    increment = _trace_acoustic_wave(upwind, downwind, absolute(courant))
    return where(is_forward, 0.0, increment), where(is_forward, increment, 0.0)


def _limit_half_slope(low_difference: Real, high_difference: Real) -> Real:
    """The monotonised central limiter."""
    return compute_minmod(low_difference, high_difference, 0.25 * (low_difference + high_difference))


def reconstruct_faces(
    low: Primitive, cell: Primitive, high: Primitive, dt_over_dx: Real
) -> tuple[Primitive, Primitive]:
    """Return the states at the low and high face of `cell`, half a time step later."""
    density, u, v, w, pressure, mass_fraction, sound_speed, energy_ratio = cell
    impedance = density * sound_speed
    dp_low, dp_high = pressure - low.pressure, high.pressure - pressure
    du_low, du_high = (u - low.u) * impedance, (high.u - u) * impedance
    advection_weight = 1.0 - absolute(u) * dt_over_dx
    least_pressure, greatest_pressure = (
        minimum(low.pressure, high.pressure),
        maximum(low.pressure, high.pressure),
    )
    if any_lane(absolute(u) > sound_speed) or any_lane(least_pressure < 0.3 * greatest_pressure):
        # Linear waves do not describe a strong shock, which stays sharp at first order.
        flattening = minimum(maximum(5.0 * least_pressure / greatest_pressure - 0.5, 0.0), 1.0)
        plus_low, plus_high = _trace_both_ways(
            dp_low + du_low, dp_high + du_high, (u + sound_speed) * dt_over_dx
        )
        minus_low, minus_high = _trace_both_ways(
            dp_low - du_low, dp_high - du_high, (u - sound_speed) * dt_over_dx
        )
        advection_weight, weight = maximum(advection_weight, 0.0) * flattening, 0.5 * flattening
        pressure_low, pressure_high = weight * (plus_low + minus_low), weight * (plus_high + minus_high)
        momentum_low, momentum_high = weight * (minus_low - plus_low), weight * (plus_high - minus_high)
    else:  # the same, where one acoustic wave goes each way and nothing is flattened
        pressure_high = momentum_high = 0.5 * _trace_acoustic_wave(
            dp_low + du_low, dp_high + du_high, (sound_speed + u) * dt_over_dx
        )
        pressure_low = momentum_low = 0.5 * _trace_acoustic_wave(
            dp_high - du_high, dp_low - du_low, (sound_speed - u) * dt_over_dx
        )
    dv = advection_weight * _limit_half_slope(v - low.v, high.v - v)
    dw = advection_weight * _limit_half_slope(w - low.w, high.w - w)
    admittance = 1.0 / impedance
    compressibility = (admittance * density) * (admittance * density)
    entropy_change = advection_weight * _limit_half_slope(
        density - low.density - dp_low * compressibility, high.density - density - dp_high * compressibility
    )
    fraction_change = broadcast(0.0)
    if any_lane(mass_fraction > 0.0):
        fraction_change = advection_weight * _limit_half_slope(
            mass_fraction - low.mass_fraction, high.mass_fraction - mass_fraction
        )
    pressure_floor = 0.5 * minimum(pressure, least_pressure)
    return (
        Primitive(
            _clip_density(density - entropy_change - pressure_low * compressibility, density, low.density),
            u + momentum_low * admittance,
            v - dv,
            w - dw,
            maximum(pressure - pressure_low, pressure_floor),
            mass_fraction - fraction_change,
            sound_speed,
            energy_ratio,
        ),
        Primitive(
            _clip_density(density + entropy_change + pressure_high * compressibility, density, high.density),
            u + momentum_high * admittance,
            v + dv,
            w + dw,
            maximum(pressure + pressure_high, pressure_floor),
            mass_fraction + fraction_change,
            sound_speed,
            energy_ratio,
        ),
    )


def _clip_density(face: Real, cell: Real, neighbour: Real) -> Real:
    return minimum(maximum(face, 0.8 * minimum(cell, neighbour)), 1.25 * maximum(cell, neighbour))


def expand_isentropically(face: Primitive, cell: Primitive, strain: Real) -> Primitive:
    """Apply the geometric source term of a radial sweep: `cell` expands by the fraction `strain`."""
    density_change = minimum(cell.density * strain, 0.5 * face.density)
    pressure = maximum(
        face.pressure - density_change * cell.sound_speed * cell.sound_speed, 0.5 * face.pressure
    )
    return Primitive(
        face.density - density_change,
        face.u,
        face.v,
        face.w,
        pressure,
        face.mass_fraction,
        face.sound_speed,
        face.energy_ratio,
    )
