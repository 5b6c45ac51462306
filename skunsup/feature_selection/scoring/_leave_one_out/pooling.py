"""Whether a metric must see all the left-out rows together."""

import numpy as np

from skunsup._core.execution.warning_filters import filtered_in_this_thread
from skunsup.feature_selection._task.leave_one_out import LeaveOneOutSplits
from skunsup.feature_selection._task.task import Task
from skunsup.feature_selection.scoring._metrics.metric import Metric, Truth
from skunsup.feature_selection.scoring._metrics.recognition import batch_metric, has_plain_target
from skunsup.feature_selection.scoring._metrics.stand_in import ScorerMetric, StandIn

# The probability that a made-up classifier spreads over the classes that it does not predict.
_DOUBT = 0.1


def is_pooled(task: Task) -> bool:
    """Whether the folds are leave-one-out's, and one row cannot give the task's metric."""
    if not isinstance(task.splits, LeaveOneOutSplits) or not has_plain_target(task, task.estimator):
        return False
    if task.score_params.keys() - {"sample_weight"}:
        return False
    # The weight of a lone row cancels, as in cross_val_score, unless it is zero.
    has_zero_weight = not np.all(np.asarray(task.score_params.get("sample_weight", 1.0)))
    metric = batch_metric(task, task.estimator)
    if metric is not None:
        return has_zero_weight or not metric.has_row_form
    assert task.y is not None
    needs_only_predictions = np.isfinite(_trial_score(task, task.y, task.y))
    return bool(needs_only_predictions and (has_zero_weight or _fails_on_one_row(task)))


def pooled_metric(task: Task) -> Metric:
    return batch_metric(task, task.estimator) or ScorerMetric(task.scorer, task.estimator)


def truth_of_rows(task: Task, rows: np.ndarray | slice = slice(None)) -> Truth:
    assert task.y is not None
    weights = task.score_params.get("sample_weight")
    return Truth(task.y[rows], None if weights is None else np.asarray(weights)[rows], task.classes)


def _fails_on_one_row(task: Task) -> bool:
    """Whether the scorer raises, warns or gives no number there, or ignores what is predicted."""
    assert task.y is not None
    is_other = (task.y != task.y[0]).reshape(len(task.y), -1).any(axis=1)
    targets = task.y[:1], task.y[[is_other.argmax()]]
    scores = [_trial_score(task, y, predicted) for y in targets for predicted in targets]
    return not np.isfinite(scores).all() or len(set(scores)) == 1


def _trial_score(task: Task, y: np.ndarray, predicted: np.ndarray) -> float:
    """That of a made-up model; NaN if the scorer raises or warns."""

    def answer(method: str) -> np.ndarray:
        if method == "predict" or task.classes is None:
            return predicted.copy()
        is_predicted = predicted[:, None] == task.classes
        if method == "predict_proba":
            return np.where(is_predicted, 1 - _DOUBT, _DOUBT / (len(task.classes) - 1))
        decisions = np.where(is_predicted, 1.0, -1.0)
        return decisions[:, 1] if len(task.classes) == 2 else decisions

    stand_in = StandIn(task.estimator, task.classes, answer)
    try:
        with filtered_in_this_thread("error"):
            return float(task.scorer(stand_in, stand_in.rows, y.copy()))
    except Exception:
        return np.nan
