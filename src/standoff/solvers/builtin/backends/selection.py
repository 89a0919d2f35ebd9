"""Choosing the back end for `solver.device`."""

from standoff.errors import CaseFailed, StandoffError
from standoff.solvers.builtin.backends import Backend
from standoff.solvers.builtin.backends.cpu import CpuBackend


def _create_cuda_backend(required_bytes: float) -> Backend:
    try:
        from numba.cuda.cudadrv.error import CudaDriverError

        from standoff.solvers.builtin.backends.cuda import CudaBackend, cuda
    except ImportError as error:
        raise StandoffError(
            f"solver.device is cuda, but the extra `standoff[cuda]` is not installed ({error})."
        ) from None
    if not cuda.is_available():
        raise StandoffError(
            "solver.device is cuda, but there is no usable CUDA device or driver. Set it to cpu or auto."
        )
    try:
        backend = CudaBackend()
    except (CudaDriverError, cuda.CudaSupportError, CaseFailed) as error:
        raise StandoffError(f"solver.device is cuda, but the CUDA device cannot be used: {error}") from None
    if required_bytes > (free_bytes := backend.get_free_bytes()):
        raise StandoffError(
            f"The case needs about {required_bytes / 1e9:.3g} GB, and the CUDA device has "
            f"{free_bytes / 1e9:.3g} GB free. Run fewer cases at once, or set solver.device to cpu or auto."
        )
    return backend


def select_backend(device: str, thread_count: int, required_bytes: float) -> Backend:
    """With `auto`, use the CPU unless a CUDA device has `required_bytes` free."""
    if device != "cpu":
        try:
            return _create_cuda_backend(required_bytes)
        except StandoffError:
            if device == "cuda":
                raise
    return CpuBackend(thread_count)
