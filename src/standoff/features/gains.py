"""Acoustic gains of the structure, tabulated by point and by source direction."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]

# Pulse lengths, as multiples of the table's own.
PEAK_PULSES = (0.25, 0.5, 1.0, 2.0, 4.0)
IMPULSE_PULSES = (0.5, 1.0, 2.0)
# Peaks and impulses are logs of ratios to free air. Times are in pulse lengths after the straight line's.
RESPONSE_CHANNELS = (
    *(f"peak_{pulse}" for pulse in PEAK_PULSES),
    *(f"impulse_{pulse}" for pulse in IMPULSE_PULSES),
    *("arrival", "crest_time", "impulse_time", "sooner_peak", "merged_peak", "merged_impulse"),
    *(f"{wave}_{name}" for wave in ("direct", "image") for name in ("front", "peak", "arrival", "impulse")),
)
# Real shocks refract, and shed vortices at edges. These channels measure how a point differs from
# its neighbours and from nearby directions, and how the surface curves within each of
# KERNEL_RADII, in pulse lengths.
CONTRAST_CHANNELS = ("peak_0.25", "peak_1.0", "impulse_1.0", "arrival")
KERNEL_RADII = (0.09, 0.22)
CHANNELS = (
    *RESPONSE_CHANNELS,
    *(f"{name}_{over}" for over in ("by_direction", "by_place") for name in CONTRAST_CHANNELS),
    *(f"{name}_{distance}" for distance in KERNEL_RADII for name in ("turn", "offset", "hollow", "bend")),
)


@dataclass(frozen=True, eq=False)
class Gains:
    """For sources on a sphere about `centre`, at even steps of elevation and azimuth (radians).

    `codes` is shaped (point, elevation, azimuth, channel). A channel's value is `minimum + step * code`.
    """

    centre: Floats
    radius: float
    elevations: Floats
    pulse_m: float
    codes: NDArray[np.uint8]
    minimum: Floats
    step: Floats

    def interpolate_channels(
        self, points: Floats, rows: NDArray[np.intp], row_weights: Floats, directions: Floats
    ) -> Floats:
        """Channels, shaped (channel, source, point), for unit `directions` shaped (xyz, source, point).

        Each point is a sum of table `rows` times `row_weights`, both shaped (point, neighbour), sampled
        where its line to the source meets the sphere, so shadows are positioned correctly at any distance.
        """
        offsets = (points - self.centre).T.astype(np.float32)[:, None]
        projection = (offsets * directions).sum(axis=0)
        distance = (
            np.sqrt(projection**2 + np.maximum(self.radius**2 - (offsets**2).sum(axis=0), 0)) - projection
        )
        x, y, z = offsets + distance * directions
        _, elevation_count, azimuth_count, channel_count = self.codes.shape
        min_elevation, max_elevation = map(float, self.elevations[[0, -1]])
        elevation_index = (np.arctan2(z, np.sqrt(x * x + y * y)) - min_elevation) * (
            (elevation_count - 1) / (max_elevation - min_elevation)
        )
        elevation_index = np.minimum(np.maximum(elevation_index, 0), elevation_count - 1.001)
        azimuth_index = np.arctan2(y, x) * (azimuth_count / (2 * np.pi)) + azimuth_count
        start, column = elevation_index.astype(np.intp) * azimuth_count, azimuth_index.astype(np.intp)
        v, u = elevation_index - np.floor(elevation_index), azimuth_index - np.floor(azimuth_index)
        left, right = start + column % azimuth_count, start + (column + 1) % azimuth_count
        corners = np.stack([left, right, left + azimuth_count, right + azimuth_count], axis=-1)[:, :, None]
        weights = np.stack([(1 - v) * (1 - u), (1 - v) * u, v * (1 - u), v * u], axis=-1)[:, :, None]
        cells = (corners + rows[..., None] * (elevation_count * azimuth_count)).reshape(
            *elevation_index.shape, -1
        )
        codes = self.codes.reshape(-1, channel_count).take(cells, axis=0).astype(np.float32)
        mean = ((weights * row_weights[..., None]).reshape(*elevation_index.shape, 1, -1) @ codes)[:, :, 0]
        return np.ascontiguousarray((mean * self.step + self.minimum).transpose(2, 0, 1))
