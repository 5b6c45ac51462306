"""The two forces of t-SNE, with repulsion by a grouped Barnes-Hut sum.

The points are in the order of a kd-tree. Its shape is renewed only now and then, and its boxes at
every step. Each group of neighbouring points walks the tree once, and then sums what it
collected on the vector units.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from skunsup._core.execution.chunks import chunks
from skunsup._core.execution.jit import kernel, summing_kernel
from skunsup._core.execution.polling import must_stop
from skunsup._numerics.kdtree import build_tree

_LEAF, _LEAVES_PER_GROUP = 12, 4
# One row's attraction is summed so quickly that a poll for each would show.
_ROWS_PER_POLL = 16
# The repulsion is divided by the sum of w, which can round to zero if all points are far apart.
LEAST_NORMALIZER = 1e-30


class Sums(NamedTuple):
    """With w = 1 / (1 + d²): each point's sums of p w (y - y') and of w² (y - y'); the sum of w."""

    attraction: np.ndarray
    repulsion: np.ndarray
    normalizer: float


class Forces:
    def __init__(self, affinities: Any, theta: float, mapper: Callable) -> None:
        self._graph = (
            affinities.indptr.astype(np.int64),
            affinities.indices.astype("uint32"),
            affinities.data,
        )
        self._theta, self._map = theta, mapper

    def arrange(self, Y: np.ndarray) -> None:
        """Group points that are near each other now. An old grouping is slower, but as right."""
        tree = build_tree(Y, _LEAF)
        self._tree = tree.order, tree.starts, tree.stops

    def sums(self, Y: np.ndarray) -> Sums:
        (order, starts, stops), flat = self._tree, np.zeros((len(Y), 4), "float32")
        flat[:, : Y.shape[1]] = Y
        points, nodes = _summarize(flat, order, starts, stops)
        n_groups, is_solid = max((len(starts) + 1) // 2 // _LEAVES_PER_GROUP, 1), Y.shape[1] == 3
        attraction, repulsion = np.empty((2, len(Y), 3))

        def work(groups: slice) -> float:
            first, stop = n_groups - 1 + groups.start, n_groups - 1 + groups.stop
            _attract(flat, *self._graph, starts[first], stops[stop - 1], is_solid, attraction)
            return _repel(points, nodes, *self._tree, first, stop, self._theta, is_solid, repulsion)

        total = sum(self._map(work, chunks(n_groups, max(n_groups // 4, 16))))
        return Sums(attraction, repulsion, max(total - len(Y), LEAST_NORMALIZER))


@kernel
def _summarize(flat: np.ndarray, order: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> tuple:
    """The points in order, by axis; and each node's centroid, low corner and high corner."""
    points, nodes = np.empty((3, len(order)), np.float32), np.empty((len(starts), 3, 3), np.float32)
    for at in range(len(order)):
        for axis in range(3):
            points[axis, at] = flat[order[at], axis]
    for node in range(len(starts) - 1, -1, -1):
        size, left, right = stops[node] - starts[node], 2 * node + 1, 2 * node + 2
        for axis in range(3):
            if left < len(starts):
                share = (stops[left] - starts[left]) / size
                centre = share * nodes[left, 0, axis] + (1 - share) * nodes[right, 0, axis]
                low = min(nodes[left, 1, axis], nodes[right, 1, axis])
                high = max(nodes[left, 2, axis], nodes[right, 2, axis])
            else:
                centre, low, high = 0.0, np.float32(np.inf), np.float32(-np.inf)
                for at in range(starts[node], stops[node]):
                    value = points[axis, at]
                    centre, low, high = centre + value, min(low, value), max(high, value)
                centre /= size
            nodes[node, 0, axis], nodes[node, 1, axis], nodes[node, 2, axis] = centre, low, high
    return points, nodes


@summing_kernel
def _attract(
    flat: np.ndarray,
    starts: np.ndarray,
    others: np.ndarray,
    affinities: np.ndarray,
    first: int,
    stop: int,
    is_solid: bool,
    out: np.ndarray,
) -> None:
    one, zero, room = np.float32(1), np.float32(0), 16
    for row in range(first, stop):
        room = max(room, starts[row + 1] - starts[row] + 16)
    # Fetching the neighbours first, x and y as one word, leaves a loop that vectorizes.
    words, near = flat.view(np.int64), np.zeros((2, room), np.int64)
    pairs, shares = near.view(np.float32), np.zeros(room, np.float32)
    for row in range(first, stop):
        if row % _ROWS_PER_POLL == 0 and must_stop(_ROWS_PER_POLL * room):
            return
        start, size = starts[row], starts[row + 1] - starts[row]
        for step in range(size):
            at = np.uint64(start + step)
            near[0, step], shares[step] = words[np.uint64(others[at]), 0], affinities[at]
            if is_solid:
                near[1, step] = words[np.uint64(others[at]), 1]
        while size % 16:
            shares[size], size = zero, size + 1
        x, y, z = flat[row, 0], flat[row, 1], flat[row, 2]
        pull_x, pull_y, pull_z = zero, zero, zero
        for step in range(size):
            dx, dy = x - pairs[0, 2 * step], y - pairs[0, 2 * step + 1]
            dz = z - pairs[1, 2 * step] if is_solid else zero
            weight = shares[step] / (one + dx * dx + dy * dy + dz * dz)
            pull_x += weight * dx
            pull_y += weight * dy
            pull_z += weight * dz
        out[row, 0], out[row, 1], out[row, 2] = pull_x, pull_y, pull_z


@summing_kernel
def _repel(
    points: np.ndarray,
    nodes: np.ndarray,
    order: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    first: int,
    stop: int,
    theta: float,
    is_solid: bool,
    out: np.ndarray,
) -> float:
    """For the groups that are the nodes from `first` to `stop`. Gives their sum of w."""
    sources, stack, total = np.zeros((4, len(order) + 32), np.float32), np.empty(64, np.int64), 0.0
    one, zero = np.float32(1), np.float32(0)
    for group in range(first, stop):
        size, depth, stack[0] = 0, 1, 0
        while depth:
            depth -= 1
            node, side, gap = np.uint64(stack[depth]), zero, zero
            for axis in range(3 if is_solid else 2):
                centre = nodes[node, 0, axis]
                side = max(side, nodes[node, 2, axis] - nodes[node, 1, axis])
                gap += (
                    max(nodes[group, 1, axis] - centre, centre - nodes[group, 2, axis], zero) ** 2
                )
            # The kernel is flat within a distance of one, so a small node is far from anywhere.
            if side * side < theta * theta * (gap + 0.25):
                for axis in range(3):
                    sources[axis, size] = nodes[node, 0, axis]
                sources[3, size], size = stops[node] - starts[node], size + 1
            elif stack[depth] < len(starts) // 2:
                left = 2 * stack[depth] + 1
                stack[depth], stack[depth + 1], depth = left, left + 1, depth + 2
            else:
                for at in range(starts[node], stops[node]):
                    for axis in range(3):
                        sources[axis, size] = points[axis, at]
                    sources[3, size], size = one, size + 1
        while size % 32:  # Weightless sources spare the vector loop its slow tail.
            sources[3, size], size = zero, size + 1
        if must_stop(size * (stops[group] - starts[group])):
            break
        for at in range(starts[group], stops[group]):
            x, y, z = points[0, at], points[1, at], points[2, at]
            push_x, push_y, push_z, mass = zero, zero, zero, zero
            for source in range(size):
                dx, dy = x - sources[0, source], y - sources[1, source]
                dz = z - sources[2, source] if is_solid else zero
                closeness = one / (one + dx * dx + dy * dy + dz * dz)
                weight = sources[3, source] * closeness
                mass, weight = mass + weight, weight * closeness
                push_x += weight * dx
                push_y += weight * dy
                push_z += weight * dz
            out[order[at], 0], out[order[at], 1], out[order[at], 2] = push_x, push_y, push_z
            total += float(mass)
    return total
