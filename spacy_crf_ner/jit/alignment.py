"""Allocates arrays for the SIMD kernels, without loading Numba."""

import numpy as np
from numpy.typing import DTypeLike, NDArray

_CACHE_LINE_BYTES = 64


def allocate_aligned(row_count: int, column_count: int, dtype: DTypeLike) -> NDArray:
    """Allocate an uninitialized matrix that starts on a cache line.

    The alignment keeps a SIMD load or store from spanning two cache lines.
    """
    size = row_count * column_count
    buffer = np.empty(size + _CACHE_LINE_BYTES, dtype)
    offset = -buffer.ctypes.data % _CACHE_LINE_BYTES
    return np.ndarray((row_count, column_count), dtype, buffer, offset)
