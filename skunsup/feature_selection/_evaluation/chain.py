"""A Pipeline of selectors, as one selector."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from skunsup._core.aliases import Estimator, Params, Table
from skunsup.feature_selection._task.routing import is_routing_on


class SelectorChain(BaseEstimator):
    """`fit` fits `pipeline` itself, and takes parameters as its last selector does."""

    def __init__(self, pipeline: Pipeline) -> None:
        self.pipeline = pipeline

    @property
    def best_score_(self) -> float:
        return self.pipeline[-1].best_score_

    def fit(self, X: Table, y: np.ndarray | None = None, **params: object) -> Self:
        self.pipeline.fit(X, y, **(params if is_routing_on() else self._by_step(params)))
        return self

    def get_support(self) -> np.ndarray:
        support = self.pipeline[0].get_support().copy()
        for _, step in self.pipeline.steps[1:]:
            support[support] = step.get_support()
        return support

    def get_metadata_routing(self) -> MetadataRequest:
        return get_routing_for_object(self.pipeline)

    def _by_step(self, params: Params) -> Params:
        """Each step gets those that it can take, under the names that a Pipeline wants."""
        last = self.pipeline[-1]
        return {
            f"{name}__{key}": value
            for name, step in self.pipeline.steps
            for key, value in params.items()
            if _takes(step, key) or (step is last and key != "groups")
        }


def _takes(step: Estimator, key: str) -> bool:
    return has_fit_parameter(step, key) or bool(get_routing_for_object(step).consumes("fit", [key]))
