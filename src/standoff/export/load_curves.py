"""The pressure-time curve at any point of a dataset, in any case, at the reported or the design load."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from standoff.errors import emit_warning
from standoff.export import CurveShape
from standoff.export.curves import compute_curves
from standoff.export.shaping import Curve, shape_history, trim_history
from standoff.export.sources import CaseFiles, concatenate_loads, concatenate_points
from standoff.geometry.box_tree import Floats, Indices
from standoff.physics.loads import MESH_ERRORS, QUANTITIES, Histories
from standoff.storage import Dataset, read_histories

if TYPE_CHECKING:
    import pandas as pd

DESIGN_QUANTITIES = QUANTITIES[:2]
PEAK_DEFICIT_TOLERANCE = 0.005


class CurveSource:
    """Points are indexed as in `concatenate_points`. With `upper`, curves are scaled by `compute_margins`."""

    def __init__(
        self, path: Path, dataset: Dataset, shape: CurveShape, upper: bool, design: "pd.DataFrame | None"
    ) -> None:
        self.path, self.dataset, self.shape, self.upper, self.design = path, dataset, shape, upper, design
        self.points, self._case_files = concatenate_points(dataset), CaseFiles(path, dataset)
        self._max_peak_deficit, self._lacks_surface_histories = 0.0, False

    def get_loads(self, case: int, names: Iterable[str]) -> Floats:
        """Return an array shaped (name, point)."""
        return np.array([concatenate_loads(self.dataset, name, case) for name in names], float)

    def compute_margins(self, case: int) -> Floats:
        """Return the factors on peak and impulse, shaped (2, point).

        A point's factor is its design load over its largest simulated load, in the case's zone. So its
        governing case reaches the design load, and milder cases have the same margin. A point without a
        design load takes the median factor of the panels, or its own mesh error if that is larger.
        """
        if not self.upper:
            return np.ones((len(DESIGN_QUANTITIES), len(self.points)))
        margins = 1 + np.fmax(self.get_loads(case, MESH_ERRORS), 0)
        if (design := self.design) is None:
            return margins
        governs = (design[["peak_scenario", "impulse_scenario"]] == self.dataset.scenarios[case].name).any(
            axis=1
        )
        rows = design[design.zone.isin(design.zone[governs])] if governs.any() else design
        indices, is_panel = (
            rows.name.map(self._point_indices).to_numpy(int),
            (rows.kind == "panel").to_numpy(),
        )
        for margin, name in zip(margins, DESIGN_QUANTITIES, strict=True):
            factors = np.fmax((rows[f"{name}_high"] / rows[f"simulated_{name}"]).to_numpy(), 1)
            np.maximum(margin, np.median(factors[is_panel] if is_panel.any() else factors), out=margin)
            margin[indices] = 1
            np.maximum.at(margin, indices, factors)
        return margins

    def find_governing_cases(self, point_indices: Indices) -> list[int]:
        """Return the cases that give a point its largest peak or impulse, in any zone."""
        names, cases = {self.points.names[index] for index in point_indices}, set[int]()
        if self.design is not None:
            rows = self.design[self.design.name.isin(names)]
            governing = {*rows.peak_scenario, *rows.impulse_scenario}
            cases = {
                case for case, scenario in enumerate(self.dataset.scenarios) if scenario.name in governing
            }
            names -= set(rows.name)
        remaining = [index for index in point_indices if self.points.names[index] in names]
        for name in DESIGN_QUANTITIES:
            cases.update(
                np.nan_to_num(concatenate_loads(self.dataset, name)[:, remaining]).argmax(axis=0).tolist()
            )
        return sorted(cases)

    def build_curves(self, case: int, point_indices: Indices) -> list[Curve]:
        loads, margins = self.get_loads(case, QUANTITIES), self.compute_margins(case)
        loads[: len(margins)] *= margins
        histories = self._read_histories(case, point_indices) if self.shape.needs_history else None
        history_count = len(histories.overpressure_pa) if histories else 0
        idealised = point_indices[point_indices >= history_count]
        times_ms, pressures_kpa = compute_curves(*loads[:, idealised], self.shape)  # type: ignore[call-arg]
        curves = dict(zip(idealised, map(Curve, times_ms / 1e3, pressures_kpa * 1e3), strict=True))
        for index in point_indices[point_indices < history_count]:
            assert histories
            curve = trim_history(histories.time_s, histories.overpressure_pa[index])
            peak_pa, impulse = 1e3 * loads[0, index], loads[1, index]
            if self.shape is CurveShape.RECOVERED:
                curve = shape_history(curve, peak_pa, impulse, margins[1, index])
            self._max_peak_deficit = max(self._max_peak_deficit, 1 - curve.pressure_pa.max() / peak_pa)
            curves[index] = curve
        return [curves[index] for index in point_indices]

    def warn_about_limitations(self) -> None:
        """Warn once about the curves that have been built."""
        if self._max_peak_deficit > PEAK_DEFICIT_TOLERANCE:
            emit_warning(
                "the mesh smears the shock front, so these histories peak up to "
                f"{self._max_peak_deficit:.0%} below the reported loads. --curves recovered keeps the peak."
            )
        if self._lacks_surface_histories:
            emit_warning(
                f"{self.path.parent / 'cases'} lacks the histories of surface points, so faces outside "
                "panels have Friedlander curves, with the same peak and impulse but no suction."
            )

    @cached_property
    def _point_indices(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.dataset.probes.names)}

    def _read_histories(self, case: int, point_indices: Indices) -> Histories:
        if point_indices.max() >= len(self.dataset.probes):
            if histories := self._case_files.read_histories(case):
                return histories
            self._lacks_surface_histories = True
        return read_histories(self.path, case)
