"""Choosing among subsets of equal score, where their positions must not."""

import time
from collections.abc import Callable
from contextlib import closing
from functools import cached_property
from typing import NamedTuple

import numpy as np

from skunsup._core.execution.stopping import until
from skunsup.feature_selection._items import Items
from skunsup.feature_selection._wrapper.guide import Guide
from skunsup.feature_selection._wrapper.ties import rounded
from skunsup.feature_selection.scoring import Scorer
from skunsup.optimize import Batch, Flips

# Where accuracy, R², the areas under curves and the like have no more to give.
_PERFECT_SCORE = 1.0


class OpenTie(NamedTuple):
    """Items that no loss told apart: those that a step added or removed, and those that it left."""

    changed: np.ndarray
    left: np.ndarray
    adding: bool

    def shapes(self, answer: np.ndarray) -> bool:
        """Whether another choice would have given another mask over items than `answer`."""
        is_changed = answer == self.adding
        return bool(is_changed[self.changed].any() and not is_changed[self.left].all())


def is_blind(value: float, before: float, rivals: np.ndarray) -> bool:
    """Whether subsets that tie at `value` have given no evidence for what sets them apart.

    `before` is the score that they would improve on, or minus infinity if that is unknown. Then
    a tie that most of the `rivals` share stands for no gain.
    """
    if value == _PERFECT_SCORE:
        return True
    if before > -np.inf:
        return value <= before
    return bool(2 * np.count_nonzero(rivals == value) > np.count_nonzero(rivals > -np.inf))


def contested_places(ranked: np.ndarray, n_taken: int) -> np.ndarray:
    """Among falling values, the places of a tie that has both taken and untaken members.

    The first `n_taken` are taken. The result is empty if the last of them beats the next.
    """
    places = np.flatnonzero(ranked == ranked[n_taken - 1])
    return places if places[-1] >= n_taken else places[:0]


class TieBreaker:
    """Asks a smooth loss, and where that cannot tell either, the guide.

    Attributes
    ----------
    open_ties : list of OpenTie
        The steps that the guide has had to decide.
    """

    def __init__(
        self,
        items: Items,
        guide: Guide,
        make_smooth_scorer: Callable[[], Scorer | None],
        deadline: float,
    ) -> None:
        self.open_ties: list[OpenTie] = []
        self._items = items
        self._guide = guide
        self._make_smooth_scorer = make_smooth_scorer
        self._deadline = deadline

    def order(self, tied: Flips, n_taken: int) -> np.ndarray:
        """The rows of `tied`, the best first, for a step that takes the first `n_taken`."""
        values = self.smooth_values(tied)
        order = np.argsort(-values, kind="stable")
        places = contested_places(values[order], n_taken)
        if len(places) == 0:
            return order
        rows = order[places]
        step = self._items.step(tied[rows])
        originals = self._guide.originals(step)
        if not originals.any():
            return order  # Among copies of one column, any choice is the same.
        promising = self._guide.order(step)
        order[places] = rows[promising]
        self._note_open_tie(tied[order[places]], originals[promising], n_taken - places[0])
        return order

    def smooth_values(self, subsets: Batch) -> np.ndarray:
        """Higher is better. Minus infinity where there is no smooth loss, or no time for it."""
        values = np.full(len(subsets), -np.inf)
        if self._is_out_of_time() or self._smooth_scorer is None:
            return values
        start = 0
        stream = self._smooth_scorer.stream(self._items.columns(subsets))
        with closing(until(self._deadline, stream)) as pieces:
            for piece in pieces:
                stop = start + len(piece.values)
                values[start:stop] = np.fmax(rounded(piece.values), -np.inf)
                start = stop
                if self._is_out_of_time():
                    break
        return values

    def _is_out_of_time(self) -> bool:
        return time.monotonic() >= self._deadline

    def _note_open_tie(self, ranked: Flips, originals: np.ndarray, n_taken: int) -> None:
        changed, left = np.split(ranked.positions, [n_taken])
        if not ranked.adding:
            # Nothing is lost with a column whose copy stays.
            changed = changed[~np.isin(originals[:n_taken], originals[n_taken:])]
        self.open_ties.append(OpenTie(changed, left, ranked.adding))

    @cached_property
    def _smooth_scorer(self) -> Scorer | None:
        return self._make_smooth_scorer()
