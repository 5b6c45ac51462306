"""One search for a subset: an optimizer, driven against a scorer, with a ledger."""

import math
from collections.abc import Generator
from contextlib import closing
from typing import Any

import numpy as np

from skunsup.feature_selection._items import Items
from skunsup.feature_selection._wrapper import history as _ledger
from skunsup.feature_selection._wrapper.history import Ledger, Record
from skunsup.feature_selection._wrapper.racing import Race
from skunsup.feature_selection.scoring._task import SubsetScorer
from skunsup.optimize import BackwardSearch, ExhaustiveSearch, Run, Subsets
from skunsup.optimize._driver import Driver
from skunsup.optimize._greedy import GreedySearch
from skunsup.optimize._optimizer import Search
from skunsup.optimize._subsets import Batch, subset_sizes

# The part of a stochastic search's budget that is kept for pruning its answer.
_PRUNING_SHARE = 0.15


class SubsetSearch:
    """Searches `space`; if `is_auto`, for the smallest subset that is as good as the best."""

    def __init__(
        self,
        scorer: SubsetScorer,
        items: Items,
        space: Subsets,
        *,
        is_auto: bool,
        racing: bool,
        max_time: float | None,
        verbose: int,
    ) -> None:
        self.ledger = Ledger(items)
        describe = self.ledger.describe if verbose else None
        self.driver = Driver(self._evaluate, space, max_time=max_time, describe=describe)
        self._scorer, self._items, self._space, self._is_auto = scorer, items, space, is_auto
        self._race = Race(scorer, self.driver.is_out_of_time) if racing else None
        self._verdict: np.ndarray | None = None

    def follow(self, run: Run, limit: float, n_samples: int) -> None:
        prunes = self._is_auto and not isinstance(run._optimizer, GreedySearch | ExhaustiveSearch)
        run._luck = _luck(self._space.n, n_samples)
        if prunes:
            run._search = self._with_price(run._search, run._luck)
        with self.driver as driver:
            if self._is_auto or self._space.min_size == self._space.n:
                driver.evaluate(np.ones((1, self._space.n), dtype=bool))
                run._noise = self.ledger.noise
            if self._space.min_size == self._space.n:
                return
            kept = int(_PRUNING_SHARE * limit) if prunes and limit < math.inf else 0
            driver.drive(run, limit - kept)
            self._verdict = None if run._verdict is None else run._verdict[0]
            if prunes:
                self._prune(limit)

    def chosen_row(self, record: Record, *, any_size: bool = False) -> int | None:
        """The row of the answer; None if no subset of a legal size has a score."""
        rows = _ledger.best_row_by_size(record)
        sizes = record["sizes"] - self._items.n_fixed
        if self._verdict is not None and (is_same := sizes[rows] == self._verdict.sum()).any():
            return rows[is_same][0]
        legal = rows[(self._space.min_size <= sizes[rows]) & (sizes[rows] <= self._space.max_size)]
        if len(legal) == 0 and any_size:
            legal = rows
        if len(legal) == 0:
            return None
        return _ledger.smallest_good_row(record, legal, within_error=self._is_auto)

    def _with_price(self, search: Search, luck: float) -> Search:
        """Charge the search for each column, or it gathers those that help only by chance."""
        values: Any = None
        while True:
            try:
                subsets = search.send(values)
            except StopIteration:
                return
            scores = yield subsets
            values = scores - luck / 2 * self.ledger.noise() * subset_sizes(subsets)

    def _prune(self, limit: float) -> None:
        """A stochastic search has no reason to shed columns that neither help nor harm."""
        record = self.ledger.record()
        row = self.chosen_row(record)
        if row is not None and not self.driver.is_out_of_time():
            run = BackwardSearch().start(
                self._space, initial_points=_ledger.item_masks(record, [row])
            )
            run._noise = self.ledger.noise
            self.driver.drive(run, limit)

    def _evaluate(self, subsets: Batch) -> Generator[np.ndarray, None, None]:
        columns = self._items.columns(subsets)
        if self._race is not None:
            scores, values, dropped = self._race.run(columns)
            self.ledger.add(subsets[: len(scores)], scores, dropped)
            yield values
            return
        start, leader = 0, None
        with closing(self._scorer.score(columns, range(self._scorer.n_folds))) as pieces:
            for scores in pieces:
                leader = _level_ties(scores, leader)
                self.ledger.add(
                    subsets[start : start + len(scores)], scores, np.zeros(len(scores), bool)
                )
                start += len(scores)
                yield _ledger.mean_scores(scores)


def _luck(n_candidates: int, n_samples: int) -> float:
    """What the best of many useless columns adds to a score, in standard errors of that score.

    In least squares it removes ``(2 log p - 2) / n`` of the error, which is itself uncertain by
    ``sqrt(2 / n)``. Counting all of that as luck costs held-out score on real data.
    """
    return 0.75 * max(2 * math.log(max(n_candidates, 1)) - 2, 0) / math.sqrt(2 * n_samples)


def _level_ties(scores: np.ndarray, leader: np.ndarray | None) -> np.ndarray | None:
    """Give the batch's best scores to the rows that differ from them only by rounding.

    The first of them then wins, so a column beats its later copy. Returns those scores.
    """
    top = scores[np.fmax(_ledger.mean_scores(scores), -np.inf).argmax()]
    if not np.isfinite(top).all():
        return leader
    tolerance = 1e-11 * np.abs(top).max()
    if leader is None or (top.sum() > leader.sum() and np.abs(top - leader).max() > tolerance):
        leader = top.copy()
    scores[(np.abs(scores - leader) <= tolerance).all(axis=1)] = leader
    return leader
