"""PoissonRegressor, GammaRegressor and TweedieRegressor, solved to their optimum."""

from typing import ClassVar

import numpy as np
from sklearn.linear_model import GammaRegressor, PoissonRegressor, TweedieRegressor

from skunsup._core.aliases import Estimator
from skunsup.feature_selection._task.tweedie import has_log_link, tweedie_power
from skunsup.feature_selection.scoring._family import Predictions, Response, Rows, Rule, Unsupported
from skunsup.feature_selection.scoring._linalg.centring import centre
from skunsup.feature_selection.scoring._models import parameters
from skunsup.feature_selection.scoring._newton import losses
from skunsup.feature_selection.scoring._newton.design import StandardizedDesign
from skunsup.feature_selection.scoring._newton.family import NewtonFamily
from skunsup.feature_selection.scoring._newton.solver import Logits, NewtonSolver

_RULES: dict[str, Rule] = {
    "alpha": parameters.is_non_negative,
    "fit_intercept": parameters.is_flag,
    "solver": parameters.among("newton-cholesky", "newton-cg"),
    "max_iter": parameters.is_count,
    "tol": parameters.is_positive,
    "warm_start": parameters.is_flag,
}


class GeneralizedLinear(NewtonFamily):
    """The targets are divided by their typical size, which makes the tolerances free of units."""

    serves: ClassVar = {
        PoissonRegressor: _RULES,
        GammaRegressor: _RULES,
        TweedieRegressor: _RULES
        | {"power": parameters.is_non_negative, "link": parameters.among("identity", "log")},
    }

    @classmethod
    def check(cls, model: Estimator) -> None:
        super().check(model)
        power = tweedie_power(model)
        if not (1 <= power <= 2 if has_log_link(model) else power == 0):
            raise Unsupported(
                f"TweedieRegressor has power={model.power!r} and link={model.link!r}, whose loss "
                "is not convex"
            )

    def __init__(self, model: Estimator, rows: Rows) -> None:
        if rows.y.shape[1] > 1:
            raise Unsupported("y has several columns")
        y = rows.y[:, 0]
        weights = np.ones(len(y)) if rows.weights is None else rows.weights
        weights = weights / weights.sum()
        if model.fit_intercept:
            centre(rows.train, weights, rows.test)
        power = tweedie_power(model)
        self._has_log_link = has_log_link(model)
        if self._has_log_link:
            self._unit = weights @ y
            if y.min() < 0 or (power == 2 and y.min() == 0) or self._unit == 0:
                raise Unsupported("y is out of the range of the model's distribution")
            # An intercept takes up the unit by itself.
            self._offset = 0.0 if model.fit_intercept else -np.log(self._unit)
            strength = model.alpha / self._unit ** (2 - power)
            kind = losses.TWEEDIE
        else:
            # `y` is a view of `rows.y`, so this centres it too.
            self._offset = centre(rows.y, weights)[0] if model.fit_intercept else 0.0
            self._unit = np.sqrt(weights @ y**2) or 1.0
            strength = float(model.alpha)
            kind = losses.SQUARED_ERROR
        intercept_strength = 0.0 if model.fit_intercept else np.inf
        design = StandardizedDesign(rows.train, rows.test, weights, strength, intercept_strength)
        targets = y[None] / self._unit
        loss = losses.Loss(targets, weights, bool(strength > 0), kind, power, self._offset)
        self._solvers = [NewtonSolver(design, loss)]

    def _respond(self, logits: Logits, response: Response) -> Predictions:
        if self._has_log_link:
            return Predictions(self._unit * np.exp(logits.values + self._offset), logits.declined)
        return Predictions(self._unit * logits.values + self._offset, logits.declined)
