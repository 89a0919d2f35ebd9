"""Writer of xlsx workbooks."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.formatting.rule import CellIsRule
from openpyxl.styles import Alignment, Font, PatternFill
from openpyxl.utils import get_column_letter

from standoff.errors import StandoffError
from standoff.files import replace_atomically

MAX_WORKBOOK_ROWS = 200_000
MAX_COLUMN_WIDTH = 40
DIGITS = 6


def write_workbook(path: Path, title: str, columns: Mapping[str, Any], notes: Sequence[str]) -> None:
    """Write `columns` on the sheet `title`, and `notes` on a second sheet. NaN becomes an empty cell."""
    workbook = Workbook(write_only=True)
    sheet, notes_sheet = workbook.create_sheet(title), workbook.create_sheet("Notes")
    values = [np.asarray(column).tolist() for column in columns.values()]
    last_row = len(values[0]) + 1
    for number, (name, column) in enumerate(zip(columns, values, strict=True), 1):
        letter = get_column_letter(number)
        width = max(len(text) for text in (name, "0" * DIGITS, *column) if isinstance(text, str))
        sheet.column_dimensions[letter].width = min(width, MAX_COLUMN_WIDTH) + 4
        if name == "utilisation":
            rule = CellIsRule("greaterThan", ["1"], fill=PatternFill(bgColor="F8CBC8"), font=Font(bold=True))
            sheet.conditional_formatting.add(f"{letter}2:{letter}{last_row}", rule)
    sheet.freeze_panes, sheet.auto_filter.ref = "B2", f"A1:{get_column_letter(len(columns))}{last_row}"
    notes_sheet.column_dimensions["A"].width = 120
    with replace_atomically(path) as temporary:
        sheet.append([_create_cell(sheet, name, font=Font(bold=True)) for name in columns])
        for row in zip(*values, strict=True):
            sheet.append([_create_cell(sheet, value) for value in row])
        for note in notes:
            notes_sheet.append([_create_cell(notes_sheet, note, alignment=Alignment(wrap_text=True))])
        workbook.save(temporary)


def validate_row_count(path: Path, row_count: int) -> None:
    if row_count > MAX_WORKBOOK_ROWS:
        raise StandoffError(
            f"{path}: a workbook holds at most {MAX_WORKBOOK_ROWS:,} rows, not {row_count:,}. "
            "Select fewer, or write CSV."
        )


def _create_cell(sheet: Any, value: Any, **styles: Any) -> Any:
    if isinstance(value, float):
        return float(f"{value:.{DIGITS}g}") if math.isfinite(value) else None
    if not isinstance(value, str):
        return value
    cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub(" ", value))
    cell.data_type = "s"  # Otherwise text that starts with = is stored as a formula.
    for name, style in styles.items():
        setattr(cell, name, style)
    return cell
