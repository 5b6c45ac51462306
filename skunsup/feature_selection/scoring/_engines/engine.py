"""Choosing the scorer for a task, and saying why."""

import inspect
import math
import os
from collections.abc import Callable, Generator
from contextlib import ExitStack
from typing import NoReturn, Self, TypeAlias

import numpy as np
from joblib import effective_n_jobs
from joblib.parallel import get_active_backend

from skunsup.feature_selection._task.criteria import is_criterion, is_ordinary_least_squares
from skunsup.feature_selection._task.encoding import NotColumnwise
from skunsup.feature_selection._task.folds import Folds
from skunsup.feature_selection._task.leave_one_out import LeaveOneOutSplits
from skunsup.feature_selection._task.stages import Stages, split_stages
from skunsup.feature_selection._task.task import Task
from skunsup.feature_selection.scoring._checkpoint.fingerprint import fingerprint
from skunsup.feature_selection.scoring._checkpoint.journaled import JournaledScorer, Kind
from skunsup.feature_selection.scoring._engines.eligibility import (
    family_for,
    metric_for,
    why_not_random_family,
    why_refits_are_cheaper,
)
from skunsup.feature_selection.scoring._engines.fast import FastScorer
from skunsup.feature_selection.scoring._engines.fitter import Fitter, fit_and_score, whole_folds
from skunsup.feature_selection.scoring._engines.foldless import FoldlessScorer
from skunsup.feature_selection.scoring._engines.inspector import Inspector
from skunsup.feature_selection.scoring._engines.least_squares_problem import (
    LeastSquaresProblem,
    least_squares_problem,
)
from skunsup.feature_selection.scoring._engines.refit import RefitScorer
from skunsup.feature_selection.scoring._engines.row_error import (
    error_from_fit,
    error_from_predictions,
)
from skunsup.feature_selection.scoring._family import Family, Unsupported
from skunsup.feature_selection.scoring._leave_one_out.choice import LeaveOneOutChoice
from skunsup.feature_selection.scoring._leave_one_out.pooling import is_pooled
from skunsup.feature_selection.scoring._leave_one_out.scorers import PooledScorer
from skunsup.feature_selection.scoring._metrics.recognition import batch_metric, is_squared_error
from skunsup.feature_selection.scoring._metrics.smooth import smooth_scoring
from skunsup.feature_selection.scoring._models import FAMILIES, RANDOM_FAMILIES
from skunsup.feature_selection.scoring._models.least_squares import LeastSquares
from skunsup.feature_selection.scoring._models.unit_least_squares import UnitLeastSquares
from skunsup.feature_selection.scoring._scorer import CrossValidatingScorer, Scorer
from skunsup.feature_selection.scoring._streamed.choice import streamed_form

EngineChoice: TypeAlias = str | type[Scorer] | type[Family]
# Checkpoints hold such scores apart. A change in the random draws needs a new number.
_IN_DISTRIBUTION = "in distribution 1"
_POOLED = "pooled"


def check_engine_choice(engine: object) -> None:
    if isinstance(engine, Scorer | Family):
        raise TypeError(f"engine must be the class {type(engine).__name__}, not an instance of it.")
    is_class = inspect.isclass(engine) and issubclass(engine, Scorer | Family)
    if not (is_class or (isinstance(engine, str) and engine in ("auto", "fast", "refit"))):
        raise ValueError(
            "engine must be one of 'auto', 'fast', 'refit', or a subclass of Scorer or Family; "
            f"got {engine!r}."
        )


class Engine:
    """The scorer for a task, and the resources that it holds while a search runs.

    With `allows_random`, "auto" also uses the families that equal a refit only in distribution.
    `is_in_worker` keeps the model's own fits to one thread.
    """

    def __init__(
        self,
        task: Task,
        wanted: EngineChoice,
        n_jobs: int | None = None,
        checkpoint: str | os.PathLike | None = None,
        *,
        allows_random: bool = False,
        is_in_worker: bool = False,
    ) -> None:
        self.task = task
        self._wanted = wanted
        self._n_jobs = n_jobs
        self._checkpoint = checkpoint
        self._is_in_worker = is_in_worker
        self._resources = ExitStack()
        self._refit: RefitScorer | None = None
        self._smooth: Scorer | None = None
        # Those made to try the scorer, or for a standard error.
        self._n_other_fits = 0
        self._source: Scorer
        # The folds of a fast engine with one of our own families.
        self._own_folds: Folds | None = None
        self._leave_one_out: LeaveOneOutChoice | None = None
        self._is_pooled = False
        # What a checkpoint knows the scores by, if `name` does not tell them from others.
        self._kind: type | str | None = wanted if isinstance(wanted, type) else None
        if isinstance(wanted, type) and issubclass(wanted, Scorer):
            self.name = "custom"
            self._reason = f"The engine is {wanted.__name__}, as was asked"
            self._source = wanted(task)
        else:
            self._is_pooled = is_pooled(task)
            stages = split_stages(task.estimator, task.fit_params)
            allows_random = allows_random or wanted == "fast"
            if wanted == "refit":
                self._use_refits(stages, "engine='refit' asks for that")
            elif isinstance(wanted, type):
                self._use_family_if_served(stages, [wanted])
            elif cause := why_not_random_family(stages, is_asked_for=allows_random):
                self._use_refits(stages, cause)
            else:
                families = FAMILIES + RANDOM_FAMILIES if allows_random else FAMILIES
                self._use_family_if_served(stages, families)
        if isinstance(self._source, FastScorer | RefitScorer) and isinstance(
            task.splits, LeaveOneOutSplits
        ):
            self._leave_one_out = LeaveOneOutChoice(self._source, self._own_folds, self._is_pooled)
        left_out = None if self._leave_one_out is None else self._leave_one_out.scorer
        # The scorers wrap each other in this order. `_source` fits or derives each fold, `_direct`
        # may combine leave-one-out's folds, `_recorded` may keep a checkpoint, and `scorer` hides a
        # lone fold that is not one of the user's.
        self._direct = self._source if left_out is None else left_out
        self._recorded = self._direct
        self.scorer = self._direct

    def __enter__(self) -> Self:
        with ExitStack() as resources:
            resources.enter_context(self._source)
            self._recorded = self._journaled(self._direct, self.task, resources)
            self.scorer = self._recorded if self._has_folds else FoldlessScorer(self._recorded)
            self._resources = resources.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._resources.close()

    @property
    def reason(self) -> str:
        """Why this engine runs, what it has left to refits so far, and what to change."""
        text = self._reason
        if isinstance(self._source, FastScorer) and self._source.causes:
            counted = [f"{n:,} where {cause}" for cause, n in self._source.causes.most_common()]
            text += f", but it left fits to the estimator: {'; '.join(counted)}"
        return f"{text}.{self._leave_one_out.description if self._leave_one_out else ''}"

    @property
    def n_refits(self) -> int:
        n_for_ties = 0 if self._smooth is None else self._smooth.n_refits
        return self._source.n_refits + n_for_ties + self._n_other_fits

    @property
    def has_one_split(self) -> bool:
        """Whether standard errors must come from the rows. A criterion needs none."""
        has_one = isinstance(self._direct, CrossValidatingScorer) and self._direct.n_folds == 1
        return has_one and not is_criterion(self.task.scoring)

    @property
    def scores_folds_together(self) -> bool:
        """Whether some folds cost as much as all, so that a race would save nothing."""
        return self._direct is not self._source or not self._has_folds

    @property
    def _has_folds(self) -> bool:
        return self.name == "custom" or not (self._is_pooled or is_criterion(self.task.scoring))

    @property
    def refits_unasked(self) -> bool:
        return self.name == "refit" and self._wanted != "refit"

    @property
    def seconds_in_unasked_refits(self) -> float:
        return 0.0 if self._refit is None or self._wanted == "refit" else self._refit.seconds

    @property
    def first_failure(self) -> str:
        failure = self._refit and self._refit.first_failure
        return failure.message if failure else "the scorer gave NaN."

    @property
    def n_workers(self) -> int:
        """How many jobs of `map_task` run at a time."""
        return 1 if self._refit is None else effective_n_jobs(self._n_jobs)

    @property
    def checkpoint_for_workers(self) -> str | os.PathLike | None:
        """None on a cluster, whose machines need not see the file."""
        is_remote = self.n_workers > 1 and hasattr(get_active_backend()[0], "client")
        # Workers that are reused keep the working directory in which they started.
        return None if is_remote or self._checkpoint is None else os.path.abspath(self._checkpoint)

    def cost_of_addition(self, size: int) -> float:
        """Roughly the nanoseconds for a forward step's candidate on a fold; infinite if unknown."""
        if isinstance(self._source, FastScorer):
            return self._source.costs.of_addition(size)
        return math.inf

    def map_task(self, function: Callable, jobs: list[tuple]) -> Generator:
        """Yield ``function(task, is_in_worker, *job)`` for each job. The data is sent once."""
        if self._refit is None:
            return (function(self.task, False, *job) for job in jobs)
        return self._refit.map_task(function, jobs)

    def look_up(self, description: tuple, size: int) -> np.ndarray | None:
        """The `size` numbers that `note` has put in the checkpoint, if there are any."""
        if not isinstance(self._recorded, JournaledScorer):
            return None
        return self._recorded.look_up(fingerprint(description), size)

    def note(self, description: tuple, numbers: np.ndarray) -> None:
        """Keep numbers in the checkpoint, under all that they depend on besides the task."""
        if isinstance(self._recorded, JournaledScorer):
            self._recorded.note(fingerprint(description), numbers)

    def inspector(self) -> Inspector:
        return Inspector(self._direct, self._refit, self._recorded)

    def least_squares_problem(self) -> LeastSquaresProblem | None:
        """None unless the scores are a criterion of LinearRegression on the fast engine."""
        return None if self._own_folds is None else least_squares_problem(self._own_folds)

    def smooth_scorer(self) -> Scorer | None:
        """One for breaking ties, on the same folds; None if no loss would tell any more."""
        scoring = smooth_scoring(self.task)
        if scoring is None or self._refit is None or is_squared_error(self.task):
            return None
        if is_criterion(self.task.scoring):
            return None
        if self._leave_one_out is not None and self._leave_one_out.scorer is not None:
            task = self._source.task.with_scoring(scoring)
            pooled = self._leave_one_out.pooled(task)
            return self._journaled(pooled, self.task.with_scoring(scoring), self._resources)
        self._smooth = refit = self._refit.with_scoring(scoring)
        metric = batch_metric(refit.task, refit.task.estimator)
        # A family of the user's own may give only the response that it has been asked for.
        is_own_family = isinstance(self._wanted, type)
        if isinstance(self._source, FastScorer) and metric is not None and not is_own_family:
            self._smooth = self._source.with_metric(metric, refit)
        return self._journaled(self._smooth, self.task.with_scoring(scoring), self._resources)

    def row_error(self, subset: np.ndarray) -> float:
        """The standard error of a subset's score on the only split, from its test rows."""
        if isinstance(self._direct, PooledScorer):
            return self._direct.standard_error(subset)
        metric = batch_metric(self.task, self.task.estimator)
        if metric is not None and self._refit is not None:
            return error_from_predictions(self._source, metric, subset)
        self._n_other_fits += 1
        return error_from_fit(self.task, subset)

    def raise_error_of(self, subset: np.ndarray) -> NoReturn:
        """Explain why nothing was scored, with the real error of a subset that failed."""
        message = "No subset of a legal size could be scored."
        if self._refit is not None:
            failure = self._refit.first_failure
            try:
                for fold in range(self._refit.n_folds):
                    self._fit_plainly(fold, failure.subset if failure else subset)
            except Exception as error:
                error.add_note(message)
                raise
        raise ValueError(f"{message} The first cause: {self.first_failure}")

    def _fit_plainly(self, fold: int, subset: np.ndarray) -> None:
        """For the error that it raises. A pooled metric is left out, since one row fails it."""
        if not self._is_pooled:
            fit_and_score(self.task, fold, subset)
            return
        folds = whole_folds(self.task)
        model, _, test = Fitter(folds, folds.fresh(fold)).fit(subset)
        model.predict(test)

    def _journaled(self, scorer: Scorer, task: Task, resources: ExitStack) -> Scorer:
        if self._checkpoint is None:
            return scorer
        kind: Kind = self._kind or self.name
        if isinstance(scorer, PooledScorer):
            kind = (_POOLED, kind)
        return resources.enter_context(JournaledScorer(scorer, self._checkpoint, task, kind))

    def _use_family_if_served(self, stages: Stages, families: list[type[Family]]) -> None:
        try:
            self._use_family(stages, families)
        except (NotColumnwise, Unsupported) as obstacle:
            if self._wanted != "auto":
                given = getattr(self._wanted, "__name__", repr(self._wanted))
                raise ValueError(
                    f"engine={given} cannot be used: {obstacle}. Use engine='auto' to refit."
                ) from None
            self._n_other_fits = self._refit.n_refits if self._refit else 0
            self._use_refits(stages, str(obstacle))

    def _use_family(self, stages: Stages, families: list[type[Family]]) -> None:
        family = family_for(stages, families)
        if self._wanted == "auto" and (cause := why_refits_are_cheaper(family, stages, self.task)):
            # As for any subset that the fast engine hands over.
            self._kind = "fast"
            raise Unsupported(cause)
        is_ordinary = family is LeastSquares and is_ordinary_least_squares(stages.model.estimator)
        if is_ordinary and is_criterion(self.task.scoring):
            family = UnitLeastSquares
        is_exact = family not in RANDOM_FAMILIES
        folds = Folds(self.task, stages)
        streamed = streamed_form(family, folds)
        if is_exact and streamed is None:
            folds = Folds(self.task.in_float64(), stages)
        self._refit = RefitScorer(folds, self._n_jobs, self._is_in_worker)
        metric = metric_for(folds, self._refit, self._is_pooled)
        self._source = fast = FastScorer(folds, streamed or family, metric, self._refit)
        fast.try_first_fold()
        self.name = "fast"
        self._own_folds = None if isinstance(self._wanted, type) else folds
        self._reason = f"The fast engine serves {type(stages.model.estimator).__name__}"
        if stages.steps:
            self._reason += " behind column-wise steps"
        if streamed is not None:
            self._reason += ", reading the table in pieces"
        if not metric.is_compiled:
            self._reason += ", and calls the scorer with each subset's predictions"
        if not is_exact:
            self._kind = _IN_DISTRIBUTION
            self._reason += ". Its scores equal a refit's in distribution, not bit for bit"

    def _use_refits(self, stages: Stages, cause: str) -> None:
        folds = Folds(self.task, stages)
        self._source = self._refit = RefitScorer(folds, self._n_jobs, self._is_in_worker)
        self.name = "refit"
        self._reason = f"Every subset is refitted, because {cause.rstrip('.')}"
