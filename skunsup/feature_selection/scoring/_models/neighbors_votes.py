"""From the keys of a row's neighbours, as `neighbors_kernels` finds them, to predictions."""

import numpy as np

from skunsup._core.execution.jit import kernel


@kernel
def _weight(key: int, closest: int, index_mask: int, is_squared: bool) -> float:
    """The inverse distance; but if some neighbours coincide with the query, only they count."""
    if closest <= index_mask:
        return 1.0 if key <= index_mask else 0.0
    distance = np.int64(key & ~index_mask).view(np.float64)
    return 1 / (np.sqrt(distance) if is_squared else distance)


@kernel
def vote(
    keys: np.ndarray,
    index_mask: int,
    by_distance: bool,
    is_squared: bool,
    y: np.ndarray,
    n_classes: int,
    wants_labels: bool,
) -> np.ndarray:
    """The class with the most weight, the lowest of equals; or the classes' shares of it."""
    n_subsets, n_test, n_neighbors = keys.shape
    width = 1 if wants_labels or n_classes == 2 else n_classes
    out = np.empty((n_subsets, width, n_test))
    votes = np.zeros(n_classes)
    for subset in range(n_subsets):
        for query in range(n_test):
            closest = keys[subset, query, 0]
            total = 0.0
            most = -1.0
            winner = 0
            for rank in range(n_neighbors):
                key = keys[subset, query, rank]
                weight = _weight(key, closest, index_mask, is_squared) if by_distance else 1.0
                label = y[key & index_mask]
                votes[label] += weight
                total += weight
                wins = (votes[label] > most) | ((votes[label] == most) & (label < winner))
                most = max(most, votes[label])
                winner = label if wins else winner
            for column in range(width):
                share = votes[n_classes - width + column] / total
                out[subset, column, query] = winner if wants_labels else share
            for rank in range(n_neighbors):
                votes[y[keys[subset, query, rank] & index_mask]] = 0.0
    return out


@kernel
def average(
    keys: np.ndarray, index_mask: int, by_distance: bool, is_squared: bool, y: np.ndarray
) -> np.ndarray:
    n_subsets, n_test, n_neighbors = keys.shape
    out = np.empty((n_subsets, y.shape[1], n_test))
    for subset in range(n_subsets):
        for target in range(y.shape[1]):
            for query in range(n_test):
                closest = keys[subset, query, 0]
                weighted = 0.0
                total = 0.0
                for rank in range(n_neighbors):
                    key = keys[subset, query, rank]
                    weight = _weight(key, closest, index_mask, is_squared) if by_distance else 1.0
                    weighted += weight * y[key & index_mask, target]
                    total += weight
                out[subset, target, query] = weighted / total
    return out
