"""What each column of any table tells a linear model about the target."""

import hashlib
from functools import cached_property

import numpy as np
from scipy import linalg, sparse

from skunsup._core.aliases import Matrix
from skunsup._core.input import tables
from skunsup._core.input.columns import columns_of, dense_columns, factorize
from skunsup.feature_selection.scoring import Task

# So many rows settle a correlation to about 0.015, which is enough for an order of work.
_MAX_ROWS = 5_000
# Beside more columns, taking them out of the target would no longer be cheap.
_MAX_BASE_COLUMNS = 100
# A column with less than this share of its variance outside the base adds nothing to it.
_LEAST_NEW_VARIANCE = 1e-9


class LinearMerit:
    """Squared correlations with the target, or with its classes. Without a target, variances.

    Nothing is computed until it is asked for, since most searches never ask.
    """

    def __init__(self, task: Task) -> None:
        self._task = task

    @cached_property
    def alone(self) -> np.ndarray:
        """The merit of each column by itself."""
        return self.beside(np.zeros(self._task.X.shape[1], dtype=bool))

    def beside(self, base: np.ndarray) -> np.ndarray:
        """How much of the target's variance each column explains that the mask `base` does not."""
        if self._targets is None:
            return self._variations
        n_rows = len(self._rows)
        members = np.flatnonzero(base)
        if len(members) > min(_MAX_BASE_COLUMNS, n_rows // 2):
            return self.alone
        basis = _standardized(dense_columns(self._matrix, members).T)
        # scipy 1.11 cannot decompose a matrix with no columns.
        if basis.size:
            basis = linalg.orth(basis)
        residuals = self._targets - basis @ (basis.T @ self._targets)
        # The basis and the residuals are centred, so a sparse matrix need not be.
        explained = ((self._matrix.T @ residuals) ** 2).sum(axis=1)
        new_variations = self._variations - ((self._matrix.T @ basis) ** 2).sum(axis=1)
        is_new = new_variations > _LEAST_NEW_VARIANCE * self._variations
        return np.divide(explained, new_variations, out=np.zeros(len(base)), where=is_new)

    def digest(self, columns: np.ndarray) -> bytes:
        """The same for lists of columns that hold the same values, but for their origin."""
        # Adding zero gives -0.0 the bytes of 0.0.
        values = dense_columns(self._matrix, columns) + 0.0
        return hashlib.blake2b(values.tobytes()).digest()

    @cached_property
    def _rows(self) -> np.ndarray:
        """An even sample, in which a row of little weight has that much less chance."""
        n_rows = self._task.X.shape[0]
        n_sampled = min(n_rows, _MAX_ROWS)
        given = self._task.score_params.get("sample_weight")
        weights = np.asarray([] if given is None else given, dtype=float).clip(0)
        if not weights.any():
            return np.linspace(0, n_rows - 1, n_sampled).astype(int)
        ends = weights.cumsum()
        return np.unique(ends.searchsorted((np.arange(n_sampled) + 0.5) / n_sampled * ends[-1]))

    @cached_property
    def _targets(self) -> np.ndarray | None:
        """Standardized, with a column for each target, or for each class."""
        if self._task.y is None:
            return None
        y = self._task.y[self._rows]
        if self._task.classes is not None:
            return _standardized(y[:, None] == self._task.classes)
        return _standardized(np.column_stack([column.as_floats() for column in columns_of(y)]))

    @cached_property
    def _matrix(self) -> Matrix:
        """The rows as finite floats, centred unless they are sparse."""
        table = tables.take_rows(self._task.X, self._rows)
        if sparse.issparse(table):
            matrix = sparse.csc_array(table, dtype=float)
            matrix.data = np.where(np.isfinite(matrix.data), matrix.data, 0.0)
            return matrix
        if isinstance(table, np.ndarray) and table.dtype.kind in "biuf":
            return _centred(table)
        numbers = [
            self._target_means(column.values) if column.is_label else column.as_floats()
            for column in columns_of(table)
        ]
        return _centred(np.column_stack(numbers))

    @cached_property
    def _variations(self) -> np.ndarray:
        """Each column's sum of squares about its mean."""
        sums = self._matrix.sum(axis=0)
        return (self._matrix**2).sum(axis=0) - sums**2 / len(self._rows)

    def _target_means(self, labels: np.ndarray) -> np.ndarray:
        """For each row, the mean target of the other rows with its label; zero if there is none."""
        codes = factorize(labels).codes
        if self._targets is None:
            return codes.astype(float)
        n_others = np.bincount(codes)[codes] - 1
        # Of several targets or classes, the labels stand for the one that they tell most about.
        sums = np.array([np.bincount(codes, target)[codes] - target for target in self._targets.T])
        means = sums / np.maximum(n_others, 1)
        covariances = (means * self._targets.T).sum(axis=1)
        # Leaving a row out makes a useless column's means oppose the target.
        return means[covariances.argmax()] * (covariances.max() > 0)


def _centred(values: np.ndarray) -> np.ndarray:
    """In float64, with a missing or infinite value at the mean."""
    is_finite = np.isfinite(values)
    values = np.where(is_finite, values, 0).astype(float)
    means = values.sum(axis=0) / np.maximum(is_finite.sum(axis=0), 1)
    return np.where(is_finite, values - means, 0.0)


def _standardized(values: np.ndarray) -> np.ndarray:
    centred = _centred(values)
    lengths = np.linalg.norm(centred, axis=0)
    return centred / np.where(lengths > 0, lengths, 1)
