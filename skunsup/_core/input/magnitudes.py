"""Numbers near the limits of float32 and float64: refusing them, or keeping clear of the limits."""

from collections.abc import Callable

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from skunsup._core.aliases import Matrix

# Sums of the squares of numbers between these sizes stay within float64.
LARGEST = 1e140
SMALLEST = 1e-140
# A column's spread may be below its largest value. Under this, its square has no safe inverse.
SMALLEST_SPREAD = 1e-145


def refuse_extreme(largest: float, name: str, *, allows_tiny: bool = False) -> None:
    """Refuse an argument whose greatest absolute value has a square beyond float64."""
    if largest > LARGEST or (0 < largest < SMALLEST and not allows_tiny):
        fault = "overflow" if largest > 1 else "underflow"
        raise ValueError(
            f"{name} has values of size {largest:.1e}, whose squares {fault}. Rescale it."
        )


def safe_exponents(largest: np.ndarray) -> np.ndarray:
    """The powers of two that bring extreme sizes near one, and zero for all other sizes.

    ``np.ldexp`` applies them without rounding.
    """
    # A product of two sums of squares is a fourth power.
    is_extreme = (largest > LARGEST**0.5) | (largest < SMALLEST**0.5)
    return np.where(is_extreme, -np.frexp(largest)[1], 0)


def narrowed(values: Matrix, dtype: DTypeLike) -> Matrix:
    """Give results in the dtype of the input, unless they are too large for it."""
    try:
        with np.errstate(over="raise"):
            return values.astype(dtype, copy=False)
    except FloatingPointError:
        return values


def without_overflow(answer: Callable[[Matrix], Matrix], X: Matrix) -> Matrix:
    """Give ``answer(X)`` in the precision of X, or in float64 if a step overflows in that."""
    with np.errstate(over="ignore", invalid="ignore"):
        values = answer(X)
        cells = values.data if sparse.issparse(values) else values.ravel("K")
        # The sum of squares is the quicker test, but it can overflow by itself.
        if np.isfinite(cells @ cells) or np.isfinite(cells).all():
            return values
    if X.dtype == np.float64:
        raise overflow_error()
    return narrowed(without_overflow(answer, X.astype(float)), X.dtype)


def overflow_error() -> ValueError:
    """For rows whose answer float64 cannot hold."""
    return ValueError("The result overflows: X is far outside the data that was fitted.")
