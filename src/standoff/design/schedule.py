"""The table of design loads: one row for each panel or probe, and zone."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from standoff.design.search import LOAD_NAMES, TOLERANCE, RegionSearch
from standoff.errors import StandoffError
from standoff.features.gains import Floats
from standoff.physics.loads import MESH_ERRORS
from standoff.prediction import CampaignModel
from standoff.prediction.columns import Columns, concatenate_columns
from standoff.prediction.envelope import DESIGN_LOADS, build_governing_columns, find_maxima
from standoff.prediction.evaluation import QueryPoints
from standoff.storage import Dataset
from standoff.tables import read_table

if TYPE_CHECKING:
    import pandas as pd

FILE_NAME = "design_loads.csv"
CAPACITY_NAMES = ("capacity_kpa", "capacity_pa_s")
TEXT_COLUMNS = ("name", "kind", "zone", "part", "peak_scenario", "impulse_scenario", "mesh_check")


def compute_utilisation(loads: Floats, capacities: Floats) -> Floats:
    """Return the lesser ratio of load to capacity over the last axis, ignoring capacities that are NaN."""
    return np.fmin.reduce(loads / capacities, axis=-1)


def build_schedule(model: CampaignModel, dataset: Dataset, searches: list[RegionSearch]) -> Columns:
    """Return the rows, panels first."""
    is_panel = np.isin(np.arange(len(dataset.probes)), dataset.panel_indices)
    capacities = np.full((len(is_panel), len(CAPACITY_NAMES)), np.nan)
    if dataset.panels:
        capacities[dataset.panel_indices] = dataset.panels.capacities
    tables = [_build_region_rows(model, search, is_panel, capacities) for search in searches]
    order = np.argsort(np.tile(~is_panel, len(searches)), kind="stable")
    return {name: column[order] for name, column in concatenate_columns(tables).items()}


def _build_region_rows(
    model: CampaignModel, search: RegionSearch, is_panel: np.ndarray, capacities: Floats
) -> Columns:
    probes = model.probes
    summary, cases = search.summarize_points(np.arange(len(probes))), search.loads.argmax(axis=0)
    is_confirmed, errors = (
        summary.is_confirmed,
        np.take_along_axis(search.mesh_errors, cases[None], axis=0)[0],
    )
    value = np.where(is_confirmed, summary.simulated, summary.predicted)
    sources = np.where(
        is_confirmed[..., None], search.sources[cases], search.candidates[summary.candidate_indices]
    )

    # A case near the maximum may have a larger mesh error than the governing one.
    high = np.maximum(
        np.maximum(summary.bound, TOLERANCE * summary.simulated) * (1 + np.nan_to_num(errors)),
        (search.loads * (1 + np.nan_to_num(search.mesh_errors))).max(axis=0),
    )
    if len(points := np.flatnonzero(~is_confirmed.all(axis=1))):
        envelope = find_maxima(model, search.region, QueryPoints(model.site[points]))
        high[points] = np.maximum(high[points], np.where(is_confirmed[points], 0, envelope.high))
        if model.mesh_error is not None:
            errors = np.where(is_confirmed, errors, model.mesh_error[: len(probes)])

    def name_columns(template: str, names: tuple[str, ...], values: np.ndarray) -> Columns:
        return dict(zip(map(template.format, names), values.T, strict=True))

    return {
        "name": np.array(probes.names, object),
        "kind": np.where(is_panel, "panel", "probe").astype(object),
        "zone": np.full(len(probes), search.region.name, object),
        **name_columns("{}", LOAD_NAMES, value),
        **name_columns("{}_high", LOAD_NAMES, high),
        "simulated": is_confirmed.all(axis=1),
        "utilisation": compute_utilisation(high, capacities),
        **name_columns("{}", CAPACITY_NAMES, capacities),
        **name_columns("{}", ("x", "y", "z"), probes.coordinates),
        **model.build_part_columns(probes),
        **build_governing_columns(sources, model.centre),
        **name_columns("{}_scenario", DESIGN_LOADS, search.case_names[cases]),
        **name_columns("simulated_{}", LOAD_NAMES, summary.simulated),
        **model.build_mesh_columns(probes),
        **name_columns("{}", MESH_ERRORS, errors),
    }


def read_design_loads(results: str | os.PathLike[str]) -> "pd.DataFrame":
    """Return the design loads of a campaign's results directory, or of a copy of its design_loads.csv.

    Raises StandoffError if the `design_loads` stage has not run.
    """
    import pandas as pd

    path = Path(results) if Path(results).is_file() else Path(results, FILE_NAME)
    if not path.exists():
        raise StandoffError(f"{path}: no such file. `standoff run design_loads` writes it.")
    table = read_table(path)
    columns: Columns = {}
    for name, column in table.iterate_columns():
        if name in TEXT_COLUMNS:
            columns[name] = column.get_texts(name, allow_empty=True)
        elif name == "simulated":
            columns[name] = [text.lower() == "true" for text in column.get_texts(name)]
        else:
            columns[name] = column.get_numbers(name, allow_empty=True)
    required = ("name", "kind", "zone", "simulated", "utilisation", *(f"{name}_high" for name in LOAD_NAMES))
    if missing := [name for name in (*required, *LOAD_NAMES, "x", "y", "z") if name not in columns]:
        raise StandoffError(f"{path}: has no column {missing[0]!r}, so it is not a table of design loads.")
    return pd.DataFrame(columns)
