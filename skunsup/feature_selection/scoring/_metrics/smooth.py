"""Losses that still tell subsets apart where a metric such as accuracy ties."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import is_regressor
from sklearn.metrics import make_scorer

from skunsup.feature_selection._task.task import Task
from skunsup.feature_selection.scoring._metrics.metric import Truth, as_batch


def smooth_scoring(task: Task) -> Callable[..., float] | str | None:
    """A scorer for the task's kind of model, or None if there is no smooth loss for it."""
    if task.score_params.keys() - {"sample_weight"}:
        return None
    if task.classes is None:
        return "neg_mean_squared_error" if is_regressor(task.estimator) else None
    for method, loss in ("predict_proba", probability_loss), ("decision_function", margin_loss):
        if hasattr(task.estimator, method):
            classes = task.classes.tolist()
            return make_scorer(
                loss, response_method=method, greater_is_better=False, classes=classes
            )
    return None


def of_probabilities(probabilities: np.ndarray, truth: Truth) -> np.ndarray:
    """Brier's score. Unlike the log loss, it is not ruled by one row that a tree gives zero."""
    if probabilities.shape[1] == 2:
        probabilities = probabilities[:, 1:]
    return _mean((probabilities - _is_of_class(probabilities, truth)) ** 2, truth)


def of_decisions(decisions: np.ndarray, truth: Truth) -> np.ndarray:
    """The logistic loss of each class's decision values against the rest."""
    margins = np.where(_is_of_class(decisions, truth), decisions, -decisions)
    return _mean(np.logaddexp(0, -margins), truth)


def probability_loss(
    y: np.ndarray, values: ArrayLike, *, classes: list, sample_weight: ArrayLike | None = None
) -> float:
    return of_probabilities(as_batch(values), Truth(y, sample_weight, np.array(classes)))[0]


def margin_loss(
    y: np.ndarray, values: ArrayLike, *, classes: list, sample_weight: ArrayLike | None = None
) -> float:
    return of_decisions(as_batch(values), Truth(y, sample_weight, np.array(classes)))[0]


def _is_of_class(values: np.ndarray, truth: Truth) -> np.ndarray:
    """For each class that `values` has, which rows are of it. One alone is the second class."""
    width = values.shape[1]
    return truth.codes == (np.arange(width)[:, None] if width > 1 else 1)


def _mean(losses: np.ndarray, truth: Truth) -> np.ndarray:
    return (losses.sum(axis=1) * truth.weights).sum(axis=1) / truth.total
