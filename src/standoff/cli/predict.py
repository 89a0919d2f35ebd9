"""standoff predict"""

from pathlib import Path
from typing import Annotated

import typer

from standoff.cli import _model_options as options
from standoff.cli._unit_options import Units
from standoff.errors import StandoffError
from standoff.unit_system import UnitSystem


def predict(
    model: options.Model,
    table: Annotated[
        Path,
        typer.Argument(
            help="Scenarios (mass_kg, x, y, z, and optionally vx, vy, vz), or a fitted table's inputs."
        ),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The predictions to write (CSV, or VTU).")],
    points: options.Points = None,
    allow_failed_mesh: options.AllowFailedMesh = False,
    units: Units = UnitSystem.SI,
) -> None:
    """Predict loads, with 95% intervals."""
    from standoff.prediction import TableModel, load
    from standoff.tables import read_table, write_table

    options.validate_output_against_inputs(output, model, table, points)
    loaded, queries = load(model), read_table(table)
    is_vtu = output.suffix.lower() == ".vtu"
    if isinstance(loaded, TableModel):
        if points or is_vtu:
            raise StandoffError(
                f"{model}: was fitted to a table, so it has no surface for --points or a VTU file."
            )
        options.reject_table_units(model, units)
        write_table(output, loaded.predict_columns(queries))
        typer.echo(f"{output}: {len(queries):,} predictions of {loaded.target}")
        return

    scenarios, probes = loaded.read_queries(queries), loaded.read_points(points)
    if is_vtu:
        from standoff.export.vtu import write_vtu

        write_vtu(
            output, loaded.predict_columns(scenarios, probes, allow_failed_mesh), loaded.structure, units
        )
    else:
        write_table(
            output, loaded.predict_chunks(scenarios, probes, allow_failed_mesh), options.DIGITS, units
        )
        loaded.warn_about_limitations(scenarios)
    options.print_model_errors(loaded, probes)
    typer.echo(f"{output}: {len(scenarios):,} scenarios at {len(probes):,} points")
