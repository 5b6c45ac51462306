"""Which columns tell anything about the target, alone or given other columns.

Trees cut the rows into cells, and every column is tested against the target within every cell.
So a column that matters only with another is seen wherever a tree has split on that other. The
same tests on permuted rows give the largest statistic that chance would bring (Westfall and
Young), which bounds the chance of any false discovery.
"""

import itertools
import math
from collections.abc import Callable, Iterator

import numpy as np

from skunsup._core.execution.chunks import slices
from skunsup._core.execution.memory import require_memory
from skunsup._core.execution.stopping import end_piece
from skunsup._numerics.pieces import product
from skunsup.feature_selection._relevance.dependence import Dependence
from skunsup.feature_selection._relevance.forest import Data, RandomTrees

_N_TREES, _MAX_DEPTH, _MAX_SCOUTINGS = 32, 6, 4
_CELLS_PER_BLOCK = 2**23
# The scores of more would not stay in the processor's cache.
_MAX_SHAPES_AT_ONCE = 2048


def relevant_columns(
    targets: list[Data],
    dependence: Dependence,
    alpha: float,
    rng: np.random.Generator,
    mapper: Callable,
) -> tuple[np.ndarray, np.ndarray]:
    """A p-value for each column that allows for all the others, and which are at most `alpha`.

    `targets` has the same columns with each target.
    """

    def contrasts() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        return itertools.chain.from_iterable(_contrasts(each, promising, rng) for each in targets)

    data = targets[0]
    n = len(data.classes)
    shapes, owners = _shapes(data)
    p_values = np.ones(len(data.levels))
    if len(owners):
        # Columns that look promising get trees of their own, which bring out their partners.
        promising = np.empty(0, dtype=int)
        for _ in range(_MAX_SCOUTINGS):
            peaks = _statistics(contrasts(), shapes, [np.arange(n)], map)[0, 0]
            found = np.union1d(promising, owners[peaks > 2 * np.log(100 * len(owners))])
            promising, n_before = found, len(promising)
            if len(found) == n_before > 0:
                break
        orders = [np.arange(n), *(dependence.donors(rng) for _ in range(math.ceil(2 / alpha) - 1))]
        statistics = _statistics(contrasts(), shapes, orders, mapper)
        np.minimum.at(p_values, owners, _adjusted_p_values(statistics))
    return p_values, p_values <= alpha


def _shapes(data: Data) -> tuple[np.ndarray, np.ndarray]:
    """Standardized functions of the columns, and the column of each.

    Numbers give their rank and its distance from the middle; labels give indicators.
    """
    shapes, owners = [], []
    for column, levels in enumerate(data.levels):
        end_piece()
        counts = np.bincount(levels)
        ranks = (counts.cumsum() - counts / 2) / len(levels)
        n_levels = np.count_nonzero(counts)
        if n_levels > 2 and (data.is_label[column] or n_levels <= 5):
            tables = np.eye(len(counts))[counts > 0]
        else:
            tables = np.array([ranks, (ranks - 0.5) ** 2][: n_levels - 1])
        for table in tables:
            centred = table - counts @ table / len(levels)
            spread = np.sqrt(counts @ centred**2 / len(levels))
            shapes.append((centred / spread).astype("float32"))
            owners.append(column)
    size = len(owners), len(data.classes)
    # It is copied once, to lie row by row.
    require_memory(8 * math.prod(size), "RelevanceSelector", "Filter columns first.")
    values = np.empty(size, "float32")
    for at, (shape, column) in enumerate(zip(shapes, owners, strict=True)):
        values[at] = shape[data.levels[column]]
    return np.ascontiguousarray(values.T), np.array(owners, dtype=int)


def _contrasts(
    data: Data, promising: np.ndarray, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Blocks of cells: the target less its mean in each, at unit length; and each cell's size."""
    n = len(data.classes)
    min_rows, block = max(n // 64, 8), []
    trees = RandomTrees(data, _MAX_DEPTH, min_rows // 4)
    everything = trees.columns(np.arange(len(data.levels)))
    favourites = trees.columns(promising) if len(promising) else everything
    for tree in range(_N_TREES):
        pool = favourites if tree % 2 else everything
        n_candidates = 1 + int(rng.random() * 2 * np.sqrt(len(pool.keys)))
        leaves = trees.grow(pool, n_candidates, np.ones(n, bool), rng).leaves.astype(np.int64)
        # Several classes become one number, in another way for each tree.
        target = data.values * rng.normal(size=data.classes.max() + 1)[data.classes]
        depths = np.frexp(leaves)[1] - 1
        for depth in range(_MAX_DEPTH + 1):
            end_piece()
            nodes = np.where(depths >= depth, leaves >> (depths - depth).clip(0), 0)
            for node in np.flatnonzero(np.bincount(nodes)[1:] >= min_rows) + 1:
                rows = np.flatnonzero(nodes == node)
                own, weights = target[rows], data.weights[rows]
                if np.ptp(own) > 0:
                    deviations = weights * (own - weights @ own / weights.sum())
                    contrast = np.zeros(n, "float32")
                    # What varies less in all than one usual row does is not blown up.
                    contrast[rows] = deviations / max(np.linalg.norm(deviations), own.std())
                    block.append((contrast, len(own)))
        if block and (len(block) * n >= _CELLS_PER_BLOCK or tree == _N_TREES - 1):
            contrasts, sizes = map(np.array, zip(*block, strict=True))
            yield contrasts, sizes.astype("float32") / n
            block = []


def _statistics(
    blocks: Iterator[tuple], shapes: np.ndarray, orders: list[np.ndarray], mapper: Callable
) -> np.ndarray:
    """For each order of the rows of X, and each shape: its greatest and its total squared z-score.

    The greatest finds a strong effect in a few cells, and the total a faint one in many.
    """
    statistics = np.zeros((len(orders), 2, shapes.shape[1]))
    n_shapes_at_once = min(_CELLS_PER_BLOCK // len(shapes) + 1, _MAX_SHAPES_AT_ONCE)
    for contrasts, sizes in blocks:
        masses = contrasts**2

        def test(
            at: int,
            contrasts: np.ndarray = contrasts,
            masses: np.ndarray = masses,
            sizes: np.ndarray = sizes,
        ) -> None:
            greatest, total = statistics[at]
            for part in slices(shapes.shape[1], n_shapes_at_once):
                moved = shapes[orders[at], part]
                # The observed variance tames rare values; the floor of one tames rare classes.
                variances = np.maximum(product(masses, moved**2), 1)
                scores = product(contrasts, moved) ** 2 / variances
                greatest[part] = np.maximum(greatest[part], scores.max(axis=0))
                total[part] += sizes @ scores

        list(mapper(test, range(len(orders))))
    return statistics


def _adjusted_p_values(statistics: np.ndarray) -> np.ndarray:
    chance = statistics[1:].max(axis=2, keepdims=True)
    merged = ((statistics - chance.mean(axis=0)) / (chance.std(axis=0) + 1e-9)).max(axis=1)
    return (1 + (merged[1:].max(axis=1)[:, None] >= merged[0]).sum(axis=0)) / len(merged)
