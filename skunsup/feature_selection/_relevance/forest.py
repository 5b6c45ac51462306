"""The table of levels that relevance is judged on, and its extremely randomized trees."""

from typing import NamedTuple

import numpy as np

from skunsup._numerics.trees import Columns, Grown, Orders, Pools, Rules, Target, grow


class Data(NamedTuple):
    """The columns and the target.

    The target of row i is a vector that is zero, except for ``values[i]`` at the position
    ``classes[i]``.

    Attributes
    ----------
    levels : ndarray of shape (n_features, n_samples)
        The level of each row in each column.
    is_label : ndarray of shape (n_features,)
        Which columns have levels with no order.
    classes : ndarray of shape (n_samples,)
        Each row's class; all zero for a numeric target.
    values : ndarray of shape (n_samples,)
        Each row's number; all one for classes.
    weights : ndarray of shape (n_samples,)
        How much each row matters, with a mean of one.
    """

    levels: np.ndarray
    is_label: np.ndarray
    classes: np.ndarray
    values: np.ndarray
    weights: np.ndarray


class RandomTrees:
    """Grows trees on some rows of the data, and sends all the rows down them."""

    def __init__(self, data: Data, max_depth: int, min_rows: int) -> None:
        self._levels = data.levels
        self._is_label = data.is_label
        self._weights = data.weights
        offsets = data.classes.astype(np.uint32)
        self._target = Target(offsets, data.values[:, None].copy(), int(offsets.max()) + 1)
        self._rules = Rules(max_depth, 2 * min_rows, min_rows, is_random=True)
        self._orders = Orders.none()

    def columns(self, pool: np.ndarray) -> Columns:
        """Give the columns of `pool`, whose draws follow from their positions in it."""
        values = np.ascontiguousarray(self._levels[pool], dtype=np.float32)
        return Columns(values, values, np.arange(len(pool)), self._is_label[pool])

    def grow(
        self, columns: Columns, n_drawn: int, in_bag: np.ndarray, rng: np.random.Generator
    ) -> Grown:
        """Grow one tree, whose nodes take the best of `n_drawn` random splits."""
        pools = Pools(columns.keys, np.array([0, len(columns.keys)]), np.array([n_drawn]))
        weights = in_bag[None] * self._weights
        seeds = rng.integers(2**63, size=1, dtype=np.uint64)
        truth = np.empty((0, 0))
        return grow(columns, self._orders, self._target, self._rules, pools, weights, seeds, truth)
