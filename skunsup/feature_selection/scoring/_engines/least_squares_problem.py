"""A criterion on least squares, in the form in which a search can bound it."""

from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LinearRegression

from skunsup.feature_selection._task.criteria import Criterion
from skunsup.feature_selection._task.folds import Folds
from skunsup.feature_selection._task.likelihood import LEAST_UNEXPLAINED
from skunsup.feature_selection.scoring._engines.family_rows import rows_of, served_columns
from skunsup.feature_selection.scoring._family import Rows
from skunsup.feature_selection.scoring._linalg.compression import compressed
from skunsup.feature_selection.scoring._models.least_squares import LeastSquares


class LeastSquaresProblem(NamedTuple):
    """A subset is the better, the less ``max(squared error, floor) * prices[rank]`` is."""

    # By row and model column. Each column, and `y`, has the length one or zero.
    table: np.ndarray
    y: np.ndarray
    # The column of X that each model column comes from.
    sources: np.ndarray
    # They rise with the rank, and are infinite once no degree of freedom is left.
    prices: np.ndarray
    floor: float


def least_squares_problem(folds: Folds) -> LeastSquaresProblem | None:
    """None unless the columns of one table give the criterion of every subset."""
    model = folds.stages.model.estimator
    criterion = folds.task.scorer
    if type(model) is not LinearRegression or not isinstance(criterion, Criterion):
        return None
    fold = folds.shared(0)
    is_served, left_out = served_columns(fold, model, LeastSquares)
    encoding = fold.encoding
    has_other_weights = ("sample_weight" in fold.fit_params) != (
        "sample_weight" in fold.score_params
    )
    if left_out or encoding.failures or encoding.dense_inputs or has_other_weights:
        return None

    def reload() -> Rows:
        return rows_of(fold, is_served, None, reload, may_overwrite=False, as_sparse=False)

    rows = reload()
    weights = np.ones(len(rows.y)) if rows.weights is None else rows.weights
    table, y = compressed(*(criterion.unit_columns(part, weights) for part in (rows.train, rows.y)))
    ranks = np.arange(table.shape[1] + 1)
    n_parameters = ranks + criterion.has_intercept
    with np.errstate(over="ignore"):
        prices = np.exp(criterion.penalties(n_parameters, weights.sum()) / weights.sum())
    prices[criterion.is_saturated(ranks, weights)] = np.inf
    return LeastSquaresProblem(table, y[:, 0], encoding.sources, prices, LEAST_UNEXPLAINED)
