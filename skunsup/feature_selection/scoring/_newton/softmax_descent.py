"""One penalised logistic regression with many classes, by L-BFGS on a Hessian for each class.

The whole Hessian has a block for each pair of classes. The diagonal blocks alone cost a few
gradients, and leave L-BFGS about a dozen steps. Those are taken in float32 as far as its digits go.

Coefficients have the shape (n_classes, n_columns), and each column's sum to zero.
"""

from typing import NamedTuple

import numpy as np

from skunsup._core.execution.jit import inner_kernel
from skunsup._core.execution.polling import must_stop
from skunsup._numerics.elementary import double_exp, single_exp
from skunsup.feature_selection.scoring._linalg.cholesky import invert_factor
from skunsup.feature_selection.scoring._linalg.vectors import add_scaled, dot
from skunsup.feature_selection.scoring._newton.descent import (
    CONVERGED,
    DAMPING,
    MAX_SHORTENINGS,
    pin,
    shortening,
)
from skunsup.feature_selection.scoring._newton.design import Design

# A fit that takes more steps is left to a refit.
_MAX_STEPS = 500
# Pairs of a step and its change of gradient: how many are kept, and how many outlive new blocks.
_MEMORY = 12
_KEPT_PAIRS = 2
# The blocks are made anew after steps whose numbers grow by this factor.
_REFRESH_GROWTH = 2.5
# float32 is left at this decrement, or where a small one stops falling, or after so many steps.
_SINGLE_CONVERGED = 1e-12
_SINGLE_MAY_STALL = 1e-8
_MAX_SINGLE_STEPS = 100
# From this decrement on, labels are examined.
_NEARLY_CONVERGED = 1e-7
# On isolet, a logit's error is a few times its next change. A label is settled once its lead is
# this many times the largest such change in its row, and larger than that in any row.
_LEAD_PER_OWN_CHANGE = 15
# L-BFGS learns from a step that overshoots, so it tolerates more of that than Newton's method.
_MAX_OVERSHOOT = 0.6
# Up to here plain loops invert a block as fast as LAPACK.
_MAX_SIZE_FOR_LOOPS = 48
# Blocks from float32 are off by about this share of their diagonal, and must stay definite.
_BLOCK_ROUNDING = 1e-6


class Classes(NamedTuple):
    """Each training row's class and weight. The weights sum to one."""

    codes: np.ndarray
    weights: np.ndarray


class _History(NamedTuple):
    """Rings of `_MEMORY` flat vectors."""

    steps: np.ndarray
    changes: np.ndarray
    # The product of each pair.
    curvatures: np.ndarray


@inner_kernel
def minimize(
    design: Design,
    single: np.ndarray,
    classes: Classes,
    coefs: np.ndarray,
    inverses: np.ndarray,
    first_refresh: int,
    pinned: np.ndarray,
    only_labels: bool,
    out: np.ndarray,
) -> bool:
    """Descend from `coefs`, and leave the test logits in `out`. Tells whether that succeeded.

    `single` is the training design in float32. `inverses` are those of the classes' blocks, which
    are not needed if `first_refresh`, the step before which they are made anew, is zero.
    """
    flat = coefs.reshape(coefs.size)
    history = _History(
        np.empty((_MEMORY, len(flat))), np.empty((_MEMORY, len(flat))), np.empty(_MEMORY)
    )
    first_pair = n_pairs = np.int64(0)
    gradient = np.empty(coefs.shape)
    next_gradient = np.empty(coefs.shape)
    step = np.empty(coefs.shape)
    flat_step = step.reshape(step.size)
    residuals = np.empty((len(coefs), single.shape[1]), np.float32)
    is_single: np.bool_ = np.bool_(True)
    next_refresh = first_refresh
    last_decrement = np.inf
    _fill_gradient(design, single, is_single, classes, coefs, residuals, gradient)
    for step_number in range(_MAX_STEPS):
        if step_number == next_refresh:
            to_curvatures(residuals, classes.weights)
            invert_blocks(single, design.penalties, residuals, inverses)
            for label in range(len(inverses) if len(pinned) else 0):
                pin(inverses[label], np.zeros(len(single)), pinned, np.int64(1))
            first_pair = max(first_pair, n_pairs - _KEPT_PAIRS)
            next_refresh = max(int(_REFRESH_GROWTH * step_number), 2)
        decrement = _fill_step(history, first_pair, n_pairs, inverses, gradient, step)
        has_stalled = last_decrement <= decrement < _SINGLE_MAY_STALL
        last_decrement = decrement
        needs_digits = (
            decrement < _SINGLE_CONVERGED or has_stalled or step_number > _MAX_SINGLE_STEPS
        )
        if is_single and needs_digits:
            is_single = np.bool_(False)
            _fill_gradient(design, single, is_single, classes, coefs, residuals, gradient)
            decrement = _fill_step(history, first_pair, n_pairs, inverses, gradient, step)
        if decrement < (_NEARLY_CONVERGED if only_labels else CONVERGED):
            np.dot(coefs, design.test, out)
            if _settle(out, np.dot(step, design.test)) or decrement < CONVERGED:
                return True

        length = 1.0
        add_scaled(flat, length, flat_step)
        for _ in range(MAX_SHORTENINGS):
            if must_stop(len(coefs) * single.size + inverses.size):
                return False
            _fill_gradient(design, single, is_single, classes, coefs, residuals, next_gradient)
            slope = dot(next_gradient.reshape(len(flat)), flat_step)
            if slope <= _MAX_OVERSHOOT * decrement:
                break
            shorter = length * shortening(decrement, slope)
            add_scaled(flat, shorter - length, flat_step)
            length = shorter
        else:
            return False

        curvature = length * (slope + decrement)
        if curvature > 0:
            _remember(history, n_pairs % _MEMORY, length, step, gradient, next_gradient, curvature)
            n_pairs += 1
            first_pair = max(first_pair, n_pairs - _MEMORY)
        gradient, next_gradient = next_gradient, gradient
    return False


@inner_kernel
def centre_classes(coefs: np.ndarray) -> None:
    """Adding the same to all classes changes no probability, and the penalty is least at zero."""
    means = np.zeros(coefs.shape[1])
    for label in range(len(coefs)):
        add_scaled(means, 1 / len(coefs), coefs[label])
    for label in range(len(coefs)):
        add_scaled(coefs[label], -1.0, means)


@inner_kernel
def to_curvatures(residuals: np.ndarray, weights: np.ndarray) -> None:
    """From ``weight * (p - y)`` to ``weight * p * (1 - p)``, by class and row."""
    inverse_weights = np.zeros(len(weights), np.float32)
    for row in range(len(weights)):
        inverse_weights[row] = 1 / weights[row] if weights[row] > 0 else 0.0
    one = np.float32(1)
    for label in range(len(residuals)):
        for row in range(len(weights)):
            size = abs(residuals[label, row])
            residuals[label, row] = size * abs(one - size * inverse_weights[row])


@inner_kernel
def fill_block_rows(
    single: np.ndarray,
    penalties: np.ndarray,
    curvatures: np.ndarray,
    column: int,
    blocks: np.ndarray,
) -> None:
    """Fill the row of `column` in each class's block, as far as the diagonal."""
    products = np.empty((column + 1, single.shape[1]), np.float32)
    for other in range(column + 1):
        for row in range(single.shape[1]):
            products[other, row] = single[column, row] * single[other, row]
    sums = np.dot(curvatures, products.T)
    for label in range(len(blocks)):
        for other in range(column + 1):
            blocks[label, column, other] = sums[label, other]
        blocks[label, column, column] *= 1 + _BLOCK_ROUNDING * len(single)
        blocks[label, column, column] += penalties[column] + DAMPING


@inner_kernel
def invert_blocks(
    single: np.ndarray, penalties: np.ndarray, curvatures: np.ndarray, out: np.ndarray
) -> None:
    size = len(single)
    for column in range(size):
        if must_stop(curvatures.size * column):
            return
        fill_block_rows(single, penalties, curvatures, column, out)
    factor = np.zeros((size, size))
    for label in range(len(out)):
        if must_stop(size**3):
            return
        block = out[label]
        if size <= _MAX_SIZE_FOR_LOOPS:
            invert_factor(block, factor)
            np.dot(factor.T, factor, block)
            continue
        for i in range(size):
            for j in range(i + 1):
                factor[i, j] = factor[j, i] = block[i, j]
        inverse = np.linalg.inv(factor)
        for i in range(size):
            for j in range(size):
                block[i, j] = inverse[j, i]


@inner_kernel
def _fill_gradient(
    design: Design,
    single: np.ndarray,
    is_single: bool,
    classes: Classes,
    coefs: np.ndarray,
    residuals: np.ndarray,
    out: np.ndarray,
) -> None:
    """The float32 `residuals` are left at `coefs` too."""
    if is_single:
        fill_residuals(single, classes, coefs.astype(np.float32), residuals)
        of_loss = np.dot(residuals, single.T).astype(np.float64)
    else:
        precise = np.empty(residuals.shape)
        fill_residuals(design.train, classes, coefs, precise)
        of_loss = np.dot(precise, design.train.T)
        for label in range(len(residuals)):
            for row in range(residuals.shape[1]):
                residuals[label, row] = precise[label, row]
    for label in range(len(out)):
        for column in range(out.shape[1]):
            out[label, column] = (
                of_loss[label, column] + design.penalties[column] * coefs[label, column]
            )
    centre_classes(out)


@inner_kernel
def fill_residuals(
    X: np.ndarray, classes: Classes, coefs: np.ndarray, residuals: np.ndarray
) -> None:
    """The weighted ``p - y`` by class and row, in the precision of the arrays."""
    np.dot(coefs, X, residuals)
    factors = _to_odds(residuals)
    for row in range(len(factors)):
        factors[row] *= classes.weights[row]
    for label in range(len(residuals)):
        for row in range(len(factors)):
            residuals[label, row] *= factors[row]
    for row in range(len(factors)):
        residuals[classes.codes[row], row] -= classes.weights[row]


@inner_kernel
def _to_odds(logits: np.ndarray) -> np.ndarray:
    """Turn logits into each row's odds against its likeliest class. Gives one over their sums."""
    n_classes, n_rows = logits.shape
    top = logits[0].copy()
    for label in range(1, n_classes):
        for row in range(n_rows):
            top[row] = max(top[row], logits[label, row])
    totals = np.zeros_like(top)
    for label in range(n_classes):
        own = logits[label]
        if logits.itemsize == 4:
            for row in range(n_rows):
                own[row] = single_exp(np.float32(own[row] - top[row]))
                totals[row] += own[row]
        else:
            for row in range(n_rows):
                own[row] = double_exp(np.float64(own[row] - top[row]))
                totals[row] += own[row]
    for row in range(n_rows):
        totals[row] = np.float32(1) / totals[row]
    return totals


@inner_kernel
def _fill_step(
    history: _History,
    first_pair: int,
    n_pairs: int,
    inverses: np.ndarray,
    gradient: np.ndarray,
    step: np.ndarray,
) -> float:
    """Nocedal's two loops, around the inverses of the blocks. Gives the decrement."""
    rest = gradient.copy()
    flat_rest = rest.reshape(rest.size)
    flat_step = step.reshape(step.size)
    shares = np.empty(_MEMORY)
    for pair in range(n_pairs - 1, first_pair - 1, -1):
        at = pair % _MEMORY
        shares[at] = dot(history.steps[at], flat_rest) / history.curvatures[at]
        add_scaled(flat_rest, -shares[at], history.changes[at])
    for label in range(len(step)):
        for i in range(step.shape[1]):
            total = 0.0
            for j in range(step.shape[1]):
                total += inverses[label, i, j] * rest[label, j]
            step[label, i] = -total
    centre_classes(step)
    for pair in range(first_pair, n_pairs):
        at = pair % _MEMORY
        share = dot(history.changes[at], flat_step) / history.curvatures[at]
        add_scaled(flat_step, -shares[at] - share, history.steps[at])
    return -dot(flat_step, gradient.reshape(gradient.size))


@inner_kernel
def _remember(
    history: _History,
    at: int,
    length: float,
    step: np.ndarray,
    gradient: np.ndarray,
    next_gradient: np.ndarray,
    curvature: float,
) -> None:
    n_classes, n_columns = step.shape
    for label in range(n_classes):
        for column in range(n_columns):
            place = label * n_columns + column
            history.steps[at, place] = length * step[label, column]
            history.changes[at, place] = next_gradient[label, column] - gradient[label, column]
    history.curvatures[at] = curvature


@inner_kernel
def _settle(logits: np.ndarray, changes: np.ndarray) -> bool:
    """Add the changes, and tell whether every row's lead is many times as large as they are."""
    n_classes, n_rows = logits.shape
    best = np.full(n_rows, -np.inf)
    second = np.full(n_rows, -np.inf)
    largest = np.zeros(n_rows)
    for label in range(n_classes):
        for row in range(n_rows):
            value = logits[label, row] + changes[label, row]
            logits[label, row] = value
            smaller = value if value < best[row] else best[row]
            second[row] = smaller if smaller > second[row] else second[row]
            best[row] = value if value > best[row] else best[row]
            size = abs(changes[label, row])
            largest[row] = size if size > largest[row] else largest[row]
    least_lead = largest.max()
    for row in range(n_rows):
        if not best[row] - second[row] >= max(_LEAD_PER_OWN_CHANGE * largest[row], least_lead):
            return False
    return True
