"""A campaign's design loads as a schedule, and the statement of their basis."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from standoff.errors import StandoffError, emit_warning
from standoff.export.sources import LOAD_DIGITS
from standoff.export.workbook import write_workbook
from standoff.report.formatting import format_count
from standoff.report.verdict import evaluate_mesh_check
from standoff.storage import Dataset
from standoff.tables import write_table
from standoff.unit_system import UnitSystem

if TYPE_CHECKING:
    import pandas as pd

SCHEDULE_NOTES = (
    "The columns that end in _high are the design loads: upper bounds over the whole zone, which allow for "
    "the errors of the surrogate and the mesh. A panel's load is the mean over its area.",
    "The largest peak and the largest impulse may come from different scenarios, whose sources are in the "
    "columns that start with peak_ and impulse_.",
    "simulated is TRUE if both governing scenarios were simulated. If not, the bound is the surrogate's.",
    "utilisation is the lesser of design peak over peak capacity and design impulse over impulse capacity. "
    "Above 1, both are exceeded.",
)


def read_matching_design_loads(dataset_path: Path, dataset: Dataset) -> "pd.DataFrame | None":
    """Return the design loads beside a campaign's dataset.h5, or None if it has none."""
    path = dataset_path.with_name("design_loads.csv")
    if dataset_path.name != "dataset.h5" or not path.exists():
        if (dataset.config.get("scenarios") or {}).get("zones"):
            emit_warning(
                f"{dataset_path}: has no design_loads.csv beside it, so these are the simulated loads, which "
                "are below the design loads. Run the campaign to its end, and export its results directory."
            )
        return None
    from standoff.design import read_design_loads

    design = read_design_loads(path.parent)
    cases = {scenario.name: case for case, scenario in enumerate(dataset.scenarios)}
    probes = design.name.map({name: index for index, name in enumerate(dataset.probes.names)})
    for prefix, name in ("peak", "peak_kpa"), ("impulse", "impulse_pa_s"):
        indices = np.array([design[f"{prefix}_scenario"].map(cases), probes], float)
        if np.isnan(indices).any() or not np.allclose(
            dataset.loads[name][*indices.astype(int)], design[f"simulated_{name}"], rtol=1e-3
        ):
            raise StandoffError(
                f"{path}: does not match {dataset_path.name}. Run the design_loads stage again."
            )
    return design


def describe_basis(dataset: Dataset) -> list[str]:
    """Return what a reader of exported loads needs in order to check them."""
    finding, mass_factor = evaluate_mesh_check(dataset.mesh_verdict), get_mass_factor(dataset)
    margin = "Every mass includes" if mass_factor != 1 else "Masses have no margin:"
    return [
        f"Campaign {dataset.config.get('name', 'unnamed')}. {margin} the mass factor "
        f"{'is ' * (mass_factor == 1)}{mass_factor:g}. Masses are TNT equivalents.",
        f"{finding.title}. {finding.text}",
    ]


def get_mass_factor(dataset: Dataset) -> float:
    return float((dataset.config.get("scenarios") or {}).get("mass_factor", 1))


def write_schedule(
    path: Path, dataset: Dataset, design: "pd.DataFrame", names: Sequence[str], units: UnitSystem
) -> str:
    """Write the rows of `names`, or all rows, as a workbook or as text. Return a summary."""
    rows = design[design.name.isin(names)] if names else design
    columns = {name: rows[name].to_numpy() for name in rows}
    if path.suffix.lower() == ".xlsx":
        notes = [*describe_basis(dataset), *SCHEDULE_NOTES]
        write_workbook(path, "Design loads", units.convert_columns(columns), notes)
    else:
        write_table(path, columns, LOAD_DIGITS, units)
    extent = f"{format_count(rows.name.nunique(), 'point')} and {format_count(rows.zone.nunique(), 'zone')}"
    return f"{path}: design loads for {extent}"
