"""All the machines of one model: one for a regressor, and one for each pair of classes."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from skunsup._core.execution.jit import inner_kernel, summing_kernel
from skunsup._core.execution.polling import must_stop
from skunsup.feature_selection.scoring._svm.gram import Kernel, fill_row, row_set, work_of_row
from skunsup.feature_selection.scoring._svm.smo import Dual, descend

# Gaps, in the units of the targets. A fit for labels starts with the first, and tightens it only
# for the machines that could still change a label. The second is near the rounding of the kernel.
COARSE_GAP = 1e-2
FINE_GAP = 1e-6
# A decision value counts as uncertain by so many gaps. Its error is seldom over one.
_ERROR_PER_GAP = 8


class Effort(NamedTuple):
    """What the estimator itself would spend on a machine."""

    # A fit that runs out of steps will do if it has reached this gap.
    tol: float
    max_steps: float


class Machines(NamedTuple):
    """The rows of one machine after the other. A *slot* is a place among those."""

    bounds: np.ndarray
    # By slot, as in `Dual`.
    rows: np.ndarray
    targets: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    epsilon: float
    # By machine: the class that a positive decision votes for, and the other.
    pairs: np.ndarray
    # For each training row, its slots and their machines.
    slots_of_row: np.ndarray
    machines_of_row: np.ndarray
    effort: Effort


def for_regression(y: np.ndarray, costs: np.ndarray, epsilon: float, effort: Effort) -> Machines:
    no_pairs = np.empty((0, 2), dtype=np.int64)
    return _machines([np.arange(len(y))], y, -costs, costs, epsilon, no_pairs, effort)


def for_classes(codes: np.ndarray, costs: np.ndarray, effort: Effort) -> Machines:
    pairs = np.array(list(combinations(range(codes.max() + 1), 2)))
    of_class = [np.flatnonzero(codes == code) for code in range(codes.max() + 1)]
    members = [np.concatenate([of_class[first], of_class[second]]) for first, second in pairs]
    rows = np.concatenate(members)
    signs = np.where(codes[rows] == pairs[:, 0].repeat(list(map(len, members))), 1.0, -1.0)
    far_bounds = signs * costs[rows]
    lower = np.minimum(far_bounds, 0.0)
    upper = np.maximum(far_bounds, 0.0)
    return _machines(members, signs, lower, upper, 0.0, pairs, effort)


def _machines(
    members: list[np.ndarray],
    targets: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    epsilon: float,
    pairs: np.ndarray,
    effort: Effort,
) -> Machines:
    sizes = list(map(len, members))
    rows = np.concatenate(members).astype(np.uint32)
    slots_of_row = np.argsort(rows, kind="stable").reshape(rows.max() + 1, -1)
    machines_of_row = np.arange(len(members)).repeat(sizes)[slots_of_row]
    by_slot = rows, targets, lower, upper
    bounds = np.cumsum([0, *sizes])
    return Machines(bounds, *by_slot, epsilon, pairs, slots_of_row, machines_of_row, effort)


@summing_kernel
def fit_roughly(kernel: Kernel, machines: Machines) -> np.ndarray:
    """Coefficients by slot, from which the subsets of a step can start."""
    coefs = np.zeros(len(machines.rows))
    outputs = np.empty(len(coefs))
    for machine in range(len(machines.bounds) - 1):
        if must_stop(len(coefs)):
            break
        descend(kernel, _dual(machines, machine, coefs, outputs), np.bool_(False), COARSE_GAP)
    return coefs


@summing_kernel
def fit_subsets(
    shared: Kernel,
    machines: Machines,
    start: np.ndarray,
    gammas: np.ndarray,
    columns: np.ndarray,
    bounds: np.ndarray,
    only_labels: bool,
    out: np.ndarray,
) -> np.ndarray:
    """Fill `out` with each subset's response, and tell which subsets to decline.

    A subset's kernel is `shared`, with its own gamma and its own block of `columns`. The response
    is the labels, or else what the estimator gives: its values, or its decision function.
    """
    kind, _, degree, coef0, points, _, sign, base_sums = shared
    declined = np.empty(len(out), np.bool_)
    for subset in range(len(out)):
        if must_stop(len(start)):
            break
        own = columns[bounds[subset] : bounds[subset + 1]]
        kernel = Kernel(kind, gammas[subset], degree, coef0, points, own, sign, base_sums)
        declined[subset] = not _fit(kernel, machines, start.copy(), only_labels, out[subset])
    return declined


@inner_kernel
def _fit(
    kernel: Kernel, machines: Machines, coefs: np.ndarray, only_labels: bool, out: np.ndarray
) -> bool:
    n_machines = len(machines.bounds) - 1
    outputs = np.empty(len(coefs))
    # The coefficients and the intercepts from which `decisions` have been made.
    applied = np.zeros(len(coefs))
    intercepts = np.zeros(n_machines)
    decisions = np.zeros((n_machines, out.shape[1]))
    gaps = np.full(n_machines, np.inf)
    goals = np.full(n_machines, COARSE_GAP if only_labels else FINE_GAP)
    while True:
        for machine in range(n_machines):
            if gaps[machine] <= goals[machine]:
                continue
            dual = _dual(machines, machine, coefs, outputs)
            gap, intercept = descend(kernel, dual, gaps[machine] < np.inf, goals[machine])
            is_tolerated = not only_labels and gap <= machines.effort.tol
            if not (gap <= goals[machine] or is_tolerated):
                return False
            gaps[machine] = max(gap, 0.0)
            for row in range(decisions.shape[1]):
                decisions[machine, row] += intercept - intercepts[machine]
            intercepts[machine] = intercept
        _update_decisions(kernel, machines, coefs, applied, decisions)
        if not only_labels:
            _fill_response(machines.pairs, decisions, out)
            return True
        if _vote(machines.pairs, decisions, gaps, goals, out[0]):
            return True
        if (gaps <= goals).all():
            return False


@inner_kernel
def _dual(machines: Machines, machine: int, coefs: np.ndarray, outputs: np.ndarray) -> Dual:
    own = slice(machines.bounds[machine], machines.bounds[machine + 1])
    limits = machines.lower[own], machines.upper[own], machines.epsilon, machines.effort.max_steps
    return Dual(machines.rows[own], machines.targets[own], *limits, coefs[own], outputs[own])


@inner_kernel
def _update_decisions(
    kernel: Kernel,
    machines: Machines,
    coefs: np.ndarray,
    applied: np.ndarray,
    decisions: np.ndarray,
) -> None:
    """A training row's kernel with the test rows is made once, for all its machines."""
    n_train = len(machines.slots_of_row)
    test = row_set(kernel, np.arange(n_train, kernel.points.shape[1]).astype(np.uint32))
    values = np.empty(len(test.rows), np.float32)
    for source in range(n_train):
        has_values = False
        for place in range(machines.slots_of_row.shape[1]):
            slot = machines.slots_of_row[source, place]
            change = coefs[slot] - applied[slot]
            if change == 0:
                continue
            if not has_values:
                if must_stop(work_of_row(kernel, len(values))):
                    return
                fill_row(kernel, source, test, np.int64(0), values)
                has_values = True
            applied[slot] = coefs[slot]
            machine = machines.machines_of_row[source, place]
            for row in range(len(values)):
                decisions[machine, row] += change * values[row]


@inner_kernel
def _vote(
    pairs: np.ndarray,
    decisions: np.ndarray,
    gaps: np.ndarray,
    goals: np.ndarray,
    labels: np.ndarray,
) -> bool:
    """Fill in the class with the most votes, or the first of those. Tell whether all are certain.

    A machine whose doubtful vote could change a label gets a smaller goal.
    """
    n_classes = pairs[-1, 1] + 1
    errors = _ERROR_PER_GAP * np.maximum(gaps, FINE_GAP)
    certain = np.zeros((n_classes, len(labels)), np.int64)
    possible = np.zeros((n_classes, len(labels)), np.int64)
    for machine in range(len(pairs)):
        first, second = pairs[machine]
        error = errors[machine]
        for row in range(len(labels)):
            decision = decisions[machine, row]
            certain[first, row] += decision > error
            certain[second, row] += decision < -error
            possible[first, row] += not decision < -error
            possible[second, row] += not decision > error
    are_certain = True
    for row in range(len(labels)):
        winner = 0
        for label in range(n_classes):
            winner = label if certain[label, row] > certain[winner, row] else winner
        labels[row] = winner
        has_rival = False
        for label in range(n_classes):
            needed = certain[winner, row] + (label > winner)
            has_rival |= label != winner and possible[label, row] >= needed
        are_certain &= not has_rival
        for machine in range(len(pairs) if has_rival else 0):
            first, second = pairs[machine]
            is_contender = max(possible[first, row], possible[second, row]) >= certain[winner, row]
            size = abs(decisions[machine, row])
            if is_contender and size <= errors[machine]:
                # Half of what would just do, since the decision will move.
                goals[machine] = max(min(goals[machine], size / _ERROR_PER_GAP / 2), FINE_GAP)
    return are_certain


@inner_kernel
def _fill_response(pairs: np.ndarray, decisions: np.ndarray, out: np.ndarray) -> None:
    """With many classes: the votes, and the summed decisions squashed to within a third of one."""
    if len(pairs) <= 1:
        # Of two classes, the estimator's decision is for the second.
        sign = -1.0 if len(pairs) else 1.0
        for row in range(out.shape[1]):
            out[0, row] = sign * decisions[0, row]
        return
    sums = np.zeros(out.shape)
    out[:] = 0.0
    for machine in range(len(pairs)):
        first, second = pairs[machine]
        for row in range(out.shape[1]):
            decision = decisions[machine, row]
            out[first if decision >= 0 else second, row] += 1
            sums[first, row] += decision
            sums[second, row] -= decision
    for label in range(len(out)):
        for row in range(out.shape[1]):
            out[label, row] += sums[label, row] / (3 * (abs(sums[label, row]) + 1))
