"""Loops over rows for Gaussian components. Each is centred on its own mean, so nothing cancels.

A component's `factor` F gives its precision as ``F @ F.T``; a diagonal one is a vector.
"""

import numpy as np

from skunsup._core.execution.jit import kernel, summing_kernel
from skunsup._core.execution.polling import must_stop

_BLOCK = 256
_LOG_2PI = float(np.log(2 * np.pi))
# A row with a smaller responsibility is left out of a component's moments.
_NEGLIGIBLE = 1e-100
# With few columns and diagonal covariances, a poll for each row would show.
_ROWS_PER_POLL = 32


@kernel
def _complete(
    deviation: np.ndarray, precision: np.ndarray, weight: float, scatter: np.ndarray
) -> float:
    """Replace NaN by its conditional mean, and add `weight` times its covariance to `scatter`.

    Gives what integrating over the missing values adds to the log-density of the filled row.
    """
    missing, m = np.empty(len(deviation), np.int64), 0
    for column in range(len(deviation)):
        if np.isnan(deviation[column]):
            missing[m], deviation[column], m = column, 0.0, m + 1
    block, pull, gain = np.empty((m, m)), np.zeros(m), 0.5 * m * _LOG_2PI
    for i in range(m):
        for column in range(len(deviation)):
            pull[i] -= precision[missing[i], column] * deviation[column]
        for j in range(m):
            block[i, j] = precision[missing[i], missing[j]]
    for pivot in range(m):  # Gauss-Jordan inversion in place.
        if must_stop(m * m + len(deviation)):
            return gain
        size = max(block[pivot, pivot], 1e-15 * precision[missing[pivot], missing[pivot]])
        gain, block[pivot, pivot] = gain - 0.5 * np.log(size), 1.0
        for j in range(m):
            block[pivot, j] /= size
        for i in range(m):
            if i != pivot:
                multiple, block[i, pivot] = block[i, pivot], 0.0
                for j in range(m):
                    block[i, j] -= multiple * block[pivot, j]
    for i in range(m):
        for j in range(m):
            deviation[missing[i]] += block[i, j] * pull[j]
            if weight:
                scatter[missing[i], missing[j]] += weight * block[i, j]
    return gain


@summing_kernel
def full_log_densities(
    X: np.ndarray, means: np.ndarray, factors: np.ndarray, precisions: np.ndarray
) -> np.ndarray:
    """The factors are triangular."""
    (n, width), k = X.shape, len(means)
    out, peaks = np.zeros((k, n)), np.zeros(k)
    for label in range(k):
        for column in range(width):
            peaks[label] += np.log(factors[label, column, column]) - 0.5 * _LOG_2PI
    block, deviations = np.zeros((width, _BLOCK)), np.empty((width, _BLOCK))
    white, row, gaps = np.empty((width, _BLOCK)), np.empty(width), np.empty(_BLOCK + 1, np.int64)
    for start in range(0, n, _BLOCK):
        size, n_gaps = min(_BLOCK, n - start), 0
        for at in range(size):
            total = 0.0
            for column in range(width):
                block[column, at] = X[start + at, column]
                total += X[start + at, column]
            gaps[n_gaps] = at
            n_gaps += np.isnan(total)
        for label in range(k):
            if must_stop(_BLOCK * width * width):
                return out
            own = out[label, start : start + size]
            for column in range(width):
                mean = means[label, column]
                for at in range(block.shape[1]):
                    deviations[column, at] = block[column, at] - mean
            for at in gaps[:n_gaps]:
                for column in range(width):
                    row[column] = deviations[column, at]
                own[at] = _complete(row, precisions[label], 0.0, white)
                if must_stop(width):
                    return out
                for column in range(width):
                    deviations[column, at] = row[column]
            np.dot(factors[label].T, deviations, white)
            for column in range(width):
                peak = peaks[label] if column == 0 else 0.0
                for at in range(len(own)):
                    own[at] += peak - 0.5 * white[column, at] ** 2
    return out


@summing_kernel
def full_moments(
    X: np.ndarray, shares: np.ndarray, means: np.ndarray, precisions: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The weighted sums of deviations and of their outer products."""
    (n, width), k = X.shape, len(means)
    sums, scatters = np.zeros((k, width)), np.zeros((k, width, width))
    plain, weighted = np.empty((_BLOCK, width)), np.empty((_BLOCK, width))
    product = np.empty((width, width))
    for label in range(k):
        size = 0
        for row in range(n):
            share = shares[label, row]
            if share > _NEGLIGIBLE:
                total = 0.0
                for column in range(width):
                    plain[size, column] = X[row, column] - means[label, column]
                    total += X[row, column]
                if np.isnan(total):
                    _complete(plain[size], precisions[label], share, scatters[label])
                    if must_stop(width):
                        return sums, scatters
                for column in range(width):
                    weighted[size, column] = share * plain[size, column]
                    sums[label, column] += share * plain[size, column]
                size += 1
            if size == _BLOCK or (size and row == n - 1):
                if must_stop(size * width * width):
                    return sums, scatters
                np.dot(weighted[:size].T, plain[:size], product)
                size = 0
                for i in range(width):
                    for j in range(width):
                        scatters[label, i, j] += product[i, j]
    return sums, scatters


@summing_kernel
def diagonal_log_densities(X: np.ndarray, means: np.ndarray, factors: np.ndarray) -> np.ndarray:
    out, peaks = np.empty((len(means), len(X))), np.log(factors) - 0.5 * _LOG_2PI
    for row in range(len(X)):
        if row % _ROWS_PER_POLL == 0 and must_stop(_ROWS_PER_POLL * means.size):
            break
        for label in range(len(means)):
            total = 0.0
            for column in range(X.shape[1]):
                white = (X[row, column] - means[label, column]) * factors[label, column]
                total += peaks[label, column] - 0.5 * white * white if white == white else 0.0
            out[label, row] = total
    return out


@summing_kernel
def diagonal_moments(X: np.ndarray, shares: np.ndarray, means: np.ndarray) -> tuple:
    """Over the known values: the sums of weights, of deviations and of their squares."""
    totals, sums, squares = np.zeros(means.shape), np.zeros(means.shape), np.zeros(means.shape)
    for row in range(len(X)):
        if row % _ROWS_PER_POLL == 0 and must_stop(_ROWS_PER_POLL * means.size):
            break
        for label in range(len(means)):
            share = shares[label, row]
            for column in range(X.shape[1] if share > _NEGLIGIBLE else 0):
                deviation = X[row, column] - means[label, column]
                is_known = deviation == deviation
                deviation = deviation if is_known else 0.0
                totals[label, column] += share if is_known else 0.0
                sums[label, column] += share * deviation
                squares[label, column] += share * deviation * deviation
    return totals, sums, squares
