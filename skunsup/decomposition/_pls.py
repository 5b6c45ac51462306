"""Partial least squares regression."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.utils import check_consistent_length

from skunsup._core.aliases import Table
from skunsup._core.input.magnitudes import narrowed, refuse_extreme, safe_exponents
from skunsup._core.input.numeric import fit_input, new_input
from skunsup._core.input.targets import required_target
from skunsup._core.input.validation import check_array, refuse_masked
from skunsup._core.params import check_choice, check_integer
from skunsup._core.transformers import NumericTransformer
from skunsup._numerics.centred import Centred, centred, project
from skunsup._numerics.pieces import gram, product
from skunsup.decomposition._spectrum import leading_eigenpairs, signs


class PLS(MultiOutputMixin, RegressorMixin, NumericTransformer):
    """Regress one or many targets on the directions of X that covary most with them.

    It uses Dayal and MacGregor's improved kernel algorithm. Sparse input stays sparse.

    Parameters
    ----------
    n_components : int, default=2
        It stops earlier at the rank of X, or when nothing more can be explained.
    scale : bool, default=True
        Standardize the columns of X and y.

    Attributes
    ----------
    coef_ : ndarray of shape (n_targets, n_features)
    intercept_ : ndarray of shape (n_targets,)
        The prediction is ``X @ coef_.T + intercept_``.
    x_weights_, x_loadings_, x_rotations_, y_loadings_ : ndarray
        As in scikit-learn's PLSRegression. Each weight's largest entry is positive.
    vip_ : ndarray of shape (n_features,)
        Each column's importance in the projection. The mean of the squares is one.
    n_components_ : int

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from skunsup.decomposition import PLS
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = PLS(2).fit(X, y)
    >>> round(model.score(X, y), 2), int(model.vip_.argmax())
    (0.51, 2)
    """

    _takes_sparse = True

    def __init__(self, n_components: int = 2, *, scale: bool = True) -> None:
        self.n_components = n_components
        self.scale = scale

    def fit(self, X: Any, y: Any) -> Self:
        """Find the components, and regress y on them."""
        check_integer("n_components", self.n_components, 1)
        check_choice("scale", self.scale, [False, True])
        X = fit_input(self, X, ensure_min_samples=2)
        y = check_array(
            required_target(self, y), dtype=float, order="C", ensure_2d=False, input_name="y"
        )
        check_consistent_length(X, y)
        for largest in np.abs(y).reshape(len(y), -1).max(axis=0):
            refuse_extreme(largest, "y")
        table, targets = centred(X), centred(y.reshape(len(y), -1))
        for own in (table, targets) if self.scale else ():
            own.standardize(np.sqrt(own.squares / (len(y) - 1)))

        weights, rotations, loadings, y_loadings, squares = _components(
            table, targets, self.n_components
        )

        self.x_weights_, self.x_rotations_, self.x_loadings_ = weights.T, rotations.T, loadings.T
        self.y_loadings_, self.n_components_ = y_loadings.T, len(weights)
        self._x_mean, self._x_scales, self._y_mean = table.means[0], table.scales, targets.means[0]
        self.coef_ = y_loadings.T @ rotations * targets.scales[:, None] / table.scales
        self.intercept_, self._is_one_target = self._y_mean - self.coef_ @ self._x_mean, y.ndim == 1
        explained = ((np.sqrt(squares)[:, None] * y_loadings) ** 2).sum(axis=1)
        self.vip_ = np.sqrt(X.shape[1] * explained @ weights**2 / (explained.sum() or 1.0))
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Give the scores of the rows."""
        return project(
            new_input(self, X), self._x_mean, self.x_rotations_ / self._x_scales[:, None]
        )

    def inverse_transform(self, X: Any) -> np.ndarray:
        """Give the rows that have these scores."""
        scores = self._codes(X)
        rows = product(scores, self.x_loadings_.T) * self._x_scales + self._x_mean
        return narrowed(rows, scores.dtype)

    def predict(self, X: Any) -> np.ndarray:
        """Predict the targets."""
        X = new_input(self, X)
        predicted = narrowed(project(X, self._x_mean, self.coef_.T) + self._y_mean, X.dtype)
        return predicted[:, 0] if self._is_one_target else predicted

    def score(self, X: Table, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Give the coefficient of determination, R²."""
        refuse_masked(y, "y")
        refuse_masked(sample_weight, "sample_weight")
        return super().score(X, y, sample_weight)


def _components(table: Centred, targets: Centred, k: int) -> tuple[np.ndarray, ...]:
    """Only the cross-products are deflated, never X. Each array has a row for each component."""
    cross, k = table.transposed_times(targets.whole), min(k, *table.shape)
    # Their squares are fourth powers of the data, and only their direction decides a component.
    exponent = safe_exponents(np.abs(cross).max())
    cross = np.ldexp(cross, exponent)
    weights, rotations, loadings = np.zeros((3, k, table.shape[1]))
    y_loadings, squares = np.zeros((k, cross.shape[1])), np.zeros(k)
    sizes = (table.squares + table.totals @ table.means**2) / table.scales**2
    total, first = (table.squares / table.scales**2).sum(), np.linalg.norm(cross)
    for at in range(k):
        if np.linalg.norm(cross) <= 1e-14 * first:
            break
        if cross.shape[1] <= len(cross):
            weight = cross @ leading_eigenpairs(gram(cross), 1)[1][:, 0]
        else:
            weight = leading_eigenpairs(gram(cross.T), 1)[1][:, 0]
        weight = weight * signs(weight[None]) / np.linalg.norm(weight)
        rotation = weight - loadings[:at] @ weight @ rotations[:at]
        scores = table.times(rotation)
        rounding = float(np.finfo(table.X.dtype).eps) ** 2 * (
            rotation**2 * (table.squares > 0) @ sizes
        )
        if (square := scores @ scores) <= max(1e-22 * total * (rotation @ rotation), rounding):
            break
        weights[at], rotations[at], squares[at] = weight, rotation, square
        loadings[at] = table.transposed_times(scores) / square
        y_loadings[at] = rotation @ cross / square
        cross = cross - square * np.outer(loadings[at], y_loadings[at])
    y_loadings = np.ldexp(y_loadings, -exponent)
    found = max(np.count_nonzero(squares), 1)
    return tuple(array[:found] for array in (weights, rotations, loadings, y_loadings, squares))
