"""A tall least-squares problem in as many rows as X and y together have columns."""

import numpy as np

from skunsup._numerics.pieces import triangular_factor


def compressed(X: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """X and y as the triangular factor of both, if that has fewer rows than they have.

    All products of columns stay as they were, and so do any subset's coefficients and errors.
    """
    n_columns = X.shape[1]
    if len(X) <= n_columns + y.shape[1]:
        return X, y
    triangle = triangular_factor(np.hstack([X, y]))
    return triangle[:, :n_columns], triangle[:, n_columns:]
