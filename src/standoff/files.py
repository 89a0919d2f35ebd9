"""Atomic file replacement: a crash, Ctrl-C or a full disk leaves the previous file intact."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from standoff.errors import StandoffError


@contextmanager
def replace_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path with the same suffix, and rename it to `path` if the block succeeds."""
    temporary_path = path.with_name(f".{uuid.uuid4().hex[:12]}.partial{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield temporary_path
        temporary_path.replace(path)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else str(error)
        raise StandoffError(f"{path}: not written ({cause}). Any earlier file is unchanged.") from error
    finally:
        if temporary_path.exists():
            temporary_path.unlink()
