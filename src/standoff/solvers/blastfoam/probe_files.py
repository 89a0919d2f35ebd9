"""Reading the pressure files that blastFoam writes under postProcessing/[REGION/]NAME/START_TIME/."""

import io
import re
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import NoReturn

import numpy as np
from numpy.typing import NDArray

from standoff.errors import CaseFailed, StandoffError
from standoff.physics.materials import AIR_PRESSURE

MAX_BYTES = 4 * 2**30
# Above the detonation pressure of any solid charge.
MAX_PRESSURE_PA = 1e11
# In order of preference.
PRESSURE_FIELDS = ("p", "overpressure")

_POSITION_PATTERN = re.compile(rb"#\s*Probe\s+\d+\s+\(\s*(\S+)\s+(\S+)\s+([^\s)]+)\s*\)")


@dataclass(frozen=True)
class ProbeRecord:
    """Absolute pressure, shaped (probe, time), and the positions that the solver sampled."""

    positions: NDArray[np.float64]
    time_s: NDArray[np.float64]
    pressure_pa: NDArray[np.float64]


def list_time_directories(parent: Path) -> list[Path]:
    """Return the subdirectories whose name is a time, in ascending order."""
    paths = [path for path in parent.glob("*/") if re.fullmatch(r"\d+(\.\d+)?(e[-+]?\d+)?", path.name)]
    return sorted(paths, key=lambda path: float(path.name))


def list_segment_files(probe_directory: Path, field: str = "p") -> list[Path]:
    """Return the files of `field`, one for each start of the solver."""
    return [path / field for path in list_time_directories(probe_directory) if (path / field).is_file()]


def find_pressure_field(probe_directory: Path) -> str | None:
    """Return the first of PRESSURE_FIELDS that has a file with a probe header, or None."""
    for field in PRESSURE_FIELDS:
        for path in list_segment_files(probe_directory, field):
            with path.open("rb") as file:
                if _POSITION_PATTERN.search(file.read(4096)):
                    return field
    return None


def _raise_row_error(path: Path, content: bytes, column_count: int) -> NoReturn:
    """Name the first line that is not `column_count` numbers, or whose time decreases."""
    previous_time = -np.inf
    for line_number, line in enumerate(content.split(b"\n"), 1):
        if not (values := line.partition(b"#")[0].split()):
            continue
        try:
            time = np.array(values, dtype=float).reshape(column_count)[0]
        except ValueError:
            raise CaseFailed(
                f"{path}, line {line_number}: expected {column_count} numbers (the time, and a value for "
                f"each probe in the header), but found {line.strip()[:200].decode(errors='replace')!r}."
            ) from None
        if not time >= previous_time:
            raise CaseFailed(f"{path}, line {line_number}: the time decreases to {time:g} s.")
        previous_time = time
    raise CaseFailed(f"{path}: not a valid probe file.")


def _convert_overpressure(rows: NDArray[np.float64]) -> NDArray[np.float64]:
    """Convert rows of (time, overpressures) to absolute pressure. The file omits the reference pressure."""
    # The field is zero until the function object first executes, whatever the reference pressure.
    if rows[0, 0] == 0 and not rows[0].any():
        rows = rows[1:]
    values = rows[:, 1:]
    # A diverged run holds p at 0, which reads as a constant overpressure of minus the reference pressure.
    is_vacuum = (values < -AIR_PRESSURE / 2) & (np.diff(values, axis=0, prepend=np.nan) == 0)
    values += AIR_PRESSURE
    values[is_vacuum] = 0
    return rows


def read_segment(path: Path) -> ProbeRecord:
    if path.stat().st_size > MAX_BYTES:
        raise StandoffError(f"{path}: larger than the limit of {MAX_BYTES // 2**30} GB for a probe file.")
    content = path.read_bytes().removeprefix(b"\xef\xbb\xbf")
    # Drop an unterminated last line: a killed run may have truncated it inside a number.
    content = content[: content.rfind(b"\n") + 1]
    try:
        positions = np.array(_POSITION_PATTERN.findall(content), dtype=float).reshape(-1, 3)
    except ValueError as error:
        raise CaseFailed(f"{path}: invalid probe position in the header ({error}).") from error
    if not re.search(rb"^\s*[^#\s]", content, re.MULTILINE):
        return ProbeRecord(positions, np.empty(0), np.empty((len(positions), 0)))
    try:
        rows = np.loadtxt(io.BytesIO(content), ndmin=2)
    except ValueError:
        _raise_row_error(path, content, len(positions) + 1)
    if rows.shape[1] != len(positions) + 1 or not (np.diff(rows[:, 0]) >= 0).all():
        _raise_row_error(path, content, len(positions) + 1)
    # Times repeat where writePrecision is too low to distinguish them.
    rows = rows[np.diff(rows[:, 0], append=np.inf) > 0]
    if path.name == "overpressure":
        rows = _convert_overpressure(rows)
    return ProbeRecord(positions, rows[:, 0], rows[:, 1:].T)


def read_record(probe_directory: Path, field: str = "p") -> ProbeRecord:
    """Concatenate the segments of a restarted run. Where they overlap, the later segment takes precedence."""
    paths = list_segment_files(probe_directory, field)
    segments = {path: segment for path in paths if len((segment := read_segment(path)).time_s)}
    if not segments:
        raise CaseFailed(f"{probe_directory}: unfinished: the solver wrote no samples.")
    times, pressures = [], []
    for (path, segment), (next_path, next_segment) in pairwise(segments.items()):
        if len(segment.positions) != len(next_segment.positions):
            raise CaseFailed(f"{next_path}: its probe count differs from that of {path}.")
        restart_time = next_segment.time_s[0]
        step = max(np.diff(part).max(initial=0) for part in (segment.time_s[-3:], next_segment.time_s[:3]))
        if restart_time - segment.time_s[-1] > 3 * step:
            raise CaseFailed(
                f"{path}: samples are missing from {segment.time_s[-1]:g} s, where it ends, "
                f"to the restart at {restart_time:g} s."
            )
        before_restart = segment.time_s < restart_time
        times.append(segment.time_s[before_restart])
        pressures.append(segment.pressure_pa[:, before_restart])
    *_, last = segments.values()
    positions = _merge_positions(np.stack([segment.positions for segment in segments.values()]))
    return ProbeRecord(
        positions, np.concatenate([*times, last.time_s]), np.hstack([*pressures, last.pressure_pa])
    )


def _merge_positions(positions: NDArray[np.float64]) -> NDArray[np.float64]:
    """Reduce (segment, probe, 3) to (probe, 3), with NaN for each probe that a restart displaced."""
    extent = np.linalg.norm(np.ptp(positions[0], axis=0))
    is_displaced = np.linalg.norm(positions - positions[0], axis=2).max(axis=0) > max(0.01 * extent, 0.01)
    return np.where(is_displaced[:, None], np.nan, positions[0])


def find_lost_probes(record: ProbeRecord) -> NDArray[np.bool_]:
    """A probe outside the mesh reads zero or a large negative number, from the first sample on."""
    return record.pressure_pa[:, 0] <= 0


def raise_if_diverged(record: ProbeRecord, probe_directory: Path) -> None:
    """Raise CaseFailed for a non-physical pressure: a diverged blastFoam run can exit with status 0."""
    is_invalid = ~((record.pressure_pa > 0) & (record.pressure_pa < MAX_PRESSURE_PA))
    is_invalid[find_lost_probes(record)] = False
    if is_invalid.any():
        sample = is_invalid.any(axis=0).argmax()
        probe = is_invalid[:, sample].argmax()
        raise CaseFailed(
            f"{probe_directory}: the run diverged: at {record.time_s[sample]:g} s the absolute pressure "
            f"at probe {probe} is {record.pressure_pa[probe, sample]:g} Pa. No loads extracted."
        )
