"""Gaussian affinities, each row's as wide as gives it the wanted perplexity."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from skunsup._core.execution.chunks import chunks, slices
from skunsup._core.execution.jit import kernel
from skunsup._core.execution.polling import must_stop
from skunsup._core.execution.stopping import end_piece
from skunsup._numerics.elementary import double_exp
from skunsup._numerics.nearest import Neighbours

# An exponential and three sums, in the operations that `must_stop` counts.
_WORK_PER_SHARE = 4
# A thread is given about this many neighbours or more.
_MIN_SHARES_PER_TASK = 2**14
# The affinities of all pairs are made about this many at a time.
_PAIRS_PER_BLOCK = 2**21


def joint_affinities(neighbours: Neighbours, perplexity: float, mapper: Callable) -> Any:
    """A symmetric sparse matrix that sums to one. No row is its own neighbour."""
    rows, squares = neighbours
    n, k = rows.shape
    shares = _shares(squares, perplexity, mapper)
    starts = np.arange(n + 1, dtype=np.int64) * k
    given = sparse.csr_array(
        ((shares / (2 * n)).astype("float32").ravel(), rows.ravel(), starts), (n, n)
    )
    return sparse.csr_array(given + given.T)


def all_joint_affinities(
    others_of: Callable[[slice], Neighbours], n: int, perplexity: float, mapper: Callable
) -> np.ndarray:
    """The same for all pairs, as an array. `others_of` ranks all other rows for some rows."""
    affinities = np.zeros((n, n), "float32")
    blocks = slices(n, _PAIRS_PER_BLOCK // n + 1)
    for block in blocks:
        rows, squares = others_of(block)
        shares = _shares(squares, perplexity, mapper)
        np.put_along_axis(affinities[block], rows, shares / (2 * n), axis=1)
    # Add the transpose in place, so that no second matrix is held.
    for block in blocks:
        end_piece()
        later = slice(block.start, n)
        sums = affinities[block, later] + affinities[later, block].T
        affinities[block, later] = sums
        affinities[later, block] = sums.T
    return affinities


def _shares(squares: np.ndarray, perplexity: float, mapper: Callable) -> np.ndarray:
    tasks = chunks(len(squares), _MIN_SHARES_PER_TASK // squares.shape[1] + 1)
    return np.vstack(list(mapper(lambda rows: conditional(squares[rows], perplexity), tasks)))


@kernel
def conditional(squares: np.ndarray, perplexity: float) -> np.ndarray:
    """Newton's method on the log of each row's precision, kept within a bracket."""
    shares, gaps, k = np.empty(squares.shape), np.empty(squares.shape[1]), squares.shape[1]
    for row in range(len(squares)):
        nearest = squares[row, 0]
        unit = (
            (squares[row, min(int(perplexity), k - 1)] - nearest)
            or (squares[row, -1] - nearest)
            or 1.0
        )
        for at in range(k):
            gaps[at] = min((squares[row, at] - nearest) / unit, 1e100)
        log_precision, low, high, total = 0.5, -200.0, 30.0, 1.0
        for _ in range(100):
            if must_stop(_WORK_PER_SHARE * k):
                return shares
            precision, total, mean, second = np.exp(log_precision), 0.0, 0.0, 0.0
            for at in range(k):
                shares[row, at] = double_exp(-precision * gaps[at])
            for at in range(k):
                energy, share = precision * gaps[at], shares[row, at]
                total = total + share
                mean = mean + share * energy
                second = second + share * energy**2
            excess = np.log(total / perplexity) + mean / total
            if abs(excess) < 1e-10 or high - low < 1e-6:
                break
            low, high = (log_precision, high) if excess > 0 else (low, log_precision)
            log_precision += excess / (second / total - (mean / total) ** 2)
            if not low < log_precision < high:
                log_precision = (low + high) / 2
        for at in range(k):
            shares[row, at] /= total
    return shares
