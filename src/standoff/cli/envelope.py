"""standoff envelope"""

from pathlib import Path
from typing import Annotated

import typer

from standoff.cli import _model_options as options
from standoff.cli._unit_options import Units
from standoff.errors import StandoffError
from standoff.unit_system import UnitSystem

Range = tuple[float, float] | None


def _create_range_option(description: str, *names: str, hidden: bool = False) -> typer.models.OptionInfo:
    help_text = f"{description} Default: the trained range."
    return typer.Option(*names, metavar="LOW HIGH", help=help_text, hidden=hidden)


def _convert_range(name: str, bounds: Range, units: UnitSystem) -> Range:
    return bounds and (units.convert_to_si(name, bounds[0]), units.convert_to_si(name, bounds[1]))


def envelope(
    model: options.Model,
    output: Annotated[Path, typer.Option("--output", "-o", help="The design loads to write (CSV, or VTU).")],
    zone: Annotated[str | None, typer.Option(help="Only this zone. Default: a row for each zone.")] = None,
    mass: Annotated[Range, _create_range_option("TNT equivalent, in kg or lb.")] = None,
    distance: Annotated[Range, _create_range_option("Slant range to the centre, in m or ft.")] = None,
    speed: Annotated[Range, _create_range_option("Towards the centre, in m/s or ft/s.")] = None,
    # An option whose name states its unit does not follow --units.
    mass_kg: Annotated[Range, _create_range_option("", hidden=True)] = None,
    distance_m: Annotated[Range, _create_range_option("", hidden=True)] = None,
    speed_m_s: Annotated[Range, _create_range_option("", hidden=True)] = None,
    elevation: Annotated[
        Range, _create_range_option("In degrees; 0 is a surface burst.", "--elevation", "--elevation-deg")
    ] = None,
    azimuth: Annotated[
        Range, _create_range_option("In degrees from +x towards +y.", "--azimuth", "--azimuth-deg")
    ] = None,
    points: options.Points = None,
    allow_failed_mesh: options.AllowFailedMesh = False,
    units: Units = UnitSystem.SI,
) -> None:
    """Give each probe's design load: the largest upper bound over a range of scenarios."""
    from standoff.prediction import load_campaign_model
    from standoff.prediction.envelope import compute_envelope, select_regions
    from standoff.prediction.ranges import format_limits
    from standoff.tables import write_table

    options.validate_output_against_inputs(output, model, points)
    loaded = load_campaign_model(model)
    probes = loaded.read_points(points)
    ranges = {
        "mass_kg": mass_kg or _convert_range("mass_kg", mass, units),
        "distance_m": distance_m or _convert_range("distance_m", distance, units),
        "speed_m_s": speed_m_s or _convert_range("speed_m_s", speed, units),
        "elevation_deg": elevation,
        "azimuth_deg": azimuth,
    }
    regions, is_vtu = select_regions(loaded, ranges, zone), output.suffix.lower() == ".vtu"
    if is_vtu and len(regions) > 1:
        raise StandoffError(f"{output}: a VTU file holds one zone. Add --zone: {', '.join(loaded.zones)}.")
    columns = compute_envelope(loaded, regions, probes, allow_failed_mesh)
    if is_vtu:
        from standoff.export.vtu import write_vtu

        write_vtu(output, columns, loaded.structure, units)
    else:
        write_table(output, columns, options.DIGITS, units)
    options.print_model_errors(loaded, probes)
    for region in regions:
        limits = ", ".join(format_limits(units.convert_columns(region.limits)))
        location = f" in zone {region.name}" if loaded.zones else ""
        typer.echo(f"{output}: design loads at {len(probes):,} points, over {limits}{location}")
    for label, name in ("peak", "peak_kpa_high"), ("impulse", "impulse_pa_s_high"):
        index = columns[name].argmax()
        load = units.format_quantity(name, columns[name][index])
        typer.echo(f"Largest {label}: {load} at {columns['probe'][index]}")
    if points is None and loaded.structure is not None:
        typer.echo(
            "Loads between the probes, as in corners, can be higher: add such positions with --points."
        )
