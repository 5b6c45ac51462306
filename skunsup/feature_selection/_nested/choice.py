"""Choosing one candidate from the paths, and scoring that choice honestly.

The constants were settled on the first half of the tables in ``benchmarks/auto_cases.py``.
"""

import math
from typing import NamedTuple

import numpy as np

from skunsup.feature_selection._nested.paths import ALL_COLUMNS, Paths, standard_error

# A score is averaged with those of its path whose sizes are within about this natural logarithm,
# which is one step of AutoSelector's grid.
_SIZE_BANDWIDTH = 0.35
# Scores that differ by more than so many times the noise differ truly, and are not averaged. So
# the size at which the last useful column enters is not dragged down by the one before.
_SCORE_BANDWIDTH = 2.0
# A candidate that is so many times the noise behind the best cannot be the best by luck.
_IN_THE_RUNNING = 6.0
# With five folds, so many candidates give the noise a dozen degrees of freedom.
_MIN_POOLED = 4
# What keeping every column costs, in units of the noise. A subset pays its share.
_PRICE_OF_ALL = 1.0
# A gain of so many standard errors is not taken for luck.
_CLEAR_GAIN = 2.0
# Scores that agree to this share of their size differ by rounding only.
_ROUNDING = 1e-10


class Choice(NamedTuple):
    """The answer of `choose`.

    Attributes
    ----------
    row : int
        In the paths.
    held_out_score : float
    closest_method : str or None
        That of the row; for all the columns, that of the best subset, if any has a score.
    is_at_chance : bool
        Whether the choice scores no better than a model that looks at no column.
    """

    row: int
    held_out_score: float
    closest_method: str | None
    is_at_chance: bool


class _Candidates:
    """Some rows of the paths, all with finite scores."""

    def __init__(self, paths: Paths, rows: np.ndarray) -> None:
        self.by_fold = paths.by_fold[rows]
        self.shares = paths.sizes[rows] / paths.sizes[-1]
        methods = paths.methods[rows]
        self.is_all = methods == ALL_COLUMNS
        share_a_path = (methods[:, None] == methods) | self.is_all[:, None] | self.is_all
        log_ratios = np.log(self.shares[:, None] / self.shares)
        self._nearness = share_a_path * _bell(log_ratios / _SIZE_BANDWIDTH)

    def merits(self, folds: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Mean scores on those folds: smoothed along each path, and less the price of a size."""
        by_fold = self.by_fold[:, folds]
        means = by_fold.mean(axis=1)
        noise = self.noise(by_fold, narrows=True)
        weights = self._nearness * _bell((means[:, None] - means) / (_SCORE_BANDWIDTH * noise))
        smoothed = weights @ means / weights.sum(axis=1)
        return smoothed - _PRICE_OF_ALL * noise * self.shares

    def noise(self, by_fold: np.ndarray, narrows: bool) -> float:
        """That of the better half; if it `narrows`, of those of them that are in the running."""
        means = by_fold.mean(axis=1)
        ranked = by_fold[np.argsort(-means, kind="stable")]
        n_pooled = max(math.ceil(len(ranked) / 2), _MIN_POOLED)
        noise = _pooled_error(ranked[:n_pooled])
        # On a steep path the poor subsets vary far more than the good ones.
        while narrows and n_pooled > _MIN_POOLED:
            n_running = int(np.count_nonzero(means >= means.max() - _IN_THE_RUNNING * noise))
            if n_running >= n_pooled:
                break
            n_pooled = max(n_running, _MIN_POOLED)
            noise = _pooled_error(ranked[:n_pooled])
        # An error may be nothing but rounding at its best, and then shows its size at the start.
        magnitude = max(abs(means.max()), abs(means[self.shares.argmin()])) or 1.0
        return max(noise, _ROUNDING * magnitude)

    def held_out(self, are_apart: np.ndarray) -> np.ndarray:
        """Each fold's score of the candidate that the folds apart from it choose."""
        chosen = [self.merits(others).argmax() for others in are_apart]
        return self.by_fold[chosen, np.arange(len(chosen))]


def choose(
    paths: Paths, are_apart: np.ndarray, chance: np.ndarray, may_keep_all: bool = True
) -> Choice | None:
    """None if no candidate has a score. `chance` has each fold's score without columns, or NaN."""
    is_candidate = np.isfinite(paths.means)
    is_candidate[-1] &= may_keep_all
    rows = np.flatnonzero(is_candidate)
    if len(rows) == 0:
        return None
    candidates = _Candidates(paths, rows)
    merits = candidates.merits()
    best = int(merits.argmax())
    held_out = candidates.held_out(are_apart)
    is_at_chance = bool(np.isfinite(chance).all()) and not _is_clear(held_out - chance)
    subsets = np.flatnonzero(~candidates.is_all)
    closest = str(paths.methods[rows[subsets[merits[subsets].argmax()]]]) if len(subsets) else None
    if is_candidate[-1] and not _helps(candidates, best, held_out, is_at_chance):
        return Choice(int(rows[-1]), paths.baseline_score, closest, is_at_chance)
    return Choice(int(rows[best]), float(held_out.mean()), closest, is_at_chance)


def _helps(candidates: _Candidates, best: int, held_out: np.ndarray, is_at_chance: bool) -> bool:
    """Whether the best candidate is better to have than the last, which is all the columns."""
    if candidates.is_all[best]:
        return False
    baseline = candidates.by_fold[-1]
    if is_at_chance:
        # Its columns are then arbitrary, and to be small is no merit.
        return _is_clear(held_out - baseline)
    if _is_clear(candidates.by_fold[best] - baseline):
        # One fold's unlucky choice of a size too small can sink the held-out score.
        return True
    # A loss within the noise is worth saving half the columns. To save fewer is worth less.
    worth = min(2 * (1 - candidates.shares[best]), 1)
    noise = candidates.noise(candidates.by_fold, narrows=False)
    return bool(baseline.mean() - held_out.mean() <= worth * noise)


def _is_clear(gains: np.ndarray) -> bool:
    return bool(gains.mean() > _CLEAR_GAIN * standard_error(gains))


def _pooled_error(by_fold: np.ndarray) -> float:
    """The standard error of a paired difference, pooled since one pair has too few folds."""
    residuals = by_fold - by_fold.mean(axis=1, keepdims=True)
    residuals -= residuals.mean(axis=0)
    n_candidates, n_folds = by_fold.shape
    variance = (residuals**2).sum() / max((n_candidates - 1) * (n_folds - 1), 1)
    return math.sqrt(2 * variance / n_folds)


def _bell(distances: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return np.exp(-(distances**2) / 2)
