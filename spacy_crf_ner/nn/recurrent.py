"""Runs recurrent layers over concatenated sequences."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray
from torch import Tensor, nn

from .tensors import gather_rows

# Like `nn.LSTM`: takes (steps, sequences, width), and returns the hidden states first.
type RecurrentLayer = Callable[[Tensor], tuple]


def run_bilstm(
    lstms: Sequence[nn.Module], vectors: Tensor, rows: NDArray, lengths: NDArray
) -> list[Tensor]:
    """Run a forward and a backward LSTM over inputs that are sums of shared vectors.

    Args:
        lstms: The two single-layer LSTMs.
        vectors: (vector_count, width).
        rows: (items, terms). An item's input is the sum of these rows of `vectors`.
        lengths: (sequences,), the lengths of the concatenated, non-empty sequences.

    Returns:
        The forward and the backward hidden states, each with one row per item.
    """
    if vectors.is_cpu:
        from .cpu_lstm import run_bilstm_on_cpu

        return run_bilstm_on_cpu(lstms, vectors, rows, lengths)
    inputs = gather_rows(vectors, rows).sum(1)
    return run_bidirectional(lstms[0], lstms[1], inputs, lengths)


def run_bidirectional(
    forward_layer: RecurrentLayer,
    backward_layer: RecurrentLayer,
    inputs: Tensor,
    lengths: NDArray,
) -> list[Tensor]:
    """Run one layer left to right and another right to left over each sequence.

    A bidirectional `nn.LSTM` needs packed input to skip the padding, which is several
    times slower on a CPU.

    Args:
        forward_layer: The left-to-right layer.
        backward_layer: The right-to-left layer.
        inputs: (items, width), the concatenated sequences.
        lengths: (sequences,), the length of each sequence.

    Returns:
        The forward and the backward hidden states, each with one row per item.
    """
    # Padding repeats the last item in each direction, and its outputs are discarded.
    steps = np.minimum(np.arange(lengths.max())[:, None], lengths - 1)
    ends = lengths.cumsum()
    starts = ends - lengths
    sequence_ids = np.arange(len(lengths)).repeat(lengths)
    items = np.arange(len(sequence_ids))
    return [
        gather_rows(
            layer(gather_rows(inputs, padded_items))[0].flatten(0, 1),
            item_steps * len(lengths) + sequence_ids,
        )
        for layer, padded_items, item_steps in (
            (forward_layer, starts + steps, items - starts[sequence_ids]),
            (backward_layer, ends - 1 - steps, ends[sequence_ids] - 1 - items),
        )
    ]
