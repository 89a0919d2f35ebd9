"""The mesh error that a model includes in its intervals. Arrays are shaped (point, MESH_ERRORS)."""

import numpy as np

from standoff.features.gains import Floats
from standoff.features.site import Site
from standoff.surrogates import Prediction

CASE_QUANTILE = 0.95
MIN_NEIGHBOUR_WEIGHT = 0.01


def reduce_case_errors(errors: Floats) -> Floats | None:
    """Return each point's upper quantile of `errors` (case, point, load), or None if a load has no estimate.

    A point with no estimate in any case takes the largest value of the other points.
    """
    is_missing = np.isnan(errors).all(axis=0)
    if is_missing.all(axis=0).any():
        return None
    bounds = np.nanquantile(np.where(is_missing, 0, errors), CASE_QUANTILE, axis=0, method="higher").clip(0)
    return np.where(is_missing, bounds.max(axis=0), bounds)


def interpolate_mesh_error(errors: Floats, site: Site) -> Floats:
    """Return the maximum of `errors` over the interpolation neighbours of each point of `site`."""
    return np.where(site.row_weights[..., None] > MIN_NEIGHBOUR_WEIGHT, errors[site.rows], 0).max(axis=1)


def widen_intervals(prediction: Prediction, errors: Floats) -> None:
    """Scale the bounds of peak and impulse by `1 + errors`, in place.

    The mesh error is a bias, not independent noise, so addition in quadrature would understate the bound.
    """
    for index, factor in enumerate(1 + errors.T):
        prediction.low[..., index] /= factor
        prediction.high[..., index] *= factor
