"""Gradient descent on a map, and the placing of new points in a finished one."""

from collections.abc import Callable
from typing import Any

import numpy as np

from skunsup._core.execution.chunks import slices
from skunsup._core.execution.jit import kernel
from skunsup.manifold._forces import Forces

_MOMENTUM, _LONGEST_STEP, START_SPREAD = 0.8, 5.0, 1e-4


def descend(
    Y: np.ndarray, forces: Forces, exaggeration: float, rate: float, n_iter: int, tick: Callable
) -> None:
    """Move `Y` in place, with momentum and a gain for each coordinate (Jacobs 1988)."""
    velocities, gains = np.zeros(Y.shape), np.ones(Y.shape)
    for step in range(n_iter):
        if step % (4 if step < 60 else 16) == 0:
            forces.arrange(Y)
        _move(Y, velocities, gains, *forces.sums(Y), float(exaggeration), float(rate))
        tick()


@kernel
def _move(
    Y: np.ndarray,
    velocities: np.ndarray,
    gains: np.ndarray,
    attraction: np.ndarray,
    repulsion: np.ndarray,
    normalizer: float,
    exaggeration: float,
    rate: float,
) -> None:
    (n, width), spread = Y.shape, 0.0
    centre = np.zeros(width)
    for row in range(n):
        square = 0.0
        for axis in range(width):
            slope = 4 * (exaggeration * attraction[row, axis] - repulsion[row, axis] / normalizer)
            gain, velocity = gains[row, axis], velocities[row, axis]
            gains[row, axis] = gain = gain + 0.2 if slope * velocity < 0 else 0.8 * gain + 0.01
            velocities[row, axis] = velocity = _MOMENTUM * velocity - rate * gain * slope
            square += velocity * velocity
        brake = _LONGEST_STEP / np.sqrt(square) if square > _LONGEST_STEP**2 else 1.0
        for axis in range(width):
            velocities[row, axis] *= brake
            Y[row, axis] += velocities[row, axis]
            centre[axis] += Y[row, axis]
            spread += Y[row, axis] ** 2
    # Exaggeration would shrink a map of few points until it underflows.
    stretch = max(START_SPREAD / np.sqrt(spread / n + 1e-60), 1.0)
    for row in range(n):
        for axis in range(width):
            Y[row, axis] = (Y[row, axis] - centre[axis] / n) * stretch


def kl_divergence(Y: np.ndarray, affinities: Any, normalizer: float) -> float:
    total = 0.0
    for rows in slices(len(Y), 4096):
        pairs = affinities[rows].tocoo()
        squares = ((Y[rows][pairs.row] - Y[pairs.col]) ** 2).sum(axis=1)
        shares = pairs.data.astype(float)
        total += shares @ np.log(shares * (1 + squares) * normalizer + 1e-300)
    return max(float(total), 0.0)


def place(anchors: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """For each new point, where its neighbours' attraction balances.

    It starts at the neighbour whose position costs least, so it joins one cluster and does not
    fall between several. `anchors` has the shape (n_points, n_neighbours, n_components).
    """
    costs = [
        (shares * np.log1p(_squares(anchors, own))).sum(axis=1) for own in anchors.swapaxes(0, 1)
    ]
    points = anchors[np.arange(len(anchors)), np.argmin(costs, axis=0)]
    for _ in range(20):
        weights = shares / (1 + _squares(anchors, points))
        points = np.einsum("ij,ijk->ik", weights / weights.sum(axis=1, keepdims=True), anchors)
    return points


def _squares(anchors: np.ndarray, points: np.ndarray) -> np.ndarray:
    differences = anchors - points[:, None]
    return np.einsum("ijk,ijk->ij", differences, differences)
