"""Sums over the rows of a reader. Weights may be None."""

from collections.abc import Iterator

import numpy as np
from sklearn.preprocessing import StandardScaler

from skunsup.feature_selection.scoring._streamed.reader import RowReader

# The rows that one decomposition takes in, for each column. Its triangle is then little of it.
_ROWS_PER_COLUMN = 8


def centred(reader: RowReader, weights: np.ndarray | None) -> RowReader:
    """Going by way of one of the rows makes a constant column exactly zero."""
    weights = np.ones(len(reader.rows)) if weights is None else weights
    origin = reader.table[reader.rows[weights.argmax()]].astype(float)
    raw = reader._replace(shifts=origin, scales=np.ones(len(origin)))
    totals = sum(block @ weights[place] for place, block in raw.blocks())
    return reader._replace(shifts=origin + totals / weights.sum())


def standardized(
    reader: RowReader, scaler: StandardScaler, weights: np.ndarray | None
) -> RowReader:
    """What `scaler` makes of the rows, once it is fitted on them."""
    weights = np.ones(len(reader.rows)) if weights is None else weights
    total = weights.sum()
    deviations = centred(reader, weights)
    means = deviations.shifts
    if scaler.with_mean:
        reader = deviations
    if not scaler.with_std:
        return reader
    variances = mean_squares(deviations, weights)
    # The scaler leaves a column as it is if rounding could explain its variance.
    rounding = total * np.finfo(float).eps
    is_constant = variances <= rounding * variances + (rounding * means) ** 2
    return reader._replace(scales=1 / np.sqrt(np.where(is_constant, 1.0, variances)))


def mean_squares(reader: RowReader, weights: np.ndarray) -> np.ndarray:
    totals = np.zeros(len(reader.shifts))
    for place, block in reader.blocks():
        totals += np.square(block, out=block) @ weights[place]
    return totals / weights.sum()


def products(reader: RowReader, weights: np.ndarray | None, leading: np.ndarray) -> np.ndarray:
    """The weighted products of the columns of `leading`, and then of the reader's."""
    size = leading.shape[1] + len(reader.shifts)
    total = np.zeros((size, size))
    for block in _weighted_blocks(reader, weights, leading):
        total += block @ block.T
    return total


def triangle(reader: RowReader, weights: np.ndarray | None, leading: np.ndarray) -> np.ndarray:
    """A few rows with the same `products`, found without squaring the condition number."""
    size = leading.shape[1] + len(reader.shifts)
    parts: list[np.ndarray] = []
    for block in _weighted_blocks(reader, weights, leading):
        parts.append(block.T.copy())
        if sum(map(len, parts)) > _ROWS_PER_COLUMN * size:
            parts = [np.asarray(np.linalg.qr(np.vstack(parts), mode="r"))]
    return np.vstack(parts)


def _weighted_blocks(
    reader: RowReader, weights: np.ndarray | None, leading: np.ndarray
) -> Iterator[np.ndarray]:
    n_leading = leading.shape[1]
    for place, block in reader.blocks(n_spare=n_leading):
        block[:n_leading] = leading[place].T
        if weights is not None:
            block *= np.sqrt(weights[place])
        yield block
