"""Whether a column tells more about the target than chance would."""

from functools import cache

import numpy as np
from scipy import stats
from scipy.special import xlogy

from skunsup._numerics.levels import Levels

_FALSE_DISCOVERY_RATE = 0.05


def are_significant(levels: Levels, y: np.ndarray, nats: np.ndarray) -> np.ndarray:
    """By G-tests, with Benjamini and Hochberg's control of false discoveries."""
    n, class_counts = len(y), np.unique(y, return_counts=True)[1]
    columns, counts = levels.level_counts()
    freedom = np.maximum((np.bincount(columns) - 1) * (len(class_counts) - 1), 1)
    # Cells of a few rows inflate the statistic, so it is scaled to its mean under chance.
    sizes, size_of_level = np.unique(counts, return_inverse=True)
    class_sizes, n_alike = np.unique(class_counts, return_counts=True)
    by_size = _mean_deviance(np.outer(sizes, class_sizes) / n) @ n_alike - _mean_deviance(sizes)
    chance = np.bincount(columns, by_size[size_of_level]) - _mean_deviance(class_counts).sum() + 1
    p_values = stats.chi2.sf(2 * n * nats / np.maximum(chance / freedom, 1), freedom)
    return stats.false_discovery_control(p_values) <= _FALSE_DISCOVERY_RATE


def _mean_deviance(means: np.ndarray) -> np.ndarray:
    """What a Poisson count of each mean adds to the G statistic on average; 1 if it is large."""
    return np.interp(np.log(means), *_deviance_table())


@cache
def _deviance_table() -> tuple[np.ndarray, np.ndarray]:
    means, counts = np.geomspace(1e-6, 200, 100), np.arange(400)[:, None]
    deviances = 2 * stats.poisson.pmf(counts, means) * xlogy(counts, counts / means)
    return np.log(means), deviances.sum(axis=0)
