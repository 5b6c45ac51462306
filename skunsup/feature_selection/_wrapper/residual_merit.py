"""What each column of any table explains of the errors that a model makes on held-out rows."""

from functools import cached_property

import numpy as np
from scipy.special import expit

from skunsup._core.input import tables
from skunsup._core.input.columns import as_matrix, columns_of
from skunsup._numerics.levels import Coarsening, Levels
from skunsup.feature_selection.scoring import HeldOut, Task

_N_BINS_ALONE = 8
_N_BINS_IN_PAIR = 3
# Labels that have less than this share of the rows are pooled: alone, and in a pair.
_RARE_ALONE = 0.005
_RARE_IN_PAIR = 0.05
# A tall table is sampled, which bounds the memory. A wide one still keeps rows enough for 9 cells.
_MAX_CELLS = 2**21
_MIN_ROWS = 5_000
# Each partner takes a pass over the table, and adds chances for noise to stand out.
_MAX_PARTNERS = 32


class ResidualMerit:
    """Sums of squares between the bins of a column, less what chance would give.

    Numbers go into bins of equal counts, labels are their own bins, and gaps have one too.
    """

    def __init__(self, task: Task) -> None:
        self._task = task

    def beside(self, base: np.ndarray, held_out: HeldOut | None, method: str) -> np.ndarray:
        """The merit of each column by itself, or jointly with one of `base` if that is more.

        `held_out` is what `method` predicts from `base`. Without it, the residuals are the target.
        """
        residuals = self._residuals(held_out, method)
        merits = self._alone.explained(residuals, np.zeros(len(residuals), dtype=int))
        members = np.flatnonzero(base)
        for partner in members[np.argsort(-self._of_target[members])][:_MAX_PARTNERS]:
            joint = self._in_pairs.explained(residuals, self._in_pairs.codes(partner))
            merits = np.maximum(merits, joint)
        return merits

    def _residuals(self, held_out: HeldOut | None, method: str) -> np.ndarray:
        """Zero for a row that no fold holds out."""
        targets = self._targets
        weights = self._weights
        predictions = np.zeros_like(targets)
        if held_out is not None:
            predictions, is_held_out = self._by_row(held_out, method)
            weights = weights * is_held_out
        if not weights.any():
            return np.zeros_like(targets)
        targets = targets - np.average(targets, axis=0, weights=weights)
        predictions = predictions - np.average(predictions, axis=0, weights=weights)
        # An overconfident model's residuals would hold its own noise, and hide the columns'.
        variation = (weights @ predictions**2).sum()
        slope = (weights @ (targets * predictions)).sum() / variation if variation > 0 else 0.0
        return (targets - slope * predictions) * weights[:, None]

    def _by_row(self, held_out: HeldOut, method: str) -> tuple[np.ndarray, np.ndarray]:
        """Each sampled row's mean prediction in the form of `_targets`, and whether it has any."""
        rows, values = held_out
        classes = self._task.classes
        if classes is not None and method == "predict":
            values = values.reshape(-1, 1) == classes
        values = values.reshape(len(rows), -1).astype(float)
        if method == "decision_function":
            values = expit(values)
        values = np.nan_to_num(values[:, -self._targets.shape[1] :], posinf=0, neginf=0)
        n_rows = self._task.X.shape[0]
        counts = np.bincount(rows, minlength=n_rows)[self._rows]
        sums = np.column_stack([np.bincount(rows, each, n_rows)[self._rows] for each in values.T])
        return sums / np.maximum(counts, 1)[:, None], counts > 0

    @cached_property
    def _rows(self) -> np.ndarray:
        n_rows, n_columns = self._task.X.shape
        n_sampled = min(n_rows, max(_MAX_CELLS // n_columns, _MIN_ROWS))
        return np.linspace(0, n_rows - 1, n_sampled).astype(int)

    @cached_property
    def _targets(self) -> np.ndarray:
        """A column for each target or class. Of two classes, the second stands for both."""
        assert self._task.y is not None
        y = self._task.y[self._rows]
        classes = self._task.classes
        if classes is None:
            return np.column_stack([column.as_floats() for column in columns_of(y)])
        return (y[:, None] == classes[1 if len(classes) == 2 else 0 :]).astype(float)

    @cached_property
    def _weights(self) -> np.ndarray:
        given = self._task.score_params.get("sample_weight")
        return np.ones(len(self._rows)) if given is None else np.asarray(given, float)[self._rows]

    @cached_property
    def _of_target(self) -> np.ndarray:
        residuals = self._residuals(None, "predict")
        return self._alone.explained(residuals, np.zeros(len(residuals), dtype=int))

    @cached_property
    def _alone(self) -> Levels:
        return self._levels(_N_BINS_ALONE, _RARE_ALONE)

    @cached_property
    def _in_pairs(self) -> Levels:
        return self._levels(_N_BINS_IN_PAIR, _RARE_IN_PAIR)

    def _levels(self, n_bins: int, rare_share: float) -> Levels:
        table = as_matrix(tables.take_rows(self._task.X, self._rows), allows_infinity=True)
        min_count = max(round(rare_share * len(self._rows)), 2)
        return Levels(*table, Coarsening(n_bins, n_bins, min_count))
