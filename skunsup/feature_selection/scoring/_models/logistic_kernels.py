"""Newton's method for many logistic regressions, with BFGS updates between exact Hessians.

A model has one logit for two classes, and else one for each. Its coefficients are a flat array of
the shape (n_columns, n_logits). The rows of the data lie along the last axis of each array.

Kernels that Python calls take a `Design` and a `Loss` field by field, since numba is slow to find
the type of a named tuple.
"""

from typing import NamedTuple

import numpy as np

from skunsup._core.execution.jit import inner_kernel, kernel, summing_kernel
from skunsup._numerics.elementary import negative_exp
from skunsup.feature_selection.scoring._linalg.cholesky import invert_factor

# A fit that takes more steps, or more halvings of one, has no optimum within reach.
_MAX_STEPS = 300
_MAX_SHORTENINGS = 40
# Bounds on the Newton decrement, which is about the squared error of a logit.
_CONVERGED = 1e-22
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
# rounding of a gradient, 1e-17, then leaves a decrement under _CONVERGED.
_DAMPING = 1e-10
# Shifting all logits alike changes nothing, and no step goes that way. This curvature there is
# like that of other directions, and keeps the Hessian invertible.
_SHIFT_CURVATURE = 0.1
# A test row with more leverage lies along a direction that only the damping holds.
_MAX_LEVERAGE = 1e-3 / _DAMPING
# With a smaller mean residual, the classes are separable.
_LEAST_RESIDUAL = 1e-4


class Design(NamedTuple):
    """A row for each column of a model, the intercept's first."""

    train: np.ndarray
    test: np.ndarray
    penalties: np.ndarray


class Loss(NamedTuple):
    # For each logit and training row, 1 if the row is of that class.
    targets: np.ndarray
    # They sum to one.
    weights: np.ndarray
    is_penalized: bool


@summing_kernel
def fit_subsets(
    all_train: np.ndarray,
    all_test: np.ndarray,
    all_penalties: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    is_penalized: bool,
    masks: np.ndarray,
    max_size: int,
    only_labels: bool,
    out: np.ndarray,
) -> np.ndarray:
    """Fit each subset from zero and leave its test logits in `out`; tell which fits to decline.

    The masks do not cover the intercept. Subsets past `max_size` are declined at once.
    """
    loss = Loss(targets, weights, is_penalized)
    everything = Design(all_train, all_test, all_penalties)
    none_pinned = np.empty(0, np.int64)
    declined = np.ones(len(masks), np.bool_)
    for subset in range(len(masks)):
        size = 0
        for is_member in masks[subset]:
            size += is_member
        if size > max_size:
            continue
        design = _empty_design(everything, 1 + size)
        place = 0
        for column in range(len(all_train)):
            if column == 0 or masks[subset, column - 1]:
                _copy_column(everything, column, design, place)
                place += 1
        coefs = np.zeros((1 + size) * len(targets))
        no_inverse = np.zeros((len(coefs), len(coefs)))
        is_found = _minimize(design, loss, coefs, no_inverse, none_pinned, only_labels, out[subset])
        declined[subset] = not is_found
    return declined


@summing_kernel
def fit_base(
    train: np.ndarray,
    test: np.ndarray,
    penalties: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    is_penalized: bool,
    coefs: np.ndarray,
    inverse: np.ndarray,
) -> tuple[np.ndarray, bool]:
    """Turn zeros into the optimum's `coefs` and its exact `inverse` Hessian.

    Returns the rows' curvatures there, and whether there is an optimum.
    """
    design = Design(train, test, penalties)
    loss = Loss(targets, weights, is_penalized)
    test_logits = np.empty((len(targets), test.shape[1]))
    # A literal False would compile the callee a second time.
    only_labels = np.bool_(False)
    none_pinned = np.empty(0, np.int64)
    is_found = _minimize(design, loss, coefs, inverse, none_pinned, only_labels, test_logits)
    logits = np.empty(targets.shape)
    probabilities = np.empty(targets.shape)
    _logits(train, coefs, logits)
    _to_probabilities(logits, probabilities)
    curvatures = _curvatures(probabilities, weights)
    return curvatures, is_found and _invert_hessian(design, curvatures, inverse)


@summing_kernel
def fit_additions(
    base_train: np.ndarray,
    base_test: np.ndarray,
    base_penalties: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    is_penalized: bool,
    base_coefs: np.ndarray,
    base_inverse: np.ndarray,
    only_labels: bool,
    out: np.ndarray,
    all_train: np.ndarray,
    all_test: np.ndarray,
    all_penalties: np.ndarray,
    curvatures: np.ndarray,
    columns: np.ndarray,
    bounds: np.ndarray,
    max_width: int,
) -> np.ndarray:
    """Fit the base with each block of `columns`, from its optimum; tell which fits to decline.

    Blocks that are wider than `max_width` are declined at once.
    """
    loss = Loss(targets, weights, is_penalized)
    everything = Design(all_train, all_test, all_penalties)
    base = Design(base_train, base_test, base_penalties)
    n_base = len(base_train)
    n_known = len(base_coefs)
    most = n_base
    for block in range(len(out)):
        most = max(most, n_base + min(bounds[block + 1] - bounds[block], max_width))
    room = _empty_design(base, most)
    for column in range(n_base):
        _copy_column(base, column, room, column)

    declined = np.ones(len(out), np.bool_)
    for block in range(len(out)):
        n_columns = n_base + bounds[block + 1] - bounds[block]
        if n_columns > most:
            continue
        design = Design(room.train[:n_columns], room.test[:n_columns], room.penalties[:n_columns])
        size = n_columns * len(targets)
        coefs = np.zeros(size)
        inverse = np.zeros((size, size))
        for i in range(n_known):
            coefs[i] = base_coefs[i]
            for j in range(n_known):
                inverse[i, j] = base_inverse[i, j]
        hessian = np.zeros((size, size))
        for column in range(n_base, n_columns):
            _copy_column(everything, columns[bounds[block] + column - n_base], design, column)
            _hessian_rows(design, curvatures, column, hessian)
        _border(inverse, hessian, n_known)
        none_pinned = columns[:0]
        is_found = _minimize(design, loss, coefs, inverse, none_pinned, only_labels, out[block])
        declined[block] = not is_found
    return declined


@summing_kernel
def fit_removals(
    train: np.ndarray,
    test: np.ndarray,
    penalties: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    is_penalized: bool,
    base_coefs: np.ndarray,
    base_inverse: np.ndarray,
    only_labels: bool,
    out: np.ndarray,
    columns: np.ndarray,
    bounds: np.ndarray,
) -> np.ndarray:
    """Fit the base with each block of its `columns` held at zero; tell which fits to decline."""
    design = Design(train, test, penalties)
    loss = Loss(targets, weights, is_penalized)
    declined = np.empty(len(out), np.bool_)
    for block in range(len(out)):
        pinned = columns[bounds[block] : bounds[block + 1]]
        coefs = base_coefs.copy()
        inverse = base_inverse.copy()
        _pin(inverse, coefs, pinned, len(targets))
        is_found = _minimize(design, loss, coefs, inverse, pinned, only_labels, out[block])
        declined[block] = not is_found
    return declined


@inner_kernel
def _minimize(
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
    probabilities = np.empty(loss.targets.shape)
    residuals = np.empty(loss.targets.shape)
    changes = np.empty(out.shape)
    gradient = np.empty(size)
    next_gradient = np.empty(size)
    trial = np.empty(size)
    step = np.empty(size)
    # About as many steps as cost what one Hessian does.
    steps_per_hessian = 3 + size // 6
    last_decrement = np.inf
    _gradient(design, loss, coefs, probabilities, residuals, gradient)
    for step_number in range(1, _MAX_STEPS):
        if step_number % steps_per_hessian == 0 or (step_number == 1 and inverse[0, 0] == 0):
            if not _invert_hessian(design, _curvatures(probabilities, loss.weights), inverse):
                return False
            _pin(inverse, coefs, pinned, len(out))
        decrement = -_apply(inverse, -1.0, gradient, step)
        if decrement < (_NEARLY_CONVERGED if only_labels else _CONVERGED):
            _logits(design.test, coefs, out)
            _logits(design.test, step, changes)
            is_settled = _settle(out, changes) and decrement < _FAST_DECREASE * last_decrement
            if decrement < _CONVERGED or is_settled:
                return loss.is_penalized or _is_determined(design.test, residuals, inverse)

        length = 1.0
        for _ in range(_MAX_SHORTENINGS):
            for i in range(size):
                trial[i] = coefs[i] + length * step[i]
            _gradient(design, loss, trial, probabilities, residuals, next_gradient)
            slope = 0.0
            for i in range(size):
                slope += next_gradient[i] * step[i]
            if slope <= _MAX_OVERSHOOT * decrement:
                break
            length *= min(max(decrement / (decrement + slope), _MIN_SHORTENING), _MAX_SHORTENING)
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
def _empty_design(like: Design, n_columns: int) -> Design:
    train = np.empty((n_columns, like.train.shape[1]))
    test = np.empty((n_columns, like.test.shape[1]))
    return Design(train, test, np.empty(n_columns))


@inner_kernel
def _copy_column(source: Design, column: int, target: Design, place: int) -> None:
    for row in range(source.train.shape[1]):
        target.train[place, row] = source.train[column, row]
    for row in range(source.test.shape[1]):
        target.test[place, row] = source.test[column, row]
    target.penalties[place] = source.penalties[column]


@inner_kernel
def _logits(X: np.ndarray, coefs: np.ndarray, out: np.ndarray) -> None:
    if len(out) == 1:
        np.dot(coefs.reshape(len(X)), X, out[0])
    else:
        np.dot(coefs.reshape(len(X), len(out)).T, X, out)


@kernel
def _to_probabilities(logits: np.ndarray, out: np.ndarray) -> None:
    n_logits, n_rows = logits.shape
    if n_logits == 1:
        for row in range(n_rows):
            odds = negative_exp(-abs(logits[0, row]))
            out[0, row] = (1.0 if logits[0, row] > 0 else odds) / (1 + odds)
        return
    top = logits[0].copy()
    total = np.zeros(n_rows)
    for logit in range(1, n_logits):
        for row in range(n_rows):
            top[row] = logits[logit, row] if logits[logit, row] > top[row] else top[row]
    for logit in range(n_logits):
        for row in range(n_rows):
            out[logit, row] = negative_exp(logits[logit, row] - top[row])
            total[row] += out[logit, row]
    for row in range(n_rows):
        total[row] = 1 / total[row]
    for logit in range(n_logits):
        for row in range(n_rows):
            out[logit, row] *= total[row]


@inner_kernel
def _gradient(
    design: Design,
    loss: Loss,
    coefs: np.ndarray,
    probabilities: np.ndarray,
    residuals: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill in the `probabilities`, the weighted `residuals` and the gradient at `coefs`."""
    targets = loss.targets
    weights = loss.weights
    n_logits, n_rows = targets.shape
    _logits(design.train, coefs, residuals)
    _to_probabilities(residuals, probabilities)
    for logit in range(n_logits):
        for row in range(n_rows):
            residuals[logit, row] = weights[row] * (probabilities[logit, row] - targets[logit, row])
    if n_logits == 1:
        np.dot(design.train, residuals[0], out)
    else:
        np.dot(design.train, residuals.T, out.reshape(len(design.train), n_logits))
    for i in range(len(out)):
        out[i] += design.penalties[i // n_logits] * coefs[i]


@inner_kernel
def _curvatures(probabilities: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weighted second derivative of each row's loss, for each pair of logits a >= b."""
    n_logits, n_rows = probabilities.shape
    curvatures = np.empty((n_logits * (n_logits + 1) // 2, n_rows))
    pair = 0
    for a in range(n_logits):
        for b in range(a + 1):
            same = 1.0 if a == b else 0.0
            for row in range(n_rows):
                curvatures[pair, row] = (
                    weights[row] * probabilities[a, row] * (same - probabilities[b, row])
                )
            pair += 1
    return curvatures


@inner_kernel
def _hessian_rows(design: Design, curvatures: np.ndarray, column: int, hessian: np.ndarray) -> None:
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
        hessian[i, i] += design.penalties[column] + _DAMPING


@inner_kernel
def _invert_hessian(design: Design, curvatures: np.ndarray, out: np.ndarray) -> bool:
    for column in range(len(design.train)):
        _hessian_rows(design, curvatures, column, out)
    factor = np.zeros(out.shape)
    is_definite = invert_factor(out, factor) < np.inf
    np.dot(factor.T, factor, out)
    return is_definite


@inner_kernel
def _border(inverse: np.ndarray, hessian: np.ndarray, n_known: int) -> None:
    """Extend the inverse of the first `n_known` rows of `hessian` to all of them."""
    along = np.empty(len(inverse))
    for i in range(n_known, len(inverse)):
        pivot = max(hessian[i, i] - _apply(inverse, 1.0, hessian[i], along), _DAMPING)
        along[i] = -1.0
        _add_outer(inverse, 1 / pivot, along, along)


@inner_kernel
def _pin(inverse: np.ndarray, coefs: np.ndarray, columns: np.ndarray, n_logits: int) -> None:
    """Move to the quadratic model's optimum without `columns`, and bar any step along them."""
    for column in columns:
        for i in range(column * n_logits, (column + 1) * n_logits):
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
