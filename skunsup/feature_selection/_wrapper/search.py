"""One search for a subset: an optimizer, driven against a scorer under a size rule."""

import math
from collections.abc import Callable, Generator, Sequence
from contextlib import closing

import numpy as np

from skunsup.feature_selection._items import Items
from skunsup.feature_selection._wrapper.guide import Guide
from skunsup.feature_selection._wrapper.history import History, Recorder
from skunsup.feature_selection._wrapper.racing import Race
from skunsup.feature_selection._wrapper.size_rule import SizeRule
from skunsup.feature_selection._wrapper.ties import TieLeveller
from skunsup.feature_selection.scoring import Scorer
from skunsup.optimize import BackwardSearch, Batch, Driver, Run, subset_sizes

# The part of a stochastic search's budget that is kept for pruning its answer.
_PRUNING_SHARE = 0.15


class SubsetSearch:
    """Joins the parts of a wrapper. The optimizer sees masks over items, the scorer over columns.

    `on_progress` is told the number of subsets scored, after each piece of a batch.
    """

    def __init__(
        self,
        items: Items,
        size_rule: SizeRule,
        guide: Guide,
        scorer: Scorer,
        *,
        racing: bool = False,
        max_time: float | None = None,
        verbose: int = 0,
        on_progress: Callable[[int], None] = lambda n_subsets: None,
    ) -> None:
        self.recorder = Recorder(items)
        self._items = items
        self._size_rule = size_rule
        self._guide = guide
        self._scorer = scorer
        self._on_progress = on_progress
        self._driver = Driver(
            self._evaluate,
            size_rule.space,
            max_time=max_time,
            describe=self._describe if verbose else None,
            shortlist=self._shortlist,
        )
        self._race = Race(scorer, self._driver.is_out_of_time) if racing else None

    @property
    def was_cut_short(self) -> bool:
        """Whether the budget ended before a greedy search had reached a legal size."""
        return self._driver.was_cut_short

    def follow(self, run: Run, limit: float, *, is_systematic: bool) -> None:
        """Score what `run` proposes, up to `limit` subsets."""
        space = self._size_rule.space
        has_choice = space.min_size < space.n
        with self._driver as driver:
            if self._size_rule.favours_small or not has_choice:
                driver.evaluate(np.ones((1, space.n), dtype=bool))
            if not has_choice:
                return
            if is_systematic or not self._size_rule.favours_small:
                driver.drive(run, limit, ends_path=self._ends_path)
                return
            reserve = int(_PRUNING_SHARE * limit) if limit < math.inf else 0
            driver.drive(run, limit - reserve, price=self._price)
            self._prune(limit)

    def chosen_row(self, history: History, *, any_size: bool = False) -> int | None:
        return self._size_rule.chosen_row(history, self._driver.answer, any_size=any_size)

    def _prune(self, limit: float) -> None:
        """A stochastic search has no reason to shed columns that neither help nor harm."""
        history = self.recorder.history()
        row = self.chosen_row(history)
        if row is not None and not self._driver.is_out_of_time():
            start = history.item_masks([row])
            run = BackwardSearch().start(self._size_rule.space, initial_points=start)
            self._driver.drive(run, limit, ends_path=self._ends_path)

    def _evaluate(self, subsets: Batch) -> Generator[np.ndarray, None, None]:
        candidates = self._items.columns(subsets)
        if self._race is not None:
            scores, values, dropped = self._race.run(candidates)
            self.recorder.add(subsets[: len(values)], scores, dropped)
            self._on_progress(self.recorder.n_subsets)
            yield values
            return
        ties = TieLeveller()
        start = 0
        with closing(self._scorer.stream(candidates)) as pieces:
            for piece in pieces:
                scores = ties.level(piece)
                stop = start + len(scores.values)
                self.recorder.add(subsets[start:stop], scores)
                self._on_progress(self.recorder.n_subsets)
                start = stop
                yield scores.values

    def _shortlist(self, subsets: Batch) -> Sequence[int]:
        return self._guide.shortlist(self._items.columns(subsets), self._scorer)

    def _price(self, subsets: Batch) -> np.ndarray:
        price = self._size_rule.price_of_column(self.recorder.best_standard_error)
        return price * subset_sizes(subsets)

    def _ends_path(self, values: list[float], adding: bool) -> bool:
        return self._size_rule.ends_path(values, adding, self.recorder.best_standard_error)

    def _describe(self) -> str:
        return f"best {self.recorder.best_value:.4f} with {self.recorder.best_size} features"
