"""The one way in which loops are compiled."""

from collections.abc import Callable
from typing import Any

import numba

_REORDERING = {"reassoc", "contract", "nsz"}


def kernel(function: Callable) -> Any:
    """Compile on first use, with IEEE arithmetic in the order written."""
    # Unless it is said, a kernel would take on the arithmetic of its first caller.
    return _compile(function, fastmath=False)


def summing_kernel(function: Callable) -> Any:
    """Compile a loop whose sums may be reordered, so that it runs on vector units.

    NaN and infinity keep their meaning.
    """
    return _compile(function, fastmath=_REORDERING)


def inner_kernel(function: Callable) -> Any:
    """A summing kernel for other kernels only. With no entry from Python, it compiles sooner."""
    return _compile(function, fastmath=_REORDERING, no_cpython_wrapper=True)


def _compile(function: Callable, **options: Any) -> Any:
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    compiled = numba.njit(**options)(function)
    try:
        compiled.enable_caching()
    except RuntimeError:
        # Nothing is writable, so each process compiles for itself.
        return compiled
    return compiled
