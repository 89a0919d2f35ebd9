"""A surrogate of one column of a user's table."""

import re
import textwrap
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from standoff.errors import StandoffError, emit_warning
from standoff.prediction.arguments import Bounds
from standoff.prediction.columns import Columns, build_data_frame
from standoff.prediction.ranges import Limits
from standoff.prediction.serialization import serialize_table_model
from standoff.prediction.sweep import compute_table_sweep
from standoff.prediction.table_inputs import Input, NumericInput, encode_inputs
from standoff.storage.hdf5 import PathLike, write_tree
from standoff.surrogates import Surrogate
from standoff.tables import Table, TableLike, convert_to_table

if TYPE_CHECKING:
    import pandas as pd

MAX_LISTED_INPUTS = 5
_DIGIT_IDENTIFIER = re.compile(r"0\d|\d{16}")  # Conversion to float would lose digits, as in 007.


@dataclass(frozen=True, eq=False)
class TableModel:
    """One column of a table, with 95% intervals. Get one from `standoff.load` or `standoff.fit`."""

    target: str
    inputs: list[Input]
    surrogate: Surrogate
    validation: dict[str, float | None]  # Cross-validated scores.

    def __repr__(self) -> str:
        lines = [
            textwrap.shorten(f"{column.name}: {column}", 100) for column in self.inputs[:MAX_LISTED_INPUTS]
        ]
        if len(self.inputs) > len(lines):
            lines.append(f"and {len(self.inputs) - len(lines):,} more inputs")
        rmse = self.validation.get("rmse")
        score = "" if rmse is None else f", cross-validated RMSE {rmse:.4g}"
        return "\n  ".join([f"TableModel of {self.target!r}: {self.surrogate.name} surrogate{score}", *lines])

    @property
    def ranges(self) -> Limits:
        """The trained (low, high) of each numeric input."""
        return {item.name: (item.low, item.high) for item in self.inputs if isinstance(item, NumericInput)}

    @property
    def typical(self) -> dict[str, float | str]:
        """Each input's median, or its most frequent category."""
        return {column.name: column.typical for column in self.inputs}

    def predict(self, table: TableLike) -> "pd.DataFrame":
        """Return the columns of `table`, then TARGET, TARGET_low, TARGET_high and `in_range`.

        `table` is a DataFrame, a mapping of columns or a path. An input outside its trained range gives a
        StandoffWarning; a missing column or an unknown category raises StandoffError.
        """
        return build_data_frame(self.predict_columns(convert_to_table(table)))

    def sweep(
        self,
        parameter: str,
        *,
        range: Bounds | None = None,
        count: int = 50,
        at: Mapping[str, float | str] | None = None,
    ) -> "pd.DataFrame":
        """Return the target against one numeric input, in the columns of `predict`.

        Args:
            parameter: A key of `ranges`.
            range: The first and last value. Default: the trained range.
            count: The number of evenly spaced values.
            at: Values of the other inputs. Default: `typical`.
        """
        return build_data_frame(compute_table_sweep(self, parameter, range, count, at))

    def envelope(self, **arguments: Any) -> NoReturn:
        """Raise StandoffError: design loads need a CampaignModel."""
        raise StandoffError("This model was fitted to a table. envelope needs a model trained on a campaign.")

    def save(self, path: PathLike) -> None:
        """Write the model to an HDF5 file that `standoff.load` reads."""
        write_tree(path, "model", serialize_table_model(self))

    def predict_columns(self, table: Table) -> Columns:
        """Return the table of `predict`, with its warnings, without importing pandas."""
        if not len(table):
            raise StandoffError(f"{table.source}: has no rows.")
        value, low, high = self.surrogate.predict_all(encode_inputs(self.inputs, table))
        in_range = np.ones(len(table), bool)
        for is_outside in self._find_out_of_range_rows(table).values():
            in_range &= ~is_outside
        if not in_range.all():
            for message in self.describe_range_violations(table):
                emit_warning(message)
        target = self.target
        outputs = {target: value, f"{target}_low": low, f"{target}_high": high, "in_range": in_range}
        input_names = [table.resolve_column(column.name)[0] for column in self.inputs]
        table.warn_unused_columns([*input_names, *map(table.find_column, outputs)])
        return self._build_query_columns(table, reserved_names=list(outputs)) | outputs

    def describe_range_violations(self, table: Table) -> list[str]:
        """Return one message for each input that is outside its trained range in some row."""
        return [
            f"{name} is outside the trained range, {self.ranges[name][0]:g} to {self.ranges[name][1]:g}, in "
            f"{mask.sum()} of {len(table)} rows (first in row {table.get_row_number(int(mask.argmax()))})."
            for name, mask in self._find_out_of_range_rows(table).items()
            if mask.any()
        ]

    def _find_out_of_range_rows(self, table: Table) -> dict[str, NDArray[np.bool_]]:
        masks = {}
        for name, (low, high) in self.ranges.items():
            values = table.get_numbers(name)
            tolerance = 1e-12 * max(abs(low), abs(high))  # Rounding error of a computed limit.
            masks[name] = (values < low - tolerance) | (values > high + tolerance)
        return masks

    def _build_query_columns(self, table: Table, reserved_names: list[str]) -> Columns:
        """Inputs take the model's spelling. A column with a reserved name takes the suffix `_given`."""
        input_names = {table.find_column(column.name): column.name for column in self.inputs}
        conflicts, numeric_names = {table.find_column(name) for name in reserved_names}, self.ranges.keys()
        columns = {}
        for name in table.names:
            label = input_names.get(name, name) + ("_given" if name in conflicts else "")
            is_numeric_input = input_names.get(name) in numeric_names
            columns[label] = (
                table.get_numbers(name) if is_numeric_input else _read_passthrough_column(table, name)
            )
        return columns


def _read_passthrough_column(table: Table, name: str) -> Any:
    """Return integers or floats if the conversion is lossless, and otherwise text. Never raises."""
    texts = table.get_texts(name, allow_empty=True)
    if not any(_DIGIT_IDENTIFIER.match(text) for text in texts):
        with suppress(StandoffError):
            values = table.get_numbers(name, allow_empty=True)
            is_integer = (values % 1 == 0).all() and np.abs(values).max() < 1e15
            return values.astype(np.int64) if is_integer else values
    return texts
