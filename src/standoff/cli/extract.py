"""standoff extract"""

from pathlib import Path
from typing import Annotated

import typer

from standoff.cli._unit_options import Units
from standoff.errors import StandoffError
from standoff.unit_system import UnitSystem


def extract(
    case: Annotated[
        Path, typer.Argument(help="A blastFoam case. Only its postProcessing directory is read.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The loads table to write (CSV).")],
    recover_peaks: Annotated[bool, typer.Option(help="Restore the peak that the mesh clips.")] = True,
    units: Units = UnitSystem.SI,
) -> None:
    """Write the loads at the probes of any blastFoam case."""
    from standoff.solvers.blastfoam.extraction import extract_case
    from standoff.tables import write_table

    result = extract_case(case, recover_peaks)
    for name, files in result.skipped_sets.items():
        contents = ", ".join(files[:10]) or "no files"
        typer.echo(f"Skipped {name}: no probe file of p or overpressure (found: {contents})", err=True)
    write_table(output, result.columns, units=units)
    probe_count = len(result.columns["probe"])
    typer.echo(f"{output}: loads at {probe_count - len(result.faults)} of {probe_count} probes")
    if result.faults:
        lines = "".join(f"\n  probe {name}: {cause}" for name, cause in result.faults.items())
        raise StandoffError(f"{case}: the loads of these probes are left empty:{lines}")
