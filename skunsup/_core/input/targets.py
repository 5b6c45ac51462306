"""Reading y and groups, and deciding whether y holds classes.

That question has three answers, because it is asked for three purposes.

- `require_classes`: the caller has said that y holds classes, so only values that cannot be
  classes are refused, however many there are.
- `has_classes`: a filter must choose between counting y's values and binning them. Its tables
  of counts need many rows in each cell, so it allows up to ``2 * sqrt(n_rows)`` classes. The
  filter still bins those if their order tells.
- `can_stratify`: a subsample needs only a few rows of each class to keep its share, so it
  allows up to ``n_rows / 4`` classes.

The last two are guesses, and differ in the limit that they give `_look_like_classes`.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from skunsup._core.aliases import Estimator
from skunsup._core.input.columns import Column, columns_of, factorize, is_missing
from skunsup._core.input.validation import (
    check_classification_targets,
    refuse_lazy,
    refuse_masked,
    type_of_target,
)

# With fewer rows for each value, whole numbers are taken for a regression target.
_MIN_ROWS_PER_STRATUM = 4
_INCOMPLETE_TARGET = "Input y contains NaN or infinity. Drop those rows first."


def required_target(estimator: Estimator | None, y: ArrayLike | None) -> ArrayLike:
    """Refuse a y that is masked or lazy; or None, in the name of `estimator` if there is one."""
    if y is None:
        name = "This" if estimator is None else type(estimator).__name__
        raise ValueError(f"{name} requires y to be passed, but the target y is None.")
    refuse_lazy(y, "y")
    refuse_masked(y, "y")
    return y


def read_target(y: ArrayLike | None, n_rows: int) -> Column:
    """Read y as one column of `n_rows` values, none of them missing or infinite."""
    columns = read_targets(y, n_rows)
    if len(columns) != 1:
        raise ValueError(f"y must be one column of {n_rows} values; got {len(columns)} columns.")
    return columns[0]


def read_targets(y: ArrayLike | None, n_rows: int) -> list[Column]:
    """Read y as columns of `n_rows` values, none of them missing or infinite."""
    y = required_target(None, y)
    columns = columns_of(y, "y")
    if not columns or len(columns[0].values) != n_rows:
        raise ValueError(f"y must have {n_rows} values in a column; got the shape {np.shape(y)}.")
    for target in columns:
        _refuse_missing(target, _INCOMPLETE_TARGET)
        if target.values.dtype.kind == "f" and np.isinf(target.values).any():
            raise ValueError(_INCOMPLETE_TARGET)
    return columns


def read_groups(groups: ArrayLike) -> np.ndarray:
    """Number the groups from zero, in sorted order, and give the number of each row's group."""
    column = columns_of(groups, "groups")[0]
    _refuse_missing(column, "groups has missing values. Give every row a group.")
    return factorize(column.values).codes


def refuse_missing_labels(y: np.ndarray) -> None:
    """Refuse None, NaN or pandas.NA among objects, which scikit-learn would try to sort."""
    if y.dtype == object:
        _refuse_missing(columns_of(y, "y")[0], _INCOMPLETE_TARGET)


def require_classes(y: np.ndarray, *, trust_dtype: bool = False) -> None:
    """Refuse a y that scikit-learn's classifiers would refuse, such as one with fractions.

    scikit-learn also warns if most rows have a class to themselves. With `trust_dtype`,
    booleans, integers and text pass unexamined, and so without that warning.
    """
    if not (trust_dtype and y.dtype.kind in "biuU"):
        check_classification_targets(y)


def has_classes(distinct: np.ndarray, n_rows: int) -> bool:
    """Guess whether the `distinct` values of a numeric target are classes, for a filter."""
    return _look_like_classes(distinct, max_classes=math.isqrt(4 * n_rows))


def can_stratify(y: np.ndarray) -> bool:
    """Guess whether y is one column of classes, whose shares a subsample should keep."""
    if y.ndim != 1:
        return False
    distinct = factorize(y).distinct
    if not _look_like_classes(distinct, max_classes=len(y) // _MIN_ROWS_PER_STRATUM):
        return False
    # This leaves out objects other than text, which no classifier of scikit-learn takes.
    return type_of_target(y) in ("binary", "multiclass")


def _look_like_classes(distinct: np.ndarray, max_classes: int) -> bool:
    """Whether the distinct values are few, and none of them is a fraction."""
    if len(distinct) > max_classes:
        return False
    return distinct.dtype.kind != "f" or not (distinct % 1).any()


def _refuse_missing(column: Column, message: str) -> None:
    if is_missing(column.values).any():
        raise ValueError(message)
