"""Versioned HDF5 files that hold nested dicts of arrays and JSON values."""

import json
import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import h5py
import numpy as np

from standoff.errors import StandoffError
from standoff.files import replace_atomically
from standoff.storage.deferred_error_file import open_deferred_error_file

FORMAT_VERSION = 2
UNITS = "SI, z up, ground at z = 0. A name carries its unit where that is not m or m/s."

type Tree = dict[str, Any]
type PathLike = str | os.PathLike[str]


class GroupCopy(NamedTuple):
    """A group to copy from another file without decompressing it."""

    path: PathLike
    kind: str
    group: str
    destination: str


def write_tree(path: PathLike, kind: str, tree: Mapping[str, Any], copies: Iterable[GroupCopy] = ()) -> None:
    """Values are arrays, JSON values, or dicts and lists of either. Tuples are read back as lists."""
    with (
        replace_atomically(_parse_path(path)) as temporary,
        open_deferred_error_file(temporary) as target,
        h5py.File(target, "w", libver=("v110", "v110"), track_order=True) as file,
    ):
        file.attrs.update(standoff=np.bytes_(kind), format_version=FORMAT_VERSION, units=np.bytes_(UNITS))
        _write_group(file, tree)
        for copy in copies:
            target.raise_deferred_error()
            with open_file(copy.path, copy.kind) as source:
                source.copy(copy.group, file, copy.destination)


def read_tree(path: PathLike, kind: str) -> Tree:
    with open_file(path, kind) as file:
        return read_node(file)


@contextmanager
def open_file(path: PathLike, kind: str) -> Iterator[h5py.File]:
    """Open a file of `kind`. Read errors, including those inside the block, become StandoffError."""
    path = _parse_path(path)
    try:
        # Files are immutable after their atomic rename, and many cluster file systems lack locks.
        with h5py.File(path, "r", locking=False) as file:
            _validate_header(path, kind, file.attrs)
            yield file
    except (OSError, KeyError, RuntimeError, ValueError) as error:
        if isinstance(error, OSError) and error.errno:
            raise StandoffError(f"{path}: cannot be read ({os.strerror(error.errno)}).") from None
        if not h5py.is_hdf5(path):
            raise StandoffError(f"{path}: is not an HDF5 file, so it is not a Standoff {kind}.") from None
        condition = "truncated" if "truncated" in str(error) else "damaged or incomplete"
        raise StandoffError(
            f"{path}: is {condition}. Copy it again, or rerun the step that wrote it."
        ) from error


def _parse_path(path: PathLike) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise StandoffError(
            f"path must be a str or a Path that names an HDF5 file, not {type(path).__name__}."
        )
    return Path(os.path.expanduser(path))


def _validate_header(path: PathLike, kind: str, attributes: Mapping[str, Any]) -> None:
    version, stored_kind = attributes.get("format_version"), attributes.get("standoff")
    if not isinstance(version, np.integer) or not isinstance(stored_kind, bytes):
        raise StandoffError(f"{path}: is an HDF5 file, but not a {kind} written by Standoff.")
    if version > FORMAT_VERSION:
        raise StandoffError(
            f"{path}: has format version {version}, which is newer than this Standoff reads "
            f"({FORMAT_VERSION}). Upgrade Standoff."
        )
    if stored_kind.decode() != kind:
        raise StandoffError(
            f"{path}: is a Standoff {stored_kind.decode()} file, but a {kind} file is needed here."
        )


def _write_group(group: h5py.Group, tree: Mapping[str, Any]) -> None:
    for key, value in tree.items():
        name = _encode_link_name(key)
        if isinstance(value, np.ndarray):
            _write_array(group, name, value)
        elif not _contains_arrays(value):
            text = json.dumps(value, ensure_ascii=False, default=_convert_to_json).encode()
            _write_array(group, name, np.array([text])).attrs["json"] = 1
        elif isinstance(value, Mapping):
            _write_group(group.create_group(name, track_order=True), value)
        else:
            items = group.create_group(name, track_order=True)
            items.attrs["list"] = 1
            _write_group(items, {str(index): item for index, item in enumerate(value)})


def read_node(node: h5py.Group | h5py.Dataset, skip: Collection[str] = ()) -> Any:
    if isinstance(node, h5py.Group):
        tree = {_decode_link_name(name): read_node(node[name]) for name in node if name not in skip}
        return [tree[str(index)] for index in range(len(tree))] if "list" in node.attrs else tree
    values = node[()].reshape(()) if "scalar" in node.attrs else np.asarray(node[()])
    if values.dtype.kind != "S":
        return values
    return json.loads(values[0]) if "json" in node.attrs else np.char.decode(values, "utf-8")


def _write_array(group: h5py.Group, name: str, values: np.ndarray) -> h5py.Dataset:
    if values.dtype.kind in "UO":
        values = np.char.encode(values.astype(str), "utf-8")
    if values.dtype.kind == "S":
        values = values.astype(h5py.string_dtype("utf-8", values.itemsize))
    if values.size == 0:
        return group.create_dataset(name, data=values)
    if values.ndim == 0:  # HDF5 gives a scalar no checksum.
        stored = _write_array(group, name, values.reshape(1))
        stored.attrs["scalar"] = 1
        return stored
    # With fletcher32, reading a corrupted chunk raises an error.
    filters = {"compression": "gzip", "compression_opts": 1, "shuffle": True} if values.nbytes > 1024 else {}
    chunks = True if values.nbytes > 1 << 20 else values.shape
    return group.create_dataset(name, data=values, chunks=chunks, fletcher32=True, **filters)


def _contains_arrays(value: Any) -> bool:
    if isinstance(value, Mapping):
        return any(map(_contains_arrays, value.values()))
    return (
        any(map(_contains_arrays, value))
        if isinstance(value, list | tuple)
        else isinstance(value, np.ndarray)
    )


def _convert_to_json(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, Path):
        return str(value)
    raise TypeError(f"a {type(value).__name__} cannot be stored")


def _encode_link_name(key: str) -> str:
    """Percent-encode `key`, which may be a user's column name: `/` and `.` are reserved in HDF5."""
    return {"": "%", ".": "%2E"}.get(key) or key.replace("%", "%25").replace("/", "%2F")


def _decode_link_name(link_name: str) -> str:
    return "" if link_name == "%" else unquote(link_name)
