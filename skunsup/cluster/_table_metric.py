"""A metric that is a function of a whole table, as scikit-learn's hierarchies take it."""

import inspect
from collections.abc import Callable

import numpy as np

from skunsup._core.aliases import Matrix
from skunsup._core.execution.memory import require_memory
from skunsup._core.input.numeric import dense
from skunsup._core.input.precomputed import check_distances, without_negative_rounding
from skunsup._numerics.pieces import pieces

# The function's matrix, and about one temporary copy of it, in float64.
_BYTES_PER_PAIR = 16
# New rows are stacked on the training rows. Half as many at a time waste the least work.
_TRAINING_ROWS_PER_QUERY = 2


def takes_a_table(metric: object) -> bool:
    """Tell a function that needs one argument, the table, from one that needs two rows."""
    if not callable(metric):
        return False
    try:
        parameters = inspect.signature(metric).parameters.values()
    except ValueError:
        # Compiled functions may not tell.
        return False
    needed = [each for each in parameters if each.default is each.empty]
    kinds = [each.kind for each in needed if each.kind is not each.VAR_KEYWORD]
    return len(kinds) == 1 and kinds[0] is not inspect.Parameter.VAR_POSITIONAL


def all_distances(metric: Callable, X: Matrix) -> np.ndarray:
    """Call the function, and check its matrix."""
    way_out = "Give the metric by its name, or as a function of two rows."
    require_memory(_BYTES_PER_PAIR * len(X) ** 2, f"The distances of {len(X):,} rows", way_out)
    distances = np.asarray(dense(metric(X)), dtype=float)
    if distances.shape != (len(X), len(X)) or not np.isfinite(distances).all():
        raise ValueError(
            "A metric of one argument must give the finite distances among its rows, in the shape "
            f"{(len(X), len(X))}; got {distances.shape}."
        )
    distances = without_negative_rounding(distances)
    check_distances(distances, symmetric=True)
    return distances


def nearest_by_table(metric: Callable, queries: Matrix, training: Matrix) -> np.ndarray:
    """The position of each query's nearest training row."""
    n_rows = len(training)
    nearest = np.empty(len(queries), int)
    for rows in pieces(len(queries), 1, max_size=n_rows // _TRAINING_ROWS_PER_QUERY + 1):
        distances = all_distances(metric, np.vstack([training, queries[rows]]))
        nearest[rows] = distances[n_rows:, :n_rows].argmin(axis=1)
    return nearest
