"""The rank of any subset of some columns."""

import numpy as np

from skunsup.feature_selection._task.blocks import Blocks
from skunsup.feature_selection.scoring._linalg.compression import compressed
from skunsup.feature_selection.scoring._linalg.span import DEPENDENT, Basis, Span, basis_of

# Gram and Schmidt's method on more columns costs more than their decomposition.
_MAX_NEW_COLUMNS = 100


class Ranks:
    """`columns` have the length one or zero."""

    def __init__(self, columns: np.ndarray) -> None:
        table, _ = compressed(columns, columns[:, :0])
        n_rows, n_columns = table.shape
        self._span = Span(table.T, n_rows)
        self._last_basis = self._basis(np.arange(n_columns if n_columns <= n_rows else 0), False)
        self._are_independent = len(self._last_basis.directions) == n_columns

    def of_masks(self, masks: np.ndarray) -> np.ndarray:
        subsets = Blocks.from_masks(masks)
        if self._are_independent or subsets.widths.max() <= _MAX_NEW_COLUMNS:
            return self.of_step(subsets.columns[:0], True, subsets)
        return np.array([len(self._basis(own, False).directions) for own in subsets])

    def of_step(self, base: np.ndarray, adding: bool, blocks: Blocks) -> np.ndarray:
        """No block may be empty."""
        sign = 1 if adding else -1
        if self._are_independent:
            return len(base) + sign * blocks.widths
        basis = self._last_basis
        has_all_axes = len(basis.directions) + len(basis.null_vectors) == len(basis.columns)
        if not (np.array_equal(base, basis.columns) and (adding or has_all_axes)):
            basis = self._last_basis = self._basis(base, for_removals=not adding)
        change = self._span.change(basis, adding, blocks)
        return len(basis.directions) + sign * change.totals(change.is_found).astype(int)

    def _basis(self, columns: np.ndarray, for_removals: bool) -> Basis:
        return basis_of(self._span.spectrum(columns, 0.0, for_removals), 0.0, DEPENDENT)
