"""A kind of family that keeps no copy of its rows."""

from abc import abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np

from skunsup._core.aliases import Estimator
from skunsup.feature_selection.scoring._family import Family, Predictions, Response, Rows
from skunsup.feature_selection.scoring._models.responses import from_decisions
from skunsup.feature_selection.scoring._streamed.reader import RowReader

# One reading of the rows serves half as many subsets as the table has columns, within these bounds.
# Their predictions are held together on each thread, and a metric may make a few copies of them.
_MIN_SUBSETS_PER_READING = 8
_MAX_SUBSETS_PER_READING = 64


def subsets_per_reading(n_columns: int) -> int:
    return min(max((n_columns + 1) // 2, _MIN_SUBSETS_PER_READING), _MAX_SUBSETS_PER_READING)


class StreamedRows(NamedTuple):
    train: RowReader
    test: RowReader
    # Without any column.
    targets: Rows

    @property
    def classes(self) -> np.ndarray:
        return self.targets.classes


class StreamedFamily(Family):
    """A linear model. A subclass finds coefficients for the columns that it gives `_test_on`."""

    takes_weights = True
    # The family that does the same on a copy of the rows.
    stands_in_for: ClassVar[type[Family]]

    @abstractmethod
    def __init__(self, model: Estimator, rows: StreamedRows) -> None: ...

    @staticmethod
    @abstractmethod
    def can_stream(model: Estimator, n_rows: int, n_columns: int, n_classes: int) -> bool: ...

    def _test_on(self, test: RowReader) -> None:
        self._test = test
        self.cells_per_call = subsets_per_reading(len(test.shifts)) * len(test.rows)

    def _respond(
        self, coefs: np.ndarray, intercepts: np.ndarray, declined: np.ndarray, response: Response
    ) -> Predictions:
        """`coefs` are by subset, output and column. `intercepts` broadcast to the first two."""
        n_subsets, n_outputs, _ = coefs.shape
        coefs = np.where(declined[:, None, None], 0.0, coefs)
        columns = np.flatnonzero(coefs.any(axis=(0, 1)))
        offsets = np.broadcast_to(intercepts, (n_subsets, n_outputs))[:, :, None]
        matrix = np.concatenate([offsets, coefs[:, :, columns]], axis=2)
        matrix = matrix.reshape(n_subsets * n_outputs, -1)
        width = 1 if response == "labels" else n_outputs
        values = np.empty((n_subsets, width, len(self._test.rows)))
        for place, block in self._test.blocks(columns, n_spare=1):
            block[0] = 1.0
            decisions = (matrix @ block).reshape(n_subsets, n_outputs, -1)
            values[:, :, place], declined = from_decisions(decisions, response, declined)
        return Predictions(values, declined)
