"""Running one job for each training set, and keeping the user informed meanwhile."""

import logging
import math
from collections.abc import Callable, Generator
from contextlib import closing

from skunsup._core.execution.progress import shown
from skunsup.feature_selection._nested.clock import LONG_SECONDS, Clock
from skunsup.feature_selection.scoring import Engine

_logger = logging.getLogger("skunsup")


class FoldJobs:
    """Shows a progress bar if `verbose`, and logs once if refits foretell a long fit."""

    def __init__(self, engine: Engine, clock: Clock, verbose: int) -> None:
        self._engine = engine
        self._clock = clock
        self._verbose = verbose
        self._owes_notice = engine.refits_unasked

    def run(self, function: Callable, jobs: list[tuple]) -> Generator:
        """As `Engine.map_task`."""
        started = self._clock.seconds
        # One more is the search on all the rows.
        n_turns = math.ceil(len(jobs) / self._engine.n_workers) + 1
        with closing(self._engine.map_task(function, jobs)) as results:
            counted = shown(results, self._verbose, total=len(jobs), unit=" folds")
            for number, result in enumerate(counted):
                if number == 0:
                    self._notify(n_turns * (self._clock.seconds - started))
                yield result

    def _notify(self, forecast: float) -> None:
        forecast = min(forecast, self._clock.max_time or math.inf)
        if self._owes_notice and forecast >= LONG_SECONDS:
            self._owes_notice = False
            message = "The nested searches may spend %.0f seconds or more in refits. %s"
            _logger.warning(message, forecast, self._engine.reason)
