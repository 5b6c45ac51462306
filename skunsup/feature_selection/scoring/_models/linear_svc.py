"""LinearSVC with its default loss and penalty, solved to its optimum."""

from typing import ClassVar

import numpy as np
from sklearn.svm import LinearSVC

from skunsup._core import versions
from skunsup._core.aliases import Estimator
from skunsup.feature_selection.scoring._family import Predictions, Response, Rows
from skunsup.feature_selection.scoring._models import parameters
from skunsup.feature_selection.scoring._models.responses import from_decisions
from skunsup.feature_selection.scoring._newton import losses
from skunsup.feature_selection.scoring._newton.design import StandardizedDesign
from skunsup.feature_selection.scoring._newton.family import NewtonFamily
from skunsup.feature_selection.scoring._newton.solver import Logits, NewtonSolver


class SquaredHinge(NewtonFamily):
    """As in liblinear, the intercept is the coefficient of a constant column, and is penalised.

    So the columns cannot be centred. The curvature jumps as a row crosses its margin, so small
    steps do not show that the labels are settled, and every fit goes to the end.
    """

    serves: ClassVar = {
        LinearSVC: {
            "C": parameters.within(0, np.inf),
            "dual": parameters.is_flag,
            "fit_intercept": parameters.is_flag,
            "intercept_scaling": parameters.within(0, np.inf),
            "class_weight": parameters.is_class_weight,
            "tol": parameters.is_positive,
            "max_iter": parameters.is_count,
        }
    }

    def __init__(self, model: Estimator, rows: Rows) -> None:
        plain = np.ones(len(rows.y)) if rows.weights is None else rows.weights
        weighted = parameters.weights_of_every_class(
            rows, model.class_weight, balances_weights=versions.liblinear_balances_weights()
        )
        total = weighted.sum()
        # Our loss is half the squared hinge.
        strength = 1 / (2 * model.C * total)
        intercept_strength = (
            strength / model.intercept_scaling**2 if model.fit_intercept else np.inf
        )
        shared = weighted / total
        design = StandardizedDesign(rows.train, rows.test, shared, strength, intercept_strength)
        are_alike = len(rows.classes) == 2 or model.class_weight is None
        self._solvers = []
        for is_member in parameters.class_indicators(rows).T:
            # Against the rest, liblinear gives only the one class its class weight.
            weights = shared if are_alike else np.where(is_member, weighted, plain) / total
            targets = np.where(is_member, 1.0, -1.0)[None]
            loss = losses.Loss(targets, weights, True, losses.SQUARED_HINGE)
            self._solvers.append(NewtonSolver(design, loss))

    def _respond(self, logits: Logits, response: Response) -> Predictions:
        return from_decisions(logits.values, response, logits.declined)
