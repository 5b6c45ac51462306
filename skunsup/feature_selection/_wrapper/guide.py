"""The order in which the candidates of a greedy step are worth a real score."""

import numpy as np

from skunsup.feature_selection._items import Items
from skunsup.feature_selection._wrapper.linear_merit import LinearMerit
from skunsup.feature_selection.scoring import Step
from skunsup.optimize import Flips


class Guide:
    """Orders a search's work, and decides only what no score can. This one never fits the model."""

    # How warnings name it.
    description = "a cheap ranking, by linear correlation with the target"

    def __init__(self, merit: LinearMerit) -> None:
        self._merit = merit

    def order(self, step: Step) -> np.ndarray:
        """All the rows of a greedy step, the most promising first."""
        if step.adding:
            promise = step.blocks.reduce(np.maximum, self._merit.beside(step.base))
        else:
            promise = -step.blocks.reduce(np.maximum, self._merit.alone)
        return np.argsort(-promise, kind="stable")

    def order_of_items(self, items: Items) -> np.ndarray:
        """The free items, the most promising first."""
        if not items.n_free:
            return np.empty(0, dtype=int)
        singles = Flips(np.zeros(items.n_free, dtype=bool), np.arange(items.n_free))
        return self.order(items.step(singles))

    def originals(self, step: Step) -> np.ndarray:
        """For each row of a step, the first row whose block holds the same values."""
        first_with: dict[bytes, int] = {}
        digests = map(self._merit.digest, step.blocks)
        return np.array([first_with.setdefault(digest, row) for row, digest in enumerate(digests)])
