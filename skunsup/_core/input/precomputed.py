"""Checks of a matrix of distances or kernel values that the user has computed.

Each estimator asks only for what its algorithm needs. A hierarchy reads either half of the
matrix, so it needs symmetry. t-SNE reads each row alone, and a tour may cost more in one
direction than in the other, so those do not.
"""

import numpy as np
from scipy import sparse

from skunsup._core.aliases import Matrix
from skunsup._core.execution.chunks import slices

# An entry may be off by this share of the largest one, which lets float32 rounding pass.
_TOLERANCE = 1e-5
# Symmetry is checked this many rows at a time, so that no second matrix is held.
_ROWS_PER_BLOCK = 256


def check_square(distances: np.ndarray) -> None:
    """Refuse distances that lack a column for each row."""
    if distances.shape[0] != distances.shape[1]:
        raise ValueError(f"Precomputed distances must be square; got the shape {distances.shape}.")


def check_non_negative(distances: np.ndarray) -> None:
    """Refuse a negative distance. The matrix may hold those from new rows to training rows."""
    if distances.min() < 0:
        # scikit-learn's checks look for the first four words.
        raise ValueError("Negative values in data: distances cannot be negative.")


def without_negative_rounding(distances: Matrix) -> Matrix:
    """Raise to zero, in a copy, what rounding has put below it, as in one less a cosine."""
    if sparse.issparse(distances):
        values = without_negative_rounding(distances.data)
        return sparse.csr_array((values, distances.indices, distances.indptr), distances.shape)
    least = distances.min(initial=0)
    is_rounding = least < 0 and -least <= _TOLERANCE * distances.max()
    return np.maximum(distances, 0) if is_rounding else distances


def check_distances(distances: np.ndarray, *, symmetric: bool) -> None:
    """Refuse what cannot be the distances among some rows; if asked, also asymmetric ones."""
    check_square(distances)
    check_non_negative(distances)
    slack = _TOLERANCE * distances.max()
    if distances.diagonal().max() > slack:
        raise ValueError("Precomputed distances must have zeros on their diagonal.")
    if symmetric and not _is_symmetric(distances, slack):
        raise ValueError("Precomputed distances must be symmetric.")


def check_kernel(kernel: Matrix) -> None:
    """Refuse what cannot be the kernel values among some rows."""
    is_square = kernel.shape[0] == kernel.shape[1]
    if not (is_square and _is_symmetric(kernel, _TOLERANCE * abs(kernel).max())):
        raise ValueError(f"A precomputed kernel must be square and symmetric; got {kernel.shape}.")


def _is_symmetric(matrix: Matrix, slack: float) -> bool:
    if sparse.issparse(matrix):
        return bool(abs(matrix - matrix.T).max() <= slack)
    blocks = slices(len(matrix), _ROWS_PER_BLOCK)
    return all(np.abs(matrix[rows] - matrix[:, rows].T).max() <= slack for rows in blocks)
