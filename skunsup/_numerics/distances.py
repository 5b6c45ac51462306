"""Euclidean distances by matrix products, without their cancellation."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import row_norms

from skunsup._core.execution.chunks import slices
from skunsup._core.input.numeric import dense, rough_centre


def squared_distances(A: Any, B: Any) -> np.ndarray:
    """Between the rows of A and of B, in float64 and to ten digits. Either may be sparse."""
    if sparse.issparse(A) or sparse.issparse(B):
        left, right = A.astype(float), B.astype(float)
    else:
        origin = rough_centre(B)
        left, right = A - origin, B - origin
    own = row_norms(left, squared=True)[:, None]
    squares = np.ascontiguousarray(dense(left @ (-2 * right).T))
    squares += own
    squares += row_norms(right, squared=True)
    # Where the norms all but cancel, subtract first.
    rows, columns = np.divmod(np.flatnonzero(squares < 1e-5 * own), squares.shape[1])
    for piece in slices(len(rows), 2**20 // A.shape[1] + 1):
        differences = dense(A[rows[piece]]).astype(float) - dense(B[columns[piece]])
        squares[rows[piece], columns[piece]] = row_norms(differences, squared=True)
    return squares
