"""What is to be cross-validated, cut into folds once."""

import uuid
from abc import ABC, abstractmethod
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier

from skunsup._core.input import tables
from skunsup.feature_selection._task.column_lists import lists_columns
from skunsup.feature_selection._task.columnwise import (
    fit_steps,
    params_by_step,
    split_columnwise,
    transform,
)
from skunsup.feature_selection._task.composites import is_composite
from skunsup.feature_selection.scoring._metrics.metrics import Metric, Truth, recognize
from skunsup.optimize._subsets import Batch


class SubsetScorer(ABC):
    """Scores masks over columns. It is a context manager for the length of a search."""

    n_folds: int

    @abstractmethod
    def score(self, subsets: Batch, folds: Sequence[int]) -> Generator[np.ndarray, None, None]:
        """Yield arrays of shape (n_subsets, len(folds)) for consecutive pieces of the batch."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:  # noqa: B027
        pass


class Fold(NamedTuple):
    """Fresh copies of a split's rows, after the column-wise steps."""

    X_train: Any
    X_test: Any
    y_train: Any
    y_test: Any
    fit_params: dict[str, Any]
    score_params: dict[str, Any]


class Stages(NamedTuple):
    """The estimator as column-wise steps, fitted for each fold, and the model after them."""

    steps: list[list]
    model: Any
    fit_params: dict[str, Any]


@dataclass
class Task:
    estimator: Any
    X: Any
    y: Any
    splits: list[tuple[np.ndarray, np.ndarray]]
    scoring: Any
    scorer: Any
    fit_params: dict[str, Any]
    score_params: dict[str, Any]

    def __post_init__(self) -> None:
        self._token = uuid.uuid4()
        self._kept: dict[int, Fold] = {}

    @cached_property
    def stages(self) -> Stages:
        whole = Stages([[] for _ in self.splits], self.estimator, self.fit_params)
        steps, model = split_columnwise(self.estimator)
        # A scorer of the user's own must see the whole estimator, and the raw rows.
        is_standard = type(self.scorer).__module__.startswith("sklearn.")
        reads_columns = lists_columns(model) or (tables.is_frame(self.X) and is_composite(model))
        if not steps or not is_standard or reads_columns:
            return whole
        try:
            step_params, model_params = params_by_step(self.estimator, len(steps), self.fit_params)
            fitted = [
                fit_steps(
                    steps,
                    tables.take_rows(self.X, train),
                    [self._cut(p, train) for p in step_params],
                )
                for train, _ in self.splits
            ]
        except Exception:
            # The fault may lie with a few columns only, which refitting each subset shows.
            return whole
        return Stages(fitted, model, model_params)

    @cached_property
    def metric(self) -> Metric | None:
        """The batch form of the scorer, if it has one."""
        if self.y is None or self.score_params.keys() - {"sample_weight"}:
            return None
        return recognize(self.scoring, self.stages.model, self.y, self.classes)

    @cached_property
    def classes(self) -> np.ndarray | None:
        return np.unique(self.y) if is_classifier(self.estimator) and self.y.ndim == 1 else None

    @cached_property
    def is_finite(self) -> bool:
        """Whether X is known to hold finite numbers only."""
        values = self.X.data if sparse.issparse(self.X) else self.X
        is_numeric = isinstance(values, np.ndarray) and values.dtype.kind in "biuf"
        return is_numeric and bool(np.isfinite(values).all())

    @property
    def cache_bytes(self) -> int:
        """How much may be kept of the folds: enough for ten, but not for leave-one-out."""
        return max(2**28, 24 * 8 * self._n_cells)

    def fold(self, index: int) -> Fold:
        train, test = self.splits[index]
        steps, y = self.stages.steps[index], self.y
        return Fold(
            transform(steps, tables.take_rows(self.X, train)),
            transform(steps, tables.take_rows(self.X, test)),
            None if y is None else y[train],
            None if y is None else y[test],
            self._cut(self.stages.fit_params, train),
            self._cut(self.score_params, test),
        )

    def kept_fold(self, index: int) -> Fold:
        """A shared fold, laid out so that columns are cheap to take."""
        if (fold := self._kept.get(index)) is None:
            fold = self.fold(index)
            fold = fold._replace(X_train=_by_column(fold.X_train), X_test=_by_column(fold.X_test))
            if len(self._kept) * 8 * self._n_cells < self.cache_bytes:
                self._kept[index] = fold
        return fold

    def truth(self, fold: Fold) -> Truth:
        return Truth(fold.y_test, fold.score_params.get("sample_weight"), self.classes)

    @property
    def _n_cells(self) -> int:
        return self.X.nnz if sparse.issparse(self.X) else self.X.shape[0] * self.X.shape[1]

    def _cut(self, params: dict[str, Any], rows: np.ndarray) -> dict[str, Any]:
        return rows_of_params(params, rows, self.X.shape[0])

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_kept"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _kept=_folds_in_this_worker(state["_token"]))


@lru_cache(maxsize=1)
def _folds_in_this_worker(token: uuid.UUID) -> dict[int, Fold]:
    """A worker gets a new copy of the task with each job, but need not cut it again."""
    return {}


def rows_of_params(params: dict[str, Any], rows: np.ndarray, n_samples: int) -> dict[str, Any]:
    """Cut the parameters that have a value for each sample; pass the others whole."""

    def cut(value: Any) -> Any:
        shape = (len(value),) if isinstance(value, list | tuple) else getattr(value, "shape", ())
        if shape[:1] != (n_samples,):
            return value
        is_table = tables.is_frame(value) or sparse.issparse(value)
        return tables.take_rows(value if is_table else np.asarray(value), rows)

    return {name: cut(value) for name, value in params.items()}


def _by_column(X: Any) -> Any:
    if isinstance(X, np.ndarray):
        return np.asfortranarray(X)
    return X.tocsc() if sparse.issparse(X) else X
