"""Selection between a target and its logarithm."""

from dataclasses import replace

import numpy as np

from standoff.surrogates import create
from standoff.surrogates.folds import Indices, split_by_group, subsample_rows
from standoff.surrogates.protocol import MIN_GROUPS, Array
from standoff.training.cross_validation import cross_validate

PILOT_ROWS, PILOT_CANDIDATES, PILOT_FOLDS = 1000, 200, 4


def should_log_transform(X: Array, y: Array, groups: Indices, seed: int = 0) -> bool:
    """Cross-validate a small RVM on `y` and on its logarithm, and compare the held-out likelihoods.

    Unlike an error metric, the likelihood favours neither small nor large values (Box and Cox, 1964). It is a
    Laplace likelihood, for robustness to outliers. The logarithm must be better by one standard error.
    """
    if y.min() <= 0 or not np.ptp(y):
        return False
    rows = subsample_rows(PILOT_ROWS, len(X), np.random.default_rng(seed))
    X, y, groups = X[rows], y[rows], groups[rows]
    if len(np.unique(groups)) <= MIN_GROUPS:
        groups = np.arange(len(X))
    if len(X) <= MIN_GROUPS:
        return False
    pilot = create("rvm", candidates=PILOT_CANDIDATES, calibration_folds=0, seed=seed)

    def compute_absolute_errors(target: Array) -> Array:
        result = cross_validate(
            split_by_group(groups, PILOT_FOLDS, seed=seed),
            lambda _, train: replace(pilot).fit(X[train], target[train]),
            lambda model, test: model.predict_all(X[test]),
        )
        return np.abs(result.prediction.value[0] - target)

    # The geometric mean is the Jacobian that converts errors of the logarithm to the target's unit.
    gains = compute_absolute_errors(y) - compute_absolute_errors(np.log(y)) * np.exp(np.log(y).mean())
    return bool(gains.mean() > gains.std() / np.sqrt(len(gains)))
