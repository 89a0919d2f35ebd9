"""Evaluation of a fitted surrogate at points of a site."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from standoff.errors import StandoffError
from standoff.features.gains import Floats
from standoff.features.inputs import FEATURE_SETS, Sources
from standoff.features.site import Site
from standoff.geometry import Probes
from standoff.physics.loads import QUANTITIES
from standoff.surrogates import Prediction, Surrogate

ROWS_PER_BATCH = 4000  # A batch's feature matrix fits in the CPU cache.
COINCIDENCE_TOLERANCE_M = 1e-3
MIN_LOAD = 1e-6


@dataclass(frozen=True, eq=False)
class QueryPoints:
    """`interval_scale`, shaped (point, quantity), exceeds 1 at points that were not trained on."""

    site: Site
    interval_scale: Floats | None = None

    def __getitem__(self, indices: slice) -> Self:
        scale = None if self.interval_scale is None else self.interval_scale[indices]
        return replace(self, site=self.site[indices], interval_scale=scale)


def predict_at_site(surrogate: Surrogate, feature_set: str, site: Site, sources: Sources) -> Prediction:
    """Return loads and their intervals, each shaped (source, point, quantity)."""
    result = np.empty((3, len(sources[0]), len(site), len(QUANTITIES)))
    batch_size = max(ROWS_PER_BATCH // len(site), 1)
    for start in range(0, len(sources[0]), batch_size):
        batch = slice(start, start + batch_size)
        X, baseline = FEATURE_SETS[feature_set](
            site, (sources[0][batch], sources[1][batch], sources[2][batch])
        )
        result[:, batch] = (np.array(surrogate.predict_all(X)) * baseline).reshape(result[:, batch].shape)
    return Prediction(*np.maximum(result, MIN_LOAD, out=result))


def interpolate_query_points(
    probes: Probes, site: Site, trained_point_count: int, unseen_point_scores: dict[str, Any] | None
) -> QueryPoints:
    """Interpolate `site` at `probes`. Raise StandoffError where the error at a new point is unknown."""
    distances = site[:trained_point_count].interpolate_points(probes.points, probes.normals)[1]
    is_unseen = distances > COINCIDENCE_TOLERANCE_M
    is_on_surface = probes.normals.any(axis=1)
    is_unsupported = is_unseen & (~is_on_surface | (unseen_point_scores is None))
    if is_unsupported.any():
        index = int(is_unsupported.argmax())
        cause = (
            "the campaign has too few surface points to measure the error between them"
            if is_on_surface[index]
            else "it is not on the structure's surface"
        )
        raise StandoffError(
            f"Point {probes.names[index]!r} is not one of the model's probes, and {cause}. "
            "Add it to the campaign's probes."
        )
    interpolated = site.interpolate_points(probes.points, probes.normals)[0]
    if not unseen_point_scores or not is_unseen.any():
        return QueryPoints(interpolated)
    scales = [unseen_point_scores[name]["widening"] for name in QUANTITIES]
    return QueryPoints(interpolated, np.where(is_unseen[:, None], scales, 1.0))
