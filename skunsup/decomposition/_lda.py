"""Linear discriminant analysis."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special
from sklearn.base import ClassifierMixin
from sklearn.utils import check_consistent_length, column_or_1d

from skunsup._core.aliases import Table
from skunsup._core.execution.chunks import slices
from skunsup._core.input.magnitudes import narrowed
from skunsup._core.input.numeric import fit_input, new_input, resolution
from skunsup._core.input.targets import refuse_missing_labels, require_classes, required_target
from skunsup._core.input.validation import refuse_masked
from skunsup._core.input.weights import checked_weights
from skunsup._core.params import check_choice, check_integer, check_number
from skunsup._core.transformers import NumericTransformer
from skunsup._numerics.centred import Centred, centred, project
from skunsup.decomposition._spectrum import leading_eigenpairs, signs

# The least variance within classes, in any direction of standardized columns.
_FLOOR = 1e-8


class LinearDiscriminantAnalysis(ClassifierMixin, NumericTransformer):
    """Classify by Gaussians that share a covariance, and project onto what separates them.

    A direction in which the classes differ but do not vary separates them perfectly, and is
    used. Sparse input stays sparse.

    Parameters
    ----------
    solver : {"svd", "lsqr", "eigen"}, default="svd"
        Accepted as in scikit-learn. All mean the same.
    shrinkage : float, "auto" or None, default=None
        How far the correlations within classes are shrunk towards zero; "auto" is Ledoit and
        Wolf's estimate. Use it when columns outnumber rows.
    priors : array-like of shape (n_classes,), optional
        By default, the classes' shares of the weight.
    n_components : int or None, default=None
        The columns of `transform`; at most, and by default, one less than the classes.

    Attributes
    ----------
    coef_, intercept_, classes_, means_, priors_, xbar_, explained_variance_ratio_
        As in scikit-learn.
    scalings_ : ndarray of shape (n_features, n_components)
        The directions, with unit variance within classes, each with its largest standardized
        entry positive.
    shrinkage_ : float

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skunsup.decomposition import LinearDiscriminantAnalysis
    >>> X, y = load_iris(return_X_y=True)
    >>> model = LinearDiscriminantAnalysis().fit(X, y)
    >>> model.score(X, y), model.transform(X).shape
    (0.98, (150, 2))
    """

    _takes_sparse = True

    def __init__(
        self,
        solver: str = "svd",
        shrinkage: float | str | None = None,
        priors: Any = None,
        n_components: int | None = None,
    ) -> None:
        self.solver = solver
        self.shrinkage = shrinkage
        self.priors = priors
        self.n_components = n_components

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Estimate the class means and their shared covariance, by maximum likelihood."""
        check_choice("solver", self.solver, ["svd", "lsqr", "eigen"])
        check_number("shrinkage", self.shrinkage, 0, 1, or_else=["auto", None])
        check_integer("n_components", self.n_components, 1, or_else=[None])
        X, y = fit_input(self, X), column_or_1d(required_target(self, y), warn=True)
        check_consistent_length(X, y)
        refuse_missing_labels(y)
        require_classes(y)
        weights = checked_weights(sample_weight, len(y))
        classes = np.unique(y[weights > 0])
        if len(classes) < 2:
            raise ValueError("y needs at least two classes that have weight; it has one class.")
        most = min(len(classes) - 1, X.shape[1])
        if (self.n_components or most) > most:
            raise ValueError(
                f"n_components may be at most {most}: the classes less one, or n_features."
            )
        table = centred(X, weights, np.searchsorted(classes, y))
        priors = self._priors(table.totals)

        centre = table.means[0] + priors @ (table.means - table.means[0])
        contrasts = table.means - centre
        is_level = np.abs(contrasts).max(axis=0) <= resolution(X.dtype) * np.abs(centre)
        contrasts[:, is_level & (table.squares == 0)] = 0
        within = np.sqrt(table.squares / table.totals.sum())
        table.standardize(np.maximum(within, 1e-4 * np.abs(contrasts).max(axis=0)))
        whiten, self.shrinkage_ = _whitener(table, self.shrinkage)
        white = whiten(contrasts / table.scales)
        _, strengths, axes = np.linalg.svd(np.sqrt(priors)[:, None] * white, full_matrices=False)

        self.classes_, self.priors_, self.means_, self.xbar_ = classes, priors, table.means, centre
        self.n_components_ = k = self.n_components or most
        directions = whiten(axes[:k]) * (strengths[:k, None] > 1e-12 * strengths[0])
        self.scalings_ = (directions * signs(directions)[:, None] / table.scales).T
        self.explained_variance_ratio_ = strengths[:k] ** 2 / ((strengths**2).sum() or 1.0)
        coef = whiten(white) / table.scales
        with np.errstate(divide="ignore"):
            offsets = np.log(priors) - (white**2).sum(axis=1) / 2
        if len(classes) == 2:
            coef, offsets = np.diff(coef, axis=0), np.diff(offsets)
        self.coef_, self._offsets, self.intercept_ = coef, offsets, offsets - coef @ centre
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Project the rows onto the directions that separate the classes best."""
        return project(new_input(self, X), self.xbar_, self.scalings_)

    def decision_function(self, X: Any) -> np.ndarray:
        """Give each class's log-probability up to a constant; for two classes, the log-odds."""
        X = new_input(self, X)
        scores = narrowed(project(X, self.xbar_, self.coef_.T) + self._offsets, X.dtype)
        return scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: Any) -> np.ndarray:
        """Give each row's most probable class."""
        best = self._logits(X).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Give the probability of each class."""
        return special.softmax(self._logits(X), axis=1)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Give the log-probability of each class."""
        return special.log_softmax(self._logits(X), axis=1)

    def score(self, X: Table, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Give the accuracy."""
        refuse_masked(y, "y")
        refuse_masked(sample_weight, "sample_weight")
        return super().score(X, y, sample_weight)

    def _logits(self, X: Any) -> np.ndarray:
        scores = self.decision_function(X)
        return scores if scores.ndim == 2 else np.minimum(np.column_stack([-scores, scores]), 0)

    def _priors(self, totals: np.ndarray) -> np.ndarray:
        priors = totals if self.priors is None else np.asarray(self.priors, dtype=float)
        if priors.shape != totals.shape or not (priors.min() >= 0 and 0 < priors.sum() < np.inf):
            raise ValueError(
                f"priors must be {len(totals)} non-negative numbers; got {self.priors!r}."
            )
        return priors / priors.sum()


def _whitener(table: Centred, shrinkage: Any) -> tuple[Callable, float]:
    """Multiplication of rows by the inverse root of the shrunk correlations; and the shrinkage."""
    (n, width), total = table.shape, table.totals.sum()
    is_wide = n < width
    variances, vectors = leading_eigenpairs(
        (table.row_gram() if is_wide else table.gram()) / total, min(n, width)
    )
    share = _ledoit_wolf(table, variances) if shrinkage == "auto" else float(shrinkage or 0)
    vectors, variances = vectors[:, variances > _FLOOR / 100], variances[variances > _FLOOR / 100]
    rest = max(share, _FLOOR) ** -0.5 * (len(variances) < width)
    gains = np.maximum((1 - share) * variances + share, _FLOOR) ** -0.5 - rest

    def whiten(rows: np.ndarray) -> np.ndarray:
        if not is_wide:
            return rest * rows + (rows @ vectors * gains) @ vectors.T
        # The axes are the table's transpose times these vectors, and are never formed.
        mixes = table.times(rows.T).T @ vectors * (gains / variances / total) @ vectors.T
        return rest * rows + table.transposed_times(mixes.T).T

    return whiten, share


def _ledoit_wolf(table: Centred, variances: np.ndarray) -> float:
    """The sampling error of the correlations, as a share of their distance from the identity."""
    total, width = table.totals.sum(), max(np.count_nonzero(table.squares), 1)
    fourth = 0.0
    for rows in slices(table.shape[0], 2**20 // table.shape[1] + 1):
        weighted_squares = (table.block(rows) ** 2).sum(axis=1)
        fourth += weighted_squares @ (weighted_squares / table.weights[rows])
    error = (fourth / total - variances @ variances) / max(total, table.shape[0])
    distance = variances @ variances - variances.sum() ** 2 / width
    return float(np.clip(error / distance, 0, 1)) if distance > 1e-12 else 1.0
