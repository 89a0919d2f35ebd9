"""The train and validate stages: read a dataset, and write the model or the metrics."""

import json
from pathlib import Path
from typing import Any

from standoff.config import SurrogateSettings
from standoff.files import replace_atomically
from standoff.prediction import CampaignModel
from standoff.storage import Dataset, read_dataset, write_tree
from standoff.training.cross_validation import Progress
from standoff.training.fitting import create_surrogate, fit_campaign_model
from standoff.training.grid_search import MEAN_ERROR_COLUMN, read_best_parameters
from standoff.training.validation import validate_surrogate

PREDICTIONS_FILE_NAME = "validation.h5"


def run_train_stage(
    dataset_path: Path,
    model_path: Path,
    settings: SurrogateSettings,
    progress: Progress | None = None,
    grid_search_path: Path | None = None,
) -> CampaignModel:
    """Train on every case and write the model. `grid_search_path` is a grid search's result table."""
    parameters = read_best_parameters(grid_search_path)[MEAN_ERROR_COLUMN] if grid_search_path else {}
    model = fit_campaign_model(read_dataset(dataset_path), create_surrogate(settings, **parameters), progress)
    model.save(model_path)
    return model


def run_validate_stage(
    dataset: Path | Dataset,
    metrics_path: Path,
    settings: SurrogateSettings,
    progress: Progress | None = None,
    grid_search_path: Path | None = None,
) -> dict[str, Any]:
    """Write the metrics and, in the same directory, validation.h5 with the out-of-fold predictions."""
    tuned = read_best_parameters(grid_search_path) if grid_search_path else None
    dataset = dataset if isinstance(dataset, Dataset) else read_dataset(dataset)
    metrics, predictions = validate_surrogate(dataset, settings, tuned, progress)
    with replace_atomically(metrics_path) as temporary_path:
        temporary_path.write_text(json.dumps(metrics, indent=1) + "\n")
        write_tree(metrics_path.with_name(PREDICTIONS_FILE_NAME), "validation", predictions)
    return metrics
