"""Selection of the time directory from which an interrupted run resumes."""

import os
import shutil
from pathlib import Path

from standoff.errors import CaseFailed
from standoff.solvers.blastfoam.probe_files import list_segment_files, list_time_directories, read_segment

_FIELDS = ("p", "T", "U", "e", "alpha.tnt", "rho.tnt", "rho.air", "lambda.tnt", "amrMask", "uniform/time")
_MESH = ("points", "faces", "owner", "neighbour", "boundary", "cellLevel", "pointLevel", "refinementHistory")
# The solver restarts silently without some of these: without lambda.tnt it repeats the detonation.
REQUIRED_FILES = (*_FIELDS, *(f"polyMesh/{name}" for name in _MESH))
# OpenFOAM ends every file, including binary files, with a line of asterisks.
_END_MARKER = b"***** //\n"


def list_rank_directories(case_directory: Path) -> list[Path]:
    """Return the processor directories, or the case directory itself if it is not decomposed."""
    return sorted(case_directory.glob("processor[0-9]*/")) or [case_directory]


def _has_end_marker(path: Path) -> bool:
    if path.stat().st_size < len(_END_MARKER):
        return False
    with path.open("rb") as file:
        file.seek(-len(_END_MARKER), os.SEEK_END)
        return file.read() == _END_MARKER


def _is_complete(directory: Path) -> bool:
    return all((directory / name).is_file() for name in REQUIRED_FILES) and all(
        _has_end_marker(path) for path in directory.rglob("*") if path.is_file()
    )


def _get_record_end_time(probe_directory: Path) -> float:
    """Return the end of the contiguous probe record. A failed node may not have flushed the files."""
    end_time = 0.0
    for path in list_segment_files(probe_directory):
        try:
            times = read_segment(path).time_s
        except CaseFailed:
            break
        if float(path.parent.name) > end_time:
            break
        end_time = max(float(path.parent.name), times[-1] if len(times) else 0)
    return end_time


def rewind_to_checkpoint(case_directory: Path) -> float | None:
    """Delete all output after the last complete checkpoint, and return its time, or None without one."""
    rank_directories = list_rank_directories(case_directory)
    probe_directory = case_directory / "postProcessing" / "probes"
    record_end = _get_record_end_time(probe_directory)
    valid_times = (
        float(directory.name)
        for directory in reversed(list_time_directories(rank_directories[0]))
        if 0 < float(directory.name) <= record_end
        and all(_is_complete(rank / directory.name) for rank in rank_directories)
    )
    time = next(valid_times, None)
    for parent in (*rank_directories, probe_directory):
        for directory in list_time_directories(parent):
            if float(directory.name) > (time or 0):
                shutil.rmtree(directory)
    return time


def delete_fields(case_directory: Path) -> None:
    """Delete meshes and fields. The dictionaries, logs and probe files suffice to extract or rerun."""
    meshes = [*case_directory.glob("processor*[0-9]/"), *case_directory.glob("constant/polyMesh/")]
    for directory in meshes + list_time_directories(case_directory):
        shutil.rmtree(directory)
