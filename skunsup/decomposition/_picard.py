"""Picard-O (Ablin, Cardoso and Gramfort 2018): L-BFGS over rotations of white data.

The Hessian that independent sources would have is diagonal, and serves as the preconditioner.
"""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import expm

from skunsup._core.execution.chunks import chunks
from skunsup._core.execution.jit import kernel, summing_kernel
from skunsup._core.execution.polling import must_stop
from skunsup._numerics.elementary import double_exp

_BLOCK, _MEMORY, _LEAST_CURVATURE = 256, 12, 0.01
# In the operations that `must_stop` counts.
_WORK_PER_TANH = 4


class Unmixing(NamedTuple):
    """The rotation that turns white rows into sources, and how the search for it ended."""

    rotation: np.ndarray
    n_iter: int
    converged: bool


class _Moments(NamedTuple):
    """Means over the rows, for sources y: of log cosh y, of tanh' y, and of tanh(y_i) y_j."""

    contrasts: np.ndarray
    slopes: np.ndarray
    products: np.ndarray


def picard(
    white: np.ndarray,
    rotation: np.ndarray,
    tol: float,
    max_iter: int,
    mapper: Callable,
    tick: Callable,
) -> Unmixing:
    """Descend from `rotation` until no entry of the gradient is above `tol`."""
    n, k = white.shape
    blocks = np.pad(white, ((0, -n % _BLOCK), (0, 0))).reshape(-1, _BLOCK, k).swapaxes(1, 2).copy()
    pieces = chunks(len(blocks), max(len(blocks) // 4, 256 // k, 1))

    def moments_at(rotation: np.ndarray) -> _Moments:
        parts = mapper(lambda piece: _sums(blocks[piece], rotation), pieces)
        contrasts, squares, products = (sum(own) / n for own in zip(*parts, strict=True))
        return _Moments(contrasts, 1 - squares, products)

    moments, memory = moments_at(rotation), deque(maxlen=_MEMORY)  # type: ignore[var-annotated]
    last_signs = last_gradient = step = np.zeros(0)
    for n_iter in range(1, max_iter + 1):
        # The sign tells a peaked source from a flat one, and turns the contrast over to suit.
        excess = moments.slopes - moments.products.diagonal()
        signs = np.where(excess < 0, -1.0, 1.0)
        gradient = signs[:, None] * moments.products
        gradient = gradient - gradient.T
        if np.abs(gradient).max() < tol:
            return Unmixing(rotation, n_iter, converged=True)
        if not np.array_equal(signs, last_signs):
            memory.clear()
        elif (curvature := np.vdot(step, gradient - last_gradient)) > 0:
            memory.append((step, gradient - last_gradient, 1 / curvature))
        last_signs, last_gradient = signs, gradient
        hessian = np.maximum(np.abs(excess) + np.abs(excess)[:, None], 2 * _LEAST_CURVATURE)
        step, loss = _direction(gradient, hessian, memory), signs @ moments.contrasts
        for attempt in range(20):
            trial = expm(step) @ rotation
            moments = moments_at(trial)
            if signs @ moments.contrasts < loss + 1e-14 * k:
                break
            if attempt == 5:
                memory.clear()
                step = -gradient / hessian
            step = step / 2
        rotation = trial
        tick()
    return Unmixing(rotation, max_iter, converged=False)


def _direction(gradient: np.ndarray, hessian: np.ndarray, memory: deque) -> np.ndarray:
    direction, shares = -gradient, []
    for step, change, inverse in reversed(memory):
        shares.append(inverse * np.vdot(step, direction))
        direction = direction - shares[-1] * change
    direction = direction / hessian
    for (step, change, inverse), share in zip(memory, reversed(shares), strict=True):
        direction = direction + (share - inverse * np.vdot(change, direction)) * step
    # Past an eighth of a turn, two sources only begin to change places.
    return direction / max(np.abs(direction).max() / (np.pi / 4), 1)


@summing_kernel
def _sums(blocks: np.ndarray, rotation: np.ndarray) -> tuple:
    """Rows of zeros add nothing to any of the sums."""
    k, size = blocks.shape[1:]
    contrasts, squares, products = np.zeros(k), np.zeros(k), np.zeros((k, k))
    sources, tanhs, product = np.empty((k, size)), np.empty((k, size)), np.empty((k, k))
    decays = np.empty((k, size))
    for block in range(len(blocks)):
        if must_stop(size * k * (k + _WORK_PER_TANH)):
            break
        np.dot(rotation, blocks[block], sources)
        _decays(sources.ravel(), decays.ravel())
        for i in range(k):
            # log cosh y = |y| + log((1 + decay) / 2), and a product needs only one logarithm.
            sizes, halves, square = 0.0, 1.0, 0.0
            for at in range(size):
                value, decay = sources[i, at], decays[i, at]
                tanh = (1 - decay) / (1 + decay)
                tanhs[i, at] = tanh if value > 0 else -tanh
                sizes = sizes + abs(value)
                halves = halves * (0.5 + 0.5 * decay)
                square = square + tanh**2
            contrasts[i] += sizes + np.log(halves)
            squares[i] += square
        np.dot(tanhs, sources.T, product)
        for i in range(k):
            for j in range(k):
                products[i, j] += product[i, j]
    return contrasts, squares, products


@kernel
def _decays(values: np.ndarray, out: np.ndarray) -> None:
    for at in range(len(values)):
        out[at] = double_exp(-2 * abs(values[at]))
