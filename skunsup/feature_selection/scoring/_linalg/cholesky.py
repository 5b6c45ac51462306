"""The inverse of a Cholesky factor, grown one row at a time."""

import numpy as np

from skunsup._core.execution.jit import summing_kernel


@summing_kernel
def extend_inverse_factor(matrix: np.ndarray, factor: np.ndarray, start: int, stop: int) -> float:
    """Fill rows `start` to `stop` of `factor`, so that ``factor.T @ factor`` inverts `matrix`.

    Only lower triangles are used. Returns what the new rows add to the trace of the
    inverse, which is infinite if `matrix` is not positive definite.
    """
    trace = 0.0
    for new in range(start, stop):
        border, row, pivot = matrix[new], factor[new], matrix[new, new]
        for i in range(new):
            row[i] = 0.0
        for old in range(new):
            earlier, projection = factor[old], 0.0
            for i in range(old + 1):
                projection += earlier[i] * border[i]
            for i in range(old + 1):
                row[i] -= projection * earlier[i]
            pivot -= projection * projection
        if not pivot > 0:
            return np.inf
        row[new], scale = 1.0, 1 / np.sqrt(pivot)
        for i in range(new + 1):
            row[i] *= scale
            trace += row[i] * row[i]
    return trace
