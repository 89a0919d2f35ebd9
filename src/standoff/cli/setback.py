"""standoff setback"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from standoff.cli import _model_options as options
from standoff.cli._unit_options import Units
from standoff.unit_system import UnitSystem

if TYPE_CHECKING:
    from standoff.design.moved_zone import Trial


def setback(
    results: Annotated[Path, typer.Argument(help="A campaign's results directory, with design loads.")],
    zone: Annotated[str, typer.Option(help="The zone to move.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Also write the trials (CSV).")
    ] = None,
    cores: Annotated[
        int | None,
        typer.Option(
            "--cores", "-c", min=1, help="Threads (default: up to 8) or blastFoam's ranks (default: 1)."
        ),
    ] = None,
    units: Units = UnitSystem.SI,
) -> None:
    """Give the distance by which a zone must move back for every panel's capacity to hold."""
    from standoff.design import setback_search
    from standoff.design.schedule import FILE_NAME
    from standoff.tables import write_table

    def format_length(length_m: float) -> str:
        return units.format_quantity("length_m", length_m)

    def print_trial(trial: "Trial") -> None:
        bound = "" if trial.case_count else "under "
        typer.echo(
            f"Moved {format_length(trial.offset_m)}: utilisation {bound}{trial.utilisation:.2f} "
            f"at {trial.panel} (simulations: {trial.case_count})",
            err=True,
        )

    if output:
        options.validate_output_against_inputs(output, results / FILE_NAME)
    result = setback_search.setback(results, zone, cores=cores, on_trial=print_trial)
    direction = "({:.2f}, {:.2f})".format(*result.direction)
    block = "" if result.blocked_m is None else f"A part blocks it after {format_length(result.blocked_m)}"
    if result.setback_m is None or result.standoff_m is None:
        last = result.trials.iloc[-1]
        typer.echo(
            f"No setback of zone {zone} along {direction} suffices. {block}, where {last['panel']} still has "
            f"a utilisation of {last['utilisation']:.2f}."
        )
    else:
        move = f"must move {format_length(result.setback_m)}" if result.setback_m else "need not move"
        typer.echo(
            f"Zone {zone} {move} along {direction}: every capacity holds at and beyond a stand-off of "
            f"{format_length(result.standoff_m)} from the loaded parts.{block and f' {block}.'}"
        )
    if output:
        write_table(
            output, {name: column.to_numpy() for name, column in result.trials.items()}, options.DIGITS, units
        )
