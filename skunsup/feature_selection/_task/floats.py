"""The output of column-wise steps as a dense array of floats."""

from numbers import Real

import numpy as np

from skunsup._core.aliases import Table
from skunsup._core.input import tables
from skunsup._core.input.columns import columns_of

# A dense copy of a sparse table may have this many cells, which take 160 MB.
_MIN_CELL_LIMIT = 2 * 10**7
# Or it may have this many for each stored value. Typical one-hot columns have about as many.
_CELLS_PER_STORED_VALUE = 8


def dense_cell_limit(n_stored: int) -> int:
    """The most cells that a dense copy of a sparse table, or of some of its columns, may have."""
    return max(_MIN_CELL_LIMIT, _CELLS_PER_STORED_VALUE * n_stored)


def as_floats(table: Table) -> tuple[np.ndarray, np.ndarray]:
    """A dense table as float64, and which of its columns hold numbers. The others become zero."""
    if isinstance(table, np.ndarray) and table.dtype.kind in "biuf":
        return table.astype(float, copy=False), np.ones(table.shape[1], dtype=bool)
    if tables.is_frame(table) and 0 not in table.shape and not tables.non_numeric_columns(table):
        return as_floats(tables.as_numbers(table, dtype=float, ensure_all_finite=False, copy=True))
    floats = np.zeros(table.shape)
    is_numeric = np.zeros(table.shape[1], dtype=bool)
    for position, column in enumerate(columns_of(table)):
        is_numeric[position] = not column.is_label and _holds_numbers(column.values)
        if is_numeric[position]:
            floats[:, position] = column.as_floats()
    return floats, is_numeric


def _holds_numbers(values: np.ndarray) -> bool:
    if values.dtype == object:
        return all(isinstance(value, Real | None) for value in values)
    return values.dtype.kind in "biuf"
