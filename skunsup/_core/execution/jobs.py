"""Work on joblib's threads, processes or clusters, as a stream that can be left early."""

import itertools
import threading
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from joblib import effective_n_jobs
from joblib.parallel import get_active_backend
from sklearn.utils.parallel import Parallel, delayed

from skunsup._core.execution import stopping

# Arrays past this size reach local workers through shared memory, not with each task.
_MAX_COPIED_BYTES = "64K"
# A back end that cannot stream gets its tasks in rounds, of so many for each worker.
_TASKS_PER_ROUND = 4


def workers(n_jobs: int | None) -> Parallel:
    """Make joblib's workers for `stream`.

    Kept open by a ``with`` statement, they serve many streams without sharing the data anew.
    """
    # Left to itself, Parallel would read None as one job even under Dask's back end.
    n_jobs = effective_n_jobs(n_jobs)
    return_as = "generator" if can_stream() else "list"
    return Parallel(n_jobs, return_as=return_as, batch_size=1, max_nbytes=_MAX_COPIED_BYTES)


def can_stream() -> bool:
    """Whether joblib's back end gives results as they come. "multiprocessing" does not."""
    return get_active_backend()[0].supports_return_generator


def are_threads(n_jobs: int | None) -> bool:
    """Whether these jobs would run on other threads of this process."""
    return effective_n_jobs(n_jobs) > 1 and getattr(get_active_backend()[0], "uses_threads", False)


def stream(
    function: Callable,
    tasks: Iterable[tuple],
    jobs: Parallel | int | None,
    meanwhile: Callable[[], list] = list,
) -> Generator:
    """Yield ``function(*task)`` for each task in order, on `workers` or on so many jobs.

    What `meanwhile` gives comes first. It is called here, once the workers have their tasks.
    Closing the stream lets the tasks under way finish, since abandoning them makes joblib kill its
    workers. Ctrl-C does abandon them.
    """
    closed = threading.Event()
    wanted = itertools.takewhile(lambda _: not closed.is_set(), tasks)
    parallel = jobs if isinstance(jobs, Parallel) else workers(jobs)
    with ExitStack() as resources:
        if are_threads(parallel.n_jobs):
            function = resources.enter_context(_on_threads(function))
        calls = (delayed(function)(*task) for task in wanted)
        results = parallel(calls) if parallel.return_generator else _in_rounds(parallel, calls)
        try:
            yield from meanwhile()
            for result in results:
                yield result
                stopping.end_piece()
        except BaseException as error:
            closed.set()
            if _comes_of_interrupt(error):
                with suppress(KeyboardInterrupt):
                    results.throw(KeyboardInterrupt())
            for _ in results:
                pass
            raise


def _in_rounds(parallel: Parallel, calls: Iterator[tuple]) -> Generator:
    while some := list(itertools.islice(calls, _TASKS_PER_ROUND * parallel.n_jobs)):
        yield from parallel(some)


def _comes_of_interrupt(error: BaseException | None) -> bool:
    """A generator that is closed on account of Ctrl-C finds that in the context of its exit."""
    while isinstance(error, GeneratorExit):
        error = error.__context__
    return isinstance(error, KeyboardInterrupt)


@contextmanager
def _on_threads(function: Callable) -> Iterator[Callable]:
    """Give `function` in a form that stops when the block ends. joblib leaves threads running."""
    is_over = threading.Event()
    running: set[int] = set()
    change = threading.Condition()

    def check() -> None:
        if is_over.is_set():
            raise stopping.Abandoned

    limits = stopping.Limits(stopping.with_check(check).checks)

    def run(*arguments: object) -> object:
        with change:
            running.add(threading.get_ident())
        try:
            with stopping.under(limits):
                stopping.end_piece()
                return function(*arguments)
        finally:
            with change:
                running.remove(threading.get_ident())
                change.notify()

    # scikit-learn swaps the warning filters around each task, which threads leave in disorder.
    with warnings.catch_warnings():
        try:
            yield run
        finally:
            is_over.set()
            with change:
                change.wait_for(lambda: not running)
