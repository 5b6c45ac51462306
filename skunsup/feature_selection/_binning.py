"""A table and a target as discrete levels, whatever they hold."""

import math
from typing import Any, NamedTuple

import numpy as np

from skunsup._core.input.columns import CodedTable, as_matrix, factorize
from skunsup._core.input.discrete import discrete_mask
from skunsup._core.input.targets import has_classes, read_target
from skunsup._core.params import check_choice
from skunsup._numerics.levels import Coarsening, Levels


class Target(NamedTuple):
    """Each row's position among the distinct values, and whether those are classes."""

    codes: np.ndarray
    has_classes: bool

    def binned(self, coarsening: Coarsening) -> np.ndarray:
        if self.has_classes:
            return self.codes
        return Levels(self.codes[:, None], np.array([False]), coarsening).codes(0)


def read_table(X: Any, discrete_features: Any) -> CodedTable:
    """Its `is_label` also marks the columns that the user has declared discrete."""
    matrix, is_label = as_matrix(X)
    return CodedTable(matrix, discrete_mask(discrete_features, X, is_label, auto=False))


def checked_target(y: Any, n_rows: int, discrete_target: Any) -> Target:
    check_choice("discrete_target", discrete_target, ["auto", True, False])
    column = read_target(y, n_rows)
    distinct, codes = factorize(column.values)
    if discrete_target == "auto":
        discrete_target = has_classes(distinct, n_rows)
    return Target(codes, column.is_label or bool(discrete_target))


def coarsening_for(n_rows: int, n_bins: int | str = "auto") -> Coarsening:
    """Few enough levels that chance alone gives a column little information."""
    cube_root = max(round(n_rows ** (1 / 3)), 2)
    if not isinstance(n_bins, str):
        return Coarsening(int(n_bins), int(n_bins), cube_root)
    return Coarsening(min(max(math.isqrt(n_rows), 3), 32), min(cube_root, 32), cube_root)
