"""Columns that hold anything: numbers, dates, text or other labels, with values missing."""

import math
from datetime import UTC, date, datetime, time, timedelta
from numbers import Integral, Number
from typing import NamedTuple

import narwhals.stable.v1 as nw
import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from skunsup._core.aliases import Estimator, Matrix, Table
from skunsup._core.execution.memory import require_memory
from skunsup._core.execution.stopping import end_piece
from skunsup._core.input import tables
from skunsup._core.input.validation import refuse_lazy

# Beyond this, floats merge neighbouring integers.
_LARGEST_EXACT = 2**53
# The memory allowed for each cell of a sparse matrix that is made dense: three float64 copies.
_BYTES_PER_CELL = 24
# The order among kinds of objects that Python cannot compare with each other.
_NUMBER, _TEXT, _TIME, _OTHER, _MISSING = range(5)


class Column(NamedTuple):
    """One column of a table.

    Attributes
    ----------
    values : ndarray of shape (n_rows,)
        A missing value is NaN among floats, NaT among times, and None among objects.
    is_label : bool
        Whether the values have no order, as text and categories have none.
    """

    values: np.ndarray
    is_label: bool

    def as_floats(self) -> np.ndarray:
        """Give the numbers, seconds for times, or codes for labels; NaN for a missing value."""
        if self.is_label:
            floats = factorize(self.values).codes.astype(float)
        elif self.values.dtype.kind in "mM":
            origin = self.values.dtype.type(0, "s")
            floats = (self.values - origin) / np.timedelta64(1, "s")
        elif self.values.dtype == object:
            floats = np.array([_seconds(v) if _is_time(v) else v for v in self.values], float)
        else:
            floats = self.values.astype(float)
        floats[is_missing(self.values)] = np.nan
        return floats


class CodedTable(NamedTuple):
    """A table as numbers, with NaN for a missing value and codes in the columns of labels."""

    matrix: Matrix
    is_label: np.ndarray


class Factorization(NamedTuple):
    """The distinct values in order, with a missing one last; and each row's position among them."""

    distinct: np.ndarray
    codes: np.ndarray


def columns_of(X: Table, name: str = "X") -> list[Column]:
    """Read a frame, a series, or anything with one or two dimensions; errors call it `name`."""
    refuse_lazy(X, name)
    wrapped = nw.from_native(X, eager_only=True, allow_series=True, pass_through=True)
    if isinstance(wrapped, nw.Series):
        return [_from_series(wrapped)]
    if isinstance(wrapped, nw.DataFrame):
        return [_from_series(wrapped.get_column(column)) for column in wrapped.columns]
    if sparse.issparse(X):
        n_bytes = _BYTES_PER_CELL * math.prod(X.shape)
        purpose = "Reading each cell of this sparse matrix"
        require_memory(n_bytes, purpose, "Pass fewer rows or columns.")
        X = X.toarray()
    array = np.asarray(tables.unmasked(X))
    if array.dtype.kind in "US" and not isinstance(X, np.ndarray):
        array = np.array(X, dtype=object)  # NumPy turns the numbers of a mixed list into text.
    if array.ndim not in (1, 2):
        raise ValueError(f"{name} must have one or two dimensions; got the shape {array.shape}.")
    return [_from_array(values) for values in np.atleast_2d(array.T)]


def as_matrix(X: Table, *, allows_infinity: bool = False) -> CodedTable:
    """Turn any table into numbers that keep its distinct values apart. Sparse input becomes CSC."""
    X = tables.as_table(X)
    is_numeric = not tables.is_frame(X) and X.dtype.kind in "biuf"
    if is_numeric and (sparse.issparse(X) or not _has_long_integers(X)):
        matrix = X
        is_label = np.zeros(X.shape[1], dtype=bool)
    else:
        columns = columns_of(X)
        matrix = np.array([_distinct_floats(column) for column in columns]).T
        is_label = np.array([column.is_label for column in columns])
    if sparse.issparse(matrix):
        matrix = sparse.csc_array(matrix, dtype=float, copy=True)
        matrix.sum_duplicates()
    values = matrix.data if sparse.issparse(matrix) else matrix
    if not allows_infinity and values.dtype.kind == "f" and np.isinf(values).any():
        raise ValueError("X contains infinity. Replace it with a number, or with NaN if missing.")
    return CodedTable(matrix, is_label)


def dense_columns(matrix: Matrix, columns: ArrayLike | slice) -> np.ndarray:
    """Copy some columns into a float64 array that has one of them in each row."""
    block = matrix[:, columns].T
    return np.array(block.toarray() if sparse.issparse(block) else block, dtype=float, order="C")


def is_missing(values: np.ndarray) -> np.ndarray:
    """Tell which values of a `Column` are missing."""
    if values.dtype == object:
        return np.equal(values, np.array(None))
    # Only NaN and NaT differ from themselves.
    return values != values


def factorize(values: np.ndarray) -> Factorization:
    """Find the distinct values, even among objects of mixed types, and number the rows by them."""
    end_piece()
    if values.dtype != object:
        return Factorization(*np.unique(values, return_inverse=True))
    distinct = np.fromiter(sorted(set(values.tolist()), key=_sort_key), dtype=object)
    return Factorization(distinct, positions_in(distinct, values))


def positions_in(categories: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Give each value's position among the distinct values from `factorize`, or else -1."""
    end_piece()
    kinds = {categories.dtype.kind, values.dtype.kind}
    if kinds == {"f"} and categories.dtype != values.dtype:
        # A float32 copy of 0.1 is still that label.
        narrow = min(categories.dtype, values.dtype)
        categories = categories.astype(narrow)
        values = values.astype(narrow)
    are_comparable = kinds <= set("biuf") or kinds in ({"M"}, {"m"})
    if are_comparable:
        found = np.minimum(np.searchsorted(categories, values), len(categories) - 1)
        both_missing = is_missing(categories)[found] & is_missing(values)
        return np.where((categories[found] == values) | both_missing, found, -1)
    position = {category: at for at, category in enumerate(as_objects(categories).tolist())}
    return np.array([position.get(value, -1) for value in as_objects(values).tolist()], dtype=int)


def as_objects(values: np.ndarray) -> np.ndarray:
    """Give the values as objects, with None for a missing one."""
    if values.dtype == object:
        return values
    # astype would turn nanosecond dates into integers.
    objects = np.fromiter(values, object) if values.dtype.kind in "mM" else values.astype(object)
    objects[is_missing(values)] = None
    return objects


def side_by_side(columns: list[np.ndarray]) -> np.ndarray:
    """Join columns into one array, which holds objects unless all their dtypes are of a kind."""
    is_uniform = len({column.dtype.kind for column in columns}) == 1
    return np.column_stack(columns if is_uniform else [as_objects(column) for column in columns])


def column_label(estimator: Estimator, position: int | np.integer) -> str:
    """Name a column in a message: by its name if the estimator saw names, or else by position."""
    names = getattr(estimator, "feature_names_in_", None)
    return str(position) if names is None else repr(names[position])


def refuse_empty_columns(estimator: Estimator, is_missing: np.ndarray) -> None:
    """Refuse columns in which every value is missing; `is_missing` has the shape of the table."""
    empty = np.flatnonzero(is_missing.all(axis=0))
    if len(empty):
        names = ", ".join(column_label(estimator, position) for position in empty)
        raise ValueError(f"The columns [{names}] hold only NaN. Drop them.")


def _has_long_integers(values: np.ndarray) -> bool:
    """Whether any value is an integer that a float might not hold exactly."""
    if values.dtype == object:
        return any(isinstance(v, Integral) and abs(int(v)) > _LARGEST_EXACT for v in values)
    return values.dtype.kind in "iu" and max(values.max(), -int(values.min())) > _LARGEST_EXACT


def _distinct_floats(column: Column) -> np.ndarray:
    """Give the column as floats, without merging long integers such as identifiers.

    Those are measured from their least. Any that then round to one float are moved up to the
    next free one, which keeps their order.
    """
    if column.is_label or not _has_long_integers(column.values):
        return column.as_floats()
    distinct, codes = factorize(column.values)
    known = distinct[~is_missing(distinct)].astype(object)
    # Read as integers, the bits of consecutive positive floats are consecutive.
    bits = (known - known[0]).astype(float).view(np.int64)
    ranks = np.arange(len(known))
    increasing_bits = np.maximum.accumulate(bits - ranks) + ranks
    return np.append(increasing_bits.view(float), np.nan)[codes]


def _from_series(series: nw.Series) -> Column:
    # to_numpy would turn such integers into floats, and so merge long ones.
    has_gaps_in_integers = series.dtype.is_integer() and series.null_count()
    values = np.array(series.to_list(), object) if has_gaps_in_integers else series.to_numpy()
    column = _from_array(values)
    return Column(column.values, column.is_label or series.dtype in (nw.Categorical, nw.Enum))


def _from_array(values: np.ndarray) -> Column:
    if values.dtype.kind == "c":
        raise ValueError("Complex data not supported.")
    if values.dtype.kind in "biufmM":
        return Column(values, is_label=False)
    return _from_objects(values.tolist())


def _from_objects(objects: list) -> Column:
    """Make a numeric array of objects that are all numbers, unless that would round any."""
    try:
        distinct = set(objects)
    except TypeError as error:
        raise TypeError(f"Each argument must be a string, a number or a label: {error}.") from None
    missing = set(filter(_means_missing, distinct))
    if missing:
        objects = [None if value in missing else value for value in objects]
    present = distinct - missing
    if not all(isinstance(value, Number | np.bool_) for value in present):
        is_label = not all(map(_is_time, present))
        return Column(np.fromiter(objects, dtype=object, count=len(objects)), is_label)
    is_whole = all(isinstance(value, Integral) for value in distinct)
    numbers = np.array(objects, dtype=None if is_whole else float)
    is_exact = numbers.dtype != float or not _has_long_integers(np.fromiter(distinct, object))
    return Column(numbers if is_exact else np.array(objects, dtype=object), is_label=False)


def _means_missing(value: object) -> bool:
    # NaN and NaT differ from themselves, and pandas.NA answers with no bool at all.
    differs = value != value
    return value is None or not isinstance(differs, bool | np.bool_) or bool(differs)


def _is_time(value: object) -> bool:
    # A period of pandas counts by its start.
    return isinstance(getattr(value, "start_time", value), date | timedelta)


def _seconds(value: object) -> float:
    """The length of a duration, or the time since 1970 of a date, which is in UTC by default."""
    moment = getattr(value, "start_time", value)
    if isinstance(moment, timedelta):
        return moment.total_seconds()
    assert isinstance(moment, date)
    if not isinstance(moment, datetime):
        moment = datetime.combine(moment, time())
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def _sort_key(value: object) -> tuple:
    if isinstance(value, Number):
        return _NUMBER, value
    if isinstance(value, str):
        return _TEXT, value
    if _is_time(value):
        return _TIME, _seconds(value), repr(value)
    return _MISSING if value is None else _OTHER, repr(value)
