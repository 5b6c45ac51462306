"""Factor analysis."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skunsup._core.execution.chunks import slices
from skunsup._core.execution.threads import single_threaded_blas
from skunsup._core.input.columns import column_label, refuse_empty_columns
from skunsup._core.input.magnitudes import narrowed
from skunsup._core.input.numeric import fit_input, new_input
from skunsup._core.params import Seed, check_choice, check_integer, check_number
from skunsup._core.transformers import NumericTransformer
from skunsup._numerics.centred import centred
from skunsup.decomposition import _factor_likelihood as likelihood
from skunsup.decomposition._factor_likelihood import Factors
from skunsup.decomposition._rotations import ROTATIONS
from skunsup.decomposition._spectrum import signs

# Below this uniqueness, a column is all but a factor itself.
_HEYWOOD = 1e-3


class FactorAnalysis(NumericTransformer):
    """Explain the correlations by a few factors and noise of each column's own.

    It maximizes the likelihood, of the known values if some are NaN. The result does not depend
    on the units of any column. A Heywood case, where a column is left no noise, gives a warning.

    Parameters
    ----------
    n_components : int or None, default=None
        None takes as many as the correlation matrix has eigenvalues above one. With as many
        columns as rows nearly all are, so it counts those above the largest that noise gives.
    rotation : {"varimax", "quartimax", "promax", "oblimin"} or None, default=None
        Applied to the standardized loadings. The last two let the factors correlate.
    tol : float, default=1e-6
        The search ends when no slope of the mean log-likelihood is larger.
    max_iter : int, default=1000
    random_state : int, Generator or None, default=None
        Accepted as in scikit-learn. Nothing is random.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        The loadings in the units of the data. Rotated factors are in order of their squared
        standardized loadings, and each factor's largest one is positive.
    noise_variance_, mean_ : ndarray of shape (n_features,)
    loadings_ : ndarray of shape (n_features, n_components)
        The standardized loadings.
    communalities_, uniquenesses_ : ndarray of shape (n_features,)
        The shares of each column's variance that the factors do and do not explain.
    factor_correlations_ : ndarray of shape (n_components, n_components)
    loglike_ : list of float
        The log-likelihood after each iteration.
    n_components_, n_iter_ : int
    converged_ : bool

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from skunsup.decomposition import FactorAnalysis
    >>> round(FactorAnalysis(3, rotation="oblimin").fit(load_wine().data).loglike_[-1], 2)
    -3414.14
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        rotation: str | None = None,
        tol: float = 1e-6,
        max_iter: int = 1000,
        random_state: Seed = None,
    ) -> None:
        self.n_components = n_components
        self.rotation = rotation
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the factors of X."""
        check_integer("n_components", self.n_components, 1, or_else=[None])
        check_choice("rotation", self.rotation, [None, *ROTATIONS])
        check_number("tol", self.tol, 0)
        check_integer("max_iter", self.max_iter, 1)
        X = fit_input(self, X, ensure_min_samples=2)
        if (self.n_components or 0) > X.shape[1]:
            raise ValueError(
                f"n_components={self.n_components} is more than n_features={X.shape[1]}."
            )
        is_missing = np.isnan(X)
        refuse_empty_columns(self, is_missing)
        n_known = len(X) - is_missing.sum(axis=0)
        table = centred(_filled(X, is_missing) if is_missing.any() else X)
        table.standardize(np.sqrt(table.squares / n_known))

        eigenpairs, varies = likelihood.leading_correlations(table), table.squares > 0
        with single_threaded_blas():
            k = self.n_components or _kaiser_count(eigenpairs, table.shape)
            variances = varies * n_known / len(X)
            fit = likelihood.fit_complete(eigenpairs, variances, k, self.tol, self.max_iter)
            if is_missing.any():
                Z = np.where(is_missing, np.nan, table.whole)
                fit = likelihood.fit_incomplete(Z, fit.factors, self.tol, self.max_iter)

        self._keep(fit.factors, table.means[0], table.scales)
        self.loglike_ = [float(len(X) * v - n_known @ np.log(table.scales)) for v in fit.history]
        self.n_iter_, self.converged_ = min(len(fit.history), self.max_iter), bool(fit.converged)
        if len(heywood := np.flatnonzero(varies & (self.uniquenesses_ < _HEYWOOD))):
            names = ", ".join(column_label(self, at) for at in heywood[:10])
            message = f"Heywood case: no noise is left in column {names}. Try fewer factors."
            warnings.warn(message, stacklevel=2)
        if not fit.converged:
            message = f"Factor analysis did not converge in {self.n_iter_} iterations."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Give the expected factors of each row, from its known values."""
        X = new_input(self, X)
        return narrowed(self._posterior(X, "means") @ self._root.T, X.dtype)

    def inverse_transform(self, X: Any) -> np.ndarray:
        """Give the expected rows for these factors."""
        factors = self._codes(X)
        return narrowed(factors @ self.components_ + self.mean_, factors.dtype)

    def score_samples(self, X: Any) -> np.ndarray:
        """Give the log-density of each row's known values."""
        X = new_input(self, X)
        return narrowed(self._posterior(X, "log_densities"), X.dtype)

    def score(self, X: Any, y: Any = None) -> float:
        """Give the mean log-density of the rows."""
        return float(self._posterior(new_input(self, X), "log_densities").mean())

    def get_covariance(self) -> np.ndarray:
        """Give the covariance matrix of the model."""
        check_is_fitted(self)
        shared = self.components_.T @ self.factor_correlations_ @ self.components_
        return shared + np.diag(self.noise_variance_)

    def get_precision(self) -> np.ndarray:
        """Give the inverse of `get_covariance`."""
        return np.linalg.inv(self.get_covariance())

    @property
    def _root(self) -> np.ndarray:
        return np.linalg.cholesky(self.factor_correlations_)

    def _posterior(self, X: np.ndarray, field: str) -> np.ndarray:
        factors = Factors(self.mean_, self.components_.T @ self._root, self.noise_variance_)
        pieces = slices(len(X), 2**22 // max(self.n_components_**2, X.shape[1]) + 1)
        return np.concatenate([getattr(likelihood.posterior(X[r], factors), field) for r in pieces])

    def _keep(self, factors: Factors, means: np.ndarray, scales: np.ndarray) -> None:
        offsets, loadings, noise = factors
        variances = (loadings**2).sum(axis=1) + noise
        loadings, turn = loadings / np.sqrt(variances)[:, None], np.eye(loadings.shape[1])
        used = np.flatnonzero(np.abs(loadings).max(axis=0) > 1e-4)
        if self.rotation is not None and len(used) > 1:
            turn[np.ix_(used, used)] = ROTATIONS[self.rotation](loadings[:, used])
            turn = turn[:, np.argsort(-((loadings @ turn) ** 2).sum(axis=0), kind="stable")]
        turn = turn * signs((loadings @ turn).T)
        self.loadings_, self.factor_correlations_ = loadings @ turn, np.linalg.inv(turn.T @ turn)
        self.components_ = self.loadings_.T * np.sqrt(variances) * scales
        self.n_components_ = len(turn)
        self.mean_, self.noise_variance_ = means + offsets * scales, noise * scales**2
        self.uniquenesses_, self.communalities_ = noise / variances, 1 - noise / variances

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _filled(X: np.ndarray, is_missing: np.ndarray) -> np.ndarray:
    largest = np.fmax.reduce(X).astype(float)
    return np.where(is_missing, largest + np.nanmean(X - largest, axis=0), X)


def _kaiser_count(eigenpairs: Any, shape: tuple[int, int]) -> int:
    n, width = shape
    # The upper edge of Marchenko and Pastur's distribution.
    least = (1 + np.sqrt(width / n)) ** 2 if width >= n - 1 else 1 + 1e-9
    return max(int(np.count_nonzero(eigenpairs(np.ones(width), min(shape))[0] > least)), 1)
