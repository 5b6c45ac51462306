"""Scores that are computed on one fold of all the rows, and so have no folds to report."""

from collections.abc import Generator
from contextlib import closing

import numpy as np

from skunsup.feature_selection._task.blocks import Candidates
from skunsup.feature_selection.scoring._scorer import HeldOut, Scorer, Scores


class FoldlessScorer(Scorer):
    """Passes on the values of `scorer`, which is a criterion's or a pooled one."""

    def __init__(self, scorer: Scorer) -> None:
        super().__init__(scorer.task)
        self._scorer = scorer

    def score(self, subsets: Candidates) -> Scores:
        return self._scorer.score(subsets)._replace(by_fold=None)

    def stream(self, subsets: Candidates) -> Generator[Scores, None, None]:
        with closing(self._scorer.stream(subsets)) as pieces:
            for piece in pieces:
                yield piece._replace(by_fold=None)

    def held_out_predictions(self, subset: np.ndarray, method: str = "predict") -> HeldOut:
        return self._scorer.held_out_predictions(subset, method)
