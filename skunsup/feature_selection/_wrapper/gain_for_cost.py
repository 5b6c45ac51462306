"""Ordering a greedy step by what each item gives for its cost.

Under a limit on cost, the best gains can use it all up on one item, and the best gains for the cost
can leave too little for the one item that matters. The better of the two paths is never far from
the best subset if gains diminish (Leskovec and others, 2007), so a search takes both.
"""

import numpy as np

# The empty subset has no score. A column that adds nothing scores about like this share of them.
_USELESS_QUANTILE = 0.25


def with_price_of_place(costs: np.ndarray, max_cost: float, max_size: int) -> np.ndarray:
    """Where the size is a tighter limit than the cost, even a free item uses up a place."""
    budget = min(max_cost, costs.sum())
    n_affordable = np.count_nonzero(np.sort(costs).cumsum() <= budget)
    if not 0 < max_size < n_affordable:
        return costs
    return costs + budget * (1 / max_size - 1 / n_affordable)


def by_gain_for_cost(
    values: np.ndarray, before: float, costs: np.ndarray, adding: bool, chance_gain: float
) -> np.ndarray:
    """The places of `values`, which fall, in the order in which to take them.

    Only what is beyond `chance_gain` counts, or a nearly free column of noise would come first.
    """
    has_score = np.isfinite(values)
    if not has_score.any():
        return np.arange(len(values))
    if not np.isfinite(before):
        before = np.quantile(values[has_score], _USELESS_QUANTILE if adding else 1.0)
    changes = values - before if adding else before - values
    worths = np.maximum(changes - chance_gain, 0)
    with np.errstate(divide="ignore", invalid="ignore"):
        worths_for_cost = np.where(worths > 0, worths / costs, 0.0)
    if adding:
        return np.argsort(-worths_for_cost, kind="stable")
    # Of the items that are not missed, the dearest goes first.
    return np.lexsort([-costs, worths_for_cost, ~has_score])
