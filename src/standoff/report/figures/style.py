"""The shared figure style, applied without changing the caller's rcParams."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from standoff.errors import StandoffError
from standoff.files import replace_atomically

TEXT_COLOUR, GREY, LIGHT_GREY = "#1c2733", "#5d6b7a", "#c9d1d9"
BLUE, ORANGE, GREEN, RED, PURPLE = "#1f5f9e", "#e07b22", "#2e8b62", "#b3261e", "#7a4e9e"
SERIES_COLOURS = [BLUE, ORANGE, GREEN, PURPLE, RED, GREY]
FIGURE_WIDTH = 7.2  # inches: a journal's two columns
SCALED_DISTANCE_UNIT = "m/kg$^{1/3}$"

RC_PARAMS: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 8.5,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.linewidth": 0.6,
    "axes.labelcolor": TEXT_COLOUR,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#eceff2",
    "grid.linewidth": 0.6,
    "text.color": TEXT_COLOUR,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelsize": 7.5,
    "ytick.labelsize": 7.5,
    "lines.linewidth": 1.2,
    "lines.markersize": 3,
    "legend.frameon": False,
    "legend.fontsize": 7.5,
    "pdf.fonttype": 42,
    "savefig.dpi": 220,
}


def apply_style[**Arguments](plot_function: Callable[Arguments, Figure]) -> Callable[Arguments, Figure]:
    @wraps(plot_function)
    def call_with_style(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Figure:
        with mpl.rc_context(RC_PARAMS):
            return plot_function(*args, **kwargs)

    return call_with_style


def create_subplots(row_count: int, column_count: int, height: float, **options: Any) -> tuple[Figure, Any]:
    """Return a full-width figure and its axes, always as a (row, column) array."""
    figure = Figure((FIGURE_WIDTH, height), layout="constrained")
    return figure, figure.subplots(row_count, column_count, squeeze=False, **options)


def set_log_scale(axis: Axis) -> None:
    """Set a log scale with decimal tick labels. Call it after plotting: ticks depend on the limits."""
    (axis.axes.set_xscale if axis is axis.axes.xaxis else axis.axes.set_yscale)("log")
    low, high = axis.get_view_interval()
    steps = (1,) if high > 1000 * low else (1, 2, 5) if high > 12 * low else (1, 2, 3, 5, 7)
    axis.set_major_locator(LogLocator(subs=steps) if high > 3 * low else MaxNLocator(4))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_locator(NullLocator())


def add_bottom_legend(figure: Figure, column_count: int = 5, **options: Any) -> None:
    entries = {
        label: handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    figure.legend(
        entries.values(),
        entries,
        loc="outside lower center",
        ncols=column_count,
        columnspacing=1.4,
        **options,
    )


def save_figure(figure: Figure, *paths: Path) -> None:
    with mpl.rc_context(RC_PARAMS):
        for path in paths:
            if path.suffix.lower() not in (".png", ".pdf", ".svg"):
                raise StandoffError(f"{path}: an image's name must end in .png, .pdf or .svg.")
            with replace_atomically(path) as temporary:
                figure.savefig(temporary)
            figure.set_layout_engine("none")  # the layout is as slow as rendering, so reuse it
