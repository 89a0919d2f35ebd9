"""Mesh file readers. Each returns every cell of the file, or raises StandoffError."""

import re
from pathlib import Path

from standoff.reading import read_bytes

MAX_BYTES = 150_000_000

_ABAQUS_REFERENCE = rb'(?im)^\s*\*(?:INCLUDE|NODE|ELEMENT)\s*,.*?INPUT\s*=\s*"?([^",\r\n]+)'
_VTK_REFERENCE = rb"""<(?:DataSet|Piece)\b[^>]*\b(?:file|Source)=["']([^"']+)"""
_VTK_INDEX_SUFFIXES = {".vtm", ".pvtu", ".pvtp", ".pvts"}


def list_referenced_files(path: Path) -> list[Path]:
    """The existing files that the mesh file `path` includes, directly or not. They affect its geometry."""
    is_abaqus = path.suffix.lower() == ".inp"
    files = [path.resolve()]
    for file in files:
        if is_abaqus or file.suffix.lower() in _VTK_INDEX_SUFFIXES:
            data = read_bytes(file, MAX_BYTES)
            for name in re.findall(_ABAQUS_REFERENCE if is_abaqus else _VTK_REFERENCE, data):
                included = resolve_reference(name.decode(errors="surrogateescape").strip(), file, path)
                if included.is_file() and included not in files:
                    files.append(included)
    return files[1:]


def resolve_reference(name: str, parent: Path, root: Path) -> Path:
    """`name` relative to the including file `parent` or, if it is not there, to the main file `root`."""
    candidates = [file.parent / name.replace("\\", "/") for file in (parent, root)]
    return next(filter(Path.exists, candidates), candidates[0]).resolve()
