"""A run with NUMBA_BOUNDSCHECK=1 would pass for nothing if the kernels ignored it."""

import os

import numpy as np
import pytest

from skunsup._core.execution.jit import inlined_kernel, kernel

pytestmark = pytest.mark.skipif(
    os.environ.get("NUMBA_BOUNDSCHECK") != "1", reason="needs NUMBA_BOUNDSCHECK=1"
)


@kernel
def read(values, at):
    return values[at]


@inlined_kernel
def read_inlined(values, at):
    return values[np.uint64(at)]


@kernel
def read_through_another(values, at):
    return read_inlined(values, at)


@pytest.mark.parametrize("function", [read, read_through_another])
def test_an_index_past_the_end_is_an_error(function):
    # The array goes on behind the slice, so that even an unchecked read is harmless.
    values = np.arange(9)[:3]
    assert function(values, 2) == 2
    with pytest.raises(IndexError):
        function(values, 3)
