"""Rules for the parameters that families understand, and what some of those parameters mean."""

from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from skunsup.feature_selection.scoring._family import Rows, Rule, Unsupported
from skunsup.feature_selection.scoring._on_demand import FoldColumns

# Priors may miss a sum of one by rounding only.
_ROUNDING = 1e-9


def among(*choices: str | float | None) -> Rule:
    return lambda value: (value is None or np.isscalar(value)) and value in choices


def at_least(low: float) -> Rule:
    return lambda value: isinstance(value, Real) and low <= float(value) < np.inf


def within(low: float, high: float) -> Rule:
    """The ends do not count."""
    return lambda value: isinstance(value, Real) and low < float(value) < high


def or_none(rule: Rule) -> Rule:
    return lambda value: value is None or rule(value)


def is_share(value: object) -> bool:
    return isinstance(value, Real) and 0 <= float(value) <= 1


def is_non_negative(value: object) -> bool:
    return at_least(0)(value)


def is_positive(value: object) -> bool:
    """Infinity counts."""
    return isinstance(value, Real) and float(value) > 0


def is_flag(value: object) -> bool:
    return isinstance(value, bool | np.bool_)


def is_count(value: object, least: int = 1) -> bool:
    return isinstance(value, int | np.integer) and bool(value >= least)


def is_any(value: object) -> bool:
    return True


def is_class_weight(value: object) -> bool:
    if isinstance(value, dict):
        return all(map(is_non_negative, value.values()))
    return among("balanced")(value)


def is_distribution(value: object) -> bool:
    shares = np.asarray(value)
    is_numeric = shares.ndim == 1 and shares.dtype.kind == "f"
    return is_numeric and bool((shares > 0).all() and abs(shares.sum() - 1) < _ROUNDING)


def row_weights(
    rows: Rows | FoldColumns, class_weight: dict | str | None, *, balances_weights: bool
) -> np.ndarray | None:
    """Sample weights times class weights; "balanced" evens out rows, or else their weights."""
    if class_weight is None:
        return rows.weights
    if isinstance(class_weight, dict):
        labels = rows.classes.tolist()
        if class_weight.keys() - set(labels) and set(labels) - class_weight.keys():
            raise Unsupported("class_weight names other classes than y has")
        factors = np.array([class_weight.get(label, 1.0) for label in labels], dtype=float)
    else:
        totals = np.bincount(rows.y, rows.weights if balances_weights else None)
        factors = totals.mean() / totals
    return factors[rows.y] * (1 if rows.weights is None else rows.weights)


def weights_of_every_class(
    rows: Rows, class_weight: dict | str | None, *, balances_weights: bool
) -> np.ndarray:
    """As `row_weights`, with ones in place of None. Raises Unsupported if a class has no weight."""
    weights = row_weights(rows, class_weight, balances_weights=balances_weights)
    weights = np.ones(len(rows.y)) if weights is None else weights
    if not np.bincount(rows.y, weights).all():
        raise Unsupported("a class has no weight")
    return weights


def class_indicators(rows: Rows) -> np.ndarray:
    """By training row and class, whether the row is of it. Of two classes, only the second."""
    n_classes = len(rows.classes)
    return rows.y[:, None] == np.arange(0 if n_classes > 2 else 1, n_classes)


def checked_priors(priors: ArrayLike | None, totals: np.ndarray) -> np.ndarray:
    """The given priors, or the shares of the classes' `totals`."""
    if priors is None:
        return totals / totals.sum()
    if np.shape(priors) != totals.shape:
        raise Unsupported("there are not as many priors as classes")
    return np.array(priors, dtype=float)
