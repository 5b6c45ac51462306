"""What every criterion of a filter gives: a score for each column, and a grade of evidence."""

from enum import IntEnum

import numpy as np

from skunsup.feature_selection._binning import BinnedTable, Target

BITS_PER_NAT = 1 / np.log(2)


class Grade(IntEnum):
    """A column of a higher grade comes first, whatever its score."""

    CONSTANT = 0
    NO_EVIDENCE = 1
    SIGNIFICANT = 2
    FIRM = 3


class Criterion:
    """Scores every column, and may revise that as columns are kept.

    Attributes
    ----------
    scores : ndarray of shape (n_features,)
        Greater is better.
    needs_y : bool
        Whether the scores depend on a target.
    is_stepwise : bool
        Whether `keep` changes the scores and the grades.
    """

    needs_y = False
    is_stepwise = False

    def __init__(self, data: BinnedTable, targets: list[Target]) -> None:
        self._data = data
        self._targets = targets
        self.scores = self._first_scores()

    @staticmethod
    def check_size(n_rows: int, width: int, n_kept: int) -> None:
        """Raise if there is not the memory to keep so many columns."""

    def _first_scores(self) -> np.ndarray:
        """The scores while no column is kept."""
        raise NotImplementedError

    def keep(self, column: int) -> None:
        """Take note that `column` is kept."""

    def grades(self) -> np.ndarray:
        """Give each column's `Grade`. An automatic size keeps those that are significant."""
        return np.where(self.scores > 0, Grade.SIGNIFICANT, Grade.NO_EVIDENCE)

    def tie_breakers(self) -> list[np.ndarray]:
        """Give further scores, which decide in turn between columns whose scores are equal."""
        return []
