"""Labels that rounding decides, found by rounding as the estimator does.

On discrete columns, classes often have the same statistics on paper. A refit would settle that too,
but spends over nine tenths of its time on checking its input. These functions take the estimator's
own steps in its own order, on unweighted rows. Each gives labels by subset and test row.
"""

from typing import Literal

import numpy as np
from scipy import linalg

from skunsup._core.aliases import Estimator
from skunsup.feature_selection._task.blocks import Blocks
from skunsup.feature_selection.scoring._family import Rows
from skunsup.feature_selection.scoring._models import parameters


def of_ridge(model: Estimator, rows: Rows, subsets: Blocks) -> np.ndarray:
    """For the solver "cholesky", with an intercept."""
    targets = np.where(parameters.class_indicators(rows), 1.0, -1.0)
    target_means = targets.mean(axis=0)
    targets -= target_means
    labels = np.empty((len(subsets), len(rows.test)))
    for at, columns in enumerate(map(np.sort, subsets)):
        train = rows.train.take(columns, axis=1)
        means = train.mean(axis=0)
        train -= means
        gram = train.T @ train
        gram.flat[:: len(gram) + 1] += model.alpha
        coefs = linalg.solve(gram, train.T @ targets, assume_a="pos", check_finite=False).T
        decisions = rows.test.take(columns, axis=1) @ coefs.T
        decisions += target_means - means @ coefs.T
        labels[at] = decisions.argmax(axis=1) if len(coefs) > 1 else decisions[:, 0] > 0
    return labels


def of_gaussian_bayes(model: Estimator, rows: Rows, subsets: Blocks) -> np.ndarray:
    counts = np.bincount(rows.y)
    log_priors = np.log(parameters.checked_priors(model.priors, counts))[:, None]
    needed, places = np.unique(subsets.columns, return_inverse=True)
    table = rows.train.take(needed, axis=1)
    # NumPy sums a lone column pairwise, and several columns row after row.
    by_width = {
        is_lone: _moments(table, rows.y, "F" if is_lone else "C")
        for is_lone in set((subsets.widths == 1).tolist())
    }
    labels = np.empty((len(subsets), len(rows.test)))
    for at, own in enumerate(map(np.sort, Blocks(places, subsets.bounds))):
        means, variances, overall = (part.take(own, axis=-1) for part in by_width[len(own) == 1])
        variances += model.var_smoothing * overall.max()
        squares = (rows.test.take(needed[own], axis=1) - means[:, None]) ** 2 / variances[:, None]
        peaks = -0.5 * np.log(2.0 * np.pi * variances).sum(axis=1, keepdims=True)
        labels[at] = (log_priors + (peaks - 0.5 * squares.sum(axis=2))).argmax(axis=0)
    return labels


def _moments(
    table: np.ndarray, codes: np.ndarray, order: Literal["C", "F"]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The means and the variances by class and column, and each column's overall variance."""
    by_class = [np.asarray(table[codes == code], order=order) for code in range(codes.max() + 1)]
    means = np.array([members.mean(axis=0) for members in by_class])
    variances = np.array([members.var(axis=0) for members in by_class])
    return means, variances, np.asarray(table, order=order).var(axis=0)
