"""Metrics of a classifier's probabilities or decision values."""

import numpy as np

from skunsup._core.execution.jit import kernel
from skunsup.feature_selection.scoring._family import Response
from skunsup.feature_selection.scoring._metrics.metric import (
    Truth,
    probability_of,
    probability_of_truth,
)

# Rows that differ only in a removed column tie, but an update leaves them a rounding apart. They
# count as tied within this share of the decisions' range, or this difference in log-odds.
_ROUNDING = 1e-11
# Decisions that span no more than this come from coefficients that are zero but for rounding.
_NO_SPREAD = 1e-13


def log_loss(probabilities: np.ndarray, truth: Truth) -> np.ndarray:
    if not truth.class_weights.all():
        return np.full(len(probabilities), np.nan)
    of_truth = probability_of_truth(probabilities, truth)
    eps = np.finfo(float).eps
    return -_mean(np.log(of_truth.clip(eps, 1 - eps)), truth)


def brier(probabilities: np.ndarray, truth: Truth, *, positive: int | None) -> np.ndarray:
    """The squared error of the `positive` class's probability; without one, summed over all."""
    if not truth.class_weights.all():
        return np.full(len(probabilities), np.nan)
    return _mean(squared_probability_errors(probabilities, truth, positive=positive), truth)


def squared_probability_errors(
    probabilities: np.ndarray, truth: Truth, *, positive: int | None
) -> np.ndarray:
    """Brier's score of each row."""
    codes = range(len(truth.class_weights)) if positive is None else [positive]
    errors = [(probability_of(probabilities, c) - (truth.codes == c)) ** 2 for c in codes]
    return np.sum(errors, axis=0)


def roc_auc(values: np.ndarray, truth: Truth, *, response: Response) -> np.ndarray:
    areas, _ = _areas_for(values, truth, response, positive=1)
    return areas / truth.class_weights.prod()


def average_precision(
    values: np.ndarray, truth: Truth, *, response: Response, positive: int | None
) -> np.ndarray:
    """That of the `positive` class; without one, the mean of all classes'."""
    if not truth.class_weights.all():
        return np.full(len(values), np.nan)
    codes = range(len(truth.class_weights)) if positive is None else [positive]
    by_class = [_areas_for(values, truth, response, c)[1] / truth.class_weights[c] for c in codes]
    return np.mean(by_class, axis=0)


def _mean(by_row: np.ndarray, truth: Truth) -> np.ndarray:
    return np.ascontiguousarray(by_row * truth.weights).sum(axis=1) / truth.total


def _areas_for(
    values: np.ndarray, truth: Truth, response: Response, positive: int
) -> tuple[np.ndarray, np.ndarray]:
    if response == "probabilities":
        scores = probability_of(values, positive)
    elif values.shape[1] > 1:
        scores = values[:, positive]
    else:
        scores = values[:, 0] if positive == 1 else -values[:, 0]
    scores = np.ascontiguousarray(scores)
    positives = truth.weights * (truth.codes == positive)
    negatives = truth.weights - positives
    return _areas(scores, scores.argsort(axis=1), positives, negatives, response == "probabilities")


@kernel
def _areas(
    scores: np.ndarray,
    orders: np.ndarray,
    positives: np.ndarray,
    negatives: np.ndarray,
    are_probabilities: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """The areas under the ROC and the precision-recall curves, with weights in place of rates.

    The threshold falls from the highest score, past all the rows of a tie at once.
    """
    n_models, n_rows = scores.shape
    under_roc = np.zeros(n_models)
    under_precision = np.zeros(n_models)
    for model in range(n_models):
        own = scores[model]
        order = orders[model]
        spread = own[order[-1]] - own[order[0]]
        if not np.isfinite(spread):
            under_roc[model] = under_precision[model] = np.nan
            continue
        is_constant = not are_probabilities and spread <= _NO_SPREAD
        true_positives = false_positives = tied_positives = tied_negatives = 0.0
        for rank in range(n_rows - 1, -1, -1):
            row = order[rank]
            tied_positives += positives[row]
            tied_negatives += negatives[row]
            unit = own[row] * (1 - own[row]) if are_probabilities else spread
            if rank > 0 and (is_constant or own[row] - own[order[rank - 1]] <= _ROUNDING * unit):
                continue
            under_roc[model] += tied_negatives * (true_positives + tied_positives / 2)
            true_positives += tied_positives
            false_positives += tied_negatives
            if tied_positives > 0:
                precision = true_positives / (true_positives + false_positives)
                under_precision[model] += tied_positives * precision
            tied_positives = tied_negatives = 0.0
    return under_roc, under_precision
