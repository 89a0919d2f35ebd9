"""From a mesh file to a solid. Errors raised here and in `formats` omit the path, which the caller adds."""

import gzip
import io
import logging
import zlib
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from manifold3d import Manifold

from standoff.config.structure import METRES_PER_UNIT, Part, StructureSettings
from standoff.errors import StandoffError
from standoff.geometry.cells import Surface, extract_surface, format_cell_counts
from standoff.geometry.formats import MAX_BYTES, abaqus, meshio_reader, polygons, stl, vtk_reader
from standoff.geometry.placement import GROUND_TOLERANCE_M
from standoff.geometry.primitives import CHORD_TOLERANCE_M, format_point
from standoff.geometry.repair import GroundPlane
from standoff.geometry.shells import build_solid, find_exterior_points
from standoff.reading import read_bytes

MAX_SIZE_WITHOUT_UNITS = 300.0
MAX_CRACK_WIDTH_M = 2e-3  # Covers coordinates rounded to millimetres.

_PARSERS = {".obj": polygons.parse_obj, ".off": polygons.parse_off, ".ply": polygons.parse_ply}


def load_mesh_solid(path: Path, part: Part, settings: StructureSettings, ground: bool) -> Manifold:
    """In metres, before the `rotate_deg` and `offset` of `part` and of `settings` are applied."""
    scale = METRES_PER_UNIT[part.units or "m"]
    data = read_bytes(path, MAX_BYTES)
    try:
        surface = _read_surface(path, data, CHORD_TOLERANCE_M / scale)
        if not len(surface.triangles):
            raise StandoffError(f"holds no faces. {_describe_cells(surface)}".strip())
        size = np.ptp(surface.triangles, axis=(0, 1)).max()
        if part.units is None and size > MAX_SIZE_WITHOUT_UNITS:
            key = "the part's `units`" if part in settings.parts else "`structure.units`"
            raise StandoffError(
                f"is {size:,.0f} units across, which looks like millimetres, not metres. "
                f"Set {key} to one of {', '.join(METRES_PER_UNIT)}."
            )
        plane = _locate_ground(surface, part, settings, scale) if ground else None
        solid = _enclose_surface(surface, scale, plane)
    except StandoffError as error:
        raise StandoffError(f"{path}: {error}") from None
    if vertex_count := surface.cell_counts["vertex"]:
        logging.getLogger(__name__).warning(f"{path}: {vertex_count:,} vertex cells have no area to load.")
    return solid.scale([scale] * 3)


def _read_surface(path: Path, data: bytes, chord_tolerance: float) -> Surface:
    suffix = path.suffix.lower()
    if suffix == ".gz":
        data, suffix = _decompress_gzip(data), Path(path.stem).suffix.lower()
    if suffix == ".stl":
        return Surface(stl.parse_stl(data), np.empty((0, 2, 3)), Counter())
    if suffix in _PARSERS:
        mesh = _PARSERS[suffix](data)
    elif suffix == ".inp":
        mesh = abaqus.parse_abaqus(data, path)
    else:
        read_file = vtk_reader.read_vtk if suffix in vtk_reader.SUFFIXES else meshio_reader.read_with_meshio
        with TemporaryDirectory() as directory:
            if path.suffix.lower() == ".gz":
                path = Path(directory, path.stem)
                path.write_bytes(data)
            mesh = read_file(path)
    return extract_surface(mesh, chord_tolerance)


def _decompress_gzip(data: bytes) -> bytes:
    try:
        data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise StandoffError(f"is not a readable gzip file ({error}).") from None
    if len(data) > MAX_BYTES:
        raise StandoffError(f"is over the limit of {MAX_BYTES / 1e6:,.0f} MB when decompressed.")
    return data


def _locate_ground(surface: Surface, part: Part, settings: StructureSettings, scale: float) -> GroundPlane:
    from scipy.spatial.transform import Rotation

    angles = [settings.rotate_deg, part.rotate_deg or (0, 0, 0)]
    structure_rotation, part_rotation = Rotation.from_euler("xyz", angles, degrees=True).as_matrix().round(15)
    normal = structure_rotation[2] @ part_rotation
    level = -(structure_rotation[2] @ (part.offset or (0, 0, 0)) + (settings.offset or (0, 0, 0))[2]) / scale
    heights = surface.triangles @ normal
    tolerance = GROUND_TOLERANCE_M / scale
    # A misplaced mesh is closed at its base, so that the placement check can advise an offset.
    if heights.max() <= level or (heights.min() > level + tolerance and not settings.raised):
        level = heights.min()
    return GroundPlane(normal, level, tolerance)


def _enclose_surface(surface: Surface, scale: float, ground: GroundPlane | None) -> Manifold:
    try:
        solid = build_solid(surface.triangles, MAX_CRACK_WIDTH_M / scale, ground)
        fractions = np.linspace(0, 1, 9)
        samples = (np.column_stack([fractions, 1 - fractions]) @ surface.segments).reshape(-1, 3)
        if ground is not None:
            samples = samples[samples @ ground.normal > ground.level + ground.tolerance]
        if len(exterior := find_exterior_points(solid, samples, CHORD_TOLERANCE_M / scale)):
            raise StandoffError(
                f"has line cells outside its solids, such as at ({format_point(exterior[0])}). "
                "Model beams and columns as solids, or remove them."
            )
    except StandoffError as error:
        raise StandoffError(f"{error} {_describe_cells(surface)}".strip()) from None
    return solid


def _describe_cells(surface: Surface) -> str:
    return f"Its cells: {format_cell_counts(surface.cell_counts)}." if surface.cell_counts else ""
