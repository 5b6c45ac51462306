"""An information criterion for a batch of subsets, from their predictions and their ranks."""

import numpy as np

from skunsup.feature_selection._task.criteria import Criterion
from skunsup.feature_selection.scoring._metrics.metric import (
    Metric,
    Respond,
    Truth,
    probability_of_truth,
)


class CriterionMetric(Metric):
    """The test rows are the training rows. `ranks` are those of the batch that it is to score."""

    is_compiled = True
    allows_infinite_scores = True

    def __init__(
        self, criterion: Criterion, is_classifier: bool, ranks: np.ndarray | None = None
    ) -> None:
        self.criterion = criterion
        self.response = "probabilities" if is_classifier else "values"
        self._ranks = ranks

    def with_ranks(self, ranks: np.ndarray) -> "CriterionMetric":
        return CriterionMetric(self.criterion, self.response == "probabilities", ranks)

    def scores(
        self, n_models: int, respond: Respond, truth: Truth
    ) -> tuple[np.ndarray, np.ndarray]:
        assert self.response is not None
        assert self._ranks is not None
        values, declined = respond(self.response)
        if truth.classes is None:
            scores = self.criterion.of_values(truth.y[0], values[:, 0], truth.weights, self._ranks)
        else:
            of_truth = probability_of_truth(values, truth)
            scores = self.criterion.of_classes(
                of_truth, len(truth.classes), truth.weights, self._ranks
            )
        return scores, declined & ~self.criterion.is_saturated(self._ranks, truth.weights)
