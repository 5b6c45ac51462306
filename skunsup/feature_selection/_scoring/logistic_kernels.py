"""Newton's method for many logistic regressions, with BFGS updates between exact Hessians.

A model has one logit for two classes, and else one for each. Its coefficients have the
shape (n_columns, n_logits). `data` is the tuple (train, test, penalties, targets, weights,
is_penalized), with the rows of the data along the last axis of each array.
"""

import numpy as np

from skunsup._core.elementary import negative_exp
from skunsup._core.jit import kernel, summing_kernel
from skunsup.feature_selection._scoring.cholesky import extend_inverse_factor

_MAX_STEPS = 300
# Bounds on the Newton decrement, which is about the squared error of a logit.
_CONVERGED, _NEARLY_CONVERGED = 1e-22, 1e-5


@kernel
def _to_probabilities(logits: np.ndarray, out: np.ndarray) -> None:
    width, n = logits.shape
    if width == 1:
        for row in range(n):
            odds = negative_exp(-abs(logits[0, row]))
            out[0, row] = (1.0 if logits[0, row] > 0 else odds) / (1 + odds)
        return
    top, total = logits[0].copy(), np.zeros(n)
    for label in range(1, width):
        for row in range(n):
            top[row] = logits[label, row] if logits[label, row] > top[row] else top[row]
    for label in range(width):
        for row in range(n):
            out[label, row] = negative_exp(logits[label, row] - top[row])
            total[row] += out[label, row]
    for row in range(n):
        total[row] = 1 / total[row]
    for label in range(width):
        for row in range(n):
            out[label, row] *= total[row]


@summing_kernel
def _logits(X: np.ndarray, coefs: np.ndarray, out: np.ndarray) -> None:
    if len(out) == 1:
        np.dot(coefs.reshape(len(X)), X, out[0])
    else:
        np.dot(coefs.reshape(len(X), len(out)).T, X, out)


@summing_kernel
def _gradient(
    X: np.ndarray,
    penalties: np.ndarray,
    data: tuple,
    coefs: np.ndarray,
    work: np.ndarray,
    out: np.ndarray,
) -> None:
    """Leaves the probabilities in ``work[0]``."""
    targets, weights, probabilities, residuals = data[3], data[4], work[0], work[1]
    width, n = targets.shape
    _logits(X, coefs, residuals)
    _to_probabilities(residuals, probabilities)
    for label in range(width):
        for row in range(n):
            residuals[label, row] = weights[row] * (probabilities[label, row] - targets[label, row])
    if width == 1:
        np.dot(X, residuals[0], out)
    else:
        np.dot(X, residuals.T, out.reshape(len(X), width))
    for i in range(len(out)):
        out[i] += penalties[i // width] * coefs[i]


@summing_kernel
def _curvatures(probabilities: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weighted second derivative of each row's loss, for each pair of logits."""
    width, n = probabilities.shape
    pairs, pair = np.empty((width * (width + 1) // 2, n)), 0
    for a in range(width):
        for b in range(a + 1):
            same = 1.0 if a == b else 0.0
            for row in range(n):
                pairs[pair, row] = (
                    weights[row] * probabilities[a, row] * (same - probabilities[b, row])
                )
            pair += 1
    return pairs


@summing_kernel
def _hessian_rows(
    X: np.ndarray, penalty: float, pairs: np.ndarray, column: int, width: int, hessian: np.ndarray
) -> None:
    """Fill the rows of `column`'s coefficients, as far as the diagonal."""
    products = np.empty((column + 1 if width > 1 else 1, X.shape[1]))
    for other in range(len(products)):
        partner = X[other] if width > 1 else pairs[0]
        for row in range(X.shape[1]):
            products[other, row] = X[column, row] * partner[row]
    if width == 1:
        np.dot(X[: column + 1], products[0], hessian[column][: column + 1])
    else:
        sums, pair = np.dot(pairs, products.T), 0
        for a in range(width):
            for b in range(a + 1):
                for other in range(column + 1):
                    # Shifting all logits alike changes nothing, and no step goes that way;
                    # some curvature there keeps the matrix invertible.
                    value = sums[pair, other] + (0.1 / width if other == column else 0.0)
                    hessian[column * width + a, other * width + b] = value
                    hessian[column * width + b, other * width + a] = value
                pair += 1
    for i in range(column * width, (column + 1) * width):
        hessian[i, i] += penalty + 1e-12


@summing_kernel
def _invert_hessian(
    X: np.ndarray,
    penalties: np.ndarray,
    probabilities: np.ndarray,
    weights: np.ndarray,
    out: np.ndarray,
) -> bool:
    pairs, factor = _curvatures(probabilities, weights), np.zeros(out.shape)
    for column in range(len(X)):
        _hessian_rows(X, penalties[column], pairs, column, len(probabilities), out)
    is_definite = extend_inverse_factor(out, factor, 0, len(out)) < np.inf
    np.dot(factor.T, factor, out)
    return is_definite


@summing_kernel
def _add_outer(matrix: np.ndarray, scale: float, first: np.ndarray, second: np.ndarray) -> None:
    for i in range(len(first)):
        factor = scale * first[i]
        for j in range(len(second)):
            matrix[i, j] += factor * second[j]


@summing_kernel
def _pin(inverse: np.ndarray, coefs: np.ndarray, column: int, width: int) -> None:
    """Move to the quadratic model's optimum without `column`, and bar any step along it."""
    for i in range(column * width, (column + 1) * width):
        along = inverse[i].copy()
        shift = coefs[i] / along[i]
        _add_outer(inverse, -1 / along[i], along, along)
        for j in range(len(coefs)):
            coefs[j] -= shift * along[j]
            inverse[i, j] = inverse[j, i] = 0.0
        coefs[i] = 0.0


@summing_kernel
def _are_labels_settled(logits: np.ndarray, changes: np.ndarray) -> bool:
    """Whether every test row's lead is many times what the next step changes any logit."""
    width, n = logits.shape
    largest_change = 0.0
    for change in changes.ravel():
        largest_change = max(largest_change, abs(change))
    for row in range(n):
        best, second = 0.0 if width == 1 else -np.inf, -np.inf
        for label in range(width):
            value = logits[label, row] + changes[label, row]
            best, second = max(best, value), max(second, min(best, value))
        if best - second < 4 * largest_change:
            return False
    return True


@summing_kernel
def _minimize(
    X: np.ndarray,
    test: np.ndarray,
    penalties: np.ndarray,
    data: tuple,
    coefs: np.ndarray,
    inverse: np.ndarray,
    pinned: int,
    only_labels: bool,
    out: np.ndarray,
) -> None:
    """Descend from `coefs`, given an estimate of the inverse Hessian there.

    Leaves the test rows' logits in `out`, or NaN if there is no optimum to be found.
    """
    width, n = data[3].shape
    work, changes = np.empty((2, width, n)), np.empty(out.shape)
    gradient, next_gradient, trial = (
        np.empty(len(coefs)),
        np.empty(len(coefs)),
        np.empty(len(coefs)),
    )
    _gradient(X, penalties, data, coefs, work, gradient)
    # About as many steps as cost what one Hessian does.
    refresh_every, last_decrement = 3 + len(coefs) // 6, np.inf
    for step_number in range(1, _MAX_STEPS):
        if step_number % refresh_every == 0:
            if not _invert_hessian(X, penalties, work[0], data[4], inverse):
                break
            if pinned >= 0:
                _pin(inverse, coefs, pinned, width)
        step = -np.dot(inverse, gradient)
        decrement = -np.dot(step, gradient)
        if decrement < (_NEARLY_CONVERGED if only_labels else _CONVERGED):
            _logits(test, coefs, out)
            _logits(test, step, changes)
            is_fast = decrement < 0.2 * last_decrement
            if decrement < _CONVERGED or (is_fast and _are_labels_settled(out, changes)):
                out += changes
                if data[5] or np.abs(work[1]).sum() > 1e-4:
                    return
                break  # Without a penalty, separable classes have no optimum.
        length = _step_length(
            X, penalties, data, coefs, step, decrement, work, trial, next_gradient
        )
        if length == 0:
            break
        _update_inverse(inverse, length * step, next_gradient - gradient)
        coefs[:], gradient[:], last_decrement = trial, next_gradient, decrement
    out[:] = np.nan


@summing_kernel
def _step_length(
    X: np.ndarray,
    penalties: np.ndarray,
    data: tuple,
    coefs: np.ndarray,
    step: np.ndarray,
    decrement: float,
    work: np.ndarray,
    trial: np.ndarray,
    gradient: np.ndarray,
) -> float:
    """Shorten the step until it hardly overshoots; leaves its end in `trial` and `gradient`."""
    length = 1.0
    for _ in range(40):
        for i in range(len(trial)):
            trial[i] = coefs[i] + length * step[i]
        _gradient(X, penalties, data, trial, work, gradient)
        slope = np.dot(gradient, step)
        if slope <= 0.3 * decrement:
            return length
        length *= min(max(decrement / (decrement + slope), 0.1), 0.7)
    return 0.0


@summing_kernel
def _update_inverse(inverse: np.ndarray, step: np.ndarray, change: np.ndarray) -> None:
    """The BFGS update, for a `step` that made `change` to the gradient."""
    curvature = np.dot(step, change)
    if curvature > 0:
        image = np.dot(inverse, change)
        partner = (1 + np.dot(change, image) / curvature) / 2 * step - image
        _add_outer(inverse, 1 / curvature, step, partner)
        _add_outer(inverse, 1 / curvature, partner, step)


@kernel
def _gather(data: tuple, columns: np.ndarray) -> tuple:
    return data[0][columns], data[1][columns], data[2][columns]


@kernel
def fit_subset(data: tuple, columns: np.ndarray, only_labels: bool, wants_inverse: bool) -> tuple:
    """Fit from zero. Gives the coefficients, the inverse Hessian and the test logits."""
    X, test, penalties = _gather(data, columns)
    width, n = data[3].shape
    size = len(columns) * width
    coefs, inverse, out = np.zeros(size), np.zeros((size, size)), np.empty((width, test.shape[1]))
    work = np.full((2, width, n), 1 / max(width, 2))
    _invert_hessian(X, penalties, work[0], data[4], inverse)
    _minimize(X, test, penalties, data, coefs, inverse, -1, only_labels, out)
    if wants_inverse:
        _gradient(X, penalties, data, coefs, work, np.empty(size))
        if not _invert_hessian(X, penalties, work[0], data[4], inverse):
            out[:] = np.nan
    return coefs, inverse, out


@summing_kernel
def fit_additions(
    data: tuple,
    base: np.ndarray,
    coefs: np.ndarray,
    inverse: np.ndarray,
    only_labels: bool,
    new: np.ndarray,
) -> np.ndarray:
    (width, n), last, known = data[3].shape, len(base), len(coefs)
    X, test, penalties = _gather(data, np.append(base, 0))
    work, size = np.empty((2, width, n)), known + width
    _gradient(X[:last], penalties, data, coefs, work, np.empty(known))
    pairs, hessian = _curvatures(work[0], data[4]), np.zeros((size, size))
    out = np.empty((len(new), width, test.shape[1]))
    for candidate, column in enumerate(new):
        X[last], test[last], penalties[last] = data[0][column], data[1][column], data[2][column]
        _hessian_rows(X, penalties[last], pairs, last, width, hessian)
        start, bordered = np.zeros(size), np.zeros((size, size))
        start[:known], bordered[:known, :known] = coefs, inverse
        for i in range(known, size):
            along = np.dot(bordered, hessian[i])
            pivot = max(hessian[i, i] - np.dot(along, hessian[i]), 1e-12)
            along[i] = -1.0
            _add_outer(bordered, 1 / pivot, along, along)
        _minimize(X, test, penalties, data, start, bordered, -1, only_labels, out[candidate])
    return out


@kernel
def fit_removals(
    data: tuple,
    base: np.ndarray,
    coefs: np.ndarray,
    inverse: np.ndarray,
    only_labels: bool,
    old: np.ndarray,
) -> np.ndarray:
    """`old` holds positions in `base`."""
    X, test, penalties = _gather(data, base)
    out = np.empty((len(old), len(data[3]), test.shape[1]))
    for candidate, column in enumerate(old):
        start, downdated = coefs.copy(), inverse.copy()
        _pin(downdated, start, column, len(data[3]))
        _minimize(X, test, penalties, data, start, downdated, column, only_labels, out[candidate])
    return out
