"""The weights of rows."""

import numpy as np
from numpy.typing import ArrayLike

from skunsup._core.input.magnitudes import refuse_extreme
from skunsup._core.input.validation import check_array

# From here on, adding a row to a count in float64 may leave it as it is.
_MAX_COUNT = 2**53


def checked_weights(sample_weight: ArrayLike | None, n_rows: int) -> np.ndarray:
    """Give a new array with one non-negative float64 for each row; None gives ones."""
    if sample_weight is None or np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, 1.0 if sample_weight is None else sample_weight)
    weights = check_array(
        sample_weight, dtype=float, ensure_2d=False, copy=True, input_name="sample_weight"
    )
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight must have the shape ({n_rows},); got {weights.shape}.")
    if weights.min() < 0:
        raise ValueError("Negative values in sample_weight are not allowed.")
    if not weights.any():
        raise ValueError("Every sample_weight is zero; at least one weight must be positive.")
    refuse_extreme(weights.max(), "sample_weight")
    return weights


def are_counts(weights: np.ndarray) -> bool:
    """Whether the weights are all whole, and so stand for repeated rows."""
    return bool((weights == np.round(weights)).all() and weights.sum() < _MAX_COUNT)


def as_row_counts(weights: np.ndarray) -> np.ndarray:
    """Whole weights as they are. Others only give proportions, and get Kish's effective size.

    That is ``sum(w) ** 2 / sum(w ** 2)``: the number of equal rows whose mean is as precise.
    """
    if are_counts(weights):
        return weights
    shares = weights / weights.max()
    return shares * (shares.sum() / (shares @ shares))
