"""The order in which columns entered or left, read from the best subset of each size."""

import numpy as np


def ranks(supports: np.ndarray, chosen: int, is_fixed: np.ndarray) -> np.ndarray:
    """Number the columns from 1, the chosen ones first. Those that moved together share a rank.

    `supports` holds a mask for each size, the smallest first, and `chosen` is the answer's row.
    A chosen column ranks by the size from which it stays in every subset up to the answer, and
    any other by the first larger subset that holds it. A plain greedy path thus gives its order.
    """
    # For how many sizes in a row a column is in, from the answer down, or out, from the answer up.
    n_sizes_in = np.logical_and.accumulate(supports[chosen::-1], axis=0).sum(axis=0)
    n_sizes_out = np.logical_and.accumulate(~supports[chosen:], axis=0).sum(axis=0)
    entries = np.where(supports[chosen], -n_sizes_in, n_sizes_out)
    entries[is_fixed] = entries.min() - 1
    return np.unique(entries, return_inverse=True)[1] + 1
