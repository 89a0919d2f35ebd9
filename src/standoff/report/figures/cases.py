"""Figures of the scenario design and of pressure histories."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from standoff.report.figures.style import (
    BLUE,
    ORANGE,
    RED,
    TEXT_COLOUR,
    add_bottom_legend,
    apply_style,
    create_subplots,
)
from standoff.report.formatting import format_label
from standoff.unit_system import UnitSystem

PARAMETER_PAIRS = (("distance_m", "mass_kg"), ("azimuth_deg", "elevation_deg"), ("distance_m", "speed_m_s"))


@dataclass(frozen=True)
class HistoryPanel:
    """One probe's history in one case, with the loads that were read from it, in the display units."""

    time_ms: NDArray
    overpressure: NDArray
    peak: float
    arrival_ms: float
    duration_ms: float


@apply_style
def plot_design(finished: Mapping[str, NDArray], missing: Mapping[str, NDArray], units: UnitSystem) -> Figure:
    """`finished` and `missing` hold one array for each of PARAMETER_NAMES."""
    # A constant parameter, such as the elevation of surface bursts, is replaced by the mass.
    pairs = dict.fromkeys((x, y if np.ptp(finished[y]) else "mass_kg") for x, y in PARAMETER_PAIRS)
    figure, grid = create_subplots(1, len(pairs), 2.5)
    finished, missing = (
        {key: units.convert_from_si(key, group[key]) for key in group} for group in (finished, missing)
    )
    size = 4 if len(finished["mass_kg"]) < 500 else 1.5
    for axes, (x, y) in zip(grid[0], pairs, strict=True):
        axes.plot(finished[x], finished[y], "o", color=BLUE, ms=size, mew=0, alpha=0.75, label="Simulated")
        if len(missing[x]):
            axes.plot(missing[x], missing[y], "x", color=RED, ms=5, label="Missing")
        axes.set(xlabel=format_label(x, units), ylabel=format_label(y, units))
    if len(missing["mass_kg"]):
        add_bottom_legend(figure)
    return figure


@apply_style
def plot_histories(panels: Sequence[Sequence[HistoryPanel]], units: UnitSystem) -> Figure:
    """Plot one row of panels for each case, lettered in row-major order."""
    figure, grid = create_subplots(len(panels), len(panels[0]), 0.5 + 1.55 * len(panels))
    for index, (axes, panel) in enumerate(zip(grid.flat, (t for row in panels for t in row), strict=True)):
        start, end = panel.arrival_ms - 0.25 * panel.duration_ms, panel.arrival_ms + 2.2 * panel.duration_ms
        end = max(end, panel.time_ms[np.nanargmax(panel.overpressure)] + panel.duration_ms)
        in_window = (panel.time_ms >= start) & (panel.time_ms <= end)
        time, pressure = panel.time_ms[in_window], panel.overpressure[in_window]
        in_positive_phase = time <= panel.arrival_ms + panel.duration_ms
        axes.axhline(0, color=TEXT_COLOUR, lw=0.5)
        axes.plot(time, pressure, color=BLUE, lw=1, label="Simulated history")
        axes.fill_between(
            time[in_positive_phase],
            pressure[in_positive_phase],
            color=BLUE,
            alpha=0.14,
            lw=0,
            label="Impulse",
        )
        axes.axhline(panel.peak, color=ORANGE, lw=0.8, ls="--", label="Reported peak")
        axes.set_title(f"({chr(ord('a') + index)})")
    for axes in grid[:, 0]:
        axes.set_ylabel(format_label("peak_kpa", units, "Overpressure"))
    for axes in grid[-1]:
        axes.set_xlabel("Time after detonation (ms)")
    add_bottom_legend(figure)
    return figure
