"""Arrays, sparse matrices and data frames, handled alike."""

from typing import Any

import narwhals.stable.v1 as nw
import numpy as np
from scipy import sparse
from sklearn.utils import check_array


def is_frame(X: Any) -> bool:
    return not isinstance(X, np.ndarray) and isinstance(
        nw.from_native(X, eager_only=True, pass_through=True), nw.DataFrame
    )


def as_table(X: Any) -> Any:
    """`X` in a form that can be sliced both ways, with its values as they are."""
    if is_frame(X):
        if 0 in X.shape:
            raise ValueError(f"X needs at least one row and one column; got the shape {X.shape}.")
        return X
    table = check_array(
        unmasked(X), dtype=None, accept_sparse=["csr", "csc"], ensure_all_finite=False
    )
    # NumPy turns the numbers of a mixed list into text.
    return np.array(X, dtype=object) if isinstance(X, list) and table.dtype.kind == "U" else table


def unmasked(X: Any) -> Any:
    """`X` with a missing value wherever a mask hides one."""
    if not np.ma.is_masked(X):
        return X
    return np.where(X.mask, np.nan if X.dtype.kind in "biuf" else None, X.data)


def column_names(X: Any) -> list | None:
    return nw.from_native(X, eager_only=True).columns if is_frame(X) else None


def take_rows(X: Any, rows: np.ndarray) -> Any:
    if isinstance(X, np.ndarray) or sparse.issparse(X):
        return X[rows]
    return nw.from_native(X, eager_only=True)[rows.tolist(), :].to_native()


def take_columns(X: Any, columns: np.ndarray) -> Any:
    if isinstance(X, np.ndarray):
        return np.ascontiguousarray(X[:, columns])
    if sparse.issparse(X):
        return X[:, columns]
    return nw.from_native(X, eager_only=True)[:, columns.tolist()].to_native()


def non_numeric_columns(frame: Any) -> dict[Any, bool]:
    """The columns that hold neither numbers nor booleans, and whether each is categorical."""
    schema = nw.from_native(frame, eager_only=True).schema
    return {
        name: dtype in (nw.Categorical, nw.Enum)
        for name, dtype in schema.items()
        if not (dtype.is_numeric() or dtype == nw.Boolean)
    }


def as_numbers(X: Any, **checks: Any) -> Any:
    """`X` as a numeric array or sparse matrix; a refusal names the columns at fault."""
    try:
        if _holds_times(X):
            # They would pass in whatever unit they have, and a missing one as -9e18.
            raise ValueError("X holds dates or durations. Convert them to numbers first.")
        numbers = check_array(unmasked(X), input_name="X", **checks)
        # Periods, intervals and zoned dates pass as objects.
        return numbers.astype(float) if numbers.dtype == object else numbers
    except (TypeError, ValueError) as error:
        if is_frame(X) and (names := list(non_numeric_columns(X))):
            raise ValueError(
                f"The columns {names} are not numeric. Encode them first, or pass a Pipeline "
                "that does as the estimator."
            ) from error
        raise


def _holds_times(X: Any) -> bool:
    if is_frame(X):
        return any(t.is_temporal() for t in nw.from_native(X, eager_only=True).schema.values())
    return isinstance(X, np.ndarray) and X.dtype.kind in "mM"


def frame_library(frame: Any) -> str:
    return nw.get_native_namespace(nw.from_native(frame)).__name__


def converted_frame(frame: Any, library: str) -> Any:
    """`frame` as a "pandas" or "polars" frame with the same dtypes."""
    wrapped = nw.from_native(frame, eager_only=True)
    return wrapped.to_pandas() if library == "pandas" else wrapped.to_polars()
