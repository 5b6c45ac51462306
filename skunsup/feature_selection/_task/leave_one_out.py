"""The splits of leave-one-out, in memory that is linear in the rows."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import TypeAlias, overload

import numpy as np

# Training rows and test rows.
Split: TypeAlias = tuple[np.ndarray, np.ndarray]


class LeaveOneOutSplits(Sequence[Split]):
    """Makes each split when it is asked for. `rows` has the row that each one leaves out."""

    def __init__(self, rows: np.ndarray) -> None:
        self.rows = rows

    def __len__(self) -> int:
        return len(self.rows)

    @overload
    def __getitem__(self, index: int) -> Split: ...

    @overload
    def __getitem__(self, index: slice) -> list[Split]: ...

    def __getitem__(self, index: int | slice) -> Split | list[Split]:
        if isinstance(index, slice):
            return [self[at] for at in range(len(self))[index]]
        return _without(self.rows[index], len(self))


def gathered(splits: Iterable[Split], n_rows: int) -> Sequence[Split]:
    """A list, unless each row is left out alone and once, as under ``KFold(n_rows)``."""
    splits = iter(splits)
    left_out: list[int] = []
    rest = []
    for train, test in splits:
        if len(test) != 1 or not np.array_equal(train, _without(test[0], n_rows)[0]):
            rest = [(train, test)]
            break
        left_out.append(test[0])
    if not rest and sorted(left_out) == list(range(n_rows)):
        return LeaveOneOutSplits(np.array(left_out))
    return list(chain((_without(row, n_rows) for row in left_out), rest, splits))


def _without(row: int, n_rows: int) -> Split:
    return np.delete(np.arange(n_rows), row), np.array([row])
