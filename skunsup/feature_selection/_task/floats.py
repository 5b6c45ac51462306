"""The output of column-wise steps as a dense array of floats."""

from numbers import Real

import numpy as np
from scipy import sparse

from skunsup._core.aliases import Matrix, Table
from skunsup._core.execution.chunks import slices
from skunsup._core.input import tables
from skunsup._core.input.columns import columns_of
from skunsup._core.input.magnitudes import safe_exponents

# A dense copy of a sparse table may have this many cells, which take 160 MB.
_MIN_CELL_LIMIT = 2 * 10**7
# Or it may have this many for each stored value. Typical one-hot columns have about as many.
_CELLS_PER_STORED_VALUE = 8
# A table is checked in pieces, so that no copy of it is made.
_CELLS_PER_CHECK = 2**17


def is_usual(table: Table) -> bool:
    """Whether a table is known to hold finite numbers only, and no column of an extreme size."""
    values = table.data if sparse.issparse(table) else table
    if not (isinstance(values, np.ndarray) and values.dtype.kind in "biuf"):
        return False
    if values.dtype.kind != "f":
        return True
    # Each stored value of a sparse table is taken for a column, which errs on the safe side.
    largest = np.abs(values) if values.ndim == 1 else largest_in_columns(values)
    return bool(np.isfinite(largest).all() and not are_extreme(largest).any())


def largest_in_columns(table: Matrix) -> np.ndarray:
    """Absolute values; NaN for a column that holds one."""
    if sparse.issparse(table):
        return abs(table).max(axis=0).toarray().ravel()
    largest = np.zeros(table.shape[1])
    for rows in slices(len(table), max(_CELLS_PER_CHECK // max(table.shape[1], 1), 1)):
        largest = np.maximum(largest, np.abs(table[rows]).max(axis=0))
    return largest


def are_extreme(largest: np.ndarray) -> np.ndarray:
    """Whether the statistics of columns with these largest values could leave float64's range."""
    return (largest > 0) & (safe_exponents(largest.astype(float)) != 0)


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
