"""The held-out scores of every method and size."""

from typing import NamedTuple, Self

import numpy as np

from skunsup.feature_selection.scoring import Scores

ALL_COLUMNS = "all"


class Paths(NamedTuple):
    """A row for each candidate. The last is that of all the columns, at which every path ends.

    Attributes
    ----------
    methods : ndarray of shape (n_candidates,)
    sizes : ndarray of shape (n_candidates,)
    by_fold : ndarray of shape (n_candidates, n_folds)
        NaN where a fit has failed.
    """

    methods: np.ndarray
    sizes: np.ndarray
    by_fold: np.ndarray

    @classmethod
    def of_all_columns(cls, n_all: int, by_fold: np.ndarray) -> Self:
        return cls(np.array([ALL_COLUMNS]), np.array([n_all]), by_fold[None].astype(float))

    @property
    def means(self) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            return self.by_fold.mean(axis=1)

    @property
    def baseline_score(self) -> float:
        return float(self.means[-1])

    def extended(self, method: str, sizes: np.ndarray, by_fold: np.ndarray) -> "Paths":
        """With more rows. Those of a method stay together, by rising size."""
        methods = np.concatenate([self.methods[:-1], np.full(len(sizes), method), [ALL_COLUMNS]])
        sizes = np.concatenate([self.sizes[:-1], sizes, self.sizes[-1:]])
        by_fold = np.concatenate([self.by_fold[:-1], by_fold, self.by_fold[-1:]])
        _, first_rows, codes = np.unique(methods, return_index=True, return_inverse=True)
        order = np.lexsort((sizes, first_rows[codes]))
        return Paths(methods[order], sizes[order], by_fold[order])

    def gains_beyond(self, size: int) -> bool:
        """Whether a larger subset beats those up to `size` by more than a standard error."""
        rows = np.flatnonzero(np.isfinite(self.means[:-1]))
        small = rows[self.sizes[rows] <= size]
        large = rows[self.sizes[rows] > size]
        if len(small) == 0 or len(large) == 0:
            return False
        best_small = small[self.means[small].argmax()]
        best_large = large[self.means[large].argmax()]
        gain = Scores.from_folds(self.by_fold[[best_large]] - self.by_fold[[best_small]])
        return bool(gain.values[0] > gain.standard_errors[0])

    def table(self) -> dict[str, np.ndarray]:
        """The columns of a ``cv_results_``."""
        with np.errstate(invalid="ignore"):
            spreads = self.by_fold.std(axis=1)
        columns = {
            "method": self.methods,
            "n_features": self.sizes,
            "mean_test_score": self.means,
            "std_test_score": spreads,
        }
        return columns | {f"split{k}_test_score": fold for k, fold in enumerate(self.by_fold.T)}
