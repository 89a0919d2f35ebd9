"""standoff gauges"""

from pathlib import Path
from typing import Annotated

import typer

from standoff.cli._model_options import AllowFailedMesh, validate_output_against_inputs
from standoff.cli._unit_options import Units
from standoff.unit_system import UnitSystem


def gauges(
    dataset: Annotated[Path, typer.Argument(help="A campaign's dataset.h5.")],
    points: Annotated[Path, typer.Argument(help="A table of [name,] x, y, z on the structure's surface.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The loads table to write (CSV).")],
    allow_failed_mesh: AllowFailedMesh = False,
    units: Units = UnitSystem.SI,
) -> None:
    """Write a finished campaign's loads at new points of the surface, without simulating."""
    from standoff.export.gauges import export_gauge_loads

    validate_output_against_inputs(output, dataset, points)
    typer.echo(export_gauge_loads(dataset, points, output, allow_failed_mesh, units))
