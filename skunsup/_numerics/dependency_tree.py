"""Chow and Liu's dependency tree: the maximum spanning tree of pairwise mutual information."""

import functools

import numpy as np

from skunsup._core.execution.jit import kernel

_BLOCK = 4096


def pairwise_information(codes: np.ndarray, n_values: np.ndarray) -> np.ndarray:
    """Mutual information in nats between all columns of `codes`, with a zero diagonal.

    Column ``j`` holds integers below ``n_values[j]``. The product of the one-hot
    matrix with itself holds every pair's table of counts.
    """
    bounds = np.concatenate([[0], np.cumsum(n_values)])
    blocks = (codes[start : start + _BLOCK] for start in range(0, len(codes), _BLOCK))
    counts = functools.reduce(np.add, (_pair_counts(block, bounds) for block in blocks))
    return _information_of_blocks(counts, bounds, float(len(codes)))


def _pair_counts(codes: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    one_hot = np.zeros((len(codes), bounds[-1]))
    np.put_along_axis(one_hot, codes + bounds[:-1], 1.0, axis=1)
    return one_hot.T @ one_hot


@kernel
def _information_of_blocks(counts: np.ndarray, bounds: np.ndarray, total: float) -> np.ndarray:
    n = len(bounds) - 1
    information = np.zeros((n, n))
    for i in range(n):
        for j in range(i):
            nats = 0.0
            for a in range(bounds[i], bounds[i + 1]):
                for b in range(bounds[j], bounds[j + 1]):
                    both = counts[a, b]
                    if both > 0:
                        nats += both * np.log(both * total / (counts[a, a] * counts[b, b]))
            information[i, j] = information[j, i] = nats / total
    return information


@kernel
def maximum_spanning_tree(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Prim's tree from node 0: an order with parents first, and each node's parent (root: -1).

    Edges of weight zero count as edges, so the tree always spans every node.
    """
    n = len(weights)
    order = np.zeros(n, np.int64)
    parents = np.full(n, -1, np.int64)
    strongest = np.full(n, -np.inf)
    outside = np.ones(n, np.bool_)
    for step in range(1, n):
        newest, following = order[step - 1], -1
        outside[newest] = False
        for node in range(n):
            if outside[node]:
                if weights[newest, node] > strongest[node]:
                    strongest[node], parents[node] = weights[newest, node], newest
                if following < 0 or strongest[node] > strongest[following]:
                    following = node
        order[step] = following
    return order, parents
