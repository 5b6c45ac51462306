"""Labels that rounding decides, found by rounding as the estimator does.

On discrete columns, classes often have the same statistics on paper. A refit would settle that too,
but spends over nine tenths of its time on checking its input. These functions take the estimator's
own steps in its own order, on unweighted rows. Each gives labels by subset and test row.
"""

from typing import Literal

import numpy as np
from scipy import linalg, sparse
from sklearn.naive_bayes import BernoulliNB, ComplementNB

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


def of_discrete_bayes(
    model: Estimator,
    train: sparse.csc_array,
    test: sparse.csc_array,
    y: np.ndarray,
    subsets: Blocks,
) -> np.ndarray:
    """For whole counts. The rows may be stored either way, so a label is NaN where that matters."""
    needed, places = np.unique(subsets.columns, return_inverse=True)
    class_counts = np.bincount(y).astype(float)
    counts = (train[:, needed].T @ np.eye(len(class_counts))[y]).T
    table = test[:, needed].toarray()
    log_priors = _log_priors(model, class_counts)
    labels = np.empty((len(subsets), len(table)))
    for at, own in enumerate(map(np.sort, Blocks(places, subsets.bounds))):
        slopes, offsets = _linear_form(model, counts.take(own, axis=1), class_counts, log_priors)
        values = table.take(own, axis=1)
        if_dense = (values @ slopes.T + offsets).argmax(axis=1)
        # A sparse product adds its terms one after the other.
        terms = values[:, None, :] * slopes
        if_sparse = (terms.cumsum(axis=2)[:, :, -1] + offsets).argmax(axis=1)
        is_same = (if_dense == if_sparse) & np.isfinite(slopes).all()
        labels[at] = np.where(is_same, if_dense, np.nan)
    return labels


def _log_priors(model: Estimator, class_counts: np.ndarray) -> np.ndarray:
    if model.class_prior is not None:
        return np.log(model.class_prior)
    if model.fit_prior:
        return np.log(class_counts) - np.log(class_counts.sum())
    return np.full(len(class_counts), -np.log(len(class_counts)))


def _linear_form(
    model: Estimator, counts: np.ndarray, class_counts: np.ndarray, log_priors: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The slopes by class and column, and the offsets by class, of the log-likelihood."""
    if type(model) is ComplementNB:
        of_others = counts.sum(axis=0) + model.alpha - counts
        logs = np.log(of_others / of_others.sum(axis=1, keepdims=True))
        slopes = logs / logs.sum(axis=1, keepdims=True) if model.norm else -logs
        return slopes, np.zeros(len(counts))
    smoothed = counts + model.alpha
    if type(model) is not BernoulliNB:
        return np.log(smoothed) - np.log(smoothed.sum(axis=1, keepdims=True)), log_priors
    present = np.log(smoothed) - np.log(class_counts + 2 * model.alpha)[:, None]
    absent = np.log(1 - np.exp(present))
    return present - absent, log_priors + absent.sum(axis=1)


def _moments(
    table: np.ndarray, codes: np.ndarray, order: Literal["C", "F"]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The means and the variances by class and column, and each column's overall variance."""
    by_class = [np.asarray(table[codes == code], order=order) for code in range(codes.max() + 1)]
    means = np.array([members.mean(axis=0) for members in by_class])
    variances = np.array([members.var(axis=0) for members in by_class])
    return means, variances, np.asarray(table, order=order).var(axis=0)
