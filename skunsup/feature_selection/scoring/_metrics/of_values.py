"""Metrics of a regressor's predictions, averaged over the targets."""

import numpy as np

from skunsup._core.execution.jit import summing_kernel
from skunsup.feature_selection._task.tweedie import unit_deviances
from skunsup.feature_selection.scoring._metrics.metric import Truth


def r2(values: np.ndarray, truth: Truth) -> np.ndarray:
    unexplained = _errors(values, truth.y, truth.weights, True) / truth.variation
    return 1 - unexplained.sum(axis=1) / len(truth.y)


def mean_squared_error(values: np.ndarray, truth: Truth) -> np.ndarray:
    return _mean_errors(values, truth, squared=True).mean(axis=1)


def root_mean_squared_error(values: np.ndarray, truth: Truth) -> np.ndarray:
    return np.sqrt(_mean_errors(values, truth, squared=True)).mean(axis=1)


def mean_absolute_error(values: np.ndarray, truth: Truth) -> np.ndarray:
    return _mean_errors(values, truth, squared=False).mean(axis=1)


def mean_deviance(values: np.ndarray, truth: Truth, *, power: float) -> np.ndarray:
    """Tweedie's, for one target. NaN where y or a prediction is out of its range."""
    y = truth.y[0]
    if len(truth.y) > 1 or (power >= 1 and y.min() < 0) or (power >= 2 and y.min() == 0):
        return np.full(len(values), np.nan)
    return (unit_deviances(y, values[:, 0], power) * truth.weights).sum(axis=1) / truth.total


def deviance_explained(values: np.ndarray, truth: Truth, *, power: float) -> np.ndarray:
    """D², which is R² with a deviance in place of the squared error."""
    if np.isnan(truth.variation).any():
        return np.full(len(values), np.nan)
    mean = (truth.y @ truth.weights / truth.total)[None, :, None]
    return 1 - mean_deviance(values, truth, power=power) / mean_deviance(mean, truth, power=power)


def _mean_errors(values: np.ndarray, truth: Truth, squared: bool) -> np.ndarray:
    return _errors(values, truth.y, truth.weights, squared) / truth.total


@summing_kernel
def _errors(values: np.ndarray, y: np.ndarray, weights: np.ndarray, squared: bool) -> np.ndarray:
    """The weighted sum of the errors, for each model and target."""
    totals = np.empty(values.shape[:2])
    for model in range(len(values)):
        for target in range(len(y)):
            total = 0.0
            for row in range(len(weights)):
                error = abs(values[model, target, row] - y[target, row])
                total += weights[row] * (error * error if squared else error)
            totals[model, target] = total
    return totals
