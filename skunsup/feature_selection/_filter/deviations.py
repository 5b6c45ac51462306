"""Variances and correlations of columns that may be sparse and have missing values."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from skunsup._core.aliases import Matrix, Sparse
from skunsup._core.input.columns import dense_columns


class _Filled(NamedTuple):
    """A table with each column's mean in its gaps, and statistics of each column.

    `squares` is the sum of squared deviations, and `n_known` counts the values that were not
    missing, but is at least one.
    """

    matrix: Matrix
    means: np.ndarray
    squares: np.ndarray
    n_known: np.ndarray


class Deviations:
    """The columns of an array or a CSC matrix less their means. A missing value deviates by zero.

    Attributes
    ----------
    variances : ndarray of shape (n_features,)
        The variance of each column's known values.
    """

    def __init__(self, matrix: Matrix) -> None:
        self._filled = _fill_sparse(matrix) if sparse.issparse(matrix) else _fill_dense(matrix)
        self.variances = self._filled.squares / self._filled.n_known

    def correlations(self, column: int) -> np.ndarray:
        """Give every column's correlation with one that varies; a constant has none."""
        matrix = self._filled.matrix
        # These sum to zero, so the other columns need no centring and can stay sparse.
        deviations = dense_columns(matrix, [column])[0] - self._filled.means[column]
        norms = np.sqrt(self._filled.squares)
        return matrix.T @ deviations / np.where(norms > 0, norms * norms[column], np.inf)


def _fill_dense(matrix: np.ndarray) -> _Filled:
    """An array is centred outright, so its means are zero."""
    values = matrix.astype(float)
    is_known = ~np.isnan(values)
    n_known = is_known.sum(axis=0).clip(1)
    # Measured from its greatest value, a constant is exactly zero and an offset does no harm.
    values -= np.fmax.reduce(values)
    values[~is_known] = 0
    values -= is_known * (values.sum(axis=0) / n_known)
    squares = np.einsum("ij,ij->j", values, values)
    return _Filled(values, np.zeros(values.shape[1]), squares, n_known)


def _fill_sparse(matrix: Sparse) -> _Filled:
    matrix = matrix.copy()
    n_rows, width = matrix.shape
    n_stored = np.diff(matrix.indptr)
    column_of_cell = np.repeat(np.arange(width), n_stored)
    is_missing = np.isnan(matrix.data)
    n_known = (n_rows - np.bincount(column_of_cell, is_missing, width)).clip(1)
    # Only a column without zeros can lie far from the origin, and it can be shifted.
    shifts = np.where(n_stored == n_rows, matrix.nanmax(axis=0).toarray().ravel(), 0)
    matrix.data -= shifts[column_of_cell]
    means = np.bincount(column_of_cell, np.nan_to_num(matrix.data), width) / n_known
    matrix.data[is_missing] = means[column_of_cell[is_missing]]
    of_stored = np.bincount(column_of_cell, (matrix.data - means[column_of_cell]) ** 2, width)
    of_zeros = (n_rows - n_stored) * means**2
    return _Filled(matrix, means, of_stored + of_zeros, n_known)
