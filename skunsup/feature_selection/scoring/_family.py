"""What a fast scorer needs from a family of models."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from functools import cache
from numbers import Real
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np

# From the positions to flip, to the response of each subset.
Predictor: TypeAlias = Callable[[np.ndarray], np.ndarray]
Rule: TypeAlias = Callable[[Any], bool]


class Unsupported(Exception):
    """The reason why a task, or one fold of it, is left to the refit engine."""


class Rows(NamedTuple):
    """One fold as finite float64 arrays, which the family may overwrite.

    For a classifier, `y` holds positions in `classes`, the classes that occur in training;
    `codes` gives the position of each of those among all classes. Otherwise `y` has a
    column for each target.
    """

    train: np.ndarray
    test: np.ndarray
    y: np.ndarray
    weights: np.ndarray | None
    classes: np.ndarray
    codes: np.ndarray


class Family(ABC):
    """One fold's statistics, from which follow the predictions of a model on any subset.

    Predictions are the array for `response` that the metrics module describes. A subset whose
    first cell is NaN is refitted instead, which is how a family declines a hard case.
    """

    # For each exact class served, a rule for each parameter that it may have.
    serves: ClassVar[dict[type, dict[str, Rule]]]
    takes_weights: ClassVar[bool] = True
    # The response is computed for about this many cells at a time.
    cells_per_call: ClassVar[int] = 2**17

    @abstractmethod
    def __init__(self, model: Any, load: Callable[[], Rows], response: str) -> None: ...

    @classmethod
    def check(cls, model: Any) -> None:
        """Raise Unsupported unless every parameter of `model` is understood."""
        rules, defaults = cls.serves[type(model)], _defaults(type(model))  # type: ignore[arg-type]
        for name, default in defaults.items():
            value = getattr(model, name)
            if value is not default and not (name in rules and rules[name](value)):
                is_default = type(value) is type(default) and value == default
                if not is_default:
                    raise Unsupported(f"{type(model).__name__} has {name}={value!r}")

    @staticmethod
    @abstractmethod
    def cost(n_train: int, n_test: int, width: int, size: float, is_flip: bool) -> float:
        """Roughly how many nanoseconds a subset of `size` columns takes on one fold."""

    @abstractmethod
    def predict(self, masks: np.ndarray) -> np.ndarray:
        """Give the response for arbitrary subsets."""

    def flips(self, base: np.ndarray, adding: bool, n_flips: int) -> Predictor | None:
        """Prepare to add a column to the columns `base`, or remove one; None if that is no help."""
        return None


@cache
def _defaults(model_class: type) -> dict[str, Any]:
    return {name: p.default for name, p in inspect.signature(model_class).parameters.items()}


def among(*choices: Collection | str | int | None) -> Rule:
    return lambda value: (value is None or np.isscalar(value)) and value in choices


def is_flag(value: Any) -> bool:
    return isinstance(value, bool | np.bool_)


def is_non_negative(value: Any) -> bool:
    return isinstance(value, Real) and 0 <= float(value) < np.inf


def is_count(value: Any) -> bool:
    return isinstance(value, int | np.integer) and bool(value >= 1)


def is_any(value: Any) -> bool:
    return True


def is_class_weight(value: Any) -> bool:
    if isinstance(value, dict):
        return all(map(is_non_negative, value.values()))
    return among("balanced")(value)


def is_distribution(value: Any) -> bool:
    shares = np.asarray(value)
    is_numeric = shares.ndim == 1 and shares.dtype.kind == "f"
    return is_numeric and bool((shares > 0).all() and abs(shares.sum() - 1) < 1e-9)


def row_weights(rows: Rows, class_weight: Any, *, balances_weights: bool) -> np.ndarray | None:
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


def checked_priors(priors: Any, totals: np.ndarray) -> np.ndarray:
    """The given priors, or the shares of the classes' `totals`."""
    if priors is not None and len(priors) != len(totals):
        raise Unsupported("there are not as many priors as classes")
    return totals / totals.sum() if priors is None else np.array(priors, dtype=float)
