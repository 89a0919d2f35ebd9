"""The CPU back end: Numba loops over SIMD vectors, on a thread pool."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np

from standoff.solvers.builtin.backends.cpu import simd
from standoff.solvers.builtin.backends.layout import LANE_COUNT, Array
from standoff.solvers.builtin.backends.specialization import (
    Function,
    Specializer,
    get_kernel_sources,
    use_cache_directory,
)

# Without "nnan" and "ninf", so that divergence stays detectable.
_OPTIONS: dict[str, Any] = {
    "fastmath": {"contract", "nsz", "arcp"},
    "error_model": "numpy",
    "nogil": True,
    "_nrt": False,
}
_WRAPPER_OPTIONS: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_MIN_LANES_PER_THREAD = 2048  # below this, dispatch costs more than a thread saves
_BATCH_SIZE = 8  # consecutive items per thread
_CACHE_LINE_BYTES = 64
run_kernel: Any = None  # bound by `Specializer.create_entry_point`


def _loop_over_items(
    thread: int, thread_count: int, item_count: int, lane_count: int, arguments: Any
) -> None:
    for start in range(thread * _BATCH_SIZE, item_count, thread_count * _BATCH_SIZE):
        for item in range(start, min(start + _BATCH_SIZE, item_count)):
            for lane in range(0, lane_count, LANE_COUNT):
                run_kernel(item, lane, arguments)


def compile_host_function(function: Function) -> Any:
    """Compile a function that runs on the CPU with every back end.

    It may call others of the `mesh` package.
    """
    callees = [value.py_func for value in function.__globals__.values() if hasattr(value, "py_func")]
    sources = {f"mesh/{Path(other.__code__.co_filename).name}" for other in (function, *callees)}
    with use_cache_directory(numba.config, "host", *sources, "backends/layout.py"):
        return numba.njit(cache=True, error_model="numpy", nogil=True)(function)


@cache
def _create_specializer(lane_count: int) -> Specializer:
    compile_inline = numba.njit(forceinline=True, **_WRAPPER_OPTIONS, **_OPTIONS)
    overrides = {
        "convert_to_float": np.float32,
        "convert_to_index": np.uint64,
        # One instruction each, unlike `min` and `max`, which treat NaN symmetrically.
        "minimum": compile_inline(lambda first, second: first if first < second else second),
        "maximum": compile_inline(lambda first, second: first if first > second else second),
    }
    return Specializer(
        compile_inline, overrides | (simd.create_overrides(lane_count) if lane_count > 1 else {})
    )


@cache
def compile_kernel(kernel: Function, lane_count: int) -> Any:
    entry_point = _create_specializer(lane_count).create_entry_point(_loop_over_items, kernel)
    with use_cache_directory(
        numba.config, f"cpu{lane_count}", "backends/cpu/*.py", *get_kernel_sources(kernel)
    ):
        return numba.njit(cache=True, **_OPTIONS)(entry_point)


@cache
def _get_thread_pool(worker_count: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(worker_count)


class CpuBackend:
    def __init__(self, thread_count: int = 1, simd_lane_count: int | None = None) -> None:
        self._thread_count = thread_count
        self._simd_lane_count = simd_lane_count or simd.get_native_lane_count()

    def allocate_array(self, size: int, dtype: Any) -> Array:
        """The array starts on a cache line. Its pages cost nothing until they are written."""
        byte_count = size * np.dtype(dtype).itemsize
        memory = np.zeros(byte_count + _CACHE_LINE_BYTES, np.uint8)
        start = -memory.ctypes.data % _CACHE_LINE_BYTES
        return memory[start : start + byte_count].view(dtype)

    def copy_to_device(self, array: Array) -> Array:
        return array.ravel()

    def copy_to_host(self, array: Array) -> Array:
        return array

    def copy_array(self, source: Array, target: Array, start: int = 0) -> None:
        target[start : start + len(source)] = source

    def launch_kernel(
        self, kernel: Function, item_count: int, lane_count: int, arguments: Any, *, vectorized: bool = False
    ) -> None:
        compiled = compile_kernel(kernel, self._simd_lane_count if vectorized else 1)
        thread_count = max(1, min(self._thread_count, item_count * lane_count // _MIN_LANES_PER_THREAD))
        futures = [
            _get_thread_pool(self._thread_count - 1).submit(
                compiled, thread, thread_count, item_count, lane_count, arguments
            )
            for thread in range(1, thread_count)
        ]
        compiled(0, thread_count, item_count, lane_count, arguments)
        for future in futures:
            future.result()
