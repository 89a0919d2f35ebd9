"""Figures, the HTML report and the explorer. Matplotlib is imported only when a function needs it."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from standoff.unit_system import UnitSystem

if TYPE_CHECKING:
    from standoff.campaign.site import Site
    from standoff.config import Config
    from standoff.scenarios import Scenario
    from standoff.storage.mesh_verdict import MeshVerdict

__all__ = ["build_report", "write_comparison_figure", "write_mesh_check_figure", "write_preview"]


def build_report(directory: Path | str, units: UnitSystem = UnitSystem.SI) -> Path:
    """Write report.html and figures/ in the results `directory`, from the stages that have finished."""
    from standoff.report.page import write_report

    return write_report(Path(directory), units)


def write_preview(
    path: Path | str,
    config: Config,
    site: Site,
    scenarios: Sequence[Scenario],
    units: UnitSystem = UnitSystem.SI,
) -> None:
    """Draw the structure, probes, panels, zones and sources to scale."""
    from standoff.report.figures.site import plot_site
    from standoff.report.figures.style import save_figure
    from standoff.scenarios.zones import Zone, build_zones

    centre = site.get_centre(config)
    zones = build_zones(config.scenarios.model_dump(mode="json"), centre, Zone)
    figure = plot_site(
        site.structure,
        site.probes,
        scenarios,
        config.ground,
        centre,
        zones,
        site.panels,
        units,
        has_facades=True,
    )
    save_figure(figure, Path(path))


def write_mesh_check_figure(path: Path | str, check: MeshVerdict) -> None:
    """Plot the mesh check's record with its tolerance band."""
    from standoff.report.figures.mesh import plot_mesh_study
    from standoff.report.figures.style import save_figure

    save_figure(plot_mesh_study(check), Path(path))


def write_comparison_figure(table: Path | str, path: Path | str) -> None:
    """Plot the first quantity of a model comparison's table."""
    from standoff.report.figures.comparison import plot_model_comparison, read_comparison
    from standoff.report.figures.style import save_figure

    save_figure(plot_model_comparison(read_comparison(Path(table))), Path(path))
