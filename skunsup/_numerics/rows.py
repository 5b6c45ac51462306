"""Rows: their weights, their repeats, and chunks of them."""

from typing import Any

import numpy as np
from scipy import sparse

from skunsup._core.execution.jit import kernel
from skunsup._core.input.numeric import writable


def distinct_rows(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first of each set of equal rows, in sorted order, and each row's position among them."""
    order = np.lexsort(X.T[::-1])
    ordered = X[order]
    is_new = np.concatenate([[True], (ordered[1:] != ordered[:-1]).any(axis=1)])
    inverse = np.empty(len(X), dtype=np.int64)
    inverse[order] = is_new.cumsum() - 1
    return order[is_new], inverse


def canonical_rows(X: Any, weights: np.ndarray) -> tuple[Any, np.ndarray, np.ndarray]:
    """The distinct rows that have weight, their total weights, and each row's position (or -1).

    The order depends only on the values. So shuffled, repeated and weighted forms of a table
    become one and the same problem, and random draws from them agree.
    """
    kept = np.flatnonzero(weights)
    X = X if len(kept) == len(weights) else X[kept]
    direction = np.random.default_rng(0).uniform(1, 2, X.shape[1])
    if sparse.issparse(X):
        ranges = np.ravel((X.max(axis=0) - X.min(axis=0)).toarray())
        order = np.argsort(X @ (direction / np.where(ranges > 0, ranges, 1)))
        X = X[order]
        differs = np.diff((X[1:] != X[:-1]).indptr) > 0
    else:
        keys = _projections(writable(X), direction)
        order = np.argsort(keys)
        X, differs = X.take(order, axis=0), np.diff(keys[order]) != 0
        tied = np.flatnonzero(~differs)
        differs[tied] = ~_are_equal(X[tied], X[tied + 1])
    is_new, positions = np.concatenate([[True], differs]), np.full(len(weights), -1)
    positions[kept[order]] = is_new.cumsum() - 1
    totals = np.bincount(positions[kept], weights[kept])
    return X if is_new.all() else X[is_new], totals, positions


def draw_rows(masses: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """Positions drawn in proportion to `masses`, with replacement."""
    ends = masses.cumsum()
    return np.searchsorted(ends, rng.random(size) * ends[-1], side="right").clip(max=len(ends) - 1)


def _are_equal(A: np.ndarray, B: np.ndarray) -> np.ndarray:
    return ((A == B) | (np.isnan(A) & np.isnan(B))).all(axis=1)


@kernel
def _projections(X: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """Along `direction`, with each column scaled to its range and a missing value below it."""
    low, high = np.empty(X.shape[1]), np.empty(X.shape[1])
    low[:], high[:] = np.inf, -np.inf
    for row in range(len(X)):
        for column in range(X.shape[1]):
            value = X[row, column]
            low[column] = value if value < low[column] else low[column]
            high[column] = value if value > high[column] else high[column]
    keys, factors = np.empty(len(X)), np.empty(X.shape[1])
    for column in range(X.shape[1]):
        span = high[column] - low[column]
        factors[column] = direction[column] / (span if span > 0 else 1.0)
    for row in range(len(X)):
        key = 0.0
        for column in range(X.shape[1]):
            term = (X[row, column] - low[column]) * factors[column]
            key += term if term == term else -direction[column]
        keys[row] = key
    return keys
