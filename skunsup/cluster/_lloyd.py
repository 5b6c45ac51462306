"""Lloyd's iterations, and their k-means++ start."""

from typing import NamedTuple

import numpy as np

from skunsup._numerics.rows import draw_rows
from skunsup.cluster._points import Assignment, Points


class Clustering(NamedTuple):
    """`errors` holds the inertia of each row; for a mapped table, of each cluster."""

    centres: np.ndarray
    labels: np.ndarray
    errors: np.ndarray
    inertia: float
    n_iter: int
    converged: bool


def lloyd(points: Points, centres: np.ndarray, max_iter: int, tol: float) -> Clustering:
    """Alternate between labels and means; the labels always belong to the last centres."""
    state, drifts = Assignment.unknown(len(points.weights)), np.zeros(len(centres))
    totals, _ = points.reassign(state, centres, drifts)
    small_step = tol * points.typical_square / centres.shape[1]
    for n_iter in range(1, max_iter + 1):  # noqa: B007
        means, is_refilled = _means(points, totals, centres, state.labels)
        drifts, centres = np.sqrt(((means - centres) ** 2).sum(axis=1)), means
        changes, n_moved = points.reassign(state, centres, drifts)
        totals += changes
        is_still = drifts @ drifts <= small_step
        if converged := n_moved == 0 or (is_still and not is_refilled):
            break
    n_iter = n_iterations(n_iter, is_still, max_iter)
    errors = points.weights * points.squares_to_own(centres, state.labels)
    return Clustering(centres, state.labels, errors, float(errors.sum()), n_iter, converged)


def n_iterations(n_moves: int, is_still: bool, max_iter: int) -> int:
    """Count as scikit-learn does, from the number of times that the centres have moved.

    `is_still` says that their last move was within the tolerance. If it was not, the run ended at
    `max_iter`, or by a pass that changed no label. That pass is one more iteration.
    """
    return n_moves if is_still else min(n_moves + 1, max_iter)


def _means(
    points: Points, totals: np.ndarray, centres: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, bool]:
    """The means as the data's dtype holds them; an empty cluster takes a badly served row."""
    is_empty = (totals[:, -1] == 0) | (totals[:, -2] <= 0)
    totals[is_empty, :-1] = 0
    means = points.origin + totals[:, :-2] / np.where(is_empty, 1, totals[:, -2])[:, None]
    if is_refilled := bool(is_empty.any()):
        means[is_empty] = centres[is_empty]
        squares = points.squares_to_own(means, labels) * (points.weights > 0)
        farthest = np.argsort(-squares, kind="stable")[: is_empty.sum()]
        farthest = farthest[squares[farthest] > 1e-24 * points.typical_square]
        means[np.flatnonzero(is_empty)[: len(farthest)]] = points.rows(farthest)
    return means.astype(points.dtype).astype(float), is_refilled


def kmeans_plus_plus(points: Points, k: int, rng: np.random.Generator) -> np.ndarray:
    """Each centre is the best of a few rows, drawn by their squared distance from the others."""
    weights, centres = points.weights, []
    squares, masses = np.full(len(weights), np.inf), weights
    for n_chosen in range(k):
        candidates = points.rows(draw_rows(masses, 2 + int(np.log(k)) if n_chosen else 1, rng))
        outcomes = points.capped_squares(candidates, squares)
        best = (outcomes @ weights).argmin()
        centres.append(candidates[best])
        squares, masses = outcomes[best], outcomes[best] * weights
    return np.array(centres)
