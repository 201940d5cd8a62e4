"""The Numba kernels of `Transitions`. Import this lazily: Numba is slow to load."""

import numpy as np
from numpy.typing import NDArray

from ..jit.constants import LANE_COUNT
from .kernels import approximate_exp, find_row_maximum, kernel
from .transitions import MIN_SAFE_SCORE


@kernel
def compute_weights(scores: NDArray) -> tuple[NDArray, float, bool]:
    """Exponentiate the matrix `scores` after subtracting its maximum.

    Returns:
        The weights, the maximum, and whether the weight of every score other than -inf
        is at least `MIN_SAFE_WEIGHT`.
    """
    weights, shift, unsafe_count = np.empty(scores.shape), -np.inf, 0
    for a in range(scores.shape[0]):
        shift = max(shift, find_row_maximum(scores, a))
    for a in range(scores.shape[0]):
        for b in range(scores.shape[1]):
            score = scores[a, b] - shift
            unsafe_count += (not score >= MIN_SAFE_SCORE) & (score != -np.inf)
            weights[a, b] = 0.0 if score < MIN_SAFE_SCORE else approximate_exp(score)
    return weights, shift, unsafe_count == 0


@kernel
def pack_blocks(
    matrix: NDArray, illegal_value: float, transpose: bool, is_tied: bool
) -> tuple[NDArray, ...]:
    """Return the fields of the `BlockSparseMatrix` of `matrix` or of its transpose.

    The result has no pruning.

    Args:
        matrix: (tag_count + 1, tag_count + 1), scores or weights.
        illegal_value: The value of an illegal transition: -inf for scores, 0 for
            weights.
        transpose: Whether to pack the transpose.
        is_tied: Whether to omit the transitions that `tied_terms` represents.
    """
    tag_count = matrix.shape[0] - 1
    strip_count = (tag_count + LANE_COUNT - 1) // LANE_COUNT
    # Each block is aligned to fill exactly one cache line.
    size = strip_count * tag_count * LANE_COUNT
    buffer = np.empty(size + LANE_COUNT)
    offset = -np.int64(buffer.ctypes.data // 8) % LANE_COUNT
    values = buffer[offset : offset + size].reshape((-1, LANE_COUNT))
    rows = np.empty(strip_count * tag_count, np.int64)
    bounds = np.empty(strip_count + 1, np.int64)
    tied_terms = np.empty(tag_count if is_tied else 0)
    for b in range(tied_terms.shape[0]):
        value = matrix[b, 0] if transpose else matrix[0, b]
        term = value / matrix[0, 0] if illegal_value == 0.0 else value - matrix[0, 0]
        tied_terms[b] = term if b else illegal_value
    bounds[0] = block_count = 0
    for strip in range(strip_count):
        for a in range(tag_count):
            first_value = matrix[0, a] if transpose else matrix[a, 0]
            is_row_tied = is_tied and first_value != illegal_value
            has_entry = False
            for lane in range(LANE_COUNT):
                b, value = strip * LANE_COUNT + lane, illegal_value
                if b < tag_count and not (
                    is_row_tied and tied_terms[b] != illegal_value
                ):
                    value = matrix[b, a] if transpose else matrix[a, b]
                values[block_count, lane] = value
                has_entry |= value != illegal_value
            rows[block_count] = a
            block_count += has_entry
        bounds[strip + 1] = block_count
    blocks = values[:block_count], rows[:block_count], bounds
    return (*blocks, tied_terms, np.empty((0, 0)), np.empty(0))
