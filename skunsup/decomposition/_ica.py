"""Independent component analysis."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from skunsup._core.execution.progress import Progress
from skunsup._core.execution.threads import thread_map
from skunsup._core.input.magnitudes import narrowed
from skunsup._core.input.numeric import fit_input, new_input
from skunsup._core.params import Seed, as_generator, check_choice, check_integer, check_number
from skunsup._core.transformers import NumericTransformer
from skunsup._numerics.centred import centred, project
from skunsup._numerics.pieces import product
from skunsup.decomposition._picard import picard
from skunsup.decomposition._spectrum import signs, spectrum


class ICA(NumericTransformer):
    """Unmix independent sources, peaked and flat ones together, by maximum likelihood.

    The sources have unit variance. They come in order of the variance that they explain, and
    each has its largest mixing weight positive.

    Parameters
    ----------
    n_components : int or None, default=None
        How many principal components to unmix. None takes the numerical rank, and a larger
        number is lowered to it with a warning.
    whiten : {"unit-variance"}, default="unit-variance"
        Accepted as in FastICA. The data is always whitened.
    max_iter : int, default=1000
    tol : float, default=1e-5
        The search ends when no entry of the gradient is larger.
    verbose : int, default=0
        1 shows a progress bar.
    random_state : int, Generator or None, default=None
        Seeds the starting rotation.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        From centred rows to sources.
    mixing_ : ndarray of shape (n_features, n_components)
        From sources back to centred rows.
    whitening_ : ndarray of shape (n_components, n_features)
    mean_ : ndarray of shape (n_features,)
    n_components_, n_iter_ : int
    converged_ : bool

    Examples
    --------
    >>> import numpy as np
    >>> from skunsup.decomposition import ICA
    >>> sources = np.random.default_rng(0).laplace(size=(50_000, 2)) / np.sqrt(2)
    >>> ICA(random_state=0).fit(sources @ [[3, 1], [1, 2]]).mixing_.round()
    array([[3., 1.],
           [1., 2.]])
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        whiten: str = "unit-variance",
        max_iter: int = 1000,
        tol: float = 1e-5,
        verbose: int = 0,
        random_state: Seed = None,
    ) -> None:
        self.n_components = n_components
        self.whiten = whiten
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the sources of X."""
        check_integer("n_components", self.n_components, 1, or_else=[None])
        check_choice("whiten", self.whiten, ["unit-variance"])
        check_integer("max_iter", self.max_iter, 1)
        check_number("tol", self.tol, 0)
        X, rng = fit_input(self, X, ensure_min_samples=2), as_generator(self.random_state)
        table = centred(X)
        if (self.n_components or np.inf) >= X.shape[1]:
            # Nothing is to be dropped, so units must not decide the rank.
            table.standardize(np.sqrt(table.squares / len(X)))
        squares, axes = spectrum(table, self.n_components)
        if (k := int(np.count_nonzero(squares))) == 0:
            raise ValueError("Every column of X is constant, so there are no sources.")
        if k < (self.n_components or k):
            warnings.warn(f"X has rank {k}, so n_components is lowered to that.", stacklevel=2)
        deviations, axes = np.sqrt(squares[:k, None] / len(X)), axes[:k]
        whitening, colouring = axes / deviations / table.scales, axes * deviations * table.scales

        white = project(X.astype(float, copy=False), table.means[0], whitening.T)
        start = np.linalg.qr(rng.normal(size=(k, k)))[0]
        with thread_map() as mapper, Progress(self.verbose, desc="ICA") as bar:
            rotation, n_iter, converged = picard(
                white, start, self.tol, self.max_iter, mapper, bar.update
            )

        patterns = rotation @ colouring
        rotation = (rotation * signs(patterns)[:, None])[np.argsort(-(patterns**2).sum(axis=1))]
        self.mean_, self.whitening_, self.n_components_ = table.means[0], whitening, k
        self.components_ = rotation @ self.whitening_
        self.mixing_ = (rotation @ colouring).T
        self.n_iter_, self.converged_ = n_iter, converged
        if not converged:
            message = f"ICA did not converge in max_iter={self.max_iter} iterations."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Give the sources of the rows."""
        return project(new_input(self, X), self.mean_, self.components_.T)

    def inverse_transform(self, X: Any) -> np.ndarray:
        """Mix sources into rows."""
        sources = self._codes(X)
        return narrowed(product(sources, self.mixing_.T) + self.mean_, sources.dtype)
