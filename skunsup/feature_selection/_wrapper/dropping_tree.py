"""The tree of all subsets of a least-squares problem, walked by dropping items.

A node has *fixed* items, and an ordered list of *free* ones. Its matrix is the triangular factor of
the free columns and y, with the fixed ones projected out. From that follows the squared error of
the fixed items with the first one, two, ... of the free ones.

Child j fixes the first j free items and drops the next, so every subset is met exactly once (Gatu
and Kontoghiorghes, 2006). No subset of a node has less error than the whole node, and that bound
cuts most of the tree. It cuts most if the items that matter most come first.

A second bound counts every item that a subset drops. With b the coefficients and V the inverse of
the Gram matrix, dropping the set D adds ``b[D]' inv(V[D, D]) b[D]`` to the error. By Gershgorin's
theorem that is at least the sum over D of a *share*: what dropping the column alone adds, over the
sum of its row of absolute correlations in V.

Columns may be collinear, so a factor is in echelon form. A column's *reach* is its number of rows
that may be other than zero, which is also the rank of the columns up to it.
"""

from typing import NamedTuple

import numpy as np

from skunsup._core.execution.jit import inner_kernel, lean_kernel, summing_kernel
from skunsup._core.execution.polling import must_stop
from skunsup.feature_selection._wrapper.triangular import (
    MAX_TRIED,
    best_few,
    fill_drop_costs,
    to_echelon,
)

# With fewer items than this, a node's subtree is too small to repay sorting them.
_MIN_ITEMS_TO_SORT = 12


class Problem(NamedTuple):
    # By item: its number of columns, and the rank that it adds to any subset.
    widths: np.ndarray
    sure_ranks: np.ndarray
    prices: np.ndarray
    floor: float
    # Whether a subset can be left with no column at all, on which the model cannot be fitted.
    has_empty_items: bool


class Best(NamedTuple):
    """By number of items. A size that is not wanted has the value minus infinity."""

    values: np.ndarray
    masks: np.ndarray


class Path(NamedTuple):
    """The nodes from the root to the current one. Each array has an entry for each depth."""

    # The column after a node's last holds y.
    matrices: np.ndarray
    reaches: np.ndarray
    free: np.ndarray
    n_free: np.ndarray
    n_columns: np.ndarray
    is_fixed: np.ndarray
    n_fixed: np.ndarray
    fixed_ranks: np.ndarray
    # The squared error with all the node's items, and a bound on that without each free one.
    errors: np.ndarray
    errors_without: np.ndarray
    # For each free item, at most its share, and no more than that of the item before it.
    shares: np.ndarray
    # Children are visited from the last to the first, since small subtrees find good subsets soon.
    n_children_left: np.ndarray


def empty_path(n_rows: int, n_columns: int, n_items: int) -> Path:
    # The depth after the deepest node is scratch space.
    n_depths = n_items + 2

    def by_depth(*shape: int, dtype: type = np.int64) -> np.ndarray:
        return np.zeros((n_depths, *shape), dtype)

    return Path(
        matrices=by_depth(n_rows, n_columns + 1, dtype=float),
        reaches=by_depth(n_columns + 1),
        free=by_depth(n_items),
        n_free=by_depth(),
        n_columns=by_depth(),
        is_fixed=by_depth(n_items, dtype=bool),
        n_fixed=by_depth(),
        fixed_ranks=by_depth(),
        errors=by_depth(dtype=float),
        errors_without=by_depth(n_items, dtype=float),
        shares=by_depth(n_items, dtype=float),
        n_children_left=by_depth(),
    )


@summing_kernel
def plant(problem: Problem, path: Path, best: Best, n_fixed_columns: int) -> None:
    """Make the root from its matrix, its free items and its number of columns, as given in `path`.

    The matrix starts with columns that every subset has. This also fills in the sure ranks.
    """
    # Literal numbers would compile the callees a second time.
    root = origin = np.int64(0)
    child = root + 1
    reaches = path.reaches[root]
    reaches[:] = path.matrices.shape[1]
    path.errors[root] = to_echelon(path.matrices[root], reaches, path.n_columns[root])
    rank = _rank_before(reaches, path.n_columns[root])
    path.fixed_ranks[root] = _rank_before(reaches, n_fixed_columns)
    _copy_corner(path, root, child, n_fixed_columns, path.fixed_ranks[root])
    _copy_corner(path, child, root, origin, origin)
    for place in range(path.n_free[root]):
        if must_stop(path.matrices[root].size):
            return
        _make_child(problem, path, root, place)
        of_child = path.fixed_ranks[child] + _rank_before(
            path.reaches[child], path.n_columns[child]
        )
        problem.sure_ranks[path.free[root, place]] = rank - of_child
    _note_leading(problem, path, best, root)
    _open(problem, path, best, root)


@summing_kernel
def walk(problem: Problem, path: Path, best: Best, depth: int, max_nodes: int) -> tuple[int, int]:
    """Go on from the node at `depth`. Gives the new depth, -1 at the end, and the nodes made."""
    n_nodes = 0
    least_ranks = np.zeros((len(path.free), len(problem.widths) + 1), np.int64)
    for above in range(depth + 1):
        _fill_least_ranks(problem, path, above, least_ranks[above])
    while depth >= 0 and n_nodes < max_nodes:
        if path.n_children_left[depth] <= 0:
            depth -= 1
            continue
        path.n_children_left[depth] -= 1
        place = path.n_children_left[depth]
        if _may_improve(problem, path, best, depth, place, least_ranks[depth]):
            _make_child(problem, path, depth, place)
            depth += 1
            n_nodes += 1
            _open(problem, path, best, depth)
            _fill_least_ranks(problem, path, depth, least_ranks[depth])
    return depth, n_nodes


@lean_kernel
def _may_improve(
    problem: Problem, path: Path, best: Best, depth: int, place: int, least_ranks: np.ndarray
) -> bool:
    """Whether the child that drops the item at `place` could hold a better subset of some size."""
    least_error = max(path.errors_without[depth, place], problem.floor)
    summed = path.errors[depth] + path.shares[depth, place]
    rank = path.fixed_ranks[depth]
    rank += _rank_before(path.reaches[depth], _first_column(problem, path, depth, place))
    size = path.n_fixed[depth] + place
    for n_more in range(path.n_free[depth] - place - 1, 0, -1):
        price = problem.prices[rank + least_ranks[n_more]]
        if max(least_error, summed) * price < best.values[size + n_more]:
            return True
        summed += path.shares[depth, place + n_more]
    return False


@lean_kernel
def _fill_least_ranks(problem: Problem, path: Path, depth: int, out: np.ndarray) -> None:
    """For each number of the node's free items, the least rank that so many add."""
    n_free = path.n_free[depth]
    for place in range(n_free):
        rank = problem.sure_ranks[path.free[depth, place]]
        at = place + 1
        while at > 1 and out[at - 1] > rank:
            out[at] = out[at - 1]
            at -= 1
        out[at] = rank
    for at in range(n_free):
        out[at + 1] += out[at]


@inner_kernel
def _open(problem: Problem, path: Path, best: Best, depth: int) -> None:
    n_free = path.n_free[depth]
    path.n_children_left[depth] = n_free - 1
    path.errors_without[depth, :n_free] = path.errors[depth]
    path.shares[depth, :n_free] = 0.0
    if _is_plain(problem, path, depth) and _is_settled(problem, path, best, depth):
        path.n_children_left[depth] = 0
    elif n_free >= _MIN_ITEMS_TO_SORT:
        _sort(problem, path, best, depth)
    _note_leading(problem, path, best, depth)


@inner_kernel
def _note_leading(problem: Problem, path: Path, best: Best, depth: int) -> None:
    """Compare the fixed items with each number of leading free ones to the best of their size."""
    reaches = path.reaches[depth]
    n_columns = path.n_columns[depth]
    error = path.errors[depth]
    row = _rank_before(reaches, n_columns)
    end = n_columns
    for n_leading in range(path.n_free[depth], 0, -1):
        while row > _rank_before(reaches, end):
            row -= 1
            error += path.matrices[depth, row, n_columns] ** 2
        value = max(error, problem.floor) * problem.prices[path.fixed_ranks[depth] + row]
        may_be_empty = problem.has_empty_items and path.fixed_ranks[depth] + row == 0
        if value < best.values[path.n_fixed[depth] + n_leading] and not may_be_empty:
            _keep(path, best, depth, np.arange(n_leading), value)
        end -= problem.widths[path.free[depth, n_leading - 1]]


@lean_kernel
def _make_child(problem: Problem, path: Path, depth: int, place: int) -> None:
    child = depth + 1
    n_leading_columns = _first_column(problem, path, depth, place)
    rank = _rank_before(path.reaches[depth], n_leading_columns)
    first_kept = n_leading_columns + problem.widths[path.free[depth, place]]
    _copy_corner(path, depth, child, first_kept, rank)
    lost = to_echelon(path.matrices[child], path.reaches[child], path.n_columns[child])
    path.errors[child] = path.errors[depth] + lost
    path.fixed_ranks[child] = path.fixed_ranks[depth] + rank
    path.n_fixed[child] = path.n_fixed[depth] + place
    path.n_free[child] = path.n_free[depth] - place - 1
    for item in range(path.is_fixed.shape[1]):
        path.is_fixed[child, item] = path.is_fixed[depth, item]
    for at in range(place):
        path.is_fixed[child, path.free[depth, at]] = True
    for at in range(path.n_free[child]):
        path.free[child, at] = path.free[depth, place + 1 + at]


@inner_kernel
def _sort(problem: Problem, path: Path, best: Best, depth: int) -> None:
    """Put the free items in the order of what dropping them costs, the dearest first."""
    n_free = path.n_free[depth]
    n_columns = path.n_columns[depth]
    matrix = path.matrices[depth]
    reaches = path.reaches[depth]
    rank = _rank_before(reaches, n_columns)
    errors = np.empty(n_free)
    shares = np.zeros(n_free)
    firsts = np.zeros(n_free + 1, np.int64)
    are_plain = _is_plain(problem, path, depth)
    for place in range(n_free):
        firsts[place + 1] = firsts[place] + problem.widths[path.free[depth, place]]
    if are_plain:
        fill_drop_costs(matrix, errors, shares)
        errors += path.errors[depth]
    else:
        for place in range(n_free):
            _make_child(problem, path, depth, place)
            errors[place] = path.errors[depth + 1]

    order = np.empty(n_free, np.int64)
    share = np.inf
    for place in range(n_free):
        order[place] = errors.argmax()
        share = min(share, shares[order[place]])
        path.errors_without[depth, place] = errors[order[place]]
        path.shares[depth, place] = share
        errors[order[place]] = -1.0
    if are_plain and _is_settled(problem, path, best, depth):
        path.n_children_left[depth] = 0
        return

    items = path.free[depth, :n_free].copy()
    _copy_corner(path, depth, depth + 1, np.int64(0), np.int64(0))
    column = 0
    reach = 0
    for place in range(n_free):
        path.free[depth, place] = items[order[place]]
        for old in range(firsts[order[place]], firsts[order[place] + 1]):
            for row in range(rank):
                matrix[row, column] = path.matrices[depth + 1, row, old]
            reach = max(reach, path.reaches[depth + 1, old])
            reaches[column] = reach
            column += 1
    path.errors[depth] += to_echelon(matrix, reaches, n_columns)


@lean_kernel
def _is_plain(problem: Problem, path: Path, depth: int) -> bool:
    """Whether the free items are single, independent columns."""
    n_free = path.n_free[depth]
    n_single = 0
    for place in range(n_free):
        n_single += problem.widths[path.free[depth, place]] == 1
    return n_single == n_free == _rank_before(path.reaches[depth], path.n_columns[depth])


@inner_kernel
def _is_settled(problem: Problem, path: Path, best: Best, depth: int) -> bool:
    """Whether a plain node needs no children.

    Where only its smallest subsets could improve on the best, those are tried directly.
    """
    n_free = path.n_free[depth]
    n_fixed = path.n_fixed[depth]
    prices = problem.prices[path.fixed_ranks[depth] :]
    summed = path.errors[depth]
    most_kept = np.int64(0)
    for n_kept in range(n_free - 1, 0, -1):
        summed += path.shares[depth, n_kept]
        error = max(path.errors_without[depth, n_kept], summed, problem.floor)
        if error * prices[n_kept] < best.values[n_fixed + n_kept]:
            most_kept = np.int64(n_kept)
            break
    if most_kept == 0 or most_kept > MAX_TRIED:
        return most_kept == 0
    errors, places = best_few(path.matrices[depth], n_free, most_kept)
    for n_kept in range(1, len(errors) + 1):
        value = max(path.errors[depth] + errors[n_kept - 1], problem.floor) * prices[n_kept]
        if value < best.values[n_fixed + n_kept]:
            _keep(path, best, depth, places[n_kept - 1, :n_kept], value)
    return len(errors) > 0


@inner_kernel
def _keep(path: Path, best: Best, depth: int, places: np.ndarray, value: float) -> None:
    """Make the fixed items, with the free ones at `places`, the best subset of their size."""
    size = path.n_fixed[depth] + len(places)
    best.values[size] = value
    for item in range(best.masks.shape[1]):
        best.masks[size, item] = path.is_fixed[depth, item]
    for place in places:
        best.masks[size, path.free[depth, place]] = True


@lean_kernel
def _copy_corner(path: Path, source: int, target: int, first_column: int, first_row: int) -> None:
    """The matrix from a column and a row on, with its reaches."""
    n_columns = path.n_columns[source] - first_column
    path.n_columns[target] = n_columns
    for column in range(n_columns + 1):
        path.reaches[target, column] = path.reaches[source, first_column + column] - first_row
    for row in range(path.reaches[target, n_columns]):
        old = path.matrices[source, first_row + row, first_column:]
        new = path.matrices[target, row]
        for column in range(n_columns + 1):
            new[column] = old[column]


@lean_kernel
def _first_column(problem: Problem, path: Path, depth: int, place: int) -> int:
    column = 0
    for at in range(place):
        column += problem.widths[path.free[depth, at]]
    return column


@lean_kernel
def _rank_before(reaches: np.ndarray, column: int) -> int:
    return reaches[column - 1] if column else 0
