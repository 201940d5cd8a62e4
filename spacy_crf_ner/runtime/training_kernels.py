"""The Numba kernels of training on a CPU. Import this lazily: Numba is slow to load.

The LSTM kernels read *packed* sequences: position `p` is one time step of one sequence,
and the positions of a time step are consecutive. Their per-position matrices have one
extra row, which is the successor of each sequence's last position. Like the other
kernels, they don't check bounds, and write into arrays that the caller allocates.
"""

import numpy as np
from numpy.typing import NDArray

from ..jit.compiler import make_jit_decorator
from ..jit.gemm import multiply_panel
from ..jit.lstm_cell import approximate_tanh

_FASTMATH = {"contract", "nsz"}
kernel = make_jit_decorator(_FASTMATH)
inner_kernel = make_jit_decorator(_FASTMATH, is_inner=True)

_HALF, _ONE = np.float32(0.5), np.float32(1)
# A recomputed response can differ from the forward pass's by its rounding error.
_MAXIMUM_TOLERANCE = np.float32(1e-5)


@inner_kernel
def _add_row(source: NDArray, row: int, target: NDArray, target_row: int) -> None:
    for j in range(min(source.shape[1], target.shape[1])):
        target[target_row, j] += source[row, j]


@kernel
def run_lstm_forward(
    projections: NDArray,
    projection_rows: NDArray,
    step_offsets: NDArray,
    successors: NDArray,
    panels: NDArray,
    gates: NDArray,
    previous_cells: NDArray,
    previous_states: NDArray,
    cell_activations: NDArray,
    states: NDArray,
) -> None:
    """Run an LSTM, and keep the activations that `run_lstm_backward` needs.

    Args:
        projections: (inputs, 4 * width), terms of `W_ih @ x + bias` in torch's order.
        projection_rows: (positions, terms), the rows of `projections` to sum.
        step_offsets: (steps + 1,), the first position of each time step.
        successors: (positions,), the next position of the same sequence.
        panels: `W_hh`, packed as `jit.gemm` describes.
        gates: Receives the gate activations, padded to whole panels.
        previous_cells, previous_states: Zero-initialized. They receive the cell state
            and the hidden state that each position starts from.
        cell_activations: Receives tanh of each position's cell state.
        states: (positions, width), receives the hidden states.
    """
    width = states.shape[1]
    for step in range(step_offsets.shape[0] - 1):
        start, stop = step_offsets[step], step_offsets[step + 1]
        for panel in range(panels.shape[0]):
            multiply_panel(previous_states, panels, gates, start, stop, panel)
        for p in range(start, stop):
            successor = successors[p]
            for term in range(projection_rows.shape[1]):
                _add_row(projections, projection_rows[p, term], gates, p)
            for gate in range(4):
                # sigmoid(x) is (1 + tanh(x / 2)) / 2. Gate 2 is the cell candidate.
                scale, offset = _ONE if gate == 2 else _HALF, gate * width
                for j in range(width):
                    activation = approximate_tanh(scale * gates[p, offset + j])
                    gates[p, offset + j] = scale * activation + (_ONE - scale)
            for j in range(width):
                cell = gates[p, width + j] * previous_cells[p, j]
                cell += gates[p, j] * gates[p, 2 * width + j]
                previous_cells[successor, j] = cell
                cell_activations[p, j] = approximate_tanh(cell)
            for j in range(width):
                state = gates[p, 3 * width + j] * cell_activations[p, j]
                states[p, j] = previous_states[successor, j] = state


@kernel
def run_lstm_backward(
    d_projections: NDArray,
    projection_rows: NDArray,
    step_offsets: NDArray,
    successors: NDArray,
    panels: NDArray,
    gates: NDArray,
    previous_cells: NDArray,
    cell_activations: NDArray,
    d_states: NDArray,
    d_gates: NDArray,
    d_previous_cells: NDArray,
    d_previous_states: NDArray,
) -> None:
    """Backpropagate `d_states` through time, and add the result to `d_projections`.

    The other arguments are those of `run_lstm_forward`, except:

    Args:
        panels: The transpose of `W_hh`, packed.
        d_gates: (positions, 4 * width), receives the preactivations' gradient.
        d_previous_cells, d_previous_states: Scratch buffers whose extra row is zero.
            The second is padded to whole panels.
    """
    width = d_states.shape[1]
    for step in range(step_offsets.shape[0] - 2, -1, -1):
        start, stop = step_offsets[step], step_offsets[step + 1]
        for p in range(start, stop):
            successor = successors[p]
            # Short loops over few arrays pass LLVM's aliasing checks, and vectorize.
            for j in range(width):
                d_state = d_states[p, j] + d_previous_states[successor, j]
                output, activation = gates[p, 3 * width + j], cell_activations[p, j]
                d_gates[p, 3 * width + j] = (
                    d_state * activation * output * (_ONE - output)
                )
                d_previous_cells[p, j] = d_previous_cells[successor, j] + (
                    d_state * output * (_ONE - activation * activation)
                )
            for j in range(width):
                input_gate, candidate = gates[p, j], gates[p, 2 * width + j]
                d_update = d_previous_cells[p, j] * input_gate
                d_gates[p, j] = d_update * candidate * (_ONE - input_gate)
                d_gates[p, 2 * width + j] = d_update * (_ONE - candidate * candidate)
            for j in range(width):
                forget_gate = gates[p, width + j]
                d_previous_cells[p, j] = d_cell = d_previous_cells[p, j] * forget_gate
                d_gates[p, width + j] = (
                    d_cell * previous_cells[p, j] * (_ONE - forget_gate)
                )
            for term in range(projection_rows.shape[1]):
                _add_row(d_gates, p, d_projections, projection_rows[p, term])
        for panel in range(panels.shape[0] if step else 0):
            multiply_panel(d_gates, panels, d_previous_states, start, stop, panel)


@kernel
def backpropagate_character_cnn(
    responses: NDArray,
    character_ids: NDArray,
    lengths: NDArray,
    maxima: NDArray,
    d_maxima: NDArray,
    d_trigram: NDArray,
    d_responses: NDArray,
) -> None:
    """Add the gradient of `kernels.apply_character_cnn` to `d_responses`.

    Args:
        maxima: (word_count, filter_count), the output of the forward pass.
        d_maxima: Its gradient, which is overwritten. Of several equal trigrams, only
            the first receives it.
        d_trigram: (filter_count,), a scratch buffer.
    """
    start = 1
    for word in range(lengths.shape[0]):
        for i in range(start, start + lengths[word]):
            a, b, c = character_ids[i - 1], character_ids[i], character_ids[i + 1]
            for j in range(maxima.shape[1]):
                response = responses[a, 0, j] + responses[b, 1, j] + responses[c, 2, j]
                is_maximum = response >= maxima[word, j] - _MAXIMUM_TOLERANCE
                d_trigram[j] = gradient = d_maxima[word, j] * np.float32(is_maximum)
                d_maxima[word, j] -= gradient
            for offset in range(3):
                character = character_ids[i - 1 + offset]
                for j in range(maxima.shape[1]):
                    d_responses[character, offset, j] += d_trigram[j]
        start += lengths[word] + 1
