"""Chow and Liu's dependency tree: the maximum spanning tree of pairwise mutual information."""

import functools

import numpy as np

from skunsup._core.execution.chunks import slices
from skunsup._core.execution.jit import kernel
from skunsup._core.execution.polling import must_stop
from skunsup._numerics.pieces import gram

# This many rows are one-hot coded at a time, which bounds the memory that the coding takes.
_ROWS_PER_BLOCK = 4096
# In the operations that `must_stop` counts.
_WORK_PER_LOGARITHM = 10


def pairwise_information(codes: np.ndarray, n_values: np.ndarray) -> np.ndarray:
    """Mutual information in nats between all columns of `codes`, with a zero diagonal.

    Column ``j`` holds integers below ``n_values[j]``. The product of the one-hot
    matrix with itself holds every pair's table of counts.
    """
    # The values of column j have the one-hot columns from bounds[j] up to bounds[j + 1].
    bounds = np.concatenate([[0], np.cumsum(n_values)])
    parts = (_pair_counts(codes[rows], bounds) for rows in slices(len(codes), _ROWS_PER_BLOCK))
    counts = functools.reduce(np.add, parts)
    return _information_from_counts(counts, bounds, float(len(codes)))


def _pair_counts(codes: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    one_hot = np.zeros((len(codes), bounds[-1]))
    np.put_along_axis(one_hot, codes + bounds[:-1], 1.0, axis=1)
    return gram(one_hot)


@kernel
def _information_from_counts(counts: np.ndarray, bounds: np.ndarray, n_rows: float) -> np.ndarray:
    """Sum ``p(a, b) log(p(a, b) / (p(a) p(b)))`` over the values a and b of each pair of columns.

    The diagonal of `counts` holds the count of each value alone.
    """
    n_columns = len(bounds) - 1
    information = np.zeros((n_columns, n_columns))
    for i in range(n_columns):
        if must_stop(_WORK_PER_LOGARITHM * (bounds[i + 1] - bounds[i]) * bounds[i]):
            break
        for j in range(i):
            nats = 0.0
            for a in range(bounds[i], bounds[i + 1]):
                for b in range(bounds[j], bounds[j + 1]):
                    both = counts[a, b]
                    if both > 0:
                        nats += both * np.log(both * n_rows / (counts[a, a] * counts[b, b]))
            information[i, j] = information[j, i] = nats / n_rows
    return information


@kernel
def maximum_spanning_tree(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Grow Prim's tree from node 0. Edges of weight zero count, so it spans every node.

    Returns
    -------
    order : ndarray of shape (n_nodes,)
        The nodes as they joined the tree, so each comes after its parent.
    parents : ndarray of shape (n_nodes,)
        Each node's parent, or -1 for the root.
    """
    n_nodes = len(weights)
    order = np.zeros(n_nodes, np.int64)
    parents = np.full(n_nodes, -1, np.int64)
    heaviest_edge = np.full(n_nodes, -np.inf)
    is_outside = np.ones(n_nodes, np.bool_)
    for step in range(1, n_nodes):
        if must_stop(n_nodes):
            break
        newest = order[step - 1]
        is_outside[newest] = False
        best = -1
        for node in range(n_nodes):
            if is_outside[node]:
                if weights[newest, node] > heaviest_edge[node]:
                    heaviest_edge[node] = weights[newest, node]
                    parents[node] = newest
                if best < 0 or heaviest_edge[node] > heaviest_edge[best]:
                    best = node
        order[step] = best
    return order, parents
