"""Gaussian components, held as means and covariances of standardized columns.

A floor under the variances, unlike a constant added to them, leaves the update an exact
maximum. So the likelihood never falls.
"""

from abc import abstractmethod
from collections.abc import Callable

import numpy as np

from skunsup._core.execution.chunks import slices
from skunsup.mixture import _gaussian_kernels as kernels
from skunsup.mixture._em import Components, Parameters, posterior
from skunsup.mixture._scales import scale_of

_TINY = 1e-200


class Gaussians(Components):
    def __init__(
        self, X: np.ndarray, weights: np.ndarray, kind: str, floor: float, mapper: Callable
    ) -> None:
        scales = np.array([scale_of(column, weights) for column in X.T])
        self.origin, self.unit, grain = scales.T
        if kind == "spherical":
            varies = np.fmax.reduce(X) > np.fmin.reduce(X)
            varies |= not varies.any()
            self.unit, grain = (np.full(len(a), a[varies].mean()) for a in (self.unit, grain))
        self.X, self.weights = X - self.origin, weights
        self.X *= 1 / self.unit
        self._kind, self._floor, self._grain, self._map = kind, floor, grain / self.unit, mapper
        # The likelihood is reported in the units of the data.
        rows, columns = np.divmod(np.flatnonzero(np.isnan(X)), X.shape[1])
        logs = np.log(self.unit)
        self._jacobian = weights[rows] @ logs[columns] / weights.sum() - logs.sum()

    def step(self, parameters: Parameters) -> tuple[float, Parameters]:
        mixing, means, covariances = parameters
        if not (mixing.min() >= 0 and np.isfinite(covariances).all()):
            return np.nan, parameters
        factors, log_mixing = self.factors(covariances), np.log(mixing)[:, None]

        def work(rows: slice) -> tuple:
            X, weights = self.X[rows], self.weights[rows]
            values, shares = posterior(self.log_densities(X, means, factors) + log_mixing)
            shares *= weights
            return weights @ values, shares.sum(axis=1), *self._moments(X, shares, means, factors)

        sums = None
        for own in self._map(work, slices(len(self.X), 4096)):
            sums = own if sums is None else [a + b for a, b in zip(sums, own, strict=True)]
        assert sums is not None
        return sums[0] / self.weights.sum() + self._jacobian, self._maximum(means, *sums[1:])

    def coordinates(self, rows: np.ndarray) -> np.ndarray:
        return np.nan_to_num(self.X[rows])

    def from_labels(self, rows: np.ndarray, labels: np.ndarray, k: int) -> Parameters:
        shares = (labels == np.arange(k)[:, None]) * self.weights[rows]
        totals = shares.sum(axis=1)
        means = shares @ self.coordinates(rows) / (totals[:, None] + _TINY)
        moments = self._moments(self.X[rows], shares, means, self._unit_factors(k))
        return self._maximum(means, totals, *moments)

    def units(self) -> list[float]:
        return [1.0] * 3

    def collapse_gains(self, parameters: Parameters) -> np.ndarray:
        n_floored = (self._relative_variances(parameters[2]) < 1.01 * self._floor).sum(axis=1)
        return -0.5 * np.log(self._floor) * n_floored

    @staticmethod
    @abstractmethod
    def log_densities(X: np.ndarray, means: np.ndarray, factors: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def factors(self, covariances: np.ndarray) -> np.ndarray:
        """The precisions' Cholesky factors."""

    @abstractmethod
    def _moments(
        self, X: np.ndarray, shares: np.ndarray, means: np.ndarray, factors: np.ndarray
    ) -> tuple: ...

    @abstractmethod
    def _maximum(
        self, means: np.ndarray, totals: np.ndarray, *moments: np.ndarray
    ) -> Parameters: ...

    @abstractmethod
    def _unit_factors(self, k: int) -> np.ndarray: ...

    @abstractmethod
    def _relative_variances(self, covariances: np.ndarray) -> np.ndarray: ...


class FullGaussians(Gaussians):
    """The kinds "full" and "tied"."""

    @staticmethod
    def log_densities(X: np.ndarray, means: np.ndarray, factors: np.ndarray) -> np.ndarray:
        return kernels.full_log_densities(X, means, factors, factors @ factors.swapaxes(1, 2))

    def factors(self, covariances: np.ndarray) -> np.ndarray:
        # A factorization of the root survives a condition number that Cholesky's would not.
        variances, axes = self._floored_spectrum(covariances)
        roots = axes / np.sqrt(variances)[:, None] / self._grain[:, None]
        upper = np.swapaxes(np.linalg.qr(roots[:, ::-1].swapaxes(1, 2), "r"), 1, 2)[:, ::-1, ::-1]
        return np.ascontiguousarray(upper * np.sign(upper.diagonal(0, 1, 2))[:, None])

    def n_parameters(self, k: int) -> int:
        width = self.X.shape[1]
        return k * width + (k if self._kind == "full" else 1) * width * (width + 1) // 2

    def _moments(
        self, X: np.ndarray, shares: np.ndarray, means: np.ndarray, factors: np.ndarray
    ) -> tuple:
        return kernels.full_moments(X, shares, means, factors @ factors.swapaxes(1, 2))

    def _maximum(self, means: np.ndarray, totals: np.ndarray, *moments: np.ndarray) -> Parameters:
        shifts, mixing = moments[0] / (totals[:, None] + _TINY), totals / totals.sum()
        covariances = (
            moments[1] / (totals[:, None, None] + _TINY) - shifts[:, None] * shifts[..., None]
        )
        if self._kind == "tied":
            covariances[:] = np.tensordot(mixing, covariances, 1)
        if np.isfinite(covariances).all():
            variances, axes = self._floored_spectrum(covariances)
            roots = axes * np.sqrt(variances)[:, None] * self._grain[:, None]
            covariances = roots @ roots.swapaxes(1, 2)
        return [mixing, means + shifts, covariances]

    def _floored_spectrum(self, covariances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        variances, axes = np.linalg.eigh(covariances / np.outer(self._grain, self._grain))
        return np.maximum(variances, np.maximum(self._floor, 1e-15 * variances[:, -1:])), axes

    def _unit_factors(self, k: int) -> np.ndarray:
        return np.tile(np.eye(self.X.shape[1]), (k, 1, 1))

    def _relative_variances(self, covariances: np.ndarray) -> np.ndarray:
        return self._floored_spectrum(covariances)[0]


class DiagonalGaussians(Gaussians):
    """The kinds "diag" and "spherical"."""

    log_densities = staticmethod(kernels.diagonal_log_densities)

    def factors(self, covariances: np.ndarray) -> np.ndarray:
        return self._floored(covariances) ** -0.5

    def n_parameters(self, k: int) -> int:
        return k * (self.X.shape[1] + (self.X.shape[1] if self._kind == "diag" else 1))

    def _moments(
        self, X: np.ndarray, shares: np.ndarray, means: np.ndarray, factors: np.ndarray
    ) -> tuple:
        return kernels.diagonal_moments(X, shares, means)

    def _maximum(self, means: np.ndarray, totals: np.ndarray, *moments: np.ndarray) -> Parameters:
        known, shifts = moments[0] + _TINY, moments[1] / (moments[0] + _TINY)
        variances = np.where(moments[0] > 0, moments[2] / known - shifts**2, 1.0)
        if self._kind == "spherical":
            variances[:] = np.average(variances, axis=1, weights=known, keepdims=True)
        return [totals / totals.sum(), means + shifts, self._floored(variances)]

    def _floored(self, variances: np.ndarray) -> np.ndarray:
        return np.maximum(variances, self._floor * self._grain**2)

    def _unit_factors(self, k: int) -> np.ndarray:
        return np.ones((k, self.X.shape[1]))

    def _relative_variances(self, covariances: np.ndarray) -> np.ndarray:
        return covariances / self._grain**2
