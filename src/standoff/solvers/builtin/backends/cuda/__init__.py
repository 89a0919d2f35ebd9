"""The CUDA back end. Kernels take arrays as bare pointers, which makes a launch several times cheaper."""

from typing import Any

import numpy as np
from numba import cuda
from numba.cuda import types
from numba.cuda.core import config

from standoff.solvers.builtin.backends.cuda.launch import FAST_MATH, THREADS_PER_BLOCK, create_entry_point
from standoff.solvers.builtin.backends.cuda.memory import DeviceArray, DeviceMemory
from standoff.solvers.builtin.backends.specialization import Function, get_kernel_sources, use_cache_directory

config.CUDA_LOW_OCCUPANCY_WARNINGS = False  # coarse levels have few blocks

_SCALAR_TYPES = {bool: types.boolean, int: types.int64, np.float32: types.float32}
_compiled_kernels: dict[Function, Any] = {}


def infer_argument_type(value: Any) -> Any:
    if isinstance(value, tuple):
        return types.BaseTuple.from_types(list(map(infer_argument_type, value)), type(value))
    if isinstance(value, DeviceArray | np.ndarray):
        return types.CPointer(getattr(types, value.dtype.name))
    return _SCALAR_TYPES[type(value)]


def _replace_arrays(values: tuple[Any, ...]) -> list[Any]:
    return [
        value.address
        if type(value) is DeviceArray
        else _replace_arrays(value)
        if isinstance(value, tuple)
        else value
        for value in values
    ]


def _compile_kernel(kernel: Function, arguments: Any) -> Any:
    signature = types.void(types.int64, types.int64, infer_argument_type(arguments))
    variant = "cuda{}{}".format(*cuda.current_context().device.compute_capability)
    with use_cache_directory(config, variant, "backends/cuda/*.py", *get_kernel_sources(kernel)):
        return cuda.jit(signature, cache=True, fastmath=FAST_MATH)(create_entry_point(kernel))


class CudaBackend(DeviceMemory):
    """Uses the first visible device, which SLURM sets through CUDA_VISIBLE_DEVICES."""

    def __init__(self) -> None:
        super().__init__(cuda.current_context().device.id)

    def get_free_bytes(self) -> int:
        return cuda.current_context().get_memory_info().free

    def launch_kernel(
        self, kernel: Function, item_count: int, lane_count: int, arguments: Any, *, vectorized: bool = False
    ) -> None:
        if kernel not in _compiled_kernels:
            _compiled_kernels[kernel] = _compile_kernel(kernel, arguments)
        if item_count:
            block_count = -(-item_count * lane_count // THREADS_PER_BLOCK)
            _compiled_kernels[kernel][block_count, THREADS_PER_BLOCK](
                item_count, lane_count, _replace_arrays(arguments)
            )
