"""Saving a case at intervals, so that it resumes with identical results."""

import time
import zipfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from standoff.files import replace_atomically
from standoff.solvers.builtin.backends.layout import Array


class CheckpointFile:
    def __init__(self, path: Path, interval_s: float) -> None:
        self._path, self.interval_s, self._last_save_time = path, interval_s, time.monotonic()

    def load_arrays(self) -> dict[str, Array]:
        """Return no arrays if the file is absent or damaged, so that the case starts again."""
        try:
            with np.load(self._path) as arrays:
                return dict(arrays)
        except (FileNotFoundError, zipfile.BadZipFile, EOFError, ValueError):
            return {}

    def save_if_due(self, create_arrays: Callable[[], dict[str, Array]]) -> None:
        if time.monotonic() - self._last_save_time >= self.interval_s:
            with replace_atomically(self._path) as temporary_path:
                np.savez(temporary_path, allow_pickle=False, **create_arrays())
            self._last_save_time = time.monotonic()
