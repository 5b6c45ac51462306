"""Log-likelihoods of a target under fitted means, as statsmodels defines them.

Each takes the means by model and row, and gives a number for each model. A weight counts a row so
many times.
"""

import math

import numpy as np
from scipy.special import gammaln, xlogy

from skunsup._core.execution.jit import kernel
from skunsup._core.execution.polling import must_stop
from skunsup.feature_selection._task.tweedie import unit_deviances

# Residuals under this share of the target's variation are rounding. Without a floor, they would
# choose among the subsets that fit exactly.
LEAST_UNEXPLAINED = 1e-18
# Terms of Tweedie's series are summed until they are this far below the largest, in logarithms.
_NEGLIGIBLE = 37.0
# In nanoseconds: some tens of terms, each with two log-gammas.
_WORK_PER_SERIES = 2_000


def has_density(power: float) -> bool:
    return power in (0, 3) or 1 <= power <= 2


def of_classes(probabilities: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """`probabilities` are those of each row's own class."""
    return xlogy(weights, probabilities).sum(axis=1)


def of_values(
    y: np.ndarray, means: np.ndarray, weights: np.ndarray, power: float, n_parameters: np.ndarray
) -> np.ndarray:
    """Under the Tweedie distribution of that `power`.

    The normal one takes its variance by maximum likelihood, and the others with a dispersion take
    Pearson's estimate.
    """
    n_rows = weights.sum()
    deviances = (unit_deviances(y, means, power) * weights).sum(axis=1)
    variation = weights @ (y - weights @ y / n_rows) ** 2
    if power == 0:
        variances = np.maximum(deviances, LEAST_UNEXPLAINED * variation) / n_rows
        return -n_rows / 2 * (np.log(2 * np.pi * variances) + 1)
    if power == 1:
        return weights @ (xlogy(y, y) - y - gammaln(y + 1)) - deviances / 2
    pearson = ((y - means) ** 2 / means**power * weights).sum(axis=1)
    dispersions = pearson / (n_rows - n_parameters)
    return _saturated(y, weights, power, dispersions) - deviances / (2 * dispersions)


def _saturated(
    y: np.ndarray, weights: np.ndarray, power: float, dispersions: np.ndarray
) -> np.ndarray:
    """The log-likelihood if each row's mean were its own value."""
    n_rows = weights.sum()
    if power == 2:
        shapes = 1 / dispersions
        return n_rows * (shapes * np.log(shapes) - shapes - gammaln(shapes)) - weights @ np.log(y)
    if power == 3:
        return -(n_rows * np.log(2 * np.pi * dispersions) + 3 * weights @ np.log(y)) / 2
    # A value of zero is certain under a mean of zero.
    values, codes = np.unique(y[y > 0].astype(float), return_inverse=True)
    return _compound_poisson(values, np.bincount(codes, weights[y > 0]), power, dispersions)


@kernel
def _compound_poisson(
    values: np.ndarray, weights: np.ndarray, power: float, dispersions: np.ndarray
) -> np.ndarray:
    """A value sums a Poisson number of gamma amounts, so its density is a series in that number.

    As in Dunn and Smyth (2005), the series runs outward from its largest term. Where thousands of
    terms matter they form a smooth bell, and one in every stride stands for its neighbours.
    """
    shape = (2 - power) / (power - 1)
    totals = np.zeros(len(dispersions))
    for model in range(len(dispersions)):
        if not 0 < dispersions[model] < np.inf:
            totals[model] = np.nan
            continue
        for at in range(len(values)):
            if must_stop(_WORK_PER_SERIES):
                return totals
            # With the mean at the value: the expected number, and the value over an amount's scale.
            rate = values[at] ** (2 - power) / ((2 - power) * dispersions[model])
            scaled = shape * rate
            slope = np.log(rate) + shape * np.log(scaled)
            middle = max(np.rint(rate), 1.0)
            stride = max(np.floor(np.sqrt(rate * (power - 1)) / 2), 1.0)
            top = _log_term(middle, slope, shape)
            total = 1.0
            for step in (stride, -stride):
                number = middle + step
                while number >= 1:
                    excess = _log_term(number, slope, shape) - top
                    if not excess > -_NEGLIGIBLE:
                        break
                    if excess > 0:
                        total *= np.exp(-excess)
                        top += excess
                    total += np.exp(min(excess, 0.0))
                    number += step
            density = top + np.log(stride * total) - rate - scaled - np.log(values[at])
            totals[model] += weights[at] * density
    return totals


@kernel
def _log_term(number: float, slope: float, shape: float) -> float:
    return number * slope - math.lgamma(number + 1) - math.lgamma(number * shape)
