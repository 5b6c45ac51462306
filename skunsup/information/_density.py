"""Densities from the distance to the k-th nearest neighbour (Kozachenko and Leonenko)."""

import numpy as np
from scipy.special import digamma

from skunsup._core.input.numeric import rough_centre
from skunsup._numerics.pieces import query_tree
from skunsup._numerics.rows import distinct_rows
from skunsup.information._balls import LEAST_SHARE, cube_sums
from skunsup.information._variables import Variable, row_counts


def log_densities(
    sample: Variable, weights: np.ndarray, at: Variable, scales: np.ndarray, k: int
) -> np.ndarray:
    """The log of the probability of each label in `at`, times the density given that label."""
    n_codes = max(sample.codes.max(), at.codes.max()) + 1
    with np.errstate(divide="ignore"):
        logs = np.log(np.bincount(sample.codes, weights, n_codes) / weights.sum())[at.codes]
    if sample.is_discrete:
        return logs
    origin = rough_centre(sample.numbers)
    points, centres = ((v.numbers - origin) / scales for v in (sample, at))
    given = np.full(len(logs), np.nan)
    # A row is no evidence for the density at itself.
    selves = weights / row_counts(weights) if at is sample else np.zeros(len(logs))
    for own, asked in zip(_rows_by_code(sample, n_codes), _rows_by_code(at, n_codes), strict=True):
        if len(own) > 1 and len(asked):
            given[asked] = _log_density(points[own], weights[own], centres[asked], selves[asked], k)
    # A label seen at one point only borrows the density of all the labels.
    if (rare := np.isnan(given)).any():
        given[rare] = _log_density(points, weights, centres[rare], selves[rare], k)
    if np.isnan(given).any():
        raise ValueError("A density needs two distinct rows. Pass discrete=True for a constant.")
    return logs + given - np.log(scales).sum()


def spreads(variable: Variable, weights: np.ndarray) -> np.ndarray:
    """The standard deviation of each continuous column, which must have a density."""
    if np.isnan(variable.numbers).any():
        raise ValueError("A continuous column with NaN has no density. Drop those rows first.")
    with np.errstate(over="ignore"):
        ranges = np.ptp(variable.numbers, axis=0)
    if np.isinf(ranges).any():
        raise ValueError("The range of a continuous column overflows. Rescale it.")
    if not ranges.all():
        raise ValueError("A constant column has no density. Mark it as discrete.")
    shifted = (variable.numbers - variable.numbers[0]) / ranges
    shares = weights / weights.sum()
    return ranges * np.sqrt(shares @ (shifted - shares @ shifted) ** 2)


def _rows_by_code(variable: Variable, n_codes: int) -> list[np.ndarray]:
    ends = np.bincount(variable.codes, minlength=n_codes).cumsum()
    return np.split(np.argsort(variable.codes, kind="stable"), ends[:-1])


def _log_density(
    points: np.ndarray, weights: np.ndarray, centres: np.ndarray, selves: np.ndarray, k: int
) -> np.ndarray:
    """Equal points count as one heavier point, and none is its own neighbour."""
    firsts, inverse = distinct_rows(points)
    points, weights = points[firsts], np.bincount(inverse, weights)
    (n, width), k = points.shape, min(k, len(points) - 1)
    if k == 0:
        return np.full(len(centres), np.nan)
    distances, neighbours = query_tree(points, centres, k + 1, p=np.inf)
    is_member = distances[:, 0] == 0
    radii = np.where(is_member, distances[:, k], distances[:, k - 1])
    inside, closed, inner, outer = cube_sums(points, np.ones(n), weights, centres, radii).T
    # A point's own weight counts half, for the reason given in `_kraskov`.
    mean_weights = (outer - is_member * weights[neighbours[:, 0]] / 2) / (closed - is_member / 2)
    is_lost = outer <= LEAST_SHARE * weights.sum()
    mean_weights[is_lost] = weights[neighbours[is_lost, :k]].mean(axis=1)
    scattered = digamma(k) - digamma(n + 1 - is_member) + np.log(mean_weights * n)
    # On a grid, the surface of a cube runs through the middle of a layer of cells.
    sides = (np.array([inner, outer]) - selves).clip(0) ** (1 / width)
    is_gridded = (closed > inside + 1) & sides.any(axis=0) & ~is_lost
    masses = scattered.copy()
    masses[is_gridded] = width * np.log(sides[:, is_gridded].mean(axis=0))
    return masses - np.log(weights.sum()) - width * np.log(2 * radii)
