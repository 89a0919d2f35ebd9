"""Grouping of cases by source position, the unit that cross-validation holds out."""

import numpy as np
from numpy.typing import NDArray

from standoff.errors import StandoffError
from standoff.surrogates.folds import Indices, encode_groups
from standoff.surrogates.protocol import MIN_GROUPS

POSITION_TOLERANCE_M = 0.01


def group_by_position(positions: NDArray[np.floating]) -> Indices:
    return encode_groups((positions / POSITION_TOLERANCE_M).round() + 0.0)


def require_positions(positions: NDArray[np.floating], validating: bool) -> int:
    """Return the number of distinct positions. Raise StandoffError if there are too few."""
    position_count, required_count = len(set(group_by_position(positions))), MIN_GROUPS + validating
    if position_count < required_count:
        raise StandoffError(
            f"{'Validating' if validating else 'Training'} a surrogate needs at least {required_count} "
            f"different source positions, not {position_count}. Add scenarios, or run only the target "
            "`extract`."
        )
    return position_count
