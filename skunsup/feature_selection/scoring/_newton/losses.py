"""The first and the second derivative of each row's loss with respect to its logits."""

from typing import NamedTuple

import numpy as np

from skunsup._core.execution.jit import inner_kernel, kernel
from skunsup._numerics.elementary import double_exp

# The kinds of loss. numba cannot cache a kernel that is given a function, so they are numbers.
LOGISTIC, SQUARED_HINGE, SQUARED_ERROR, TWEEDIE = range(4)

# Arguments of the exponential are cut to this, so that a wild trial step stays finite.
_MAX_EXPONENT = 300.0


class Loss(NamedTuple):
    # By logit and training row. Under LOGISTIC 1 or 0 for the row's class, under SQUARED_HINGE
    # 1 or -1, and else values of about one.
    targets: np.ndarray
    # They sum to about one.
    weights: np.ndarray
    is_penalized: bool
    kind: int
    # Under TWEEDIE, the variance is this power of the mean, which is ``exp(logit + offset)``.
    power: float = 0.0
    offset: float = 0.0


@inner_kernel
def to_residuals(loss: Loss, logits: np.ndarray, state: np.ndarray) -> None:
    """Turn `logits` into the weighted first derivatives, and leave what `curvatures_of` needs.

    That `state` is the probabilities under LOGISTIC, and else the second derivatives.
    """
    weights = loss.weights
    if loss.kind == LOGISTIC:
        _to_probabilities(logits, state)
        for logit in range(len(logits)):
            for row in range(len(weights)):
                logits[logit, row] = weights[row] * (state[logit, row] - loss.targets[logit, row])
    elif loss.kind == TWEEDIE:
        _to_tweedie_residuals(loss, logits[0], state[0])
    else:
        # Beyond its margin, a row under the hinge has no loss.
        max_margin = 1.0 if loss.kind == SQUARED_HINGE else np.inf
        y = loss.targets[0]
        for row in range(len(weights)):
            state[0, row] = 1.0 if y[row] * logits[0, row] < max_margin else 0.0
            logits[0, row] = weights[row] * state[0, row] * (logits[0, row] - y[row])


@inner_kernel
def curvatures_of(loss: Loss, state: np.ndarray) -> np.ndarray:
    """The weighted second derivative of each row's loss, for each pair of logits a >= b."""
    n_logits, n_rows = state.shape
    weights = loss.weights
    curvatures = np.empty((n_logits * (n_logits + 1) // 2, n_rows))
    if loss.kind != LOGISTIC:
        for row in range(n_rows):
            curvatures[0, row] = weights[row] * state[0, row]
        return curvatures
    pair = 0
    for a in range(n_logits):
        for b in range(a + 1):
            same = 1.0 if a == b else 0.0
            for row in range(n_rows):
                curvatures[pair, row] = weights[row] * state[a, row] * (same - state[b, row])
            pair += 1
    return curvatures


@kernel
def _to_tweedie_residuals(loss: Loss, logits: np.ndarray, curvatures: np.ndarray) -> None:
    """With the mean m and the power p, the derivative is ``m**(2 - p) - y * m**(1 - p)``."""
    y = loss.targets[0]
    weights = loss.weights
    power = loss.power
    offset = loss.offset
    if power == 1:
        for row in range(len(y)):
            curvatures[row] = _exp(logits[row] + offset)
            logits[row] = weights[row] * (curvatures[row] - y[row])
        return
    for row in range(len(y)):
        expected = _exp((2 - power) * (logits[row] + offset))
        observed = y[row] * _exp((1 - power) * (logits[row] + offset))
        curvatures[row] = (2 - power) * expected + (power - 1) * observed
        logits[row] = weights[row] * (expected - observed)


@kernel
def _exp(x: float) -> float:
    return double_exp(x if x < _MAX_EXPONENT else _MAX_EXPONENT)


@kernel
def _to_probabilities(logits: np.ndarray, out: np.ndarray) -> None:
    n_logits, n_rows = logits.shape
    if n_logits == 1:
        for row in range(n_rows):
            odds = double_exp(-abs(logits[0, row]))
            out[0, row] = (1.0 if logits[0, row] > 0 else odds) / (1 + odds)
        return
    top = logits[0].copy()
    total = np.zeros(n_rows)
    for logit in range(1, n_logits):
        for row in range(n_rows):
            top[row] = logits[logit, row] if logits[logit, row] > top[row] else top[row]
    for logit in range(n_logits):
        for row in range(n_rows):
            out[logit, row] = double_exp(logits[logit, row] - top[row])
            total[row] += out[logit, row]
    for row in range(n_rows):
        total[row] = 1 / total[row]
    for logit in range(n_logits):
        for row in range(n_rows):
            out[logit, row] *= total[row]
