"""LinearRegression, Ridge and RidgeClassifier without each row, from the leverages."""

import numpy as np
from sklearn.linear_model import LinearRegression, Ridge, RidgeClassifier

from skunsup._core import versions
from skunsup._core.aliases import Estimator
from skunsup.feature_selection._task.blocks import Blocks
from skunsup.feature_selection.scoring._family import (
    Predictions,
    Response,
    Rows,
    StepPredictor,
    Unsupported,
)
from skunsup.feature_selection.scoring._leave_one_out.forms.form import SpanForm
from skunsup.feature_selection.scoring._linalg.leverage import LEAST_SLACK, changed_fits, fit_of
from skunsup.feature_selection.scoring._linalg.span import MAX_SIZE_TO_REMOVE_FROM, Span, basis_of
from skunsup.feature_selection.scoring._models.linear_design import linear_design
from skunsup.feature_selection.scoring._models.responses import from_row_decisions

# Singular values that span more than the inverse of this are not trusted, whatever a model keeps.
_LEAST_CUTOFF = 1e-9


class LeftOutLeastSquares(SpanForm):
    """A row without which the rank would fall, or the estimator would cut it, has no prediction."""

    models = LinearRegression, Ridge, RidgeClassifier

    @staticmethod
    def is_scale_free(model: Estimator) -> bool:
        return type(model) is LinearRegression and model.fit_intercept

    def __init__(self, model: Estimator, rows: Rows, scales: np.ndarray | None) -> None:
        require_fixed_class_weights(model)
        if scales is not None:
            raise Unsupported("the model depends on a scale that changes with each row")
        is_ordinary = type(model) is LinearRegression
        self._ridge = 0.0 if is_ordinary else float(model.alpha)
        cutoff = versions.rank_cutoff(model, rows.train.shape) if is_ordinary else 0.0
        self._cutoff = max(cutoff, _LEAST_CUTOFF)
        design = linear_design(model, rows)
        # Weighted rows are scaled, so the predictions need the plain ones carried along.
        is_weighted = (design.weights != 1).any()
        table = np.concatenate([design.train, design.test]) if is_weighted else design.train
        self._span = Span(table.T, len(design.train))
        self._first_row = len(table) - len(design.train)
        self._design = design._replace(train=table[:0], test=table[:0])
        self._y = np.ascontiguousarray(design.plain_y.T)

    def step(self, base: np.ndarray, adding: bool, n_subsets: int) -> StepPredictor | None:
        if not adding and len(base) > MAX_SIZE_TO_REMOVE_FROM:
            return None
        design = self._design
        spectrum = self._span.spectrum(base, self._ridge, for_removals=not adding)
        basis = basis_of(spectrum, self._ridge)
        fit = fit_of(basis, design.y, design.intercept_leverages)
        largest = spectrum.squares.max(initial=0)
        inflation = (basis.coefs**2).sum(axis=1).max(initial=0)
        # Only a row of no weight can lie outside what the others span.
        is_ambiguous = self._span.is_ambiguous(basis)

        def predict(blocks: Blocks, response: Response) -> Predictions:
            change = self._span.change(basis, adding, blocks)
            # A bound on the squared condition number, which leaving out a row divides by its slack.
            squares = largest + adding * blocks.reduce(np.add, self._span.squares)
            conditions = squares * (inflation + change.totals(change.inflations))
            least_slacks = np.maximum(self._cutoff**2 * conditions, LEAST_SLACK)
            fits = changed_fits(fit, change, adding, blocks, design.y)
            outputs = np.empty((len(blocks), *self._y.shape))
            fits.left_out_errors(self._y, self._first_row, least_slacks, outputs)
            np.subtract(self._y + design.intercepts[:, None], outputs, out=outputs)
            declined = is_ambiguous | (change.totals(change.is_ambiguous) > 0)
            return from_row_decisions(outputs, response, declined)

        return predict


def require_fixed_class_weights(model: Estimator) -> None:
    if isinstance(getattr(model, "class_weight", None), str):
        raise Unsupported("class_weight='balanced' changes with each row")
