"""A model's trained range, and the test of whether a query lies inside it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from standoff.features.gains import Floats
from standoff.features.inputs import Sources
from standoff.geometry import Structure
from standoff.scenarios import convert_from_polar, convert_to_polar

PARAMETERS = ("mass_kg", "distance_m", "speed_m_s", "elevation_deg", "azimuth_deg")
# Tolerances for rounded coordinates.
RELATIVE_TOLERANCE, ANGLE_TOLERANCE_DEG, AIM_TOLERANCE_DEG, HEIGHT_TOLERANCE_M = 1e-3, 0.1, 2.0, 1e-3
# A configured limit counts as trained if a sample lies within this many mean sample spacings of it.
MAX_GAP_SPACINGS = 5

type Limits = dict[str, tuple[float, float]]
type Messages = dict[int, list[str]]  # By source index.
type Labels = Mapping[str, tuple[str, str]]  # Parameter: (display name, unit).


def compute_parameters(sources: Sources, centre: Floats) -> dict[str, Floats]:
    """Return each of PARAMETERS, and `off_aim_deg`."""
    return {"mass_kg": sources[0], **convert_to_polar(sources[1], sources[2], centre)._asdict()}


def build_sources(values: dict[str, Any], centre: Floats, ground: bool) -> Sources:
    """Invert `compute_parameters`, with velocities aimed at `centre` and elevations clipped at the ground."""
    mass, distance, speed, elevation, azimuth = np.broadcast_arrays(*(values[name] for name in PARAMETERS))
    if ground:
        elevation = np.maximum(elevation, -np.degrees(np.arcsin(np.minimum(centre[2] / distance, 1))))
    return mass.astype(float), *convert_from_polar(distance, speed, elevation, azimuth, centre)


def format_limits(limits: Limits) -> list[str]:
    return [f"{name} {low:g} to {high:g}" for name, (low, high) in limits.items()]


def is_outside_limits(limits: Limits, name: str, values: Floats) -> NDArray[np.bool_]:
    low, high = limits[name]
    if name == "azimuth_deg":
        return (values - low + ANGLE_TOLERANCE_DEG) % 360 > high - low + 2 * ANGLE_TOLERANCE_DEG
    if tolerance := {
        "elevation_deg": ANGLE_TOLERANCE_DEG,
        "z": HEIGHT_TOLERANCE_M,
        "height_m": HEIGHT_TOLERANCE_M,
    }.get(name):
        return (values < low - tolerance) | (values > high + tolerance)
    return (values < low * (1 - RELATIVE_TOLERANCE)) | (values > high * (1 + RELATIVE_TOLERANCE))


def describe_limits(limits: Limits, name: str) -> str:
    return "the trained range, {:g} to {:g}".format(*limits[name])


def describe_parameter(limits: Limits, name: str, value: float, labels: Labels | None) -> str:
    """Return the message for an out-of-range `value`, which uses `labels` or the column name."""
    label, unit = (labels or {}).get(name, (name, ""))
    suffix = unit if unit in ("", "°") else f" {unit}"
    return f"{label} {value:.5g}{suffix} is outside {describe_limits(limits, name)}{suffix}"


def compute_scaled_distances(structure: Structure, sources: Sources, limit: float) -> Floats:
    """Return each source's distance to `structure` in m/kg^(1/3). A value over `limit` may be infinite."""
    scales, positions = np.cbrt(sources[0]), sources[1]
    box_offsets = np.maximum(np.maximum(structure.bounds[0] - positions, positions - structure.bounds[1]), 0)
    is_near = np.linalg.norm(box_offsets, axis=1) <= limit * scales
    distances = np.full(len(scales), np.inf)
    if is_near.any():
        distances[is_near] = structure.find_nearest(positions[is_near], limit * scales[is_near].max())[0]
    return distances / scales


def compute_min_scaled_distance(structure: Structure, sources: Sources) -> float:
    vertices = structure.vertices[:: 1 + len(structure.vertices) // 100]
    vertex_distances = np.min([np.linalg.norm(sources[1] - vertex, axis=1) for vertex in vertices], axis=0)
    upper_bound = 1.001 * float((vertex_distances / np.cbrt(sources[0])).min())
    return float(compute_scaled_distances(structure, sources, upper_bound).min())


@dataclass(frozen=True)
class TrainedRange:
    """`limits` of each of PARAMETERS, and the largest angle between a velocity and the line to the centre.

    `min_scaled_distance` is that of the case nearest to the structure, in m/kg^(1/3), or 0 if it is unknown.
    """

    limits: Limits
    off_aim_deg: float
    min_scaled_distance: float = 0.0

    @classmethod
    def from_sources(
        cls, sources: Sources, centre: Floats, design: dict[str, Any], structure: Structure | None = None
    ) -> Self:
        """Use each limit of the configured `design` that `sources` reach, and otherwise their extreme."""
        values = compute_parameters(sources, centre)
        configured = get_ring_limits(design) if is_ring_design(design) else {}
        limits = {
            name: compute_limits(values[name], configured.get(name), log_scale=name == "mass_kg")
            for name in PARAMETERS[:-1]
        }
        limits["azimuth_deg"] = _compute_azimuth_limits(values["azimuth_deg"], configured.get("azimuth_deg"))
        min_scaled_distance = 0.0 if structure is None else compute_min_scaled_distance(structure, sources)
        return cls(limits, float(values["off_aim_deg"].max()), min_scaled_distance)

    def is_outside(self, name: str, values: Floats) -> NDArray[np.bool_]:
        return is_outside_limits(self.limits, name, values)

    def find_close_sources(self, sources: Sources, structure: Structure | None) -> dict[int, float]:
        """Map the index of each source under `min_scaled_distance` to its scaled distance."""
        if structure is None or not self.min_scaled_distance:
            return {}
        limit = self.min_scaled_distance * (1 - RELATIVE_TOLERANCE)
        distances = compute_scaled_distances(structure, sources, limit)
        return {index: float(distances[index]) for index in np.flatnonzero(distances < limit).tolist()}

    def describe_ring_violations(
        self, sources: Sources, centre: Floats, structure: Structure | None, labels: Labels | None
    ) -> Messages:
        values = compute_parameters(sources, centre)
        messages: Messages = {}
        for name in PARAMETERS:
            for index in np.flatnonzero(self.is_outside(name, values[name])).tolist():
                text = describe_parameter(self.limits, name, values[name][index], labels)
                messages.setdefault(index, []).append(text)
        for index, distance in self.find_close_sources(sources, structure).items():
            messages.setdefault(index, []).append(
                f"the scaled distance to the structure is {distance:.3g} m/kg^(1/3), and the trained minimum "
                f"is {self.min_scaled_distance:.3g}"
            )
        return messages

    def describe_aim_violations(self, sources: Sources, centre: Floats) -> dict[int, str]:
        angles = compute_parameters(sources, centre)["off_aim_deg"]
        return {
            index: f"the velocity points {angles[index]:.0f} degrees away from the centre, and the trained "
            f"maximum is {self.off_aim_deg:.0f}"
            for index in np.flatnonzero(angles > self.off_aim_deg + AIM_TOLERANCE_DEG).tolist()
        }


def get_ring_limits(design: Mapping[str, Any]) -> Limits:
    """Return the ranges of a stored `scenarios` section, with `mass_factor` applied."""
    factors = {"mass_kg": design.get("mass_factor", 1.0)}
    return {
        name: (design[name][0] * factors.get(name, 1), design[name][1] * factors.get(name, 1))
        for name in PARAMETERS
    }


def is_ring_design(design: Mapping[str, Any]) -> bool:
    """Return whether the `scenarios` section samples its own distance and angle ranges."""
    return "distance_m" in design and not design.get("file") and not design.get("zones")


def compute_limits(
    values: Floats, configured: Sequence[float] | None, log_scale: bool = False
) -> tuple[float, float]:
    minimum, maximum = round(float(values.min()), 6), round(float(values.max()), 6)
    if configured is None:
        return minimum, maximum
    low, high = configured
    scaled = np.log([low, minimum, maximum, high]) if log_scale else np.array([low, minimum, maximum, high])
    max_gap = (scaled[3] - scaled[0]) * min(MAX_GAP_SPACINGS / len(np.unique(values.round(6))), 1 / 3)
    return (
        min(low, minimum) if scaled[1] - scaled[0] <= max_gap else minimum,
        max(high, maximum) if scaled[3] - scaled[2] <= max_gap else maximum,
    )


def _compute_azimuth_limits(azimuths: Floats, configured: Sequence[float] | None) -> tuple[float, float]:
    """Return the full circle, unless the largest gap is too large for uniformly distributed azimuths."""
    if configured is not None and configured[1] - configured[0] < 360:
        return compute_limits(configured[0] - 1e-6 + (azimuths - configured[0] + 1e-6) % 360, configured)
    ordered = np.unique(azimuths.round(6) % 360)
    gaps = np.diff(ordered, append=ordered[0] + 360)
    if gaps.max() <= 360 * min((np.log(len(ordered)) + MAX_GAP_SPACINGS) / len(ordered), 1 / 3):
        return 0.0, 360.0
    start = float(ordered[(gaps.argmax() + 1) % len(ordered)])
    return start, round(start + 360 - float(gaps.max()), 6)
