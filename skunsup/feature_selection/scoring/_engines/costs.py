"""What a family's work is expected to cost, and how much of it to take at a time."""

import math

import numpy as np

from skunsup._core.aliases import Estimator
from skunsup._core.execution import stopping
from skunsup.feature_selection._task.blocks import Blocks, Candidates, Step
from skunsup.feature_selection._task.task import Task
from skunsup.feature_selection.scoring._family import Family
from skunsup.feature_selection.scoring._on_demand import OnDemandFamily
from skunsup.feature_selection.scoring._streamed.family import StreamedFamily, subsets_per_reading

# The most that a piece of a batch should cost.
_PIECE_COST = 1e9
# Under a deadline, the piece under way is lost. So it takes this share of the time that is left.
_SHARE_OF_TIME_LEFT = 0.05
# However little time is left, a piece may cost this much: a hundredth of a second.
_MIN_PIECE_COST = 1e7
_NANOSECONDS_PER_SECOND = 1e9
# Each piece of a step prepares its base anew, which so many subsets repay.
_MIN_STEPS_PER_PIECE = 32
# But checkpoints wait for a piece, which may grow by this factor at most.
_MAX_STRETCH = 4


class Costs:
    """In nanoseconds on one fold.

    Attributes
    ----------
    mean_block_width : float
        How many of the model's columns a column of X becomes. The engine sets it, once it knows.
    """

    def __init__(self, task: Task, family: type[Family], model: Estimator) -> None:
        self.mean_block_width = 1.0
        self._task = task
        self._family = family
        self._n_members = family.n_members(model) if issubclass(family, OnDemandFamily) else 1

    def of_subset(self, subsets: Candidates, n_test: int | None = None) -> float:
        """That of one of `subsets`."""
        task = self._task
        assert task.y is not None
        train, test = task.splits[0]
        n_train = len(train)
        n_test = n_test or len(test)
        width = task.y[0].size if task.classes is None else len(task.classes)
        if not isinstance(subsets, Step):
            size = np.count_nonzero(subsets) / len(subsets) * self.mean_block_width
            return self._n_members * self._family.cost(n_train, n_test, width, size, False)
        size = (np.count_nonzero(subsets.base) + 1) * self.mean_block_width
        n_changed = len(subsets.blocks.columns) / len(subsets) * self.mean_block_width
        return self._n_members * n_changed * self._family.cost(n_train, n_test, width, size, True)

    def of_addition(self, size: int) -> float:
        """That of a forward step's candidate of `size` columns."""
        n_features = self._task.X.shape[1]
        base = np.arange(n_features) < size - 1
        last = Blocks.of_one(np.array([n_features - 1]))
        return self.of_subset(Step(base, last, adding=True))

    def piece_size(self, subsets: Candidates, n_folds: int, n_test: int | None = None) -> int:
        """How many of these subsets to take at a time, on so many folds of so many test rows."""
        cost = self.of_subset(subsets, n_test) * n_folds
        seconds_left = stopping.seconds_left()
        affordable = _SHARE_OF_TIME_LEFT * _NANOSECONDS_PER_SECOND * seconds_left
        piece_cost = min(max(affordable, _MIN_PIECE_COST), _PIECE_COST)
        size = max(int(piece_cost / cost), 1)
        has_deadline = seconds_left < math.inf
        if issubclass(self._family, StreamedFamily) and not has_deadline:
            return max(size, subsets_per_reading(self._task.X.shape[1]))
        if isinstance(subsets, Step) and not issubclass(self._family, OnDemandFamily):
            return max(size, min(_MIN_STEPS_PER_PIECE, _MAX_STRETCH * size))
        return size
