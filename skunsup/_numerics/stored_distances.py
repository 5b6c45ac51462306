"""Sparse matrices of distances. A stored zero is a neighbour, and a missing entry is none."""

import numpy as np
from scipy import sparse

from skunsup._core.aliases import Sparse


def without_diagonal(graph: Sparse) -> Sparse:
    """Drop each row's distance to itself, and keep the other stored zeros."""
    stored = graph.tocoo()
    is_edge = stored.row != stored.col
    ends = stored.row[is_edge], stored.col[is_edge]
    return sparse.csr_array((stored.data[is_edge], ends), shape=stored.shape)


def nearest_stored(graph: Sparse, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Give the columns and the values of each CSR row's k least distances, nearest first.

    Where a row stores fewer than k, the rest are infinite.
    """
    n_queries = graph.shape[0]
    queries = np.repeat(np.arange(n_queries), np.diff(graph.indptr))
    order = np.lexsort([graph.data, queries])
    ranks = np.arange(len(order)) - graph.indptr[queries]
    is_near = ranks < k
    cells = queries[is_near], ranks[is_near]
    columns = np.zeros((n_queries, k), int)
    distances = np.full((n_queries, k), np.inf)
    columns[cells] = graph.indices[order[is_near]]
    distances[cells] = graph.data[order[is_near]]
    return columns, distances
