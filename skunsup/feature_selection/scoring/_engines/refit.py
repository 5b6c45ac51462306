"""The engine that serves every estimator: fit it on each subset and fold."""

import math
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import cached_property
from typing import Self

import numpy as np
from joblib import effective_n_jobs
from joblib.parallel import LokyBackend, get_active_backend
from sklearn.utils.parallel import Parallel

from skunsup._core.aliases import Scoring
from skunsup._core.execution.jobs import stream, workers
from skunsup.feature_selection._task.blocks import Candidates
from skunsup.feature_selection._task.folds import Folds
from skunsup.feature_selection.scoring._engines.findings import Findings
from skunsup.feature_selection.scoring._engines.inspection import (
    Finding,
    ImportanceProbe,
    PredictionProbe,
    Probe,
    check_method,
)
from skunsup.feature_selection.scoring._engines.refit_jobs import (
    Failure,
    Setting,
    Work,
    probe_job,
    score_job,
)
from skunsup.feature_selection.scoring._scorer import CrossValidatingScorer, HeldOut

# A job is long enough to repay its dispatch, and short enough for limits and checkpoints.
_SECONDS_PER_JOB = 0.1
_MAX_SUBSETS_PER_JOB = 20
# What it takes to send a job to a local worker, and to start and end a batch of them.
_SECONDS_TO_SEND = 0.003
_SECONDS_TO_DISPATCH = 0.015
# Where jobs shrink, none is so short that sending it is more than this share of its time.
_MAX_SENDING_SHARE = 0.1


class RefitScorer(CrossValidatingScorer):
    """A failed fit scores NaN, and the first failure is kept.

    Attributes
    ----------
    findings : Findings
        What the fits for scores have shown besides, which spares fitting the same again.
    """

    def __init__(self, folds: Folds, n_jobs: int | None) -> None:
        super().__init__(folds.task)
        self.first_failure: Failure | None = None
        self.findings = Findings()
        # The time in fits, over the number of workers that share them.
        self.seconds = 0.0
        self._work = Work(folds)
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
        probe = self.findings.probe_for(len(subsets))
        sent: deque[Candidates] = deque()

        def jobs() -> Iterator[tuple]:
            for piece in self._pieces(subsets, len(folds)):
                sent.append(piece)
                yield from ((piece, fold, probe) for fold in folds)

        run = self._run if self._repays_dispatch(len(subsets) * len(folds)) else self._run_here
        with closing(run(score_job, jobs())) as outcomes:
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

    def held_out_predictions(self, subset: np.ndarray, method: str = "predict") -> HeldOut:
        check_method(method, self.task.estimator)
        by_fold = self.inspect(subset, PredictionProbe(method), range(self.n_folds))
        rows = np.concatenate([test for _, test in self.splits])
        return HeldOut(rows, np.concatenate(by_fold))

    def importances(self, subset: np.ndarray) -> np.ndarray:
        """The model's own if it has any, and else the loss from shuffling held-out values."""
        by_fold = self.inspect(subset, ImportanceProbe(math.inf), range(self.n_folds))
        return np.where(subset, np.mean([each.values for each in by_fold], axis=0), np.nan)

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

    def _repays_dispatch(self, n_fits: int) -> bool:
        """The late rounds of a race have few fits, which local workers would only delay."""
        if not isinstance(self._jobs, Parallel):
            return True
        n_spared = n_fits - math.ceil(n_fits / self._n_workers)
        is_timed = self._seconds_per_fit < math.inf
        return not is_timed or max(n_spared, 1) * self._seconds_per_fit > _SECONDS_TO_DISPATCH

    def _pieces(self, subsets: Candidates, n_folds: int) -> Iterator[Candidates]:
        start = 0
        while start < len(subsets):
            size = min(_SECONDS_PER_JOB / self._seconds_per_fit, _MAX_SUBSETS_PER_JOB)
            if self._n_workers > 1:
                # Jobs shrink towards the end, so that the workers finish together.
                share = min(n_folds / self._n_workers, 1)
                least = _SECONDS_TO_SEND / _MAX_SENDING_SHARE / self._seconds_per_fit
                least = min(least, share * len(subsets))
                size = min(size, max(share * (len(subsets) - start) / 2, least))
            stop = start + max(math.ceil(size), 1)
            yield subsets[start:stop]
            start = stop

    def _run(self, function: Callable, jobs: Iterable[tuple]) -> Generator:
        # Asked anew each time, since a cluster may have shrunk.
        if effective_n_jobs(self._n_jobs) == 1:
            return self._run_here(function, jobs)
        setting = Setting(
            is_parallel=True,
            # Loky limits its workers' BLAS threads itself.
            limits_blas=not isinstance(get_active_backend()[0], LokyBackend),
            other_scoring=self.task.scoring if self._lender else None,
        )
        work = (self._lender or self)._shared_work
        return stream(function, ((work, setting, *job) for job in jobs), self._jobs)

    def _run_here(self, function: Callable, jobs: Iterable[tuple]) -> Generator:
        return (function(self._work, Setting(), *job) for job in jobs)

    @cached_property
    def _shared_work(self) -> Work:
        """The work, or under Dask a reference to the one copy sent to each worker."""
        client = getattr(get_active_backend()[0], "client", None)
        if client is None:
            return self._work
        return client.scatter(self._work, broadcast=True, hash=False)
