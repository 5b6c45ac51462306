"""Parameters that list columns, such as a ColumnTransformer's, and how they follow a subset."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np
from sklearn.base import OneToOneFeatureMixin, clone
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from skunsup._core.aliases import Estimator, Frame, Table
from skunsup._core.input import tables
from skunsup.feature_selection._task.composites import parts_of

# Columns as scikit-learn lets users list them: names, positions, a mask, a slice, a selector.
Listed: TypeAlias = Iterable | slice | str | int | Callable


class _Subset(NamedTuple):
    """A subset as the owner of a list sees it."""

    # The position in X of each name.
    names: dict[str, int]
    # The position in the subset of each column of X, or -1.
    positions: np.ndarray
    # Whether the owner gets the columns in the order of X.
    sees_input: bool

    def lacks(self, name: str) -> bool:
        """A name that X never had is not lacking: it is for the estimator to refuse."""
        # A ColumnTransformer puts the name of its step in front.
        own = name if name in self.names else name.partition("__")[2]
        return own in self.names and self.positions[self.names[own]] < 0

    def places(self, listed: list | slice) -> np.ndarray:
        if not self.sees_input:
            raise ValueError(
                "The estimator lists columns by position behind a step that moves "
                "them, so each subset would shift them. List them by name, with "
                "set_output(transform='pandas'), or select them by dtype."
            )
        return self.positions[listed]


def lists_columns(estimator: Estimator) -> bool:
    return any(True for _ in _lists(estimator, sees_input=True))


def clone_for_subset(estimator: Estimator, X: Table, columns: np.ndarray) -> Estimator:
    """A clone whose parameters list only what `columns` of `X` hold."""
    estimator = clone(estimator)
    positions = np.full(X.shape[1], -1)
    positions[columns] = np.arange(len(columns))
    names = {name: at for at, name in enumerate(tables.column_names(X) or [])}
    for owner, name, sees_input in _lists(estimator, sees_input=True):
        subset = _Subset(names, positions, sees_input)
        setattr(owner, name, _REWRITERS[name](getattr(owner, name), subset))
    return estimator


def _lists(estimator: Estimator, sees_input: bool) -> Iterator[tuple[Estimator, str, bool]]:
    """Each listing parameter, with its owner and whether that gets the columns in X's order."""
    splits_columns = isinstance(estimator, ColumnTransformer)
    for name, value in estimator.get_params(deep=False).items():
        is_known = name in _REWRITERS and (name != "transformers" or splits_columns)
        if is_known and isinstance(value, list | tuple | dict | np.ndarray):
            yield estimator, name, sees_input
    for part in parts_of(estimator):
        yield from _lists(part, sees_input and not splits_columns)
        if isinstance(estimator, Pipeline) and not _keeps_columns(part):
            if hasattr(part, "n_components"):
                return  # Later positions are those of components, whatever the subset.
            sees_input = False


def _keeps_columns(step: Estimator) -> bool:
    if isinstance(step, Pipeline):
        return all(map(_keeps_columns, parts_of(step)))
    # An imputer's indicators come last, and move nothing.
    is_imputer = isinstance(step, SimpleImputer | KNNImputer) or hasattr(step, "imputation_order")
    return is_imputer or isinstance(step, OneToOneFeatureMixin | FunctionTransformer)


def _members(listed: Listed, subset: _Subset) -> Listed:
    """What is left of names, positions, a mask or a slice."""
    if isinstance(listed, make_column_selector):
        return partial(_positions_of, listed)
    if callable(listed) or (isinstance(listed, slice) and listed == slice(None)):
        return listed
    if isinstance(listed, str | int | np.integer):
        remaining = _remaining([listed], subset)
        return remaining[0] if remaining else []
    if isinstance(listed, slice) and str in (type(listed.start), type(listed.stop)):
        names = list(subset.names)
        start = None if listed.start is None else names.index(listed.start)
        stop = None if listed.stop is None else names.index(listed.stop) + 1
        listed = names[start:stop]
    return _remaining(listed if isinstance(listed, slice) else list(listed), subset)


def _remaining(listed: list | slice, subset: _Subset) -> list:
    if isinstance(listed, list) and all(isinstance(name, str) for name in listed):
        return [name for name in listed if not subset.lacks(name)]
    return [place for place in subset.places(listed).tolist() if place >= 0]


def _positions_of(select: Callable, frame: Frame) -> list[int]:
    """A selector gives names, and those that are integers would be read as positions."""
    return frame.columns.get_indexer(select(frame)).tolist()


def _per_column(values: list | tuple | dict | np.ndarray, subset: _Subset) -> Iterable | None:
    if isinstance(values, dict):
        return {name: value for name, value in values.items() if not subset.lacks(name)} or None
    kept = np.asarray(values)[subset.places(slice(None)) >= 0]
    return kept if isinstance(values, np.ndarray) else type(values)(kept.tolist())


def _steps(steps: list, subset: _Subset) -> list:
    return [(name, step, _members(listed, subset)) for name, step, listed in steps]


def _optional_members(listed: Listed, subset: _Subset) -> Listed | None:
    return _members(listed, subset) or None


def _groups(groups: list, subset: _Subset) -> list | None:
    remaining = [_members(group, subset) for group in groups]
    return [group for group in remaining if group] or None


# scikit-learn's parameters, and their namesakes in the boosting libraries.
_REWRITERS: dict[str, Callable] = {
    "transformers": _steps,
    "categorical_features": _optional_members,
    "cat_features": _optional_members,
    "interaction_cst": _groups,
    "monotonic_cst": _per_column,
    "monotone_constraints": _per_column,
    "min_categories": _per_column,
}
