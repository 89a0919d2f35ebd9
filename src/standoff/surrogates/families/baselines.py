"""Baselines for comparisons. They share the families' scaling and calibration, and are never stored."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.svm import SVR
from threadpoolctl import threadpool_limits

from standoff.surrogates.folds import Indices, select_holdout_splits, subsample_rows
from standoff.surrogates.protocol import Array, Surrogate, Weights

SVR_PENALTIES, SVR_GAMMAS = (1.0, 10.0, 100.0), (0.1, 0.3, 1.0)
SVR_TUNING_ROWS = 800


@dataclass(eq=False, kw_only=True)
class SupportVectorRegression(Surrogate):
    """Gaussian-kernel SVR with tuned width and penalty. Its cost is quadratic, hence `max_rows`."""

    name = "svr"

    max_rows: int = 4000

    def _fit_weights(self, X: Array, y: Array, groups: Indices) -> Weights:
        rows = subsample_rows(SVR_TUNING_ROWS, len(X), np.random.default_rng(self.seed))
        splits = [
            (rows[train], rows[test])
            for train, test in select_holdout_splits(groups[rows], 150, 5, self.seed)
        ]

        def compute_holdout_error(settings: dict[str, float]) -> float:
            errors = [
                SVR(**settings).fit(X[train], y[train]).predict(X[test]) - y[test] for train, test in splits
            ]
            return float(np.square(np.concatenate(errors)).mean())

        grid = [
            {"C": penalty, "gamma": gamma / X.shape[1], "epsilon": 0.05}
            for penalty, gamma in product(SVR_PENALTIES, SVR_GAMMAS)
        ]
        return self._refit_weights({"settings": min(grid, key=compute_holdout_error)}, X, y, groups)

    def _refit_weights(self, weights: Weights, X: Array, y: Array, groups: Indices) -> Weights:
        rows = subsample_rows(self.max_rows, len(X), np.random.default_rng(self.seed))
        return weights | {"estimator": SVR(**weights["settings"]).fit(X[rows], y[rows])}

    def _predict_moments(self, weights: Weights, X: Array) -> tuple[Array, None]:
        return weights["estimator"].predict(X), None


@dataclass(eq=False, kw_only=True)
class BoostedTrees(Surrogate):
    """Single-threaded: OpenMP threads synchronise at every split, and stall if one core is busy."""

    name = "trees"

    tree_count: int = 300

    def _fit_weights(self, X: Array, y: Array, groups: Indices) -> Weights:
        # Its own early stopping would hold out rows, not groups.
        trees = HistGradientBoostingRegressor(
            max_iter=self.tree_count,
            min_samples_leaf=int(np.clip(len(X) // 20, 2, 20)),
            early_stopping=False,
            random_state=self.seed,
        )
        with threadpool_limits(1, "openmp"):
            return {"trees": trees.fit(X, y)}

    def _predict_moments(self, weights: Weights, X: Array) -> tuple[Array, None]:
        with threadpool_limits(1, "openmp"):
            return weights["trees"].predict(X), None


@dataclass(eq=False, kw_only=True)
class Formula(Surrogate):
    """Predicts 1 for a target that is a ratio to an empirical formula. Only its intervals are fitted."""

    name = "formula"
    multi_output = True

    def _fit_weights(self, X: Array, y: Array, groups: Indices) -> Weights:
        unit_ratio = np.full(y.shape[1], 0.0 if self.log_target else 1.0)
        return {"unit_ratio": self.target_scaler_.scale_columns(unit_ratio)}

    def _predict_moments(self, weights: Weights, X: Array) -> tuple[Array, None]:
        return np.tile(weights["unit_ratio"], (len(X), 1)), None


BASELINES: dict[str, type[Surrogate]] = {
    baseline.name: baseline for baseline in (SupportVectorRegression, BoostedTrees, Formula)
}
