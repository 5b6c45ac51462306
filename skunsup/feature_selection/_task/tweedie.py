"""The distribution and the link of scikit-learn's generalized linear models."""

import numpy as np
from scipy.special import xlogy
from sklearn.linear_model import GammaRegressor, PoissonRegressor, TweedieRegressor

from skunsup._core.aliases import Estimator

GENERALIZED_LINEAR = PoissonRegressor, GammaRegressor, TweedieRegressor


def tweedie_power(model: Estimator) -> float:
    """The variance of y is proportional to this power of its mean."""
    if isinstance(model, TweedieRegressor):
        return float(model.power)
    return 1.0 if isinstance(model, PoissonRegressor) else 2.0


def has_log_link(model: Estimator) -> bool:
    """The other link is the identity."""
    link = getattr(model, "link", "log")
    return tweedie_power(model) > 0 if link == "auto" else link == "log"


def unit_deviances(y: np.ndarray, means: np.ndarray, power: float) -> np.ndarray:
    """Each row's deviance. Unless `power` is zero, it is NaN for a mean that is not positive."""
    if power == 0:
        return (y - means) ** 2
    means = np.where(means > 0, means, np.nan)
    if power == 1:
        return 2 * (xlogy(y, y) - y - y * np.log(means) + means)
    if power == 2:
        return 2 * (np.log(means / y) + y / means - 1)
    saturated = y ** (2 - power) / ((1 - power) * (2 - power))
    return 2 * (saturated + means ** (1 - power) * (means / (2 - power) - y / (1 - power)))
