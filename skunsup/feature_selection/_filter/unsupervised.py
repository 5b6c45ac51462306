"""The criteria that need no target."""

import numpy as np

from skunsup._core.execution.memory import require_memory
from skunsup._numerics.levels import INFORMATION_DECIMALS
from skunsup.feature_selection._filter.criterion import BITS_PER_NAT, Criterion, Grade
from skunsup.feature_selection._filter.deviations import Deviations

# Shares are rounded, like information, so that rounding errors break no ties.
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
# Up to this width, all the correlations cost less than the levels do.
_MAX_FULLY_CORRELATED = 256


class Variance(Criterion):
    """A column's variance; for labels, the summed variance of their one-hot coding."""

    def _first_scores(self) -> np.ndarray:
        data = self._data
        scores = Deviations(data.table.matrix, data.weights).variances()
        for column in np.flatnonzero(data.table.is_label).tolist():
            shares = np.bincount(data.levels.codes(column), data.weights) / data.n_counted
            scores[column] = 1 - shares @ shares
        return scores


class Entropy(Criterion):
    """A column's entropy, in bins of equal width."""

    def _first_scores(self) -> np.ndarray:
        # Bins of equal counts would give every continuous column the same entropy.
        levels = self._data.levels_under(self._data.coarsening._replace(equal_width=True))
        return (BITS_PER_NAT * levels.entropies).round(INFORMATION_DECIMALS)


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
        self._levels = self._data.levels
        self._deviations = Deviations(self._data.table.matrix, self._data.weights)
        self._has_correlations = ~self._data.table.is_label & self._deviations.varies
        # The share of each column's variance that a regression on the kept columns leaves.
        self._residuals = np.ones(self._levels.n_columns)
        # Its first `_rank` rows are those of the correlation matrix's Cholesky factor.
        self._factor = np.empty((_FIRST_FACTOR_ROWS, self._levels.n_columns))
        self._rank = 0
        varies = (self._levels.entropies > _NEGLIGIBLE_ENTROPY) | self._has_correlations
        return varies.astype(float)

    def keep(self, column: int) -> None:
        entropy_left = self._entropy_left_by(column)
        if self._has_correlations[column] and self._residuals[column] > _NEGLIGIBLE_RESIDUAL:
            self._regress_on(column)
        unexplained = np.minimum(entropy_left, self._residuals)
        self.scores = np.minimum(self.scores, unexplained).clip(0).round(_SHARE_DECIMALS)

    def grades(self) -> np.ndarray:
        return np.where(self.scores >= _MIN_UNEXPLAINED, Grade.SIGNIFICANT, Grade.NO_EVIDENCE)

    def tie_breakers(self) -> list[np.ndarray]:
        """At first all the columns tie, and their order in the table must not decide.

        The least correlated goes first, so that parts are kept in place of their total. The other
        keys only make the choice follow the values.
        """
        overlaps = np.zeros(self._levels.n_columns)
        if len(overlaps) <= _MAX_FULLY_CORRELATED:
            numeric = np.flatnonzero(self._has_correlations)
            overlaps[numeric] = (self._deviations.correlation_matrix(numeric) ** 2).sum(axis=1) - 1
        shapes = self._has_correlations * self._deviations.mean_absolute_z_scores()
        return [key.round(_SHARE_DECIMALS) for key in (-overlaps, self._levels.entropies, shapes)]

    def _entropy_left_by(self, column: int) -> np.ndarray:
        """For each column, ``(H - I) / (H - chance)``, with I what it shares with `column`.

        That is about one for an independent column, however fine the table, and zero for a
        function of `column`. A constant has no entropy to lose, and gets one.
        """
        shared = self._levels.compare(self._levels.codes(column))
        left = shared.entropies - shared.nats
        left_by_chance = np.maximum(shared.entropies - shared.chance, _NEGLIGIBLE_ENTROPY)
        shares = np.where(left < _NEGLIGIBLE_RESIDUAL, 0.0, left / left_by_chance)
        return np.where(shared.entropies > _NEGLIGIBLE_ENTROPY, shares, 1.0)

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
