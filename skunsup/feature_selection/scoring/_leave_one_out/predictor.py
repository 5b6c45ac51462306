"""Each row's prediction by the model that has not seen it."""

from contextlib import suppress

import numpy as np

from skunsup._core.execution.threads import Mapper
from skunsup._numerics.rows import distinct_rows
from skunsup.feature_selection._task.blocks import Candidates, totals
from skunsup.feature_selection._task.encoding import NotColumnwise
from skunsup.feature_selection._task.folds import Folds
from skunsup.feature_selection._task.leave_one_out import LeaveOneOutSplits
from skunsup.feature_selection._task.splits import all_rows_split
from skunsup.feature_selection._task.stages import Stages
from skunsup.feature_selection._task.task import Task
from skunsup.feature_selection.scoring._engines.fast import FastScorer
from skunsup.feature_selection.scoring._engines.fold_model import FoldModel
from skunsup.feature_selection.scoring._engines.refit import RefitScorer
from skunsup.feature_selection.scoring._family import Family, Response, Rows, Unsupported
from skunsup.feature_selection.scoring._leave_one_out.forms import CLOSED_FORMS
from skunsup.feature_selection.scoring._leave_one_out.steps import (
    left_out_scales,
    odd_rows,
    scalings_of,
)


class AllRowsModel:
    """A closed form on all the rows. Raises Unsupported with the reason if there is none."""

    def __init__(self, task: Task, stages: Stages) -> None:
        model = stages.model.estimator
        forms = [form for form in CLOSED_FORMS if type(model) in form.models]
        if not forms:
            raise Unsupported(f"{type(model).__name__} has no closed form for it")
        folds = Folds(task.with_splits([all_rows_split(task.X.shape[0])]), stages)
        try:
            fold = folds.shared(0)
        except NotColumnwise as obstacle:
            raise Unsupported(str(obstacle)) from None
        scalings = scalings_of(folds, fold)
        if forms[0].is_scale_free(model):
            scalings = []
        if scalings and any(step.params for step in stages.steps):
            raise Unsupported("a scaler is fitted with weights")
        self._odd_rows = odd_rows(folds, fold)
        self._n_features = task.X.shape[1]
        self._lone_rows = _alone_in_class(task)

        def make(model: object, rows: Rows) -> Family:
            scales = None
            if scalings:
                if rows.train.shape != fold.train.shape or forms[0].takes_sparse:
                    raise Unsupported("the model depends on a scale that changes with each row")
                scales = left_out_scales(rows.train, scalings)
                self._note_odd_rows(np.isnan(scales), fold.encoding.sources)
                scales = np.nan_to_num(scales, nan=1.0)
            for form in forms[:-1]:
                with suppress(Unsupported):
                    return form(model, rows, scales)
            return forms[-1](model, rows, scales)

        with np.errstate(all="ignore"):
            self._model = FoldModel(forms[0], folds, 0, fold, may_overwrite=False, make=make)

    def predict(self, subsets: Candidates, response: Response, mapper: Mapper) -> np.ndarray:
        """By subset, output and row. NaN where only the row's own fold can tell."""
        values = self._model.responses(subsets, response, mapper)
        values[:, :, self._lone_rows] = np.nan
        for column, rows in self._odd_rows.items():
            has_column = totals(subsets, np.arange(self._n_features) == column) > 0
            values[np.flatnonzero(has_column)[:, None], :, rows] = np.nan
        return values

    def _note_odd_rows(self, is_odd: np.ndarray, sources: np.ndarray) -> None:
        """`is_odd` is by row and model column."""
        for column in np.flatnonzero(is_odd.any(axis=0)):
            known = self._odd_rows.get(sources[column], np.empty(0, dtype=int))
            self._odd_rows[sources[column]] = np.union1d(known, np.flatnonzero(is_odd[:, column]))


class LeftOutPredictor:
    """Asks the closed form if there is one, and the engine's folds for what that leaves.

    Attributes
    ----------
    n_left : int
        How many predictions of a subset for a row the closed form has left to the folds.
    """

    def __init__(self, by_fold: FastScorer | RefitScorer, closed: AllRowsModel | None) -> None:
        assert isinstance(by_fold.splits, LeaveOneOutSplits)
        self.by_fold = by_fold
        self.closed = closed
        self.row_of_fold = by_fold.splits.rows
        self.fold_of_row = np.argsort(self.row_of_fold)
        self.n_left = 0

    def predict(self, subsets: Candidates, response: Response) -> np.ndarray:
        """By subset, output and row. NaN where a fit has failed."""
        if self.closed is None:
            return self.by_fold.predict_folds(subsets, response, self.fold_of_row.tolist())
        assert isinstance(self.by_fold, FastScorer)
        with np.errstate(all="ignore"):
            values = self.closed.predict(subsets, response, self.by_fold.mapper)
            if not np.isnan(values.sum()):
                return values
        is_left = np.isnan(values).any(axis=1)
        self.n_left += int(is_left.sum())
        # Rows that lack the same subsets go together, so that their folds can share the threads.
        rows = np.flatnonzero(is_left.any(axis=0))
        distinct, pattern_of_row = distinct_rows(np.packbits(is_left.T[rows], axis=1))
        for pattern, first in enumerate(distinct):
            alike = rows[pattern_of_row == pattern]
            lacking = np.flatnonzero(is_left[:, rows[first]])
            found = self.by_fold.predict_folds(
                subsets[lacking], response, self.fold_of_row[alike].tolist()
            )
            values[np.ix_(lacking, np.arange(values.shape[1]), alike)] = found
        return values


def _alone_in_class(task: Task) -> np.ndarray:
    if task.classes is None or task.y is None:
        return np.empty(0, dtype=int)
    codes = np.searchsorted(task.classes, task.y)
    return np.flatnonzero(np.bincount(codes)[codes] == 1)
