"""The surrogate conditioned on the cases of one region, by kriging its residuals.

The conditioned prediction passes through every simulated load, and its margin shrinks towards each case.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from standoff.features.gains import Floats
from standoff.features.inputs import Sources
from standoff.prediction import CampaignModel
from standoff.prediction.envelope import DESIGN_LOADS, split_sources
from standoff.prediction.evaluation import predict_at_site
from standoff.surrogates.folds import Indices

# Correlation lengths: in position, as a fraction of the typical distance from the region to a point; in the
# logarithm of mass; and in velocity.
POSITION_LENGTH_RATIO, LOG_MASS_LENGTH, VELOCITY_LENGTH_M_S = 0.5, 2.5, 800.0
NUGGET = 1e-3  # The uncorrelated fraction of the residuals' variance.
MAX_CASE_COUNT = 1000


class Estimate(NamedTuple):
    """Logarithms, shaped (candidate, point, design load). `margin` is the surrogate's own upper margin."""

    mean: Floats
    margin: Floats


class Posterior:
    """`sources` and `candidates` are rows of mass, position and velocity. `loads` is (case, point, load)."""

    def __init__(self, model: CampaignModel, sources: Floats, loads: Floats, candidates: Floats) -> None:
        # The factorisation is cubic in the case count. Cases with low loads say little about the maxima.
        cases = np.argsort(-(loads / loads.max(axis=0)).max(axis=(1, 2)), kind="stable")[:MAX_CASE_COUNT]
        self._model, self._sources, self._loads = model, sources[cases], loads[cases]
        self._candidates = candidates
        points = model.probes.points[:: 1 + len(model.probes) // 1000]
        distance_m = float(np.median(cdist(points, candidates[:, 1:4]).min(axis=1)))
        self._lengths = np.repeat(
            [LOG_MASS_LENGTH, POSITION_LENGTH_RATIO * distance_m, VELOCITY_LENGTH_M_S], [1, 3, 3]
        )
        self._weights, _ = self._compute_kriging_weights(self._sources)
        # The surrogate's margins are calibrated on held-out cases, so they belong to this variance.
        self._holdout_variance = float(np.mean(1 / np.diag(self._invert_correlations(self._sources))))

    def estimate_loads(self, points: Indices) -> Estimate:
        def predict_logs(rows: Floats) -> Floats:
            sources: Sources = split_sources(rows)
            model = self._model
            prediction = predict_at_site(model.surrogate, model.feature_set, model.site[points], sources)
            return np.log(
                [prediction.value[..., : len(DESIGN_LOADS)], prediction.high[..., : len(DESIGN_LOADS)]]
            )

        residuals = np.log(self._loads[:, points]) - predict_logs(self._sources)[0]
        value, high = predict_logs(self._candidates)
        return Estimate(value + np.tensordot(self._weights, residuals, 1), high - value)

    def compute_margin_scales(self, planned: list[int] | None = None) -> Floats:
        """Return each candidate's remaining fraction of the margin, once the `planned` ones are simulated."""
        _, variances = self._compute_kriging_weights(
            np.vstack([self._sources, self._candidates[planned or []]])
        )
        return np.sqrt(np.clip(variances / self._holdout_variance, 0, 1))

    def _compute_kriging_weights(self, sources: Floats) -> tuple[Floats, Floats]:
        """Return the weights, shaped (candidate, source), and each candidate's remaining variance."""
        correlations = self._compute_correlations(self._candidates, sources)
        weights = correlations @ self._invert_correlations(sources)
        return weights, 1 - (weights * correlations).sum(axis=1)

    def _invert_correlations(self, sources: Floats) -> Floats:
        return np.linalg.inv(self._compute_correlations(sources, sources) + NUGGET * np.eye(len(sources)))

    def _compute_correlations(self, first: Floats, second: Floats) -> Floats:
        """Return the Matern 3/2 kernel."""
        scaled = (
            np.column_stack([np.log(rows[:, 0]), rows[:, 1:]]) / self._lengths for rows in (first, second)
        )
        distances = np.sqrt(3) * cdist(*scaled)
        return (1 + distances) * np.exp(-distances)
