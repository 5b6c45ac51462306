"""From a user's estimator, data and options to the task that subsets are scored on."""

import copy
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, check_cv
from sklearn.utils.metadata_routing import get_routing_for_object

from skunsup._core.params import draw_seed, is_integer
from skunsup._core.seeding import seeded
from skunsup.feature_selection._task.column_lists import clone_for_subset, lists_columns
from skunsup.feature_selection._task.inputs import checked_X, checked_y
from skunsup.feature_selection._task.routing import route, scorer_for
from skunsup.feature_selection.scoring._task import Task


def make_task(
    estimator: Any, X: Any, y: Any, cv: Any, scoring: Any, params: dict, rng: np.random.Generator
) -> Task:
    estimator = seeded(estimator, draw_seed(rng))
    scorer = scorer_for(estimator, scoring)
    X = checked_X(X, estimator, scoring)
    if lists_columns(estimator):
        # This refuses, before any fit, a list that cannot follow a subset.
        clone_for_subset(estimator, X, np.arange(X.shape[1]))
    y = checked_y(y, X, estimator)
    routed = route(estimator, cv, scoring, params, X.shape[0])
    splits = _draw_splits(cv, X, y, is_classifier(estimator), routed.split, draw_seed(rng))
    return Task(estimator, X, y, splits, scoring, scorer, routed.fit, routed.score)


def _draw_splits(
    cv: Any, X: Any, y: Any, is_classification: bool, params: dict, seed: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    if is_integer(cv) and cv < 2:
        raise ValueError(f"cv must be at least 2 folds, or a splitter; got {cv!r}.")
    if "groups" in params and (cv is None or is_integer(cv)):
        cv = (StratifiedGroupKFold if is_classification and y.ndim == 1 else GroupKFold)(cv or 5)
    splitter = copy.deepcopy(check_cv(cv, y, classifier=is_classification))
    if getattr(splitter, "random_state", 0) is None and getattr(splitter, "shuffle", True):
        splitter.random_state = seed
    if "groups" not in params and get_routing_for_object(splitter).consumes("split", ["groups"]):
        raise ValueError(
            f"{type(splitter).__name__} needs groups: call fit(X, y, groups=groups). Inside a "
            "Pipeline or a GridSearchCV with metadata routing off, also pass them under the "
            "selector's step name, as in select__groups=groups."
        )
    rows = np.arange(X.shape[0])
    try:
        splits = [(rows[train], rows[test]) for train, test in splitter.split(X, y, **params)]
    except IndexError as error:
        raise ValueError(
            f"cv names rows that X, with {len(rows)}, does not have. Where the selector gets only "
            "some of the rows, fixed splits cannot follow: give it a number or a splitter."
        ) from error
    if not splits or not all(len(train) and len(test) for train, test in splits):
        raise ValueError("cv must give at least one split, each with training and test rows.")
    return splits
