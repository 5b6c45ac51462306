"""Columns as users name them: by name or by position."""

from collections.abc import Iterable, Mapping
from typing import TypeAlias

import numpy as np

from skunsup._core.params import is_integer

# Columns by name or position, and lists or a dict of such groups.
Columns: TypeAlias = Iterable[str | int]
Groups: TypeAlias = Iterable[Columns] | Mapping[str, Columns]

_MAX_NAMES_SHOWN = 20


class ColumnFinder:
    def __init__(self, n_features: int, names: list | None) -> None:
        self.n_features = n_features
        self._names = names
        self._positions = {} if names is None else {name: at for at, name in enumerate(names)}

    def label(self, position: int) -> str:
        return str(position) if self._names is None else repr(self._names[position])

    def lacks_name(self, name: object) -> bool:
        """Whether the columns have names, and this is a name that none has."""
        return self._names is not None and isinstance(name, str) and name not in self._positions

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
