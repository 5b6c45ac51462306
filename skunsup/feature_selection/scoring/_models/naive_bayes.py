"""GaussianNB, whose log-likelihood is a sum over columns."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from sklearn.naive_bayes import GaussianNB

from skunsup._core.execution.jit import kernel, summing_kernel
from skunsup.feature_selection.scoring import _family as family
from skunsup.feature_selection.scoring._family import Family, Predictor, Rows
from skunsup.feature_selection.scoring._models.responses import (
    close_contest,
    enter_contest,
    open_contest,
)


class NaiveBayes(Family):
    """The smoothing follows a subset's largest variance, so a flip that changes it sums anew."""

    serves: ClassVar = {
        GaussianNB: {"priors": family.is_distribution, "var_smoothing": family.is_non_negative}
    }

    def __init__(self, model: Any, load: Callable[[], Rows], response: str) -> None:
        train, test, y, weights, classes, self._codes = load()
        self._wants_labels = response == "labels"
        means, variances = _moments(
            train, y, np.ones(len(y)) if weights is None else weights, len(classes)
        )
        self._tables = np.ascontiguousarray(test.T), means.T.copy(), variances.T.copy()
        if weights is None:
            shares = np.bincount(y) / len(y)
            shifts = means - means[0]
            overall = shares @ (variances + (shifts - shares @ shifts) ** 2)
        else:
            overall = train.var(axis=0)
        self._smoothing = model.var_smoothing * overall
        log_priors = np.log(family.checked_priors(model.priors, np.bincount(y, weights)))
        self._prior = np.zeros((2, len(classes), len(test)))
        self._prior[0] = log_priors[:, None]

    @staticmethod
    def cost(n_train: int, n_test: int, width: int, size: float, is_flip: bool) -> float:
        return width * (0.4 * n_test + 10) * (2 if is_flip else size)

    def predict(self, masks: np.ndarray) -> np.ndarray:
        subsets, columns = np.nonzero(masks)
        bounds = np.searchsorted(subsets, np.arange(len(masks) + 1))
        smoothing = np.maximum.reduceat(self._smoothing[columns], bounds[:-1])
        return self._respond(self._prior, 1.0, columns.copy(), bounds, smoothing)

    def flips(self, base: np.ndarray, adding: bool, n_flips: int) -> Predictor | None:
        ranked = np.sort(np.concatenate([[0.0, 0.0], self._smoothing[base]]))
        largest, runner_up = ranked[-1], ranked[-2]
        start = _precise_sum(*self._tables, self._prior[0], base, largest)

        def predict(positions: np.ndarray) -> np.ndarray:
            own = self._smoothing[positions]
            smoothing = (
                np.maximum(own, largest) if adding else np.where(own < largest, largest, runner_up)
            )
            # Standardized columns have one variance, but for rounding.
            is_same = np.abs(smoothing - largest) <= 1e-13 * largest
            if len(base) == 0:
                is_same[:] = True
            else:
                smoothing[is_same] = largest
            sign, bounds = 1.0 if adding else -1.0, np.arange(np.count_nonzero(is_same) + 1)
            updated = self._respond(start, sign, positions[is_same], bounds, smoothing[is_same])
            if is_same.all():
                return updated
            columns = _flipped_columns(base, positions[~is_same], adding)
            bounds = np.arange(len(columns) + 1) * columns.shape[1]
            response = np.empty((len(positions), *updated.shape[1:]))
            response[is_same] = updated
            response[~is_same] = self._respond(
                self._prior, 1.0, columns.ravel(), bounds, smoothing[~is_same]
            )
            return response

        return predict

    def _respond(
        self,
        start: np.ndarray,
        sign: float,
        columns: np.ndarray,
        bounds: np.ndarray,
        smoothing: np.ndarray,
    ) -> np.ndarray:
        out = _joint(
            *self._tables, start, sign, columns, bounds, smoothing, self._codes, self._wants_labels
        )
        if self._wants_labels:
            return out
        # In the estimator's own order of operations, since probabilities near 1 hang on it.
        top = out.max(axis=1, keepdims=True)
        evidence = top + np.log(np.exp(out - top).sum(axis=1, keepdims=True))
        probabilities = np.exp((out[:, 1:] if out.shape[1] == 2 else out) - evidence)
        probabilities[~np.isfinite(evidence).all(axis=(1, 2)), 0, 0] = np.nan
        return probabilities


def _flipped_columns(base: np.ndarray, positions: np.ndarray, adding: bool) -> np.ndarray:
    columns = np.broadcast_to(base, (len(positions), len(base)))
    if adding:
        return np.concatenate([columns, positions[:, None]], axis=1)
    return columns[columns != positions[:, None]].reshape(len(positions), -1)


@summing_kernel
def _moments(X: np.ndarray, y: np.ndarray, weights: np.ndarray, n_classes: int) -> tuple:
    means, variances = np.zeros((n_classes, X.shape[1])), np.zeros((n_classes, X.shape[1]))
    totals = np.zeros(n_classes)
    for row in range(len(X)):
        mean, weight = means[y[row]], weights[row]
        totals[y[row]] += weight
        for column in range(len(mean)):
            mean[column] += weight * X[row, column]
    for label in range(n_classes):
        for column in range(X.shape[1]):
            means[label, column] /= totals[label]
    for row in range(len(X)):
        mean, variance, share = means[y[row]], variances[y[row]], weights[row] / totals[y[row]]
        for column in range(len(mean)):
            variance[column] += share * (X[row, column] - mean[column]) ** 2
    return means, variances


@kernel
def _precise_sum(
    test: np.ndarray,
    means: np.ndarray,
    variances: np.ndarray,
    prior: np.ndarray,
    columns: np.ndarray,
    smoothing: float,
) -> np.ndarray:
    """The joint log-likelihood and its rounding error, so that a huge term can be removed."""
    sums = np.zeros((2, *prior.shape))
    for label in range(len(prior)):
        total, error = sums[0, label], sums[1, label]
        for row in range(len(total)):
            total[row] = prior[label, row]
        for column in columns:
            values = test[column]
            mean = means[column, label]
            variance = variances[column, label] + smoothing
            peak, curvature = -0.5 * np.log(2 * np.pi * variance), 0.5 / variance
            for row in range(len(total)):
                term, before = peak - curvature * (values[row] - mean) ** 2, total[row]
                total[row] = after = before + term
                absorbed = after - before
                error[row] += (before - (after - absorbed)) + (term - absorbed)
    return sums


@kernel
def _joint(
    test: np.ndarray,
    means: np.ndarray,
    variances: np.ndarray,
    start: np.ndarray,
    sign: float,
    columns: np.ndarray,
    bounds: np.ndarray,
    smoothing: np.ndarray,
    codes: np.ndarray,
    wants_labels: bool,
) -> np.ndarray:
    """`start` plus `sign` times the terms of each subset's columns; or the class that wins."""
    _, n_classes, n = start.shape
    out = np.empty((len(smoothing), 1 if wants_labels else n_classes, n))
    podium, buffer = np.empty((2, n)), np.empty(n)
    for subset in range(len(out)):
        if wants_labels:
            open_contest(podium, out[subset, 0], codes[0], -np.inf)
        is_defined = True
        for label in range(n_classes):
            total = buffer if wants_labels else out[subset, label]
            for at in range(bounds[subset], bounds[subset + 1]):
                values, mean = test[columns[at]], means[columns[at], label]
                variance = variances[columns[at], label] + smoothing[subset]
                peak, curvature = -0.5 * np.log(2 * np.pi * variance), 0.5 / variance
                # The spread of a constant is rounding, which only a refit repeats.
                is_defined &= variance > 1e-26 * mean * mean
                if at == bounds[subset]:
                    for row in range(n):
                        term = peak - curvature * (values[row] - mean) ** 2
                        total[row] = (start[0, label, row] + sign * term) + start[1, label, row]
                else:
                    for row in range(n):
                        total[row] += peak - curvature * (values[row] - mean) ** 2
            if wants_labels:
                enter_contest(podium, out[subset, 0], codes[label], total)
        if wants_labels:
            close_contest(podium, out[subset, 0])
        if not is_defined:
            out[subset, 0, 0] = np.nan
    return out
