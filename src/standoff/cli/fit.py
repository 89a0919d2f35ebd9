"""standoff fit"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from standoff.cli import _table_options as options

if TYPE_CHECKING:
    from standoff.training.table_training import TrainingTable


def fit(
    table: Annotated[Path, typer.Argument(help="CSV, TSV or xlsx, one row for each test or simulation.")],
    target: Annotated[str, typer.Option(help="The column to predict.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The model to write (HDF5).")],
    model: Annotated[str, typer.Option(help="bdl, bdl-paper, rvm, bp, elm or dbn.")] = "bdl",
    inputs: options.Inputs = None,
    ignore: options.Ignore = None,
    category: options.Categories = None,
    group: options.Group = None,
    log: options.Log = None,
    folds: options.Folds = 5,
    seed: options.Seed = 0,
    assignments: Annotated[
        list[str] | None, typer.Option("--set", help="A parameter of the model, as in units=50.")
    ] = None,
) -> None:
    """Learn one column of a table from the others, with 95% intervals."""
    from standoff.training import api
    from standoff.training.table_training import ERROR_PERCENTS

    def print_plan(data: "TrainingTable") -> None:
        print_training_table(table, group, data)
        typer.echo(f"Training {model}, after cross-validating it in {min(folds, data.group_count)} folds.")

    pairs = (assignment.partition("=") for assignment in assignments or ())
    fitted = api.fit(
        table,
        target,
        output,
        model=model,
        inputs=inputs,
        ignore=ignore,
        categories=category,
        group=group,
        log=log,
        folds=folds,
        seed=seed,
        parameters={name.strip(): value.strip() for name, _, value in pairs},
        on_table=print_plan,
    )
    scores = fitted.validation
    scale = "the target's logarithm" if fitted.surrogate.log_target else "the untransformed target"
    typer.echo(f"It learns {scale}. On held-out rows:")
    typer.echo(f"  RMSE      {scores['rmse']:.4g}\n  R2        {scores['r2']:.3f}")
    if scores["mape"] is not None:
        fractions = (
            f"{scores[f'within_{percent}_percent']:.0%} within {percent}%" for percent in ERROR_PERCENTS
        )
        typer.echo(f"  MAPE      {scores['mape']:.1%} (of the rows, {', '.join(fractions)})")
        typer.echo(f"  Bias      {scores['bias']:+.1%}")
    typer.echo(
        f"  Coverage  {scores['picp']:.1%} of rows inside their 95% interval, {scores['above']:.1%} above it"
    )
    typer.echo(f"  Width     {scores['width']:.4g} on average\nWrote {output}")


def print_training_table(path: Path, group: str | None, data: "TrainingTable") -> None:
    """Print how each column was interpreted."""
    grouping = f" in {data.group_count} groups by {group}" if group else ""
    typer.echo(f"{path}: {len(data.y):,} rows{grouping}. Predicting {data.target} from:")
    for column in data.inputs:
        typer.echo(f"  {column.name}: {column}")
    for name in data.identifiers:
        typer.echo(f"Left out: {name}, which is text that differs in every row.")
