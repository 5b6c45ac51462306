"""What every mixture does: start, choose its size, and answer for rows."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skunsup._core.execution.progress import Progress
from skunsup._core.execution.threads import thread_map
from skunsup._core.execution.warning_filters import filtered_in_this_thread
from skunsup._core.input.columns import refuse_empty_columns
from skunsup._core.input.magnitudes import narrowed
from skunsup._core.input.weights import checked_weights
from skunsup._core.params import Seed, as_generator, check_integer, check_number
from skunsup._numerics.rows import canonical_rows
from skunsup.cluster import KMeans
from skunsup.mixture._em import Components, Fit, Parameters, expectation_maximization, posterior

# The search for a size ends this far past twice the best so far.
_PATIENCE = 3
_MOST_STARTS_FOR_SPIKES = 3


class BaseMixture(ClusterMixin, BaseEstimator, ABC):
    n_components: int | str
    max_components: int
    tol: float
    max_iter: int
    n_init: int
    verbose: int
    random_state: Seed

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the mixture to the rows of X, in which NaN is a missing value."""
        self._check_parameters()
        X = self._read(X, reset=True, sample_weight=sample_weight)
        if not isinstance(self.n_components, str) and len(X) < self.n_components:
            raise ValueError(f"n_samples={len(X)} should be >= n_components={self.n_components}.")
        rows, weights, _ = canonical_rows(X, checked_weights(sample_weight, len(X)))
        refuse_empty_columns(self, np.isnan(rows))
        rng = as_generator(self.random_state)
        with thread_map() as mapper, Progress(self.verbose, desc="EM") as bar:
            components = self._components(rows, weights, mapper)
            if isinstance(self.n_components, str):
                best = self._best_size(components, rng, bar.update)
            else:
                best = self._best_start(components, self.n_components, self.tol, rng, bar.update)

        self.weights_, self.n_components_ = best.parameters[0], len(best.parameters[0])
        self._store(components, best.parameters)
        self._n_free = components.n_parameters(self.n_components_) + self.n_components_ - 1
        self.lower_bounds_, self.lower_bound_ = best.history, best.history[-1]
        self.n_iter_, self.converged_ = best.n_iter, best.converged
        self.labels_ = self._posterior(X)[1].argmax(axis=0)
        if not best.converged:
            message = f"EM did not converge in max_iter={self.max_iter} steps."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        if len(rows) < self.n_components_:
            message = f"X has only {len(rows)} distinct rows for {self.n_components_} components."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Give each row's most probable component."""
        return self._posterior(self._read_new(X))[1].argmax(axis=0)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Give the probability of each component for each row."""
        X = self._read_new(X)
        return self._posterior(X)[1].T.astype(X.dtype, order="C")

    def score_samples(self, X: Any) -> np.ndarray:
        """Give the log-density of each row's known values."""
        X = self._read_new(X)
        return narrowed(self._posterior(X)[0], X.dtype)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Give the mean log-density of the rows."""
        return self._log_likelihood(X, sample_weight)[0]

    def bic(self, X: Any, sample_weight: Any = None) -> float:
        """Give the Bayesian information criterion on X; lower is better."""
        return _bic(*self._log_likelihood(X, sample_weight), self._n_free)

    def aic(self, X: Any, sample_weight: Any = None) -> float:
        """Give Akaike's information criterion on X; lower is better."""
        mean, n = self._log_likelihood(X, sample_weight)
        return 2 * (self._n_free - n * mean)

    def sample(self, n_samples: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """Draw rows; give them and their components."""
        check_is_fitted(self)
        check_integer("n_samples", n_samples, 1)
        rng = as_generator(self.random_state)
        labels = rng.choice(self.n_components_, n_samples, p=self.weights_)
        return self._draw(labels, rng), labels

    @abstractmethod
    def _read(self, X: Any, reset: bool, sample_weight: Any = None) -> np.ndarray: ...

    @abstractmethod
    def _components(self, X: np.ndarray, weights: np.ndarray, mapper: Callable) -> Components: ...

    @abstractmethod
    def _store(self, components: Any, parameters: Parameters) -> None: ...

    @abstractmethod
    def _log_densities(self, X: np.ndarray) -> np.ndarray:
        """A row for each component."""

    @abstractmethod
    def _draw(self, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray: ...

    def _read_new(self, X: Any) -> np.ndarray:
        check_is_fitted(self, "weights_")
        return self._read(X, reset=False)

    def _posterior(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        with np.errstate(all="ignore"):
            values, shares = posterior(self._log_densities(X) + np.log(self.weights_)[:, None])
        if np.isnan(values).any():
            raise ValueError(
                f"Row {np.isnan(values).argmax()} of X has no density in any component: it is "
                "impossible, or so far out that its distance overflows."
            )
        return values, shares

    def _log_likelihood(self, X: Any, sample_weight: Any) -> tuple[float, float]:
        """Its mean, and the number of observations."""
        values = self._posterior(self._read_new(X))[0]
        weights = checked_weights(sample_weight, len(values))
        return float(weights @ values / weights.sum()), n_observations(weights)

    def _best_size(self, components: Components, rng: np.random.Generator, tick: Callable) -> Fit:
        n, fits, bics = n_observations(components.weights), [], []
        for k in range(1, min(self.max_components, len(components.X)) + 1):
            # A twentieth of a nat decides nothing, and a component too many converges slowly.
            fit = self._best_start(components, k, max(self.tol, 0.05 / n, 1e-5), rng, tick)
            bics.append(_bic(_merit(components, fit), n, components.n_parameters(k) + k - 1))
            fits.append(fit)
            # Long components that cover several clusters each make a plateau before the best size.
            if k >= 2 * (1 + np.argmin(bics)) + _PATIENCE:
                break
        chosen = fits[np.argmin(bics)].parameters
        return expectation_maximization(components, chosen, self.tol, self.max_iter, tick)

    def _best_start(
        self, components: Components, k: int, tol: float, rng: np.random.Generator, tick: Callable
    ) -> Fit:
        def attempt(is_first: bool) -> Fit:
            start = self._start(components, k, is_first, rng)
            return expectation_maximization(components, start, tol, self.max_iter, tick)

        fits = [attempt(number == 0) for number in range(self.n_init)]
        while len(fits) < _MOST_STARTS_FOR_SPIKES and all(
            _has_a_spike(components, f) for f in fits
        ):
            fits.append(attempt(False))
        best = max(fits, key=lambda fit: _merit(components, fit))
        if not np.isfinite(best.history[-1]):
            raise ValueError("The likelihood is not finite: a component has collapsed.")
        return best

    def _start(
        self, components: Components, k: int, is_first: bool, rng: np.random.Generator
    ) -> Parameters:
        """From k-means; later starts take it less far, so that they differ."""
        n = len(components.X)
        rows = np.arange(0, n, max(n // max(4_000, 200 * k), 1))
        effort = {} if is_first else {"refine": False, "max_iter": 1}
        kmeans = KMeans(min(k, len(rows)), tol=1e-3, random_state=rng).set_params(**effort)
        with filtered_in_this_thread("ignore", ConvergenceWarning):
            kmeans.fit(components.coordinates(rows), sample_weight=components.weights[rows])
        return components.from_labels(rows, kmeans.labels_, k)

    def _check_parameters(self) -> None:
        check_integer("n_components", self.n_components, 1, or_else=["auto"])
        for name in ["max_components", "max_iter", "n_init"]:
            check_integer(name, getattr(self, name), 1)
        check_number("tol", self.tol, 0)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def n_observations(weights: np.ndarray) -> float:
    """Weights that sum to less than their rows are shares, and not counts."""
    return float(max(weights.sum(), np.count_nonzero(weights)))


def _bic(mean_log_likelihood: float, n: float, n_free: int) -> float:
    return float(n_free * np.log(n) - 2 * n * mean_log_likelihood)


def _merit(components: Components, fit: Fit) -> float:
    """The mean log-likelihood, without credit for collapsed variances."""
    return fit.history[-1] - fit.parameters[0] @ components.collapse_gains(fit.parameters)


def _has_a_spike(components: Components, fit: Fit) -> bool:
    """Whether a few rows' variance has collapsed, which is an accident of the start.

    A collapse over many rows comes from the data, such as a constant column, and would recur.
    """
    shares, gains = fit.parameters[0], components.collapse_gains(fit.parameters)
    return bool(((gains > gains.min()) & (shares < 0.25 / len(shares))).any())
