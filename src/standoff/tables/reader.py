"""Reading a table from a CSV, TSV or xlsx file."""

import os
import re
from collections.abc import Iterable, Mapping
from functools import partial
from itertools import batched, chain, islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from standoff.errors import StandoffError
from standoff.reading import read_utf8
from standoff.tables.cells import format_cell, unescape_formula
from standoff.tables.delimited import (
    clean_cells,
    count_lines,
    detect_delimiter,
    iterate_rows,
    parse_with_pandas,
)
from standoff.tables.layout import SAMPLE_ROWS, Row, find_header, reject_summary_row
from standoff.tables.table import Column, Table

MAX_BYTES = 100_000_000
MAX_ROWS = 1_000_000
MAX_COLUMNS = 1_000
MAX_CELLS = 20_000_000
MIN_PANDAS_BYTES = 2_000_000  # Below this size, the csv module finishes before pandas is imported.

TableLike = Table | str | os.PathLike[str] | Mapping[str, Any]


def convert_to_table(source: TableLike) -> Table:
    """Convert a path, a DataFrame or a mapping of columns to a Table."""
    if isinstance(source, Table):
        return source
    if isinstance(source, str | os.PathLike):
        return read_table(source)
    if not hasattr(source, "items"):
        raise StandoffError(
            f"Expected a path, a DataFrame or a mapping of columns, not {type(source).__name__}."
        )
    return Table.from_columns(source)


def read_table(path: str | os.PathLike[str]) -> Table:
    path = Path(path)
    if path.suffix.lower() in (".xls", ".xlsb", ".ods", ".numbers"):
        raise StandoffError(f"{path}: {path.suffix} files are not supported. Save it as xlsx or CSV.")
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        from standoff.tables.workbook import iterate_workbook_rows

        data, delimiter, rows = b"", "", iterate_workbook_rows(path, MAX_BYTES)
    else:
        data = read_utf8(path, MAX_BYTES)
        directive = re.match(rb'"?sep=([ -~\t])"?(?=[\r\n])', data)  # Excel's way to state the delimiter.
        data = data[directive.end() :] if directive else data
        delimiter = directive[1].decode() if directive else detect_delimiter(data)
        rows = iterate_rows(str(path), data, delimiter)

    sample = list(islice(rows, SAMPLE_ROWS))
    if not sample:
        raise StandoffError(f"{path}: is empty.")
    header_index = find_header(sample)
    if header_index is None:
        raise StandoffError(f"{path}, row {sample[0][0]}: has numbers, but no header row above them.")
    header, body_sample = sample[header_index], sample[header_index + 1 :]
    names = [" ".join(unescape_formula(format_cell(cell)).split()) for cell in header[1]]
    if any(names[MAX_COLUMNS:]):
        raise StandoffError(f"{path}: has more than {MAX_COLUMNS:,} columns, which is the limit.")
    if not body_sample:
        raise StandoffError(f"{path}: has a header (row {header[0]}) but no rows under it.")

    body = None
    if len(data) >= MIN_PANDAS_BYTES:
        line_count = count_lines(data)
        _validate_size(path, line_count - SAMPLE_ROWS, len(names))
        body = parse_with_pandas(data, delimiter, header, body_sample, line_count)
    row_numbers, columns, last_row = body or _collect_rows(
        path, chain(body_sample, rows), len(names), delimiter
    )
    _validate_size(path, len(row_numbers), len(names))

    indices = [index for index, name in enumerate(names) if name or not _is_blank_or_index(columns[index])]
    table = Table(
        [names[index] or f"column {index + 1}" for index in indices],
        [columns[index] for index in indices],
        row_numbers,
        str(path),
        "," if delimiter and len(names) == 1 else delimiter,  # One column is no evidence of decimal commas.
        [" ".join(filter(None, map(format_cell, cells))) for _, cells in sample[:header_index]],
    )
    reject_summary_row(table, [last_row[index] for index in indices])
    return table


def _validate_size(path: Path, row_count: int, width: int) -> None:
    if row_count > MAX_ROWS or row_count * width > MAX_CELLS:
        raise StandoffError(
            f"{path}: has more than {MAX_ROWS:,} rows or {MAX_CELLS:,} cells, which is the limit."
        )


def _collect_rows(
    path: Path, rows: Iterable[Row], width: int, delimiter: str
) -> tuple[NDArray[np.int64], list[Column], list[str]]:
    """Return the row numbers, the columns and the last row's cells. Short rows are padded."""
    row_numbers, blocks = [], []
    padding = ["" if delimiter else None] * width
    for batch in batched(rows, 512):
        for row_number, cells in batch:
            if len(cells) > width and any(map(format_cell, cells[width:])):
                hint = " Does a decimal comma, or a comma in text, lack quotes?" if delimiter == "," else ""
                raise StandoffError(
                    f"{path}, row {row_number}: has {len(cells)} cells, but the header has {width}.{hint}"
                )
            row_numbers.append(row_number)
        _validate_size(path, len(row_numbers), width)
        padded = [[*cells, *padding[len(cells) :]][:width] for _, cells in batch]
        blocks.append(np.array(padded, np.dtypes.StringDType() if delimiter else object))
    matrix = np.concatenate(blocks)
    columns = [
        Column(None, partial(clean_cells, c)) if delimiter else Column.from_values(c) for c in matrix.T
    ]
    return np.array(row_numbers), columns, list(map(format_cell, matrix[-1]))


def _is_blank_or_index(column: Column) -> bool:
    """Return whether an unnamed column is empty, or holds the row index that pandas and R write."""
    values = column.values
    if values is None:
        cells = column.get_cells()
        values = np.array([float(cell) if cell.isdecimal() else -1 if cell else np.nan for cell in cells])
    return bool(np.isnan(values).all() or (values[0] in (0, 1) and (np.diff(values) == 1).all()))
