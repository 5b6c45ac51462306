"""The sizes at which a path of subsets is scored."""

import numpy as np


def size_grid(low: int, high: int, n_dense: int, ratio: float) -> np.ndarray:
    """From `low` to `high`: the first `n_dense` sizes, and then ones that grow by `ratio`."""
    sizes = list(range(low, min(low + n_dense, high + 1)))
    while sizes and sizes[-1] < high:
        sizes.append(min(max(round(sizes[-1] * ratio), sizes[-1] + 1), high))
    return np.array(sizes, dtype=int)
