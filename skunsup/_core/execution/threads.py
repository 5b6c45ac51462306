"""A thread pool that obeys the BLAS thread limit, as set by threadpoolctl or a joblib worker."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TypeAlias

import joblib
import scipy.linalg  # noqa: F401  (its BLAS must be loaded before the libraries are listed)
from threadpoolctl import ThreadpoolController

from skunsup._core.execution import stopping
from skunsup._core.execution.locks import fork_safe_lock

# A function like the built-in `map`, which may call its first argument on several threads.
Mapper: TypeAlias = Callable[[Callable, Iterable], Iterator]

# On Windows, Ctrl-C does not end a wait. Nor does it elsewhere if another thread gets the signal.
_SECONDS_PER_WAIT = 0.1

# Reading BLAS's limit and lowering it are one step under this lock.
_BLAS_LOCK = fork_safe_lock()
# For each thread that has lowered the limit, what restores it.
_lowered: dict[int, ExitStack] = {}


class _ThreadState(threading.local):
    # How many threads this one has freed, for the calls that are nested in it. 0 outside a block.
    n_freed = 0


_this_thread = _ThreadState()


@cache
def _blas() -> ThreadpoolController:
    """The loaded BLAS libraries. Finding them is slow, so it is done once."""
    return ThreadpoolController().select(user_api="blas")


def _usable_cores() -> int:
    """For a BLAS that shows no limit, as Apple's. joblib sets the variable in its workers."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return min(int(limit), joblib.cpu_count()) if limit.isdigit() else joblib.cpu_count()


@contextmanager
def _lowered_limit() -> Iterator[int]:
    """Hold BLAS to one thread, and give the limit that was found; 0 if no BLAS shows any.

    Only the thread that has lowered the limit restores it, since threadpoolctl ignores the others.
    """
    thread = threading.get_ident()
    restore = ExitStack()
    try:
        with _BLAS_LOCK:
            limits = [library.num_threads for library in _blas().lib_controllers]
            if max(limits, default=1) > 1:
                _lowered[thread] = restore
                restore.enter_context(_blas().limit(limits=1))
        yield min(limits, default=0)
    finally:
        with _BLAS_LOCK:
            restore.close()
            _lowered.pop(thread, None)


def _restore_for_lost_threads() -> None:
    """A forked child has only the thread that forked."""
    for thread in _lowered.keys() - {threading.get_ident()}:
        _lowered.pop(thread).close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_restore_for_lost_threads)


@contextmanager
def single_threaded_blas() -> Iterator[int]:
    """Hold BLAS to one thread, and give the number of threads that this frees.

    It also pays around small products between uses of the pool, since idle BLAS threads spin.
    """
    if _this_thread.n_freed:
        yield _this_thread.n_freed
        return
    with _lowered_limit() as limit:
        try:
            _this_thread.n_freed = limit or max(_usable_cores(), 1)
            yield _this_thread.n_freed
        finally:
            _this_thread.n_freed = 0


@contextmanager
def thread_map() -> Iterator[Mapper]:
    """Give an ordered ``map`` that runs on the threads BLAS would otherwise use.

    Each task is a piece of work. However the block ends, no thread works on after it.
    """
    with single_threaded_blas() as n_threads:
        if n_threads == 1:
            yield _map_here
            return
        pool = _Pool(n_threads)
        try:
            yield pool.map
        finally:
            pool.close()


def _map_here(function: Callable, tasks: Iterable) -> Iterator:
    for task in tasks:
        stopping.end_piece()
        yield function(task)


class _Pool:
    def __init__(self, n_threads: int) -> None:
        self._executor = ThreadPoolExecutor(n_threads, thread_name_prefix="skunsup")
        self._is_closed = False

    def map(self, function: Callable, tasks: Iterable) -> Iterator:
        # Handing one task to a thread only adds a wait.
        if isinstance(tasks, Sized) and len(tasks) == 1:
            return _map_here(function, tasks)
        limits = stopping.with_check(self._check)
        futures: list[Future] = []
        try:
            futures.extend(self._executor.submit(_run, function, task, limits) for task in tasks)
        except stopping.OutOfTime:
            wait(futures)
            raise
        return _results(futures[::-1])

    def close(self) -> None:
        self._is_closed = True
        self._executor.shutdown(cancel_futures=True)

    def _check(self) -> None:
        if self._is_closed:
            raise stopping.Abandoned


def _run(function: Callable, task: object, limits: stopping.Limits) -> object:
    # A pool that a task opens gets no threads of its own.
    _this_thread.n_freed = 1
    # Some BLAS libraries have a limit for each thread.
    with stopping.under(limits), _lowered_limit():
        stopping.end_piece()
        return function(task)


def _results(last_first: list[Future]) -> Iterator:
    """Each future is dropped as its result is given, so that results do not pile up."""
    while last_first:
        try:
            error = last_first[-1].exception(_SECONDS_PER_WAIT)
        except TimeoutError:
            continue
        if isinstance(error, stopping.OutOfTime):
            # The caller goes on after that. The other tasks end at the same deadline.
            wait(last_first)
        yield last_first.pop().result()
