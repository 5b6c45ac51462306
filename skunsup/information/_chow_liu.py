"""A distribution over discrete columns in which each depends on one other."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from skunsup._core.execution.memory import require_memory
from skunsup._core.input import tables
from skunsup._core.params import Seed, as_generator, check_integer, check_number
from skunsup._numerics.dependency_tree import maximum_spanning_tree, pairwise_information
from skunsup._numerics.levels import Coarsening, Levels
from skunsup.information._symbols import SymbolTransformer

# The matrix of information is held twice in float64 while it is put together.
_BYTES_PER_PAIR = 16


class ChowLiuTree(SymbolTransformer):
    """Fit the most likely tree of dependencies among discrete columns.

    Each distinct value is a symbol, and so is a missing one. Bin continuous columns first.

    Parameters
    ----------
    alpha : float, default=1.0
        Smoothing: each value of a parent is credited with this many more rows, in which the
        child follows its own frequencies. A symbol that `fit` did not see counts as
        ``alpha / n_symbols`` rows. 0 gives the maximum likelihood.
    random_state : int, Generator or None, default=None
        For `sample`.

    Attributes
    ----------
    categories_ : list of ndarray
        The symbols of each column.
    parents_ : ndarray of shape (n_features,)
        Each column's parent. The first column is the root, and has -1.
    order_ : ndarray of shape (n_features,)
        The columns, each after its parent.
    edge_information_ : ndarray of shape (n_features,)
        The bits that each column shares with its parent.
    counts_ : list of sparse arrays
        How often each symbol of the parent (rows) met each of the column's own.

    Examples
    --------
    >>> from skunsup.information import ChowLiuTree
    >>> X = [["a", 0, "x"], ["a", 1, "x"], ["b", 0, "y"], ["b", 1, "y"]]
    >>> tree = ChowLiuTree(alpha=0).fit(X)
    >>> tree.edge_information_
    array([0., 0., 1.])
    >>> tree.score_samples([["a", 1, "x"], ["a", 1, "y"]]).round(2)
    array([-1.39,  -inf])
    """

    def __init__(self, *, alpha: float = 1.0, random_state: Seed = None) -> None:
        self.alpha = alpha
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the spanning tree with the most mutual information, and count along its edges."""
        check_number("alpha", self.alpha, 0)
        X = tables.as_table(X)
        width = X.shape[1]
        purpose = f"The information between {width:,} columns"
        require_memory(_BYTES_PER_PAIR * width**2, purpose, "Select columns first.")
        codes = self._learn_symbols(X)
        information = _information_matrix(codes)
        self.order_, self.parents_ = maximum_spanning_tree(information)
        edges = information[np.arange(len(codes)), self.parents_]
        self.edge_information_ = np.where(self.parents_ < 0, 0.0, edges / np.log(2))
        self.counts_ = [
            sparse.csr_array((np.ones(len(own)), (self._parent_codes(codes, column), own)))
            for column, own in enumerate(codes)
        ]
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Give the natural log of each value's probability, given its parent's value."""
        codes = self._codes(X)
        logs = np.empty(codes.shape)
        for column, (own, counts) in enumerate(zip(codes, self.counts_, strict=True)):
            parent = self._parent_codes(codes, column)
            totals = np.append(counts.sum(axis=0), self.alpha / counts.shape[1])
            alone = totals[own] / totals[:-1].sum()
            together = np.where(own < 0, 0.0, np.ravel(counts[parent, own]))
            smoothed = (together + self.alpha * alone) / (counts.sum(axis=1)[parent] + self.alpha)
            with np.errstate(divide="ignore"):
                is_alone = (parent < 0) | (self.parents_[column] < 0)
                logs[column] = np.log(np.where(is_alone, alone, smoothed))
        return logs.T

    def score_samples(self, X: Any) -> np.ndarray:
        """Give the natural log of each row's probability."""
        return np.asarray(self.transform(X)).sum(axis=1)

    def score(self, X: Any, y: Any = None) -> float:
        """Give the mean log-probability of the rows."""
        return float(self.score_samples(X).mean())

    def sample(self, n_samples: int = 1) -> np.ndarray:
        """Draw rows, as an array of shape (n_samples, n_features)."""
        check_is_fitted(self)
        check_integer("n_samples", n_samples, 1)
        rng, codes = as_generator(self.random_state), np.zeros((len(self.order_), n_samples), int)
        for column in self.order_:
            counts, parent = self.counts_[column], self._parent_codes(codes, column)
            # Pick one of the training rows that share the parent's value, or else any row.
            ends, sizes = counts.data.cumsum(), counts.sum(axis=1)
            places = rng.random(n_samples) * (sizes[parent] + self.alpha)
            own = (sizes.cumsum() - sizes)[parent] + places
            places = np.where(places < sizes[parent], own, rng.random(n_samples) * ends[-1])
            codes[column] = counts.indices[np.searchsorted(ends, places, side="right")]
        return self._symbols(codes)

    def _parent_codes(self, codes: np.ndarray, column: int) -> np.ndarray:
        parent = self.parents_[column]
        return codes[parent] if parent >= 0 else np.zeros(codes.shape[1], dtype=int)


def _information_matrix(codes: np.ndarray) -> np.ndarray:
    n_symbols, n = codes.max(axis=1) + 1, len(codes)
    if n_symbols.sum() <= min(8 * n, 4_000):
        return pairwise_information(codes.T, n_symbols)
    levels = Levels(codes.T, np.ones(n, dtype=bool), Coarsening())
    return np.array([levels.information(column) for column in codes])
