"""Writer of pressure histories as a table."""

from pathlib import Path

import numpy as np

from standoff.export.curves import CURVE_DIGITS
from standoff.export.load_curves import CurveSource
from standoff.export.sources import Columns, LoadSelection, build_mesh_columns
from standoff.tables import write_table
from standoff.unit_system import UnitSystem


def write_histories(path: Path, source: CurveSource, selection: LoadSelection, units: UnitSystem) -> None:
    probes = np.array(selection.probe_indices)

    def build_columns(case: int) -> Columns:
        times_s, pressures_pa = zip(*source.build_curves(case, probes), strict=True)
        return {
            "scenario": source.dataset.scenarios[case].name,
            "probe": np.array(source.points.names, object)[probes].repeat([len(time) for time in times_s]),
            "time_ms": 1e3 * np.concatenate(times_s),
            "overpressure_kpa": np.concatenate(pressures_pa) / 1e3,
            "shape": f"{source.shape}{' at upper bound' * source.upper}",
            **build_mesh_columns(source.dataset),
        }

    write_table(path, map(build_columns, selection.scenario_indices), CURVE_DIGITS, units)
    source.warn_about_limitations()
