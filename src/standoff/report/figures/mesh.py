"""The mesh study: free-field loads against the reference, and loads on the structure against a finer mesh."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from standoff.report.figures.style import (
    BLUE,
    GREEN,
    GREY,
    SCALED_DISTANCE_UNIT,
    SERIES_COLOURS,
    TEXT_COLOUR,
    add_bottom_legend,
    apply_style,
    create_subplots,
    set_log_scale,
)
from standoff.report.formatting import format_formula_name, format_number
from standoff.storage.mesh_verdict import MeshVerdict

Rows = dict[str, NDArray[np.float64]]


def select_study_rows(check: MeshVerdict, moving: bool) -> Rows:
    """Return the study's rows for sources at rest, or for moving ones, in order of distance."""
    table = {name: np.array(column, float) for name, column in check.table.items()}
    if not table:
        return {}
    order = np.argsort(table["distance_m"], kind="stable")
    selected = order[(table["speed_m_s"][order] > 0) == moving]
    return {name: column[selected] for name, column in table.items()} if len(selected) else {}


def _filter_rows(rows: Rows, **values: float) -> Rows:
    selected = np.all([rows[name] == value for name, value in values.items()], axis=0)
    return {name: column[selected] for name, column in rows.items()}


@apply_style
def plot_mesh_study(check: MeshVerdict) -> Figure:
    rows = select_study_rows(check, moving=False)
    if not rows:
        figure, _ = create_subplots(1, 1, 1.0, subplot_kw={"visible": False})
        figure.text(0.5, 0.5, "The mesh was not checked.", ha="center")
        return figure
    masses, tolerance = np.unique(rows["mass_kg"]), check.tolerance
    figure, grid = create_subplots(3, len(masses), 6.4, height_ratios=[1.5, 1, 1], sharey="row")
    for (peaks, peak_errors, impulse_errors), mass in zip(grid.T, masses, strict=True):
        runs = _filter_rows(rows, mass_kg=mass)
        distance, first = np.unique(runs["distance_m"], return_index=True)
        reference = runs["formula_peak_kpa"][first]
        peaks.plot(distance, reference, color=TEXT_COLOUR, lw=0.8, label=format_formula_name(check.formula))
        peaks.fill_between(
            distance, reference * (1 - tolerance), reference * (1 + tolerance), **_get_band_style(tolerance)
        )
        for index, resolution in enumerate(np.unique(runs["resolution"])[::-1]):
            run = _filter_rows(runs, resolution=resolution)
            selected = np.isclose(resolution, check.resolution or 0)
            style = {
                "color": SERIES_COLOURS[index % len(SERIES_COLOURS)],
                "marker": "osD^v"[index % 5],
                "zorder": 3 + selected,
            }
            label = f"Resolution {format_number(resolution)} {SCALED_DISTANCE_UNIT}" + (
                " (used)" if selected else ""
            )
            peaks.plot(run["distance_m"], run["peak_kpa"], ls="", label=label, **style)
            for axes, error in ((peak_errors, "peak_error"), (impulse_errors, "impulse_error")):
                axes.plot(run["scaled_distance"], 100 * run[error], lw=1.4 if selected else 0.6, **style)
        peaks.set(title=f"{format_number(mass)} kg in free air", xlabel="Distance (m)")
        for axes in (peak_errors, impulse_errors):
            _draw_tolerance_band(axes, tolerance)
            for end in check.evaluated_range or ():
                axes.axvline(end, color=GREY, lw=0.8, ls="--", label="Ends of the judged range")
            axes.set_xlabel(f"Scaled distance ({SCALED_DISTANCE_UNIT})")
            set_log_scale(axes.xaxis)
    set_log_scale(grid[0, 0].yaxis)
    labels = ("Peak overpressure (kPa)", "Peak error (%)", "Impulse error (%)")
    for axes, label in zip(grid[:, 0], labels, strict=True):
        axes.set_ylabel(label)
    add_bottom_legend(figure, 3)
    return figure


@apply_style
def plot_moving_source(check: MeshVerdict) -> Figure:
    rows = select_study_rows(check, moving=True)
    rows = _filter_rows(
        rows, resolution=min(rows["resolution"], key=lambda value: abs(value - check.resolution))
    )
    runs = np.unique(np.column_stack([rows["mass_kg"], rows["speed_m_s"]]), axis=0)
    figure, grid = create_subplots(1, len(runs), 2.7, sharey=True)
    for axes, (mass, speed) in zip(grid[0], runs, strict=True):
        run = _filter_rows(rows, mass_kg=mass, speed_m_s=speed)
        for index, angle in enumerate(np.unique(run["angle_deg"])):
            ray, colour = _filter_rows(run, angle_deg=angle), SERIES_COLOURS[index % len(SERIES_COLOURS)]
            axes.plot(ray["distance_m"], ray["formula_peak_kpa"], color=colour, lw=0.8)
            axes.plot(
                ray["distance_m"], ray["peak_kpa"], "o", color=colour, label=f"{angle:g}° from the velocity"
            )
        axes.set(title=f"{format_number(mass)} kg at {format_number(speed)} m/s", xlabel="Distance (m)")
    grid[0, 0].set_ylabel("Peak overpressure (kPa)")
    set_log_scale(grid[0, 0].yaxis)
    add_bottom_legend(figure)
    return figure


@apply_style
def plot_structure_convergence(table: Mapping[str, Any], tolerance: float) -> Figure:
    figure, grid = create_subplots(1, 2, 2.5, sharey=True)
    columns = (
        ("peak_kpa", "peak_change", "Peak", "kPa"),
        ("impulse_pa_s", "impulse_change", "Impulse", "Pa·s"),
    )
    for axes, (load, change, name, unit) in zip(grid[0], columns, strict=True):
        axes.plot(
            np.array(table[load], float),
            100 * np.array(table[change], float),
            "o",
            color=BLUE,
            alpha=0.6,
            mew=0,
        )
        _draw_tolerance_band(axes, tolerance)
        axes.set(title=name, xlabel=f"{name} on the campaign's mesh ({unit})")
        set_log_scale(axes.xaxis)
    grid[0, 0].set_ylabel("Change on the finer mesh (%)")
    return figure


def _get_band_style(tolerance: float) -> dict[str, Any]:
    return {"color": GREEN, "alpha": 0.16, "lw": 0, "label": f"±{100 * tolerance:g}% band"}


def _draw_tolerance_band(axes: Axes, tolerance: float) -> None:
    axes.axhspan(-100 * tolerance, 100 * tolerance, **_get_band_style(tolerance))
    axes.axhline(0, color=TEXT_COLOUR, lw=0.6)
    axes.margins(y=0.15)
