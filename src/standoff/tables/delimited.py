"""Delimited text. The csv module parses small or irregular files, and pandas large regular ones.

Importing pandas takes longer than a whole prediction, and its errors do not give the row.
"""

import csv
import io
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import chain, islice
from statistics import median_high
from typing import Any

import numpy as np
from numpy.typing import NDArray

from standoff.errors import StandoffError
from standoff.tables.cells import detect_decimal_marks, format_cell, parse_number, unescape_formula
from standoff.tables.layout import SAMPLE_ROWS, Row, find_header
from standoff.tables.table import Column

SAMPLE_BYTES = 200_000


def detect_delimiter(data: bytes) -> str:
    """Return the delimiter that best splits the first rows into a header and a body of equal width."""
    sample = data[:SAMPLE_BYTES].decode(errors="ignore").encode()  # The cut may split a character.

    def score_delimiter(delimiter: str) -> tuple[bool, bool, float]:
        rows: list[Row] = []
        with suppress(StandoffError):  # Raised again by the full parse, if this delimiter is selected.
            rows.extend(islice(iterate_rows("", sample, delimiter), SAMPLE_ROWS))
        if not rows:
            return (False, False, 0)
        widths = [len(cells) for _, cells in rows[find_header(rows) or 0 :]]
        splits = widths[0] > 1 and median_high(widths) > 1
        regular_fraction = widths.count(widths[0]) / len(widths)
        if delimiter == " ":  # Lowest priority: titles, names and notes contain spaces too.
            return (splits and regular_fraction == 1, False, 0)
        # A single column selects the semicolon, so that 1,5 stays one cell.
        return (splits, splits or delimiter == ";", round(regular_fraction, 1) if splits else 0)

    return max("\t;,| ", key=score_delimiter)


def iterate_rows(source: str, data: bytes, delimiter: str) -> Iterator[Row]:
    """Yield the non-empty rows of UTF-8 `data`, with stripped cells."""
    lines: Iterable[str] = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline="")
    if delimiter == " ":
        lines = (line.strip().removeprefix("# ") for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    row_number = line_number = 0
    try:
        for row_number, cells in enumerate(reader, 1):
            is_multiline, line_number = reader.line_num > line_number + 1, reader.line_num
            # An unclosed quotation mark merges the following rows into one cell.
            if is_multiline and any(
                line.count(delimiter) >= max(1, len(cells) - 1) and re.search(r"\d", line)
                for cell in cells
                for line in cell.splitlines()[1:]
            ):
                raise StandoffError(f"{source}, row {row_number}: a quotation mark is not closed.")
            if any(stripped := list(map(str.strip, cells))):
                yield row_number, stripped
    except csv.Error as error:
        raise StandoffError(
            f"{source}, row {row_number + 1}: {error}. Is a quotation mark not closed?"
        ) from None


def count_lines(data: bytes) -> int:
    """Count in blocks that fit the CPU cache, which is several times faster than `bytes.count`."""
    blocks = np.array_split(np.frombuffer(data, np.uint8), len(data) // 200_000 + 1)
    return sum(int(np.count_nonzero(block == ord("\n"))) for block in blocks) + (data[-1:] != b"\n")


def clean_cells(cells: NDArray[Any]) -> list[str]:
    """Strip and unescape text cells. pandas gives NaN for an empty one."""
    texts = [cell.strip() if type(cell) is str else "" for cell in cells.tolist()]
    return list(map(unescape_formula, texts)) if "'" in "".join(texts) else texts


def parse_with_pandas(
    data: bytes, delimiter: str, header: Row, sample: Sequence[Row], line_count: int
) -> tuple[NDArray[np.int64], list[Column], list[str]] | None:
    """Return the row numbers, the columns and the last row's cells, or None if the file is irregular.

    `sample` is the first rows under `header`. It decides the decimal mark and which columns are text.
    """
    import pandas as pd

    header_number, width = header[0], len(header[1])
    marks = detect_decimal_marks(chain.from_iterable(cells for _, cells in sample))
    text_indices = {
        i for _, cells in sample for i, cell in enumerate(cells) if cell and not parse_number(cell)
    }

    def read_frame(**options: Any) -> Any:
        return pd.read_csv(
            io.BytesIO(data),
            sep=r"\s+" if delimiter == " " else delimiter,
            names=range(width + 1),  # The additional column detects rows with too many cells.
            skiprows=header_number,
            skipinitialspace=True,
            skip_blank_lines=False,
            keep_default_na=False,
            na_values=[""],
            **options,
        )

    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            frame = read_frame(
                decimal="," if marks == {","} else ".", dtype=dict.fromkeys(text_indices, object)
            )
    except ValueError:
        return None
    has_extra_cells = not isinstance(frame.index, pd.RangeIndex) or frame.pop(width).notna().any()
    if has_extra_cells or header_number + len(frame) != line_count:
        return None
    # Empty rows are dropped. There are none if any column is complete.
    is_complete = any(not frame[index].hasnans for index in reversed(range(width)))
    selection = slice(None) if is_complete else frame.notna().any(axis=1).to_numpy()

    @cache
    def read_text_frame() -> Any:
        return read_frame(dtype=object)

    def load_cells(index: int) -> list[str]:
        return clean_cells(
            (frame if index in text_indices else read_text_frame())[index].to_numpy()[selection]
        )

    columns = []
    for index in range(width):
        values = frame[index].to_numpy()[selection]
        # A fraction is unambiguous only if the sample has established one decimal mark.
        is_parsed = values.dtype.kind == "i" or (values.dtype.kind == "f" and len(marks) == 1)
        columns.append(Column(values if is_parsed else None, partial(load_cells, index)))
    row_numbers = np.arange(header_number + 1, line_count + 1)[selection]
    return row_numbers, columns, list(map(format_cell, frame.iloc[row_numbers[-1] - header_number - 1]))
