"""One fold's family, addressed by the columns of X."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from sklearn.utils import get_tags

from skunsup.feature_selection._task.blocks import Blocks, Candidates, Step, totals
from skunsup.feature_selection._task.folds import Fold, Folds
from skunsup.feature_selection._task.storage import DENSE
from skunsup.feature_selection.scoring._engines.family_rows import rows_of, served_columns
from skunsup.feature_selection.scoring._engines.fitter import truth_of
from skunsup.feature_selection.scoring._family import (
    Family,
    Predictions,
    Response,
    Rows,
    StepPredictor,
)
from skunsup.feature_selection.scoring._metrics.metric import Metric, Respond, as_estimator_gives

# Fewer subsets of a step at a time would not use the matrix products well.
_MIN_STEPS_PER_CALL = 8

_IS_EXCEPTION = "the steps treat a subset otherwise than they treat all the columns"
_IS_SPARSE = "the model refuses a subset that comes out sparse (sparse_threshold=0 prevents that)"
_LACKS_CLASS = "a training fold lacks a class"
_IS_DECLINED = "only a refit is right or quick for the subset"
_IS_UNDEFINED = "the scorer gives no value from the predictions alone"


class FoldScores(NamedTuple):
    """The scores of a batch on one fold. A subset that a step is known to refuse scores NaN."""

    values: np.ndarray
    # The subsets that are left to a refit, and how many for each cause.
    declined: np.ndarray
    causes: Counter[str]
    # The first subset that a step refuses, by its row, and the step's message.
    failure: tuple[int, str] | None = None


class FoldModel:
    """Raises Unsupported if the family cannot serve the fold.

    With `may_overwrite`, the fold is not shared and its arrays go to the family as they are.
    """

    def __init__(
        self, kind: type[Family], folds: Folds, index: int, fold: Fold, may_overwrite: bool
    ) -> None:
        task = folds.task
        model = folds.stages.model.estimator
        self._encoding = fold.encoding
        self._refuses_sparse = (
            fold.encoding.storage != DENSE and not get_tags(model).input_tags.sparse
        )
        is_served, self._left_out = served_columns(fold, model)
        self._sources = fold.encoding.sources[is_served]
        self._blocks = Blocks.from_labels(self._sources, fold.encoding.n_features)
        self._is_identity = np.array_equal(self._sources, np.arange(fold.encoding.n_features))

        reload = partial(_reloaded, folds, index, is_served, may_overwrite)
        rows = rows_of(fold, is_served, task.classes, reload, may_overwrite=may_overwrite)
        self._truth = truth_of(fold, task)
        self._width = len(rows.classes) or len(self._truth.y)
        # The position among all classes of each that the family knows, if it lacks some.
        self._codes = None
        if task.classes is not None and len(rows.classes) < len(task.classes):
            self._codes = np.searchsorted(task.classes, rows.classes).astype(float)
        self.family = kind(model, rows)

    def score(self, subsets: Candidates, metric: Metric) -> FoldScores:
        values = np.full(len(subsets), np.nan)
        is_failure = self._encoding.are_failures(subsets)
        declined = np.zeros(len(subsets), dtype=bool)
        causes: Counter[str] = Counter()

        def decline(rows: np.ndarray, cause: str) -> None:
            rows = rows[~(declined[rows] | is_failure[rows])]
            if len(rows):
                declined[rows] = True
                causes[cause] += len(rows)

        for cause, is_affected in self._obstacles(subsets, metric.response):
            decline(np.flatnonzero(is_affected), cause)
        served = np.flatnonzero(~(declined | is_failure))
        for rows, predict in self._calls(subsets, served, metric.response):

            def respond(
                response: Response, rows: np.ndarray = rows, predict: Respond = predict
            ) -> Predictions:
                predictions = self._checked(predict, response, len(rows))
                if predictions.declined.any():
                    decline(rows[predictions.declined], _IS_DECLINED)
                return predictions

            values[rows] = metric.scores(len(rows), respond, self._truth)
        decline(np.flatnonzero(~np.isfinite(values)), _IS_UNDEFINED)

        failure = None
        if is_failure.any():
            row = int(is_failure.argmax())
            failure = row, str(self._encoding.failure_of(np.asarray(subsets[[row]])[0]))
        return FoldScores(values, declined, causes, failure)

    def predictions(self, subset: np.ndarray, response: Response) -> np.ndarray | None:
        """What the estimator's method would give for the test rows; None if it must be fitted."""
        masks = subset[None]
        obstacles = [is_affected for _, is_affected in self._obstacles(masks, response)]
        if self._encoding.are_failures(masks)[0] or np.any(obstacles):
            return None
        predict = partial(self.family.predict, self._model_masks(masks))
        values, declined = self._checked(predict, response, 1)
        return None if declined[0] else as_estimator_gives(values[0], response, self._truth)

    def _obstacles(
        self, subsets: Candidates, response: Response | None
    ) -> Iterator[tuple[str, np.ndarray]]:
        """Each cause for which the family is not even asked, with the subsets that it affects."""
        for cause, columns in self._left_out.items():
            yield cause, totals(subsets, columns) > 0
        if self._refuses_sparse:
            yield _IS_SPARSE, self._encoding.storage.are_sparse(subsets)
        if self._encoding.requirements or self._encoding.dense_inputs:
            yield _IS_EXCEPTION, self._encoding.are_exceptions(subsets)
        if self._codes is not None and response not in ("labels", None):
            yield _LACKS_CLASS, np.ones(len(subsets), dtype=bool)

    def _calls(
        self, subsets: Candidates, rows: np.ndarray, response: Response | None
    ) -> Iterator[tuple[np.ndarray, Respond]]:
        """Cut `rows` of the batch into calls of the family."""
        if isinstance(subsets, Step) and len(rows):
            blocks = subsets.blocks if self._is_identity else self._blocks.joined(subsets.blocks)
            base = np.flatnonzero(subsets.base[self._sources])
            widths = blocks.widths[rows]
            predictor = self.family.step(base, subsets.adding, len(rows)) if widths.any() else None
            if predictor is not None:
                # Plain columns go apart from wider blocks, which would slow them down.
                for alike in (rows[widths == 1], rows[widths > 1]):
                    yield from self._step_calls(predictor, blocks, alike, response)
                rows = rows[widths == 0]
        # A mask takes a byte for each column, which is an eighth of a cell.
        cells = max(self._width * len(self._truth.weights), len(self._sources) // 8)
        size = max(self.family.cells_per_call // cells, 1)
        for start in range(0, len(rows), size):
            part = rows[start : start + size]
            masks = self._model_masks(np.asarray(subsets[part]))
            yield part, partial(self.family.predict, masks)

    def _step_calls(
        self, predictor: StepPredictor, blocks: Blocks, rows: np.ndarray, response: Response | None
    ) -> Iterator[tuple[np.ndarray, Respond]]:
        if len(rows) == 0:
            return
        width = 1 if response == "labels" else self._width
        cells = len(self._truth.weights) * max(width, blocks.widths[rows].sum() // len(rows))
        size = max(self.family.cells_per_call // cells, _MIN_STEPS_PER_CALL)
        for start in range(0, len(rows), size):
            part = rows[start : start + size]
            yield part, partial(predictor, blocks if len(part) == len(blocks) else blocks[part])

    def _model_masks(self, masks: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(masks if self._is_identity else masks[:, self._sources])

    def _checked(self, predict: Respond, response: Response, n_subsets: int) -> Predictions:
        """The family's answer, with labels as positions among all the task's classes."""
        values, declined = predict(response)
        # Compiled metrics do not check their bounds.
        values = np.ascontiguousarray(values, dtype=float)
        declined = np.asarray(declined, dtype=bool)
        widths = {1} if response == "labels" else {self._width}
        if self._width == 2 and response in ("decisions", "probabilities"):
            widths = {1, 2} if response == "probabilities" else {1}
        shapes = [(n_subsets, width, len(self._truth.weights)) for width in widths]
        if values.shape not in shapes or declined.shape != (n_subsets,):
            raise ValueError(
                f"{type(self.family).__name__} must give {response} of the shape {shapes[0]} and "
                f"declined of the shape ({n_subsets},); got {values.shape} and {declined.shape}."
            )
        if self._codes is None:
            return Predictions(values, declined)
        if response != "labels":
            return Predictions(values, np.ones_like(declined))
        values[declined] = 0
        return Predictions(self._codes[values.astype(int)], declined)


def _reloaded(folds: Folds, index: int, is_served: np.ndarray, is_fresh: bool) -> Rows:
    fold = folds.fresh(index) if is_fresh else folds.shared(index)
    reload = partial(_reloaded, folds, index, is_served, is_fresh)
    return rows_of(fold, is_served, folds.task.classes, reload, may_overwrite=is_fresh)
