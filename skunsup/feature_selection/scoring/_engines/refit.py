"""The engine that serves every estimator: fit it on each subset and fold."""

import math
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing, nullcontext
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from joblib import effective_n_jobs
from joblib.parallel import LokyBackend, get_active_backend
from sklearn.utils.parallel import Parallel

from skunsup._core.aliases import Scoring
from skunsup._core.execution.jobs import stream, workers
from skunsup._core.execution.threads import single_threaded_blas
from skunsup.feature_selection._task.blocks import Candidates
from skunsup.feature_selection._task.encoding import NotColumnwise
from skunsup.feature_selection._task.errors import error_text, is_parameter_error
from skunsup.feature_selection._task.folds import Folds
from skunsup.feature_selection.scoring._engines.fitter import Fitter, whole_folds
from skunsup.feature_selection.scoring._engines.inspection import (
    check_method,
    own_importances,
    predictions_of,
)
from skunsup.feature_selection.scoring._metrics.recognition import batch_metric
from skunsup.feature_selection.scoring._scorer import CrossValidatingScorer, HeldOut

# A job is long enough to repay its dispatch, and short enough for limits and checkpoints.
_SECONDS_PER_JOB = 0.1
_MAX_SUBSETS_PER_JOB = 20


class Failure(NamedTuple):
    subset: np.ndarray
    message: str


class _Outcome(NamedTuple):
    """Of one job, which is a few subsets on one fold."""

    scores: np.ndarray
    n_fits: int
    seconds: float
    failure: Failure | None


class _Work:
    """All that a worker needs."""

    def __init__(self, folds: Folds, whole: Folds | None = None) -> None:
        task = folds.task
        self.staged = folds
        self.metric = batch_metric(task, folds.stages.model.estimator)
        self.whole = whole or whole_folds(task)
        # A scorer of the user's own must see the whole estimator, and the raw rows. So must the
        # Pipeline's own score, if that has to route parameters.
        is_routed = task.scoring is None and task.score_params.keys() - {"sample_weight"}
        is_standard = type(task.scorer).__module__.startswith("sklearn.") and not is_routed
        self.folds = folds if is_standard else self.whole

    def with_scoring(self, scoring: Scoring) -> "_Work":
        return _Work(self.staged.with_scoring(scoring), self.whole.with_scoring(scoring))


class _FoldFitters:
    """Fits behind the column-wise steps where that is right, and else the whole estimator."""

    def __init__(self, work: _Work, index: int, is_parallel: bool = False) -> None:
        self._work = work
        self._index = index
        self._is_parallel = is_parallel
        try:
            self._usual = self._fitter_on(work.folds)
        except NotColumnwise:
            self._usual = self._whole
        if self._usual.has_settings and not self._usual.fold.encoding.is_verbatim:
            # The settings speak of the columns that the steps make of all of X.
            self._usual = self._whole

    def for_subset(self, subset: np.ndarray) -> Fitter:
        is_exception = self._usual.fold.encoding.are_exceptions(subset[None])[0]
        return self._whole if is_exception else self._usual

    def known_failure(self, subset: np.ndarray) -> str | None:
        return self._usual.fold.encoding.failure_of(subset)

    def for_inspection(self, subset: np.ndarray) -> Fitter:
        """Where a step is known to fail, the whole estimator raises its real error."""
        return self._whole if self.known_failure(subset) else self.for_subset(subset)

    @cached_property
    def _whole(self) -> Fitter:
        return self._fitter_on(self._work.whole)

    def _fitter_on(self, folds: Folds) -> Fitter:
        return Fitter(folds, folds.lean(self._index), self._work.metric, self._is_parallel)


class RefitScorer(CrossValidatingScorer):
    """A failed fit scores NaN, and the first failure is kept."""

    def __init__(self, folds: Folds, n_jobs: int | None) -> None:
        super().__init__(folds.task)
        self.first_failure: Failure | None = None
        # The time in fits, over the number of workers that share them.
        self.seconds = 0.0
        self._work = _Work(folds)
        # The scorer whose copy of the work the workers use, if that is not this one.
        self._lender: RefitScorer | None = None
        self._n_jobs = n_jobs
        self._n_workers = effective_n_jobs(n_jobs)
        self._seconds_per_fit = math.inf
        self._jobs: Parallel | int | None = n_jobs
        self._resources = ExitStack()

    def __enter__(self) -> Self:
        if self._n_workers > 1 and isinstance(get_active_backend()[0], LokyBackend):
            self._jobs = self._resources.enter_context(workers(self._n_jobs))
        return self

    def __exit__(self, *error: object) -> None:
        self._resources.close()

    def with_scoring(self, scoring: Scoring) -> "RefitScorer":
        """A scorer under another metric, which borrows the folds and the workers of this one."""
        work = self._work.with_scoring(scoring)
        other = RefitScorer(work.staged, self._n_jobs)
        other._work = work
        other._lender = self
        other._jobs = self._jobs
        return other

    def score_folds(
        self, subsets: Candidates, folds: Sequence[int]
    ) -> Generator[np.ndarray, None, None]:
        jobs = ((piece, fold) for piece in self._pieces(subsets, len(folds)) for fold in folds)
        with closing(self._run(jobs)) as outcomes:
            # The outcomes of a piece come one after the other, a fold each.
            for piece in zip(*[outcomes] * len(folds), strict=False):
                seconds = sum(outcome.seconds for outcome in piece)
                self._seconds_per_fit = seconds / (len(folds) * len(piece[0].scores))
                self.seconds += seconds / self._n_workers
                for outcome in piece:
                    self.n_refits += outcome.n_fits
                    self.first_failure = self.first_failure or outcome.failure
                yield np.column_stack([outcome.scores for outcome in piece])

    def held_out_predictions(self, subset: np.ndarray, method: str = "predict") -> HeldOut:
        predictions = [self.fold_predictions(subset, method, fold) for fold in range(self.n_folds)]
        rows = np.concatenate([test for _, test in self.splits])
        return HeldOut(rows, np.concatenate(predictions))

    def fold_predictions(self, subset: np.ndarray, method: str, fold: int) -> np.ndarray:
        check_method(method, self.task.estimator)
        self.n_refits += 1
        fitted = _FoldFitters(self._work, fold).for_inspection(subset).fit(subset)
        return predictions_of(fitted, method, self.task.classes)

    def importances(self, subset: np.ndarray) -> np.ndarray:
        """The model's own, if it has any, since they cost one fit for each fold."""
        by_fold = []
        for fold in range(self.n_folds):
            fitter = _FoldFitters(self._work, fold).for_inspection(subset)
            self.n_refits += 1
            own = own_importances(fitter.fit(subset))
            if own is None:
                return super().importances(subset)
            sources = fitter.fold.encoding.sources
            by_fold.append(np.bincount(sources[subset[sources]], own, minlength=len(subset)))
        return np.where(subset, np.mean(by_fold, axis=0), np.nan)

    def _pieces(self, subsets: Candidates, n_folds: int) -> Iterator[Candidates]:
        start = 0
        while start < len(subsets):
            size = min(_SECONDS_PER_JOB / self._seconds_per_fit, _MAX_SUBSETS_PER_JOB)
            if self._n_workers > 1:
                # Jobs shrink towards the end, so that the workers finish together.
                size = min(size, (len(subsets) - start) * min(n_folds / self._n_workers, 1) / 2)
            stop = start + max(math.ceil(size), 1)
            yield subsets[start:stop]
            start = stop

    def _run(self, jobs: Iterator[tuple[Candidates, int]]) -> Generator[_Outcome, None, None]:
        # Asked anew each time, since a cluster may have shrunk.
        if effective_n_jobs(self._n_jobs) == 1:
            return (_score_job(self._work, subsets, fold) for subsets, fold in jobs)
        # Loky limits its workers' BLAS threads itself.
        limits_blas = not isinstance(get_active_backend()[0], LokyBackend)
        work = (self._lender or self)._shared_work
        other_scoring = self.task.scoring if self._lender else None
        calls = ((work, subsets, fold, True, limits_blas, other_scoring) for subsets, fold in jobs)
        return stream(_score_job, calls, self._jobs)

    @cached_property
    def _shared_work(self) -> _Work:
        """The work, or under Dask a reference to the one copy sent to each worker."""
        client = getattr(get_active_backend()[0], "client", None)
        if client is None:
            return self._work
        return client.scatter(self._work, broadcast=True, hash=False)


def _score_job(
    work: _Work,
    subsets: Candidates,
    fold: int,
    is_parallel: bool = False,
    limits_blas: bool = False,
    other_scoring: Scoring = None,
) -> _Outcome:
    if not isinstance(work, _Work):
        # A cluster has just shrunk to one core, so joblib runs this here, with Dask's reference.
        work = work.result()
    if other_scoring is not None:
        work = work.with_scoring(other_scoring)
    fitters = _FoldFitters(work, fold, is_parallel)
    scores = np.full(len(subsets), np.nan)
    n_fits = 0
    failure = None
    started = time.perf_counter()
    with single_threaded_blas() if limits_blas else nullcontext():
        for row, subset in enumerate(np.asarray(subsets)):
            message = fitters.known_failure(subset)
            if message is None:
                n_fits += 1
                try:
                    scores[row] = fitters.for_subset(subset).score(subset)
                except Exception as error:
                    if is_parameter_error(error):
                        raise
                    message = error_text(error)
            if failure is None and message is not None:
                failure = Failure(subset, message)
    return _Outcome(scores, n_fits, time.perf_counter() - started, failure)
