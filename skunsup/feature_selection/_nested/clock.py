"""Sharing `max_time` among the stages of a fit."""

import math
import time
from typing import NamedTuple

# A shorter fit is over before a user could act on a notice that it is slow.
LONG_SECONDS = 30.0


class Clock:
    """Starts when it is made. Without `max_time` it never runs out."""

    def __init__(self, max_time: float | None) -> None:
        self.max_time = max_time
        self._started = time.monotonic()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    def left(self, share: float = 1.0) -> float | None:
        """The seconds until `share` of the time is spent. They are negative once it is."""
        return None if self.max_time is None else share * self.max_time - self.seconds

    def is_past(self, share: float = 1.0) -> bool:
        left = self.left(share)
        return left is not None and left <= 0

    def allowance(self, share: float, n_jobs: int, n_workers: int) -> "Allowance":
        left = self.left(share)
        deadline = math.inf if left is None else time.time() + left
        return Allowance(self.for_each(share, n_jobs, n_workers), deadline)

    def for_each(self, share: float, n_jobs: int, n_workers: int) -> float | None:
        """The seconds that each of some jobs may take, if they are to end with `share` spent."""
        left = self.left(share)
        return None if left is None else left / math.ceil(n_jobs / n_workers)


class Allowance(NamedTuple):
    """The time of one job among several. The deadline is by the calendar, which workers share."""

    seconds: float | None
    deadline: float

    def start(self) -> Clock:
        """With less time, or none, if the jobs before have overrun theirs."""
        if self.seconds is None:
            return Clock(None)
        return Clock(min(self.seconds, self.deadline - time.time()))
