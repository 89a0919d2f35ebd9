"""The cross-validation loop. Scaling, tuning and calibration see the training folds only."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from standoff.surrogates import Prediction, Surrogate
from standoff.surrogates.folds import Indices, Split

type Progress = Callable[[float], None]


@dataclass(frozen=True)
class CrossValidation:
    """`prediction` holds out-of-fold values, shaped (repeat, sample, ...), and `models` each split's model.

    The times are means: per fit, and per sample predicted with its interval.
    """

    prediction: Prediction
    models: list[Surrogate]
    fit_seconds: float
    predict_seconds: float


def cross_validate(
    splits: Sequence[Split],
    fit_fold: Callable[[int, Indices], Surrogate],
    predict_fold: Callable[[Surrogate, Indices], Prediction],
    progress: Progress | None = None,
) -> CrossValidation:
    """Call `fit_fold(split_index, train)` and `predict_fold(model, test)` for each of `splits`.

    `splits` is a result of `split_by_group`. A sample is a table's row or a campaign's case.
    """
    models, predictions, fit_seconds, predict_seconds = [], [], 0.0, 0.0
    for index, (train, test) in enumerate(splits):
        fit_start = time.perf_counter()
        models.append(fit_fold(index, train))
        predict_start = time.perf_counter()
        predictions.append(predict_fold(models[-1], test))
        fit_seconds += predict_start - fit_start
        predict_seconds += time.perf_counter() - predict_start
        if progress:
            progress((index + 1) / len(splits))
    # Each repeat tests every sample once: sort its predictions by sample index.
    tested = np.concatenate([test for _, test in splits]).reshape(-1, sum(map(len, splits[0])))
    order = tested.argsort(axis=1) + tested.shape[1] * np.arange(len(tested))[:, None]
    prediction = Prediction(*np.concatenate(predictions, axis=1)[:, order])
    return CrossValidation(prediction, models, fit_seconds / len(splits), predict_seconds / tested.size)
