"""Flat device arrays from CUDA's stream-ordered pool, which can allocate at every time step."""

from typing import Any, Self

import numpy as np
from cuda.bindings import driver

from standoff.errors import CaseFailed

_STREAM = 0  # the default stream, on which Numba launches kernels


def call_driver(function: Any, *arguments: Any) -> Any:
    status, *results = function(*arguments)
    if status != driver.CUresult.CUDA_SUCCESS:
        raise CaseFailed(f"The CUDA call {function.__name__} failed with {status.name}.")
    return results[0] if results else None


class DeviceArray:
    """A slice refers to `base`, the array that owns the memory."""

    __slots__ = ("address", "base", "dtype", "size")

    def __init__(self, address: int, size: int, dtype: np.dtype, base: "DeviceArray | None" = None) -> None:
        self.address, self.size, self.dtype, self.base = address, size, dtype, base

    @classmethod
    def allocate_uninitialized(cls, size: int, dtype: np.dtype) -> Self:
        return cls(
            int(call_driver(driver.cuMemAllocAsync, size * dtype.itemsize, _STREAM)) if size else 0,
            size,
            dtype,
        )

    def __del__(self, free: Any = driver.cuMemFreeAsync) -> None:
        if self.address and self.base is None:
            free(self.address, _STREAM)

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, index: slice) -> "DeviceArray":
        start, stop, _ = index.indices(self.size)
        return DeviceArray(self.address + start * self.dtype.itemsize, stop - start, self.dtype, self)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize


class DeviceMemory:
    """The memory operations of the `Backend` protocol."""

    def __init__(self, device_index: int) -> None:
        pool = call_driver(driver.cuDeviceGetDefaultMemPool, device_index)
        # By default the pool returns its free memory to the driver at every synchronisation.
        threshold = driver.CUmemPool_attribute.CU_MEMPOOL_ATTR_RELEASE_THRESHOLD
        call_driver(driver.cuMemPoolSetAttribute, pool, threshold, driver.cuuint64_t(2**32))

    def allocate_array(self, size: int, dtype: Any) -> Any:
        array = DeviceArray.allocate_uninitialized(size, np.dtype(dtype))
        if size:
            call_driver(driver.cuMemsetD8Async, array.address, 0, array.nbytes, _STREAM)
        return array

    def copy_to_device(self, array: Any) -> Any:
        result = DeviceArray.allocate_uninitialized(array.size, array.dtype)
        self.copy_array(array.ravel(), result)
        return result

    def copy_to_host(self, array: Any) -> Any:
        result = np.empty(array.size, array.dtype)
        if array.size:
            call_driver(driver.cuMemcpyDtoH, result.ctypes.data, array.address, array.nbytes)
        return result

    def copy_array(self, source: Any, target: Any, start: int = 0) -> None:
        address = target.address + start * target.dtype.itemsize
        if source.size and isinstance(source, DeviceArray):
            call_driver(driver.cuMemcpyDtoDAsync, address, source.address, source.nbytes, _STREAM)
        elif source.size:  # the driver stages pageable memory before it returns
            call_driver(driver.cuMemcpyHtoDAsync, address, source.ctypes.data, source.nbytes, _STREAM)
