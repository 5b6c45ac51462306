"""From a fold to the rows, or the columns, that a family is given."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils import get_tags

from skunsup._core.aliases import Estimator, Matrix
from skunsup._core.execution.threads import Mapper
from skunsup._core.input.numeric import dense, writable
from skunsup.feature_selection._task.floats import (
    are_extreme,
    as_floats,
    dense_cell_limit,
    largest_in_columns,
)
from skunsup.feature_selection._task.folds import Fold, Folds
from skunsup.feature_selection._task.storage import DENSE, SPARSE
from skunsup.feature_selection.scoring._family import Family, Rows, Unsupported
from skunsup.feature_selection.scoring._on_demand import FoldColumns, OnDemandFamily

# A family's time for a block grows with the cube of its width, and its memory with the width
# times the rows. Past this width, a refit on the sparse dummies is the cheaper.
MAX_BLOCK_WIDTH = 500

TOO_WIDE = "a column becomes too many dummies for a dense table (max_categories limits them)"
NOT_FINITE = "a column reaches the model with NaN, infinity or text in it"
EXTREME = "a column's values are so large or so small that products of them overflow or underflow"


class ServedColumns(NamedTuple):
    """The model columns that a family gets."""

    is_served: np.ndarray
    # For each cause, a mask of the columns of X that it keeps from the family.
    left_out: dict[str, np.ndarray]


def served_columns(fold: Fold, model: Estimator, family: type[Family]) -> ServedColumns:
    """Raises Unsupported if the family would get none."""
    encoding = fold.encoding
    is_on_demand = issubclass(family, OnDemandFamily)
    if encoding.storage == SPARSE and not get_tags(model).input_tags.sparse:
        raise Unsupported(f"{type(model).__name__} does not take sparse input")
    is_too_wide = encoding.mask_of([])
    if not family.takes_sparse:
        is_too_wide = _too_wide(fold, is_read_whole=not is_on_demand)
    left_out = {TOO_WIDE: is_too_wide}
    if not fold.is_usual:
        takes_gaps = is_on_demand and get_tags(model).input_tags.allow_nan
        # scikit-learn's trees refuse gaps in a sparse matrix.
        takes_gaps &= encoding.storage == DENSE
        is_finite = _are_finite(fold.train, takes_gaps) & _are_finite(fold.test, takes_gaps)
        left_out[NOT_FINITE] = encoding.mask_of(encoding.sources[~is_finite])
        if not is_on_demand:
            is_extreme = is_finite & (_are_extreme(fold.train) | _are_extreme(fold.test))
            left_out[EXTREME] = encoding.mask_of(encoding.sources[is_extreme])
    is_served = ~np.any(list(left_out.values()), axis=0)[encoding.sources]
    left_out = {cause: mask for cause, mask in left_out.items() if mask.any()}
    if not is_served.any():
        raise Unsupported(next(iter(left_out), "the steps leave no column"))
    return ServedColumns(is_served, left_out)


def rows_of(
    fold: Fold,
    is_served: np.ndarray,
    classes: np.ndarray | None,
    reload: Callable[[], Rows],
    *,
    may_overwrite: bool,
    as_sparse: bool,
) -> Rows:
    targets = _targets_of(fold, classes)
    if as_sparse:
        return Rows(_sparse(fold.train, is_served), _sparse(fold.test, is_served), *targets, reload)
    train = _dense(fold.train, is_served, may_overwrite)
    test = _dense(fold.test, is_served, may_overwrite)
    return Rows(train, test, *targets, reload)


def targets_alone(folds: Folds, index: int) -> Rows:
    """A fold's rows without any column."""
    fold = folds.unread(index)
    train, test = (np.empty((len(rows), 0)) for rows in folds.task.splits[index])
    reload = partial(targets_alone, folds, index)
    return Rows(train, test, *_targets_of(fold, folds.task.classes), reload)


def columns_on_demand(
    folds: Folds, index: int, fold: Fold, is_served: np.ndarray, mapper: Mapper
) -> FoldColumns:
    assert fold.y_test is not None
    served = np.flatnonzero(is_served)

    def take(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # Asked for anew, so that only the cache of the folds holds copies of the table.
        train, test = folds.lean(index).columns_of(served[columns])
        return as_floats(dense(train))[0], as_floats(dense(test))[0]

    targets = _targets_of(fold, folds.task.classes)
    return FoldColumns(take, len(served), len(fold.y_test), *targets, mapper, folds.spare_bytes)


def _targets_of(
    fold: Fold, classes: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray | None, np.ndarray]:
    """The `y`, `weights` and `classes` of `Rows`."""
    assert fold.y_train is not None
    given_weights = fold.fit_params.get("sample_weight")
    weights = None if given_weights is None else np.array(given_weights, dtype=float)
    if classes is None:
        if weights is not None and not weights.any():
            raise Unsupported("a training fold has no weight")
        y = np.array(fold.y_train.reshape(len(fold.y_train), -1), dtype=float, order="C")
        return y, weights, np.empty(0)
    codes = np.searchsorted(classes, fold.y_train)
    is_present = np.bincount(codes, minlength=len(classes)) > 0
    if np.count_nonzero(is_present) < 2:
        raise Unsupported("a training fold has one class")
    y = (is_present.cumsum() - 1)[codes]
    if weights is not None and not np.bincount(y, weights).all():
        raise Unsupported("a class has no weight in a training fold")
    return y, weights, classes[is_present]


def _too_wide(fold: Fold, is_read_whole: bool) -> np.ndarray:
    """The widest blocks, as many as must go for the others to fit in a dense table."""
    widths = np.bincount(fold.encoding.sources, minlength=fold.encoding.n_features)
    max_width = MAX_BLOCK_WIDTH
    if is_read_whole and sparse.issparse(fold.train):
        limit = dense_cell_limit(fold.train.nnz + fold.test.nnz)
        rising = np.sort(widths[widths <= max_width])
        is_over = rising.cumsum() * (fold.train.shape[0] + fold.test.shape[0]) > limit
        if is_over.any():
            max_width = rising[is_over.argmax()] - 1
        if max_width < 1:
            raise Unsupported(f"this sparse table would have over {limit:,} cells as a dense one")
    return widths > max_width


def _are_finite(table: Matrix, takes_gaps: bool) -> np.ndarray:
    """For each column, whether it holds finite numbers only, or else gaps that are taken."""
    if sparse.issparse(table):
        cells = table.tocoo()
        return np.bincount(cells.col, ~np.isfinite(cells.data), table.shape[1]) == 0
    floats, is_numeric = as_floats(table)
    is_refused = np.isinf(floats) if takes_gaps else ~np.isfinite(floats)
    return is_numeric & ~is_refused.any(axis=0)


def _are_extreme(table: Matrix) -> np.ndarray:
    return are_extreme(largest_in_columns(table if sparse.issparse(table) else as_floats(table)[0]))


def _dense(table: Matrix, is_served: np.ndarray, may_overwrite: bool) -> np.ndarray:
    if sparse.issparse(table):
        return table.tocsc()[:, is_served].astype(float).toarray(order="C")
    floats, _ = as_floats(table)
    if not is_served.all():
        return np.ascontiguousarray(floats[:, is_served])
    return writable(floats) if may_overwrite else floats.copy(order="C")


def _sparse(table: Matrix, is_served: np.ndarray) -> sparse.csc_array:
    """With each cell stored once, and no stored zero."""
    values = table if sparse.issparse(table) else as_floats(table)[0]
    columns = sparse.csc_array(values, dtype=float)[:, np.flatnonzero(is_served)]
    columns.sum_duplicates()
    columns.eliminate_zeros()
    return columns
