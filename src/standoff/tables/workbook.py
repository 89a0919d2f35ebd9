"""The rows of the single table in an xlsx workbook."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.utils import range_boundaries

from standoff.errors import StandoffError
from standoff.reading import read_bytes
from standoff.tables.cells import format_cell, parse_number, unescape_formula
from standoff.tables.layout import SAMPLE_ROWS, Row

XML_BYTES_PER_CSV_BYTE = 2


def iterate_workbook_rows(path: Path, max_bytes: int) -> Iterator[Row]:
    """Yield the non-empty rows. A formula gives its cached value."""
    data = io.BytesIO(read_bytes(path, max_bytes))
    limit = XML_BYTES_PER_CSV_BYTE * max_bytes
    try:
        if sum(member.file_size for member in zipfile.ZipFile(data).infolist()) > limit:
            raise StandoffError(f"{path}: unpacks to more than {limit / 1e6:,.0f} MB, which is the limit.")
        with warnings.catch_warnings(action="ignore"):  # They concern styles and extensions.
            workbook = openpyxl.load_workbook(data, read_only=True, data_only=True)
        sheets = [sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible"]
        data_sheets = [sheet for sheet in sheets if _contains_table(sheet)]
        if len(data_sheets) > 1:
            titles = ", ".join(repr(sheet.title) for sheet in data_sheets)
            raise StandoffError(
                f"{path}: several sheets hold a table ({titles}). Hide or remove all but one."
            )
        yield from _fill_merged_cells((data_sheets or sheets)[0])
    except StandoffError:
        raise
    except Exception as error:  # The zip, XML and cell layers share no exception type.
        raise StandoffError(f"{path}: not a readable xlsx workbook ({error}).") from None


def _iterate_sheet_rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # Some programs write too small a size, which would drop rows.
    for row_number, cells in enumerate(sheet.iter_rows(values_only=True), 1):
        if any(map(format_cell, cells)):
            yield row_number, [unescape_formula(cell) if isinstance(cell, str) else cell for cell in cells]


def _contains_table(sheet: Any) -> bool:
    """Return whether a row has two numbers, which notes and cover sheets do not."""
    rows = islice(_iterate_sheet_rows(sheet), SAMPLE_ROWS)
    return any(sum(bool(parse_number(format_cell(cell))) for cell in cells) > 1 for _, cells in rows)


def _fill_merged_cells(sheet: Any) -> Iterator[Row]:
    """Repeat the value of each merged range. Text is repeated only downwards, so a title stays one cell."""
    ranges_by_row: dict[int, list[Any]] = {}
    with sheet._get_source() as xml:  # openpyxl skips merged ranges in read-only mode.
        for reference in re.findall(rb"<(?:\w+:)?mergeCell\s+ref=.([A-Z0-9:]+)", xml.read()):
            left, top, right, bottom = range_boundaries(reference.decode())
            ranges_by_row.setdefault(top, []).append((left - 1, right, bottom))
    active_ranges: list[tuple[int, int, int, Any]] = []
    for row_number, row in _iterate_sheet_rows(sheet):
        cells = list(row)
        active_ranges = [merged for merged in active_ranges if merged[2] >= row_number]
        for start, stop, bottom in ranges_by_row.get(row_number, ()):
            value = cells[start] if start < len(cells) else None
            active_ranges.append((start, stop if type(value) in (int, float) else start + 1, bottom, value))
        for start, stop, _, value in active_ranges:
            cells += [None] * (stop - len(cells))
            cells[start:stop] = [value] * (stop - start)
        yield row_number, cells
