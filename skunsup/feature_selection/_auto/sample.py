"""The part of any table that the cheap rankings read: dense, numeric and bounded in size."""

from typing import NamedTuple, Self

import numpy as np

from skunsup._core.input import tables
from skunsup._core.input.columns import as_matrix, columns_of, dense_columns, factorize
from skunsup.feature_selection._wrapper.linear_merit import LinearMerit
from skunsup.feature_selection.scoring import Task

# A sample takes at most 64 MB, and a ranking of it a few seconds.
_MAX_CELLS = 2**23
# With more rows a ranking hardly changes. A wider table gives up columns, and keeps the minimum.
_MAX_ROWS = 20_000
_MIN_ROWS = 2_000


class Sample(NamedTuple):
    """Some rows and columns of a task.

    Attributes
    ----------
    columns : ndarray of shape (n_columns,)
        Their positions in X.
    values : ndarray of shape (n_columns, n_rows)
        With codes for labels, and NaN for a gap or an infinite value.
    is_label : ndarray of shape (n_columns,)
    targets : ndarray of shape (n_rows, n_targets)
        Each numeric target in units of its spread, or a column for each class.
    weights : ndarray of shape (n_rows,)
        Positive, with a mean of one.
    """

    columns: np.ndarray
    values: np.ndarray
    is_label: np.ndarray
    targets: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, task: Task, merit: LinearMerit, is_fixed: np.ndarray, seed: int) -> Self:
        """Of too many columns it keeps the fixed ones, and those of the most `merit`."""
        weights = row_weights(task)
        if weights is None or not weights.any():
            weights = np.ones(task.X.shape[0])
        rows = _sampled_rows(task, weights, seed)
        columns = np.arange(task.X.shape[1])
        table = tables.take_rows(task.X, rows)
        if len(rows) * len(columns) > _MAX_CELLS:
            order = np.lexsort((-merit.alone, ~is_fixed))
            columns = np.sort(order[: _MAX_CELLS // len(rows)])
            table = tables.take_columns(table, columns)
        matrix, is_label = as_matrix(table, allows_infinity=True)
        values = dense_columns(matrix, slice(None))
        values[np.isinf(values)] = np.nan
        weights = weights[rows] / weights[rows].mean()
        return cls(columns, values, is_label, _targets(task, rows), weights)


def row_weights(task: Task) -> np.ndarray | None:
    """Those that the scorer gets, or else those of a fit."""
    for name, value in [*task.score_params.items(), *task.fit_params.items()]:
        if name.rpartition("__")[2] == "sample_weight":
            return np.asarray(value, dtype=float)
    return None


def _sampled_rows(task: Task, weights: np.ndarray, seed: int) -> np.ndarray:
    rows = np.flatnonzero(weights > 0)
    n_sampled = np.clip(_MAX_CELLS // task.X.shape[1], _MIN_ROWS, _MAX_ROWS)
    if len(rows) <= n_sampled:
        return rows
    keys = np.random.default_rng(seed).exponential(size=len(rows))
    if task.classes is not None and task.y is not None:
        # Each class has the same chance, so that a rare one is not lost.
        codes = factorize(task.y[rows]).codes
        keys *= np.bincount(codes, weights[rows])[codes]
    return np.sort(rows[np.argpartition(keys, n_sampled)[:n_sampled]])


def _targets(task: Task, rows: np.ndarray) -> np.ndarray:
    assert task.y is not None
    blocks = []
    for column in columns_of(task.y[rows], "y"):
        if column.is_label or task.classes is not None:
            distinct, codes = factorize(column.values)
            # Of two classes, the second stands for both.
            blocks.append(codes[:, None] == np.arange(len(distinct) == 2, len(distinct)))
        else:
            numbers = column.as_floats()
            blocks.append((numbers[:, None] - numbers.mean()) / (numbers.std() or 1.0))
    return np.concatenate(blocks, axis=1, dtype=float)
