"""Mutual information from nearest neighbours.

Around each point is the smallest cube that holds k others. The estimate compares k with the
number that the cube would hold under independence (Kraskov, Stögbauer and Grassberger 2004;
Frenzel and Pompe 2007 with a condition). Labels lie out of each other's reach, which gives
Ross's (2014) estimator. Ties need no noise: a cube of size zero is counted as it is (Gao and
others 2017), and a crowded surface counts by the share that random tie-breaking would take.

Uneven weights bias a cube's mean weight upwards if its own point counts, and by as much downwards
if it does not. So that point counts half.
"""

import numpy as np
from scipy.special import digamma

from skunsup._core.execution.jit import kernel
from skunsup._core.input.numeric import rough_centre
from skunsup._numerics.pieces import query_tree
from skunsup._numerics.rows import distinct_rows
from skunsup.information._balls import (
    CLOSED_COUNT,
    CLOSED_WEIGHT,
    OPEN_COUNT,
    OPEN_WEIGHT,
    cube_sums,
    interval_sums,
)
from skunsup.information._strips import class_neighbours, merged_by_x, plane_neighbours
from skunsup.information._variables import Variable, row_counts

# Beyond any distance in standard deviations; labels and missing values are placed further off.
_REACH = 1e7
_EXP_DIGAMMA = np.exp(digamma(np.arange(1, 65)))


def coordinates(variable: Variable, weights: np.ndarray) -> np.ndarray:
    """Standardized numbers, then the label if there is one; an axis in each row."""
    axes = [standardized(values, weights) for values in variable.numbers.T]
    if variable.codes.any() or not axes:
        axes.append(label_axis(variable.codes))
    return np.array(axes)


def label_axis(codes: np.ndarray) -> np.ndarray:
    return codes * (4 * _REACH)


def standardized(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    if (missing := np.isnan(values)).any():
        axis = np.full(len(values), 4 * _REACH)
        if not missing.all():
            axis[~missing] = standardized(values[~missing], weights[~missing])
        return axis
    # Less their mean, the values beside a far outlier would round to one.
    centre = rough_centre(values)
    with np.errstate(over="ignore"):
        shifted = values - centre
    largest = max(shifted.max(), -shifted.min())
    if largest == np.inf:
        return standardized(values / 2, weights)
    shifted /= largest or 1.0
    deviations = shifted - weights @ shifted / weights.sum()
    spread = np.sqrt(weights @ deviations**2 / weights.sum())
    return shifted / max(spread, 4 / _REACH)


def pair_information(
    x: np.ndarray, y: np.ndarray, y_order: np.ndarray, weights: np.ndarray, k: int
) -> float:
    """Nats between a standardized column and another axis, which `y_order` sorts."""
    k = _widened(k, weights)
    x, y, y_order, counts, weights, n_x, n_y = merged_by_x(
        x, y, np.argsort(x), y_order, row_counts(weights), weights
    )
    n_groups = 1 + int(np.count_nonzero(np.diff(y[y_order]) > _REACH))
    counts = _observations(counts, max(n_x, n_y), n_groups)
    if n_groups == n_y:
        radii, joint = class_neighbours(x, y, y_order, counts, weights, k, _REACH)
    else:
        radii, joint = plane_neighbours(x, y, y_order, counts, weights, k, _REACH)
    along_x = interval_sums(x, np.arange(len(x)), counts, weights, radii)
    along_y = interval_sums(y, y_order, counts, weights, radii)
    everything = np.repeat([[counts.sum(), weights.sum()]], 2, axis=1)
    return _mean_log_ratio(joint, along_x, along_y, everything, counts, weights, k)


def conditional_information(
    x: np.ndarray, y: np.ndarray, z: np.ndarray, weights: np.ndarray, k: int
) -> float:
    """Nats between the coordinates `x` and `y`, given `z`."""
    k = _widened(k, weights)
    points, counts, weights = _merge_repeats(np.vstack([x, y, z]).T, weights)
    distances, neighbours = query_tree(points, points, k + 1, p=np.inf, reach=_REACH)
    found = np.append(counts, 0)[neighbours]
    is_needed = (found > 0) & (found.cumsum(axis=1) - found <= k)
    radii = np.where(is_needed, distances, 0).max(axis=1)
    of_x, of_y, of_z = np.split(points, np.cumsum([len(x), len(y)]), axis=1)
    spaces = points, np.hstack([of_x, of_z]), np.hstack([of_y, of_z]), of_z
    sums = [cube_sums(space, counts, weights, space, radii) for space in spaces]
    return _mean_log_ratio(*sums, counts, weights, k)


def _widened(k: int, weights: np.ndarray) -> int:
    """As many unevenly weighted neighbours as are worth `k` even ones (Kish's design effect)."""
    shares = weights / weights.max()
    if shares.min() == 1 or row_counts(weights) is weights:
        return k
    return round(k * min(len(shares) * (shares @ shares) / shares.sum() ** 2, 10))


def _merge_repeats(points: np.ndarray, weights: np.ndarray) -> tuple:
    """The distinct points, how many observations each is, and its weight."""
    firsts, inverse = distinct_rows(points)
    points, counts = points[firsts], np.bincount(inverse, row_counts(weights))
    n_groups = len(distinct_rows(np.round(points / (4 * _REACH)))[0])
    most_values = max(len(np.unique(axis)) for axis in points.T)
    return points, _observations(counts, most_values, n_groups), np.bincount(inverse, weights)


def _observations(counts: np.ndarray, most_values: int, n_groups: int) -> np.ndarray:
    """How many observations each distinct point is, given how many rows have it.

    On a grid, equal rows are separate observations. But where a column all but tells the
    distinct rows apart, equal rows are copies of one, unless they are far more common than
    the others.
    """
    if counts.max() == 1 or not most_values >= 0.95 * len(counts) > max(20, 5 * n_groups):
        return counts
    typical = 1.0 if counts.mean() < 1.5 else np.median(counts)
    return np.where(counts > 8 * typical, np.round(counts / typical), 1.0)


@kernel
def _mean_log_ratio(
    joint: np.ndarray,
    along_x: np.ndarray,
    along_y: np.ndarray,
    along_z: np.ndarray,
    counts: np.ndarray,
    weights: np.ndarray,
    k: int,
) -> float:
    """`along_z` has one row if it is the same for all points."""
    total = 0.0
    for row in range(len(joint)):
        inside, closed = joint[row, OPEN_COUNT], joint[row, CLOSED_COUNT]
        if closed == 1:
            continue  # A point alone in its class says nothing.
        z_row = min(row, len(along_z) - 1)
        half = counts[row] / 2, weights[row] / 2
        x_inner, x_outer = _masses(along_x, row, inside, half)
        y_inner, y_outer = _masses(along_y, row, inside, half)
        z_inner, z_outer = _masses(along_z, z_row, inside, half)
        expected = x_outer * y_outer / z_outer
        if inside == 0:
            observed = _exp_digamma(closed) * joint[row, CLOSED_WEIGHT] / closed
        else:
            rank = min(k, closed - 1)
            share = (rank - inside + 1) / (closed - inside + 1)
            on_x = along_x[row, CLOSED_COUNT] - along_x[row, OPEN_COUNT]
            on_y = along_y[row, CLOSED_COUNT] - along_y[row, OPEN_COUNT]
            on_one = on_x + on_y
            if min(on_x, on_y) == 0 and on_one > 1:
                # The joint surface lies within that one, and its own ties are broken already.
                share = (rank - inside + share * (on_one - closed + inside)) / (on_one - 1)
            expected = share * expected + (1 - share) * x_inner * y_inner / z_inner
            observed = _exp_digamma(rank) * (joint[row, OPEN_WEIGHT] - half[1]) / (inside - half[0])
        total += weights[row] * np.log(observed / expected)
    return max(total / weights.sum(), 0.0)


@kernel
def _masses(sums: np.ndarray, row: int, n_inside: float, half: tuple) -> tuple[float, float]:
    """The weight in the open and in the closed cube, such that its logarithm has no bias."""
    inner, outer = sums[row, OPEN_COUNT], sums[row, CLOSED_COUNT]
    if n_inside == 0:
        mass = _exp_digamma(outer) * sums[row, CLOSED_WEIGHT] / outer
        return mass, mass
    mass = _exp_digamma(inner) * (sums[row, OPEN_WEIGHT] - half[1]) / (inner - half[0])
    if outer <= inner + 1:
        return mass, mass
    # One point of the surface is the k-th neighbour itself.
    return mass, _exp_digamma(outer - 1) * (sums[row, CLOSED_WEIGHT] - half[1]) / (outer - half[0])


@kernel
def _exp_digamma(count: float) -> float:
    if count <= len(_EXP_DIGAMMA):
        return _EXP_DIGAMMA[int(count) - 1]
    return count - 0.5 + 1 / (24 * count - 12)
