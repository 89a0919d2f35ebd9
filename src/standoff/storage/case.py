"""One finished simulation: its pressure histories, and what is known about the run."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import h5py
import numpy as np

from standoff.physics.loads import Histories
from standoff.storage.hdf5 import PathLike, Tree, open_file, read_node, write_tree

PROBE_HISTORIES = "probe_histories"
SURFACE_HISTORIES = "surface_histories"


@dataclass(frozen=True)
class CaseResult:
    probe_count: int
    info: Tree


def write_case(path: PathLike, histories: Histories, probe_count: int, info: Mapping[str, Any]) -> None:
    """Rows after the first `probe_count` are surface points. `info` holds arrays or JSON values.

    The probes' histories are stored apart, so that a dataset can copy them without unpacking them.
    """
    pressure = np.asarray(histories.overpressure_pa, dtype=np.float32)
    histories = replace(histories, overpressure_pa=pressure)
    tree = {
        PROBE_HISTORIES: _serialize_histories(histories.select_rows(slice(probe_count))),
        SURFACE_HISTORIES: _serialize_histories(histories.select_rows(slice(probe_count, None))),
    }
    write_tree(path, "case", {**tree, "info": info})


def read_case(path: PathLike) -> CaseResult:
    """Read the metadata and the loads, but not the histories."""
    with open_file(path, "case") as file:
        return CaseResult(len(file[PROBE_HISTORIES]["overpressure_pa"]), read_node(file["info"]))


def read_case_histories(path: PathLike, surface: bool = True) -> Histories:
    """The probes' rows, then the surface points' if `surface` is true."""
    with open_file(path, "case") as file:
        probes = deserialize_histories(file[PROBE_HISTORIES])
        if not surface:
            return probes
        rest = deserialize_histories(file[SURFACE_HISTORIES]).get_point_arrays()
        arrays = {
            name: np.concatenate([rows, rest[name]]) for name, rows in probes.get_point_arrays().items()
        }
        return Histories(probes.time_s, **arrays)


def deserialize_histories(group: h5py.Group) -> Histories:
    return Histories(**read_node(group))


def _serialize_histories(histories: Histories) -> Tree:
    """The field names of Histories are keys of the file format."""
    return {"time_s": histories.time_s, **histories.get_point_arrays()}
