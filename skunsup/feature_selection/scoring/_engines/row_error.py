"""The standard error of a score on a single split, by the jackknife over its test rows."""

from collections.abc import Callable

import numpy as np

from skunsup._core.input import tables
from skunsup.feature_selection._task.routing import rows_of_params
from skunsup.feature_selection._task.task import Task
from skunsup.feature_selection.scoring._engines.fitter import Fitter, whole_folds
from skunsup.feature_selection.scoring._metrics.metric import BatchMetric, Truth, as_batch
from skunsup.feature_selection.scoring._metrics.recognition import method_of
from skunsup.feature_selection.scoring._scorer import Scorer

# The rows are left out in so many groups, which gives the error to about an eighth of itself.
_N_GROUPS = 30


def error_from_predictions(scorer: Scorer, metric: BatchMetric, subset: np.ndarray) -> float:
    task = scorer.task
    assert task.y is not None
    rows, predictions = scorer.held_out_predictions(subset, method_of(metric.response))
    y = task.y[rows]
    weights = task.score_params.get("sample_weight")
    if metric.response == "labels":
        predictions = np.searchsorted(np.asarray(task.classes), predictions)
    values = as_batch(predictions)

    def score(kept: np.ndarray) -> float:
        own_weights = None if weights is None else np.asarray(weights)[rows[kept]]
        truth = Truth(y[kept], own_weights, task.classes)
        with np.errstate(all="ignore"):
            return metric.of_values(values.take(kept, axis=2), truth)[0]

    return jackknife(score, len(rows))


def error_from_fit(task: Task, subset: np.ndarray) -> float:
    """For any scorer. It fits the estimator once."""
    folds = whole_folds(task)
    fold = folds.fresh(0)
    model, _, test = Fitter(folds, fold).fit(subset)
    n_rows = test.shape[0]

    def score(kept: np.ndarray) -> float:
        target = [] if fold.y_test is None else [fold.y_test[kept]]
        params = rows_of_params(fold.score_params, kept, n_rows)
        try:
            return task.scorer(model, tables.take_rows(test, kept), *target, **params)
        except ValueError:
            return np.nan  # The group has held all the rows of a class.

    return jackknife(score, n_rows)


def jackknife(score: Callable[[np.ndarray], float], n_rows: int) -> float:
    """`score` takes positions among the rows. Zero if fewer than two groups give a number."""
    n_groups = min(_N_GROUPS, n_rows)
    if n_groups < 2:
        return 0.0
    # Each group takes rows from all over, since they may be sorted by class.
    group_of_row = np.arange(n_rows) % n_groups
    scores = np.array([score(np.flatnonzero(group_of_row != group)) for group in range(n_groups)])
    scores = scores[np.isfinite(scores)]
    return float(np.sqrt((n_groups - 1) * scores.var())) if len(scores) > 1 else 0.0
