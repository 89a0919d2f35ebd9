"""Fluxes in cells that a wall cuts.

A cut cell has a fluid volume fraction, and each face has an aperture: its open area fraction. The Riemann
flux acts on only as much of the aperture as is stable for the smaller neighbour, so a small cell needs no
smaller time step. The rest of each cell's cross-section is wall.

Along an oblique wall, each sweep also passes the cell's slip flux through that wall area: the flux of the
tangential flow at the start of the step. Its three components cancel, so the step is conservative, and a
uniform flow along the wall stays uniform in every sweep.
"""

from typing import NamedTuple

from standoff.solvers.builtin.numerics.elementwise import (
    Real,
    absolute,
    any_lane,
    maximum,
    minimum,
    sqrt,
    where,
)
from standoff.solvers.builtin.numerics.riemann import compute_wall_overpressure
from standoff.solvers.builtin.numerics.state import Conserved, Primitive, combine_linearly

# Over the upstream impedance: 0.58 for an ideal nozzle, times a discharge coefficient.
_CHOKED_MASS_FLUX = 0.5
_MAX_LOCAL_COURANT = 1.4  # of a small cell on an oblique wall, which has only one open face along a sweep
_SHEAR_VISCOSITY = 0.2  # beside oblique walls, in units of the acoustic impedance


class SlipState(NamedTuple):
    """The tangential flow in a cell on an oblique wall; zero in other cells. `enthalpy` is per unit mass."""

    density: Real
    u: Real
    v: Real
    w: Real
    enthalpy: Real
    mass_fraction: Real


class Normal(NamedTuple):
    u: Real
    v: Real
    w: Real


class CutCell(NamedTuple):
    """`normal` is the unit normal of an oblique wall, and along the sweep in all other cells."""

    volume: Real
    low_aperture: Real
    high_aperture: Real
    normal: Normal
    slip: SlipState


class CutFace(NamedTuple):
    """`flux` is per full face area, and the Riemann flux acts on `area`.

    The overpressures are on the walls beside it.
    """

    flux: Conserved
    area: Real
    left_overpressure: Real
    right_overpressure: Real


def compute_slip_state(state: Primitive, normal_u: Real, normal_v: Real, normal_w: Real) -> SlipState:
    """Project the velocity on the wall. The normal may have any length; a zero normal gives no slip flux."""
    squared_norm = normal_u * normal_u + normal_v * normal_v + normal_w * normal_w
    projection = (state.u * normal_u + state.v * normal_v + state.w * normal_w) / maximum(squared_norm, 1e-12)
    has_normal = squared_norm > 0.0
    u = where(has_normal, state.u - projection * normal_u, 0.0)
    v = where(has_normal, state.v - projection * normal_v, 0.0)
    w = where(has_normal, state.w - projection * normal_w, 0.0)
    enthalpy = state.pressure * (1.0 + state.energy_ratio) / state.density + 0.5 * (u * u + v * v + w * w)
    return SlipState(state.density, u, v, w, enthalpy, state.mass_fraction)


def _compute_slip_flux(slip: SlipState) -> Conserved:
    mass_flux = slip.density * slip.u
    return Conserved(
        mass_flux,
        mass_flux * slip.u,
        mass_flux * slip.v,
        mass_flux * slip.w,
        mass_flux * slip.enthalpy,
        mass_flux * slip.mass_fraction,
    )


def _compute_normal_velocity(state: Primitive, cell: CutCell, neighbour: CutCell, aperture: Real) -> Real:
    """Return the part of `state.u` that is normal to the wall area between `cell` and `neighbour`."""
    is_neighbours_wall = aperture * (cell.volume - neighbour.volume) > 0.0
    normal_u = where(is_neighbours_wall, neighbour.normal.u, cell.normal.u)
    normal_v = where(is_neighbours_wall, neighbour.normal.v, cell.normal.v)
    normal_w = where(is_neighbours_wall, neighbour.normal.w, cell.normal.w)
    return normal_u * (normal_u * state.u + normal_v * state.v + normal_w * state.w)


def blend_with_mirror_image(
    state: Primitive, cell: CutCell, neighbour_state: Primitive, neighbour: CutCell, aperture: Real
) -> Primitive:
    """Return the neighbour for reconstruction. It tends to the mirror image of `state` as the face closes."""
    weight = minimum(minimum(4.0 * aperture, 2.0 * neighbour.volume) / maximum(cell.volume, 1e-6), 1.0)
    mirrored_u = state.u - 2.0 * _compute_normal_velocity(state, cell, neighbour, aperture)
    return Primitive(
        state.density + weight * (neighbour_state.density - state.density),
        mirrored_u + weight * (neighbour_state.u - mirrored_u),
        state.v + weight * (neighbour_state.v - state.v),
        state.w + weight * (neighbour_state.w - state.w),
        state.pressure + weight * (neighbour_state.pressure - state.pressure),
        state.mass_fraction + weight * (neighbour_state.mass_fraction - state.mass_fraction),
        state.sound_speed,
        state.energy_ratio,
    )


def compute_orifice_transmission(porosity: Real, mass_flux: Real, left: Primitive, right: Primitive) -> Real:
    """Return the fraction of the unobstructed `mass_flux` that passes a perforated plate.

    The pressure drop is the Borda-Carnot loss of a jet with Weisbach's contraction coefficient, up to
    choking. Scaling the flux by `porosity` instead would give a linear resistance, and several times too
    little flow.
    """
    left_impedance, right_impedance = left.density * left.sound_speed, right.density * right.sound_speed
    jet_area = porosity * (0.63 + 0.37 * porosity * porosity * porosity)
    flux_magnitude = absolute(mass_flux) + 1e-12
    loss = 2.0 * (1.0 - jet_area) * (1.0 - jet_area) * flux_magnitude / (left_impedance + right_impedance)
    subsonic = 2.0 * jet_area / (jet_area + sqrt(jet_area * jet_area + loss))
    choked_flux = _CHOKED_MASS_FLUX * where(mass_flux > 0.0, left_impedance, right_impedance)
    return minimum(subsonic, porosity * maximum(choked_flux / flux_magnitude, 1.0))


def _add_shear_stress(flux: Conserved, left: Primitive, right: Primitive, viscosity: Real) -> Conserved:
    """HLLC leaves a shear layer at rest undamped, and along an oblique wall one would slowly grow."""
    impedance = viscosity * minimum(left.density * left.sound_speed, right.density * right.sound_speed)
    stress_v, stress_w = impedance * (left.v - right.v), impedance * (left.w - right.w)
    work = 0.5 * (stress_v * (left.v + right.v) + stress_w * (left.w + right.w))
    return Conserved(
        flux.mass,
        flux.momentum_u,
        flux.momentum_v + stress_v,
        flux.momentum_w + stress_w,
        flux.energy + work,
        flux.products,
    )


def compute_cut_face(
    open_flux: Conserved,
    left: Primitive,
    left_cell: CutCell,
    right: Primitive,
    right_cell: CutCell,
    dt_over_dx: Real,
) -> CutFace:
    """Apply the geometry to `open_flux`, the Riemann flux between the face states `left` and `right`."""
    aperture = right_cell.low_aperture
    is_right_smaller, volume = (
        right_cell.volume < left_cell.volume,
        minimum(left_cell.volume, right_cell.volume),
    )
    normal_u = where(is_right_smaller, right_cell.normal.u, left_cell.normal.u)
    max_courant = minimum(2.8 * (1.0 - normal_u * normal_u), _MAX_LOCAL_COURANT)
    courant = maximum(absolute(left.u) + left.sound_speed, absolute(right.u) + right.sound_speed) * dt_over_dx
    area = minimum(aperture, volume * maximum(max_courant / maximum(courant, 0.5), 1.0))
    if any_lane(aperture < volume):
        porosity = minimum(aperture / maximum(volume, 1e-6), 1.0)
        orifice_area = volume * compute_orifice_transmission(porosity, open_flux.mass, left, right)
        area = where(max_courant * aperture > 0.0, area, where(aperture < volume, orifice_area, area))
    left_slip, right_slip = left_cell.slip, right_cell.slip
    slip = SlipState(
        where(is_right_smaller, right_slip.density, left_slip.density),
        where(is_right_smaller, right_slip.u, left_slip.u),
        where(is_right_smaller, right_slip.v, left_slip.v),
        where(is_right_smaller, right_slip.w, left_slip.w),
        where(is_right_smaller, right_slip.enthalpy, left_slip.enthalpy),
        where(is_right_smaller, right_slip.mass_fraction, left_slip.mass_fraction),
    )
    left_approach = _compute_normal_velocity(left, left_cell, right_cell, aperture)
    right_approach = 0.0 - _compute_normal_velocity(right, right_cell, left_cell, aperture)
    flux = _add_shear_stress(open_flux, left, right, _SHEAR_VISCOSITY * (1.0 - normal_u * normal_u))
    return CutFace(
        combine_linearly(area, flux, aperture - area, _compute_slip_flux(slip)),
        area,
        compute_wall_overpressure(left, left_approach),
        compute_wall_overpressure(right, right_approach),
    )


def compute_wall_force(
    cell: CutCell, low_area: Real, low_overpressure: Real, high_area: Real, high_overpressure: Real
) -> Real:
    """Return the force along the sweep of the walls that surround the open areas of the cell's two faces."""
    cross_section = maximum(cell.volume, maximum(low_area, high_area))
    return (cross_section - low_area) * low_overpressure - (cross_section - high_area) * high_overpressure


def add_wall_flux(net_inflow: Conserved, cell: CutCell) -> Conserved:
    """Add the slip flux through the cell's own wall."""
    wall_area = cell.high_aperture - cell.low_aperture
    return combine_linearly(1.0, net_inflow, wall_area, _compute_slip_flux(cell.slip))
