"""The default surrogate: an ensemble of variational networks, calibrated on their out-of-fold residuals."""

from dataclasses import dataclass

import numpy as np

from standoff.surrogates.components.dense import Activation, Likelihood, evaluate_network
from standoff.surrogates.families.network import VariationalNetwork
from standoff.surrogates.folds import Indices, Split, split_by_group
from standoff.surrogates.optimizers.config import TrainingConfig
from standoff.surrogates.protocol import Array, Weights
from standoff.threads import map_in_threads

# Noisy data needs the full KL term and noise-free data very little. Small tables try each weight.
KL_WEIGHTS = (0.03, 0.2, 1.0)
SMALL_TABLE_ROWS = 5000
# At this row count, a member's noise is clipped to its interquartile range; with more rows, less.
NOISE_CLIPPING_ROWS = 100
DEFAULT_BATCH_SIZE = 512


@dataclass(eq=False, kw_only=True)
class BayesianEnsemble(VariationalNetwork):
    """An ensemble of heteroscedastic networks.

    Each pair of members holds out one fold of the groups, so calibration needs no further training.
    `kl_weight=None` selects the weight of the KL term on those folds. `decay` is decoupled weight decay,
    which helps when the rows of a group are strongly correlated.
    """

    name = "bdl"
    stored_keys = (*VariationalNetwork.stored_keys, "members", "likelihood", "kl_weight", "decay", "batch")

    layers: int = 3
    units: int = 48
    activation: Activation = "smooth"
    learning_rate: float = 0.01
    members: int = 10
    likelihood: Likelihood = "normal"
    kl_weight: float | None = None
    decay: float = 0.0
    batch: int = DEFAULT_BATCH_SIZE

    def get_step_count(self, row_count: int) -> int:
        batch_factor = min(DEFAULT_BATCH_SIZE / self._get_batch_size(row_count), 1)
        return self.steps or round(600 + 12 * np.sqrt(row_count) * batch_factor)

    def _get_batch_size(self, row_count: int) -> int:
        return min(self.batch, 64 if row_count < 300 else 128 if row_count < SMALL_TABLE_ROWS else row_count)

    def _get_calibration_splits(self, groups: Indices) -> list[Split]:
        """Return one split for each pair of members."""
        if not self.calibration_folds:
            return [(np.arange(len(groups)), np.empty(0, np.intp))]
        return split_by_group(groups, self.calibration_folds, seed=self.seed)[: (self.members + 1) // 2]

    def _fit_weights(self, X: Array, y: Array, groups: Indices) -> Weights:
        architecture = self.layers, self.units, self.activation, self.likelihood
        config = TrainingConfig(*architecture, True, "soap", self._get_batch_size(len(X)), self.decay)
        step_count, splits = self.get_step_count(len(X)), self._get_calibration_splits(groups)

        def fit_members(members: range, kl_weight: float) -> dict[int, Weights]:
            def fit_member(member: int) -> Weights:
                rows = splits[member // 2 % len(splits)][0]
                layers, _ = self._fit_posterior(
                    config, X[rows], y[rows], member=member, step_count=step_count, kl_weight=kl_weight
                )
                # Few rows constrain the noise function poorly, so clip it to quantiles nearer its median.
                tail = 0.5 * NOISE_CLIPPING_ROWS / (NOISE_CLIPPING_ROWS + len(rows))
                _, log_noise = evaluate_network(
                    layers, X[rows[:: 1 + len(rows) // 20_000]], self.activation, True
                )
                noise_range = np.float32(np.quantile(log_noise, [tail, 1 - tail], axis=0))
                return {"layers": layers, "noise_range": noise_range}

            return dict(zip(members, map_in_threads(fit_member, members), strict=True))

        def compute_holdout_error(members: dict[int, Weights]) -> float:
            return sum(
                np.sum((self._evaluate_members([member], X[test])[0] - y[test]) ** 2)
                for member, (_, test) in zip(members.values(), splits, strict=False)
            )

        if self.kl_weight is None and len(X) < SMALL_TABLE_ROWS and self.calibration_folds:
            trials = {weight: fit_members(range(0, self.members, 2), weight) for weight in KL_WEIGHTS}
            kl_weight = min(trials, key=lambda weight: compute_holdout_error(trials[weight]))
            members = trials[kl_weight] | fit_members(range(1, self.members, 2), kl_weight)
        else:
            kl_weight = KL_WEIGHTS[0] if self.kl_weight is None else self.kl_weight
            members = fit_members(range(self.members), kl_weight)
        return {str(index): members[index] for index in range(self.members)}

    def _evaluate_members(self, members: list[Weights], X: Array) -> tuple[Array, Array, Array]:
        """Return the mean, the noise variance and the within-pair variance, at the posterior means."""
        X = X.astype(np.float32, copy=False)
        means, log_noises = np.empty(
            (2, len(members), len(X), members[0]["noise_range"].shape[1]), np.float32
        )
        for index, member in enumerate(members):
            means[index], log_noise = evaluate_network(member["layers"], X, self.activation, True)
            low, high = member["noise_range"]
            log_noises[index] = np.minimum(np.maximum(log_noise, low), high)
        noise_variance = np.exp(2 * log_noises).mean(axis=0) * (2 if self.likelihood == "laplace" else 1)
        pair_variance = ((means[:-1:2] - means[1::2]) ** 2).sum(axis=0) / max(len(members) // 2 * 2, 1)
        return means.mean(axis=0), noise_variance, pair_variance

    def _predict_moments(self, weights: Weights, X: Array) -> tuple[Array, Array]:
        members = [weights[str(index)] for index in range(len(weights))]
        mean, noise_variance, pair_variance = self._evaluate_members(members, X)
        return mean, np.sqrt(noise_variance + pair_variance)

    def _predict_out_of_fold(self, X: Array, y: Array, groups: Indices) -> tuple[Indices, Array, Array]:
        weights, splits = self.weights_[0], self._get_calibration_splits(groups)
        moments = []
        for fold, (_, test) in enumerate(splits):
            members = [
                weights[str(index)] for index in range(self.members) if index // 2 % len(splits) == fold
            ]
            moments.append(self._evaluate_members(members, X[test]))
        mean, noise_variance, pair_variance = np.concatenate(moments, axis=1)
        rows = np.concatenate([test for _, test in splits])
        # A pair's squared error exceeds the ensemble's by a fraction of `pair_variance`. Subtract it.
        residuals, variance = y[rows] - mean, noise_variance + pair_variance
        excess = (len(splits) - 1) / self.members * (pair_variance / variance).mean(axis=0)
        excess_fraction = np.minimum(excess / ((residuals**2 / variance).mean(axis=0) + 1e-12), 0.5)
        return rows, y[rows] - residuals * np.sqrt(1 - excess_fraction), np.sqrt(variance)
