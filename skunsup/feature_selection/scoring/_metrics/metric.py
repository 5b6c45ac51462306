"""What the fast engine needs from a metric."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from skunsup.feature_selection.scoring._family import Predictions, Response

# Gives a response of the models in a batch. Labels are positions among all the task's classes.
Respond: TypeAlias = Callable[[Response], Predictions]


class Truth:
    """A fold's test targets, and their weights.

    Attributes
    ----------
    given : ndarray
        The targets as the user gave them.
    y : ndarray of shape (width, n_test)
        The targets as floats, or the positions of the labels among `classes`.
    """

    def __init__(self, y: np.ndarray, weights: ArrayLike | None, classes: np.ndarray | None):
        coded = y if classes is None else np.searchsorted(classes, y)
        self.given = y
        self.y = np.array(coded.reshape(len(y), -1).T, dtype=float, order="C")
        self.is_weighted = weights is not None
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

    def as_response(self, predicted: ArrayLike) -> np.ndarray | None:
        """One model's `predict` as a batch; None if it is not what the metrics expect."""
        predicted = np.asarray(predicted)
        if predicted.size != self.y.size or len(predicted) != self.y.shape[1]:
            return None
        if self.classes is not None:
            codes = np.searchsorted(self.classes, predicted).clip(max=len(self.classes) - 1)
            if not (self.classes[codes] == predicted).all():
                return None
            predicted = codes
        return as_batch(predicted)


class Metric(ABC):
    """Scores a batch of models from their predictions."""

    # The one response that it reads, if that is known.
    response: Response | None = None
    # Whether it takes little time in Python for each model, and is safe on threads.
    is_compiled = False
    # Whether an infinite score is its answer, and not a case for the real scorer.
    allows_infinite_scores = False

    @abstractmethod
    def scores(
        self, n_models: int, respond: Respond, truth: Truth
    ) -> tuple[np.ndarray, np.ndarray]:
        """A score for each model, and which of the models `respond` has declined.

        A score is not finite where the real scorer would raise or give no number.
        """


class BatchMetric(Metric):
    """One of scikit-learn's metrics, computed for all the models of a batch at once.

    `function` takes the values of the response and the truth. It gives NaN where it is undefined.
    With `is_ranking`, it reads only the order of the rows, and has a rule for their ties.
    `row_form` gives the metric of each row alone, by model and row, if one row can give it.
    """

    is_compiled = True

    def __init__(
        self,
        response: Response,
        function: Callable[[np.ndarray, Truth], np.ndarray],
        greater_is_better: bool,
        is_ranking: bool = False,
        row_form: Callable[[np.ndarray, Truth], np.ndarray] | None = None,
    ) -> None:
        self.is_ranking = is_ranking
        self.response: Response = response
        self.has_row_form = row_form is not None
        self._function = function
        self._row_form = row_form
        self._greater_is_better = greater_is_better

    def of_values(self, values: np.ndarray, truth: Truth) -> np.ndarray:
        """The caller silences NumPy's warnings of division by zero."""
        scores = self._function(values, truth)
        return scores if self._greater_is_better else -scores

    def by_row(self, values: np.ndarray, truth: Truth) -> np.ndarray:
        assert self._row_form is not None
        scores = self._row_form(values, truth)
        return scores if self._greater_is_better else np.negative(scores, out=scores)

    def scores(
        self, n_models: int, respond: Respond, truth: Truth
    ) -> tuple[np.ndarray, np.ndarray]:
        values, declined = respond(self.response)
        return self.of_values(values, truth), declined


def as_batch(response: ArrayLike) -> np.ndarray:
    """What one model's method gives, in the shape (1, width, n_test)."""
    response = np.asarray(response)
    return np.array(response.reshape(len(response), -1).T[None], dtype=float, order="C")


def probability_of(probabilities: np.ndarray, code: int) -> np.ndarray:
    """That of one class, of shape (n_models, n_test). Of two, only the second may be given."""
    if probabilities.shape[1] > 1:
        return probabilities[:, code]
    return probabilities[:, 0] if code == 1 else 1 - probabilities[:, 0]


def probability_of_truth(probabilities: np.ndarray, truth: Truth) -> np.ndarray:
    """That of each row's own class, of shape (n_models, n_test)."""
    if probabilities.shape[1] == 1:
        return np.where(truth.codes == 1, probabilities[:, 0], 1 - probabilities[:, 0])
    return probabilities[:, truth.codes, np.arange(len(truth.codes))]


def response_width(response: Response, y: np.ndarray, classes: np.ndarray | None) -> int:
    """The number of outputs for each row, if the probabilities of two classes are both given."""
    if classes is None:
        return y[0].size
    has_one = response == "labels" or (response == "decisions" and len(classes) == 2)
    return 1 if has_one else len(classes)


def as_estimator_gives(values: np.ndarray, response: Response, truth: Truth) -> np.ndarray:
    """One model's response, of shape (width, n_test), in the form of the estimator's method."""
    if response == "labels":
        assert truth.classes is not None
        return truth.classes[values[0].astype(int)]
    if response == "values":
        return values.T.reshape(truth.given.shape)
    if response == "probabilities" and len(values) == 1:
        return np.column_stack([1 - values[0], values[0]])
    return values[0] if len(values) == 1 else values.T
