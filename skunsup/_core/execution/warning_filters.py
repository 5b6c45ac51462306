"""Filtering warnings without harm to other threads.

``warnings.catch_warnings`` swaps the process's list of filters. When two threads overlap in it, the
one that leaves last puts back a list with the other's filter, for good.
"""

import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import wraps
from typing import Literal, ParamSpec, TypeAlias, TypeVar

from skunsup._core.execution.locks import fork_safe_lock

Action: TypeAlias = Literal["ignore", "error"]

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

_FILTERS_LOCK = fork_safe_lock()


def one_at_a_time(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Keep threads from overlapping in a library's function that swaps the filters."""

    @wraps(function)
    def locked(*arguments: _Arguments.args, **named: _Arguments.kwargs) -> _Result:
        with _FILTERS_LOCK:
            return function(*arguments, **named)

    return locked


@contextmanager
def filtered(action: Action, category: type[Warning], module: str = "") -> Iterator[None]:
    """Add one filter to the list, and take that one out again."""
    with _FILTERS_LOCK:
        filters = warnings.filters
        warnings.filterwarnings(action, category=category, module=module)
        entry = filters[0]
    try:
        yield
    finally:
        with _FILTERS_LOCK, suppress(ValueError):
            filters.remove(entry)  # type: ignore[attr-defined]


def filtered_in_this_thread(
    action: Action, category: type[Warning] = Warning
) -> AbstractContextManager[None]:
    """As `filtered`, by a category to which no warning belongs in any other thread."""
    thread = threading.get_ident()

    class OfThisThread(type):
        def __subclasscheck__(cls, other: type) -> bool:
            return threading.get_ident() == thread and issubclass(other, category)

    return filtered(action, OfThisThread(category.__name__, (category,), {}))  # type: ignore[arg-type]
