"""Choosing which of a stochastic search's proposals are worth a real score."""

import math
from collections.abc import Callable

import numpy as np
from scipy import linalg, stats

from skunsup.feature_selection._wrapper.shortlist import AUTO_SIZE
from skunsup.optimize import Batch, EvaluateRows, row_bytes

# The share of a batch that "auto" scores: of the first, which has no surrogate, and of others.
_FIRST_SHARE = 0.2
_LATER_SHARE = 0.05
# Fitting takes the cube of this in time. The latest subsets are those nearest to the next ones.
_MAX_OBSERVATIONS = 400
# The share of the scores' variance that the surrogate takes for noise.
_NOISE = 0.03
# An item counts for its place in the guide's order to this power. A steeper fall did worse.
_DECAY = -0.25


class Surrogate:
    """A Gaussian process over subsets, with Tanimoto's similarity as its kernel.

    It is fitted to the ranks of the scores less their `price`, so a few very bad subsets do not
    rule it. `size` is the shortlist's, and `order` lists the items, the most promising first.
    """

    def __init__(
        self, size: int | str, order: np.ndarray, price: Callable[[Batch], np.ndarray]
    ) -> None:
        self._size = size
        self._price = price
        weights = (np.argsort(order) + 1.0) ** _DECAY
        self._item_weights = weights / weights.mean()
        self._masks = np.empty((0, len(order)), dtype=bool)
        self._values = np.empty(0)
        self._scored: set[bytes] = set()

    def score(self, batch: Batch, evaluate: EvaluateRows) -> np.ndarray:
        """The values of all the rows; NaN for those that are not scored, which then rank last."""
        masks = np.asarray(batch)
        keys = row_bytes(np.packbits(masks, axis=1))
        row_of_new = {key: row for row, key in enumerate(keys) if key not in self._scored}
        new = np.fromiter(row_of_new.values(), int)
        n_listed = self._n_listed(len(masks))
        if len(new) > n_listed:
            new = new[np.argsort(-self._predict(masks[new]), kind="stable")[:n_listed]]
        values = evaluate(new)
        self._scored.update(keys[row] for row in new)
        self._masks = np.concatenate([self._masks, masks[new]])[-_MAX_OBSERVATIONS:]
        self._values = np.append(self._values, values[new])[-_MAX_OBSERVATIONS:]
        return values

    def _n_listed(self, n_proposed: int) -> int:
        if not isinstance(self._size, str):
            return self._size
        share = _LATER_SHARE if self._scored else _FIRST_SHARE
        return max(math.ceil(share * n_proposed), AUTO_SIZE)

    def _predict(self, masks: np.ndarray) -> np.ndarray:
        n_observed = len(self._values)
        if n_observed == 0:
            return np.zeros(len(masks))
        net_values = np.fmax(self._values - self._price(self._masks), -np.inf)
        normal_scores = stats.norm.ppf(stats.rankdata(net_values) / (n_observed + 1))
        gram = self._similarities(self._masks) + _NOISE * np.eye(n_observed)
        return self._similarities(masks) @ linalg.solve(gram, normal_scores, assume_a="pos")

    def _similarities(self, masks: np.ndarray) -> np.ndarray:
        """To the observed subsets: the weight of the items in both, over that in either."""
        used = np.flatnonzero(self._masks.any(axis=0))
        observed = self._masks[:, used] * self._item_weights[used]
        both = masks[:, used] @ observed.T
        either = (masks @ self._item_weights)[:, None] + observed.sum(axis=1) - both
        # As if all shared one more item, since with fixed features a subset may be empty.
        return (both + 1) / (either + 1)
