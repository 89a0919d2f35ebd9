"""Error and interval metrics. Relative metrics are fractions."""

from typing import Any

import numpy as np

from standoff.surrogates.protocol import Array, Prediction

type Scores = dict[str, Any]


def compute_relative_errors(truth: Array, predicted: Array) -> Array:
    return np.abs(predicted - truth) / np.abs(truth)


def compute_scores(truth: Array, prediction: Prediction) -> Scores:
    """Return the metrics of one quantity. A metric that is undefined for these values is None.

    `bias` is the mean of predicted / true - 1, `picp` the fraction of true values inside the interval,
    `above` the fraction above it, and `nmpiw` the mean interval width over the range of the predictions.
    """
    truth, value, low, high = (np.ravel(column) for column in np.broadcast_arrays(truth, *prediction))
    if not len(truth):
        return {"count": 0} | dict.fromkeys(("mape", "bias", "rmse", "r2", "picp", "above", "width", "nmpiw"))
    mean_squared_error, width = np.mean((value - truth) ** 2), np.mean(high - low)
    return {
        "count": len(truth),
        "mape": float(compute_relative_errors(truth, value).mean()) if truth.all() else None,
        "bias": float(np.mean(value / truth - 1)) if truth.all() else None,
        "rmse": float(np.sqrt(mean_squared_error)),
        "r2": float(1 - mean_squared_error / truth.var()) if np.ptp(truth) else None,
        "picp": float(np.mean((low <= truth) & (truth <= high))),
        "above": float(np.mean(truth > high)),
        "width": float(width),
        "nmpiw": float(width / np.ptp(value)) if np.ptp(value) else None,
    }
