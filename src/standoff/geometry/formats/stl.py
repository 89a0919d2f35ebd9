"""STL, ASCII and binary. meshio misreads blank lines and files with several solids."""

import re

import numpy as np

from standoff.errors import StandoffError
from standoff.geometry.box_tree import Floats
from standoff.geometry.cells import validate_face_count
from standoff.geometry.formats.polygons import parse_coordinates

_HEADER_BYTES = 84
_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attributes", "<u2")])


def parse_stl(data: bytes) -> Floats:
    """Triangles shaped (face, corner, xyz)."""
    is_binary = b"\0" in data[:1000]  # Binary files may begin with "solid" too.
    triangles = _parse_binary(data) if is_binary else _parse_ascii(data.lower())
    if not np.isfinite(triangles).all():
        raise StandoffError("has a coordinate that is not a finite number.")
    return triangles


def _parse_binary(data: bytes) -> Floats:
    face_count = int.from_bytes(data[80:_HEADER_BYTES], "little")
    if len(data) < _HEADER_BYTES + face_count * _FACET.itemsize:
        raise StandoffError("is truncated, or is neither a binary STL nor UTF-8 text.")
    validate_face_count(face_count)
    if len(data) >= _HEADER_BYTES + (face_count + 1) * _FACET.itemsize:
        raise StandoffError(f"holds more than the {face_count:,} faces that its header states.")
    return np.frombuffer(data, _FACET, face_count, _HEADER_BYTES)["corners"].astype(float)


def _parse_ascii(text: bytes) -> Floats:
    validate_face_count(text.count(b"endloop"))
    corners = re.findall(rb"\svertex\s+(\S+\s+\S+\s+\S+)(?=\s+(?:vertex|endloop))", text)
    if len(corners) != 3 * len(re.findall(rb"outer\s+loop", text)):
        raise StandoffError("is truncated, or has a facet without three vertices of x, y and z.")
    return parse_coordinates(b" ".join(corners).split()).reshape(-1, 3, 3)
