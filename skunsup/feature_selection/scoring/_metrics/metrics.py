"""scikit-learn's common metrics, computed for a whole batch of models at once.

Every response is a float array of shape (n_models, width, n_test):

- "values": the predicted targets;
- "labels": the position of the predicted class among all classes, with width 1;
- "decisions": the decision function of a binary classifier, with width 1;
- "probabilities": those of all classes, or of the second of two.

A metric gives NaN where scikit-learn would warn or raise, which leaves the case to it.
"""

from collections.abc import Callable
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline

from skunsup._core.execution.jit import kernel, summing_kernel


class Truth:
    """A fold's test targets, of shape (width, n_test), and their weights."""

    def __init__(
        self, y: np.ndarray, weights: np.ndarray | None, classes: np.ndarray | None
    ) -> None:
        coded = y if classes is None else np.searchsorted(classes, y)
        self.y = np.array(coded.reshape(len(y), -1).T, dtype=float, order="C")
        self.weights = np.ones(len(y)) if weights is None else np.array(weights, dtype=float)
        self.total = self.weights.sum() or np.nan
        self.classes = classes

    @cached_property
    def codes(self) -> np.ndarray:
        return self.y[0].astype(np.int64)

    @cached_property
    def class_weights(self) -> np.ndarray:
        assert self.classes is not None
        return np.bincount(self.codes, self.weights, len(self.classes))

    @cached_property
    def variation(self) -> np.ndarray:
        """Each target's weighted sum of squares about its mean; NaN for a constant one."""
        deviations = self.y - (self.y @ self.weights / self.total)[:, None]
        return np.where(np.ptp(self.y, axis=1) > 0, deviations**2 @ self.weights, np.nan)

    def as_response(self, predicted: Any) -> np.ndarray | None:
        """One model's `predict` as a batch; None if it is not what the metrics expect."""
        predicted = np.asarray(predicted)
        if predicted.size != self.y.size or len(predicted) != self.y.shape[1]:
            return None
        if self.classes is not None:
            codes = np.searchsorted(self.classes, predicted).clip(max=len(self.classes) - 1)
            if not (self.classes[codes] == predicted).all():
                return None
            predicted = codes
        return np.array(predicted.reshape(len(predicted), -1).T[None], dtype=float, order="C")


class Metric(NamedTuple):
    response: str
    function: Callable[[np.ndarray, Truth], np.ndarray]

    def __call__(self, response: np.ndarray, truth: Truth) -> np.ndarray:
        with np.errstate(all="ignore"):
            return self.function(response, truth)


def recognize(scoring: Any, model: Any, y: np.ndarray, classes: np.ndarray | None) -> Metric | None:
    """The batch form of `scoring`, if there is one that suits the model and the target."""
    name = _default_name(model) if scoring is None else _name_of(scoring)
    if classes is None:
        is_regression = isinstance(_last_step(model), RegressorMixin) and y.dtype.kind in "biuf"
        return (
            Metric("values", _REGRESSION[name]) if name in _REGRESSION and is_regression else None
        )
    if name in _OF_LABELS:
        is_defined = name != "f1" or (len(classes) == 2 and 1 in classes.tolist())
        return Metric("labels", _OF_LABELS[name]) if is_defined else None
    if name == "roc_auc" and len(classes) == 2:
        if hasattr(model, "decision_function"):
            return Metric("decisions", _auc_of_decisions)
        return Metric("probabilities", _auc_of_probabilities)
    if name == "neg_log_loss" and hasattr(model, "predict_proba"):
        return Metric("probabilities", _neg_log_loss)
    return None


def _last_step(model: Any) -> Any:
    return _last_step(model[-1]) if type(model) is Pipeline else model


def _default_name(model: Any) -> str | None:
    method = getattr(type(_last_step(model)), "score", None)
    if method in (ClassifierMixin.score, KNeighborsClassifier.score):
        return "accuracy"
    return "r2" if method is RegressorMixin.score else None


def _name_of(scoring: Any) -> str | None:
    if isinstance(scoring, str):
        return scoring
    names = [*_REGRESSION, *_OF_LABELS, "roc_auc", "neg_log_loss"]
    return next((name for name in names if _is_same(scoring, _standard_scorer(name))), None)


_standard_scorer = cache(get_scorer)


def _is_same(scorer: Any, standard: Any) -> bool:
    return type(scorer) is type(standard) and all(
        repr(vars(scorer).get(name)) == repr(value) for name, value in vars(standard).items()
    )


def _r2(values: np.ndarray, truth: Truth) -> np.ndarray:
    shares = _errors(values, truth.y, truth.weights, True) / truth.variation
    return 1 - shares.sum(axis=1) / len(truth.y)


def _mean_error(values: np.ndarray, truth: Truth, squared: bool) -> np.ndarray:
    return _errors(values, truth.y, truth.weights, squared) / truth.total


def _accuracy(labels: np.ndarray, truth: Truth) -> np.ndarray:
    return _hits(labels, truth.y[0], truth.weights) / truth.total


def _balanced_accuracy(labels: np.ndarray, truth: Truth) -> np.ndarray:
    hits, _, _ = _tallies(labels, truth.codes, truth.weights, len(truth.class_weights))
    present = truth.class_weights > 0
    recalls = np.ascontiguousarray(hits[:, present] / truth.class_weights[present])
    return recalls.sum(axis=1) / np.count_nonzero(present)


def _f1_by_class(labels: np.ndarray, truth: Truth) -> tuple[np.ndarray, np.ndarray]:
    """Each class's F1, and whether it occurs among the true or the predicted labels."""
    hits, claimed, occurs = _tallies(labels, truth.codes, truth.weights, len(truth.class_weights))
    return np.where(hits > 0, 2 * hits / (claimed + truth.class_weights), 0.0), occurs


def _f1(labels: np.ndarray, truth: Truth) -> np.ndarray:
    assert truth.classes is not None
    return _f1_by_class(labels, truth)[0][:, truth.classes.tolist().index(1)]


def _f1_macro(labels: np.ndarray, truth: Truth) -> np.ndarray:
    scores, occurs = _f1_by_class(labels, truth)
    return scores.sum(axis=1) / occurs.sum(axis=1)


def _auc_of_probabilities(scores: np.ndarray, truth: Truth, tolerance: float = 0.0) -> np.ndarray:
    pairs = _ordered_pairs(
        scores[:, 0], scores[:, 0].argsort(axis=1), truth.codes, truth.weights, tolerance
    )
    return pairs / truth.class_weights.prod()


def _auc_of_decisions(scores: np.ndarray, truth: Truth) -> np.ndarray:
    # Rows that differ only in a removed column tie, but an update leaves them a rounding apart.
    return _auc_of_probabilities(scores, truth, tolerance=1e-11)


def _neg_log_loss(probabilities: np.ndarray, truth: Truth) -> np.ndarray:
    if not truth.class_weights.all():
        return np.full(len(probabilities), np.nan)
    if probabilities.shape[1] == 1:
        of_truth = np.where(truth.codes == 1, probabilities[:, 0], 1 - probabilities[:, 0])
    else:
        of_truth = probabilities[:, truth.codes, np.arange(len(truth.codes))]
    eps = np.finfo(float).eps
    return (np.log(of_truth.clip(eps, 1 - eps)) * truth.weights).sum(axis=1) / truth.total


_REGRESSION: dict[str | None, Callable] = {
    "r2": _r2,
    "neg_mean_squared_error": lambda v, truth: -_mean_error(v, truth, True).mean(axis=1),
    "neg_root_mean_squared_error": lambda v, truth: (
        -np.sqrt(_mean_error(v, truth, True)).mean(axis=1)
    ),
    "neg_mean_absolute_error": lambda v, truth: -_mean_error(v, truth, False).mean(axis=1),
}
_OF_LABELS: dict[str | None, Callable] = {
    "accuracy": _accuracy,
    "balanced_accuracy": _balanced_accuracy,
    "f1": _f1,
    "f1_macro": _f1_macro,
}


@summing_kernel
def _errors(values: np.ndarray, y: np.ndarray, weights: np.ndarray, squared: bool) -> np.ndarray:
    totals = np.empty(values.shape[:2])
    for model in range(len(values)):
        for target in range(len(y)):
            total = 0.0
            for row in range(len(weights)):
                error = abs(values[model, target, row] - y[target, row])
                total += weights[row] * (error * error if squared else error)
            totals[model, target] = total
    return totals


@summing_kernel
def _hits(labels: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    totals = np.empty(len(labels))
    for model in range(len(labels)):
        total = 0.0
        for row in range(len(y)):
            total += weights[row] * (labels[model, 0, row] == y[row])
        totals[model] = total
    return totals


@kernel
def _tallies(labels: np.ndarray, codes: np.ndarray, weights: np.ndarray, n_classes: int) -> tuple:
    """By model and class: the weight rightly predicted, all that is predicted, any occurrence."""
    hits, claimed = np.zeros((len(labels), n_classes)), np.zeros((len(labels), n_classes))
    occurs = np.zeros((len(labels), n_classes))
    for model in range(len(labels)):
        for row in range(len(codes)):
            if not 0 <= labels[model, 0, row] < n_classes:
                break
            label = int(labels[model, 0, row])
            hits[model, label] += weights[row] * (label == codes[row])
            claimed[model, label] += weights[row]
            occurs[model, label] = occurs[model, codes[row]] = 1
    return hits, claimed, occurs


@kernel
def _ordered_pairs(
    scores: np.ndarray, order: np.ndarray, codes: np.ndarray, weights: np.ndarray, tolerance: float
) -> np.ndarray:
    """The weight of the (negative, positive) pairs that are in order; ties count half."""
    totals = np.empty(len(scores))
    for model in range(len(scores)):
        previous = scores[model, order[model, 0]]
        gap = tolerance * (scores[model, order[model, -1]] - previous)
        total = below = negatives = positives = 0.0
        for row in order[model]:
            if scores[model, row] - previous > gap:
                total += positives * (below + negatives / 2)
                below, negatives, positives = below + negatives, 0.0, 0.0
            previous = scores[model, row]
            positives += weights[row] * codes[row]
            negatives += weights[row] * (1 - codes[row])
        totals[model] = total + positives * (below + negatives / 2)
    return totals
