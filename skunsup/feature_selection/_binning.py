"""A table and its targets as discrete levels, whatever they hold."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from skunsup._core.aliases import Table
from skunsup._core.input.columns import CodedTable, Column, as_matrix, factorize
from skunsup._core.input.discrete import DiscreteFeatures, discrete_mask
from skunsup._core.input.targets import has_classes, read_targets
from skunsup._core.input.weights import as_row_counts, checked_weights
from skunsup._core.params import check_choice
from skunsup._numerics.levels import Coarsening, Levels
from skunsup.feature_selection._significance import are_firm, are_significant, p_values

# With more, even a million rows would leave the cells of a table of three columns too few.
_MAX_LEVELS = 32


class Target(NamedTuple):
    """Each row's position among the distinct values, and whether those are classes."""

    codes: np.ndarray
    has_classes: bool

    @property
    def kind(self) -> str:
        return "classes" if self.has_classes else "quantity"


class BinnedTable:
    """The rows that have a weight, with the levels of their columns and their targets.

    Attributes
    ----------
    table : CodedTable
        Its `is_label` also marks the columns that the user has declared discrete.
    rows : ndarray of shape (n_rows,)
        Their positions in X.
    weights : ndarray of shape (n_rows,) or None
        How many rows each counts for; None if each counts once.
    n_counted : float
        The sum of the weights.
    coarsening : Coarsening
    """

    def __init__(
        self,
        X: Table,
        discrete_features: DiscreteFeatures,
        sample_weight: ArrayLike | None,
        n_bins: int | str = "auto",
    ) -> None:
        self._n_given = X.shape[0]
        counts = as_row_counts(checked_weights(sample_weight, self._n_given))
        self.rows = np.flatnonzero(counts)
        matrix, is_label = as_matrix(X)
        if len(self.rows) < self._n_given:
            matrix = matrix[self.rows]
        self.table = CodedTable(matrix, discrete_mask(discrete_features, X, is_label, auto=False))
        self.weights = None if (counts[self.rows] == 1).all() else counts[self.rows]
        self.n_counted = float(counts.sum())
        self.coarsening = coarsening_for(round(self.n_counted), n_bins)
        self.has_chosen_bins = isinstance(n_bins, str)

    @cached_property
    def levels(self) -> Levels:
        return self.levels_under(self.coarsening)

    def levels_under(self, coarsening: Coarsening) -> Levels:
        return Levels(*self.table, coarsening, self.weights)

    def binned(self, target: Target, n_bins: int | None = None) -> np.ndarray:
        """A class or a bin for each row, numbered from zero with none left out."""
        if target.has_classes:
            return target.codes
        n_bins = n_bins or self.coarsening.n_bins
        column = target.codes[:, None]
        levels = Levels(column, np.array([False]), Coarsening(n_bins, n_bins), self.weights)
        return factorize(levels.codes(0)).codes

    def read_targets(self, y: ArrayLike | None, discrete_target: bool | str) -> list[Target]:
        """One for each column of y."""
        check_choice("discrete_target", discrete_target, ["auto", True, False])
        return [self._target(column, discrete_target) for column in read_targets(y, self._n_given)]

    def _target(self, column: Column, discrete_target: bool | str) -> Target:
        distinct, codes = factorize(column.values[self.rows])
        if column.is_label or discrete_target != "auto":
            return Target(codes, column.is_label or bool(discrete_target))
        if not has_classes(distinct, round(self.n_counted)):
            return Target(codes, False)
        return Target(codes, len(distinct) <= self.coarsening.n_bins or not self._is_ordered(codes))

    def _is_ordered(self, codes: np.ndarray) -> bool:
        """Whether the columns give more evidence about bins of whole numbers than about each one.

        Bins of classes that have no order lose more evidence than their fewer cells win.
        """
        of_classes, of_bins = (
            p_values(self.levels.compare(y), self.n_counted)
            for y in (codes, self.binned(Target(codes, False)))
        )
        return bool(are_firm(of_bins).any()) and _evidence(of_bins) > _evidence(of_classes)


def coarsening_for(n_rows: int, n_bins: int | str = "auto") -> Coarsening:
    """Few enough levels that chance alone gives a column little information."""
    cube_root = max(round(n_rows ** (1 / 3)), 2)
    if not isinstance(n_bins, str):
        return Coarsening(int(n_bins), int(n_bins), cube_root)
    max_levels = min(max(math.isqrt(n_rows), 3), _MAX_LEVELS)
    return Coarsening(max_levels, min(cube_root, _MAX_LEVELS), cube_root)


def _evidence(p_values: np.ndarray) -> tuple[int, float]:
    """The number of significant columns, and then how significant they are."""
    significant = np.maximum(p_values[are_significant(p_values)], np.finfo(float).tiny)
    return len(significant), -np.log(significant).sum()
