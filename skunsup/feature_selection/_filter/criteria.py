"""The filters' criteria. Each scores every column, and may revise that as columns are kept."""

from functools import cached_property

import numpy as np
from scipy import sparse
from sklearn.tree import DecisionTreeClassifier

from skunsup._core.execution.memory import require_memory
from skunsup._core.input.columns import dense_columns
from skunsup._numerics.codes import joint_codes
from skunsup._numerics.levels import Coarsening, Levels
from skunsup.feature_selection._binning import Table, Target
from skunsup.feature_selection._filter.significance import are_significant

_BITS = 1 / np.log(2)
# A column is explained when less than this share of it is left.
_UNEXPLAINED = 0.05
# Pruning takes time by the square of this.
_MAX_LEAVES = 2_000


class Criterion:
    """`scores` ranks the columns, and `significant`, or else `is_worthwhile`, sets a size."""

    needs_y = False
    scores: np.ndarray
    # Whether `keep` changes the scores.
    is_stepwise = False

    def __init__(self, table: Table, target: Target | None, coarsening: Coarsening) -> None:
        self._table, self._target, self._coarsening = table, target, coarsening
        self.scores = self._first_scores()

    @staticmethod
    def check_size(n_rows: int, width: int, n_kept: int) -> None:
        """Raise if there is not the memory to keep so many columns."""

    def _first_scores(self) -> np.ndarray:
        raise NotImplementedError

    def keep(self, column: int) -> None:
        """Take note that `column` is kept."""

    def is_worthwhile(self, column: int) -> bool:
        return bool(self.scores[column] > 0)

    def significant(self) -> np.ndarray | None:
        """The columns that pass a test, if an automatic size is to count those."""
        return None

    def tie_breakers(self) -> np.ndarray:
        return np.zeros(len(self.scores))

    @cached_property
    def _levels(self) -> Levels:
        return Levels(*self._table, self._coarsening)


class Variance(Criterion):
    def _first_scores(self) -> np.ndarray:
        scores = _Deviations(self._table).variances
        # The summed variance of a one-hot coding.
        for column in np.flatnonzero(self._table.is_label).tolist():
            shares = np.bincount(self._levels.codes(column)) / self._levels.n_rows
            scores[column] = 1 - shares @ shares
        return scores


class Entropy(Criterion):
    def _first_scores(self) -> np.ndarray:
        # Bins of equal counts would give every continuous column the same entropy.
        levels = Levels(*self._table, self._coarsening._replace(equal_width=True))
        return (_BITS * levels.entropies).round(12)


class Independence(Criterion):
    """The share of a column that no kept column predicts, nor a linear mix of them."""

    is_stepwise = True

    @staticmethod
    def check_size(n_rows: int, width: int, n_kept: int) -> None:
        work = f"Keeping up to {n_kept:,} independent columns of {width:,}"
        require_memory(24 * min(n_rows, n_kept) * width, work, "Lower n_features_to_select.")

    def _first_scores(self) -> np.ndarray:
        self._deviations = _Deviations(self._table)
        self._is_linear = ~self._table.is_label & (self._deviations.variances > 0)
        self._residuals = np.ones(self._levels.n_columns)
        self._factor = np.empty((8, self._levels.n_columns))
        self._rank = 0
        return ((self._levels.entropies > 1e-12) | self._is_linear).astype(float)

    def keep(self, column: int) -> None:
        shared = self._levels.information(self._levels.codes(column))
        left = 1 - shared / np.maximum(self._levels.entropies, 1e-12)
        if self._is_linear[column] and self._residuals[column] > 1e-9:
            # One more row of the correlation matrix's Cholesky factor.
            known = self._factor[: self._rank]
            row = self._deviations.correlations(column) - known[:, column] @ known
            if self._rank == len(self._factor):
                self._factor = np.vstack([known, known])
            self._factor[self._rank] = self._is_linear * row / np.sqrt(self._residuals[column])
            self._residuals -= self._factor[self._rank] ** 2
            self._rank += 1
        self.scores = np.minimum(self.scores, np.minimum(left, self._residuals)).clip(0).round(9)

    def is_worthwhile(self, column: int) -> bool:
        return bool(self.scores[column] >= _UNEXPLAINED)


class InformationGain(Criterion):
    needs_y = True

    def _first_scores(self) -> np.ndarray:
        assert self._target is not None
        self._y = joint_codes(self._target.binned(self._coarsening))
        self._gains = _BITS * self._levels.information(self._y)
        return self._gains

    def significant(self) -> np.ndarray | None:
        return self._is_significant

    def tie_breakers(self) -> np.ndarray:
        return self._gains

    @cached_property
    def _is_significant(self) -> np.ndarray:
        return are_significant(self._levels, self._y, self._gains / _BITS)


class Tree(InformationGain):
    def _first_scores(self) -> np.ndarray:
        super()._first_scores()
        n, width = self._table.matrix.shape
        # Pruning keeps a split only if it gains more than the best of so many would by chance.
        price = _BITS * (np.log(n * width) + max(len(np.unique(self._y)) - 2, 0)) / n
        tree = DecisionTreeClassifier(
            criterion="entropy", max_leaf_nodes=_MAX_LEAVES, ccp_alpha=price, random_state=0
        )
        cells = self._levels.as_sparse()
        # In a column of noise, such an order would pass for information.
        for column in np.flatnonzero(self._table.is_label & self._is_significant).tolist():
            own, places = slice(*cells.indptr[column : column + 2]), self._order_by_target(column)
            rows = cells.indices[own]
            # The rows that are not stored share one label, which must stay at zero.
            cells.data[own] = places[rows] - np.delete(places, rows)[:1].sum()
        is_dense = 4 * cells.nnz > n * width
        return tree.fit(cells.toarray() if is_dense else cells, self._y).feature_importances_

    def _order_by_target(self, column: int) -> np.ndarray:
        """Number the labels so that those with like classes are neighbours, for a split to cut."""
        codes = self._levels.codes(column)
        counts = sparse.csr_array((np.ones(len(codes)), (codes, self._y))).toarray()
        sizes = counts.sum(axis=1, keepdims=True).clip(1)
        leanings = counts / sizes - counts.sum(axis=0) / len(codes)
        axis = np.linalg.svd(leanings * np.sqrt(sizes), full_matrices=False)[2][0]
        return (leanings @ axis)[codes]

    def significant(self) -> None:
        return None


class _Stepwise(InformationGain):
    """The criteria as Brown, Pocock, Zhao and Luján (2012) unify them."""

    is_stepwise = True
    _total: np.ndarray | float = 0.0
    _n_kept = 0

    def _running_mean(self, nats: np.ndarray) -> np.ndarray:
        self._total, self._n_kept = self._total + _BITS * nats, self._n_kept + 1
        return self._total / self._n_kept


class MRMR(_Stepwise):
    def keep(self, column: int) -> None:
        redundancy = self._running_mean(self._levels.information(self._levels.codes(column)))
        self.scores = (self._gains - redundancy).round(10)


class JMI(_Stepwise):
    def keep(self, column: int) -> None:
        added = self._levels.information(self._y, given=self._levels.codes(column))
        self.scores = self._running_mean(added).round(10)


class CMIM(_Stepwise):
    def keep(self, column: int) -> None:
        added = _BITS * self._levels.information(self._y, given=self._levels.codes(column))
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


class _Deviations:
    """The columns less their means, with zero for a missing value. Sparse ones stay sparse."""

    def __init__(self, table: Table) -> None:
        n, width = table.matrix.shape
        if not sparse.issparse(table.matrix):
            values = table.matrix.astype(float)
            is_known = ~np.isnan(values)
            n_known = is_known.sum(axis=0).clip(1)
            values -= np.fmax.reduce(values)
            values[~is_known] = 0
            values -= is_known * (values.sum(axis=0) / n_known)
            self._matrix, self._means = values, np.zeros(width)
            self._squares = np.einsum("ij,ij->j", values, values)
        else:
            self._matrix = matrix = table.matrix.copy()
            sizes, is_known = np.diff(matrix.indptr), ~np.isnan(matrix.data)
            owners = np.repeat(np.arange(width), sizes)
            n_known = (n - np.bincount(owners, ~is_known, width)).clip(1)
            # A column with no zeros may be far from the origin.
            matrix.data -= np.where(sizes == n, matrix.nanmax(axis=0).toarray().ravel(), 0)[owners]
            self._means = np.bincount(owners, np.nan_to_num(matrix.data), width) / n_known
            matrix.data[~is_known] = self._means[owners[~is_known]]
            squares = np.bincount(owners, (matrix.data - self._means[owners]) ** 2, width)
            self._squares = squares + (n - sizes) * self._means**2
        self.variances = self._squares / n_known

    def correlations(self, column: int) -> np.ndarray:
        own = dense_columns(self._matrix, [column])[0] - self._means[column]
        norms = np.sqrt(self._squares)
        return self._matrix.T @ own / np.where(norms > 0, norms * norms[column], np.inf)
