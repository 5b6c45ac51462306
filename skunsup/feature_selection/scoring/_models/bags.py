"""The weights of the rows in each tree of a forest, as scikit-learn's forests draw them."""

from numbers import Integral

import numpy as np

from skunsup._core.aliases import Estimator
from skunsup._core.versions import forest_draws_by_weight
from skunsup.feature_selection.scoring._models.parameters import row_weights
from skunsup.feature_selection.scoring._on_demand import FoldColumns


class Bags:
    """A single tree is a forest of one, without the bootstrap."""

    def __init__(self, model: Estimator, fold: FoldColumns) -> None:
        is_forest = hasattr(model, "bootstrap")
        class_weight = getattr(model, "class_weight", None)
        self._y = fold.y
        self._is_bootstrap = is_forest and model.bootstrap
        self._balances_bags = self._is_bootstrap and class_weight == "balanced_subsample"
        draws_by_weight = is_forest and forest_draws_by_weight()
        weights = row_weights(
            fold, None if self._balances_bags else class_weight, balances_weights=draws_by_weight
        )
        self._weights = np.ones(len(fold.y)) if weights is None else weights
        self._odds = None
        self._n_draws = 0
        if self._is_bootstrap:
            total = self._weights.sum() if draws_by_weight else None
            self._n_draws = _n_draws(model.max_samples, len(fold.y), total)
            if draws_by_weight and weights is not None:
                self._odds = weights / total
                self._weights = np.ones(len(fold.y))

    def draw(self, seeds: np.ndarray) -> np.ndarray:
        """A row of weights for each of the trees with these seeds."""
        if not self._is_bootstrap:
            return np.tile(self._weights, (len(seeds), 1))
        rng = np.random.default_rng(seeds)
        return np.array([self._bootstrap(rng) * self._weights for _ in seeds])

    def _bootstrap(self, rng: np.random.Generator) -> np.ndarray:
        n_rows = len(self._y)
        if self._odds is None:
            counts = np.bincount(rng.integers(n_rows, size=self._n_draws), minlength=n_rows)
        else:
            counts = rng.multinomial(self._n_draws, self._odds)
        if not self._balances_bags:
            return counts
        class_counts = np.bincount(self._y, counts)
        mean_count = self._n_draws / np.count_nonzero(class_counts)
        return counts * (mean_count / np.maximum(class_counts, 1))[self._y]


def _n_draws(max_samples: float | None, n_rows: int, total_weight: float | None) -> int:
    """A share is one of `total_weight` in the releases that draw by weight."""
    if max_samples is None:
        return n_rows
    if isinstance(max_samples, Integral):
        return int(max_samples)
    if total_weight is None:
        return max(round(max_samples * n_rows), 1)
    return max(int(max_samples * total_weight), 1)
