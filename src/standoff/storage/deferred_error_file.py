"""Defers write errors and SIGINT until HDF5 has closed the file: a failed write corrupts its memory."""

import io
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


class DeferredErrorFile(io.FileIO):
    """A new file whose writes never raise. After the first error, writes are buffered in memory."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, "w+")
        self.deferred_error: BaseException | None = None
        self._buffered_writes: list[tuple[int, bytes]] = []

    def raise_deferred_error(self) -> None:
        if self.deferred_error:
            raise self.deferred_error

    def write(self, data: Any) -> int:
        start, content = self.tell(), memoryview(data).cast("B")
        try:
            while not self.deferred_error and (written_count := self.tell() - start) < len(content):
                super().write(content[written_count:])
        except OSError as error:
            self.deferred_error = error.with_traceback(None)
        if self.deferred_error:
            self._buffered_writes.append((start, bytes(content)))
            self.seek(start + len(content))
        return len(content)

    def readinto(self, buffer: Any) -> int:
        start, content = self.tell(), memoryview(buffer).cast("B")
        read_count = super().readinto(content) or 0
        content[read_count:] = bytes(len(content) - read_count)
        for offset, data in self._buffered_writes:
            overlap_start, overlap_end = max(start, offset), min(start + len(content), offset + len(data))
            if overlap_start < overlap_end:
                content[overlap_start - start : overlap_end - start] = data[
                    overlap_start - offset : overlap_end - offset
                ]
        return len(content)

    def truncate(self, size: int | None = None) -> int:
        try:
            super().truncate(size)
        except OSError as error:
            self.deferred_error = self.deferred_error or error
        return size or 0


@contextmanager
def open_deferred_error_file(path: Path) -> Iterator[DeferredErrorFile]:
    """Yield a DeferredErrorFile, and raise its write error or KeyboardInterrupt after the block."""
    with DeferredErrorFile(path) as file:
        handles_sigint = (
            threading.current_thread() is threading.main_thread()
            and signal.getsignal(signal.SIGINT) is signal.default_int_handler
        )
        if handles_sigint:
            signal.signal(signal.SIGINT, lambda *_: setattr(file, "deferred_error", KeyboardInterrupt()))
        try:
            yield file
        finally:
            if handles_sigint:
                signal.signal(signal.SIGINT, signal.default_int_handler)
        file.raise_deferred_error()
        os.fsync(file)  # A network file system may report ENOSPC only here.
