"""The functions behind `standoff train`, `standoff fit` and `standoff compare`."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from standoff.config import SurrogateSettings
from standoff.errors import StandoffError, emit_warning
from standoff.prediction import CampaignModel, TableModel
from standoff.storage import Dataset, read_dataset
from standoff.surrogates import get_family
from standoff.surrogates.parameters import create_validated
from standoff.tables import TableLike, convert_to_table
from standoff.training import stages
from standoff.training.cross_validation import Progress
from standoff.training.fitting import create_surrogate, fit_campaign_model
from standoff.training.table_training import ColumnRoles, TrainingTable, encode_training_table

if TYPE_CHECKING:
    import pandas as pd

type PathLike = str | os.PathLike[str]
type Names = str | Sequence[str] | None


def train(
    dataset: PathLike | Dataset,
    output: PathLike | None = None,
    *,
    model: str = "bdl",
    seed: int = 0,
    steps: int | None = None,
    metrics: PathLike | None = None,
    folds: int = 5,
    repeats: int = 5,
    progress: Progress | None = None,
) -> CampaignModel:
    """Train a surrogate on a campaign's simulations, and return it.

    Args:
        dataset: The path of a campaign's dataset.h5, or the result of `storage.read_dataset`.
        output: The model file to write, if any.
        model: The family: bdl, bdl-paper, rvm, bp, elm or dbn.
        seed: The seed of the folds and the training.
        steps: The training steps of a Bayesian network. By default they grow with the dataset.
        metrics: If given, also cross-validate, and write this JSON file and validation.h5 in its directory.
        folds: The folds of that cross-validation.
        repeats: Its repeats.
        progress: Called with the completed fraction of the work, from 0 to 1.
    """
    settings = _validate_settings(model=model, seed=seed, steps=steps, folds=folds, repeats=repeats)
    predictions_path = metrics and Path(metrics).with_name(stages.PREDICTIONS_FILE_NAME)
    _validate_outputs(dataset, output, metrics, predictions_path)
    dataset = dataset if isinstance(dataset, Dataset) else read_dataset(Path(dataset))
    report_progress, train_weight = (
        progress or (lambda fraction: None),
        1 / (1 + folds * repeats * bool(metrics)),
    )

    trained = fit_campaign_model(
        dataset, create_surrogate(settings), lambda fraction: report_progress(train_weight * fraction)
    )
    if output:
        trained.save(output)
    if metrics:
        stages.run_validate_stage(
            dataset,
            Path(metrics),
            settings,
            lambda fraction: report_progress(1 - (1 - train_weight) * (1 - fraction)),
        )
    if dataset.missing:
        emit_warning(f"{len(dataset.missing)} of the campaign's cases are missing from the dataset.")
    if trained.mesh_check["verdict"] == "failed":
        emit_warning(f"the mesh check failed: {trained.describe_bias()}.")
    if note := trained.surrogate.calibration_.note:
        emit_warning(note)
    return trained


def fit(
    table: TableLike,
    target: str,
    output: PathLike | None = None,
    *,
    model: str = "bdl",
    inputs: Names = None,
    ignore: Names = None,
    categories: Names = None,
    group: str | None = None,
    log: bool | None = None,
    folds: int = 5,
    seed: int = 0,
    parameters: Mapping[str, Any] | None = None,
    on_table: Callable[[TrainingTable], None] | None = None,
) -> TableModel:
    """Fit one column of a table to the others. The returned model's `validation` has its held-out scores.

    Args:
        table: A DataFrame, a dict of columns, or the path of a CSV, TSV or xlsx file.
        target: The column to predict.
        output: The model file to write, if any.
        model: The family: bdl, bdl-paper, rvm, bp, elm or dbn.
        inputs: The input columns. By default, all the others.
        ignore: Columns to exclude.
        categories: Columns whose values are labels, even if numeric.
        group: A column whose equal values (a laboratory, a specimen) are held out together.
        log: Whether to fit the target's logarithm. By default, whichever fits better.
        folds: The folds of the cross-validation.
        seed: The seed of the folds and the training.
        parameters: The family's parameters, as for `--set`.
        on_table: Called with the encoded table before training starts.
    """
    _validate_settings(model=model, seed=seed, folds=folds)
    _validate_outputs(table, output)
    surrogate = create_validated(model, parameters or {}, seed)
    data = encode_training_table(
        convert_to_table(table), _build_columns(target, inputs, ignore, categories, group, log)
    )
    if on_table:
        on_table(data)
    fitted = data.fit_model(surrogate, data.score_out_of_fold(surrogate, folds))
    if output:
        fitted.save(output)
    if note := fitted.surrogate.calibration_.note:
        emit_warning(note)
    if (r2 := fitted.validation["r2"]) is not None and r2 <= 0:
        emit_warning("on held-out rows this model does no better than the target's mean.")
    return fitted


def compare(
    source: TableLike | Dataset,
    target: str | None = None,
    output: PathLike | None = None,
    *,
    models: Names = None,
    inputs: Names = None,
    ignore: Names = None,
    categories: Names = None,
    group: str | None = None,
    log: bool | None = None,
    folds: int = 5,
    seed: int = 0,
    on_table: Callable[[TrainingTable], None] | None = None,
    on_result: Callable[[dict[str, Any]], None] | None = None,
) -> "pd.DataFrame":
    """Cross-validate `models` (by default all) on the same folds. Return one row per model and quantity.

    `source` is a dataset, as for `train`, or a table with the column options of `fit`. `output` is a CSV or
    TSV file to write. `on_result` is called with each model's first row as soon as it is computed.
    """
    import pandas as pd

    from standoff.training import comparison

    settings = _validate_settings(seed=seed, folds=folds)
    _validate_outputs(source, output)
    if output and Path(output).suffix.lower() not in (".csv", ".tsv"):
        raise StandoffError(f"{output}: the comparison is a table. Use the suffix .csv or .tsv.")
    prefix = f"{source}: " if isinstance(source, str | os.PathLike) else ""
    if isinstance(source, str | os.PathLike) and Path(source).suffix.lower() in (".h5", ".hdf5"):
        source = read_dataset(Path(source))
    names = comparison.select_models(_to_list(models), isinstance(source, Dataset))
    if isinstance(source, Dataset):
        if target or inputs or ignore or categories or group or log is not None:
            raise StandoffError(
                f"{prefix}a dataset has fixed columns. The column options are for tables only."
            )
        results = comparison.compare_on_dataset(source, names, settings)
    elif target is None:
        raise StandoffError(f"{prefix}name the column to predict with --target (target= in Python).")
    else:
        data = encode_training_table(
            convert_to_table(source), _build_columns(target, inputs, ignore, categories, group, log)
        )
        if on_table:
            on_table(data)
        results = comparison.compare_on_table(data, names, folds, seed)

    rows = []
    for model_rows in results:
        rows += model_rows
        if on_result:
            on_result(model_rows[0])
    if output:
        comparison.write_comparison(Path(output), rows)
    return pd.DataFrame(rows)


def _validate_settings(model: str = "bdl", **values: Any) -> SurrogateSettings:
    get_family(model)
    try:
        return SurrogateSettings.model_validate({"model": model, **values})
    except ValidationError as error:
        detail = error.errors()[0]
        raise StandoffError(f"{detail['loc'][0]}={detail['input']!r}: {detail['msg'].lower()}.") from None


def _validate_outputs(source: object, *outputs: PathLike | None) -> None:
    """Raise StandoffError if an output would overwrite the input file or another output."""
    paths = [Path(output) for output in outputs if output]
    for index, path in enumerate(paths):
        if (
            isinstance(source, str | os.PathLike)
            and path.exists()
            and os.path.exists(source)
            and path.samefile(source)
        ):
            raise StandoffError(f"{path}: is the input. Choose another output file.")
        if path.resolve() in map(Path.resolve, paths[:index]):
            raise StandoffError(f"{path}: two outputs would be written to this file. Choose another name.")


def _build_columns(
    target: str, inputs: Names, ignore: Names, categories: Names, group: str | None, log: bool | None
) -> ColumnRoles:
    return ColumnRoles(target, _to_list(inputs), _to_list(ignore), _to_list(categories), group, log)


def _to_list(names: Names) -> list[str]:
    return [] if names is None else [names] if isinstance(names, str) else list(names)
