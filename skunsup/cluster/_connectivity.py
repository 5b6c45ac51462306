"""From the user's matrix of connectivity to edges that join all rows."""

import warnings
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from skunsup._core.aliases import Table
from skunsup._core.execution.memory import require_memory
from skunsup._core.input.validation import check_array
from skunsup._numerics.pieces import pieces
from skunsup.cluster._boruvka_in_blocks import CELLS_PER_BLOCK
from skunsup.cluster._dendrogram import Merges
from skunsup.cluster._metric import Metric

# An edge's ends, its length, and its entries in a dictionary and a heap.
_BYTES_PER_EDGE = 150


class Connections(NamedTuple):
    """Each edge once, with its length; and the number of pieces that the user's graph had."""

    edges: Merges
    n_components: int


def connections(connectivity: Table, metric: Metric) -> Connections:
    """Read a graph whose direction and weights do not count, and join its pieces."""
    n_rows = metric.n_rows
    given = check_array(connectivity, accept_sparse="coo", input_name="connectivity")
    if given.shape != (n_rows, n_rows):
        raise ValueError(f"connectivity must have the shape {(n_rows, n_rows)}; got {given.shape}.")
    is_edge = sparse.csr_array(given != 0)
    graph = sparse.triu(is_edge + is_edge.T, k=1, format="csr")
    n_components, labels = connected_components(graph, directed=False)
    n_edges = graph.nnz + n_components * (n_components - 1) // 2
    purpose = f"Linking {graph.nnz:,} edges in {n_components:,} connected components"
    require_memory(_BYTES_PER_EDGE * n_edges, purpose, "Pass a sparse, connected graph.")

    pairs = np.column_stack(graph.nonzero())
    if n_components > 1:
        warnings.warn(
            f"The connectivity has {n_components} connected components. Each two of them are "
            "joined at their nearest rows.",
            stacklevel=4,
        )
        pairs = np.vstack([pairs, *_bridges(metric, labels)])
    return Connections(Merges(pairs, metric.along(pairs)), int(n_components))


def _bridges(metric: Metric, labels: np.ndarray) -> list[np.ndarray]:
    """For each component, the nearest pair of rows between it and each later one."""
    order = np.argsort(labels, kind="stable")
    bounds = np.append(0, np.bincount(labels).cumsum())
    bridges = []
    for component in range(len(bounds) - 2):
        start, stop = bounds[component : component + 2]
        later = order[stop:]
        nearest, distances = _nearest_among(metric, order[start:stop], later)
        by_distance = np.lexsort([distances, labels[later]])
        # That order keeps each later component's rows together, with its nearest one first.
        later_starts = bounds[component + 1 : -1] - stop
        best = by_distance[later_starts]
        bridges.append(np.column_stack([nearest[best], later[best]]))
    return bridges


def _nearest_among(
    metric: Metric, members: np.ndarray, others: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each of the other rows, its nearest member and the distance to it."""
    nearest = np.empty(len(others), int)
    distances = np.empty(len(others))
    for rows in pieces(len(others), len(members), max_size=CELLS_PER_BLOCK // len(members) + 1):
        block = metric.among(others[rows], members)
        nearest[rows] = members[block.argmin(axis=1)]
        distances[rows] = block.min(axis=1)
    return nearest, distances
