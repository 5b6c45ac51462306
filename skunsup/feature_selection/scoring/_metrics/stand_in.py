"""Any scorer that needs only predictions, called with a stand-in for the fitted model."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial

import numpy as np
from sklearn.utils import Tags, get_tags

from skunsup._core.aliases import Estimator, Params
from skunsup.feature_selection.scoring._metrics.metric import (
    Metric,
    Respond,
    Truth,
    as_estimator_gives,
)
from skunsup.feature_selection.scoring._metrics.recognition import (
    PREDICTING_METHODS,
    own_recipe,
    response_of,
)


class NeedsModel(Exception):
    """A scorer has asked for more than predictions.

    It is not an AttributeError, which `hasattr` would swallow.
    """


class _TestRows:
    """Takes the place of X. A scorer can only pass it on to the model."""

    def __getattr__(self, name: str) -> object:
        raise NeedsModel("it reads X")


class StandIn:
    """Looks like `model`, fitted, to a scorer that asks it for predictions on `rows`.

    `answer` takes the name of a method and gives its result.
    """

    def __init__(
        self, model: Estimator, classes: np.ndarray | None, answer: Callable[[str], np.ndarray]
    ) -> None:
        self.rows = _TestRows()
        self._model = model
        self._answer = answer
        if classes is not None:
            self.classes_ = classes

    def score(self, X: object, y: np.ndarray, sample_weight: np.ndarray | None = None) -> float:
        recipe = own_recipe(self._model)
        if recipe is None:
            raise NeedsModel("it calls the model's own score")
        return recipe.function(y, self.predict(X), sample_weight=sample_weight, **recipe.options)

    def __getattr__(self, name: str) -> Callable:
        if name.startswith("_") or (name in PREDICTING_METHODS and not hasattr(self._model, name)):
            raise AttributeError(name)
        if name not in PREDICTING_METHODS:
            raise NeedsModel(f"it reads the model's {name}")

        def method(X: object) -> np.ndarray:
            if X is not self.rows:
                raise NeedsModel("it predicts other rows")
            return self._answer(name)

        # scikit-learn tells the methods apart by their names.
        method.__name__ = name
        return method

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self._model)

    def __sklearn_is_fitted__(self) -> bool:
        return True


class ScorerMetric(Metric):
    """Calls `scorer` once for each model. A model on which it raises is left to a refit."""

    def __init__(self, scorer: Callable[..., float], model: Estimator) -> None:
        self._scorer = scorer
        self._model = model

    def scores(
        self, n_models: int, respond: Respond, truth: Truth
    ) -> tuple[np.ndarray, np.ndarray]:
        respond = cache(respond)
        declined = np.zeros(n_models, dtype=bool)
        params: Params = {"sample_weight": truth.weights} if truth.is_weighted else {}

        def answer(row: int, method: str) -> np.ndarray:
            response = response_of(method, self._model)
            predictions = respond(response)
            if predictions.declined[row]:
                declined[row] = True
                raise NeedsModel("the family declines")
            return as_estimator_gives(predictions.values[row], response, truth).copy()

        scores = np.full(n_models, np.nan)
        for row in range(n_models):
            stand_in = StandIn(self._model, truth.classes, partial(answer, row))
            # The refit raises again whatever is not the stand-in's fault.
            with suppress(Exception):
                scores[row] = self._scorer(stand_in, stand_in.rows, truth.given.copy(), **params)
        return scores, declined
