"""Conversion of single cells: locale-dependent numbers, and formula escaping."""

import math
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

_THOUSANDS_SPACE = re.compile(r"(?<=\d)[ '\u2019\u00a0\u2009\u202f](?=\d{3}(?!\d))")
# The Unicode minus sign, and full-width digits and signs.
_TO_ASCII = {0x2212: ord("-"), **{code: code - 0xFEE0 for code in range(0xFF0B, 0xFF1A)}}
_NUMBER_PATTERNS = {
    (mark, group): re.compile(
        rf"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group}]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?"
    )
    for mark, group in ((".", ","), (",", "."))
}
# Text that a spreadsheet would evaluate. Leading apostrophes match too, which makes escaping reversible.
_FORMULA = re.compile(r"'*(?:[\t\r]|\s*[-=+@])")

MISSING_VALUES = frozenset({"", "-", "--", "?", "na", "n/a", "n.a.", "#n/a", "nan", "none", "null"})


@lru_cache(maxsize=4096)  # Layout detection parses the same sample several times.
def parse_number(cell: str) -> Mapping[str, float]:
    """Return the cell's value under each valid decimal mark: one for 1.5, two for 1,500, none for text."""
    text = _THOUSANDS_SPACE.sub("", cell.strip().translate(_TO_ASCII))
    values = {
        mark: float(text.replace(group, "").replace(mark, "."))
        for (mark, group), pattern in _NUMBER_PATTERNS.items()
        if pattern.fullmatch(text)
    }
    return {mark: value for mark, value in values.items() if math.isfinite(value)}


def detect_decimal_marks(cells: Iterable[str]) -> set[str]:
    """Return each mark that is the only valid decimal mark of some cell."""
    marks: set[str] = set()
    for cell in cells:
        has_new_mark = ("." in cell and "." not in marks) or ("," in cell and "," not in marks)
        if has_new_mark and len(values := parse_number(cell)) == 1:
            marks.update(values)
    return marks


def format_cell(value: Any) -> str:
    if isinstance(value, str):
        return value.replace("\N{NO-BREAK SPACE}", " ").strip()
    text = "" if value is None else str(value)
    return "" if text in ("nan", "<NA>", "NaT") else text.removesuffix(".0")


def escape_formula(text: str) -> str:
    return "'" + text if _FORMULA.match(text) else text


def unescape_formula(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text
