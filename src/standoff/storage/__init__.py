"""Every HDF5 file that Standoff writes. docs/formats.md gives their layout."""

from standoff.storage.case import CaseResult, read_case, read_case_histories, write_case
from standoff.storage.dataset import Dataset, has_histories, read_dataset, read_histories, write_dataset
from standoff.storage.geometry import (
    panels_from_tree,
    panels_to_tree,
    probes_from_tree,
    probes_to_tree,
    structure_from_tree,
    structure_to_tree,
)
from standoff.storage.hdf5 import FORMAT_VERSION, read_tree, write_tree

__all__ = [
    "FORMAT_VERSION",
    "CaseResult",
    "Dataset",
    "has_histories",
    "panels_from_tree",
    "panels_to_tree",
    "probes_from_tree",
    "probes_to_tree",
    "read_case",
    "read_case_histories",
    "read_dataset",
    "read_histories",
    "read_tree",
    "structure_from_tree",
    "structure_to_tree",
    "write_case",
    "write_dataset",
    "write_tree",
]
