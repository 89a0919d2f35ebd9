"""The points at which loads are evaluated."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from standoff.errors import StandoffError
from standoff.geometry.box_tree import Floats
from standoff.geometry.structure import Structure
from standoff.physics.limits import MAX_DISTANCE_M, MAX_PROBES
from standoff.tables import TableLike, convert_to_table
from standoff.tables.quantities import POSITION, read_quantities

if TYPE_CHECKING:
    from standoff.config import Config

# A point this close to the surface is on it. The second allows for coordinates rounded to centimetres.
OUTSIDE_TOLERANCE_M = 0.05
INSIDE_TOLERANCE_M = 0.02


@dataclass(frozen=True, eq=False)
class Probes:
    """`points` lie exactly on the surface with outward normals, or elsewhere with zero normals.

    `input_points` holds the user's own coordinates, if a point was moved onto the surface.
    """

    names: tuple[str, ...]
    points: Floats
    normals: Floats
    input_points: Floats | None = None

    def __repr__(self) -> str:
        return f"<Probes: {len(self):,} ({', '.join(self.names[:3])}{', ...' * (len(self) > 3)})>"

    def __len__(self) -> int:
        return len(self.names)

    @property
    def coordinates(self) -> Floats:
        """The x, y and z to print in outputs."""
        return self.points if self.input_points is None else self.input_points

    def to_columns(self) -> dict[str, ArrayLike]:
        """As a table that `read_probes` reads back."""
        values = np.hstack([self.coordinates, self.normals]).T
        return {"name": self.names, **dict(zip(("x", "y", "z", "nx", "ny", "nz"), values, strict=True))}


def build_probes(config: Config, structure: Structure | None) -> Probes:
    if config.probes.file:
        return read_probes(config.probes.file, structure, config.ground)
    if structure is not None:
        return sample_surface_probes(structure, config.probes.count, config.ground)
    radius = 0.4 * config.scenarios.distance_m[0]
    return _build_free_field_probes(config.probes.count, config.scenarios.centre or (0, 0, 0), radius)


def sample_surface_probes(
    structure: Structure, count: int, ground: bool = True, loaded_only: bool = True
) -> Probes:
    """Evenly spread over the surface that is open to the air, clear of edges, and the same every time."""
    if count == 0:
        return Probes((), np.empty((0, 3)), np.empty((0, 3)))
    from standoff.geometry.surface_sampling import sample_surface

    return Probes(_generate_names(count), *sample_surface(structure, count, ground, loaded_only))


def read_probes(source: TableLike, structure: Structure | None, ground: bool) -> Probes:
    """From a table with columns x, y, z and, optionally, name."""
    table = convert_to_table(source)
    if len(table) > MAX_PROBES:
        raise StandoffError(f"{table.source}: has {len(table):,} probes, over the limit of {MAX_PROBES:,}.")
    points, position_columns = read_quantities(table, POSITION)
    name_column = table.find_column("name", "probe", "gauge", "id")
    names = table.get_unique_texts(name_column) if name_column else _generate_names(len(table))
    table.warn_unused_columns([name_column, *position_columns, "nx", "ny", "nz"])
    return locate_probes(names, points, structure, ground, f"{table.source}: ")


def locate_probes(
    names: Sequence[str], points: ArrayLike, structure: Structure | None, ground: bool, prefix: str = ""
) -> Probes:
    """Give points on the surface its normal. Raises for a point inside the structure or under the ground."""
    given = np.array(points, dtype=float).reshape(-1, 3)

    def raise_for_invalid(invalid: np.ndarray, cause: str) -> None:
        if invalid.any():
            first, other_count = int(invalid.argmax()), int(invalid.sum()) - 1
            position = ", ".join(f"{value:g}" for value in given[first])
            suffix = f", and so are {other_count} more" if other_count else ""
            raise StandoffError(f"{prefix}probe {names[first]!r} at ({position}) is {cause}{suffix}.")

    raise_for_invalid(
        np.abs(given).max(axis=1) > MAX_DISTANCE_M, f"over {MAX_DISTANCE_M:,.0f} m from the origin"
    )
    positions, normals = given.copy(), np.zeros_like(given)
    if ground:
        raise_for_invalid(given[:, 2] < -1e-3, "under the ground (z = 0)")
        positions[:, 2] = np.maximum(positions[:, 2], 0)
    if structure is not None:
        inside = structure.contains_points(positions)
        # On a small structure, a few centimetres are a real stand-off.
        tolerance = min(OUTSIDE_TOLERANCE_M, 0.02 * float(np.ptp(structure.bounds, axis=0).max()))
        distances, closest, normals = structure.find_nearest(positions, tolerance, ground)
        # Near the mid-plane of a thin wall, either side could be meant.
        ambiguous = ~structure.contains_points(positions + 2 * (positions - closest))
        raise_for_invalid(inside & ((distances > INSIDE_TOLERANCE_M) | ambiguous), "inside the structure")
        positions = closest
    return Probes(tuple(names), positions.round(9) + 0.0, normals.round(12) + 0.0, given)


def _generate_names(count: int) -> tuple[str, ...]:
    return tuple(f"p{number}" for number in range(1, count + 1))


def _build_free_field_probes(count: int, centre: Sequence[float], radius: float) -> Probes:
    """With no surface to cover, fill the upper half of a ball around the centre."""
    from scipy.stats import qmc

    volume, height, azimuth_fraction = qmc.Halton(3, scramble=False).fast_forward(1).random(count).T
    horizontal, azimuth = np.sqrt(1 - height**2), 2 * np.pi * azimuth_fraction
    directions = np.column_stack([horizontal * np.cos(azimuth), horizontal * np.sin(azimuth), height])
    points = (np.asarray(centre) + radius * np.cbrt(volume)[:, None] * directions).round(3)
    return Probes(_generate_names(count), points, np.zeros_like(points))
