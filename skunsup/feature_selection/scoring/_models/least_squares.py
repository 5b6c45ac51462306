"""LinearRegression, Ridge and RidgeClassifier, from each fold's centred moments."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import ClassVar, NamedTuple

import numpy as np
from sklearn.linear_model import LinearRegression, Ridge, RidgeClassifier

from skunsup._core import versions
from skunsup._core.aliases import Estimator
from skunsup.feature_selection._task.blocks import Blocks
from skunsup.feature_selection.scoring._family import (
    Family,
    Predictions,
    Response,
    Rows,
    Rule,
    StepPredictor,
)
from skunsup.feature_selection.scoring._linalg.normal_equations import NormalEquations
from skunsup.feature_selection.scoring._linalg.outputs import Outputs
from skunsup.feature_selection.scoring._linalg.singular import SingularSolver
from skunsup.feature_selection.scoring._linalg.solver import SubsetSolver
from skunsup.feature_selection.scoring._models import parameters, tied_labels
from skunsup.feature_selection.scoring._models.linear_design import linear_design
from skunsup.feature_selection.scoring._models.responses import from_outputs

_SHARED: dict[str, Rule] = {
    "fit_intercept": parameters.is_flag,
    "copy_X": parameters.is_flag,
    "tol": parameters.is_non_negative,
}
_RIDGE: dict[str, Rule] = _SHARED | {
    "alpha": parameters.is_non_negative,
    "solver": parameters.among("cholesky", "svd", "lsqr", "sparse_cg", "sag", "saga"),
    "max_iter": parameters.is_count,
}


class Penalty(NamedTuple):
    ridge: float
    # The share of the largest singular value under which the others count as zero.
    cutoff: float
    # Without its penalty, Ridge's answer to singular equations is an accident of rounding.
    has_one_answer: bool


def penalty_of(model: Estimator, shape: tuple[int, ...]) -> Penalty:
    """`shape` is that of the training rows."""
    if type(model) is LinearRegression:
        return Penalty(0.0, versions.rank_cutoff(model, shape), True)
    return Penalty(float(model.alpha), 0.0, model.alpha > 0)


class LeastSquares(Family):
    """A greedy step borders or downdates one Cholesky factor."""

    serves: ClassVar = {
        LinearRegression: _SHARED | {"n_jobs": parameters.is_any},
        Ridge: _RIDGE,
        RidgeClassifier: _RIDGE | {"class_weight": parameters.is_class_weight},
    }
    takes_weights = True

    def __init__(self, model: Estimator, rows: Rows) -> None:
        design = linear_design(model, rows)
        ridge, cutoff, has_one_answer = penalty_of(model, design.train.shape)
        equations = NormalEquations(
            design.train, design.train.T @ design.y, design.test, ridge=ridge, cutoff=cutoff
        )
        make_singular = partial(_singular_solver, model, rows.reload, ridge, cutoff)
        self._solver = SubsetSolver(equations, make_singular if has_one_answer else None)
        self._intercepts = design.intercepts
        self._model = model
        self._reload = rows.reload
        self._settles_ties = (
            type(model) is RidgeClassifier
            and model.solver in ("auto", "cholesky")
            and ridge > 0
            and model.fit_intercept
            and model.class_weight is None
            and rows.weights is None
        )

    @staticmethod
    def cost(n_train: int, n_test: int, width: int, size: float, is_step: bool) -> float:
        # Predictions, and then the factor. The coefficients are rough timings of those loops.
        if is_step:
            return n_test * (0.5 * width + 0.05 * size) + 0.05 * size**2
        return 0.2 * n_test * width * size + 0.1 * size**2 * min(size, n_train) + 100

    def predict(self, masks: np.ndarray, response: Response) -> Predictions:
        outputs, declined = self._solver.solve(masks)
        return self._respond(
            outputs, declined, response, lambda rows: Blocks.from_masks(masks[rows])
        )

    def step(self, base: np.ndarray, adding: bool, n_subsets: int) -> StepPredictor | None:
        update = self._solver.step(base, adding)
        if update is None:
            return None

        def predict(blocks: Blocks, response: Response) -> Predictions:
            outputs, declined = update(blocks)
            return self._respond(
                outputs, declined, response, lambda rows: blocks[rows].applied_to(base, adding)
            )

        return predict

    def _respond(
        self,
        outputs: Outputs,
        declined: np.ndarray,
        response: Response,
        columns_of: Callable[[np.ndarray], Blocks],
    ) -> Predictions:
        """`columns_of` lists the columns of some of the subsets."""
        values, is_left = from_outputs(outputs, self._intercepts, response, declined)
        if not (self._settles_ties and is_left.any()):
            return Predictions(values, is_left)
        tied = np.flatnonzero(is_left & ~declined)
        if len(tied):
            # Where the equations cannot be solved so, the estimator goes another way.
            with suppress(np.linalg.LinAlgError):
                values[tied, 0] = tied_labels.of_ridge(
                    self._model, self._reload(), columns_of(tied)
                )
                is_left[tied] = False
        return Predictions(values, is_left)


def _singular_solver(
    model: Estimator, reload: Callable[[], Rows], ridge: float, cutoff: float
) -> SingularSolver:
    design = linear_design(model, reload())
    return SingularSolver(design.train, design.y, design.test, ridge, cutoff)
