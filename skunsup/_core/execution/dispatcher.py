"""The door through which Python enters a kernel, and through which a stop comes out."""

import math
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from types import FrameType

import numpy as np
from numba.core import event
from numba.core.registry import CPUDispatcher
from numba.core.typing import Signature

from skunsup._core.execution import polling, stopping
from skunsup._core.execution.kernel_cache import enable_cache
from skunsup._core.execution.locks import fork_safe_lock

# numba compiles one function at a time anyway, under a lock that a fork could leave taken.
_COMPILING = fork_safe_lock()


class KernelDispatcher(CPUDispatcher):
    """Each call is a piece of work. Whatever stops it is raised as itself.

    A kernel must not return a named tuple to Python: if Ctrl-C arrives as numba makes one, the
    process crashes.
    """

    _is_cached = False

    def __call__(self, *arguments: object, **named: object) -> object:
        stopping.end_piece()
        try:
            return super().__call__(*arguments, **named)
        except SystemError as error:
            # numba runs Python code to wrap an array, and so signal handlers. If the array is
            # part of a tuple, it returns the tuple with their exception set.
            cause: BaseException = error
            while isinstance(cause, SystemError) and cause.__cause__ is not None:
                cause = cause.__cause__
            raise cause from None
        finally:
            if polling.this_thread.cause is not None:
                raise vars(polling.this_thread).pop("cause")

    def compile(self, signature: str | tuple | Signature) -> Callable:
        """Compile for some types of argument, or load that code from the cache."""
        with _COMPILING, _stopping_between_passes():
            if not self._is_cached:
                enable_cache(self)
                self._is_cached = True
            return super().compile(signature)


def interpreted(function: Callable) -> Callable:
    """Run a kernel as plain Python, as silent about overflow and NaN as its compiled form."""

    @wraps(function)
    def run(*arguments: object, **named: object) -> object:
        stopping.end_piece()
        with np.errstate(all="ignore"):
            return function(*arguments, **named)

    return run


class _BetweenPasses(event.Listener):
    """Holds Ctrl-C back until the compiler starts its next pass.

    LLVM calls back into Python, and an exception that is raised there is printed and lost.
    """

    def __init__(self) -> None:
        self.handler = signal.getsignal(signal.SIGINT)
        self._thread = threading.current_thread()
        self._is_held = False

    def hold(self, number: int, frame: FrameType | None) -> None:
        self._is_held = True

    def deliver(self) -> None:
        if self._is_held and callable(self.handler):
            self._is_held = False
            self.handler(signal.SIGINT, None)

    def on_start(self, started: event.Event) -> None:
        if threading.current_thread() is self._thread:
            self.deliver()
            stopping.end_piece()

    def on_end(self, ended: event.Event) -> None:
        pass


@contextmanager
def _stopping_between_passes() -> Iterator[None]:
    listener = _BetweenPasses()
    has_handler = callable(listener.handler)
    gets_signals = has_handler and threading.current_thread() is threading.main_thread()
    try:
        if gets_signals:
            signal.signal(signal.SIGINT, listener.hold)
        # Under a short max_time, a kernel that takes longer would never reach the cache.
        with (
            stopping.under(stopping.with_deadline(math.inf)),
            event.install_listener("numba:run_pass", listener),
        ):
            yield
    finally:
        if gets_signals:
            signal.signal(signal.SIGINT, listener.handler)
        listener.deliver()
