"""LinearRegression for a criterion, which needs the maximum of the likelihood in any units."""

import numpy as np
from sklearn.base import clone

from skunsup._core.aliases import Estimator
from skunsup.feature_selection._task.criteria import RANK_CUTOFF
from skunsup.feature_selection.scoring._family import Rows
from skunsup.feature_selection.scoring._models.least_squares import LeastSquares


class UnitLeastSquares(LeastSquares):
    """All columns get the same range, so that only collinear ones have small singular values."""

    def __init__(self, model: Estimator, rows: Rows) -> None:
        exact = clone(model).set_params(tol=RANK_CUTOFF) if hasattr(model, "tol") else model
        super().__init__(exact, _in_like_units(rows, model.fit_intercept))


def _in_like_units(rows: Rows, is_centred: bool) -> Rows:
    ranges = np.ptp(rows.train, axis=0) if is_centred else np.abs(rows.train).max(axis=0)
    # A power of two changes no digit.
    _, exponents = np.frexp(ranges)
    return rows._replace(
        train=np.ldexp(rows.train, -exponents),
        test=np.ldexp(rows.test, -exponents),
        reload=lambda: _in_like_units(rows.reload(), is_centred),
    )
