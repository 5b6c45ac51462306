"""Metrics that a single row can give, as an array by model and row."""

from collections.abc import Callable
from functools import partial

import numpy as np

from skunsup.feature_selection._task.tweedie import unit_deviances
from skunsup.feature_selection.scoring._metrics import of_labels, of_scores, of_values
from skunsup.feature_selection.scoring._metrics.metric import Truth


def row_form(function: Callable) -> Callable[[np.ndarray, Truth], np.ndarray] | None:
    """That of a batch metric's function, with the same options. None if it needs several rows."""
    if isinstance(function, partial):
        form = _FORMS.get(function.func)
        return form and partial(form, **function.keywords)
    return _FORMS.get(function)


def _is_correct(labels: np.ndarray, truth: Truth) -> np.ndarray:
    return np.where(np.isnan(labels[:, 0]), np.nan, labels[:, 0] == truth.y)


def _errors(size: np.ufunc, values: np.ndarray, truth: Truth) -> np.ndarray:
    errors = values - truth.y
    size(errors, out=errors)
    return errors[:, 0] if len(truth.y) == 1 else errors.mean(axis=1)


def _deviances(values: np.ndarray, truth: Truth, *, power: float) -> np.ndarray:
    is_defined = np.isfinite(of_values.mean_deviance(values, truth, power=power))
    return np.where(is_defined[:, None], unit_deviances(truth.y[0], values[:, 0], power), np.nan)


_FORMS: dict[Callable, Callable] = {
    of_labels.accuracy: _is_correct,
    of_values.mean_squared_error: partial(_errors, np.square),
    # The root of one row's squared error is its absolute error.
    of_values.root_mean_squared_error: partial(_errors, np.abs),
    of_values.mean_absolute_error: partial(_errors, np.abs),
    of_values.mean_deviance: _deviances,
    of_scores.brier: of_scores.squared_probability_errors,
}
