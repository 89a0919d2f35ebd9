"""File locks (flock), which the operating system releases when the process exits."""

import fcntl
import math
import time
from pathlib import Path
from typing import IO, cast

from standoff.errors import StandoffError


def acquire_lock(path: Path, timeout_s: float) -> IO[str] | None:
    """Return an open file that holds the lock until it is closed, or None after `timeout_s`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    file = path.open("a")
    deadline = time.monotonic() + timeout_s
    while not _try_lock(file, fcntl.LOCK_EX):
        if time.monotonic() >= deadline:
            file.close()
            return None
        time.sleep(0.2)
    return file


def wait_for_lock(path: Path) -> IO[str]:
    """Acquire the lock with no timeout."""
    return cast("IO[str]", acquire_lock(path, math.inf))


def is_held(path: Path) -> bool:
    try:
        with path.open() as file:
            return not _try_lock(file, fcntl.LOCK_SH)
    except FileNotFoundError:
        return False


def _try_lock(file: IO[str], mode: int) -> bool:
    try:
        fcntl.flock(file, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError as error:
        raise StandoffError(
            f"{file.name}: this file system does not support flock ({error.strerror}), so two jobs could "
            "write one case. Move the campaign to one that does (Lustre needs the flock mount option)."
        ) from error
    return True
