"""Which subsets of a batch are worth a real score, and in what order."""

from collections.abc import Sequence

import numpy as np

from skunsup.feature_selection._wrapper.linear_merit import LinearMerit
from skunsup.feature_selection.scoring import Candidates, Scorer, Step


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

    def are_copies(self, step: Step) -> bool:
        """Whether all the step's blocks hold the same values, so that any choice is the same."""
        first, *others = step.blocks
        return all(self._merit.are_copies(first, block) for block in others)
