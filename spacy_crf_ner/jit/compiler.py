"""The decorator that compiles kernels with Numba and caches them on disk."""

import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from numba import njit

from .numba_internals import NO_C_WRAPPER, NO_PYTHON_WRAPPER, NO_REFERENCE_COUNTING


@cache
def _compute_source_checksum() -> int:
    """Return the CRC-32 of all source files that can contribute code to a kernel."""
    root = Path(__file__).parent.parent
    packages = "jit", "crf", "runtime"
    paths = sorted(path for name in packages for path in root.glob(f"{name}/*.py"))
    return zlib.crc32(b"".join(path.read_bytes() for path in paths))


def make_jit_decorator(
    fastmath: bool | set[str], is_inner: bool = False
) -> Callable[[Callable], Any]:
    """Create a decorator that compiles a function on its first call.

    Args:
        fastmath: The LLVM fast-math flags to enable.
        is_inner: Whether only other kernels call the function. It then gets no Python
            wrapper and no cache entry of its own, which shortens compilation. It must
            not allocate or return an array.
    """
    options: Any = {"error_model": "numpy", "fastmath": fastmath, **NO_C_WRAPPER}
    if is_inner:
        return njit(**options, **NO_PYTHON_WRAPPER, **NO_REFERENCE_COUNTING)

    def compile_kernel(function: Callable) -> Any:
        # Numba invalidates its cache only when the function's own file changes. Code
        # compiled with stale constants or helpers could write out of bounds.
        function.__qualname__ += f"_{_compute_source_checksum():08x}"
        try:
            return njit(function, cache=True, nogil=True, **options)
        except RuntimeError:
            # No cache directory is writable, as in a read-only container.
            return njit(function, nogil=True, **options)

    return compile_kernel
