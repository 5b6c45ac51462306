"""Rows of a subset's kernel matrix, made in float32 when they are needed.

libsvm holds its kernel in float32 too. A kernel is a function of a *sum* over the columns: of
squared differences for RBF, and else of products.
"""

from typing import NamedTuple

import numpy as np

from skunsup._core.execution.jit import fused_kernel, inner_kernel, lean_kernel
from skunsup._core.execution.polling import must_stop
from skunsup._numerics.elementary import single_exp

RBF, POLYNOMIAL = range(2)

# The values of so many rows stay in the first cache while all the sources pass.
_ROWS_PER_CHUNK = 512


class Kernel(NamedTuple):
    """The sums are `base_sums`, if there are any, plus `sign` times those over `columns`."""

    kind: int
    gamma: float
    # The linear kernel is a polynomial of degree one.
    degree: int
    coef0: float
    # By column of the model and row of the fold, with the training rows first.
    points: np.ndarray
    columns: np.ndarray
    sign: float
    # By training row and row of the fold.
    base_sums: np.ndarray


class RowSet(NamedTuple):
    """Some rows of the fold, with their values in the kernel's `columns` side by side."""

    rows: np.ndarray
    values: np.ndarray


@inner_kernel
def row_set(kernel: Kernel, rows: np.ndarray) -> RowSet:
    values = np.empty((len(kernel.columns), len(rows)), np.float32)
    for place in range(len(values)):
        column = kernel.columns[place]
        for at in range(len(rows)):
            values[place, at] = kernel.points[column, rows[at]]
    return RowSet(rows, values)


@fused_kernel
def sums_of(kernel: Kernel, n_train: int) -> np.ndarray:
    """The `base_sums` for the steps that start from this kernel's subset."""
    everything = row_set(kernel, np.arange(kernel.points.shape[1]).astype(np.uint32))
    sums = np.empty((n_train, len(everything.rows)), np.float32)
    for start in range(0, sums.shape[1], _ROWS_PER_CHUNK):
        for source in range(n_train):
            if must_stop(_ROWS_PER_CHUNK * len(kernel.columns)):
                return sums
            out = sums[source, start : start + _ROWS_PER_CHUNK]
            _fill_sums(kernel, source, everything, start, out)
    return sums


@lean_kernel
def fill_row(kernel: Kernel, source: int, others: RowSet, start: int, out: np.ndarray) -> None:
    """The kernel between the training row `source` and some of `others`, from `start` on."""
    _fill_sums(kernel, source, others, start, out)
    gamma = np.float32(kernel.gamma)
    if kernel.kind == RBF:
        for at in range(len(out)):
            out[at] = single_exp(-gamma * out[at])
        return
    coef0 = np.float32(kernel.coef0)
    if kernel.degree == 1:
        for at in range(len(out)):
            out[at] = gamma * out[at] + coef0
        return
    # A power as products of selected factors, so that the loop runs on the vector units.
    degree = kernel.degree
    one = np.float32(1)
    for at in range(len(out)):
        first = gamma * out[at] + coef0
        second = first * first
        fourth = second * second
        low = (first if degree & 1 else one) * (second if degree & 2 else one)
        out[at] = low * (fourth if degree & 4 else one) * (fourth * fourth if degree & 8 else one)


@lean_kernel
def work_of_row(kernel: Kernel, length: int) -> int:
    """In operations, of which the kernel's function takes about as many as two columns."""
    return length * (len(kernel.columns) + 2)


@inner_kernel
def add_rows(
    kernel: Kernel, sources: np.ndarray, factors: np.ndarray, others: RowSet, out: np.ndarray
) -> None:
    """Add each source's row of the kernel, times its factor, to `out`."""
    buffer = np.empty(_ROWS_PER_CHUNK, np.float32)
    for start in range(0, len(out), _ROWS_PER_CHUNK):
        part = out[start : start + _ROWS_PER_CHUNK]
        values = buffer[: len(part)]
        for place in range(len(sources)):
            factor = factors[place]
            if factor != 0:
                if must_stop(work_of_row(kernel, len(part))):
                    return
                fill_row(kernel, np.int64(sources[place]), others, start, values)
                for at in range(len(part)):
                    part[at] += factor * values[at]


@lean_kernel
def _fill_sums(kernel: Kernel, source: int, others: RowSet, start: int, out: np.ndarray) -> None:
    if len(kernel.base_sums):
        known = kernel.base_sums[source]
        rows = others.rows[start:]
        for at in range(len(out)):
            out[at] = known[rows[at]]
    else:
        for at in range(len(out)):
            out[at] = 0
    sign = np.float32(kernel.sign)
    for place in range(len(kernel.columns)):
        own = kernel.points[kernel.columns[place], source]
        values = others.values[place, start:]
        if kernel.kind != RBF:
            for at in range(len(out)):
                out[at] += (sign * own) * values[at]
        elif sign > 0:
            for at in range(len(out)):
                out[at] += (values[at] - own) * (values[at] - own)
        else:
            for at in range(len(out)):
                out[at] -= (values[at] - own) * (values[at] - own)
