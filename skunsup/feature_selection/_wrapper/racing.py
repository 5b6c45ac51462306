"""Racing: score a batch fold by fold, and drop what can no longer plausibly win it."""

from collections.abc import Callable
from contextlib import closing

import numpy as np

from skunsup.feature_selection._wrapper.history import mean_scores
from skunsup.feature_selection.scoring._task import SubsetScorer
from skunsup.optimize._subsets import Batch

# A subset is dropped when its chance of catching the leader is under one in ten.
_Z = 1.28
_MIN_DEGREES_OF_FREEDOM = 10
# Subsets change as a search goes on, so what earlier batches say about noise fades.
_MEMORY = 0.7


class Race:
    """Models a score as subset effect plus fold effect plus noise.

    The noise is pooled over the subsets that ran all the folds. After `f` of `F` folds, the
    final gap between two subsets is uncertain by ``noise * sqrt(2 * (1 / f - 1 / F))``.
    """

    def __init__(self, scorer: SubsetScorer, is_out_of_time: Callable[[], bool]) -> None:
        self._scorer, self._is_out_of_time = scorer, is_out_of_time
        self._squares = self._degrees_of_freedom = 0.0

    def run(self, subsets: Batch) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Give the scores (NaN where not run), a value to rank by, and which were dropped.

        When time runs out, they cover only the subsets that had started.
        """
        n_folds = self._scorer.n_folds
        scores = np.full((len(subsets), n_folds), np.nan)
        n_run = np.zeros(len(subsets), dtype=int)
        gaps = np.zeros(len(subsets))

        def advance(rows: np.ndarray, folds: range, may_stop: bool = True) -> np.ndarray:
            done = 0
            with closing(self._scorer.score(subsets[rows], folds)) as pieces:
                for piece in pieces:
                    reached = rows[done : (done := done + len(piece))]
                    scores[reached, folds.start : folds.stop], n_run[reached] = piece, folds.stop
                    if may_stop and self._is_out_of_time():
                        break
            return rows[:done]

        alive = np.arange(len(subsets))
        pilots = advance(alive[: self._n_pilots()], range(n_folds))
        self._observe(scores[pilots])
        for fold in range(n_folds):
            if len(waiting := alive[n_run[alive] == fold]) and not (
                n_run.any() and self._is_out_of_time()
            ):
                advance(waiting, range(fold, fold + 1))
            means = mean_scores(scores[alive, : fold + 1])
            alive, means = alive[~np.isnan(means)], means[~np.isnan(means)]
            if len(alive) == 0 or fold == n_folds - 1:
                break
            gaps[alive] = np.subtract(
                means.max(), means, where=means < means.max(), out=0 * gaps[alive]
            )
            alive = alive[gaps[alive] <= self._margin(fold + 1)]
            if len(alive) == 1 or self._is_out_of_time():
                leader = alive[[gaps[alive].argmin()]]
                if n_run[leader[0]] < n_folds:
                    advance(leader, range(fold + 1, n_folds), may_stop=False)
                break
        self._observe(scores[len(pilots) :], memory=_MEMORY)
        return _outcome(scores[n_run > 0], n_run[n_run > 0], gaps[n_run > 0])

    def _n_pilots(self) -> int:
        """How many subsets must run all the folds before the noise is known well enough."""
        missing = _MIN_DEGREES_OF_FREEDOM - self._degrees_of_freedom
        return 0 if missing <= 0 else 1 + int(np.ceil(missing / max(self._scorer.n_folds - 1, 1)))

    def _margin(self, n_run: int) -> float:
        if self._degrees_of_freedom == 0:
            return np.inf
        variance = self._squares / self._degrees_of_freedom
        return _Z * np.sqrt(2 * variance * (1 / n_run - 1 / self._scorer.n_folds))

    def _observe(self, scores: np.ndarray, memory: float = 1.0) -> None:
        whole = scores[np.isfinite(scores).all(axis=1)]
        if len(whole) > 1:
            residuals = whole - whole.mean(axis=0) - whole.mean(axis=1)[:, None] + whole.mean()
            self._squares = memory * self._squares + (residuals**2).sum()
            new = (len(whole) - 1) * (whole.shape[1] - 1)
            self._degrees_of_freedom = memory * self._degrees_of_freedom + new


def _outcome(
    scores: np.ndarray, n_run: np.ndarray, gaps: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    values = mean_scores(scores)
    dropped = (n_run < scores.shape[1]) & (np.count_nonzero(~np.isnan(scores), axis=1) == n_run)
    # A dropped subset ranks as far behind the winner as it was behind the leader.
    values[dropped] = np.nextafter(np.fmax.reduce(values) - gaps[dropped], -np.inf)
    return scores, values, dropped
