"""Which rows are not independent of each other, and how to shuffle them all the same.

A shuffle must break the tie between X and y, and keep the likeness of rows that belong together.
If it breaks that too, any two columns that drift slowly look related beyond chance.
"""

import warnings
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike
from sklearn.model_selection import BaseCrossValidator

from skunsup._core.aliases import Table

# Rows in time are held out of a forest in so many stretches.
_N_STRETCHES = 25
# Groups stand in for each other if their sizes are within this factor.
_MAX_SIZE_RATIO = 2


class Dependence(Protocol):
    """`units` numbers the sets of rows that are independent of each other; None if rows are."""

    name: str
    units: np.ndarray | None

    def donors(self, rng: np.random.Generator) -> np.ndarray:
        """For each row of y, the row of X that it meets in a shuffle."""


class IndependentRows:
    name = "none"
    units: np.ndarray | None = None

    def __init__(self, n_rows: int) -> None:
        self._n_rows = n_rows

    def donors(self, rng: np.random.Generator) -> np.ndarray:
        return np.argsort(rng.permutation(self._n_rows))


class RowsInTime:
    """X is read in two blocks: from a random row to one end of the series, and back from there.

    No blocks are longer, so no others keep more of a long memory, and there is no length to choose.
    Turning back makes no jump, where going on from the other end would break a trend.
    """

    name = "time"

    def __init__(self, n_rows: int) -> None:
        rows = np.arange(n_rows)
        self._there_and_back = np.concatenate([rows, rows[::-1]])
        self.units: np.ndarray | None = rows * min(_N_STRETCHES, n_rows) // n_rows

    def donors(self, rng: np.random.Generator) -> np.ndarray:
        length = len(self._there_and_back)
        return np.roll(self._there_and_back, rng.integers(length))[: length // 2]


class GroupedRows:
    """Whole groups of about one size change places.

    A group reads its donor from a random row on, in a circle. That keeps any order in time within
    it, and breaks the ties between X and y within a group that has met itself.
    """

    name = "groups"

    def __init__(self, groups: np.ndarray) -> None:
        self._groups = groups
        self.units: np.ndarray | None = groups
        self._sizes = np.bincount(groups)
        self._by_group = np.argsort(groups, kind="stable")
        self._starts = self._sizes.cumsum() - self._sizes
        self._places = np.argsort(self._by_group) - self._starts[groups]
        by_size = np.argsort(self._sizes, kind="stable")
        sizes = self._sizes[by_size]
        self._peers = []
        start = 0
        while start < len(sizes):
            stop = int(np.searchsorted(sizes, _MAX_SIZE_RATIO * sizes[start], side="right"))
            self._peers.append(by_size[start:stop])
            start = stop

    def donors(self, rng: np.random.Generator) -> np.ndarray:
        donor_of_group = np.empty(len(self._sizes), dtype=int)
        for peers in self._peers:
            donor_of_group[peers] = rng.permutation(peers)
        offsets = rng.integers(self._sizes[donor_of_group])[self._groups]
        donors = donor_of_group[self._groups]
        places = (self._places + offsets) % self._sizes[donors]
        return self._by_group[self._starts[donors] + places]


def trains_on_the_past(
    splitter: BaseCrossValidator, X: Table, y: ArrayLike, groups: ArrayLike | None
) -> bool:
    """Whether there are several splits, and each one's training rows come before its test rows.

    A single split may be in that order only because its test rows were put last.
    """
    rows = np.arange(X.shape[0])
    n_splits = 0
    try:
        for train, test in splitter.split(X, y, groups):
            if rows[train].max() >= rows[test].min():
                return False
            n_splits += 1
    except ValueError as error:
        # Release 0.1.0 did not read the folds without an estimator, so this is no error.
        message = f"cv cannot split these rows, so it tells nothing of their order: {error}"
        warnings.warn(message, stacklevel=3)
        return False
    return n_splits > 1
