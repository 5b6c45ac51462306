"""The k-means estimator."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags

from skunsup._core.execution.chunks import slices
from skunsup._core.execution.progress import Progress
from skunsup._core.execution.threads import thread_map
from skunsup._core.input.magnitudes import narrowed
from skunsup._core.input.numeric import fit_input, new_input
from skunsup._core.input.validation import check_array
from skunsup._core.input.weights import checked_weights
from skunsup._core.params import Seed, as_generator, check_choice, check_integer, check_number
from skunsup._numerics.distances import squared_distances
from skunsup._numerics.rows import canonical_rows
from skunsup.cluster._breathing import breathe
from skunsup.cluster._lloyd import Clustering, kmeans_plus_plus, lloyd
from skunsup.cluster._points import Points, as_points


class KMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):
    """Find the centres with the least sum of squared distances to the rows.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of centres.
    init : "k-means++", "random" or array of shape (n_clusters, n_features)
        How the centres start. Given centres get one run of plain Lloyd iterations.
    n_init : "auto" or int, default="auto"
        The number of starts, of which the best is kept; "auto" is one.
    refine : bool, default=True
        Search past the local optimum, by moving the least useful centres to where the error
        is largest.
    max_iter : int, default=300
        The most iterations in one run of Lloyd's algorithm.
    tol : float, default=1e-4
        A run ends when the centres' squared movement is this share of a column's variance.
    algorithm : {"lloyd", "elkan"}, default="lloyd"
        Accepted as in scikit-learn. Both mean exact iterations with Hamerly's bounds.
    verbose : int, default=0
        1 shows a progress bar.
    random_state : int, Generator or None, default=None
        Seeds the starts and the search.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
    labels_ : ndarray of shape (n_samples,)
    inertia_ : float
        The weighted sum of squared distances.
    n_iter_ : int
        The iterations of the run that gave the answer.
    converged_ : bool

    Examples
    --------
    >>> from skunsup.cluster import KMeans
    >>> model = KMeans(2, random_state=0).fit([[0.0], [1.0], [10.0], [11.0]])
    >>> sorted(model.cluster_centers_.ravel().tolist()), model.inertia_
    ([0.5, 10.5], 1.0)
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        refine: bool = True,
        max_iter: int = 300,
        tol: float = 1e-4,
        algorithm: str = "lloyd",
        verbose: int = 0,
        random_state: Seed = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.refine = refine
        self.max_iter = max_iter
        self.tol = tol
        self.algorithm = algorithm
        self.verbose = verbose
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of X, which may be sparse."""
        self._check_parameters()
        X = fit_input(self, X)
        if X.shape[0] < self.n_clusters:
            raise ValueError(f"n_samples={X.shape[0]} should be >= n_clusters={self.n_clusters}.")
        weights = checked_weights(sample_weight, X.shape[0])
        with thread_map() as mapper:
            if isinstance(self.init, str):
                rows, totals, positions = canonical_rows(X, weights)
                best = self._search(as_points(rows, totals, mapper))
                labels = best.labels[positions]
                if (left := positions < 0).any():
                    labels[left] = as_points(X[left], weights[left], mapper).nearest(best.centres)[
                        0
                    ]
            else:
                points = as_points(X, weights, mapper)
                best = lloyd(points, self._given_centres(), self.max_iter, self.tol)
                labels = best.labels
        self.cluster_centers_, self.labels_ = best.centres.astype(X.dtype), labels
        self.inertia_ = best.inertia
        self.n_iter_ = best.n_iter
        self.converged_ = bool(best.converged)
        self._n_features_out = self.n_clusters
        self._warn_of_faults()
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Give each row's nearest centre."""
        X = new_input(self, X)
        with thread_map() as mapper:
            return as_points(X, np.ones(X.shape[0]), mapper).nearest(self._centres).labels

    def transform(self, X: Any) -> np.ndarray:
        """Give each row's distance to every centre."""
        X = new_input(self, X)
        centres = self._centres
        distances = np.empty((X.shape[0], len(centres)), X.dtype)
        for rows in slices(X.shape[0], 4096):
            block = narrowed(np.sqrt(squared_distances(X[rows], centres)), distances.dtype)
            # A block that is too large for float32 widens them all.
            distances = distances.astype(block.dtype, copy=False)
            distances[rows] = block
        return distances

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Give the negated sum of squared distances to the nearest centres."""
        X = new_input(self, X)
        with thread_map() as mapper:
            points = as_points(X, checked_weights(sample_weight, X.shape[0]), mapper)
            squares = points.squares_to_own(self._centres, points.nearest(self._centres).labels)
        return -float(points.weights @ squares)

    @property
    def _centres(self) -> np.ndarray:
        return np.array(self.cluster_centers_, dtype=float, order="C")

    def _search(self, points: Points) -> Clustering:
        rng, n_starts = as_generator(self.random_state), 1 if self.n_init == "auto" else self.n_init
        with Progress(self.verbose, desc="k-means", unit=" runs") as bar:

            def settle(centres: np.ndarray) -> Clustering:
                bar.update()
                return lloyd(points, centres, self.max_iter, self.tol)

            runs = (settle(self._start(points, rng)) for _ in range(int(n_starts)))
            best = min(runs, key=lambda run: run.inertia)
            return breathe(points, best, settle, rng) if self.refine else best

    def _start(self, points: Points, rng: np.random.Generator) -> np.ndarray:
        n, shares = len(points.weights), points.weights / points.weights.sum()
        if self.init == "random" and n >= self.n_clusters:
            return points.rows(rng.choice(n, self.n_clusters, replace=False, p=shares))
        return kmeans_plus_plus(points, self.n_clusters, rng)

    def _given_centres(self) -> np.ndarray:
        centres = check_array(self.init, dtype=float, order="C", copy=True, input_name="init")
        if centres.shape != (wanted := (self.n_clusters, self.n_features_in_)):
            raise ValueError(f"init must have the shape {wanted}; got {centres.shape}.")
        return centres

    def _warn_of_faults(self) -> None:
        if not self.converged_:
            message = f"k-means did not converge in max_iter={self.max_iter} iterations."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        elif (n_found := np.count_nonzero(np.bincount(self.labels_))) < self.n_clusters:
            message = f"Only {n_found} of {self.n_clusters} clusters: X has too few distinct rows."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)

    def _check_parameters(self) -> None:
        check_integer("n_clusters", self.n_clusters, 1)
        if isinstance(self.init, str) or callable(self.init):
            check_choice("init, unless it is an array,", self.init, ["k-means++", "random"])
        check_integer("n_init", self.n_init, 1, or_else=["auto"])
        check_choice("refine", self.refine, [False, True])
        check_integer("max_iter", self.max_iter, 1)
        check_number("tol", self.tol, 0)
        check_choice("algorithm", self.algorithm, ["lloyd", "elkan"])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
