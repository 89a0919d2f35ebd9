"""standoff sweep"""

from pathlib import Path
from typing import Annotated, Any

import typer

from standoff.cli import _model_options as options
from standoff.cli._unit_options import Units
from standoff.errors import StandoffError
from standoff.unit_system import UnitSystem


def sweep(
    model: options.Model,
    parameter: Annotated[
        str,
        typer.Argument(
            help="mass_kg, distance_m, speed_m_s, elevation_deg, azimuth_deg; in a zone mass_kg, "
            "position_m, height_m, speed_m_s; or a table's input."
        ),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The table to write (CSV).")],
    bounds: Annotated[
        tuple[float, float] | None,
        typer.Option("--range", metavar="LOW HIGH", help="Default: the trained range."),
    ] = None,
    count: Annotated[int, typer.Option(help="The number of values, from 2 to 10,000.")] = 50,
    at: Annotated[
        list[str] | None,
        typer.Option(help="Fix another parameter, as in distance_m=60. Default: a typical value."),
    ] = None,
    zone: Annotated[str | None, typer.Option(help="The zone, if the model has several.")] = None,
    probe: Annotated[list[str] | None, typer.Option(help="Only this probe; may be repeated.")] = None,
    points: options.Points = None,
    plot: Annotated[Path | None, typer.Option(help="Also draw the band (PNG, PDF or SVG).")] = None,
    allow_failed_mesh: options.AllowFailedMesh = False,
    units: Units = UnitSystem.SI,
) -> None:
    """Give the load against one parameter, with its 95% band."""
    from standoff.prediction import TableModel, load
    from standoff.prediction.arguments import parse_number, resolve_parameter_name
    from standoff.prediction.sweep import compute_campaign_sweep, compute_table_sweep, get_sweep_parameters
    from standoff.tables import normalize_column_name, write_table

    options.validate_output_against_inputs(output, model, points)
    loaded, fixed = load(model), _parse_assignments(at or [])
    if isinstance(loaded, TableModel):
        if probe or points or zone:
            raise StandoffError(f"{model}: was fitted to a table, so it has no probes or zones.")
        options.reject_table_units(model, units)
        columns = compute_table_sweep(loaded, parameter, bounds, count, fixed)
        input_count, quantities = len(loaded.inputs), [loaded.target]
    else:
        probes, names = loaded.read_points(points, probe or None), get_sweep_parameters(loaded)

        def convert_value(key: str, value: Any) -> float:
            """A name that omits its unit, such as `mass`, follows --units."""
            name = resolve_parameter_name(key, names)
            number = parse_number(name, value)
            return number if normalize_column_name(key) == name else units.convert_to_si(name, number)

        bounds = bounds and (convert_value(parameter, bounds[0]), convert_value(parameter, bounds[1]))
        values = {key: convert_value(key, value) for key, value in fixed.items()}
        columns = compute_campaign_sweep(
            loaded, parameter, bounds, count, values, probes, allow_failed_mesh, zone
        )
        input_count, quantities = len(names), ["peak_kpa", "impulse_pa_s"]
        options.print_model_errors(loaded, probes)
    write_table(output, columns, options.DIGITS, units)
    parameter, *fixed_names = list(columns)[:input_count]
    first_row = units.convert_columns({name: columns[name][:1] for name in fixed_names})
    constants = ", ".join(f"{name} {_format_value(column[0])}" for name, column in first_row.items())
    typer.echo(
        f"{output}: {count} values of {units.convert_name(parameter)}"
        + (f", at {constants}" if constants else "")
    )
    if plot:
        from standoff.report.figures.style import save_figure
        from standoff.report.figures.sweep import plot_sweep

        save_figure(plot_sweep(columns, parameter, quantities, units), plot)


def _parse_assignments(texts: list[str]) -> dict[str, str]:
    for text in texts:
        if "=" not in text:
            raise StandoffError(f"--at takes NAME=VALUE, as in distance_m=60, not {text!r}.")
    return {name.strip(): value.strip() for name, _, value in (text.partition("=") for text in texts)}


def _format_value(value: Any) -> str:
    return value if isinstance(value, str) else f"{value:g}"
