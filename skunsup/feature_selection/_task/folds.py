"""A task cut into folds, with its column-wise steps run once on each."""

import uuid
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn import config_context, get_config

from skunsup._core.aliases import Params, Scoring, Table
from skunsup._core.input import tables
from skunsup.feature_selection._task import floats
from skunsup.feature_selection._task.category_codes import coded
from skunsup.feature_selection._task.composites import is_composite
from skunsup.feature_selection._task.encoder import Encoded, FoldEncoder
from skunsup.feature_selection._task.encoding import Encoding, NotColumnwise
from skunsup.feature_selection._task.routing import rows_of_params
from skunsup.feature_selection._task.settings.flow import Flow
from skunsup.feature_selection._task.source import Source
from skunsup.feature_selection._task.splits import Split
from skunsup.feature_selection._task.stages import Stages
from skunsup.feature_selection._task.storage import Fixed
from skunsup.feature_selection._task.task import Task

# What may be kept of the folds, in copies of X: enough for ten folds, but not for leave-one-out.
_CACHE_COPIES = 24
_MIN_CACHE_BYTES = 2**28
# A cell is counted as a float64. A stored value of a sparse matrix also has a 32-bit row number.
_BYTES_PER_CELL = 8
_BYTES_PER_STORED_VALUE = 12
# Dense dummies that are this large and this empty are kept as a sparse matrix.
_MIN_BYTES_TO_COMPRESS = 2**24
_MAX_DENSITY_TO_COMPRESS = 0.2
# However wide the table, a model needs about so many rows to tell its columns apart.
_MIN_THINNED_ROWS = 10_000


class Fold(NamedTuple):
    """One split's rows as the model gets them, with all the columns.

    If it has a `split`, both `train` and `test` are all of X, and only `columns_of` cuts the rows.
    """

    train: Table
    test: Table
    encoding: Encoding
    y_train: np.ndarray | None
    y_test: np.ndarray | None
    fit_params: Params
    score_params: Params
    # Whether `train` and `test` are known to hold finite numbers only, of no extreme size.
    is_usual: bool
    # The training rows, with what the settings of the model have had to find out about them.
    flow: Flow
    split: Split | None = None
    # If categories have become codes, the columns that the model must be told are labels.
    is_label: np.ndarray | None = None

    def model_columns(self, subset: np.ndarray) -> np.ndarray:
        return np.flatnonzero(subset[self.encoding.sources])

    def tables_of(self, subset: np.ndarray) -> tuple[Table, Table]:
        """The training and the test rows of the model columns that a subset of X's becomes."""
        train, test = self.columns_of(self.model_columns(subset))
        if self.encoding.storage.are_sparse(subset[None])[0]:
            return _as_csr(train), _as_csr(test)
        if sparse.issparse(train):
            return train.toarray(order="C"), test.toarray(order="C")
        return train, test

    def thinned(self, max_cells: float) -> "Fold":
        """With a sample of the training rows, if the fold has a `split` and more cells."""
        if self.split is None:
            return self
        train, test = self.split
        n_rows = max(max_cells / self.train.shape[1], _MIN_THINNED_ROWS)
        share = n_rows / len(train)
        if share >= 1:
            return self
        kept = np.flatnonzero(np.random.default_rng(0).random(len(train)) < share)
        return self._replace(
            split=(train[kept], test),
            y_train=None if self.y_train is None else self.y_train[kept],
            fit_params=rows_of_params(self.fit_params, kept, len(train)),
        )

    def columns_of(self, columns: np.ndarray) -> tuple[Table, Table]:
        """The training and the test rows of some model columns."""
        if self.split is None:
            return tables.take_columns(self.train, columns), tables.take_columns(self.test, columns)
        train_rows, test_rows = self.split
        return (
            tables.take_cells(self.train, train_rows, columns),
            tables.take_cells(self.test, test_rows, columns),
        )


class Folds:
    """Makes each fold when it is first needed, in whichever process needs it."""

    def __init__(self, task: Task, stages: Stages) -> None:
        self.task = task
        self.stages = stages
        self._splits = task.splits
        # The configuration belongs to a thread, and folds are also made on others.
        self._config = get_config()
        self._token = uuid.uuid4()
        self._cache = _Cache()

    @cached_property
    def cache_bytes(self) -> int:
        X = self.task.X
        n_cells = X.nnz if sparse.issparse(X) else X.shape[0] * X.shape[1]
        return max(_MIN_CACHE_BYTES, _CACHE_COPIES * _BYTES_PER_CELL * n_cells)

    @property
    def spare_bytes(self) -> float:
        """What may be kept for each fold by one who takes `lean` folds to save memory."""
        return _MIN_CACHE_BYTES / len(self._splits)

    @cached_property
    def is_usual(self) -> bool:
        """Whether X is known to hold finite numbers only, of no extreme size."""
        return floats.is_usual(self.task.X)

    def with_scoring(self, scoring: Scoring) -> "Folds":
        """The same folds under another metric. What either has made, the other need not."""
        other = Folds(self.task.with_scoring(scoring), self.stages)
        other._config = self._config
        other._token = self._token
        other._cache = self._cache
        return other

    def fresh(self, index: int) -> Fold:
        """A fold that the caller owns. Raises NotColumnwise."""
        encoded = self._encoded(index)
        if self.stages.steps:
            is_usual = floats.is_usual(encoded.train) and floats.is_usual(encoded.test)
        else:
            is_usual = self.is_usual
        return self._fold_of(index, encoded, is_usual)

    def lean(self, index: int) -> Fold:
        """As `shared`, but a large table is not copied. Its columns are then dearer to take."""
        X = self.task.X
        model = self.stages.model.estimator
        is_large = len(self._splits) * _n_bytes(X) > _MIN_CACHE_BYTES
        # The settings of a composite follow from what its steps make of the training rows.
        needs_rows = is_composite(model) and self.task.settings.are_in(model)
        if self.stages.steps or sparse.issparse(X) or needs_rows or not is_large:
            return self.shared(index)
        return self.unread(index)

    def unread(self, index: int) -> Fold:
        """A fold with a `split`, on which no step has been run."""
        X = self.task.X
        fold = self._fold_of(index, Encoded(X, X, self._verbatim()), self.is_usual)
        return fold._replace(flow=Flow(X, self.task.y), split=self._splits[index])

    def coded(self, index: int) -> Fold:
        """As `lean`, with codes for categories where the model would only make those itself."""
        fold = self.lean(index)
        is_kept = self._cache.folds.get(index) is fold
        if not is_kept or self.task.settings.found:
            return fold
        if index not in self._cache.coded_folds:
            codes = coded(self.stages.model, fold.train, fold.test)
            self._cache.coded_folds[index] = fold._replace(**codes._asdict()) if codes else fold
        return self._cache.coded_folds[index]

    def shared(self, index: int) -> Fold:
        """A fold that must not be changed, laid out so that columns are cheap to take."""
        cache = self._cache
        if index in cache.obstacles:
            raise NotColumnwise(cache.obstacles[index])
        if index in cache.folds:
            return cache.folds[index]
        try:
            fold = _by_column(self.fresh(index), may_compress=bool(self.stages.steps))
        except NotColumnwise as obstacle:
            cache.obstacles[index] = str(obstacle)
            raise
        if cache.n_bytes < self.cache_bytes:
            cache.folds[index] = fold
            cache.n_bytes += _n_bytes(fold.train) + _n_bytes(fold.test)
        return fold

    def _fold_of(self, index: int, encoded: Encoded, is_usual: bool) -> Fold:
        task = self.task
        train, test = self._splits[index]
        n_samples = task.X.shape[0]
        y_train = None if task.y is None else task.y[train]
        return Fold(
            *encoded,
            is_usual=is_usual,
            y_train=y_train,
            flow=Flow(encoded.train, y_train),
            y_test=None if task.y is None else task.y[test],
            fit_params=rows_of_params(self.stages.model.params, train, n_samples),
            score_params=rows_of_params(task.score_params, test, n_samples),
        )

    def _encoded(self, index: int) -> Encoded:
        X = self.task.X
        if not self.stages.steps:
            train, test = (tables.take_rows(X, rows) for rows in self._splits[index])
            return Encoded(train, test, self._verbatim())
        steps = self.stages.steps
        if self._cache.source is None:
            self._cache.source = Source(X, [step.estimator for step in steps])
        with config_context(**self._config):
            return FoldEncoder(steps, self._cache.source, self.task, self._splits[index]).encode()

    def _verbatim(self) -> Encoding:
        X = self.task.X
        return Encoding(X.shape[1], np.arange(X.shape[1]), Fixed(sparse.issparse(X)))

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_cache"}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        self._cache = _cache_in_this_worker(self._token)


class _Cache:
    def __init__(self) -> None:
        self.source: Source | None = None
        self.folds: dict[int, Fold] = {}
        self.coded_folds: dict[int, Fold] = {}
        self.obstacles: dict[int, str] = {}
        self.n_bytes = 0


# A search has two kinds of fold: with its steps run, and as X is.
@lru_cache(maxsize=2)
def _cache_in_this_worker(token: uuid.UUID) -> _Cache:
    """A worker gets a new copy of the folds with each job, but need not make them again."""
    return _Cache()


def _by_column(fold: Fold, may_compress: bool) -> Fold:
    if sparse.issparse(fold.train):
        return _with_tables(fold, fold.train.tocsc(), fold.test.tocsc())
    if not isinstance(fold.train, np.ndarray):
        return fold
    is_compressed = (
        may_compress
        and fold.train.dtype in (np.float32, np.float64)
        and fold.train.nbytes > _MIN_BYTES_TO_COMPRESS
        and np.count_nonzero(fold.train) < _MAX_DENSITY_TO_COMPRESS * fold.train.size
    )
    lay_out = sparse.csc_matrix if is_compressed else np.asfortranarray
    return _with_tables(fold, lay_out(fold.train), lay_out(fold.test))


def _with_tables(fold: Fold, train: Table, test: Table) -> Fold:
    return fold._replace(train=train, test=test, flow=Flow(train, fold.y_train))


def _as_csr(table: Table) -> Table:
    return table.tocsr() if sparse.issparse(table) else sparse.csr_matrix(table)


def _n_bytes(table: Table) -> int:
    if sparse.issparse(table):
        return _BYTES_PER_STORED_VALUE * table.nnz
    return _BYTES_PER_CELL * table.shape[0] * table.shape[1]
