"""standoff diff"""

from pathlib import Path
from typing import Annotated

import typer

from standoff.cli import _model_options as options
from standoff.cli._unit_options import Units
from standoff.unit_system import UnitSystem


def diff(
    results_a: Annotated[Path, typer.Argument(help="The baseline's results directory.")],
    results_b: Annotated[Path, typer.Argument(help="The results directory of the changed site.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The comparison to write (CSV).")],
    units: Units = UnitSystem.SI,
) -> None:
    """Compare two campaigns' design loads, as with and without a wall."""
    from standoff.design import comparison
    from standoff.design.schedule import FILE_NAME
    from standoff.tables import write_table

    sources = (path if path.is_file() else path / FILE_NAME for path in (results_a, results_b))
    options.validate_output_against_inputs(output, *sources)
    table = comparison.diff(results_a, results_b)
    write_table(output, {name: table[name].to_numpy() for name in table}, options.DIGITS, units)
    typer.echo(f"{output}: {len(table):,} rows. Change in the design loads from {results_a} to {results_b}:")
    for line in comparison.describe_changes(table):
        typer.echo(f"  {line}")
