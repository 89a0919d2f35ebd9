"""From a GeoJSON file's coordinates to metres from the site's origin. Errors omit the path."""

from typing import TYPE_CHECKING

import numpy as np
import shapely
from numpy.typing import NDArray

from standoff.config.structure import METRES_PER_UNIT, Part
from standoff.errors import StandoffError
from standoff.geometry.box_tree import Floats
from standoff.physics.limits import MAX_DISTANCE_M

if TYPE_CHECKING:
    from pyproj import CRS

# A footprint this small is at most 5.5 km across in degrees, but 5 cm in metres.
MAX_FOOTPRINT_DEGREES = 0.05
# A grid with less scale error, such as UTM, is kept, so that coordinates read from it match the site's.
MAX_GRID_SCALE_ERROR = 0.002


def convert_to_site_coordinates(
    polygons: NDArray[np.object_], part: Part, file_crs: str | None
) -> NDArray[np.object_]:
    """Return `polygons` in true metres from `part.origin`. `part.crs` overrides `file_crs`."""
    bounds = shapely.bounds(polygons)
    centre = np.median((bounds[:, :2] + bounds[:, 2:]) / 2, axis=0)
    is_degrees = np.median((bounds[:, 2:] - bounds[:, :2]).max(axis=1)) < MAX_FOOTPRINT_DEGREES
    crs_name = part.crs or file_crs or ("OGC:CRS84" if is_degrees else None)
    points, scale = shapely.get_coordinates(polygons), METRES_PER_UNIT[part.units or "m"]
    is_distant = np.abs(centre).max() * scale > MAX_DISTANCE_M / 2
    if crs_name is None and is_distant and part.units is None:
        raise StandoffError(
            f"lies at ({centre[0]:.0f}, {centre[1]:.0f}) and names no coordinate system, so its scale is "
            "unknown. Give the part its `crs`, such as EPSG:32633, or `units` if the coordinates are true "
            f"lengths, and `origin: [{centre[0]:.0f}, {centre[1]:.0f}]`."
        )
    if part.origin is None and (crs_name or is_distant):
        digits, axes = (6, "longitude, latitude") if is_degrees else (0, "easting, northing")
        raise StandoffError(
            f"is in map coordinates ({axes}). Give the part the point that becomes (0, 0) on the site, such "
            f"as the centre of its footprints, `origin: [{centre[0]:.{digits}f}, {centre[1]:.{digits}f}]`."
        )
    origin = np.array(part.origin or (0, 0))
    if crs_name is None:
        points = ((points - origin) * scale).round(6)
    else:
        crs = _parse_crs(crs_name)
        if crs.is_geographic != is_degrees:
            raise StandoffError(
                f"its coordinates are {'not ' * (not is_degrees)}degrees, unlike {crs.name}. Correct "
                "its `crs` member, or give the part the right `crs`."
            )
        if crs.is_projected and crs.axis_info[0].unit_conversion_factor != 1 and part.units is None:
            raise StandoffError(f"{crs.name} is not in metres. Give the unit of the heights as `units`.")
        points = _project_points(points, origin, crs)
    return shapely.set_coordinates(polygons.copy(), points + 0.0)


def _parse_crs(name: str) -> "CRS":
    import pyproj

    try:
        crs = pyproj.CRS.from_user_input(name).to_2d()
        if crs.is_geographic or crs.is_projected:
            return crs
    except pyproj.exceptions.CRSError:
        pass
    raise StandoffError(f"{name!r} is not a map coordinate system. Give the part a `crs` such as EPSG:32633.")


def _project_points(points: Floats, origin: Floats, crs: "CRS") -> Floats:
    from pyproj import Transformer
    from pyproj.crs import ProjectedCRS
    from pyproj.crs.coordinate_operation import AzimuthalEquidistantConversion

    to_geodetic = Transformer.from_crs(crs, crs.geodetic_crs, always_xy=True)
    longitude, latitude = to_geodetic.transform(*origin)
    if not abs(latitude) <= 90:
        raise StandoffError(f"the part's `origin` is outside {crs.name}. Its order is east, then north.")
    conversion = AzimuthalEquidistantConversion(latitude, longitude)
    to_site = Transformer.from_crs(
        crs, ProjectedCRS(conversion, geodetic_crs=crs.geodetic_crs), always_xy=True
    )
    site_points = np.column_stack(to_site.transform(*points.T))
    if not np.linalg.norm(site_points, axis=1).min() < MAX_DISTANCE_M / 2:
        raise StandoffError(
            f"every footprint is over {MAX_DISTANCE_M / 2000:g} km from the part's `origin`. Give it in the "
            f"file's coordinates and order, as in [{points[0, 0]:.10g}, {points[0, 1]:.10g}]."
        )
    if crs.is_projected:
        metres_per_unit = crs.axis_info[0].unit_conversion_factor
        # The columns are the true displacements of one grid unit along each axis.
        jacobian = np.array(to_site.transform(*(origin + np.eye(2)).T)) / metres_per_unit
        if (
            np.abs(np.linalg.svdvals(jacobian) - 1).max() < MAX_GRID_SCALE_ERROR
            and np.linalg.det(jacobian) > 0
        ):
            return ((points - origin) * metres_per_unit).round(6)
    # The last digits of a projection differ between machines, and case identities hash micrometres.
    return site_points.round(4)
