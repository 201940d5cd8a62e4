"""A differentiable BiLSTM for CPUs. Import this lazily: it loads Numba.

Unlike `nn.LSTM`, it computes no padding, and projects each distinct input only once.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ..jit.alignment import allocate_aligned
from ..runtime import training_kernels
from ..runtime.layers import Linear
from .bfloat16 import pad_rows
from .tensors import gather_rows


class _Packing(NamedTuple):
    """The arguments of the same names in `training_kernels.run_lstm_forward`."""

    projection_rows: NDArray
    step_offsets: NDArray
    successors: NDArray


def run_bilstm_on_cpu(
    lstms: Sequence[nn.Module], vectors: Tensor, rows: NDArray, lengths: NDArray
) -> list[Tensor]:
    """Compute `recurrent.run_bilstm`. Under autocast, products use bfloat16."""
    ends = lengths.cumsum()
    sequence_ids = np.arange(len(lengths)).repeat(lengths)
    items = np.arange(len(rows))
    steps = items - (ends - lengths)[sequence_ids]
    # The item at each position, and the inverse, for the forward direction.
    packed_items = steps.argsort(kind="stable")
    positions = np.empty_like(items)
    positions[packed_items] = items
    successors = np.append(positions[1:], 0)
    successors[ends - 1] = len(items)
    step_offsets, successors = (
        np.append(0, np.bincount(steps).cumsum()),
        successors[packed_items],
    )
    vectors, outputs = pad_rows(vectors), []
    # Reversing each sequence is its own inverse.
    reversed_items = ends[sequence_ids] - 1 - steps
    for lstm, order in zip(lstms, (items, reversed_items), strict=True):
        input_weight, recurrent_weight, input_bias, recurrent_bias = lstm.parameters()
        # Each item sums several projections, which therefore share the bias.
        bias = (input_bias + recurrent_bias) / rows.shape[1]
        projections = nn.functional.linear(vectors, input_weight, bias).float()
        packing = _Packing(rows[order[packed_items]], step_offsets, successors)
        states = _Recurrence.apply(projections, recurrent_weight, packing)
        outputs.append(gather_rows(states, positions[order]))
    return outputs


class _Recurrence(torch.autograd.Function):
    """Maps the projected inputs to the hidden state of each packed position."""

    @staticmethod
    @torch.amp.custom_fwd(device_type="cpu")
    def forward(
        ctx: Any, projections: Tensor, weight: Tensor, packing: _Packing
    ) -> Tensor:
        layer = Linear(weight.numpy(force=True))
        position_count, width = len(packing.successors), layer.input_width
        gates = allocate_aligned(position_count, layer.padded_width, np.float32)
        previous_cells, previous_states, cell_activations = np.zeros(
            (3, position_count + 1, width), np.float32
        )
        states = np.empty((position_count, width), np.float32)
        training_kernels.run_lstm_forward(
            projections.numpy(force=True),
            *packing,
            layer.panels,
            gates,
            previous_cells,
            previous_states,
            cell_activations,
            states,
        )
        ctx.save_for_backward(weight)
        ctx.packing, ctx.projections_shape = packing, projections.shape
        ctx.activations = gates, previous_cells, cell_activations
        ctx.previous_states = torch.from_numpy(previous_states[:-1])
        return torch.from_numpy(states)

    @staticmethod
    @torch.amp.custom_bwd(device_type="cpu")
    def backward(ctx: Any, d_states: Tensor) -> tuple[Tensor, Tensor, None]:
        layer = Linear(ctx.saved_tensors[0].numpy(force=True).T)
        position_count, width = d_states.shape
        d_projections = torch.zeros(ctx.projections_shape, device="cpu")
        d_gates = torch.empty(position_count, 4 * width, device="cpu")
        training_kernels.run_lstm_backward(
            d_projections.numpy(),
            *ctx.packing,
            layer.panels,
            *ctx.activations,
            d_states.contiguous().numpy(),
            d_gates.numpy(),
            np.zeros((position_count + 1, width), np.float32),
            np.zeros((position_count + 1, layer.padded_width), np.float32),
        )
        d_weight = pad_rows(d_gates).T @ pad_rows(ctx.previous_states)
        return d_projections, d_weight, None
