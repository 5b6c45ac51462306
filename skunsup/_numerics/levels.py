"""Many discrete columns at once, with entropies that need no joint table."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import xlogy

from skunsup._core.aliases import Matrix, Sparse
from skunsup._core.execution.chunks import slices
from skunsup._core.execution.jit import inlined_kernel, kernel
from skunsup._core.execution.polling import must_stop
from skunsup._core.execution.threads import thread_map
from skunsup._core.input.weights import are_counts
from skunsup._numerics.chance import Strata, sums_over_cells, terms_of_levels
from skunsup._numerics.codes import entropy_of_codes, joint_codes
from skunsup._numerics.explained import explained_squares

# A thread codes about this many cells of a dense table at a time.
_CELLS_PER_BLOCK = 2**20
# Information is rounded to this many decimals, so that rounding errors break no ties.
INFORMATION_DECIMALS = 12
_UNLIMITED = 2**62
# A value is common if its rows would fill more than this many bins.
_BINS_OF_COMMON_VALUE = 2
# While a column is coded, this stands for NaN, so that missing values sort last and are equal.
_MISSING = np.inf
_POOLED_LEVEL = -1
_ONE = np.uint64(1)
# Sorting a long column takes about so many nanoseconds for each cell.
_WORK_PER_SORTED_CELL = 100


class Coarsening(NamedTuple):
    """What becomes of a column with more than `max_levels` values.

    Numbers go into `n_bins` bins of equal counts, or of equal width. Labels that occur fewer
    than `min_count` times become one label. NaN stays a level of its own.
    """

    max_levels: int = _UNLIMITED
    n_bins: int = 0
    min_count: int = 0
    equal_width: bool = False


class Information(NamedTuple):
    """What each column tells about a variable, given another or none. All but one are in nats.

    `chance` is the mean of `nats` over shuffles of the variable, within the values of the given
    one. `entropies` are the columns' own, given that one.
    """

    nats: np.ndarray
    chance: np.ndarray
    degrees_of_freedom: np.ndarray
    entropies: np.ndarray


class _LevelSizes(NamedTuple):
    """For each level that occurs in any column: that column, and its place in `distinct` sizes."""

    columns: np.ndarray
    places: np.ndarray
    distinct: np.ndarray


class _Cells(NamedTuple):
    """The cells that are not zero, as in a CSC matrix: column j has those from ``starts[j]``."""

    starts: np.ndarray
    rows: np.ndarray
    values: np.ndarray


class Levels:
    """The columns of a table as whole numbers, their levels, from which entropies are counted.

    Levels are numbered so that the value zero has the level zero, and rows at that level are
    not stored. So time and memory follow the number of cells that are not zero. The other rows
    of a column are stored in order of level. With `weights`, which are positive, each row counts
    so many times.

    Attributes
    ----------
    n_rows, n_columns : int
    entropies : ndarray of shape (n_columns,)
        The entropy of each column, in nats.
    """

    def __init__(
        self,
        matrix: Matrix,
        is_label: np.ndarray,
        coarsening: Coarsening,
        weights: np.ndarray | None = None,
    ) -> None:
        self.n_rows, self.n_columns = matrix.shape
        self._weights = weights
        self._total = float(self.n_rows if weights is None else weights.sum())
        # Kernels take an empty array for None.
        self._given_weights = np.empty(0) if weights is None else weights
        step = self.n_columns if sparse.issparse(matrix) else _CELLS_PER_BLOCK // self.n_rows + 1

        def code(columns: slice) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            cells = _nonzero_cells(matrix[:, columns])
            rows = self._given_weights, self.n_rows, self._total
            return _code_columns(*cells, *rows, is_label[columns], *coarsening)

        with thread_map() as mapper:
            blocks = list(mapper(code, slices(self.n_columns, step)))
        sizes, self._rows, self._levels = map(np.concatenate, zip(*blocks, strict=True))
        self._starts = np.concatenate([[0], sizes.cumsum()])
        counts = np.arange(self.n_rows + 1)
        self._n_log_n = xlogy(counts, counts)
        self.entropies = self.joint_entropies(np.zeros(self.n_rows, dtype=int))

    def codes(self, column: int) -> np.ndarray:
        """Give each row's level in a column, counted from zero in the order of the values."""
        stored = slice(self._starts[column], self._starts[column + 1])
        levels = np.zeros(self.n_rows, dtype=int)
        levels[self._rows[stored]] = self._levels[stored]
        return levels - levels.min()

    @cached_property
    def n_levels(self) -> np.ndarray:
        """The number of levels that occur in each column."""
        return np.bincount(self._level_sizes.columns)

    @cached_property
    def _level_sizes(self) -> _LevelSizes:
        columns, sizes = self._sums_by_level(self._weights)
        distinct, places = np.unique(sizes, return_inverse=True)
        return _LevelSizes(columns, places, distinct)

    def _sums_by_level(self, values: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """The column of each level that occurs, and the sum over its rows; None counts them."""
        n_stored = np.diff(self._starts)
        begins_level = np.ones(len(self._levels), dtype=bool)
        np.not_equal(self._levels[1:], self._levels[:-1], out=begins_level[1:])
        begins_level[self._starts[:-1][n_stored > 0]] = True
        beginnings = np.flatnonzero(begins_level)
        columns = np.searchsorted(self._starts, beginnings, side="right") - 1
        if values is None:
            sums = np.diff(beginnings, append=len(begins_level)).astype(float)
        else:
            sums = np.add.reduceat(values[self._rows], beginnings)
        with_zeros = np.flatnonzero(n_stored < self.n_rows)
        total = self.n_rows if values is None else values.sum()
        of_zeros = total - np.bincount(columns, sums, self.n_columns)[with_zeros]
        return np.append(columns, with_zeros), np.append(sums, of_zeros.clip(0))

    @cached_property
    def _squared_weights(self) -> np.ndarray | None:
        """None unless the weights are proportions."""
        return None if self._weights is None or are_counts(self._weights) else self._weights**2

    @cached_property
    def _design_effects(self) -> np.ndarray:
        columns, places, sizes = self._level_sizes
        _, squares = self._sums_by_level(self._squared_weights)
        return _design_effects(columns, sizes[places], squares, self._total)

    def _scaled_chance(self, terms: np.ndarray, freedom: np.ndarray, y: np.ndarray) -> np.ndarray:
        """From the sums of the cells' terms to nats."""
        # Rounding the weights can leave a constant column a little.
        chance = terms * (freedom > 0) / self._total
        if self._squared_weights is None:
            return chance
        sizes = np.bincount(y, self._weights)
        squares = np.bincount(y, self._squared_weights)[sizes > 0]
        of_y = _design_effects(np.zeros(len(squares), int), sizes[sizes > 0], squares, self._total)
        return chance * self._design_effects * of_y

    def as_sparse(self) -> Sparse:
        """Give the levels as a float32 CSC matrix, which scikit-learn's trees take as it is."""
        arrays = self._levels.astype("float32"), self._rows.copy(), self._starts
        return sparse.csc_matrix(arrays, shape=(self.n_rows, self.n_columns))

    def joint_entropies(self, z: np.ndarray) -> np.ndarray:
        """Give H(column, z) in nats for every column; `z` holds a code for each row."""
        if self._weights is None:
            cells = self._starts, self._rows, self._levels
            changes = _changes_of_n_log_n(
                *cells, z.astype(np.uint32), np.bincount(z), self._n_log_n
            )
        else:
            no_classes = Strata.of(np.empty(0, dtype=int), np.empty(0), int(z.max()) + 1)
            changes, _, _ = self._sums_over_cells(z, no_classes)
        return entropy_of_codes(z, self._weights) - changes / self._total

    def information(self, y: np.ndarray) -> np.ndarray:
        """Give I(column; y) in nats for every column."""
        nats = self.entropies + entropy_of_codes(y, self._weights) - self.joint_entropies(y)
        return _rounded(nats)

    def compare(self, y: np.ndarray, given: np.ndarray | None = None) -> Information:
        """Give I(column; y), or I(column; y | given), beside what chance would give."""
        return self._compare_alone(y) if given is None else self._compare_in_strata(y, given)

    def _compare_alone(self, y: np.ndarray) -> Information:
        """In one stratum, chance depends only on the sizes of the levels, and needs no pass."""
        counts = np.bincount(y, self._weights)
        counts = counts[counts > 0]
        stratum = Strata.of(np.zeros(len(counts), dtype=int), counts, n_strata=1)
        columns, places, sizes = self._level_sizes
        term_of_size = terms_of_levels(sizes, stratum.class_sizes, stratum.repeats)
        terms = np.bincount(columns, term_of_size[places])
        freedom = (self.n_levels - 1.0) * (len(counts) - 1)
        chance = self._scaled_chance(terms, freedom, y)
        return Information(self.information(y), chance, freedom, self.entropies)

    def _compare_in_strata(self, y: np.ndarray, given: np.ndarray) -> Information:
        both = joint_codes(given, y)
        counts = np.bincount(both, self._weights)
        stratum_of_class = np.zeros(len(counts), dtype=int)
        stratum_of_class[both] = given
        strata = Strata.of(stratum_of_class[counts > 0], counts[counts > 0], int(given.max()) + 1)
        changes, terms, freedom = self._sums_over_cells(given, strata)
        entropies = -changes / self._total
        # I(column; y | given) = H(column | given) + H(y, given) - H(column, y, given)
        nats = entropies + entropy_of_codes(both, self._weights) - self.joint_entropies(both)
        return Information(
            _rounded(nats), self._scaled_chance(terms, freedom, y), freedom, entropies
        )

    def _sums_over_cells(self, z: np.ndarray, strata: Strata) -> np.ndarray:
        cells = self._starts, self._rows, self._levels
        totals = np.bincount(z, self._weights).astype(float)
        return sums_over_cells(*cells, self._given_weights, z, totals, *strata)

    def explained(self, residuals: np.ndarray, z: np.ndarray) -> np.ndarray:
        """Give the sum of squares of `residuals` that each column explains within the cells of z.

        A row is never paired with itself, so a column that tells nothing has about zero, however
        many levels it has. `residuals` has a row for each row of the table.
        """
        return explained_squares(self._starts, self._rows, self._levels, z, residuals)


def _design_effects(
    owners: np.ndarray, sizes: np.ndarray, squares: np.ndarray, total: float
) -> np.ndarray:
    """By how much each variable's table varies more than one of equal rows (Rao and Scott, 1981).

    It does if heavy rows share a level. Each level has its owner, and its sums of the weights and
    of their squares.
    """
    of_levels = squares / np.maximum(sizes, np.finfo(float).tiny) * (sizes > 0)
    sums = np.bincount(owners, of_levels * (1 - sizes / total))
    return np.maximum(sums / np.maximum(np.bincount(owners) - 1, 1), 1)


def _rounded(nats: np.ndarray) -> np.ndarray:
    return np.maximum(nats.round(INFORMATION_DECIMALS), 0.0)


def _nonzero_cells(block: Matrix) -> _Cells:
    if sparse.issparse(block):
        return _Cells(block.indptr.astype(np.int64), block.indices.astype(np.int64), block.data)
    columns, rows = np.divmod(np.flatnonzero((block != 0).T), len(block))
    starts = np.searchsorted(columns, np.arange(block.shape[1] + 1))
    return _Cells(starts, rows, block[rows, columns].astype(float))


@kernel
def _code_columns(
    starts: np.ndarray,
    rows: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
    n_rows: int,
    total: float,
    is_label: np.ndarray,
    max_levels: int,
    n_bins: int,
    min_count: int,
    equal_width: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Turn `_Cells` into levels under a `Coarsening`, and keep the cells whose level is not zero.

    It gives the number of kept cells in each column, their rows and their levels.
    """
    sizes = np.zeros(len(is_label), np.int64)
    kept_rows = np.empty(len(rows), np.int32)
    kept_levels = np.empty(len(rows), np.int32)
    n_kept = 0
    for column in range(len(is_label)):
        start = starts[column]
        size = starts[column + 1] - start
        if must_stop(_WORK_PER_SORTED_CELL * (size + 1)):
            break
        # One last cell stands for all the zeros.
        keys = np.zeros(size + 1)
        for at in range(size):
            keys[at] = _MISSING if np.isnan(values[start + at]) else values[start + at]
        cell_weights = np.zeros(size + 1)
        rest = total
        for at in range(size):
            cell_weights[at] = weights[rows[start + at]] if len(weights) else 1.0
            rest -= cell_weights[at]
        if size < n_rows and rest > 0:
            cell_weights[size] = rest
        order = np.argsort(keys)
        runs, distinct, counts = _runs(keys, order, cell_weights)
        zero_run = runs[size]
        level_of_run = np.arange(len(counts))
        n_values = len(counts) - (counts[zero_run] == 0) - (distinct[-1] == _MISSING)
        if n_values > max_levels:
            if is_label[column]:
                for run in range(len(counts)):
                    level_of_run[run] = run if counts[run] >= min_count else _POOLED_LEVEL
                # The rows of the pooled labels must lie together.
                for at in range(size + 1):
                    keys[at] = level_of_run[runs[at]]
                order = np.argsort(keys)
            else:
                _bin(distinct, counts, n_bins, equal_width, level_of_run)
        for at in order:
            level = level_of_run[runs[at]] - level_of_run[zero_run]
            if level != 0:
                kept_rows[n_kept] = rows[start + at]
                kept_levels[n_kept] = level
                n_kept += 1
                sizes[column] += 1
    return sizes, kept_rows[:n_kept], kept_levels[:n_kept]


@kernel
def _runs(
    values: np.ndarray, order: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Find the runs of equal values in sorted `order`, where each stands for `weights` rows.

    It gives the run of each value, the value of each run, and the number of rows in each run.
    """
    n = len(values)
    runs = np.empty(n, np.int64)
    distinct = np.empty(n)
    counts = np.zeros(n)
    run = -1
    for at in order:
        run += run < 0 or values[at] != distinct[run]
        runs[at] = run
        distinct[run] = values[at]
        counts[run] += weights[at]
    return runs, distinct[: run + 1], counts[: run + 1]


@kernel
def _bin(
    distinct: np.ndarray, counts: np.ndarray, n_bins: int, equal_width: bool, levels: np.ndarray
) -> None:
    """Fill `levels` with the bin of each of the sorted `distinct` values.

    For bins of equal counts, each value takes a stretch of a line as long as the number of rows,
    and that line is cut evenly. A missing value gets the extra bin `n_bins`.
    """
    low, high = np.inf, -np.inf
    n_known = 0.0
    for run in range(len(counts)):
        if counts[run] and distinct[run] != _MISSING:
            low = min(low, distinct[run])
            high = distinct[run]
            n_known += counts[run]

    common_count = _BINS_OF_COMMON_VALUE * n_known / n_bins
    n_common_values = 0
    n_other_rows = n_known
    for run in range(len(counts)):
        if counts[run] > common_count and distinct[run] != _MISSING:
            n_common_values += 1
            n_other_rows -= counts[run]
    # Bins grow as the cube root of the rows, and the rows that are not common get their due.
    others_share = min(
        (max(n_other_rows, 0.0) / n_known) ** (1 / 3),
        1 - _BINS_OF_COMMON_VALUE * n_common_values / n_bins,
    )
    length_of_other_row = others_share * n_known / n_other_rows if n_other_rows > 0 else 0.0
    length_of_common_value = (1 - others_share) * n_known / max(n_common_values, 1)

    # Half of the range is always finite.
    unit = 1.0 if high - low < np.inf else 0.5
    below = 0.0
    for run in range(len(counts)):
        is_common = counts[run] > common_count
        length = length_of_common_value if is_common else length_of_other_row * counts[run]
        if equal_width:
            share = (unit * distinct[run] - unit * low) / (unit * high - unit * low)
        else:
            # The middle of its stretch keeps a common value apart from those on either side.
            share = (below + length / 2) / n_known
        is_missing = distinct[run] == _MISSING
        levels[run] = n_bins if is_missing else int(min(max(share * n_bins, 0), n_bins - 1))
        below += length


@kernel
def _changes_of_n_log_n(
    starts: np.ndarray,
    rows: np.ndarray,
    levels: np.ndarray,
    z: np.ndarray,
    totals: np.ndarray,
    n_log_n: np.ndarray,
) -> np.ndarray:
    """How much the sum of n log(n) over the `totals` of z changes when each column splits them.

    Counts are read and cleared by code or by row, whichever are fewer, so the time does not grow
    with z's size. Unsigned indices spare numba its test for negative ones.
    """
    n_codes = len(totals)
    in_level = np.zeros(n_codes, np.uint64)
    in_column = np.zeros(n_codes, np.uint64)
    changes = np.zeros(len(starts) - 1)
    for column in range(len(changes)):
        start = at = np.uint64(starts[column])
        stop = np.uint64(starts[column + 1])
        change = 0.0
        while at < stop:
            level_start = at
            level = levels[at]
            while at < stop and levels[at] == level:
                in_level[z[np.uint32(rows[at])]] += _ONE
                at += _ONE
            n_rows = np.int64(at - level_start)
            for place in range(min(n_codes, int(n_rows))):
                code = _code_at(place, n_codes <= n_rows, z, rows, level_start)
                change += n_log_n[in_level[code]]
                in_column[code] += in_level[code]
                in_level[code] = 0
        # The rows that are not stored are the level zero.
        n_rows = np.int64(stop - start)
        for place in range(min(n_codes, int(n_rows))):
            code = _code_at(place, n_codes <= n_rows, z, rows, start)
            total = np.uint64(totals[code])
            change += n_log_n[total - in_column[code]] - n_log_n[total]
            in_column[code] = 0
        changes[column] = change
    return changes


@inlined_kernel
def _code_at(
    place: int, by_code: bool, z: np.ndarray, rows: np.ndarray, start: np.uint64
) -> np.uint32:
    return np.uint32(place) if by_code else z[np.uint32(rows[start + np.uint64(place)])]
