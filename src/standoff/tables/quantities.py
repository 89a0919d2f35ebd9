"""Physical quantities read from columns with free-form names, converted to SI units."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from standoff.errors import StandoffError
from standoff.tables.table import Floats, Table
from standoff.tables.units import (
    UNITS,
    US_CUSTOMARY_SCALES,
    Unit,
    find_units,
    normalize_column_name,
    split_unit,
    split_words,
)

AGREEMENT_TOLERANCE = 0.01  # Relative, between two columns of one quantity in different units.


class Quantity(NamedTuple):
    """`pattern` matches the joined lower-case words of a header, less its unit. `symbol` is the SI unit."""

    name: str
    pattern: str
    symbol: str
    is_required: bool = True
    requires_unit: bool = False
    allows_empty: bool = False


def define_position(subjects: str) -> list[Quantity]:
    """Return x, y and z. `subjects` is an alternation of the nouns that a header may add: `Source X`."""
    affix = f"({subjects}|position|pos|location|coordinates?|coord)*"
    return [Quantity(axis, affix + axis + affix, "m") for axis in "xyz"]


POSITION = define_position("probe|gauge|gage|sensor|point")


def read_quantities(table: Table, quantities: Sequence[Quantity]) -> tuple[Floats, list[str]]:
    """Return the values in SI units, with shape (row, quantity), and the names of the columns read.

    An optional quantity that has no column is 0. One that allows empty cells is NaN wherever it is absent.
    """
    matches = [_match_columns(table, quantity) for quantity in quantities]
    stated_units = [(name, unit) for columns in matches for name, unit in columns if unit]
    stated_units += [(title, unit) for title in table.titles for unit in find_units(title)]
    for name, column in table.iterate_columns():
        if "unit" in (word.removesuffix("s") for word in split_words(name)):
            cells = sorted(set(column.get_texts(name, allow_empty=True)))
            stated_units += [(name, unit) for cell in cells for unit in find_units(f"({cell})")]
    values = np.tile([np.nan if quantity.allows_empty else 0.0 for quantity in quantities], (len(table), 1))
    for index, (quantity, columns) in enumerate(zip(quantities, matches, strict=True)):
        for rank, (name, unit) in enumerate(columns):
            converted = table.get_numbers(name, quantity.allows_empty) * (unit.scale if unit else 1.0)
            if not rank:
                values[:, index] = converted
                if not unit and len(columns) == 1 and converted.any():
                    _validate_implicit_unit(table, name, quantity, stated_units)
            elif not np.allclose(converted, values[:, index], AGREEMENT_TOLERANCE, equal_nan=True):
                raise StandoffError(
                    f"{table.source}: columns {columns[0][0]!r} and {name!r} both give {quantity.name}, "
                    "with different values. Keep one."
                )
    return values, [name for columns in matches for name, _ in columns]


def _match_columns(table: Table, quantity: Quantity) -> list[tuple[str, Unit | None]]:
    """Return the columns that give `quantity`, the one with its documented name first."""
    dimension = UNITS[normalize_column_name(quantity.symbol)].dimension
    columns, suspects = [], []
    for name in table.names:
        words, unit = split_unit(name)
        has_valid_unit = unit.dimension == dimension if unit else not quantity.requires_unit
        is_negated = name.startswith("-")  # The words of `-vz` are those of `vz`.
        if has_valid_unit and not is_negated and re.fullmatch(quantity.pattern, "".join(words)):
            columns.append((name, unit))
        elif any(re.fullmatch(quantity.pattern, "".join(words[: end + 1])) for end in range(len(words))):
            suspects.append(name)
    if quantity.is_required and not columns:
        if suspects:
            raise StandoffError(
                f"{table.source}: has no column {quantity.name!r}, and {suspects[0]!r} does not end in a "
                f"known unit of {dimension}. Give it in {quantity.symbol}, and name it {quantity.name}."
            )
        table.resolve_column(quantity.name)  # Raises the error that lists the table's columns.
    return sorted(columns, key=lambda column: normalize_column_name(column[0]) != quantity.name)


def _validate_implicit_unit(
    table: Table, name: str, quantity: Quantity, stated_units: list[tuple[str, Unit]]
) -> None:
    """Reject a column without a unit if a header, a title or a column of units suggests another."""
    dimension = UNITS[normalize_column_name(quantity.symbol)].dimension
    for text, unit in stated_units:
        if unit.scale in US_CUSTOMARY_SCALES or (unit.dimension == dimension and unit.scale != 1):
            raise StandoffError(
                f"{table.source}: column {name!r} states no unit, and {text!r} states one that is not "
                f"{quantity.symbol}. Add the unit to the header, as in '{name} ({quantity.symbol})'."
            )
