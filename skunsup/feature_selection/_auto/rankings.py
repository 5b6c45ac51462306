"""Every method's order of the items, from the rows of one task."""

from functools import cached_property

import numpy as np

from skunsup.feature_selection._auto.elimination import elimination_ranks
from skunsup.feature_selection._auto.sample import Sample
from skunsup.feature_selection._auto.tree_filter import tree_gains
from skunsup.feature_selection._items import Items
from skunsup.feature_selection._wrapper.linear_merit import LinearMerit
from skunsup.feature_selection.scoring import Task


class CheapRankings:
    """Those that fit no model of the user's. Each gives every item its own place, from zero."""

    def __init__(self, task: Task, items: Items, seed: int) -> None:
        self._task = task
        self._items = items
        self._seed = seed
        self._merit = LinearMerit(task)

    @cached_property
    def gains(self) -> np.ndarray:
        """The filter's value for each column."""
        gains = np.zeros(len(self._items.of_column))
        gains[self._sample.columns] = tree_gains(self._sample, self._seed)
        return gains

    @cached_property
    def by_filter(self) -> np.ndarray:
        gains = self.gains
        widths = self._items.reduce(np.add, np.ones(len(gains)))
        # Chance gives a wide group more, which the root of its width about makes up for.
        return self._untied(-self._items.reduce(np.add, gains) / np.sqrt(widths))

    @cached_property
    def by_elimination(self) -> np.ndarray:
        items = self._items
        return self._untied(elimination_ranks(self._sample, items.of_column, items.n_free))

    def completed(self, ranks: np.ndarray) -> np.ndarray:
        """Places that follow `ranks`. Ties go by the geometric mean of the two cheap rankings."""
        # Without ties, those need not be computed.
        if len(np.unique(ranks)) == len(ranks):
            return _places(ranks)
        return _places(ranks, (self.by_filter + 1.0) * (self.by_elimination + 1.0), self.by_filter)

    def _untied(self, ranks: np.ndarray) -> np.ndarray:
        """Ties go by linear correlation, and not by position."""
        if len(np.unique(ranks)) == len(ranks):
            return _places(ranks)
        return _places(ranks, -self._items.reduce(np.maximum, self._merit.alone))

    @cached_property
    def _sample(self) -> Sample:
        return Sample.of(self._task, self._merit, self._items.of_column < 0, self._seed)


def _places(*keys: np.ndarray) -> np.ndarray:
    """In rising order of the first key, and among equals of the next."""
    return np.argsort(np.lexsort(keys[::-1]))
