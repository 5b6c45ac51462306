"""An active-set method for least squares with an L1 penalty.

It minimizes ``b' G b / 2 - rhs' b + sum(thresholds * |b|)``, where G has a unit diagonal. While the
signs of b are held, that is a linear system in the *active* columns, whose inverse is updated as
one enters or leaves. Coordinate descent would crawl on correlated columns, and this does not.
"""

from typing import NamedTuple

import numpy as np

from skunsup._core.execution.jit import inner_kernel
from skunsup._core.execution.polling import must_stop
from skunsup.feature_selection.scoring._linalg.vectors import add_scaled, dot

# A fit that takes more changes of the active set, for each column, is going in circles.
_MAX_CHANGES_PER_COLUMN = 50
# A gradient is rounded by about a thousandth of this, for each unit of the coefficients.
_GRADIENT_ROUNDING = 1e-13
# A column is a combination of the active ones if they leave less than this of its square.
_LEAST_PIVOT = 1e-11
# Two optima are the same to a test row if they differ less, for each unit of a coefficient.
_SAME_PREDICTION = 1e-9


class Problem(NamedTuple):
    """One target on one subset. Positions count the subset's columns."""

    matrix: np.ndarray
    rhs: np.ndarray
    # Infinite for a column that is held at zero.
    thresholds: np.ndarray
    is_positive: bool


class Solution(NamedTuple):
    """Each array has a place for each active column, and room for more."""

    active: np.ndarray
    signs: np.ndarray
    coefs: np.ndarray
    # ``factor.T @ factor`` is the inverse of their matrix. Updating that itself would lose digits.
    factor: np.ndarray


@inner_kernel
def empty_solution(room: int) -> Solution:
    return Solution(
        np.empty(room, np.int64), np.empty(room), np.empty(room), np.empty((room, room))
    )


@inner_kernel
def optimize(problem: Problem, solution: Solution, n_active: int, gradient: np.ndarray) -> int:
    """Descend from a solution whose signs are those of its coefficients.

    Returns the optimum's number of active columns, or -1. `gradient` is left with the products of
    the residuals and the inactive columns, and zero for the active ones.
    """
    size = len(problem.rhs)
    excess = np.empty(size)
    step = np.empty(size)
    for _ in range(_MAX_CHANGES_PER_COLUMN * (size + 1)):
        if must_stop(size * (n_active + 1)):
            break
        _fill_gradient(problem, solution, n_active, gradient)
        largest_excess = 0.0
        for place in range(n_active):
            column = solution.active[place]
            excess[place] = gradient[column] - problem.thresholds[column] * solution.signs[place]
            largest_excess = max(largest_excess, abs(excess[place]))
            gradient[column] = 0.0
        _apply_inverse(solution, n_active, excess, step)
        leaving, _ = _advance(solution, n_active, step, 1.0)
        rounding = _rounding(solution, n_active)
        if leaving >= 0:
            n_active = leave(solution, n_active, leaving)
        elif largest_excess <= rounding:
            entering = _most_violating(problem, gradient, rounding)
            if entering < 0:
                return n_active
            n_active = _enter(problem, solution, n_active, entering, np.sign(gradient[entering]))
            if n_active < 0:
                break
    return -1


@inner_kernel
def _fill_gradient(problem: Problem, solution: Solution, n_active: int, out: np.ndarray) -> None:
    for column in range(len(problem.rhs)):
        out[column] = problem.rhs[column]
    for place in range(n_active):
        products = problem.matrix[solution.active[place]]
        coef = solution.coefs[place]
        for column in range(len(problem.rhs)):
            out[column] -= coef * products[column]


@inner_kernel
def _rounding(solution: Solution, n_active: int) -> float:
    """How far the gradient at a solution may be from its true value."""
    total = 1.0
    for place in range(n_active):
        total += abs(solution.coefs[place])
    return _GRADIENT_ROUNDING * total


@inner_kernel
def _violation(problem: Problem, gradient: np.ndarray, column: int) -> float:
    pull = gradient[column] if problem.is_positive else abs(gradient[column])
    return pull - problem.thresholds[column]


@inner_kernel
def _most_violating(problem: Problem, gradient: np.ndarray, least: float) -> int:
    found = -1
    for column in range(len(problem.rhs)):
        violation = _violation(problem, gradient, column)
        if violation > least:
            found = column
            least = violation
    return found


@inner_kernel
def _apply_inverse(solution: Solution, n_active: int, vector: np.ndarray, out: np.ndarray) -> float:
    """Also gives the product of the result with `vector`."""
    form = 0.0
    out[:n_active] = 0.0
    for i in range(n_active):
        row = solution.factor[i, :n_active]
        projection = dot(row, vector)
        add_scaled(out[:n_active], projection, row)
        form += projection**2
    return form


@inner_kernel
def _advance(
    solution: Solution, n_active: int, step: np.ndarray, length: float
) -> tuple[int, float]:
    """Move along `step` for `length`, or until a coefficient is zero.

    Returns the place of that coefficient or -1, and the length of the move.
    """
    blocking = -1
    for place in range(n_active):
        if step[place] * solution.signs[place] < 0:
            to_zero = max(-solution.coefs[place] / step[place], 0.0)
            if to_zero < length:
                blocking = place
                length = to_zero
    for place in range(n_active):
        solution.coefs[place] += length * step[place]
    return blocking, length


@inner_kernel
def _regress(
    problem: Problem, solution: Solution, n_active: int, column: int, slopes: np.ndarray
) -> float:
    """Fill in a column's `slopes` on the active ones, and give what they leave of its square."""
    border = np.empty(n_active)
    for place in range(n_active):
        border[place] = problem.matrix[column, solution.active[place]]
    return 1 - _apply_inverse(solution, n_active, border, slopes)


@inner_kernel
def _enter(problem: Problem, solution: Solution, n_active: int, column: int, sign: float) -> int:
    """Make a column active, and give the new number of those; -1 if that fails."""
    slopes = np.empty(n_active + 1)
    pivot = _regress(problem, solution, n_active, column, slopes)
    coef = 0.0
    if pivot < _LEAST_PIVOT:
        # It stands in for active columns at a lower penalty, until one of them is not needed.
        leaving, length = _advance(solution, n_active, -sign * slopes, np.inf)
        if leaving < 0:
            return -1
        coef = sign * length
        n_active = leave(solution, n_active, leaving)
        pivot = _regress(problem, solution, n_active, column, slopes)
        if pivot < _LEAST_PIVOT:
            return -1
    solution.active[n_active] = column
    solution.signs[n_active] = sign
    solution.coefs[n_active] = coef
    slopes[n_active] = -1.0
    for i in range(n_active + 1):
        solution.factor[i, n_active] = 0.0
        solution.factor[n_active, i] = slopes[i] / np.sqrt(pivot)
    return n_active + 1


@inner_kernel
def leave(solution: Solution, n_active: int, place: int) -> int:
    """The last active column takes the place. Gives the new number of those.

    A reflection gathers the factor's column for `place` in its last row, and both are dropped.
    """
    factor = solution.factor
    last = n_active - 1
    normal = factor[:n_active, place].copy()
    normal[last] += np.copysign(np.sqrt(dot(normal, normal)), normal[last])
    along = np.zeros(n_active)
    for i in range(n_active):
        add_scaled(along, normal[i], factor[i])
    scale = -2 / dot(normal, normal)
    for i in range(last):
        add_scaled(factor[i, :n_active], scale * normal[i], along)
        factor[i, place] = factor[i, last]
    solution.active[place] = solution.active[last]
    solution.signs[place] = solution.signs[last]
    solution.coefs[place] = solution.coefs[last]
    return last


@inner_kernel
def is_ambiguous(
    problem: Problem,
    solution: Solution,
    n_active: int,
    gradient: np.ndarray,
    members: np.ndarray,
    test: np.ndarray,
) -> bool:
    """Whether an inactive column could stand in for active ones, and change a test prediction."""
    rounding = _rounding(solution, n_active)
    for column in range(len(problem.rhs)):
        if gradient[column] == 0 or _violation(problem, gradient, column) < -rounding:
            continue
        slopes = np.empty(n_active)
        if _regress(problem, solution, n_active, column, slopes) >= _LEAST_PIVOT:
            continue
        for row in range(test.shape[1]):
            change = test[members[column], row]
            for place in range(n_active):
                change -= slopes[place] * test[members[solution.active[place]], row]
            if abs(change) > _SAME_PREDICTION:
                return True
    return False
