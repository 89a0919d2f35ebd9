"""A finished case's loads: stored with its histories, and taken from them again if the extraction changes."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from standoff.campaign.results import compute_digest
from standoff.campaign.settings import serialize_settings
from standoff.config import ExtractionSettings
from standoff.errors import StandoffError
from standoff.geometry import Probes, Structure
from standoff.physics.loads import LOAD_COLUMNS, Histories, extract_loads
from standoff.storage import CaseResult, read_case, read_case_histories

MAX_FAULTS_SHOWN = 5
# Increment when physics/{loads,fronts,phases}.py changes a result, to re-extract stored histories.
EXTRACTION_VERSION = 3


class CaseLoads(NamedTuple):
    """`values` is shaped (LOAD_COLUMNS, probes then surface points). `faults` is by probe number."""

    values: NDArray[np.float64]
    faults: dict[int, str]
    core_seconds: float

    def get_column(self, name: str) -> NDArray[np.float64]:
        return self.values[LOAD_COLUMNS.index(name)]


def compute_extraction_key(settings: ExtractionSettings) -> str:
    return compute_digest([serialize_settings(settings), EXTRACTION_VERSION])


def extract_case_loads(
    histories: Histories, probe_count: int, settings: ExtractionSettings, cost: float
) -> CaseLoads:
    """Only probes report faults: an invalid surface point has NaN loads."""
    extracted = extract_loads(histories, settings.recover_peaks)
    faults = {point: cause for point, cause in extracted.faults.items() if point < probe_count}
    return CaseLoads(np.array([extracted.columns[name] for name in LOAD_COLUMNS]), faults, cost)


def serialize_loads(case: CaseLoads, identity: str, settings: ExtractionSettings) -> dict[str, Any]:
    run = {
        "identity": identity,
        "core_seconds": case.core_seconds,
        "extraction": compute_extraction_key(settings),
        "faults": case.faults,
    }
    return {"loads": case.values, "run": run}


def read_result(result: Path, identity: str) -> CaseResult:
    """Raise StandoffError if `result` stores another case's identity. A result that stores none is valid."""
    stored = read_case(result)
    if (stored_identity := stored.info["run"].get("identity", identity)) != identity:
        raise StandoffError(
            f"{result}: contains the result of case {stored_identity}, not of case {identity}."
        )
    return stored


def read_loads(result: Path, identity: str, settings: ExtractionSettings) -> CaseLoads:
    stored = read_result(result, identity)
    run = stored.info["run"]
    if run["extraction"] != compute_extraction_key(settings):
        return extract_case_loads(
            read_case_histories(result), stored.probe_count, settings, run["core_seconds"]
        )
    faults = {int(point): cause for point, cause in run["faults"].items()}
    return CaseLoads(stored.info["loads"], faults, run["core_seconds"])


def describe_faults(faults: dict[int, str], probes: Probes) -> str:
    named = [f"probe {probes.names[point]}: {faults[point]}" for point in sorted(faults)[:MAX_FAULTS_SHOWN]]
    more = len(faults) - MAX_FAULTS_SHOWN
    return "; ".join(named + [f"and {more} more"] * (more > 0))


def build_load_rows(
    scenario: str, probes: Probes, values: NDArray[np.float64], structure: Structure | None
) -> dict[str, Any]:
    """One scenario's rows of a loads table. It has the column `part` if the structure has named parts."""
    parts = (
        {"part": structure.find_part_names(probes.points, probes.normals)}
        if structure and structure.parts
        else {}
    )
    return {
        "scenario": scenario,
        "probe": probes.names,
        **dict(zip("xyz", probes.coordinates.T, strict=True)),
        **dict(zip(LOAD_COLUMNS, values[:, : len(probes)], strict=True)),
        **parts,
    }
