"""The base class of every family: scaling, multiple outputs, calibrated intervals and serialization."""

from dataclasses import dataclass, fields
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from standoff.errors import StandoffError
from standoff.surrogates.calibration import (
    MIN_CALIBRATION_GROUPS,
    Array,
    Calibration,
    calibrate_intervals,
    create_default_calibration,
)
from standoff.surrogates.folds import Indices, Split, encode_groups, select_holdout_splits

type Weights = dict[str, Any]  # nested dicts of arrays and JSON values; the keys are part of the file format

MIN_GROUPS = 3
# Calibration fits no further folds once it has held out this many rows and MIN_CALIBRATION_GROUPS groups.
CALIBRATION_ROWS = 1500
BLOCK_ROWS = 4096
# Keeps a far extrapolation of a log target finite.
MAX_LOG = 80.0

# The keys are part of model format version 1 and must never change.
_BASE_KEYS = ("log_target", "calibration_folds", "seed")
_CALIBRATION_KEYS = ("below", "above", "floor", "power", "trend", "groups", "note")
# Stored key: attribute, where their names differ. To rename a stored attribute, add it here.
_RENAMED_ATTRIBUTES = {"emphasis": "loss_weights"}


class Prediction(NamedTuple):
    """A predicted value and the bounds of its 95% interval."""

    value: Array
    low: Array
    high: Array


@dataclass(frozen=True)
class Scaler:
    """Standardises each column to mean 0 and standard deviation 1."""

    mean: Array
    scale: Array

    @classmethod
    def from_columns(cls, columns: Array) -> Self:
        mean, scale = columns.mean(axis=0, dtype=float), columns.std(axis=0, dtype=float)
        return cls(mean, np.where(scale > 1e-9 * np.abs(mean), scale, np.maximum(np.abs(mean), 1.0)))

    def scale_columns(self, columns: Array) -> Array:
        return (columns - self.mean) / self.scale

    def unscale_columns(self, columns: Array) -> Array:
        return columns * self.scale + self.mean


@dataclass(eq=False, kw_only=True)
class Surrogate:
    """A scikit-learn style regressor. A family is a dataclass whose fields are its parameters.

    It implements `_fit_weights` and `_predict_moments` on standardised inputs and targets, and lists its
    parameters in `stored_keys`. The target is shaped (row,), or (row, output) if it sets `multi_output`.
    `calibration_folds=0` skips calibration: the intervals then come from the family's own standard deviation.
    """

    name: ClassVar[str]
    multi_output: ClassVar[bool] = False
    # The parameters' keys in the model file. A released key must never change.
    stored_keys: ClassVar[tuple[str, ...]] = ()

    log_target: bool = False
    calibration_folds: int = 5
    seed: int = 0

    def _fit_weights(self, X: Array, y: Array, groups: Indices) -> Weights:
        raise NotImplementedError

    def _predict_moments(self, weights: Weights, X: Array) -> tuple[Array, Array | None]:
        """Return the mean, and the predictive standard deviation if the family has one. NumPy only."""
        raise NotImplementedError

    def _refit_weights(self, weights: Weights, X: Array, y: Array, groups: Indices) -> Weights:
        """Fit a calibration fold. A family may reuse the hyperparameters that it tuned for `weights`."""
        return self._fit_weights(X, y, groups)

    def _get_calibration_splits(self, groups: Indices) -> list[Split]:
        return select_holdout_splits(
            groups, CALIBRATION_ROWS, MIN_CALIBRATION_GROUPS, self.seed, self.calibration_folds
        )

    def _predict_out_of_fold(self, X: Array, y: Array, groups: Indices) -> tuple[Indices, Array, Array]:
        """Return the calibration rows, with their out-of-fold mean and standard deviation."""
        splits, moments = self._get_calibration_splits(groups), []
        for train, test in splits:
            fold_weights = [
                self._refit_weights(weights, X[train], target[train], encode_groups(groups[train]))
                for weights, target in zip(self.weights_, self._split_targets(y), strict=True)
            ]
            moments.append(self._predict_outputs(fold_weights, X[test]))
        mean, std = np.concatenate(moments, axis=1)
        return np.concatenate([test for _, test in splits]), mean, std

    def count_calibration_groups(self, groups: ArrayLike) -> int:
        """Return the number of groups that `fit` holds out for calibration, given each row's group."""
        groups = encode_groups(groups)
        splits = self._get_calibration_splits(groups) if self.calibration_folds else []
        return sum(len(np.unique(groups[test])) for _, test in splits)

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        calibration_group_count: int | None = None,
    ) -> Self:
        """Fit and calibrate. Rows with equal `groups` (a case, a laboratory) are held out together.

        Cross-validation passes the final model's `calibration_group_count`. Otherwise a fold, which has fewer
        groups, would get a larger small-sample factor and overstate the final model's coverage.
        """
        inputs, targets = _validate_matrix(X, "inputs"), np.asarray(y, float)
        self.single_output_ = targets.ndim == 1
        targets = _validate_matrix(targets[:, None] if self.single_output_ else targets, "targets")
        groups = encode_groups(np.arange(len(inputs)) if groups is None else groups)
        if not len(inputs) == len(targets) == len(groups):
            raise StandoffError(
                f"X, y and groups must have the same number of rows, not {len(inputs)}, {len(targets)} "
                f"and {len(groups)}."
            )
        if groups.max() + 1 < MIN_GROUPS:
            raise StandoffError(
                f"A model needs at least {MIN_GROUPS} independent cases; there are {groups.max() + 1}."
            )
        if self.log_target:
            if targets.min() <= 0:
                raise StandoffError(f"A log target must be positive; the minimum is {targets.min():g}.")
            targets = np.log(targets)
        self.input_scaler_, self.target_scaler_ = Scaler.from_columns(inputs), Scaler.from_columns(targets)
        inputs, targets = self.input_scaler_.scale_columns(inputs), self.target_scaler_.scale_columns(targets)
        self.weights_ = [self._fit_weights(inputs, target, groups) for target in self._split_targets(targets)]
        if self.calibration_folds:
            rows, mean, std = self._predict_out_of_fold(inputs, targets, groups)
            self.calibration_ = calibrate_intervals(
                inputs[rows], targets[rows] - mean, std, groups[rows], calibration_group_count
            )
        else:
            self.calibration_ = create_default_calibration(inputs.shape[1], targets.shape[1])
        return self

    def predict(self, X: ArrayLike) -> Array:
        return self.predict_all(X).value

    def predict_interval(self, X: ArrayLike) -> tuple[Array, Array]:
        return self.predict_all(X)[1:]

    def predict_all(self, X: ArrayLike) -> Prediction:
        """Return the value and its interval from one pass."""
        if not hasattr(self, "calibration_"):
            raise StandoffError(f"This {self.name} model has not been fitted.")
        inputs = _validate_matrix(X, "inputs")
        if inputs.shape[1] != self.n_features_in_:
            raise StandoffError(f"The model takes {self.n_features_in_} inputs, not {inputs.shape[1]}.")
        result = np.empty((3, len(inputs), len(self.target_scaler_.mean)))
        for start in range(0, len(inputs), BLOCK_ROWS):
            rows = slice(start, start + BLOCK_ROWS)
            block = self.input_scaler_.scale_columns(inputs[rows])
            mean, std = self._predict_outputs(self.weights_, block)
            below, above = self.calibration_.compute_margins(block, std)
            result[:, rows] = self.target_scaler_.unscale_columns(
                np.stack([mean, mean - below, mean + above])
            )
        if self.log_target:
            result = np.exp(result.clip(-MAX_LOG, MAX_LOG))
        return Prediction(*(result[..., 0] if self.single_output_ else result))

    def _split_targets(self, y: Array) -> list[Array]:
        return [y] if self.multi_output else list(y.T)

    def _predict_outputs(self, weight_sets: list[Weights], X: Array) -> tuple[Array, Array]:
        moments = [self._predict_moments(weights, X) for weights in weight_sets]
        stds = [np.ones_like(mean) if std is None else std for mean, std in moments]
        return np.column_stack([mean for mean, _ in moments]), np.column_stack(stds)

    @property
    def n_features_in_(self) -> int:
        return len(self.input_scaler_.mean)

    def to_state(self) -> dict[str, Any]:
        """Serialize the fitted model. Every key is part of model format version 1 and must never change."""
        return {
            "family": self.name,
            "parameters": _serialize_attributes(self, _BASE_KEYS + self.stored_keys),
            "single_output": self.single_output_,
            "inputs": {"centre": self.input_scaler_.mean, "scale": self.input_scaler_.scale},
            "targets": {"centre": self.target_scaler_.mean, "scale": self.target_scaler_.scale},
            "weights": {str(index): weights for index, weights in enumerate(self.weights_)},
            "calibration": _serialize_attributes(self.calibration_, _CALIBRATION_KEYS),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        model = cls(**_deserialize_attributes(state["parameters"]))
        model.single_output_ = bool(state["single_output"])
        model.input_scaler_ = Scaler(state["inputs"]["centre"], state["inputs"]["scale"])
        model.target_scaler_ = Scaler(state["targets"]["centre"], state["targets"]["scale"])
        model.weights_ = [state["weights"][str(index)] for index in range(len(state["weights"]))]
        model.calibration_ = Calibration(**_deserialize_attributes(state["calibration"]))
        return model

    # scikit-learn's estimator interface is implemented here because importing its base classes takes seconds.

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def set_params(self, **parameters: Any) -> Self:
        valid_names = self.get_params()
        for name, value in parameters.items():
            if name not in valid_names:
                raise StandoffError(
                    f"{self.name} has no parameter {name!r}. It has: {', '.join(valid_names)}."
                )
            setattr(self, name, value)
        return self

    def score(self, X: ArrayLike, y: ArrayLike) -> float:
        from sklearn.metrics import r2_score

        return float(r2_score(y, self.predict(X)))

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import RegressorTags, Tags, TargetTags

        target_tags = TargetTags(required=True, multi_output=True)
        return Tags(estimator_type="regressor", target_tags=target_tags, regressor_tags=RegressorTags())


def _serialize_attributes(instance: object, keys: tuple[str, ...]) -> dict[str, Any]:
    return {key: getattr(instance, _RENAMED_ATTRIBUTES.get(key, key)) for key in keys}


def _deserialize_attributes(values: dict[str, Any]) -> dict[str, Any]:
    return {_RENAMED_ATTRIBUTES.get(key, key): value for key, value in values.items()}


def _validate_matrix(values: ArrayLike, name: str) -> Array:
    matrix = np.asarray(values)
    if matrix.dtype != np.float32:
        matrix = matrix.astype(float, copy=False)
    if matrix.ndim != 2 or not matrix.size:
        raise StandoffError(f"The {name} must be a non-empty 2-D array; their shape is {matrix.shape}.")
    if not np.isfinite(matrix).all():
        row, column = np.argwhere(~np.isfinite(matrix))[0] + 1
        raise StandoffError(f"The {name} have a non-finite value in row {row}, column {column}.")
    return matrix
