"""Detection of the rows that are not data: titles, the header, and a final row of totals."""

import math
import re
from collections.abc import Callable, Sequence
from statistics import median_high
from typing import Any

import numpy as np

from standoff.errors import StandoffError
from standoff.tables.cells import format_cell, parse_number
from standoff.tables.table import Floats, Table
from standoff.tables.units import normalize_column_name

SAMPLE_ROWS = 120
MIN_ROWS_FOR_SUMMARY = 5  # In shorter tables, such as 1, 2, 3, the last value can be a sum by chance.
_TOTAL_LABEL = r"totals?|grand_total|sum|summe|gesamt|somme|итого|合计|总计|合計"
_AVERAGE_LABEL = r"average|avg|mean|mittelwert|moyenne|平均值?"

type Row = tuple[int, Sequence[Any]]  # The row's number in the file, and its cells.


def find_header(rows: Sequence[Row]) -> int | None:
    """Return the index of the header among non-empty `rows`, or None if the data has no header."""
    texts = [list(map(format_cell, cells)) for _, cells in rows]
    filled_counts = [sum(map(bool, cells)) for cells in texts]
    numeric_counts = [sum(bool(parse_number(cell)) for cell in cells) for cells in texts]
    body = slice(-max(1, len(rows) // 3), None)  # The last third of the sample is taken to be data.
    body_filled, body_numeric = median_high(filled_counts[body]), median_high(numeric_counts[body])
    body_width = median_high(map(len, texts[body]))
    data_start = next(
        index
        for index in range(len(rows))
        if numeric_counts[index] >= body_numeric and filled_counts[index] >= body_filled
    )
    if body_numeric == 0:
        return data_start

    def score_candidate(index: int) -> tuple[int, ...]:
        return (
            min(filled_counts[index], body_filled),
            numeric_counts[index] == 0,
            len(texts[index]) == body_width,
            not texts[index][0].startswith("#"),
            rows[index + 1][0] == rows[index][0] + 1 or index + 1 == data_start,  # No empty row follows.
        )

    # The first row wins a tie, so that a row of units or typos under the header is reported as invalid data.
    candidates = [i for i in range(data_start) if 2 * numeric_counts[i] < filled_counts[i] or i == 0]
    best = max(candidates, key=score_candidate, default=None)
    return best if best is not None and numeric_counts[best] < filled_counts[best] else None


def reject_summary_row(table: Table, last_row: Sequence[str]) -> None:
    """Raise if the last row holds column sums or means. A label alone is not enough: it may be a name."""
    numeric_names = [
        n for n, cell in zip(table.names, last_row, strict=True) if any(parse_number(cell).values())
    ]

    def has_label(pattern: str) -> bool:
        return any(re.fullmatch(pattern, normalize_column_name(cell)) for cell in last_row)

    @np.errstate(over="ignore")
    def ends_with(aggregate: Callable[[Floats], float], name: str, tolerance: float = 0.01) -> bool:
        try:
            values = table.get_numbers(name, allow_empty=True)
        except StandoffError:
            return False  # An invalid cell is reported when its column is used.
        data = values[:-1][~np.isnan(values[:-1])]
        return int(np.count_nonzero(data)) > 1 and math.isclose(
            aggregate(data), values[-1], rel_tol=tolerance
        )

    is_long = len(table) >= MIN_ROWS_FOR_SUMMARY
    if (has_label(_TOTAL_LABEL) and any(ends_with(np.sum, name) for name in numeric_names)) or (
        is_long and len(numeric_names) > 1 and all(ends_with(np.sum, name, 1e-6) for name in numeric_names)
    ):
        kind = "totals"
    elif is_long and has_label(_AVERAGE_LABEL) and any(ends_with(np.mean, name) for name in numeric_names):
        kind = "averages"
    else:
        return
    raise StandoffError(
        f"{table.source}, row {table.get_row_number(-1)}: holds the {kind} of the rows above it. "
        "Delete it, or move it up if it is data."
    )
