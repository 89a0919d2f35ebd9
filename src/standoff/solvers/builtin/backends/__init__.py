"""Memory and kernel launches on one kind of device, behind one protocol."""

from typing import Any, Protocol

from standoff.solvers.builtin.backends.layout import Array
from standoff.solvers.builtin.backends.specialization import Function


class Backend(Protocol):
    def allocate_array(self, size: int, dtype: Any) -> Array:
        """Return a flat device array of zeros."""

    def copy_to_device(self, array: Array) -> Array:
        """The result is flat, and may share memory with `array`."""

    def copy_to_host(self, array: Array) -> Array:
        """The result may share memory with `array`."""

    def copy_array(self, source: Array, target: Array, start: int = 0) -> None:
        """Copy a flat host or device array into the device array `target`, from index `start`."""

    def launch_kernel(
        self, kernel: Function, item_count: int, lane_count: int, arguments: Any, *, vectorized: bool = False
    ) -> None:
        """Call `kernel` for every item and lane.

        A `vectorized` kernel handles `LANE_COUNT` lanes per call.
        """
