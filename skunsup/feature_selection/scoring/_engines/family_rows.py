"""From a fold to the dense, finite rows that a family is given."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils import get_tags

from skunsup._core.aliases import Estimator, Matrix
from skunsup._core.input.numeric import writable
from skunsup.feature_selection._task.floats import as_floats, dense_cell_limit
from skunsup.feature_selection._task.folds import Fold
from skunsup.feature_selection._task.storage import SPARSE
from skunsup.feature_selection.scoring._family import Rows, Unsupported

# A family's time for a block grows with the cube of its width, and its memory with the width
# times the rows. Past this width, a refit on the sparse dummies is the cheaper.
MAX_BLOCK_WIDTH = 500

TOO_WIDE = "a column becomes too many dummies for a dense table (max_categories limits them)"
NOT_FINITE = "a column reaches the model with NaN, infinity or text in it"


class ServedColumns(NamedTuple):
    """The model columns that a family gets."""

    is_served: np.ndarray
    # For each cause, a mask of the columns of X that it keeps from the family.
    left_out: dict[str, np.ndarray]


def served_columns(fold: Fold, model: Estimator) -> ServedColumns:
    """Raises Unsupported if the family would get none."""
    encoding = fold.encoding
    if encoding.storage == SPARSE and not get_tags(model).input_tags.sparse:
        raise Unsupported(f"{type(model).__name__} does not take sparse input")
    left_out = {TOO_WIDE: _too_wide(fold)}
    if not fold.is_finite:
        is_finite = _are_finite(fold.train) & _are_finite(fold.test)
        left_out[NOT_FINITE] = encoding.mask_of(encoding.sources[~is_finite])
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
) -> Rows:
    assert fold.y_train is not None
    train = _dense(fold.train, is_served, may_overwrite)
    test = _dense(fold.test, is_served, may_overwrite)
    given_weights = fold.fit_params.get("sample_weight")
    weights = None if given_weights is None else np.array(given_weights, dtype=float)
    if classes is None:
        if weights is not None and not weights.any():
            raise Unsupported("a training fold has no weight")
        y = np.array(fold.y_train.reshape(len(train), -1), dtype=float, order="C")
        return Rows(train, test, y, weights, np.empty(0), reload)
    codes = np.searchsorted(classes, fold.y_train)
    is_present = np.bincount(codes, minlength=len(classes)) > 0
    if np.count_nonzero(is_present) < 2:
        raise Unsupported("a training fold has one class")
    y = (is_present.cumsum() - 1)[codes]
    if weights is not None and not np.bincount(y, weights).all():
        raise Unsupported("a class has no weight in a training fold")
    return Rows(train, test, y, weights, classes[is_present], reload)


def _too_wide(fold: Fold) -> np.ndarray:
    """The widest blocks, as many as must go for the others to fit in a dense table."""
    widths = np.bincount(fold.encoding.sources, minlength=fold.encoding.n_features)
    max_width = MAX_BLOCK_WIDTH
    if sparse.issparse(fold.train):
        limit = dense_cell_limit(fold.train.nnz + fold.test.nnz)
        rising = np.sort(widths[widths <= max_width])
        is_over = rising.cumsum() * (fold.train.shape[0] + fold.test.shape[0]) > limit
        if is_over.any():
            max_width = rising[is_over.argmax()] - 1
        if max_width < 1:
            raise Unsupported(f"this sparse table would have over {limit:,} cells as a dense one")
    return widths > max_width


def _are_finite(table: Matrix) -> np.ndarray:
    """For each column, whether it holds finite numbers only."""
    if sparse.issparse(table):
        cells = table.tocoo()
        return np.bincount(cells.col, ~np.isfinite(cells.data), table.shape[1]) == 0
    floats, is_numeric = as_floats(table)
    return is_numeric & np.isfinite(floats).all(axis=0)


def _dense(table: Matrix, is_served: np.ndarray, may_overwrite: bool) -> np.ndarray:
    if sparse.issparse(table):
        return table.tocsc()[:, is_served].astype(float).toarray(order="C")
    floats, _ = as_floats(table)
    if not is_served.all():
        return np.ascontiguousarray(floats[:, is_served])
    return writable(floats) if may_overwrite else floats.copy(order="C")
