"""Nearest neighbours without each row: one neighbour more is found, and the row itself dropped."""

import numpy as np
from sklearn.base import clone
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from skunsup._core.aliases import Estimator
from skunsup._core.execution.jit import kernel
from skunsup._core.execution.polling import must_stop
from skunsup.feature_selection._task.blocks import Blocks
from skunsup.feature_selection.scoring._family import Predictions, Response, Rows, StepPredictor
from skunsup.feature_selection.scoring._leave_one_out.forms.form import ClosedForm
from skunsup.feature_selection.scoring._models import neighbors_kernels as kernels
from skunsup.feature_selection.scoring._models.neighbors import Neighbors


class LeftOutNeighbors(Neighbors, ClosedForm):
    """Behind a scaler, each row measures its distances in units of its own."""

    models = KNeighborsClassifier, KNeighborsRegressor

    def __init__(self, model: Estimator, rows: Rows, scales: np.ndarray | None) -> None:
        super().__init__(clone(model).set_params(n_neighbors=model.n_neighbors + 1), rows)
        self._scales = scales

    def predict(self, masks: np.ndarray, response: Response) -> Predictions:
        if self._scales is None:
            return super().predict(masks, response)
        no_base = np.empty(0, dtype=np.int64)
        return self._in_own_units(no_base, True, Blocks.from_masks(masks), response)

    def step(self, base: np.ndarray, adding: bool, n_subsets: int) -> StepPredictor | None:
        if self._scales is None:
            return super().step(base, adding, n_subsets)
        return lambda blocks, response: self._in_own_units(base, adding, blocks, response)

    def _in_own_units(
        self, base: np.ndarray, adding: bool, blocks: Blocks, response: Response
    ) -> Predictions:
        assert self._scales is not None
        needed = np.union1d(base, blocks.columns)
        shared = np.searchsorted(needed, base if adding else np.setdiff1d(base, blocks.columns))
        changes = adding, shared, np.searchsorted(needed, blocks.columns), blocks.bounds
        keys = self._empty_keys(len(blocks))
        table = self._train[needed], self._scales.take(needed, axis=1)
        _fill_keys(*table, self._is_squared, self._index_mask, *changes, keys)
        return Predictions(self._respond(keys, response), np.zeros(len(blocks), dtype=bool))

    def _is_tree_faster(self, size: int, n_sharing: int) -> bool:
        """It would have to be built once for each row."""
        return False

    def _respond(self, keys: np.ndarray, response: Response) -> np.ndarray:
        return super()._respond(_without_self(keys, self._index_mask), response)


@kernel
def _without_self(keys: np.ndarray, index_mask: int) -> np.ndarray:
    """If earlier copies of a row crowd it out of its own list, the last of them goes instead."""
    n_subsets, n_rows, n_found = keys.shape
    others = np.empty((n_subsets, n_rows, n_found - 1), np.int64)
    for subset in range(n_subsets):
        for row in range(n_rows):
            is_past_self = False
            for rank in range(n_found - 1):
                is_past_self |= keys[subset, row, rank] & index_mask == row
                others[subset, row, rank] = keys[subset, row, rank + is_past_self]
    return others


@kernel
def _fill_keys(
    columns: np.ndarray,
    scales: np.ndarray,
    is_squared: bool,
    index_mask: int,
    adding: bool,
    shared: np.ndarray,
    changed: np.ndarray,
    bounds: np.ndarray,
    keys: np.ndarray,
) -> None:
    """Each row is moved to the origin, and searched for in a table that is scaled for it."""
    scaled = np.empty(columns.shape)
    origin = np.zeros((1, len(columns)))
    nearest = np.empty((len(keys), 1, keys.shape[2]), np.int64)
    for query in range(columns.shape[1]):
        if must_stop(columns.size):
            return
        for column in range(len(columns)):
            own = columns[column, query]
            factor = 1 / scales[query, column]
            for row in range(columns.shape[1]):
                scaled[column, row] = (columns[column, row] - own) * factor
        search = scaled, origin, is_squared, index_mask, shared, changed, bounds, nearest
        if adding:
            kernels.with_blocks(*search)
        else:
            kernels.without_blocks(*search)
        for subset in range(len(keys)):
            for rank in range(keys.shape[2]):
                keys[subset, query, rank] = nearest[subset, 0, rank]
