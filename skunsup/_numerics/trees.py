"""Extremely randomized trees (Geurts, Ernst and Wehenkel 2006) on levels.

A node's number is its path: the root is 1, and the children of i are 2i and 2i + 1.

A split is a column and a whole number, its rule. Of an ordered column, the levels above the rule
go to the first child. Of a column of labels, those do whose bit is set in the rule.
"""

from typing import NamedTuple

import numpy as np

from skunsup._core.execution.jit import kernel

# One random float64 holds this many random bits. Labels beyond them share bits.
_RANDOM_BITS = 53
_N_LABEL_RULES = 2**_RANDOM_BITS
# The gain of a split that leaves too few rows on one side. Any other gains zero or more.
_ILLEGAL = -1.0
_NO_COLUMN = -1


class Data(NamedTuple):
    """The columns and the target on which trees are grown.

    The target of row i is a vector that is zero, except for ``values[i]`` at the position
    ``classes[i]``. So one squared error serves for one-hot classes and for numbers.

    Attributes
    ----------
    levels : ndarray of shape (n_features, n_samples)
        The level of each row in each column.
    is_label : ndarray of shape (n_features,)
        Which columns have levels with no order.
    classes : ndarray of shape (n_samples,)
        Each row's class; all zero for a numeric target.
    values : ndarray of shape (n_samples,)
        Each row's number; all one for classes.
    """

    levels: np.ndarray
    is_label: np.ndarray
    classes: np.ndarray
    values: np.ndarray


@kernel
def grow(
    data: Data,
    pool: np.ndarray,
    n_candidates: int,
    in_bag: np.ndarray,
    max_depth: int,
    min_rows: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Grow one tree, and give the number of every row's leaf.

    Each node takes the best of `n_candidates` random splits on the columns in `pool`. Only the
    rows `in_bag` choose the splits, and at least `min_rows` of them must fall on each side.
    """
    levels, is_label, classes, values = data
    n_rows = len(classes)
    leaves = np.empty(n_rows, np.int64)
    # A node owns rows[start:stop], and bag[:size] lists those of them that are in the bag.
    rows = np.arange(n_rows)
    bag = np.empty(n_rows, np.uint32)
    sums = np.empty((2, classes.max() + 1))
    tries_all = n_candidates >= len(pool)
    stack = [(1, 0, n_rows)]
    while stack:
        node, start, stop = stack.pop()
        size = 0
        for at in range(start, stop):
            bag[size] = rows[at]
            size += in_bag[rows[at]]
        is_mixed = False
        for at in range(size):
            row, first = bag[at], bag[0]
            is_mixed |= (classes[row] != classes[first]) | (values[row] != values[first])
        may_split = is_mixed and node < 1 << max_depth and size >= 2 * min_rows

        # Even a split that gains nothing may uncover a column that matters only with it.
        best_gain = _ILLEGAL
        best_column = _NO_COLUMN
        best_rule = 0
        for candidate in range(min(n_candidates, len(pool)) if may_split else 0):
            column = pool[candidate if tries_all else int(rng.random() * len(pool))]
            own_levels = levels[column]
            has_labels = is_label[column]
            draw = rng.random()
            # Either the bits of a random set of labels, or the level of a random row.
            drawn = int(draw * _N_LABEL_RULES) if has_labels else own_levels[bag[int(draw * size)]]
            cuts_below = not has_labels and rng.random() < 0.5
            # A cut on one side of an outermost level splits nothing, so then the other is tried.
            for attempt in range(1 if has_labels else 2):
                rule = drawn - (attempt ^ cuts_below)
                gain = _gain(
                    own_levels, has_labels, rule, bag, size, min_rows, classes, values, sums
                )
                if gain > best_gain:
                    best_gain = gain
                    best_column = column
                    best_rule = rule
                if gain > _ILLEGAL:
                    break

        if best_column == _NO_COLUMN:
            for at in range(start, stop):
                leaves[rows[at]] = node
            continue
        # Move the rows of the first child to the front, without a branch.
        middle = start
        for at in range(start, stop):
            moved = rows[at]
            rows[at], rows[middle] = rows[middle], moved
            middle += _side(levels[best_column, moved], is_label[best_column], best_rule)
        stack.append((2 * node, start, middle))
        stack.append((2 * node + 1, middle, stop))
    return leaves


@kernel
def _side(level: int, is_label: bool, rule: int) -> int:
    """Give 1 if a level goes to the first child, and else 0."""
    return (rule >> (level % _RANDOM_BITS)) & 1 if is_label else int(level > rule)


@kernel
def _gain(
    levels: np.ndarray,
    is_label: bool,
    rule: int,
    bag: np.ndarray,
    size: int,
    min_rows: int,
    classes: np.ndarray,
    values: np.ndarray,
    sums: np.ndarray,
) -> float:
    """Give the fall in squared error, ``|mean_second - mean_first|^2 * n_second * n_first / size``.

    `sums` is scratch space for the total target of each side.
    """
    for position in range(sums.shape[1]):
        sums[0, position] = sums[1, position] = 0.0
    n_first = 0
    for at in range(size):
        side = _side(levels[bag[at]], is_label, rule)
        sums[np.uint64(side), np.uint64(classes[bag[at]])] += values[bag[at]]
        n_first += side
    n_second = size - n_first
    if min(n_second, n_first) < min_rows:
        return _ILLEGAL
    squared_gap = 0.0
    for position in range(sums.shape[1]):
        squared_gap += (sums[0, position] / n_second - sums[1, position] / n_first) ** 2
    return squared_gap * n_first * n_second / size
