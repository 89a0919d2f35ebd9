"""Speed and accuracy of the surrogate families. docs/families.md gives the results.

python benchmarks/families.py elm
python benchmarks/families.py rvm                       needs: pip install sklearn-rvm
python benchmarks/families.py splits TABLE SPLITS       the target is the last column
python benchmarks/families.py dataset examples/workstation.h5
python benchmarks/families.py scaling
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import typer

from standoff.surrogates import Prediction, create
from standoff.surrogates.metrics import compute_scores
from standoff.tables import Table, read_table, write_table
from standoff.training.table_training import ColumnRoles, encode_training_table

app = typer.Typer(add_completion=False, help=__doc__, rich_markup_mode=None)
FAMILIES = "bdl,rvm,bp,elm,dbn"


def sample_friedman(rows: int, noise: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Friedman's first test function, with an irrelevant sixth input."""
    from sklearn.datasets import make_friedman1

    return make_friedman1(rows, n_features=6, noise=noise, random_state=seed)


def time_call(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float, float]:
    """Return the result, the wall time and the CPU time."""
    wall, cpu = time.perf_counter(), time.process_time()
    return function(*arguments), time.perf_counter() - wall, time.process_time() - cpu


def compute_rmse(predicted: np.ndarray, truth: np.ndarray) -> float:
    return float(np.sqrt(np.mean((predicted - truth) ** 2)))


@app.command()
def elm() -> None:
    """10,000 rows, 6 inputs and 2,000 units, with tuning and calibration."""
    (X, y), (new_X, new_y) = sample_friedman(10_000, 0, seed=0), sample_friedman(2000, 0, seed=1)
    model, wall, cpu = sorted((time_call(create("elm").fit, X, y) for _ in range(5)), key=lambda run: run[1])[
        2
    ]
    print(
        f"elm: {wall:.2f} s ({cpu:.2f} s CPU), median of 5; "
        f"RMSE {compute_rmse(model.predict(new_X), new_y):.3f}"
    )


@app.command()
def rvm() -> None:
    """2,000 rows with noise of 1, against sklearn-rvm. Errors are against the noise-free function."""
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn_rvm import EMRVR

    (X, y), (new_X, new_y) = sample_friedman(2000, 1, seed=0), sample_friedman(2000, 0, seed=1)
    create("rvm").fit(X[:50], y[:50])  # imports are not timed
    models = {
        f"sklearn-rvm, width {width}": make_pipeline(StandardScaler(), EMRVR(gamma=0.5 / width**2))
        for width in (2, 3)
    } | {
        "rvm, width 2, every row a candidate": create("rvm", width=2.0, candidates=2000, calibration_folds=0),
        "rvm, width 3, every row a candidate": create("rvm", width=3.0, candidates=2000, calibration_folds=0),
        "rvm, defaults (tuned and calibrated)": create("rvm"),
    }
    for name, model in models.items():
        _, wall, cpu = time_call(model.fit, X, y)
        print(
            f"{name:38} {wall:6.2f} s ({cpu:.2f} s CPU); RMSE {compute_rmse(model.predict(new_X), new_y):.3f}"
        )


@app.command()
def splits(table: Path, splits: Path, models: str = FAMILIES, first: int | None = None) -> None:
    """Train as `standoff fit` does on each split. SPLITS has the columns split and test_row (from 0)."""
    data, split_table = read_table(table), read_table(splits)
    columns, target = {name: data.get_numbers(name) for name in data.names}, data.names[-1]
    split_ids, test_rows = split_table.get_numbers("split"), split_table.get_numbers("test_row").astype(int)
    for name in models.split(","):
        results = []
        for split in np.unique(split_ids)[:first]:
            test = np.isin(np.arange(len(data)), test_rows[split_ids == split])
            training, testing = (
                Table.from_columns({key: values[rows] for key, values in columns.items()})
                for rows in (~test, test)
            )
            model, _, cpu = time_call(
                encode_training_table(training, ColumnRoles(target)).fit_model, create(name)
            )
            predicted = model.predict_columns(testing)
            bands = Prediction(*(predicted[target + suffix] for suffix in ("", "_low", "_high")))
            scores = compute_scores(columns[target][test], bands)
            results.append([scores["rmse"], scores["picp"], scores["width"], cpu, model.surrogate.log_target])
        error, coverage, width, cpu, log_fraction = np.mean(results, axis=0)
        uncertainty = np.std(np.array(results)[:, 0]) / np.sqrt(len(results))
        print(
            f"{name:9} RMSE {error:.2f} +- {uncertainty:.2f}, coverage {coverage:.1%}, width {width:.1f}, "
            f"{cpu:.1f} s CPU a fit, log target in {log_fraction:.0%} of {len(results)} splits",
            flush=True,
        )


def measure_command(*arguments: object) -> str:
    """Run a `standoff` command in a subprocess, and return its time and peak memory as text."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "standoff.cli", *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    if process.returncode:
        sys.exit(f"failed: {command}")
    cpu, gigabytes = usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9
    return f"{time.perf_counter() - start:6.1f} s ({cpu:.1f} s CPU), {gigabytes:.2f} GB"


@app.command()
def dataset(path: Path, models: str = FAMILIES) -> None:
    """`standoff train` with each family."""
    with tempfile.TemporaryDirectory() as directory:
        for name in models.split(","):
            print(
                f"{name:9}",
                measure_command("train", path, "--model", name, "-o", f"{directory}/m.h5"),
                flush=True,
            )


@app.command()
def scaling(models: str = FAMILIES) -> None:
    """`standoff fit`, with its cross-validation, on 10,000 rows and on ten times as many."""
    with tempfile.TemporaryDirectory() as directory:
        for rows in (10_000, 100_000):
            X, y = sample_friedman(rows, 1, seed=0)
            write_table(
                f"{directory}/{rows}.csv", {f"x{i}": column for i, column in enumerate(X.T)} | {"y": y}
            )
            for name in models.split(","):
                options = ("--target", "y", "--model", name, "-o", f"{directory}/m.h5")
                print(
                    f"{name:9} {rows:7,} rows",
                    measure_command("fit", f"{directory}/{rows}.csv", *options),
                    flush=True,
                )


if __name__ == "__main__":
    app()
