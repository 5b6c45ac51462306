"""LogisticRegression with an L2 penalty or none, solved to its optimum."""

import math
from typing import ClassVar

import numpy as np
from sklearn.linear_model import LogisticRegression

from skunsup._core import versions
from skunsup._core.aliases import Estimator
from skunsup.feature_selection.scoring._family import Predictions, Response, Rows
from skunsup.feature_selection.scoring._linalg.centring import centre
from skunsup.feature_selection.scoring._models import parameters
from skunsup.feature_selection.scoring._models.responses import from_decisions
from skunsup.feature_selection.scoring._newton import losses
from skunsup.feature_selection.scoring._newton.design import StandardizedDesign
from skunsup.feature_selection.scoring._newton.family import NewtonFamily
from skunsup.feature_selection.scoring._newton.softmax import SoftmaxSolver
from skunsup.feature_selection.scoring._newton.solver import Logits, NewtonSolver

# A whole Hessian needs each row's curvature for each pair of classes. So many take 64 MB. With few
# classes they are never much more than the probabilities that a refit holds.
_MAX_CURVATURES = 2**23
_FEW_CLASSES = 16


class Logistic(NewtonFamily):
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
    _stops_at_labels = True

    def __init__(self, model: Estimator, rows: Rows) -> None:
        weights = parameters.weights_of_every_class(
            rows, model.class_weight, balances_weights=versions.logistic_balances_weights()
        )
        if model.fit_intercept:
            centre(rows.train, weights, rows.test)

        # Weights that sum to one make every tolerance free of the number of rows.
        strength = versions.penalty_strength(model) / weights.sum()
        weights = weights / weights.sum()
        intercept_strength = 0.0 if model.fit_intercept else np.inf
        design = StandardizedDesign(rows.train, rows.test, weights, strength, intercept_strength)
        targets = parameters.class_indicators(rows).T.astype(float, order="C")
        loss = losses.Loss(targets, weights, bool(strength > 0), losses.LOGISTIC)
        is_softmax = len(targets) > 1 and loss.is_penalized
        self._solvers = [(SoftmaxSolver if is_softmax else NewtonSolver)(design, loss)]

    @staticmethod
    def why_refits_are_cheaper(
        model: Estimator, n_train: int, n_test: int, n_classes: int
    ) -> str | None:
        n_curvatures = math.comb(n_classes + 1, 2) * n_train
        is_large = n_classes > _FEW_CLASSES and n_curvatures > _MAX_CURVATURES
        if is_large and versions.penalty_strength(model) == 0:
            return f"without a penalty, {n_classes} classes need too large a Hessian"
        return None

    def _respond(self, logits: Logits, response: Response) -> Predictions:
        return from_decisions(logits.values, response, logits.declined)
