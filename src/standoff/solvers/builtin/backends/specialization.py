"""Compiling plain Python kernels, and everything that they call, for one back end."""

import dis
import hashlib
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any

import numpy as np
import platformdirs
from llvmlite import binding

Function = Callable[..., Any]


class Specializer:
    """Copies functions with the globals named in `overrides` replaced, and float constants made float32.

    Numba types a Python float as float64, which would promote every float32 expression that contains one.
    """

    def __init__(self, compile_inline: Callable[[Function], Any], overrides: Mapping[str, Any]) -> None:
        self._compile_inline, self._overrides = compile_inline, overrides
        self._compiled: dict[Function, Any] = {}

    def create_entry_point(self, launcher: Function, kernel: Function) -> Function:
        """Return a copy of `launcher` whose global `run_kernel` is the compiled `kernel`."""
        entry_point = self._copy_function(launcher, run_kernel=kernel)
        entry_point.__name__ = entry_point.__qualname__ = f"launch_{kernel.__name__}"
        return entry_point

    def _copy_function(self, function: Any, **bindings: Any) -> Function:
        code, namespace = function.__code__, {**function.__globals__, **bindings}
        global_names = {step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"}
        for name in namespace.keys() & global_names:
            namespace[name] = (
                self._overrides[name] if name in self._overrides else self._convert(namespace[name])
            )
        constants = tuple(map(self._convert, code.co_consts))
        return FunctionType(code.replace(co_consts=constants), namespace, function.__name__)

    def _convert(self, value: Any) -> Any:
        if isinstance(value, FunctionType):
            if value not in self._compiled:
                self._compiled[value] = self._compile_inline(self._copy_function(value))
            return self._compiled[value]
        if isinstance(value, tuple):
            return tuple(map(self._convert, value))
        return np.float32(value) if isinstance(value, float) else value


@cache
def _hash_build_inputs(*patterns: str) -> str:
    package = Path(__file__).parents[1]
    paths = sorted(path for pattern in patterns for path in package.glob(pattern))
    processor = binding.get_host_cpu_name() + binding.get_host_cpu_features().flatten()
    return hashlib.sha256(b"".join([processor.encode(), *map(Path.read_bytes, paths)])).hexdigest()[:16]


@contextmanager
def use_cache_directory(config: Any, variant: str, *source_patterns: str) -> Iterator[None]:
    """Point Numba's `config` at a cache outside the installation, which may be read-only.

    Numba detects changes to a kernel's own file only, so the directory is named after the sources that the
    kernel inlines. It is also named after the processor: Numba's index has no lock, so nodes of two types
    that compile at once could be given each other's machine code.
    """
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("standoff")
    previous_directory = config.CACHE_DIR
    config.CACHE_DIR = os.path.join(root, f"{variant}-{_hash_build_inputs(*source_patterns)}")
    try:
        yield
    finally:
        config.CACHE_DIR = previous_directory


def get_kernel_sources(kernel: Function) -> tuple[str, ...]:
    """Return glob patterns, relative to the solver's package, of the files that a kernel may inline."""
    own_file = f"backends/kernels/{Path(kernel.__code__.co_filename).name}"
    return own_file, "backends/*.py", "numerics/*.py", "../../physics/materials.py"
