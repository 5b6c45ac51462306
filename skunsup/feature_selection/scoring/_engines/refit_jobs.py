"""What one worker does for the refit engine: fit some subsets on one fold."""

import math
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cached_property
from typing import NamedTuple

import numpy as np

from skunsup._core.aliases import Scoring
from skunsup._core.execution import stopping
from skunsup._core.execution.threads import single_threaded_blas
from skunsup.feature_selection._task.blocks import Candidates
from skunsup.feature_selection._task.encoding import NotColumnwise
from skunsup.feature_selection._task.errors import error_text, is_parameter_error
from skunsup.feature_selection._task.folds import Folds
from skunsup.feature_selection.scoring._engines.fitter import Fitter, whole_folds
from skunsup.feature_selection.scoring._engines.inspection import (
    Finding,
    ImportanceProbe,
    PredictionProbe,
    Probe,
)
from skunsup.feature_selection.scoring._family import Response
from skunsup.feature_selection.scoring._metrics.metric import response_width
from skunsup.feature_selection.scoring._metrics.recognition import batch_metric, method_of


class Failure(NamedTuple):
    subset: np.ndarray
    message: str


class Outcome(NamedTuple):
    """Of one job, which is a few subsets on one fold."""

    # By subset. From `predict_job` they are predictions, by subset and output.
    scores: np.ndarray
    n_fits: int
    seconds: float
    failure: Failure | None
    # What the probe has found for each subset; None where it has nothing.
    findings: list[Finding]


class Work:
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

    def with_scoring(self, scoring: Scoring) -> "Work":
        return Work(self.staged.with_scoring(scoring), self.whole.with_scoring(scoring))


class _FoldFitters:
    """Fits behind the column-wise steps where that is right, and else the whole estimator."""

    def __init__(self, work: Work, index: int, is_parallel: bool = False) -> None:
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
        is_raw = folds is self._work.whole
        fold = folds.lean(self._index) if is_raw else folds.coded(self._index)
        return Fitter(folds, fold, self._work.metric, self._is_parallel)


class JobOptions(NamedTuple):
    """How the jobs of a batch are run."""

    is_parallel: bool = False
    limits_blas: bool = False
    # In place of the work's own.
    other_scoring: Scoring = None


def score_job(
    work: Work, options: JobOptions, subsets: Candidates, fold: int, probe: Probe | None
) -> Outcome:
    def measure(fitter: Fitter, subset: np.ndarray) -> tuple[float, Finding]:
        score, fitted = fitter.fit_and_score(subset)
        finding = None
        # The score stands. Whoever needs this finding meets the error in `probe_job`.
        with suppress(Exception):
            finding = probe(fitter, fitted, subset) if probe else None
        return score, finding

    return _fit_each(work, options, subsets, fold, measure, shape=())


def predict_job(
    work: Work, options: JobOptions, subsets: Candidates, fold: int, response: Response
) -> Outcome:
    """For a fold with one test row. Labels become positions among the classes."""
    task = _at_hand(work).staged.task
    assert task.y is not None
    probe = PredictionProbe(method_of(response))

    def measure(fitter: Fitter, subset: np.ndarray) -> tuple[np.ndarray, Finding]:
        with fitter.without_repeated_checks():
            predicted = probe(fitter, fitter.fit(subset), subset).ravel()
        if response == "labels":
            return np.searchsorted(np.asarray(task.classes), predicted), None
        return predicted, None

    width = response_width(response, task.y, task.classes)
    return _fit_each(work, options, subsets, fold, measure, shape=(width,))


def _fit_each(
    work: Work,
    options: JobOptions,
    subsets: Candidates,
    fold: int,
    measure: Callable[[Fitter, np.ndarray], tuple[float | np.ndarray, Finding]],
    shape: tuple[int, ...],
) -> Outcome:
    """`measure` fits a subset, and gives a value of that `shape` with a finding."""
    fitters = _fitters_for(work, options, fold)
    scores = np.full((len(subsets), *shape), np.nan)
    findings: list[Finding] = [None] * len(subsets)
    n_fits = 0
    failure = None
    started = time.perf_counter()
    with _blas_limit(options):
        for row, subset in enumerate(np.asarray(subsets)):
            message = fitters.known_failure(subset)
            if message is None:
                n_fits += 1
                try:
                    with _one_fit():
                        scores[row], findings[row] = measure(fitters.for_subset(subset), subset)
                except Exception as error:
                    if is_parameter_error(error):
                        raise
                    message = error_text(error)
            if failure is None and message is not None:
                failure = Failure(subset, message)
    return Outcome(scores, n_fits, time.perf_counter() - started, failure, findings)


def probe_job(
    work: Work, options: JobOptions, subset: np.ndarray, fold: int, probe: Probe
) -> Finding | Exception:
    """Errors are returned, since joblib would end its workers for one that is raised."""
    with _blas_limit(options), _one_fit():
        try:
            fitter = _fitters_for(work, options, fold).for_inspection(subset)
            if isinstance(probe, ImportanceProbe):
                fitter.fold = fitter.fold.thinned(probe.max_fitted_cells)
            return probe(fitter, fitter.fit(subset), subset)
        except Exception as error:
            return error


def task_job(work: Work, options: JobOptions, function: Callable, *arguments: object) -> object:
    with _blas_limit(options):
        return function(_at_hand(work).staged.task, options.is_parallel, *arguments)


def _at_hand(work: Work) -> Work:
    # If a cluster has just shrunk to one core, joblib runs a job here, with Dask's reference.
    return work if isinstance(work, Work) else work.result()


def _fitters_for(work: Work, options: JobOptions, fold: int) -> _FoldFitters:
    work = _at_hand(work)
    if options.other_scoring is not None:
        work = work.with_scoring(options.other_scoring)
    return _FoldFitters(work, fold, options.is_parallel)


def _one_fit() -> AbstractContextManager:
    """A fit is a piece of work. The deadline is not raised through the user's code."""
    stopping.end_piece()
    return stopping.under(stopping.with_deadline(math.inf))


def _blas_limit(options: JobOptions) -> AbstractContextManager:
    return single_threaded_blas() if options.limits_blas else nullcontext()
