"""Fitting the real estimator on subsets of one fold."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import NamedTuple

import numpy as np
from sklearn import config_context
from sklearn.base import clone

from skunsup._core.aliases import Estimator, Params, Table
from skunsup.feature_selection._task.composites import is_composite
from skunsup.feature_selection._task.folds import Fold, Folds
from skunsup.feature_selection._task.settings.threads import single_threaded
from skunsup.feature_selection._task.stages import Stage, Stages
from skunsup.feature_selection._task.task import Task
from skunsup.feature_selection.scoring._metrics.metric import BatchMetric, Truth, as_batch
from skunsup.feature_selection.scoring._metrics.recognition import method_of


class Fitted(NamedTuple):
    model: Estimator
    train: Table
    test: Table


class Fitter:
    """Fits the model behind the steps of `folds`. Errors are raised.

    A `metric` of predicted labels or values spares the scorer's checks of its input. A ranking
    metric gives the rows the same ties as in the fast engine.
    """

    def __init__(
        self, folds: Folds, fold: Fold, metric: BatchMetric | None = None, is_parallel: bool = False
    ) -> None:
        self.fold = fold
        self.task = folds.task
        model = folds.stages.model.estimator
        self._model = single_threaded(model) if is_parallel else model
        # Categories are coded only for a model that has no setting to cut.
        self.has_settings = fold.is_label is None and self.task.settings.are_in(model)
        is_used = metric and (metric.response in ("labels", "values") or metric.is_ranking)
        self._metric = metric if is_used else None
        self._has_succeeded = False

    def fit(self, subset: np.ndarray) -> Fitted:
        fold = self.fold
        if self.has_settings:
            whole = Stage(self._model, fold.fit_params)
            model, params = self.task.settings.cut(whole, fold.flow, fold.model_columns(subset))
        else:
            model, params = Stage(clone(self._model), fold.fit_params)
        if fold.is_label is not None:
            labels = np.flatnonzero(fold.is_label[fold.model_columns(subset)])
            params = params | {"categorical_feature": labels.tolist()}
        train, test = fold.tables_of(subset)
        model.fit(train, *if_any(fold.y_train), **params)
        return Fitted(model, train, test)

    def fit_and_score(self, subset: np.ndarray) -> tuple[float, Fitted]:
        with self.without_repeated_checks():
            fitted = self.fit(subset)
            model, _, test = fitted
            score = self._by_batch_metric(model, test)
            if not np.isfinite(score):
                target = if_any(self.fold.y_test)
                score = self.task.scorer(model, test, *target, **self.fold.score_params)
        return float(score), fitted

    def _by_batch_metric(self, model: Estimator, test: Table) -> float:
        if self._metric is None:
            return np.nan
        if not self._metric.is_ranking:
            predicted = self._truth.as_response(model.predict(test))
        elif np.array_equal(getattr(model, "classes_", []), np.asarray(self.task.classes)):
            predicted = as_batch(getattr(model, method_of(self._metric.response))(test))
        else:
            predicted = None
        if predicted is None:
            return np.nan
        with np.errstate(all="ignore"):
            return self._metric.of_values(predicted, self._truth)[0]

    @contextmanager
    def without_repeated_checks(self) -> Iterator[None]:
        """Once a fit has passed scikit-learn's checks, some need no repeating."""
        with config_context(**(self._shortcuts if self._has_succeeded else {})):
            yield
        self._has_succeeded = True

    @cached_property
    def _shortcuts(self) -> Params:
        shortcuts: Params = {"skip_parameter_validation": True}
        if self.fold.is_usual and not is_composite(self._model):
            shortcuts["assume_finite"] = True
        return shortcuts

    @cached_property
    def _truth(self) -> Truth:
        return truth_of(self.fold, self.task)


def whole_folds(task: Task) -> Folds:
    """Folds of X as it is, for fitting all of the estimator on each subset."""
    return Folds(task, Stages([], Stage(task.estimator, task.fit_params)))


def fit_and_score(task: Task, fold: int, subset: np.ndarray) -> float:
    """One subset's score on one fold, with no shortcut at all. Errors are raised."""
    folds = whole_folds(task)
    return Fitter(folds, folds.fresh(fold)).fit_and_score(subset)[0]


def truth_of(fold: Fold, task: Task) -> Truth:
    assert fold.y_test is not None
    weights = fold.score_params.get("sample_weight")
    return Truth(fold.y_test, None if weights is None else np.asarray(weights), task.classes)


def if_any(y: np.ndarray | None) -> list[np.ndarray]:
    """A clusterer's `fit`, and its scorer, need not take a y."""
    return [] if y is None else [y]
