"""Estimators made of others, and how their column lists follow a subset."""

from typing import Any

import numpy as np
from sklearn.base import OneToOneFeatureMixin, clone
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from skunsup._core import tables


def is_composite(estimator: Any) -> bool:
    return bool(_parts(estimator))


def reads_columns(model: Any, X: Any) -> bool:
    """Whether `model` may tell columns apart by name, dtype or position."""
    if tables.is_frame(X):
        return is_composite(model)
    return bool(_column_transformers(model))


def clone_for_subset(estimator: Any, X: Any, columns: np.ndarray) -> Any:
    """A clone in which each ColumnTransformer that sees `X` lists only what `columns` holds."""
    estimator = clone(estimator)
    for transformer in _column_transformers(estimator):
        transformer.transformers = [
            (name, step, _within(listed, X, columns))
            for name, step, listed in transformer.transformers
        ]
    return estimator


def _parts(estimator: Any) -> list:
    """The estimators among the parameters, on their own or in lists of (name, estimator, ...)."""
    parts = []
    for value in estimator.get_params(deep=False).values():
        named = value if isinstance(value, list | tuple) else []
        members = [
            value,
            *(item[1] for item in named if isinstance(item, tuple | list) and item[1:]),
        ]
        parts += [m for m in members if hasattr(m, "fit") and hasattr(m, "get_params")]
    return parts


def _column_transformers(estimator: Any) -> list[ColumnTransformer]:
    """Those that get the estimator's own input columns, at any depth."""
    if isinstance(estimator, ColumnTransformer):
        return [estimator]
    if not isinstance(estimator, Pipeline):
        return [found for part in _parts(estimator) for found in _column_transformers(part)]
    for step in _parts(estimator):
        if (found := _column_transformers(step)) or not _keeps_columns(step):
            return found
    return []


def _keeps_columns(step: Any) -> bool:
    one_to_one = isinstance(step, OneToOneFeatureMixin | FunctionTransformer)
    return one_to_one or (isinstance(step, SimpleImputer) and not step.add_indicator)


def _within(listed: Any, X: Any, columns: np.ndarray) -> Any:
    """What is left of a ColumnTransformer's `listed` columns among `columns` of `X`."""
    if callable(listed):
        return listed
    if isinstance(listed, str | int | np.integer):
        return next(iter(_within([listed], X, columns)), [])
    names = tables.column_names(X) or []
    if isinstance(listed, slice) and str in (type(listed.start), type(listed.stop)):
        start = None if listed.start is None else names.index(listed.start)
        listed = names[start : None if listed.stop is None else names.index(listed.stop) + 1]
    if not isinstance(listed, slice):
        listed = list(listed)
        if all(isinstance(name, str) for name in listed):
            # A name that X never had stays, for the transformer to refuse.
            absent = set(names) - {names[column] for column in columns if names}
            return [name for name in listed if name not in absent]
    new_positions = np.full(X.shape[1], -1)
    new_positions[columns] = np.arange(len(columns))
    return [position for position in new_positions[listed].tolist() if position >= 0]
