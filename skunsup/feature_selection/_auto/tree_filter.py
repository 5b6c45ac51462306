"""The filter: what a column gains in extremely randomized trees (Geurts, Ernst and Wehenkel 2006).

It needs no fit of the user's model. Unlike a test of one column at a time, it sees columns that
matter only together, and it reads labels and gaps as they are.
"""

import math

import numpy as np

from skunsup._numerics.trees import Columns, Orders, Pools, Rules, Target, grow
from skunsup.feature_selection._auto.sample import Sample

# With more trees the benchmark's scores did not rise. A wide table gets so many that each column
# is still offered at several roots.
_MIN_TREES = 100
_ROOTS_PER_COLUMN = 4
# The gains of smaller nodes are mostly chance, and most of the time.
_RULES = Rules(max_depth=12, min_node_rows=10, min_leaf_rows=3, is_random=True)


def tree_gains(sample: Sample, seed: int) -> np.ndarray:
    """For each column of the sample, the impurity that its splits remove."""
    n_columns = len(sample.columns)
    values = _as_ranks(sample)
    n_drawn = math.isqrt(n_columns - 1) + 1
    n_trees = max(_ROOTS_PER_COLUMN * n_columns // n_drawn, _MIN_TREES)
    positions = np.arange(n_columns)
    grown = grow(
        Columns(values, values, positions, sample.is_label),
        Orders.none(),
        Target.of_numbers(sample.targets),
        _RULES,
        Pools(positions, np.array([0, n_columns]), np.array([n_drawn])),
        np.tile(sample.weights, (n_trees, 1)),
        np.random.default_rng(seed).integers(2**63, size=n_trees, dtype=np.uint64),
        sample.targets,
    )
    return grown.gains


def _as_ranks(sample: Sample) -> np.ndarray:
    """A random cut falls anywhere in a column's range, most of which an outlier leaves empty."""
    is_gap = np.isnan(sample.values)
    ranks = _mean_ranks(np.where(is_gap, np.inf, sample.values))
    ranks[sample.is_label] = sample.values[sample.is_label]
    ranks[is_gap] = np.nan
    return ranks


def _mean_ranks(values: np.ndarray) -> np.ndarray:
    """Along each row. SciPy's use a stable sort, which is three times slower without ties."""
    order = values.argsort(axis=1)
    ordered = np.take_along_axis(values, order, axis=1)
    starts_run = np.ones(values.shape, dtype=bool)
    starts_run[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    starts = np.flatnonzero(starts_run)
    lengths = np.diff(starts, append=values.size)
    means = (starts % values.shape[1] + (lengths + 1) / 2).astype(np.float32)
    ranks = np.empty(values.shape, dtype=np.float32)
    np.put_along_axis(ranks, order, means.repeat(lengths).reshape(values.shape), axis=1)
    return ranks
