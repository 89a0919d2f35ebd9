"""Calibration of 95% prediction intervals from the residuals of held-out groups."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from standoff.surrogates.folds import Indices, encode_groups

type Array = NDArray[np.floating[Any]]

CONFIDENCE_LEVEL = 0.95
NORMAL_QUANTILE = 1.959964
# With fewer independent residuals, the conformal 95% quantile lies beyond the largest of them.
MIN_CALIBRATION_GROUPS = 19
# From this effective sample size, each tail gets its own quantile.
MIN_SAMPLES_FOR_ASYMMETRY = 400
# Rows per coefficient that the regression of the standard deviation on the inputs requires.
MIN_ROWS_PER_COEFFICIENT = 25
MIN_STD = 1e-6


@dataclass(frozen=True)
class Calibration:
    """Each output's interval margins are `below` and `above` times a corrected standard deviation.

    That is hypot(std, `floor`) ** `power` * exp(X @ `trend`), where std is the family's own estimate.
    `groups` is the number of calibration groups. `note` is a warning about the intervals, or empty.
    """

    below: Array
    above: Array
    floor: Array
    power: Array
    trend: Array
    groups: int
    note: str

    def compute_margins(self, X: Array, std: Array) -> tuple[Array, Array]:
        # The trend is clipped so that an interval cannot collapse far from the training data.
        trend = np.minimum(np.maximum(X @ self.trend, -1.0), 2.0)
        corrected_std = np.exp(self.power * _compute_log_std(std, self.floor) + trend)
        return self.below * corrected_std, self.above * corrected_std


def create_default_calibration(input_count: int, output_count: int) -> Calibration:
    """Return the calibration that gives normal intervals from the family's own standard deviation."""
    quantile, floor = np.full(output_count, NORMAL_QUANTILE), np.full(output_count, MIN_STD)
    trend = np.zeros((input_count, output_count))
    note = "The intervals are the model's own. They were not calibrated on held-out cases."
    return Calibration(quantile, quantile, floor, np.ones(output_count), trend, 0, note)


def calibrate_intervals(
    X: Array, residuals: Array, std: Array, groups: Indices, group_count: int | None = None
) -> Calibration:
    """Calibrate on out-of-fold `residuals` (true minus predicted), shaped (row, output).

    `group_count` selects the method and its small-sample factor. It defaults to the number of `groups`.
    """
    groups = encode_groups(groups)
    group_count = group_count or int(groups.max()) + 1
    ones = np.ones(residuals.shape[1])
    power, trend = ones.copy(), np.zeros((X.shape[1], len(ones)))
    # With too few rows to verify the family's standard deviation, a high floor makes it nearly constant.
    can_fit_std = group_count >= MIN_CALIBRATION_GROUPS and len(X) >= MIN_ROWS_PER_COEFFICIENT * (
        X.shape[1] + 2
    )
    floor = (0.2 if can_fit_std else 1.5) * np.median(np.abs(residuals), axis=0) + MIN_STD
    for output, log_std in enumerate(_compute_log_std(std, floor).T if can_fit_std else ()):
        power[output], trend[:, output] = _fit_std_correction(X, residuals[:, output], log_std)
    unscaled = Calibration(ones, ones, floor, power, trend, group_count, "")
    scores = residuals / unscaled.compute_margins(X, std)[0]
    if group_count >= MIN_CALIBRATION_GROUPS:
        below, above = np.array([_compute_conformal_bounds(column, groups) for column in scores.T]).T
        return replace(unscaled, below=below, above=above)

    from scipy.stats import t

    # Ratio of Student's prediction interval to the normal one.
    interval_scale = (
        t.ppf((1 + CONFIDENCE_LEVEL) / 2, group_count - 1) * np.sqrt(1 + 1 / group_count) / NORMAL_QUANTILE
    )
    normal_bound = NORMAL_QUANTILE * np.sqrt(np.mean(scores**2, axis=0))
    bound = interval_scale * np.maximum(normal_bound, np.quantile(np.abs(scores), CONFIDENCE_LEVEL, axis=0))
    note = (
        f"Only {group_count} independent cases could be held out, and calibrating a 95% interval needs "
        f"{MIN_CALIBRATION_GROUPS}. The intervals are widened by {interval_scale - 1:.0%} to allow for that."
    )
    return replace(unscaled, below=bound, above=bound, note=note)


def _compute_log_std(std: Array, floor: Array) -> Array:
    return np.log(std**2 + floor**2) / 2


def _fit_std_correction(X: Array, residuals: Array, log_std: Array) -> tuple[float, Array]:
    """Return (power, trend) from a ridge-penalised gamma regression of |residuals| / std (Fisher scoring)."""
    magnitudes = np.abs(residuals) / np.exp(log_std) + 1e-12
    design = np.column_stack([np.ones(len(X)), log_std - log_std.mean(), X])
    penalty = np.r_[0.0, 10.0, np.full(X.shape[1], 50 + 0.01 * len(X))]
    inverse_information = np.linalg.inv(design.T @ design + np.diag(penalty))
    coefficients = np.r_[np.log(magnitudes.mean()), np.zeros(X.shape[1] + 1)]
    for _ in range(15):
        working_residuals = np.minimum(magnitudes * np.exp(-design @ coefficients), 8.0) - 1
        coefficients += 0.7 * inverse_information @ (design.T @ working_residuals - penalty * coefficients)
    return float(np.clip(1 + coefficients[1], 0.0, 2.0)), coefficients[2:]


def _compute_conformal_bounds(scores: Array, groups: Indices) -> tuple[float, float]:
    """Return the lower and upper conformal quantiles of `scores`, with equal weight for each group."""
    group_sizes = np.bincount(groups)
    weights = 1 / group_sizes[groups]

    def compute_quantile(values: Array, level: float) -> float:
        return float(np.quantile(values, min(level, 1.0), weights=weights, method="inverted_cdf"))

    # Rows of a group are correlated. The variance of the groups' miss rates gives the effective sample size.
    miss_rates = (
        np.bincount(groups, np.abs(scores) > compute_quantile(np.abs(scores), CONFIDENCE_LEVEL)) / group_sizes
    )
    variance = max(miss_rates.var(ddof=1) / len(group_sizes), 1e-12)
    sample_size = max(
        min(CONFIDENCE_LEVEL * (1 - CONFIDENCE_LEVEL) / variance, len(scores)),
        len(group_sizes),
        MIN_CALIBRATION_GROUPS,
    )
    level = CONFIDENCE_LEVEL * (1 + 1 / sample_size)
    if sample_size < MIN_SAMPLES_FOR_ASYMMETRY:
        bound = compute_quantile(np.abs(scores), level)
        return bound, bound
    tail_level = (1 + level) / 2
    return max(compute_quantile(-scores, tail_level), 0.0), max(compute_quantile(scores, tail_level), 0.0)
