"""How many columns to keep: what a column must gain, when to stop, which subset is the answer."""

import math

import numpy as np

from skunsup.feature_selection._wrapper.history import History
from skunsup.feature_selection._wrapper.ties import rounded
from skunsup.optimize import Subsets

# A perfect fit leaves only rounding errors, which must not favour further columns.
_ROUNDING = 1e-12
# A greedy search ends after this many steps that do not pay, since columns can help in pairs.
_PATIENCE = 5
# Those steps must gain at least this many standard errors, however little chance would give.
_LEAST_GAIN = 0.5
# Counting all of the selection bias against a column costs held-out score on real data.
_SHARE_OF_BIAS = 0.75
# A stochastic search pays this share of the bias for a column. It is steered, not bound, by that.
_PRICE = 0.5


class SizeRule:
    """The best score among the sizes of `space` wins; of equal scores, the smallest subset.

    Where columns have costs, read cheapest for smallest.
    It reads scores and standard errors, and does not know how they were computed.
    """

    def __init__(self, space: Subsets, n_fixed: int) -> None:
        self.space = space
        self._n_fixed = n_fixed

    @property
    def favours_small(self) -> bool:
        """Whether a smaller subset can beat a better one. All columns are then a candidate."""
        return False

    def price_of_column(self, standard_error: float) -> float:
        """What a stochastic search is charged for each column."""
        return 0.0

    def least_gain(self, standard_error: float) -> float:
        """What additions must gain, on average, to be of any help."""
        return 0.0

    def ends_path(self, values: list[float], adding: bool, standard_error: float) -> bool:
        """Whether a greedy search should stop, given its best value at each size so far."""
        return False

    def chosen_row(
        self, history: History, stopped_at: np.ndarray | None = None, *, any_size: bool = False
    ) -> int | None:
        """The row of the answer; None if no subset of a legal size has a score.

        `stopped_at` is where the optimizer's own `tol` ended its search, which settles the size.
        """
        rows = history.best_rows()
        sizes = history.sizes[rows] - self._n_fixed
        if stopped_at is not None and stopped_at.sum() in sizes:
            return rows[sizes == stopped_at.sum()][0]
        legal = rows[(self.space.min_size <= sizes) & (sizes <= self.space.max_size)]
        if len(legal) == 0 and any_size:
            legal = rows
        if len(legal) and len(history.costs):
            # The cheapest good subset need not be the best of its size.
            others = history.affordable_rows()
            others = others[np.isin(history.sizes[others], history.sizes[legal])]
            legal = np.concatenate([legal, others])
            legal = legal[np.lexsort([-rounded(history.values[legal]), history.costs[legal]])]
        return self._first_good_row(history, legal) if len(legal) else None

    def _first_good_row(self, history: History, rows: np.ndarray) -> int:
        values = history.values[rows]
        best = values.argmax()
        if not np.isfinite(values[best]):
            return rows[best]
        magnitude = max(abs(values[best]), abs(values[np.isfinite(values)][0]))
        slack = _ROUNDING * magnitude + self._allowed_loss(history.standard_errors[rows[best]])
        return rows[(values >= values[best] - slack).argmax()]

    def _allowed_loss(self, standard_error: float) -> float:
        return 0.0


class OneStandardErrorRule(SizeRule):
    """The smallest subset within one standard error of the best score wins."""

    def __init__(self, space: Subsets, n_fixed: int, n_samples: int) -> None:
        super().__init__(space, n_fixed)
        self._bias = _SHARE_OF_BIAS * selection_bias(space.n, n_samples)

    @property
    def favours_small(self) -> bool:
        return True

    def price_of_column(self, standard_error: float) -> float:
        # Without a price, a search gathers the columns that help only by chance.
        return _PRICE * self._bias * standard_error

    def least_gain(self, standard_error: float) -> float:
        return standard_error * max(self._bias, _LEAST_GAIN / _PATIENCE)

    def ends_path(self, values: list[float], adding: bool, standard_error: float) -> bool:
        if len(values) <= _PATIENCE:
            return False
        earlier = max(values[:-_PATIENCE])
        recent = max(values[-_PATIENCE:])
        if earlier == -math.inf:
            return False
        # Additions pay by gaining more than chance would; removals pay unless they lose.
        if adding:
            return recent <= earlier + _PATIENCE * self.least_gain(standard_error)
        return recent < earlier - standard_error

    def _allowed_loss(self, standard_error: float) -> float:
        return standard_error


def selection_bias(n_candidates: int, n_samples: int) -> float:
    """What the best of many useless columns adds to a score, in standard errors of that score.

    In least squares it removes ``(2 log p - 2) / n`` of the error, which is itself uncertain by
    ``sqrt(2 / n)``.
    """
    return max(2 * math.log(max(n_candidates, 1)) - 2, 0) / math.sqrt(2 * n_samples)
