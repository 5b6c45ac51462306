"""LogisticRegression with an L2 penalty or none, solved to its optimum."""

from collections.abc import Callable
from functools import cache
from typing import Any, ClassVar

import numpy as np
from sklearn.linear_model import LogisticRegression

from skunsup.feature_selection.scoring import _family as family
from skunsup.feature_selection.scoring._family import Family, Predictor, Rows, Unsupported
from skunsup.feature_selection.scoring._linalg.normal_equations import centre
from skunsup.feature_selection.scoring._models import logistic_kernels as kernels
from skunsup.feature_selection.scoring._models.responses import from_values

# With more coefficients than this, a Hessian costs more than a refit.
MAX_COEFFICIENTS = 700


class Logistic(Family):
    """A flip starts from the base's solution and inverse Hessian, bordered or downdated."""

    serves: ClassVar = {
        LogisticRegression: {
            "C": lambda C: np.inf == C or (family.is_non_negative(C) and C > 0),
            "alpha": family.is_non_negative,
            "penalty": family.among("l2", None),
            "l1_ratio": family.among(0),
            "fit_intercept": family.is_flag,
            "class_weight": family.is_class_weight,
            # Not liblinear, which penalises the intercept too.
            "solver": family.among("lbfgs", "newton-cg", "newton-cholesky", "sag", "saga"),
            "tol": family.is_non_negative,
            "max_iter": family.is_count,
            "warm_start": family.is_flag,
            "random_state": family.is_any,
            "n_jobs": family.is_any,
        }
    }

    def __init__(self, model: Any, load: Callable[[], Rows], response: str) -> None:
        rows = load()
        train, test, n_classes = rows.train, rows.test, len(rows.classes)
        self._response, self._codes = response, rows.codes
        weights = family.row_weights(rows, model.class_weight, balances_weights=_balances_weights())
        weights = np.ones(len(train)) if weights is None else weights
        if not np.bincount(rows.y, weights).all():
            raise Unsupported("a class has no weight")
        if model.fit_intercept:
            centre(train, weights, test)
        # Standard columns and weights that sum to one make every tolerance free of units.
        strength, weights = _penalty_strength(model) / weights.sum(), weights / weights.sum()
        squares = np.einsum("i,ij,ij->j", weights, train, train)
        scales = np.where(squares > 0, 1 / np.sqrt(squares + strength), 0.0)
        penalties = np.where(squares > 0, strength * scales**2, 1.0)
        # The last column is the intercept's, which a model without one leaves at zero.
        ones, self._intercept = float(model.fit_intercept), np.array([train.shape[1]])
        train, self._test = (_with_row(X.T * scales[:, None], ones) for X in (train, test))
        penalties = np.append(penalties, 1 - ones)
        classes = np.arange(n_classes) if n_classes > 2 else np.array([1])
        self._targets, self._weights = (rows.y == classes[:, None]).astype(float), weights
        self._max_size = MAX_COEFFICIENTS // len(classes)
        self._data = train, self._test, penalties, self._targets, weights, bool(strength > 0)

    @staticmethod
    def cost(n_train: int, n_test: int, width: int, size: float, is_flip: bool) -> float:
        return (2 if is_flip else 10) * n_train * width * (size + 10)

    def predict(self, masks: np.ndarray) -> np.ndarray:
        logits = np.full((len(masks), len(self._targets), self._test.shape[1]), np.nan)
        for subset, mask in enumerate(masks):
            if len(columns := np.flatnonzero(mask)) <= self._max_size:
                self._fit(self._design(columns), self._response == "labels", logits[subset])
        return from_values(logits, self._response, self._codes)

    def flips(self, base: np.ndarray, adding: bool, n_flips: int) -> Predictor | None:
        if len(base) > self._max_size:
            return None
        X, test, penalties = design = self._design(base)
        logits = np.empty((len(self._targets), test.shape[1]))
        coefs, inverse = self._fit(design, False, logits)
        work = np.empty((2, *self._targets.shape))
        kernels.fill_gradient(X, penalties, self._data, coefs, work, np.empty(len(coefs)))
        is_definite = kernels.invert_hessian(X, penalties, work[0], self._weights, inverse)
        if np.isnan(logits[0, 0]) or not is_definite:
            return None
        start = self._data, coefs, inverse, kernels.curvatures(work[0], self._weights)

        def predict(positions: np.ndarray) -> np.ndarray:
            own = self._design(np.append(base, 0)) if adding else design
            flips = positions if adding else np.searchsorted(base, positions) + 1
            logits = kernels.fit_flips(*own, *start, self._response == "labels", flips)
            return from_values(logits, self._response, self._codes)

        return predict

    def _design(self, columns: np.ndarray) -> tuple[np.ndarray, ...]:
        """The training values, test values and penalties of the intercept and of `columns`."""
        columns = np.concatenate([self._intercept, columns])
        return tuple(array.take(columns, axis=0) for array in self._data[:3])

    def _fit(self, design: tuple, only_labels: bool, logits: np.ndarray) -> tuple:
        """Fit from zero and fill in the test `logits`; give coefficients and inverse Hessian."""
        size = len(design[0]) * len(self._targets)
        coefs, inverse = np.zeros(size), np.zeros((size, size))
        kernels.minimize(*design, self._data, coefs, inverse, -1, only_labels, logits)
        return coefs, inverse


def _with_row(rows: np.ndarray, value: float) -> np.ndarray:
    return np.ascontiguousarray(np.vstack([rows, np.full(rows.shape[1], value)]))


def _penalty_strength(model: LogisticRegression) -> float:
    """scikit-learn's versions spell the penalty in several ways."""
    if getattr(model, "penalty", "l2") is None:
        return 0.0
    return float(model.alpha if isinstance(getattr(model, "C", ""), str) else 1 / model.C)


@cache
def _balances_weights() -> bool:
    """Whether this scikit-learn's "balanced" evens out the classes' weights, or their rows."""
    fitted = LogisticRegression(class_weight="balanced").fit(
        [[0], [0]], [0, 1], sample_weight=[1, 9]
    )
    return bool(abs(fitted.intercept_[0]) < 1)
