"""Rectangles of the surface whose load is the mean of pressure over their area."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from standoff.errors import StandoffError
from standoff.geometry.box_tree import Floats, Indices
from standoff.geometry.probes import OUTSIDE_TOLERANCE_M, Probes
from standoff.geometry.structure import Structure
from standoff.physics.limits import MAX_DISTANCE_M
from standoff.tables import TableLike, convert_to_table
from standoff.tables.quantities import Quantity, define_position, read_quantities

MAX_PANELS = 1000
POINTS_PER_METRE = 9  # of the diagonal
# Fibonacci lattices, as point count and generator. Every point has its own position along each edge, so an
# oblique front crosses them one at a time. A change here alters results: raise QUADRATURE_VERSION.
LATTICES = {34: 21, 55: 34, 89: 55, 144: 89, 233: 144}
QUADRATURE_VERSION = 1
EDGE_TOLERANCE_M = 0.02  # allows for coordinates rounded to centimetres
MIN_NORMAL_COSINE = 0.85  # A panel may follow a curved surface about 30 degrees from its centre.

_QUANTITIES = (
    *define_position("panel|centre|center"),
    Quantity("width", "(panel)?(width|w|b)", "m"),
    Quantity("height", "(panel)?(height|h)", "m"),
    *(
        Quantity(name, f"({kind})?capacity({kind})?", symbol, False, requires_unit=True, allows_empty=True)
        for name, kind, symbol in (
            ("capacity_kpa", "peak|pressure", "kPa"),
            ("capacity_pa_s", "impulse", "Pa s"),
        )
    ),
)


@dataclass(frozen=True, eq=False)
class Panels:
    """`sizes` is shaped (panel, [width, height]), and `capacities` (panel, [kPa, Pa s]) with NaN for none."""

    centres: Probes
    sizes: Floats
    capacities: Floats

    def __len__(self) -> int:
        return len(self.centres)

    @cached_property
    def edges(self) -> Floats:
        """The width and height vectors, shaped (panel, 2, xyz)."""
        return compute_tangents(self.centres.normals) * self.sizes[:, :, None]

    @property
    def corners(self) -> Floats:
        return compute_corners(self.centres.points, self.edges)

    @cached_property
    def point_counts(self) -> Indices:
        """The number of quadrature points of each panel. They have equal weights."""
        counts = np.array(list(LATTICES))
        required = POINTS_PER_METRE * np.linalg.norm(self.sizes, axis=1)
        return counts[np.minimum(np.searchsorted(counts, required), len(counts) - 1)]

    def locate_quadrature_points(self, structure: Structure) -> Probes:
        """Return each panel's points in turn, under the panel's name."""
        owners, fractions = self.list_quadrature_fractions()
        points, normals, _ = self.project_points(structure, owners, fractions)
        names = tuple(self.centres.names[owner] for owner in owners)
        return Probes(names, points.round(9) + 0.0, normals.round(12) + 0.0)

    def list_quadrature_fractions(self) -> tuple[Indices, Floats]:
        """Return each point's panel, and its offset from the centre as fractions of the two edges."""
        lattices = [
            (np.outer(range(count), [1, LATTICES[count]]) % count + 0.5) / count
            for count in self.point_counts
        ]
        return np.arange(len(self)).repeat(self.point_counts), np.vstack(lattices) - 0.5

    def project_points(
        self, structure: Structure, owners: Indices, fractions: Floats
    ) -> tuple[Floats, Floats, np.ndarray]:
        """Return the surface points behind those of the rectangles, their normals, and which exist."""
        limits = np.maximum(0.5 - EDGE_TOLERANCE_M / self.sizes[owners], 0.25)
        offsets = np.einsum("ne,nek->nk", fractions.clip(-limits, limits), self.edges[owners])
        normals, lateral_distances = self.centres.normals[owners], np.linalg.norm(offsets, axis=1)
        origins = self.centres.points[owners] + offsets + OUTSIDE_TOLERANCE_M * normals
        distances, faces = structure.cast_rays(
            origins, -normals, 2 * OUTSIDE_TOLERANCE_M + lateral_distances.max()
        )
        cosines = np.vecdot(structure.normals[faces], normals).clip(max=1)
        # A curved surface recedes from the panel's plane as its normal turns. A step does not turn it.
        max_distances = 2 * OUTSIDE_TOLERANCE_M + lateral_distances * np.sqrt(1 - cosines.clip(0) ** 2)
        exists = (distances <= max_distances) & (cosines > MIN_NORMAL_COSINE) & structure.loaded_faces[faces]
        return origins - np.where(exists, distances, 0)[:, None] * normals, structure.normals[faces], exists


def concatenate_probes(first: Probes, second: Probes) -> Probes:
    arrays = (
        np.vstack([getattr(first, key), getattr(second, key)]) for key in ("points", "normals", "coordinates")
    )
    return Probes(first.names + second.names, *arrays)


def compute_tangents(normals: Floats) -> Floats:
    """Return a horizontal unit vector (x on a roof or soffit) and one across it, shaped (point, 2, xyz)."""
    is_level = np.abs(normals[:, 2:]) > 0.999
    first = np.where(is_level, [1, 0, 0] - normals[:, :1] * normals, np.cross([0, 0, 1], normals))
    first /= np.linalg.norm(first, axis=1, keepdims=True)
    return np.stack([first, np.cross(normals, first)], axis=1)


def compute_corners(centres: Floats, edges: Floats) -> Floats:
    """Return the rectangles' corners in order around them, shaped (rectangle, 4, xyz)."""
    return centres[:, None] + np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) / 2 @ edges


def read_panels(source: TableLike, structure: Structure, ground: bool) -> Panels:
    """From a table with columns name, x, y, z, width, height and, optionally, capacity_kpa, capacity_pa_s."""
    table = convert_to_table(source)
    if not 0 < len(table) <= MAX_PANELS:
        raise StandoffError(f"{table.source}: has {len(table):,} panels. It must have 1 to {MAX_PANELS:,}.")
    values, columns = read_quantities(table, _QUANTITIES)
    name_column = table.find_column("name", "panel", "id") or table.resolve_column("name")[0]
    names = tuple(table.get_unique_texts(name_column))
    for column in set(table.names) - set(columns):
        if "capacit" in column.lower():
            raise StandoffError(
                f"{table.source}: column {column!r} is not read as a capacity. Name it capacity_kpa or "
                "capacity_pa_s, or in US units capacity_psi or capacity_psi_ms."
            )
    table.warn_unused_columns([name_column, *columns])

    def raise_for_invalid(is_invalid: np.ndarray, cause: str) -> None:
        if is_invalid.any():
            index, other_count = int(is_invalid.argmax()), int(is_invalid.sum()) - 1
            suffix = f" (and {other_count} more)" if other_count else ""
            raise table.create_cell_error(index, name_column, f"panel {names[index]!r}{suffix} {cause}")

    given, sizes, capacities = values[:, :3], values[:, 3:5], values[:, 5:] / [1e3, 1]
    raise_for_invalid((sizes <= 0).any(axis=1), "needs a positive width and height")
    raise_for_invalid((capacities <= 0).any(axis=1), "needs a positive capacity, or an empty cell for none")
    distances, points, normals = structure.find_nearest(given, OUTSIDE_TOLERANCE_M, ground)
    if (is_off := np.isinf(distances)).any():
        (distance,), (nearest,), _ = structure.find_nearest(given[is_off.argmax()], MAX_DISTANCE_M, ground)
        hint = ", ".join(f"{value:z.2f}" for value in nearest)
        hint = f" The nearest point, {distance:.3g} m away, is ({hint})" if np.isfinite(distance) else ""
        raise_for_invalid(is_off, f"is off the surface by over {OUTSIDE_TOLERANCE_M} m.{hint}".rstrip("."))
    faces = structure.cast_rays(points + 1e-4 * normals, -normals, 1e-3)[1]
    raise_for_invalid((faces >= 0) & ~structure.loaded_faces[faces], "is on a part with `loaded: false`")
    panels = Panels(Probes(names, points.round(9) + 0.0, normals.round(12) + 0.0, given), sizes, capacities)

    owners, fractions = panels.list_quadrature_fractions()
    grid = np.array(list(product(np.linspace(-0.5, 0.5, 9), repeat=2)))
    owners = np.r_[owners, np.arange(len(panels)).repeat(len(grid))]
    projected, _, exists = panels.project_points(
        structure, owners, np.vstack([fractions, *[grid] * len(panels)])
    )
    is_missing = ~exists | (ground & (projected[:, 2] < 0))
    if is_missing.any():
        first = np.flatnonzero(is_missing)[owners[is_missing].argmin()]
        position = ", ".join(f"{value:z.1f}" for value in projected[first])
        raise_for_invalid(
            np.isin(range(len(panels)), owners[is_missing]),
            f"overhangs an edge, or runs into another part or the ground, near ({position}). Its x, y, z is "
            "its centre, and its width is horizontal",
        )
    return panels
