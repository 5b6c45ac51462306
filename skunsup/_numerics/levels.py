"""Many discrete columns at once, with entropies that need no joint table."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import xlogy

from skunsup._core.execution.jit import kernel
from skunsup._core.execution.threads import thread_map
from skunsup._numerics.codes import entropy_of_codes, joint_codes

_CELLS_PER_BLOCK = 2**20


class Coarsening(NamedTuple):
    """What becomes of a column with more than `max_levels` values.

    Numbers go into `n_bins` bins of equal counts, or of equal width. Labels that occur fewer
    than `min_count` times become one label. NaN stays a level of its own.
    """

    max_levels: int = 2**62
    n_bins: int = 0
    min_count: int = 0
    equal_width: bool = False


class Levels:
    """Each column's rows in order of level; those at the level of zero are left out.

    So time and memory follow the number of cells that are not zero.
    """

    def __init__(self, matrix: Any, is_label: np.ndarray, coarsening: Coarsening) -> None:
        self.n_rows, self.n_columns = matrix.shape
        step = self.n_columns if sparse.issparse(matrix) else _CELLS_PER_BLOCK // self.n_rows + 1

        def code(first: int) -> tuple:
            cells = _nonzero_cells(matrix[:, first : first + step])
            return _code_columns(*cells, self.n_rows, is_label[first : first + step], *coarsening)

        with thread_map() as mapper:
            blocks = list(mapper(code, range(0, self.n_columns, step)))
        sizes, self._rows, self._levels = map(np.concatenate, zip(*blocks, strict=True))
        self._starts = np.concatenate([[0], sizes.cumsum()])
        counts = np.arange(self.n_rows + 2)
        self._increments = np.diff(xlogy(counts, counts))
        self.entropies = self.joint_entropies(np.zeros(self.n_rows, dtype=int))

    def codes(self, column: int) -> np.ndarray:
        """The column's levels, from zero, in the order of its values."""
        own, levels = slice(*self._starts[column : column + 2]), np.zeros(self.n_rows, dtype=int)
        levels[self._rows[own]] = self._levels[own]
        return levels - levels.min()

    def level_counts(self) -> tuple[np.ndarray, np.ndarray]:
        """For each level that occurs in any column: that column, and its number of rows."""
        sizes = np.diff(self._starts)
        is_first = np.diff(self._levels, prepend=0) != 0
        is_first[self._starts[:-1][sizes > 0]] = True
        firsts, with_zeros = np.flatnonzero(is_first), np.flatnonzero(sizes < self.n_rows)
        columns = np.searchsorted(self._starts, firsts, side="right") - 1
        counts = np.diff(firsts, append=len(is_first))
        return np.append(columns, with_zeros), np.append(counts, self.n_rows - sizes[with_zeros])

    def as_sparse(self) -> Any:
        arrays = self._levels.astype("float32"), self._rows.copy(), self._starts
        return sparse.csc_matrix(arrays, shape=(self.n_rows, self.n_columns))

    def joint_entropies(self, z: np.ndarray) -> np.ndarray:
        """H(column, z) in nats for every column."""
        cells = self._starts, self._rows, self._levels
        changes = _changes(*cells, z, np.bincount(z), self._increments)
        return entropy_of_codes(z) - changes / self.n_rows

    def information(self, y: np.ndarray, given: np.ndarray | None = None) -> np.ndarray:
        """I(column; y), or I(column; y | given), in nats for every column."""
        if given is None:
            nats = self.entropies + entropy_of_codes(y) - self.joint_entropies(y)
        else:
            both = joint_codes(given, y)
            nats = self.joint_entropies(given) - self.joint_entropies(both)
            nats += entropy_of_codes(both) - entropy_of_codes(given)
        # Rounding must not decide between columns that tie.
        return np.maximum(nats.round(12), 0.0)


def _nonzero_cells(block: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    if sparse.issparse(block):
        return block.indptr.astype(np.int64), block.indices.astype(np.int64), block.data
    columns, rows = np.divmod(np.flatnonzero((block != 0).T), len(block))
    starts = np.searchsorted(columns, np.arange(block.shape[1] + 1))
    return starts, rows, block[rows, columns].astype(float)


@kernel
def _code_columns(
    starts: np.ndarray,
    rows: np.ndarray,
    values: np.ndarray,
    n_rows: int,
    is_label: np.ndarray,
    max_levels: int,
    n_bins: int,
    min_count: int,
    equal_width: bool,
) -> tuple:
    sizes, n_kept = np.zeros(len(is_label), np.int64), 0
    kept_rows, kept_levels = np.empty(len(rows), np.int32), np.empty(len(rows), np.int32)
    for column in range(len(is_label)):
        start, size = starts[column], starts[column + 1] - starts[column]
        # One last cell stands for all the zeros.
        own = np.zeros(size + 1)
        for at in range(size):
            own[at] = np.inf if np.isnan(values[start + at]) else values[start + at]
        order = np.argsort(own)
        runs, distinct, counts = _runs(own, order, n_rows - size)
        levels = np.arange(len(counts))
        if len(counts) - (counts[runs[size]] == 0) - (distinct[-1] == np.inf) > max_levels:
            if is_label[column]:
                for run in range(len(counts)):
                    levels[run] = run if counts[run] >= min_count else -1
                for at in range(size + 1):
                    own[at] = levels[runs[at]]
                order = np.argsort(own)
            else:
                _bin(distinct, counts, n_bins, equal_width, levels)
        for at in order:
            level = levels[runs[at]] - levels[runs[size]]
            if level != 0:
                kept_rows[n_kept], kept_levels[n_kept] = rows[start + at], level
                n_kept += 1
                sizes[column] += 1
    return sizes, kept_rows[:n_kept], kept_levels[:n_kept]


@kernel
def _runs(values: np.ndarray, order: np.ndarray, n_last: int) -> tuple:
    """Each value's position among the distinct ones, those, and their counts."""
    n, run = len(values), -1
    runs, distinct, counts = np.empty(n, np.int64), np.empty(n), np.zeros(n, np.int64)
    for at in order:
        run += run < 0 or values[at] != distinct[run]
        runs[at], distinct[run] = run, values[at]
        counts[run] += n_last if at == n - 1 else 1
    return runs, distinct[: run + 1], counts[: run + 1]


@kernel
def _bin(
    distinct: np.ndarray, counts: np.ndarray, n_bins: int, equal_width: bool, levels: np.ndarray
) -> None:
    low, high, total, below = np.inf, -np.inf, 0, 0.0
    for run in range(len(counts)):
        if counts[run] and distinct[run] < np.inf:
            low, high, total = min(low, distinct[run]), distinct[run], total + counts[run]
    # A value that would fill over two bins leaves the other rows the bins that suit their number.
    most, n_common, n_others = 2 * total / n_bins, 0, total
    for run in range(len(counts)):
        if counts[run] > most and distinct[run] < np.inf:
            n_common, n_others = n_common + 1, n_others - counts[run]
    others_share = min((n_others / total) ** (1 / 3), 1 - 2 * n_common / n_bins)
    other_width = others_share * total / max(n_others, 1)
    common_width = (1 - others_share) * total / max(n_common, 1)
    for run in range(len(counts)):
        width = common_width if counts[run] > most else other_width * counts[run]
        # The middle rank keeps a very common value apart from those on either side.
        share = (below + width / 2) / total
        if equal_width:
            share = (distinct[run] - low) / (high - low)
        is_missing = distinct[run] == np.inf
        levels[run] = n_bins if is_missing else int(min(max(share * n_bins, 0), n_bins - 1))
        below += width


@kernel
def _changes(
    starts: np.ndarray,
    rows: np.ndarray,
    levels: np.ndarray,
    z: np.ndarray,
    left: np.ndarray,
    increments: np.ndarray,
) -> np.ndarray:
    """How each column changes the sum of n log n over the cells of z, as its rows move out.

    `left` comes in as the counts of z.
    """
    moved, changes = np.zeros(len(left), np.int64), np.zeros(len(starts) - 1)
    for column in range(len(changes)):
        first, stop, change = starts[column], starts[column + 1], 0.0
        for at in range(first, stop):
            cell = np.uint64(z[np.uint32(rows[at])])
            left[cell] -= 1
            change += increments[np.uint64(moved[cell])] - increments[np.uint64(left[cell])]
            moved[cell] += 1
            if at + 1 == stop or levels[at + 1] != levels[at]:
                for earlier in range(first, at + 1):
                    moved[np.uint64(z[np.uint32(rows[earlier])])] = 0
                first = at + 1
        for at in range(starts[column], stop):
            left[np.uint64(z[np.uint32(rows[at])])] += 1
        changes[column] = change
    return changes
