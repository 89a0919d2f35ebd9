"""OBJ, OFF and PLY. Polygons stay whole: trimesh would split a concave one into an overlapping fan."""

import io
import re
from codecs import BOM_UTF8
from collections import Counter

import numpy as np

from standoff.errors import StandoffError
from standoff.geometry.box_tree import Floats
from standoff.geometry.cells import CellMesh, raise_for_unsupported_cells, validate_face_count

_OBJ_CELLS = {b"f": ("polygon", 3), b"l": ("polyline", 2), b"p": ("vertex", 1)}  # Type, minimum node count.


def parse_coordinates(tokens: list[bytes]) -> Floats:
    try:
        # Some exporters write decimal commas. These formats never group thousands.
        return np.array([float(token.replace(b",", b".")) for token in tokens]).reshape(-1, 3)
    except ValueError as error:
        raise StandoffError(f"has a coordinate that is not a number ({error}).") from None


def _group_by_dimension(cells: list[list[int]]) -> list[tuple[str, list]]:
    return [
        (cell_type, [cell for cell in cells if min(len(cell), 3) == node_count])
        for cell_type, node_count in _OBJ_CELLS.values()
    ]


def parse_obj(data: bytes) -> CellMesh:
    validate_face_count(data.count(b"\nf "))
    tokens: list[bytes] = []
    blocks: dict[str, list] = {cell_type: [] for cell_type, _ in _OBJ_CELLS.values()}
    free_form: Counter[str] = Counter()
    lines = re.sub(rb"\\\r?\n", b" ", data.removeprefix(BOM_UTF8)).splitlines()
    for line_number, line in enumerate(lines, 1):
        keyword, *values = line.partition(b"#")[0].split() or [b""]
        try:
            if keyword == b"v":
                x, y, z, *_ = values
                tokens += (x, y, z)
            elif keyword in _OBJ_CELLS:
                cell_type, min_node_count = _OBJ_CELLS[keyword]
                if len(values) < min_node_count:
                    raise ValueError
                indices = (int(value.partition(b"/")[0]) for value in values)
                blocks[cell_type].append(
                    [index + (len(tokens) // 3 if index < 0 else -1) for index in indices]
                )
            elif keyword in (b"surf", b"curv"):
                free_form[f"{keyword.decode()} (free-form)"] += 1
        except ValueError:
            raise StandoffError(f"line {line_number} has too few numbers, or an invalid index.") from None
    raise_for_unsupported_cells(free_form)
    return CellMesh(parse_coordinates(tokens), list(blocks.items()))


def parse_off(data: bytes) -> CellMesh:
    """Colours and normals after a vertex or a face are ignored."""
    text = re.sub(rb"#.*", b"", data.removeprefix(BOM_UTF8))
    rows = [row for line in re.sub(rb"\A\s*(ST)?C?N?OFF", b"", text).splitlines() if (row := line.split())]
    try:
        vertex_count, face_count = map(int, rows[0][:2])
        validate_face_count(face_count)
        if len(rows) != 1 + vertex_count + face_count:
            raise ValueError(f"expected {vertex_count + face_count} data lines, found {len(rows) - 1}")
        tokens = [row[axis] for row in rows[1 : 1 + vertex_count] for axis in range(3)]
        cells = [[int(row[1 + index]) for index in range(int(row[0]))] for row in rows[1 + vertex_count :]]
    except (ValueError, IndexError) as error:
        raise StandoffError(f"is not a readable ASCII OFF mesh ({error}).") from None
    return CellMesh(parse_coordinates(tokens), _group_by_dimension(cells))


def parse_ply(data: bytes) -> CellMesh:
    from plyfile import PlyData, PlyParseError

    header, separator, body = data.removeprefix(BOM_UTF8).partition(b"end_header")
    for face_count in re.findall(rb"element\s+face\s+(\d+)", header):
        validate_face_count(int(face_count))
    header = re.sub(rb"(?m)^(comment|obj_info)\b.*\n", b"", header)  # May hold non-ASCII text.
    header, body = re.sub(rb"[ \t]+(?=[\r\n])", b"", header), body.lstrip(b" \t")  # Trailing spaces.
    widened_count = 0
    if b"ascii" in header:  # Single precision would round survey coordinates to half a metre.
        header, widened_count = re.subn(rb"float(?:32)?(?= +[xyz]\s)", b"double", header)
        body = re.sub(rb"\n\s*\n", b"\n", body)
    blocks: list[tuple[str, list]] = []
    try:
        stream = io.BytesIO(header + separator + body)
        ply = PlyData.read(stream)
        if not ply.text and stream.read().strip():
            raise ValueError("it holds more data than its header states")
        if ply.text and len(body.strip().splitlines()) > sum(element.count for element in ply):
            raise ValueError("it holds more lines than its header states")
        points = np.column_stack([ply["vertex"][axis] for axis in "xyz"]).astype(float)
        for element in ply:
            names = [name for name in ("vertex_indices", "vertex_index") if name in element]
            if element.name == "face" and names:
                blocks += _group_by_dimension([cell.tolist() for cell in element[names[0]]])
            elif element.name == "tristrips" and names:
                strips = (s for cell in element[names[0]] for s in np.split(cell, np.flatnonzero(cell < 0)))
                blocks.append(("strip", [nodes for strip in strips if (nodes := strip[strip >= 0].tolist())]))
            elif element.name == "edge":
                blocks.append(("line", np.column_stack([element["vertex1"], element["vertex2"]]).tolist()))
            elif element.name not in ("vertex", "material", "camera"):
                blocks.append((f"PLY {element.name}", [[0]] * element.count))
    except (PlyParseError, ValueError, KeyError, OverflowError, MemoryError) as error:
        raise StandoffError(f"is not a readable PLY mesh ({error}).") from None
    if widened_count and len(points):
        declared = points.astype(np.float32).astype(float)
        if np.abs(declared - points).max() <= 1e-5 * np.ptp(points, axis=0).max():
            return CellMesh(declared, blocks)
    return CellMesh(points, blocks)
