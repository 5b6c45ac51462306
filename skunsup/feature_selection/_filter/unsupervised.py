"""The filters' criteria. Each scores every column, and may revise that as columns are kept."""

from functools import cached_property

import numpy as np
from scipy import sparse
from sklearn.tree import DecisionTreeClassifier

from skunsup._core.aliases import Sparse
from skunsup._core.execution.memory import require_memory
from skunsup._core.input.columns import CodedTable
from skunsup._numerics.codes import joint_codes
from skunsup._numerics.levels import INFORMATION_DECIMALS, Coarsening, Levels
from skunsup.feature_selection._binning import Target
from skunsup.feature_selection._filter.deviations import Deviations
from skunsup.feature_selection._filter.significance import are_significant

_BITS_PER_NAT = 1 / np.log(2)
# Revised scores are rounded, like information, so that rounding errors break no ties.
_STEPWISE_DECIMALS = 10
_SHARE_DECIMALS = 9

# A column is explained when less than this share of it is left.
_MIN_UNEXPLAINED = 0.05
# An entropy, or a share of variance, that is no greater than this is taken for zero.
_NEGLIGIBLE_ENTROPY = 1e-12
_NEGLIGIBLE_RESIDUAL = 1e-9
# The Cholesky factor begins with room for so many rows, and doubles when it is full.
_FIRST_FACTOR_ROWS = 8
# While it doubles, the old and the new factor are both held: three float64 for each cell.
_FACTOR_BYTES_PER_CELL = 24

# Pruning takes time by the square of this.
_MAX_LEAVES = 2_000
# A tree is fitted on an array if more than this share of the cells are not zero.
_MAX_SPARSE_DENSITY = 0.25


class Criterion:
    """A score for each column, by which a filter ranks them.

    An automatic size is the number of `significant` columns. If a criterion has no such test,
    columns are kept for as long as the best one `is_worthwhile`.

    Attributes
    ----------
    scores : ndarray of shape (n_features,)
        Greater is better.
    needs_y : bool
        Whether the scores depend on a target.
    is_stepwise : bool
        Whether `keep` changes the scores.
    """

    needs_y = False
    is_stepwise = False

    def __init__(self, table: CodedTable, target: Target | None, coarsening: Coarsening) -> None:
        self._table = table
        self._target = target
        self._coarsening = coarsening
        self.scores = self._first_scores()

    @staticmethod
    def check_size(n_rows: int, width: int, n_kept: int) -> None:
        """Raise if there is not the memory to keep so many columns."""

    def _first_scores(self) -> np.ndarray:
        """The scores while no column is kept."""
        raise NotImplementedError

    def keep(self, column: int) -> None:
        """Take note that `column` is kept."""

    def is_worthwhile(self, column: int) -> bool:
        """Tell whether `column` scores well enough for an automatic size to include it."""
        return bool(self.scores[column] > 0)

    def significant(self) -> np.ndarray | None:
        """Give a mask of the columns that pass a test, if an automatic size is to count those."""
        return None

    def tie_breakers(self) -> np.ndarray:
        """Give second scores, which decide between columns whose scores are equal."""
        return np.zeros(len(self.scores))

    @cached_property
    def _levels(self) -> Levels:
        return Levels(self._table.matrix, self._table.is_label, self._coarsening)


class Variance(Criterion):
    """A column's variance; for labels, the summed variance of their one-hot coding."""

    def _first_scores(self) -> np.ndarray:
        scores = Deviations(self._table.matrix).variances()
        for column in np.flatnonzero(self._table.is_label).tolist():
            shares = np.bincount(self._levels.codes(column)) / self._levels.n_rows
            scores[column] = 1 - shares @ shares
        return scores


class Entropy(Criterion):
    """A column's entropy, in bins of equal width."""

    def _first_scores(self) -> np.ndarray:
        # Bins of equal counts would give every continuous column the same entropy.
        coarsening = self._coarsening._replace(equal_width=True)
        levels = Levels(self._table.matrix, self._table.is_label, coarsening)
        return (_BITS_PER_NAT * levels.entropies).round(INFORMATION_DECIMALS)


class Independence(Criterion):
    """The share of a column that no kept column predicts, nor a linear mix of them.

    The first is a share of its entropy, and the second a share of its variance. The lesser counts.
    """

    is_stepwise = True

    @staticmethod
    def check_size(n_rows: int, width: int, n_kept: int) -> None:
        n_bytes = _FACTOR_BYTES_PER_CELL * min(n_rows, n_kept) * width
        purpose = f"Keeping up to {n_kept:,} independent columns of {width:,}"
        require_memory(n_bytes, purpose, "Lower n_features_to_select.")

    def _first_scores(self) -> np.ndarray:
        self._deviations = Deviations(self._table.matrix)
        self._has_correlations = ~self._table.is_label & self._deviations.varies
        # The share of each column's variance that a regression on the kept columns leaves.
        self._residuals = np.ones(self._levels.n_columns)
        # Its first `_rank` rows are those of the correlation matrix's Cholesky factor.
        self._factor = np.empty((_FIRST_FACTOR_ROWS, self._levels.n_columns))
        self._rank = 0
        varies = (self._levels.entropies > _NEGLIGIBLE_ENTROPY) | self._has_correlations
        return varies.astype(float)

    def keep(self, column: int) -> None:
        shared = self._levels.information(self._levels.codes(column))
        entropy_left = 1 - shared / np.maximum(self._levels.entropies, _NEGLIGIBLE_ENTROPY)
        if self._has_correlations[column] and self._residuals[column] > _NEGLIGIBLE_RESIDUAL:
            self._regress_on(column)
        unexplained = np.minimum(entropy_left, self._residuals)
        self.scores = np.minimum(self.scores, unexplained).clip(0).round(_SHARE_DECIMALS)

    def is_worthwhile(self, column: int) -> bool:
        return bool(self.scores[column] >= _MIN_UNEXPLAINED)

    def _regress_on(self, column: int) -> None:
        """Add the column's row to the Cholesky factor, and take its squares off the residuals."""
        earlier = self._factor[: self._rank]
        covariances = self._deviations.correlations(column) - earlier[:, column] @ earlier
        row = self._has_correlations * covariances / np.sqrt(self._residuals[column])
        if self._rank == len(self._factor):
            self._factor = np.vstack([earlier, earlier])
        self._factor[self._rank] = row
        self._rank += 1
        self._residuals -= row**2


class InformationGain(Criterion):
    """A column's mutual information with the target, I(column; y)."""

    needs_y = True

    def _first_scores(self) -> np.ndarray:
        assert self._target is not None
        self._y = joint_codes(self._target.binned(self._coarsening))
        self._gains = _BITS_PER_NAT * self._levels.information(self._y)
        return self._gains

    def significant(self) -> np.ndarray | None:
        return self._is_significant

    def tie_breakers(self) -> np.ndarray:
        return self._gains

    @cached_property
    def _is_significant(self) -> np.ndarray:
        return are_significant(self._levels, self._y, self._gains / _BITS_PER_NAT)


class Tree(InformationGain):
    """A column's importance in a pruned decision tree that is grown on the levels."""

    def _first_scores(self) -> np.ndarray:
        super()._first_scores()
        n_rows, width = self._table.matrix.shape
        n_classes = len(np.unique(self._y))
        # Pruning keeps a split only if it gains more than the best of so many would by chance.
        min_gain = _BITS_PER_NAT * (np.log(n_rows * width) + max(n_classes - 2, 0)) / n_rows
        tree = DecisionTreeClassifier(
            criterion="entropy", max_leaf_nodes=_MAX_LEAVES, ccp_alpha=min_gain, random_state=0
        )
        cells = self._ordered_levels()
        is_dense = cells.nnz > _MAX_SPARSE_DENSITY * n_rows * width
        return tree.fit(cells.toarray() if is_dense else cells, self._y).feature_importances_

    def significant(self) -> None:
        return None

    def _ordered_levels(self) -> Sparse:
        """The levels, with labels put in an order that a threshold can cut."""
        cells = self._levels.as_sparse()
        # In a column of noise, an order that follows the target would pass for information.
        for column in np.flatnonzero(self._table.is_label & self._is_significant).tolist():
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
        counts = sparse.csr_array((np.ones(len(codes)), (codes, self._y))).toarray()
        sizes = counts.sum(axis=1, keepdims=True).clip(1)
        centred_shares = counts / sizes - counts.sum(axis=0) / len(codes)
        _, _, axes = np.linalg.svd(centred_shares * np.sqrt(sizes), full_matrices=False)
        return (centred_shares @ axes[0])[codes]


class _Stepwise(InformationGain):
    """The criteria as Brown, Pocock, Zhao and Luján (2012) unify them."""

    is_stepwise = True
    _total: np.ndarray | float = 0.0
    _n_kept = 0

    def _running_mean(self, nats: np.ndarray) -> np.ndarray:
        """Add the term of one more kept column, and give the mean of the terms in bits."""
        self._total = self._total + _BITS_PER_NAT * nats
        self._n_kept += 1
        return self._total / self._n_kept


class MRMR(_Stepwise):
    """I(column; y), less the mean of I(column; kept) over the kept columns."""

    def keep(self, column: int) -> None:
        redundancy = self._running_mean(self._levels.information(self._levels.codes(column)))
        self.scores = (self._gains - redundancy).round(_STEPWISE_DECIMALS)


class JMI(_Stepwise):
    """The mean of I(column; y | kept) over the kept columns."""

    def keep(self, column: int) -> None:
        added = self._levels.information(self._y, given=self._levels.codes(column))
        self.scores = self._running_mean(added).round(_STEPWISE_DECIMALS)


class CMIM(_Stepwise):
    """The least of I(column; y | kept) over the kept columns."""

    def keep(self, column: int) -> None:
        added = _BITS_PER_NAT * self._levels.information(self._y, given=self._levels.codes(column))
        self.scores = np.minimum(self.scores, added) if self._n_kept else added
        self._n_kept += 1


CRITERIA: dict[str, type[Criterion]] = {
    "information_gain": InformationGain,
    "variance": Variance,
    "entropy": Entropy,
    "tree": Tree,
    "independence": Independence,
    "mrmr": MRMR,
    "jmi": JMI,
    "cmim": CMIM,
}
