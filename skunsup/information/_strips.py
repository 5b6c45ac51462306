"""Nearest neighbours in the plane from two sorts, with no tree.

The plane is cut into strips along y, and each strip is in order of x. Where y is a label, a
strip is a class.
"""

import numpy as np

from skunsup._core.execution.jit import kernel
from skunsup._core.execution.polling import must_stop
from skunsup.information._balls import (
    CLOSED_COUNT,
    CLOSED_WEIGHT,
    INNER,
    OPEN_COUNT,
    OPEN_WEIGHT,
    OUTER,
    POINTS_PER_POLL,
)

# A step to the next point takes a branch that is hard to predict, and so a few nanoseconds.
_WORK_PER_STEP = 5


@kernel
def merged_by_x(
    x: np.ndarray,
    y: np.ndarray,
    x_order: np.ndarray,
    y_order: np.ndarray,
    counts: np.ndarray,
    weights: np.ndarray,
) -> tuple:
    """The distinct points in order of x, and the order of their y.

    Then their summed counts and weights, and the numbers of distinct x and y.
    """
    n, n_x, n_y, n_points = len(x), 0, 0, 0
    runs, ends = np.empty(n, np.int64), np.zeros(n, np.int64)
    for at in range(n):
        if at == 0 or x[x_order[at]] != x[x_order[at - 1]]:
            ends[n_x], n_x = at, n_x + 1
        runs[x_order[at]] = n_x - 1
    # Dealt out in order of y, equal points come to lie side by side.
    rows = np.empty(n, np.int64)
    for row in y_order:
        rows[ends[runs[row]]] = row
        ends[runs[row]] += 1
    merged, points = np.zeros((4, n)), np.full(n, -1)
    for row in rows:
        if n_points == 0 or x[row] != merged[0, n_points - 1] or y[row] != merged[1, n_points - 1]:
            merged[0, n_points], merged[1, n_points], points[row] = x[row], y[row], n_points
            n_points += 1
        merged[2, n_points - 1] += counts[row]
        merged[3, n_points - 1] += weights[row]
    order, filled = np.empty(n_points, np.int64), 0
    for row in y_order:
        if points[row] >= 0:
            n_y += filled == 0 or y[row] != merged[1, order[filled - 1]]
            order[filled], filled = points[row], filled + 1
    x = merged[0, :filled]
    y = merged[1, :filled]
    counts = merged[2, :filled]
    weights = merged[3, :filled]
    return x, y, order, counts, weights, n_x, n_y


@kernel
def class_neighbours(
    x: np.ndarray,
    y: np.ndarray,
    y_order: np.ndarray,
    counts: np.ndarray,
    weights: np.ndarray,
    k: int,
    reach: float,
) -> tuple[np.ndarray, np.ndarray]:
    """`plane_neighbours` where y is a label: step outwards along the class, to the nearer side."""
    rows, starts, low, _ = _cut(y, y_order, reach)
    radii, sums = np.empty(len(x)), np.zeros((len(x), 4))
    line, totals = np.empty(len(x) + 2), np.zeros((len(x) + 2, 2))
    one = np.uint64(1)
    for label in range(len(low)):
        own_rows = rows[starts[label] : starts[label + 1]]
        line[0], line[len(own_rows) + 1] = -np.inf, np.inf
        for at, row in enumerate(own_rows):
            line[at + 1] = x[row]
            totals[at + 1, 0] = totals[at, 0] + counts[row]
            totals[at + 1, 1] = totals[at, 1] + weights[row]
        for at, row in enumerate(own_rows):
            if at % POINTS_PER_POLL == 0 and must_stop(POINTS_PER_POLL * _WORK_PER_STEP * k):
                return radii, sums
            # The points after `before`, as far as `last`, are taken.
            before, last, own, radius = np.uint64(at), np.uint64(at + 1), x[row], 0.0
            while totals[last, 0] - totals[before, 0] <= k:
                left, right = own - line[before], line[last + one] - own
                if min(left, right) >= reach:
                    break
                radius = min(left, right)
                before, last = before - np.uint64(left <= right), last + np.uint64(left > right)
            before -= np.uint64(own - line[before] <= radius * OUTER)
            last += np.uint64(line[last + one] - own <= radius * OUTER)
            radii[row] = radius
            sums[row, CLOSED_COUNT] = totals[last, 0] - totals[before, 0]
            sums[row, CLOSED_WEIGHT] = totals[last, 1] - totals[before, 1]
            if radius > 0:
                before += np.uint64(own - line[before + one] >= radius * INNER)
                last -= np.uint64(line[last] - own >= radius * INNER)
                sums[row, OPEN_COUNT] = totals[last, 0] - totals[before, 0]
                sums[row, OPEN_WEIGHT] = totals[last, 1] - totals[before, 1]
    return radii, sums


@kernel
def _cut(y: np.ndarray, y_order: np.ndarray, reach: float) -> tuple:
    """The rows strip by strip, where each strip starts, and its least and greatest y."""
    n, n_strips, size = len(y), 0, 0
    strips, starts = np.empty(n, np.int64), np.zeros(n + 2, np.int64)
    low, high = np.empty(n), np.empty(n)
    for row in y_order:
        gap = y[row] - high[n_strips - 1] if n_strips else np.inf
        if gap > reach or (gap > 0 and size * size > 6 * n):
            low[n_strips], n_strips, size = y[row], n_strips + 1, 0
        strips[row], high[n_strips - 1], size = n_strips - 1, y[row], size + 1
        starts[n_strips + 1] += 1
    for strip in range(n_strips):
        starts[strip + 2] += starts[strip + 1]
    rows = np.empty(n, np.int64)
    for row in range(n):
        rows[starts[strips[row] + 1]] = row
        starts[strips[row] + 1] += 1
    return rows, starts, low[:n_strips], high[:n_strips]


@kernel
def plane_neighbours(
    x: np.ndarray,
    y: np.ndarray,
    y_order: np.ndarray,
    counts: np.ndarray,
    weights: np.ndarray,
    k: int,
    reach: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Each point's distance to its k-th neighbour within `reach`, and the sums in that square.

    `x` is sorted.
    """
    rows, starts, low, high = _cut(y, y_order, reach)
    xs, ys, n = x[rows], y[rows], len(x)
    radii, sums, nearest = np.empty(n), np.zeros((n, 4)), np.empty(k + 1)
    seen, distances = np.empty(n, np.int64), np.empty(n)
    for home in range(len(low)):
        for own in range(starts[home], starts[home + 1]):
            own_x, own_y, n_seen, limit = xs[own], ys[own], 0, reach
            n_steps = 0
            for rank in range(k + 1):
                nearest[rank] = reach
            for strip, direction in ((home, 1), (home - 1, -1)):
                while 0 <= strip < len(low) and (
                    max(low[strip] - own_y, own_y - high[strip]) <= limit
                ):
                    first, stop = starts[strip], starts[strip + 1]
                    middle = own if strip == home else _bisect(xs, first, stop, own_x)
                    for at, step, end in ((middle, 1, stop), (middle - 1, -1, first - 1)):
                        while at != end and abs(xs[at] - own_x) <= limit:
                            distance = max(abs(xs[at] - own_x), abs(ys[at] - own_y))
                            if distance <= limit:
                                seen[n_seen], distances[n_seen] = rows[at], distance
                                n_seen += 1
                                for _ in range(int(min(counts[rows[at]], k + 1))):
                                    moving = distance
                                    for rank in range(k + 1):
                                        held = nearest[rank]
                                        nearest[rank], moving = min(held, moving), max(held, moving)
                                limit = nearest[k] * OUTER
                            at += step
                        n_steps += abs(at - middle)
                    strip += direction
            if must_stop(_WORK_PER_STEP * n_steps + n_seen * k):
                return radii, sums
            rank, row = k, rows[own]
            while nearest[rank] >= reach:
                rank -= 1
            radius = radii[row] = nearest[rank]
            open_count = closed_count = open_weight = closed_weight = 0.0
            for at in range(n_seen):
                is_inside, is_near = distances[at] < radius * INNER, distances[at] <= radius * OUTER
                open_count += counts[seen[at]] * is_inside
                open_weight += weights[seen[at]] * is_inside
                closed_count += counts[seen[at]] * is_near
                closed_weight += weights[seen[at]] * is_near
            sums[row, OPEN_COUNT], sums[row, CLOSED_COUNT] = open_count, closed_count
            sums[row, OPEN_WEIGHT], sums[row, CLOSED_WEIGHT] = open_weight, closed_weight
    return radii, sums


@kernel
def _bisect(values: np.ndarray, first: int, stop: int, value: float) -> int:
    size = stop - first
    while size > 1:
        half = size >> 1
        first, size = first + half * (values[first + half - 1] < value), size - half
    return first + (values[first] < value)
