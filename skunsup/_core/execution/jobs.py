"""Work on joblib's processes or clusters, as a stream that can be left early."""

import itertools
import threading
from collections.abc import Callable, Generator, Iterable

from joblib import effective_n_jobs
from sklearn.utils.parallel import Parallel, delayed

# Arrays past this size reach local workers through shared memory, not with each task.
_MAX_COPIED_BYTES = "64K"


def workers(n_jobs: int | None) -> Parallel:
    """Make joblib's workers for `stream`.

    Kept open by a ``with`` statement, they serve many streams without sharing the data anew.
    """
    # Left to itself, Parallel would read None as one job even under Dask's back end.
    n_jobs = effective_n_jobs(n_jobs)
    return Parallel(n_jobs, return_as="generator", batch_size=1, max_nbytes=_MAX_COPIED_BYTES)


def stream(
    function: Callable,
    tasks: Iterable[tuple],
    jobs: Parallel | int | None,
    meanwhile: Callable[[], list] = list,
) -> Generator:
    """Yield ``function(*task)`` for each task in order, on `workers` or on so many jobs.

    What `meanwhile` gives comes first. It is called here, once the workers have their tasks.
    Closing the stream lets the tasks under way finish; abandoning them would make joblib
    kill its workers.
    """
    closed = threading.Event()
    wanted = itertools.takewhile(lambda _: not closed.is_set(), tasks)
    parallel = jobs if isinstance(jobs, Parallel) else workers(jobs)
    results = parallel(delayed(function)(*task) for task in wanted)
    try:
        yield from meanwhile()
        # Unlike `yield from`, a loop does not pass the closing on to joblib.
        for result in results:  # noqa: UP028
            yield result
    finally:
        closed.set()
        for _ in results:
            pass
