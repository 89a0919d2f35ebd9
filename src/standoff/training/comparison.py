"""Cross-validation of every family and baseline on the same folds, for a dataset or a table."""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from standoff.config import SurrogateSettings
from standoff.errors import StandoffError
from standoff.physics.loads import QUANTITIES
from standoff.storage import Dataset, read_dataset
from standoff.surrogates import FAMILIES, Prediction, get_family
from standoff.surrogates.families.baselines import BASELINES, Formula
from standoff.surrogates.metrics import compute_scores
from standoff.surrogates.protocol import Array
from standoff.tables import write_table
from standoff.training.cross_validation import CrossValidation
from standoff.training.fitting import create_surrogate
from standoff.training.samples import Samples, get_feature_set
from standoff.training.table_training import TrainingTable
from standoff.training.validation import cross_validate_campaign

type ComparisonRow = dict[str, Any]


def run_compare_stage(dataset_path: Path, table_path: Path, settings: SurrogateSettings) -> None:
    """Run the compare stage: score every model on a dataset, and write the table."""
    results = compare_on_dataset(read_dataset(dataset_path), select_models([], is_campaign=True), settings)
    write_comparison(table_path, [row for rows in results for row in rows])


def select_models(requested: Sequence[str], is_campaign: bool) -> list[str]:
    """Validate the `requested` names, or return all if there are none. `formula` needs a campaign."""
    available = [name for name in [*FAMILIES, *BASELINES] if is_campaign or name != Formula.name]
    names = [name.strip() for item in requested for name in item.split(",")]
    for name in names:
        if name not in available:
            raise StandoffError(
                f"There is no model named {name!r} for this source. Choose from: {', '.join(available)}."
            )
    return list(dict.fromkeys(names)) or available


def compare_on_dataset(
    dataset: Dataset, names: Sequence[str], settings: SurrogateSettings
) -> Iterator[list[ComparisonRow]]:
    """Yield each model's rows. The folds are those of the validate stage's first repeat."""
    get_samples, settings = (
        cache(partial(Samples.from_dataset, dataset)),
        settings.model_copy(update={"repeats": 1}),
    )
    for name in names:
        if name in BASELINES:
            surrogate = BASELINES[name](seed=settings.seed, log_target=True)
        else:
            surrogate = create_surrogate(settings, name)
        samples = get_samples(get_feature_set(surrogate))
        yield _build_rows(
            QUANTITIES, samples.probe_truth, cross_validate_campaign(samples, surrogate, settings)
        )


def compare_on_table(
    table: TrainingTable, names: Sequence[str], fold_count: int, seed: int
) -> Iterator[list[ComparisonRow]]:
    """Yield each model's rows."""
    for name in names:
        surrogate = (BASELINES.get(name) or get_family(name))(seed=seed)
        yield _build_rows([table.target], table.y[:, None], table.cross_validate(surrogate, fold_count))


def write_comparison(path: Path, rows: Sequence[ComparisonRow]) -> None:
    write_table(path, {key: np.array([row[key] for row in rows]) for key in rows[0]}, digits=6)


def _build_rows(quantities: Sequence[str], truth: Array, result: CrossValidation) -> list[ComparisonRow]:
    """Return one row of comparison.csv for each quantity, which is the last axis of `truth`."""
    name, rows_per_sample, rows = result.models[0].name, truth[0, ..., 0].size, []
    for index, quantity in enumerate(quantities):
        prediction = Prediction(*(band.reshape(truth.shape)[..., index] for band in result.prediction))
        scores = {
            key: np.nan if value is None else value
            for key, value in compute_scores(truth[..., index], prediction).items()
        }
        rows.append(
            {
                "model": name,
                "role": "yardstick" if name in BASELINES else "family",
                "quantity": quantity,
                **{key: scores[key] for key in ("rmse", "mape", "r2", "picp", "width", "nmpiw")},
                "train_s": result.fit_seconds,
                "predict_ms": result.predict_seconds / rows_per_sample * 1e6,  # per 1,000 rows
                "folds": len(result.models),
                "bias": scores["bias"],
            }
        )
    return rows
