"""Distances among the training rows, and from new rows to them, under any of scipy's metrics."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.spatial import distance

from skunsup._core.execution.chunks import slices
from skunsup._core.execution.memory import require_memory
from skunsup._core.input.numeric import rough_centre
from skunsup._core.input.precomputed import check_distances
from skunsup._numerics.nearest import nearest_rows, nearest_rows_by
from skunsup._numerics.pieces import is_one_piece, pieces

_ALIASES = {"l2": "euclidean", "l1": "cityblock", "manhattan": "cityblock"}
# The nanoseconds that a distance takes however few the columns are: its root, and storing it.
_WORK_PER_DISTANCE = 30
# A block computes the pairs among its own rows twice, so it has few.
_MAX_ROWS_PER_BLOCK = 64


class Metric:
    def __init__(self, name: Any, X: np.ndarray) -> None:
        self.name, self.X = _ALIASES.get(name, name), np.asarray(X, dtype=float)

    def from_row(self, row: int) -> np.ndarray:
        return self._between(self.X[row : row + 1], self.X)[0]

    def condensed(self) -> np.ndarray:
        self._require_pairs()
        n = len(self.X)
        work_per_row = n * self._work_per_pair
        if is_one_piece(n * work_per_row / 2):
            return _checked(distance.pdist(self.X, self.name, **self._options), self.name)
        condensed = np.empty(n * (n - 1) // 2)
        n_filled = 0
        for rows in pieces(n - 1, work_per_row, max_size=_MAX_ROWS_PER_BLOCK):
            block = distance.cdist(self.X[rows], self.X[rows.start :], self.name, **self._options)
            # A block also pairs its rows with themselves, where a metric may be undefined.
            np.fill_diagonal(block, 0)
            for at, distances in enumerate(_checked(block, self.name)):
                to_later = distances[at + 1 :]
                condensed[n_filled : n_filled + len(to_later)] = to_later
                n_filled += len(to_later)
        return condensed

    def nearest(self, new: np.ndarray) -> np.ndarray:
        if self.name == "euclidean":
            return nearest_rows(new, self.X)
        return nearest_rows_by(self._ranking, new, self.X)

    def diameter(self) -> float:
        """The largest distance. Two rows are no further apart than by way of the middle."""
        X, radii, largest = self.X, np.full(len(self.X), np.inf), 0.0
        if self.name in ("euclidean", "cityblock", "chebyshev"):
            radii = self._between((X.min(axis=0) + X.max(axis=0))[None] / 2, X)[0]
        order = np.argsort(-radii)
        X, radii = X[order], radii[order]
        for rows in slices(len(X), 2**22 // len(X) + 1):
            n_far = np.searchsorted(-radii, radii[rows.start] - largest, side="right")
            if n_far <= rows.start:
                break
            largest = max(largest, self._between(X[rows], X[rows.start : n_far]).max())
        return largest

    def _ranking(self, A: np.ndarray, B: np.ndarray) -> np.ndarray:
        if self.name != "russellrao":
            return self._between(A, B)
        # It puts a row as near to any that covers it as to itself.
        return self._between(A, B) + distance.cdist(A, B, "hamming") / (2 * A.shape[1])

    def _between(self, A: np.ndarray, B: np.ndarray) -> np.ndarray:
        distances = np.empty((len(A), len(B)))
        for rows in pieces(len(A), len(B) * self._work_per_pair):
            distance.cdist(A[rows], B, self.name, out=distances[rows], **self._options)
        return _checked(distances, self.name)

    @property
    def _work_per_pair(self) -> int:
        width = self.X.shape[1]
        return _WORK_PER_DISTANCE + (width * width if self.name == "mahalanobis" else width)

    def _require_pairs(self) -> None:
        way_out = "Ward and single linkage need memory only in proportion to the rows."
        require_memory(4 * len(self.X) ** 2, f"The distances of {len(self.X):,} rows", way_out)

    @cached_property
    def _options(self) -> dict[str, np.ndarray]:
        """Scipy would estimate these anew from each batch."""
        if self.name == "seuclidean":
            variances = (self.X - rough_centre(self.X)).var(axis=0, ddof=1)
            return {"V": np.where(variances > 0, variances, np.inf)}
        if self.name == "mahalanobis":
            # By way of the correlations, so that a column in small units is not lost.
            covariances = np.atleast_2d(np.cov((self.X - self.X[0]).T))
            deviations = np.sqrt(np.where(covariances.diagonal() > 0, covariances.diagonal(), 1))
            units = np.outer(deviations, deviations)
            return {"VI": np.linalg.pinv(covariances / units, hermitian=True) / units}
        return {}


class Precomputed(Metric):
    def __init__(self, X: np.ndarray) -> None:
        super().__init__("precomputed", X)
        check_distances(X, symmetric=True)

    def from_row(self, row: int) -> np.ndarray:
        return self.X[row]

    def condensed(self) -> np.ndarray:
        self._require_pairs()
        return distance.squareform(self.X, checks=False)


def _checked(distances: np.ndarray, name: Any) -> np.ndarray:
    if not np.isfinite(distances.sum()):
        raise ValueError(
            f"The metric {name!r} is not defined for some rows, such as those of all zeros."
        )
    return np.maximum(distances, 0, out=distances)
