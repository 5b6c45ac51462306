"""What a model scores that looks at no column."""

import warnings

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.dummy import DummyClassifier, DummyRegressor

from skunsup.feature_selection._task.routing import rows_of_params
from skunsup.feature_selection.scoring import Task


def chance_scores(task: Task) -> np.ndarray:
    """Those of the commonest class or the mean on each fold; NaN if the scorer needs more."""
    is_supervised = is_classifier(task.estimator) or is_regressor(task.estimator)
    if task.y is None or not is_supervised:
        return np.full(len(task.splits), np.nan)
    return np.array([_chance_score(task, task.y, *split) for split in task.splits])


def _chance_score(task: Task, y: np.ndarray, train: np.ndarray, test: np.ndarray) -> float:
    dummy = DummyClassifier() if is_classifier(task.estimator) else DummyRegressor()
    weights = rows_of_params(task.score_params, train, len(y)).get("sample_weight")
    params = rows_of_params(task.score_params, test, len(y))
    # A metric may warn of the classes that are never predicted.
    with warnings.catch_warnings(action="ignore"):
        try:
            dummy.fit(train[:, None], y[train], sample_weight=weights)
            if task.scoring is None:
                return float(dummy.score(test[:, None], y[test], params.get("sample_weight")))
            return float(task.scorer(dummy, test[:, None], y[test], **params))
        except Exception:
            return np.nan
