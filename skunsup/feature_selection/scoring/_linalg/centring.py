"""Subtracting means without leaving rounding errors in a constant column."""

import numpy as np


def centre(X: np.ndarray, weights: np.ndarray | None, *others: np.ndarray) -> np.ndarray:
    """Subtract the mean of `X` from it and from `others` in place, and give that mean.

    Going by way of one of the rows makes a constant column exactly zero.
    """
    origin = X[0 if weights is None else weights.argmax()].copy()
    X -= origin
    shift = np.full(len(X), 1 / len(X)) @ X if weights is None else weights @ X / weights.sum()
    X -= shift
    for other in others:
        other -= origin
        other -= shift
    return origin + shift
