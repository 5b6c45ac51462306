"""Python functions that become a few machine instructions inside a kernel."""

from collections.abc import Callable
from typing import TypeAlias, TypeVar

import numba
from llvmlite.ir import IRBuilder, Value
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.extending import lower_builtin, type_callable

# Writes the instructions for one call, and gives its result.
Emitter: TypeAlias = Callable[[BaseContext, IRBuilder, Signature, tuple[Value, ...]], Value]

_Function = TypeVar("_Function", bound=Callable)


def native(
    emit: Emitter, result: numba.types.Type | None = None
) -> Callable[[_Function], _Function]:
    """Compile a function of one number by `emit`. By default its result has that number's type.

    The function's own body runs where kernels are not compiled.
    """

    def register(function: _Function) -> _Function:
        type_callable(function)(lambda context: lambda number: result or number)
        lower_builtin(function, numba.types.Number)(emit)
        # The cache of a kernel follows the attributes of the functions that it calls.
        vars(function)["emit"] = emit
        return function

    return register


def _count_trailing_zeros(
    context: BaseContext, builder: IRBuilder, signature: Signature, values: tuple[Value, ...]
) -> Value:
    return builder.cttz(values[0], cgutils.true_bit)


@native(_count_trailing_zeros)
def lowest_bit(bits: int) -> int:
    """Give the position of the lowest set bit of an integer that is not zero."""
    return (int(bits) & -int(bits)).bit_length() - 1
