"""The paper's grid search over 210 networks, one job for each.

The cross-validation is nested: a job scores its network on an inner split of each fold's training cases, and
each fold then uses its own best network. The final model uses the one with the lowest mean error.

The Snakefile imports GRID, so the training modules are imported inside the functions.
"""

import json
from collections.abc import Iterable
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from standoff.config import SurrogateSettings
from standoff.errors import StandoffError
from standoff.files import replace_atomically
from standoff.tables import read_table, write_table

GRID: list[dict[str, Any]] = [
    {"layers": layers, "units": units, "activation": activation, "learning_rate": learning_rate}
    for layers, units, activation, learning_rate in product(
        range(2, 9), (16, 32, 64, 128, 256), ("relu", "leaky_relu"), (0.001, 0.005, 0.01)
    )
]
MEAN_ERROR_COLUMN = "mape"


def evaluate_grid_point(
    dataset_path: Path, index: int, output_path: Path, settings: SurrogateSettings
) -> None:
    """Write the peak's MAPE for `GRID[index]` in each fold, or null where training diverged."""
    from standoff.storage import read_dataset
    from standoff.surrogates.folds import split_by_group
    from standoff.surrogates.optimizers.config import DivergenceError
    from standoff.training.fitting import create_surrogate
    from standoff.training.samples import Samples, get_feature_set
    from standoff.training.validation import build_splits

    surrogate = create_surrogate(settings, **GRID[index])
    samples = Samples.from_dataset(read_dataset(dataset_path), get_feature_set(surrogate))
    errors: dict[str, float | None] = {}
    for name, (cases, _) in build_splits(samples, settings).items():
        train, test = split_by_group(samples.groups[cases], 5, seed=settings.seed)[0]
        try:
            errors[name] = samples.compute_peak_mape(
                samples.fit_surrogate(surrogate, cases[train]), cases[test]
            )
        except DivergenceError:
            errors[name] = None
    with replace_atomically(Path(output_path)) as temporary_path:
        temporary_path.write_text(json.dumps({"point": GRID[index], "errors": errors}) + "\n")


def merge_grid_results(result_paths: Iterable[Path], output_path: Path) -> None:
    """Merge the jobs' results into one table, sorted by mean error."""
    results = [json.loads(Path(path).read_text()) for path in result_paths]
    errors = np.array([list(result["errors"].values()) for result in results], float)
    mean_errors = errors.mean(axis=1)
    if np.isnan(mean_errors).all():
        raise StandoffError("Training diverged at every point of the grid.")
    order = np.argsort(mean_errors)
    parameters = {name: [results[row]["point"][name] for row in order] for name in GRID[0]}
    split_errors = dict(zip(results[0]["errors"], errors[order].T, strict=True))
    write_table(output_path, parameters | {MEAN_ERROR_COLUMN: mean_errors[order]} | split_errors)


def read_best_parameters(path: Path) -> dict[str, dict[str, Any]]:
    """Return, for each error column of a grid search's table, the parameters with the lowest error."""
    table = read_table(path)
    best_rows = {
        column: int(np.nanargmin(table.get_numbers(column, allow_empty=True)))
        for column in table.names
        if column not in GRID[0]
    }
    return {
        column: {
            "layers": int(table.get_numbers("layers")[row]),
            "units": int(table.get_numbers("units")[row]),
            "activation": table.get_texts("activation")[row],
            "learning_rate": float(table.get_numbers("learning_rate")[row]),
        }
        for column, row in best_rows.items()
    }
