"""The user's folds, with folds inside their training rows.

The splitter is never applied again, since a list of splits cannot be. The inner folds are cut from
the other folds instead, and so keep whatever those respect: classes, groups, time, gaps.
"""

import math

import numpy as np
from scipy import sparse

from skunsup._core.input.targets import read_groups
from skunsup.feature_selection._task.splits import Split
from skunsup.feature_selection.scoring import Task

# As many as five folds leave inside each. More cost time, and hardly change a search.
_N_INNER_FOLDS = 4
# The spread of a score over fewer test sets says little about its error.
_N_TEST_SETS = 5


class NestedFolds:
    """A score needs a choice that other test rows have made.

    So where a split shares test rows with every other one, or is the only one, all test sets are
    cut into parts. Each part is a fold, and the folds of one split share its training set.

    Attributes
    ----------
    task : Task
        On those folds.
    n_training_sets : int
        The number of the user's splits.
    training_set_of : ndarray of shape (n_folds,)
    are_apart : ndarray of shape (n_folds, n_folds)
        Whether two folds have no test row in common.
    """

    def __init__(self, task: Task) -> None:
        self.n_training_sets = len(task.splits)
        self.training_set_of = np.arange(self.n_training_sets)
        self.task = task
        self._splits = task.splits
        self._is_in_time_order = all(train.max() < test.min() for train, test in task.splits)
        self.are_apart = _are_apart(task)
        if not self.are_apart.any(axis=1).all():
            self._cut_test_sets()

    def inner(self, index: int) -> tuple[np.ndarray, list[Split]]:
        """The rows of a training set, and folds as positions in those."""
        rows = self._splits[index][0]
        splits = self._from_other_splits(rows)
        return rows, splits if len(splits) > 1 else self._from_parts(rows)

    def _from_other_splits(self, rows: np.ndarray) -> list[Split]:
        is_known = np.zeros(self.task.X.shape[0], dtype=bool)
        is_known[rows] = True
        inside = [split for split in self._splits if is_known[split[1]].all()]
        if self._is_in_time_order:
            inside = inside[-_N_INNER_FOLDS:]
        splits = []
        for first in range(min(len(inside), _N_INNER_FOLDS)):
            # Taken in turn, so that rows which are sorted by class spread evenly.
            merged = inside[first::_N_INNER_FOLDS]
            is_train = np.logical_and.reduce([np.isin(rows, train) for train, _ in merged])
            is_test = np.isin(rows, np.concatenate([test for _, test in merged]))
            if is_train.any():
                splits.append((np.flatnonzero(is_train), np.flatnonzero(is_test)))
        return splits

    def _from_parts(self, rows: np.ndarray) -> list[Split]:
        if self._is_in_time_order and "groups" not in self.task.split_params:
            parts = _runs(rows, _N_INNER_FOLDS + 1)
            masks = [(parts < part, parts == part) for part in np.unique(parts)]
        else:
            parts = self._parts(rows, _N_INNER_FOLDS)
            masks = [(parts != part, parts == part) for part in np.unique(parts)]
        splits = [(np.flatnonzero(train), np.flatnonzero(test)) for train, test in masks]
        # A lone row can only be tested on itself.
        return [split for split in splits if len(split[0])] or [(masks[0][1].nonzero()[0],) * 2]

    def _cut_test_sets(self) -> None:
        n_parts = max(math.ceil(_N_TEST_SETS / self.n_training_sets), 2)
        tested = np.unique(np.concatenate([test for _, test in self._splits]))
        part_of_row = np.empty(self.task.X.shape[0], dtype=int)
        part_of_row[tested] = self._parts(tested, n_parts)
        splits = []
        owners = []
        for index, (train, test) in enumerate(self._splits):
            for part in np.unique(part_of_row[test]):
                splits.append((train, test[part_of_row[test] == part]))
                owners.append(index)
        self.task = self.task.with_splits(splits)
        self.training_set_of = np.array(owners)
        self.are_apart = _are_apart(self.task)
        if not self.are_apart.any(axis=1).all():
            raise ValueError("cv holds out too few rows to choose on some and to score on others.")

    def _parts(self, rows: np.ndarray, n_parts: int) -> np.ndarray:
        """A number for each row. A part has whole groups, or else its share of each class."""
        task = self.task
        if "groups" in task.split_params:
            groups = read_groups(np.asarray(task.split_params["groups"]))[rows]
            distinct, codes = np.unique(groups, return_inverse=True)
            if len(distinct) > 1:
                return codes % n_parts
        if task.classes is None or task.y is None:
            return _runs(rows, n_parts)
        codes = np.searchsorted(task.classes, task.y[rows])
        counts = np.bincount(codes)
        # Two parts of a rare class are enough, and every part must have it for a metric like AUC.
        n_parts = min(n_parts, max(counts[counts > 0].min(), 2))
        parts = np.empty(len(rows), dtype=int)
        for code in np.flatnonzero(counts):
            parts[codes == code] = _runs(rows[codes == code], n_parts)
        return parts


def _runs(rows: np.ndarray, n_parts: int) -> np.ndarray:
    """Number runs of neighbouring rows, which may be alike and so belong together."""
    distinct, places = np.unique(rows, return_inverse=True)
    # R² needs two rows in a part.
    n_parts = min(n_parts, max(len(distinct) // 2, 2))
    return places * n_parts // len(distinct)


def _are_apart(task: Task) -> np.ndarray:
    tests = [test for _, test in task.splits]
    rows = np.concatenate(tests)
    bounds = np.cumsum([0, *map(len, tests)])
    is_tested = sparse.csr_array((np.ones(len(rows)), rows, bounds))
    return (is_tested @ is_tested.T).toarray() == 0
