"""Discrete variables as integer codes."""

import numpy as np

from skunsup._core.execution.stopping import end_piece


def joint_codes(codes: np.ndarray, *others: np.ndarray) -> np.ndarray:
    """Give each row one code for its combination of the codes of several variables.

    Only the combinations that occur are numbered, so no table of all of them is built.
    """
    for other in others:
        end_piece()
        if other.any():
            # Before NumPy 2, the default integer on Windows has 32 bits.
            pairs = codes.astype(np.int64, copy=False) * (int(other.max()) + 1) + other
            _, codes = np.unique(pairs, return_inverse=True)
    return codes


def entropy_of_codes(codes: np.ndarray, weights: np.ndarray | None = None) -> float:
    """The entropy of the observed frequencies, in nats."""
    end_piece()
    totals = np.bincount(codes, weights)
    shares = totals[totals > 0] / totals.sum()
    # A minus sign would give a constant the entropy -0.0.
    return float(abs(shares @ np.log(shares)))
