"""The inverse of a Cholesky factor, and solutions by way of it."""

import numpy as np

from skunsup._core.execution.jit import inner_kernel
from skunsup._core.execution.polling import must_stop

# A smaller factor takes microseconds, in which the question would show.
_MIN_SIZE_TO_POLL = 32


@inner_kernel
def invert_factor(matrix: np.ndarray, factor: np.ndarray) -> float:
    """Fill `factor` a row at a time, so that ``factor.T @ factor`` is the inverse of `matrix`.

    Only lower triangles are used. Returns the trace of that inverse, which is infinite if
    `matrix` is not positive definite.
    """
    trace = 0.0
    for new in range(len(matrix)):
        if new >= _MIN_SIZE_TO_POLL and must_stop(new * new):
            return np.inf
        border = matrix[new]
        row = factor[new]
        pivot = matrix[new, new]
        for i in range(new):
            row[i] = 0.0
        for old in range(new):
            earlier = factor[old]
            projection = 0.0
            for i in range(old + 1):
                projection += earlier[i] * border[i]
            for i in range(old + 1):
                row[i] -= projection * earlier[i]
            pivot -= projection * projection
        if not pivot > 0:
            return np.inf
        row[new] = 1.0
        scale = 1 / np.sqrt(pivot)
        for i in range(new + 1):
            row[i] *= scale
            trace += row[i] * row[i]
    return trace


@inner_kernel
def solve_by_factor(factor: np.ndarray, rhs: np.ndarray, out: np.ndarray) -> None:
    """Leave ``factor.T @ factor @ rhs`` in `out`, for a `factor` from `invert_factor`."""
    for i in range(len(rhs)):
        out[i] = 0.0
        whitened = 0.0
        for j in range(i + 1):
            whitened += factor[i, j] * rhs[j]
        for j in range(i + 1):
            out[j] += whitened * factor[i, j]
