"""Recursive elimination (Guyon and others 2002) by the weights of a ridge regression.

The ridge is our own, so the user's model needs no weights, and is never fitted for this.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy import linalg

from skunsup.feature_selection._auto.sample import Sample

# For each row, with standardized columns. So strong a penalty shares the weight evenly among
# columns that are alike. Choosing it by generalized cross-validation ranked worse.
_PENALTY = 0.1
# The share of the items that a round removes. While there are more columns than rows, rounds are
# dear and nearly all the items are far from the top.
_SHARE_REMOVED = 0.2
_SHARE_REMOVED_IF_WIDE = 0.4
# Only the commonest labels of a column get an indicator, and only those that have a few rows.
_MAX_INDICATORS = 32
_MIN_ROWS_OF_LABEL = 3
# The indicators may take 64 MB. A table with very many columns of labels gets fewer for each.
_MAX_INDICATOR_CELLS = 2**23
# A column whose spread is less than this share of its size differs by rounding only.
_ROUNDING = 1e-13


class _Design(NamedTuple):
    """Standardized numbers and indicators, one in each row, with the sample's column of each."""

    values: np.ndarray
    sources: np.ndarray

    @classmethod
    def of(cls, sample: Sample) -> Self:
        is_gap = np.isnan(sample.values)
        numeric = np.flatnonzero(~sample.is_label)
        with_gaps = np.flatnonzero(is_gap.any(axis=1))
        blocks = [sample.values[numeric], is_gap[with_gaps]]
        sources = [numeric, with_gaps]
        n_cells = max(int(sample.is_label.sum()), 1) * len(sample.weights)
        n_indicators = min(_MAX_INDICATOR_CELLS // n_cells, _MAX_INDICATORS)
        for column in np.flatnonzero(sample.is_label):
            blocks.append(_indicators(sample.values[column], n_indicators))
            sources.append(np.full(len(blocks[-1]), column))
        values = np.concatenate(blocks, dtype=float)
        return cls(_standardized(values, sample.weights), np.concatenate(sources))


def elimination_ranks(sample: Sample, item_of_column: np.ndarray, n_items: int) -> np.ndarray:
    """For each item, how many outlast it. One that the sample lacks has `n_items`."""
    design = _Design.of(sample)
    # Fixed columns take part in every round, as one more item that is never removed.
    owners = item_of_column[sample.columns[design.sources]] % (n_items + 1)
    widths = np.bincount(owners, minlength=n_items + 1)
    ridge = _Ridge(design.values, sample)
    ranks = np.full(n_items, n_items)
    left = np.flatnonzero(widths[:n_items])
    while len(left):
        members = np.flatnonzero(np.isin(owners, np.append(left, n_items)))
        squares = np.bincount(owners[members], ridge.squared_weights(members), n_items + 1)
        # Chance gives a wide item more, which the root of its width about makes up for.
        importances = squares[left] / np.sqrt(widths[left])
        left = left[np.argsort(-importances, kind="stable")]
        ranks[left] = np.arange(len(left))
        share = _SHARE_REMOVED_IF_WIDE if len(members) > len(sample.weights) else _SHARE_REMOVED
        left = left[: int((1 - share) * len(left))]
    return ranks


class _Ridge:
    """Fits on ever fewer rows of a design."""

    def __init__(self, design: np.ndarray, sample: Sample) -> None:
        centred = sample.targets - np.average(sample.targets, axis=0, weights=sample.weights)
        self._design = design
        self._targets = centred * np.sqrt(sample.weights)[:, None]
        self._moments = design @ self._targets
        self._gram = np.empty((0, 0))
        self._in_gram = np.empty(0, dtype=int)

    def squared_weights(self, members: np.ndarray) -> np.ndarray:
        """Added up over the targets."""
        if len(members) > len(self._targets):
            rows = self._design[members]
            weights = rows @ self._solve(rows.T @ rows, self._targets)
        else:
            weights = self._solve(self._gram_of(members), self._moments[members])
        return (weights**2).sum(axis=1)

    def _gram_of(self, members: np.ndarray) -> np.ndarray:
        if len(self._in_gram) == 0:
            rows = self._design[members]
            self._gram = rows @ rows.T
            self._in_gram = members
        places = np.searchsorted(self._in_gram, members)
        return self._gram[np.ix_(places, places)]

    def _solve(self, products: np.ndarray, right_side: np.ndarray) -> np.ndarray:
        products[np.diag_indices_from(products)] += _PENALTY * len(self._targets)
        factor = linalg.cho_factor(products, overwrite_a=True, check_finite=False)
        return linalg.cho_solve(factor, right_side, check_finite=False)


def _indicators(codes: np.ndarray, n_indicators: int) -> np.ndarray:
    labels, counts = np.unique(codes[~np.isnan(codes)], return_counts=True)
    commonest = np.argsort(-counts, kind="stable")[:n_indicators]
    return labels[commonest[counts[commonest] >= _MIN_ROWS_OF_LABEL], None] == codes


def _standardized(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """In place, with a gap at the mean, and times the roots of the weights."""
    is_gap = np.isnan(values)
    values[is_gap] = 0
    known_weights = ~is_gap @ weights
    means = values @ weights / np.where(known_weights > 0, known_weights, 1)
    values -= means[:, None]
    values[is_gap] = 0
    values *= np.sqrt(weights)
    spreads = np.linalg.norm(values, axis=1) / np.sqrt(len(weights))
    values /= np.where(spreads > _ROUNDING * np.abs(means), spreads, np.inf)[:, None]
    return values
