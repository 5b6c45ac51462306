"""Metrics of predicted classes."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from skunsup._core.execution.jit import kernel, summing_kernel
from skunsup.feature_selection.scoring._metrics.metric import Truth


class Tallies(NamedTuple):
    """Weights by model and class."""

    # Of the rows that are of the class and are predicted to be.
    correct: np.ndarray
    predicted: np.ndarray
    true: np.ndarray


def accuracy(labels: np.ndarray, truth: Truth) -> np.ndarray:
    return _correct_weight(labels, truth.y[0], truth.weights) / truth.total


def balanced_accuracy(labels: np.ndarray, truth: Truth) -> np.ndarray:
    tallies, _ = _tallies(labels, truth)
    is_present = truth.class_weights > 0
    recalls = tallies.correct[:, is_present] / truth.class_weights[is_present]
    # In C order the sum does not depend on how many models the batch has.
    return np.ascontiguousarray(recalls).sum(axis=1) / np.count_nonzero(is_present)


def matthews(labels: np.ndarray, truth: Truth) -> np.ndarray:
    """Gorodkin's correlation for any number of classes; zero if either side is constant."""
    (correct, predicted, true), _ = _tallies(labels, truth)
    covariance = correct.sum(axis=1) * truth.total - (predicted * true).sum(axis=1)
    variances = np.ones(len(labels))
    for weights in (predicted, true):
        variances *= weights.sum(axis=1) ** 2 - (weights * weights).sum(axis=1)
    return np.where(variances > 0, covariance / np.sqrt(variances), 0 * truth.total)


def precision(tallies: Tallies) -> tuple[np.ndarray, np.ndarray]:
    return tallies.correct, tallies.predicted


def recall(tallies: Tallies) -> tuple[np.ndarray, np.ndarray]:
    return tallies.correct, tallies.true


def f1(tallies: Tallies) -> tuple[np.ndarray, np.ndarray]:
    return 2 * tallies.correct, tallies.predicted + tallies.true


def averaged_ratio(
    labels: np.ndarray,
    truth: Truth,
    *,
    ratio: Callable[[Tallies], tuple[np.ndarray, np.ndarray]],
    average: str,
    positive: int,
    zero_division: float,
) -> np.ndarray:
    """Precision, recall or F1, of which `ratio` gives each class's numerator and denominator."""
    tallies, occurs = _tallies(labels, truth)
    numerators, denominators = ratio(tallies)
    if average == "micro":
        return numerators.sum(axis=1) / denominators.sum(axis=1)
    by_class = np.where(denominators > 0, numerators / denominators, zero_division)
    if average == "binary":
        return by_class[:, positive]
    weights = tallies.true if average == "weighted" else occurs
    return (by_class * weights).sum(axis=1) / weights.sum(axis=1)


def _tallies(labels: np.ndarray, truth: Truth) -> tuple[Tallies, np.ndarray]:
    """Also whether each class occurs among the true or the predicted labels, at any weight."""
    shape = len(labels), len(truth.class_weights)
    tallies = Tallies(np.zeros(shape), np.zeros(shape), np.tile(truth.class_weights, (shape[0], 1)))
    occurs = np.zeros(shape)
    _count(labels, truth.codes, truth.weights, tallies.correct, tallies.predicted, occurs)
    return tallies, occurs


@summing_kernel
def _correct_weight(labels: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    totals = np.empty(len(labels))
    for model in range(len(labels)):
        total = 0.0
        for row in range(len(y)):
            total += weights[row] * (labels[model, 0, row] == y[row])
        totals[model] = total
    return totals


@kernel
def _count(
    labels: np.ndarray,
    codes: np.ndarray,
    weights: np.ndarray,
    correct: np.ndarray,
    predicted: np.ndarray,
    occurs: np.ndarray,
) -> None:
    for model in range(len(labels)):
        for row in range(len(codes)):
            # A declined model's labels may be anything.
            if not 0 <= labels[model, 0, row] < correct.shape[1]:
                break
            label = int(labels[model, 0, row])
            correct[model, label] += weights[row] * (label == codes[row])
            predicted[model, label] += weights[row]
            occurs[model, label] = 1
            occurs[model, codes[row]] = 1
