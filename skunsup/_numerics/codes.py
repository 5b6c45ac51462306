"""Discrete variables as integer codes."""

import numpy as np


def joint_codes(codes: np.ndarray, *others: np.ndarray) -> np.ndarray:
    """Numbers only the combinations that occur, so no table of all of them is built."""
    for other in others:
        if other.any():
            codes = np.unique(codes * (other.max() + 1) + other, return_inverse=True)[1]
    return codes


def entropy_of_codes(codes: np.ndarray, weights: np.ndarray | None = None) -> float:
    """The entropy of the observed frequencies, in nats."""
    totals = np.bincount(codes, weights)
    shares = totals[totals > 0] / totals.sum()
    return float(abs(shares @ np.log(shares)))
