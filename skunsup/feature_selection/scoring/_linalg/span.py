"""The space that a subset's columns span, as orthonormal directions over the rows.

A greedy step gains or loses a few directions. Their number is the change of rank, their squares are
the change of each row's leverage, and their products with y are the change of the fit.

Under a penalty, a direction ``X w`` has the squared length ``|X w|^2 + ridge |w|^2``.
"""

from typing import NamedTuple

import numpy as np

from skunsup._core.execution.jit import summing_kernel
from skunsup._core.execution.polling import must_stop
from skunsup.feature_selection._task.blocks import Blocks
from skunsup.feature_selection.scoring._linalg.vectors import add_scaled, dot, scale

# Eigenvalues of the Gram matrix within this factor of each other give twelve digits.
_MAX_GRAM_CONDITION = 1e4
# A singular value under this share of the largest is rounding, and not data.
_ROUNDING = 1e-13
# A column is a combination of others if they leave less than this share of its length.
DEPENDENT = 1e-10
# An entry of a null vector is zero below this. It is less accurate than a residual.
_NULL_ENTRY = 1e-8
# Removals from more columns than rows need a square matrix of axes. This one takes 128 MB.
MAX_SIZE_TO_REMOVE_FROM = 4_000


class Spectrum(NamedTuple):
    """The singular value decomposition of some columns, with a row for each axis."""

    columns: np.ndarray
    squares: np.ndarray
    axes: np.ndarray
    # The axes times the columns.
    scores: np.ndarray


class Basis(NamedTuple):
    """The directions of some columns, with a row for each."""

    columns: np.ndarray
    ridge: float
    directions: np.ndarray
    # Each direction is its row of these times the columns.
    coefs: np.ndarray
    # Combinations of the columns that are zero on the fitted rows.
    null_vectors: np.ndarray


class Change(NamedTuple):
    """The directions that each block gains or loses. It has a row for each of its columns."""

    # A row of zeros where a column changes nothing.
    directions: np.ndarray
    is_found: np.ndarray
    # For additions, the squared length of each direction's coefficients.
    inflations: np.ndarray
    # For additions, whether a column depends on others in the fitted rows alone.
    is_ambiguous: np.ndarray
    bounds: np.ndarray

    def totals(self, values: np.ndarray) -> np.ndarray:
        """For each block, the sum over its rows of one of the fields."""
        return np.add.reduceat(values, self.bounds[:-1], dtype=float)


class Span:
    """`table` has a row for each column of the model, with the fitted rows first.

    Any further rows are carried along: they have no part in lengths, and get the same combinations.
    """

    def __init__(self, table: np.ndarray, n_fitted: int) -> None:
        self._table = np.ascontiguousarray(table)
        self.n_fitted = n_fitted
        fitted = self._table[:, :n_fitted]
        self.squares = np.einsum("ij,ij->i", fitted, fitted)

    def spectrum(self, columns: np.ndarray, least_ridge: float, for_removals: bool) -> Spectrum:
        """Only removals need the axes past the number of fitted rows."""
        own = self._table[columns]
        fitted = own[:, : self.n_fitted]
        if len(columns) == 0:
            return Spectrum(columns, np.empty(0), np.empty((0, 0)), own)
        if len(columns) <= self.n_fitted:
            squares, axes = np.linalg.eigh(fitted @ fitted.T)
            if squares[-1] < _MAX_GRAM_CONDITION * (squares[0] + least_ridge):
                return Spectrum(columns, squares, axes.T, axes.T @ own)
        is_completed = for_removals and len(columns) > self.n_fitted
        left, values, axes = np.linalg.svd(fitted.T, full_matrices=is_completed)
        scores = np.zeros((len(axes), own.shape[1]))
        scores[: len(values), : self.n_fitted] = (left * values).T
        scores[:, self.n_fitted :] = axes @ own[:, self.n_fitted :]
        return Spectrum(columns, np.pad(values**2, (0, len(axes) - len(values))), axes, scores)

    def is_ambiguous(self, basis: Basis) -> bool:
        """Whether the columns are collinear in the fitted rows, but not in the carried ones."""
        carried = self._table[basis.columns, self.n_fitted :]
        if len(basis.directions) == len(carried) or basis.ridge:
            return False
        axes = basis.coefs / np.linalg.norm(basis.coefs, axis=1, keepdims=True)
        outside = carried - axes.T @ (axes @ carried)
        return bool((np.abs(outside) > _NULL_ENTRY * np.abs(carried).max(initial=0)).any())

    def change(self, basis: Basis, adding: bool, blocks: Blocks) -> Change:
        return self._gained(basis, blocks) if adding else _lost(basis, blocks)

    def _gained(self, basis: Basis, blocks: Blocks) -> Change:
        n = self.n_fitted
        n_base = len(basis.columns)
        new = self._table[blocks.columns]
        coefs = np.zeros((len(new), n_base + blocks.widths.max()))
        places = np.arange(len(new)) - blocks.bounds[:-1].repeat(blocks.widths)
        coefs[np.arange(len(new)), n_base + places] = 1.0
        if len(basis.directions):
            overlaps = new[:, :n] @ basis.directions[:, :n].T
            new -= overlaps @ basis.directions
            coefs[:, :n_base] = -overlaps @ basis.coefs
        least = DEPENDENT**2 * self.squares[blocks.columns]
        is_found = _orthonormalize(new, n, coefs, basis.ridge, blocks.bounds, least)
        is_ambiguous = np.zeros(len(new), dtype=bool)
        if not is_found.all():
            carried = self._table[blocks.columns[~is_found], n:]
            rounding = _NULL_ENTRY * np.abs(carried).max(axis=1, initial=0, keepdims=True)
            is_ambiguous[~is_found] = (np.abs(new[~is_found, n:]) > rounding).any(axis=1)
            new[~is_found] = 0.0
        inflations = np.einsum("ij,ij->i", coefs, coefs) * is_found
        return Change(new, is_found, inflations, is_ambiguous, blocks.bounds)


def basis_of(spectrum: Spectrum, ridge: float, cutoff: float = _ROUNDING) -> Basis:
    """Without a penalty, singular values under `cutoff` of the largest count as zero."""
    columns, squares, axes, scores = spectrum
    is_kept = (squares > cutoff**2 * squares.max(initial=0)) | (ridge > 0)
    factors = 1 / np.sqrt(squares[is_kept, None] + ridge)
    return Basis(columns, ridge, factors * scores[is_kept], factors * axes[is_kept], axes[~is_kept])


def _lost(basis: Basis, blocks: Blocks) -> Change:
    """In the coordinates of the basis, they are the block's columns of `coefs`.

    Among collinear columns, only the combinations of those that no null vector touches are lost.
    """
    places = np.searchsorted(basis.columns, blocks.columns)
    vectors = np.ascontiguousarray(basis.coefs.T[places])
    zeros = np.zeros(len(places))
    if len(basis.null_vectors):
        entries = np.ascontiguousarray(basis.null_vectors.T[places])
        least = zeros + _NULL_ENTRY**2
        is_replaced = _orthonormalize(entries, entries.shape[1], vectors, 0.0, blocks.bounds, least)
        vectors[is_replaced] = 0.0
    no_coefs = np.empty((len(places), 0))
    is_found = _orthonormalize(vectors, vectors.shape[1], no_coefs, 0.0, blocks.bounds, zeros)
    return Change(vectors @ basis.directions, is_found, zeros, zeros > 0, blocks.bounds)


@summing_kernel
def _orthonormalize(
    vectors: np.ndarray,
    n_counted: int,
    coefs: np.ndarray,
    ridge: float,
    bounds: np.ndarray,
    least_squares: np.ndarray,
) -> np.ndarray:
    """Gram and Schmidt's method within each block, in place. `coefs` get the same combinations.

    Returns which vectors are independent. The others are left as their remainders.
    """
    is_found = np.zeros(len(vectors), np.bool_)
    for block in range(len(bounds) - 1):
        for new in range(bounds[block], bounds[block + 1]):
            if must_stop((new - bounds[block]) * vectors.shape[1]):
                return is_found
            counted = vectors[new, :n_counted]
            for old in range(bounds[block], new):
                if is_found[old]:
                    overlap = dot(counted, vectors[old]) + ridge * dot(coefs[new], coefs[old])
                    add_scaled(vectors[new], -overlap, vectors[old])
                    add_scaled(coefs[new], -overlap, coefs[old])
            square = dot(counted, counted) + ridge * dot(coefs[new], coefs[new])
            is_found[new] = square > least_squares[new]
            if is_found[new]:
                scale(vectors[new], 1 / np.sqrt(square))
                scale(coefs[new], 1 / np.sqrt(square))
    return is_found
