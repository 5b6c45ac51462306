"""Exact nearest neighbours, by products of blocks."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from skunsup._core.execution.chunks import slices
from skunsup._core.execution.jit import kernel, summing_kernel
from skunsup._core.execution.threads import thread_map
from skunsup._core.input.numeric import rough_centre, sample_of
from skunsup._numerics.distances import squared_distances

_QUERIES, _REFERENCES, _RUN = 256, 1024, 32
# With more columns than this, a k-d tree gives way to comparing all pairs.
_MAX_TREE_WIDTH = 12
# About this many distances are held at a time when only the nearest row is wanted.
_CELLS_FOR_NEAREST = 2**24


class Neighbours(NamedTuple):
    """For each query, nearest first: positions among the references, and squared distances."""

    rows: np.ndarray
    squares: np.ndarray


def nearest_rows(queries: np.ndarray, references: np.ndarray) -> np.ndarray:
    """The position of each query's nearest reference, by Euclidean distance."""
    if references.shape[1] <= _MAX_TREE_WIDTH:
        _, rows = KDTree(references).query(queries)
        return rows
    return nearest_rows_by(squared_distances, queries, references)


def nearest_rows_by(
    distances: Callable[[np.ndarray, np.ndarray], np.ndarray],
    queries: np.ndarray,
    references: np.ndarray,
) -> np.ndarray:
    """The same by any function that gives a matrix of distances. Of equals, the first wins."""
    pieces = slices(len(queries), _CELLS_FOR_NEAREST // len(references) + 1)
    return np.concatenate(
        [distances(queries[piece], references).argmin(axis=1) for piece in pieces]
    )


def roughly_nearest_rows(
    queries: np.ndarray, references: np.ndarray, pieces: list[slice]
) -> np.ndarray:
    """Like `nearest_rows`, but in float32 and unchecked, so a near tie may go either way.

    The rows must be centred. `pieces` cuts the queries into tasks for the threads.
    """
    unit = np.abs(references).max() or 1
    small_queries = (queries / unit).astype("float32")
    small_references = (references / unit).astype("float32")
    half_norms = (small_references**2).sum(axis=1) / 2

    def search(piece: slice) -> np.ndarray:
        return (small_queries[piece] @ small_references.T - half_norms).argmax(axis=1)

    with thread_map() as mapper:
        return np.concatenate(list(mapper(search, pieces)))


def euclidean_neighbours(queries: Any, references: Any, k: int, mapper: Callable) -> Neighbours:
    def carefully(chosen: Any) -> Neighbours:
        n, size = chosen.shape[0], 2**22 // references.shape[0] + 1
        return among_squares(
            lambda rows: squared_distances(chosen[rows], references), n, size, k, mapper
        )

    if sparse.issparse(queries) or sparse.issparse(references):
        return carefully(queries)
    origin = rough_centre(references)
    left, right = queries - origin, references - origin
    unit = np.median(np.abs(sample_of(right)).max(axis=1)) or np.abs(right).max() or 1.0
    small_left, small_right = (
        (X / unit).clip(-1e15, 1e15).astype("float32") for X in (left, right)
    )
    halves = np.einsum("ij,ij->i", small_right, small_right) / 2

    def work(piece: slice) -> Neighbours:
        shape = piece.stop - piece.start, k
        rows, heaps = np.zeros(shape, int), np.full(shape, np.inf, "float32")
        for block in slices(len(right), _REFERENCES):
            products = small_left[piece] @ small_right[block].T
            _keep_nearest(products, halves[block], block.start, heaps, rows)
        return _sorted(rows, _exact_squares(left[piece], right, rows))

    found = _stacked(mapper(work, slices(len(left), _QUERIES)))
    # In a tight group far from the centre, float32 cannot tell the neighbours apart.
    farthest = found.squares[:, -1]
    if (doubtful := (farthest < 1e-3 * np.einsum("ij,ij->i", left, left)) & (farthest > 0)).any():
        found.rows[doubtful], found.squares[doubtful] = carefully(queries[doubtful])
    return found


def among_squares(squares_of: Callable, n: int, size: int, k: int, mapper: Callable) -> Neighbours:
    """From a function that gives the squared distances of `size` queries at a time."""

    def work(piece: slice) -> Neighbours:
        squares = squares_of(piece)
        rows = np.argpartition(squares, k - 1, axis=1)[:, :k]
        return _sorted(rows, np.take_along_axis(squares, rows, axis=1))

    return _stacked(mapper(work, slices(n, size)))


def _sorted(rows: np.ndarray, squares: np.ndarray) -> Neighbours:
    order = np.argsort(squares, axis=1)
    return Neighbours(*(np.take_along_axis(array, order, axis=1) for array in (rows, squares)))


def _stacked(parts: Any) -> Neighbours:
    return Neighbours(*map(np.vstack, zip(*parts, strict=True)))


@kernel
def _keep_nearest(
    products: np.ndarray, halves: np.ndarray, first: int, heaps: np.ndarray, rows: np.ndarray
) -> None:
    """Each query keeps a heap with its farthest neighbour so far on top."""
    size, k = products.shape[1], heaps.shape[1]
    for query in range(len(products)):
        heap, members = heaps[query], rows[query]
        for start in range(0, size, _RUN):
            limit, hits = heap[0], 0
            for lane in range(min(_RUN, size - start)):
                at = np.uint64(start + lane)
                hits += halves[at] - products[query, at] < limit
            for column in range(start, min(start + _RUN, size) if hits else 0):
                value, node = halves[column] - products[query, column], 0
                if value < heap[0]:
                    while 2 * node + 1 < k:
                        child = 2 * node + 1
                        child += heap[min(child + 1, k - 1)] > heap[child]
                        if heap[child] <= value:
                            break
                        heap[node], members[node], node = heap[child], members[child], child
                    heap[node], members[node] = value, first + column


@summing_kernel
def _exact_squares(queries: np.ndarray, references: np.ndarray, rows: np.ndarray) -> np.ndarray:
    squares = np.empty(rows.shape)
    for query in range(len(rows)):
        for rank in range(rows.shape[1]):
            row, total = rows[query, rank], 0.0
            for column in range(queries.shape[1]):
                total += (queries[query, column] - references[row, column]) ** 2
            squares[query, rank] = total
    return squares
