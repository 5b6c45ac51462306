"""What a model scores that looks at no column."""

from contextlib import suppress

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.dummy import DummyClassifier, DummyRegressor

from skunsup._core.aliases import Estimator
from skunsup._core.execution.warning_filters import filtered_in_this_thread
from skunsup.feature_selection._task.routing import rows_of_params
from skunsup.feature_selection.scoring import Task

# Random guesses are averaged over so many seeds.
_N_SEEDS = 3


def chance_scores(task: Task) -> np.ndarray:
    """Those of the best blind guess on each fold; NaN if the scorer needs more than a guess."""
    is_supervised = is_classifier(task.estimator) or is_regressor(task.estimator)
    if task.y is None or not is_supervised:
        return np.full(len(task.splits), np.nan)
    if is_regressor(task.estimator):
        return _scores(task, task.y, DummyRegressor())
    scores = [_scores(task, task.y, DummyClassifier())]
    if task.scoring not in (None, "accuracy") and task.classes is not None:
        # Under a metric like F1, the commonest class is the worst of guesses.
        counts = np.unique(task.y, return_counts=True)[1]
        rarest = DummyClassifier(strategy="constant", constant=task.classes[[counts.argmin()]])
        scores.append(_scores(task, task.y, rarest))
        guessers = [DummyClassifier(strategy="stratified", random_state=k) for k in range(_N_SEEDS)]
        scores.append(np.mean([_scores(task, task.y, each) for each in guessers], axis=0))
    return max(scores, key=lambda by_fold: np.fmax(by_fold.mean(), -np.inf))


def _scores(task: Task, y: np.ndarray, dummy: Estimator) -> np.ndarray:
    blank = np.zeros((len(y), 1))
    weights = task.score_params.get("sample_weight")
    scores = np.full(len(task.splits), np.nan)
    # A metric may warn of the classes that are never predicted, or want what only a model has.
    with filtered_in_this_thread("ignore"), suppress(Exception):
        # On all the rows, since in a training set the class that is left out is the rarer one.
        dummy.fit(blank, y, sample_weight=weights)
        for fold, (_, test) in enumerate(task.splits):
            params = rows_of_params(task.score_params, test, len(y))
            if task.scoring is None:
                scores[fold] = dummy.score(blank[test], y[test], params.get("sample_weight"))
            else:
                scores[fold] = task.scorer(dummy, blank[test], y[test], **params)
    return scores
