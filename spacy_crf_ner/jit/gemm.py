"""The register-tiled micro-kernel of a matrix product (GEMM), in float32 or int16.

BLAS repacks the weights in every call, which costs as much as the arithmetic of a
recurrent step, and it starts threads. Here the weights are packed once, into panels of
`PANEL_WIDTH` columns. LLVM splits a vector that wide across the processor's registers.

`panels` is a float32 matrix with one row for each panel. That row is a sequence of
vectors of `PANEL_WIDTH` lanes: `depth` vectors of weights, the bias, and the
quantization scales. With quantization, a lane of weights holds the int16 weights of two
consecutive inputs, and an int16 input row ends with its multiplier as an int32.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any

from llvmlite import ir
from llvmlite.binding import get_host_cpu_features

from .numba_internals import array_intrinsic, emit_variable
from .simd import (
    FLOAT,
    INDEX,
    INT32,
    emit_broadcast,
    emit_element_pointer,
    emit_item_pointer,
    emit_load,
    emit_multiply_add,
    emit_typed_pointer,
    emit_unrolled_loops,
)

PANEL_WIDTH = 32
# The largest magnitude in a quantized input row.
MAX_QUANTIZED_INPUT = 2**13 - 1
_CPU_FEATURES = get_host_cpu_features()
# VPMADDWD computes two int16 products per lane, at the cost of one float32 product.
HAS_INT16_MULTIPLY_ADD = bool(_CPU_FEATURES.get("avx2"))
# The first tile height keeps the multiply-add units busy, and its accumulators fit in
# the SIMD registers. The smaller heights cover the remaining rows.
_TILE_HEIGHTS = (8, 4, 2, 1) if _CPU_FEATURES.get("avx512f") else (2, 1)

FLOAT_VECTOR = ir.VectorType(FLOAT, PANEL_WIDTH)
_INT32_VECTOR = ir.VectorType(INT32, PANEL_WIDTH)


def is_quantized(pointer: Any) -> bool:
    """Return whether `pointer` addresses int16 values rather than float32."""
    return pointer.type.pointee != FLOAT


def emit_depth(builder: Any, panels: Any) -> Any:
    """Emit the number of weight vectors in a panel, without the bias and scales."""
    panel_size = builder.extract_value(panels.shape, 1)
    return builder.sub(builder.udiv(panel_size, INDEX(PANEL_WIDTH)), INDEX(2))


def emit_tile_loops(
    builder: Any, start: Any, stop: Any, emit_tile: Callable[[list], None]
) -> None:
    """Emit loops that cover `range(start, stop)` with tiles of decreasing height.

    Args:
        emit_tile: Emits the loop body, given the row indices of one tile.
    """
    emit_unrolled_loops(builder, start, stop, _TILE_HEIGHTS, emit_tile)


def _emit_int16_multiply_add(builder: Any, addend: Any, left: Any, right: Any) -> Any:
    """Emit `addend` plus the dot product of the int16 pairs in each 32-bit lane.

    LLVM matches this pattern to a single instruction.
    """
    int16_vector, int32_vector = (
        ir.VectorType(ir.IntType(bits), 2 * PANEL_WIDTH) for bits in (16, 32)
    )
    operands = (builder.bitcast(operand, int16_vector) for operand in (left, right))
    products = builder.mul(*(builder.sext(vector, int32_vector) for vector in operands))
    even_products, odd_products = (
        builder.shuffle_vector(
            products, products, _INT32_VECTOR([*range(parity, 2 * PANEL_WIDTH, 2)])
        )
        for parity in (0, 1)
    )
    return builder.add(addend, builder.add(even_products, odd_products))


def emit_tile_product(
    builder: Any, row_pointers: list, panels: Any, panel: Any, depth: Any
) -> list:
    """Emit the product of a tile of input rows and one panel, without the bias.

    Args:
        row_pointers: The address of each input row, in float32 or int16.
        panel: The index into `panels`.
        depth: The number of the panel's weight vectors to use.

    Returns:
        A `FLOAT_VECTOR` for each row. For int16 rows, the panel's scales are applied,
        but the result still has to be divided by the row's multiplier.
    """
    uses_int16 = is_quantized(row_pointers[0])
    vector_type = _INT32_VECTOR if uses_int16 else FLOAT_VECTOR
    emit_update = _emit_int16_multiply_add if uses_int16 else emit_multiply_add
    # A low tile splits each sum among several accumulators, to hide the latency of the
    # multiply-add. In float32, that would make the rounding depend on the tile height.
    split_count = _TILE_HEIGHTS[0] // 2 // len(row_pointers) if uses_int16 else 1
    accumulators = [
        [emit_variable(builder, vector_type(None)) for _ in row_pointers]
        for _ in range(max(split_count, 1))
    ]

    def emit_steps(indices: list) -> None:
        for k, totals in zip(indices, accumulators, strict=False):
            weights = emit_load(builder, panels, panel, vector_type, k)
            for row, total in zip(row_pointers, totals, strict=True):
                pointer = emit_typed_pointer(builder, row, vector_type.element, k)
                inputs = emit_broadcast(builder, builder.load(pointer), vector_type)
                updated = emit_update(builder, builder.load(total), inputs, weights)
                builder.store(updated, total)

    unroll_factors = (split_count, 1) if split_count > 1 else (1,)
    emit_unrolled_loops(builder, INDEX(0), depth, unroll_factors, emit_steps)
    sums = [
        reduce(builder.add, map(builder.load, totals))
        for totals in zip(*accumulators, strict=True)
    ]
    if not uses_int16:
        return sums
    scales_index = builder.add(emit_depth(builder, panels), INDEX(1))
    scales = emit_load(builder, panels, panel, FLOAT_VECTOR, scales_index)
    return [builder.fmul(builder.sitofp(sum_, FLOAT_VECTOR), scales) for sum_ in sums]


@array_intrinsic
def multiply_panel(
    builder: Any, inputs: Any, panels: Any, out: Any, start: Any, stop: Any, panel: Any
) -> None:
    """Write `inputs[start:stop] @ weights + bias` to `panel`'s columns of `out`."""
    depth = emit_depth(builder, panels)

    def emit_tile(rows: list) -> None:
        pointers = [emit_element_pointer(builder, inputs, r, INDEX(0)) for r in rows]
        products = emit_tile_product(builder, pointers, panels, panel, depth)
        for row, product in zip(rows, products, strict=True):
            if is_quantized(inputs.data):
                multiplier = emit_load(builder, inputs, row, INT32, depth)
                scale = builder.fdiv(FLOAT(1), builder.sitofp(multiplier, FLOAT))
                scales = emit_broadcast(builder, scale, FLOAT_VECTOR)
                product = builder.fmul(product, scales)
            bias = emit_load(builder, panels, panel, FLOAT_VECTOR, depth)
            target = emit_item_pointer(builder, out, row, FLOAT_VECTOR, panel)
            builder.store(builder.fadd(product, bias), target, align=4)

    emit_tile_loops(builder, start, stop, emit_tile)
