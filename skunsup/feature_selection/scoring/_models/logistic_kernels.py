"""Newton's method for many logistic regressions, with BFGS updates between exact Hessians.

A model has one logit for two classes, and else one for each. Its coefficients have the
shape (n_columns, n_logits). `data` is the tuple (train, test, penalties, targets, weights,
is_penalized), with the rows of the data along the last axis of each array.
"""

import numpy as np

from skunsup._core.execution.jit import inner_kernel, kernel, summing_kernel
from skunsup._numerics.elementary import negative_exp
from skunsup.feature_selection.scoring._linalg.cholesky import extend_inverse_factor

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


@inner_kernel
def _logits(X: np.ndarray, coefs: np.ndarray, out: np.ndarray) -> None:
    if len(out) == 1:
        np.dot(coefs.reshape(len(X)), X, out[0])
    else:
        np.dot(coefs.reshape(len(X), len(out)).T, X, out)


@summing_kernel
def fill_gradient(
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
def curvatures(probabilities: np.ndarray, weights: np.ndarray) -> np.ndarray:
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


@inner_kernel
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
        sums, pair = np.empty((len(pairs), len(products))), 0
        np.dot(pairs, products.T, sums)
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
def invert_hessian(
    X: np.ndarray,
    penalties: np.ndarray,
    probabilities: np.ndarray,
    weights: np.ndarray,
    out: np.ndarray,
) -> bool:
    pairs, factor = curvatures(probabilities, weights), np.zeros(out.shape)
    for column in range(len(X)):
        _hessian_rows(X, penalties[column], pairs, column, len(probabilities), out)
    is_definite = extend_inverse_factor(out, factor, 0, len(out)) < np.inf
    np.dot(factor.T, factor, out)
    return is_definite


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


@inner_kernel
def _absolute_sum(matrix: np.ndarray) -> float:
    total = 0.0
    for value in matrix.flat:
        total += abs(value)
    return total


@inner_kernel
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


@inner_kernel
def _settle(logits: np.ndarray, changes: np.ndarray) -> bool:
    """Add the changes; tell whether every row's lead is many times the largest of them."""
    width, n = logits.shape
    largest_change = 0.0
    for label in range(width):
        for row in range(n):
            logits[label, row] += changes[label, row]
            largest_change = max(largest_change, abs(changes[label, row]))
    for row in range(n):
        best, second = 0.0 if width == 1 else -np.inf, -np.inf
        for label in range(width):
            value = logits[label, row]
            best, second = max(best, value), max(second, min(best, value))
        if best - second < 4 * largest_change:
            return False
    return True


@summing_kernel
def minimize(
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
    """Descend from `coefs`, given an estimate of the inverse Hessian there, or zeros for none.

    Leaves the test rows' logits in `out`, or NaN if there is no optimum to be found.
    """
    (width, n), size = data[3].shape, len(coefs)
    work, changes, vectors = np.empty((2, width, n)), np.empty(out.shape), np.empty((5, size))
    gradient, next_gradient, trial = vectors[0], vectors[1], vectors[2]
    step, spare = vectors[3], vectors[4]
    fill_gradient(X, penalties, data, coefs, work, gradient)
    # About as many steps as cost what one Hessian does.
    refresh_every, last_decrement = 3 + size // 6, np.inf
    for step_number in range(1, _MAX_STEPS):
        if step_number % refresh_every == 0 or (step_number == 1 and inverse[0, 0] == 0):
            if not invert_hessian(X, penalties, work[0], data[4], inverse):
                break
            if pinned >= 0:
                _pin(inverse, coefs, pinned, width)
        decrement = -_apply(inverse, -1.0, gradient, step)
        if decrement < (_NEARLY_CONVERGED if only_labels else _CONVERGED):
            _logits(test, coefs, out)
            _logits(test, step, changes)
            is_settled = _settle(out, changes) and decrement < 0.2 * last_decrement
            if decrement < _CONVERGED or is_settled:
                # Without a penalty, separable classes have no optimum.
                if data[5] or _absolute_sum(work[1]) > 1e-4:
                    return
                break
        # Shorten the step until it hardly overshoots.
        length = 1.0
        for _ in range(40):
            for i in range(size):
                trial[i] = coefs[i] + length * step[i]
            fill_gradient(X, penalties, data, trial, work, next_gradient)
            slope = 0.0
            for i in range(size):
                slope += next_gradient[i] * step[i]
            if slope <= 0.3 * decrement:
                break
            length *= min(max(decrement / (decrement + slope), 0.1), 0.7)
        else:
            break
        for i in range(size):
            step[i], trial[i], coefs[i] = length * step[i], next_gradient[i] - gradient[i], trial[i]
            gradient[i] = next_gradient[i]
        _update_inverse(inverse, step, trial, length * (slope + decrement), spare)
        last_decrement = decrement
    out.fill(np.nan)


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


@summing_kernel
def fit_flips(
    X: np.ndarray,
    test: np.ndarray,
    penalties: np.ndarray,
    data: tuple,
    coefs: np.ndarray,
    inverse: np.ndarray,
    pairs: np.ndarray,
    only_labels: bool,
    flips: np.ndarray,
) -> np.ndarray:
    """Start each fit from the base's `coefs`, `inverse` Hessian and curvature `pairs`.

    If X has a spare last row, `flips` are the columns to put there. Else they are rows to remove.
    """
    width, last, known = len(data[3]), len(X) - 1, len(coefs)
    size = len(X) * width
    start, along = np.empty(size), np.empty(size)
    own, hessian = np.empty((size, size)), np.zeros((size, size))
    out = np.empty((len(flips), width, test.shape[1]))
    for candidate in range(len(flips)):
        column = flips[candidate]
        for i in range(size):
            start[i] = coefs[i] if i < known else 0.0
            for j in range(size):
                own[i, j] = inverse[i, j] if i < known and j < known else 0.0
        if size == known:
            _pin(own, start, column, width)
        else:
            for row in range(X.shape[1]):
                X[last, row] = data[0][column, row]
            for row in range(test.shape[1]):
                test[last, row] = data[1][column, row]
            penalties[last] = data[2][column]
            _hessian_rows(X, penalties[last], pairs, last, width, hessian)
            for i in range(known, size):
                pivot = max(hessian[i, i] - _apply(own, 1.0, hessian[i], along), 1e-12)
                along[i] = -1.0
                _add_outer(own, 1 / pivot, along, along)
        pinned = column if size == known else -1
        minimize(X, test, penalties, data, start, own, pinned, only_labels, out[candidate])
    return out
