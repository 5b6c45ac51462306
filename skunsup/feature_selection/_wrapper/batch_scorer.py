"""Scoring and recording the batches of a search, as far as a deadline allows."""

from collections.abc import Callable, Generator
from contextlib import closing

import numpy as np

from skunsup._core.execution.stopping import until
from skunsup.feature_selection._items import Items
from skunsup.feature_selection._wrapper.history import Recorder
from skunsup.feature_selection._wrapper.racing import Race
from skunsup.feature_selection._wrapper.ties import TieLeveller, rounded
from skunsup.feature_selection.scoring import Scorer
from skunsup.optimize import Batch


class BatchScorer:
    """`on_progress` is told the number of subsets scored, after each piece of a batch."""

    def __init__(
        self,
        scorer: Scorer,
        items: Items,
        recorder: Recorder,
        race: Race | None,
        on_progress: Callable[[int], None],
    ) -> None:
        self._scorer = scorer
        self._items = items
        self._recorder = recorder
        self._race = race
        self._on_progress = on_progress

    def values(self, subsets: Batch, deadline: float) -> Generator[np.ndarray, None, None]:
        """What the optimizer ranks by, in pieces. They end early if the deadline passes."""
        candidates = self._items.columns(subsets)
        if self._race is not None:
            scores, values, dropped = self._race.run(candidates, deadline)
            if len(values):
                self._recorder.add(subsets[: len(values)], scores, dropped)
                self._on_progress(self._recorder.n_subsets)
                yield values
            return
        ties = TieLeveller()
        start = 0
        with closing(until(deadline, self._scorer.stream(candidates))) as pieces:
            for piece in pieces:
                scores = ties.level(piece)
                stop = start + len(scores.values)
                self._recorder.add(subsets[start:stop], scores)
                self._on_progress(self._recorder.n_subsets)
                start = stop
                yield rounded(scores.values)
