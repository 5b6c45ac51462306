"""The user's folds, with folds inside their training rows.

The splitter is never applied again, since a list of splits cannot be. The inner folds are cut from
the other folds instead, and so keep whatever those respect: classes, groups, time, gaps.
"""

import math
from collections.abc import Sequence

import numpy as np

from skunsup.feature_selection._nested.overlaps import Overlaps, as_indicators
from skunsup.feature_selection._nested.parts import parts_of_rows, runs_of_rows
from skunsup.feature_selection._task.criteria import is_criterion
from skunsup.feature_selection._task.splits import Split
from skunsup.feature_selection.scoring import Task, is_pooled

# Five folds leave four inside each training set. More cost time, and hardly change a search.
_N_INNER_FOLDS = 4
# The spread of a score over fewer test sets says little about its error.
_N_TEST_SETS = 5
# More folds than this, as those of leave-one-out, would repeat nearly the same search.
_MAX_TRAINING_SETS = 10


class NestedFolds:
    """The folds that score, and the training sets that are searched for them.

    Usually each of the user's splits is one of both. There are three exceptions.

    - A score needs a choice that other test rows have made. So where a split shares test rows with
      every other one, or is the only one, all test sets are cut into parts, and each is a fold.
    - Very many disjoint folds are taken in blocks, and a block's training set is the rows on which
      all its folds train.
    - A metric that leave-one-out must pool needs several test rows, so there each block is a fold.

    Attributes
    ----------
    task : Task
        On those folds.
    n_training_sets : int
    training_set_of : ndarray of shape (n_folds,)
    overlaps : Overlaps
    """

    def __init__(self, task: Task) -> None:
        if is_criterion(task.scoring):
            raise ValueError(
                f"A size is chosen here on held-out folds, and scoring={task.scoring!r} has none. "
                "A criterion chooses the size itself, with n_features_to_select='auto' in a "
                "ForwardSelector or any other wrapper."
            )
        if is_pooled(task):
            task = task.with_splits(_in_blocks(task))
        self.task = task
        self._n_rows = task.X.shape[0]
        every_row = np.arange(self._n_rows)
        self._tested = as_indicators([test for _, test in task.splits], self._n_rows)
        # Under leave-one-out, the rows that a split does not train on are far fewer than the rest.
        left_out = [every_row[~self._mask(train)] for train, _ in task.splits]
        self._left_out = as_indicators(left_out, self._n_rows)
        # The rows between a training set and its test set. It is negative unless time orders them.
        self._gap = min(int(test.min() - train.max()) - 1 for train, test in task.splits)
        self.training_set_of = self._blocks_of_splits()
        self.n_training_sets = int(self.training_set_of.max()) + 1
        self._training_sets = [
            self._training_rows(np.flatnonzero(self.training_set_of == index))
            for index in range(self.n_training_sets)
        ]
        self.overlaps = Overlaps(self._tested, self.training_set_of)
        if not self.overlaps.each_has_one_apart:
            self._cut_test_sets(task.splits)

    def inner(self, index: int) -> tuple[np.ndarray, list[Split]]:
        """The rows of a training set, and folds as positions in those."""
        rows = self._training_sets[index]
        splits = self._from_other_splits(rows)
        return rows, splits if len(splits) > 1 else self._from_parts(rows)

    @property
    def _is_in_time_order(self) -> bool:
        return self._gap >= 0

    def _blocks_of_splits(self) -> np.ndarray:
        """For each split, the number of the training set that it gets."""
        numbers = np.arange(len(self.task.splits))
        tests_overlap = self._tested.sum(axis=0).max() > 1
        if len(numbers) <= _MAX_TRAINING_SETS or tests_overlap:
            return numbers
        if self._is_in_time_order:
            blocks = numbers * _MAX_TRAINING_SETS // len(numbers)
        else:
            # Taken in turn, so that rows which are sorted by class spread evenly.
            blocks = numbers % _MAX_TRAINING_SETS
        # A sliding window, or a wide embargo, may leave a block's folds few rows in common.
        n_shared = [len(self._training_rows(numbers[blocks == block])) for block in set(blocks)]
        n_least = min(len(train) for train, _ in self.task.splits)
        return blocks if min(n_shared) > n_least / 2 else numbers

    def _training_rows(self, splits: np.ndarray) -> np.ndarray:
        """Those on which all of these splits train."""
        rows = self.task.splits[splits[0]][0]
        return rows[self._all_train_on(splits)[rows]]

    def _all_train_on(self, splits: np.ndarray) -> np.ndarray:
        """For each row of the table, whether none of these splits leaves it out of training."""
        return self._left_out[splits].sum(axis=0) == 0

    def _mask(self, rows: np.ndarray) -> np.ndarray:
        return np.bincount(rows, minlength=self._n_rows) > 0

    def _from_other_splits(self, rows: np.ndarray) -> list[Split]:
        """Merge the splits whose test rows all lie among `rows` into a few folds."""
        n_tested_outside = self._tested @ ~self._mask(rows)
        inside = np.flatnonzero(n_tested_outside == 0)
        if self._is_in_time_order:
            inside = inside[-_N_INNER_FOLDS:]
        splits = []
        for first in range(min(len(inside), _N_INNER_FOLDS)):
            merged = inside[first::_N_INNER_FOLDS]
            is_train = self._all_train_on(merged)[rows]
            is_test = self._tested[merged].sum(axis=0)[rows] > 0
            if is_train.any():
                splits.append((np.flatnonzero(is_train), np.flatnonzero(is_test)))
        return splits

    def _from_parts(self, rows: np.ndarray) -> list[Split]:
        trains_on_past = self._is_in_time_order and "groups" not in self.task.split_params
        if trains_on_past:
            # The first run has no past, and so gives no fold.
            parts = runs_of_rows(rows, _N_INNER_FOLDS + 1)
        else:
            parts = parts_of_rows(self.task, rows, _N_INNER_FOLDS)
        splits = []
        for part in np.unique(parts):
            test = np.flatnonzero(parts == part)
            is_train = rows < rows[test].min() - self._gap if trains_on_past else parts != part
            if is_train.any():
                splits.append((np.flatnonzero(is_train), test))
        # Rows too few to split can only be tested on themselves.
        everything = np.arange(len(rows))
        return splits or [(everything, everything)]

    def _cut_test_sets(self, given: Sequence[Split]) -> None:
        n_parts = max(math.ceil(_N_TEST_SETS / len(given)), 2)
        tested = np.flatnonzero(self._tested.sum(axis=0))
        part_of_row = np.empty(self._n_rows, dtype=int)
        part_of_row[tested] = parts_of_rows(self.task, tested, n_parts)
        splits = []
        owners = []
        for index, (train, test) in enumerate(given):
            for part in np.unique(part_of_row[test]):
                splits.append((train, test[part_of_row[test] == part]))
                owners.append(index)
        self.task = self.task.with_splits(splits)
        self.training_set_of = np.array(owners)
        tests = [test for _, test in splits]
        part_of_fold = np.unique([part_of_row[test[0]] for test in tests], return_inverse=True)[1]
        self.overlaps = Overlaps(as_indicators(tests, self._n_rows), part_of_fold)
        if not self.overlaps.each_has_one_apart:
            raise ValueError("cv holds out too few rows to choose on some and to score on others.")


def _in_blocks(task: Task) -> list[Split]:
    rows = np.arange(task.X.shape[0])
    parts = parts_of_rows(task, rows, _MAX_TRAINING_SETS)
    return [(rows[parts != part], rows[parts == part]) for part in np.unique(parts)]
