"""The choice of each round's design cases."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from standoff.design.search import TOLERANCE, RegionSearch, Summary
from standoff.features.gains import Floats
from standoff.surrogates.folds import Indices

# A candidate is expected to confirm a load if it gives this fraction of the predicted maximum. The rest of
# TOLERANCE is left for the prediction's error.
COVERAGE_FRACTION = TOLERANCE**-0.5
# Each round costs a training, so a round with fewer cases is filled with those that tighten the bounds most.
MIN_ROUND_CASES = 6
# Above this median ratio of bound to simulated load, the predictions are too uncertain to end the search.
MAX_MEDIAN_BOUND_RATIO = TOLERANCE**2
MAX_POINT_COUNT = 1000


class Proposal(NamedTuple):
    """`confirmed_count` is the expected number of confirmed loads, and `gain` breaks ties."""

    confirmed_count: int
    gain: float
    source: Floats


def select_cases(
    searches: list[RegionSearch], summaries: list[Summary], points: Indices, attempted: Floats, budget: int
) -> Floats:
    """Return at most `budget` new sources, or none if the search has converged.

    A round takes at most half of the budget, so that later rounds can correct its choices.
    """
    limit = min(budget, max(-(-budget // 2), MIN_ROUND_CASES))
    proposals = [
        proposal
        for search, summary in zip(searches, summaries, strict=True)
        for proposal in islice(_propose_cases(search, summary, points, attempted), limit)
    ]
    proposals.sort(key=lambda proposal: proposal[:2], reverse=True)
    required_count = sum(proposal.confirmed_count > 0 for proposal in proposals)
    bound_ratios = np.vstack([summary.bound / summary.simulated for summary in summaries])
    if not required_count and np.median(bound_ratios, axis=0).max() <= MAX_MEDIAN_BOUND_RATIO:
        proposals = []
    count = min(max(required_count, MIN_ROUND_CASES), limit)
    # Overlapping zones may propose the same source.
    sources = dict.fromkeys(tuple(proposal.source) for proposal in proposals[:count])
    return np.array(list(sources)).reshape(-1, attempted.shape[1])


def _propose_cases(
    search: RegionSearch, summary: Summary, points: Indices, attempted: Floats
) -> Iterator[Proposal]:
    """Yield a greedy set cover of the unconfirmed loads, then the candidates with the highest bounds."""
    kept = np.argsort(-(summary.predicted / summary.simulated).max(axis=1), kind="stable")[:MAX_POINT_COUNT]
    mean, margin = (array.reshape(len(array), -1) for array in search.posterior.estimate_loads(points[kept]))
    largest, is_open = np.log(summary.simulated[kept]).ravel(), ~summary.is_confirmed[kept].ravel()
    is_covered = mean >= mean.max(axis=0) + np.log(COVERAGE_FRACTION)
    attempted_sources = set(map(tuple, attempted))
    is_available = np.array([tuple(row) not in attempted_sources for row in search.candidates])
    planned: list[int] = []
    while is_available.any():
        bounds = mean + search.posterior.compute_margin_scales(planned)[:, None] * margin
        gains = np.maximum(bounds - largest - np.log(TOLERANCE), 0).sum(axis=1)
        counts = np.where(is_available, is_covered[:, is_open].sum(axis=1), -1)
        best = int(np.lexsort((gains, counts))[-1])
        if not counts[best] and not gains[best]:
            return
        yield Proposal(int(counts[best]), float(gains[best]), search.candidates[best])
        planned.append(best)
        is_available[best] = False
        is_open &= ~is_covered[best]
        largest = np.maximum(largest, mean[best])
