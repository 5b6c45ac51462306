"""Racing: score a batch fold by fold, and drop what can no longer plausibly win it."""

import math
import time
from collections.abc import Callable
from contextlib import closing
from typing import NamedTuple

import numpy as np

from skunsup._core.execution.stopping import until
from skunsup.feature_selection._wrapper.ties import rounded
from skunsup.feature_selection.scoring import Candidates, CrossValidatingScorer, Scorer, Scores

# The normal quantile at which a subset's chance of catching the leader is one in ten.
_Z = 1.28
# With fewer, the estimate of the noise is too rough to drop a subset by.
_MIN_DEGREES_OF_FREEDOM = 10
# Subsets change as a search goes on, so what earlier batches say about noise fades.
_MEMORY = 0.7


class RaceResult(NamedTuple):
    """When time runs out, it covers only the subsets that had started."""

    # NaN for the folds that a subset did not run.
    scores: Scores
    # What the optimizer ranks by. A dropped subset has one too.
    values: np.ndarray
    dropped: np.ndarray


class Race:
    """Models a score as subset effect plus fold effect plus noise.

    The noise is pooled over the subsets that ran all the folds. After `f` of `F` folds, the
    final gap between two subsets is uncertain by ``noise * sqrt(2 * (1 / f - 1 / F))``.
    """

    def __init__(self, scorer: Scorer, show: Callable[[str], None]) -> None:
        if not isinstance(scorer, CrossValidatingScorer):
            raise ValueError(
                f"racing=True needs folds, and {type(scorer).__name__} is not a "
                "CrossValidatingScorer."
            )
        self._scorer = scorer
        self._show = show
        self._sum_of_squares = 0.0
        self._degrees_of_freedom = 0.0

    def run(self, subsets: Candidates, deadline: float) -> RaceResult:
        n_folds = self._scorer.n_folds
        scores = np.full((len(subsets), n_folds), np.nan)
        n_run = np.zeros(len(subsets), dtype=int)
        gaps = np.zeros(len(subsets))

        def is_out_of_time() -> bool:
            return time.monotonic() >= deadline

        def advance(rows: np.ndarray, folds: range, limit: float = deadline) -> np.ndarray:
            """Score `rows` on `folds`, and give those that were reached in time."""
            n_done = 0
            with closing(until(limit, self._scorer.score_folds(subsets[rows], folds))) as pieces:
                for piece in pieces:
                    reached = rows[n_done : n_done + len(piece)]
                    scores[reached, folds.start : folds.stop] = piece
                    n_run[reached] = folds.stop
                    n_done += len(piece)
                    self._show(f"racing {n_done}/{len(rows)} on fold {folds.stop}/{n_folds}")
                    if time.monotonic() >= limit:
                        break
            return rows[:n_done]

        def finish_leader(rows: np.ndarray) -> None:
            """Whatever the time, since only a subset that has run all the folds can be chosen."""
            if len(rows):
                leader = rows[gaps[rows].argmin()]
                if n_run[leader] < n_folds:
                    advance(np.array([leader]), range(n_run[leader], n_folds), limit=math.inf)

        alive = np.arange(len(subsets))
        pilots = advance(alive[: self._n_pilots()], range(n_folds))
        self._observe(scores[pilots], memory=1.0)
        for fold in range(n_folds):
            waiting = alive[n_run[alive] == fold]
            if len(waiting) and not is_out_of_time():
                advance(waiting, range(fold, fold + 1))
            if not (n_run[alive] > fold).any():
                # Time has ended before this round gave any score.
                finish_leader(alive[n_run[alive] > 0])
                break
            means = Scores.from_folds(scores[alive, : fold + 1]).values
            alive = alive[~np.isnan(means)]
            means = means[~np.isnan(means)]
            if len(alive) == 0 or fold == n_folds - 1:
                break
            # Infinity less itself would be NaN.
            is_behind = means < means.max()
            gaps[alive] = 0.0
            gaps[alive[is_behind]] = means.max() - means[is_behind]
            alive = alive[gaps[alive] <= self._margin(fold + 1)]
            if len(alive) == 1 or is_out_of_time():
                finish_leader(alive)
                break
        self._observe(scores[len(pilots) :], memory=_MEMORY)
        has_started = n_run > 0
        return _result(scores[has_started], n_run[has_started], gaps[has_started])

    def _n_pilots(self) -> int:
        """How many subsets must run all the folds before the noise is known well enough."""
        missing = _MIN_DEGREES_OF_FREEDOM - self._degrees_of_freedom
        return 0 if missing <= 0 else 1 + math.ceil(missing / max(self._scorer.n_folds - 1, 1))

    def _margin(self, n_run: int) -> float:
        if self._degrees_of_freedom == 0:
            return np.inf
        variance = self._sum_of_squares / self._degrees_of_freedom
        return _Z * np.sqrt(2 * variance * (1 / n_run - 1 / self._scorer.n_folds))

    def _observe(self, scores: np.ndarray, memory: float) -> None:
        """Add the residuals of a two-way analysis of variance to the pooled noise."""
        whole = scores[np.isfinite(scores).all(axis=1)]
        if len(whole) > 1:
            residuals = whole - whole.mean(axis=0) - whole.mean(axis=1)[:, None] + whole.mean()
            self._sum_of_squares = memory * self._sum_of_squares + (residuals**2).sum()
            n_new = (len(whole) - 1) * (whole.shape[1] - 1)
            self._degrees_of_freedom = memory * self._degrees_of_freedom + n_new


def _result(by_fold: np.ndarray, n_run: np.ndarray, gaps: np.ndarray) -> RaceResult:
    scores = Scores.from_folds(by_fold)
    has_not_failed = np.count_nonzero(~np.isnan(by_fold), axis=1) == n_run
    dropped = (n_run < by_fold.shape[1]) & has_not_failed
    values = rounded(scores.values)
    # A dropped subset ranks as far behind the winner as it was behind the leader.
    values[dropped] = np.nextafter(np.fmax.reduce(values, initial=np.nan) - gaps[dropped], -np.inf)
    return RaceResult(scores, values, dropped)
