"""Inference-only linear and BiLSTM layers. Import this lazily: it loads Numba."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from ..jit.alignment import allocate_aligned
from ..jit.gemm import HAS_INT16_MULTIPLY_ADD, MAX_QUANTIZED_INPUT, PANEL_WIDTH
from ..jit.lstm_cell import CELLS_PER_PANEL, SCHEDULE_WIDTH
from . import kernels

StateArrays = Mapping[str, NDArray]

_MAX_QUANTIZED_WEIGHT = 32_000
_IDENTITY_ORDER = np.arange(kernels.BLOCK_SIZE)
# The multipliers of torch's input gate, forget gate, cell candidate and output gate.
# The kernel computes each sigmoid from tanh(x / 2).
_GATE_MULTIPLIERS = np.array([0.5, 0.5, 1.0, 0.5])


def _quantize_weights(weights: NDArray) -> tuple[NDArray, NDArray]:
    """Quantize `weights`, of shape (inputs, columns), to int16 with a scale per column.

    Returns:
        The int16 pairs of consecutive rows, each viewed as one float32, and the scales.
    """
    weights = np.pad(weights, [(0, len(weights) % 2), (0, 0)])
    # This bound on a column's L1 norm keeps the int32 accumulators from overflowing.
    max_norm = 2**31 // MAX_QUANTIZED_INPUT - len(weights)
    magnitudes = np.abs(weights)
    scales = 1e-20 + np.maximum(
        magnitudes.sum(0) / max_norm, magnitudes.max(0) / _MAX_QUANTIZED_WEIGHT
    )
    quantized = np.rint(weights / scales).astype(np.int16)
    pairs = np.stack([quantized[::2], quantized[1::2]], axis=2)
    return pairs.view(np.float32)[:, :, 0], scales


class Linear:
    """The forward pass of `torch.nn.Linear`, on weights packed for `jit.gemm`.

    Args:
        weight: (outputs, inputs).
        bias: (outputs,), or a scalar.
        allow_quantization: Whether to use int16 on processors where that is faster.
            Results then change by about 0.001.

    Attributes:
        columns: The width of the result: `outputs`, padded with zeros to whole panels.
    """

    def __init__(
        self,
        weight: NDArray,
        bias: NDArray | float = 0.0,
        allow_quantization: bool = False,
    ) -> None:
        self.output_width, self.input_width = weight.shape
        self.padded_width = -(-self.output_width // PANEL_WIDTH) * PANEL_WIDTH
        self.is_quantized = allow_quantization and HAS_INT16_MULTIPLY_ADD
        # The rows are the weights, the bias and the quantization scales.
        matrix = np.zeros((self.input_width + 2, self.padded_width), np.float32)
        matrix[:-2, : self.output_width], matrix[-2, : self.output_width] = (
            weight.T,
            bias,
        )
        if self.is_quantized:
            pairs, scales = _quantize_weights(matrix[:-2])
            matrix = np.vstack([pairs, matrix[-2], scales])
        self.panels = allocate_aligned(
            self.padded_width // PANEL_WIDTH, len(matrix) * PANEL_WIDTH, np.float32
        )
        panel_major = matrix.reshape(len(matrix), -1, PANEL_WIDTH).swapaxes(0, 1)
        self.panels[:] = panel_major.reshape(self.panels.shape)
        # A quantized row is padded to an even width, and ends with an int32 multiplier.
        self._quantized_width = self.input_width + self.input_width % 2 + 2

    def __call__(self, inputs: NDArray, out: NDArray | None = None) -> NDArray:
        """Compute `inputs @ weight.T + bias`.

        Args:
            inputs: (row_count, self.input_width) floats, or the hidden states of a
                `BiLSTM` with the same `allow_quantization`.
            out: (row_count, self.padded_width), float32. Allocated if omitted.

        Returns:
            `out`.

        Raises:
            ValueError: If `inputs` or `out` has the wrong shape.
        """
        if out is None:
            out = np.empty((len(inputs), self.padded_width), np.float32)
        is_input_quantized = inputs.dtype == np.int16
        width = self._quantized_width if is_input_quantized else self.input_width
        # Validate the shapes here, because the Numba kernels do no bounds checking.
        if inputs.shape != (len(out), width) or out.shape[1] != self.padded_width:
            raise ValueError(
                f"inputs of shape {inputs.shape} and out of shape {out.shape} "
                f"don't fit a layer with {width} inputs and {self.padded_width} columns"
            )
        if not is_input_quantized:
            inputs = np.ascontiguousarray(inputs, np.float32)
            if self.is_quantized:
                quantized = np.zeros((len(inputs), self._quantized_width), np.int16)
                kernels.quantize_rows(inputs, quantized)
                inputs = quantized
        kernels.multiply_matrices(inputs, self.panels, out)
        return out


def _interleave_gates(parameter: NDArray, padded_size: int) -> NDArray:
    """Reorder the rows of a torch LSTM parameter so that each panel has all four gates.

    Args:
        parameter: (4 * hidden_size, ...), a weight or a bias.
        padded_size: `hidden_size`, rounded up to a multiple of `CELLS_PER_PANEL`.

    Returns:
        A matrix with `4 * padded_size` rows, scaled by `_GATE_MULTIPLIERS`.
    """
    hidden_size = len(parameter) // 4
    gates = parameter.reshape(4, hidden_size, -1) * _GATE_MULTIPLIERS[:, None, None]
    gates = np.pad(gates, [(0, 0), (0, padded_size - hidden_size), (0, 0)])
    gates = gates.reshape(4, padded_size // CELLS_PER_PANEL, -1)
    return gates.swapaxes(0, 1).reshape(4 * padded_size, -1)


class BiLSTM:
    """The forward pass of two single-layer `torch.nn.LSTM`s in opposite directions.

    Args:
        arrays: A state dict that has the parameters of both LSTMs.
        forward_prefix, backward_prefix: The name of each LSTM in `arrays`.
        allow_quantization: As for `Linear`.

    Attributes:
        input: The input projection `W_ih @ x + bias` of both directions. It depends on
            no context, so the caller applies it and can cache the results.
        middle: The column of the hidden states at which the backward direction starts.
    """

    def __init__(
        self,
        arrays: StateArrays,
        forward_prefix: str,
        backward_prefix: str,
        allow_quantization: bool = False,
    ) -> None:
        def get_parameters(name: str) -> list[NDArray]:
            prefixes = forward_prefix, backward_prefix
            return [arrays[f"{prefix}.{name}_l0"] for prefix in prefixes]

        def stack_directions(parameters: list[NDArray]) -> NDArray:
            return np.vstack([_interleave_gates(p, padded_size) for p in parameters])

        recurrent_weights = get_parameters("weight_hh")
        self.forward_size, backward_size = (
            weight.shape[1] for weight in recurrent_weights
        )
        # Both directions are padded with unused cells to the same number of panels.
        panel_count = -(-max(self.forward_size, backward_size) // CELLS_PER_PANEL)
        padded_size = panel_count * CELLS_PER_PANEL
        self._padding_columns = np.r_[
            self.forward_size : padded_size,
            padded_size + backward_size : 2 * padded_size,
        ]
        weight, input_bias, recurrent_bias = (
            stack_directions(get_parameters(name))
            for name in ("weight_ih", "bias_ih", "bias_hh")
        )
        bias = (input_bias + recurrent_bias)[:, 0]
        self.input_projection = Linear(weight, bias, allow_quantization)
        recurrent_weights = [
            np.pad(weight, [(0, 0), (0, padded_size - weight.shape[1])])
            for weight in recurrent_weights
        ]
        self._recurrent = Linear(
            stack_directions(recurrent_weights), 0.0, allow_quantization
        )
        if self._recurrent.is_quantized:
            # All hidden states use the multiplier `MAX_QUANTIZED_INPUT`, so fold it
            # into the quantization scales.
            self._recurrent.panels[:, -PANEL_WIDTH:] /= MAX_QUANTIZED_INPUT

    def __call__(
        self,
        projections: NDArray,
        input_ids: NDArray,
        offsets: NDArray,
        features: tuple[NDArray, NDArray] | None = None,
    ) -> NDArray:
        """Compute the hidden states of unpadded sequences.

        Args:
            projections: (input_count, padded_width), results of `input_projection`.
            input_ids: (position_count,), the row of `projections` at each position.
            offsets: (sequence_count + 1,), the start of each sequence, then the total.
            features: A second pair of projections and IDs, to add to the first.

        Returns:
            One row for each position, with the forward and then the backward state, as
            `Linear` takes it: float32, or int16 if the layer is quantized.
        """
        features = features or (
            np.zeros((1, projections.shape[1]), np.float32),
            np.zeros_like(input_ids),
        )
        width = 2 * self._recurrent.input_width
        if self._recurrent.is_quantized:
            hidden_states = np.empty((len(input_ids), width + 2), np.int16)
            hidden_states.view(np.int32)[:, -1] = MAX_QUANTIZED_INPUT
        else:
            hidden_states = np.empty((len(input_ids), width), np.float32)
        # Sorting by length keeps the tiles of a block full until its last time step.
        has_several_blocks = len(offsets) - 1 > kernels.BLOCK_SIZE
        order = np.diff(offsets).argsort() if has_several_blocks else _IDENTITY_ORDER
        kernels.run_bilstm(
            projections,
            input_ids,
            *features,
            offsets,
            order,
            self._recurrent.panels,
            np.empty((kernels.BLOCK_SIZE, SCHEDULE_WIDTH), np.int64),
            np.empty((kernels.BLOCK_SIZE, width), np.float32),
            hidden_states,
        )
        if len(self._padding_columns):
            unpadded = np.delete(hidden_states, self._padding_columns, axis=1)
            return np.ascontiguousarray(unpadded)
        return hidden_states
