"""A thread pool that obeys the BLAS thread limit, as set by threadpoolctl or a joblib worker."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TypeAlias

import scipy.linalg  # noqa: F401  (its BLAS must be loaded before the libraries are listed)
from threadpoolctl import ThreadpoolController

# A function like the built-in `map`, which may call its first argument on several threads.
Mapper: TypeAlias = Callable[[Callable, Iterable], Iterator]

# The process has one BLAS limit. The lock guards it, and the count of the threads that hold it.
_lock = threading.Lock()
_limit = ExitStack()
_n_holders = 0
# A thread that holds the limit notes here how many threads it freed, for the calls nested in it.
_this_thread = threading.local()


@cache
def _blas() -> ThreadpoolController:
    """The loaded BLAS libraries. Finding them is slow, so it is done once."""
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def single_threaded_blas() -> Iterator[int]:
    """Hold BLAS to one thread, and give the number of threads that this frees.

    The limit belongs to the process, so only the last of overlapping holders lifts it. It also
    pays around small products between uses of the pool, since idle BLAS threads spin.
    """
    global _n_holders
    if n_freed := getattr(_this_thread, "n_freed", 0):
        yield n_freed
        return
    with _lock:
        n_threads = min((library.num_threads for library in _blas().lib_controllers), default=1)
        if _n_holders == 0:
            _limit.enter_context(_blas().limit(limits=1))
        _n_holders += 1
    try:
        _this_thread.n_freed = n_threads
        yield n_threads
    finally:
        _this_thread.n_freed = 0
        with _lock:
            _n_holders -= 1
            if _n_holders == 0:
                _limit.close()


@contextmanager
def thread_map() -> Iterator[Mapper]:
    """Give an ordered ``map`` that runs on the threads BLAS would otherwise use."""
    with single_threaded_blas() as n_threads:
        if n_threads == 1:
            yield map
            return
        pool = ThreadPoolExecutor(n_threads)

        def mapper(function: Callable, tasks: Iterable) -> Iterator:
            # Handing one task to a thread only adds a wait.
            is_single = isinstance(tasks, Sized) and len(tasks) == 1
            return map(function, tasks) if is_single else pool.map(function, tasks)

        try:
            yield mapper
        finally:
            pool.shutdown(cancel_futures=True)
