"""The mesh study."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from standoff.report.document import Block, FigureBlock, Finding, TableBlock, TextBlock, make_heading
from standoff.report.figures import mesh as figures
from standoff.report.formatting import (
    MISSING_VALUE,
    format_duration,
    format_formula_name,
    format_number,
    format_percent,
    format_range,
)
from standoff.report.results import Results
from standoff.report.verdict import evaluate_mesh_check
from standoff.storage.mesh_verdict import MeshVerdict

MAX_LISTED_PROBES = 10


def build_mesh_section(results: Results) -> Iterator[Block]:
    check = results.dataset.mesh_verdict
    yield evaluate_mesh_check(check)
    if rows := figures.select_study_rows(check, moving=False):
        yield from _describe_free_field(check, rows, results.get_setting("mesh_check", "coefficients"))
    if figures.select_study_rows(check, moving=True):
        caption = (
            "A moving source, for information only. Dots are simulated. Lines are the reference times a "
            "directional factor that was itself fitted to simulations, so no mesh is judged on it."
        )
        yield FigureBlock("moving-source", caption, figures.plot_moving_source(check))
    if results.dataset.structure is not None:
        yield make_heading("Convergence on the structure")
        yield from _describe_structure_convergence(
            results.dataset.mesh_check.get("structure") or {}, check.tolerance
        )


def _describe_free_field(
    check: MeshVerdict, rows: figures.Rows, coefficients: list[float] | None
) -> Iterator[Block]:
    checked_range = (
        f"at scaled distances of {format_range(*check.evaluated_range)} m/kg^(1/3)"
        if check.evaluated_range
        else "in range"
    )
    formula = f"the {format_formula_name(check.formula)} formula"
    if coefficients:
        formula += " ({:g}/Z + {:g}/Z² + {:g}/Z³ kPa at scaled distance Z)".format(*coefficients)
    yield TextBlock(
        "The campaign's own solver and settings were run in free air. A mesh passes if every peak "
        f"{checked_range} is within {100 * check.tolerance:g}% of {formula}, and every impulse within as "
        "much of Kingery-Bulmash. Resolution is the cell size over the cube root of the mass. A negative "
        "error is a load that is too low."
    )
    yield FigureBlock(
        "mesh-check",
        "Free-air loads against the reference, at each resolution.",
        figures.plot_mesh_study(check),
    )

    table, highlighted_rows = [], []
    for index, mesh in enumerate(check.resolutions):
        is_this_mesh = rows["resolution"] == mesh.resolution
        cell_sizes = (
            format_range(rows["cell_m"][is_this_mesh].min(), rows["cell_m"][is_this_mesh].max())
            if is_this_mesh.any()
            else MISSING_VALUE
        )
        outside = rows["peak_bias"][is_this_mesh & (rows["judged"] == 0) & np.isfinite(rows["peak_bias"])]
        errors = [mesh.peak_error, mesh.impulse_error, mesh.peak_bias, max(outside, key=abs, default=None)]
        result = ("passed" if mesh.passed else "failed") + (f": {mesh.note}" if mesh.note else "")
        table.append(
            [
                format_number(mesh.resolution),
                result,
                cell_sizes,
                *(format_percent(error, "+") for error in errors),
                format_duration(mesh.core_seconds),
            ]
        )
        highlighted_rows += [index] if mesh.resolution == check.resolution else []
    header = [
        "Resolution (m/kg^(1/3))",
        "Result",
        "Cell (m)",
        "Peak error",
        "Impulse error",
        "Peak bias",
        "Bias outside",
        "Core time",
    ]
    caption = (
        "The worst errors and the run time of each mesh. Bias is the peak's error against Kingery-Bulmash, "
        "inside and outside the judged range. The marked mesh was used."
    )
    yield TableBlock(caption, header, table, text_columns=2, highlighted_rows=highlighted_rows)


def _describe_structure_convergence(refinement: Mapping[str, Any], tolerance: float) -> Iterator[Block]:
    if "table" not in refinement:
        reason = refinement.get("skipped", "no scenario was repeated on a finer mesh").rstrip(".")
        yield Finding("note", "Skipped", f"Reason: {reason}.")
        return
    yield TextBlock(
        f"Scenario {refinement['scenario']} was run at resolutions {format_number(refinement['resolution'])} "
        f"and {format_number(refinement['finer_resolution'], 4)} m/kg^(1/3). The median peak changed by "
        f"{format_percent(refinement['median_change'])}, and nine in ten by at most "
        f"{format_percent(refinement['p90_change'])}. A positive change means the campaign's load is the "
        "lower."
    )
    caption = f"The change at each probe on the finer mesh, with the ±{100 * tolerance:g}% band."
    yield FigureBlock(
        "structure-convergence", caption, figures.plot_structure_convergence(refinement["table"], tolerance)
    )
    table = refinement["table"]
    rows = [
        [table["probe"][probe]]
        + [
            cell
            for load, change in (("peak_kpa", "peak_change"), ("impulse_pa_s", "impulse_change"))
            for cell in (
                format_number(table[load][probe]),
                format_number(table[f"finer_{load}"][probe]),
                format_percent(table[change][probe], "+"),
            )
        ]
        for probe in np.argsort(-np.abs(np.array(table["peak_change"], float)))[:MAX_LISTED_PROBES]
    ]
    header = ["Probe", "Peak (kPa)", "Finer (kPa)", "Change", "Impulse (Pa·s)", "Finer (Pa·s)", "Change"]
    yield TableBlock("The probes whose peaks changed most. structure_check.csv has them all.", header, rows)
