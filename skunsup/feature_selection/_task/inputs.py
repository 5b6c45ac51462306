"""Checking X and y as far as the wrapped estimator allows, and no further."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone, is_classifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler
from sklearn.utils import InputTags, check_consistent_length, get_tags

from skunsup._core.aliases import Estimator, Params, Scoring, Table
from skunsup._core.input import tables
from skunsup._core.input.magnitudes import refuse_extreme
from skunsup._core.input.targets import require_classes, required_target
from skunsup._core.input.validation import check_array
from skunsup.feature_selection._task.columnwise import is_skipped
from skunsup.feature_selection._task.composites import is_composite
from skunsup.feature_selection._task.settings.settings import has_declared_settings

SCALERS = (StandardScaler, MinMaxScaler, MaxAbsScaler, RobustScaler)


def accepted_input(estimator: Estimator) -> InputTags:
    """A plain estimator's own tags. A composite's cannot be trusted, so anything may pass."""
    if is_composite(estimator):
        return InputTags(allow_nan=True, sparse=True, string=True, categorical=True)
    own = get_tags(estimator).input_tags
    return InputTags(
        allow_nan=own.allow_nan,
        sparse=own.sparse,
        positive_only=own.positive_only,
        string=own.string,
        categorical=own.categorical,
    )


def checked_X(X: Table, estimator: Estimator, scoring: Scoring, params: Params) -> Table:
    """The table that `estimator` is fitted on: a plain array wherever that makes no difference.

    A checkpoint's fingerprint covers the result, so what becomes an array must not change.
    """
    tags = accepted_input(estimator)
    if get_tags(estimator).input_tags.pairwise:
        raise ValueError(
            "The estimator takes a precomputed kernel or distance matrix, whose columns are "
            "samples and not features. Give it a kernel or metric by name."
        )
    is_frame = tables.is_frame(X)
    odd_columns = tables.non_numeric_columns(X) if is_frame else {}
    model = _behind_scalers(estimator)
    is_foreign = _is_foreign(model)
    has_settings = has_declared_settings(model, params)
    # The user's own code, and parameters that list columns, may look for them by name.
    reads_names = is_foreign or _is_own_function(scoring) or has_settings
    keeps_frame = is_frame and (reads_names or is_composite(model))
    if tags.string:
        if is_frame and is_composite(estimator) and not keeps_frame and not odd_columns:
            return tables.as_numbers(X, ensure_all_finite=False)
        return tables.as_table(X)
    reads_categories = is_foreign or hasattr(estimator, "categorical_features")
    if odd_columns and reads_categories and all(odd_columns.values()):
        return tables.as_table(X)
    if is_foreign and has_settings and isinstance(X, np.ndarray) and X.dtype == object:
        # CatBoost takes integers as categories, and refuses them once they are floats.
        return tables.as_table(X)
    numbers = tables.as_numbers(
        X,
        accept_sparse=["csr", "csc"] if tags.sparse else False,
        ensure_all_finite="allow-nan" if tags.allow_nan else True,
        ensure_non_negative=tags.positive_only,
        estimator=estimator,
    )
    return X if keeps_frame else numbers


def fits_as_it_is(estimator: Estimator, X: Table, y: ArrayLike | None, params: Params) -> bool:
    """Whether the estimator takes an X that its tags rule out.

    Tags outside scikit-learn are often left at their defaults, and no tag tells that text is
    taken in the columns that a parameter lists.
    """
    may_take_more = _is_foreign(estimator) or has_declared_settings(estimator, params)
    if not may_take_more or get_tags(estimator).input_tags.pairwise:
        return False
    own_params = {name: value for name, value in params.items() if name != "groups"}
    try:
        clone(estimator).fit(tables.as_table(X), y, **own_params)
    except Exception:
        return False
    return True


def checked_y(y: ArrayLike | None, X: Table, estimator: Estimator) -> np.ndarray | None:
    if y is None and not needs_y(estimator):
        return None
    y = required_target(estimator, y)
    target = check_array(y, dtype=None, ensure_2d=False, input_name="y")
    check_consistent_length(X, target)
    if target.shape[1:] == (1,) and get_tags(estimator).target_tags.single_output:
        target = target[:, 0]
    if is_classifier(estimator):
        require_classes(target, trust_dtype=True)
    elif target.dtype.kind == "f":
        refuse_extreme(float(np.abs(target).max()), "y")
    return target


def needs_y(estimator: Estimator) -> bool:
    tags = get_tags(estimator)
    return tags.target_tags.required or tags.estimator_type in ("classifier", "regressor")


def _behind_scalers(estimator: Estimator) -> Estimator:
    """What is left of a Pipeline without the leading steps that have no use for names."""
    if type(estimator) is not Pipeline:
        return estimator
    for position, (_, step) in enumerate(estimator.steps[:-1]):
        is_plain_imputer = type(step) is SimpleImputer and not step.add_indicator
        if not (is_skipped(step) or is_plain_imputer or type(step) in SCALERS):
            return estimator[position:]
    return estimator[-1]


def _is_foreign(estimator: Estimator) -> bool:
    return not type(estimator).__module__.startswith("sklearn.")


def _is_own_function(scoring: Scoring) -> bool:
    return callable(scoring) and not type(scoring).__module__.startswith("sklearn.")
