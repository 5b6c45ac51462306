"""The t-SNE estimator."""

import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils import Tags

from skunsup._core.execution.chunks import slices
from skunsup._core.execution.progress import Progress
from skunsup._core.execution.threads import thread_map
from skunsup._core.input.numeric import fit_input, new_input, rough_centre
from skunsup._core.input.precomputed import check_distances, check_non_negative
from skunsup._core.input.validation import check_array
from skunsup._core.params import Seed, as_generator, check_choice, check_integer, check_number
from skunsup._core.transformers import NumericTransformer
from skunsup._numerics.nearest import Neighbours, among_squares, euclidean_neighbours
from skunsup._numerics.rows import canonical_rows
from skunsup.decomposition import PCA
from skunsup.manifold._affinities import conditional, joint_affinities
from skunsup.manifold._descent import START_SPREAD, descend, kl_divergence, place
from skunsup.manifold._forces import Forces

_EARLY_ITERATIONS = 250
# A new row follows only its closest neighbours.
_PLACING_PERPLEXITY = 5.0


class TSNE(NumericTransformer):
    """Map the rows to one, two or three dimensions so that neighbours stay neighbours.

    Equal rows are mapped as one. The map's kernel has one degree of freedom in any dimension.

    Parameters
    ----------
    n_components : {1, 2, 3}, default=2
    perplexity : float, default=30.0
        About how many neighbours a row has. Too many for the data are lowered with a warning.
    early_exaggeration : float, default=12.0
        The factor on attraction in the first 250 iterations, or the first third if that is less.
    learning_rate : float or "auto", default="auto"
        "auto" is a quarter of the number of rows, over the exaggeration in force.
    max_iter : int, default=750
        The number of iterations, the early ones included.
    metric : {"euclidean", "cosine", "precomputed"}, default="euclidean"
        "precomputed" takes a dense matrix of distances.
    init : "pca", "random" or array of shape (n_samples, n_components), default="pca"
        With precomputed distances, "pca" takes the components of the squared distances.
    angle : float, default=0.5
        From 0, which sums the repulsion exactly, to 1, which is fastest.
    verbose : int, default=0
        1 shows a progress bar.
    random_state : int, Generator or None, default=None

    Attributes
    ----------
    embedding_ : ndarray of shape (n_samples, n_components)
    kl_divergence_ : float
    perplexity_, learning_rate_ : float
        Those used; the second after the early iterations.
    n_iter_ : int

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.model_selection import cross_val_score
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> from sklearn.pipeline import make_pipeline
    >>> from skunsup.manifold import TSNE
    >>> model = make_pipeline(TSNE(random_state=0), KNeighborsClassifier())
    >>> bool(cross_val_score(model, *load_iris(return_X_y=True)).mean() > 0.93)
    True
    """

    def __init__(
        self,
        n_components: int = 2,
        *,
        perplexity: float = 30.0,
        early_exaggeration: float = 12.0,
        learning_rate: float | str = "auto",
        max_iter: int = 750,
        metric: str = "euclidean",
        init: Any = "pca",
        angle: float = 0.5,
        verbose: int = 0,
        random_state: Seed = None,
    ) -> None:
        self.n_components = n_components
        self.perplexity = perplexity
        self.early_exaggeration = early_exaggeration
        self.learning_rate = learning_rate
        self.max_iter = max_iter
        self.metric = metric
        self.init = init
        self.angle = angle
        self.verbose = verbose
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Map the rows of X, which may be sparse."""
        self._check_parameters()
        X, rng = fit_input(self, X, ensure_min_samples=2), as_generator(self.random_state)
        rows, positions = self._distinct(X)
        n, self.perplexity_ = len(self._firsts), max(float(self.perplexity), 1.0)
        # At n - 1, every row is an equal neighbour of every other.
        if n > 1 and self.perplexity >= max(n - 1, 2):
            self.perplexity_ = max((n - 1) / 3, 1.0)
            message = (
                f"X has {n} distinct rows, so the perplexity is lowered to {self.perplexity_:.3g}."
            )
            warnings.warn(message, stacklevel=2)
        Y, self.kl_divergence_ = self._start(rows, len(positions), rng), 0.0
        self.learning_rate_ = n / 4 if isinstance(self.learning_rate, str) else self.learning_rate

        with (
            thread_map() as mapper,
            Progress(self.verbose, total=self.max_iter, desc="t-SNE") as bar,
        ):
            if n > 1:
                neighbours = self._neighbours(rows, 1 + int(3 * self.perplexity_), mapper)
                affinities = joint_affinities(neighbours, self.perplexity_, mapper)
                self.kl_divergence_ = self._optimize(Y, affinities, mapper, bar.update)

        self.embedding_, self.n_components_ = Y[positions].astype(X.dtype), self.n_components
        self.n_iter_ = self.max_iter
        return self

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """Fit, and give the map."""
        return self.fit(X).embedding_.copy()

    def transform(self, X: Any) -> np.ndarray:
        """Place each row among its neighbours in the fixed map; a training row gets its position.

        With precomputed distances, X holds the distances to the training rows.
        """
        X = new_input(self, X)
        points = np.empty((X.shape[0], self.n_components_))
        perplexity = min(_PLACING_PERPLEXITY, self.perplexity_)
        with thread_map() as mapper:
            rows, squares = self._neighbours(self._prepared(X), int(3 * perplexity), mapper)
        positions = self.embedding_[self._firsts].astype(float)
        for piece in slices(len(rows), 2**14):
            points[piece] = place(positions[rows[piece]], conditional(squares[piece], perplexity))
        is_known = squares[:, 0] <= 1e-20 * squares[:, -1]
        points[is_known] = positions[rows[is_known, 0]]
        return points.astype(X.dtype)

    def _prepared(self, X: Any) -> Any:
        if self.metric == "precomputed":
            check_non_negative(X)
        return normalize(X.astype(float)) if self.metric == "cosine" else X

    def _distinct(self, X: Any) -> tuple[Any, np.ndarray]:
        """The distinct rows, and each row's position among them."""
        if self.metric != "precomputed":
            rows, _, positions = canonical_rows(self._prepared(X), np.ones(X.shape[0]))
            self._rows, self._firsts = rows, np.unique(positions, return_index=True)[1]
            return rows, positions
        check_distances(X, symmetric=False)
        self._firsts, positions = np.unique(X.argmin(axis=1), return_inverse=True)
        return X if len(self._firsts) == len(X) else X[self._firsts], positions

    def _neighbours(self, X: Any, k: int, mapper: Callable) -> Neighbours:
        k = min(k, len(self._firsts))
        if self.metric == "precomputed":
            return among_squares(
                lambda r: X[r, self._firsts].astype(float) ** 2, len(X), 256, k, mapper
            )
        found = euclidean_neighbours(X, self._rows, k, mapper)
        # The cosine distance is half the squared distance between unit vectors.
        return found._replace(squares=found.squares**2 / 4) if self.metric == "cosine" else found

    def _start(self, rows: Any, n_samples: int, rng: np.random.Generator) -> np.ndarray:
        if not isinstance(self.init, str):
            given = check_array(self.init, dtype=float, order="C", input_name="init")
            if given.shape != (wanted := (n_samples, self.n_components)):
                raise ValueError(f"init must have the shape {wanted}; got {given.shape}.")
            if len(self._firsts) > 1 and not np.ptp(given, axis=0).any():
                raise ValueError("init puts every row at one point, from which none can move.")
            return given[self._firsts]
        Y = rng.normal(size=(rows.shape[0], self.n_components))
        if len(Y) == 1:
            return np.zeros(Y.shape)
        if self.init == "pca":
            if self.metric == "precomputed":
                rows = (rows[:, :: rows.shape[1] // 500 + 1] / rows.max()) ** 2
            rows = rows.astype(float) if sparse.issparse(rows) else rows - rough_centre(rows)
            pca = PCA(min(self.n_components, *rows.shape), random_state=rng).set_output(
                transform="default"
            )
            scores = pca.fit_transform(rows)
            scores -= np.median(scores, axis=0)
            # A far outlier must not squeeze the rest together, and noise fills in missing axes.
            Y *= 0.01
            Y[:, : scores.shape[1]] += (
                scores / (np.median(np.abs(scores[:, 0])) or scores.std())
            ).clip(-9, 9)
        return Y * START_SPREAD

    def _optimize(self, Y: np.ndarray, affinities: Any, mapper: Callable, tick: Callable) -> float:
        forces = Forces(affinities, self.angle / 2, mapper)
        n_early = min(_EARLY_ITERATIONS, self.max_iter // 3)
        early_rate = self.learning_rate_ / (
            self.early_exaggeration if self.learning_rate == "auto" else 1
        )
        descend(Y, forces, self.early_exaggeration, early_rate, n_early, tick)
        descend(Y, forces, 1.0, self.learning_rate_, self.max_iter - n_early, tick)
        return kl_divergence(Y, affinities, forces.sums(Y).normalizer)

    def _check_parameters(self) -> None:
        check_integer("n_components", self.n_components, 1)
        check_choice("n_components", self.n_components, [1, 2, 3])
        check_number("perplexity", self.perplexity, 0, exclude_low=True)
        check_number("early_exaggeration", self.early_exaggeration, 1, 1e6)
        check_number(
            "learning_rate", self.learning_rate, 0, 1e12, exclude_low=True, or_else=["auto"]
        )
        check_integer("max_iter", self.max_iter, 1)
        check_choice("metric", self.metric, ["euclidean", "cosine", "precomputed"])
        if isinstance(self.init, str):
            check_choice("init, unless it is an array,", self.init, ["pca", "random"])
        check_number("angle", self.angle, 0, 1)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        tags.input_tags.sparse = not tags.input_tags.pairwise
        return tags
