"""The ways in which a parameter refers to columns. Each function cuts a value to a subset.

A value keeps its type where it can, since libraries are particular about lists and tuples.
"""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.gaussian_process.kernels import Kernel

from skunsup._core.aliases import Setting, Table
from skunsup._core.input import tables
from skunsup.feature_selection._task.settings.flow import Listed
from skunsup.feature_selection._task.settings.view import View


class NothingLeft(Exception):
    """The subset has none of the columns that a step works on, so the step is skipped."""


class Kind(NamedTuple):
    """`cut` takes a parameter's value and a `View`, and gives the value for the subset."""

    cut: Callable
    # Without this only collections are cut, since a word or a number holds for all columns.
    reads_any_value: bool = False

    def applies_to(self, value: Setting) -> bool:
        return value is not None and (self.reads_any_value or is_collection(value))


def is_collection(value: Setting) -> bool:
    is_container = isinstance(value, list | tuple | set | frozenset | Mapping | range | slice)
    return is_container or len(getattr(value, "shape", ())) > 0


def is_table(value: Setting) -> bool:
    """Whether `value` has rows and columns, as an array, a frame or a list of rows."""
    if isinstance(value, list) and value and isinstance(value[0], list | tuple):
        return not any(map(is_collection, value[0]))
    return len(getattr(value, "shape", ())) == 2


def is_mask(listed: Collection) -> bool:
    return len(listed) > 0 and all(isinstance(member, bool | np.bool_) for member in listed)


def count(listed: Collection) -> int:
    """How many columns a list or a mask names."""
    return sum(listed) if is_mask(listed) else len(listed)


def columns(listed: Setting, view: View) -> Setting:
    """Names, positions, a mask or a slice. A single column that has gone leaves an empty list."""
    if callable(listed) or (isinstance(listed, slice) and listed == slice(None)):
        return listed
    if not is_collection(listed):
        moved = view.moved(listed)
        return [] if moved is None else moved
    if isinstance(listed, slice):
        listed = view.whole.positions(listed).tolist()
    if is_mask(listed):
        return per_column(listed, view)
    return _like(listed, _present(map(view.moved, listed)))


def columns_or_none(listed: Listed, view: View) -> Listed | None:
    remaining = columns(listed, view)
    return None if is_empty(remaining) else remaining


def required_columns(listed: Listed, view: View) -> Listed:
    return _required(columns(listed, view))


def names(listed: Setting, view: View) -> Setting:
    """As `columns`, and also a dict by column, where an integer is a name and not a position."""
    if isinstance(listed, Mapping):
        return _rekeyed(listed, view.renamed)
    if is_collection(listed):
        return _like(listed, _present(map(view.renamed, listed)))
    renamed = view.renamed(listed)
    return [] if renamed is None else renamed


def names_or_none(listed: Hashable | Collection, view: View) -> Setting:
    return names(listed, view) or None


def required_names(listed: Hashable | Collection, view: View) -> Setting:
    return _required(names(listed, view))


def per_column(values: Collection, view: View) -> Collection:
    """A value for each column, in their order or in a dict by name or position."""
    if isinstance(values, Mapping):
        return _rekeyed(values, view.moved)
    if len(values) == 1 < view.width:
        return values  # It stands for all the columns.
    if len(values) != view.width:
        raise ValueError(f"it has {len(values)} values for {view.width} columns")
    if (view.origins < 0).any() and _are_all_equal(values):
        # A value that all columns share also holds for those that only the subset makes.
        return _taken(values, np.zeros_like(view.origins))
    return _taken(values, view.kept)


def per_column_or_none(values: Collection, view: View) -> Collection | None:
    remaining = per_column(values, view)
    return remaining if len(remaining) else None


def per_leading_column(values: Collection, view: View) -> Collection:
    """As `per_column`, where the columns past the last value get a default."""
    if isinstance(values, Mapping) or len(values) >= view.width:
        return per_column(values, view)
    return _taken(values, view.kept[view.kept < len(values)])


def column_names(given: Collection, view: View) -> Collection:
    """A name for each column, by which the other parameters may then speak of it."""
    return per_column(given, view)


def groups(lists: Collection, view: View) -> Collection:
    """Lists of columns. Those that the subset empties are left out."""
    remaining = [columns(group, view) for group in lists]
    return _like(list(lists), [group for group in remaining if not is_empty(group)])


def groups_or_none(lists: Collection, view: View) -> Collection | None:
    return groups(list(lists.values()) if isinstance(lists, Mapping) else lists, view) or None


def further_tables(value: Table, view: View) -> Table:
    """A table with the columns of X, or lists, tuples and dicts that hold some."""
    if is_table(value):
        return _table(value, view)
    if isinstance(value, Mapping):
        return {key: _table_if_any(member, view) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return _like(value, [_table_if_any(member, view) for member in value])
    raise ValueError(f"it is a {type(value).__name__}; give arrays or frames")


def validation_sets(sets: list | tuple, view: View) -> list | tuple:
    """A pair (X, y), or a list of them."""
    if not isinstance(sets, list | tuple):
        raise ValueError(f"it is a {type(sets).__name__}; give pairs (X, y) of arrays or frames")
    if sets and is_table(sets[0]):
        return _like(sets, [_table(sets[0], view), *sets[1:]])
    return _like(sets, [validation_sets(pair, view) for pair in sets])


def last_axis(values: Collection, view: View) -> Collection:
    """A vector, or a matrix such as the first centres, with an entry for each column."""
    return _table(values, view) if is_table(values) else per_column(values, view)


def square(matrix: Table, view: View) -> np.ndarray:
    """Matrices with a row and a column for each column, such as covariances."""
    return np.asarray(matrix)[..., view.kept[:, None], view.kept]


def precisions(matrix: Table, view: View) -> np.ndarray:
    """Inverses of covariances. It is the covariances that keep their entries in a subset."""
    return np.linalg.inv(square(np.linalg.inv(matrix), view))


def mixture_precisions(values: Table, view: View) -> np.ndarray:
    """Those of a Gaussian mixture, whose shape depends on its type of covariance."""
    values = np.asarray(values)
    if values.ndim == 1:
        return values
    is_tied = values.shape == (view.width, view.width) and np.allclose(values, values.T)
    return precisions(values, view) if values.ndim == 3 or is_tied else values[:, view.kept]


def metric_parameters(parameters: Mapping, view: View) -> dict:
    """The weights, variances or inverse covariance of a distance."""
    cut = dict(parameters)
    for name in {"w", "V", "VI"} & cut.keys():
        matrix_kind = precisions if name == "VI" else square
        cut[name] = (matrix_kind if np.ndim(cut[name]) == 2 else per_column)(cut[name], view)
    return cut


def gaussian_process_kernel(kernel: Setting, view: View) -> Setting:
    """A kernel that has a length scale for each column."""
    if not isinstance(kernel, Kernel):
        return kernel
    cut = {
        name: per_column(value, view)
        for name, value in kernel.get_params().items()
        if (name.endswith("length_scale") and np.ndim(value) == 1)
        or (name.endswith("length_scale_bounds") and np.ndim(value) == 2)
    }
    return clone(kernel).set_params(**cut) if cut else kernel


def fixed_to_all_columns(value: Setting, view: View) -> Setting:
    """A fitted model, or a file, that speaks of the columns."""
    if isinstance(value, str) and not value:
        return value
    raise ValueError("it is made for all the columns; leave it out while selecting")


def unrelated(value: Setting, view: View) -> Setting:
    """It has nothing to do with the columns. If it is an estimator, that gets other ones."""
    return value


def is_empty(listed: Setting) -> bool:
    if isinstance(listed, slice) or not is_collection(listed):
        return False
    return count(listed) == 0


def _required(remaining: Setting) -> Listed:
    if is_empty(remaining):
        raise NothingLeft
    return remaining


def _present(moved: Iterable) -> list:
    return [column for column in moved if column is not None]


def _rekeyed(by_column: Mapping, move: Callable[[Hashable], Hashable | None]) -> dict:
    moved = ((move(column), value) for column, value in by_column.items())
    return {column: value for column, value in moved if column is not None}


def _are_all_equal(values: Collection) -> bool:
    first, *others = values
    return all(np.array_equal(first, other) for other in others)


def _taken(values: Collection, positions: np.ndarray) -> Collection:
    if isinstance(values, list | tuple):
        return _like(values, [values[at] for at in positions])
    return np.asarray(values)[positions]


def _like(original: Setting, members: list) -> Setting:
    """`members` in a container of the type of `original`, if that is a plain one."""
    if isinstance(original, np.ndarray):
        return np.array(members, dtype=original.dtype)
    is_plain = type(original) in (tuple, set, frozenset)
    return type(original)(members) if is_plain else members


def _table_if_any(member: Setting, view: View) -> Setting:
    """Beside a table there may be its target or its weights, which stay as they are."""
    if is_table(member):
        return _table(member, view) if np.shape(member)[1] == view.width else member
    is_nested = isinstance(member, list | tuple) and any(map(is_collection, member[:1]))
    return further_tables(member, view) if is_nested else member


def _table(table: Table, view: View) -> Table:
    if isinstance(table, list) or sparse.issparse(table):
        table = tables.as_table(table)
    if table.shape[1] != view.width:
        raise ValueError(f"it has {table.shape[1]} columns, where the model gets {view.width}")
    given_names = tables.column_names(table)
    own_names = view.own.names
    if given_names and own_names and set(given_names) == set(view.whole.position_of_name):
        # The frame's columns may be in another order than those of X.
        position_of = {name: at for at, name in enumerate(given_names)}
        if position_of.keys() >= set(own_names):
            return tables.take_columns(table, np.array([position_of[name] for name in own_names]))
    return tables.take_columns(table, view.kept)
