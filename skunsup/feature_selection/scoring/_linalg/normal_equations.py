"""Solving ``(X'X + ridge) b = rhs`` on subsets of the columns, and applying b to test rows."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy.linalg import lapack

from skunsup._core.execution.jit import summing_kernel
from skunsup.feature_selection.scoring._linalg.cholesky import extend_inverse_factor
from skunsup.feature_selection.scoring._models.responses import RankOne

# From positions to flip, to the fits and which of them cannot be trusted.
Updater: TypeAlias = Callable[[np.ndarray], tuple[RankOne, np.ndarray]]

# Rounding errors grow with the sum of the variance inflation factors, from 1e-16.
MAX_INFLATION = 1e6
# With more columns than this, or than rows, products of columns are computed as needed.
_MAX_GRAM = 1_000


class NormalEquations:
    """Holds the equations scaled to a unit diagonal.

    A column of zeros gets the coefficient zero. A subset cannot be trusted if its inflation
    passes `max_inflation`, or if its singular values may span more than ``1 / cutoff``.
    """

    def __init__(
        self,
        train: np.ndarray,
        rhs: np.ndarray,
        test: np.ndarray,
        *,
        ridge: float = 0.0,
        cutoff: float = 0.0,
        max_inflation: float = MAX_INFLATION,
    ) -> None:
        self._n_rows, n_columns = train.shape
        has_gram = n_columns <= min(self._n_rows, _MAX_GRAM)
        gram = train.T @ train if has_gram else np.empty((0, 0))
        squares = gram.diagonal() if has_gram else np.einsum("ij,ij->j", train, train)
        self.is_zero = squares == 0
        scales = np.where(self.is_zero, 0.0, 1 / np.sqrt(squares + ridge))
        self._gram = gram * scales * scales[:, None] if has_gram else gram
        self._columns = np.empty((0, 0)) if has_gram else _scaled_columns(train, scales)
        self._rhs = np.multiply(rhs, scales[:, None], order="C")
        self._test = _scaled_columns(test, scales)
        self._squares, self._inverse_squares = squares * cutoff**2, scales**2
        self._max_inflation = max_inflation
        # With more columns than rows the equations are singular, or at best wasteful.
        self._max_size = max(self._n_rows, 200 if ridge else 0)

    def solve(self, masks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give the outputs, of shape (n_subsets, n_targets, n_test), and which to distrust."""
        outputs = np.zeros((len(masks), self._rhs.shape[1], self._test.shape[1]))
        inflation = _solve(
            self._gram, self._columns, self._rhs, self._test, masks, self._max_size, outputs
        )
        spread = (
            masks @ self._squares * (masks * self._inverse_squares).max(axis=1)
            if self._squares.any()
            else 0
        )
        return outputs, self._is_doubtful(inflation, spread)

    def additions(self, base: np.ndarray) -> Updater | None:
        """Border the factor of the columns `base` with each new column."""
        if (factor := self._inverse_factor(base)) is None:
            return None
        inflation = np.vdot(factor, factor)
        whitened_rhs, whitened_test = factor @ self._rhs[base], factor @ self._test[base]
        outputs = whitened_rhs.T @ whitened_test
        squares = self._squares[base].sum()
        inverse_squares = self._inverse_squares[base].max(initial=0)

        def add(new: np.ndarray) -> tuple[RankOne, np.ndarray]:
            borders = self._products(new, base) @ factor.T
            pivots = 1 - (borders * borders).sum(axis=1)
            coefs = (self._rhs[new] - borders @ whitened_rhs) / pivots[:, None]
            directions = self._test[new]
            directions -= borders @ whitened_test
            added = (1 + ((borders @ factor) ** 2).sum(axis=1)) / np.maximum(pivots, 0)
            spread = (squares + self._squares[new]) * np.maximum(
                inverse_squares, self._inverse_squares[new]
            )
            return RankOne(outputs, coefs, directions), self._is_doubtful(inflation + added, spread)

        return add

    def removals(self, base: np.ndarray) -> Updater | None:
        """Downdate the inverse for the columns `base` by each of them."""
        if (factor := self._inverse_factor(base)) is None:
            return None
        inverse, test = factor.T @ factor, self._test[base]
        solution = inverse @ self._rhs[base]
        outputs = solution.T @ test

        def remove(old: np.ndarray) -> tuple[RankOne, np.ndarray]:
            at = np.searchsorted(base, old)
            coefs = -solution[at] / inverse[at, at][:, None]
            return RankOne(outputs, coefs, inverse[at] @ test), np.zeros(len(old), dtype=bool)

        return remove

    def _is_doubtful(self, inflation: np.ndarray, spread: np.ndarray | float) -> np.ndarray:
        return ~((inflation < self._max_inflation) & (inflation * spread < 1))

    def _products(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        if len(self._gram):
            return self._gram[second].take(first, axis=1).T
        return self._columns[first] @ self._columns[second].T

    def _inverse_factor(self, base: np.ndarray) -> np.ndarray | None:
        if len(base) == 0:
            return np.empty((0, 0))
        if len(base) > self._max_size:
            return None
        matrix = self._products(base, base)
        np.fill_diagonal(matrix, 1)
        lower, failed = lapack.dpotrf(matrix, lower=True, overwrite_a=True)
        if failed:
            return None
        factor = lapack.dtrtri(lower, lower=True, overwrite_c=True)[0]
        spread = self._squares[base].sum() * self._inverse_squares[base].max()
        return None if self._is_doubtful((factor * factor).sum(), spread) else factor


def centre(X: np.ndarray, weights: np.ndarray | None, *others: np.ndarray) -> np.ndarray:
    """Subtract the mean of `X` from it and from `others` in place, and give that mean.

    Going by way of one of the rows makes a constant column exactly zero.
    """
    origin = X[0 if weights is None else weights.argmax()].copy()
    X -= origin
    shift = np.full(len(X), 1 / len(X)) @ X if weights is None else weights @ X / weights.sum()
    X -= shift
    for other in others:
        other -= origin
        other -= shift
    return origin + shift


def _scaled_columns(X: np.ndarray, scales: np.ndarray) -> np.ndarray:
    return np.multiply(X.T, scales[:, None], order="C")


@summing_kernel
def _solve(
    gram: np.ndarray,
    columns: np.ndarray,
    rhs: np.ndarray,
    test: np.ndarray,
    masks: np.ndarray,
    max_size: int,
    outputs: np.ndarray,
) -> np.ndarray:
    inflation, members = np.empty(len(masks)), np.empty(masks.shape[1] + 1, np.int64)
    for subset in range(len(masks)):
        size = np.int64(0)  # A literal would compile the callee twice.
        for column in range(masks.shape[1]):
            members[size] = column
            size += masks[subset, column]
        if size > max_size:
            inflation[subset] = np.inf
            continue
        matrix, factor = np.empty((size, size)), np.empty((size, size))
        for i in range(size):
            matrix[i, i] = 1.0
            for j in range(i):
                if len(gram):
                    matrix[i, j] = gram[members[i], members[j]]
                else:
                    first, second, product = columns[members[i]], columns[members[j]], 0.0
                    for row in range(len(first)):
                        product += first[row] * second[row]
                    matrix[i, j] = product
        inflation[subset] = extend_inverse_factor(matrix, factor, 0, size)
        if inflation[subset] == np.inf:
            continue
        wanted, solution = np.empty(size), np.empty(size)
        for target in range(rhs.shape[1]):
            for i in range(size):
                wanted[i], solution[i], whitened = rhs[members[i], target], 0.0, 0.0
                for j in range(i + 1):
                    whitened += factor[i, j] * wanted[j]
                for j in range(i + 1):
                    solution[j] += whitened * factor[i, j]
            out = outputs[subset, target]
            for i in range(size):
                values, coef = test[members[i]], solution[i]
                for row in range(len(out)):
                    out[row] += coef * values[row]
    return inflation
