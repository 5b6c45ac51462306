"""Which relevant columns tell something that all the other relevant columns do not."""

import itertools
from collections.abc import Callable, Iterator

import numpy as np
from scipy import sparse, stats

from skunsup._core.execution.stopping import end_piece
from skunsup._core.input.columns import factorize
from skunsup._core.input.magnitudes import safe_exponents
from skunsup._core.input.numeric import sample_of
from skunsup._numerics.codes import entropy_of_codes, joint_codes
from skunsup.feature_selection._relevance.forest import Data, RandomTrees

_N_PERMUTATIONS, _N_TREES, _MAX_ROWS = 100, 80, 5_000


def has_full_cells(codes: np.ndarray) -> bool:
    """Whether rows that agree in all but one of these columns are common enough to compare."""
    return all(len(np.unique(cells)) <= codes.shape[1] / 2 for cells in _other_cells(codes))


def _other_cells(codes: np.ndarray) -> Iterator[np.ndarray]:
    """For each column, one code for all those before it and after it."""
    before = np.zeros_like(codes[0])
    afters = list(itertools.accumulate(codes[:0:-1], joint_codes, initial=before))
    for own in codes:
        yield joint_codes(before, afters.pop())
        before = joint_codes(before, own)


def p_values_by_counting(
    codes: np.ndarray, y: np.ndarray, weights: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Test each column given all the others."""
    pairs = zip(codes, _other_cells(codes), strict=True)
    return np.array([p_value_by_counting(own, others, y, weights, rng) for own, others in pairs])


def p_value_by_counting(
    own: np.ndarray,
    others: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    rng: np.random.Generator,
) -> float:
    """Test the information of `own` about y given `others`, by shuffling y in their cells."""
    rows = np.argsort(others)
    others, cells, labels = others[rows], joint_codes(others, own)[rows], y[rows]
    shuffles = (np.argsort(others + rng.random(len(y))) for _ in range(_N_PERMUTATIONS))
    orders = itertools.chain([np.arange(len(y))], shuffles)
    # A weight goes with its label, on which it may depend.
    weights = weights[rows]
    left = np.array(
        [
            entropy_of_codes(joint_codes(cells, labels[at]), weights[at])
            - entropy_of_codes(cells, weights[at])
            for at in orders
        ]
    )
    ceiling = entropy_of_codes(joint_codes(others, labels), weights) - entropy_of_codes(
        others, weights
    )
    observed, *chance = ceiling - left
    mean, variance = np.mean(chance), np.var(chance)
    if variance <= 1e-20:
        return float(observed <= mean + 1e-9)
    # A gamma distribution reaches further into the tail than the shuffles do.
    return stats.gamma.sf(observed, mean**2 / variance, scale=variance / mean)


def p_values_by_forest(
    data: Data, units: np.ndarray | None, rng: np.random.Generator, mapper: Callable
) -> np.ndarray:
    """Test whether a forest's out-of-bag error rises when each column is withheld.

    The column most like it stands in, so the forest keeps its size, and a copy changes nothing.
    Rows of one of the `units` are in or out of a bag together, and count as one observation.
    """
    rows = rng.permutation(len(data.classes))[:_MAX_ROWS]
    levels = np.ascontiguousarray(data.levels[:, rows])
    data = Data(levels, data.is_label, data.classes[rows], data.values[rows], data.weights[rows])
    units = np.arange(len(rows)) if units is None else factorize(units[rows]).codes
    n_units = int(units.max()) + 1
    if n_units < 2:
        return np.ones(len(levels))
    columns, seed = np.arange(len(levels)), int(rng.integers(2**62))
    with np.errstate(invalid="ignore", divide="ignore"):
        likeness = np.nan_to_num(np.abs(np.corrcoef(levels))) - 2 * np.eye(len(levels))
    pools = [np.where(columns == own, likeness[own].argmax(), columns) for own in columns]
    full, *withheld = mapper(lambda pool: _errors(data, units, pool, seed), [columns, *pools])
    rises = (np.array(withheld) - full) * data.weights
    means = rises.sum(axis=1) / data.weights.sum()
    deviations = [np.bincount(units, own) for own in rises - np.outer(means, data.weights)]
    errors = np.linalg.norm(deviations, axis=1) / data.weights.sum()
    errors *= np.sqrt(n_units / (n_units - 1))
    return stats.t.sf(means / np.maximum(errors, 1e-12), n_units - 1)


def _errors(data: Data, units: np.ndarray, pool: np.ndarray, seed: int) -> np.ndarray:
    """Each row's squared error under the trees that did not see it."""
    n = len(data.classes)
    targets = sparse.csr_array((data.values, (np.arange(n), data.classes))).toarray()
    sums, votes = np.tile(targets.mean(axis=0), (n, 1)), np.ones(n)
    trees = RandomTrees(data, max_depth=20, min_rows=2)
    columns = trees.columns(pool)
    for tree in range(_N_TREES):
        rng = np.random.default_rng([seed, tree])
        in_bag = (rng.random(units.max() + 1) < 0.7)[units]
        sums += trees.grow(columns, 32, in_bag, rng).sums[0].T * ~in_bag[:, None]
        votes += ~in_bag
    return ((sums / votes[:, None] - targets) ** 2).sum(axis=1)


def are_derived(columns: np.ndarray) -> np.ndarray:
    """Which columns the others give exactly, in ways that trees only approximate.

    Those are weighted sums, products of powers, and monotone functions such as thresholds.
    """
    derived, is_positive = _are_linear_mixes(columns), np.nanmin(columns, axis=1) > 0
    if is_positive.sum() > 1:
        derived[is_positive] |= _are_linear_mixes(np.log(columns[is_positive]))
    for source, values in enumerate(columns):
        end_piece()
        order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
        # A few rows rule out nearly every column, which keeps this from being quadratic.
        suspects = np.flatnonzero(_follow(columns[:, sample_of(order, 32)]))
        suspects = suspects[suspects != source]
        own, is_tie = columns[np.ix_(suspects, order)], _are_ties(values[order])
        is_function = _follow(own) & _are_ties(own)[:, is_tie].all(axis=1)
        # Where the source is missing, the other must be missing too.
        rest = columns[np.ix_(suspects, np.flatnonzero(np.isnan(values)))]
        derived[suspects[is_function & np.isnan(rest).all(axis=1)]] = True
    return derived


def _follow(columns: np.ndarray) -> np.ndarray:
    earlier = columns[:, :-1]
    later = columns[:, 1:]
    return np.logical_or((later >= earlier).all(axis=1), (later <= earlier).all(axis=1))


def _are_ties(values: np.ndarray) -> np.ndarray:
    """Compare neighbours, whose difference might overflow."""
    return values[..., 1:] == values[..., :-1]


def _are_linear_mixes(columns: np.ndarray) -> np.ndarray:
    columns = np.ldexp(columns, safe_exponents(np.nanmax(abs(columns), axis=1, keepdims=True)))
    centred = columns - np.nanmean(columns, axis=1, keepdims=True)
    correlations = np.atleast_2d(np.corrcoef(np.nan_to_num(centred)))
    inflation = np.diag(np.linalg.inv(np.nan_to_num(correlations) + 1e-12 * np.eye(len(columns))))
    return (inflation > 1e6) & (columns.shape[1] > 2 * len(columns))
