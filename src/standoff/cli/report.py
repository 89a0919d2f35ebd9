"""standoff report"""

from pathlib import Path
from typing import Annotated

import typer

from standoff.cli._unit_options import Units
from standoff.unit_system import UnitSystem


def report(
    results_directory: Annotated[Path, typer.Argument(help="A campaign's results, such as results/quick.")],
    units: Units = UnitSystem.SI,
) -> None:
    """Write report.html and its figures from whatever stages have finished."""
    from standoff.report import build_report

    typer.echo(build_report(results_directory, units))
