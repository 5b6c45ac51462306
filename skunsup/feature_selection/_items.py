"""What a search chooses among: columns, or groups of columns, less the fixed ones."""

import copy
import math
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import TypeAlias

import numpy as np

from skunsup._core.params import is_integer
from skunsup.feature_selection._task.blocks import Blocks, Candidates, Step
from skunsup.optimize import Batch, Flips, Subsets

# Columns by name or position, and lists or a dict of such groups.
Columns: TypeAlias = Iterable[str | int]
Groups: TypeAlias = Iterable[Columns] | Mapping[str, Columns]
Size: TypeAlias = int | float | tuple[float, float] | str

# Added before a fraction is rounded down, since 0.29 * 100 is just under 29.
_ROUNDING = 1e-9
_MAX_NAMES_SHOWN = 20


class Items:
    """Numbers the free items in the order of their lowest columns.

    Attributes
    ----------
    of_column : ndarray of shape (n_features,)
        The item that each column belongs to, or -1 for a fixed column.
    """

    def __init__(
        self, n_features: int, names: list | None, groups: Groups | None, fixed: Columns | None
    ) -> None:
        finder = _ColumnFinder(n_features, names)
        leaders = _group_leaders(finder, groups)
        fixed_leaders = leaders[finder.positions("fixed_features", [] if fixed is None else fixed)]
        is_free = leaders == np.arange(n_features)
        is_free[fixed_leaders] = False
        self.of_column = np.where(is_free, is_free.cumsum() - 1, -1)[leaders]
        self.n_free = int(np.count_nonzero(is_free))
        self.n_fixed = len(set(fixed_leaders.tolist()))
        self._blocks = Blocks.from_labels(self.of_column, self.n_free)
        self._are_columns = self.n_free == n_features

    @property
    def n_all(self) -> int:
        """The size of the subset that has all the columns."""
        return self.n_free + self.n_fixed

    def columns(self, subsets: Batch) -> Candidates:
        """The subsets of columns for subsets of items."""
        return self.step(subsets) if isinstance(subsets, Flips) else self._masks(subsets)

    def step(self, flips: Flips) -> Step:
        """The step over columns for a step over items."""
        base = self._masks(flips.base[None])[0]
        return Step(base, self._blocks[flips.positions], flips.adding)

    def reduce(self, function: np.ufunc, values: np.ndarray) -> np.ndarray:
        """Combine a value of each column into one for each free item."""
        return self._blocks.reduce(function, values)

    def renumbered(self, order: np.ndarray) -> "Items":
        """The same items, of which ``order[0]`` is now the first."""
        other = copy.copy(self)
        # The item -1 of the fixed columns lands on the appended one.
        other.of_column = np.append(np.argsort(order), -1)[self.of_column]
        other._blocks = self._blocks[order]
        other._are_columns = False
        return other

    def space(self, n_features_to_select: Size, rules: tuple[str, ...] = ("auto",)) -> Subsets:
        """The subsets of the free items that have a wanted size. `rules` leave it open."""
        total = self.n_all
        low, high = _size_range(n_features_to_select, total, rules)
        given = f"n_features_to_select={n_features_to_select!r}"
        if high > total:
            unit = "columns" if total == len(self.of_column) else "groups and single columns"
            raise ValueError(
                f"{given} is more than the {total} {unit} of X (n_features={len(self.of_column)})."
            )
        if high < self.n_fixed:
            raise ValueError(
                f"{given} is less than the {self.n_fixed} fixed_features, which count towards it."
            )
        return Subsets(self.n_free, max(low - self.n_fixed, 0), high - self.n_fixed)

    def _masks(self, item_masks: np.ndarray) -> np.ndarray:
        return item_masks if self._are_columns else column_masks(item_masks, self.of_column)


def column_masks(item_masks: np.ndarray, item_of_column: np.ndarray) -> np.ndarray:
    # The item -1 of the fixed columns lands on the appended True.
    padded = np.concatenate([item_masks, np.ones((len(item_masks), 1), dtype=bool)], axis=1)
    return padded.take(item_of_column, axis=1)


def as_count(size: object, total: int) -> int | None:
    """A positive integer as it is, or a fraction of `total`. None for anything else."""
    if isinstance(size, int | np.integer) and is_integer(size) and size >= 1:
        return int(size)
    if isinstance(size, Real) and not isinstance(size, bool) and 0 < float(size) <= 1:
        return max(math.floor(float(size) * total + _ROUNDING), 1)
    return None


def _size_range(wanted: Size, total: int, rules: tuple[str, ...]) -> tuple[int, int]:
    def count(size: Size) -> int:
        n_items = as_count(size, total)
        if n_items is None:
            raise ValueError(
                "n_features_to_select must be a positive integer, a fraction in (0, 1], a pair "
                f"(min, max) or {' or '.join(map(repr, rules))}; got {wanted!r}."
            )
        return n_items

    if isinstance(wanted, str) and wanted in rules:
        return 1, total
    if isinstance(wanted, tuple | list) and len(wanted) == 2:
        low, high = map(count, wanted)
    else:
        low = high = count(wanted)
    if low > high:
        raise ValueError(
            f"n_features_to_select must be (min, max) with min <= max; got {wanted!r}."
        )
    return low, high


class _ColumnFinder:
    def __init__(self, n_features: int, names: list | None) -> None:
        self.n_features = n_features
        self._names = names
        self._positions = {} if names is None else {name: at for at, name in enumerate(names)}

    def label(self, position: int) -> str:
        return str(position) if self._names is None else repr(self._names[position])

    def positions(self, parameter: str, columns: Columns) -> np.ndarray:
        if isinstance(columns, str) or not isinstance(columns, Iterable):
            raise ValueError(f"{parameter} must be a list of names or positions; got {columns!r}.")
        return np.array([self._position(parameter, column) for column in columns], dtype=int)

    def _position(self, parameter: str, column: str | int) -> int:
        if is_integer(column) and 0 <= int(column) < self.n_features:
            return int(column)
        if not isinstance(column, str):
            advice = f"Give names, or positions from 0 to {self.n_features - 1}."
        elif column in self._positions:
            return self._positions[column]
        elif self._names is None:
            advice = "X has no column names: pass a data frame, or give positions."
        else:
            rest = " and more" if self.n_features > _MAX_NAMES_SHOWN else ""
            advice = f"X has {self._names[:_MAX_NAMES_SHOWN]}{rest}."
        raise ValueError(f"{parameter} holds {column!r}, which is not a column. {advice}")


def _group_leaders(finder: _ColumnFinder, groups: Groups | None) -> np.ndarray:
    """For each column, the lowest column of its group."""
    leaders = np.arange(finder.n_features)
    if groups is None:
        return leaders
    if isinstance(groups, str) or not isinstance(groups, Iterable):
        raise ValueError(f"feature_groups must be a list of lists of columns; got {groups!r}.")
    is_taken = np.zeros(finder.n_features, dtype=bool)
    for group in groups.values() if isinstance(groups, Mapping) else groups:
        members = finder.positions("Each group in feature_groups", group)
        if len(members) == 0:
            raise ValueError("feature_groups holds an empty group; remove it.")
        shared = members[is_taken[members]]
        if len(shared):
            raise ValueError(
                f"feature_groups overlap in the column {finder.label(shared[0])}. "
                "Put each column in one group at most."
            )
        is_taken[members] = True
        leaders[members] = members.min()
    return leaders
