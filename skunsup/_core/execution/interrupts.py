"""Holding Ctrl-C back where it would be lost, until the end of a piece of work."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import cast

from skunsup._core.execution import stopping


class _Holder:
    """A handler of Ctrl-C, which keeps it for the real one."""

    def __init__(self, handler: Callable) -> None:
        self.handler = handler
        self._is_held = False

    def __call__(self, number: int, frame: FrameType | None) -> None:
        self._is_held = True

    def deliver(self) -> None:
        if self._is_held:
            self._is_held = False
            self.handler(signal.SIGINT, None)


def can_strike_anywhere() -> bool:
    """Whether Ctrl-C would raise in this thread, in the midst of a piece."""
    handler = signal.getsignal(signal.SIGINT)
    is_main = threading.current_thread() is threading.main_thread()
    return is_main and callable(handler) and not isinstance(handler, _Holder)


@contextmanager
def held_to_end_of_piece() -> Iterator[None]:
    """Where Ctrl-C `can_strike_anywhere`, let it do so only as a piece or the block ends."""
    holder = _Holder(cast(Callable, signal.getsignal(signal.SIGINT)))
    try:
        signal.signal(signal.SIGINT, holder)
        with stopping.under(stopping.with_check(holder.deliver)):
            yield
    finally:
        signal.signal(signal.SIGINT, holder.handler)
        holder.deliver()
