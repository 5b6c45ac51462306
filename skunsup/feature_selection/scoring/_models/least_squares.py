"""LinearRegression, Ridge and RidgeClassifier, from each fold's centred moments."""

from collections.abc import Callable
from functools import cache, cached_property
from typing import Any, ClassVar

import numpy as np
from sklearn.linear_model import LinearRegression, Ridge, RidgeClassifier

from skunsup.feature_selection.scoring import _family as family
from skunsup.feature_selection.scoring._family import Family, Predictor, Rows, Rule
from skunsup.feature_selection.scoring._linalg.normal_equations import NormalEquations, centre
from skunsup.feature_selection.scoring._linalg.singular import SingularSolver
from skunsup.feature_selection.scoring._models.responses import from_rank_one, from_values

_SHARED: dict[str, Rule] = {
    "fit_intercept": family.is_flag,
    "copy_X": family.is_flag,
    "tol": family.is_non_negative,
}
_RIDGE: dict[str, Rule] = _SHARED | {
    "alpha": family.is_non_negative,
    "solver": family.among("cholesky", "svd", "lsqr", "sparse_cg", "sag", "saga"),
    "max_iter": family.is_count,
    "random_state": family.is_any,
}


class LeastSquares(Family):
    serves: ClassVar = {
        LinearRegression: _SHARED | {"n_jobs": family.is_any},
        Ridge: _RIDGE,
        RidgeClassifier: _RIDGE | {"class_weight": family.is_class_weight},
    }

    def __init__(self, model: Any, load: Callable[[], Rows], response: str) -> None:
        self._model, self._load, self._response = model, load, response
        train, y, test, self._intercepts, self._codes = self._design()
        self._ridge = float(getattr(model, "alpha", 0))
        self._cutoff = _rank_cutoff(model, train.shape) if type(model) is LinearRegression else 0.0
        # Without its penalty, Ridge's answer to singular equations is an accident of rounding.
        self._has_defined_answer = self._ridge > 0 or type(model) is LinearRegression
        self._equations = NormalEquations(
            train, train.T @ y, test, ridge=self._ridge, cutoff=self._cutoff
        )

    @staticmethod
    def cost(n_train: int, n_test: int, width: int, size: float, is_flip: bool) -> float:
        if is_flip:
            return n_test * (0.5 * width + 0.05 * size) + 0.05 * size**2
        return 0.2 * n_test * width * size + 0.1 * size**2 * min(size, n_train) + 100

    def predict(self, masks: np.ndarray) -> np.ndarray:
        outputs, is_doubtful = self._equations.solve(masks)
        for row in np.flatnonzero(is_doubtful):
            outputs[row] = self._solve_carefully(np.flatnonzero(masks[row]))
        return self._respond(outputs)

    def flips(self, base: np.ndarray, adding: bool, n_flips: int) -> Predictor | None:
        update = self._equations.additions(base) if adding else self._equations.removals(base)
        if update is None and not adding and self._has_defined_answer:
            update = self._singular.removals(base)
        if update is None:
            return None

        def predict(positions: np.ndarray) -> np.ndarray:
            fits, is_doubtful = update(positions)
            response = from_rank_one(fits, self._intercepts, self._response, self._codes)
            if is_doubtful.any():
                subsets = (np.setxor1d(base, [position]) for position in positions[is_doubtful])
                response[is_doubtful] = self._respond(
                    np.array([*map(self._solve_carefully, subsets)])
                )
            return response

        return predict

    def _design(self) -> tuple[np.ndarray, ...]:
        """The weighted and centred training rows and targets, test rows, intercepts and codes."""
        rows = self._load()
        train, y, weights = rows.train, rows.y, rows.weights
        if len(rows.classes):
            weights = family.row_weights(rows, self._model.class_weight, balances_weights=False)
            positive = np.arange(len(rows.classes)) if len(rows.classes) > 2 else np.array([1])
            y = np.where(y[:, None] == positive, 1.0, -1.0)
        intercepts = np.zeros(y.shape[1])
        if self._model.fit_intercept:
            centre(train, weights, rows.test)
            intercepts = centre(y, weights)
        if weights is not None:
            train *= np.sqrt(weights)[:, None]
            y *= np.sqrt(weights)[:, None]
        return train, y, rows.test, intercepts, rows.codes

    @cached_property
    def _singular(self) -> SingularSolver:
        train, y, test, _, _ = self._design()
        return SingularSolver(train, y, test, self._ridge, self._cutoff)

    def _solve_carefully(self, columns: np.ndarray) -> np.ndarray:
        outputs = self._singular.solve(columns)
        return outputs if self._has_defined_answer else outputs * np.nan

    def _respond(self, outputs: np.ndarray) -> np.ndarray:
        outputs += self._intercepts[:, None]
        return from_values(outputs, self._response, self._codes)


def _rank_cutoff(model: LinearRegression, shape: tuple[int, int]) -> float:
    return model.tol if _tol_is_the_cutoff() else max(shape) * float(np.finfo(float).eps)


@cache
def _tol_is_the_cutoff() -> bool:
    """Whether this scikit-learn's LinearRegression drops singular values by its `tol`."""
    if "tol" not in LinearRegression().get_params():
        return False
    return LinearRegression(fit_intercept=False, tol=0.1).fit(np.diag([1, 0.01]), [1, 1]).rank_ == 1
