"""LogisticRegression with an L2 penalty or none, solved to its optimum."""

from typing import ClassVar

import numpy as np
from sklearn.linear_model import LogisticRegression

from skunsup._core import versions
from skunsup._core.aliases import Estimator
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
from skunsup.feature_selection.scoring._models import logistic_kernels as kernels, parameters
from skunsup.feature_selection.scoring._models.responses import from_decisions

# With more coefficients than this, a Hessian costs more than a refit.
MAX_COEFFICIENTS = 700
# The first of the design's columns.
_INTERCEPT = np.array([0])


class Logistic(Family):
    """A step starts from the base's solution and inverse Hessian, bordered or downdated."""

    serves: ClassVar = {
        LogisticRegression: {
            "C": parameters.is_positive,
            "alpha": parameters.is_non_negative,
            "penalty": parameters.among("l2", None),
            "l1_ratio": parameters.among(0),
            "fit_intercept": parameters.is_flag,
            "class_weight": parameters.is_class_weight,
            # Not liblinear, which penalises the intercept too.
            "solver": parameters.among("lbfgs", "newton-cg", "newton-cholesky", "sag", "saga"),
            "tol": parameters.is_non_negative,
            "max_iter": parameters.is_count,
            "warm_start": parameters.is_flag,
            "n_jobs": parameters.is_any,
        }
    }
    takes_weights = True

    def __init__(self, model: Estimator, rows: Rows) -> None:
        weights = parameters.row_weights(
            rows, model.class_weight, balances_weights=versions.logistic_balances_weights()
        )
        weights = np.ones(len(rows.y)) if weights is None else weights
        if not np.bincount(rows.y, weights).all():
            raise Unsupported("a class has no weight")
        if model.fit_intercept:
            centre(rows.train, weights, rows.test)

        # Weights that sum to one make every tolerance free of the number of rows.
        self._strength = versions.penalty_strength(model) / weights.sum()
        self._weights = weights / weights.sum()
        self._intercept = float(model.fit_intercept)
        self._design, self._scales = self._standardized(rows.train, rows.test)
        n_classes = len(rows.classes)
        with_logit = np.arange(n_classes) if n_classes > 2 else np.array([1])
        targets = (rows.y == with_logit[:, None]).astype(float)
        self._loss = kernels.Loss(targets, self._weights, is_penalized=bool(self._strength > 0))
        self._max_size = MAX_COEFFICIENTS // len(with_logit)

    @staticmethod
    def cost(n_train: int, n_test: int, width: int, size: float, is_step: bool) -> float:
        # A fit from zero takes five times the iterations. An exponential costs ten columns.
        return (2 if is_step else 10) * n_train * width * (size + 10)

    def predict(self, masks: np.ndarray, response: Response) -> Predictions:
        logits = self._empty_logits(len(masks))
        n_train = len(self._weights)
        can_rotate = self._loss.is_penalized and n_train <= self._max_size
        max_size = n_train if can_rotate else self._max_size
        only_labels = response == "labels"
        declined = kernels.fit_subsets(
            *self._design, *self._loss, masks, max_size, only_labels, logits
        )
        if can_rotate:
            whole = np.ones((1, n_train), dtype=bool)
            for row in np.flatnonzero(masks.sum(axis=1) > n_train):
                design = self._rotated(np.flatnonzero(masks[row]))
                declined[row] = kernels.fit_subsets(
                    *design, *self._loss, whole, n_train, only_labels, logits[row : row + 1]
                )[0]
        return from_decisions(logits, response, declined)

    def step(self, base: np.ndarray, adding: bool, n_subsets: int) -> StepPredictor | None:
        if len(base) > self._max_size:
            return None
        wanted = np.concatenate([_INTERCEPT, base + len(_INTERCEPT)])
        design = kernels.Design(*(array.take(wanted, axis=0) for array in self._design))
        coefs = np.zeros(len(wanted) * len(self._loss.targets))
        inverse = np.zeros((len(coefs), len(coefs)))
        curvatures, is_found = kernels.fit_base(*design, *self._loss, coefs, inverse)
        if not is_found:
            return None

        def predict(blocks: Blocks, response: Response) -> Predictions:
            logits = self._empty_logits(len(blocks))
            shared = *design, *self._loss, coefs, inverse, response == "labels", logits
            if adding:
                room = self._max_size - len(base)
                new = blocks.columns + len(_INTERCEPT)
                declined = kernels.fit_additions(
                    *shared, *self._design, curvatures, new, blocks.bounds, room
                )
            else:
                old = np.searchsorted(base, blocks.columns) + len(_INTERCEPT)
                declined = kernels.fit_removals(*shared, old, blocks.bounds)
            return from_decisions(logits, response, declined)

        return predict

    def _rotated(self, columns: np.ndarray) -> kernels.Design:
        """As many columns as there are training rows, on which the model predicts the same.

        The optimum lies in the span of those rows, and the penalty is the same in any rotation.
        """
        # With the largest columns first, Householder's reflections keep the small ones accurate.
        columns = columns[np.argsort(self._scales[columns], kind="stable")]
        scales = self._scales[columns, None]
        places = columns + len(_INTERCEPT)
        basis, triangle = np.linalg.qr(self._design.train[places] / scales)
        test = (self._design.test[places] / scales).T @ basis
        return self._standardized(triangle.T, test)[0]

    def _standardized(
        self, train: np.ndarray, test: np.ndarray
    ) -> tuple[kernels.Design, np.ndarray]:
        """A design on which tolerances are free of units, and the factor of each column."""
        squares = np.einsum("i,ij,ij->j", self._weights, train, train)
        is_used = squares > 0
        scales = 1 / np.sqrt(np.where(is_used, squares + self._strength, 1.0))
        # A column of zeros gets a penalty, which holds its coefficient at zero. So does the
        # intercept's, in a model without one.
        penalties = np.where(is_used, self._strength * scales**2, 1.0)
        design = kernels.Design(
            train=_by_column(train, scales * is_used, self._intercept),
            test=_by_column(test, scales * is_used, self._intercept),
            penalties=np.concatenate([[1 - self._intercept], penalties]),
        )
        return design, scales

    def _empty_logits(self, n_subsets: int) -> np.ndarray:
        return np.zeros((n_subsets, len(self._loss.targets), self._design.test.shape[1]))


def _by_column(X: np.ndarray, scales: np.ndarray, intercept: float) -> np.ndarray:
    columns = np.empty((1 + X.shape[1], len(X)))
    columns[0] = intercept
    np.multiply(X.T, scales[:, None], out=columns[1:])
    return columns
