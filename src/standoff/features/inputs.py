"""The inputs of a surrogate, and the estimate whose ratio to the true loads it learns.

Stored models depend on every line here. A change needs a new name in FEATURE_SETS.
"""

from collections.abc import Callable
from functools import cache, partial

import numpy as np

from standoff.features.gains import CHANNELS, IMPULSE_PULSES, PEAK_PULSES, RESPONSE_CHANNELS, Floats
from standoff.features.site import Site
from standoff.physics import empirical
from standoff.physics.materials import AIR_PRESSURE, AIR_SOUND_SPEED

Sources = tuple[Floats, Floats, Floats]  # masses, positions, velocities

LOG_Z = np.linspace(np.log(0.05), np.log(5000), 2049)
# A surface burst acts as twice its mass.
LOG_DOUBLED = float(np.log(2) / 3)
MIN_DISTANCE_M = 0.01
# A moving source's wave spreads from a point ahead of it: this many m/kg^(1/3) for each unit of Mach number.
SOURCE_DRIFT = 0.2
MAX_SHOCK_STRENGTH = 8.0  # atmospheres
IS_PEAK = np.array([name in RESPONSE_CHANNELS and ("peak" in name or "front" in name) for name in CHANNELS])
STEM_CHANNELS = [
    CHANNELS.index(name) for name in ("peak_0.25", "peak_1.0", "peak_4.0", "impulse_1.0", "arrival")
]


class Rays:
    """The straight lines from points to sources. Arrays are shaped (source, point), after any xyz."""

    def __init__(self, site: Site, sources: Sources, mirrored: bool = False) -> None:
        masses, positions, velocities = sources
        flip = (1, 1, -1 if mirrored else 1)
        offsets = (
            _to_components(positions * flip - site.centre)[..., None]
            - _to_components(site.points - site.centre)[:, None]
        )
        self.length = np.maximum(np.sqrt((offsets * offsets).sum(axis=0)), MIN_DISTANCE_M)
        self.direction = offsets / self.length
        self.scale = np.cbrt(masses).astype(np.float32)[:, None]
        self.z = self.length / self.scale
        self.log_z = np.log(self.z)
        self.incidence_cosine = (self.direction * _to_components(site.normals)[:, None]).sum(axis=0)
        # The source's Mach number, along the line towards the point.
        self.closing_mach = (
            self.direction * _to_components(velocities * flip / -AIR_SOUND_SPEED)[..., None]
        ).sum(axis=0)

    @property
    def log_directional_factor(self) -> Floats:
        return empirical.DIRECTIONAL_COEFFICIENT * self.closing_mach / (1 + self.z)


def compute_paper_inputs(site: Site, sources: Sources) -> tuple[Floats, Floats]:
    """The paper's 15 inputs. It learns the loads themselves, so the estimate is 1."""
    masses, positions, velocities = sources
    rays, speeds = Rays(site, sources), np.linalg.norm(velocities, axis=1, keepdims=True)
    theta = np.arccos(np.clip(rays.closing_mach * AIR_SOUND_SPEED / np.maximum(speeds, 1e-9), -1, 1))
    columns = [*positions.T[..., None], masses[:, None], speeds, *site.points.T, *velocities.T[..., None]]
    columns += [1 / rays.z, rays.z**-2, rays.z**-3, theta]
    return _stack_columns(columns, rays), np.ones((rays.z.size, 4), np.float32)


def compute_physical_inputs(site: Site, sources: Sources) -> tuple[Floats, Floats]:
    """Inputs, and Kingery-Bulmash loads times the acoustic gains. A row is a source and a point."""
    masses, positions, velocities = sources
    positions = positions + velocities * (SOURCE_DRIFT / AIR_SOUND_SPEED * np.cbrt(masses))[:, None]
    positions[:, 2] = np.maximum(positions[:, 2], 0 if site.ground else -np.inf)
    direct, image = (Rays(site, (masses, positions, velocities), flip) for flip in (False, site.ground))
    log_scale, directional = np.log(direct.scale), direct.log_directional_factor
    peak, impulse, arrival, duration = interpolate_free_air(direct.log_z)
    doubled_peak, _, doubled_arrival, _ = interpolate_free_air(image.log_z - LOG_DOUBLED * site.ground)
    # The ground wave, where it has caught up with the direct one, arrives like a surface burst.
    lead = arrival - doubled_arrival - LOG_DOUBLED * site.ground
    pulse = np.exp(impulse + 1 - peak) * (AIR_SOUND_SPEED / 1e3)  # of a Friedlander wave, per kg^(1/3)
    lag = np.abs(image.length - direct.length) / (direct.scale * pulse)
    merged_fraction = np.maximum(1 - lag, 0) * np.exp(-lag) * site.ground
    incident = peak + directional + merged_fraction * np.maximum(doubled_peak - peak, 0)
    strength = np.minimum(np.exp(incident) * (1e3 / AIR_PRESSURE), MAX_SHOCK_STRENGTH)
    # Weak shocks that graze a wall behave alike at equal angle over the root of their strength.
    sqrt_strength = np.sqrt(strength)
    height = (positions[:, 2:] * site.ground).astype(np.float32) / direct.length
    rise = (site.points[:, 2] * site.ground).astype(np.float32) / direct.length
    points, normals = _to_components(site.points - site.centre), _to_components(site.normals)
    horizontal = np.stack([*direct.direction[:2], direct.direction[2] * (not site.ground)])
    horizontal /= np.maximum(np.sqrt((horizontal * horizontal).sum(axis=0)), 1e-6)
    columns = [
        direct.log_z,
        np.log1p(strength),
        directional,
        np.tanh(height / sqrt_strength),
        np.tanh(rise / sqrt_strength),
    ]
    columns += [
        np.sqrt(lag),
        np.tanh(lag / sqrt_strength),
        np.tanh(8 * lead),
        np.tanh(4 * height / sqrt_strength),
    ]
    # The azimuth is left out: with it, a network overfits the training cases.
    columns += [direct.direction[2], *points, *normals]
    for incidence_cosine in (
        direct.incidence_cosine,
        image.incidence_cosine,
        (horizontal * normals[:, None]).sum(axis=0),
    ):
        columns += [incidence_cosine, np.tanh(1.5 * incidence_cosine / sqrt_strength)]

    arrival = np.exp(arrival - np.maximum(lead, 0)) * direct.scale
    peak, impulse = incident, impulse + directional
    if site.gains is not None:
        interpolate_channels = partial(
            site.gains.interpolate_channels, site.points, site.rows, site.row_weights
        )
        channels = interpolate_channels(direct.direction)
        octaves = np.log2(pulse * direct.scale / site.gains.pulse_m)
        gain = _interpolate_pulse(channels[: len(PEAK_PULSES)], PEAK_PULSES, octaves)
        # A Mach stem arrives horizontally, like a surface burst.
        stem = interpolate_channels(horizontal)[STEM_CHANNELS]
        columns += [
            octaves,
            gain,
            *(channels - gain * IS_PEAK[:, None, None]),
            *(stem - channels[STEM_CHANNELS]),
        ]
        peak = peak + np.log(_amplify_overpressure(strength, np.exp(gain) / (1 + merged_fraction)) / strength)
        impulse += _interpolate_pulse(
            channels[len(PEAK_PULSES) :][: len(IMPULSE_PULSES)], IMPULSE_PULSES, octaves
        )
        delay = np.maximum(channels[CHANNELS.index("arrival")], -0.1) * site.gains.pulse_m
        arrival = np.maximum(arrival + delay * (1e3 / AIR_SOUND_SPEED), arrival / 2)
    estimate = [np.exp(peak), np.exp(impulse + log_scale), arrival, np.exp(duration + log_scale)]
    return _stack_columns(columns, direct), _stack_columns(estimate, direct)


def compute_panel_inputs(site: Site, sources: Sources) -> tuple[Floats, Floats]:
    """The physical inputs, then each panel's size. An oblique front loads a panel's parts one after another.

    The estimate's peak is that of an exponential pulse, averaged over the front's transit of the panel.
    """
    inputs, estimate = compute_physical_inputs(site, sources)
    rays = Rays(site, sources)
    peak, impulse = interpolate_free_air(rays.log_z)[:2]
    decay_length = np.exp(impulse - peak) * rays.scale * (AIR_SOUND_SPEED / 1e3)
    transit = np.abs(np.einsum("csp,pec->esp", rays.direction, site.edges)).sum(axis=0) / decay_length + 1e-6
    estimate[:, 0] *= (-np.expm1(-transit) / transit).ravel()
    size = np.linalg.norm(site.edges.sum(axis=1), axis=1)
    columns = [np.log1p(transit), np.log1p(size / decay_length)]
    return np.hstack([inputs, _stack_columns(columns, rays)]), estimate


def compute_zone_inputs(site: Site, sources: Sources) -> tuple[Floats, Floats]:
    """The panel inputs, then the source's position and mass: the cases fill a zone's few dimensions.

    `site` has no acoustic gains. They assume a weak wave from outside the site, not one from behind a wall.
    """
    inputs, estimate = compute_panel_inputs(site, sources)
    columns = np.column_stack([sources[1] - site.centre, np.log(sources[0])]).astype(np.float32)
    return np.hstack([inputs, columns.repeat(len(site), axis=0)]), estimate


def _amplify_overpressure(strength: Floats, gain: Floats) -> Floats:
    """Overpressure in atmospheres, if the acoustic gain multiplies the wave's Riemann invariant.

    A gain of 2 gives normal reflection by Rankine-Hugoniot to within 3%, up to 3 atmospheres.
    """
    return np.expm1(7 * np.log1p(gain * np.expm1(np.log1p(strength) / 7)))


def compute_formula_inputs(site: Site, sources: Sources) -> tuple[Floats, Floats]:
    """The estimate is the charts alone: Kingery-Bulmash, reflected by the angle of incidence, no shadows."""
    direct, image = Rays(site, sources), Rays(site, sources, mirrored=site.ground)
    # The mass counts twice where the ground wave has merged with the direct one.
    scale = direct.scale * np.cbrt(
        1 + site.ground * np.exp(-np.abs(image.length - direct.length) / direct.scale)
    )
    z, cosine = direct.length / scale, np.maximum(direct.incidence_cosine, 0)

    def blend_by_incidence(incident: empirical.Formula, reflected: empirical.Formula) -> Floats:
        return reflected.extrapolate(z) * cosine**2 + incident.extrapolate(z) * (1 + cosine - 2 * cosine**2)

    peak = blend_by_incidence(empirical.incident_peak, empirical.reflected_peak)
    impulse = blend_by_incidence(empirical.incident_impulse, empirical.reflected_impulse)
    times = [formula.extrapolate(z) * scale for formula in (empirical.arrival, empirical.duration)]
    estimate = [peak * np.exp(direct.log_directional_factor), impulse * scale, *times]
    return _stack_columns([direct.log_z, direct.incidence_cosine], direct), _stack_columns(estimate, direct)


FEATURE_SETS: dict[str, Callable[[Site, Sources], tuple[Floats, Floats]]] = {
    "formula": compute_formula_inputs,
    "panels": compute_panel_inputs,
    "paper": compute_paper_inputs,
    "physical": compute_physical_inputs,
    "zones": compute_zone_inputs,
}


def interpolate_free_air(log_z: Floats) -> Floats:
    """Logs of the Kingery-Bulmash peak, impulse, arrival and duration for 1 kg, from a table for speed."""
    index = np.minimum(
        np.maximum((log_z - float(LOG_Z[0])) / float(LOG_Z[1] - LOG_Z[0]), 0), len(LOG_Z) - 1.001
    )
    rows = _build_free_air_table().take(index.astype(np.intp), axis=1)
    return rows[:4] + rows[4:] * (index - np.floor(index))


@cache
def _build_free_air_table() -> Floats:
    formulas = empirical.incident_peak, empirical.incident_impulse, empirical.arrival, empirical.duration
    values = np.log([formula.extrapolate(np.exp(LOG_Z)) for formula in formulas])
    return np.vstack([values[:, :-1], np.diff(values)]).astype(np.float32)


def _interpolate_pulse(channels: Floats, pulses: tuple[float, ...], octaves: Floats) -> Floats:
    """Interpolate between channels whose pulses are an octave apart."""
    pulse_octaves = np.log2(pulses, dtype=np.float32)[:, None, None]
    clipped = np.minimum(np.maximum(octaves, pulse_octaves[0]), pulse_octaves[-1])
    return (channels * np.maximum(1 - np.abs(clipped - pulse_octaves), 0)).sum(axis=0)


def _to_components(rows: Floats) -> Floats:
    return rows.T.astype(np.float32)


def _stack_columns(columns: list[Floats], rays: Rays) -> Floats:
    matrix = np.empty((len(columns), *rays.z.shape), np.float32)
    for index, column in enumerate(columns):
        matrix[index] = column
    return matrix.reshape(len(columns), -1).T
