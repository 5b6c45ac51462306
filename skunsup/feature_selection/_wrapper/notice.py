"""Telling the user early that a search will be long because it refits."""

import logging
import math

from skunsup.feature_selection._nested.clock import LONG_SECONDS
from skunsup.feature_selection._wrapper.plan import Plan
from skunsup.feature_selection.scoring import Engine

_logger = logging.getLogger("skunsup")

# The first fits pay for imports and cold caches, so a forecast waits for this much fitting.
_MIN_SECONDS_TO_FORECAST = 1.0
_SHORTLIST_ADVICE = " With shortlist='auto' it would score far fewer subsets."


class SlowPathNotice:
    """Logs one warning, as soon as the refits so far foretell a long search."""

    def __init__(self, engine: Engine, plan: Plan, max_time: float | None) -> None:
        self._engine = engine
        self._n_expected = plan.n_expected
        could_shortlist = plan.shortlist is None and not plan.is_exhaustive
        self._advice = _SHORTLIST_ADVICE if could_shortlist else ""
        self._max_time = math.inf if max_time is None else max_time
        self._is_given = False

    def update(self, n_scored: int) -> None:
        spent = self._engine.seconds_in_unasked_refits
        if self._is_given or spent < _MIN_SECONDS_TO_FORECAST:
            return
        forecast = min(spent * max(self._n_expected / n_scored, 1), self._max_time)
        if forecast >= LONG_SECONDS:
            self._is_given = True
            message = "This search may spend %.0f seconds or more in refits. %s%s"
            _logger.warning(message, forecast, self._engine.reason, self._advice)
