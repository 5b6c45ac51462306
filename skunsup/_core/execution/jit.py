"""The one way in which loops are compiled."""

from collections.abc import Callable
from typing import TypeAlias

import numba

from skunsup._core.execution.dispatcher import KernelDispatcher, interpreted

# A compiled function. numba converts between the types of numbers, so its signature is left open.
Kernel: TypeAlias = Callable

# LLVM's flags that let it regroup sums, fuse a product with a sum, and ignore the sign of zero.
_REORDERING = {"reassoc", "contract", "nsz"}


def kernel(function: Callable) -> Kernel:
    """Compile on first use, with IEEE arithmetic in the order written."""
    # Without an explicit False, a kernel would take on the arithmetic of its first caller.
    return _compile(function, fastmath=False)


def fused_kernel(function: Callable) -> Kernel:
    """Compile in the order written, but with a product and a sum as one instruction."""
    return _compile(function, fastmath={"contract"})


def summing_kernel(function: Callable) -> Kernel:
    """Compile a loop whose sums may be reordered, so that it runs on vector units.

    NaN and infinity keep their meaning.
    """
    return _compile(function, fastmath=_REORDERING)


def inner_kernel(function: Callable) -> Kernel:
    """Compile a summing kernel that only other kernels can call, which takes less time."""
    return _compile(function, fastmath=_REORDERING, is_inner=True)


def uncounted_kernel(function: Callable) -> Kernel:
    """Compile an inner kernel that makes no array, and so need not count references to any.

    Counting takes two atomic operations for each slice and each array that is passed on.
    """
    return _compile(function, fastmath=False, is_inner=True, _nrt=False)


def lean_kernel(function: Callable) -> Kernel:
    """Compile an uncounted kernel in which a product and a sum may be one instruction."""
    return _compile(function, fastmath={"contract"}, is_inner=True, _nrt=False)


def inlined_kernel(function: Callable) -> Kernel:
    """Compile an uncounted kernel into each of its callers, where a call would cost too much."""
    return _compile(function, fastmath=False, is_inner=True, _nrt=False, forceinline=True)


def _compile(
    function: Callable, fastmath: bool | set[str], is_inner: bool = False, **others: bool
) -> Kernel:
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        return interpreted(function)
    options: dict = others | {
        "nopython": True,
        "fastmath": fastmath,
        "nogil": True,
        # Division by zero gives infinity or NaN, so that no loop has to test for it.
        "error_model": "numpy",
        # Entries from C and from Python take time to compile.
        "no_cfunc_wrapper": True,
        "no_cpython_wrapper": is_inner,
    }
    return KernelDispatcher(function, targetoptions=options)
