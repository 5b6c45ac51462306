"""KNeighborsClassifier and KNeighborsRegressor, with Euclidean or Manhattan distances."""

from typing import ClassVar

import numpy as np
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from skunsup._core.aliases import Estimator
from skunsup._core.input.numeric import sample_of
from skunsup.feature_selection._task.blocks import Blocks
from skunsup.feature_selection.scoring._family import (
    Family,
    Predictions,
    Response,
    Rows,
    Rule,
    StepPredictor,
    Unsupported,
)
from skunsup.feature_selection.scoring._models import neighbors_kernels as kernels, parameters
from skunsup.feature_selection.scoring._models.neighbors_votes import average, vote

_IS_SQUARED = {"euclidean": True, "l2": True, "manhattan": False, "cityblock": False, "l1": False}
_RULES: dict[str, Rule] = {
    "n_neighbors": parameters.is_count,
    "weights": parameters.among("distance", None),
    "metric": parameters.among(*_IS_SQUARED),
    "p": parameters.among(1, 2),
    "algorithm": parameters.among("ball_tree", "kd_tree", "brute"),
    "leaf_size": parameters.is_count,
    "n_jobs": parameters.is_any,
}
# Fewer subsets than this do not repay sorting the rows by their distance on the base.
_MIN_SUBSETS_TO_SHARE = 3
# Spreads only order the work, so they need not be exact.
_ROWS_FOR_SPREAD = 1024
# In cells of a scan: what keeping the nearest rows adds for each row, and what a query of the
# estimator's tree costs. That grows with each dimension, until the tree is a scan itself.
_SCAN_OVERHEAD = 4
_TREE_QUERY = 12_000
_TREE_GROWTH = 1.6
_MAX_TREE_DIMENSIONS = 20


class Neighbors(Family):
    """Of training rows at one distance, the earlier one is the nearer."""

    serves: ClassVar = {KNeighborsClassifier: _RULES, KNeighborsRegressor: _RULES}
    # The candidates of a call share each test row's distances on the base, so take many.
    cells_per_call = 2**21

    def __init__(self, model: Estimator, rows: Rows) -> None:
        if model.n_neighbors > len(rows.train):
            raise Unsupported("there are fewer rows than neighbours")
        self._train = np.ascontiguousarray(rows.train.T)
        self._spreads = sample_of(rows.train, _ROWS_FOR_SPREAD).std(axis=0)
        self._test = rows.test
        self._y = rows.y
        self._n_classes = len(rows.classes)
        self._is_squared = _IS_SQUARED.get(model.metric, model.p == 2)
        self._n_neighbors = int(model.n_neighbors)
        self._by_distance = model.weights == "distance"
        self._index_mask = 2 ** len(rows.train).bit_length() - 1

    @staticmethod
    def cost(n_train: int, n_test: int, width: int, size: float, is_step: bool) -> float:
        # A step visits few of the rows, and computes one term for each.
        return n_test * (100 + n_train * (0.2 if is_step else 1 + 0.2 * size))

    def predict(self, masks: np.ndarray, response: Response) -> Predictions:
        keys = self._empty_keys(len(masks))
        declined = np.zeros(len(masks), dtype=bool)
        for subset, mask in enumerate(masks):
            columns = np.flatnonzero(mask)
            if len(columns) == 1:
                keys[subset] = self._keys_on_one_column(columns)[0]
            elif self._is_tree_faster(len(columns), 1):
                keys[subset] = 0
                declined[subset] = True
            else:
                kernels.on_subset(*self._data, columns, keys[subset])
        return Predictions(self._respond(keys, response), declined)

    def step(self, base: np.ndarray, adding: bool, n_subsets: int) -> StepPredictor | None:
        is_worthwhile = n_subsets >= _MIN_SUBSETS_TO_SHARE
        if len(base) and (not is_worthwhile or self._is_tree_faster(len(base) + 1, n_subsets)):
            return None

        def predict(blocks: Blocks, response: Response) -> Predictions:
            if not blocks.are_single:
                keys = self._empty_keys(len(blocks))
                if adding:
                    kernels.with_blocks(*self._data, base, blocks.columns, blocks.bounds, keys)
                else:
                    kept = np.setdiff1d(base, blocks.columns)
                    kernels.without_blocks(*self._data, kept, blocks.columns, blocks.bounds, keys)
            elif len(base):
                keys = self._keys_on_flips(base, adding, blocks.columns)
            else:
                keys = self._keys_on_one_column(blocks.columns)
            return Predictions(self._respond(keys, response), np.zeros(len(blocks), dtype=bool))

        return predict

    @property
    def _data(self) -> tuple[np.ndarray, np.ndarray, bool, int]:
        """The first arguments of every search."""
        return self._train, self._test, self._is_squared, self._index_mask

    def _empty_keys(self, n_subsets: int) -> np.ndarray:
        return np.empty((n_subsets, len(self._test), self._n_neighbors), dtype=np.int64)

    def _is_tree_faster(self, size: int, n_sharing: int) -> bool:
        """With many rows in few dimensions, the estimator's tree beats a scan of them all."""
        scan = self._train.shape[1] * (size + _SCAN_OVERHEAD) / n_sharing
        return scan > _TREE_QUERY * _TREE_GROWTH ** min(size, _MAX_TREE_DIMENSIONS)

    def _keys_on_flips(self, base: np.ndarray, adding: bool, columns: np.ndarray) -> np.ndarray:
        # The candidates of a vector stop together, so give it those of a like spread.
        order = np.argsort(self._spreads[columns], kind="stable")
        keys = self._empty_keys(len(columns))
        kernels.on_flips(*self._data, base, adding, columns[order], order, keys)
        return keys

    def _keys_on_one_column(self, columns: np.ndarray) -> np.ndarray:
        train_orders = np.ascontiguousarray(self._train[columns].argsort(axis=1))
        test_orders = np.ascontiguousarray(self._test.T[columns].argsort(axis=1))
        keys = self._empty_keys(len(columns))
        kernels.on_single_columns(*self._data, columns, train_orders, test_orders, keys)
        return keys

    def _respond(self, keys: np.ndarray, response: Response) -> np.ndarray:
        weighting = self._index_mask, self._by_distance, self._is_squared
        if response == "values":
            return average(keys, *weighting, self._y)
        return vote(keys, *weighting, self._y, self._n_classes, response == "labels")
