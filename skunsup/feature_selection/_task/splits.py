"""Folds that are drawn once, so that every subset meets the same ones."""

import copy
from collections.abc import Sequence

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import (
    BaseCrossValidator,
    GroupKFold,
    LeaveOneOut,
    StratifiedGroupKFold,
    check_cv,
)
from sklearn.preprocessing import TargetEncoder
from sklearn.utils.metadata_routing import get_routing_for_object

from skunsup._core import versions
from skunsup._core.aliases import CV, Estimator, Params, Table
from skunsup._core.params import is_integer
from skunsup.feature_selection._task.composites import with_all_parts
from skunsup.feature_selection._task.leave_one_out import (
    LeaveOneOutSplits,
    Split as Split,
    gathered,
)

_DEFAULT_N_FOLDS = 5


def draw_splits(
    cv: CV, X: Table, y: np.ndarray | None, is_stratified: bool, params: Params, seed: int
) -> Sequence[Split]:
    if isinstance(cv, int | np.integer) and cv < 2:
        raise ValueError(f"cv must be at least 2 folds, or a splitter; got {cv!r}.")
    if "groups" in params and (cv is None or is_integer(cv)):
        has_strata = is_stratified and y is not None and y.ndim == 1
        kind = StratifiedGroupKFold if has_strata else GroupKFold
        cv = kind(cv or _DEFAULT_N_FOLDS)
    splitter = _seeded_splitter(check_cv(cv, y, classifier=is_stratified), seed)
    if "groups" not in params and get_routing_for_object(splitter).consumes("split", ["groups"]):
        raise ValueError(
            f"{type(splitter).__name__} needs groups: call fit(X, y, groups=groups). Inside a "
            "Pipeline or a GridSearchCV with metadata routing off, also pass them under the "
            "selector's step name, as in select__groups=groups."
        )
    rows = np.arange(X.shape[0])
    if type(splitter) is LeaveOneOut and len(rows) > 1:
        return LeaveOneOutSplits(rows)
    try:
        drawn = ((rows[train], rows[test]) for train, test in splitter.split(X, y, **params))
        splits = gathered(drawn, len(rows))
    except IndexError as error:
        raise ValueError(
            f"cv names rows that X, with {len(rows)}, does not have. Where the selector gets only "
            "some of the rows, fixed splits cannot follow: give it a number or a splitter."
        ) from error
    if not splits or not all(len(train) and len(test) for train, test in splits):
        raise ValueError("cv must give at least one split, each with training and test rows.")
    return splits


def all_rows_split(n_rows: int) -> Split:
    """One that trains and tests on all the rows."""
    return np.arange(n_rows), np.arange(n_rows)


def with_seeded_encoders(estimator: Estimator, y: np.ndarray | None, seed: int) -> Estimator:
    """`estimator` with a seed for the folds that each TargetEncoder draws for itself."""
    if not _target_encoders(estimator):
        return estimator
    estimator = clone(estimator)
    for encoder in _target_encoders(estimator):
        if hasattr(encoder.cv, "split"):
            encoder.cv = _seeded_splitter(encoder.cv, seed)
        elif is_integer(encoder.cv) and versions.shuffles_without_seed(encoder):
            splitter = check_cv(encoder.cv, y, classifier=encoder.target_type != "continuous")
            encoder.cv = type(splitter)(encoder.cv, shuffle=True, random_state=seed)
    return estimator


def _target_encoders(estimator: Estimator) -> list[TargetEncoder]:
    return [part for part in with_all_parts(estimator) if isinstance(part, TargetEncoder)]


def _seeded_splitter(splitter: BaseCrossValidator, seed: int) -> BaseCrossValidator:
    splitter = copy.deepcopy(splitter)
    if getattr(splitter, "random_state", 0) is None and getattr(splitter, "shuffle", True):
        splitter.random_state = seed
    return splitter
