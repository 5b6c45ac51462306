"""Lasso and ElasticNet, solved exactly from each fold's Gram matrix.

The columns are scaled to a unit diagonal, and each target to unit length.
"""

from typing import ClassVar

import numpy as np
from sklearn.linear_model import ElasticNet, Lasso

from skunsup._core.aliases import Estimator
from skunsup._core.execution.jit import summing_kernel
from skunsup._core.execution.polling import must_stop
from skunsup.feature_selection._task.blocks import Blocks
from skunsup.feature_selection.scoring._family import (
    Predictions,
    Response,
    Rows,
    Rule,
    StepPredictor,
    StepwiseFamily,
)
from skunsup.feature_selection.scoring._linalg.active_set import (
    Problem,
    empty_solution,
    is_ambiguous,
    leave,
    optimize,
)
from skunsup.feature_selection.scoring._linalg.products import (
    fill_products,
    scaled_columns,
    scaled_products,
)
from skunsup.feature_selection.scoring._models import parameters
from skunsup.feature_selection.scoring._models.linear_design import linear_design

# Past so many columns, their products cost more than a refit.
_MAX_SIZE = 1_000

_RULES: dict[str, Rule] = {
    "alpha": parameters.within(0, np.inf),
    "fit_intercept": parameters.is_flag,
    "positive": parameters.is_flag,
    "precompute": parameters.is_flag,
    "copy_X": parameters.is_flag,
    "warm_start": parameters.is_flag,
    "selection": parameters.among("random"),
    "max_iter": parameters.is_count,
    "tol": parameters.is_non_negative,
}


class SparseLinear(StepwiseFamily):
    """A step starts from the base's solution. An optimum that is not unique may be declined."""

    serves: ClassVar = {
        Lasso: _RULES,
        ElasticNet: _RULES | {"l1_ratio": parameters.is_share},
    }
    takes_weights = True

    def __init__(self, model: Estimator, rows: Rows) -> None:
        design = linear_design(model, rows)
        # The estimator's loss is a weighted mean, and ours is the sum.
        penalty = model.alpha * design.weights.sum()
        self._products = scaled_products(design.train, penalty * (1 - model.l1_ratio))
        scales = self._products.scales
        lengths = np.linalg.norm(design.y, axis=0)
        self._lengths = np.where(lengths > 0, lengths, 1.0)[:, None]
        self._rhs = design.y.T @ design.train * scales / self._lengths
        self._thresholds = penalty * model.l1_ratio * scales / self._lengths
        self._test = scaled_columns(design.test, scales)
        self._intercepts = design.intercepts[:, None]
        self._is_positive = bool(model.positive)

    @staticmethod
    def cost(n_train: int, n_test: int, width: int, size: float, is_step: bool) -> float:
        # From zero, each column enters in a change of its own.
        n_changes = 3 if is_step else 2 * size
        return width * (500 + 0.2 * n_test * size + n_changes * size**2)

    def step(self, base: np.ndarray, adding: bool, n_subsets: int) -> StepPredictor | None:
        if len(base) > _MAX_SIZE:
            return None
        matrix = self._products.of_subset(base)
        starts = [
            _fit_base(matrix, rhs[base], thresholds[base], self._is_positive)
            for rhs, thresholds in zip(self._rhs, self._thresholds, strict=True)
        ]

        def predict(blocks: Blocks, response: Response) -> Predictions:
            outputs = np.zeros((len(starts), len(blocks), self._test.shape[1]))
            declined = np.zeros(len(blocks), dtype=bool)
            shared = self._products.gram, self._products.columns, self._test, self._is_positive
            step = base, matrix, adding, blocks.columns, blocks.bounds
            for target, start in enumerate(starts):
                own = self._rhs[target], self._thresholds[target]
                declined |= _fit_blocks(*shared, *step, *own, *start, outputs[target])
            return Predictions(outputs.swapaxes(0, 1) * self._lengths + self._intercepts, declined)

        return predict


@summing_kernel
def _fit_base(
    matrix: np.ndarray, rhs: np.ndarray, thresholds: np.ndarray, is_positive: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The fields of a `Solution` with no spare room. One that fails has no active column."""
    solution = empty_solution(len(rhs))
    problem = Problem(matrix, rhs, thresholds, is_positive)
    n_active = max(optimize(problem, solution, np.int64(0), np.empty(len(rhs))), 0)
    active, signs, coefs, factor = solution
    return active[:n_active], signs[:n_active], coefs[:n_active], factor


@summing_kernel
def _fit_blocks(
    gram: np.ndarray,
    all_columns: np.ndarray,
    test: np.ndarray,
    is_positive: bool,
    base: np.ndarray,
    base_matrix: np.ndarray,
    adding: bool,
    columns: np.ndarray,
    bounds: np.ndarray,
    all_rhs: np.ndarray,
    all_thresholds: np.ndarray,
    base_active: np.ndarray,
    base_signs: np.ndarray,
    base_coefs: np.ndarray,
    base_factor: np.ndarray,
    out: np.ndarray,
) -> np.ndarray:
    """Add each subset's predictions to `out`, and tell which subsets to decline."""
    n_base = len(base)
    room = n_base
    for subset in range(len(out) if adding else 0):
        room = max(room, min(n_base + bounds[subset + 1] - bounds[subset], _MAX_SIZE))
    members = np.empty(room, np.int64)
    matrix = np.empty((room, room))
    for i in range(n_base):
        members[i] = base[i]
        for j in range(n_base):
            matrix[i, j] = base_matrix[i, j]
    solution = empty_solution(room)
    gradient = np.empty(room)

    declined = np.ones(len(out), np.bool_)
    for subset in range(len(out)):
        if must_stop(room * (room + test.shape[1])):
            break
        block = columns[bounds[subset] : bounds[subset + 1]]
        size = n_base + len(block) if adding else n_base
        if size > room:
            continue
        for i in range(n_base, size):
            members[i] = block[i - n_base]
        fill_products(gram, all_columns, members[:size], n_base, matrix)
        for i in range(n_base, size):
            for j in range(i):
                matrix[j, i] = matrix[i, j]
        rhs = all_rhs[members[:size]]
        problem = Problem(matrix, rhs, all_thresholds[members[:size]], is_positive)

        n_active = len(base_active)
        for i in range(n_active):
            solution.active[i] = base_active[i]
            solution.signs[i] = base_signs[i]
            solution.coefs[i] = base_coefs[i]
            for j in range(n_active):
                solution.factor[i, j] = base_factor[i, j]
        for column in block[: 0 if adding else len(block)]:
            problem.thresholds[np.searchsorted(base, column)] = np.inf
        for place in range(n_active - 1, -1, -1):
            if problem.thresholds[solution.active[place]] == np.inf:
                n_active = leave(solution, n_active, place)

        n_active = optimize(problem, solution, n_active, gradient)
        if n_active < 0 or is_ambiguous(problem, solution, n_active, gradient, members, test):
            continue
        declined[subset] = False
        for place in range(n_active):
            values = test[members[solution.active[place]]]
            coef = solution.coefs[place]
            for row in range(len(values)):
                out[subset, row] += coef * values[row]
    return declined
