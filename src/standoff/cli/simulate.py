"""standoff simulate"""

from contextlib import nullcontext
from functools import cache
from pathlib import Path
from typing import Annotated

import typer

from standoff.cli._table_options import validate_output_path
from standoff.cli._unit_options import Units
from standoff.errors import StandoffError
from standoff.unit_system import UnitSystem


def simulate(
    config: Annotated[Path, typer.Argument(help="The structure, probes, source and solver.")],
    scenarios: Annotated[Path, typer.Argument(help="A table of mass_kg, x, y, z and optionally vx, vy, vz.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The loads table to write (CSV).")],
    cores: Annotated[
        int | None,
        typer.Option(
            "--cores", "-c", min=1, help="Threads (default: up to 8) or blastFoam's ranks (default: 1)."
        ),
    ] = None,
    histories: Annotated[
        Path | None, typer.Option(help="Also write the raw pressure histories (CSV).")
    ] = None,
    units: Units = UnitSystem.SI,
) -> None:
    """Simulate a few scenarios and write their loads, without a campaign."""
    from rich.console import Console
    from rich.text import Text

    from standoff.campaign.progress import ProgressReporter
    from standoff.campaign.standalone import SimulationBatch
    from standoff.config import load_config
    from standoff.workflow import notices

    settings = load_config(config)
    batch = SimulationBatch(settings, scenarios, output.with_name(f"{output.name}.work"))
    for source in filter(None, (config, scenarios, settings.probes.file, settings.panels.file)):
        for path in filter(None, (output, histories)):
            validate_output_path(source, path)
    if histories and (
        histories.resolve() == output.resolve() or histories.suffix.lower() not in (".csv", ".tsv")
    ):
        raise StandoffError(f"{histories}: --histories needs a .csv or .tsv file other than --output.")
    count, cost = len(batch.runs), notices.describe_cost(notices.estimate_cost(batch.solver, batch.runs))
    typer.echo(
        f"{count} to simulate at resolution {batch.resolution:g}, with no mesh check; {cost}.", err=True
    )
    console = Console(stderr=True)
    with console.status("Starting") if console.is_terminal else nullcontext() as spinner:

        @cache
        def get_reporter(index: int) -> ProgressReporter:
            subject = f"Scenario {batch.runs[index].name} ({index + 1} of {count})"
            if spinner:
                return ProgressReporter(lambda text: spinner.update(Text(f"{subject}: {text}")), 0, 0)
            typer.echo(subject, err=True)
            return ProgressReporter(lambda text: typer.echo(f"{subject}: {text}", err=True))

        batch.write_loads(
            output, cores, lambda index, fraction: get_reporter(index)(fraction), units, histories
        )
    typer.echo(f"{output}: loads of {count - len(batch.failures)} of {count} scenarios")
    batch.raise_on_failure(
        f"The loads of these are left empty, and their files kept in {batch.results.path}:"
    )
