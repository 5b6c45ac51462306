"""The engine that serves every estimator: fit it on each subset and fold."""

import math
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing, nullcontext
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from joblib import effective_n_jobs
from joblib.parallel import LokyBackend, get_active_backend
from sklearn import config_context
from sklearn.base import clone

from skunsup._core.execution.jobs import stream, workers
from skunsup._core.execution.threads import single_threaded_blas
from skunsup._core.input import tables
from skunsup.feature_selection._task.column_lists import clone_for_subset, lists_columns
from skunsup.feature_selection._task.composites import is_composite
from skunsup.feature_selection.scoring._task import Fold, SubsetScorer, Task
from skunsup.optimize._subsets import Batch

# A job is long enough to repay its dispatch, and short enough for limits and checkpoints.
_SECONDS_PER_JOB = 0.1
_MAX_SUBSETS_PER_JOB = 20


class _Outcome(NamedTuple):
    scores: np.ndarray
    seconds: float
    failure: tuple[np.ndarray, str] | None


class RefitScorer(SubsetScorer):
    """A failed fit scores NaN; the first one's subset and message are kept."""

    def __init__(self, task: Task, n_jobs: int | None) -> None:
        self.n_folds = len(task.splits)
        self.first_failed: np.ndarray | None = None
        self.first_error: str | None = None
        self._task, self._n_jobs, self._n_workers = task, n_jobs, effective_n_jobs(n_jobs)
        self._seconds_per_fit = math.inf
        self._jobs: Any = n_jobs
        self._resources = ExitStack()

    def __enter__(self) -> Self:
        if self._n_workers > 1 and isinstance(get_active_backend()[0], LokyBackend):
            self._jobs = self._resources.enter_context(workers(self._n_jobs))
        return self

    def __exit__(self, *error: object) -> None:
        self._resources.close()

    def score(self, subsets: Batch, folds: Sequence[int]) -> Generator[np.ndarray, None, None]:
        jobs = ((piece, fold) for piece in self._pieces(subsets, len(folds)) for fold in folds)
        with closing(self._run(jobs)) as outcomes:
            for piece in zip(*[outcomes] * len(folds), strict=False):
                self._seconds_per_fit = np.mean([o.seconds / len(o.scores) for o in piece])
                for outcome in piece:
                    if self.first_failed is None and outcome.failure is not None:
                        self.first_failed, self.first_error = outcome.failure
                yield np.column_stack([outcome.scores for outcome in piece])

    def _pieces(self, subsets: Batch, n_folds: int) -> Iterator[Batch]:
        start = 0
        while start < len(subsets):
            size = min(_SECONDS_PER_JOB / self._seconds_per_fit, _MAX_SUBSETS_PER_JOB)
            if self._n_workers > 1:
                # Jobs shrink towards the end, so that the workers finish together.
                size = min(size, (len(subsets) - start) * min(n_folds / self._n_workers, 1) / 2)
            yield subsets[start : (start := start + max(math.ceil(size), 1))]

    def _run(self, jobs: Iterator[tuple[Batch, int]]) -> Generator[_Outcome, None, None]:
        # Asked anew each time, since a cluster may have shrunk.
        if effective_n_jobs(self._n_jobs) == 1:
            return (_score_job(self._task, *job, False, False) for job in jobs)
        # Loky limits its workers' BLAS threads itself.
        limits_blas = not isinstance(get_active_backend()[0], LokyBackend)
        shared = self._shared_task
        return stream(_score_job, ((shared, *job, True, limits_blas) for job in jobs), self._jobs)

    @cached_property
    def _shared_task(self) -> Any:
        """The task, or under Dask a reference to the one copy sent to each worker."""
        _ = self._task.stages, self._task.metric, self._task.is_finite  # Once, before copying.
        client = getattr(get_active_backend()[0], "client", None)
        return (
            self._task if client is None else client.scatter(self._task, broadcast=True, hash=False)
        )


def fit_and_score(task: Task, fold: int, support: np.ndarray) -> float:
    """One subset's score on one fold; errors are raised."""
    return _Refitter(task, task.fold(fold), is_parallel=False).score(support)


def _score_job(
    task: Any, subsets: Batch, fold: int, is_parallel: bool, limits_blas: bool
) -> _Outcome:
    if not isinstance(task, Task):
        # A cluster has just shrunk to one core, so joblib runs this here, with Dask's reference.
        task = task.result()
    refitter = _Refitter(task, task.kept_fold(fold), is_parallel)
    scores, failure, is_proven = np.full(len(subsets), np.nan), None, False
    started = time.perf_counter()
    with single_threaded_blas() if limits_blas else nullcontext():
        for row, support in enumerate(np.asarray(subsets)):
            try:
                with config_context(**refitter.shortcuts(is_proven)):
                    scores[row], is_proven = refitter.score(support), True
            except Exception as error:
                # Only scikit-learn's error for a wrong parameter is both; no subset would fit.
                if isinstance(error, ValueError) and isinstance(error, TypeError):
                    raise
                failure = failure or (support, f"{type(error).__name__}: {error}")
    return _Outcome(scores, time.perf_counter() - started, failure)


class _Refitter:
    """Fits the task's model on subsets of one fold."""

    def __init__(self, task: Task, fold: Fold, is_parallel: bool) -> None:
        self._task, self._fold, self._model = task, fold, task.stages.model
        self._is_composite = is_composite(self._model)
        self._lists_columns = lists_columns(self._model)
        metric = task.metric
        self._metric = metric if metric and metric.response in ("labels", "values") else None
        self._truth = task.truth(fold) if self._metric else None
        if is_parallel:
            self._model = _without_own_jobs(self._model)

    def shortcuts(self, is_proven: bool) -> dict[str, bool]:
        """The checks that need no repeating, once a fit has passed them."""
        if not is_proven:
            return {}
        is_finite = self._task.is_finite and not self._is_composite
        return {"skip_parameter_validation": True} | ({"assume_finite": True} if is_finite else {})

    def score(self, support: np.ndarray) -> float:
        fold, columns = self._fold, np.flatnonzero(support)
        if self._lists_columns:
            model = clone_for_subset(self._model, self._task.X, columns)
        else:
            model = clone(self._model)
        X_train, X_test = (tables.take_columns(X, columns) for X in (fold.X_train, fold.X_test))
        if fold.y_train is None:
            model.fit(X_train, **fold.fit_params)
            return float(self._task.scorer(model, X_test, **fold.score_params))
        model.fit(X_train, fold.y_train, **fold.fit_params)
        if self._metric is not None and self._truth is not None:
            predicted = self._truth.as_response(model.predict(X_test))
            if predicted is not None and np.isfinite(
                score := self._metric(predicted, self._truth)[0]
            ):
                return score
        return float(self._task.scorer(model, X_test, fold.y_test, **fold.score_params))


def _without_own_jobs(model: Any) -> Any:
    """The workers already use the cores, so a model must not start more threads in each."""
    parallel = {
        name: 1
        for name, value in model.get_params().items()
        if name.rpartition("__")[2] == "n_jobs" and value not in (None, 1)
    }
    return clone(model).set_params(**parallel) if parallel else model
