"""Some rows of a table, a block at a time."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from skunsup._core.execution.chunks import slices
from skunsup._core.execution.jit import kernel

# A block stays in the processor's second cache, and still repays the calls that are made for it.
_CELLS_PER_BLOCK = 2**16
_MIN_ROWS_PER_BLOCK = 256
_MAX_ROWS_PER_BLOCK = 2048
# So many rows of the table stay in the first cache while their columns are taken in turn.
_ROWS_PER_TILE = 16


class RowReader(NamedTuple):
    """Gives ``(table[rows] - shifts) * scales`` in float64, whatever the type of the table."""

    table: np.ndarray
    rows: np.ndarray
    shifts: np.ndarray
    scales: np.ndarray

    def blocks(
        self, columns: np.ndarray | None = None, n_spare: int = 0
    ) -> Iterator[tuple[slice, np.ndarray]]:
        """Each block's place among `rows`, and its values by column and row.

        The caller may overwrite a block, and must fill its first `n_spare` columns.
        """
        columns = np.arange(len(self.shifts)) if columns is None else columns
        height = n_spare + len(columns)
        size = min(max(_CELLS_PER_BLOCK // height, _MIN_ROWS_PER_BLOCK), _MAX_ROWS_PER_BLOCK)
        buffer = np.empty(height * size)
        for place in slices(len(self.rows), size):
            rows = self.rows[place]
            block = buffer[: height * len(rows)].reshape(height, len(rows))
            _fill(self.table, rows, columns, self.shifts, self.scales, block[n_spare:])
            yield place, block

    def like(self, other: "RowReader") -> "RowReader":
        """These rows, in the origin and the units of `other`."""
        return other._replace(rows=self.rows)


def reader_of(table: np.ndarray, rows: np.ndarray) -> RowReader:
    # Tables that may and may not be written would each compile the kernel.
    view = np.asarray(table).view()
    view.flags.writeable = False
    return RowReader(view, rows, np.zeros(table.shape[1]), np.ones(table.shape[1]))


@kernel
def _fill(
    table: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    shifts: np.ndarray,
    scales: np.ndarray,
    out: np.ndarray,
) -> None:
    is_by_column = table.strides[0] < table.strides[1]
    rows_per_tile = len(rows) if is_by_column else _ROWS_PER_TILE
    for start in range(0, len(rows), rows_per_tile):
        first = np.uint64(start)
        stop = np.uint64(min(start + rows_per_tile, len(rows)))
        for place in range(len(columns)):
            column = np.uint64(columns[place])
            shift = shifts[column]
            scale = scales[column]
            for at in range(first, stop):
                out[place, at] = (table[np.uint64(rows[at]), column] - shift) * scale
