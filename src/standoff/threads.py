"""A thread pool for array operations, which release the GIL."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

MAX_THREADS = 8


def map_in_threads[Item, Result](function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Map `function` over `items`. BLAS uses one thread, so results do not depend on the core count."""
    from threadpoolctl import threadpool_limits

    core_count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(min(core_count, MAX_THREADS)) as pool:
        return list(pool.map(function, items))
