"""The scenario type, its Cartesian and polar coordinates, and its validation."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from standoff.errors import StandoffError
from standoff.geometry import Structure
from standoff.physics.limits import MASS_KG, MAX_DISTANCE_M, MAX_SPEED_M_S
from standoff.physics.materials import MATERIALS

Floats = NDArray[np.float64]
Vector = tuple[float, float, float]


@dataclass(frozen=True)
class Scenario:
    """A charge of TNT-equivalent mass. At z = 0 over ground it is a hemispherical surface burst."""

    name: str
    mass_kg: float
    position: Vector
    velocity: Vector = (0.0, 0.0, 0.0)


class Polar(NamedTuple):
    """Coordinates about a centre. `off_aim_deg` is the angle between the velocity and the line to it."""

    distance_m: Floats
    speed_m_s: Floats
    elevation_deg: Floats
    azimuth_deg: Floats
    off_aim_deg: Floats


def pack_scenarios(scenarios: Sequence[Scenario]) -> tuple[Floats, Floats, Floats]:
    """Return masses (n,), positions (n, 3) and velocities (n, 3)."""
    rows = np.array([(s.mass_kg, *s.position, *s.velocity) for s in scenarios], dtype=float).reshape(-1, 7)
    return rows[:, 0], rows[:, 1:4], rows[:, 4:]


def unpack_scenarios(
    masses: ArrayLike, positions: ArrayLike, velocities: ArrayLike, names: Sequence[str] | None = None
) -> list[Scenario]:
    """The inverse of `pack_scenarios`. Shapes broadcast. Unnamed scenarios are s1, s2 and so on."""
    arrays = np.broadcast_arrays(np.asarray(masses, dtype=float)[..., None], positions, velocities)
    mass, position, velocity = ((array.reshape(-1, 3) + 0.0).tolist() for array in arrays)
    labels = [f"s{number}" for number in range(1, len(mass) + 1)] if names is None else names
    rows = zip(labels, mass, position, velocity, strict=True)
    return [Scenario(str(name), q[0], tuple(x), tuple(v)) for name, q, x, v in rows]


def convert_from_polar(
    distance_m: ArrayLike,
    speed_m_s: ArrayLike,
    elevation_deg: ArrayLike,
    azimuth_deg: ArrayLike,
    centre: ArrayLike = (0.0, 0.0, 0.0),
) -> tuple[Floats, Floats]:
    """Return positions, and velocities aimed at the centre. Shapes broadcast.

    Azimuth runs from +x towards +y. A source at z = 0 moves horizontally, wherever the centre is.
    """
    distance, speed, elevation, azimuth = np.broadcast_arrays(
        distance_m, speed_m_s, np.radians(elevation_deg), np.radians(azimuth_deg)
    )
    # Case identities hash these values. Round away the last bits, which depend on the platform's sine.
    offsets = distance[..., None] * _compute_direction(elevation, azimuth)
    positions = (np.asarray(centre) + offsets).round(9) + 0.0
    heading = -_compute_direction(np.where(positions[..., 2] == 0, 0.0, elevation), azimuth)
    return positions, (speed[..., None] * heading).round(9) + 0.0


def convert_to_polar(
    positions: ArrayLike, velocities: ArrayLike, centre: ArrayLike = (0.0, 0.0, 0.0)
) -> Polar:
    """The inverse of `convert_from_polar`, with azimuths from 0 to 360."""
    x, y, z = np.moveaxis(np.subtract(positions, centre), -1, 0)
    elevation, azimuth = np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)
    heading = -_compute_direction(np.where(np.asarray(positions)[..., 2] == 0, 0.0, elevation), azimuth)
    velocity = np.asarray(velocities, dtype=float)
    speed = np.linalg.norm(velocity, axis=-1)
    off_aim = np.arctan2(
        np.linalg.norm(np.cross(velocity, heading), axis=-1), (velocity * heading).sum(axis=-1)
    )
    return Polar(
        np.sqrt(x * x + y * y + z * z),
        speed,
        np.degrees(elevation),
        np.degrees(azimuth).round(12) % 360,
        np.where(speed > 0, np.degrees(off_aim), 0.0),
    )


def _compute_direction(elevation: Floats, azimuth: Floats) -> Floats:
    return np.stack(
        [np.cos(elevation) * np.cos(azimuth), np.cos(elevation) * np.sin(azimuth), np.sin(elevation)], axis=-1
    )


def validate_scenarios(
    scenarios: Sequence[Scenario],
    structure: Structure | None = None,
    ground: bool = False,
    source: object = "",
) -> None:
    """Raise if a scenario is unphysical or outside the limits. `source` prefixes the message."""
    masses, positions, velocities = pack_scenarios(scenarios)

    def reject_scenarios(is_invalid: NDArray[np.bool_], cause: str) -> None:
        if is_invalid.any():
            scenario, other_count = scenarios[int(is_invalid.argmax())], int(is_invalid.sum()) - 1
            position = ", ".join(f"{value:g}" for value in scenario.position)
            raise StandoffError(
                f"{source}{': ' if source else ''}scenario {scenario.name!r} "
                f"({scenario.mass_kg:g} kg at {position}): "
                f"{cause}.{f' The same applies to {other_count} more.' if other_count else ''}"
            )

    reject_scenarios(~(masses > 0), "mass_kg must be positive")
    reject_scenarios(
        (masses < MASS_KG[0]) | (masses > MASS_KG[1]),
        f"mass_kg must be from {MASS_KG[0]:g} to {MASS_KG[1]:g}",
    )
    reject_scenarios(
        ~(np.abs(positions).max(axis=1) <= MAX_DISTANCE_M), f"over {MAX_DISTANCE_M:,.0f} m from the origin"
    )
    reject_scenarios(
        ~(np.linalg.norm(velocities, axis=1) <= MAX_SPEED_M_S), f"faster than {MAX_SPEED_M_S:,.0f} m/s"
    )
    if ground:
        reject_scenarios(positions[:, 2] < 0, "the source is under the ground (z = 0)")
    if structure is not None and scenarios:
        reject_scenarios(structure.contains_points(positions), "the source is inside the structure")
        radii = MATERIALS["tnt"].compute_charge_radius(1.0) * np.cbrt(masses)
        distances = structure.find_nearest(positions, float(radii.max()))[0]
        reject_scenarios(
            distances < radii,
            "the charge is partly inside the structure, and contact bursts are not modelled",
        )
