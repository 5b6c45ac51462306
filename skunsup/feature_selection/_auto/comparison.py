"""The work of AutoSelector: rank inside each fold, and score the leading items outside."""

import math
import time
from collections.abc import Iterator
from contextlib import closing

import numpy as np
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning

from skunsup._core.execution import stopping
from skunsup.feature_selection._auto.methods import Method
from skunsup.feature_selection._auto.ranker import Ranker, Ranking
from skunsup.feature_selection._items import column_masks
from skunsup.feature_selection._nested.clock import Clock
from skunsup.feature_selection._nested.folds import NestedFolds
from skunsup.feature_selection._nested.held_out import baseline_paths, held_out_scores
from skunsup.feature_selection._nested.jobs import FoldJobs
from skunsup.feature_selection._nested.paths import Paths
from skunsup.feature_selection.scoring import Engine

# Of max_time: the least and the most that is kept back from the rankings for scoring them, and
# what is kept back from the scoring for the ranking on all the rows.
_MIN_SCORING_SHARE = 0.2
_MAX_SCORING_SHARE = 0.6
_FINAL_SHARE = 0.1
# Checkpoints hold rankings under this number. A change in any of the own methods needs a new one.
_RANKINGS_VERSION = 1


class Comparison:
    """Scores each method at `sizes`, which count the fixed items.

    Attributes
    ----------
    n_refits : int
        Those that the engine has not counted.
    """

    def __init__(
        self,
        engine: Engine,
        folds: NestedFolds,
        ranker: Ranker,
        methods: dict[str, Method],
        sizes: np.ndarray,
        clock: Clock,
        verbose: int,
    ) -> None:
        self.n_refits = 0
        self._engine = engine
        self._folds = folds
        self._ranker = ranker
        self._methods = methods
        self._sizes = sizes
        self._clock = clock
        self._jobs = FoldJobs(engine, clock, verbose)
        self._cut_methods: set[str] = set()
        self._n_unscored_sizes = 0
        self._failure: str | None = None

    @property
    def was_cut(self) -> bool:
        return bool(self._cut_methods or self._n_unscored_sizes)

    def run(self) -> Paths:
        started = self._clock.seconds
        paths = baseline_paths(self._engine.scorer, self._ranker.items)
        if len(self._sizes) == 0:
            return paths
        rankings = self._rank(self._ranking_share(self._clock.seconds - started))
        names = [name for name in self._methods if all(name in each for each in rankings)]
        self._cut_methods |= self._methods.keys() - set(names)
        self._n_unscored_sizes = len(self._sizes)
        deadline = self._scoring_deadline()
        # The first sizes are scored in any case, so that there is something to compare.
        limit = math.inf
        for sizes in self._batches_of_sizes():
            try:
                with stopping.under(stopping.with_deadline(limit)):
                    by_method = self._score(rankings, names, sizes)
            except stopping.OutOfTime:
                break
            for name, scores in zip(names, by_method, strict=True):
                paths = paths.extended(name, sizes, scores)
            self._n_unscored_sizes -= len(sizes)
            limit = deadline
            if time.monotonic() >= deadline:
                break
        return paths

    def final_places(self, name: str) -> np.ndarray:
        """Those of a method on all the rows."""
        ranking = self._recalled(name, None)
        if ranking is None:
            method = self._methods[name]
            ranking = self._ranker.on_all_rows(self._engine, method, self._clock.left())
            self._remember(name, None, ranking)
        return ranking.places

    def cautions(self, paths: Paths) -> Iterator[Warning]:
        n_failed = np.count_nonzero(np.isnan(paths.means))
        if n_failed:
            yield FitFailedWarning(
                f"{n_failed} of {len(paths.sizes)} candidates have no score on some fold, and "
                f"cannot be chosen. The first cause: {self._engine.first_failure}"
            )
        elif self._failure is not None:
            yield FitFailedWarning(
                "In some steps of the forward search no subset could be fitted, so a cheap "
                f"ranking chose there. The first cause: {self._failure}"
            )
        losses = []
        if self._cut_methods:
            losses.append(f"cut short or left out {', '.join(sorted(self._cut_methods))}")
        if self._n_unscored_sizes:
            losses.append(f"left {self._n_unscored_sizes} of {len(self._sizes)} sizes unscored")
        if losses:
            yield ConvergenceWarning(f"max_time has {' and '.join(losses)}. Raise it to try all.")

    def _ranking_share(self, baseline_seconds: float) -> float:
        """The part of max_time after which the folds' rankings should be done."""
        if self._clock.max_time is None:
            return 1.0
        forecast = baseline_seconds * len(self._sizes) * len(self._methods)
        share = np.clip(forecast / self._clock.max_time, _MIN_SCORING_SHARE, _MAX_SCORING_SHARE)
        return 1 - _FINAL_SHARE - float(share)

    def _scoring_deadline(self) -> float:
        left = self._clock.left(1 - _FINAL_SHARE)
        if left is None or self._clock.max_time is None:
            return math.inf
        # Rankings are of no use unscored, so a method that has overrun does not take this time.
        return stopping.deadline_after(max(left, _MIN_SCORING_SHARE * self._clock.max_time))

    def _rank(self, share: float) -> list[dict[str, Ranking]]:
        """For each training set, what the checkpoint has and what there is time for."""
        rankings: list[dict[str, Ranking]] = []
        missing: dict[int, dict[str, Method]] = {}
        for index in range(self._folds.n_training_sets):
            rankings.append({})
            for name, method in self._methods.items():
                if (known := self._recalled(name, index)) is not None:
                    rankings[index][name] = known
                else:
                    missing.setdefault(index, {})[name] = method
        if not missing:
            return rankings
        allowance = self._clock.allowance(share, len(missing), self._engine.n_workers)
        jobs = [(self._folds.inner(index), missing[index], allowance) for index in missing]
        with closing(self._jobs.run(self._ranker.on_training_set, jobs)) as results:
            for found, index in zip(results, missing, strict=True):
                rankings[index] |= found
                for name, ranking in found.items():
                    self._remember(name, index, ranking)
        return rankings

    def _batches_of_sizes(self) -> list[np.ndarray]:
        """Under a limit, one at a time: in passes from the cheap end, each finer than the last."""
        sizes = self._sizes
        if self._clock.max_time is None:
            return [sizes]
        every_fourth = sizes[3::4]
        halfway_between = sizes[1::4]
        the_rest = sizes[::2]
        return [np.array([size]) for size in [*every_fourth, *halfway_between, *the_rest]]

    def _score(
        self, rankings: list[dict[str, Ranking]], names: list[str], sizes: np.ndarray
    ) -> np.ndarray:
        """By method, size and fold."""
        items = self._ranker.items
        n_free = sizes[:, None] - items.n_fixed

        def supports_for(index: int) -> np.ndarray:
            masks = [rankings[index][name].places < n_free for name in names]
            return column_masks(np.concatenate(masks), items.of_column)

        scores = held_out_scores(self._engine.scorer, self._folds, supports_for)
        return scores.reshape(len(names), len(sizes), -1)

    def _recalled(self, name: str, index: int | None) -> Ranking | None:
        places = self._engine.look_up(self._description(name, index), self._ranker.items.n_free)
        return None if places is None else Ranking(places.astype(int))

    def _remember(self, name: str, index: int | None, ranking: Ranking) -> None:
        self.n_refits += ranking.n_refits
        self._failure = self._failure or ranking.failure
        if ranking.was_cut:
            self._cut_methods.add(name)
        elif ranking.failure is None:
            self._engine.note(self._description(name, index), ranking.places)

    def _description(self, name: str, index: int | None) -> tuple:
        ranker = self._ranker
        settings = ranker.items.of_column, tuple(ranker.forward), ranker.seed, ranker.names
        groups = self._engine.task.split_params.get("groups")
        return _RANKINGS_VERSION, self._methods[name], index, groups, *settings
