"""Abaqus and CalculiX input files. meshio ignores instances and keeps only the last *NODE block."""

import re
from codecs import BOM_UTF8
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from standoff.errors import StandoffError
from standoff.geometry.box_tree import Floats
from standoff.geometry.cells import CellMesh, raise_for_unsupported_cells, validate_face_count
from standoff.geometry.formats import MAX_BYTES, resolve_reference
from standoff.reading import read_bytes

_SOLID_TYPES = {4: "tetra", 5: "pyramid", 6: "wedge", 8: "hexahedron"}
_SOLID_TYPES |= {10: "tetra10", 15: "wedge15", 20: "hexahedron20", 27: "hexahedron27"}
_SHELL_TYPES = {3: "triangle", 4: "quad", 6: "triangle6", 8: "quad8", 9: "quad9"}
# Element name patterns, whose group is the node count, with the cell type for each count.
_ELEMENT_FAMILIES = {
    r"(?:D?C3D|COH3D|SC|CSS)(\d+)": _SOLID_TYPES,
    r"(?:D?S|STRI|M3D|SFM3D|R3D|CPS|CPE|CAX)(\d)": _SHELL_TYPES,
}
_LINE_ELEMENT = re.compile(r"B[23]\d|PIPE[23]|(T|RB|CONN|FRAME)[23]D|(SPRING|DASHPOT)[A2]")
_POINT_ELEMENT = re.compile(r"MASS|ROTARYI|HEATCAP|(SPRING|DASHPOT)1|DCOUP")
_MESH_GENERATORS = {"NGEN", "NFILL", "NCOPY", "NMAP", "ELGEN", "ELCOPY", "IMPORT"}


@dataclass
class _Keyword:
    name: str
    parameters: dict[str, str]
    location: str
    lines: list[str] = field(default_factory=list)

    def parse_rows(self) -> list[list[float]]:
        """An empty field is zero."""
        rows = (line.lower().replace("d", "e").rstrip(", \t").split(",") for line in self.lines)
        return [[float(value.strip() or 0) for value in row] for row in rows]


@dataclass
class Part:
    """A scope of node labels: a part, an instance or the model itself.

    `element_labels` has a list for each of `blocks`. `instance` is an instance's name, or empty.
    """

    nodes: dict[int, list[float]] = field(default_factory=dict)
    blocks: list[tuple[str, list]] = field(default_factory=list)
    element_labels: list[list[int]] = field(default_factory=list)
    placement: list[list[float]] = field(default_factory=list)
    instance: str = ""


def parse_abaqus(data: bytes, path: Path) -> CellMesh:
    return merge_parts(parse_parts(data, path))


def parse_parts(data: bytes, path: Path) -> list[Part]:
    """Return the model's own scope, then each instance or, if there is none, each part."""
    model = scope = Part()
    parts: dict[str, Part] = {}
    instances: list[Part] = []
    instanced_names = set()
    unsupported: Counter[str] = Counter()
    keywords = [_Keyword("", {}, "")]
    _append_keywords(keywords, data, [path])
    for keyword in keywords:
        name, parameters = keyword.name, keyword.parameters
        try:
            if name == "PART":
                scope = parts[parameters["NAME"]] = Part()
            elif name == "INSTANCE":
                instanced_names.add(parameters["PART"])
                part = parts[parameters["PART"]]
                scope = Part(dict(part.nodes), [*part.blocks], [*part.element_labels], keyword.parse_rows())
                scope.instance = parameters.get("NAME", "")
                instances.append(scope)
                if scope.placement[1:] and len(scope.placement[1]) != 7:
                    raise ValueError("the rotation needs two points and an angle")
            elif name in ("ENDPART", "ENDINSTANCE"):
                scope = model
            elif name in _MESH_GENERATORS or (name == "SYSTEM" and keyword.lines):
                raise ValueError("not supported; export explicit nodes and elements in global coordinates")
            elif name == "NODE":
                if parameters.get("SYSTEM", "R") != "R":
                    raise ValueError("only rectangular coordinates are supported")
                scope.nodes |= {int(row[0]): [*row[1:], 0, 0, 0][:3] for row in keyword.parse_rows()}
            elif name == "ELEMENT":
                if block := _parse_elements(parameters["TYPE"], keyword.lines):
                    scope.blocks.append(block[:2])
                    scope.element_labels.append(block[2])
                else:
                    unsupported[parameters["TYPE"]] += sum(line[-1] != "," for line in keyword.lines) or 1
        except (KeyError, ValueError) as error:
            cause = f"{error} is not defined" if isinstance(error, KeyError) else error
            raise StandoffError(f"*{name} at {keyword.location}: {cause}.") from None
    raise_for_unsupported_cells(unsupported)
    for name, part in parts.items():
        if instances and part.blocks and name not in instanced_names:
            count = sum(len(cells) for _, cells in part.blocks)
            raise StandoffError(f"part {name} has {count:,} elements but no instance. Instance or remove it.")
    return [model, *(instances or parts.values())]


def _append_keywords(keywords: list[_Keyword], data: bytes, include_stack: list[Path]) -> None:
    """Splices in the files named by INPUT parameters."""
    path = include_stack[-1]
    lines = enumerate(map(bytes.strip, data.removeprefix(BOM_UTF8).splitlines()), 1)
    for line_number, raw_line in lines:
        line = raw_line.decode(errors="surrogateescape")
        if not line.startswith("*"):
            keywords[-1].lines += [line] if line else []
        elif not line.startswith("**"):
            name, *fields = line[1:].split(",")
            pairs = (text.partition("=") for text in fields)
            options = {key.strip().upper(): value.strip().strip('"') for key, _, value in pairs}
            parameters = {key: value.upper() for key, value in options.items()}
            keyword = _Keyword(
                "".join(name.upper().split()), parameters, f"line {line_number} of {path.name}"
            )
            if keyword.name != "INCLUDE":
                keywords.append(keyword)
            input_name = options.get("INPUT")
            if input_name and keyword.name in ("INCLUDE", "NODE", "ELEMENT"):
                included = resolve_reference(input_name, path, include_stack[0])
                if included in include_stack:
                    raise StandoffError(
                        f"*{keyword.name} at {keyword.location}: {input_name} includes itself."
                    )
                _append_keywords(keywords, read_bytes(included, MAX_BYTES), [*include_stack, included])


def _parse_elements(element_type: str, lines: list[str]) -> tuple[str, list, list[int]] | None:
    """The cell type, each cell's node labels, and the labels of solids and shells; None if unsupported."""
    for pattern, cell_types in _ELEMENT_FAMILIES.items():
        if (match := re.match(pattern, element_type)) and (node_count := int(match[1])) in cell_types:
            labels = np.array(" ".join(lines).replace(",", " ").split(), dtype=int)
            if len(labels) % (node_count + 1):
                raise ValueError(f"expected {node_count} nodes for each {element_type} element")
            table = labels.reshape(-1, node_count + 1)
            return cell_types[node_count], table[:, 1:].tolist(), table[:, 0].tolist()
    for cell_type, regex in ("polyline", _LINE_ELEMENT), ("vertex", _POINT_ELEMENT):
        if regex.match(element_type):
            # A beam may list an orientation node last. A connector may name another instance's node.
            node_count = 3 if re.match(r"(B|PIPE)[23]2|T[23]D3", element_type) else 2
            rows = [line.replace(",", " ").split()[1 : 1 + node_count] for line in lines]
            if row_labels := [label for row in rows for label in row]:
                if all(map(str.isdigit, row_labels)):
                    return cell_type, [[*map(int, row)] for row in rows], []
                return (cell_type, [], []) if cell_type == "vertex" else None
    return None


def merge_parts(parts: list[Part]) -> CellMesh:
    validate_face_count(sum(len(cells) for part in parts for _, cells in part.blocks))
    points, blocks, node_count = [], [], 0
    for part in parts:
        indices = {label: index for index, label in enumerate(part.nodes, node_count)}
        try:
            for cell_type, cells in part.blocks:
                blocks.append((cell_type, [[indices[label] for label in cell] for cell in cells]))
        except KeyError as error:
            raise StandoffError(f"has an element with node {error}, which is not defined.") from None
        points.append(_transform_nodes(np.reshape([*part.nodes.values()], (-1, 3)), part.placement))
        node_count += len(indices)
    return CellMesh(np.concatenate(points), blocks)


def _transform_nodes(points: Floats, placement: list[list[float]]) -> Floats:
    """An instance is translated, then rotated about the axis through two points."""
    if placement:
        points = points + np.array([*placement[0], 0, 0][:3])
    if placement[1:] and placement[1][6]:
        start, end = np.reshape(placement[1][:6], (2, 3))
        axis = (end - start) / np.linalg.norm(end - start)
        rotation = Rotation.from_rotvec(axis * placement[1][6], degrees=True).as_matrix().round(15)
        points = (points - start) @ rotation.T + start
    return points
