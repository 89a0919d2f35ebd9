"""Readers of a structural model's mesh, which keep the labels that a deck refers to."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from standoff.errors import StandoffError, emit_warning
from standoff.export import DeckFormat
from standoff.export.decks.faces import ElementBlock, Faces, extract_faces
from standoff.geometry.cells import validate_face_count
from standoff.geometry.formats import MAX_BYTES, abaqus, resolve_reference
from standoff.reading import read_bytes, read_utf8

LS_DYNA_SUFFIXES = (".k", ".key", ".dyn")
# LS-DYNA keywords that move, renumber or generate nodes and faces in ways that are not read.
_UNSUPPORTED_KEYWORD = re.compile(
    r"INCLUDE_(?!PATH)|NODE_TRANSFORM|PART_(MOVE|DUPLICATE)|ELEMENT_(T?SHELL|SOLID)_"
)
_SHELL_KEYWORD = re.compile(r"ELEMENT_SHELL(_THICKNESS)?(_BETA|_MCID)?(_OFFSET)?")


class _Card(NamedTuple):
    text: str
    location: str


def read_mesh_faces(path: Path, metres_per_unit: float, deck_format: DeckFormat) -> Faces:
    """Read an Abaqus, CalculiX or LS-DYNA mesh, and validate that `deck_format` can refer to its faces."""
    suffix, uses_elements = path.suffix.lower(), deck_format in (DeckFormat.CALCULIX, DeckFormat.ABAQUS)
    suffixes = (".inp",) if uses_elements else (*LS_DYNA_SUFFIXES, ".inp")
    if suffix not in suffixes:
        raise StandoffError(
            f"{path}: a {deck_format} deck refers to the model's own labels, so --mesh must be its keyword "
            f"file ({', '.join(suffixes)})."
        )
    data = read_bytes(path, MAX_BYTES)
    try:
        parts = abaqus.parse_parts(data, path) if suffix == ".inp" else [_parse_ls_dyna(path)]
        mesh = abaqus.merge_parts(parts)
        labels = [
            [f"{part.instance}.{label}" if part.instance else str(label) for label in block_labels]
            for part in parts
            for block_labels in part.element_labels
        ]
        blocks = [
            ElementBlock(cell_type, block_labels, np.array(cells))
            for (cell_type, cells), block_labels in zip(mesh.blocks, labels, strict=True)
            if cells and cell_type not in ("polyline", "vertex")
        ]
        if not blocks:
            raise StandoffError("has no shell or solid elements.")
        if not np.isfinite(mesh.points).all():
            raise StandoffError("has a coordinate that is not a finite number.")
        node_labels = np.array([label for part in parts for label in part.nodes])
        if not uses_elements and len(np.unique(node_labels)) < len(node_labels):
            raise StandoffError(f"repeats node labels among its parts, which {deck_format} cannot refer to.")
        faces = extract_faces(metres_per_unit * mesh.points, node_labels, blocks)
        if not uses_elements and faces.is_quadratic.any():
            raise StandoffError(f"has quadratic elements. A {deck_format} deck loads linear ones only.")
    except StandoffError as error:
        raise StandoffError(f"{path}: {error}") from None
    if line_count := sum(len(cells) for cell_type, cells in mesh.blocks if cell_type == "polyline"):
        emit_warning(f"{path}: its {line_count:,} beam and truss elements have no faces, and get no load.")
    return faces


def _parse_ls_dyna(path: Path) -> abaqus.Part:
    part = abaqus.Part()
    elements: dict[str, dict[int, list[int]]] = defaultdict(dict)
    for keyword, field_width, cards in _iterate_keywords([path], [path.parent], 8):
        remaining = iter(cards)
        try:
            for card in remaining:
                if keyword == "NODE":
                    widths = [field_width, *[max(field_width, 16)] * 3]
                    node_label, *position = (_split_card(card, widths) + ["0"] * 3)[:4]
                    part.nodes[int(node_label)] = [_parse_fortran_number(text) for text in position]
                elif card.text.strip():
                    label, nodes = _parse_element(keyword, card, remaining, field_width)
                    elements[_get_cell_type(keyword, nodes)][label] = nodes
        except ValueError as error:
            raise StandoffError(f"*{keyword} at {card.location}: {error}.") from None
        validate_face_count(sum(map(len, elements.values())))
    part.blocks = [(cell_type, list(cells.values())) for cell_type, cells in elements.items()]
    part.element_labels = [list(cells) for cells in elements.values()]
    return part


def _iterate_keywords(
    include_stack: list[Path], directories: list[Path], field_width: int
) -> Iterator[tuple[str, int, list[_Card]]]:
    """Yield each keyword of nodes or elements, the width of its integer fields, and its cards."""
    path = include_stack[-1]
    blocks: list[list[_Card]] = [[]]
    for number, line in enumerate(read_utf8(path, MAX_BYTES).decode().splitlines(), 1):
        if line.startswith("*"):
            blocks.append([])
        if not line.startswith("$"):
            blocks[-1].append(_Card(line, f"line {number} of {path.name}"))
    for header, *cards in blocks[1:]:
        keyword, options = re.findall(r"\*(\w*)(.*)", header.text.upper().replace(" ", "\t"))[0]
        options = "".join(options.split())
        if keyword == "END":
            return
        if keyword == "KEYWORD":
            field_width = 20 if "LONG=Y" in options else 10 if "I10=Y" in options else field_width
        elif keyword in ("INCLUDE", "INCLUDE_PATH", "INCLUDE_PATH_RELATIVE"):
            text = "\n".join(card.text.strip() for card in cards).replace(" +\n", "")
            for name in filter(None, text.splitlines()):
                candidates = [resolve_reference(name, path, directory / "_") for directory in directories]
                included = next(filter(Path.exists, candidates), candidates[0])
                if keyword != "INCLUDE":
                    directories.append(included)
                elif included in include_stack:
                    raise StandoffError(f"*INCLUDE at {header.location}: {name} includes itself.")
                else:
                    yield from _iterate_keywords([*include_stack, included], directories, field_width)
        elif keyword in ("NODE", "ELEMENT_SOLID", "ELEMENT_TSHELL", "ELEMENT_BEAM") or (
            _SHELL_KEYWORD.fullmatch(keyword)
        ):
            cards = [card for card in cards if card.text.strip() or keyword != "NODE"]
            yield keyword, {"+": 20, "%": 10, "-": 8}.get(options[:1], field_width), cards
        elif _UNSUPPORTED_KEYWORD.match(keyword):
            raise StandoffError(
                f"*{keyword} at {header.location}: not supported. Export the mesh with plain *NODE and "
                "*ELEMENT keywords, in global coordinates."
            )


def _parse_element(
    keyword: str, card: _Card, remaining: Iterator[_Card], width: int
) -> tuple[int, list[int]]:
    """Return the element's label and its nodes, and consume its further cards."""

    def parse_integers(source: _Card, count: int) -> list[int]:
        return [int(text) for text in _split_card(source, [width] * count)] + [0] * count

    label, _, *nodes = parse_integers(card, 4 if keyword == "ELEMENT_BEAM" else 10)
    if keyword == "ELEMENT_SOLID" and not any(nodes):
        nodes = parse_integers(next(remaining, card._replace(text="")), 10)
    elif options := _SHELL_KEYWORD.fullmatch(keyword):
        for _ in range(bool(options[1] or options[2]) + bool(options[3])):
            next(remaining, None)
    nodes = list(filter(None, nodes))
    if keyword == "ELEMENT_BEAM":
        return label, nodes
    if len(nodes) not in ((3, 4) if keyword.startswith("ELEMENT_SHELL") else (4, 8)):
        raise ValueError(f"element {label} has {len(nodes)} nodes, but only linear elements are read")
    if not keyword.startswith("ELEMENT_SHELL") and len(set(nodes)) == 4:
        return label, list(dict.fromkeys(nodes))
    return label, nodes


def _get_cell_type(keyword: str, nodes: list[int]) -> str:
    if keyword.startswith("ELEMENT_SHELL"):
        return "triangle" if len(nodes) == 3 else "quad"
    return "polyline" if keyword == "ELEMENT_BEAM" else "tetra" if len(nodes) == 4 else "hexahedron"


def _split_card(card: _Card, widths: list[int]) -> list[str]:
    """Split at commas, or else into fixed columns. An empty field is zero."""
    columns = (card.text[start:end] for start, end in pairwise(accumulate(widths, initial=0)))
    fields = card.text.split(",")[: len(widths)] if "," in card.text else columns
    return [field.strip() or "0" for field in fields]


def _parse_fortran_number(text: str) -> float:
    """Also accepts 1.5D3 and 1.5-3."""
    try:
        return float(text)
    except ValueError:
        return float(re.sub(r"(?i)(?<=[\d.])(d|(?=[-+]))", "e", text))
