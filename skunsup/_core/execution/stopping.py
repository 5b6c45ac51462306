"""Work is done in small pieces, and between two of them it can be stopped.

A piece ends with each call of a kernel, with each task of a thread pool, and where a long kernel
asks `polling.must_stop`. Python raises Ctrl-C there, but only in the main thread. Other threads
learn of it from the *checks* that they take over with their task.
"""

import math
import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple, TypeAlias, TypeVar

# It raises if the work must stop.
Check: TypeAlias = Callable[[], None]

_Piece = TypeVar("_Piece")


class OutOfTime(BaseException):
    """The deadline has passed. Like Ctrl-C, this must not be taken for a failed fit."""


class Abandoned(BaseException):
    """Nobody waits for this thread's result any more."""


class Limits(NamedTuple):
    """What may stop a thread's work. The deadline is a reading of ``time.monotonic``."""

    checks: tuple[Check, ...] = ()
    deadline: float = math.inf


class _ThreadState(threading.local):
    limits = Limits()


_this_thread = _ThreadState()


def end_piece() -> None:
    """Raise if this thread's work must stop."""
    checks, deadline = _this_thread.limits
    for check in checks:
        check()
    if deadline < math.inf and time.monotonic() >= deadline:
        raise OutOfTime


@contextmanager
def under(limits: Limits) -> Iterator[None]:
    """Give this thread other limits. A generator must not yield within the block."""
    outer = _this_thread.limits
    try:
        _this_thread.limits = limits
        yield
    finally:
        _this_thread.limits = outer


def with_check(check: Check) -> Limits:
    """Give this thread's limits, and one more check."""
    limits = _this_thread.limits
    return limits._replace(checks=(*limits.checks, check))


def with_deadline(deadline: float) -> Limits:
    """Give this thread's checks under another deadline. Who sets one must catch `OutOfTime`."""
    return _this_thread.limits._replace(deadline=deadline)


def deadline_after(seconds: float | None) -> float:
    return math.inf if seconds is None else time.monotonic() + seconds


def until(deadline: float, pieces: Generator[_Piece, None, None]) -> Generator[_Piece, None, None]:
    """The pieces that are done by `deadline`. The one under way then is given up."""
    with closing(pieces):
        while True:
            try:
                with under(with_deadline(deadline)):
                    piece = next(pieces)
            except (StopIteration, OutOfTime):
                return
            yield piece


def seconds_left() -> float:
    """Until this thread's deadline; infinite without one."""
    return _this_thread.limits.deadline - time.monotonic()
