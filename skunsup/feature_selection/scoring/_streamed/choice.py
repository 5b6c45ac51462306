"""Which tasks are streamed, and the rows of their folds."""

import numpy as np
from sklearn.preprocessing import StandardScaler

from skunsup.feature_selection._task.criteria import is_criterion
from skunsup.feature_selection._task.folds import Folds
from skunsup.feature_selection._task.leave_one_out import LeaveOneOutSplits
from skunsup.feature_selection._task.stages import Stage
from skunsup.feature_selection.scoring._family import Family, Rows
from skunsup.feature_selection.scoring._streamed.family import StreamedFamily, StreamedRows
from skunsup.feature_selection.scoring._streamed.least_squares import StreamedLeastSquares
from skunsup.feature_selection.scoring._streamed.logistic import StreamedLogistic
from skunsup.feature_selection.scoring._streamed.moments import standardized
from skunsup.feature_selection.scoring._streamed.reader import reader_of

# A smaller table takes under 64 MB, and its copies hardly matter.
MIN_CELLS = 2**23
# With fewer rows, a sample that is large enough to start a fit would be much of them.
MIN_ROWS = 100_000

_FAMILIES: list[type[StreamedFamily]] = [StreamedLeastSquares, StreamedLogistic]
# The types that compiled code can read: booleans, integers, float32 and float64.
_TYPE_CODES = "?bBhHiIlLqQfd"


def streamed_form(family: type[Family], folds: Folds) -> type[StreamedFamily] | None:
    """The family that should stand in for `family`, if there is one."""
    task = folds.task
    X = task.X
    if not (isinstance(X, np.ndarray) and X.dtype.char in _TYPE_CODES and X.dtype.isnative):
        return None
    if X.size < MIN_CELLS or len(X) < MIN_ROWS:
        return None
    # Their closed forms take all the rows at once.
    if is_criterion(task.scoring) or isinstance(task.splits, LeaveOneOutSplits):
        return None
    steps = folds.stages.steps
    if len(steps) > 1 or not all(map(_is_standard_scaler, steps)):
        return None
    model = folds.stages.model.estimator
    n_classes = 0 if task.classes is None else len(task.classes)
    for form in _FAMILIES:
        if form.stands_in_for is family and form.can_stream(model, len(X), X.shape[1], n_classes):
            return form if folds.is_usual else None
    return None


def streamed_rows(folds: Folds, index: int, targets: Rows) -> StreamedRows:
    train_rows, test_rows = folds.task.splits[index]
    train = reader_of(folds.task.X, train_rows)
    for scaler, params in folds.stages.steps:
        given = params.get("sample_weight")
        weights = None if given is None else np.asarray(given, dtype=float)[train_rows]
        train = standardized(train, scaler, weights)
    return StreamedRows(train, train._replace(rows=test_rows), targets)


def _is_standard_scaler(step: Stage) -> bool:
    scaler, params = step
    if type(scaler) is not StandardScaler or params.keys() - {"sample_weight"}:
        return False
    return all(isinstance(flag, bool | np.bool_) for flag in (scaler.with_mean, scaler.with_std))
