"""Newton's method for one model, with BFGS updates between exact Hessians.

A model has one *logit*, or linear predictor; with more than two classes it has one for each. Its
coefficients are a flat array of the shape (n_columns, n_logits). The rows of the data lie along the
last axis of each array.
"""

import numpy as np

from skunsup._core.execution.jit import inner_kernel
from skunsup._core.execution.polling import must_stop
from skunsup.feature_selection.scoring._linalg.cholesky import invert_factor
from skunsup.feature_selection.scoring._newton.design import Design
from skunsup.feature_selection.scoring._newton.losses import Loss, curvatures_of, to_residuals

# A fit that takes more steps, or more halvings of one, has no optimum within reach.
_MAX_STEPS = 300
MAX_SHORTENINGS = 40
# Bounds on the Newton decrement, which is about the squared error of a logit.
CONVERGED = 1e-22
_NEARLY_CONVERGED = 1e-5
# Labels are settled once the decrement falls this fast, and each lead is this many times the
# largest change of a logit. All later changes together are then smaller than the lead.
_FAST_DECREASE = 0.2
_LEAD_PER_CHANGE = 4
# A step may end on an upward slope of this share of the downward one at its start.
_MAX_OVERSHOOT = 0.3
# A step that overshoots is cut by the secant's factor, within these bounds.
_MIN_SHORTENING = 0.1
_MAX_SHORTENING = 0.7
# Added to the Hessian's diagonal, so that collinear columns without a penalty can be solved. The
# rounding of a gradient, 1e-17, then leaves a decrement under CONVERGED.
DAMPING = 1e-10
# Shifting all logits alike changes nothing, and no step goes that way. This curvature there is
# like that of other directions, and keeps the Hessian invertible.
_SHIFT_CURVATURE = 0.1
# A test row with more leverage lies along a direction that only the damping holds.
_MAX_LEVERAGE = 1e-3 / DAMPING
# With a smaller mean residual, the classes are separable.
_LEAST_RESIDUAL = 1e-4


@inner_kernel
def minimize(
    design: Design,
    loss: Loss,
    coefs: np.ndarray,
    inverse: np.ndarray,
    pinned: np.ndarray,
    only_labels: bool,
    out: np.ndarray,
) -> bool:
    """Descend from `coefs`, given an estimate of the inverse Hessian there, or zeros for none.

    Leaves the test rows' logits in `out`, and tells whether the data determine them. With
    `only_labels` it stops as soon as no label can change.
    """
    size = len(coefs)
    state = np.empty(loss.targets.shape)
    residuals = np.empty(loss.targets.shape)
    changes = np.empty(out.shape)
    gradient = np.empty(size)
    next_gradient = np.empty(size)
    trial = np.empty(size)
    step = np.empty(size)
    # About as many steps as cost what one Hessian does.
    steps_per_hessian = 3 + size // 6
    last_decrement = np.inf
    _gradient(design, loss, coefs, state, residuals, gradient)
    for step_number in range(1, _MAX_STEPS):
        if step_number % steps_per_hessian == 0 or (step_number == 1 and inverse[0, 0] == 0):
            if not invert_hessian(design, curvatures_of(loss, state), inverse):
                return False
            pin(inverse, coefs, pinned, len(out))
        decrement = -_apply(inverse, -1.0, gradient, step)
        if decrement < (_NEARLY_CONVERGED if only_labels else CONVERGED):
            fill_logits(design.test, coefs, out)
            fill_logits(design.test, step, changes)
            is_settled = _settle(out, changes) and decrement < _FAST_DECREASE * last_decrement
            if decrement < CONVERGED or is_settled:
                return loss.is_penalized or _is_determined(design.test, residuals, inverse)

        length = 1.0
        for _ in range(MAX_SHORTENINGS):
            if must_stop(size * (design.train.shape[1] + size)):
                return False
            for i in range(size):
                trial[i] = coefs[i] + length * step[i]
            _gradient(design, loss, trial, state, residuals, next_gradient)
            slope = 0.0
            for i in range(size):
                slope += next_gradient[i] * step[i]
            if slope <= _MAX_OVERSHOOT * decrement:
                break
            length *= shortening(decrement, slope)
        else:
            return False

        for i in range(size):
            coefs[i] = trial[i]
            step[i] *= length
            # The old gradient's place holds the change, until the two arrays swap.
            gradient[i] = next_gradient[i] - gradient[i]
        _update_inverse(inverse, step, gradient, length * (slope + decrement), trial)
        gradient, next_gradient = next_gradient, gradient
        last_decrement = decrement
    return False


@inner_kernel
def shortening(decrement: float, slope: float) -> float:
    """The factor for a step that starts downward at `decrement` and ends upward at `slope`."""
    secant = decrement / (decrement + slope)
    # Written so that NaN, from an exponential that overflows, gives the shortest.
    return min(secant, _MAX_SHORTENING) if secant > _MIN_SHORTENING else _MIN_SHORTENING


@inner_kernel
def _is_determined(test: np.ndarray, residuals: np.ndarray, inverse: np.ndarray) -> bool:
    """Whether an optimum without a penalty fixes the test rows' logits.

    It does not if the classes are separable, or if a test row has a category that is new or that
    has one class only. The Hessian is then flat along that row, which makes its leverage huge.
    """
    total = 0.0
    for value in residuals.flat:
        total += abs(value)
    if total <= _LEAST_RESIDUAL:
        return False
    n_logits = len(residuals)
    own = np.empty((len(test), len(test)))
    products = np.empty(test.shape)
    for logit in range(n_logits):
        if must_stop(test.size * len(test)):
            return False
        for i in range(len(test)):
            for j in range(len(test)):
                own[i, j] = inverse[i * n_logits + logit, j * n_logits + logit]
        np.dot(own, test, products)
        for row in range(test.shape[1]):
            leverage = 0.0
            for i in range(len(test)):
                leverage += test[i, row] * products[i, row]
            if not leverage < _MAX_LEVERAGE:
                return False
    return True


@inner_kernel
def _settle(logits: np.ndarray, changes: np.ndarray) -> bool:
    """Add the changes; tell whether every row's lead is many times the largest of them."""
    n_logits, n_rows = logits.shape
    largest_change = 0.0
    for logit in range(n_logits):
        for row in range(n_rows):
            logits[logit, row] += changes[logit, row]
            largest_change = max(largest_change, abs(changes[logit, row]))
    for row in range(n_rows):
        best = 0.0 if n_logits == 1 else -np.inf
        second = -np.inf
        for logit in range(n_logits):
            second = max(second, min(best, logits[logit, row]))
            best = max(best, logits[logit, row])
        if best - second < _LEAD_PER_CHANGE * largest_change:
            return False
    return True


@inner_kernel
def fill_logits(X: np.ndarray, coefs: np.ndarray, out: np.ndarray) -> None:
    if len(out) == 1:
        np.dot(coefs.reshape(len(X)), X, out[0])
    else:
        np.dot(coefs.reshape(len(X), len(out)).T, X, out)


@inner_kernel
def _gradient(
    design: Design,
    loss: Loss,
    coefs: np.ndarray,
    state: np.ndarray,
    residuals: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill in the loss's `state`, the weighted `residuals` and the gradient at `coefs`."""
    n_logits = len(loss.targets)
    fill_logits(design.train, coefs, residuals)
    to_residuals(loss, residuals, state)
    if n_logits == 1:
        np.dot(design.train, residuals[0], out)
    else:
        np.dot(design.train, residuals.T, out.reshape(len(design.train), n_logits))
    for i in range(len(out)):
        out[i] += design.penalties[i // n_logits] * coefs[i]


@inner_kernel
def fill_hessian_rows(
    design: Design, curvatures: np.ndarray, column: int, hessian: np.ndarray
) -> None:
    """Fill the rows of `column`'s coefficients, as far as the diagonal."""
    X = design.train
    n_logits = len(hessian) // len(X)
    products = np.empty((column + 1 if n_logits > 1 else 1, X.shape[1]))
    for other in range(len(products)):
        partner = X[other] if n_logits > 1 else curvatures[0]
        for row in range(X.shape[1]):
            products[other, row] = X[column, row] * partner[row]
    if n_logits == 1:
        np.dot(X[: column + 1], products[0], hessian[column][: column + 1])
    else:
        sums = np.empty((len(curvatures), len(products)))
        np.dot(curvatures, products.T, sums)
        pair = 0
        for a in range(n_logits):
            for b in range(a + 1):
                sums[pair, column] += _SHIFT_CURVATURE / n_logits
                for other in range(column + 1):
                    hessian[column * n_logits + a, other * n_logits + b] = sums[pair, other]
                    hessian[column * n_logits + b, other * n_logits + a] = sums[pair, other]
                pair += 1
    for i in range(column * n_logits, (column + 1) * n_logits):
        hessian[i, i] += design.penalties[column] + DAMPING


@inner_kernel
def invert_hessian(design: Design, curvatures: np.ndarray, out: np.ndarray) -> bool:
    for column in range(len(design.train)):
        if must_stop(curvatures.size * column):
            return False
        fill_hessian_rows(design, curvatures, column, out)
    factor = np.zeros(out.shape)
    is_definite = invert_factor(out, factor) < np.inf
    np.dot(factor.T, factor, out)
    return is_definite


@inner_kernel
def border(inverse: np.ndarray, hessian: np.ndarray, n_known: int) -> None:
    """Extend the inverse of the first `n_known` rows of `hessian` to all of them."""
    along = np.empty(len(inverse))
    for i in range(n_known, len(inverse)):
        if must_stop(inverse.size):
            return
        pivot = max(hessian[i, i] - _apply(inverse, 1.0, hessian[i], along), DAMPING)
        along[i] = -1.0
        _add_outer(inverse, 1 / pivot, along, along)


@inner_kernel
def pin(inverse: np.ndarray, coefs: np.ndarray, columns: np.ndarray, n_logits: int) -> None:
    """Move to the quadratic model's optimum without `columns`, and bar any step along them."""
    for column in columns:
        for i in range(column * n_logits, (column + 1) * n_logits):
            if must_stop(inverse.size):
                return
            along = inverse[i].copy()
            shift = coefs[i] / along[i]
            _add_outer(inverse, -1 / along[i], along, along)
            for j in range(len(coefs)):
                coefs[j] -= shift * along[j]
                inverse[i, j] = inverse[j, i] = 0.0
            coefs[i] = 0.0


@inner_kernel
def _update_inverse(
    inverse: np.ndarray, step: np.ndarray, change: np.ndarray, curvature: float, spare: np.ndarray
) -> None:
    """The BFGS update for a `step` and its `change` of gradient; `curvature` is their product."""
    if curvature > 0:
        share = (1 + _apply(inverse, 1.0, change, spare) / curvature) / 2
        for i in range(len(step)):
            spare[i] = share * step[i] - spare[i]
        _add_outer(inverse, 1 / curvature, step, spare)
        _add_outer(inverse, 1 / curvature, spare, step)


@inner_kernel
def _add_outer(matrix: np.ndarray, scale: float, first: np.ndarray, second: np.ndarray) -> None:
    for i in range(len(first)):
        factor = scale * first[i]
        for j in range(len(second)):
            matrix[i, j] += factor * second[j]


@inner_kernel
def _apply(matrix: np.ndarray, scale: float, vector: np.ndarray, out: np.ndarray) -> float:
    """Leave ``scale * matrix @ vector`` in `out`, and give its product with `vector`."""
    form = 0.0
    for i in range(len(out)):
        total = 0.0
        for j in range(len(vector)):
            total += matrix[i, j] * vector[j]
        out[i] = scale * total
        form += out[i] * vector[i]
    return form
