"""Columns that hold anything: numbers, dates, text or other labels, with values missing."""

from datetime import UTC, date, datetime, time, timedelta
from numbers import Integral, Number
from typing import Any, NamedTuple

import narwhals.stable.v1 as nw
import numpy as np
from scipy import sparse

from skunsup._core.execution.memory import require_memory
from skunsup._core.input import tables

# Beyond this, floats merge neighbouring integers.
_LARGEST_EXACT = 2**53


class Column(NamedTuple):
    """Numbers or dates; or labels, which have no order. A missing object is None."""

    values: np.ndarray
    is_label: bool

    def as_floats(self) -> np.ndarray:
        """The numbers, seconds for times, or the labels' codes; NaN where a value is missing."""
        if self.is_label:
            floats = factorize(self.values)[1].astype(float)
        elif self.values.dtype.kind in "mM":
            floats = (self.values - self.values.dtype.type(0, "s")) / np.timedelta64(1, "s")
        elif self.values.dtype == object:
            floats = np.array([_seconds(v) if _is_time(v) else v for v in self.values], float)
        else:
            floats = self.values.astype(float)
        floats[is_missing(self.values)] = np.nan
        return floats


def columns_of(X: Any, name: str = "X") -> list[Column]:
    """The columns of a frame, a series, or anything with one or two dimensions."""
    wrapped = nw.from_native(X, eager_only=True, allow_series=True, pass_through=True)
    if isinstance(wrapped, nw.Series):
        return [_from_series(wrapped)]
    if isinstance(wrapped, nw.DataFrame):
        return [_from_series(wrapped.get_column(column)) for column in wrapped.columns]
    if sparse.issparse(X):
        purpose = "Reading each cell of this sparse matrix"
        require_memory(24 * np.prod(X.shape, dtype=float), purpose, "Pass fewer rows or columns.")
        X = X.toarray()
    array = np.asarray(tables.unmasked(X))
    if array.dtype.kind in "US" and not isinstance(X, np.ndarray):
        array = np.array(X, dtype=object)  # NumPy turns the numbers of a mixed list into text.
    if array.ndim not in (1, 2):
        raise ValueError(f"{name} must have one or two dimensions; got the shape {array.shape}.")
    return [_from_array(values) for values in np.atleast_2d(array.T)]


def as_matrix(X: Any) -> tuple[Any, np.ndarray]:
    """A table as numbers, with codes for labels and NaN for gaps; and which columns are labels."""
    X = tables.as_table(X)
    is_plain = not tables.is_frame(X) and X.dtype.kind in "biuf"
    if is_plain and (sparse.issparse(X) or not _has_long_integers(X)):
        matrix, is_label = X, np.zeros(X.shape[1], dtype=bool)
    else:
        columns = columns_of(X)
        matrix = np.array([_distinct_floats(column) for column in columns]).T
        is_label = np.array([column.is_label for column in columns])
    if sparse.issparse(matrix):
        matrix = sparse.csc_array(matrix, dtype=float, copy=True)
        matrix.sum_duplicates()
    values = matrix.data if sparse.issparse(matrix) else matrix
    if values.dtype.kind == "f" and np.isinf(values).any():
        raise ValueError("X contains infinity. Replace it with a number, or with NaN if missing.")
    return matrix, is_label


def dense_columns(matrix: Any, columns: Any) -> np.ndarray:
    """A float64 copy of some columns, one in each row."""
    block = matrix[:, columns].T
    return np.array(block.toarray() if sparse.issparse(block) else block, dtype=float, order="C")


def is_missing(values: np.ndarray) -> np.ndarray:
    return np.equal(values, np.array(None)) if values.dtype == object else values != values


def factorize(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values in order, a missing one last, and each value's position among them."""
    if values.dtype != object:
        return np.unique(values, return_inverse=True)
    categories = np.fromiter(sorted(set(values.tolist()), key=_sort_key), dtype=object)
    return categories, positions_in(categories, values)


def positions_in(categories: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Each value's position in the result of `factorize`, or -1."""
    kinds = {categories.dtype.kind, values.dtype.kind}
    if kinds == {"f"} and categories.dtype != values.dtype:
        # A float32 copy of 0.1 is still that label.
        narrow = min(categories.dtype, values.dtype)
        categories, values = categories.astype(narrow), values.astype(narrow)
    if kinds <= set("biuf") or kinds in ({"M"}, {"m"}):
        found = np.minimum(np.searchsorted(categories, values), len(categories) - 1)
        both_missing = is_missing(categories)[found] & is_missing(values)
        return np.where((categories[found] == values) | both_missing, found, -1)
    position = {category: at for at, category in enumerate(as_objects(categories).tolist())}
    return np.array([position.get(value, -1) for value in as_objects(values).tolist()], dtype=int)


def as_objects(values: np.ndarray) -> np.ndarray:
    if values.dtype == object:
        return values
    # astype would turn nanosecond dates into integers.
    objects = np.fromiter(values, object) if values.dtype.kind in "mM" else values.astype(object)
    objects[is_missing(values)] = None
    return objects


def side_by_side(columns: list[np.ndarray]) -> np.ndarray:
    """One array, of objects unless all the columns are of a kind."""
    is_uniform = len({column.dtype.kind for column in columns}) == 1
    return np.column_stack(columns if is_uniform else [as_objects(column) for column in columns])


def column_label(estimator: Any, position: int | np.integer) -> str:
    names = getattr(estimator, "feature_names_in_", None)
    return str(position) if names is None else repr(names[position])


def refuse_empty_columns(estimator: Any, is_missing: np.ndarray) -> None:
    if len(empty := np.flatnonzero(is_missing.all(axis=0))):
        names = ", ".join(column_label(estimator, position) for position in empty)
        raise ValueError(f"The columns [{names}] hold only NaN. Drop them.")


def _has_long_integers(values: np.ndarray) -> bool:
    if values.dtype == object:
        return any(isinstance(v, Integral) and abs(int(v)) > _LARGEST_EXACT for v in values)
    return values.dtype.kind in "iu" and max(values.max(), -int(values.min())) > _LARGEST_EXACT


def _distinct_floats(column: Column) -> np.ndarray:
    """Long integers, such as identifiers, count from their least, and are nudged apart."""
    if column.is_label or not _has_long_integers(column.values):
        return column.as_floats()
    distinct, codes = factorize(column.values)
    known = distinct[~is_missing(distinct)].astype(object)
    bits, steps = (known - known[0]).astype(float).view(np.int64), np.arange(len(known))
    return np.append((np.maximum.accumulate(bits - steps) + steps).view(float), np.nan)[codes]


def _from_series(series: Any) -> Column:
    has_gaps_in_integers = series.dtype.is_integer() and series.null_count()
    values = np.array(series.to_list(), object) if has_gaps_in_integers else series.to_numpy()
    column = _from_array(values)
    return Column(column.values, column.is_label or series.dtype in (nw.Categorical, nw.Enum))


def _from_array(values: np.ndarray) -> Column:
    if values.dtype.kind == "c":
        raise ValueError("Complex data not supported.")
    if values.dtype.kind in "biufmM":
        return Column(values, False)
    objects = values.tolist()
    try:
        distinct = set(objects)
    except TypeError as error:
        raise TypeError(f"Each argument must be a string, a number or a label: {error}.") from None
    if absent := set(filter(_is_absent, distinct)):
        objects = [None if value in absent else value for value in objects]
    present = distinct - absent
    if not all(isinstance(value, Number | np.bool_) for value in present):
        is_label = not all(map(_is_time, present))
        return Column(np.fromiter(objects, dtype=object, count=len(objects)), is_label)
    is_whole = all(isinstance(value, Integral) for value in distinct)
    numbers = np.array(objects, dtype=None if is_whole else float)
    is_exact = numbers.dtype != float or not _has_long_integers(np.fromiter(distinct, object))
    return Column(numbers if is_exact else np.array(objects, dtype=object), False)


def _is_absent(value: Any) -> bool:
    # NaN differs from itself, and pandas.NA will not say.
    differs = value != value
    return value is None or not isinstance(differs, bool | np.bool_) or bool(differs)


def _is_time(value: Any) -> bool:
    # A period of pandas counts by its start.
    return isinstance(getattr(value, "start_time", value), date | timedelta)


def _seconds(value: Any) -> float:
    value = getattr(value, "start_time", value)
    if isinstance(value, timedelta):
        return value.total_seconds()
    moment = value if isinstance(value, datetime) else datetime.combine(value, time())
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def _sort_key(value: Any) -> tuple:
    if isinstance(value, Number):
        return 0, value
    if isinstance(value, str):
        return 1, value
    return (
        (2, _seconds(value), repr(value)) if _is_time(value) else (3 + (value is None), repr(value))
    )
