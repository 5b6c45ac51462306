"""Which subsets of a batch are worth a real score, and in what order."""

from collections.abc import Sequence

from skunsup.feature_selection.scoring import Candidates, Scorer


class Guide:
    """Orders a search's work, and never decides its answer. This one has everything scored.

    A subclass ranks candidates cheaply, for example from the scorer's `importances` or from the
    residuals of its `held_out_predictions`.
    """

    def shortlist(self, subsets: Candidates, scorer: Scorer) -> Sequence[int]:
        """The rows of `subsets` to score, the most promising first. The others rank last."""
        return range(len(subsets))
