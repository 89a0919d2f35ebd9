"""standoff status"""

from pathlib import Path
from typing import Annotated

import typer

from standoff.errors import StandoffError


def status(
    campaign: Annotated[
        Path,
        typer.Argument(
            help="A campaign's name, its results directory, or the directory that holds results/."
        ),
    ] = Path(),
) -> None:
    """Show which cases are done, running, waiting and failed, and why."""
    from standoff.campaign.results import Results
    from standoff.workflow.status import describe_campaign

    directories = [campaign, "results" / campaign, *sorted((campaign / "results").glob("*"))]
    found = [
        results for results in map(Results, dict.fromkeys(directories)) if results.settings_path.exists()
    ]
    if not found and (campaign / "Snakefile").exists():
        typer.echo("Nothing has run in this directory yet. Start with `standoff run`.")
    elif not found:
        raise StandoffError(f"{campaign.resolve()}: holds no campaign.")
    else:
        typer.echo("\n\n".join("\n".join(describe_campaign(results)) for results in found))
