"""What columns cost, and the most that a subset of them may."""

import math
from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from skunsup._core.params import check_number, is_integer
from skunsup.feature_selection._columns import ColumnFinder, Groups

FeatureCosts: TypeAlias = ArrayLike | Mapping[str | int | tuple, float] | None

# A sum may pass the limit by this share of it, since 0.1 + 0.2 is just over 0.3.
_ROUNDING = 1e-9
# Sums keep so many digits, so that those which are equal on paper do tie.
_DIGITS = 12
# A scale of ten to a higher power could overflow.
_MAX_DECIMALS = 300
_MAX_NAMES_SHOWN = 10


class Costs(NamedTuple):
    """The cost of each column, and `max_cost`, which is infinite if there is none."""

    of_column: np.ndarray
    max_cost: float


def with_slack(max_cost: float) -> float:
    return max_cost * (1 + _ROUNDING)


def rounded_costs(sums: np.ndarray) -> np.ndarray:
    magnitudes = np.floor(np.log10(np.where(sums > 0, sums, 1.0)))
    scales = 10.0 ** np.clip(_DIGITS - 1 - magnitudes, 0, _MAX_DECIMALS)
    return np.rint(sums * scales) / scales


def read_costs(
    feature_costs: FeatureCosts, max_cost: float | None, finder: ColumnFinder, groups: Groups | None
) -> Costs | None:
    check_number("max_cost", max_cost, 0, or_else=[None])
    if feature_costs is None:
        if max_cost is not None:
            raise ValueError("max_cost needs feature_costs, which say what each column costs.")
        return None
    # A pandas Series has its names in its index.
    if hasattr(feature_costs, "items"):
        pairs = list(feature_costs.items())
        keys = [key for key, _ in pairs]
        is_series = not isinstance(feature_costs, Mapping)
        if is_series and all(map(is_integer, keys)) and keys != list(range(finder.n_features)):
            raise ValueError(
                "The index of feature_costs holds integers, which could be labels or positions. "
                "Pass an array in the order of the columns."
            )
        of_column = _by_key(pairs, finder, groups)
    else:
        given = np.asarray(feature_costs)
        if given.shape != (finder.n_features,):
            raise ValueError(
                f"feature_costs must be a dict, or have a number for each of the "
                f"{finder.n_features} columns; got the shape {given.shape}."
            )
        labels = map(finder.label, range(finder.n_features))
        of_column = np.array(list(map(_checked, labels, given.tolist())))
    return Costs(of_column, math.inf if max_cost is None else float(max_cost))


def _by_key(costs: list[tuple], finder: ColumnFinder, groups: Groups | None) -> np.ndarray:
    """A key is a column, or a group by its name or as a tuple. A group's columns share its cost."""
    named = groups if isinstance(groups, Mapping) else {}
    listed = named.values() if named else ([] if groups is None else groups)
    known = [set(finder.positions("Each group in feature_groups", own)) for own in listed]
    of_column = np.full(finder.n_features, np.nan)
    for key, cost in costs:
        # An earlier step may have dropped that column. A misspelt name is still refused, since
        # the column that it meant then has no cost.
        if key not in named and finder.lacks_name(key):
            continue
        members = named[key] if key in named else (key if isinstance(key, tuple) else [key])
        columns = finder.positions("feature_costs", members)
        if len(columns) != 1 and set(columns) not in known:
            raise ValueError(
                f"feature_costs has one cost for {key!r}, so those columns must be one of the "
                "feature_groups."
            )
        has_cost = ~np.isnan(of_column[columns])
        if has_cost.any():
            label = finder.label(columns[has_cost.argmax()])
            raise ValueError(f"feature_costs gives the column {label} two costs. Leave one out.")
        of_column[columns] = _checked(repr(key), cost) / len(set(columns))
    lacking = np.flatnonzero(np.isnan(of_column))
    if len(lacking):
        shown = ", ".join(map(finder.label, lacking[:_MAX_NAMES_SHOWN]))
        rest = " and more" if len(lacking) > _MAX_NAMES_SHOWN else ""
        raise ValueError(f"feature_costs has no cost for {shown}{rest}. Give a free column 0.")
    return of_column


def _checked(label: str, cost: float) -> float:
    check_number(f"In feature_costs, the cost of {label}", cost, 0, np.finfo(float).max)
    return float(cost)
