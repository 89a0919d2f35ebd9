"""Encoding a user's table as training data, and fitting one of its columns to the others."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from standoff.errors import StandoffError
from standoff.prediction.table_inputs import CategoryInput, Input, NumericInput, encode_inputs, is_identifier
from standoff.prediction.table_model import TableModel
from standoff.surrogates import Surrogate
from standoff.surrogates.folds import Indices, encode_groups, split_by_group
from standoff.surrogates.metrics import Scores, compute_relative_errors, compute_scores
from standoff.surrogates.protocol import MIN_GROUPS, Array
from standoff.tables import Table, normalize_column_name
from standoff.training.cross_validation import CrossValidation, cross_validate
from standoff.training.log_target import should_log_transform

MAX_ROWS = 200_000
MAX_INPUTS = 200  # each category counts as one
ERROR_PERCENTS = (2, 5, 10, 20)


@dataclass(frozen=True)
class ColumnRoles:
    """Column roles. Empty `inputs` selects all other columns; `log_target=None` is selected from the data."""

    target: str
    inputs: Sequence[str] = ()
    ignore: Sequence[str] = ()
    categories: Sequence[str] = ()
    group: str | None = None
    log_target: bool | None = None


@dataclass
class TrainingTable:
    """A table as arrays. `identifiers` are the text columns excluded because every value is unique."""

    target: str
    inputs: list[Input]
    identifiers: list[str]
    X: Array
    y: Array
    groups: Indices
    log_target: bool | None
    _log_target_cache: dict[bytes, bool] = field(default_factory=dict)

    @property
    def group_count(self) -> int:
        return int(self.groups.max()) + 1

    def cross_validate(self, surrogate: Surrogate, fold_count: int) -> CrossValidation:
        """The folds depend only on the groups and `surrogate.seed`, so every family gets the same ones."""
        if self.group_count - np.ceil(self.group_count / fold_count) < MIN_GROUPS:
            raise StandoffError(
                f"{fold_count} folds leave too few of the {self.group_count} groups to train on. "
                "Use more folds."
            )
        calibration_group_count = surrogate.count_calibration_groups(self.groups)
        return cross_validate(
            split_by_group(self.groups, fold_count, seed=surrogate.seed),
            lambda _, train: self._fit_rows(surrogate, train, calibration_group_count),
            lambda fitted, test: fitted.predict_all(self.X[test]),
        )

    def score_out_of_fold(self, surrogate: Surrogate, fold_count: int) -> Scores:
        """Return `compute_scores` and, if MAPE is defined, the row fractions `within_N_percent`."""
        prediction = self.cross_validate(surrogate, fold_count).prediction
        scores = compute_scores(self.y, prediction)
        if scores["mape"] is not None:
            errors = compute_relative_errors(self.y, prediction.value)
            scores |= {
                f"within_{percent}_percent": float(np.mean(errors <= percent / 100))
                for percent in ERROR_PERCENTS
            }
        return scores

    def fit_model(self, surrogate: Surrogate, validation: Scores | None = None) -> TableModel:
        fitted = self._fit_rows(surrogate, np.arange(len(self.y)))
        return TableModel(self.target, self.inputs, fitted, validation or {})

    def _fit_rows(
        self, surrogate: Surrogate, rows: Indices, calibration_group_count: int | None = None
    ) -> Surrogate:
        """Fit a copy of `surrogate`. The log transform is selected on `rows` alone, to avoid leakage."""
        data, key = (self.X[rows], self.y[rows], self.groups[rows]), rows.tobytes()
        if key not in self._log_target_cache:
            self._log_target_cache[key] = (
                should_log_transform(*data) if self.log_target is None else self.log_target
            )
        return replace(surrogate, log_target=self._log_target_cache[key]).fit(*data, calibration_group_count)


def encode_training_table(table: Table, columns: ColumnRoles) -> TrainingTable:
    if len(table) > MAX_ROWS:
        raise StandoffError(
            f"{table.source}: has {len(table):,} rows; a model is fitted to {MAX_ROWS:,} at most."
        )
    y = table.get_numbers(columns.target)
    (target,) = _resolve_column_names(table, [columns.target])
    if not np.ptp(y):
        raise StandoffError(f"{table.source}: {target!r} is {y[0]:g} in every row, so it cannot be fitted.")
    if columns.log_target and y.min() <= 0:
        raise table.create_cell_error(int(np.argmax(y <= 0)), target, "a log target must be positive")

    inputs, identifiers = _infer_inputs(table, columns, target)
    X = encode_inputs(inputs, table)
    if not X.size:
        raise StandoffError(f"{table.source}: no input varies, so no model can be fitted.")
    # Duplicate rows form one group, so that a test row is never in the training set.
    labels = np.char.lower(table.get_texts(columns.group)) if columns.group else np.column_stack([X, y])
    groups = encode_groups(labels)
    if groups.max() < MIN_GROUPS:
        unit = f"values of {columns.group!r}" if columns.group else "rows"
        raise StandoffError(
            f"{table.source}: has {groups.max() + 1} different {unit}. "
            f"Training and testing need {MIN_GROUPS + 1}."
        )
    return TrainingTable(target, inputs, identifiers, X, y, groups, columns.log_target)


def _infer_inputs(table: Table, columns: ColumnRoles, target: str) -> tuple[list[Input], list[str]]:
    requested, declared_categories = (
        _resolve_column_names(table, columns.inputs),
        _resolve_column_names(table, columns.categories),
    )
    if target in requested:
        raise StandoffError(f"{table.source}: {target!r} is the target, so it can't be an input too.")
    ignored = _resolve_column_names(table, columns.ignore)
    reserved = [target, *_resolve_column_names(table, [columns.group] if columns.group else [])]
    names = requested or [name for name in table.names if name not in reserved]

    inputs: list[Input] = []
    identifiers, encoded_width = [], 0
    for name in dict.fromkeys(
        name for name in [*names, *declared_categories] if name not in (target, *ignored)
    ):
        if name not in declared_categories and table.is_numeric(name):
            inputs.append(NumericInput.from_table(table, name))
            encoded_width += 1
        elif name not in (*requested, *declared_categories) and is_identifier(table, name):
            identifiers.append(name)
        else:
            inputs.append(column := CategoryInput.from_table(table, name, name in declared_categories))
            encoded_width += len(column.categories)
        if encoded_width > MAX_INPUTS:
            raise StandoffError(
                f"{table.source}: has more than {MAX_INPUTS} inputs, counting each category, which is the "
                "limit. Choose some with --inputs."
            )
    if not inputs:
        raise StandoffError(f"{table.source}: has no column left to predict {target!r} from.")
    # The order of the columns must not change the model.
    return sorted(inputs, key=lambda column: normalize_column_name(column.name)), identifiers


def _resolve_column_names(table: Table, names: Sequence[str]) -> list[str]:
    """Return the table's spelling of each name. A name that is not a column is split at commas."""
    resolved = []
    for item in names:
        for name in [item] if table.has_column(item) else item.split(","):
            table.get_texts(name, allow_empty=True)  # raises if there is no such column
            resolved.append(table.find_column(name) or name)
    return resolved
