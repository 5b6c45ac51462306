"""A table less its means, with the products that every decomposition needs."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from skunsup._core.execution.chunks import chunks, slices
from skunsup._core.execution.jit import kernel
from skunsup._core.execution.memory import require_memory
from skunsup._core.execution.threads import thread_map
from skunsup._core.input.numeric import resolution, sample_of, writable


class Centred:
    """The matrix ``sqrt(weights) * (X - means[groups]) / scales``, made a block at a time.

    Attributes
    ----------
    means : ndarray of shape (n_groups, n_features)
    totals : ndarray of shape (n_groups,)
        The weight of each group.
    squares : ndarray of shape (n_features,)
        The weighted sum of each column's squared deviations, before scaling. A column that
        varies only by rounding counts as constant, or scaling would make a variable of it.
    """

    def __init__(self, X: Any, weights: np.ndarray, groups: np.ndarray) -> None:
        self.X, self.weights, self.groups = X, weights, groups
        self.shape, self.scales = X.shape, np.ones(X.shape[1])
        self._varies = np.ones(X.shape[1])
        self.totals, self._roots = np.bincount(groups, weights), np.sqrt(weights)
        self.means, self.squares = self._moments()
        rounding = self.totals @ (resolution(X.dtype) * self.means) ** 2
        if (is_rounding := (self.squares > 0) & (self.squares <= rounding)).any():
            self._make_constant(is_rounding)

    def standardize(self, scales: np.ndarray) -> None:
        """Divide the columns by `scales`, or by one where that is zero; before any product."""
        self.scales = np.where(scales > 0, scales, 1.0)

    def _make_constant(self, columns: np.ndarray) -> None:
        self.squares[columns] = self._varies[columns] = 0

    def _moments(self) -> tuple[np.ndarray, np.ndarray]:
        # Measured from a row of each group, a constant is exactly zero and an offset does no harm.
        X, members = writable(self.X), np.empty(len(self.totals), dtype=int)
        members[self.groups] = np.arange(len(X))
        shifts = X[members].astype(float)

        def work(rows: slice) -> tuple:
            return _sums(X[rows], self.weights[rows], self.groups[rows], shifts)

        with thread_map() as mapper:
            parts = list(mapper(work, chunks(len(X), 2**18 // X.shape[1] + 1)))
        sums, squares = (sum(own) for own in zip(*parts, strict=True))
        offsets = sums / self.totals[:, None]
        return shifts + offsets, np.maximum(squares - self.totals @ offsets**2, 0)

    def block(self, rows: slice, dtype: Any = float) -> np.ndarray:
        X = writable(self.X[rows])
        out = np.empty(X.shape, dtype)
        factors = self._varies / self.scales
        _centre(X, self._roots[rows], self.groups[rows], self.means, factors, out)
        return out

    @functools.cached_property
    def whole(self) -> np.ndarray:
        return self.block(slice(None))

    def gram(self, dtype: Any = float) -> np.ndarray:
        """``A.T @ A``; blocks are multiplied in `dtype`, and summed in float64."""
        self._require_square(self.shape[1])
        if self.shape[1] > 2048:
            return self.whole.T @ self.whole
        return self._sum_over_blocks(lambda block: block.T @ block, dtype)

    def projected_gram(self, basis: np.ndarray) -> np.ndarray:
        """``(A @ basis).T @ (A @ basis)``."""
        return self._sum_over_blocks(lambda block: (part := block @ basis).T @ part, float)

    def row_gram(self) -> np.ndarray:
        """``A @ A.T``."""
        self._require_square(self.shape[0])
        return self.whole @ self.whole.T

    def times(self, right: np.ndarray) -> np.ndarray:
        return self.whole @ right

    def transposed_times(self, right: np.ndarray) -> np.ndarray:
        return (right.T @ self.whole).T

    def _sum_over_blocks(self, product: Callable, dtype: Any) -> Any:
        size = max(2**16 // self.shape[1], 2 * self.shape[1], 512)

        def work(chunk: slice) -> np.ndarray:
            total: Any = 0.0
            for start in range(chunk.start, chunk.stop, size):
                part = product(self.block(slice(start, min(start + size, chunk.stop)), dtype))
                total += part.astype(float, copy=False)
            return total

        with thread_map() as mapper:
            return sum(mapper(work, chunks(self.shape[0], size)))

    def _require_square(self, size: int) -> None:
        way_out = "Keep fewer columns; for PCA, far fewer components will do too."
        require_memory(32 * size**2, f"A {size:,} x {size:,} eigenproblem", way_out)


class SparseCentred(Centred):
    """The means are subtracted from each product, so X stays sparse."""

    def _moments(self) -> tuple[np.ndarray, np.ndarray]:
        (n, width), X = self.shape, self.X.astype(float)
        # Only a column without zeros can lie far from the origin, and it can be shifted.
        is_full = np.bincount(X.indices, minlength=width) == n
        shifts = np.where(is_full, X[:1].toarray()[0], 0)
        if is_full.any():
            X.data -= shifts[X.indices]
        X.data *= np.repeat(self._roots, np.diff(X.indptr))
        self._weighted = X
        self._members = sparse.csr_array((self._roots, (np.arange(n), self.groups)))
        self._offsets = (self._members.T @ X).toarray() / self.totals[:, None]
        squares = np.bincount(X.indices, X.data**2, width) - self.totals @ self._offsets**2
        return shifts + self._offsets, np.maximum(squares, 0)

    def _make_constant(self, columns: np.ndarray) -> None:
        self.squares[columns] = self._offsets[:, columns] = 0
        self._weighted.data[columns[self._weighted.indices]] = 0

    def block(self, rows: slice, dtype: Any = float) -> np.ndarray:
        return (self._weighted[rows].toarray() - self._members[rows] @ self._offsets) / self.scales

    def gram(self, dtype: Any = float) -> np.ndarray:
        self._require_square(self.shape[1])
        if self._weighted.nnz > 0.05 * self.shape[0] * self.shape[1] and self.shape[1] <= 2048:
            return super().gram()
        raw = (self._weighted.T @ self._weighted).toarray()
        return (raw - self._offsets.T * self.totals @ self._offsets) / np.outer(
            self.scales, self.scales
        )

    def projected_gram(self, basis: np.ndarray) -> np.ndarray:
        basis = basis / self.scales[:, None]
        centres = self._offsets @ basis
        pieces = slices(self.shape[0], 4096)
        parts = (self._weighted[rows] @ basis - self._members[rows] @ centres for rows in pieces)
        return functools.reduce(np.add, (part.T @ part for part in parts))

    def row_gram(self) -> np.ndarray:
        self._require_square(self.shape[0])
        scaled = sparse.csr_array(self._weighted.multiply(1 / self.scales))
        gram = (scaled @ scaled.T).toarray()
        for _ in range(2):
            gram = (gram - self._members @ (self._members.T @ gram / self.totals[:, None])).T
        return gram

    def times(self, right: np.ndarray) -> np.ndarray:
        right = (right.T / self.scales).T
        return self._weighted @ right - self._members @ (self._offsets @ right)

    def transposed_times(self, right: np.ndarray) -> np.ndarray:
        raw = self._weighted.T @ right - self._offsets.T @ (self._members.T @ right)
        return (raw.T / self.scales).T


def centred(X: Any, weights: np.ndarray | None = None, groups: np.ndarray | None = None) -> Centred:
    """Every group needs some weight."""
    weights = np.ones(X.shape[0]) if weights is None else weights
    groups = np.zeros(X.shape[0], dtype=int) if groups is None else groups
    if not weights.all():
        X, weights, groups = (array[weights > 0] for array in (X, weights, groups))
    return (SparseCentred if sparse.issparse(X) else Centred)(X, weights, groups)


def standardized(X: np.ndarray, mean: np.ndarray, scales: np.ndarray, dtype: Any) -> np.ndarray:
    """``(X - mean) / scales``, computed in float64 and stored in `dtype`."""
    out, groups = np.empty(X.shape, dtype), np.zeros(len(X), dtype=int)
    _centre(writable(X), np.ones(len(X)), groups, np.array(mean, ndmin=2), 1 / scales, out)
    return out


def project(X: Any, mean: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """``(X - mean) @ basis`` in the dtype of X."""
    if sparse.issparse(X):
        return (X @ basis - mean @ basis).astype(X.dtype, copy=False)
    basis = basis.astype(X.dtype, copy=False)
    # Near the origin, subtracting afterwards loses less than a digit, and saves a pass.
    is_near = len(X) > 4096 and (abs(mean) <= 4 * abs(sample_of(X, 32) - mean).mean(axis=0)).all()
    out = np.empty((len(X), basis.shape[1]), X.dtype)
    near = np.zeros(len(mean), X.dtype) if is_near else mean.astype(X.dtype)
    rest = ((mean - near) @ basis).astype(X.dtype)
    size = max(2**16 // X.shape[1], 256)

    def work(rows: slice) -> None:
        own, own_out = X[rows], out[rows]
        for part in slices(len(own), size):
            shifted = own[part] if is_near else own[part] - near
            np.subtract(shifted @ basis, rest, out=own_out[part])

    with thread_map() as mapper:
        list(mapper(work, chunks(len(X), size)))
    return out


@kernel
def _sums(X: np.ndarray, weights: np.ndarray, groups: np.ndarray, shifts: np.ndarray) -> tuple:
    sums, squares = np.zeros(shifts.shape), np.zeros(X.shape[1])
    for row in range(len(X)):
        group, weight = groups[row], weights[row]
        for column in range(X.shape[1]):
            deviation = X[row, column] - shifts[group, column]
            sums[group, column] += weight * deviation
            squares[column] += weight * deviation * deviation
    return sums, squares


@kernel
def _centre(
    X: np.ndarray,
    roots: np.ndarray,
    groups: np.ndarray,
    means: np.ndarray,
    factors: np.ndarray,
    out: np.ndarray,
) -> None:
    for row in range(len(X)):
        group, root = groups[row], roots[row]
        for column in range(X.shape[1]):
            out[row, column] = (X[row, column] - means[group, column]) * factors[column] * root
