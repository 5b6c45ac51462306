"""What the benchmark problems have in common."""

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import ArrayLike

from skunsup.optimize._space import Space


class Problem(ABC):
    """An objective that takes one point, or an array of shape (n_points, n).

    Attributes
    ----------
    space : Space
        Where to search.
    optimum : float or None
        The best value, where it is known.
    greater_is_better : bool
        Whether the problem is one for `maximize` or for `minimize`.

    Examples
    --------
    >>> from skunsup.optimize import maximize, problems
    >>> problem = problems.OneMax(20)
    >>> maximize(problem, problem.space, vectorized=True, random_state=0).fun == problem.optimum
    True
    """

    space: Space
    optimum: float | None = None
    greater_is_better: bool = True

    def __call__(self, points: ArrayLike) -> np.ndarray | float:
        """Give the value of a point, or of each row."""
        points = np.asarray(points)
        if points.ndim not in (1, 2) or points.shape[-1] != self.space.n:
            raise ValueError(f"Points have {self.space.n} positions; got the shape {points.shape}.")
        return self._values(points) if points.ndim == 2 else float(self._values(points[None])[0])

    @abstractmethod
    def _values(self, points: np.ndarray) -> np.ndarray: ...
