"""Options and messages common to `fit` and `compare`."""

from pathlib import Path
from typing import Annotated

import typer

from standoff.errors import StandoffError

Inputs = Annotated[
    list[str] | None,
    typer.Option("--inputs", help="Input columns, repeated or with commas. Default: all the others."),
]
Ignore = Annotated[list[str] | None, typer.Option("--ignore", help="Columns to leave out.")]
Categories = Annotated[
    list[str] | None, typer.Option("--category", help="Columns whose values are labels, even if numeric.")
]
Group = Annotated[
    str | None,
    typer.Option(help="Rows that share this column's value (a lab, a specimen) are held out together."),
]
Log = Annotated[
    bool | None,
    typer.Option("--log/--no-log", help="Learn the target's logarithm. Default: whichever fits better."),
]
Folds = Annotated[int, typer.Option(min=2, help="Folds of the cross-validation.")]
Seed = Annotated[int, typer.Option(min=0, help="Seeds the folds and the training.")]


def validate_output_path(source: Path, output: Path) -> None:
    if output.exists() and output.samefile(source):
        raise StandoffError(f"{output}: is the input. Name another file with -o.")
