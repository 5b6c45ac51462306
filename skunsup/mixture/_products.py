"""Components in which the columns are independent, each with a family of its own."""

import numpy as np

from skunsup._core.execution.stopping import end_piece
from skunsup.mixture._em import Components, Parameters, posterior
from skunsup.mixture._families import Categorical, Family
from skunsup.mixture._scales import scale_of

# k-means sees only this many of a column's labels.
_MAX_INDICATORS = 30


class Products(Components):
    def __init__(self, X: np.ndarray, weights: np.ndarray, families: list[Family]) -> None:
        self.X, self.weights, self._families = np.asfortranarray(X, dtype=float), weights, families
        for column, family in zip(self.X.T, families, strict=True):
            family.prepare(column[_known(column)], weights[_known(column)])

    def step(self, parameters: Parameters) -> tuple[float, Parameters]:
        log_joint = log_densities(self.X, self._families, parameters[1:])
        values, shares = posterior(log_joint + np.log(parameters[0])[:, None])
        value = self.weights @ values / self.weights.sum()
        if not np.isfinite(value):
            return value, parameters
        return value, self._maximum(self.X, shares * self.weights)

    def coordinates(self, rows: np.ndarray) -> np.ndarray:
        axes, weights = [], self.weights
        for column, family in zip(self.X.T, self._families, strict=True):
            if isinstance(family, Categorical):
                totals = np.bincount(column[_known(column)].astype(int), weights[_known(column)])
                common = np.argsort(-totals, kind="stable")[:_MAX_INDICATORS]
                axes.extend(column[rows] == common[totals[common] > 0, None])
            else:
                centre, spread, _ = scale_of(column, weights)
                axes.append(np.nan_to_num((column[rows] - centre) / spread))
        return np.array(axes, dtype=float).T

    def from_labels(self, rows: np.ndarray, labels: np.ndarray, k: int) -> Parameters:
        # EM can hardly raise a probability from zero, so every row counts a little everywhere.
        shares = np.full((k, len(self.X)), 1e-3 * len(rows) / len(self.X) / k)
        shares[labels, rows] = 1
        start = self._maximum(self.X, shares * self.weights)
        self._n_free = sum(f.n_free(own) for f, own in zip(self._families, start[1:], strict=True))
        return start

    def n_parameters(self, k: int) -> int:
        return k * self._n_free

    def collapse_gains(self, parameters: Parameters) -> np.ndarray:
        pairs = zip(self._families, parameters[1:], strict=True)
        return np.sum([family._collapse_gains(own) for family, own in pairs], axis=0)

    def units(self) -> list[float]:
        return [1.0, *(family.unit for family in self._families)]

    def _maximum(self, X: np.ndarray, shares: np.ndarray) -> Parameters:
        totals = shares.sum(axis=1)
        parameters, normalized = [totals / totals.sum()], shares / totals[:, None]
        for column, family in zip(X.T, self._families, strict=True):
            end_piece()
            known, own = _known(column), normalized
            if not isinstance(known, slice):
                own = shares[:, known] / shares[:, known].sum(axis=1, keepdims=True)
            parameters.append(np.reshape(family.estimate(column[known], own), (len(shares), -1)))
        return parameters


def log_densities(X: np.ndarray, families: list[Family], parameters: Parameters) -> np.ndarray:
    total = np.zeros((len(parameters[0]), len(X)))
    for column, family, own in zip(X.T, families, parameters, strict=True):
        end_piece()
        known = _known(column)
        total[:, known] += family.log_density(column[known], own)
    return total


def _known(column: np.ndarray) -> np.ndarray | slice:
    is_missing = np.isnan(column)
    return ~is_missing if is_missing.any() else slice(None)
