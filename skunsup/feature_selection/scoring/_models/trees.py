"""Decision trees, random forests and extremely randomized trees.

They are grown by scikit-learn's rules but with other random numbers, which also settle the ties
between columns. So a score is distributed as a refit's over its seeds, and is not equal to it.
"""

import copy
import math
from typing import ClassVar, NamedTuple

import numpy as np
from sklearn.utils import check_random_state

from skunsup._core.aliases import Estimator
from skunsup._core.execution.chunks import slices
from skunsup._numerics.trees import Columns, Grown, Orders, Pools, Target, grow
from skunsup.feature_selection._task.blocks import Blocks
from skunsup.feature_selection.scoring._family import Predictions, Response, Unsupported
from skunsup.feature_selection.scoring._models.bags import Bags
from skunsup.feature_selection.scoring._models.tree_parameters import SERVED, n_drawn, rules_of
from skunsup.feature_selection.scoring._on_demand import FoldColumns, OnDemandFamily

# Trees are added up in batches of this many, so that no sum depends on the number of threads.
_TREES_PER_BATCH = 5
# In nanoseconds: a job is long enough to repay its thread, and threads still end together.
_JOB_COST = 5e6
# A cell has a float32 value, a 32-bit place and a 64-bit entry.
_BYTES_PER_CELL = 16
_BYTES_PER_WEIGHT = 8
# Columns are read about this many cells at a time, since they arrive as float64.
_CELLS_PER_READ = 2**20


class _Sorted(NamedTuple):
    """Some of the fold's columns, ready for growing."""

    columns: Columns
    orders: Orders
    # Those with a value beyond float32, which scikit-learn refuses.
    is_infinite: np.ndarray


class Trees(OnDemandFamily):
    """All subsets get the same bootstrap samples, and a column the same draws at each node."""

    serves: ClassVar = SERVED
    takes_weights = True
    # The subsets of a call share the bags, and the threads.
    cells_per_call = 2**19

    def __init__(self, model: Estimator, fold: FoldColumns) -> None:
        self._fold = fold
        self._max_features = model.max_features
        self._rules = rules_of(model, len(fold.y))
        self._bags = Bags(model, fold)
        self._n_trees = self.n_members(model)
        random_state = check_random_state(copy.copy(model.random_state))
        seeds = random_state.randint(2**63, size=self._n_trees, dtype=np.uint64)
        self._seeds = [seeds[batch] for batch in slices(self._n_trees, _TREES_PER_BATCH)]
        self._kept_weights: dict[int, np.ndarray] = {}
        self._keeps_weights = _BYTES_PER_WEIGHT * self._n_trees * len(fold.y) < fold.spare_bytes / 2
        n_cells = (len(fold.y) + fold.n_test) * fold.n_columns
        self._all_columns: _Sorted | None = None
        if _BYTES_PER_CELL * n_cells < fold.spare_bytes / 2:
            self._all_columns = self._sorted(np.ones(fold.n_columns, dtype=bool))
        self._set_target()

    @classmethod
    def check(cls, model: Estimator) -> None:
        super().check(model)
        for name in ("max_samples", "oob_score"):
            if getattr(model, name, None) and not model.bootstrap:
                raise Unsupported(f"{type(model).__name__} has {name} without bootstrap")

    @staticmethod
    def n_members(model: Estimator) -> int:
        return int(getattr(model, "n_estimators", 1))

    @staticmethod
    def cost(n_train: int, n_test: int, width: int, size: float, is_step: bool) -> float:
        # A pass takes about 1.5 ns a row. Each level makes one for each column, and about four to
        # add up its nodes and to part their rows.
        return 1.5 * n_train * math.log2(n_train + 1) * (4 + size)

    def predict(self, masks: np.ndarray, response: Response) -> Predictions:
        sums, _, declined = self._grow(masks, truth=np.empty((0, 0)))
        means = sums / self._n_trees
        if response == "values":
            return Predictions(means + self._origin[:, None], declined)
        if response == "probabilities":
            return Predictions(means, declined)
        labels = means > 0.5 if self._target.width == 1 else means.argmax(axis=1, keepdims=True)
        return Predictions(labels, declined)

    def importances(self, mask: np.ndarray, y_test: np.ndarray) -> np.ndarray:
        classes = self._fold.classes
        if len(classes):
            truth = y_test[:, None] == classes[-self._target.width :]
        else:
            truth = y_test.reshape(len(y_test), -1) - self._origin
        return self._grow(mask[None], np.array(truth, dtype=float, order="C"))[1]

    def _set_target(self) -> None:
        y = self._fold.y
        n_classes = len(self._fold.classes)
        # What scikit-learn's impurity is, in units of the squared error of the target.
        scale = 1.0
        if n_classes == 0:
            self._origin = np.median(y, axis=0)
            self._target = Target.of_numbers(y - self._origin)
            scale = 1 / y.shape[1]
        elif n_classes == 2 and not self._rules.is_entropy:
            # The second class alone gives the same splits sooner.
            self._target = Target.of_numbers(y)
            scale = 2.0
        else:
            self._target = Target.of_classes(y)
        self._rules = self._rules._replace(min_gain_share=self._rules.min_gain_share / scale)

    def _grow(
        self, masks: np.ndarray, truth: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The trees' predictions added up, each column's gains, and the subsets to decline."""
        table = self._all_columns or self._sorted(masks.max(axis=0))
        own_masks = masks[:, table.columns.keys]
        sizes = own_masks.sum(axis=1)
        members = Blocks(own_masks.nonzero()[1], np.append(0, sizes.cumsum()))
        drawn = n_drawn(self._max_features, sizes)

        def grow_part(job: tuple[slice, int]) -> Grown:
            subsets, batch = job
            part = members[subsets]
            pools = Pools(np.ascontiguousarray(part.columns), part.bounds, drawn[subsets])
            trees = self._weights(batch), self._seeds[batch]
            return grow(
                table.columns, table.orders, self._target, self._rules, pools, *trees, truth
            )

        cost = len(self._seeds[0]) * self.cost(len(self._fold.y), 0, 1, sizes.mean(), False)
        parts = slices(len(masks), math.ceil(_JOB_COST / cost))
        jobs = [(subsets, batch) for subsets in parts for batch in range(len(self._seeds))]
        sums = np.zeros((len(masks), self._target.width, self._fold.n_test))
        gains = np.zeros(masks.shape[1])
        for (subsets, _), grown in zip(jobs, self._fold.mapper(grow_part, jobs), strict=True):
            sums[subsets] += grown.sums
            gains[table.columns.keys] += grown.gains
        return sums, gains, own_masks @ table.is_infinite

    def _weights(self, batch: int) -> np.ndarray:
        weights = self._kept_weights.get(batch)
        if weights is None:
            weights = self._bags.draw(self._seeds[batch])
            if self._keeps_weights:
                self._kept_weights[batch] = weights
        return weights

    def _sorted(self, mask: np.ndarray) -> _Sorted:
        keys = np.flatnonzero(mask)
        train = np.empty((len(keys), len(self._fold.y)), np.float32)
        test = np.empty((len(keys), self._fold.n_test), np.float32)
        for part in slices(len(keys), _CELLS_PER_READ // train.shape[1] + 1):
            train[part], test[part] = (table.T for table in self._fold.take(keys[part]))
        is_infinite = np.isinf(train).max(axis=1) | np.isinf(test).max(axis=1)
        train[is_infinite] = 0
        columns = Columns(train, test, keys, is_label=np.zeros(len(keys), dtype=bool))
        orders = Orders.none() if self._rules.is_random else Orders.of(train)
        return _Sorted(columns, orders, is_infinite)
