"""Real vectors between bounds."""

import math

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from skunsup.optimize._space import Space, below


class Box(Space):
    """Real vectors between `low` and `high`, bounds included.

    A move is a Gaussian step, in one coordinate or in all, reflected at the bounds.
    Its length is a share of each coordinate's range, so units do not matter.

    Parameters
    ----------
    low, high : array-like of shape (n,)
        Finite bounds. One of them may be a scalar; equal bounds fix a coordinate.

    Examples
    --------
    >>> from skunsup.optimize import Box, minimize
    >>> bowl = lambda x: (x[0] - 1) ** 2 + (x[1] + 2) ** 2
    >>> minimize(bowl, Box([-5, -5], 5), "newton", random_state=0).x.round(6)
    array([ 1., -2.])
    """

    continuous = True

    def __init__(self, low: ArrayLike, high: ArrayLike) -> None:
        bounds = [np.array(bound, dtype=float, ndmin=1) for bound in (low, high)]
        shapes = {bound.shape for bound in bounds} - {(1,)}
        if len(shapes) > 1 or any(bound.ndim > 1 or bound.size == 0 for bound in bounds):
            raise ValueError(
                "low and high must be vectors of one length; got the shapes "
                f"{bounds[0].shape} and {bounds[1].shape}."
            )
        self.low, self.high = map(np.array, np.broadcast_arrays(*bounds))
        self.n = len(self.low)
        if not np.isfinite([self.low, self.high]).all():
            raise ValueError("low and high must be finite: a search samples between them.")
        if (reversed_at := np.flatnonzero(self.low > self.high)).size:
            raise ValueError(f"low is above high at positions {reversed_at.tolist()}; swap them.")

    def __repr__(self) -> str:
        return f"Box(low={self.low.tolist()}, high={self.high.tolist()})"

    @property
    def size(self) -> int | float:
        """Infinity, unless the bounds meet."""
        return math.inf if (self.low < self.high).any() else 1

    def sample(self, n_points: int, rng: Generator) -> np.ndarray:
        """Draw points uniformly."""
        return rng.uniform(self.low, self.high, size=(n_points, self.n))

    def mutate(self, points: np.ndarray, rng: Generator, step: float = 0.1) -> np.ndarray:
        """Move each point by about `step` times the range."""
        n_points = len(points)
        moving = np.arange(self.n) == below(self.n, n_points, rng)[:, None]
        kind = rng.random((n_points, 1))
        moving |= kind < 0.5
        # One move in ten stays long however far the step has shrunk, to leave a basin.
        lengths = np.where(kind < 0.9, step, max(step, 0.1)) * (self.high - self.low)
        moved = points + moving * lengths * rng.standard_normal(points.shape)
        return self._reflected(moved)

    def repair(self, vectors: np.ndarray, rng: Generator) -> np.ndarray:
        """Clip to the bounds."""
        return np.clip(vectors, self.low, self.high)

    def contains(self, points: np.ndarray) -> np.ndarray:
        """Tell for each row whether it is within the bounds."""
        return np.all((self.low <= points) & (points <= self.high), axis=1)

    def _reflected(self, vectors: np.ndarray) -> np.ndarray:
        # Unlike clipping, reflection keeps a move as likely as its reverse.
        outside = (vectors < self.low) | (vectors > self.high)
        if not outside.any():
            return vectors
        width = self.high - self.low
        phase = (vectors - self.low) % np.where(width > 0, 2 * width, 1)
        folded = np.clip(self.high - np.abs(phase - width), self.low, self.high)
        return np.where(outside, folded, vectors)
