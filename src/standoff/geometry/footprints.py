"""From GeoJSON footprints with heights to solids."""

import json
import logging
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from manifold3d import Manifold
from numpy.typing import NDArray
from shapely.geometry import shape

from standoff.config.structure import METRES_PER_UNIT, Part
from standoff.errors import StandoffError
from standoff.geometry.georeference import convert_to_site_coordinates
from standoff.geometry.placement import CONTACT_TOLERANCE_M
from standoff.geometry.primitives import build_prism, compute_union
from standoff.reading import read_utf8

MAX_BYTES = 50_000_000
MAX_POLYGONS, MAX_VERTICES = 2000, 100_000
MAX_HEIGHT_WITHOUT_UNITS = 300.0

# Property names in order of precedence, as `_normalize_key` gives them. Lengths may add `_m` or `_ft`.
HEIGHT_KEYS = ("height", "building_height", "measured_height", "measuredheight", "render_height")
BASE_KEYS = ("min_height", "building_min_height", "base_height", "render_min_height")
STOREY_KEYS = ("building_levels", "levels", "num_floors", "floors", "storeys", "stories")
BASE_STOREY_KEYS = ("building_min_level", "min_level", "min_floor")
# A comma before exactly three digits is ambiguous, and does not match.
_LENGTH = re.compile(r"([+-]?\d+(?:\.\d*|,(?!\d{3}\b)\d+)?)\s*(mm|cm|m|met(?:re|er)s?|ft|feet|')?")
_UNIT_ALIASES = {"feet": "ft", "'": "ft"} | dict.fromkeys(("metre", "metres", "meter", "meters"), "m")


@dataclass(frozen=True)
class Feature:
    """`identifiers` holds the values that select it: its name, its IDs and `feature_NUMBER`."""

    number: int
    name: str
    identifiers: frozenset[str]
    properties: dict[str, Any]
    geometry: Any

    def create_error(self, cause: str) -> StandoffError:
        return StandoffError(f"feature {self.number}{f' ({self.name!r})' if self.name else ''} {cause}.")


def load_footprint_solids(path: Path, part: Part) -> list[tuple[str, Manifold]]:
    """Return a prism in metres for each polygon, with its feature's name or an empty string."""
    data = read_utf8(path, MAX_BYTES)
    try:
        features, crs = _parse_features(data)
        footprints, skipped = [], []
        for feature in _select_features(features, part):
            if polygons := _read_polygons(feature, part):
                heights = _read_heights(feature, part)
                footprints += [(feature.name, polygon, heights) for polygon in polygons]
            else:
                skipped.append(feature.name or f"feature_{feature.number}")
        if not footprints:
            raise StandoffError("has no Polygon or MultiPolygon among the selected features.")
        names, outlines, extents = zip(*footprints, strict=True)
        vertex_count = shapely.get_num_coordinates(outlines).sum()
        if len(outlines) > MAX_POLYGONS or vertex_count > MAX_VERTICES:
            raise StandoffError(
                f"has {len(outlines):,} polygons with {vertex_count:,} vertices, over the limit of "
                f"{MAX_POLYGONS:,} and {MAX_VERTICES:,}. Clip it to the site, or select `features`."
            )
        site_outlines = convert_to_site_coordinates(np.array(outlines, object), part, crs)
    except StandoffError as error:
        raise StandoffError(f"{path}: {error}") from None
    if skipped:
        logging.getLogger(__name__).warning(
            f"{path}: features without a polygon are skipped ({len(skipped):,}, such as {skipped[0]!r})."
        )
    return list(zip(names, map(_extrude_polygon, _snap_neighbours(site_outlines), extents), strict=True))


def _snap_neighbours(polygons: NDArray[np.object_]) -> NDArray[np.object_]:
    """Close the cracks that rounded coordinates leave in party walls, whose faces would count as exposed."""
    tree, snapped = shapely.STRtree(polygons), polygons.copy()
    for index, polygon in enumerate(polygons):
        neighbours = np.setdiff1d(tree.query(polygon, "dwithin", CONTACT_TOLERANCE_M), [index])
        if len(neighbours):
            candidate = shapely.snap(
                polygon, shapely.GeometryCollection([*snapped[neighbours]]), CONTACT_TOLERANCE_M
            )
            snapped[index] = candidate if candidate.is_valid and candidate.area else polygon
    return snapped


def _extrude_polygon(polygon: shapely.Polygon, heights: tuple[float, float]) -> Manifold:
    solid = build_prism(polygon.exterior.coords, heights)
    holes = [build_prism(ring.coords, (heights[0] - 1, heights[1] + 1)) for ring in polygon.interiors]
    return solid - compute_union(holes) if holes else solid


def _normalize_key(key: str) -> str:
    return re.sub(r"[\W_]+", "_", key.casefold()).strip("_")


def _parse_features(data: bytes) -> tuple[list[Feature], str | None]:
    """Return the features, and the name in the `crs` member if there is one."""
    try:
        document = json.loads(data)
    except json.JSONDecodeError as error:
        raise StandoffError(
            f"line {error.lineno}, column {error.colno}: invalid JSON ({error.msg})."
        ) from None
    match document:
        case {"type": "FeatureCollection", "features": list(entries)}:
            pass
        case {"type": "Feature"}:
            entries = [document]
        case {"type": "Polygon" | "MultiPolygon" | "GeometryCollection"}:
            entries = [{"geometry": document}]
        case _:
            raise StandoffError("is not a GeoJSON FeatureCollection, Feature or polygon.")
    features = []
    for number, entry in enumerate(entries, 1):
        if not (
            isinstance(entry, dict)
            and "geometry" in entry
            and isinstance(entry.get("properties") or {}, dict)
        ):
            raise StandoffError(f"feature {number} needs a `geometry`, and an object as its `properties`.")
        properties = {
            _normalize_key(key): value
            for key, value in (entry.get("properties") or {}).items()
            if value is not None and str(value).strip()
        }
        labels = [properties.get("name"), entry.get("id"), properties.get("id")]
        names = [str(label).strip() for label in labels if label is not None]
        identifiers = frozenset([*names, f"feature_{number}"])
        features.append(Feature(number, next(iter(names), ""), identifiers, properties, entry["geometry"]))
    match document.get("crs"):
        case None:
            return features, None
        case {"properties": {"name": name} | {"code": name}} | name:
            return features, str(name)


def _select_features(features: list[Feature], part: Part) -> list[Feature]:
    included, excluded = set(part.features or ()), set(part.exclude_features or ())
    if unknown := (included | excluded).difference(*(feature.identifiers for feature in features)):
        names = ", ".join(feature.name or f"feature_{feature.number}" for feature in features[:12])
        raise StandoffError(f"has no feature {min(unknown)!r}. Its features include: {names}.")
    return [
        feature
        for feature in features
        if (not included or feature.identifiers & included) and not feature.identifiers & excluded
    ]


def _iterate_members(geometry: shapely.Geometry) -> Iterator[shapely.Geometry]:
    if hasattr(geometry, "geoms"):
        for member in geometry.geoms:
            yield from _iterate_members(member)
    elif not geometry.is_empty:
        yield geometry


def _read_polygons(feature: Feature, part: Part) -> list[shapely.Polygon]:
    if feature.geometry is None:
        return []
    try:
        members = list(_iterate_members(shapely.force_2d(shape(feature.geometry))))
    except (shapely.errors.ShapelyError, ValueError, TypeError, LookupError, AttributeError) as error:
        raise feature.create_error(f"has an invalid geometry ({error})") from None
    has_line = any(isinstance(member, shapely.LineString) for member in members)
    if has_line and _find_length(feature, _list_height_keys(part), part) is not None:
        raise feature.create_error(
            "is a line with a height. Draw a wall as a polygon with its thickness, or list the feature "
            "under `exclude_features`"
        )
    polygons = [member for member in members if isinstance(member, shapely.Polygon)]
    for polygon in polygons:
        if not polygon.is_valid:
            reason, _, position = shapely.is_valid_reason(polygon).rstrip("]").partition("[")
            cause = "crosses itself" if "intersection" in reason else f"is invalid ({reason.lower()})"
            raise feature.create_error(f"{cause} at ({position.replace(' ', ', ')})")
    return polygons


def _list_height_keys(part: Part) -> tuple[str, ...]:
    return (_normalize_key(part.height_property),) if part.height_property else HEIGHT_KEYS


def _read_heights(feature: Feature, part: Part) -> tuple[float, float]:
    """Return the heights of the base and the top above the ground, in metres."""
    top = _find_length(feature, _list_height_keys(part), part)
    # Surveys mark an unknown height as 0 or -1.
    if top is None or top <= 0:
        top = _find_storey_length(feature, STOREY_KEYS, part) or part.default_height
    if top is None:
        raise feature.create_error(
            f"has no positive {part.height_property or 'height'!r} among its properties "
            f"({', '.join(list(feature.properties)[:12]) or 'none'}). Give the part a `height_property`, a "
            "`storey_height` or a `default_height`"
        )
    base = _find_length(feature, BASE_KEYS, part)
    if base is None:
        base = _find_storey_length(feature, BASE_STOREY_KEYS, part) or 0.0
    if not base < top:
        raise feature.create_error(
            f"has its base at {base:g} m and its top at {top:g} m. Both are heights above the ground"
        )
    return round(base, 6), round(top, 6)


def _parse_number(feature: Feature, key: str) -> tuple[float, str | None]:
    value = feature.properties[key]
    if type(value) in (int, float) and math.isfinite(value):
        return value, None
    if not (match := _LENGTH.fullmatch(str(value).strip().lower())):
        raise feature.create_error(
            f"has {key} {value!r}, but needs a number such as 12.5, '12.5 m' or '41 ft'"
        )
    return float(match[1].replace(",", ".")), _UNIT_ALIASES.get(match[2], match[2])


def _find_length(feature: Feature, keys: tuple[str, ...], part: Part) -> float | None:
    """Return the first of `keys` in metres. The value's unit overrides the key's, and that the part's."""
    for key in (key + suffix for key in keys for suffix in ("", "_m", "_ft")):
        if key in feature.properties:
            value, unit = _parse_number(feature, key)
            suffix = key.rpartition("_")[2]
            unit = unit or (suffix if suffix in METRES_PER_UNIT else part.units)
            if unit is None and value > MAX_HEIGHT_WITHOUT_UNITS:
                raise feature.create_error(
                    f"has {key} {value:g}, which may not be metres. Set the part's `units`"
                )
            return value * METRES_PER_UNIT[unit or "m"]
    return None


def _find_storey_length(feature: Feature, keys: tuple[str, ...], part: Part) -> float | None:
    key = next((key for key in keys if key in feature.properties), None)
    if key is None or (storey_count := _parse_number(feature, key)[0]) <= 0:
        return None
    if part.storey_height is None:
        raise feature.create_error(
            f"gives {key} instead of a height. Give the part a `storey_height` in metres"
        )
    return storey_count * part.storey_height
