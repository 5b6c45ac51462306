"""Pooled scores from plain fits of the whole estimator, with no shortcut."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from skunsup.feature_selection._task.leave_one_out import LeaveOneOutSplits
from skunsup.feature_selection._task.task import Task
from skunsup.feature_selection.scoring._engines.fitter import Fitter, whole_folds
from skunsup.feature_selection.scoring._engines.inspection import PredictionProbe
from skunsup.feature_selection.scoring._metrics.stand_in import StandIn


def pooled_score(task: Task, subsets: Sequence[np.ndarray] | np.ndarray) -> float:
    """That of the left-out rows, each predicted from its fold's own subset. Errors are raised."""
    assert isinstance(task.splits, LeaveOneOutSplits)
    folds = whole_folds(task)
    fold_of_row = np.argsort(task.splits.rows).tolist()

    def predict(fold: int, method: str) -> np.ndarray:
        fitter = Fitter(folds, folds.fresh(fold))
        return PredictionProbe(method)(fitter, fitter.fit(subsets[fold]), subsets[fold])

    @cache
    def answer(method: str) -> np.ndarray:
        return np.concatenate([predict(fold, method) for fold in fold_of_row])

    stand_in = StandIn(task.estimator, task.classes, answer)
    return float(task.scorer(stand_in, stand_in.rows, task.y, **task.score_params))
