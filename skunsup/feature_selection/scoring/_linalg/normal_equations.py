"""Solving ``(X'X + ridge) b = rhs`` on subsets of the columns, and applying b to test rows.

A greedy step factors the equations of its base once. Adding a block then solves the block's Schur
complement, and removing one downdates the inverse, so a block of k columns is a rank-k update.
"""

import numpy as np
from scipy.linalg import lapack

from skunsup._core.execution.jit import inner_kernel, summing_kernel
from skunsup._core.execution.polling import must_stop
from skunsup.feature_selection._task.blocks import Blocks
from skunsup.feature_selection.scoring._linalg.cholesky import invert_factor, solve_by_factor
from skunsup.feature_selection.scoring._linalg.outputs import LowRank, Updater
from skunsup.feature_selection.scoring._linalg.products import (
    Gram,
    fill_products,
    row_product,
    scaled_columns,
    scaled_products,
)

# Rounding errors grow with the sum of the variance inflation factors, from 1e-16.
MAX_INFLATION = 1e6
# A penalty lets the equations have more columns than rows. Up to here that is not wasteful.
_MAX_SIZE_PAST_ROWS = 200
# Up to here plain loops factor as fast as LAPACK, whose wrappers hold the interpreter's lock.
_MAX_SIZE_FOR_LOOPS = 128
# Up to here one pass over the test rows beats the three that a matrix product needs.
_MAX_SIZE_TO_FUSE = 12
# So many rows of such a base stay in the processor's first cache.
_ROWS_PER_CHUNK = 256


class NormalEquations:
    """Holds the equations scaled to a unit diagonal.

    A column of zeros gets the coefficient zero. A subset cannot be trusted if its inflation
    passes `max_inflation`, or if its singular values may span more than ``1 / cutoff``.
    """

    def __init__(
        self,
        train: np.ndarray | Gram,
        rhs: np.ndarray,
        test: np.ndarray,
        *,
        ridge: float = 0.0,
        cutoff: float = 0.0,
        max_inflation: float = MAX_INFLATION,
    ) -> None:
        self._products = scaled_products(train, ridge)
        self._gram, self._columns, scales, squares = self._products
        self.is_zero = squares == 0
        self._rhs = np.multiply(rhs, scales[:, None], order="C")
        self._test = scaled_columns(test, scales)
        # The sum of the first times the largest of the second, times the inflation, bounds the
        # squared condition number of the unscaled columns, in units of 1 / cutoff ** 2.
        self._squares = squares * cutoff**2
        self._inverse_squares = scales**2
        self._has_cutoff = cutoff > 0
        self._max_inflation = max_inflation
        n_rows = train.n_rows if isinstance(train, Gram) else len(train)
        self._max_size = max(n_rows, _MAX_SIZE_PAST_ROWS if ridge else 0)

    def solve(self, masks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give the outputs, of shape (n_subsets, n_targets, n_test), and which to distrust."""
        outputs = np.zeros((len(masks), self._rhs.shape[1], self._test.shape[1]))
        inflation = _solve(
            self._gram, self._columns, self._rhs, self._test, masks, self._max_size, outputs
        )
        spread = None
        if self._has_cutoff:
            spread = masks @ self._squares * (masks * self._inverse_squares).max(axis=1)
        return outputs, self._is_doubtful(inflation, spread)

    def additions(self, base: np.ndarray) -> Updater | None:
        """Border the factor of the columns `base` with each block; None if it is not trusted."""
        factor = self._inverse_factor(base)
        if factor is None:
            return None
        base_inflation = np.vdot(factor, factor)
        whitened_rhs = factor @ self._rhs[base]
        whitened_test = factor @ self._test[base]
        base_outputs = whitened_rhs.T @ whitened_test

        def add(blocks: Blocks) -> tuple[LowRank, np.ndarray]:
            new = blocks.columns
            borders = self._products.between(new, base) @ factor.T
            # The new columns' regression on the base, and what that leaves of each side.
            slopes = borders @ factor
            coefs = self._rhs[new] - borders @ whitened_rhs
            if len(base) <= _MAX_SIZE_TO_FUSE:
                directions = _remainders(self._test, new, borders, whitened_test)
            else:
                directions = self._test[new]
                directions -= borders @ whitened_test
            if blocks.are_single:
                inflation = _solve_pivots(borders, slopes, coefs)
            else:
                inflation = _solve_complements(
                    self._gram, self._columns, new, blocks.bounds, borders, slopes, coefs
                )
            spread = self._spread_with(base, blocks) if self._has_cutoff else None
            outputs = LowRank(base_outputs, coefs, directions, blocks.bounds)
            return outputs, self._is_doubtful(base_inflation + inflation, spread)

        return add

    def removals(self, base: np.ndarray) -> Updater | None:
        """Downdate the inverse for the columns `base` by each block; None if it is not trusted."""
        factor = self._inverse_factor(base)
        if factor is None:
            return None
        inverse = factor.T @ factor
        test = self._test[base]
        solution = inverse @ self._rhs[base]
        base_outputs = solution.T @ test

        def remove(blocks: Blocks) -> tuple[LowRank, np.ndarray]:
            old = np.searchsorted(base, blocks.columns)
            coefs = -solution[old]
            is_doubtful = np.zeros(len(blocks), dtype=bool)
            if blocks.are_single:
                coefs /= inverse[old, old][:, None]
            else:
                is_doubtful = _solve_diagonal_blocks(inverse, old, blocks.bounds, coefs)
            return LowRank(base_outputs, coefs, inverse[old] @ test, blocks.bounds), is_doubtful

        return remove

    def _is_doubtful(self, inflation: np.ndarray, spread: np.ndarray | None) -> np.ndarray:
        is_trusted = inflation < self._max_inflation
        if spread is not None:
            is_trusted &= inflation * spread < 1
        return ~is_trusted

    def _spread_with(self, base: np.ndarray, blocks: Blocks) -> np.ndarray:
        squares = self._squares[base].sum() + blocks.reduce(np.add, self._squares)
        inverse_squares = blocks.reduce(np.maximum, self._inverse_squares)
        return squares * np.maximum(self._inverse_squares[base].max(initial=0), inverse_squares)

    def _inverse_factor(self, base: np.ndarray) -> np.ndarray | None:
        if len(base) > self._max_size:
            return None
        if len(base) <= _MAX_SIZE_FOR_LOOPS:
            factor = np.zeros((len(base), len(base)))
            inflation = _fill_inverse_factor(self._gram, self._columns, base, factor)
        else:
            matrix = self._products.of_subset(base).T
            lower, has_failed = lapack.dpotrf(matrix, lower=True, overwrite_a=True)
            if has_failed:
                return None
            factor, _ = lapack.dtrtri(lower, lower=True, overwrite_c=True)
            inflation = (factor * factor).sum()
        spread = None
        if self._has_cutoff:
            spread = self._squares[base].sum() * self._inverse_squares[base].max(initial=0)
        return None if self._is_doubtful(np.array([inflation]), spread)[0] else factor


@inner_kernel
def _equations_of(gram: np.ndarray, columns: np.ndarray, members: np.ndarray) -> np.ndarray:
    """The lower triangle for `members`, from the Gram matrix or, without one, from the columns."""
    matrix = np.empty((len(members), len(members)))
    fill_products(gram, columns, members, np.int64(0), matrix)
    return matrix


@inner_kernel
def _solve_in_place(factor: np.ndarray, rhs: np.ndarray) -> None:
    wanted = np.empty(len(rhs))
    solution = np.empty(len(rhs))
    for target in range(rhs.shape[1]):
        for i in range(len(rhs)):
            wanted[i] = rhs[i, target]
        solve_by_factor(factor, wanted, solution)
        for i in range(len(rhs)):
            rhs[i, target] = solution[i]


@summing_kernel
def _fill_inverse_factor(
    gram: np.ndarray, columns: np.ndarray, members: np.ndarray, factor: np.ndarray
) -> float:
    return invert_factor(_equations_of(gram, columns, members), factor)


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
    """Add each subset's outputs to `outputs`, and give its inflation."""
    inflation = np.empty(len(masks))
    members = np.empty(masks.shape[1] + 1, np.int64)
    for subset in range(len(masks)):
        size = 0
        for column in range(masks.shape[1]):
            members[size] = column
            size += masks[subset, column]
        if size > max_size:
            inflation[subset] = np.inf
            continue
        if must_stop(size * (size * (size + columns.shape[1]) + outputs[subset].size)):
            break
        factor = np.empty((size, size))
        inflation[subset] = invert_factor(_equations_of(gram, columns, members[:size]), factor)
        if inflation[subset] == np.inf:
            continue
        wanted = np.empty(size)
        solution = np.empty(size)
        for target in range(rhs.shape[1]):
            for i in range(size):
                wanted[i] = rhs[members[i], target]
            solve_by_factor(factor, wanted, solution)
            out = outputs[subset, target]
            for i in range(size):
                values = test[members[i]]
                coef = solution[i]
                for row in range(len(out)):
                    out[row] += coef * values[row]
    return inflation


@summing_kernel
def _remainders(
    test: np.ndarray, new: np.ndarray, borders: np.ndarray, whitened: np.ndarray
) -> np.ndarray:
    """``test[new] - borders @ whitened``, two rows of `whitened` at a time."""
    out = np.empty((len(new), test.shape[1]))
    n_base = len(whitened)
    for start in range(0, test.shape[1], _ROWS_PER_CHUNK):
        first = np.uint64(start)
        stop = np.uint64(min(start + _ROWS_PER_CHUNK, test.shape[1]))
        for at in range(len(new)):
            column = np.uint64(new[at])
            for row in range(first, stop):
                out[at, row] = test[column, row]
            for i in range(0, n_base, 2):
                j = min(i + 1, n_base - 1)
                of_i = borders[at, i]
                of_j = borders[at, j] if j > i else 0.0
                for row in range(first, stop):
                    out[at, row] -= of_i * whitened[i, row] + of_j * whitened[j, row]
    return out


@summing_kernel
def _solve_pivots(borders: np.ndarray, slopes: np.ndarray, rhs: np.ndarray) -> np.ndarray:
    """`_solve_complements` for blocks of one column, whose complement is a number."""
    inflation = np.empty(len(rhs))
    for column in range(len(rhs)):
        pivot = 1 - row_product(borders, column, column)
        inflation[column] = (
            (1 + row_product(slopes, column, column)) / pivot if pivot > 0 else np.inf
        )
        for target in range(rhs.shape[1]):
            rhs[column, target] /= pivot
    return inflation


@summing_kernel
def _solve_complements(
    gram: np.ndarray,
    columns: np.ndarray,
    new: np.ndarray,
    bounds: np.ndarray,
    borders: np.ndarray,
    slopes: np.ndarray,
    rhs: np.ndarray,
) -> np.ndarray:
    """Solve each block's Schur complement S for its rows of `rhs`, in place.

    Returns what each block adds to the inflation: the trace of ``S^-1 (I + slopes @ slopes.T)``.
    """
    inflation = np.empty(len(bounds) - 1)
    whitened = np.empty(slopes.shape[1])
    for block in range(len(inflation)):
        first, stop = bounds[block], bounds[block + 1]
        if must_stop((stop - first) ** 2 * max(columns.shape[1], len(whitened))):
            break
        complement = _equations_of(gram, columns, new[first:stop])
        for i in range(stop - first):
            for j in range(i + 1):
                complement[i, j] -= row_product(borders, first + i, first + j)
        factor = np.empty(complement.shape)
        trace = invert_factor(complement, factor)
        if trace < np.inf:
            _solve_in_place(factor, rhs[first:stop])
            for i in range(stop - first):
                whitened[:] = 0.0
                for j in range(i + 1):
                    slope = slopes[first + j]
                    for at in range(len(whitened)):
                        whitened[at] += factor[i, j] * slope[at]
                for value in whitened:
                    trace += value * value
        inflation[block] = trace
    return inflation


@summing_kernel
def _solve_diagonal_blocks(
    matrix: np.ndarray, members: np.ndarray, bounds: np.ndarray, rhs: np.ndarray
) -> np.ndarray:
    """Solve each block's part of `matrix` for its rows of `rhs`, in place; tell which failed."""
    has_failed = np.zeros(len(bounds) - 1, np.bool_)
    for block in range(len(has_failed)):
        first, stop = bounds[block], bounds[block + 1]
        part = np.empty((stop - first, stop - first))
        for i in range(stop - first):
            for j in range(i + 1):
                part[i, j] = matrix[members[first + i], members[first + j]]
        factor = np.empty(part.shape)
        has_failed[block] = invert_factor(part, factor) == np.inf
        if not has_failed[block]:
            _solve_in_place(factor, rhs[first:stop])
    return has_failed
