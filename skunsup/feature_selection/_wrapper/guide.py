"""Which subsets of a batch are worth a real score, and in what order."""

from collections.abc import Sequence

import numpy as np

from skunsup.feature_selection._items import Items
from skunsup.feature_selection._wrapper.linear_merit import LinearMerit
from skunsup.feature_selection.scoring import Candidates, Scorer, Step
from skunsup.optimize import Flips


class Guide:
    """Orders a search's work, and decides only what no score can. This one has everything scored.

    A subclass ranks candidates cheaply, for example from the scorer's `importances` or from the
    residuals of its `held_out_predictions`.
    """

    def __init__(self, merit: LinearMerit) -> None:
        self._merit = merit

    def shortlist(self, subsets: Candidates, scorer: Scorer) -> Sequence[int]:
        """The rows of `subsets` to score, the most promising first. The others rank last."""
        return range(len(subsets))

    def order(self, step: Step) -> np.ndarray:
        """All the rows of a greedy step, the most promising first, without fitting the model."""
        if step.adding:
            promise = step.blocks.reduce(np.maximum, self._merit.beside(step.base))
        else:
            promise = -step.blocks.reduce(np.maximum, self._merit.alone)
        return np.argsort(-promise, kind="stable")

    def promising_first(self, items: Items) -> Items:
        """For a search that goes through the items in their order, and may not get to the end."""
        if not items.n_free:
            return items
        singles = Flips(np.zeros(items.n_free, dtype=bool), np.arange(items.n_free))
        return items.renumbered(self.order(items.step(singles)))

    def originals(self, step: Step) -> np.ndarray:
        """For each row of a step, the first row whose block holds the same values."""
        first_with: dict[bytes, int] = {}
        digests = map(self._merit.digest, step.blocks)
        return np.array([first_with.setdefault(digest, row) for row, digest in enumerate(digests)])
