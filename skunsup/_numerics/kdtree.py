"""A balanced kd-tree in flat arrays. The children of node i are 2i + 1 and 2i + 2."""

from typing import NamedTuple

import numpy as np

from skunsup._core.execution.jit import kernel, summing_kernel


class Tree(NamedTuple):
    """Node i holds ``points[starts[i]:stops[i]]``, inside the box from `low[i]` to `high[i]`.

    `points` are the given rows in `order`. The leaves are the later half of the nodes.
    """

    points: np.ndarray
    order: np.ndarray
    starts: np.ndarray
    stops: np.ndarray
    low: np.ndarray
    high: np.ndarray


def build_tree(X: np.ndarray, leaf_size: int) -> Tree:
    n, width = X.shape
    n_nodes = (2 << ((n - 1) // leaf_size).bit_length()) - 1
    ranges = np.zeros(n_nodes, int), np.full(n_nodes, n)
    boxes = np.full((n_nodes, width), np.inf), np.full((n_nodes, width), -np.inf)
    tree = Tree(np.array(X, dtype=float, order="C"), np.arange(n), *ranges, *boxes)
    _split_nodes(*tree)
    return tree


@kernel
def _split_nodes(
    points: np.ndarray,
    order: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
) -> None:
    n_nodes, width = low.shape
    for node in range(n_nodes):
        start, stop, widest = starts[node], stops[node], 0
        for row in range(start, stop):
            for axis in range(width):
                low[node, axis] = min(low[node, axis], points[row, axis])
                high[node, axis] = max(high[node, axis], points[row, axis])
        if node < n_nodes // 2:
            for axis in range(width):
                if high[node, axis] - low[node, axis] > high[node, widest] - low[node, widest]:
                    widest = axis
            middle = (start + stop) // 2
            _partition(points, order, np.int64(widest), start, stop - 1, middle)
            starts[2 * node + 1], stops[2 * node + 1] = start, middle
            starts[2 * node + 2], stops[2 * node + 2] = middle, stop


@kernel
def _partition(
    points: np.ndarray, order: np.ndarray, axis: int, first: int, last: int, middle: int
) -> None:
    """Hoare's selection, which splits equal values evenly."""
    while first < last:
        # A scrambled pivot position, since sorted and mirrored data defeat a fixed one.
        pivot = points[first + (first + last) * 40503 % 65521 * (last - first) // 65521, axis]
        left, right = first, last
        while left <= right:
            while points[left, axis] < pivot:
                left += 1
            while points[right, axis] > pivot:
                right -= 1
            if left <= right:
                order[left], order[right] = order[right], order[left]
                for at in range(points.shape[1]):
                    points[left, at], points[right, at] = points[right, at], points[left, at]
                left, right = left + 1, right - 1
        if right < middle:
            first = left
        if middle < left:
            last = right


def leaf_blocks(tree: Tree) -> tuple[np.ndarray, np.ndarray]:
    """The points as (leaf, axis, lane) for vector loops, padded with infinity; and their slots."""
    starts = tree.starts[len(tree.starts) // 2 :]
    leaves = np.repeat(np.arange(len(starts)), tree.stops[len(starts) - 1 :] - starts)
    lanes = np.arange(len(leaves)) - starts[leaves]
    leaf_size = (lanes.max() // 16 + 1) * 16
    blocks = np.full((len(starts), tree.points.shape[1], leaf_size), np.inf)
    blocks[leaves, :, lanes] = tree.points
    return blocks, leaves * leaf_size + lanes


@summing_kernel
def box_gap(
    low: np.ndarray, high: np.ndarray, box: int, lows: np.ndarray, highs: np.ndarray, other: int
) -> float:
    """The squared distance between two boxes. A point is a box with equal corners."""
    total, i, j = 0.0, np.uint64(box), np.uint64(other)
    for axis in range(low.shape[1]):
        above, below = low[i, axis] - highs[j, axis], lows[j, axis] - high[i, axis]
        gap = above if above > below else below
        total += gap * (gap + abs(gap))
    return total / 2


@summing_kernel
def leaf_squares(
    blocks: np.ndarray, leaf: int, points: np.ndarray, row: int, squares: np.ndarray
) -> None:
    """The squared distances from one of `points` to the lanes of a leaf, three axes at a time."""
    width, block = blocks.shape[1], np.uint64(leaf)
    for first in range(0, width, 3):
        i = np.uint64(first)
        j = np.uint64(min(first + 1, width - 1))
        k = np.uint64(min(first + 2, width - 1))
        x, y, z = points[row, i], points[row, j], points[row, k]
        for lane in range(len(squares)):
            square = (blocks[block, i, lane] - x) ** 2 + (squares[lane] if first else 0.0)
            square += (blocks[block, j, lane] - y) ** 2 if j > i else 0.0
            square += (blocks[block, k, lane] - z) ** 2 if k > j else 0.0
            squares[lane] = square
