"""Which relevant columns tell something that all the other relevant columns do not."""

from collections.abc import Callable

import numpy as np
from scipy import sparse, stats

from skunsup.feature_selection._relevance.trees import Data, grow
from skunsup.information._variables import entropy_of_codes, joint_codes

_N_PERMUTATIONS, _N_TREES, _MAX_ROWS = 100, 80, 5_000


def has_full_cells(codes: np.ndarray) -> bool:
    """Whether rows that agree in all but one of these columns are common enough to compare."""
    n_cells = (len(np.unique(_other_cells(codes, column))) for column in range(len(codes)))
    return all(n <= codes.shape[1] / 2 for n in n_cells)


def _other_cells(codes: np.ndarray, column: int) -> np.ndarray:
    return joint_codes(np.zeros_like(codes[0]), *np.delete(codes, column, axis=0))


def p_values_by_counting(codes: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Test each column given all the others."""
    pairs = ((own, _other_cells(codes, column)) for column, own in enumerate(codes))
    return np.array([p_value_by_counting(own, others, y, rng) for own, others in pairs])


def p_value_by_counting(
    own: np.ndarray, others: np.ndarray, y: np.ndarray, rng: np.random.Generator
) -> float:
    """Test the information of `own` about y given `others`, by shuffling y in their cells."""
    rows = np.argsort(others)
    others, cells, labels = others[rows], joint_codes(others, own)[rows], y[rows]
    shuffles = (np.argsort(others + rng.random(len(y))) for _ in range(_N_PERMUTATIONS))
    orders = [np.arange(len(y)), *shuffles]
    left = np.array([entropy_of_codes(joint_codes(cells, labels[at])) for at in orders])
    ceiling = entropy_of_codes(joint_codes(others, labels)) + entropy_of_codes(cells)
    observed, *chance = ceiling - entropy_of_codes(others) - left
    mean, variance = np.mean(chance), np.var(chance)
    if variance <= 1e-20:
        return float(observed <= mean + 1e-9)
    # A gamma distribution reaches further into the tail than the shuffles do.
    return stats.gamma.sf(observed, mean**2 / variance, scale=variance / mean)


def p_values_by_forest(data: Data, rng: np.random.Generator, mapper: Callable) -> np.ndarray:
    """Test whether a forest's out-of-bag error rises when each column is withheld.

    The column most like it stands in, so the forest keeps its size, and a copy changes nothing.
    """
    rows = rng.permutation(len(data.slots))[:_MAX_ROWS]
    levels = np.ascontiguousarray(data.levels[:, rows])
    data = Data(levels, data.is_label, data.slots[rows], data.values[rows])
    columns, seed = np.arange(len(levels)), int(rng.integers(2**62))
    with np.errstate(invalid="ignore", divide="ignore"):
        likeness = np.nan_to_num(np.abs(np.corrcoef(levels))) - 2 * np.eye(len(levels))
    pools = [np.where(columns == own, likeness[own].argmax(), columns) for own in columns]
    full, *withheld = mapper(lambda pool: _errors(data, pool, seed), [columns, *pools])
    rises = np.array(withheld) - full
    errors = rises.std(axis=1) / np.sqrt(len(rows))
    return stats.norm.sf(rises.mean(axis=1) / np.maximum(errors, 1e-12))


def _errors(data: Data, pool: np.ndarray, seed: int) -> np.ndarray:
    """Each row's squared error under the trees that did not see it."""
    n = len(data.slots)
    targets = sparse.csr_array((data.values, (np.arange(n), data.slots))).toarray()
    sums, votes = np.tile(targets.mean(axis=0), (n, 1)), np.ones(n)
    for tree in range(_N_TREES):
        rng = np.random.default_rng([seed, tree])
        in_bag = rng.random(n) < 0.7
        leaves = np.unique(grow(data, pool, 32, in_bag, 20, 2, rng), return_inverse=True)[1]
        totals = np.zeros((leaves.max() + 1, targets.shape[1]))
        np.add.at(totals, (leaves, data.slots), data.values * in_bag)
        means = totals / np.bincount(leaves, in_bag).clip(1)[:, None]
        sums += means[leaves] * ~in_bag[:, None]
        votes += ~in_bag
    return ((sums / votes[:, None] - targets) ** 2).sum(axis=1)


def are_linear_mixes(columns: np.ndarray) -> np.ndarray:
    """Which columns the others give exactly as a weighted sum, which trees cannot see."""
    centred = columns - np.nanmean(columns, axis=1, keepdims=True)
    correlations = np.atleast_2d(np.corrcoef(np.nan_to_num(centred)))
    inflation = np.diag(np.linalg.inv(np.nan_to_num(correlations) + 1e-12 * np.eye(len(columns))))
    return (inflation > 1e6) & (columns.shape[1] > 2 * len(columns))
