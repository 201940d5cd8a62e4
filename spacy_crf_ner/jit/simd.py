"""LLVM IR emitters for addressing and vector arithmetic.

`builder` is an `llvmlite.ir.IRBuilder`. A `matrix` is a C-contiguous 2-D array as
`array_intrinsic` passes it. Indices and operands are IR values.
"""

from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir

from .numba_internals import declare_function, emit_loop

INDEX, INT32, FLOAT = ir.IntType(64), ir.IntType(32), ir.FloatType()


def emit_element_pointer(builder: Any, matrix: Any, row: Any, column: Any) -> Any:
    """Emit the address of `matrix[row, column]`."""
    row_offset = builder.mul(row, builder.extract_value(matrix.shape, 1))
    return builder.gep(matrix.data, [builder.add(row_offset, column)])


def emit_typed_pointer(builder: Any, pointer: Any, item_type: Any, index: Any) -> Any:
    """Emit `(item_type *) pointer + index`."""
    return builder.gep(builder.bitcast(pointer, item_type.as_pointer()), [index])


def emit_item_pointer(
    builder: Any, matrix: Any, row: Any, item_type: Any, index: Any
) -> Any:
    """Emit the address of item `index` of `matrix[row]`, viewed as `item_type`."""
    row_pointer = emit_element_pointer(builder, matrix, row, INDEX(0))
    return emit_typed_pointer(builder, row_pointer, item_type, index)


def emit_load(builder: Any, matrix: Any, row: Any, item_type: Any, index: Any) -> Any:
    """Emit a load from the address that `emit_item_pointer` computes."""
    pointer = emit_item_pointer(builder, matrix, row, item_type, index)
    return builder.load(pointer, align=4)


def emit_broadcast(builder: Any, value: Any, vector_type: Any) -> Any:
    """Emit a vector of `vector_type` that has `value` in every lane."""
    vector = builder.insert_element(vector_type(None), value, INT32(0))
    lane_indices = ir.VectorType(INT32, vector_type.count)(None)
    return builder.shuffle_vector(vector, vector, lane_indices)


def emit_multiply_add(builder: Any, addend: Any, left: Any, right: Any) -> Any:
    """Emit `addend + left * right`, which LLVM may fuse into one instruction."""
    product = builder.fmul(left, right, flags=["contract"])
    return builder.fadd(addend, product, flags=["contract"])


def emit_unrolled_loops(
    builder: Any,
    start: Any,
    stop: Any,
    unroll_factors: Sequence[int],
    emit_body: Callable[[list], None],
) -> None:
    """Emit one loop for each unroll factor, which together cover `range(start, stop)`.

    Args:
        unroll_factors: Decreasing, and ending with 1.
        emit_body: Emits a loop's body, given the indices of one iteration.
    """
    for factor in unroll_factors:
        remainder = builder.urem(builder.sub(stop, start), INDEX(factor))
        unrolled_stop = builder.sub(stop, remainder)
        with emit_loop(builder, start, unrolled_stop, factor) as first_index:
            emit_body([builder.add(first_index, INDEX(n)) for n in range(factor)])
        start = unrolled_stop


def emit_prefetch(builder: Any, pointer: Any, byte_count: int) -> None:
    """Emit a read prefetch for each 64-byte cache line in `byte_count` bytes."""
    byte = ir.IntType(8)
    function_type = ir.FunctionType(ir.VoidType(), [byte.as_pointer(), *[INT32] * 3])
    prefetch = declare_function(builder, "llvm.prefetch.p0", function_type)
    for offset in range(0, byte_count, 64):
        cache_line = emit_typed_pointer(builder, pointer, byte, INDEX(offset))
        # llvm.prefetch arguments: rw=0 (read), locality=2, cache type=1 (data).
        builder.call(prefetch, [cache_line, INT32(0), INT32(2), INT32(1)])
