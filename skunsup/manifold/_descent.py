"""Gradient descent on a map, and the placing of new points in a finished one."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
from scipy import sparse

from skunsup._core.aliases import Matrix
from skunsup._core.execution.chunks import slices
from skunsup._core.execution.jit import kernel
from skunsup._core.execution.stopping import end_piece
from skunsup.manifold._forces import Sums

_MOMENTUM, _LONGEST_STEP, START_SPREAD = 0.8, 5.0, 1e-4
# As in scikit-learn. The divergence takes as long as several steps.
_STEPS_PER_CHECK = 50
# The divergence is summed over about this many pairs at a time.
_PAIRS_PER_BLOCK = 2**19


class Field(Protocol):
    """A way to sum the forces."""

    def arrange(self, Y: np.ndarray) -> None: ...

    def sums(self, Y: np.ndarray) -> Sums: ...


class Phase(NamedTuple):
    exaggeration: float
    rate: float
    max_iter: int


class EarlyStop:
    """Ends a descent without exaggeration, when the gradient is small or the divergence stalls."""

    def __init__(self, affinities: Matrix, min_grad_norm: float, patience: int | None) -> None:
        self._affinities = affinities
        self._min_grad_norm = min_grad_norm
        self._patience = patience
        self._least_divergence = np.inf
        self._step_of_least = 0

    def is_due(self, Y: np.ndarray, sums: Sums, step: int) -> bool:
        if step == 0 or step % _STEPS_PER_CHECK:
            return False
        gradient = 4 * (sums.attraction - sums.repulsion / sums.normalizer)[:, : Y.shape[1]]
        if np.linalg.norm(gradient) < self._min_grad_norm:
            return True
        if self._patience is None:
            return False
        divergence = kl_divergence(Y, self._affinities, sums.normalizer)
        if divergence < self._least_divergence:
            self._least_divergence = divergence
            self._step_of_least = step
            return False
        return step - self._step_of_least > self._patience


def descend(
    Y: np.ndarray, forces: Field, phase: Phase, tick: Callable, stop: EarlyStop | None = None
) -> int:
    """Move `Y` in place, with momentum and a gain for each coordinate (Jacobs 1988).

    Give the number of steps that were made.
    """
    velocities, gains = np.zeros(Y.shape), np.ones(Y.shape)
    for step in range(phase.max_iter):
        if step % (4 if step < 60 else 16) == 0:
            forces.arrange(Y)
        sums = forces.sums(Y)
        if stop is not None and stop.is_due(Y, sums, step):
            return step
        _move(Y, velocities, gains, *sums, float(phase.exaggeration), float(phase.rate))
        tick()
    return phase.max_iter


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


def kl_divergence(Y: np.ndarray, affinities: Matrix, normalizer: float) -> float:
    total = 0.0
    # The size of a sparse matrix is its number of stored pairs.
    rows_per_block = _PAIRS_PER_BLOCK * len(Y) // max(affinities.size, 1) + 1
    for rows in slices(len(Y), rows_per_block):
        end_piece()
        pairs = sparse.coo_array(affinities[rows])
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
