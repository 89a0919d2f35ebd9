"""Assembly of report.html from its sections."""

import base64
import re
from datetime import date
from pathlib import Path

from standoff.files import replace_atomically
from standoff.report.document import FigureBlock, render_template
from standoff.report.figures.style import save_figure
from standoff.report.formatting import format_count
from standoff.report.results import read_results
from standoff.report.sections import design, mesh, provenance, simulations, surrogate
from standoff.report.verdict import evaluate_results
from standoff.unit_system import UnitSystem

SECTIONS = {
    "Design loads": design.build_design_loads_section,
    "Loads": simulations.build_loads_section,
    "Scenario design": simulations.build_design_section,
    "Pressure histories": simulations.build_histories_section,
    "Mesh study": mesh.build_mesh_section,
    "Surrogate accuracy": surrogate.build_accuracy_section,
    "Calibration": surrogate.build_calibration_section,
    "Model comparison": surrogate.build_comparison_section,
    "Cost": provenance.build_cost_section,
    "Reproduction": provenance.build_reproduction_section,
}


def write_report(directory: Path, units: UnitSystem) -> Path:
    results = read_results(directory, units)
    sections = {title: blocks for title, section in SECTIONS.items() if (blocks := list(section(results)))}
    images = {}
    for block in (
        block for blocks in sections.values() for block in blocks if isinstance(block, FigureBlock)
    ):
        image = directory / "figures" / f"{block.name}.png"
        save_figure(block.figure, image, image.with_suffix(".pdf"))
        images[block.name] = base64.b64encode(image.read_bytes()).decode()

    dataset = results.dataset
    subtitle_parts = [
        format_count(len(dataset.scenarios), "simulation"),
        format_count(len(dataset.probes) - len(dataset.panel_indices), "probe"),
    ]
    subtitle_parts += [format_count(len(dataset.panels), "panel")] if dataset.panels else []
    subtitle_parts += [f"{dataset.solver} solver"] + (
        [f"{results.model.family} surrogate"] if results.model else []
    )
    page = render_template(
        "report.html",
        name=dataset.config.get("name", directory.resolve().name),
        subtitle=" · ".join([*subtitle_parts, date.today().isoformat()]),
        verdict=evaluate_results(results),
        design_tiles=design.build_design_tiles(results),
        sections=sections,
        images=images,
        data=simulations.build_viewer_data(results),
    )
    path = directory / "report.html"
    previous_figures = (
        re.findall(rb'<figure id="figure-([a-z-]+)">', path.read_bytes()) if path.exists() else []
    )
    with replace_atomically(path) as temporary:
        temporary.write_text(page, encoding="utf-8")
    # Delete the previous report's other figures, which would be mistaken for current results.
    for name in {name.decode() for name in previous_figures} - set(images):
        for suffix in (".png", ".pdf"):
            (directory / "figures" / f"{name}{suffix}").unlink(missing_ok=True)
    return path
