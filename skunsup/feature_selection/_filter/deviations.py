"""Variances and correlations of columns that may be sparse and have missing values."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from skunsup._core.aliases import Matrix, Sparse
from skunsup._core.input.columns import dense_columns
from skunsup._core.input.magnitudes import refuse_extreme, safe_exponents
from skunsup._core.input.numeric import dense


class _Filled(NamedTuple):
    """A table with each column's mean in its gaps, and statistics of each column.

    `squares` is the sum of squared deviations, and `n_known` the weight of the values that
    were not missing, or one if all are.
    """

    matrix: Matrix
    means: np.ndarray
    squares: np.ndarray
    n_known: np.ndarray


class Deviations:
    """The columns of an array or a CSC matrix less their means. A missing value deviates by zero.

    Attributes
    ----------
    varies : ndarray of shape (n_features,)
        Whether each column's known values differ.
    """

    def __init__(self, matrix: Matrix, weights: np.ndarray | None) -> None:
        self._weights = np.ones(matrix.shape[0]) if weights is None else weights
        self._largest = _largest_sizes(matrix)
        # Correlations do not depend on units, so extreme columns get moderate ones.
        self._exponents = safe_exponents(self._largest)
        fill = _fill_sparse if sparse.issparse(matrix) else _fill_dense
        self._filled = fill(matrix, self._exponents, self._weights)
        self.varies = self._filled.squares > 0

    def variances(self) -> np.ndarray:
        """Give the variance of each column's known values, or refuse what float64 cannot hold."""
        refuse_extreme(np.max(self._largest, where=self.varies, initial=0.0), "X")
        return np.ldexp(self._filled.squares / self._filled.n_known, -2 * self._exponents)

    def correlations(self, column: int) -> np.ndarray:
        """Give every column's correlation with one that varies; a constant has none."""
        matrix = self._filled.matrix
        # These sum to zero, so the other columns need no centring and can stay sparse.
        deviations = dense_columns(matrix, [column])[0] - self._filled.means[column]
        norms = np.sqrt(self._filled.squares)
        products = matrix.T @ (self._weights * deviations)
        return products / np.where(norms > 0, norms * norms[column], np.inf)

    def correlation_matrix(self, columns: np.ndarray) -> np.ndarray:
        """Give the correlations among some columns that vary."""
        matrix, means, squares, _ = self._filled
        own = matrix if len(columns) == matrix.shape[1] else matrix[:, columns]
        weights = self._weights[:, None]
        products = dense(own.T @ (own.multiply(weights) if sparse.issparse(own) else own * weights))
        products -= self._weights.sum() * np.outer(means[columns], means[columns])
        norms = np.sqrt(squares[columns])
        return products / norms / norms[:, None]

    def mean_absolute_z_scores(self) -> np.ndarray:
        """Give a number for each column's shape, whatever its origin and units."""
        matrix, means, squares, _ = self._filled
        total = self._weights.sum()
        if sparse.issparse(matrix):
            column_of_cell = np.repeat(np.arange(len(means)), np.diff(matrix.indptr))
            # Each row first counts as a zero, and then the stored ones are put right.
            changes = np.abs(matrix.data - means[column_of_cell]) - np.abs(means[column_of_cell])
            changes *= self._weights[matrix.indices]
            sums = total * np.abs(means) + np.bincount(column_of_cell, changes, len(means))
        else:
            sums = self._weights @ np.abs(matrix)
        return sums / np.sqrt(np.where(squares > 0, squares, np.inf)) / np.sqrt(total)


def _largest_sizes(matrix: Matrix) -> np.ndarray:
    if sparse.issparse(matrix):
        return abs(matrix).nanmax(axis=0).toarray().ravel()
    return np.maximum(np.fmax.reduce(matrix).astype(float), -np.fmin.reduce(matrix).astype(float))


def _fill_dense(matrix: np.ndarray, exponents: np.ndarray, weights: np.ndarray) -> _Filled:
    """An array is centred outright, so its means are zero."""
    values = matrix.astype(float)
    if exponents.any():
        np.ldexp(values, exponents, out=values)
    is_known = ~np.isnan(values)
    n_known = np.full(values.shape[1], weights.sum())
    has_gaps = ~is_known.all(axis=0)
    n_known[has_gaps] = weights @ is_known[:, has_gaps]
    n_known[n_known == 0] = 1
    # Measured from its greatest value, a constant is exactly zero and an offset does no harm.
    values -= np.fmax.reduce(values)
    values[~is_known] = 0
    values -= is_known * (np.einsum("i,ij->j", weights, values) / n_known)
    squares = np.einsum("i,ij,ij->j", weights, values, values)
    return _Filled(values, np.zeros(values.shape[1]), squares, n_known)


def _fill_sparse(matrix: Sparse, exponents: np.ndarray, weights: np.ndarray) -> _Filled:
    matrix = matrix.copy()
    n_rows, width = matrix.shape
    n_stored = np.diff(matrix.indptr)
    column_of_cell = np.repeat(np.arange(width), n_stored)
    matrix.data = np.ldexp(matrix.data, exponents[column_of_cell])
    is_missing = np.isnan(matrix.data)
    cell_weights = weights[matrix.indices]
    of_stored_rows = np.bincount(column_of_cell, cell_weights, width)
    n_zeros = np.where(n_stored == n_rows, 0, weights.sum() - of_stored_rows)
    n_known = n_zeros + np.bincount(column_of_cell, cell_weights * ~is_missing, width)
    n_known[n_known == 0] = 1
    # Only a column without zeros can lie far from the origin, and it can be shifted.
    shifts = np.where(n_stored == n_rows, matrix.nanmax(axis=0).toarray().ravel(), 0)
    matrix.data -= shifts[column_of_cell]
    means = np.bincount(column_of_cell, cell_weights * np.nan_to_num(matrix.data), width) / n_known
    matrix.data[is_missing] = means[column_of_cell[is_missing]]
    squares = cell_weights * (matrix.data - means[column_of_cell]) ** 2
    of_stored = np.bincount(column_of_cell, squares, width)
    of_zeros = n_zeros * means**2
    return _Filled(matrix, means, of_stored + of_zeros, n_known)
