"""Loads from any blastFoam case, given only its postProcessing directory."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from standoff.errors import CaseFailed, StandoffError
from standoff.physics.loads import LOAD_COLUMNS, Histories, extract_loads
from standoff.solvers.blastfoam.probe_files import (
    ProbeRecord,
    find_lost_probes,
    find_pressure_field,
    list_time_directories,
    raise_if_diverged,
    read_record,
)


@dataclass(frozen=True)
class Extraction:
    """A loads table, the cause for each probe with empty loads, and the files of each skipped set."""

    columns: dict[str, Any]
    faults: dict[str, str]
    skipped_sets: dict[str, list[str]]


def compute_overpressure(record: ProbeRecord) -> Histories:
    """Subtract each probe's first sample as its ambient pressure, which may depend on height."""
    pressure = np.where(find_lost_probes(record)[:, None], 0, record.pressure_pa)
    return Histories(record.time_s, (pressure - pressure[:, :1]).astype(np.float32))


def find_record_faults(record: ProbeRecord) -> dict[int, str]:
    lost = find_lost_probes(record)
    start = np.where(lost[:, None], 1, record.pressure_pa[:, :3])
    ambient = np.median(start[~lost, 0]) if not lost.all() else 1
    # 3% is the hydrostatic pressure difference over 250 m of height.
    disturbed = (np.ptp(start, axis=1) > 1e-5 * ambient) | (np.abs(start[:, 0] / ambient - 1) > 0.03)
    causes = {
        "the record does not begin in still air, so the start of the wave is missing": disturbed,
        "displaced: a restart moved it": np.isnan(record.positions[:, 0]),
        "lost: it lies outside the mesh": lost,
    }
    return {int(probe): cause for cause, mask in causes.items() for probe in np.flatnonzero(mask)}


def _find_output_sets(case_directory: Path) -> dict[str, Path]:
    """Map NAME or REGION/NAME to its directory. The argument may also be a directory inside the case."""
    root = next(case_directory.glob("postProcessing/"), case_directory)
    candidates = sorted([root, *root.glob("*/"), *root.glob("*/*/")])
    return {path.relative_to(root).as_posix(): path for path in candidates if list_time_directories(path)}


def extract_case(case_directory: Path, recover_peaks: bool = True) -> Extraction:
    """Probes are named by their index, after the name of their set if the case has several."""
    directories = _find_output_sets(case_directory)
    fields = {name: field for name, path in directories.items() if (field := find_pressure_field(path))}
    skipped_sets = {
        name: sorted({file.name for time in list_time_directories(path) for file in time.iterdir()})
        for name, path in directories.items()
        if name not in fields
    }
    if not fields:
        raise StandoffError(
            f"{case_directory}: no probe file found. Expected postProcessing/[REGION/]NAME/TIME/p or "
            "overpressure, with the `# Probe` header that a blastProbes or probes function object writes."
            + "".join(f"\n  Skipped {name}: {', '.join(files)}" for name, files in skipped_sets.items())
        )
    names: list[str] = []
    faults, tables = {}, []
    for set_name, field in fields.items():
        directory = directories[set_name]
        record = read_record(directory, field)
        raise_if_diverged(record, directory)
        if len(record.time_s) < 3:
            raise CaseFailed(f"{directory}: unfinished: the run stopped in its first steps.")
        loads = extract_loads(compute_overpressure(record), recover_peaks)
        prefix = f"{set_name}/" if len(fields) > 1 else ""
        table = np.column_stack([record.positions, *(loads.columns[name] for name in LOAD_COLUMNS)])
        for probe, cause in sorted((loads.faults | find_record_faults(record)).items()):
            faults[f"{prefix}{probe}"] = cause
            table[probe, 3:] = np.nan
        names += [f"{prefix}{probe}" for probe in range(len(table))]
        tables.append(table)
    numbers = dict(zip(("x", "y", "z", *LOAD_COLUMNS), np.vstack(tables).T, strict=True))
    labels = {"scenario": np.full(len(names), case_directory.resolve().name), "probe": np.array(names)}
    return Extraction(labels | numbers, faults, skipped_sets)
