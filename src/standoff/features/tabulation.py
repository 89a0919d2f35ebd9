"""Building the table of gains, by scattering a Friedlander pulse off the structure."""

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.spatial.distance import cdist

from standoff.features.gains import (
    CONTRAST_CHANNELS,
    IMPULSE_PULSES,
    KERNEL_RADII,
    PEAK_PULSES,
    RESPONSE_CHANNELS,
    Floats,
    Gains,
)
from standoff.features.scattering import MIRROR, Patches, Spectra, solve_scattering
from standoff.geometry import Structure
from standoff.scenarios import convert_from_polar
from standoff.threads import map_in_threads

# At full detail. The highest wavenumber is WAVENUMBER over the width of a patch.
PATCH_COUNT, FREQUENCY_COUNT, AZIMUTH_COUNT, WAVENUMBER = 1200, 26, 48, 3.6
# Time-domain aliasing is attenuated by exp(-DAMPING).
DAMPING = 2.5
POINT_BATCH_SIZE, SPECTRUM_BATCH_SIZE = 2000, 4096
MIN_GAIN = 0.02
BLUR_DEG, NEIGHBOURHOOD_SIZE = 12, 1200


def tabulate_gains(
    structure: Structure,
    ground: bool,
    points: Floats,
    normals: Floats,
    positions: Floats,
    pulse_m: float,
    detail: float = 1.0,
) -> Gains:
    """For sources placed like `positions`, whose positive phase is about `pulse_m` long.

    The cost falls with the cube of `detail`.
    """
    centre = structure.bounds.mean(axis=0) * (1, 1, not ground)
    extent = np.linalg.norm(np.vstack([structure.vertices, points]) - centre, axis=1).max()
    offsets = positions - centre
    radius = max(1 / np.mean(1 / np.maximum(np.linalg.norm(offsets, axis=1), extent)), 1.2 * extent)
    # Past a few thousand points, coarser steps keep the table small.
    azimuths = round(AZIMUTH_COUNT * np.sqrt(np.clip(POINT_BATCH_SIZE / len(points), 0.1, detail)))
    source_elevations = np.degrees(np.arctan2(offsets[:, 2], np.hypot(offsets[:, 0], offsets[:, 1])))
    min_elevation = max(source_elevations.min() - 20, 0 if ground else -90)
    max_elevation = min(source_elevations.max() + 20, 90)
    elevations = np.linspace(
        min_elevation, max_elevation, 2 + int((max_elevation - min_elevation) * azimuths / 360)
    )
    sources, _ = convert_from_polar(
        radius, 0, elevations[:, None], np.arange(azimuths) * 360 / azimuths, centre
    )
    sources = sources.reshape(-1, 3)

    patches = Patches.from_structure(structure, ground, round(PATCH_COUNT * detail))
    pulses = Pulses(patches.width, pulse_m, round(FREQUENCY_COUNT * np.sqrt(detail)))
    # The longer half of the waves needs far fewer patches.
    coarse_patches = Patches.from_structure(structure, ground, round(0.4 * PATCH_COUNT * detail))
    half = len(pulses.s) // 2
    bands = (coarse_patches, pulses.s[:half]), (patches, pulses.s[half:])
    parts = []
    for batch in np.array_split(points, -(-len(points) // POINT_BATCH_SIZE)):
        spectra = [solve_scattering(band_patches, ground, batch, sources, s) for band_patches, s in bands]
        parts.append(measure_responses(pulses, spectra, batch, sources))
        del spectra  # Freed before the next batch is allocated.
    values = np.concatenate(parts).reshape(len(points), len(elevations), azimuths, len(RESPONSE_CHANNELS))
    directions = ((sources - centre) / radius).reshape(len(elevations), azimuths, 3)
    values = np.concatenate(
        [values, *_compute_context_channels(values, points, normals, directions, pulses.length)], axis=-1
    )
    minimum = values.min(axis=(0, 1, 2))
    step = np.maximum(values.max(axis=(0, 1, 2)) - minimum, 1e-6) / 255
    codes = ((values - minimum) / step + 0.5).astype(np.uint8)
    return Gains(centre, float(radius), np.radians(elevations), pulses.length, codes, minimum, step)


def _compute_context_channels(
    values: Floats, points: Floats, normals: Floats, directions: Floats, pulse_m: float
) -> list[Floats]:
    """The channels after RESPONSE_CHANNELS. Local means use the point itself and the last table rows."""
    compared = values[..., [RESPONSE_CHANNELS.index(name) for name in CONTRAST_CHANNELS]]
    blur = len(directions[0]) * BLUR_DEG / 360
    by_direction = gaussian_filter(compared, (blur, blur), mode=("nearest", "wrap"), axes=(1, 2)) - compared
    others = slice(-NEIGHBOURHOOD_SIZE, None)
    distances = cdist(points, points[others]).astype(np.float32) / pulse_m

    def compute_local_contrast(
        columns: Floats, kernel_radius: float, mask: np.ndarray | bool = True
    ) -> Floats:
        weights = np.exp(-np.minimum((distances / kernel_radius) ** 2 / 2, 30)) * mask
        flat, total = columns.reshape(len(points), -1), weights.sum(axis=1, keepdims=True)
        return ((weights @ flat[others] - total * flat) / np.maximum(total, 1)).reshape(columns.shape)

    parts = [
        by_direction,
        compute_local_contrast(compared, sum(KERNEL_RADII) / 2, normals @ normals[others].T > -0.5),
    ]
    for kernel_radius in KERNEL_RADII:
        normal_contrast = compute_local_contrast(normals, kernel_radius)
        offset = compute_local_contrast(points, kernel_radius) / pulse_m
        facing = [np.tensordot(vectors, directions, (1, 2)) for vectors in (normal_contrast, offset)]
        outward = [(vectors * normals).sum(axis=1)[:, None, None] for vectors in (offset, normal_contrast)]
        parts.append(np.stack(np.broadcast_arrays(*facing, *outward), axis=-1, dtype=np.float32))
    return parts


class Pulses:
    """Matrices that turn a spectrum into pressure and impulse against time. Time is distance, in metres."""

    def __init__(self, patch_width: float, length: float, frequencies: int) -> None:
        # A long pulse needs a long window more than fine detail. One too short to resolve is lengthened.
        self.window = max(2 * np.pi * frequencies * patch_width / WAVENUMBER, 3.5 * length)
        self.length = float(max(length, 3 * self.window / frequencies))
        steps = np.arange(frequencies) + 0.5
        self.s = (DAMPING + 2j * np.pi * steps).astype(np.complex128) / self.window
        self.times = np.linspace(-1.5 / frequencies, 0.7, 3 * frequencies, dtype=np.float32) * self.window
        inverse = np.exp(np.outer(self.times, self.s)) * np.sinc(steps / frequencies)
        # (1 - t/L) exp(-t/L), whose positive phase is L long, has the transform s / (s + 1/L)^2.
        integrals = {pulse: inverse / (self.s + 1 / (pulse * self.length)) ** 2 for pulse in PEAK_PULSES}
        self.pressure = {pulse: _to_real_operator(matrix * self.s) for pulse, matrix in integrals.items()}
        self.impulse = {pulse: _to_real_operator(matrix) for pulse, matrix in integrals.items()}

    def find_rise_time(self, histories: Floats) -> Floats:
        """When each column first exceeds a third of its maximum, in pulse lengths."""
        threshold = histories.max(axis=0) / 3
        after = np.maximum((histories > threshold).argmax(axis=0), 1)
        before, current = (histories[row, np.arange(len(threshold))] for row in (after - 1, after))
        fraction = np.clip((threshold - before) / np.maximum(current - before, 1e-6), 0, 1)
        return (self.times[after - 1] + fraction * (self.times[1] - self.times[0])) / self.length

    def find_peak_time(self, histories: Floats) -> Floats:
        """When each column is near its maximum, in pulse lengths. Continuous between equal peaks."""
        weights = np.maximum(histories - 0.85 * histories.max(axis=0), 1e-9)
        return self.times @ weights / weights.sum(axis=0) / self.length


def measure_responses(pulses: Pulses, bands: list[Spectra], points: Floats, sources: Floats) -> Floats:
    """The channels of each pair of point and source, in rows."""
    ranges = np.float32(cdist(points, sources)).ravel()
    image_ranges = np.float32(cdist(points, sources * MIRROR)).ravel()
    s = pulses.s.astype(np.complex64)[:, None]

    def measure_batch(start: int) -> Floats:
        pairs = slice(start, start + SPECTRUM_BATCH_SIZE)
        waves = np.concatenate([band.reshape(*band.shape[:2], -1)[..., pairs] for band in bands], axis=1)
        direct, image = waves[0], waves[-1]
        lag = image_ranges[pairs] - ranges[pairs]
        # An image wave that comes after the window would wrap round to its start.
        fraction = ranges[pairs] / image_ranges[pairs] * (lag < 0.7 * pulses.window) * (len(waves) - 1)
        half_lag = np.exp(-s * np.maximum(lag, 0) / 2)
        # A real ground wave runs in shocked air and gains on the direct one, so shorter lags are tried too.
        merged, sooner, total = (
            _stack_real_imag(direct + image * fraction.astype(np.float32) * half_lag**n) for n in range(3)
        )
        peaks = [pulses.pressure[pulse] @ total for pulse in PEAK_PULSES]
        impulses = [pulses.impulse[pulse] @ total for pulse in IMPULSE_PULSES]
        columns = [*map(_compute_log_gain, peaks + impulses), pulses.find_rise_time(peaks[1])]
        columns += [pulses.find_peak_time(peaks[2]), pulses.find_peak_time(impulses[1])]
        columns += [_compute_log_gain(pulses.pressure[1.0] @ wave) for wave in (sooner, merged)]
        columns.append(_compute_log_gain(pulses.impulse[1.0] @ merged))
        for wave in map(_stack_real_imag, (direct, image)):
            front = pulses.pressure[0.25] @ wave
            columns += [
                _compute_log_gain(front),
                _compute_log_gain(pulses.pressure[1.0] @ wave),
                pulses.find_rise_time(front),
            ]
            columns.append(_compute_log_gain(pulses.impulse[1.0] @ wave))
        return np.column_stack(columns).astype(np.float32)

    return np.concatenate(map_in_threads(measure_batch, range(0, len(ranges), SPECTRUM_BATCH_SIZE)))


def _to_real_operator(matrix: Spectra) -> Floats:
    """For `_stack_real_imag` spectra, and scaled so that a wave in free air has height 1."""
    return (np.hstack([matrix.real, -matrix.imag]) / matrix.real.sum(axis=1).max()).astype(np.float32)


def _stack_real_imag(spectra: Spectra) -> Floats:
    return np.vstack([spectra.real, spectra.imag])


def _compute_log_gain(histories: Floats) -> Floats:
    return np.log(np.clip(histories.max(axis=0), MIN_GAIN, 1 / MIN_GAIN))
