"""standoff train"""

import json
from pathlib import Path
from typing import Annotated

import typer

from standoff.cli._table_options import Folds, Seed


def train(
    dataset: Annotated[Path, typer.Argument(help="A campaign's dataset.h5.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The model to write (HDF5).")],
    model: Annotated[str, typer.Option(help="bdl, bdl-paper, rvm, bp, elm or dbn.")] = "bdl",
    seed: Seed = 0,
    steps: Annotated[int | None, typer.Option(min=1, help="Training steps of a Bayesian network.")] = None,
    metrics: Annotated[
        Path | None,
        typer.Option(help="Also cross-validate on held-out source positions, and write this JSON file."),
    ] = None,
    folds: Folds = 5,
    repeats: Annotated[int, typer.Option(min=1, help="Repeats of the cross-validation.")] = 5,
) -> None:
    """Train a surrogate on a campaign's simulations."""
    from rich.console import Console
    from rich.progress import Progress

    from standoff.training import api

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress_bar:
        task = progress_bar.add_task(f"Training {model}", total=1)
        trained = api.train(
            dataset,
            output,
            model=model,
            seed=seed,
            steps=steps,
            metrics=metrics,
            folds=folds,
            repeats=repeats,
            progress=lambda fraction: progress_bar.update(task, completed=fraction),
        )
    typer.echo(
        f"{output}: {model}, trained on {trained.provenance['cases']} cases at {len(trained.probes)} probes"
    )
    if trained.surface_error is not None:
        typer.echo(
            f"Mean error of the peak, for new sources at new surface points: {trained.surface_error:.1%}"
        )
    if metrics:
        summary = "on held-out sources, peak MAPE {mape:.1%}, bias {bias:+.1%} and coverage {picp:.1%}"
        typer.echo(f"{metrics}: " + summary.format(**json.loads(metrics.read_text())["test"]))
