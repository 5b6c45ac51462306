"""RidgeCV and RidgeClassifierCV, which choose their penalty by leave-one-out on each subset."""

from functools import cache
from typing import ClassVar

import numpy as np
from sklearn.linear_model import RidgeClassifierCV, RidgeCV

from skunsup._core.aliases import Estimator
from skunsup.feature_selection._task.blocks import Blocks
from skunsup.feature_selection.scoring._family import (
    Family,
    Predictions,
    Response,
    Rows,
    Rule,
    StepPredictor,
    Unsupported,
)
from skunsup.feature_selection.scoring._linalg.leverage import (
    LEAST_SLACK,
    Fit,
    changed_fits,
    fit_of,
)
from skunsup.feature_selection.scoring._linalg.outputs import as_array, on_rows
from skunsup.feature_selection.scoring._linalg.span import (
    MAX_SIZE_TO_REMOVE_FROM,
    Basis,
    Span,
    Spectrum,
    basis_of,
)
from skunsup.feature_selection.scoring._models import parameters
from skunsup.feature_selection.scoring._models.linear_design import linear_design
from skunsup.feature_selection.scoring._models.responses import from_decisions

# The bases of all the penalties are kept between the calls of a step, up to so many cells.
_MAX_KEPT_CELLS = 2**23


def _are_penalties(value: object) -> bool:
    penalties = np.array(value, dtype=object, ndmin=1)
    return len(penalties) > 0 and all(map(parameters.within(0, np.inf), penalties))


_RULES: dict[str, Rule] = {
    "alphas": _are_penalties,
    "fit_intercept": parameters.is_flag,
    "store_cv_results": parameters.is_flag,
}


class TunedRidge(Family):
    """One decomposition of a subset, or of a step's base, serves all the penalties."""

    serves: ClassVar = {
        RidgeCV: _RULES
        | {
            "scoring": parameters.among("neg_mean_squared_error"),
            "gcv_mode": parameters.among("auto", "svd", "eigen"),
            "alpha_per_target": parameters.is_flag,
        },
        RidgeClassifierCV: _RULES | {"class_weight": parameters.is_class_weight},
    }
    takes_weights = True
    # Each test row brings about four training rows along.
    cells_per_call = 2**15

    def __init__(self, model: Estimator, rows: Rows) -> None:
        if model.scoring is not None and rows.weights is not None:
            raise Unsupported("RidgeCV has a scoring of its own, and there are weights")
        design = linear_design(model, rows)
        self._span = Span(np.concatenate([design.train, design.test]).T, len(design.train))
        self._y = design.y
        self._intercept_leverages = design.intercept_leverages
        self._intercepts = design.intercepts[:, None]
        self._alphas = np.array(model.alphas, dtype=float, ndmin=1)
        self._is_per_target = getattr(model, "alpha_per_target", False)

    @staticmethod
    def cost(n_train: int, n_test: int, width: int, size: float, is_step: bool) -> float:
        # For the usual three penalties.
        if is_step:
            return 3 * n_train * (3 + width + 0.1 * size)
        return 1e5 + n_train * size * (3 * width + 0.2 * min(size, n_train))

    def predict(self, masks: np.ndarray, response: Response) -> Predictions:
        by_subset = [self._fit(self._spectrum(np.flatnonzero(mask), False)) for mask in masks]
        return self._respond(np.array(by_subset), response)

    def step(self, base: np.ndarray, adding: bool, n_subsets: int) -> StepPredictor | None:
        if not adding and len(base) > MAX_SIZE_TO_REMOVE_FROM:
            return None
        spectrum = self._spectrum(base, for_removals=not adding)
        n_train = len(self._y)
        y_by_target = np.ascontiguousarray(self._y.T)

        def prepared(alpha: float) -> tuple[Basis, Fit]:
            basis = basis_of(spectrum, alpha)
            return basis, fit_of(basis, self._y, self._intercept_leverages)

        if len(self._alphas) * (spectrum.scores.size + spectrum.axes.size) < _MAX_KEPT_CELLS:
            prepared = cache(prepared)

        def predict(blocks: Blocks, response: Response) -> Predictions:
            shape = len(blocks), len(y_by_target)
            outputs = np.empty((*shape, spectrum.scores.shape[1] - n_train))
            least_errors = np.full(shape, np.inf)
            least_slacks = np.full(len(blocks), LEAST_SLACK)
            for alpha in self._alphas:
                basis, fit = prepared(alpha)
                change = self._span.change(basis, adding, blocks)
                fits = changed_fits(fit, change, adding, blocks, self._y)
                errors = fits.left_out_errors(y_by_target, 0, least_slacks, np.empty((0, 0, 0)))
                errors = self._compared(errors)
                is_better = errors < least_errors
                if is_better.any():
                    own = as_array(on_rows(fits.outputs, slice(n_train, None)))
                    np.copyto(outputs, own, where=is_better[:, :, None])
                least_errors = np.minimum(least_errors, errors)
            outputs[np.isnan(least_errors)] = np.nan
            return self._respond(outputs, response)

        return predict

    def _spectrum(self, columns: np.ndarray, for_removals: bool) -> Spectrum:
        return self._span.spectrum(columns, self._alphas.min(), for_removals)

    def _fit(self, spectrum: Spectrum) -> np.ndarray:
        """One subset's outputs by target and test row; NaN if a row has too little slack."""
        train, test = np.hsplit(spectrum.scores, [len(self._y)])
        shrinkage = 1 / (spectrum.squares + self._alphas[:, None])
        slacks = 1 - self._intercept_leverages - shrinkage @ train**2
        slacks[slacks <= LEAST_SLACK] = np.nan
        # By penalty, target and axis.
        coefs = shrinkage[:, None] * (train @ self._y).T
        left_out = (self._y.T - coefs @ train) / slacks[:, None]
        errors = self._compared(np.einsum("atr,atr->at", left_out, left_out))
        chosen = coefs[errors.argmin(axis=0), np.arange(coefs.shape[1])]
        return np.where(np.isnan(errors).any(), np.nan, chosen @ test)

    def _compared(self, errors: np.ndarray) -> np.ndarray:
        """The errors by which each target's penalty is chosen. The targets are the last axis."""
        return errors if self._is_per_target else errors.sum(axis=-1, keepdims=True)

    def _respond(self, outputs: np.ndarray, response: Response) -> Predictions:
        declined = np.isnan(outputs[:, :, 0]).any(axis=1)
        return from_decisions(outputs + self._intercepts, response, declined)
