"""LinearDiscriminantAnalysis, from each fold's class means and scatter within classes."""

from collections.abc import Callable
from functools import cache, cached_property
from typing import Any, ClassVar

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from skunsup._core.execution.jit import summing_kernel
from skunsup.feature_selection.scoring import _family as family
from skunsup.feature_selection.scoring._family import Family, Predictor, Rows, Unsupported
from skunsup.feature_selection.scoring._linalg.normal_equations import (
    MAX_INFLATION,
    NormalEquations,
    centre,
)
from skunsup.feature_selection.scoring._linalg.singular import PseudoInverse
from skunsup.feature_selection.scoring._models.least_squares import LeastSquares
from skunsup.feature_selection.scoring._models.responses import (
    RankOne,
    declined,
    from_rank_one,
    from_values,
)


class LinearDiscriminant(Family):
    """Class c scores ``x' S^-1 m_c - m_c' S^-1 m_c / 2 + log prior_c``.

    The means go along as extra test rows, which yields the second term. A subset in which the
    estimator would drop a direction between the means for being under its `tol` is declined.
    """

    serves: ClassVar = {
        LinearDiscriminantAnalysis: {
            "priors": family.is_distribution,
            "store_covariance": family.is_flag,
            "tol": lambda tol: family.is_non_negative(tol) and tol >= 1e-6,
        }
    }
    takes_weights = False
    cost = staticmethod(LeastSquares.cost)

    def __init__(self, model: Any, load: Callable[[], Rows], response: str) -> None:
        rows, self._load = load(), load
        if len(rows.train) <= len(rows.classes):
            raise Unsupported("there are no more rows than classes")
        self._response, self._tol = response, getattr(model, "tol", 1e-4)
        self._codes, self._n_test = rows.codes, len(rows.test)
        self._priors = priors = family.checked_priors(model.priors, np.bincount(rows.y))
        self._offsets = np.diff(np.log(priors)) if len(priors) == 2 else np.log(priors)
        self._pair_weights = np.sqrt(np.outer(priors, priors))
        self._divisor = len(rows.train) - len(priors) * self._is_unbiased()
        is_whole = rows.train[0] % 1 == 0
        train, contrasts, test = self._design(rows)
        limit = min(MAX_INFLATION, 0.1 / self._tol**2)
        self._equations = NormalEquations(
            train, self._divisor * contrasts.T, test, max_inflation=limit
        )
        self._is_zero = self._equations.is_zero
        # The estimator's mean of such a constant is inexact, and it scales that error up.
        self._is_erratic = self._is_zero & ~(is_whole & ~contrasts.any(axis=0))

    @staticmethod
    def _is_unbiased() -> bool:
        return _is_scatter_unbiased()

    def _design(self, rows: Rows) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The training rows about their class means, the means' contrasts, and the test rows."""
        train, test, y = rows[:3]
        centre(train, None, test)
        train = train[np.argsort(y, kind="stable")]
        by_class = np.split(train, np.bincount(y).cumsum()[:-1])
        means = np.array([centre(members, None) for members in by_class])
        if len(means) == 2:
            return train, means[1:] - means[:1], test - means.mean(axis=0)
        middle = self._priors @ means
        return train, means - middle, np.vstack([test, means]) - middle

    @cached_property
    def _singular(self) -> PseudoInverse:
        train, contrasts, test = self._design(self._load())
        spread = np.where(self._is_zero, 1.0, train.std(axis=0))
        train /= spread * np.sqrt(self._divisor)
        return PseudoInverse(train, (contrasts / spread).T, test / spread, self._tol)

    def predict(self, masks: np.ndarray) -> np.ndarray:
        outputs, is_doubtful = self._equations.solve(masks)
        for row in np.flatnonzero(is_doubtful):
            outputs[row] = self._singular.solve(np.flatnonzero(masks[row]))
        n_varying = np.count_nonzero(masks & ~self._is_zero, axis=1)
        is_doubtful = (n_varying == 0) | (masks & self._is_erratic).any(axis=1)
        offsets = self._offsets
        if len(offsets) > 1:
            between = outputs[:, :, self._n_test :]
            offsets = offsets - between.diagonal(axis1=1, axis2=2) / 2
            is_doubtful |= self._drops_direction(between, n_varying)
        values = outputs[:, :, : self._n_test] + offsets[..., None]
        return declined(from_values(values, self._response, self._codes), is_doubtful)

    def flips(self, base: np.ndarray, adding: bool, n_flips: int) -> Predictor | None:
        update = self._equations.additions(base) if adding else self._equations.removals(base)
        if update is None and not adding:
            update = self._singular.removals(base)
        if update is None or self._is_erratic[base].any():
            return None
        n_in_base, n = np.count_nonzero(~self._is_zero[base]), self._n_test

        def predict(positions: np.ndarray) -> np.ndarray:
            fits, is_doubtful = update(positions)
            n_varying = n_in_base + (2 * adding - 1) * ~self._is_zero[positions]
            is_doubtful |= (n_varying == 0) | self._is_erratic[positions]
            offsets = self._offsets
            if len(offsets) > 1:
                between = fits.coefs[:, :, None] * fits.directions[:, None, n:] + fits.base[:, n:]
                offsets = offsets - between.diagonal(axis1=1, axis2=2) / 2
                is_doubtful |= self._drops_direction(between, n_varying)
                fits = RankOne(fits.base[:, :n], fits.coefs, fits.directions[:, :n])
            return declined(from_rank_one(fits, offsets, self._response, self._codes), is_doubtful)

        return predict

    def _drops_direction(self, between: np.ndarray, n_columns: np.ndarray) -> np.ndarray:
        """Whether the class means span a direction that is real, yet under `tol`."""
        ranks = np.minimum(n_columns, len(self._offsets) - 1)
        suspect = _last_pivot_shares(between * self._pair_weights, ranks) < 100 * self._tol**2
        if suspect.any():
            spectra = np.linalg.eigvalsh(np.nan_to_num(between[suspect]) * self._pair_weights)
            shares = spectra / spectra[:, -1:]
            suspect[suspect] = ((shares > 1e-14) & (shares < 1.01 * self._tol**2)).any(axis=1)
        return suspect


@summing_kernel
def _last_pivot_shares(matrices: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """About each matrix's least eigenvalue within its rank, as a share of its trace."""
    shares, n = np.ones(len(matrices)), matrices.shape[1]
    pivot_row = np.empty(n)
    for which in range(len(matrices)):
        matrix, trace = matrices[which], 0.0
        for i in range(n):
            trace += matrix[i, i]
        for _ in range(ranks[which]):
            pivot = 0
            for i in range(n):
                pivot = i if matrix[i, i] > matrix[pivot, pivot] else pivot
            shares[which] = matrix[pivot, pivot] / trace
            if not shares[which] > 0:
                break
            for i in range(n):
                pivot_row[i] = matrix[pivot, i]
            for i in range(n):
                factor = pivot_row[i] / pivot_row[pivot]
                for j in range(n):
                    matrix[i, j] -= factor * pivot_row[j]
    return shares


@cache
def _is_scatter_unbiased() -> bool:
    """Whether this scikit-learn divides the scatter by rows less classes, or by rows."""
    fitted = LinearDiscriminantAnalysis().fit([[-1.0], [1.0], [0.0], [2.0]], [0, 0, 1, 1])
    return bool(fitted.coef_[0, 0] < 0.75)
