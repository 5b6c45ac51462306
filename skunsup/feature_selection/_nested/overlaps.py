"""How far the folds' test sets share rows, and so what one fold's score says of another's."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse


def as_indicators(row_sets: list[np.ndarray], n_rows: int) -> sparse.csr_array:
    """A row for each set, with a one for each member."""
    members = np.concatenate(row_sets)
    bounds = np.cumsum([0, *map(len, row_sets)])
    return sparse.csr_array((np.ones(len(members)), members, bounds), (len(row_sets), n_rows))


class Overlaps:
    """Folds are given as masks. Those of one `block` count as overlapping, whatever their rows."""

    def __init__(self, tests: sparse.csr_array, block_of_fold: np.ndarray) -> None:
        unit_tests = sparse.csr_array(tests / np.sqrt(tests.sum(axis=1))[:, None])
        # How two folds' scores would correlate through the test rows that they share.
        self._correlations = unit_tests @ unit_tests.T
        self._block_of_fold = block_of_fold
        n_blocks = block_of_fold.max() + 1
        blocks = [np.flatnonzero(block_of_fold == block) for block in range(n_blocks)]
        members = as_indicators(blocks, len(block_of_fold))
        self._is_apart_from_block = (members @ self._correlations).toarray() == 0

    @property
    def each_has_one_apart(self) -> bool:
        return bool(self._is_apart_from_block.any(axis=1).all())

    def blocks(self, folds: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Of these folds: those of each block, and those that share no test row with it."""
        for block in np.unique(self._block_of_fold[folds]):
            yield folds & (self._block_of_fold == block), folds & self._is_apart_from_block[block]

    def n_independent(self, folds: np.ndarray) -> float:
        """So many disjoint test sets would give as steady a mean. Repeats add nothing to it."""
        shares = folds / folds.sum()
        return float(1 / (shares @ (self._correlations @ shares)))
