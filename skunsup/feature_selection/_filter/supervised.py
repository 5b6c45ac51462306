"""The criteria of information about a target. Each takes off what chance alone would give.

Of several targets, the information is summed, and evidence about any one counts.
"""

import numpy as np
from scipy import sparse
from sklearn.tree import DecisionTreeClassifier

from skunsup._core.aliases import Sparse
from skunsup._numerics.levels import Information
from skunsup.feature_selection._filter.criterion import BITS_PER_NAT, Criterion, Grade
from skunsup.feature_selection._significance import FIRM_LEVEL, are_firm, are_significant, p_values

# Scores are rounded, so that rounding errors break no ties.
_DECIMALS = 10
# A column repeats another if less than this share of its entropy is its own.
_NEGLIGIBLE_SHARE = 1e-9
# A quantity gets fewer bins in a table with two columns, to leave about so many rows in a cell.
_ROWS_PER_CELL = 4
# With two bins, a column that only widens the target's spread would show nothing.
_MIN_BINS = 3

# Pruning takes time by the square of this.
_MAX_LEAVES = 2_000
# A tree is fitted on an array if more than this share of the cells are not zero.
_MAX_SPARSE_DENSITY = 0.25


class InformationGain(Criterion):
    """A column's mutual information with the target, I(column; y)."""

    needs_y = True

    def _first_scores(self) -> np.ndarray:
        self._levels = self._data.levels
        self._ys = [self._data.binned(target) for target in self._targets]
        found = [self._levels.compare(y) for y in self._ys]
        self._gains = _bits(found)
        least = np.min([p_values(each, self._data.n_counted) for each in found], axis=0)
        self._p_values = np.minimum(len(found) * least, 1)
        self._grades = np.where(self._levels.n_levels > 1, Grade.NO_EVIDENCE, Grade.CONSTANT)
        self._grades[are_significant(self._p_values)] = Grade.SIGNIFICANT
        return self._gains

    def grades(self) -> np.ndarray:
        return self._grades

    def tie_breakers(self) -> list[np.ndarray]:
        return [self._gains]


class Tree(InformationGain):
    """A column's importance in a pruned decision tree that is grown on the levels."""

    def _first_scores(self) -> np.ndarray:
        super()._first_scores()
        n_rows, width = self._data.table.matrix.shape
        n_counted = self._data.n_counted
        freedom = sum(int(y.max()) for y in self._ys)
        # Pruning keeps a split only if it gains more than the best of so many would by chance.
        min_nats = (np.log(n_counted * width) + max(freedom - 1, 0)) / n_counted
        tree = DecisionTreeClassifier(
            criterion="entropy",
            max_leaf_nodes=_MAX_LEAVES,
            # The tree's impurity is the mean over the targets.
            ccp_alpha=BITS_PER_NAT * max(min_nats, 0) / len(self._ys),
            random_state=0,
        )
        cells = self._ordered_levels()
        is_dense = cells.nnz > _MAX_SPARSE_DENSITY * n_rows * width
        table = cells.toarray() if is_dense else cells
        importances = tree.fit(
            table, np.transpose(self._ys), self._data.weights
        ).feature_importances_
        # An automatic size keeps only what the tree uses. The others follow by their own gains.
        self._has_gain = self._grades >= Grade.SIGNIFICANT
        self._grades = np.minimum(self._grades, Grade.NO_EVIDENCE)
        self._grades[importances > 0] = Grade.SIGNIFICANT
        return importances

    def tie_breakers(self) -> list[np.ndarray]:
        return [self._has_gain, self._gains]

    def _ordered_levels(self) -> Sparse:
        """The levels, with labels put in an order that a threshold can cut."""
        cells = self._levels.as_sparse()
        # In a column of noise, an order that follows the target would pass for information.
        is_ordered = self._data.table.is_label & (self._grades >= Grade.SIGNIFICANT)
        for column in np.flatnonzero(is_ordered).tolist():
            places = self._order_by_target(column)
            stored = slice(cells.indptr[column], cells.indptr[column + 1])
            rows = cells.indices[stored]
            # The rows that are not stored share one label, which must stay at zero.
            unstored_places = np.delete(places, rows)
            origin = unstored_places[0] if len(unstored_places) else 0.0
            cells.data[stored] = places[rows] - origin
        return cells

    def _order_by_target(self, column: int) -> np.ndarray:
        """Place each row's label on the first principal axis of the labels' shares of classes."""
        codes = self._levels.codes(column)
        weights = np.ones(len(codes)) if self._data.weights is None else self._data.weights
        counts = np.hstack([sparse.csr_array((weights, (codes, y))).toarray() for y in self._ys])
        sizes = np.bincount(codes, weights)[:, None]
        centred_shares = counts / np.where(sizes > 0, sizes, 1) - counts.sum(axis=0) / weights.sum()
        _, _, axes = np.linalg.svd(centred_shares * np.sqrt(sizes), full_matrices=False)
        return (centred_shares @ axes[0])[codes]


class _Stepwise(InformationGain):
    """The criteria as Brown, Pocock, Zhao and Luján (2012) unify them.

    They favour a column that is unlike the kept ones, as noise is. So the false discoveries among
    the significant columns would come early, and those with firm evidence go first.
    """

    is_stepwise = True

    def _first_scores(self) -> np.ndarray:
        gains = super()._first_scores()
        self._grades[are_firm(self._p_values)] = Grade.FIRM
        self._is_repeated = np.zeros(len(gains), dtype=bool)
        self._total = np.zeros(len(gains))
        self._n_kept = 0
        return gains

    def grades(self) -> np.ndarray:
        # However firm, a column that a kept one determines must not hold up weaker ones.
        return self._grades - (self._is_repeated & (self._grades == Grade.FIRM.value))

    def _note_repeats(self, entropies_left: np.ndarray) -> None:
        self._is_repeated |= entropies_left <= _NEGLIGIBLE_SHARE * self._levels.entropies

    def _running_mean(self, bits: np.ndarray) -> np.ndarray:
        self._total += bits
        return self._total / self._n_kept


class MRMR(_Stepwise):
    """I(column; y), less the mean of I(column; kept) over the kept columns."""

    def keep(self, column: int) -> None:
        self._n_kept += 1
        shared = self._levels.compare(self._levels.codes(column))
        self._note_repeats(self._levels.entropies - shared.nats)
        self.scores = (self._gains - self._running_mean(_bits([shared]))).round(_DECIMALS)


class _Conditional(_Stepwise):
    """A column also has firm evidence if it adds enough to a kept one."""

    def _first_scores(self) -> np.ndarray:
        gains = super()._first_scores()
        varying = self._levels.n_levels[self._levels.n_levels > 1]
        if self._data.has_chosen_bins and len(varying):
            affordable = self._data.n_counted / (_ROWS_PER_CELL * np.median(varying) ** 2)
            n_bins = min(max(round(affordable), _MIN_BINS), self._data.coarsening.n_bins)
            self._ys = [self._data.binned(target, n_bins) for target in self._targets]
        return gains

    def _bits_added_to(self, column: int) -> np.ndarray:
        self._n_kept += 1
        given = self._levels.codes(column)
        found = [self._levels.compare(y, given) for y in self._ys]
        self._note_repeats(found[0].entropies)
        # The shares 1 / (k (k + 1)) sum to one, however many steps there are.
        n_tests = len(self.scores) * len(found) * self._n_kept * (self._n_kept + 1)
        level = FIRM_LEVEL / n_tests
        for each in found:
            self._grades[p_values(each, self._data.n_counted, level) <= level] = Grade.FIRM
        return _bits(found)


class JMI(_Conditional):
    """The mean of I(column; y | kept) over the kept columns."""

    def keep(self, column: int) -> None:
        self.scores = self._running_mean(self._bits_added_to(column)).round(_DECIMALS)


class CMIM(_Conditional):
    """The least of I(column; y | kept) over the kept columns."""

    def keep(self, column: int) -> None:
        added = self._bits_added_to(column)
        self.scores = added if self._n_kept == 1 else np.minimum(self.scores, added)


def _bits(found: list[Information]) -> np.ndarray:
    """The information beyond chance, summed over the targets."""
    nats = np.sum([each.nats - each.chance for each in found], axis=0)
    # Adding zero turns -0.0 into 0.0.
    return (BITS_PER_NAT * nats).round(_DECIMALS) + 0.0
