"""The Numba kernels of the word tables. Import this lazily: Numba is slow to load.

A text is an array of code points, and `offsets`, of shape (texts + 1,), has the start
of each text, then the total. A key is a text's 64-bit hash, shifted by `key_shift`.
"""

import numpy as np
from numpy.typing import NDArray

from ..jit.compiler import make_jit_decorator
from .kernels import HASH_MULTIPLIER, kernel
from .piece_index import MAX_PIECE_LENGTH

_inner_kernel = make_jit_decorator(fastmath=False, is_inner=True)

_FNV_OFFSET, _FNV_PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)
# The segmentation cost of a character that is no piece. It exceeds every piece's cost.
_UNKNOWN_COST = 30.0


@_inner_kernel
def _extend_hash(state: np.uint64, code_point: int) -> tuple[np.uint64, np.uint64]:
    """Return the next FNV-1a state, and the hash of the text that ends here."""
    state = (state ^ np.uint64(code_point)) * _FNV_PRIME
    return state, (state ^ (state >> np.uint64(29))) * HASH_MULTIPLIER


@kernel
def hash_texts(
    code_points: NDArray, offsets: NDArray, key_shift: int, keys: NDArray
) -> None:
    """Write the key of each non-empty text to `keys`."""
    for text in range(keys.shape[0]):
        state = _FNV_OFFSET
        for position in range(offsets[text], offsets[text + 1]):
            state, text_hash = _extend_hash(state, code_points[position])
            keys[text] = text_hash >> np.uint64(key_shift)


@kernel
def hash_substrings(
    code_points: NDArray,
    offsets: NDArray,
    key_shift: int,
    bloom_filter: NDArray,
    keys: NDArray,
    lengths: NDArray,
    bounds: NDArray,
) -> None:
    """List the substrings that may be pieces, by start and then by length.

    Args:
        bloom_filter: Has the bit `key % (8 * len(bloom_filter))` of each piece's key.
            Unlike the hash table, it fits in the CPU cache.
        keys, lengths: (characters * MAX_PIECE_LENGTH,), receive the candidates.
        bounds: (characters + 1,), initially 0. The candidates that start at character
            `i` are `bounds[i] : bounds[i + 1]`.
    """
    count = 0
    for text in range(offsets.shape[0] - 1):
        text_end = offsets[text + 1]
        for start in range(offsets[text], text_end):
            state, end = _FNV_OFFSET, start
            while end < text_end and end - start < MAX_PIECE_LENGTH:
                state, text_hash = _extend_hash(state, code_points[end])
                end += 1
                key = text_hash >> np.uint64(key_shift)
                # The stores are unconditional, because a branch would be unpredictable.
                keys[count], lengths[count] = key, end - start
                bit = np.int64(key) & (8 * bloom_filter.shape[0] - 1)
                count += bloom_filter[bit >> 3] >> (bit & 7) & 1
            bounds[start + 1] = count


@kernel
def find_rows(slots: NDArray, row_keys: NDArray, keys: NDArray, rows: NDArray) -> None:
    """Write the row of each key to `rows`, or -1 if `row_keys` lacks it.

    Args:
        slots: The hash table that `kernels.intern_keys` built from `row_keys`.
    """
    slot_mask = np.uint64(slots.shape[0] - 1)
    for index in range(keys.shape[0]):
        slot = (keys[index] * HASH_MULTIPLIER >> np.uint64(32)) & slot_mask
        while slots[slot] and row_keys[slots[slot] - 1] != keys[index]:
            slot = (slot + np.uint64(1)) & slot_mask
        rows[index] = slots[slot] - 1


@kernel
def select_pieces(
    offsets: NDArray,
    bounds: NDArray,
    candidate_rows: NDArray,
    candidate_lengths: NDArray,
    piece_costs: NDArray,
    is_greedy: bool,
    path_costs: NDArray,
    rows: NDArray,
    lengths: NDArray,
) -> None:
    """Split each text into pieces, given its candidates from `hash_substrings`.

    Args:
        piece_costs: (pieces,). The rows after these are whole words, not pieces.
        is_greedy: Whether to take the longest piece from the left. Otherwise the
            Viterbi algorithm minimizes the total cost.
        path_costs: (characters + 1,), scratch space.
        rows: (characters,), receives each piece's row at its first character, or -1
            for an unknown character.
        lengths: (characters,), receives each piece's length at its first character,
            and 0 at its other characters.
    """
    for text in range(offsets.shape[0] - 1):
        start = text_end = offsets[text + 1]
        path_costs[text_end] = 0
        while start > offsets[text]:
            start -= 1
            best_cost = path_costs[start + 1] + _UNKNOWN_COST
            best_row, best_length = -1, 1
            for candidate in range(bounds[start], bounds[start + 1]):
                row, length = candidate_rows[candidate], candidate_lengths[candidate]
                if 0 <= row < piece_costs.shape[0]:
                    cost = path_costs[start + length] + piece_costs[row]
                    if is_greedy or cost < best_cost:
                        best_cost, best_row, best_length = cost, row, length
            path_costs[start] = best_cost
            rows[start], lengths[start] = best_row, best_length
        while start < text_end:
            for position in range(start + 1, start + lengths[start]):
                lengths[position] = 0
            start += lengths[start]


@kernel
def add_embeddings(
    codes: NDArray,
    codebooks: NDArray,
    columns: tuple[int, ...],
    weights: NDArray,
    targets: NDArray,
    sums: NDArray,
) -> None:
    """Add each weighted, product-quantized embedding to its target's row of `sums`.

    Args:
        codes: (terms, subvector_count).
        codebooks: (subvector_count, 256, subvector_width).
        columns: Has the length `subvector_width`. A tuple's length is a compile-time
            constant, so the innermost loop is unrolled.
        weights, targets: (terms,).
        sums: (sum_count, subvector_count, subvector_width).
    """
    for term in range(codes.shape[0]):
        target, weight = np.uint64(targets[term]), np.float32(weights[term])
        for part in range(codes.shape[1]):
            code = codes[term, part]
            for column in range(len(columns)):
                sums[target, part, column] += weight * codebooks[part, code, column]
