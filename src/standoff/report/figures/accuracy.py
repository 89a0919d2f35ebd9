"""The surrogate against simulations: the paper's figures, and the calibration of the intervals."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from standoff.report.figures.style import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    RED,
    SCALED_DISTANCE_UNIT,
    TEXT_COLOUR,
    add_bottom_legend,
    apply_style,
    create_subplots,
    set_log_scale,
)
from standoff.report.formatting import QUANTITY_NAMES, format_count
from standoff.surrogates.calibration import CONFIDENCE_LEVEL

MAX_POINTS = 20_000  # more points only overplot
PAPER_PEAK_RANGES = ((0, 100), (100, 400))


def _subsample_columns(*columns: NDArray) -> list[NDArray]:
    """Flatten `columns`, sort by the first, and keep evenly spaced rows including both extremes."""
    order = np.argsort(columns[0], axis=None)
    indices = order[np.linspace(0, len(order) - 1, min(len(order), MAX_POINTS)).astype(int)]
    return [column.ravel()[indices] for column in columns]


@apply_style
def plot_loss_curves(loss: Mapping[str, NDArray]) -> Figure:
    figure, grid = create_subplots(1, 1, 2.3)
    axes = grid[0, 0]
    for key, label, colour in (("train", "Training cases", BLUE), ("test", "Test cases", ORANGE)):
        axes.plot(loss["step"], loss[key], color=colour, label=label)
    # The first steps can be orders of magnitude above the rest, and a likelihood loss may be negative.
    losses = np.abs(np.concatenate([loss["train"], loss["test"]]))
    typical_loss = max(float(np.nanmedian(losses)), 1.0)
    if np.nanmax(losses) > 20 * typical_loss:
        axes.set_yscale("symlog", linthresh=10 ** np.ceil(np.log10(typical_loss)))
        axes.yaxis.set_major_formatter("{x:g}")
    axes.set(xlabel="Training step", ylabel="Loss per sample")
    axes.legend()
    return figure


@apply_style
def plot_sorted_peaks(truth: NDArray, split: Mapping[str, NDArray]) -> Figure:
    figure, grid = create_subplots(1, 2, 2.9, sharey=True)
    test = split["is_test"].astype(bool)
    for axes, cases, title in zip(grid[0], (~test, test), ("Training", "Test"), strict=True):
        true, value, low, high = _subsample_columns(
            *(a[cases, :, 0] for a in (truth, split["value"], split["low"], split["high"]))
        )
        rank = np.linspace(1, truth[cases, :, 0].size, len(true))
        axes.fill_between(rank, low, high, color="#a9c6e4", lw=0.3, label="95% interval", rasterized=True)
        axes.plot(
            rank,
            value,
            ".",
            color=BLUE,
            ms=2 if len(true) > 300 else 5,
            mew=0,
            label="Predicted",
            rasterized=True,
        )
        axes.plot(rank, true, color=RED, lw=1, label="Simulated")
        axes.set(
            title=f"{title}: {format_count(int(cases.sum()), 'case')}",
            xlabel="Sample, in order of simulated peak",
        )
    grid[0, 0].set_ylabel("Peak overpressure (kPa)")
    set_log_scale(grid[0, 0].yaxis)
    add_bottom_legend(figure, markerscale=3)
    return figure


@apply_style
def plot_density_scatter(truth: NDArray, value: NDArray) -> Figure:
    """Plot all peaks, and those in the paper's two ranges."""
    figure, grid = create_subplots(1, 3, 2.75)
    markers = _plot_parity(grid[0, 0], truth, value, "All peaks", "kPa")
    for axes, (low, high) in zip(grid[0, 1:], PAPER_PEAK_RANGES, strict=True):
        inside = (truth > low) & (truth <= high)
        _plot_parity(axes, truth[inside], value[inside], f"{low} to {high} kPa", "kPa", (low, high))
    figure.colorbar(markers, ax=grid, label="Relative density", shrink=0.7, aspect=18, pad=0.02)
    add_bottom_legend(figure)
    return figure


@apply_style
def plot_all_quantities(validation: Mapping[str, Any]) -> Figure:
    figure, grid = create_subplots(1, 4, 2.2, gridspec_kw={"wspace": 0.06})
    for index, (axes, (name, unit)) in enumerate(zip(grid[0], QUANTITY_NAMES.values(), strict=True)):
        _plot_parity(axes, validation["truth"][..., index], validation["value"][..., index], name, unit)
    add_bottom_legend(figure)
    return figure


def _plot_parity(
    axes: Axes,
    truth: NDArray,
    value: NDArray,
    title: str,
    unit: str,
    limits: tuple[float, float] | None = None,
) -> Any:
    true, predicted = _subsample_columns(truth, value)
    density = _estimate_density(true, predicted)
    order = np.argsort(density)
    size = 3 if len(true) > 500 else 10
    markers = axes.scatter(
        true[order], predicted[order], size, density[order], vmin=0, vmax=1, lw=0, rasterized=True
    )
    if not len(true):
        axes.text(0.98, 0.05, "No test samples", transform=axes.transAxes, ha="right", color=GREY)
    low, high = limits or (0, 1.05 * max(true.max(), predicted.max()))
    if len(true):
        low, high = min(low, predicted.min()), max(high, predicted.max())
    axis_limits = np.array([low, high])
    axes.plot(axis_limits, axis_limits, color=RED, lw=0.6, label="Perfect prediction")
    for factor in (0.7, 1.3):
        axes.plot(axis_limits, factor * axis_limits, color=TEXT_COLOUR, lw=0.6, ls="--", label="±30%")
    axes.set(
        xlim=axis_limits,
        ylim=axis_limits,
        box_aspect=1,
        title=title,
        xlabel=f"Simulated ({unit})",
        ylabel=f"Predicted ({unit})",
    )
    axes.locator_params(nbins=4)
    return markers


def _estimate_density(x: NDArray, y: NDArray) -> NDArray:
    """Return the smoothed point density at each point, normalised to a maximum of 1."""
    from scipy.ndimage import gaussian_filter

    if not len(x):
        return x
    cells = tuple((99 * (v - v.min()) / (np.ptp(v) or 1)).astype(int) for v in (x, y))
    counts = np.zeros((100, 100))
    np.add.at(counts, cells, 1)
    density = gaussian_filter(counts, 1.5)[cells]
    return density / density.max()


@apply_style
def plot_calibration(validation: Mapping[str, Any], groups: Sequence[tuple[str, float]]) -> Figure:
    """`groups` pairs a label with the fraction of its peaks that lay inside their intervals."""
    figure, grid = create_subplots(1, 2, max(2.7, 0.9 + 0.17 * len(groups)))
    residual_axes, coverage_axes = grid[0]
    truth, value, low, high = (validation[key][..., 0].ravel() for key in ("truth", "value", "low", "high"))
    margin = np.where(truth > value, high - value, value - low)
    normalized_residuals = np.clip((truth - value) / np.maximum(margin, 1e-12), -2.45, 2.45)
    percentages, edges = np.histogram(
        normalized_residuals,
        np.linspace(-2.5, 2.5, 51),
        weights=np.full(len(normalized_residuals), 100 / len(normalized_residuals)),
    )
    bin_centres = (edges[1:] + edges[:-1]) / 2
    residual_axes.bar(
        bin_centres,
        percentages,
        0.09,
        color=np.select([bin_centres > 1, bin_centres < -1], [RED, ORANGE], BLUE),
    )
    residual_axes.axvspan(-1, 1, color=BLUE, alpha=0.07, lw=0)
    residual_axes.set_xticks([-1, 0, 1], ["Lower\nbound", "Estimate", "Upper\nbound"], size=7)
    residual_axes.set(title="Where the simulated peak fell", ylabel="Samples (%)")

    coverage_percent = 100 * np.array([fraction for _, fraction in groups])
    coverage_axes.scatter(
        coverage_percent,
        range(len(groups)),
        18,
        np.where(coverage_percent < 90, RED, BLUE),
        zorder=3,
        clip_on=False,
    )
    coverage_axes.axvline(100 * CONFIDENCE_LEVEL, color=GREEN, lw=1)
    coverage_axes.set_yticks(
        range(len(groups)), [label.replace("m/kg^(1/3)", SCALED_DISTANCE_UNIT) for label, _ in groups]
    )
    coverage_axes.set(
        title="Coverage by group", xlabel="Peaks inside the 95% interval (%)", ylim=(len(groups) - 0.5, -0.5)
    )
    coverage_axes.set_xlim(min(85, coverage_percent.min() - 2), 100)
    return figure


@apply_style
def plot_active_learning(cases: NDArray, errors: NDArray) -> Figure:
    figure, grid = create_subplots(1, 1, 2.1)
    grid[0, 0].plot(cases, 100 * errors, "o-", color=BLUE, ms=4)
    grid[0, 0].set(xlabel="Simulated cases", ylabel="Peak error, MAPE (%)", ylim=(0, None))
    grid[0, 0].xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure
