"""Calling a user's objective: on copies, in parallel if asked, with its answers checked."""

import math
from collections.abc import Callable, Generator
from typing import Any

import numpy as np
from joblib import effective_n_jobs

from skunsup._core.execution.jobs import stream
from skunsup.optimize._subsets import Batch

_MAX_CELLS_PER_CALL = 2**22


class Objective:
    """Gives the driver `sign` times the values of `function`."""

    def __init__(self, function: Callable, sign: int, vectorized: bool, n_jobs: int | None) -> None:
        if not callable(function):
            raise TypeError(f"objective must be callable; got {function!r}.")
        self._function, self._sign, self._vectorized = function, sign, vectorized
        self._n_jobs, self._n_workers = n_jobs, effective_n_jobs(n_jobs)

    def __call__(self, points: Batch) -> Generator[np.ndarray, None, None]:
        call = _call_on_rows if self._vectorized else _call_on_each
        size = self._piece_size(points)
        starts = range(0, len(points), size)
        if self._n_workers > 1:
            tasks = ((self._function, self._sign, points[at : at + size]) for at in starts)
            yield from stream(call, tasks, self._n_jobs)
        else:
            for at in starts:
                yield call(self._function, self._sign, points[at : at + size])

    def _piece_size(self, points: Batch) -> int:
        if self._vectorized:
            most = max(_MAX_CELLS_PER_CALL // max(len(points[0]), 1), 1)
            return min(math.ceil(len(points) / self._n_workers), most)
        return 1 if self._n_workers == 1 else min(math.ceil(len(points) / self._n_workers / 4), 16)


def _call_on_rows(function: Callable, sign: int, points: Batch) -> np.ndarray:
    values = _as_numbers(function(np.array(points)), sign)
    if values.shape != (len(points),):
        raise ValueError(
            "A vectorized objective must return one value for each row: expected the shape "
            f"({len(points)},), got {values.shape}."
        )
    return values


def _call_on_each(function: Callable, sign: int, points: Batch) -> np.ndarray:
    values = np.empty(len(points))
    for row in range(len(points)):
        value = _as_numbers(function(points[row].copy()), sign)
        if value.size != 1:
            raise ValueError(
                f"The objective must return one number for a point; got the shape {value.shape}. "
                "If it takes many points at once, pass vectorized=True."
            )
        values[row] = value.item()
    return values


def _as_numbers(answer: Any, sign: int) -> np.ndarray:
    is_masked = isinstance(answer, np.ma.MaskedArray)
    values = np.where(answer.mask, np.nan, answer.data) if is_masked else np.asarray(answer)
    # Objects such as fractions and very long integers are numbers too, but None is not.
    if values.dtype.kind in "biuf" or all(_is_real_object(item) for item in values.flat):
        return values.astype(float) if sign > 0 else -values.astype(float)
    raise TypeError(f"The objective must return real numbers; got {answer!r}.")


def _is_real_object(item: Any) -> bool:
    return hasattr(item, "__float__") and not isinstance(item, np.generic)
