"""LinearDiscriminantAnalysis, from each fold's class means and scatter within classes."""

from collections.abc import Callable
from functools import partial
from typing import ClassVar, NamedTuple

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from skunsup._core import versions
from skunsup._core.aliases import Estimator
from skunsup._core.execution.jit import summing_kernel
from skunsup.feature_selection._task.blocks import Blocks
from skunsup.feature_selection.scoring._family import (
    Family,
    Predictions,
    Response,
    Rows,
    StepPredictor,
    Unsupported,
)
from skunsup.feature_selection.scoring._linalg.centring import centre
from skunsup.feature_selection.scoring._linalg.normal_equations import (
    MAX_INFLATION,
    NormalEquations,
)
from skunsup.feature_selection.scoring._linalg.outputs import Outputs, as_array, on_rows
from skunsup.feature_selection.scoring._linalg.singular import PseudoInverse
from skunsup.feature_selection.scoring._linalg.solver import SubsetSolver
from skunsup.feature_selection.scoring._models import parameters
from skunsup.feature_selection.scoring._models.least_squares import LeastSquares
from skunsup.feature_selection.scoring._models.responses import from_outputs

# Moments hold squared singular values, and cannot tell on which side of a smaller `tol` one is.
_LEAST_TOL = 1e-6
DEFAULT_TOL = 1e-4
# The inflation is at least the inverse of the least eigenvalue, and must stay this far under the
# inverse of the estimator's cutoff.
INFLATION_MARGIN = 10
# A Cholesky pivot can overstate the least eigenvalue by about this factor.
_PIVOT_MARGIN = 100
# An eigenvalue under this share of the largest is zero but for rounding.
_ROUNDING = 1e-14
# One that is so close above the cutoff might be under it in the estimator's arithmetic.
_CLOSE_ABOVE = 1.01


class _Design(NamedTuple):
    # The training rows less their class's mean.
    train: np.ndarray
    # Each class's mean less the overall one; for two classes, their one difference.
    contrasts: np.ndarray
    # The centred test rows. With more than two classes, the means follow them as further rows.
    test: np.ndarray


class LinearDiscriminant(Family):
    """Class c scores ``x' S^-1 m_c - m_c' S^-1 m_c / 2 + log prior_c``.

    The means go along as extra test rows, which yields the second term. A subset in which the
    estimator would drop a direction between the means for being under its `tol` is declined.
    """

    serves: ClassVar = {
        LinearDiscriminantAnalysis: {
            "priors": parameters.is_distribution,
            "store_covariance": parameters.is_flag,
            "tol": parameters.at_least(_LEAST_TOL),
        }
    }
    cost = staticmethod(LeastSquares.cost)
    _pseudo_inverse: ClassVar = PseudoInverse

    def __init__(self, model: Estimator, rows: Rows) -> None:
        if len(rows.train) <= len(rows.classes):
            raise Unsupported("there are no more rows than classes")
        self._tol = model.tol or DEFAULT_TOL
        self._n_test = len(rows.test)
        priors = parameters.checked_priors(model.priors, np.bincount(rows.y))
        self._offsets = np.diff(np.log(priors)) if len(priors) == 2 else np.log(priors)
        self._pair_weights = np.sqrt(np.outer(priors, priors))

        divisor = len(rows.train) - len(priors) * self._is_unbiased()
        is_whole = rows.train[0] % 1 == 0
        design = _design(rows, priors)
        equations = NormalEquations(
            design.train,
            divisor * design.contrasts.T,
            design.test,
            max_inflation=min(MAX_INFLATION, 1 / (INFLATION_MARGIN * self._tol**2)),
        )
        make_singular = partial(
            _singular_solver, self._pseudo_inverse, rows.reload, priors, divisor, self._tol
        )
        self._solver = SubsetSolver(equations, make_singular)
        self._varies = (~equations.is_zero).astype(int)
        # A column without scatter is harmless only as a constant whose mean the estimator gets
        # exactly. It scales up the error of any other.
        self._is_erratic = equations.is_zero & (~is_whole | design.contrasts.any(axis=0))

    @staticmethod
    def _is_unbiased() -> bool:
        return versions.is_lda_scatter_unbiased()

    def predict(self, masks: np.ndarray, response: Response) -> Predictions:
        outputs, declined = self._solver.solve(masks)
        declined |= (masks & self._is_erratic).any(axis=1)
        return self._respond(outputs, masks @ self._varies, response, declined)

    def step(self, base: np.ndarray, adding: bool, n_subsets: int) -> StepPredictor | None:
        update = None if self._is_erratic[base].any() else self._solver.step(base, adding)
        if update is None:
            return None
        n_in_base = self._varies[base].sum()

        def predict(blocks: Blocks, response: Response) -> Predictions:
            outputs, declined = update(blocks)
            declined |= blocks.reduce(np.logical_or, self._is_erratic)
            n_changed = blocks.reduce(np.add, self._varies)
            n_varying = n_in_base + (n_changed if adding else -n_changed)
            return self._respond(outputs, n_varying, response, declined)

        return predict

    def _respond(
        self, outputs: Outputs, n_varying: np.ndarray, response: Response, declined: np.ndarray
    ) -> Predictions:
        declined |= n_varying == 0
        offsets = self._offsets
        if len(offsets) > 1:
            between = as_array(on_rows(outputs, slice(self._n_test, None)))
            offsets = offsets - between.diagonal(axis1=1, axis2=2) / 2
            declined |= self._drops_direction(between, n_varying)
            outputs = on_rows(outputs, slice(self._n_test))
        return from_outputs(outputs, offsets, response, declined)

    def _drops_direction(self, between: np.ndarray, n_columns: np.ndarray) -> np.ndarray:
        """Whether the class means span a direction that is real, yet under `tol`."""
        cutoff = self._tol**2
        ranks = np.minimum(n_columns, len(self._offsets) - 1)
        suspect = _last_pivot_shares(between * self._pair_weights, ranks) < _PIVOT_MARGIN * cutoff
        if suspect.any():
            spectra = np.linalg.eigvalsh(np.nan_to_num(between[suspect]) * self._pair_weights)
            shares = spectra / spectra[:, -1:]
            suspect[suspect] = ((shares > _ROUNDING) & (shares < _CLOSE_ABOVE * cutoff)).any(axis=1)
        return suspect


def _design(rows: Rows, priors: np.ndarray) -> _Design:
    centre(rows.train, None, rows.test)
    train = rows.train[np.argsort(rows.y, kind="stable")]
    by_class = np.split(train, np.bincount(rows.y).cumsum()[:-1])
    means = np.array([centre(members, None) for members in by_class])
    if len(means) == 2:
        return _Design(train, means[1:] - means[:1], rows.test - means.mean(axis=0))
    middle = priors @ means
    return _Design(train, means - middle, np.vstack([rows.test, means]) - middle)


def _singular_solver(
    kind: type[PseudoInverse],
    reload: Callable[[], Rows],
    priors: np.ndarray,
    divisor: int,
    tol: float,
) -> PseudoInverse:
    """The estimator's cutoff applies to standardized columns."""
    train, contrasts, test = _design(reload(), priors)
    spread = train.std(axis=0)
    spread[spread == 0] = 1.0
    train /= spread * np.sqrt(divisor)
    return kind(train, (contrasts / spread).T, test / spread, tol)


@summing_kernel
def _last_pivot_shares(matrices: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """About each matrix's least eigenvalue within its rank, as a share of its trace.

    That is the last pivot of a Cholesky factorization that takes the largest first.
    """
    n = matrices.shape[1]
    shares = np.ones(len(matrices))
    pivot_row = np.empty(n)
    for which in range(len(matrices)):
        matrix = matrices[which]
        trace = 0.0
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
