"""The engine that scores subsets from statistics of each fold, without fitting the estimator."""

import copy
from collections import Counter
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Self, TypeVar

import numpy as np

from skunsup._core.execution.chunks import slices
from skunsup._core.execution.threads import Mapper, thread_map
from skunsup.feature_selection._task.blocks import Candidates
from skunsup.feature_selection._task.encoding import NotColumnwise
from skunsup.feature_selection._task.folds import Fold, Folds
from skunsup.feature_selection.scoring._engines.attempts import Attempts
from skunsup.feature_selection.scoring._engines.costs import Costs
from skunsup.feature_selection.scoring._engines.family_rows import served_columns
from skunsup.feature_selection.scoring._engines.fold_model import FoldModel, FoldScores
from skunsup.feature_selection.scoring._engines.inspection import (
    ImportanceProbe,
    Importances,
    PredictionProbe,
    check_method,
    mean_importances,
)
from skunsup.feature_selection.scoring._engines.leftovers import (
    IS_DECLINED,
    IS_MOSTLY_DECLINED,
    Leftovers,
    handed_over,
)
from skunsup.feature_selection.scoring._engines.refit import RefitScorer
from skunsup.feature_selection.scoring._family import Family, Response, Unsupported
from skunsup.feature_selection.scoring._metrics.metric import Metric, response_width
from skunsup.feature_selection.scoring._metrics.recognition import response_of
from skunsup.feature_selection.scoring._on_demand import OnDemandFamily
from skunsup.feature_selection.scoring._scorer import CrossValidatingScorer, HeldOut
from skunsup.feature_selection.scoring._streamed.family import StreamedFamily

# In a family's nanoseconds, the least work that repays a thread.
_THREAD_COST = 3e5
# What a cell of the training rows costs, to make a fold's statistics.
_SETUP_COST = 4
# A scorer in Python may be slow, and limits and checkpoints wait for the end of a piece.
_MAX_SUBSETS_FOR_SCORER = 20
# So many folds are encoded ahead of the threads that take them. All of leave-one-out's won't fit.
_FOLDS_AHEAD = 16

_Result = TypeVar("_Result")


class FastScorer(CrossValidatingScorer):
    """Asks a family for predictions, and `fallback` for what the family declines.

    Attributes
    ----------
    causes : Counter
        For each cause, how many scores of a subset on a fold were left to a refit.
    costs : Costs
    is_on_demand : bool
        Whether the family is an `OnDemandFamily`.
    mapper : callable
        A ``map`` over the scorer's threads, while it is entered.
    """

    def __init__(
        self, folds: Folds, family: type[Family], metric: Metric, fallback: RefitScorer
    ) -> None:
        super().__init__(folds.task)
        self.causes: Counter[str] = Counter()
        self._folds = folds
        self._family = family
        self._metric = metric
        self._fallback = fallback
        self._models: dict[int, FoldModel | str] = {}
        self._n_bytes = 0
        self._first_fold: Fold | None = None
        X = self.task.X
        # Such folds are cheap to make again, so keeping them beside the statistics is waste.
        self._owns_folds = isinstance(X, np.ndarray) and X.dtype.kind in "biuf"
        self._resources = ExitStack()
        self.mapper: Mapper = map
        self._family_map: Mapper = map
        self._may_have_coefs = True
        self.is_on_demand = issubclass(family, OnDemandFamily)
        self._attempts = Attempts(may_skip=family.declines_late)
        self._is_streamed = issubclass(family, StreamedFamily)
        self.costs = Costs(self.task, family, folds.stages.model.estimator)

    @property
    def n_refits(self) -> int:  # type: ignore[override]
        return self._fallback.n_refits

    def try_first_fold(self) -> None:
        """Raise what keeps the family from the first fold's columns, and so from any fold's."""
        is_plain = self._owns_folds and not self._folds.stages.steps and self._folds.is_usual
        if not (is_plain or self._is_streamed):
            self._first_fold = self._fold(0)
            model = self._folds.stages.model.estimator
            is_served, _ = served_columns(self._first_fold, model, self._family)
            self.costs.mean_block_width = max(is_served.sum() / self.task.X.shape[1], 1.0)

    def __enter__(self) -> Self:
        self.mapper = self._resources.enter_context(thread_map())
        if self.is_on_demand:
            # The folds' threads then mostly wait for these, and keep them busy between calls.
            self._family_map = self._resources.enter_context(thread_map())
        return self

    def __exit__(self, *error: object) -> None:
        self._resources.close()
        self.mapper = self._family_map = map

    def with_metric(self, metric: Metric, fallback: RefitScorer) -> "FastScorer":
        """A scorer for the task of `fallback`, which borrows this one's statistics and threads."""
        other = copy.copy(self)
        other.task = fallback.task
        other._metric = metric
        other._fallback = fallback
        return other

    def score_folds(
        self, subsets: Candidates, folds: Sequence[int]
    ) -> Generator[np.ndarray, None, None]:
        if len(subsets) == 0:
            return
        cost = self.costs.of_subset(subsets)
        size = self.costs.piece_size(subsets, len(folds))
        if not self._metric.is_compiled:
            size = min(size, _MAX_SUBSETS_FOR_SCORER)
        leftovers = Leftovers(self._fallback, self._metric, self.causes)
        for rows, is_asked in self._attempts.pieces(len(subsets), size):
            is_whole = rows == slice(0, len(subsets))
            piece = subsets if is_whole else subsets[rows]
            if is_asked:
                # A scorer in Python holds the interpreter's lock, and need not be safe on threads.
                threaded_cost = cost * len(piece) if self._metric.is_compiled else -np.inf
                by_fold = self._on_folds(partial(self._score_fold, piece), folds, threaded_cost)
                self._attempts.note([own.declined for own in by_fold])
            else:
                by_fold = [handed_over(IS_MOSTLY_DECLINED, len(piece))] * len(folds)
            yield from leftovers.completed(piece, folds, by_fold)

    def predict_folds(
        self, subsets: Candidates, response: Response, folds: Sequence[int]
    ) -> np.ndarray:
        """By subset, output and fold, for folds of one test row. NaN where a fit has failed."""
        assert self.task.y is not None
        width = response_width(response, self.task.y, self.task.classes)

        def predict(job: tuple[int, Fold | None]) -> np.ndarray:
            with np.errstate(all="ignore"):
                model = self._model(*job)
                if isinstance(model, FoldModel):
                    return model.responses(subsets, response)
            return np.full((len(subsets), width, 1), np.nan)

        cost = self.costs.of_subset(subsets) * len(subsets)
        values = np.concatenate(self._on_folds(predict, folds, cost), axis=2)
        is_left = np.isnan(values).any(axis=1)
        for at in np.flatnonzero(is_left.any(axis=0)).tolist():
            rows = np.flatnonzero(is_left[:, at])
            self.causes[IS_DECLINED] += len(rows)
            refitted = self._fallback.predict_folds(subsets[rows], response, [folds[at]])
            values[rows, :, at] = refitted[:, :, 0]
        return values

    def held_out_predictions(self, subset: np.ndarray, method: str = "predict") -> HeldOut:
        check_method(method, self.task.estimator)
        response = response_of(method, self.task.estimator)
        by_fold = []
        for index in range(self.n_folds):
            with np.errstate(all="ignore"):
                model = self._model(index, None)
                predictions = None
                if isinstance(model, FoldModel):
                    predictions = model.predictions(subset, response)
            if predictions is None:
                predictions = self._fallback.inspect(subset, PredictionProbe(method), [index])[0]
            by_fold.append(predictions)
        return HeldOut(np.concatenate([test for _, test in self.splits]), np.concatenate(by_fold))

    def importances(self, subset: np.ndarray) -> np.ndarray:
        """The family's, or the model's own, or else the loss from each removal.

        That loss is the last choice, since it is zero for a column that has a copy.
        """
        folds = range(self.n_folds)
        if self.is_on_demand:
            by_fold = [self.family_importances(subset, fold) for fold in folds]
            return mean_importances(by_fold, subset)
        if self._may_have_coefs:
            found = self._fallback.inspect(subset, ImportanceProbe(), folds)
            self._may_have_coefs = None not in found
            if self._may_have_coefs:
                return mean_importances(found, subset)
        return super().importances(subset)

    def family_importances(self, subset: np.ndarray, fold: int) -> Importances:
        """Those of an `OnDemandFamily` on one fold; zero if it cannot serve the fold."""
        with np.errstate(all="ignore"):
            model = self._model(fold, None)
            if isinstance(model, FoldModel):
                return Importances(model.importances(subset))
        return Importances(np.zeros(len(subset)))

    def _on_folds(
        self, work: Callable[[tuple[int, Fold | None]], _Result], folds: Sequence[int], cost: float
    ) -> list[_Result]:
        """On threads if `cost`, which is that of one fold, repays them."""
        if folds[-1] not in self._models:
            cost += _SETUP_COST * len(self.splits[0][0]) * self.task.X.shape[1]
        mapper = self.mapper if len(folds) > 1 and cost > _THREAD_COST else map
        by_fold: list[_Result] = []
        for ahead in slices(len(folds), _FOLDS_AHEAD):
            # Steps are fitted in this thread, since scikit-learn's warning filters are global.
            jobs = ((k, self._encoded_ahead(k)) for k in folds[ahead])
            by_fold += mapper(work, jobs)
        return by_fold

    def _encoded_ahead(self, index: int) -> Fold | None:
        if index in self._models or self._is_streamed or not self._folds.stages.steps:
            return None
        try:
            return self._fold(index)
        except NotColumnwise as obstacle:
            self._models[index] = str(obstacle)
            return None

    def _score_fold(self, subsets: Candidates, job: tuple[int, Fold | None]) -> FoldScores:
        with np.errstate(all="ignore"):
            model = self._model(*job)
            if isinstance(model, FoldModel):
                return model.score(subsets, self._metric)
        return handed_over(model, len(subsets))

    def _fold(self, index: int) -> Fold:
        if index == 0 and self._first_fold is not None:
            fold = self._first_fold
            self._first_fold = None
            return fold
        if self._is_streamed:
            return self._folds.unread(index)
        if self.is_on_demand:
            return self._folds.lean(index)
        return self._folds.fresh(index) if self._owns_folds else self._folds.shared(index)

    def _model(self, index: int, fold: Fold | None) -> FoldModel | str:
        """The fold's model, or why there is none."""
        if index in self._models:
            return self._models[index]
        try:
            fold = fold or self._fold(index)
            model = FoldModel(
                self._family, self._folds, index, fold, self._owns_folds, self._family_map
            )
        except (NotColumnwise, Unsupported) as obstacle:
            self._models[index] = str(obstacle)
            return str(obstacle)
        if self._n_bytes < self._folds.cache_bytes * self.costs.mean_block_width:
            self._models[index] = model
            self._n_bytes += _array_bytes(model.family, set())
        return model


def _array_bytes(holder: object, seen: set[int]) -> int:
    """The size of the arrays that a family holds, directly or in objects of this package."""
    if id(holder) in seen:
        return 0
    seen.add(id(holder))
    if isinstance(holder, np.ndarray):
        return holder.nbytes
    if isinstance(holder, tuple | list):
        return sum(_array_bytes(part, seen) for part in holder)
    is_own = isinstance(holder, Family) or type(holder).__module__.startswith("skunsup.")
    parts = getattr(holder, "__dict__", {}).values() if is_own else ()
    return sum(_array_bytes(part, seen) for part in parts)
