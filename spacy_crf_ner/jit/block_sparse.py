"""Products of a vector and a block-sparse matrix: one time step of a CRF recursion.

They are explicit SIMD code, because with so few tags the setup of LLVM's
auto-vectorized loops costs more than their body, and they are slow to compile.

The matrix is split into strips of `LANE_COUNT` columns, and a block is one row of one
strip. Strip `n` stores the blocks `values[bounds[n]:bounds[n + 1]]`, and `rows` has the
row index of each block. Its intrinsics take `(source, target, values, rows, bounds,
source_row, target_row)`, where the width of `target` is a multiple of `LANE_COUNT`.
"""

from collections.abc import Callable
from functools import partial
from math import inf
from typing import Any

from llvmlite import ir

from .constants import LANE_COUNT
from .numba_internals import array_intrinsic, emit_loop, emit_variable
from .simd import (
    INDEX,
    emit_broadcast,
    emit_element_pointer,
    emit_item_pointer,
    emit_load,
    emit_multiply_add,
    emit_unrolled_loops,
)

_BLOCK = ir.VectorType(ir.DoubleType(), LANE_COUNT)
# With one accumulator, each block would wait for the latency of the previous one.
_UNROLL_FACTOR = 4

# Takes an index below `_UNROLL_FACTOR`, the broadcast source value of a block's row,
# and a pointer to the block.
type BlockEmitter = Callable[[int, Any, Any], None]
type BlockLoop = Callable[[BlockEmitter], None]


def _make_strip_intrinsic(emit_strip: Callable[[Any, Any, BlockLoop], None]) -> Any:
    """Create an intrinsic that runs the code of `emit_strip` for each strip.

    Args:
        emit_strip: Takes the builder, a pointer to the strip's lanes in the target row,
            and a function that emits the unrolled loop over the strip's blocks.
    """

    @array_intrinsic
    def visit_strips(
        builder: Any,
        source: Any,
        target: Any,
        values: Any,
        rows: Any,
        bounds: Any,
        source_row: Any,
        target_row: Any,
    ) -> None:
        def load_entry(array: Any, index: Any) -> Any:
            return builder.load(builder.gep(array.data, [index]))

        def emit_block_loop(strip: Any, emit_block: BlockEmitter) -> None:
            def emit_tile(blocks: list) -> None:
                for index, block in enumerate(blocks):
                    row = load_entry(rows, block)
                    pointer = emit_element_pointer(builder, source, source_row, row)
                    emit_block(
                        index,
                        emit_broadcast(builder, builder.load(pointer), _BLOCK),
                        emit_item_pointer(builder, values, block, _BLOCK, INDEX(0)),
                    )

            start = load_entry(bounds, strip)
            stop = load_entry(bounds, builder.add(strip, INDEX(1)))
            emit_unrolled_loops(builder, start, stop, (_UNROLL_FACTOR, 1), emit_tile)

        strip_count = builder.sub(builder.extract_value(bounds.shape, 0), INDEX(1))
        with emit_loop(builder, INDEX(0), strip_count) as strip:
            lanes = emit_item_pointer(builder, target, target_row, _BLOCK, strip)
            emit_strip(builder, lanes, partial(emit_block_loop, strip))

    return visit_strips


def _make_row_intrinsic(emit_update: Callable) -> Any:
    """Create an intrinsic that accumulates one row of a dense matrix, by `emit_update`.

    It takes `(source, target, dense_rows, row, source_row, target_row)`. The width of
    `dense_rows` is a multiple of `LANE_COUNT`, and at most that of `target`.
    """

    @array_intrinsic
    def accumulate_row(
        builder: Any,
        source: Any,
        target: Any,
        dense_rows: Any,
        row: Any,
        source_row: Any,
        target_row: Any,
    ) -> None:
        pointer = emit_element_pointer(builder, source, source_row, row)
        source_value = emit_broadcast(builder, builder.load(pointer), _BLOCK)
        width = builder.extract_value(dense_rows.shape, 1)
        strip_count = builder.udiv(width, INDEX(LANE_COUNT))
        with emit_loop(builder, INDEX(0), strip_count) as strip:
            block = emit_load(builder, dense_rows, row, _BLOCK, strip)
            lanes = emit_item_pointer(builder, target, target_row, _BLOCK, strip)
            total = builder.load(lanes, align=8)
            updated = emit_update(builder, total, source_value, block)
            builder.store(updated, lanes, align=8)

    return accumulate_row


def _emit_add_max(builder: Any, maximum: Any, left: Any, right: Any) -> Any:
    """Emit `max(maximum, left + right)`: multiply-add in the max-plus semiring."""
    score = builder.fadd(left, right)
    return builder.select(builder.fcmp_ordered(">", score, maximum), score, maximum)


def _emit_reduction(
    zero: float,
    one: float,
    emit_update: Callable,
    builder: Any,
    target: Any,
    emit_block_loop: BlockLoop,
) -> None:
    """Emit a strip's product in the semiring with the identities `zero` and `one`."""
    zeros, ones = _BLOCK([zero] * LANE_COUNT), _BLOCK([one] * LANE_COUNT)
    accumulators = [emit_variable(builder, zeros) for _ in range(_UNROLL_FACTOR)]

    def emit_block(index: int, source_value: Any, block_pointer: Any) -> None:
        block = builder.load(block_pointer, align=8)
        total = builder.load(accumulators[index])
        updated = emit_update(builder, total, source_value, block)
        builder.store(updated, accumulators[index])

    emit_block_loop(emit_block)
    total, *partial_results = map(builder.load, accumulators)
    for partial_result in partial_results:
        total = emit_update(builder, total, partial_result, ones)
    builder.store(total, target, align=8)


def _emit_outer_product(builder: Any, target: Any, emit_block_loop: BlockLoop) -> None:
    target_lanes = builder.load(target, align=8)

    def emit_block(_: int, source_value: Any, block_pointer: Any) -> None:
        block = builder.load(block_pointer, align=8)
        updated = emit_multiply_add(builder, block, source_value, target_lanes)
        builder.store(updated, block_pointer, align=8)

    emit_block_loop(emit_block)


# target[target_row] = source[source_row] @ matrix
multiply_vector = _make_strip_intrinsic(
    partial(_emit_reduction, 0.0, 1.0, emit_multiply_add)
)
# target[target_row, b] = max(source[source_row, a] + matrix[a, b] for every a)
multiply_max_plus = _make_strip_intrinsic(
    partial(_emit_reduction, -inf, -0.0, _emit_add_max)
)
# matrix += outer(source[source_row], target[target_row]), in the stored blocks only
add_outer_product = _make_strip_intrinsic(_emit_outer_product)
# target[target_row] += source[source_row, row] * dense_rows[row]
add_dense_row = _make_row_intrinsic(emit_multiply_add)
# The same in the max-plus semiring.
add_dense_row_max_plus = _make_row_intrinsic(_emit_add_max)
