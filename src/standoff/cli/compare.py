"""standoff compare"""

import math
from functools import partial
from itertools import count
from pathlib import Path
from typing import Annotated, Any

import typer

from standoff.cli import _table_options as options
from standoff.cli.fit import print_training_table

# Key, heading and format of each printed column.
PRINTED_COLUMNS = (
    ("rmse", "RMSE", ".4g"),
    ("mape", "MAPE", ".1%"),
    ("bias", "bias", "+.1%"),
    ("r2", "R2", ".3f"),
    ("picp", "coverage", ".1%"),
    ("width", "width", ".4g"),
    ("train_s", "train s", ".2f"),
    ("predict_ms", "ms/1000 rows", ".1f"),
)


def compare(
    source: Annotated[Path, typer.Argument(help="A campaign's dataset.h5, or a table (CSV, TSV or xlsx).")],
    target: Annotated[str | None, typer.Option(help="For a table: the column to predict.")] = None,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The table to write. The figure goes beside it, as .png.")
    ] = Path("comparison.csv"),
    models: Annotated[
        list[str] | None, typer.Option("--models", help="Only these, as in rvm,elm,trees. Default: all.")
    ] = None,
    inputs: options.Inputs = None,
    ignore: options.Ignore = None,
    category: options.Categories = None,
    group: options.Group = None,
    log: options.Log = None,
    folds: options.Folds = 5,
    seed: options.Seed = 0,
) -> None:
    """Score every family of model, and the baselines, on the same folds."""
    from standoff.report import write_comparison_figure
    from standoff.training import api

    row_numbers = count()

    def print_result(row: dict[str, Any]) -> None:
        if next(row_numbers) == 0:
            typer.echo(f"{row['quantity']}, cross-validated in {row['folds']} folds:")
            typer.echo(_format_line("model", [heading for _, heading, _ in PRINTED_COLUMNS]))
        cells = ["-" if math.isnan(row[key]) else format(row[key], spec) for key, _, spec in PRINTED_COLUMNS]
        typer.echo(_format_line(row["model"], cells))

    api.compare(
        source,
        target,
        output,
        models=models,
        inputs=inputs,
        ignore=ignore,
        categories=category,
        group=group,
        log=log,
        folds=folds,
        seed=seed,
        on_table=partial(print_training_table, source, group),
        on_result=print_result,
    )
    write_comparison_figure(output, output.with_suffix(".png"))
    typer.echo(f"Wrote {output} and {output.with_suffix('.png')}")


def _format_line(name: str, cells: list[str]) -> str:
    widths = (max(len(heading), 8) + 1 for _, heading, _ in PRINTED_COLUMNS)
    return f"  {name:<9}" + "".join(f" {cell:>{width}}" for cell, width in zip(cells, widths, strict=True))
