"""The weights of rows."""

import numpy as np
from numpy.typing import ArrayLike

from skunsup._core.input.magnitudes import refuse_extreme
from skunsup._core.input.validation import check_array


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
