"""Extremely randomized trees (Geurts, Ernst and Wehenkel 2006) on levels.

A node's number is its path: the root is 1, and the children of i are 2i and 2i + 1.
"""

from typing import NamedTuple

import numpy as np

from skunsup._core.execution.jit import kernel


class Data(NamedTuple):
    """`levels` has a row for each column. A row's target is `values` in place `slots` of a vector.

    So classes are one-hot vectors, and a number is a vector of one.
    """

    levels: np.ndarray
    is_label: np.ndarray
    slots: np.ndarray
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
    """Split the rows `in_bag` on the columns in `pool`; give every row's leaf."""
    levels, is_label, slots, values = data
    n = len(slots)
    rows, leaves, bag = np.arange(n), np.empty(n, np.int64), np.empty(n, np.uint32)
    sums = np.empty((2, slots.max() + 1))
    stack = [(1, 0, n)]
    while stack:
        node, start, stop = stack.pop()
        size, best, best_rule = 0, -0.5, (-1, 0)
        for at in range(start, stop):
            bag[size] = rows[at]
            size += in_bag[rows[at]]
        is_mixed = False
        for at in range(size):
            is_mixed |= (slots[bag[at]] != slots[bag[0]]) | (values[bag[at]] != values[bag[0]])
        # Even a split that gains nothing may uncover a column that matters only with it.
        may_split = is_mixed and node < 1 << max_depth and size >= 2 * min_rows
        for candidate in range(min(n_candidates, len(pool)) if may_split else 0):
            column = pool[candidate if n_candidates >= len(pool) else int(rng.random() * len(pool))]
            own, draw = levels[column], rng.random()
            # Either a threshold at a random row's level, or the bits of a random set of labels.
            rule = int(draw * 2**53) if is_label[column] else own[bag[int(draw * size)]]
            is_below = not is_label[column] and rng.random() < 0.5
            # Half the cuts beside a flag's level split nothing; the other side of it does.
            for side in range(2 - is_label[column]):
                cut = rule - (side ^ is_below)
                gain = _gain(own, is_label[column], cut, bag, size, min_rows, slots, values, sums)
                if gain > best:
                    best, best_rule = gain, (column, cut)
                if gain >= 0:
                    break
        if best_rule[0] < 0:
            for at in range(start, stop):
                leaves[rows[at]] = node
            continue
        (column, rule), middle = best_rule, start
        for at in range(start, stop):
            row = rows[at]
            rows[at], rows[middle] = rows[middle], row
            middle += _side(levels[column, row], is_label[column], rule)
        stack.append((2 * node, start, middle))
        stack.append((2 * node + 1, middle, stop))
    return leaves


@kernel
def _side(level: int, is_label: bool, rule: int) -> int:
    return rule >> level % 53 & 1 if is_label else int(level > rule)


@kernel
def _gain(
    levels: np.ndarray,
    is_label: bool,
    rule: int,
    bag: np.ndarray,
    size: int,
    min_rows: int,
    slots: np.ndarray,
    values: np.ndarray,
    sums: np.ndarray,
) -> float:
    """The fall in squared error, or -1 if a side is too small."""
    for slot in range(sums.shape[1]):
        sums[0, slot] = sums[1, slot] = 0.0
    n_right, gain = 0, 0.0
    for at in range(size):
        side = _side(levels[bag[at]], is_label, rule)
        sums[np.uint64(side), np.uint64(slots[bag[at]])] += values[bag[at]]
        n_right += side
    if min(n_right, size - n_right) < min_rows:
        return -1.0
    for slot in range(sums.shape[1]):
        gain += (sums[0, slot] / (size - n_right) - sums[1, slot] / n_right) ** 2
    return gain * n_right * (size - n_right) / size
