"""Whether a column tells more about the target than chance would."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.special import xlogy

from skunsup._numerics.levels import Levels

_FALSE_DISCOVERY_RATE = 0.05
# The mean deviance is tabulated between these means. It is near 0 below them, and near 1 above.
_LEAST_MEAN = 1e-6
_GREATEST_MEAN = 200
_N_MEANS = 100
# Counts from this on have no weight to speak of, even at the greatest mean.
_N_COUNTS = 400


class _DevianceTable(NamedTuple):
    log_means: np.ndarray
    deviances: np.ndarray


def are_significant(levels: Levels, y: np.ndarray, nats: np.ndarray) -> np.ndarray:
    """Tell which columns depend on the classes y, given their mutual information in `nats`.

    Each column gets a G-test, ``G = 2 * n_rows * nats``, and Benjamini and Hochberg's procedure
    controls the false discoveries among them.
    """
    _, class_counts = np.unique(y, return_counts=True)
    columns, counts = levels.level_counts()
    n_levels = np.bincount(columns)
    degrees_of_freedom = np.maximum((n_levels - 1) * (len(class_counts) - 1), 1)
    # Cells of a few rows inflate G, so it is scaled to the mean of its chi-squared distribution.
    inflation = np.maximum(_expected_g(columns, counts, class_counts) / degrees_of_freedom, 1)
    p_values = stats.chi2.sf(2 * len(y) * nats / inflation, degrees_of_freedom)
    return stats.false_discovery_control(p_values) <= _FALSE_DISCOVERY_RATE


def _expected_g(columns: np.ndarray, counts: np.ndarray, class_counts: np.ndarray) -> np.ndarray:
    """The mean of each column's G if it is independent of the classes.

    It is the mean deviance of the cells of the table of levels by classes, less that of both
    margins, plus one for the total. With large counts that is the degrees of freedom.
    """
    # Levels of one size add the same, and so do classes, so each size is computed once.
    sizes, size_of_level = np.unique(counts, return_inverse=True)
    class_sizes, n_classes_of_size = np.unique(class_counts, return_counts=True)
    cell_means = np.outer(sizes, class_sizes) / class_counts.sum()
    by_size = _mean_deviance(cell_means) @ n_classes_of_size - _mean_deviance(sizes)
    return np.bincount(columns, by_size[size_of_level]) - _mean_deviance(class_counts).sum() + 1


def _mean_deviance(means: np.ndarray) -> np.ndarray:
    """The mean of ``2 n log(n / mean)`` for a Poisson count n, which is what n adds to G."""
    table = _deviance_table()
    return np.interp(np.log(means), table.log_means, table.deviances)


@cache
def _deviance_table() -> _DevianceTable:
    means = np.geomspace(_LEAST_MEAN, _GREATEST_MEAN, _N_MEANS)
    counts = np.arange(_N_COUNTS)[:, None]
    terms = 2 * stats.poisson.pmf(counts, means) * xlogy(counts, counts / means)
    return _DevianceTable(np.log(means), terms.sum(axis=0))
