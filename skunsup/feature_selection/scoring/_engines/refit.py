"""The engine that serves every estimator: fit it on each subset and fold."""

import math
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import cached_property
from itertools import chain
from typing import Self

import numpy as np
from joblib import effective_n_jobs
from joblib.parallel import LokyBackend, get_active_backend
from sklearn.utils.parallel import Parallel

from skunsup._core.aliases import Scoring
from skunsup._core.execution import stopping
from skunsup._core.execution.jobs import are_threads, can_stream, stream, workers
from skunsup._core.execution.threads import single_threaded_blas
from skunsup.feature_selection._task.blocks import Candidates
from skunsup.feature_selection._task.folds import Folds
from skunsup.feature_selection.scoring._engines.findings import Findings
from skunsup.feature_selection.scoring._engines.inspection import (
    Finding,
    ImportanceProbe,
    PredictionProbe,
    Probe,
    check_method,
    mean_importances,
)
from skunsup.feature_selection.scoring._engines.refit_jobs import (
    Failure,
    JobOptions,
    Outcome,
    Work,
    predict_job,
    probe_job,
    score_job,
    task_job,
)
from skunsup.feature_selection.scoring._family import Response
from skunsup.feature_selection.scoring._scorer import CrossValidatingScorer, HeldOut

# A job is long enough to repay its dispatch, and short enough for limits and checkpoints.
_SECONDS_PER_JOB = 0.1
_MAX_SUBSETS_PER_JOB = 20
# What a batch waits for local workers: to send it, and for joblib to notice that they are done.
_SECONDS_TO_DISPATCH = 0.01
# In a batch that takes a worker less than this, and in fits this short, that wait would show.
_SHORT_BATCH_SECONDS = 0.1
_SHORT_FIT_SECONDS = 0.01


class RefitScorer(CrossValidatingScorer):
    """A failed fit scores NaN, and the first failure is kept.

    `is_in_worker` tells that other workers use the other cores, so that a model must not.

    Attributes
    ----------
    findings : Findings
        What the fits for scores have shown besides, which spares fitting the same again.
    """

    def __init__(self, folds: Folds, n_jobs: int | None, is_in_worker: bool = False) -> None:
        super().__init__(folds.task)
        self.first_failure: Failure | None = None
        self.findings = Findings()
        # The time in fits, over the number of workers that share them.
        self.seconds = 0.0
        self._work = Work(folds)
        # The scorer whose copy of the work the workers use, if that is not this one.
        self._lender: RefitScorer | None = None
        self._n_jobs = n_jobs
        self._is_in_worker = is_in_worker
        self._n_workers = effective_n_jobs(n_jobs)
        self._seconds_per_fit = math.inf
        self._jobs: Parallel | int | None = n_jobs
        self._resources = ExitStack()

    def __enter__(self) -> Self:
        if are_threads(self._n_jobs):
            # Lowered once for all, since jobs that overlap would restore it under each other.
            self._resources.enter_context(single_threaded_blas())
        elif self._n_workers > 1 and (_is_loky() or not can_stream()):
            self._jobs = self._resources.enter_context(workers(self._n_jobs))
        return self

    def __exit__(self, *error: object) -> None:
        self._resources.close()

    def with_scoring(self, scoring: Scoring) -> "RefitScorer":
        """A scorer under another metric, which borrows the folds and the workers of this one."""
        work = self._work.with_scoring(scoring)
        other = RefitScorer(work.staged, self._n_jobs, self._is_in_worker)
        other._work = work
        other._lender = self
        other._jobs = self._jobs
        return other

    def score_folds(
        self, subsets: Candidates, folds: Sequence[int]
    ) -> Generator[np.ndarray, None, None]:
        probe = self.findings.probe_for(len(subsets))
        sent: deque[Candidates] = deque()

        def jobs(pieces: Iterable[Candidates]) -> Iterator[tuple]:
            for piece in pieces:
                sent.append(piece)
                yield from ((piece, fold, probe) for fold in folds)

        if self._is_short(len(subsets) * len(folds)):
            own, *others = (list(jobs([piece])) for piece in self._shares(subsets, len(folds)))
            outcomes = self._run_shared(own, list(chain(*others)))
        else:
            outcomes = self._run(score_job, jobs(self._pieces(subsets, len(folds))))
        with closing(outcomes):
            # The outcomes of a piece come one after the other, a fold each.
            for by_fold in zip(*[outcomes] * len(folds), strict=False):
                piece = sent.popleft()
                seconds = sum(outcome.seconds for outcome in by_fold)
                self._seconds_per_fit = seconds / (len(folds) * len(piece))
                self.seconds += seconds / self._n_workers
                for fold, outcome in zip(folds, by_fold, strict=True):
                    self.n_refits += outcome.n_fits
                    self.first_failure = self.first_failure or outcome.failure
                    if probe is not None:
                        self.findings.add(probe, np.asarray(piece), fold, outcome.findings)
                yield np.column_stack([outcome.scores for outcome in by_fold])

    def predict_folds(
        self, subsets: Candidates, response: Response, folds: Sequence[int]
    ) -> np.ndarray:
        """By subset, output and fold, for folds of one test row. NaN where a fit has failed."""
        run = self._run if len(folds) > 1 else self._run_here
        by_fold = []
        with closing(run(predict_job, ((subsets, fold, response) for fold in folds))) as outcomes:
            for outcome in outcomes:
                self.n_refits += outcome.n_fits
                self.seconds += outcome.seconds / self._n_workers
                self.first_failure = self.first_failure or outcome.failure
                by_fold.append(outcome.scores)
        return np.stack(by_fold, axis=2)

    def held_out_predictions(self, subset: np.ndarray, method: str = "predict") -> HeldOut:
        check_method(method, self.task.estimator)
        by_fold = self.inspect(subset, PredictionProbe(method), range(self.n_folds))
        rows = np.concatenate([test for _, test in self.splits])
        return HeldOut(rows, np.concatenate(by_fold))

    def importances(self, subset: np.ndarray) -> np.ndarray:
        """The model's own if it has any, and else the loss from shuffling held-out values."""
        by_fold = self.inspect(subset, ImportanceProbe(math.inf), range(self.n_folds))
        return mean_importances(by_fold, subset)

    def inspect(self, subset: np.ndarray, probe: Probe, folds: Sequence[int]) -> list:
        """What `probe` finds in the model of a subset on each of `folds`. Errors are raised."""
        found: dict[int, Finding | Exception] = {
            fold: self.findings.get(probe, subset, fold) for fold in folds
        }
        missing = [fold for fold in folds if found[fold] is None]
        if missing:
            self.n_refits += len(missing)
            # A lone fit is made here, where it can use all the cores that the model would.
            run = self._run if len(missing) > 1 else self._run_here
            jobs = [(subset, fold, probe) for fold in missing]
            found.update(zip(missing, run(probe_job, jobs), strict=True))
        for finding in found.values():
            if isinstance(finding, Exception):
                raise finding
        return list(found.values())

    def map_task(self, function: Callable, jobs: list[tuple]) -> Generator:
        """Other work on the task, for the workers that have it already."""
        run = self._run if len(jobs) > 1 else self._run_here
        return run(task_job, [(function, *job) for job in jobs])

    def _is_short(self, n_fits: int) -> bool:
        """Whether a batch is so little work, as a round of a race can be, that dispatch rules."""
        has_local_workers = isinstance(self._jobs, Parallel) and self._jobs.return_generator
        is_quick = self._seconds_per_fit < _SHORT_FIT_SECONDS
        seconds = n_fits * self._seconds_per_fit / self._n_workers
        return has_local_workers and is_quick and 0 < seconds < _SHORT_BATCH_SECONDS

    def _shares(self, subsets: Candidates, n_folds: int) -> list[Candidates]:
        """A piece for this process, longer by the dispatch, and one for each worker but one."""
        n_others = self._n_workers - 1
        head_start = _SECONDS_TO_DISPATCH / (n_folds * self._seconds_per_fit)
        size = max(int((len(subsets) - head_start) / self._n_workers), 0)
        n_own = len(subsets) - n_others * size
        starts = range(n_own, len(subsets), size or 1)
        return [subsets[:n_own], *(subsets[start : start + size] for start in starts)]

    def _run_shared(self, own: list[tuple], others: list[tuple]) -> Generator:
        """Work on `own` while the workers have `others`, so that nothing waits for the dispatch."""
        options = JobOptions(is_parallel=True, limits_blas=True)

        def work() -> list[Outcome]:
            return [score_job(self._work, options, *job) for job in own]

        if others:
            yield from self._run(score_job, others, meanwhile=work)
        else:
            yield from work()

    @property
    def subsets_per_round(self) -> int:
        """How many subsets to hand over at a time, to keep all the workers busy."""
        has_deadline = stopping.seconds_left() < math.inf
        per_job = self._subsets_per_job if has_deadline else _MAX_SUBSETS_PER_JOB
        return max(math.ceil(per_job), 1) * self._n_workers

    @property
    def _subsets_per_job(self) -> float:
        return min(_SECONDS_PER_JOB / self._seconds_per_fit, _MAX_SUBSETS_PER_JOB)

    def _pieces(self, subsets: Candidates, n_folds: int) -> Iterator[Candidates]:
        start = 0
        while start < len(subsets):
            size = self._subsets_per_job
            if self._n_workers > 1:
                # Jobs shrink towards the end, so that the workers finish together.
                size = min(size, (len(subsets) - start) * min(n_folds / self._n_workers, 1) / 2)
            stop = start + max(math.ceil(size), 1)
            yield subsets[start:stop]
            start = stop

    def _run(
        self, function: Callable, jobs: Iterable[tuple], meanwhile: Callable[[], list] = list
    ) -> Generator:
        # Asked anew each time, since a cluster may have shrunk.
        if effective_n_jobs(self._n_jobs) == 1:
            return self._run_here(function, jobs)
        options = JobOptions(
            is_parallel=True,
            # Loky limits its workers' BLAS threads itself.
            limits_blas=not _is_loky(),
            other_scoring=self.task.scoring if self._lender else None,
        )
        work = (self._lender or self)._shared_work
        return stream(function, ((work, options, *job) for job in jobs), self._jobs, meanwhile)

    def _run_here(self, function: Callable, jobs: Iterable[tuple]) -> Generator:
        options = JobOptions(is_parallel=self._is_in_worker)
        return (function(self._work, options, *job) for job in jobs)

    @cached_property
    def _shared_work(self) -> Work:
        """The work, or under Dask a reference to the one copy sent to each worker."""
        client = getattr(get_active_backend()[0], "client", None)
        if client is None:
            return self._work
        return client.scatter(self._work, broadcast=True, hash=False)


def _is_loky() -> bool:
    return isinstance(get_active_backend()[0], LokyBackend)
