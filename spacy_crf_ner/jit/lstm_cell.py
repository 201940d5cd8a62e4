"""One time step of an LSTM, fused with the micro-kernel of its recurrent product.

A panel holds all four gates of `CELLS_PER_PANEL` cells, so the activations are computed
while the accumulators are still in registers.
"""

from functools import partial
from typing import Any

from llvmlite import ir

from .gemm import (
    FLOAT_VECTOR,
    MAX_QUANTIZED_INPUT,
    PANEL_WIDTH,
    emit_depth,
    emit_tile_loops,
    emit_tile_product,
    is_quantized,
)
from .numba_internals import array_intrinsic, float_intrinsic
from .simd import (
    FLOAT,
    INDEX,
    INT32,
    emit_element_pointer,
    emit_item_pointer,
    emit_load,
    emit_multiply_add,
    emit_prefetch,
)

CELLS_PER_PANEL = PANEL_WIDTH // 4
# The columns of `schedule`, which has a row for each sequence that is still active.
# SEQUENCE indexes `cell_states`, the POSITION columns index `hidden_states`, the INPUT
# columns index `projections`, and FEATURE_ID indexes `feature_projections`.
SCHEDULE_WIDTH = 6
SEQUENCE, PREVIOUS_POSITION, POSITION, INPUT_ID, NEXT_INPUT_ID, FEATURE_ID = range(
    SCHEDULE_WIDTH
)

_CELL_VECTOR = ir.VectorType(FLOAT, CELLS_PER_PANEL)
# The [9/8] Padé approximant of tanh: coefficients in x squared, highest degree first.
_TANH_NUMERATOR = 1, 990, 135135, 4729725, 34459425
_TANH_DENOMINATOR = 45, 13860, 945945, 16216200, 34459425
# The argument at which the approximant reaches 1.
_TANH_SATURATION = 6.297


def _emit_tanh(builder: Any, x: Any) -> Any:
    """Emit tanh of the scalar or vector `x`, with an absolute error below 1e-5."""

    def emit_polynomial(coefficients: tuple[int, ...]) -> Any:
        value, *constants = map(x.type, coefficients)
        for constant in constants:
            value = emit_multiply_add(builder, constant, value, square)
        return value

    for comparison, bound in (">", _TANH_SATURATION), ("<", -_TANH_SATURATION):
        limit = x.type(bound)
        x = builder.select(builder.fcmp_ordered(comparison, x, limit), limit, x)
    square = builder.fmul(x, x)
    numerator = builder.fmul(x, emit_polynomial(_TANH_NUMERATOR))
    return builder.fdiv(numerator, emit_polynomial(_TANH_DENOMINATOR))


approximate_tanh = float_intrinsic(_emit_tanh)


def _emit_cell_update(builder: Any, preactivations: Any, cell_pointer: Any) -> Any:
    """Emit the update of the cell state at `cell_pointer`; return the hidden state.

    sigmoid(x) is (1 + tanh(x / 2)) / 2. The weights of the three sigmoid gates are
    halved when they are packed, so that one tanh serves all of `preactivations`.
    """
    activations = _emit_tanh(builder, preactivations)
    indices_type = ir.VectorType(INT32, CELLS_PER_PANEL)
    input_gate, forget_gate, cell_candidate, output_gate = (
        builder.shuffle_vector(
            activations, activations, indices_type([*range(n, n + CELLS_PER_PANEL)])
        )
        for n in range(0, PANEL_WIDTH, CELLS_PER_PANEL)
    )
    half = _CELL_VECTOR([0.5] * CELLS_PER_PANEL)
    emit_sigmoid = partial(emit_multiply_add, builder, half, half)
    cell_state = builder.load(cell_pointer, align=4)
    cell_state = builder.fmul(emit_sigmoid(forget_gate), cell_state)
    cell_state = emit_multiply_add(
        builder, cell_state, emit_sigmoid(input_gate), cell_candidate
    )
    builder.store(cell_state, cell_pointer, align=4)
    return builder.fmul(emit_sigmoid(output_gate), _emit_tanh(builder, cell_state))


def _emit_quantization(builder: Any, hidden_state: Any) -> Any:
    """Emit `round(hidden_state * MAX_QUANTIZED_INPUT)` as int16."""
    # Adding 1.5 * 2**23 leaves the nearest integer in the low bits of a float32.
    multiplier, rounding_bias = (
        _CELL_VECTOR([value] * CELLS_PER_PANEL)
        for value in (MAX_QUANTIZED_INPUT, 1.5 * 2**23)
    )
    int32_vector, int16_vector = (
        ir.VectorType(ir.IntType(bits), CELLS_PER_PANEL) for bits in (32, 16)
    )
    biased = emit_multiply_add(builder, rounding_bias, hidden_state, multiplier)
    return builder.trunc(builder.bitcast(biased, int32_vector), int16_vector)


@array_intrinsic
def update_panel_states(
    builder: Any,
    projections: Any,
    feature_projections: Any,
    panels: Any,
    schedule: Any,
    cell_states: Any,
    hidden_states: Any,
    active_count: Any,
    first_column: Any,
    step: Any,
    panel: Any,
) -> None:
    """Advance the cells of `panel` by one time step, for `schedule[:active_count]`.

    Args:
        projections, feature_projections: Precomputed `W_ih @ x + bias` terms, in the
            gate order of `panels`. The schedule selects one row of each to add.
        panels: The packed recurrent weights, as `gemm` describes them.
        first_column: The column of `hidden_states` at which this direction starts.
        step: The time step. Step 0 has no previous state, and skips the product.
    """
    is_first_step = builder.icmp_signed("==", step, INDEX(0))
    depth = builder.select(is_first_step, INDEX(0), emit_depth(builder, panels))

    def read_schedule(row: Any, column: int) -> Any:
        return emit_load(builder, schedule, row, INDEX, INDEX(column))

    def emit_panel_pointer(matrix: Any, row: Any, column: int, item_type: Any) -> Any:
        matrix_row = read_schedule(row, column)
        return emit_item_pointer(builder, matrix, matrix_row, item_type, panel)

    def load_projection(matrix: Any, row: Any, column: int) -> Any:
        pointer = emit_panel_pointer(matrix, row, column, FLOAT_VECTOR)
        return builder.load(pointer, align=4)

    def emit_tile(rows: list) -> None:
        # The projections of most words are in main memory, not in the CPU cache.
        for row in rows:
            pointer = emit_panel_pointer(projections, row, NEXT_INPUT_ID, FLOAT_VECTOR)
            emit_prefetch(builder, pointer, 4 * PANEL_WIDTH)
        previous_states = [
            emit_element_pointer(builder, hidden_states, position, first_column)
            for position in (read_schedule(row, PREVIOUS_POSITION) for row in rows)
        ]
        products = emit_tile_product(builder, previous_states, panels, panel, depth)
        for row, product in zip(rows, products, strict=True):
            projection = builder.fadd(
                load_projection(projections, row, INPUT_ID),
                load_projection(feature_projections, row, FEATURE_ID),
            )
            cell = emit_panel_pointer(cell_states, row, SEQUENCE, _CELL_VECTOR)
            state = _emit_cell_update(builder, builder.fadd(product, projection), cell)
            if is_quantized(hidden_states.data):
                state = _emit_quantization(builder, state)
            target = emit_panel_pointer(hidden_states, row, POSITION, state.type)
            builder.store(state, target, align=2)

    emit_tile_loops(builder, INDEX(0), active_count, emit_tile)
