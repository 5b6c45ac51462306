"""Subset scoring: a batch of subsets in, a score for each subset and fold out."""

import os
from contextlib import ExitStack
from typing import NoReturn, Self

import numpy as np

from skunsup.feature_selection.scoring._checkpoint.journal import JournaledScorer
from skunsup.feature_selection.scoring._engines.fast import FastScorer
from skunsup.feature_selection.scoring._engines.refit import RefitScorer, fit_and_score
from skunsup.feature_selection.scoring._family import Family, Unsupported
from skunsup.feature_selection.scoring._models.lda import LinearDiscriminant
from skunsup.feature_selection.scoring._models.least_squares import LeastSquares
from skunsup.feature_selection.scoring._models.logistic import Logistic
from skunsup.feature_selection.scoring._models.naive_bayes import NaiveBayes
from skunsup.feature_selection.scoring._models.neighbors import Neighbors
from skunsup.feature_selection.scoring._models.own_lda import OwnDiscriminant
from skunsup.feature_selection.scoring._task import SubsetScorer, Task

FAMILIES: list[type[Family]] = [
    LeastSquares,
    NaiveBayes,
    LinearDiscriminant,
    OwnDiscriminant,
    Neighbors,
    Logistic,
]


class Engine:
    """The scorer for a task, and the resources that it holds while a search runs."""

    def __init__(
        self, task: Task, wanted: str, n_jobs: int | None, checkpoint: str | os.PathLike | None
    ) -> None:
        self.task, self._checkpoint, self._resources = task, checkpoint, ExitStack()
        self._refit = RefitScorer(task, n_jobs)
        self.scorer: SubsetScorer = self._refit
        self.name = "refit"
        if wanted != "refit":
            try:
                fast = FastScorer(task, FAMILIES, n_jobs)
            except Unsupported as reason:
                if wanted == "fast":
                    raise ValueError(
                        f"engine='fast' cannot be used: {reason}. Use engine='auto' to refit."
                    ) from None
            else:
                self.scorer, self._refit, self.name = fast, fast.fallback, "fast"

    def __enter__(self) -> Self:
        with ExitStack() as resources:
            resources.enter_context(self.scorer)
            if self._checkpoint is not None:
                journaled = JournaledScorer(self.scorer, self._checkpoint, self.task, self.name)
                self.scorer = resources.enter_context(journaled)
            self._resources = resources.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._resources.close()

    @property
    def first_failure(self) -> str:
        """Why the first subset without a score has none."""
        return self._refit.first_error or "the scorer gave NaN."

    def raise_error_of(self, support: np.ndarray) -> NoReturn:
        """Explain why nothing was scored, with the real error of a subset that failed."""
        message = "No subset of a legal size could be scored."
        if self._refit.first_failed is not None:
            support = self._refit.first_failed
        try:
            for fold in range(len(self.task.splits)):
                fit_and_score(self.task, fold, support)
        except Exception as error:
            error.add_note(message)
            raise
        raise ValueError(f"{message} The first cause: {self.first_failure}")
