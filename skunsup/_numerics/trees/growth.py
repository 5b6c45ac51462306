"""Growing trees depth first, with the test rows sent down as the splits are made.

A node that no test row reaches changes no prediction, so it is not grown. A node's number is its
path: the root is 1, and the children of i are 2i for the high side and 2i + 1 for the low.
"""

from typing import NamedTuple

import numpy as np

from skunsup._core.execution.jit import inlined_kernel, inner_kernel, kernel, uncounted_kernel
from skunsup._numerics.trees.data import Columns, Orders, Pools, Rules, Target
from skunsup._numerics.trees.draws import deal_tickets, member_mask, mixed, next_ticket
from skunsup._numerics.trees.impurity import NO_GAIN, Bag, Limits, add_up, new_bag
from skunsup._numerics.trees.orders import (
    MAX_OPEN_NODES,
    Lists,
    is_one_value,
    list_root,
    list_rows,
    new_lists,
    part_lists,
)
from skunsup._numerics.trees.splits import (
    GAPS_HIGH,
    GAPS_UNSEEN,
    Split,
    best_split,
    no_split,
    part_rows,
    random_split,
)

# Making a column's list at a node costs as much as keeping so many lists through a split.
_KEPT_PER_MADE = 5
# Targets that are this close have a variance which scikit-learn takes for zero.
_LEAST_SPREAD = 3e-8
# A gain may miss the least gain by this share of the tree's weight, as in scikit-learn.
_ROUNDING = float(np.finfo(np.float64).eps)
_NODE = np.dtype(
    [
        *[(name, np.int64) for name in ("start", "stop", "test_start", "test_stop", "depth")],
        ("number", np.uint64),
        ("may_split", np.bool_),
    ],
    align=True,
)


class Grown(NamedTuple):
    """What trees have told about the test rows.

    Attributes
    ----------
    sums : ndarray of shape (n_pools, width, n_test)
        The mean targets of each row's leaves, added up over the trees.
    gains : ndarray of shape (n_columns,)
        What each column's splits have gained, added up over the trees and the pools.
    leaves : ndarray of shape (n_test,)
        The number of each row's leaf in the last tree.
    """

    sums: np.ndarray
    gains: np.ndarray
    leaves: np.ndarray


class _Tree(NamedTuple):
    """One tree's pool, and scratch space. Each open node owns a run of `rows` and of `tests`."""

    pool: np.ndarray
    keys: np.ndarray
    n_drawn: int
    keeps_lists: bool
    seed: np.uint64
    weight: float
    rows: np.ndarray
    tests: np.ndarray
    sides: np.ndarray
    tickets: np.ndarray
    nodes: np.ndarray


@kernel
def grow(
    columns: Columns,
    orders: Orders,
    target: Target,
    rules: Rules,
    pools: Pools,
    weights: np.ndarray,
    seeds: np.ndarray,
) -> Grown:
    """Grow a tree for each of `seeds` on each pool. `weights` has a row for each tree."""
    n_columns, n_rows = columns.train.shape
    n_test = columns.test.shape[1]
    n_pools = len(pools.n_drawn)
    grown = Grown(
        np.zeros((n_pools, target.width, n_test)), np.zeros(n_columns), np.empty(n_test, np.uint64)
    )
    keys = np.empty(len(pools.columns), np.uint32)
    for at in range(len(keys)):
        keys[at] = mixed(0, columns.keys[pools.columns[at]])
    n_kept = 0
    for index in range(n_pools):
        n_members = pools.bounds[index + 1] - pools.bounds[index]
        if _keeps_lists(rules, n_members, pools.n_drawn[index]):
            n_kept = max(n_kept, n_members)
    lists = new_lists(n_rows, n_kept)
    bag = new_bag(target, rules.is_entropy)
    rows = np.empty(n_rows, np.uint32)
    tests = np.empty(n_test, np.uint32)
    sides = np.empty((2, max(n_rows, n_test)), np.uint32)
    tickets = np.empty(len(keys), np.uint32)
    nodes = np.empty(MAX_OPEN_NODES, _NODE)

    for number in range(len(seeds)):
        weight = _fill_bag(bag, target, weights[number])
        for index in range(n_pools):
            members = slice(pools.bounds[index], pools.bounds[index + 1])
            pool = pools.columns[members]
            n_drawn = pools.n_drawn[index]
            keeps_lists = _keeps_lists(rules, len(pool), n_drawn)
            seed = seeds[number]
            tree = _Tree(
                pool,
                keys[members],
                n_drawn,
                keeps_lists,
                seed,
                weight,
                rows,
                tests,
                sides,
                tickets,
                nodes,
            )
            _grow_tree(columns, orders, target, rules, tree, bag, lists, grown, index)
    return grown


@inner_kernel
def _keeps_lists(rules: Rules, n_members: int, n_drawn: int) -> bool:
    return not rules.is_random and n_members <= _KEPT_PER_MADE * n_drawn


@inner_kernel
def _fill_bag(bag: Bag, target: Target, weights: np.ndarray) -> float:
    n_values = target.values.shape[1]
    total = 0.0
    for row in range(len(weights)):
        total += weights[row]
        bag.weights[row] = weights[row]
        for value in range(n_values):
            bag.amounts[row * n_values + value] = weights[row] * target.values[row, value]
    return total


@uncounted_kernel
def _grow_tree(
    columns: Columns,
    orders: Orders,
    target: Target,
    rules: Rules,
    tree: _Tree,
    bag: Bag,
    lists: Lists,
    grown: Grown,
    index: int,
) -> None:
    _open_root(tree, bag, target, rules)
    if tree.keeps_lists:
        list_root(lists, orders, tree.pool, bag.weights)
    min_weight = rules.min_leaf_share * tree.weight
    min_gain = (rules.min_gain_share - _ROUNDING) * tree.weight if rules.min_gain_share else NO_GAIN
    slot = 0
    while slot >= 0:
        node = tree.nodes[slot]
        if node.test_start == node.test_stop:
            slot -= 1
            continue
        weight = add_up(bag, target, tree.rows[node.start : node.stop], bag.node_sums)
        split = no_split()
        if node.may_split and weight >= 2 * min_weight:
            limits = Limits(node.stop - node.start, weight, rules.min_leaf_rows, min_weight)
            split = _choose_split(columns, orders, target, rules, tree, bag, lists, slot, limits)
        if split.gain > min_gain:
            grown.gains[split.column] += split.gain
            _open_children(columns, target, rules, tree, lists, slot, split)
            slot += 1
            continue
        for row in tree.tests[node.test_start : node.test_stop]:
            grown.leaves[row] = node.number
            for position in range(target.width):
                grown.sums[index, position, row] += bag.node_sums[position] / weight
        slot -= 1


@inlined_kernel
def _choose_split(
    columns: Columns,
    orders: Orders,
    target: Target,
    rules: Rules,
    tree: _Tree,
    bag: Bag,
    lists: Lists,
    slot: int,
    limits: Limits,
) -> Split:
    """The best split of the drawn columns. Of equal ones the first drawn wins, so by chance."""
    node = tree.nodes[slot]
    rows = tree.rows[node.start : node.stop]
    # Past a depth of 64 the numbers wrap around, and only the depth tells nodes apart.
    seed = mixed(tree.seed + np.uint64(node.depth), node.number)
    n_members = len(tree.pool)
    mask = member_mask(n_members)
    deal_tickets(seed, tree.keys, mask, tree.tickets)
    lowest = np.uint32(0)
    best = no_split()
    has_varied = False
    for n_visited in range(n_members):
        if has_varied and n_visited >= tree.n_drawn:
            break
        ticket = next_ticket(tree.tickets, n_members, lowest)
        lowest = np.uint32(ticket + 1)
        member = ticket & mask
        column = tree.pool[member]
        if rules.is_random:
            bits = mixed(seed, tree.keys[member])
            split, varies = random_split(
                columns, column, bits, rows, tree.sides, bag, target, limits, rules.is_entropy
            )
        else:
            if tree.keeps_lists:
                start = lists.spans[slot, member, 0]
                stop = lists.spans[slot, member, 1]
            else:
                start = np.uint64(0)
                stop = list_rows(lists, orders, column, rows)
            varies = not is_one_value(lists.entries, start, stop, limits.n_rows)
            if not varies:
                continue
            split = best_split(
                columns.train,
                column,
                orders.floors[column],
                lists.entries,
                start,
                stop,
                bag,
                target,
                limits,
                rules.is_entropy,
                best.gain,
            )
        has_varied |= varies
        if split.gain > best.gain:
            best = split
    return best


@inlined_kernel
def _open_root(tree: _Tree, bag: Bag, target: Target, rules: Rules) -> None:
    n_rows = np.uint64(0)
    for row in range(len(bag.weights)):
        tree.rows[n_rows] = row
        n_rows += np.uint64(bag.weights[row] > 0)
    for row in range(len(tree.tests)):
        tree.tests[row] = row
    _open(tree, 0, target, rules, (0, np.int64(n_rows)), (0, len(tree.tests)), 0, np.uint64(1))


@inlined_kernel
def _open_children(
    columns: Columns,
    target: Target,
    rules: Rules,
    tree: _Tree,
    lists: Lists,
    slot: int,
    split: Split,
) -> None:
    """Put the larger child of the node at `slot` in its place, and the smaller one behind."""
    node = tree.nodes[slot]
    rows = tree.rows[node.start : node.stop]
    is_label = columns.is_label[split.column]
    n_high = _put_high_first(split, is_label, split.gaps == GAPS_HIGH, columns.train, rows, tree)
    is_high_larger = 2 * n_high >= len(rows)
    are_gaps_high = is_high_larger if split.gaps == GAPS_UNSEEN else split.gaps == GAPS_HIGH
    tests = tree.tests[node.test_start : node.test_stop]
    n_high_tests = _put_high_first(split, is_label, are_gaps_high, columns.test, tests, tree)

    high_rows = node.start, node.start + n_high
    low_rows = node.start + n_high, node.stop
    high_tests = node.test_start, node.test_start + n_high_tests
    low_tests = node.test_start + n_high_tests, node.test_stop
    depth = node.depth + 1
    number = np.uint64(2) * node.number
    high_slot = slot + (not is_high_larger)
    low_slot = slot + is_high_larger
    _open(tree, high_slot, target, rules, high_rows, high_tests, depth, number)
    _open(tree, low_slot, target, rules, low_rows, low_tests, depth, number + np.uint64(1))
    smaller = tree.nodes[slot + 1]
    if tree.keeps_lists and (tree.nodes[slot].may_split or smaller.may_split):
        part_lists(lists, slot, len(tree.pool), len(rows), tree.rows[smaller.start : smaller.stop])


@inlined_kernel
def _put_high_first(
    split: Split,
    is_label: bool,
    are_gaps_high: bool,
    values: np.ndarray,
    rows: np.ndarray,
    tree: _Tree,
) -> int:
    low = tree.sides[0]
    n_high = part_rows(split, is_label, are_gaps_high, values, rows, rows, low)
    rest = rows[n_high:]
    for at in range(len(rest)):
        rest[at] = low[at]
    return n_high


@inlined_kernel
def _open(
    tree: _Tree,
    slot: int,
    target: Target,
    rules: Rules,
    rows: tuple[int, int],
    tests: tuple[int, int],
    depth: int,
    number: np.uint64,
) -> None:
    node = tree.nodes[slot]
    node.start, node.stop = rows
    node.test_start, node.test_stop = tests
    node.depth = depth
    node.number = number
    node.may_split = (
        node.test_stop > node.test_start
        and node.stop - node.start >= rules.min_node_rows
        and depth < rules.max_depth
        and _is_mixed(target, tree.rows[node.start : node.stop])
    )


@inlined_kernel
def _is_mixed(target: Target, rows: np.ndarray) -> bool:
    first = rows[0]
    for row in rows:
        if target.offsets[row] != target.offsets[first]:
            return True
        for value in range(target.values.shape[1]):
            if abs(target.values[row, value] - target.values[first, value]) > _LEAST_SPREAD:
                return True
    return False
