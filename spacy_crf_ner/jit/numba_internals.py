"""Every use of a Numba name that is outside its stable public API.

These are `numba.core.cgutils`, the target context's `make_array`, three `njit`
options and two module names. They explain the upper bound on Numba's version.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from importlib import import_module
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

# Numba would import these when the first kernel runs. Importing them here lets the
# command line hide their optional dependencies.
import_module("numba.np.arraymath")
import_module("numba.core.typing.cffi_utils")

# Options of `njit` that skip the compilation of an entry point.
NO_C_WRAPPER = {"no_cfunc_wrapper": True}
NO_PYTHON_WRAPPER: dict[str, Any] = {"no_cpython_wrapper": True}
# Skips the atomic reference counting of array arguments, and so forbids allocation.
NO_REFERENCE_COUNTING: dict[str, Any] = {"_nrt": False}


def array_intrinsic(emit_body: Callable[..., None]) -> Any:
    """Decorate an LLVM IR emitter to make it callable from kernels.

    Args:
        emit_body: Takes an `IRBuilder`, then the intrinsic's arguments: a structure
            with `data` and `shape` for each array, and an IR value for each integer.

    Returns:
        A Numba intrinsic with no return value. It accepts only C-contiguous arrays.
    """

    def generate_code(
        context: Any, builder: Any, signature: Any, arguments: Any
    ) -> None:
        values = (
            context.make_array(numba_type)(context, builder, value)
            if isinstance(numba_type, types.Array)
            else value
            for numba_type, value in zip(signature.args, arguments, strict=True)
        )
        emit_body(builder, *values)

    @wraps(emit_body)
    def resolve_signature(_: Any, *argument_types: Any) -> Any:
        parameter_types = [
            numba_type if isinstance(numba_type, types.Array) else types.intp
            for numba_type in argument_types
        ]
        if all(getattr(type_, "layout", "C") == "C" for type_ in parameter_types):
            return types.void(*parameter_types), generate_code
        return None

    return intrinsic(resolve_signature)


def float_intrinsic(emit_function: Callable[[Any, Any], Any]) -> Any:
    """Make an emitter of `(builder, x)` callable from kernels, on a float32 `x`.

    The code is inlined, so LLVM can vectorize a loop that calls it.
    """

    def generate_code(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return emit_function(builder, *arguments)

    return intrinsic(lambda _, x: (types.float32(types.float32), generate_code))


@contextmanager
def emit_loop(builder: Any, start: Any, stop: Any, step: int = 1) -> Iterator[Any]:
    """Emit `for index in range(start, stop, step)` around the block; yield `index`."""
    with cgutils.for_range_slice(builder, start, stop, stop.type(step)) as (index, _):
        yield index


def emit_variable(builder: Any, initial_value: Any) -> Any:
    """Emit a stack variable that is set to `initial_value`, and return its pointer."""
    return cgutils.alloca_once_value(builder, initial_value)


def declare_function(builder: Any, name: str, function_type: ir.FunctionType) -> Any:
    """Return the function `name` of the current LLVM module, declaring it if needed."""
    return cgutils.get_or_insert_function(builder.module, function_type, name)
