"""Named columns, with errors that give the file, the row and the column."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from standoff.errors import StandoffError, emit_warning
from standoff.tables.cells import MISSING_VALUES, detect_decimal_marks, format_cell, parse_number
from standoff.tables.units import compute_conversion_factor, normalize_column_name

type Floats = NDArray[np.float64]


class Column(NamedTuple):
    """Parsed numbers, a function that returns the cells as they were typed, or both."""

    values: NDArray[Any] | None
    load_cells: Callable[[], list[str]] | None = None

    @classmethod
    def from_values(cls, values: NDArray[Any]) -> Self:
        """Keep numbers as numbers, and convert any other mix of types to text."""
        if values.dtype.kind in "iuf":
            return cls(values)
        items = (values.astype(str) if values.dtype.kind in "mM" else values).tolist()
        if all(item is None or type(item) in (int, float) for item in items):
            return cls(np.array(items, dtype=float if None in items else None))
        return cls(None, lambda: list(map(format_cell, items)))

    def get_cells(self) -> list[str]:
        if self.load_cells:
            return self.load_cells()
        assert self.values is not None
        return list(map(format_cell, self.values.tolist()))


class Table:
    """Columns are looked up by `normalize_column_name`. Text is parsed when requested as numbers.

    `delimiter` is empty for a workbook. `titles` are the cells above the header.
    """

    def __init__(
        self,
        names: Sequence[str],
        columns: Sequence[Column],
        row_numbers: Sequence[int] | NDArray[np.int64],
        source: str = "table",
        delimiter: str = ",",
        titles: Sequence[str] = (),
    ) -> None:
        self.names = tuple(names)
        self.source = source
        self.titles = titles
        self._columns = columns
        self._row_numbers = row_numbers
        self._delimiter = delimiter
        self._indices_by_key: dict[str, list[int]] = {}
        for index, name in enumerate(names):
            self._indices_by_key.setdefault(normalize_column_name(name), []).append(index)

    @classmethod
    def from_columns(cls, columns: Any, source: str = "table") -> Self:
        """Build from a DataFrame, or a mapping of names to sequences. Scalars are broadcast."""
        index: Any = getattr(columns, "index", None)  # A DataFrame's named index levels are columns too.
        levels = [name for name in getattr(index, "names", ()) if name is not None and name not in columns]
        items = [*((name, index.get_level_values(name)) for name in levels), *columns.items()]
        names = [str(name).strip() for name, _ in items]
        arrays = [np.atleast_1d(values) for _, values in items]
        lengths = {len(array) for array in arrays} - {1}
        if not arrays or len(lengths) > 1 or any(array.ndim > 1 for array in arrays):
            raise StandoffError(f"{source}: needs columns of equal length, with one value in each cell.")
        row_count = lengths.pop() if lengths else 1
        broadcast = [Column.from_values(np.broadcast_to(array, row_count)) for array in arrays]
        return cls(names, broadcast, range(1, row_count + 1), source)

    def __len__(self) -> int:
        return len(self._row_numbers)

    def get_row_number(self, index: int) -> int:
        """Return the row's number in a spreadsheet."""
        return int(self._row_numbers[index])

    def has_column(self, name: str) -> bool:
        return normalize_column_name(name) in self._indices_by_key

    def find_column(self, *names: str) -> str | None:
        """Return the table's spelling of the first of `names` that it has."""
        return next((self.names[self._get_index(name)] for name in names if self.has_column(name)), None)

    def resolve_column(self, name: str) -> tuple[str, float]:
        """Return the column that gives `name`, possibly in another unit, and the factor that converts it."""
        if not self.has_column(name):
            factors = [(other, compute_conversion_factor(other, name)) for other in self.names]
            matches = [(other, factor) for other, factor in factors if factor]
            if len(matches) == 1:
                return matches[0]
        return self.names[self._get_index(name)], 1.0

    def create_cell_error(self, index: int, name: str, cause: str) -> StandoffError:
        column_name = self.resolve_column(name)[0]
        return StandoffError(
            f"{self.source}, row {self.get_row_number(index)}, column {column_name!r}: {cause}."
        )

    def is_numeric(self, name: str) -> bool:
        """Return whether at least half of the values are numbers, so that one typo does not make it text."""
        column = self._columns[self._get_index(name)]
        if column.values is not None or _parse_plain_floats(cells := column.get_cells()) is not None:
            return True
        is_number = {c: bool(parse_number(c)) for c in set(cells) if c.casefold() not in MISSING_VALUES}
        flags = [is_number[cell] for cell in cells if cell in is_number]
        return 2 * sum(flags) >= len(flags)

    def get_numbers(self, name: str, allow_empty: bool = False) -> Floats:
        """Return finite numbers in the unit of `name`. An empty cell is an error, or NaN if `allow_empty`."""
        name, factor = self.resolve_column(name)
        column = self._columns[self._get_index(name)]
        parsed = self._parse_column(name, column.get_cells()) if column.values is None else column.values
        values = np.multiply(parsed, factor, dtype=float)
        is_invalid = np.isinf(values) if allow_empty else ~np.isfinite(values)
        if is_invalid.any():
            index = int(is_invalid.argmax())
            cause = "the cell is empty" if np.isnan(values[index]) else "the number is infinite"
            raise self.create_cell_error(index, name, cause)
        return values

    def get_texts(self, name: str, allow_empty: bool = False) -> list[str]:
        cells = self._columns[self._get_index(name)].get_cells()
        if not allow_empty and "" in cells:
            raise self.create_cell_error(cells.index(""), name, "the cell is empty")
        return cells

    def get_unique_texts(self, name: str) -> list[str]:
        """Return a column of identifiers. A duplicate is an error."""
        first_indices: dict[str, int] = {}
        for index, text in enumerate(self.get_texts(name)):
            if (first_index := first_indices.setdefault(text, index)) != index:
                raise self.create_cell_error(
                    index, name, f"{text!r} is already used in row {self.get_row_number(first_index)}"
                )
        return list(first_indices)

    def iterate_columns(self) -> "Iterator[tuple[str, Table]]":
        """Yield each name with a table of that column alone, which also reaches duplicate names."""
        for name, column in zip(self.names, self._columns, strict=True):
            yield name, Table([name], [column], self._row_numbers, self.source, self._delimiter)

    def warn_unused_columns(self, used_names: Collection[str | None]) -> None:
        """Name, in one warning, every numeric column that is not among `used_names`."""
        unused_names = [
            repr(name)
            for name, column in self.iterate_columns()
            if name not in used_names
            and column.is_numeric(name)
            and any(column.get_texts(name, allow_empty=True))
        ]
        if unused_names:
            emit_warning(f"{self.source}: numeric columns that are not used: {', '.join(unused_names)}.")

    def _get_index(self, name: str) -> int:
        if not self.has_column(name):
            available = ", ".join(map(repr, self.names[:30]))
            raise StandoffError(f"{self.source}: has no column {name!r}. Its columns are {available}.")
        indices = self._indices_by_key[normalize_column_name(name)]
        # Names that differ only in case, such as T and t, need an exact match.
        exact_indices = [index for index in indices if self.names[index] == name]
        if len(indices) > 1 and len(exact_indices) != 1:
            duplicates = " and ".join(f"{index + 1} ({self.names[index]!r})" for index in indices)
            raise StandoffError(
                f"{self.source}: {name!r} appears twice, as columns {duplicates}. Rename one."
            )
        return (exact_indices or indices)[0]

    def _iterate_text_cells(self) -> Iterator[str]:
        for column in self._columns:
            yield from column.load_cells() if column.load_cells else ()

    @cached_property
    def _decimal_marks(self) -> set[str]:
        return detect_decimal_marks(self._iterate_text_cells())

    @cached_property
    def _may_group_with_points(self) -> bool:
        cells = self._iterate_text_cells()
        return self._delimiter in ("", ";") or any("," in cell and parse_number(cell) for cell in cells)

    def _parse_column(self, name: str, cells: list[str]) -> Floats:
        marks = detect_decimal_marks(cells)
        values = _parse_plain_floats(cells)
        if marks == {","} and "." not in "".join(cells):
            values = _parse_plain_floats([cell.replace(",", ".") for cell in cells])
        if values is not None and (marks or "." not in "".join(cells)):
            return values
        return np.array([self._parse_cell(i, name, c, marks) if c else np.nan for i, c in enumerate(cells)])

    def _parse_cell(self, index: int, name: str, cell: str, column_marks: set[str]) -> float:
        values = parse_number(cell)
        if not values:
            raise self.create_cell_error(index, name, f"{cell[:60]!r} is not a number")
        if len(set(values.values())) == 1:
            return next(iter(values.values()))
        marks = column_marks or self._decimal_marks
        if not marks and "," in cell and self._delimiter == ";":
            marks = {","}
        if not marks and "." in cell and not self._may_group_with_points:
            marks = {"."}
        if len(marks) == 1:
            return values[next(iter(marks))]
        small, large = sorted(values.values(), key=abs)
        raise self.create_cell_error(
            index,
            name,
            f"{cell!r} is ambiguous: its separator may be a decimal mark or group thousands. "
            f"Write {small:.4f} or {large:.0f}",
        )


def _parse_plain_floats(cells: list[str]) -> Floats | None:
    with suppress(ValueError):
        values = np.fromiter(map(float, cells), float, len(cells))
        if np.isfinite(values).all() and "_" not in "".join(cells):  # float() accepts nan, inf and 1_000.
            return values
    return None
