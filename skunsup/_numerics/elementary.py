"""Elementary functions that run on the vector units."""

import numpy as np

from skunsup._core.execution.jit import kernel


@kernel
def negative_exp(x: float) -> float:
    """``exp(x)`` for x <= 0 in plain arithmetic, since the library call does not vectorize."""
    x = x if x > -700.0 else -700.0
    # Adding 1.5 * 2^52 rounds to a whole number, and leaves it in the lowest bits.
    shifted = x * 1.4426950408889634 + 6755399441055744.0
    twos = shifted - 6755399441055744.0
    r = (x - twos * 0.693145751953125) - twos * 1.4286068203094173e-06
    r2 = r * r
    low = (1 + r) + r2 * (1 / 2 + r * (1 / 6))
    middle = (1 / 24 + r * (1 / 120)) + r2 * (1 / 720 + r * (1 / 5040))
    high = (1 / 40320 + r * (1 / 362880)) + r2 * (1 / 3628800 + r * (1 / 39916800))
    series = low + r2 * r2 * (middle + r2 * r2 * high)
    return series * np.int64((np.float64(shifted).view(np.int64) + 1023) << 52).view(np.float64)
