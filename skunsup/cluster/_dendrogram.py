"""From merges to scipy's linkage matrix, and from that to labels."""

from typing import NamedTuple

import numpy as np

from skunsup._core.execution.jit import kernel


class Merges(NamedTuple):
    """Each merge as one row from either side, and its height; a merge follows those within it."""

    pairs: np.ndarray
    heights: np.ndarray


def linkage_matrix(merges: Merges) -> np.ndarray:
    """Put the lowest merge first."""
    order = np.argsort(merges.heights, kind="stable")
    return ordered_linkage_matrix(Merges(merges.pairs[order], merges.heights[order]))


def ordered_linkage_matrix(merges: Merges) -> np.ndarray:
    """Keep the merges in their order."""
    return _name_clusters(merges.pairs, merges.heights)


def components_below(merges: Merges, height: float) -> np.ndarray:
    """Label the rows by the clusters that the merges under `height` make."""
    children = linkage_matrix(merges)[:, :2].astype(int)
    return labels_after(children, int(np.count_nonzero(merges.heights < height)))


@kernel
def find_root(parents: np.ndarray, node: int) -> int:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@kernel
def _name_clusters(pairs: np.ndarray, heights: np.ndarray) -> np.ndarray:
    n = len(pairs) + 1
    parents, names, sizes = np.arange(n), np.arange(n), np.ones(n, np.int64)
    matrix = np.empty((n - 1, 4))
    for step in range(n - 1):
        a, b = find_root(parents, pairs[step, 0]), find_root(parents, pairs[step, 1])
        a, b = (a, b) if sizes[a] >= sizes[b] else (b, a)
        matrix[step, 0], matrix[step, 1] = min(names[a], names[b]), max(names[a], names[b])
        parents[b], names[a], sizes[a] = a, n + step, sizes[a] + sizes[b]
        matrix[step, 2], matrix[step, 3] = heights[step], sizes[a]
    return matrix


@kernel
def labels_after(children: np.ndarray, n_merges: int) -> np.ndarray:
    """The clusters after the first `n_merges`, numbered in the order of their first rows."""
    n, n_labels = len(children) + 1, 0
    tops, names, labels = np.arange(n + n_merges), np.full(n + n_merges, -1), np.empty(n, np.int64)
    for step in range(n_merges - 1, -1, -1):
        tops[children[step, 0]] = tops[children[step, 1]] = tops[n + step]
    for row in range(n):
        if names[tops[row]] < 0:
            names[tops[row]], n_labels = n_labels, n_labels + 1
        labels[row] = names[tops[row]]
    return labels
