"""Forked workers, of which a crash loses only the item in progress.

ProcessPoolExecutor instead fails every pending item, and its workers outlive a killed parent indefinitely.
"""

import gc
import multiprocessing
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess


def run_in_workers(
    function: Callable[[str], bool], items: Iterable[str], worker_count: int
) -> Iterator[tuple[str, int]]:
    """Yield each item with 0, or with the exit code of the worker if that exited inside `function`.

    If `function` returns False its worker is replaced, since a failure can leave a CUDA context unusable.
    """
    pending_items = deque(items)
    workers: dict[Connection, tuple[BaseProcess, str]] = {}

    def serve_requests(connection: Connection, parent_end: Connection, item: str) -> None:
        for inherited in (parent_end, *workers):  # So that the parent's exit raises EOFError.
            inherited.close()
        with suppress(EOFError, ConnectionError):
            while function(item):
                connection.send(None)
                item = connection.recv()
                gc.collect()  # Free the previous item's arrays before the next one allocates.

    try:
        while pending_items or workers:
            while pending_items and len(workers) < worker_count:
                parent_end, child_end = multiprocessing.Pipe()
                item = pending_items.popleft()
                process: BaseProcess = multiprocessing.get_context("fork").Process(
                    target=serve_requests, args=(child_end, parent_end, item)
                )
                process.start()
                workers[parent_end] = process, item
                child_end.close()
            connection = wait(list(workers))[0]
            assert isinstance(connection, Connection)
            process, item = workers[connection]
            try:
                connection.recv()
                is_reusable = True
            except (EOFError, ConnectionError):
                is_reusable = False
            if is_reusable and pending_items:
                workers[connection] = process, pending_items.popleft()
                with suppress(ConnectionError):  # The next recv reports a worker that has just exited.
                    connection.send(workers[connection][1])
            else:
                del workers[connection]
                connection.close()
                process.join()
            yield item, 0 if is_reusable else process.exitcode or 0
    finally:
        for process, _ in workers.values():
            process.terminate()
        for process, _ in workers.values():
            process.join()
