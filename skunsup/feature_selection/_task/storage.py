"""Whether the steps give a subset as a sparse or as a dense matrix.

A ColumnTransformer decides that by the density of all its output, so the answer depends on the
subset. It matters: some models refuse sparse input, and some read an absent cell as missing.
"""

from typing import NamedTuple, TypeAlias

import numpy as np

from skunsup.feature_selection._task.blocks import Candidates, totals


class Fixed(NamedTuple):
    """Every subset is stored alike."""

    is_sparse: bool

    def are_sparse(self, subsets: Candidates) -> np.ndarray:
        return np.full(len(subsets), self.is_sparse)


class Branch(NamedTuple):
    """The training output of one part of a ColumnTransformer, counted for each column of X."""

    storage: "Storage"
    n_cells: np.ndarray
    n_nonzero: np.ndarray


class ByDensity(NamedTuple):
    """Sparse if under `threshold` of the cells are stored. A dense branch stores all of its."""

    threshold: float
    branches: list[Branch]

    def are_sparse(self, subsets: Candidates) -> np.ndarray:
        n_cells = np.zeros(len(subsets))
        n_stored = np.zeros(len(subsets))
        for branch in self.branches:
            own_cells = totals(subsets, branch.n_cells)
            own_nonzero = totals(subsets, branch.n_nonzero)
            n_cells += own_cells
            n_stored += np.where(branch.storage.are_sparse(subsets), own_nonzero, own_cells)
        return (n_cells > 0) & (n_stored / np.maximum(n_cells, 1) < self.threshold)


Storage: TypeAlias = Fixed | ByDensity
DENSE = Fixed(is_sparse=False)
SPARSE = Fixed(is_sparse=True)
