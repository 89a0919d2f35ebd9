"""Surrogate families and baselines, compared on the same folds."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from standoff.report.figures.style import BLUE, GREEN, LIGHT_GREY, apply_style, create_subplots
from standoff.report.formatting import format_number
from standoff.surrogates.calibration import CONFIDENCE_LEVEL
from standoff.tables import read_table

SCORES = ("mape", "rmse", "r2", "picp", "nmpiw", "train_s", "predict_ms")


@dataclass(frozen=True)
class Comparison:
    """One quantity's rows. `scores` has a value for each model under each of SCORES."""

    quantity: str
    labels: list[str]
    is_family: NDArray[np.bool_]
    scores: dict[str, NDArray[np.float64]]


def read_comparison(path: Path) -> Comparison:
    table = read_table(path)
    quantities = np.array(table.get_texts("quantity"))
    is_first_quantity = quantities == quantities[0]
    is_family = np.array(table.get_texts("role"))[is_first_quantity] == "family"
    models = np.array(table.get_texts("model"))[is_first_quantity]
    labels = [
        f"{model}{'' if family else ' (baseline)'}" for model, family in zip(models, is_family, strict=True)
    ]
    names = [*SCORES, "bias"] if "bias" in table.names else SCORES
    scores = {name: table.get_numbers(name, allow_empty=True)[is_first_quantity] for name in names}
    return Comparison(str(quantities[0]), labels, is_family, scores)


@apply_style
def plot_model_comparison(comparison: Comparison) -> Figure:
    scores = comparison.scores
    if np.isfinite(scores["mape"]).all():
        error = ("Error\nMAPE (%)", 100 * scores["mape"])
    else:
        error = ("Error\nRMSE (target's unit)", scores["rmse"])
    columns = [
        error,
        ("Coverage\nPICP (%)", 100 * scores["picp"]),
        ("Interval width\nNMPIW", scores["nmpiw"]),
        ("Training\n(s per fold)", scores["train_s"]),
        ("Prediction\n(ms/1,000 rows)", scores["predict_ms"]),
    ]
    order = np.argsort(error[1])
    colours = [BLUE if comparison.is_family[index] else LIGHT_GREY for index in order]
    figure, grid = create_subplots(1, len(columns), 0.65 + 0.24 * len(order), sharey=True)
    for axes, (title, values) in zip(grid[0], columns, strict=True):
        lengths = np.nan_to_num(values[order])
        axes.barh(range(len(order)), lengths, 0.62, color=colours)
        # Coverage labels start at 100%, so that they do not overlap the 95% line.
        label_positions = np.full(len(order), 100) if axes is grid[0, 1] else lengths
        for row, (end, value) in enumerate(zip(label_positions, values[order], strict=True)):
            axes.annotate(
                format_number(value), (end, row), (3, 0), textcoords="offset points", va="center", size=7
            )
        axes.set(title=title, xlim=(0, 1.45 * label_positions.max() or 1), xticks=[])
        axes.spines["bottom"].set_visible(False)
        axes.tick_params(length=0)
        axes.grid(False)
    grid[0, 1].axvline(100 * CONFIDENCE_LEVEL, color=GREEN, lw=0.8, zorder=0.5)
    grid[0, 1].set_xticks([100 * CONFIDENCE_LEVEL], [f"{CONFIDENCE_LEVEL:.0%}"], color=GREEN)
    labels = [comparison.labels[index] for index in order]
    grid[0, 0].set_yticks(range(len(order)), labels, parse_math=False)
    grid[0, 0].invert_yaxis()
    return figure
