"""What lies in a cube around each point.

Every function gives an array with a row for each cube and the four columns below. Rounded data
puts many points on a cube's surface, so the open and the closed cube are both counted.
"""

import numpy as np

from skunsup._core.execution.jit import kernel
from skunsup._core.execution.polling import must_stop
from skunsup._numerics.kdtree import Tree, build_tree

OPEN_COUNT, CLOSED_COUNT, OPEN_WEIGHT, CLOSED_WEIGHT = range(4)
# Distances this close are tied, since steps of a decimal grid differ by rounding.
INNER, OUTER = 1 - 1e-5, 1 + 1e-5
# A cube's weight is a difference of running totals, in which a smaller share of all is lost.
LEAST_SHARE = 1e-14
# A search along one axis is so quick that a poll for each point would show.
POINTS_PER_POLL = 32
# A bisection takes about so many nanoseconds.
_WORK_PER_INTERVAL = 100
# The most points in a leaf of the tree.
_LEAF = 16


def cube_sums(
    points: np.ndarray,
    counts: np.ndarray,
    weights: np.ndarray,
    centres: np.ndarray,
    radii: np.ndarray,
) -> np.ndarray:
    tree = build_tree(points, _LEAF)
    totals = np.zeros((len(points) + 1, 2))
    np.cumsum(np.column_stack([counts, weights])[tree.order], axis=0, out=totals[1:])
    return _walk(tree, totals, np.ascontiguousarray(centres), radii)


@kernel
def _walk(tree: Tree, totals: np.ndarray, centres: np.ndarray, radii: np.ndarray) -> np.ndarray:
    points, _, starts, stops, low, high = tree
    sums, stack = np.zeros((len(centres), 4)), np.zeros(130, np.int64)
    for query in range(len(centres)):
        inner, outer, depth = radii[query] * INNER, radii[query] * OUTER, 1
        stack[0] = 0
        n_visits = 0
        while depth:
            depth -= 1
            n_visits += 1
            node, nearest, farthest = stack[depth], 0.0, 0.0
            for axis in range(points.shape[1]):
                below = low[node, axis] - centres[query, axis]
                above = centres[query, axis] - high[node, axis]
                nearest, farthest = max(nearest, below, above), max(farthest, -below, -above)
            if nearest > outer:
                continue
            if farthest < inner or (nearest >= inner and farthest <= outer):
                _add(sums, query, totals, starts[node], stops[node], farthest < inner)
            elif node < len(starts) // 2:
                stack[depth], stack[depth + 1], depth = 2 * node + 1, 2 * node + 2, depth + 2
            else:
                for row in range(starts[node], stops[node]):
                    distance = 0.0
                    for axis in range(points.shape[1]):
                        distance = max(distance, abs(points[row, axis] - centres[query, axis]))
                    if distance <= outer:
                        _add(sums, query, totals, row, row + 1, distance < inner)
        if must_stop(n_visits * _LEAF * points.shape[1]):
            break
    return sums


@kernel
def _add(
    sums: np.ndarray, query: int, totals: np.ndarray, start: int, stop: int, is_inside: bool
) -> None:
    count, weight = totals[stop, 0] - totals[start, 0], totals[stop, 1] - totals[start, 1]
    sums[query, CLOSED_COUNT] += count
    sums[query, CLOSED_WEIGHT] += weight
    sums[query, OPEN_COUNT] += count * is_inside
    sums[query, OPEN_WEIGHT] += weight * is_inside


@kernel
def interval_sums(
    values: np.ndarray,
    order: np.ndarray,
    counts: np.ndarray,
    weights: np.ndarray,
    radii: np.ndarray,
) -> np.ndarray:
    """The same around each of `values`, which `order` sorts."""
    n, n_distinct = len(values), 0
    distinct, places = np.full(n + 2, -np.inf), np.empty(n, np.int64)
    totals = np.zeros((n + 2, 2))
    for row in order:
        if values[row] != distinct[n_distinct]:
            n_distinct += 1
            distinct[n_distinct] = values[row]
            totals[n_distinct, 0] = totals[n_distinct - 1, 0]
            totals[n_distinct, 1] = totals[n_distinct - 1, 1]
        places[row] = n_distinct
        totals[n_distinct, 0] += counts[row]
        totals[n_distinct, 1] += weights[row]
    distinct[n_distinct + 1] = np.inf
    sums = np.zeros((n, 4))
    for row in range(n):
        if row % POINTS_PER_POLL == 0 and must_stop(POINTS_PER_POLL * _WORK_PER_INTERVAL):
            break
        own, inner, outer = values[row], radii[row] * INNER, radii[row] * OUTER
        first = last = places[row]
        # Double the stride until both ends are passed, then halve it.
        stride = 1 if min(own - distinct[first - 1], distinct[last + 1] - own) >= inner else 16
        while stride > 1 and (
            own - distinct[max(first - stride, 0)] < inner
            or distinct[min(last + stride, n_distinct + 1)] - own < inner
        ):
            stride *= 4
        while stride > 1:
            stride >>= 1
            first -= stride * (own - distinct[np.uint64(max(first - stride, 0))] < inner)
            last += stride * (distinct[np.uint64(min(last + stride, n_distinct + 1))] - own < inner)
        if inner > 0:
            sums[row, OPEN_COUNT] = totals[last, 0] - totals[first - 1, 0]
            sums[row, OPEN_WEIGHT] = totals[last, 1] - totals[first - 1, 1]
        first -= own - distinct[first - 1] <= outer
        last += distinct[last + 1] - own <= outer
        sums[row, CLOSED_COUNT] = totals[last, 0] - totals[first - 1, 0]
        sums[row, CLOSED_WEIGHT] = totals[last, 1] - totals[first - 1, 1]
    return sums
