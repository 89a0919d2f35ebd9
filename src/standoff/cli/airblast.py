"""standoff airblast"""

from typing import Annotated

import typer

from standoff.cli._unit_options import Units
from standoff.unit_system import UnitSystem

LABELS = {
    "scaled_distance_m_kg13": "Scaled distance",
    "incident_peak_kpa": "Incident peak",
    "incident_impulse_pa_s": "Incident impulse",
    "reflected_peak_kpa": "Reflected peak",
    "reflected_impulse_pa_s": "Reflected impulse",
    "arrival_ms": "Arrival time",
    "duration_ms": "Positive duration",
}


def airblast(
    mass: Annotated[float, typer.Option(help="TNT equivalent, in kg (lb with --units us).")],
    distance: Annotated[float, typer.Option(help="From the charge's centre, in m (ft with --units us).")],
    free_air: Annotated[
        bool, typer.Option("--free-air", help="A spherical burst in free air. Default: on the ground.")
    ] = False,
    units: Units = UnitSystem.SI,
) -> None:
    """Print the Kingery-Bulmash parameters of a burst in the open, for a hand check."""
    from standoff.physics.airblast import compute_airblast_columns
    from standoff.report.formatting import format_number

    inputs = {"mass_kg": mass, "distance_m": distance}
    inputs = {name: units.convert_to_si(name, value) for name, value in inputs.items()}
    columns = compute_airblast_columns(inputs["mass_kg"], inputs["distance_m"], free_air)
    source = " of TNT at ".join(units.format_quantity(name, value, ",.6g") for name, value in inputs.items())
    burst = "spherical burst in free air" if free_air else "hemispherical surface burst"
    typer.echo(f"Kingery-Bulmash, {burst}: {source}")
    for name, label in LABELS.items():
        value = format_number(units.convert_from_si(name, columns[name][0]), 4)
        typer.echo(f"  {label:<18}{value:>10} {units.get_symbol(name)}")
    typer.echo("Reflected values are for normal incidence on an infinite wall.")
