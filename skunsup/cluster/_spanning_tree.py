"""Minimum spanning trees in linear memory, whose edges are single linkage's merges."""

from collections.abc import Callable
from typing import Any

import numpy as np

from skunsup._core.execution.chunks import chunks
from skunsup._core.execution.jit import kernel, summing_kernel
from skunsup._core.execution.polling import must_stop
from skunsup._core.execution.stopping import end_piece
from skunsup._numerics.kdtree import Tree, box_gap, build_tree, leaf_blocks, leaf_squares
from skunsup.cluster._dendrogram import Merges, find_root

_LEAF = 64
_FAR: Any = np.iinfo(np.int64).max


def euclidean_tree(X: np.ndarray, mapper: Callable) -> Merges:
    # Boxes rule out little unless there are many more rows than corners.
    if len(X) < 2 ** (X.shape[1] + 2):
        return Merges(*_euclidean_prim(np.array(X, dtype=float)))
    return _boruvka(build_tree(X, _LEAF), mapper)


def prim(n: int, distances_from: Callable[[int], np.ndarray]) -> Merges:
    merges = Merges(np.empty((n - 1, 2), dtype=int), np.empty(n - 1))
    gaps, anchors, is_outside, newest = np.full(n, np.inf), np.zeros(n, int), np.ones(n, bool), 0
    for step in range(n - 1):
        end_piece()
        is_outside[newest], gaps[newest] = False, np.inf
        distances = distances_from(newest)
        is_closer = is_outside & (distances < gaps)
        gaps[is_closer], anchors[is_closer] = distances[is_closer], newest
        newest = int(gaps.argmin())
        merges.pairs[step], merges.heights[step] = (anchors[newest], newest), gaps[newest]
    return merges


@summing_kernel
def _euclidean_prim(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rows that join the tree are swapped to the end, so each scan is shorter."""
    n, joining = len(X), 0
    rows, anchors, gaps = np.arange(n), np.zeros(n, np.int64), np.full(n, np.inf)
    pairs, heights = np.empty((n - 1, 2), np.int64), np.empty(n - 1)
    for last in range(n - 1, 0, -1):
        if must_stop(last * X.shape[1]):
            break
        point, newest = X[joining].copy(), rows[joining]
        for axis in range(X.shape[1]):
            X[joining, axis] = X[last, axis]
        rows[joining], anchors[joining], gaps[joining] = rows[last], anchors[last], gaps[last]
        least = np.inf
        for row in range(last):
            square = 0.0
            for axis in range(X.shape[1]):
                square += (X[row, axis] - point[axis]) ** 2
            if square < gaps[row]:
                gaps[row], anchors[row] = square, newest
            if gaps[row] < least:
                least, joining = gaps[row], row
        pairs[last - 1, 0], pairs[last - 1, 1] = anchors[joining], rows[joining]
        heights[last - 1] = np.sqrt(least)
    return pairs, heights


def _boruvka(tree: Tree, mapper: Callable) -> Merges:
    """In each round, every component takes its shortest edge to another."""
    n, n_leaves = len(tree.points), len(tree.starts) // 2 + 1
    merges = Merges(np.empty((n - 1, 2), dtype=int), np.empty(n - 1))
    components, n_components = np.arange(n), n
    # For each point, the nearest outsider seen so far and its squared distance.
    seen = np.arange(n), np.full(n, np.inf)
    pieces = chunks(n_leaves, 128)
    blocks, slots = leaf_blocks(tree)
    lane_components = np.zeros(blocks[:, 0].shape, dtype=int)
    while n_components > 1:
        lane_components.flat[slots] = components
        state = (
            tree,
            blocks,
            lane_components,
            components,
            *_prepare(tree, components, n_components, *seen),
            *seen,
        )
        list(mapper(lambda leaves: _search(*state, leaves.start, leaves.stop), pieces))  # noqa: B023
        n_components = _join(components, n_components, *seen, *merges)
    return Merges(tree.order[merges.pairs], np.sqrt(merges.heights))


@kernel
def _prepare(
    tree: Tree, components: np.ndarray, n_components: int, outsiders: np.ndarray, gaps: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The one component under each node, or -1; and each component's shortest known edge."""
    n_nodes, bounds = len(tree.starts), np.full(n_components, np.inf)
    owners = np.empty(n_nodes, np.int64)
    for node in range(n_nodes - 1, -1, -1):
        if node < n_nodes // 2:
            owners[node] = (
                owners[2 * node + 1] if owners[2 * node + 1] == owners[2 * node + 2] else -1
            )
            continue
        owner = components[tree.starts[node]]
        for row in range(tree.starts[node], tree.stops[node]):
            own = components[row]
            owner = owner if own == owner else -1
            gaps[row] = np.inf if components[outsiders[row]] == own else gaps[row]
            bounds[own] = min(bounds[own], gaps[row])
        owners[node] = owner
    return owners, bounds


@kernel
def _search(
    tree: Tree,
    blocks: np.ndarray,
    lane_components: np.ndarray,
    components: np.ndarray,
    owners: np.ndarray,
    known_bounds: np.ndarray,
    outsiders: np.ndarray,
    gaps: np.ndarray,
    first: int,
    stop: int,
) -> None:
    """Walk the tree once for each leaf, as far as its components' shortest edges reach."""
    points, _, starts, stops, low, high = tree
    bounds, first_leaf = known_bounds.copy(), len(starts) // 2
    stack, stacked_gaps, squares = np.empty(64, np.int64), np.empty(64), np.empty(blocks.shape[2])
    for home in range(first_leaf + first, first_leaf + stop):
        reach, depth, ancestor = 0.0, 1, home
        for row in range(starts[home], stops[home]):
            reach = max(reach, bounds[components[row]])
        stack[0], stacked_gaps[0] = home, 0.0
        while depth or ancestor:
            if depth == 0:
                # Go outwards: the next ancestor's sibling.
                stack[0], ancestor, depth = ((ancestor - 1) ^ 1) + 1, (ancestor - 1) // 2, 1
                stacked_gaps[0] = box_gap(low, high, home, low, high, stack[0])
            depth -= 1
            node = stack[depth]
            if stacked_gaps[depth] >= reach or owners[node] == owners[home] >= 0:
                continue
            if node < first_leaf:
                left = box_gap(low, high, home, low, high, 2 * node + 1)
                right = box_gap(low, high, home, low, high, 2 * node + 2)
                stack[depth], stacked_gaps[depth] = 2 * node + 1 + (left <= right), max(left, right)
                stack[depth + 1] = 2 * node + 1 + (left > right)
                stacked_gaps[depth + 1], depth = min(left, right), depth + 2
                continue
            if must_stop(_LEAF * _LEAF * points.shape[1]):
                return
            reach = 0.0
            for row in range(starts[home], stops[home]):
                own = components[row]
                best = bounds[own]
                if own != owners[node] and box_gap(points, points, row, low, high, node) < best:
                    leaf = np.uint64(node - first_leaf)
                    leaf_squares(blocks, leaf, points, row, squares)
                    # Distances order as their bits do, and the lowest bits can carry the lane.
                    least = _FAR
                    for lane in range(len(squares)):
                        key = np.float64(squares[lane]).view(np.int64) & ~63 | lane
                        least = min(least, key if lane_components[leaf, lane] != own else _FAR)
                    if least < _FAR and squares[least & 63] < best:
                        bounds[own] = gaps[row] = best = squares[least & 63]
                        outsiders[row] = starts[node] + (least & 63)
                reach = max(reach, best)


@kernel
def _join(
    components: np.ndarray,
    n_components: int,
    outsiders: np.ndarray,
    gaps: np.ndarray,
    pairs: np.ndarray,
    squares: np.ndarray,
) -> int:
    """Add each component's shortest edge, and renumber the components; gives their number."""
    n, parents = len(components), np.arange(n_components)
    shortest, ends = np.full(n_components, np.inf), np.zeros(n_components, np.int64)
    for row in range(n):
        if gaps[row] < shortest[components[row]]:
            shortest[components[row]], ends[components[row]] = gaps[row], row
    for end in ends:
        a, b = find_root(parents, components[end]), find_root(parents, components[outsiders[end]])
        if a != b:
            parents[max(a, b)], step = min(a, b), n - n_components
            pairs[step, 0], pairs[step, 1], squares[step] = end, outsiders[end], gaps[end]
            n_components -= 1
    names, n_named = np.empty(len(parents), np.int64), 0
    for old in range(len(parents)):
        names[old] = n_named if parents[old] == old else names[parents[old]]
        n_named += parents[old] == old
    for row in range(n):
        components[row] = names[components[row]]
    return n_components
