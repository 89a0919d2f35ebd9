"""A prediction and its interval against one parameter."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from standoff.report.figures.style import RED, SERIES_COLOURS, apply_style, create_subplots
from standoff.unit_system import UnitSystem

MAX_PLOTTED_PROBES = 4


@apply_style
def plot_sweep(
    columns: Mapping[str, Any], parameter: str, quantities: Sequence[str], units: UnitSystem = UnitSystem.SI
) -> Figure:
    """Plot at most MAX_PLOTTED_PROBES probes, evenly spaced in rank from the most to the least loaded."""
    columns = units.convert_columns(columns)
    parameter, *quantities = map(units.convert_name, (parameter, *quantities))
    x, outside = columns[parameter], ~columns["in_range"]
    probes = np.asarray(columns.get("probe", [""] * len(x)))
    ranked_probes = list(dict.fromkeys(probes[np.argsort(-columns[quantities[0]])]))
    plotted_probes = [
        ranked_probes[rank]
        for rank in np.unique(np.linspace(0, len(ranked_probes) - 1, MAX_PLOTTED_PROBES).astype(int))
    ]
    figure, grid = create_subplots(1, len(quantities), 3.0)
    for axes, name in zip(grid[0], quantities, strict=True):
        lines = []
        for probe, colour in zip(plotted_probes, SERIES_COLOURS, strict=False):
            rows = probes == probe
            low, high = (columns[f"{name}_{bound}"][rows] for bound in ("low", "high"))
            axes.fill_between(x[rows], low, high, color=colour, alpha=0.18, lw=0)
            lines += axes.plot(x[rows], columns[name][rows], color=colour)
        axes.fill_between(
            x, 0, 1, where=outside, transform=axes.get_xaxis_transform(), color=RED, alpha=0.08, lw=0
        )
        axes.set_xlabel(parameter, parse_math=False)
        axes.set_ylabel(name, parse_math=False)
    if any(ranked_probes):
        for label in grid[0, 0].legend(lines, plotted_probes).get_texts():
            label.set_parse_math(False)
    notes = ["Bands are 95% intervals."]
    notes += [f"{MAX_PLOTTED_PROBES} of {len(ranked_probes)} points, from the most loaded to the least."] * (
        len(ranked_probes) > MAX_PLOTTED_PROBES
    )
    notes += ["Red is outside the trained range."] * bool(outside.any())
    figure.suptitle(" ".join(notes), x=0.01, ha="left", fontsize="medium")
    return figure
