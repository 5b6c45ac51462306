"""One job of AutoSelector: ranking the items by several methods, from one set of rows."""

import os
from typing import NamedTuple

import numpy as np

from skunsup.feature_selection._auto.forward import Forward, with_small_forests
from skunsup.feature_selection._auto.methods import Method, is_cheap, selector_ranks, with_names
from skunsup.feature_selection._auto.rankings import CheapRankings
from skunsup.feature_selection._items import Items
from skunsup.feature_selection._nested.clock import Allowance, Clock
from skunsup.feature_selection._task.splits import Split
from skunsup.feature_selection.scoring import Engine, Task


class Ranking(NamedTuple):
    """Each free item's own place, from zero."""

    places: np.ndarray
    # Whether the time ended before the method did.
    was_cut: bool = False
    n_refits: int = 0
    # Why no subset of some step could be fitted.
    failure: str | None = None


class Ranker(NamedTuple):
    """All that a worker needs besides the task. `names` and `library` are those of a frame."""

    items: Items
    forward: Forward
    seed: int
    checkpoint: str | os.PathLike | None
    names: list | None
    library: str | None

    def on_training_set(
        self,
        task: Task,
        is_in_worker: bool,
        inner: tuple[np.ndarray, list[Split]],
        methods: dict[str, Method],
        allowance: Allowance,
    ) -> dict[str, Ranking]:
        """The methods share the time, and those that are left when it is over are left out."""
        clock = allowance.start()
        task = task.on_rows(*inner)
        cheap = CheapRankings(task, self.items, self.seed)
        rankings: dict[str, Ranking] = {}
        for name, method in methods.items():
            if rankings and clock.is_past() and not is_cheap(method):
                break
            own_clock = Clock(clock.for_each(1.0, len(methods) - len(rankings), n_workers=1))
            if method == "forward":
                rankings[name] = self._by_search_on_new_engine(task, cheap, own_clock, is_in_worker)
            else:
                rankings[name] = self._by_other_method(method, task, cheap, own_clock)
        return rankings

    def on_all_rows(self, engine: Engine, method: Method, max_time: float | None) -> Ranking:
        clock = Clock(max_time)
        task = engine.task
        cheap = CheapRankings(task, self.items, self.seed)
        if method != "forward":
            return self._by_other_method(method, task, cheap, clock)
        if engine.name == "fast" and with_small_forests(task.estimator) is not task.estimator:
            return self._by_search_on_new_engine(task, cheap, clock, is_in_worker=False)
        # This engine has the folds' statistics already, and its workers have the data.
        return self._by_search(engine, cheap, clock)

    def _by_search_on_new_engine(
        self, task: Task, cheap: CheapRankings, clock: Clock, is_in_worker: bool
    ) -> Ranking:
        task = task.with_estimator(with_small_forests(task.estimator))
        with Engine(
            task, "auto", 1, self.checkpoint, allows_random=True, is_in_worker=is_in_worker
        ) as engine:
            return self._by_search(engine, cheap, clock)._replace(n_refits=engine.n_refits)

    def _by_search(self, engine: Engine, cheap: CheapRankings, clock: Clock) -> Ranking:
        search = self.forward.search(engine, self.items, cheap.gains, clock.left())
        history = search.recorder.history()
        # For each item, the step that added it. Those that none has added tie.
        steps = np.count_nonzero(~history.item_masks(history.best_rows()), axis=0)
        failure = engine.first_failure if search.n_unfit_steps else None
        return Ranking(cheap.completed(steps), clock.is_past(), failure=failure)

    def _by_other_method(
        self, method: Method, task: Task, cheap: CheapRankings, clock: Clock
    ) -> Ranking:
        if isinstance(method, str):
            return Ranking(cheap.by_filter if method == "filter" else cheap.by_elimination)
        X = with_names(task.X, self.names, self.library)
        ranks = selector_ranks(method, X, task, self.seed, clock.left())
        was_cut = clock.is_past() and "max_time" in method.get_params(deep=False)
        return Ranking(cheap.completed(self.items.reduce(np.minimum, ranks)), was_cut)
