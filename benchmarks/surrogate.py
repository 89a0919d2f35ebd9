"""Accuracy and speed of the Bayesian surrogates. docs/surrogate.md gives the results.

python benchmarks/surrogate.py accuracy examples/workstation.h5     bdl and bdl-paper on the same folds
python benchmarks/surrogate.py new MODEL.h5 DATASET.h5              a model on scenarios it has not seen
python benchmarks/surrogate.py active examples/workstation.h5       active learning against Sobol
python benchmarks/surrogate.py speed examples/workstation.h5        training and prediction
python benchmarks/surrogate.py scaling examples/workstation.h5      a tenth of the cases, then all
"""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import typer
from families import measure_command, time_call

from standoff.config import SurrogateSettings
from standoff.physics.loads import QUANTITIES
from standoff.prediction import load_campaign_model
from standoff.prediction.ranges import PARAMETERS, build_sources
from standoff.scenarios import build_scenario_columns, unpack_scenarios
from standoff.storage import read_dataset, write_dataset
from standoff.surrogates import Prediction
from standoff.surrogates.folds import split_by_group
from standoff.tables import write_table
from standoff.training import stages
from standoff.training.acquisition import select_most_uncertain
from standoff.training.analysis import ErrorAnalysis, score_by_quantity
from standoff.training.fitting import create_surrogate
from standoff.training.samples import Samples

app = typer.Typer(add_completion=False, help=__doc__, rich_markup_mode=None)


def print_scores(label: str, scores: dict[str, Any]) -> None:
    percentages = "  ".join(f"{name} {scores[name]:6.2%}" for name in ("mape", "bias", "picp", "above"))
    others = "  ".join(f"{name} {scores[name] or 0:.4f}" for name in ("r2", "nmpiw"))
    print(f"  {label:32} {percentages}  {others}  n {scores['count']}")


def print_groups(groups: dict[str, list[dict[str, Any]]]) -> None:
    for kind, rows in groups.items():
        for row in rows:
            print_scores(f"{kind} {row['label']}", row)


@app.command()
def accuracy(dataset: Path, models: str = "bdl,bdl-paper", repeats: int = 5) -> None:
    """Cross-validation with source positions held out."""
    for model in models.split(","):
        settings = SurrogateSettings.model_validate({"model": model, "repeats": repeats})
        with tempfile.TemporaryDirectory() as directory:
            metrics, wall, cpu = time_call(
                stages.run_validate_stage, dataset, Path(directory, "metrics.json"), settings
            )
        print(f"{model}: {repeats} x {metrics['folds']} folds in {wall:.0f} s ({cpu:.0f} s CPU)")
        print_scores("peak_kpa on training cases", metrics["train"])
        for name, scores in metrics["quantities"].items():
            print_scores(name, scores["test"])
        print_groups(metrics["groups"])
        for name, scores in (metrics["unseen_points"] or {}).items():
            print(f"  {name} at unseen points: mape {scores['mape']:.2%}, scale {scores['widening']:.2f}")


@app.command()
def new(model: Path, dataset: Path) -> None:
    """The dataset needs the model's structure, and scenarios that it was not trained on."""
    data = read_dataset(dataset, surface=False)
    loads = load_campaign_model(model).predict_loads(data.scenarios, data.probes, allow_failed_mesh=True)
    prediction = Prediction(loads.value, loads.low, loads.high)
    print(f"{len(data.scenarios)} scenarios, {loads.in_range.sum()} in range")
    truth = np.stack([data.loads[name] for name in QUANTITIES], axis=-1)
    for name, scores in score_by_quantity(truth, prediction).items():
        print_scores(name, scores)
    print_groups(ErrorAnalysis.from_dataset(data).score_by_group(prediction, np.arange(len(truth))))


@app.command()
def active(dataset: Path, seeds: int = 3, initial: int = 16, batch: int = 16, budget: int = 48) -> None:
    """Each seed holds out a fifth of the cases. The rest, in their Sobol order, are the pool."""
    samples = Samples.from_dataset(read_dataset(dataset), "physical")
    for seed in range(seeds):
        surrogate = create_surrogate(SurrogateSettings(seed=seed))
        pool, test = split_by_group(samples.groups, 5, seed=seed)[0]
        cases = pool[:initial]
        while len(cases) < budget:
            remaining = np.setdiff1d(pool, cases)
            fitted, count = samples.fit_surrogate(surrogate, cases), min(batch, budget - len(cases))
            cases = np.r_[
                cases,
                remaining[
                    select_most_uncertain(samples, fitted, cases, samples.get_sources(remaining), count)
                ],
            ]
        for name, train_cases in ("active", cases), ("Sobol", pool[:budget]):
            prediction = samples.predict_loads(samples.fit_surrogate(surrogate, train_cases), test)
            scores = score_by_quantity(samples.probe_truth[test], prediction)["peak_kpa"]
            print_scores(f"seed {seed}, {budget} cases, {name}", scores)


@app.command()
def speed(dataset: Path, model: Path | None = None) -> None:
    """With --model, training is skipped."""
    with tempfile.TemporaryDirectory() as directory:
        queries, output = Path(directory, "queries.csv"), Path(directory, "loads.csv")
        if model is None:
            model = Path(directory, "model.h5")
            print("standoff train:", measure_command("train", dataset, "-o", model))
        loaded, random = load_campaign_model(model), np.random.default_rng(0)
        values = {name: random.uniform(*loaded.ranges[name], 10_000) for name in PARAMETERS}
        scenarios = unpack_scenarios(*build_sources(values, loaded.centre, loaded.ground))
        one = build_scenario_columns(scenarios[:1])
        for label, function in {
            "loads (arrays)": lambda: loaded.predict_loads(scenarios[:1], allow_failed_mesh=True),
            "predict (DataFrame)": lambda: loaded.predict(one, allow_failed_mesh=True),
        }.items():
            wall = np.median([time_call(function)[1] for _ in range(300)])
            print(f"{label}, {len(loaded.probes)} probes with intervals: {1e3 * wall:.2f} ms, median of 300")
        options = "-o", output, "--allow-failed-mesh"
        for count in 1, 1000, 10_000:
            write_table(queries, build_scenario_columns(scenarios[:count]))
            print(
                f"standoff predict, {count:,} scenarios:",
                measure_command("predict", model, queries, *options),
            )
        print("standoff envelope:", measure_command("envelope", model, *options))


@app.command()
def scaling(dataset: Path) -> None:
    """Ten times the cases should take at most ten times as long."""
    data = read_dataset(dataset)
    with tempfile.TemporaryDirectory() as directory:
        for count in len(data.scenarios) // 10, len(data.scenarios):
            write_dataset(subset_path := Path(directory, "dataset.h5"), data.select_cases(range(count)))
            print(
                f"standoff train, {count} cases:",
                measure_command("train", subset_path, "-o", Path(directory, "model.h5")),
            )


if __name__ == "__main__":
    app()
