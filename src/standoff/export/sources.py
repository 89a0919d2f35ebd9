"""The loads that writers receive: selected rows of a dataset, or of a model's predictions."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from standoff.campaign.loads import build_load_rows
from standoff.errors import StandoffError, emit_warning
from standoff.geometry import Probes, Structure
from standoff.geometry.panels import concatenate_probes
from standoff.physics.loads import LOAD_COLUMNS, QUANTITIES, Histories
from standoff.prediction import CampaignModel, load_campaign_model
from standoff.report.formatting import format_count
from standoff.report.verdict import evaluate_mesh_check
from standoff.scenarios import Scenario
from standoff.storage import Dataset, read_case_histories, read_dataset, read_histories
from standoff.tables import read_table

Columns = dict[str, Any]

LOAD_DIGITS = 6
ROWS_PER_BATCH = 10_000  # bounds memory when each row expands to a curve


@dataclass(frozen=True)
class LoadSelection:
    """`chunks` lazily yields the loads table, with a row for each selected scenario and probe."""

    chunks: Iterable[Columns]
    structure: Structure | None
    scenario_indices: list[int]
    probe_indices: list[int]
    note: str = ""

    def describe_extent(self) -> str:
        scenario_count, point_count = len(self.scenario_indices), len(self.probe_indices)
        return f"{format_count(scenario_count, 'scenario')} at {format_count(point_count, 'point')}"


@dataclass(frozen=True)
class CaseFiles:
    """The cases beside a campaign's dataset. Only they hold the histories of the surface points."""

    dataset_path: Path
    dataset: Dataset

    def read_histories(self, case: int) -> Histories | None:
        """Return the rows of `concatenate_points`, or None if the case's file is absent."""
        path = self._paths.get(self.dataset.scenarios[case].name)
        if not path or not path.exists():
            return None
        complete, expected = (
            read_case_histories(path),
            read_histories(self.dataset_path, case).overpressure_pa,
        )
        if len(complete.overpressure_pa) != len(expected) + len(
            self.dataset.surface or ()
        ) or not np.array_equal(complete.overpressure_pa[: len(expected)], expected, equal_nan=True):
            raise StandoffError(
                f"{path}: does not match {self.dataset_path}. Run the campaign to its end again."
            )
        return complete

    @cached_property
    def _paths(self) -> dict[str, Path]:
        if not (index_path := self.dataset_path.with_name("cases.csv")).exists():
            return {}
        table = read_table(index_path)
        rows = zip(*(table.get_texts(name) for name in ("scenario", "role", "folder")), strict=True)
        return {
            name: index_path.parent / directory / "result.h5"
            for name, role, directory in rows
            if role == "case"
        }


def read_export_dataset(path: Path, surface: bool, allow_failed_mesh: bool) -> Dataset:
    """Read a dataset, reject a failed mesh check unless allowed, and warn about its limitations."""
    try:
        dataset = read_dataset(path, surface)
    except StandoffError as error:
        if "Standoff model" not in str(error):
            raise
        raise StandoffError(f"{error} To export from a model, name a table of scenarios after it.") from None
    if surface and not dataset.surface:
        raise StandoffError(f"{path}: has no surface points.")
    finding = evaluate_mesh_check(dataset.mesh_verdict)
    message = f"{finding.title.lower()}. {finding.text}"
    if finding.level == "bad" and not allow_failed_mesh:
        raise StandoffError(f"{path}: {message} To accept that, add --allow-failed-mesh.")
    if finding.level != "good":
        emit_warning(message)
    if dataset.missing:
        emit_warning(f"{len(dataset.missing):,} of the campaign's scenarios are missing from this dataset.")
    return dataset


def select_simulated_loads(
    path: Path, dataset: Dataset, scenario_names: Sequence[str], probe_names: Sequence[str]
) -> LoadSelection:
    """Select from the probes and surface points of `dataset`. Empty name lists select everything."""
    points = concatenate_points(dataset)
    cases = _find_indices(scenario_names, [scenario.name for scenario in dataset.scenarios], "scenario", path)
    probes = _find_indices(probe_names, points.names, "probe", path)

    def generate_chunks() -> Iterator[Columns]:
        for case in cases:
            values = np.array([concatenate_loads(dataset, name, case) for name in LOAD_COLUMNS])
            rows = build_load_rows(
                dataset.scenarios[case].name, points, values, dataset.structure
            ) | build_mesh_columns(dataset)
            yield {name: np.broadcast_to(column, len(points))[probes] for name, column in rows.items()}

    return LoadSelection(generate_chunks(), dataset.structure, cases, probes)


def select_predicted_loads(
    model_path: Path,
    scenarios_path: Path,
    scenario_names: Sequence[str],
    probe_names: Sequence[str],
    allow_failed_mesh: bool,
) -> LoadSelection:
    """Select predictions for a table of scenarios. Empty name lists select everything."""
    model, queries = _read_model_queries(model_path, scenarios_path, scenario_names, allow_failed_mesh)
    cases, probe_count = list(range(len(queries))), len(model.probes)
    probes = _find_indices(probe_names, model.probes.names, "probe", model_path)
    batch_size = max(1, ROWS_PER_BATCH // probe_count)
    chunks = (
        {name: column.reshape(-1, probe_count)[:, probes].ravel() for name, column in chunk.items()}
        for start in range(0, len(queries), batch_size)
        for chunk in model.predict_chunks(
            queries[start : start + batch_size], model.probes, allow_failed_mesh
        )
    )
    return LoadSelection(chunks, model.structure, cases, probes, model.describe_mesh_error())


def predict_dataset(
    model_path: Path,
    scenarios_path: Path,
    scenario_names: Sequence[str],
    upper: bool,
    allow_failed_mesh: bool,
) -> Dataset:
    """Return predictions as a dataset without histories. `upper` takes peak and impulse at `_high`."""
    model, queries = _read_model_queries(model_path, scenarios_path, scenario_names, allow_failed_mesh)
    predicted = model.predict_loads(queries, allow_failed_mesh=allow_failed_mesh)
    loads = dict(zip(QUANTITIES, np.moveaxis(predicted.value, 2, 0), strict=True))
    if upper:
        loads |= zip(QUANTITIES[:2], np.moveaxis(predicted.high, 2, 0), strict=False)
    return Dataset(
        scenarios=queries,
        probes=model.probes,
        panels=model.panels,
        structure=model.structure,
        ground=model.ground,
        centre=tuple(model.centre),
        loads=loads,
        config=model.provenance["config"],
        mesh_check=model.mesh_check,
    )


def _read_model_queries(
    model_path: Path, scenarios_path: Path, scenario_names: Sequence[str], allow_failed_mesh: bool
) -> tuple[CampaignModel, list[Scenario]]:
    model = load_campaign_model(model_path)
    model.validate_mesh_verdict(allow_failed_mesh)
    queries = model.read_queries(scenarios_path)
    cases = _find_indices(scenario_names, [query.name for query in queries], "scenario", scenarios_path)
    queries = [queries[case] for case in cases]
    model.warn_about_limitations(queries)
    return model, queries


def concatenate_points(dataset: Dataset) -> Probes:
    """Return the probes followed by the surface points, which are named surface-1, surface-2, ..."""
    probes, surface = dataset.probes, dataset.surface
    if not surface:
        return probes
    names = tuple(f"surface-{number}" for number in range(1, len(surface) + 1))
    return concatenate_probes(probes, replace(surface, names=names))


def concatenate_loads(dataset: Dataset, column: str, cases: int | slice = slice(None)) -> np.ndarray:
    """Return `column` at the points of `concatenate_points`, with NaN where the dataset lacks it."""
    arrays = [
        loads.get(column, np.broadcast_to(np.nan, (len(dataset.scenarios), len(points or ()))))[cases]
        for loads, points in ((dataset.loads, dataset.probes), (dataset.surface_loads, dataset.surface))
    ]
    return np.concatenate(arrays, axis=-1)


def build_mesh_columns(dataset: Dataset) -> Columns:
    """Return the mesh verdict and, for a failed check, the measured biases as fractions."""
    check = dataset.mesh_verdict
    biases = check.biases if check.status == "failed" else {}
    return {"mesh_check": check.status} | {
        f"mesh_{name}_bias": np.array(value, float) for name, value in biases.items()
    }


def _find_indices(requested: Sequence[str], names: Sequence[str], kind: str, path: Path) -> list[int]:
    indices = {name: index for index, name in enumerate(names)}
    for name in requested:
        if name not in indices:
            examples = ", ".join(map(repr, names[:5]))
            raise StandoffError(f"{path}: has no {kind} {name!r}. The first are {examples}.")
    return [indices[name] for name in dict.fromkeys(requested)] or list(range(len(names)))
