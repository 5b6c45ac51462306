"""Scores from the predictions for left-out rows: row by row, or pooled."""

from collections.abc import Generator, Iterator, Sequence
from functools import cache, partial

import numpy as np

from skunsup._core.execution.chunks import slices
from skunsup.feature_selection._task.blocks import Candidates
from skunsup.feature_selection._task.splits import all_rows_split
from skunsup.feature_selection._task.task import Task
from skunsup.feature_selection.scoring._engines.fast import FastScorer
from skunsup.feature_selection.scoring._engines.inspection import check_method
from skunsup.feature_selection.scoring._engines.row_error import jackknife
from skunsup.feature_selection.scoring._family import Predictions, Response
from skunsup.feature_selection.scoring._leave_one_out.pooling import pooled_metric, truth_of_rows
from skunsup.feature_selection.scoring._leave_one_out.predictor import LeftOutPredictor
from skunsup.feature_selection.scoring._metrics.metric import BatchMetric, as_estimator_gives
from skunsup.feature_selection.scoring._metrics.recognition import response_of
from skunsup.feature_selection.scoring._scorer import CrossValidatingScorer, HeldOut, Scores

# A piece of a batch holds so many predictions, which take 32 MB.
_CELLS_PER_PIECE = 2**22
# Each piece of a step prepares its base anew, which so many subsets repay.
_MIN_SUBSETS_PER_PIECE = 8
# So many predictions stay in the processor's cache while they are scored.
_CELLS_PER_CHUNK = 2**15
# Limits and checkpoints wait for the end of a piece, so it has about so many real fits.
_REFITS_PER_PIECE = 500


class LeftOutScorer(CrossValidatingScorer):
    """What the two ways of scoring share."""

    def __init__(self, task: Task, predictor: LeftOutPredictor) -> None:
        super().__init__(task)
        self.predictor = predictor
        self._truth = truth_of_rows(task)
        self._metric = pooled_metric(task)

    def held_out_predictions(self, subset: np.ndarray, method: str = "predict") -> HeldOut:
        check_method(method, self.task.estimator)
        response = response_of(method, self.task.estimator)
        (values,) = self.predictor.predict(subset[None], response)
        if np.isnan(values).any():
            # This raises the error of the fit that has failed.
            return self.predictor.by_fold.held_out_predictions(subset, method)
        rows = np.arange(values.shape[1])
        return HeldOut(rows, as_estimator_gives(values, response, self._truth))

    def importances(self, subset: np.ndarray) -> np.ndarray:
        if self.predictor.closed is None:
            return self.predictor.by_fold.importances(subset)
        return super().importances(subset)

    def _pieces(self, subsets: Candidates) -> Iterator[Candidates]:
        n_rows = len(self._truth.weights)
        width = len(self._truth.y) if self.task.classes is None else len(self.task.classes)
        size = max(_CELLS_PER_PIECE // (n_rows * width), _MIN_SUBSETS_PER_PIECE)
        by_fold = self.predictor.by_fold
        if not isinstance(by_fold, FastScorer):
            size = max(_REFITS_PER_PIECE // n_rows, 1)
        elif len(subsets):
            # A closed form costs about what one fold would that tests all the rows.
            n_folds = n_rows if self.predictor.closed is None else 1
            size = min(size, by_fold.costs.piece_size(subsets, n_folds, n_rows // n_folds))
        return (subsets[rows] for rows in slices(len(subsets), size))


class RowByRowScorer(LeftOutScorer):
    """For a metric that one row can give. Each row is a fold, and all are computed at once."""

    def score_folds(
        self, subsets: Candidates, folds: Sequence[int]
    ) -> Generator[np.ndarray, None, None]:
        assert isinstance(self._metric, BatchMetric)
        rows = self.predictor.row_of_fold
        rows = rows if folds == range(self.n_folds) else rows[np.asarray(folds)]
        are_all_in_order = np.array_equal(rows, np.arange(self.n_folds))
        for piece in self._pieces(subsets):
            values = self.predictor.predict(piece, self._metric.response)
            # The scores take the place of the predictions, since new memory is dear at this size.
            by_row = values[:, 0] if values.shape[1] == 1 else np.empty(values[:, 0].shape)
            with np.errstate(all="ignore"):
                for chunk in slices(len(values), max(_CELLS_PER_CHUNK // values[0].size, 1)):
                    by_row[chunk] = self._metric.by_row(values[chunk], self._truth)
            yield by_row if are_all_in_order else by_row[:, rows]

    def stream(self, subsets: Candidates) -> Generator[Scores, None, None]:
        """Without the copy that guards against a user's scorer."""
        for piece in self.score_folds(subsets, range(self.n_folds)):
            yield Scores.from_folds(piece)


class PooledScorer(LeftOutScorer):
    """Computes the metric once, on the predictions of all the rows. That is its one fold."""

    def __init__(self, task: Task, predictor: LeftOutPredictor) -> None:
        super().__init__(task.with_splits([all_rows_split(task.X.shape[0])]), predictor)

    def score_folds(
        self, subsets: Candidates, folds: Sequence[int]
    ) -> Generator[np.ndarray, None, None]:
        for piece in self._pieces(subsets):
            with np.errstate(all="ignore"):
                scores, have_failed = self._metric.scores(
                    len(piece), partial(self._respond, piece), self._truth
                )
            yield np.where(have_failed, np.nan, scores)[:, None]

    def standard_error(self, subset: np.ndarray) -> float:
        """That of a subset's score, by the jackknife over the rows."""
        respond = cache(partial(self._respond, subset[None]))

        def score(kept: np.ndarray) -> float:
            def respond_for_kept(response: Response) -> Predictions:
                values, has_failed = respond(response)
                return Predictions(values.take(kept, axis=2), has_failed)

            truth = truth_of_rows(self.task, kept)
            with np.errstate(all="ignore"):
                (value,), _ = self._metric.scores(1, respond_for_kept, truth)
            return value

        return jackknife(score, len(self._truth.weights))

    def _respond(self, subsets: Candidates, response: Response) -> Predictions:
        values = self.predictor.predict(subsets, response)
        return Predictions(values, np.isnan(values.sum(axis=(1, 2))))
