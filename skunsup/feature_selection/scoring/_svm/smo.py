"""The dual of one machine, solved by sequential minimal optimization on working sets.

It minimizes ``b' K b / 2 - targets' b + epsilon * sum(|b|)`` within bounds, with ``sum(b) = 0``. A
classifier has targets of 1 and -1, no epsilon, and a bound of zero on one side of each row.

A row's *pull* is what the objective gains as its b rises: its target less its output, and less or
plus epsilon. At the optimum no row that can rise has more pull than one that can fall. The *gap* is
by how much that fails, as in libsvm's ``tol``, and the intercept lies in its middle.

Each round takes the rows that violate most, solves for them alone, and then updates all outputs. So
only the working set's own kernel is ever held.
"""

from typing import NamedTuple

import numpy as np

from skunsup._core.execution.jit import inner_kernel, lean_kernel
from skunsup._core.execution.polling import must_stop
from skunsup.feature_selection.scoring._svm.gram import (
    RBF,
    Kernel,
    RowSet,
    add_rows,
    fill_row,
    row_set,
    work_of_row,
)

# A working set takes the free rows and so many more from each side, up to the second number.
_EXTRA_ROWS = 192
_MAX_ROWS_PER_SIDE = 1024
# A machine with no more rows is its own working set, and keeps its kernel between rounds.
_MAX_WHOLE = 500
# A round ends at this share of the gap that it started with, or after so many steps for each row.
_ROUND_REDUCTION = 0.25
_ROUND_STEPS_PER_ROW = 50
# A fit gets so many steps, and so many more for each row. A refit of one that needs more takes
# several times as long as these have.
_MAX_STEPS = 200_000
_MAX_FURTHER_STEPS_PER_ROW = 1_000
# In place of the curvature between two equal rows, as in libsvm.
_LEAST_CURVATURE = 1e-12
# A coefficient this close to a bound, as a share of the largest, has missed it only by rounding.
_AT_BOUND = 1e-12
# The lowest bits of a float32 make room for a row's place, so that one maximum finds both.
_PLACE_MASK = 2 * _MAX_ROWS_PER_SIDE - 1
_MAGNITUDE_MASK = 2**31 - 1
_N_BISECTIONS = 20


class Dual(NamedTuple):
    """Each array has a value for each row of the machine. A fit changes the last two."""

    # Positions among the fold's training rows.
    rows: np.ndarray
    targets: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    epsilon: float
    max_steps: float
    coefs: np.ndarray
    # The kernel times `coefs`.
    outputs: np.ndarray


class _Cache(NamedTuple):
    """The kernel among the rows of a working set."""

    members: RowSet
    matrix: np.ndarray
    is_filled: np.ndarray
    diagonal: np.ndarray


@inner_kernel
def descend(kernel: Kernel, dual: Dual, has_outputs: bool, tolerance: float) -> tuple[float, float]:
    """Bring the gap under `tolerance`, if a bounded effort can. Gives the gap and the intercept."""
    n_rows = len(dual.rows)
    everything = row_set(kernel, dual.rows)
    is_whole = n_rows <= _MAX_WHOLE
    places = np.arange(n_rows)
    cache = _empty_cache(kernel, dual.rows[: n_rows if is_whole else 0])
    if not has_outputs:
        dual.outputs[:] = 0.0
        _add_changes(kernel, cache, is_whole, dual.rows, dual.coefs, everything, dual.outputs)
    rising = np.empty(n_rows)
    falling = np.empty(n_rows)
    steps_left = min(dual.max_steps, _MAX_STEPS + _MAX_FURTHER_STEPS_PER_ROW * n_rows)
    while True:
        if must_stop(n_rows):
            return np.nan, np.nan
        highest, lowest, n_free = _fill_pulls(dual, rising, falling)
        gap = highest - lowest
        intercept = (highest + lowest) / 2
        if not gap > tolerance or steps_left <= 0:
            return gap, intercept
        if not is_whole:
            places = _working_set(rising, falling, min(n_free + _EXTRA_ROWS, _MAX_ROWS_PER_SIDE))
            cache = _empty_cache(kernel, dual.rows[places])
        # Half the tolerance leaves room for the rounding of a round, and for the other rows.
        goal = max(_ROUND_REDUCTION * gap, tolerance / 2)
        changes, n_steps = _solve_working_set(kernel, cache, dual, places, intercept, goal)
        # A round costs about as much as a step for each of its rows, even if it takes none.
        steps_left -= max(n_steps, len(places))
        _add_changes(kernel, cache, is_whole, cache.members.rows, changes, everything, dual.outputs)


@inner_kernel
def _empty_cache(kernel: Kernel, rows: np.ndarray) -> _Cache:
    members = row_set(kernel, rows)
    diagonal = np.ones(len(rows), np.float32)
    if kernel.kind != RBF:
        for at in range(len(rows)):
            fill_row(kernel, np.int64(rows[at]), members, at, diagonal[at : at + 1])
    matrix = np.empty((len(rows), len(rows)), np.float32)
    return _Cache(members, matrix, np.zeros(len(rows), np.bool_), diagonal)


@lean_kernel
def _require_row(kernel: Kernel, cache: _Cache, place: int) -> None:
    if not cache.is_filled[place]:
        source = np.int64(cache.members.rows[place])
        fill_row(kernel, source, cache.members, np.int64(0), cache.matrix[place])
        cache.is_filled[place] = True


@inner_kernel
def _add_changes(
    kernel: Kernel,
    cache: _Cache,
    is_whole: bool,
    sources: np.ndarray,
    changes: np.ndarray,
    everything: RowSet,
    outputs: np.ndarray,
) -> None:
    if not is_whole:
        add_rows(kernel, sources, changes, everything, outputs)
        return
    for place in range(len(changes)):
        change = changes[place]
        if change != 0:
            if must_stop(work_of_row(kernel, len(outputs))):
                return
            _require_row(kernel, cache, place)
            for at in range(len(outputs)):
                outputs[at] += change * cache.matrix[place, at]


@lean_kernel
def _offsets(coef: float, lower: float, upper: float, epsilon: float) -> tuple[float, float]:
    """What a row's pull has besides its residual, as it rises and as it falls."""
    rising = -epsilon if coef >= 0 else epsilon
    falling = epsilon if coef <= 0 else -epsilon
    return rising if coef < upper else -np.inf, falling if coef > lower else np.inf


@lean_kernel
def _fill_pulls(dual: Dual, rising: np.ndarray, falling: np.ndarray) -> tuple[float, float, int]:
    """`falling` gets minus the pulls. Gives the gap's two ends, and the number of free rows."""
    highest = -np.inf
    lowest = np.inf
    n_free = 0
    total = 0.0
    largest = 0.0
    for coef in dual.coefs:
        largest = max(largest, abs(coef))
    for at in range(len(rising)):
        dual.coefs[at] = _snapped(dual.coefs[at], dual.lower[at], dual.upper[at], largest)
        residual = dual.targets[at] - dual.outputs[at]
        up, down = _offsets(dual.coefs[at], dual.lower[at], dual.upper[at], dual.epsilon)
        rising[at] = residual + up
        falling[at] = -(residual + down)
        highest = max(highest, residual + up)
        lowest = min(lowest, residual + down)
        n_free += up == down
        total += residual
    # A kernel that has overflowed must not look converged.
    return highest if np.isfinite(total) else np.nan, lowest, n_free


@inner_kernel
def _working_set(rising: np.ndarray, falling: np.ndarray, n_per_side: int) -> np.ndarray:
    is_taken = np.zeros(len(rising), np.bool_)
    _take_largest(rising, n_per_side, is_taken)
    _take_largest(falling, n_per_side, is_taken)
    return np.flatnonzero(is_taken)


@lean_kernel
def _take_largest(values: np.ndarray, n_wanted: int, is_taken: np.ndarray) -> None:
    """Up to `n_wanted` finite ones. A bisection for the threshold is quicker than a partition."""
    low = np.inf
    high = -np.inf
    for value in values:
        low = min(low, value if value > -np.inf else np.inf)
        high = max(high, value)
    n_above = 0
    for _ in range(_N_BISECTIONS):
        middle = (low + high) / 2
        count = 0
        for at in range(len(values)):
            count += values[at] > middle
        if count > n_wanted:
            low = middle
        else:
            high = middle
            n_above = count
    n_left = n_wanted - n_above
    for at in range(len(values)):
        if values[at] > high:
            is_taken[at] = True
        elif values[at] >= low and n_left > 0:
            is_taken[at] = True
            n_left -= 1


@inner_kernel
def _solve_working_set(
    kernel: Kernel, cache: _Cache, dual: Dual, places: np.ndarray, intercept: float, goal: float
) -> tuple[np.ndarray, int]:
    """Change the coefficients of `places` until their gap is under `goal`.

    Returns the changes, and the number of steps.
    """
    size = len(places)
    before = dual.coefs[places]
    # Measured from the intercept, the residuals that matter are small and keep their digits.
    residuals = np.empty(size, np.float32)
    offsets = np.empty((2, size), np.float32)
    for place in range(size):
        at = places[place]
        residuals[place] = dual.targets[at] - dual.outputs[at] - intercept
        _move(dual, at, 0.0, offsets, place)
    n_steps = _take_steps(kernel, cache, dual, places, residuals, offsets, goal)
    for place in range(size):
        before[place] = dual.coefs[places[place]] - before[place]
    return before, n_steps


@lean_kernel
def _take_steps(
    kernel: Kernel,
    cache: _Cache,
    dual: Dual,
    places: np.ndarray,
    residuals: np.ndarray,
    offsets: np.ndarray,
    goal: float,
) -> int:
    """Each step raises the row with the most pull, and lowers the one that gains most with it.

    That is the second-order choice of Fan, Chen and Lin (2005).
    """
    max_steps = _ROUND_STEPS_PER_ROW * len(places)
    for n_steps in range(max_steps):
        if must_stop(work_of_row(kernel, len(places))):
            return n_steps
        first = _most_pulled(residuals, offsets[0])
        pull = residuals[first] + offsets[0, first]
        _require_row(kernel, cache, first)
        of_first = cache.matrix[first]
        second, gap = _best_partner(residuals, offsets[1], pull, of_first, cache.diagonal, first)
        if not gap > goal:
            return n_steps
        _require_row(kernel, cache, second)
        of_second = cache.matrix[second]
        curvature = np.float64(of_first[first]) + of_second[second] - 2.0 * of_first[second]
        slope = np.float64(pull - (residuals[second] + offsets[1, second]))
        length = min(
            slope / max(curvature, _LEAST_CURVATURE),
            _room(dual.coefs[places[first]], dual.upper[places[first]]),
            _room(-dual.coefs[places[second]], -dual.lower[places[second]]),
        )
        short_length = np.float32(length)
        for at in range(len(residuals)):
            residuals[at] -= short_length * (of_first[at] - of_second[at])
        _move(dual, places[first], length, offsets, first)
        _move(dual, places[second], -length, offsets, second)
    return max_steps


@lean_kernel
def _room(coef: float, upper: float) -> float:
    """How far a coefficient can rise before its pull jumps."""
    return -coef if coef < 0 else upper - coef


@lean_kernel
def _move(dual: Dual, at: int, change: float, offsets: np.ndarray, place: int) -> None:
    lower = dual.lower[at]
    upper = dual.upper[at]
    coef = _snapped(dual.coefs[at] + change, lower, upper, abs(change))
    dual.coefs[at] = coef
    offsets[0, place], offsets[1, place] = _offsets(coef, lower, upper, dual.epsilon)


@lean_kernel
def _snapped(coef: float, lower: float, upper: float, largest: float) -> float:
    """A row that only rounding keeps free would pin the intercept to one end of its interval."""
    rounding = _AT_BOUND * max(largest, abs(coef))
    coef = upper if coef >= upper - rounding else coef
    coef = lower if coef <= lower + rounding else coef
    return 0.0 if abs(coef) <= rounding else coef


@lean_kernel
def _most_pulled(residuals: np.ndarray, offsets: np.ndarray) -> int:
    best = np.int32(-_MAGNITUDE_MASK)
    for place in range(len(residuals)):
        bits = np.float32(residuals[place] + offsets[place]).view(np.int32)
        # This makes the bits of negative floats order as the floats do.
        ordered = np.int32(bits ^ _MAGNITUDE_MASK) if bits < 0 else bits
        best = max(best, np.int32(ordered & ~_PLACE_MASK | place))
    return int(best & _PLACE_MASK)


@lean_kernel
def _best_partner(
    residuals: np.ndarray,
    offsets: np.ndarray,
    pull: np.float32,
    of_first: np.ndarray,
    diagonal: np.ndarray,
    first: int,
) -> tuple[int, np.float32]:
    """Its place, and the working set's gap."""
    zero = np.float32(0)
    least = np.float32(_LEAST_CURVATURE)
    own = diagonal[first]
    best = np.int32(0)
    widest = np.int32(0)
    for place in range(len(residuals)):
        slope = pull - (residuals[place] + offsets[place])
        slope = slope if slope > zero else zero
        curvature = own + diagonal[place] - (of_first[place] + of_first[place])
        gain = slope * slope / (curvature if curvature > least else least)
        best = max(best, np.int32(np.float32(gain).view(np.int32) & ~_PLACE_MASK | place))
        widest = max(widest, np.float32(slope).view(np.int32))
    return int(best & _PLACE_MASK), np.int32(widest).view(np.float32)
