"""The forward search of AutoSelector, which is kept short and cheap without being told."""

from typing import NamedTuple, Self

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)

from skunsup._core.aliases import Estimator
from skunsup.feature_selection._items import Items
from skunsup.feature_selection._task.composites import with_all_parts
from skunsup.feature_selection._wrapper.assembly import search_on
from skunsup.feature_selection._wrapper.plan import Plan
from skunsup.feature_selection._wrapper.search import SubsetSearch
from skunsup.feature_selection._wrapper.size_rule import SizeRule
from skunsup.feature_selection.scoring import Engine
from skunsup.optimize import ForwardSearch, Subsets

# Later steps mostly fit the search's own folds, and the cheap rankings continue as well.
_N_STEPS = 12
# In nanoseconds on one fold. A step that takes less tries all its candidates, since a guide would
# cost as much. Of candidates that take less, a shortlist has twice as many.
_CHEAP_STEP = 2e6
_CHEAP_CANDIDATE = 3e5
_SHORTLIST = 4
# So small a forest orders the candidates of a step about as a large one does.
_MAX_TREES = 15
_FORESTS = ExtraTreesClassifier, ExtraTreesRegressor, RandomForestClassifier, RandomForestRegressor


class Forward(NamedTuple):
    """Set once from the sizes of the task, so that no clock and no fold changes the method."""

    n_steps: int
    shortlist: int | None

    @classmethod
    def for_engine(cls, engine: Engine, items: Items, max_size: int) -> Self:
        n_steps = min(_N_STEPS, max_size - items.n_fixed)
        cost = engine.cost_of_addition(items.n_fixed + n_steps // 2 + 1)
        if cost * items.n_free < _CHEAP_STEP:
            return cls(n_steps, None)
        shortlist = 2 * _SHORTLIST if cost < _CHEAP_CANDIDATE else _SHORTLIST
        return cls(n_steps, shortlist if shortlist < items.n_free else None)

    def search(
        self, engine: Engine, items: Items, prior: np.ndarray, max_time: float | None
    ) -> SubsetSearch:
        """One that has run."""
        space = Subsets(items.n_free, min(self.n_steps, 1), self.n_steps)
        # Forward search draws nothing.
        plan = Plan(ForwardSearch(), space, np.random.default_rng(0), self.shortlist)
        size_rule = SizeRule(space, items.n_fixed)
        search = search_on(engine, plan, items, size_rule, prior=prior, max_time=max_time)
        search.run()
        return search


def with_small_forests(estimator: Estimator) -> Estimator:
    """`estimator` itself if it has no large forest, and else a copy."""
    if not _large_forests(estimator):
        return estimator
    estimator = clone(estimator)
    for forest in _large_forests(estimator):
        forest.set_params(n_estimators=_MAX_TREES, oob_score=False)
    return estimator


def _large_forests(estimator: Estimator) -> list[Estimator]:
    parts = with_all_parts(estimator)
    return [part for part in parts if type(part) in _FORESTS and part.n_estimators > _MAX_TREES]
