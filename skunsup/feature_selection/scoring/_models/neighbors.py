"""KNeighborsClassifier and KNeighborsRegressor, with Euclidean or Manhattan distances."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from skunsup.feature_selection.scoring import _family as family
from skunsup.feature_selection.scoring._family import Family, Predictor, Rows, Rule, Unsupported
from skunsup.feature_selection.scoring._models import neighbors_kernels as kernels

_IS_SQUARED = {"euclidean": True, "l2": True, "manhattan": False, "cityblock": False, "l1": False}
_RULES: dict[str, Rule] = {
    "n_neighbors": family.is_count,
    "weights": family.among("distance", None),
    "metric": family.among(*_IS_SQUARED),
    "p": family.among(1, 2),
    "algorithm": family.among("ball_tree", "kd_tree", "brute"),
    "leaf_size": family.is_count,
    "n_jobs": family.is_any,
}


class Neighbors(Family):
    """Of training rows at one distance, the earlier one is the nearer."""

    serves: ClassVar = {KNeighborsClassifier: _RULES, KNeighborsRegressor: _RULES}
    takes_weights = False
    # The candidates of a call share each test row's distances on the base.
    cells_per_call = 2**21

    def __init__(self, model: Any, load: Callable[[], Rows], response: str) -> None:
        train, test, self._y, _, self._classes, self._codes = load()
        if model.n_neighbors > len(train):
            raise Unsupported("there are fewer rows than neighbours")
        self._train, self._test = np.ascontiguousarray(train.T), test
        self._is_squared = _IS_SQUARED.get(model.metric, model.p == 2)
        self._n_neighbors, self._by_distance = int(model.n_neighbors), model.weights == "distance"
        self._index_mask = 2 ** len(train).bit_length() - 1
        self._response = response

    @staticmethod
    def cost(n_train: int, n_test: int, width: int, size: float, is_flip: bool) -> float:
        return n_test * (100 + n_train * (0.2 if is_flip else 1 + 0.2 * size))

    def predict(self, masks: np.ndarray) -> np.ndarray:
        keys = self._empty_keys(len(masks))
        is_left = np.zeros(len(masks), dtype=bool)
        for subset, mask in enumerate(masks):
            columns = np.flatnonzero(mask)
            if len(columns) == 1:
                keys[subset] = self._keys_on_one_column(columns)[0]
            elif self._is_tree_faster(len(columns), 1):
                keys[subset], is_left[subset] = 0, True
            else:
                kernels.on_subset(*self._data, columns, keys[subset])
        response = self._respond(keys)
        response[is_left, 0, 0] = np.nan
        return response

    def flips(self, base: np.ndarray, adding: bool, n_flips: int) -> Predictor | None:
        if len(base) == 0:
            return lambda positions: self._respond(self._keys_on_one_column(positions))
        if n_flips < 3 or self._is_tree_faster(len(base) + 1, n_flips):
            return None

        def predict(positions: np.ndarray) -> np.ndarray:
            # Candidates stop in blocks, and those of a like spread stop together.
            order = np.argsort(self._spreads[positions], kind="stable")
            keys = self._empty_keys(len(positions))
            blocks = kernels.in_blocks(self._train[positions[order]])
            kernels.on_flips(*self._data, base, adding, blocks, positions[order], order, keys)
            return self._respond(keys)

        return predict

    @property
    def _data(self) -> tuple:
        return self._train, self._test, self._is_squared, self._index_mask

    @cached_property
    def _spreads(self) -> np.ndarray:
        return self._train.std(axis=1)

    def _empty_keys(self, n_subsets: int) -> np.ndarray:
        return np.empty((n_subsets, len(self._test), self._n_neighbors), dtype=np.int64)

    def _is_tree_faster(self, size: int, n_sharing: int) -> bool:
        """With many rows in few dimensions, the estimator's tree beats a scan of them all."""
        return self._train.shape[1] * (size + 4) / n_sharing > 12_000 * 1.6 ** min(size, 20)

    def _keys_on_one_column(self, columns: np.ndarray) -> np.ndarray:
        keys = self._empty_keys(len(columns))
        orders = self._train[columns].argsort(axis=1), self._test.T[columns].argsort(axis=1)
        kernels.on_single_columns(*self._data, columns, *map(np.ascontiguousarray, orders), keys)
        return keys

    def _respond(self, keys: np.ndarray) -> np.ndarray:
        rule = self._index_mask, self._by_distance, self._is_squared
        if self._response == "values":
            return kernels.average(keys, *rule, self._y)
        wants_labels = self._response == "labels"
        return kernels.vote(keys, *rule, self._y, self._codes, wants_labels)
