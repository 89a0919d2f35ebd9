"""Cross-validation of a campaign's surrogate on held-out source positions."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from standoff.config import SurrogateSettings
from standoff.physics.loads import QUANTITIES
from standoff.storage import Dataset
from standoff.surrogates import Prediction, Surrogate
from standoff.surrogates.families.network import VariationalNetwork
from standoff.surrogates.folds import Indices, Split, split_by_group
from standoff.surrogates.metrics import Scores, compute_scores
from standoff.surrogates.protocol import MIN_GROUPS
from standoff.training.analysis import ErrorAnalysis, score_by_quantity
from standoff.training.cross_validation import CrossValidation, Progress, cross_validate
from standoff.training.fitting import create_surrogate, score_unseen_points
from standoff.training.positions import require_positions
from standoff.training.samples import Samples, get_feature_set

# Split name: the parameters that a grid search selected on that split's training cases.
type TunedParameters = Mapping[str, dict[str, Any]]

# The paper analyses one split of 108 training cases and 12 test cases.
SINGLE_SPLIT, SINGLE_SPLIT_FOLDS = "split", 10


def get_fold_count(samples: Samples, requested_count: int) -> int:
    """Clamp `requested_count` so that every fold tests one position or more and trains on MIN_GROUPS."""
    position_count = require_positions(samples.sources[1], validating=True)
    return min(
        max(requested_count, math.ceil(position_count / (position_count - MIN_GROUPS))), position_count
    )


def build_splits(samples: Samples, settings: SurrogateSettings) -> dict[str, Split]:
    """Return the case indices of `fold_1`, `fold_2`, ... over all repeats, and then of SINGLE_SPLIT."""
    fold_count = get_fold_count(samples, settings.folds)
    splits = split_by_group(samples.groups, fold_count, settings.repeats, settings.seed)
    single_split = split_by_group(samples.groups, SINGLE_SPLIT_FOLDS, seed=settings.seed)[0]
    return {f"fold_{number}": split for number, split in enumerate(splits, 1)} | {SINGLE_SPLIT: single_split}


def cross_validate_campaign(
    samples: Samples,
    surrogate: Surrogate,
    settings: SurrogateSettings,
    tuned: TunedParameters | None = None,
    progress: Progress | None = None,
) -> CrossValidation:
    """Return out-of-fold loads at the probes, shaped (repeat, case, probe, quantity)."""
    splits, group_count = build_splits(samples, settings), samples.count_calibration_groups(surrogate)
    del splits[SINGLE_SPLIT]
    surrogates = [replace(surrogate, **tuned[name] if tuned else {}) for name in splits]
    return cross_validate(
        list(splits.values()),
        lambda index, cases: samples.fit_surrogate(
            surrogates[index], cases, calibration_group_count=group_count
        ),
        samples.predict_loads,
        progress,
    )


def validate_surrogate(
    dataset: Dataset,
    settings: SurrogateSettings,
    tuned: TunedParameters | None = None,
    progress: Progress | None = None,
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the contents of metrics.json and of validation.h5. Their keys are the file formats."""
    surrogate = create_surrogate(settings)
    samples = Samples.from_dataset(dataset, get_feature_set(surrogate))
    truth, analysis = samples.probe_truth, ErrorAnalysis.from_dataset(dataset)
    *splits, (train_cases, test_cases) = build_splits(samples, settings).values()
    fold_count = len(splits) // settings.repeats

    result = cross_validate_campaign(samples, surrogate, settings, tuned, progress)
    test_scores = score_by_quantity(truth, result.prediction)
    train_scores = _average_scores(
        [
            score_by_quantity(truth[cases], samples.predict_loads(model, cases))
            for model, (cases, _) in zip(result.models, splits, strict=True)
        ]
    )
    split_model = replace(surrogate, **tuned[SINGLE_SPLIT] if tuned else {})
    loss_curves = _fit_single_split(samples, split_model, train_cases, test_cases)
    split_prediction = samples.predict_loads(split_model, samples.cases)

    def score_peaks(prediction: Prediction, cases: Indices, *repeat: int) -> Scores:
        return compute_scores(
            truth[cases, :, 0], Prediction(*(band[repeat][cases, :, 0] for band in prediction))
        )

    metrics = {
        "model": surrogate.name,
        "cases": len(truth),
        "positions": len(set(samples.groups)),
        "probes": samples.probe_count,
        "folds": fold_count,
        "repeats": settings.repeats,
        "train": train_scores[QUANTITIES[0]],
        "test": test_scores[QUANTITIES[0]],
        "quantities": {name: {"train": train_scores[name], "test": test_scores[name]} for name in QUANTITIES},
        "per_fold": [
            score_peaks(result.prediction, cases, index // fold_count)
            for index, (_, cases) in enumerate(splits)
        ],
        "groups": analysis.score_by_group(result.prediction, samples.cases),
        "split": {
            "train_cases": len(train_cases),
            "test_cases": len(test_cases),
            "train": score_peaks(split_prediction, train_cases),
            "test": score_peaks(split_prediction, test_cases),
            "groups": analysis.score_by_group(split_prediction, test_cases),
        },
        "unseen_points": score_unseen_points(samples, replace(result.models[0])),
        "calibration_note": result.models[0].calibration_.note,
        "fit_seconds": result.fit_seconds,
    }
    predictions = {
        "truth": truth,
        **_serialize_prediction(Prediction(*(band[0] for band in result.prediction))),
        "scaled_distance": analysis.scaled_distance,
        "lit": analysis.has_line_of_sight,
        "split": {
            "is_test": np.isin(samples.cases, test_cases),
            **_serialize_prediction(split_prediction),
            **({"loss": loss_curves} if loss_curves else {}),
        },
    }
    return metrics, predictions


def _serialize_prediction(prediction: Prediction) -> dict[str, Any]:
    return {"value": prediction.value, "low": prediction.low, "high": prediction.high}


def _fit_single_split(
    samples: Samples, surrogate: Surrogate, train_cases: Indices, test_cases: Indices
) -> dict[str, Any]:
    """Fit `surrogate` in place, and return its loss curves if the family records them."""
    points, group_count = samples.get_training_points(surrogate), samples.count_calibration_groups(surrogate)
    train_rows = samples.build_rows(train_cases, points)
    if isinstance(surrogate, VariationalNetwork):
        return surrogate.fit_with_loss_curves(
            *train_rows, *samples.build_rows(test_cases, points)[:2], group_count
        )
    surrogate.fit(*train_rows, group_count)
    return {}


def _average_scores(fold_scores: list[dict[str, Scores]]) -> dict[str, Scores]:
    def compute_mean(values: list[Any]) -> Any:
        return None if None in values else type(values[0])(np.mean(values))

    return {
        name: {
            key: compute_mean([scores[name][key] for scores in fold_scores]) for key in fold_scores[0][name]
        }
        for name in QUANTITIES
    }
