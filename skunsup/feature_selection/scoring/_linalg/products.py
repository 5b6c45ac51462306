"""The products of a fold's columns, scaled so that ``X'X + ridge`` has a unit diagonal."""

from typing import NamedTuple

import numpy as np

from skunsup._core.execution.chunks import slices
from skunsup._core.execution.jit import inner_kernel
from skunsup._numerics import pieces

# With more columns than this, or than rows, products of columns are computed as needed.
MAX_GRAM = 1_000
# A tile of the table stays in the processor's cache, and still gives each column a useful run.
_CELLS_PER_TILE = 2**16
_MIN_ROWS_PER_TILE = 256


class Gram(NamedTuple):
    """The products of all the columns, in place of the rows themselves."""

    matrix: np.ndarray
    n_rows: int


class Products(NamedTuple):
    """One of `gram` and `columns` is empty. Neither holds the ridge, which is on the diagonal."""

    gram: np.ndarray
    # A row for each column.
    columns: np.ndarray
    # Each column's factor, which is zero for a column of zeros.
    scales: np.ndarray
    # Its sum of squares before that.
    squares: np.ndarray

    def between(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        if len(self.gram):
            return self.gram[second].take(first, axis=1).T
        return self.columns[first] @ self.columns[second].T

    def of_subset(self, members: np.ndarray) -> np.ndarray:
        matrix = np.ascontiguousarray(self.between(members, members))
        np.fill_diagonal(matrix, 1)
        return matrix


def scaled_products(train: np.ndarray | Gram, ridge: float) -> Products:
    """A `Gram` is overwritten."""
    nothing = np.empty((0, 0))
    if isinstance(train, Gram):
        gram = train.matrix
    elif train.shape[1] <= min(len(train), MAX_GRAM):
        gram = pieces.gram(train)
    else:
        squares = np.einsum("ij,ij->j", train, train)
        scales = _scales_of(squares, ridge)
        return Products(nothing, scaled_columns(train, scales), scales, squares)
    squares = gram.diagonal().copy()
    scales = _scales_of(squares, ridge)
    gram *= scales
    gram *= scales[:, None]
    return Products(gram, nothing, scales, squares)


def _scales_of(squares: np.ndarray, ridge: float) -> np.ndarray:
    return np.where(squares == 0, 0.0, 1 / np.sqrt(squares + ridge))


def scaled_columns(X: np.ndarray, scales: np.ndarray) -> np.ndarray:
    columns = np.empty(X.shape[::-1])
    # NumPy's transposition would fetch all of a tall table from memory again for each column.
    for rows in slices(len(X), max(_CELLS_PER_TILE // X.shape[1], _MIN_ROWS_PER_TILE)):
        np.multiply(X[rows].T, scales[:, None], out=columns[:, rows])
    return columns


@inner_kernel
def row_product(rows: np.ndarray, first: int, second: int) -> float:
    total = 0.0
    for at in range(rows.shape[1]):
        total += rows[first, at] * rows[second, at]
    return total


@inner_kernel
def fill_products(
    gram: np.ndarray, columns: np.ndarray, members: np.ndarray, n_known: int, out: np.ndarray
) -> None:
    """Fill the lower triangle for `members`, past its first `n_known` rows."""
    for i in range(n_known, len(members)):
        out[i, i] = 1.0
        for j in range(i):
            if len(gram):
                out[i, j] = gram[members[i], members[j]]
            else:
                out[i, j] = row_product(columns, members[i], members[j])
