"""standoff preview"""

from pathlib import Path
from typing import Annotated

import typer

from standoff.cli._unit_options import Units
from standoff.unit_system import UnitSystem


def preview(
    config: Annotated[Path, typer.Argument(help="The campaign's settings.")] = Path("config/config.yaml"),
    output: Annotated[Path, typer.Option("--output", "-o", help="PNG, PDF or SVG.")] = Path("preview.png"),
    units: Units = UnitSystem.SI,
) -> None:
    """Check and draw the structure, probes, panels, zones and sources, before any simulation."""
    from standoff import report
    from standoff.campaign.site import Site
    from standoff.config import load_config
    from standoff.report.formatting import format_count, format_dimensions
    from standoff.scenarios import generate_scenarios

    settings = load_config(config)
    site = Site.from_config(settings, has_surface=False)
    scenarios = generate_scenarios(settings, site.structure)
    report.write_preview(output, settings, site, scenarios, units)
    subject = (
        f"structure {format_dimensions(site.structure.bounds, units)}" if site.structure else "free field"
    )
    panel_count = len(site.panels or ())
    counts = {
        "probe": len(site.probes) - panel_count,
        "panel": panel_count,
        "zone": len(settings.scenarios.zones),
        "source": len(scenarios),
    }
    typer.echo(f"{output}: {subject}, {', '.join(format_count(n, noun) for noun, n in counts.items() if n)}")
