"""The methods that AutoSelector is given: its own by name, and selectors that rank."""

from collections import Counter
from importlib import import_module
from typing import TypeAlias

import narwhals.stable.v1 as nw
import numpy as np
from scipy import stats
from sklearn.utils.metadata_routing import get_routing_for_object

from skunsup._core.aliases import Estimator, Params, Table
from skunsup._core.seeding import seeded
from skunsup.feature_selection._auto.sample import row_weights
from skunsup.feature_selection._task.routing import is_routing_on, takes_weights
from skunsup.feature_selection._wrapper.selector import WrapperSelector
from skunsup.feature_selection.scoring import Task

Method: TypeAlias = str | Estimator

OWN_METHODS = "filter", "elimination", "forward"
# A time limit must be positive, so a selector gets this one when no time is left.
_LEAST_SECONDS = 1e-3


def named_methods(methods: object) -> dict[str, Method]:
    """Checked, with the cheap ones first. A selector is named by its class."""
    if not isinstance(methods, list | tuple) or not methods or not all(map(_is_method, methods)):
        raise ValueError(
            f"methods must be a list with any of {', '.join(map(repr, OWN_METHODS))}, and of "
            f"selectors that have a ranking_ once they are fitted; got {methods!r}."
        )
    given_names = [method for method in methods if isinstance(method, str)]
    named: dict[str, Method] = {name: name for name in OWN_METHODS if name in given_names}
    n_of_class: Counter[str] = Counter()
    for selector in (method for method in methods if not isinstance(method, str)):
        name = type(selector).__name__
        if getattr(selector, "max_cost", None) is not None:
            raise ValueError(
                f"AutoSelector takes only the ranking of {name}, and would not keep its max_cost. "
                "Fit that selector by itself."
            )
        n_of_class[name] += 1
        named[name if n_of_class[name] == 1 else f"{name} {n_of_class[name]}"] = selector
    return named


def is_cheap(method: Method) -> bool:
    return isinstance(method, str) and method != "forward"


def fit_parameters(selector: Estimator, task: Task) -> Params:
    """The groups and the weights, as far as the selector takes them."""
    given = {"groups": task.split_params.get("groups"), "sample_weight": row_weights(task)}
    taken = set(get_routing_for_object(selector).consumes("fit", list(given)))
    if not is_routing_on() and takes_weights(selector.fit):
        taken.add("sample_weight")
    return {name: value for name, value in given.items() if name in taken and value is not None}


def selector_ranks(
    selector: Estimator, X: Table, task: Task, seed: int, max_time: float | None
) -> np.ndarray:
    """For each column, lower being better. `X` is the task's, as the selector should see it."""
    selector = seeded(selector, seed)
    settings = selector.get_params(deep=False)
    if max_time is not None and "max_time" in settings:
        limit = max(max_time, _LEAST_SECONDS)
        if isinstance(selector, WrapperSelector):
            selector._time_cap = limit
        else:
            selector.set_params(max_time=min(limit, settings["max_time"] or limit))
    selector.fit(X, task.y, **fit_parameters(selector, task))
    if hasattr(selector, "ranking_"):
        ranks = np.asarray(selector.ranking_, dtype=float)
    else:
        ranks = -np.asarray(getattr(selector, "scores_", []), dtype=float)
    if ranks.shape != X.shape[1:]:
        raise ValueError(
            f"{type(selector).__name__} in methods gives no ranking_ or scores_ with a number for "
            f"each of the {X.shape[1]} columns."
        )
    # A test gives NaN for a constant column.
    return stats.rankdata(np.where(np.isnan(ranks), np.inf, ranks), "min")


def with_names(X: Table, names: list | None, library: str | None) -> Table:
    """A frame again, if the task has made an array of one. A selector may list columns by name."""
    if names is None or library is None or not isinstance(X, np.ndarray):
        return X
    columns = dict(zip(names, X.T, strict=True))
    return nw.from_dict(columns, backend=import_module(library)).to_native()


def _is_method(method: object) -> bool:
    if isinstance(method, str):
        return method in OWN_METHODS
    return not isinstance(method, type) and hasattr(method, "fit") and hasattr(method, "get_params")
