"""The mutual information of each column with a target, as a score for SelectKBest."""

from typing import Any

import numpy as np
from scipy import sparse

from skunsup._core.execution.threads import thread_map
from skunsup._core.input.columns import as_matrix, dense_columns
from skunsup._core.input.discrete import discrete_mask
from skunsup._core.input.targets import read_target, require_classes
from skunsup._core.params import check_integer
from skunsup._numerics.codes import entropy_of_codes
from skunsup._numerics.levels import Coarsening, Levels
from skunsup.information._kraskov import label_axis, pair_information, standardized
from skunsup.information._variables import variable_of

_COLUMNS_PER_TASK = 8


def mutual_info_classif(
    X: Any,
    y: Any,
    *,
    discrete_features: Any = "auto",
    n_neighbors: int = 3,
    copy: bool = True,
    random_state: Any = None,
    n_jobs: int | None = None,
) -> np.ndarray:
    """Estimate the mutual information of each column with class labels.

    It takes the place of scikit-learn's function, and adds no noise.

    Parameters
    ----------
    X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
        A missing value is a value of its own.
    y : array-like of shape (n_samples,)
        The labels.
    discrete_features : "auto", bool, mask, names or positions, default="auto"
        With "auto", the columns of a sparse X are discrete and others are continuous. Text
        and categories are always discrete.
    n_neighbors : int, default=3
        For continuous columns. More gives less variance and more bias.
    copy, random_state, n_jobs
        Accepted as in scikit-learn, with no effect. X is never changed, nothing is random,
        and the work uses as many threads as BLAS may.

    Returns
    -------
    ndarray of shape (n_features,)
        In nats, from zero to the entropy of y.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.feature_selection import SelectKBest
    >>> from skunsup.information import mutual_info_classif
    >>> SelectKBest(mutual_info_classif, k=2).fit(*load_iris(return_X_y=True)).get_support()
    array([False, False,  True,  True])
    """
    return _scores(X, y, True, discrete_features, n_neighbors)


def mutual_info_regression(
    X: Any,
    y: Any,
    *,
    discrete_features: Any = "auto",
    n_neighbors: int = 3,
    copy: bool = True,
    random_state: Any = None,
    n_jobs: int | None = None,
) -> np.ndarray:
    """Estimate the mutual information of each column with a continuous target.

    It takes the place of scikit-learn's function, and adds no noise.

    Parameters
    ----------
    X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
        A missing value is a value of its own.
    y : array-like of shape (n_samples,)
        The target.
    discrete_features, n_neighbors, copy, random_state, n_jobs
        As in `mutual_info_classif`.

    Returns
    -------
    ndarray of shape (n_features,)
        In nats, at least zero.

    Examples
    --------
    >>> import numpy as np
    >>> from skunsup.information import mutual_info_regression
    >>> X = np.random.default_rng(0).normal(size=(500, 3))
    >>> int(mutual_info_regression(X, X[:, 1] ** 2).argmax())
    1
    """
    return _scores(X, y, False, discrete_features, n_neighbors)


def _scores(X: Any, y: Any, has_classes: bool, discrete_features: Any, k: int) -> np.ndarray:
    check_integer("n_neighbors", k, 1)
    matrix, is_label = as_matrix(X)
    is_discrete = discrete_mask(discrete_features, X, is_label, sparse.issparse(matrix))
    target, ones = read_target(y, matrix.shape[0]), np.ones(matrix.shape[0])
    scores, pending = np.zeros(len(is_label)), np.arange(len(is_label))
    if has_classes:
        if not target.is_label:
            require_classes(target.values)
        classes = variable_of([target], [True]).codes
        axis = label_axis(classes)
        ceiling = entropy_of_codes(classes)
        pending = pending[~is_discrete]
        if len(counted := np.flatnonzero(is_discrete)):
            levels = Levels(matrix[:, counted], is_discrete[counted], Coarsening())
            scores[counted] = levels.information(classes)
    elif target.is_label:
        raise ValueError("y must hold numbers. For labels, use mutual_info_classif.")
    else:
        axis, ceiling = standardized(target.as_floats(), ones), np.inf

    order = np.argsort(axis)

    def score(columns: np.ndarray) -> None:
        for column, values in zip(columns, dense_columns(matrix, columns), strict=True):
            if is_discrete[column]:
                codes = np.unique(values, return_inverse=True)[1]
                nats = pair_information(axis, label_axis(codes), codes.argsort(), ones, k)
                scores[column] = min(nats, entropy_of_codes(codes))
            else:
                scores[column] = pair_information(standardized(values, ones), axis, order, ones, k)

    with thread_map() as mapper:
        list(mapper(score, np.array_split(pending, len(pending) // _COLUMNS_PER_TASK + 1)))
    return np.minimum(scores, ceiling)
