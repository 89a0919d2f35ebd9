"""The surrogate's accuracy, the paper's analyses, calibration, and the model comparison."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from standoff.report.document import Block, FigureBlock, Finding, TableBlock, TextBlock, make_heading
from standoff.report.figures import accuracy as figures
from standoff.report.figures.comparison import plot_model_comparison, read_comparison
from standoff.report.formatting import (
    QUANTITY_NAMES,
    format_count,
    format_fixed,
    format_label,
    format_number,
    format_percent,
)
from standoff.report.results import Results
from standoff.report.verdict import GROUP_NAMES, evaluate_calibration, iterate_coverage_groups
from standoff.tables import Table

NOT_VALIDATED = Finding("note", "Skipped", "The validate stage was not run.")
SCORE_NAMES = ["MAPE", "Bias", "R²", "PICP", "NMPIW"]
PUBLISHED = {
    "train": {"mape": 0.104, "r2": 0.834, "picp": 0.921, "nmpiw": 0.041},
    "test": {"mape": 0.122, "r2": 0.830, "picp": 0.816, "nmpiw": 0.057},
}
FAMILY_NAMES = {
    "bdl": "a Bayesian neural network",
    "bdl-paper": "the published Bayesian neural network",
    "rvm": "a relevance vector machine",
    "bp": "a back-propagation network",
    "elm": "an extreme learning machine",
    "dbn": "a deep belief network",
}
MAX_GRID_ROWS = 10


def _format_errors(scores: Mapping[str, Any]) -> list[str]:
    """Return the MAPE and the signed bias, which stored metrics may lack."""
    return [format_percent(scores["mape"]), format_percent(scores.get("bias"), "+")]


def _format_scores(scores: Mapping[str, Any]) -> list[str]:
    return [
        *_format_errors(scores),
        format_fixed(scores["r2"]),
        format_percent(scores["picp"]),
        format_fixed(scores["nmpiw"]),
    ]


def build_accuracy_section(results: Results) -> Iterator[Block]:
    metrics = results.metrics
    if metrics is None:
        yield NOT_VALIDATED
        return
    yield TextBlock(
        f"The surrogate is {FAMILY_NAMES[metrics['model']]} ({metrics['model']}). It was validated by "
        f"{metrics['repeats']} \N{MULTIPLICATION SIGN} {metrics['folds']}-fold cross-validation on "
        f"{format_count(metrics['cases'], 'case')} at "
        f"{format_count(metrics['positions'], 'source position')}. Each position was held out whole, so test "
        "figures are what to expect for a new source inside the trained range."
    )
    subsets = {"train": "Training", "test": "Test"}
    rows = [
        [
            format_label(key) if subset == "train" else "",
            name,
            *_format_scores(scores[subset]),
            format_number(scores[subset]["rmse"]),
        ]
        for key, scores in metrics["quantities"].items()
        for subset, name in subsets.items()
    ]
    rows += [
        ["Peak, as published" if subset == "train" else "", name, *_format_scores(PUBLISHED[subset]), ""]
        for subset, name in subsets.items()
    ]
    caption = (
        "Accuracy and uncertainty. MAPE is the mean absolute percentage error. Bias is the mean signed "
        "percentage error: a negative bias is under-prediction. PICP is the fraction of simulated "
        "values inside the 95% interval, and NMPIW the mean width over the range of the predictions. RMSE "
        "is in the quantity's unit. The published figures (Pan et al.) are for another structure and mesh."
    )
    yield TableBlock(
        caption, ["Quantity", "Set", *SCORE_NAMES, "RMSE"], rows, text_columns=2, highlighted_rows=[1, 3]
    )
    if results.validation:
        caption = (
            "Predicted against simulated loads, each case held out. Brighter dots lie in denser clusters."
        )
        yield FigureBlock("held-out-loads", caption, figures.plot_all_quantities(results.validation))
    if metrics.get("unseen_points"):
        rows = [
            [QUANTITY_NAMES[key][0], *_format_errors(scores), format_fixed(scores["widening"], 2)]
            for key, scores in metrics["unseen_points"].items()
        ]
        yield TableBlock(
            "Accuracy at points of the surface that the model was not trained on.",
            ["Quantity", "MAPE", "Bias", "Intervals widened by a factor of"],
            rows,
        )
    if metrics.get("split"):
        yield from _describe_split(metrics["split"], results.validation)


def _describe_split(split: Mapping[str, Any], validation: Mapping[str, Any] | None) -> Iterator[Block]:
    yield make_heading("One split in detail")
    yield TextBlock(
        f"As in the paper, one model was trained on {format_count(split['train_cases'], 'case')} and tested "
        f"on the other {split['test_cases']:,}. Its test peaks have a MAPE of "
        f"{format_percent(split['test']['mape'])} and an R² of {format_fixed(split['test']['r2'])}."
    )
    if validation:
        truth, predicted = validation["truth"], validation["split"]
        if predicted.get("loss"):
            yield FigureBlock("loss", "Loss during training.", figures.plot_loss_curves(predicted["loss"]))
        else:
            yield TextBlock("This family of model records no loss curve.")
        caption = "Peaks in ascending order, with their predictions and 95% intervals."
        yield FigureBlock("sorted-peaks", caption, figures.plot_sorted_peaks(truth, predicted))
        test = predicted["is_test"].astype(bool)
        figure = figures.plot_density_scatter(truth[test, :, 0], predicted["value"][test, :, 0])
        yield FigureBlock(
            "density-scatter", "Predicted against simulated test peaks, overall and by range.", figure
        )
    for key in ("peak_kpa", "scaled_distance"):
        name, unit = GROUP_NAMES[key]
        rows = []
        for group in split["groups"][key]:
            within = [group["within"][limit] for limit in ("0.1", "0.2", "0.3", "0.5")]
            fractions = [*np.diff([0, *within]), within[-1]]
            rows.append(
                [
                    group["label"],
                    f"{group['count']:,}",
                    *_format_errors(group),
                    *map(format_percent, fractions),
                ]
            )
        header = [
            f"{name} ({unit})",
            "Samples",
            "MAPE",
            "Bias",
            "To 10%",
            "10 to 20%",
            "20 to 30%",
            "30 to 50%",
            "All to 50%",
        ]
        yield TableBlock(
            f"Test error by {name.lower()}: the fraction of samples in each band of error.", header, rows
        )


def build_calibration_section(results: Results) -> Iterator[Block]:
    metrics = results.metrics
    if metrics is None:
        yield NOT_VALIDATED
        return
    yield TextBlock(
        "A calibrated 95% interval holds 95% of unseen values, and about 2.5% lie above it. Those are the "
        f"ones that matter in design. Here {format_percent(metrics['test']['picp'])} of held-out peaks lie "
        f"inside, and {format_percent(metrics['test']['above'])} above."
    )
    yield from evaluate_calibration(results.model)
    groups = [("All peaks", metrics["test"] | {"cases": metrics["cases"]}), *iterate_coverage_groups(metrics)]
    if results.validation:
        figure = figures.plot_calibration(
            results.validation, [(label, group["picp"]) for label, group in groups]
        )
        yield FigureBlock(
            "calibration", "Held-out peaks against their intervals. The green line marks 95%.", figure
        )
    rows = [
        [
            label,
            f"{group['cases']:,}",
            f"{group['count']:,}",
            *_format_errors(group),
            *(format_percent(group[key]) for key in ("picp", "above")),
            format_number(group["width"]),
        ]
        for label, group in groups
    ]
    caption = "Coverage by group, over all folds and repeats. A lit probe has a line of sight to the source."
    yield TableBlock(
        caption,
        ["Group", "Cases", "Samples", "MAPE", "Bias", "Inside", "Above", "Mean width (kPa)"],
        rows,
        highlighted_rows=[0],
    )


def build_comparison_section(results: Results) -> Iterator[Block]:
    if (results.directory / "comparison.csv").exists():
        comparison = read_comparison(results.directory / "comparison.csv")
        caption = "Peak overpressure from every model, on the same folds. Grey bars are baselines."
        yield FigureBlock("comparison", caption, plot_model_comparison(comparison))
        order = np.argsort(comparison.scores["mape"])
        model_scores = [
            {name: values[index] for name, values in comparison.scores.items()} for index in order
        ]
        labels = [comparison.labels[index] for index in order]
        rows = [
            [
                label,
                *_format_scores(scores),
                *(format_number(scores[key]) for key in ("rmse", "train_s", "predict_ms")),
            ]
            for label, scores in zip(labels, model_scores, strict=True)
        ]
        header = [
            "Model",
            *SCORE_NAMES,
            "RMSE (kPa)",
            "Training (s per fold)",
            "Prediction (ms per 1,000 rows)",
        ]
        highlighted_rows = [
            row for row, label in enumerate(labels) if results.model and label == results.model.family
        ]
        yield TableBlock(
            "Scores of each model. comparison.csv has the other quantities.",
            header,
            rows,
            highlighted_rows=highlighted_rows,
        )
    else:
        yield Finding(
            "note", "Skipped", "The models were not compared. `surrogate.compare: true` runs the comparison."
        )
    if grid := results.read_optional_table("grid_search.csv"):
        yield make_heading("Grid search")
        yield _build_grid_search_table(grid)
    if rounds := results.read_optional_table("rounds.csv"):
        yield make_heading("Active learning")
        yield from _describe_rounds(rounds)


def _build_grid_search_table(grid: Table) -> TableBlock:
    columns = {
        "layers": "Layers",
        "units": "Units",
        "activation": "Activation",
        "learning_rate": "Learning rate",
    }
    texts, errors = [grid.get_texts(name) for name in columns], grid.get_numbers("mape", allow_empty=True)
    rows = [
        [*(column[row] for column in texts), format_percent(errors[row])]
        for row in np.argsort(errors)[:MAX_GRID_ROWS]
    ]
    search_space = "; ".join(
        f"{label.lower()} "
        f"{', '.join(sorted(set(column), key=lambda text: (text.isdigit() and int(text), text)))}"
        for label, column in zip(columns.values(), texts, strict=True)
    )
    return TableBlock(
        f"The best of {format_count(len(grid), 'setting')}. Tried: {search_space}.",
        [*columns.values(), "MAPE"],
        rows,
        highlighted_rows=[0],
    )


def _describe_rounds(rounds: Table) -> Iterator[Block]:
    yield TextBlock(
        "Each round simulated the scenarios with the most uncertain predictions. The error is measured on "
        "cases that it neither chose nor trained on."
    )
    cases, errors = rounds.get_numbers("cases"), rounds.get_numbers("holdout_mape", allow_empty=True)
    yield FigureBlock(
        "active-learning", "Error after each round.", figures.plot_active_learning(cases, errors)
    )
    columns = [rounds.get_texts(name) for name in ("round", "cases", "holdout_cases")]
    rows = list(
        zip(*columns, map(format_percent, errors), rounds.get_texts("stopped", allow_empty=True), strict=True)
    )
    yield TableBlock(
        "Rounds of active learning.", ["Round", "Cases", "Held out", "Peak MAPE", "Stopped by"], rows
    )
