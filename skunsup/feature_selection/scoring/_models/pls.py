"""Partial least squares, scikit-learn's and skunsup's, from the triangular factor of each fold.

Any subset of that factor's columns poses the same problem as the rows do. Unlike their Gram matrix,
it keeps the digits of spectra whose columns are nearly collinear.
"""

from typing import ClassVar

import numpy as np
from sklearn import cross_decomposition

from skunsup._core.aliases import Estimator
from skunsup._core.execution.jit import inner_kernel, summing_kernel
from skunsup._core.execution.polling import must_stop
from skunsup.decomposition import PLS, PLSRegression
from skunsup.feature_selection._task.blocks import Blocks
from skunsup.feature_selection.scoring._family import (
    Predictions,
    Response,
    Rows,
    Rule,
    StepPredictor,
    StepwiseFamily,
    Unsupported,
)
from skunsup.feature_selection.scoring._linalg.centring import centre
from skunsup.feature_selection.scoring._linalg.compression import compressed
from skunsup.feature_selection.scoring._linalg.vectors import add_scaled, dot, scale
from skunsup.feature_selection.scoring._models import parameters

# Scores whose square is under this share of the table's are rounding: the rank is used up.
_NO_SCORES = 1e-22

_RULES: dict[str, Rule] = {
    "n_components": parameters.is_count,
    "scale": parameters.is_flag,
    "max_iter": parameters.is_count,
    "tol": parameters.is_non_negative,
    "copy": parameters.is_flag,
}


class PartialLeastSquares(StepwiseFamily):
    """Past a subset's rank, skunsup stops. scikit-learn goes on with rounding, and is declined."""

    serves: ClassVar = {
        PLS: _RULES,
        PLSRegression: _RULES,
        cross_decomposition.PLSRegression: _RULES,
    }

    def __init__(self, model: Estimator, rows: Rows) -> None:
        self._stops_at_rank = isinstance(model, PLS)
        self._n_components = int(model.n_components)
        if type(model) is not PLS:
            self.min_columns = self._n_components
        if len(rows.train) < max(self.min_columns, 2):
            raise Unsupported("there are too few rows for the components")
        centre(rows.train, None, rows.test)
        self._intercepts = centre(rows.y, None)[:, None]
        x_scales, y_scales = (_scales(table, model.scale) for table in (rows.train, rows.y))
        train, y = compressed(rows.train / x_scales, rows.y / y_scales)
        self._train = np.ascontiguousarray(train.T)
        self._y = np.ascontiguousarray(y.T)
        self._test = np.ascontiguousarray((rows.test / x_scales).T)
        self._y_scales = y_scales[:, None]

    @staticmethod
    def cost(n_train: int, n_test: int, width: int, size: float, is_step: bool) -> float:
        # Two passes for each of about five components, over a factor of a few hundred rows.
        return 1000 + width * size * (0.2 * n_test + 2 * min(n_train, 200))

    def step(self, base: np.ndarray, adding: bool, n_subsets: int) -> StepPredictor:
        def predict(blocks: Blocks, response: Response) -> Predictions:
            out = np.zeros((len(blocks), len(self._y), self._test.shape[1]))
            fold = self._train, self._y, self._test, self._n_components
            subsets = blocks.applied_to(base, adding)
            n_found = _fit_subsets(*fold, subsets.columns, subsets.bounds, out)
            declined = (n_found < self._n_components) & (not self._stops_at_rank)
            return Predictions(out * self._y_scales + self._intercepts, declined)

        return predict


def _scales(centred: np.ndarray, is_scaled: bool) -> np.ndarray:
    spreads = np.sqrt(np.einsum("ij,ij->j", centred, centred) / (len(centred) - 1))
    return np.where(is_scaled & (spreads > 0), spreads, 1.0)


@summing_kernel
def _fit_subsets(
    train: np.ndarray,
    y: np.ndarray,
    test: np.ndarray,
    n_components: int,
    columns: np.ndarray,
    bounds: np.ndarray,
    out: np.ndarray,
) -> np.ndarray:
    """Add each subset's predictions to `out`, and give how many components it has."""
    n_found = np.empty(len(out), np.int64)
    for subset in range(len(out)):
        members = columns[bounds[subset] : bounds[subset + 1]]
        coefs = np.zeros((len(y), len(members)))
        n_found[subset] = _fit(train, members, y.copy(), min(n_components, len(members)), coefs)
        for target in range(len(y)):
            for place in range(len(members)):
                add_scaled(out[subset, target], coefs[target, place], test[members[place]])
    return n_found


@inner_kernel
def _fit(
    train: np.ndarray,
    members: np.ndarray,
    residuals: np.ndarray,
    n_components: int,
    coefs: np.ndarray,
) -> int:
    """Add up the `coefs`, and give the number of components found.

    X is never deflated. Each weight and each vector of scores is instead made orthogonal to the
    earlier ones, which spans the same space and keeps rounding from growing.
    """
    weights = np.empty((n_components, len(members)))
    # The scores have unit length, and are X times the rotations.
    rotations = np.empty((n_components, len(members)))
    scores = np.zeros((n_components, train.shape[1]))
    cross = np.empty(coefs.shape)
    total = 0.0
    for column in members:
        total += dot(train[column], train[column])
    for new in range(n_components):
        if must_stop((cross.size + new) * train.shape[1]):
            return new
        for target in range(len(residuals)):
            for place in range(len(members)):
                cross[target, place] = dot(train[members[place]], residuals[target])
        weight = weights[new]
        _fill_leading_direction(cross, weight)
        for old in range(new):
            add_scaled(weight, -dot(weights[old], weight), weights[old])
        scale(weight, 1 / np.sqrt(dot(weight, weight)))

        score = scores[new]
        rotation = rotations[new]
        for place in range(len(members)):
            rotation[place] = weight[place]
            add_scaled(score, weight[place], train[members[place]])
        for old in range(new):
            overlap = dot(scores[old], score)
            add_scaled(score, -overlap, scores[old])
            add_scaled(rotation, -overlap, rotations[old])
        square = dot(score, score)
        if not square > _NO_SCORES * total * dot(rotation, rotation):
            return new
        scale(score, 1 / np.sqrt(square))
        scale(rotation, 1 / np.sqrt(square))

        for target in range(len(residuals)):
            loading = dot(residuals[target], score)
            add_scaled(residuals[target], -loading, score)
            add_scaled(coefs[target], loading, rotation)
    return n_components


@inner_kernel
def _fill_leading_direction(cross: np.ndarray, out: np.ndarray) -> None:
    """The leading right singular vector, at any length."""
    for place in range(len(out)):
        out[place] = cross[0, place] if len(cross) == 1 else 0.0
    if len(cross) > 1:
        _, vectors = np.linalg.eigh(np.dot(cross, cross.T))
        for target in range(len(cross)):
            add_scaled(out, vectors[target, -1], cross[target])
