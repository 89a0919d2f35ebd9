"""Gmsh, Nastran and the other formats that meshio reads, with checks for what it would skip."""

import io
import re
from collections import Counter
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

from standoff.errors import StandoffError
from standoff.geometry.cells import CellMesh, raise_for_unsupported_cells, validate_face_count

_DATA_LOSS_WARNING = re.compile(
    r"Skipping(?! some time)|skipping|Ignoring|cannot handle|not closed|not supported"
)
# Cards that affect geometry: elements, includes, replication, superelements and a default coordinate system.
_NASTRAN_CARD = re.compile(
    r"(?m)^ {0,7}(C[A-Z][A-Z0-9]{1,6}\*?|INCLUDE|=|BEGIN|GRDSET(?= *,[^,]*, *[1-9]| {10,17}[1-9]))"
)
# These cards begin with C, but have no geometry.
_NASTRAN_NON_ELEMENT = re.compile(r"CORD|CEND|CON[MV]|CMASS|CREEP")


def read_with_meshio(path: Path) -> CellMesh:
    import meshio

    formats = meshio.extension_to_filetypes.get(path.suffix.lower())
    if not formats:
        raise StandoffError("is not a supported mesh format. Export the structure as STL or OBJ.")
    deck, element_count = _prepare_nastran_deck(path) if "nastran" in formats else (None, 0)
    if "tecplot" in formats and (count := len(re.findall(rb"(?im)^\s*ZONE\b", path.read_bytes()))) > 1:
        raise StandoffError(f"has {count} Tecplot zones, but only one can be read. Export it as VTU or STL.")
    stderr = io.StringIO()
    try:
        with redirect_stdout(io.StringIO()), redirect_stderr(stderr):
            mesh = meshio.read(deck, "nastran") if deck else meshio.read(path)
    except (Exception, SystemExit) as error:  # meshio's readers raise many types, and some exit.
        cause = "invalid content" if isinstance(error, SystemExit) else f"{type(error).__name__}: {error}"
        raise StandoffError(f"is not a readable {path.suffix} mesh ({cause}).") from None
    if _DATA_LOSS_WARNING.search(warnings := " ".join(stderr.getvalue().split())):
        raise StandoffError(f"can be read only in part ({warnings}). Export it as VTU or STL.")
    if (skipped_count := element_count - sum(map(len, mesh.cells))) > 0:
        raise StandoffError(f"has {skipped_count:,} element cards that are misaligned or follow ENDDATA.")
    if "nastran:ref" in mesh.point_data and mesh.point_data["nastran:ref"].any():
        raise StandoffError("has GRID points in local coordinate systems. Export them in the basic system.")
    validate_face_count(sum(len(block) for block in mesh.cells if block.dim > 1))
    blocks = [
        (block.type, [*map(list, block.data)] if isinstance(block.data, list) else block.data.tolist())
        for block in mesh.cells
    ]
    return CellMesh(mesh.points, blocks)


def _prepare_nastran_deck(path: Path) -> tuple[io.StringIO, int]:
    """Return the deck in the only layout that meshio reads in full, and its element count."""
    from meshio.nastran._nastran import nastran_to_meshio_type

    text = path.read_text("latin-1").upper().expandtabs(8)
    bulk_data = re.split(r"(?m)^\s*BEGIN +BULK.*|\Z", text, maxsplit=1)[1]
    if not re.search(r"(?m)^ENDDATA", bulk_data):
        raise StandoffError("is truncated, or lacks BEGIN BULK or ENDDATA.")
    cards = Counter(card for card in _NASTRAN_CARD.findall(bulk_data) if not _NASTRAN_NON_ELEMENT.match(card))
    raise_for_unsupported_cells(
        Counter({card: count for card, count in cards.items() if card not in nastran_to_meshio_type})
    )
    # An unmarked continuation needs a leading + in free format, and a full-width line in fixed format.
    lines = filter(str.strip, re.sub(r"(?m)^ *,", "+,", bulk_data).split("\n"))
    padded = "".join(f"{line if ',' in line else line.ljust(80)}\n" for line in lines)
    return io.StringIO(f"BEGIN BULK\n{padded}"), cards.total()
