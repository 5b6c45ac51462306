"""From the decision values of models to the response that a metric wants."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from skunsup._core.execution.jit import kernel, summing_kernel


class RankOne(NamedTuple):
    """Outputs of models that each differ from `base` along one direction.

    Model ``m`` gives ``base[t] + coefs[m, t] * directions[m]`` for target ``t``.
    """

    base: np.ndarray
    coefs: np.ndarray
    directions: np.ndarray


def from_rank_one(
    fits: RankOne, offsets: np.ndarray, response: str, codes: np.ndarray
) -> np.ndarray:
    """The response of `fits` plus `offsets`, which broadcast to (n_models, n_targets)."""
    arrays = *map(np.ascontiguousarray, fits), np.zeros(fits.coefs.shape) + offsets
    if response == "labels":
        return _rank_one_labels(*arrays, codes)
    return from_values(_rank_one_values(*arrays), response, codes)


def from_values(values: np.ndarray, response: str, codes: np.ndarray) -> np.ndarray:
    """For a classifier, `values` are one log-odds, or a logit for each class."""
    if response == "labels":
        return _labels(values, codes)
    if response != "probabilities":
        return values
    if values.shape[1] == 1:
        return expit(values)
    odds = np.exp(values - values.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def declined(response: np.ndarray, which: np.ndarray) -> np.ndarray:
    response[which, 0, 0] = np.nan
    return response


@kernel
def open_contest(podium: np.ndarray, labels: np.ndarray, code: float, value: float) -> None:
    """Start each row's best and second best value, with `value` for the class `code`."""
    for row in range(len(labels)):
        podium[0, row], podium[1, row], labels[row] = value, -np.inf, code


@kernel
def enter_contest(podium: np.ndarray, labels: np.ndarray, code: float, values: np.ndarray) -> None:
    best, second = podium[0], podium[1]
    for row in range(len(labels)):
        value, leader = values[row], best[row]
        loser = leader if value > leader else value
        second[row] = loser if loser > second[row] else second[row]
        labels[row] = code if value > leader else labels[row]
        best[row] = value if value > leader else leader


@kernel
def close_contest(podium: np.ndarray, labels: np.ndarray) -> None:
    """Decline the model if rounding could decide a row: only a refit rounds as a refit does."""
    n_clear = 0
    for row in range(len(labels)):
        n_clear += podium[0, row] - podium[1, row] > 1e-11 + 1e-14 * abs(podium[0, row])
    if n_clear < len(labels):
        labels[0] = np.nan


@kernel
def _labels(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    n_models, width, n = values.shape
    out, podium, is_binary = np.empty((n_models, 1, n)), np.empty((2, n)), width == 1
    for model in range(n_models):
        open_contest(podium, out[model, 0], codes[0], 0.0 if is_binary else -np.inf)
        for target in range(width):
            enter_contest(podium, out[model, 0], codes[target + is_binary], values[model, target])
        close_contest(podium, out[model, 0])
    return out


@summing_kernel
def _rank_one_labels(
    base: np.ndarray,
    coefs: np.ndarray,
    directions: np.ndarray,
    offsets: np.ndarray,
    codes: np.ndarray,
) -> np.ndarray:
    (width, n), n_models = base.shape, len(coefs)
    out, podium, is_binary = np.empty((n_models, 1, n)), np.empty((2, n)), width == 1
    values = np.empty(n)
    for model in range(n_models):
        open_contest(podium, out[model, 0], codes[0], 0.0 if is_binary else -np.inf)
        for target in range(width):
            coef, offset = coefs[model, target], offsets[model, target]
            for row in range(n):
                values[row] = base[target, row] + coef * directions[model, row] + offset
            enter_contest(podium, out[model, 0], codes[target + is_binary], values)
        close_contest(podium, out[model, 0])
    return out


@kernel
def _rank_one_values(
    base: np.ndarray, coefs: np.ndarray, directions: np.ndarray, offsets: np.ndarray
) -> np.ndarray:
    width, n = base.shape
    out = np.empty((len(coefs), width, n))
    for model in range(len(coefs)):
        for target in range(width):
            coef, offset = coefs[model, target], offsets[model, target]
            for row in range(n):
                out[model, target, row] = base[target, row] + coef * directions[model, row] + offset
    return out
