"""The relevance vector machine: a sparse Bayesian sum of Gaussian kernels."""

from dataclasses import dataclass

import numpy as np

from standoff.surrogates.components.kernel import build_kernel_basis
from standoff.surrogates.folds import Indices, subsample_rows
from standoff.surrogates.protocol import BLOCK_ROWS, Array, Surrogate, Weights

TUNING_ROWS, TUNING_CENTRES = 4000, 250
# Tuned widths suit a shared prior precision. With one for each weight, narrower kernels do better.
WIDTH_FACTOR = 0.85
# Ratio of the variance due to the weights to the noise variance. Larger only if the noise estimate collapses.
MAX_LEVERAGE = 15.0
# Widths tuned on fewer rows than this overfit, and are not reused in calibration folds.
MIN_ROWS_TO_REUSE_WIDTHS = 500


@dataclass(eq=False, kw_only=True)
class RelevanceVectorMachine(Surrogate):
    """`width` is in standard deviations of the inputs; None tunes one for each input.

    Every row informs the weights, and up to `candidates` of them may become relevance vectors.
    """

    name = "rvm"
    multi_output = True
    stored_keys = ("width", "candidates", "iterations")

    width: float | None = None
    candidates: int = 1500
    iterations: int = 200

    def _fit_weights(self, X: Array, y: Array, groups: Indices) -> Weights:
        from standoff.surrogates.optimizers.sparse_bayes import tune_widths

        if self.width is not None:
            return self._fit_sparse_weights(X, y, np.full(X.shape[1], self.width))
        rng = np.random.default_rng(self.seed)
        rows, centres = subsample_rows(TUNING_ROWS, len(X), rng), subsample_rows(TUNING_CENTRES, len(X), rng)
        return self._fit_sparse_weights(X, y, WIDTH_FACTOR * tune_widths(X[rows], y[rows], X[centres]))

    def _refit_weights(self, weights: Weights, X: Array, y: Array, groups: Indices) -> Weights:
        must_retune = len(X) < MIN_ROWS_TO_REUSE_WIDTHS
        fold_weights = (
            self._fit_weights(X, y, groups)
            if must_retune
            else self._fit_sparse_weights(X, y, weights["widths"])
        )
        # On few rows the noise estimate varies widely between folds, so all use that of the full fit.
        for index, output in fold_weights["outputs"].items():
            output["noise"] = weights["outputs"][index]["noise"]
        return fold_weights

    def _fit_sparse_weights(self, X: Array, y: Array, widths: Array) -> Weights:
        from standoff.surrogates.optimizers.sparse_bayes import maximize_evidence

        unique_rows = np.unique(X, axis=0)
        centres = unique_rows[
            subsample_rows(self.candidates, len(unique_rows), np.random.default_rng(self.seed))
        ]
        gram = np.zeros((len(centres) + 1, len(centres) + 1))
        projections = np.zeros((len(gram), y.shape[1]))
        for start in range(0, len(X), BLOCK_ROWS):
            basis = build_kernel_basis(X[start : start + BLOCK_ROWS], centres, widths)
            gram += basis.T @ basis
            projections += basis.T @ y[start : start + BLOCK_ROWS]
        posteriors = [
            maximize_evidence(gram, projection, float(target @ target), len(X), self.iterations)
            for projection, target in zip(projections.T, y.T, strict=True)
        ]
        # Column 0 of the basis is the constant.
        active_columns = np.unique(np.concatenate([[0], *(posterior.active for posterior in posteriors)]))
        outputs = {
            str(index): {
                "kept": np.searchsorted(active_columns, posterior.active),
                "mean": posterior.mean,
                "leverage_root": posterior.covariance_root / np.sqrt(posterior.noise_variance),
                "noise": posterior.noise_variance,
            }
            for index, posterior in enumerate(posteriors)
        }
        return {"widths": widths, "centres": centres[active_columns[1:] - 1], "outputs": outputs}

    def _predict_moments(self, weights: Weights, X: Array) -> tuple[Array, Array]:
        basis = build_kernel_basis(X, weights["centres"], weights["widths"])
        mean, variance = np.empty((2, len(X), len(weights["outputs"])))
        for index, output in weights["outputs"].items():
            active = basis[:, output["kept"]]
            mean[:, int(index)] = active @ output["mean"]
            leverage = np.square(active @ output["leverage_root"]).sum(axis=1)
            variance[:, int(index)] = output["noise"] * (1 + np.minimum(leverage, MAX_LEVERAGE))
        return mean, np.sqrt(variance)

    @property
    def relevance_vectors_(self) -> Array:
        """The training rows that survived pruning, in the inputs' units."""
        return self.input_scaler_.unscale_columns(self.weights_[0]["centres"])

    @property
    def noise_(self) -> Array:
        """Each output's estimated noise, as a standard deviation of the target (or of its log)."""
        outputs = self.weights_[0]["outputs"]
        return self.target_scaler_.scale * np.sqrt(
            [outputs[str(index)]["noise"] for index in range(len(outputs))]
        )
