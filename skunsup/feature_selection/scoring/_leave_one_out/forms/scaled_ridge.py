"""Ridge and RidgeClassifier behind a scaler, without each row.

A column's scale acts as its own penalty, so every row has equations of its own. They differ from
those of all the rows on the diagonal, and by the row itself, which its leverage accounts for.
"""

import numpy as np
from sklearn.linear_model import Ridge, RidgeClassifier

from skunsup._core.aliases import Estimator
from skunsup._core.execution.jit import inner_kernel, summing_kernel
from skunsup._core.execution.polling import must_stop
from skunsup.feature_selection._task.blocks import Blocks
from skunsup.feature_selection.scoring._family import (
    Predictions,
    Response,
    Rows,
    StepPredictor,
    StepwiseFamily,
    Unsupported,
)
from skunsup.feature_selection.scoring._leave_one_out.forms.form import ClosedForm
from skunsup.feature_selection.scoring._leave_one_out.forms.least_squares import (
    require_fixed_class_weights,
)
from skunsup.feature_selection.scoring._linalg.cholesky import invert_factor
from skunsup.feature_selection.scoring._linalg.leverage import LEAST_SLACK
from skunsup.feature_selection.scoring._linalg.normal_equations import MAX_INFLATION
from skunsup.feature_selection.scoring._linalg.products import fill_products, scaled_products
from skunsup.feature_selection.scoring._models.linear_design import linear_design
from skunsup.feature_selection.scoring._models.responses import from_row_decisions

# With more columns than this, a factor for each row costs as much as that row's own fold.
_MAX_SIZE = 200


class LeftOutScaledRidge(StepwiseFamily, ClosedForm):
    models = Ridge, RidgeClassifier
    # The candidates of a call share each row's factor, so take many.
    cells_per_call = 2**20

    def __init__(self, model: Estimator, rows: Rows, scales: np.ndarray | None) -> None:
        require_fixed_class_weights(model)
        if not model.fit_intercept:
            raise Unsupported("the model has no intercept to take up a scaler's shift")
        design = linear_design(model, rows)
        if scales is None or (design.weights != 1).any():
            raise Unsupported("there are weights behind a scaler")
        self._products = scaled_products(design.train, model.alpha)
        units = self._products.scales
        self._rows = design.train * units
        self._diagonals = 1 + model.alpha * units**2 * (scales**2 - 1)
        self._rhs = design.y.T @ self._rows
        self._y = design.y
        self._intercepts = design.intercepts

    def step(self, base: np.ndarray, adding: bool, n_subsets: int) -> StepPredictor | None:
        if len(base) > _MAX_SIZE:
            return None
        gram, columns, _, _ = self._products
        matrix = self._products.of_subset(base)

        def predict(blocks: Blocks, response: Response) -> Predictions:
            if adding:
                borders = self._products.between(base, blocks.columns)
            else:
                borders = (base[:, None] == blocks.columns).astype(float)
            declined = blocks.widths > _MAX_SIZE
            outputs = np.empty((len(self._y), self._y.shape[1], len(blocks)))
            fold = gram, columns, self._rows, self._diagonals, self._rhs, self._y
            step = (
                base,
                matrix,
                adding,
                blocks.columns,
                blocks.bounds,
                np.ascontiguousarray(borders),
            )
            _fill_left_out(*fold, *step, outputs)
            outputs = np.add(outputs.T, self._intercepts[:, None], order="C")
            return from_row_decisions(outputs, response, declined)

        return predict


@summing_kernel
def _fill_left_out(
    gram: np.ndarray,
    all_columns: np.ndarray,
    rows: np.ndarray,
    diagonals: np.ndarray,
    rhs: np.ndarray,
    y: np.ndarray,
    base: np.ndarray,
    base_matrix: np.ndarray,
    adding: bool,
    columns: np.ndarray,
    bounds: np.ndarray,
    borders: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill `out` by row, target and subset.

    The *sides* of a row's equations are the targets' products with the columns, and last the row
    itself. Solving for a side and applying that to the row gives a fitted value, or the leverage.
    """
    n_rows, n_targets, n_subsets = out.shape
    n_base, n_changed = borders.shape
    sign = 1.0 if adding else -1.0
    matrix = base_matrix.copy()
    factor = np.zeros((n_base, n_base))
    sides = np.empty((n_targets + 1, n_base))
    whitened_sides = np.zeros(sides.shape)
    whitened = np.zeros(borders.shape)
    # For the changed columns: what the base leaves of their sides, and of their squares.
    rests = np.zeros((n_targets + 1, n_changed))
    pivots = np.empty(n_changed)
    totals = np.empty((n_targets + 1, n_subsets))
    within = _products_within(gram, all_columns, columns, bounds, adding)
    for row in range(n_rows):
        if must_stop((n_base + 1) ** 2 * (n_base + n_changed)):
            return
        for i in range(n_base):
            matrix[i, i] = diagonals[row, base[i]]
            sides[n_targets, i] = rows[row, base[i]]
            for target in range(n_targets):
                sides[target, i] = rhs[target, base[i]]
        is_trusted = invert_factor(matrix, factor) < MAX_INFLATION
        if n_base:
            np.dot(sides, factor.T, whitened_sides)
            np.dot(factor, borders, whitened)
            np.dot(whitened_sides, whitened, rests)
        for at in range(n_changed):
            pivots[at] = diagonals[row, columns[at]] if adding else 0.0
        for i in range(n_base):
            for at in range(n_changed):
                pivots[at] -= sign * whitened[i, at] ** 2
        for side in range(n_targets + 1 if adding else 0):
            own = rhs[side] if side < n_targets else rows[row]
            for at in range(n_changed):
                rests[side, at] = own[columns[at]] - (rests[side, at] if n_base else 0.0)

        if n_changed == n_subsets:
            for side in range(n_targets + 1):
                for at in range(n_changed):
                    is_solved = pivots[at] * MAX_INFLATION > 1
                    share = rests[n_targets, at] if is_solved else np.nan
                    totals[side, at] = share * rests[side, at] / pivots[at]
        else:
            _solve_blocks(within, whitened, sign, pivots, rests, bounds, totals)
        for side in range(n_targets + 1):
            of_base = 0.0 if is_trusted else np.nan
            for i in range(n_base):
                of_base += whitened_sides[side, i] * whitened_sides[n_targets, i]
            for subset in range(n_subsets):
                totals[side, subset] = of_base + sign * totals[side, subset]
        for target in range(n_targets):
            for subset in range(n_subsets):
                slack = 1 - 1 / n_rows - totals[n_targets, subset]
                error = y[row, target] - totals[target, subset] if slack > LEAST_SLACK else np.nan
                out[row, target, subset] = y[row, target] - error / slack


@inner_kernel
def _products_within(
    gram: np.ndarray, all_columns: np.ndarray, columns: np.ndarray, bounds: np.ndarray, adding: bool
) -> np.ndarray:
    """A row for each changed column, with its products with those before it in its block."""
    widths = bounds[1:] - bounds[:-1]
    within = np.zeros((len(columns), min(widths.max(), _MAX_SIZE)))
    for block in range(len(widths) if adding else 0):
        if widths[block] <= _MAX_SIZE:
            own = slice(bounds[block], bounds[block + 1])
            fill_products(gram, all_columns, columns[own], np.int64(0), within[own])
    return within


@inner_kernel
def _solve_blocks(
    within: np.ndarray,
    whitened: np.ndarray,
    sign: float,
    pivots: np.ndarray,
    rests: np.ndarray,
    bounds: np.ndarray,
    totals: np.ndarray,
) -> None:
    """For each block and side, the row's rest times the inverse complement times the side's."""
    room = within.shape[1]
    complement = np.empty((room, room))
    factor = np.empty((room, room))
    projections = np.empty(len(rests))
    for block in range(len(bounds) - 1):
        first = bounds[block]
        width = bounds[block + 1] - first
        if width > room:
            continue
        for i in range(width):
            complement[i, i] = pivots[first + i]
            for j in range(i):
                total = within[first + i, j]
                for at in range(len(whitened)):
                    total -= sign * whitened[at, first + i] * whitened[at, first + j]
                complement[i, j] = total
        is_solved = invert_factor(complement[:width], factor) < MAX_INFLATION
        totals[:, block] = 0.0 if is_solved else np.nan
        for i in range(width):
            for side in range(len(rests)):
                projections[side] = 0.0
                for j in range(i + 1):
                    projections[side] += factor[i, j] * rests[side, first + j]
            for side in range(len(rests)):
                totals[side, block] += projections[side] * projections[-1]
