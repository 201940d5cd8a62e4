"""The runtime's Numba kernels. Import this lazily: Numba is slow to load.

The kernels don't check bounds. They write into arrays that the caller allocates,
because Numba is slow to compile allocation.
"""

import numpy as np
from numpy.typing import NDArray

from ..jit.compiler import make_jit_decorator
from ..jit.gemm import MAX_QUANTIZED_INPUT, multiply_panel
from ..jit.lstm_cell import (
    CELLS_PER_PANEL,
    FEATURE_ID,
    INPUT_ID,
    NEXT_INPUT_ID,
    POSITION,
    PREVIOUS_POSITION,
    SEQUENCE,
    update_panel_states,
)

# Full fastmath would replace division by a reciprocal estimate and a Newton step, which
# is slower.
kernel = make_jit_decorator(fastmath={"contract", "reassoc", "nnan", "ninf", "nsz"})

# The number of input rows that stay in the CPU cache while all panels are applied.
BLOCK_SIZE = 48
# The Fibonacci hashing multiplier. Most keys are already hashes, but spaCy's symbols
# are small integers.
HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


@kernel
def multiply_matrices(inputs: NDArray, panels: NDArray, out: NDArray) -> None:
    """Compute `out[:] = inputs @ weights + bias` as a cache-blocked GEMM.

    Args:
        inputs: (row_count, input_width), float32, or int16 from `quantize_rows`.
        panels: The packed weights and bias, as `jit.gemm` describes them.
        out: (row_count, panel_count * PANEL_WIDTH).
    """
    start, row_count = 0, inputs.shape[0]
    while start < row_count:
        stop = start + BLOCK_SIZE if start + BLOCK_SIZE < row_count else row_count
        for panel in range(panels.shape[0]):
            multiply_panel(inputs, panels, out, start, stop, panel)
        start = stop


@kernel
def quantize_rows(inputs: NDArray, quantized: NDArray) -> None:
    """Quantize each row of `inputs` to int16, with an integer multiplier of its own.

    Args:
        inputs: (row_count, input_width), float32.
        quantized: The zero-initialized output. Its last two columns, read as one
            int32, receive the multiplier.
    """
    for row in range(inputs.shape[0]):
        max_magnitude = np.float32(1)
        for column in range(inputs.shape[1]):
            magnitude = abs(inputs[row, column])
            max_magnitude = magnitude if magnitude > max_magnitude else max_magnitude
        multiplier = np.floor(np.float32(MAX_QUANTIZED_INPUT) / max_magnitude)
        for column in range(inputs.shape[1]):
            quantized[row, column] = np.int32(np.rint(multiplier * inputs[row, column]))
        quantized[row, quantized.shape[1] - 2] = np.int32(multiplier)


@kernel
def intern_keys(
    keys: NDArray, slots: NDArray, interned: NDArray, count: int, ids: NDArray
) -> int:
    """Intern `keys` in a hash table with open addressing and linear probing.

    Args:
        keys: (key_count,), uint64.
        slots: The hash table, whose size is a power of two: an ID plus 1, or 0 if free.
        interned: The key of each ID. New keys are appended after the first `count`.
        count: The number of keys interned so far.
        ids: (key_count,), receives the ID of each key.

    Returns:
        The new number of interned keys.
    """
    slot_mask = np.uint64(slots.shape[0] - 1)
    for index in range(keys.shape[0]):
        slot = (keys[index] * HASH_MULTIPLIER >> np.uint64(32)) & slot_mask
        while slots[slot] and interned[slots[slot] - 1] != keys[index]:
            slot = (slot + np.uint64(1)) & slot_mask
        if not slots[slot]:
            interned[count] = keys[index]
            count += 1
            slots[slot] = count
        ids[index] = slots[slot] - 1
    return count


@kernel
def apply_character_cnn(
    responses: NDArray, character_ids: NDArray, lengths: NDArray, out: NDArray
) -> None:
    """Apply a character convolution of width 3, and max-pool it over each word.

    Args:
        responses: (alphabet_size, 3, filter_count), the precomputed contribution of
            each character at each position of the window.
        character_ids: The words' characters, concatenated, with one boundary character
            between words and at both ends.
        lengths: (word_count,), the number of characters in each word.
        out: (word_count, filter_count). Its initial values take part in the maximum.
    """
    start = 1
    for word in range(lengths.shape[0]):
        for i in range(start, start + lengths[word]):
            a, b, c = character_ids[i - 1], character_ids[i], character_ids[i + 1]
            for j in range(out.shape[1]):
                response = responses[a, 0, j] + responses[b, 1, j] + responses[c, 2, j]
                out[word, j] = response if response > out[word, j] else out[word, j]
        start += lengths[word] + 1


@kernel
def run_bilstm(
    projections: NDArray,
    input_ids: NDArray,
    feature_projections: NDArray,
    feature_ids: NDArray,
    offsets: NDArray,
    order: NDArray,
    panels: NDArray,
    schedule: NDArray,
    cell_states: NDArray,
    hidden_states: NDArray,
) -> None:
    """Run a bidirectional LSTM over unpadded sequences, `BLOCK_SIZE` at a time.

    Args:
        projections: (input_count, 8 * hidden_size), precomputed `W_ih @ x + bias` for
            both directions, indexed by `input_ids`.
        input_ids: (position_count,).
        feature_projections, feature_ids: A second such term, added to the first.
        offsets: (sequence_count + 1,), the start of each sequence, then the total.
        order: The order in which to process the sequences.
        panels: The packed recurrent weights: forward direction, then backward.
        schedule: (BLOCK_SIZE, SCHEDULE_WIDTH), a scratch buffer.
        cell_states: (BLOCK_SIZE, 2 * hidden_size), a scratch buffer.
        hidden_states: The output, with one row for each position.
    """
    panels_per_direction = panels.shape[0] // 2
    block_start, sequence_count = 0, offsets.shape[0] - 1
    while block_start < sequence_count:
        remaining_count = sequence_count - block_start
        block_size = BLOCK_SIZE if remaining_count > BLOCK_SIZE else remaining_count
        for slot in range(block_size):
            for cell in range(cell_states.shape[1]):
                cell_states[slot, cell] = 0
        for direction in range(2):
            stride, first_panel = 1 - 2 * direction, direction * panels_per_direction
            step, active_count = 0, 1
            while active_count:
                active_count = 0
                for slot in range(block_size):
                    sequence = order[block_start + slot]
                    start, end = offsets[sequence], offsets[sequence + 1]
                    if start + step < end:
                        position = end - 1 - step if direction else start + step
                        next_position = position + stride * (start + step + 1 < end)
                        schedule[active_count, SEQUENCE] = slot
                        schedule[active_count, POSITION] = position
                        schedule[active_count, PREVIOUS_POSITION] = position - stride
                        schedule[active_count, INPUT_ID] = input_ids[position]
                        schedule[active_count, NEXT_INPUT_ID] = input_ids[next_position]
                        schedule[active_count, FEATURE_ID] = feature_ids[position]
                        active_count += 1
                for panel in range(first_panel, first_panel + panels_per_direction):
                    update_panel_states(
                        projections,
                        feature_projections,
                        panels,
                        schedule,
                        cell_states,
                        hidden_states,
                        active_count,
                        first_panel * CELLS_PER_PANEL,
                        step,
                        panel,
                    )
                step += 1
        block_start += BLOCK_SIZE


@kernel
def match_gazetteer(
    word_ids: NDArray,
    offsets: NDArray,
    hashes: NDArray,
    lengths: NDArray,
    powers: NDArray,
    keys: NDArray,
    entry_types: NDArray,
    bloom_filter: NDArray,
    bloom_shift: np.uint64,
    max_length: int,
    match_features: NDArray,
) -> None:
    """Find the leftmost longest gazetteer matches with a polynomial rolling hash.

    Args:
        word_ids: (word_count,), each word's index into `hashes` and `lengths`.
        offsets: (doc_count + 1,), the first word of each Doc, then the total.
        hashes, lengths: The hash and character count of each distinct word.
        powers: The powers of the hash's base.
        keys: The sorted hashes of the gazetteer's entries.
        entry_types: For each key, the index of the set of labels that list it.
        bloom_filter: Packed bits. Bit `key >> bloom_shift` is set for each key.
        max_length: The character count of the longest entry.
        match_features: (word_count,). A matched word receives `1 + 4 * entry_type +
            position`, where `position` is 0 for a single word, and otherwise 1, 2 or 3
            for the first, a middle or the last word.
    """
    for doc in range(offsets.shape[0] - 1):
        start = offsets[doc]
        while start < offsets[doc + 1]:
            key, length, last, entry_type = np.uint64(0), 0, start, -1
            for word in range(start, offsets[doc + 1]):
                key += powers[length] * hashes[word_ids[word]]
                # An empty word counts as one character, to bound the loop.
                length += max(lengths[word_ids[word]], 1)
                if length > max_length:
                    break
                bit = np.int64(key >> bloom_shift)
                if bloom_filter[bit >> 3] >> (bit & 7) & 1:
                    index = np.searchsorted(keys, key)
                    if index < keys.shape[0] and keys[index] == key:
                        last, entry_type = word, entry_types[index]
            if entry_type >= 0:
                for word in range(start, last + 1):
                    position = 1 + (word > start) + (word == last)
                    position = 0 if last == start else position
                    match_features[word] = 1 + 4 * entry_type + position
            start = last + 1
