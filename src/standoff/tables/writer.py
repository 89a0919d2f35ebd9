"""CSV output, with exact round trips of numbers, and formula escaping."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from standoff.errors import StandoffError
from standoff.files import replace_atomically
from standoff.tables.cells import escape_formula
from standoff.unit_system import UnitSystem

BATCH_ROWS = 20_000
# Suffixes of other formats. Text written under one would mislead, or overwrite a dataset or a model.
_RESERVED_SUFFIX = re.compile(r"(?i)\.(xlsx?|ods|h5|hdf5|vtu|png|pdf|html|stl|obj|yaml)")
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')

Columns = Mapping[str, Any]


def write_table(
    path: str | os.PathLike[str],
    columns: Columns | Iterable[Columns],
    digits: int | None = None,
    units: UnitSystem = UnitSystem.SI,
) -> None:
    """Write a mapping of columns, or a stream of such chunks. Scalars are broadcast.

    NaN and None become empty cells. `digits` rounds floats to that many significant digits.
    `units` converts and renames the columns, which are given in SI.
    """
    path = Path(path)
    if _RESERVED_SUFFIX.fullmatch(path.suffix):
        raise StandoffError(f"{path}: tables are written as text. Name the file .csv or .tsv.")
    delimiter = b"\t" if path.suffix.lower() == ".tsv" else b","
    chunks: Iterable[Any] = [columns] if hasattr(columns, "items") else columns
    with replace_atomically(path) as temporary, temporary.open("wb") as file:
        names = None
        for chunk in map(units.convert_columns, chunks):
            if names is None:
                names = list(chunk)
                file.write(delimiter.join(map(_encode_cell, names)) + b"\n")
            arrays = np.broadcast_arrays(*(_convert_to_array(chunk[name]) for name in names))
            for start in range(0, len(arrays[0]), BATCH_ROWS):
                fragments = _encode_columns(
                    [array[start : start + BATCH_ROWS] for array in arrays], delimiter, digits
                )
                file.write(b"\n".join(map(delimiter.join, zip(*fragments, strict=True))) + b"\n")


def _convert_to_array(values: Any) -> NDArray[Any]:
    array = np.atleast_1d(values)
    # NumPy would turn the numbers in a mixed list into text.
    return (
        np.array(values, dtype=object)
        if isinstance(values, list | tuple) and array.dtype.kind == "U"
        else array
    )


def _encode_columns(
    arrays: list[NDArray[Any]], delimiter: bytes, digits: int | None
) -> Iterator[list[bytes]]:
    """Yield the encoded rows of each text column, and of each run of numeric columns of one dtype."""
    for dtype, run in groupby(arrays, key=lambda array: array.dtype):
        if dtype.kind in "biuf":
            block = np.column_stack(list(run))
            if not np.isinf(block).any():
                block = _round_significant(block, digits) if digits and dtype.kind == "f" else block
                # A JSON matrix is CSV between brackets, and orjson prints floats 20 times faster than Python.
                text = orjson.dumps(np.ascontiguousarray(block), option=orjson.OPT_SERIALIZE_NUMPY)[2:-2]
                text = text.replace(b"null", b"") if np.isnan(block).any() else text
                yield (
                    text.split(b"],[") if delimiter == b"," else text.replace(b",", delimiter).split(b"]\t[")
                )
                continue
            run = iter(block.T)
        for array in run:
            values = array.tolist()
            texts = {value: _encode_cell(value) for value in set(values) if isinstance(value, str)}
            yield [texts.get(value) or _encode_cell(value) for value in values]


def _encode_cell(value: Any) -> bytes:
    if isinstance(value, bool | np.bool_):
        return b"true" if value else b"false"
    if isinstance(value, int | float | np.number):
        return b"" if np.isnan(value) else str(value).encode()
    text = "" if value is None else escape_formula(str(value))
    return ('"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text).encode()


def _round_significant(values: NDArray[Any], digits: int) -> NDArray[np.float64]:
    values = values.astype(float)
    exponent = np.floor(np.log10(np.abs(values), where=np.abs(values) > 0, out=np.zeros_like(values)))
    # Powers of ten are exact up to 22. Whole digits are never rounded away.
    scale = (10.0 ** np.arange(23))[np.clip(digits - 1 - exponent, 0, 22).astype(int)]
    return np.rint(values * scale) / scale + 0.0
