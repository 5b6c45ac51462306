"""Giving a search the guide and the scorers that an engine has for it."""

from collections.abc import Callable

import numpy as np

from skunsup._core.execution.stopping import deadline_after
from skunsup.feature_selection._items import Items
from skunsup.feature_selection._wrapper.guide import Guide
from skunsup.feature_selection._wrapper.linear_merit import LinearMerit
from skunsup.feature_selection._wrapper.model_guide import ModelGuide
from skunsup.feature_selection._wrapper.plan import Plan
from skunsup.feature_selection._wrapper.search import SubsetSearch
from skunsup.feature_selection._wrapper.size_rule import SizeRule
from skunsup.feature_selection.scoring import Engine


def search_on(
    engine: Engine,
    plan: Plan,
    items: Items,
    size_rule: SizeRule,
    *,
    prior: np.ndarray | None = None,
    racing: bool = False,
    max_time: float | None = None,
    verbose: int = 0,
    on_progress: Callable[[int], None] = lambda n_subsets: None,
) -> SubsetSearch:
    """One that is ready to run, on an engine that has been entered. `prior` is `ModelGuide`'s."""
    merit = LinearMerit(engine.task)
    guide = Guide(merit)
    if plan.is_exhaustive and max_time is not None:
        items = items.renumbered(guide.order_of_items(items))
    if plan.shortlist is not None:
        guide = ModelGuide(engine.task, merit, engine.inspector(), prior, deadline_after(max_time))
    return SubsetSearch(
        plan,
        items,
        size_rule,
        guide,
        engine.scorer,
        make_smooth_scorer=engine.smooth_scorer,
        row_error=engine.row_error if engine.has_one_split else None,
        n_samples=engine.task.X.shape[0],
        racing=racing and not engine.scores_folds_together,
        max_time=max_time,
        verbose=verbose,
        on_progress=on_progress,
    )
