"""One fold's family, addressed by the columns of X."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from sklearn.utils import get_tags

from skunsup._core.aliases import Estimator
from skunsup._core.execution.chunks import slices
from skunsup._core.execution.threads import Mapper
from skunsup.feature_selection._task.blocks import Blocks, Candidates, Step, totals
from skunsup.feature_selection._task.folds import Fold, Folds
from skunsup.feature_selection._task.storage import DENSE
from skunsup.feature_selection.scoring._engines.family_rows import (
    columns_on_demand,
    rows_of,
    served_columns,
    targets_alone,
)
from skunsup.feature_selection.scoring._engines.fitter import truth_of
from skunsup.feature_selection.scoring._engines.refit_jobs import Failure
from skunsup.feature_selection.scoring._family import (
    Family,
    Predictions,
    Response,
    Rows,
    StepPredictor,
)
from skunsup.feature_selection.scoring._linalg.ranks import Ranks
from skunsup.feature_selection.scoring._metrics.criterion import CriterionMetric
from skunsup.feature_selection.scoring._metrics.metric import (
    Metric,
    Respond,
    as_estimator_gives,
    response_width,
)
from skunsup.feature_selection.scoring._on_demand import FoldColumns, OnDemandFamily
from skunsup.feature_selection.scoring._streamed.choice import streamed_rows
from skunsup.feature_selection.scoring._streamed.family import StreamedFamily, StreamedRows

# Fewer subsets of a step at a time would not use the matrix products well.
_MIN_STEPS_PER_CALL = 8

_IS_EXCEPTION = "the steps treat a subset otherwise than they treat all the columns"
_IS_SPARSE = "the model refuses a subset that comes out sparse (sparse_threshold=0 prevents that)"
_LACKS_CLASS = "a training fold lacks a class"


class FoldScores(NamedTuple):
    """The scores of a batch on one fold, and masks of the subsets that have none."""

    values: np.ndarray
    # Those that the family declines.
    declined: np.ndarray
    # For each cause, those that the family was not asked about. They are left to refits too.
    handed_over: dict[str, np.ndarray]
    # Those that a step or the model is known to refuse, which score NaN; and the first of them.
    refused: np.ndarray | None = None
    first_refusal: Failure | None = None


class _Call(NamedTuple):
    """One call of the family, for some of a batch's subsets."""

    rows: slice | np.ndarray
    n_subsets: int
    predict: Respond


class FoldModel:
    """Raises Unsupported if the family cannot serve the fold.

    With `may_overwrite`, the fold is not shared and its arrays go to the family as they are. `make`
    is called in place of the family's constructor.
    """

    def __init__(
        self,
        kind: type[Family],
        folds: Folds,
        index: int,
        fold: Fold,
        may_overwrite: bool,
        mapper: Mapper = map,
        make: Callable[[Estimator, Rows], Family] | None = None,
    ) -> None:
        task = folds.task
        model = folds.stages.model.estimator
        self._encoding = fold.encoding
        self._refuses_sparse = (
            fold.encoding.storage != DENSE and not get_tags(model).input_tags.sparse
        )
        is_served, self._left_out = served_columns(fold, model, kind)
        self._sources = fold.encoding.sources[is_served]
        self._blocks = Blocks.from_labels(self._sources, fold.encoding.n_features)
        self._is_identity = np.array_equal(self._sources, np.arange(fold.encoding.n_features))

        self.family: Family
        rows: Rows | FoldColumns | StreamedRows
        if issubclass(kind, OnDemandFamily):
            rows = columns_on_demand(folds, index, fold, is_served, mapper)
            self.family = kind(model, rows)
        elif issubclass(kind, StreamedFamily):
            rows = streamed_rows(folds, index, targets_alone(folds, index))
            self.family = kind(model, rows)
        else:
            rows = _rows(kind, folds, index, is_served, may_overwrite, fold)
            self.family = (make or kind)(model, rows)
            self._reload = rows.reload
        self._ranks: Ranks | None = None
        self._too_few = f"{type(model).__name__} needs at least {self.family.min_columns} columns."
        self._truth = truth_of(fold, task)
        self._width = len(rows.classes) or len(self._truth.y)
        # The position among all classes of each that the family knows, if it lacks some.
        self._codes = None
        if task.classes is not None and len(rows.classes) < len(task.classes):
            self._codes = np.searchsorted(task.classes, rows.classes).astype(float)
        self._is_binary = len(rows.classes) == 2
        # A mask takes a byte for each column, which is an eighth of a cell.
        cells = max(self._width * len(self._truth.weights), len(self._sources) // 8)
        self._masks_per_call = max(self.family.cells_per_call // cells, 1)

    def score(self, subsets: Candidates, metric: Metric) -> FoldScores:
        # Each fold of each batch comes here, so the usual case takes few steps.
        handed_over = dict(self._obstacles(subsets, metric.response))
        if not (handed_over or self._encoding.failures or self.family.min_columns > 1):
            return FoldScores(*self._score_served(subsets, metric), handed_over)

        refused = self._are_refused(subsets)
        is_served = ~refused
        for is_affected in handed_over.values():
            is_affected &= is_served
            is_served &= ~is_affected
        values = np.full(len(subsets), np.nan)
        declined = np.zeros(len(subsets), dtype=bool)
        if is_served.any():
            values[is_served], declined[is_served] = self._score_served(subsets[is_served], metric)
        first_refusal = None
        if refused.any():
            first = np.asarray(subsets[refused][:1])[0]
            first_refusal = Failure(first, self._encoding.failure_of(first) or self._too_few)
        return FoldScores(values, declined, handed_over, refused, first_refusal)

    def predictions(self, subset: np.ndarray, response: Response) -> np.ndarray | None:
        """What the estimator's method would give for the test rows; None if it must be fitted."""
        (values,) = self.responses(subset[None], response)
        return None if np.isnan(values).any() else as_estimator_gives(values, response, self._truth)

    def responses(
        self, subsets: Candidates, response: Response, mapper: Mapper = map
    ) -> np.ndarray:
        """By subset, output and test row, with NaN where the estimator must be fitted."""
        width = response_width(response, self._truth.given, self._truth.classes)
        out = np.empty((len(subsets), width, len(self._truth.weights)))
        is_served = ~self._are_refused(subsets)
        for _, is_affected in self._obstacles(subsets, response):
            is_served &= ~is_affected
        out[~is_served] = np.nan
        served = np.flatnonzero(is_served)

        def fill(call: _Call) -> None:
            with np.errstate(all="ignore"):
                values, declined = self._checked(call.predict, call.n_subsets, response)
            rows = served[call.rows]
            if values.shape[1] < width:
                # Of two classes, a family may give only the second's probability.
                values = np.concatenate([1 - values, values], axis=1)
            out[rows] = values
            out[rows[declined]] = np.nan

        if len(served):
            list(mapper(fill, list(self._calls(subsets[served], response))))
        return out

    def importances(self, subset: np.ndarray) -> np.ndarray:
        """Those of an `OnDemandFamily`, for each column of X. Zero for any that it does not get."""
        assert isinstance(self.family, OnDemandFamily)
        mask = subset[self._sources]
        if not mask.any():
            return np.zeros(len(subset))
        own = self.family.importances(mask, self._truth.given)
        return np.bincount(self._sources, own, minlength=len(subset))

    def _are_refused(self, subsets: Candidates) -> np.ndarray:
        """Whether a step or the model is known to raise for each subset."""
        refused = self._encoding.are_failures(subsets)
        if self.family.min_columns > 1:
            widths = np.bincount(self._encoding.sources, minlength=self._encoding.n_features)
            refused |= totals(subsets, widths) < self.family.min_columns
        return refused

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

    def _score_served(self, subsets: Candidates, metric: Metric) -> tuple[np.ndarray, np.ndarray]:
        values = np.empty(len(subsets))
        declined = np.empty(len(subsets), dtype=bool)
        ranks = self._ranks_of(subsets, metric) if isinstance(metric, CriterionMetric) else None
        for rows, n_subsets, predict in self._calls(subsets, metric.response):
            respond = partial(self._checked, predict, n_subsets)
            if isinstance(metric, CriterionMetric) and ranks is not None:
                metric = metric.with_ranks(ranks[rows])
            values[rows], declined[rows] = metric.scores(n_subsets, respond, self._truth)
        return values, declined

    def _ranks_of(self, subsets: Candidates, metric: CriterionMetric) -> np.ndarray:
        if self._ranks is None:
            self._ranks = Ranks(
                metric.criterion.unit_columns(self._reload().train, self._truth.weights)
            )
        if isinstance(subsets, Step):
            base, blocks = self._in_model_columns(subsets)
            if blocks.widths.all():
                return self._ranks.of_step(base, subsets.adding, blocks)
        return self._ranks.of_masks(self._model_masks(np.asarray(subsets)))

    def _calls(self, subsets: Candidates, response: Response | None) -> Iterator[_Call]:
        if isinstance(subsets, Step):
            return self._step_calls(subsets, response)
        return self._mask_calls(subsets)

    def _in_model_columns(self, step: Step) -> tuple[np.ndarray, Blocks]:
        blocks = step.blocks if self._is_identity else self._blocks.joined(step.blocks)
        base = (step.base if self._is_identity else step.base[self._sources]).nonzero()[0]
        return base, blocks

    def _mask_calls(self, subsets: Candidates) -> Iterator[_Call]:
        for rows in slices(len(subsets), self._masks_per_call):
            masks = self._model_masks(np.asarray(subsets[rows]))
            yield _Call(rows, len(masks), partial(self.family.predict, masks))

    def _step_calls(self, step: Step, response: Response | None) -> Iterator[_Call]:
        base, blocks = self._in_model_columns(step)
        predictor = self.family.step(base, step.adding, len(step)) if len(blocks.columns) else None
        if predictor is None:
            yield from self._mask_calls(step)
        elif blocks.are_single:
            yield from self._block_calls(predictor, blocks, response)
        else:
            # A column that the steps drop leaves an empty block, whose subset is the base.
            empty = np.flatnonzero(blocks.widths == 0)
            if len(empty):
                yield from _placed_at(empty, self._mask_calls(step[empty]))
            # Plain columns go apart from wider blocks, which would slow them down.
            plain = np.flatnonzero(blocks.widths == 1)
            wide = np.flatnonzero(blocks.widths > 1)
            for rows in (plain, wide):
                if len(rows):
                    calls = self._block_calls(predictor, blocks[rows], response)
                    yield from _placed_at(rows, calls)

    def _block_calls(
        self, predictor: StepPredictor, blocks: Blocks, response: Response | None
    ) -> Iterator[_Call]:
        width = 1 if response == "labels" else self._width
        mean_block_width = len(blocks.columns) // len(blocks)
        # For each test row, a subset holds its predictions, or a value for each changed column.
        cells = len(self._truth.weights) * max(width, mean_block_width)
        size = max(self.family.cells_per_call // cells, _MIN_STEPS_PER_CALL)
        for rows in slices(len(blocks), size):
            part = blocks if size >= len(blocks) else blocks[rows]
            yield _Call(rows, len(part), partial(predictor, part))

    def _model_masks(self, masks: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(masks if self._is_identity else masks[:, self._sources])

    def _checked(self, predict: Respond, n_subsets: int, response: Response) -> Predictions:
        """The family's answer, with labels as positions among all the task's classes."""
        values, declined = predict(response)
        # Compiled metrics do not check their bounds.
        values = np.ascontiguousarray(values, dtype=float)
        declined = np.asarray(declined, dtype=bool)
        has_one_row = response == "labels" or (self._is_binary and response == "decisions")
        if self._is_binary and response == "probabilities":
            has_one_row = values.shape[1:2] == (1,)
        shape = n_subsets, 1 if has_one_row else self._width, len(self._truth.weights)
        if values.shape != shape or declined.shape != (n_subsets,):
            raise ValueError(
                f"{type(self.family).__name__} must give {response} of the shape {shape} and "
                f"declined of the shape ({n_subsets},); got {values.shape} and {declined.shape}."
            )
        if self._codes is None:
            return Predictions(values, declined)
        if response != "labels":
            return Predictions(values, np.ones_like(declined))
        values[declined] = 0
        return Predictions(self._codes[values.astype(int)], declined)


def _placed_at(rows: np.ndarray, calls: Iterator[_Call]) -> Iterator[_Call]:
    """The calls for some `rows` of a batch, with their own rows counted in the whole batch."""
    return (call._replace(rows=rows[call.rows]) for call in calls)


def _rows(
    kind: type[Family],
    folds: Folds,
    index: int,
    is_served: np.ndarray,
    is_fresh: bool,
    fold: Fold | None = None,
) -> Rows:
    """Those of `fold`, or without one, of the fold made anew."""
    if fold is None:
        fold = folds.fresh(index) if is_fresh else folds.shared(index)
    reload = partial(_rows, kind, folds, index, is_served, is_fresh)
    classes = folds.task.classes
    return rows_of(
        fold, is_served, classes, reload, may_overwrite=is_fresh, as_sparse=kind.takes_sparse
    )
