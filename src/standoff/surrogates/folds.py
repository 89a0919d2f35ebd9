"""Grouped train/test splits, in which no group is on both sides, and row subsampling."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from standoff.errors import StandoffError

type Indices = NDArray[np.intp]
type Split = tuple[Indices, Indices]  # training rows, test rows


def encode_groups(labels: ArrayLike) -> Indices:
    """Return a zero-based group index for each label. A label may be a whole row, such as a position."""
    return np.unique(np.asarray(labels), axis=0, return_inverse=True)[1].ravel()


def split_by_group(
    groups: ArrayLike, fold_count: int = 5, repeat_count: int = 1, seed: int = 0
) -> list[Split]:
    """Return repeated grouped k-fold splits, ordered by repeat. `fold_count` is capped at the group count."""
    group_indices = encode_groups(groups)
    group_count = int(group_indices.max()) + 1
    fold_count = min(fold_count, group_count)
    if fold_count < 2:
        raise StandoffError("Cross-validation needs at least 2 folds and 2 groups.")
    rng = np.random.default_rng(seed)
    assignments = [(rng.permutation(group_count) % fold_count)[group_indices] for _ in range(repeat_count)]
    return [
        (np.flatnonzero(row_folds != fold), np.flatnonzero(row_folds == fold))
        for row_folds in assignments
        for fold in range(fold_count)
    ]


def select_holdout_splits(
    groups: Indices, min_rows: int, min_groups: int, seed: int, fold_count: int = 5
) -> list[Split]:
    """Return the fewest leading folds whose test sets total `min_rows` and `min_groups`, or all folds."""
    if not np.ptp(groups):  # A subsample of unbalanced groups may contain only one.
        groups = np.arange(len(groups))
    splits = split_by_group(groups, fold_count, seed=seed)
    for split_count in range(1, len(splits)):
        test_rows = np.concatenate([test for _, test in splits[:split_count]])
        if len(test_rows) >= min_rows and len(np.unique(groups[test_rows])) >= min_groups:
            return splits[:split_count]
    return splits


def subsample_rows(max_rows: int, row_count: int, rng: np.random.Generator) -> Indices:
    """Return up to `max_rows` random row indices in ascending order."""
    return np.sort(rng.permutation(row_count)[:max_rows])
