"""standoff export"""

from pathlib import Path
from typing import Annotated

import typer

from standoff.cli._model_options import AllowFailedMesh, validate_output_against_inputs
from standoff.cli._unit_options import Units
from standoff.export import CurveShape, DeckFormat, DeckUnits
from standoff.export.options import DEFAULT_FIRST_ID, DEFAULT_MESH_TOLERANCE_M, ExportOptions
from standoff.unit_system import UnitSystem


def export(
    source: Annotated[
        Path, typer.Argument(help="A results directory or a dataset.h5; with SCENARIOS, a model.h5.")
    ],
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", help="A CSV, xlsx or VTU file; .h5 for a small dataset; for decks, a directory."
        ),
    ],
    scenarios: Annotated[
        Path | None, typer.Argument(help="For a model: a table of scenarios to predict.")
    ] = None,
    deck_format: Annotated[
        DeckFormat | None,
        typer.Option("--format", case_sensitive=False, help="Write a deck for each governing scenario."),
    ] = None,
    deck_units: Annotated[
        DeckUnits | None,
        typer.Option(
            case_sensitive=False, help="The units of the decks and of --mesh. Required with --format."
        ),
    ] = None,
    mesh: Annotated[
        Path | None, typer.Option(help="Apply the loads to this model's faces (.inp, or LS-DYNA's .k).")
    ] = None,
    mesh_tolerance_m: Annotated[
        float, typer.Option(help="How far a face of --mesh may lie from the structure's surface.")
    ] = DEFAULT_MESH_TOLERANCE_M,
    skip_interior: Annotated[
        bool, typer.Option("--skip-interior", help="Leave floors and inner walls of --mesh unloaded.")
    ] = False,
    first_id: Annotated[
        int, typer.Option(min=1, max=10**9, help="The ID of a deck's first curve.")
    ] = DEFAULT_FIRST_ID,
    curves: Annotated[
        CurveShape | None,
        typer.Option(
            help=(
                "Write pressure-time curves: raw histories, histories with the full peak (a deck's default), "
                "or a shape that keeps peak and impulse and omits suction."
            )
        ),
    ] = None,
    upper: Annotated[
        bool | None,
        typer.Option(
            "--upper/--no-upper", help="Scale curves to the upper bounds (_high). Default: only in decks."
        ),
    ] = None,
    resultants: Annotated[
        bool, typer.Option("--resultants", help="Write each part's force and moment against time.")
    ] = False,
    scenario: Annotated[list[str] | None, typer.Option(help="Only this scenario. May be repeated.")] = None,
    probe: Annotated[
        list[str] | None,
        typer.Option("--probe", "--panel", help="Only this probe or panel. May be repeated."),
    ] = None,
    surface: Annotated[
        bool, typer.Option("--surface", help="Add a dataset's further surface points.")
    ] = False,
    allow_failed_mesh: AllowFailedMesh = False,
    units: Units = UnitSystem.SI,
) -> None:
    """Export loads as a table, a design schedule, curves, VTU, or decks for a structural solver."""
    from standoff.export.dispatch import export_results

    validate_output_against_inputs(output, None if source.is_dir() else source, scenarios, mesh)
    options = ExportOptions(
        scenarios_path=scenarios,
        curves=curves,
        upper=upper,
        scenario_names=scenario or (),
        probe_names=probe or (),
        surface=surface,
        resultants=resultants,
        allow_failed_mesh=allow_failed_mesh,
        units=units,
        deck_format=deck_format,
        deck_units=deck_units,
        mesh_path=mesh,
        mesh_tolerance_m=mesh_tolerance_m,
        skip_interior=skip_interior,
        first_id=first_id,
    )
    typer.echo(export_results(source, output, options))
