"""Numeric input for estimators, and the point near the data from which it is measured."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted, validate_data

from skunsup._core.execution.threads import thread_map
from skunsup._core.input import tables

# Sums of squares of such numbers stay within float64.
LARGEST, _SMALLEST = 1e140, 1e-140
_PIECE = 2**22


def fit_input(estimator: Any, X: Any, *, reset: bool = True, **checks: Any) -> Any:
    """`X` as float32 or float64: a C array, or CSR if the estimator's tags allow sparse input."""
    tags = estimator.__sklearn_tags__().input_tags
    if not reset and tables.is_frame(X):
        validate_data(estimator, X, reset=False, skip_check_array=True)
    numbers = tables.as_numbers(
        X,
        dtype=[np.float64, np.float32],
        order="C",
        accept_sparse="csr" if tags.sparse else False,
        ensure_all_finite=False,
        estimator=estimator,
        **checks,
    )
    if sparse.issparse(numbers):
        numbers = sparse.csr_array(numbers, copy=not numbers.has_canonical_format)
        numbers.sum_duplicates()
    _check_values(numbers.data if sparse.issparse(numbers) else numbers, estimator, tags, reset)
    if reset or not tables.is_frame(X):
        table = X if tables.is_frame(X) else numbers
        validate_data(estimator, table, reset=reset, skip_check_array=True)
    return numbers


def new_input(estimator: Any, X: Any) -> Any:
    """The same for a fitted estimator, with the columns that it was fitted on."""
    check_is_fitted(estimator)
    return fit_input(estimator, X, reset=False)


def _check_values(values: np.ndarray, estimator: Any, tags: Any, is_fit: bool) -> None:
    if not len(flat := values.ravel()):
        return
    if _SMALLEST**2 * len(flat) < _sum_of_squares(flat) < LARGEST**2:
        return
    largest = float(np.fmax.reduce(np.abs(flat)))
    if largest == np.inf or (not tags.allow_nan and np.isnan(flat).any()):
        finite = "allow-nan" if tags.allow_nan else True
        tables.as_numbers(flat[None], estimator=estimator, ensure_all_finite=finite)
    if largest > LARGEST or (is_fit and 0 < largest < _SMALLEST):
        fault = "overflow" if largest > 1 else "underflow"
        raise ValueError(f"X has values of size {largest:.1e}, whose squares {fault}. Rescale it.")


def _sum_of_squares(values: np.ndarray) -> float:
    if len(values) > _PIECE:
        with thread_map() as mapper:
            return sum(mapper(_sum_of_squares, np.array_split(values, len(values) // _PIECE + 1)))
    with np.errstate(all="ignore"):
        return float(np.einsum("i,i", values, values))


def resolution(dtype: Any) -> float:
    """The spread, as a share of a value, that a few roundings can give it."""
    return 2 * float(np.finfo(dtype).eps)


def sample_of(X: Any, size: int = 256) -> Any:
    """At most about `size` rows, evenly spaced."""
    return X[:: max(X.shape[0] // size, 1)]


def rough_centre(X: np.ndarray) -> np.ndarray:
    """A value of each column that far outliers do not move. A constant column less it is zero."""
    rows = np.sort(sample_of(X, 32), axis=0)
    return rows[len(rows) // 2].astype(float)


def dense(X: Any) -> np.ndarray:
    return X.toarray() if sparse.issparse(X) else X


def writable(X: np.ndarray) -> np.ndarray:
    """A kernel would be compiled anew for a read-only array."""
    return np.require(X, requirements=["C", "W"])
