"""Zones: lines and polygons in plan that hold the sources. Their sampling, and their clearance."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from standoff.errors import StandoffError
from standoff.geometry import Structure
from standoff.scenarios.scenario import Floats, convert_from_polar, convert_to_polar

if TYPE_CHECKING:
    import shapely

# The least distance from a zone to any part, in m/kg^(1/3). Nearer sources are contact bursts.
MIN_SCALED_CLEARANCE = 0.2
MAX_CORNER_COUNT = 16
NEAREST_EDGE_FRACTIONS = (0.5, 0.25, 0.75)


@dataclass(frozen=True, eq=False)
class Zone:
    """`limits` has the (low, high) of mass_kg, z and speed_m_s. Sources move towards `centre`."""

    name: str
    vertices: Floats
    is_polygon: bool
    limits: dict[str, tuple[float, float]]
    centre: NDArray[np.floating]

    @cached_property
    def geometry(self) -> "shapely.Geometry":
        import shapely

        return shapely.Polygon(self.vertices) if self.is_polygon else shapely.LineString(self.vertices)

    @property
    def outline(self) -> "shapely.LineString":
        """The line, or the polygon's perimeter from its first vertex."""
        return self.geometry.exterior if self.is_polygon else self.geometry

    def locate_on_outline(self, distances_m: ArrayLike) -> Floats:
        import shapely

        return shapely.get_coordinates(shapely.line_interpolate_point(self.outline, distances_m))

    def place_sources(
        self, plan: ArrayLike, mass_kg: Any, z: Any, speed_m_s: Any
    ) -> tuple[Floats, Floats, Floats]:
        """Return the masses, positions and velocities of sources at `plan` positions. Shapes broadcast."""
        masses, heights, speeds, x, y = np.broadcast_arrays(mass_kg, z, speed_m_s, *np.transpose(plan))
        positions = np.column_stack([x, y, heights]).round(9) + 0.0
        polar = convert_to_polar(positions, np.zeros_like(positions), self.centre)
        _, velocities = convert_from_polar(
            polar.distance_m, speeds, polar.elevation_deg, polar.azimuth_deg, self.centre
        )
        return masses.astype(float).round(9), positions, velocities


def build_zones[T: Zone](design: Mapping[str, Any], centre: ArrayLike, zone_class: type[T]) -> list[T]:
    """Return the zones of a `scenarios` section in its JSON form, with `mass_factor` applied."""
    zones = []
    for entry in design.get("zones") or ():
        low, high = (round(design["mass_factor"] * mass, 9) for mass in entry["mass_kg"] or design["mass_kg"])
        limits = {"mass_kg": (low, high), "z": tuple(entry["z"]), "speed_m_s": tuple(entry["speed_m_s"])}
        vertices = np.array(entry["line"] or entry["polygon"], float)
        zones.append(zone_class(entry["name"], vertices, not entry["line"], limits, np.array(centre, float)))
    return zones


def validate_clearance(zone: Zone, structure: Structure) -> None:
    """Raise StandoffError if the zone's largest mass can come within MIN_SCALED_CLEARANCE of any part."""
    import shapely

    from standoff.geometry.plan_view import project_triangles

    mass, (low, high) = zone.limits["mass_kg"][1], zone.limits["z"]
    clearance = MIN_SCALED_CLEARANCE * float(np.cbrt(mass))
    shapes, faces = project_triangles(structure.triangles, low - clearance, high + clearance)
    distances = shapely.distance(shapes, zone.geometry)
    if distances.min(initial=math.inf) < clearance:
        nearest = distances.argmin()
        x, y = shapely.get_coordinates(shapely.shortest_line(zone.geometry, shapes[nearest]))[0]
        part = f"part {structure.get_part_names(faces[nearest])!r}" if structure.parts else "the structure"
        relation = f"comes within {distances[nearest]:.2g} m of" if distances[nearest] else "touches"
        raise StandoffError(
            f"scenarios.zones: zone {zone.name!r} {relation} {part} at ({x:g}, {y:g}). Contact bursts are "
            f"not modelled, so {mass:g} kg needs a clearance of {math.ceil(100 * clearance) / 100:g} m."
        )
    if structure.contains_points([*zone.vertices[0], low]):
        raise StandoffError(f"scenarios.zones: zone {zone.name!r} lies inside the structure.")


def sample_zones(
    zones: list[Zone], structure: Structure | None, count: int, seed: int
) -> tuple[Floats, Floats, Floats]:
    """Return masses, positions and velocities, from each zone in turn. A higher `count` only appends."""
    import shapely

    from standoff.geometry.plan_view import build_footprint

    target = (
        shapely.Point(zones[0].centre[:2])
        if structure is None
        else build_footprint(structure.triangles[structure.loaded_faces])
    )
    corner_count = max(min(len(np.unique(zone.vertices, axis=0)), MAX_CORNER_COUNT) for zone in zones)
    if count < (min_count := len(zones) * (corner_count + 1)):
        raise StandoffError(
            f"scenarios.count is {count}, but the zones' corners and nearest points need {min_count}."
        )
    count_per_zone = math.ceil(count / len(zones))
    samples = [_sample_zone(zone, target, count_per_zone, seed) for zone in zones]
    rows = np.stack([np.column_stack(sample) for sample in samples], axis=1).reshape(-1, 7)[:count]
    return rows[:, 0], rows[:, 1:4], rows[:, 4:]


def _sample_zone(zone: Zone, target: "shapely.Geometry", count: int, seed: int) -> tuple[Floats, ...]:
    """Return the extreme positions at the largest mass and speed, the opposite limits, then Sobol points."""
    from scipy.stats import qmc

    extremes = _list_extreme_positions(zone, target)
    points = qmc.Sobol(5, rng=seed).random_base2(math.ceil(math.log2(count)))
    plan = np.vstack([extremes, extremes[0], _map_to_plan(zone, points[:, 0], points[:, 2])])
    fractions = np.vstack([np.tile([1, 0, 1], (len(extremes), 1)), [0, 1, 0], points[:, [1, 3, 4]]])
    low, high = np.transpose([zone.limits[name] for name in ("mass_kg", "z", "speed_m_s")])
    rows = _drop_duplicates(np.column_stack([plan, low + fractions * (high - low)]).round(6))[:count]
    return zone.place_sources(rows[:, :2], *rows[:, 2:].T)


def _list_extreme_positions(zone: Zone, target: "shapely.Geometry") -> Floats:
    """Return the position nearest to `target`, the corners, and points along the nearest edge."""
    import shapely

    nearest = shapely.get_coordinates(shapely.shortest_line(zone.outline, target))[0]
    vertices, positions = shapely.get_coordinates(zone.outline), [nearest]
    # Of a zone with many vertices, take those farthest from the positions so far.
    for _ in range(min(len(vertices), MAX_CORNER_COUNT)):
        gaps = np.linalg.norm(vertices[:, None] - positions, axis=2).min(axis=1)
        positions.append(vertices[gaps.round(6).argmax()])
    starts, ends = vertices[:-1], vertices[1:]
    edge_distances = shapely.distance(shapely.linestrings(np.stack([starts, ends], axis=1)), target)
    midpoint_distances = shapely.distance(shapely.points((starts + ends) / 2), target)
    edge = np.lexsort((midpoint_distances.round(6), edge_distances.round(6)))[0]
    positions += [
        starts[edge] + fraction * (ends[edge] - starts[edge]) for fraction in NEAREST_EDGE_FRACTIONS
    ]
    return np.array(positions)


def _map_to_plan(zone: Zone, u: Floats, v: Floats) -> Floats:
    """Map the unit square uniformly onto a polygon's area, or `u` onto a line's length."""
    import shapely

    if not zone.is_polygon:
        return zone.locate_on_outline(u * zone.outline.length)
    triangles = shapely.get_parts(shapely.constrained_delaunay_triangles(zone.geometry).normalize())
    areas = shapely.area(triangles)
    totals = np.cumsum(areas)
    index = np.searchsorted(totals, u * totals[-1])
    depth = np.sqrt(np.clip((totals[index] - u * totals[-1]) / areas[index], 0, 1))[:, None]
    a, b, c, _ = shapely.get_coordinates(triangles).reshape(-1, 4, 2)[index].transpose(1, 0, 2)
    return a + depth * (b - a + v[:, None] * (c - b))


def _drop_duplicates(rows: Floats) -> Floats:
    return rows[np.sort(np.unique(rows + 0.0, axis=0, return_index=True)[1])]
