"""The mutual information of each column with a target, as a score for SelectKBest."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.multiclass import check_classification_targets

from skunsup._core.columns import Column, as_matrix, columns_of, dense_columns, is_missing
from skunsup._core.params import check_integer
from skunsup._core.tables import column_names
from skunsup._core.threads import thread_map
from skunsup.information._kraskov import label_axis, pair_information, standardized
from skunsup.information._levels import Coarsening, Levels
from skunsup.information._variables import entropy_of_codes, variable_of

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


def read_target(y: Any, n_rows: int) -> Column:
    if y is None:
        raise ValueError("This requires y to be passed, but the target y is None.")
    columns = columns_of(y, "y")
    if len(columns) != 1 or len(columns[0].values) != n_rows:
        raise ValueError(f"y must be one column of {n_rows} values; got the shape {np.shape(y)}.")
    values = columns[0].values
    if is_missing(values).any() or (values.dtype.kind == "f" and np.isinf(values).any()):
        raise ValueError("Input y contains NaN or infinity. Drop those rows first.")
    return columns[0]


def discrete_mask(discrete_features: Any, X: Any, is_label: np.ndarray, auto: bool) -> np.ndarray:
    """Which columns are discrete; `auto` is the answer for numbers under "auto"."""
    is_auto = isinstance(discrete_features, str) and discrete_features == "auto"
    given, n = np.asarray(auto if is_auto else discrete_features), len(is_label)
    if given.dtype == bool and given.shape in [(), (n,)]:
        return is_label | given
    names = column_names(X) or []
    if given.ndim == 1 and given.dtype.kind in "UO" and (wanted := set(given)) <= set(names):
        return is_label | [name in wanted for name in names]
    is_whole = given.dtype.kind in "iu" or given.size == 0
    if given.ndim == 1 and is_whole and ((-n <= given) & (given < n)).all():
        return is_label | np.isin(np.arange(n), given % n)
    raise ValueError(
        f"discrete_features must be 'auto', True, False, a mask of the {n} columns, or their "
        f"names or positions; got {discrete_features!r}."
    )


def _scores(X: Any, y: Any, has_classes: bool, discrete_features: Any, k: int) -> np.ndarray:
    check_integer("n_neighbors", k, 1)
    matrix, is_label = as_matrix(X)
    is_discrete = discrete_mask(discrete_features, X, is_label, sparse.issparse(matrix))
    target, ones = read_target(y, matrix.shape[0]), np.ones(matrix.shape[0])
    scores, pending = np.zeros(len(is_label)), np.arange(len(is_label))
    if has_classes:
        if not target.is_label:
            check_classification_targets(target.values)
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
