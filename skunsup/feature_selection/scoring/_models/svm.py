"""SVC and SVR with an RBF, a linear or a polynomial kernel, solved to their optimum."""

import math
from typing import ClassVar

import numpy as np
from sklearn.svm import SVC, SVR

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
from skunsup.feature_selection.scoring._linalg.centring import centre
from skunsup.feature_selection.scoring._models import parameters
from skunsup.feature_selection.scoring._models.responses import from_decisions
from skunsup.feature_selection.scoring._svm import gram, machines

# A step keeps its base's sums between all rows only up to so many rows, which take 64 MB.
MAX_ROWS_FOR_SUMS = 4_000
# With fewer columns than this, summing them anew is as quick as reading the sums.
_MIN_SIZE_FOR_SUMS = 16
# Taking a term from a float32 sum leaves its rounding behind. So the term may be at most this
# many times as large as what is left, or than the inverse of gamma, in which the kernel changes.
_MAX_REMOVED_SHARE = 20
# Values this many kernel widths from their mean are rounded by 1e-5 widths in float32.
_MAX_WIDTHS = 200
# Past this and its inverse, sums of squares and gamma come near the limits of float32.
_MAX_SQUARE = 1e25
# The kernels compute powers from four bits.
_MAX_DEGREE = 15
# We hold the test rows' decisions for all pairs of classes, and some arrays with a slot for each
# row of each pair. They may take as much as libsvm's usual cache of 200 MB. With few classes, they
# are never much more than what libsvm holds itself.
_CELLS_PER_SLOT = 10
_MAX_CELLS = 25 * 10**6
_FEW_CLASSES = 10

_NO_SUMS = np.empty((0, 0), dtype=np.float32)
_RULES: dict[str, Rule] = {
    "kernel": parameters.among("linear", "poly"),
    "C": parameters.within(0, np.inf),
    "gamma": lambda value: parameters.among("auto")(value) or parameters.within(0, np.inf)(value),
    "degree": lambda value: (
        parameters.is_count(value) and parameters.within(0, _MAX_DEGREE + 1)(value)
    ),
    "coef0": parameters.within(-np.inf, np.inf),
    "tol": parameters.is_positive,
    "max_iter": parameters.is_count,
    "shrinking": parameters.is_flag,
    "cache_size": parameters.is_positive,
}


class SupportVectors(Family):
    """The subsets of a step start from the base's coefficients."""

    serves: ClassVar = {
        SVC: _RULES
        | {
            "class_weight": parameters.is_class_weight,
            "probability": parameters.among(False),
            "decision_function_shape": parameters.among("ovo"),
            "break_ties": parameters.is_flag,
        },
        SVR: _RULES | {"epsilon": parameters.is_non_negative},
    }
    takes_weights = True
    declines_late = True

    @classmethod
    def check(cls, model: Estimator) -> None:
        super().check(model)
        if model.kernel == "poly" and model.coef0 < 0 and model.degree > 1:
            raise Unsupported(f"coef0={model.coef0!r} makes the kernel indefinite")
        if getattr(model, "break_ties", False) and model.decision_function_shape == "ovo":
            raise Unsupported("SVC has break_ties=True and decision_function_shape='ovo'")

    def __init__(self, model: Estimator, rows: Rows) -> None:
        self._n_train = len(rows.train)
        self._width = len(rows.classes) if len(rows.classes) > 2 else 1
        self._breaks_ties = self._width > 1 and model.break_ties
        self._has_pair_decisions = self._width > 1 and model.decision_function_shape == "ovo"
        self._y_origin = 0.0
        self._y_unit = 1.0
        self._machines = (
            self._for_classes(model, rows) if len(rows.classes) else self._for_values(model, rows)
        )

        self._gamma = 1.0 if model.kernel == "linear" else model.gamma
        points = np.concatenate([rows.train, rows.test])
        # The intercept takes up a shift, except under a polynomial.
        is_poly = model.kernel == "poly"
        self._means = centre(rows.train, None, *([] if is_poly else [points]))
        self._variances = np.einsum("ij,ij->j", rows.train, rows.train) / self._n_train
        self._largest_squares = np.abs(points).max(axis=0) ** 2
        self._kernel = gram.Kernel(
            kind=gram.RBF if model.kernel == "rbf" else gram.POLYNOMIAL,
            gamma=1.0,
            degree=int(model.degree) if is_poly else 1,
            coef0=float(model.coef0) if is_poly else 0.0,
            points=points.T.astype(np.float32, order="C"),
            columns=np.empty(0, dtype=np.int64),
            sign=1.0,
            base_sums=_NO_SUMS,
        )

    @staticmethod
    def why_refits_are_cheaper(
        model: Estimator, n_train: int, n_test: int, n_classes: int
    ) -> str | None:
        n_machines = math.comb(n_classes, 2)
        n_cells = n_machines * n_test + _CELLS_PER_SLOT * (n_classes - 1) * n_train
        if n_classes <= _FEW_CLASSES or n_cells <= _MAX_CELLS:
            return None
        return f"{n_classes} classes make {n_machines:,} machines, too many to hold at once"

    @staticmethod
    def cost(n_train: int, n_test: int, width: int, size: float, is_step: bool) -> float:
        # The whole kernel about twice, and the steps.
        n_summed = min(size, _MIN_SIZE_FOR_SUMS) if is_step else size
        return 200 * n_train * width + n_train * (n_train + n_test) * (1 + 0.1 * n_summed)

    def predict(self, masks: np.ndarray, response: Response) -> Predictions:
        start = np.zeros(len(self._machines.rows))
        subsets = Blocks.from_masks(masks)
        return self._fit(self._kernel, start, subsets, subsets, response)

    def step(self, base: np.ndarray, adding: bool, n_subsets: int) -> StepPredictor | None:
        if len(base) == 0 or n_subsets == 1:
            return None
        (gamma,) = self._gammas(Blocks(base, np.array([0, len(base)])))
        of_base = self._kernel._replace(gamma=float(gamma), columns=base)
        if len(base) >= _MIN_SIZE_FOR_SUMS and of_base.points.shape[1] <= MAX_ROWS_FOR_SUMS:
            sums = gram.sums_of(of_base, self._n_train)
            sign = 1.0 if adding else -1.0
            of_base = of_base._replace(columns=base[:0], sign=sign, base_sums=sums)
        start = machines.fit_roughly(of_base, self._machines)

        def predict(blocks: Blocks, response: Response) -> Predictions:
            subsets = blocks.applied_to(base, adding)
            if len(of_base.base_sums) and (adding or self._can_subtract(blocks, subsets)):
                return self._fit(of_base, start, subsets, blocks, response)
            return self._fit(self._kernel, start, subsets, subsets, response)

        return predict

    def _for_classes(self, model: Estimator, rows: Rows) -> machines.Machines:
        weights = parameters.weights_of_every_class(
            rows, model.class_weight, balances_weights=False
        )
        return machines.for_classes(rows.y, model.C * weights, _effort(model, 1.0))

    def _for_values(self, model: Estimator, rows: Rows) -> machines.Machines:
        """In units of the target's spread, so that a gap means what it does for classes."""
        if rows.y.shape[1] > 1:
            raise Unsupported("y has several columns")
        (self._y_origin,) = centre(rows.y, None)
        self._y_unit = unit = float(rows.y.std()) or 1.0
        weights = np.ones(len(rows.y)) if rows.weights is None else rows.weights
        y = rows.y[:, 0] / unit
        return machines.for_regression(
            y, model.C * weights / unit, model.epsilon / unit, _effort(model, unit)
        )

    def _gammas(self, subsets: Blocks) -> np.ndarray:
        if not isinstance(self._gamma, str):
            return np.full(len(subsets), float(self._gamma))
        sizes = subsets.widths
        if self._gamma == "auto":
            return 1 / sizes
        # The variance of all the cells is that within the columns, and that of their means.
        firsts = subsets.bounds[:-1]
        shifts = self._means[subsets.columns] - self._means[subsets.columns[firsts]].repeat(sizes)
        between = np.add.reduceat(shifts**2, firsts) - np.add.reduceat(shifts, firsts) ** 2 / sizes
        totals = subsets.reduce(np.add, self._variances) + between
        return 1 / np.where(totals > 0, totals, 1.0)

    def _can_subtract(self, blocks: Blocks, subsets: Blocks) -> bool:
        removed = blocks.reduce(np.add, self._largest_squares)
        if self._kernel.kind == gram.RBF:
            return bool((removed * self._gammas(subsets) <= _MAX_REMOVED_SHARE).all())
        return bool((removed <= subsets.reduce(np.add, self._largest_squares)).all())

    def _fit(
        self,
        kernel: gram.Kernel,
        start: np.ndarray,
        subsets: Blocks,
        summed: Blocks,
        response: Response,
    ) -> Predictions:
        """`subsets` lists each one's columns, and `summed` those that `kernel` has no sums for."""
        only_labels = response == "labels" and not self._breaks_ties
        n_test = kernel.points.shape[1] - self._n_train
        out = np.zeros((len(subsets), 1 if only_labels else self._width, n_test))
        if response == "decisions" and self._has_pair_decisions:
            return Predictions(out, np.ones(len(out), dtype=bool))
        gammas = self._gammas(subsets)
        declined = machines.fit_subsets(
            kernel, self._machines, start, gammas, summed.columns, summed.bounds, only_labels, out
        )
        largest = subsets.reduce(np.maximum, self._largest_squares)
        declined |= (largest > _MAX_SQUARE) | ((largest > 0) & (largest < 1 / _MAX_SQUARE))
        if kernel.kind == gram.RBF:
            declined |= gammas * largest > _MAX_WIDTHS**2
        if response == "values":
            return Predictions(self._y_origin + self._y_unit * out, declined)
        return (
            Predictions(out, declined) if only_labels else from_decisions(out, response, declined)
        )


def _effort(model: Estimator, unit: float) -> machines.Effort:
    max_steps = float(model.max_iter) if model.max_iter > 0 else np.inf
    return machines.Effort(float(model.tol) / unit, max_steps)
