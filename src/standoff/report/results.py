"""The contents of a results directory. Only the dataset is required: later stages are optional."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from standoff.campaign.results import read_json
from standoff.errors import StandoffError
from standoff.export.schedule import read_matching_design_loads
from standoff.export.sources import concatenate_loads, concatenate_points
from standoff.geometry import Probes
from standoff.prediction import CampaignModel, load_campaign_model
from standoff.report.formatting import PARAMETER_NAMES
from standoff.scenarios import Scenario, convert_to_polar, pack_scenarios, read_scenarios
from standoff.storage import Dataset, read_dataset, read_tree
from standoff.tables import Table, read_table
from standoff.unit_system import UnitSystem

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Results:
    directory: Path
    dataset: Dataset
    model: CampaignModel | None
    metrics: dict[str, Any] | None
    validation: dict[str, Any] | None
    units: UnitSystem  # for display

    def read_optional_table(self, name: str) -> Table | None:
        return read_table(self.directory / name) if (self.directory / name).exists() else None

    def get_setting(self, section: str, key: str, default: Any = None) -> Any:
        return (self.dataset.config.get(section) or {}).get(key, default)

    def compute_parameters(self, scenarios: list[Scenario]) -> dict[str, NDArray[np.float64]]:
        masses, positions, velocities = pack_scenarios(scenarios)
        values = {"mass_kg": masses, **convert_to_polar(positions, velocities, self.dataset.centre)._asdict()}
        return {key: values[key] for key in PARAMETER_NAMES}

    @cached_property
    def design(self) -> "pd.DataFrame | None":
        return read_matching_design_loads(self.directory / "dataset.h5", self.dataset)

    @cached_property
    def design_rows(self) -> "pd.DataFrame | None":
        """The panels' design loads or, without panels, the probes'."""
        design = self.design
        return design if design is None or "panel" not in set(design.kind) else design[design.kind == "panel"]

    @cached_property
    def missing_scenarios(self) -> list[Scenario]:
        table = self.read_optional_table("scenarios.csv") if self.dataset.missing else None
        return (
            [scenario for scenario in read_scenarios(table) if scenario.name in self.dataset.missing]
            if table
            else []
        )

    @cached_property
    def scaled_distances(self) -> NDArray[np.float64]:
        """The minimum and maximum over all pairs of source and probe."""
        points = self.dataset.probes.points
        scaled_distances = (
            np.linalg.norm(points - scenario.position, axis=1) / np.cbrt(scenario.mass_kg)
            for scenario in self.dataset.scenarios
        )
        extremes = np.array([(distances.min(), distances.max()) for distances in scaled_distances])
        return np.array([extremes.min(), extremes.max()])

    @cached_property
    def samples(self) -> Probes:
        """The probes, then the surface points."""
        return concatenate_points(self.dataset)

    def get_sample_loads(self, quantity: str) -> NDArray[np.float32]:
        """Return the simulated `quantity`, shaped (case, sample)."""
        return concatenate_loads(self.dataset, quantity).astype(np.float32)

    @cached_property
    def cases_by_peak(self) -> NDArray[np.intp]:
        """Case indices in descending order of their maximum peak over the probes."""
        return np.argsort(-self.dataset.loads["peak_kpa"].max(axis=1), kind="stable")


def read_results(directory: Path, units: UnitSystem = UnitSystem.SI) -> Results:
    if not (directory / "dataset.h5").is_file():
        raise StandoffError(
            f"{directory}: has no dataset.h5. Name a campaign's results directory, such as results/quick."
        )
    dataset = read_dataset(directory / "dataset.h5")
    if not dataset.scenarios:
        raise StandoffError(f"{directory / 'dataset.h5'}: has no finished case to report on.")
    model = load_campaign_model(directory / "model.h5") if (directory / "model.h5").exists() else None
    metrics = read_json(directory / "metrics.json") or None
    validation = (
        read_tree(directory / "validation.h5", "validation")
        if (directory / "validation.h5").exists()
        else None
    )
    return Results(directory, dataset, model, metrics, validation, units)
