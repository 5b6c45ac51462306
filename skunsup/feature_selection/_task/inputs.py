"""Checking X and y as far as the wrapped estimator allows, and no further."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import InputTags, check_array, check_consistent_length, get_tags
from sklearn.utils.multiclass import check_classification_targets

from skunsup._core.input import tables
from skunsup.feature_selection._task.column_lists import lists_columns
from skunsup.feature_selection._task.columnwise import split_columnwise
from skunsup.feature_selection._task.composites import is_composite


def accepted_input(estimator: Any) -> InputTags:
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


def checked_X(X: Any, estimator: Any, scoring: Any) -> Any:
    """The table that `estimator` is fitted on: a plain array wherever that makes no difference."""
    tags = accepted_input(estimator)
    if get_tags(estimator).input_tags.pairwise:
        raise ValueError(
            "The estimator takes a precomputed kernel or distance matrix, whose columns are "
            "samples and not features. Give it a kernel or metric by name."
        )
    is_frame = tables.is_frame(X)
    odd_columns = tables.non_numeric_columns(X) if is_frame else {}
    _, model = split_columnwise(estimator)
    is_foreign = not type(model).__module__.startswith("sklearn.")
    # The user's own code, and parameters that list columns, may look for them by name.
    reads_names = is_foreign or _is_own_function(scoring) or lists_columns(model)
    keeps_frame = is_frame and (reads_names or is_composite(model))
    if tags.string:
        if is_frame and is_composite(estimator) and not keeps_frame and not odd_columns:
            return tables.as_numbers(X, ensure_all_finite=False)
        return tables.as_table(X)
    reads_categories = is_foreign or hasattr(estimator, "categorical_features")
    if odd_columns and reads_categories and all(odd_columns.values()):
        return tables.as_table(X)
    numbers = tables.as_numbers(
        X,
        accept_sparse=["csr", "csc"] if tags.sparse else False,
        ensure_all_finite="allow-nan" if tags.allow_nan else True,
        ensure_non_negative=tags.positive_only,
        estimator=estimator,
    )
    return X if keeps_frame else numbers


def checked_y(y: Any, X: Any, estimator: Any) -> np.ndarray | None:
    if y is None:
        if needs_y(estimator):
            raise ValueError(
                f"{type(estimator).__name__} requires y to be passed, but the target y is None."
            )
        return None
    y = check_array(y, dtype=None, ensure_2d=False, input_name="y")
    check_consistent_length(X, y)
    if y.shape[1:] == (1,) and get_tags(estimator).target_tags.single_output:
        y = y[:, 0]
    if is_classifier(estimator) and y.dtype.kind not in "biuU":
        check_classification_targets(y)
    return y


def needs_y(estimator: Any) -> bool:
    tags = get_tags(estimator)
    return tags.target_tags.required or tags.estimator_type in ("classifier", "regressor")


def _is_own_function(scoring: Any) -> bool:
    return callable(scoring) and not type(scoring).__module__.startswith("sklearn.")
