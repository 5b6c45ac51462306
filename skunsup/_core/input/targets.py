"""Reading and checking y."""

from typing import Any

import numpy as np

from skunsup._core.input.columns import Column, columns_of, is_missing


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
