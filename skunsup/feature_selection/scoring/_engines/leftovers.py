"""Refitting what a family has left unscored, and counting why."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from skunsup.feature_selection._task.blocks import Candidates
from skunsup.feature_selection.scoring._engines.fold_model import FoldScores
from skunsup.feature_selection.scoring._engines.refit import RefitScorer
from skunsup.feature_selection.scoring._metrics.metric import Metric

IS_DECLINED = "only a refit is right or quick for the subset"
IS_MOSTLY_DECLINED = "its own fits of such subsets had mostly failed"
_IS_UNDEFINED = "the scorer gives no value from the predictions alone"


def handed_over(cause: str, n_subsets: int) -> FoldScores:
    """For a piece that the family is not asked about."""
    none = np.zeros(n_subsets, dtype=bool)
    return FoldScores(np.full(n_subsets, np.nan), none, {cause: ~none})


class Leftovers:
    """`causes` is added to, with one count for each subset on each fold."""

    def __init__(self, fallback: RefitScorer, metric: Metric, causes: Counter[str]) -> None:
        self._fallback = fallback
        self._metric = metric
        self._causes = causes

    def completed(
        self, subsets: Candidates, folds: Sequence[int], by_fold: list[FoldScores]
    ) -> Iterator[np.ndarray]:
        """The scores by subset and fold, with refits where the family has given none.

        They come a few refitted subsets at a time, for the sake of limits and checkpoints.
        """
        scores = np.empty((len(subsets), len(folds)))
        declined = np.empty(scores.shape, dtype=bool)
        for column, own in enumerate(by_fold):
            scores[:, column] = own.values
            declined[:, column] = own.declined
        is_missing = declined | self._are_undefined(scores)
        if not is_missing.any():
            yield scores
            return
        is_left = np.column_stack([self._are_left_to_refits(own) for own in by_fold])
        left = np.flatnonzero(is_left.any(axis=1))
        start = 0
        while start < len(scores):
            now, left = np.split(left, [self._fallback.subsets_per_round])
            for column in np.flatnonzero(is_left[now].any(axis=0)).tolist():
                rows = now[is_left[now, column]]
                refitted = list(self._fallback.score_folds(subsets[rows], [folds[column]]))
                scores[rows, column] = np.concatenate(refitted)[:, 0]
                self._note_causes(by_fold[column], rows)
            stop = left[0] if len(left) else len(scores)
            yield scores[start:stop]
            start = stop

    def _are_undefined(self, scores: np.ndarray) -> np.ndarray:
        return np.isnan(scores) if self._metric.allows_infinite_scores else ~np.isfinite(scores)

    def _are_left_to_refits(self, scores: FoldScores) -> np.ndarray:
        """Also takes note of a step's refusal."""
        is_left = scores.declined | self._are_undefined(scores.values)
        if scores.refused is not None:
            is_left &= ~scores.refused
        self._fallback.first_failure = self._fallback.first_failure or scores.first_refusal
        return is_left

    def _note_causes(self, scores: FoldScores, refitted: np.ndarray) -> None:
        masks = scores.handed_over | {IS_DECLINED: scores.declined}
        counts = Counter({cause: int(mask[refitted].sum()) for cause, mask in masks.items()})
        counts[_IS_UNDEFINED] = len(refitted) - counts.total()
        self._causes += counts
