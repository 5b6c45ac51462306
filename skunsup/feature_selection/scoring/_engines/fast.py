"""The engine that scores subsets from statistics of each fold, without fitting the estimator."""

import dataclasses
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.impute import SimpleImputer
from sklearn.utils import get_tags

from skunsup._core.execution.threads import thread_map
from skunsup.feature_selection._task.columnwise import split_columnwise
from skunsup.feature_selection.scoring._engines.refit import RefitScorer
from skunsup.feature_selection.scoring._family import Family, Rows, Unsupported
from skunsup.feature_selection.scoring._metrics.metrics import Truth
from skunsup.feature_selection.scoring._task import SubsetScorer, Task
from skunsup.optimize._subsets import Batch, Flips, subset_sizes

MAX_SPARSE_CELLS = 2 * 10**7
# In a family's nanoseconds: a piece of a batch, and the least work that repays a thread.
_PIECE_COST = 1e9
_THREAD_COST = 3e5


class FastScorer(SubsetScorer):
    """Raises Unsupported unless one of `families` serves the task."""

    def __init__(self, task: Task, families: list[type[Family]], n_jobs: int | None) -> None:
        self._family = _family_for(task, families)
        self._task = task = _in_float64(task)
        _check_task(task, self._family)
        self.n_folds = len(task.splits)
        self.fallback = RefitScorer(task, n_jobs)
        self._width = task.y[0].size if task.classes is None else len(task.classes)
        self._kept: dict[int, tuple[Family, Truth] | None] = {}
        self._kept_bytes = 0
        self._threads = ExitStack()
        self._map: Callable = map

    def __enter__(self) -> Self:
        self._map = self._threads.enter_context(thread_map())
        return self

    def __exit__(self, *error: object) -> None:
        self._threads.close()

    def score(self, subsets: Batch, folds: Sequence[int]) -> Generator[np.ndarray, None, None]:
        if len(subsets) == 0:
            return
        n_train, n_test = map(len, self._task.splits[0])
        size, is_flip = subset_sizes(subsets).mean(), isinstance(subsets, Flips)
        cost = self._family.cost(n_train, n_test, self._width, size, is_flip)
        step = max(int(_PIECE_COST / cost / len(folds)), 32 if is_flip else 1)
        for start in range(0, len(subsets), step):
            piece = subsets[start : start + step]
            setup = 0 if folds[-1] in self._kept else 4 * n_train * self._task.X.shape[1]
            mapper = self._map if cost * len(piece) + setup > _THREAD_COST else map
            scores = np.column_stack(list(mapper(partial(self._score_fold, piece), folds)))
            self._refit_declined(piece, folds, scores)
            yield scores

    def _score_fold(self, subsets: Batch, index: int) -> np.ndarray:
        scores, metric = np.full(len(subsets), np.nan), self._task.metric
        assert metric is not None
        with np.errstate(all="ignore"):
            if (prepared := self._prepared(index)) is None:
                return scores
            family, truth = prepared
            flips = None
            if isinstance(subsets, Flips):
                flips = family.flips(np.flatnonzero(subsets.base), subsets.adding, len(subsets))
            width = 1 if flips and metric.response == "labels" else self._width
            cells = max(width * len(truth.weights), 0 if flips else self._task.X.shape[1] // 8)
            step = max(family.cells_per_call // cells, 8 if flips else 1)
            for start in range(0, len(subsets), step):
                part: Any = subsets[start : start + step]
                response = (
                    flips(part.positions) if flips else family.predict(np.ascontiguousarray(part))
                )
                values = metric.function(response, truth)
                values[np.isnan(response[:, 0, 0])] = np.nan
                scores[start : start + step] = values
        return scores

    def _refit_declined(self, subsets: Batch, folds: Sequence[int], scores: np.ndarray) -> None:
        declined = ~np.isfinite(scores)
        for column in np.flatnonzero(declined.any(axis=0)).tolist():
            rows = np.flatnonzero(declined[:, column])
            refitted = self.fallback.score(subsets[rows], [folds[column]])
            scores[rows, column] = np.concatenate(list(refitted))[:, 0]

    def _prepared(self, index: int) -> tuple[Family, Truth] | None:
        if index in self._kept:
            return self._kept[index]
        task, prepared = self._task, None
        assert task.metric is not None
        test = task.splits[index][1]
        weights = task.score_params.get("sample_weight")
        truth = Truth(
            task.y[test], None if weights is None else np.asarray(weights)[test], task.classes
        )
        try:
            prepared = (
                self._family(task.stages.model, partial(_rows, task, index), task.metric.response),
                truth,
            )
            self._kept_bytes += _array_bytes(prepared[0])
        except Unsupported:
            pass
        if self._kept_bytes <= task.cache_bytes:
            self._kept[index] = prepared
        return prepared


def _family_for(task: Task, families: list[type[Family]]) -> type[Family]:
    _, model = split_columnwise(task.estimator)
    for family in families:
        if type(model) in family.serves:
            family.check(model)
            return family
    served = ", ".join(sorted(kind.__name__ for family in families for kind in family.serves))
    raise Unsupported(
        f"it serves {served}, alone or behind scalers and a SimpleImputer, "
        f"and not this {type(model).__name__}"
    )


def _in_float64(task: Task) -> Task:
    X = task.X
    if not (isinstance(X, np.ndarray) or sparse.issparse(X)) or X.dtype.kind not in "biuf":
        reason = (
            "X is not all numeric" if task.metric else f"scoring={task.scoring!r} has no fast form"
        )
        raise Unsupported(reason)
    y = (
        task.y.astype(float, copy=False)
        if task.y.dtype.kind == "f" and task.classes is None
        else task.y
    )
    return dataclasses.replace(task, X=X.astype(float, copy=False), y=y)


def _check_task(task: Task, family: type[Family]) -> None:
    model, params = task.stages.model, task.stages.fit_params
    if is_classifier(model) and task.classes is None:
        raise Unsupported("y has several columns of labels")
    if task.metric is None:
        raise Unsupported(f"scoring={task.scoring!r} has no fast form for this model and target")
    if type(model) not in family.serves:
        raise Unsupported("on this data, the Pipeline's first steps fail or drop a column")
    if unknown := params.keys() - ({"sample_weight"} if family.takes_weights else set()):
        raise Unsupported(f"it does not take the fit parameters {sorted(unknown)}")
    for weights in (params.get("sample_weight"), task.score_params.get("sample_weight")):
        if weights is not None and not (
            np.shape(weights) == task.y.shape[:1] and np.min(weights) >= 0
        ):
            raise Unsupported("sample_weight is not one non-negative number for each row")
    if not task.is_finite and not any(type(step) is SimpleImputer for step in task.stages.steps[0]):
        raise Unsupported("X holds NaN or infinity")
    if sparse.issparse(task.X):
        if not get_tags(model).input_tags.sparse:
            raise Unsupported(f"{type(model).__name__} does not take sparse input")
        if task.X.shape[0] * task.X.shape[1] > MAX_SPARSE_CELLS:
            raise Unsupported(f"a sparse X may have {MAX_SPARSE_CELLS:,} cells at most")


def _rows(task: Task, index: int) -> Rows:
    try:
        fold = task.fold(index)
    except ValueError as error:
        raise Unsupported("a column-wise step refuses the test rows") from error
    train, test = (X.toarray() if sparse.issparse(X) else np.ascontiguousarray(X) for X in fold[:2])
    if not (task.is_finite or (np.isfinite(train).all() and np.isfinite(test).all())):
        raise Unsupported("the fold holds NaN or infinity")
    weights = fold.fit_params.get("sample_weight")
    weights = None if weights is None else np.array(weights, dtype=float)
    if task.classes is None:
        if weights is not None and not weights.any():
            raise Unsupported("the fold has no weight")
        y = np.array(fold.y_train.reshape(len(train), -1), dtype=float, order="C")
        return Rows(train, test, y, weights, np.empty(0), np.empty(0))
    y = np.searchsorted(task.classes, fold.y_train)
    is_present = np.bincount(y, minlength=len(task.classes)) > 0
    codes = np.flatnonzero(is_present)
    assert task.metric is not None
    if len(codes) < 2 or not (is_present.all() or task.metric.response == "labels"):
        raise Unsupported("the fold lacks classes")
    y = (is_present.cumsum() - 1)[y]
    if weights is not None and not np.bincount(y, weights).all():
        raise Unsupported("a class has no weight")
    return Rows(train, test, y, weights, task.classes[codes], codes.astype(float))


def _array_bytes(holder: Any) -> int:
    """The size of the arrays that a family holds, directly or in objects of this package."""
    parts = vars(holder).values()
    nested = [part for part in parts if type(part).__module__.startswith("skunsup")]
    return sum(getattr(part, "nbytes", 0) for part in parts) + sum(map(_array_bytes, nested))
