"""Compiling the kernels for CUDA. One thread handles one lane of one item."""

from functools import cache
from typing import Any

import numpy as np
from numba import cuda
from numba.cuda.np.numpy_support import carray

from standoff.solvers.builtin.backends.layout import Array
from standoff.solvers.builtin.backends.specialization import Function, Specializer

vars(np).setdefault("row_stack", np.vstack)  # numba-cuda 0.30 refers to this alias, which NumPy 2.5 removed

THREADS_PER_BLOCK = 64
# Without "nnan" and "ninf", so that divergence stays detectable.
FAST_MATH = {"contract", "nsz", "arcp", "afn"}
run_kernel: Any = None  # bound by `Specializer.create_entry_point`


def _run_thread(item_count: int, lane_count: int, arguments: Any) -> None:
    item, lane = divmod(cuda.grid(1), lane_count)
    if item < item_count:
        run_kernel(item, lane, arguments)


def _accumulate_maximum(array: Array, index: int, value: float) -> None:
    cuda.atomic.max(carray(array, index + 1), index, value)


def _allocate_scratch(size: int, dtype: Any) -> Array:
    return cuda.local.array(size, dtype)


@cache
def _create_specializer() -> Specializer:
    compile_inline = cuda.jit(device=True, forceinline=True, fastmath=FAST_MATH)
    overrides = {
        "accumulate_maximum": compile_inline(_accumulate_maximum),
        # Inlined before type inference, so that the size is a constant and the array belongs to the caller.
        "allocate_scratch": cuda.jit(device=True, inline="always")(_allocate_scratch),
        "convert_to_float": np.float32,
    }
    return Specializer(compile_inline, overrides)


def create_entry_point(kernel: Function) -> Function:
    return _create_specializer().create_entry_point(_run_thread, kernel)
