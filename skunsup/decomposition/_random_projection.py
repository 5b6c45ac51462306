"""Random projection."""

import math
import warnings
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.exceptions import DataDimensionalityWarning
from sklearn.random_projection import johnson_lindenstrauss_min_dim

from skunsup._core.execution.chunks import slices
from skunsup._core.execution.memory import require_memory
from skunsup._core.execution.threads import thread_map
from skunsup._core.input.magnitudes import narrowed, without_overflow
from skunsup._core.input.numeric import dense, fit_input, new_input
from skunsup._core.params import Seed, as_generator, check_choice, check_integer, check_number
from skunsup._core.transformers import NumericTransformer
from skunsup._numerics.pieces import product, sparse_product


class RandomProjection(NumericTransformer):
    """Project onto random directions, which nearly keeps the distances between rows.

    Parameters
    ----------
    n_components : int or "auto", default="auto"
        "auto" is Johnson and Lindenstrauss's bound for `eps`, but no more than the number of
        columns, which gives a warning. A number may exceed that, unless `kind` is "orthogonal".
    kind : {"gaussian", "sparse", "orthogonal"}, default="gaussian"
        Normal entries; mostly zeros, with random signs; or directions at right angles.
    eps : float, default=0.1
        The relative change of squared distances that "auto" allows.
    density : float or "auto", default="auto"
        The share of entries that are not zero, for "sparse"; "auto" is one over the root of
        the number of columns.
    dense_output : bool, default=False
        Otherwise a sparse projection of sparse input is sparse.
    random_state : int, Generator or None, default=None

    Attributes
    ----------
    components_ : ndarray or sparse array of shape (n_components, n_features)
    n_components_ : int

    Examples
    --------
    >>> import numpy as np
    >>> from skunsup.decomposition import RandomProjection
    >>> RandomProjection(eps=0.5, random_state=0).fit_transform(np.eye(20, 1000)).shape
    (20, 143)
    """

    _takes_sparse = True

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        kind: str = "gaussian",
        eps: float = 0.1,
        density: float | str = "auto",
        dense_output: bool = False,
        random_state: Seed = None,
    ) -> None:
        self.n_components = n_components
        self.kind = kind
        self.eps = eps
        self.density = density
        self.dense_output = dense_output
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Draw directions for the shape of X."""
        self._draw(fit_input(self, X))
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fit, and project X."""
        self._draw(X := fit_input(self, X))
        return without_overflow(self._project, X)

    def transform(self, X: Any) -> Any:
        """Project the rows."""
        return without_overflow(self._project, new_input(self, X))

    def inverse_transform(self, X: Any) -> np.ndarray:
        """Give the shortest rows that have these projections."""
        codes = self._codes(dense(X))
        return narrowed(product(codes, np.linalg.pinv(dense(self.components_)).T), codes.dtype)

    def _draw(self, X: Any) -> None:
        check_integer("n_components", self.n_components, 1, or_else=["auto"])
        check_choice("kind", self.kind, ["gaussian", "sparse", "orthogonal"])
        check_number("eps", self.eps, 0, 0.999, exclude_low=True)
        check_number("density", self.density, 0, 1, exclude_low=True, or_else=["auto"])
        k, width, rng = self._size(*X.shape), X.shape[1], as_generator(self.random_state)
        if self.kind == "sparse":
            density = width**-0.5 if isinstance(self.density, str) else self.density
            cells = np.sort(rng.choice(k * width, rng.binomial(k * width, density), replace=False))
            values = rng.choice([-1.0, 1.0], len(cells)) / np.sqrt(k * density)
            self.components_ = sparse.csr_array((values, np.divmod(cells, width)), shape=(k, width))
        else:
            require_memory(16 * k * width, "A dense projection", "Use kind='sparse'.")
            directions = rng.normal(scale=k**-0.5, size=(width, k))
            if self.kind == "orthogonal":
                directions = np.linalg.qr(directions)[0] * np.sqrt(width / k)
            self.components_ = directions.T
        self.n_components_ = k

    def _size(self, n: int, width: int) -> int:
        if not isinstance(self.n_components, str):
            if self.kind == "orthogonal" and self.n_components > width:
                raise ValueError(
                    f"n_features={width} allows no {self.n_components} orthogonal directions."
                )
            return int(self.n_components)
        wanted = max(int(johnson_lindenstrauss_min_dim(n, eps=self.eps)), 1)
        if wanted > width:
            message = f"eps={self.eps} needs {wanted} components; X has only {width} columns."
            warnings.warn(message, DataDimensionalityWarning, stacklevel=4)
        return min(wanted, width)

    def _project(self, X: Any) -> Any:
        if not (sparse.issparse(X) or sparse.issparse(self.components_)) and len(X) < 16:
            # Converting the directions would cost more than the product.
            return (X @ self.components_.T).astype(X.dtype)
        basis = self.components_.T.astype(X.dtype, copy=False)
        if sparse.issparse(basis):
            if sparse.issparse(X):
                return product(X, basis) if self.dense_output else sparse_product(X, basis)
            # A dense product does fifty times the arithmetic in the same time.
            basis = basis.toarray() if 50 * basis.nnz > math.prod(basis.shape) else basis
        if not (sparse.issparse(X) or sparse.issparse(basis)):
            return product(X, basis)
        out = np.empty((X.shape[0], self.n_components_), X.dtype)
        with thread_map() as mapper:
            pieces = slices(X.shape[0], 512 if sparse.issparse(X) else 32)
            list(mapper(lambda rows: np.copyto(out[rows], product(X[rows], basis)), pieces))
        return out
