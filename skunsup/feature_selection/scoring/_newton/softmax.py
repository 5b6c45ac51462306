"""The test logits of a penalised logistic regression with many classes, on any subset."""

import numpy as np

from skunsup._core.execution.jit import inner_kernel, summing_kernel
from skunsup._core.execution.polling import must_stop
from skunsup.feature_selection._task.blocks import Blocks
from skunsup.feature_selection.scoring._newton import softmax_descent as descent
from skunsup.feature_selection.scoring._newton.descent import border, pin
from skunsup.feature_selection.scoring._newton.design import (
    N_INTERCEPTS,
    Design,
    StandardizedDesign,
    copy_column,
    empty_design,
)
from skunsup.feature_selection.scoring._newton.losses import Loss
from skunsup.feature_selection.scoring._newton.softmax_descent import Classes
from skunsup.feature_selection.scoring._newton.solver import Logits, NewtonSolver, StepSolver

# With more coefficients than this, the whole Hessian costs more than the steps that it saves.
_MAX_DENSE_COEFFICIENTS = 48
# Past so many new columns, their blocks cost a fit from zero more than a refit costs.
_MAX_NEW_COLUMNS = 200
# The blocks of a step's base may have so many cells, which take 134 MB.
_MAX_BLOCK_CELLS = 2**24


class SoftmaxSolver:
    """A step starts from the base's solution, with each class's inverse bordered or downdated.

    Subsets with few coefficients go to a `NewtonSolver`.
    """

    def __init__(self, design: StandardizedDesign, loss: Loss) -> None:
        self._design = design
        self._classes = Classes(loss.targets.argmax(axis=0).astype(np.uint32), loss.weights)
        self._n_classes = len(loss.targets)
        # A long step comes in pieces, and its ties come after them, all with one base.
        self._last_base = np.array([-1])
        self._last_coefs: np.ndarray | None = None
        self._dense = NewtonSolver(design, loss)
        self._max_dense_size = _MAX_DENSE_COEFFICIENTS // self._n_classes - N_INTERCEPTS

    def solve(self, masks: np.ndarray, only_labels: bool) -> Logits:
        logits = self._empty_logits(len(masks))
        declined = np.ones(len(masks), dtype=bool)
        is_small = np.count_nonzero(masks, axis=1) <= self._max_dense_size
        if is_small.any():
            logits[is_small], declined[is_small] = self._dense.solve(masks[is_small], only_labels)
        n_train = len(self._classes.codes)
        for row in np.flatnonzero(~is_small):
            columns = np.flatnonzero(masks[row])
            if min(len(columns), n_train) <= _MAX_NEW_COLUMNS:
                is_wide = len(columns) > n_train
                design = (self._design.rotated if is_wide else self._design.of_columns)(columns)
                declined[row] = self._fit_from_zero(design, only_labels, logits[row]) is None
        return Logits(logits, declined)

    def step(self, base: np.ndarray, adding: bool) -> StepSolver | None:
        if len(base) < self._max_dense_size:
            return self._dense.step(base, adding)
        if self._n_classes * len(base) ** 2 > _MAX_BLOCK_CELLS:
            return None
        design = self._design.of_columns(base)
        if not np.array_equal(base, self._last_base):
            self._last_coefs = self._fit_from_zero(design, True, self._empty_logits(1)[0])
            self._last_base = base
        coefs = self._last_coefs
        if coefs is None:
            return None
        curvatures, inverses = _blocks_at(design, self._classes, coefs)

        def solve(blocks: Blocks, only_labels: bool) -> Logits:
            logits = self._empty_logits(len(blocks))
            shared = design, self._classes, coefs, inverses, only_labels, logits
            if adding:
                new = blocks.columns + N_INTERCEPTS
                declined = _fit_additions(
                    *shared, self._design.whole, curvatures, new, blocks.bounds
                )
            else:
                old = np.searchsorted(base, blocks.columns) + N_INTERCEPTS
                declined = _fit_removals(*shared, old, blocks.bounds)
            return Logits(logits, declined)

        return solve

    def _fit_from_zero(
        self, design: Design, only_labels: bool, out: np.ndarray
    ) -> np.ndarray | None:
        coefs = np.zeros((self._n_classes, len(design.train)))
        return coefs if _fit(design, self._classes, coefs, only_labels, out) else None

    def _empty_logits(self, n_subsets: int) -> np.ndarray:
        return np.zeros((n_subsets, self._n_classes, self._design.whole.test.shape[1]))


@summing_kernel
def _fit(
    design: Design, classes: Classes, coefs: np.ndarray, only_labels: bool, out: np.ndarray
) -> bool:
    size = len(design.train)
    inverses = np.empty((len(coefs), size, size))
    single = design.train.astype(np.float32)
    none_pinned = np.empty(0, np.int64)
    at_once = np.int64(0)
    return descent.minimize(
        design, single, classes, coefs, inverses, at_once, none_pinned, only_labels, out
    )


@summing_kernel
def _blocks_at(
    design: Design, classes: Classes, coefs: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The rows' curvatures, and the inverse of each class's block."""
    single = design.train.astype(np.float32)
    curvatures = np.empty((len(coefs), single.shape[1]), np.float32)
    descent.fill_residuals(single, classes, coefs.astype(np.float32), curvatures)
    descent.to_curvatures(curvatures, classes.weights)
    inverses = np.empty((len(coefs), len(single), len(single)))
    descent.invert_blocks(single, design.penalties, curvatures, inverses)
    return curvatures, inverses


@summing_kernel
def _fit_additions(
    base: Design,
    classes: Classes,
    base_coefs: np.ndarray,
    base_inverses: np.ndarray,
    only_labels: bool,
    out: np.ndarray,
    everything: Design,
    curvatures: np.ndarray,
    columns: np.ndarray,
    bounds: np.ndarray,
) -> np.ndarray:
    n_classes, n_base = base_coefs.shape
    declined = np.ones(len(out), np.bool_)
    for block in range(len(out)):
        if must_stop(base.train.size + base_inverses.size):
            break
        new = columns[bounds[block] : bounds[block + 1]]
        if len(new) > _MAX_NEW_COLUMNS:
            continue
        size = n_base + len(new)
        design = empty_design(base, size)
        for place in range(n_base):
            copy_column(base, place, design, place)
        for place in range(n_base, size):
            copy_column(everything, new[place - n_base], design, place)
        single = design.train.astype(np.float32)
        hessians = np.zeros((n_classes, size, size))
        for place in range(n_base, size):
            if must_stop(curvatures.size * place):
                return declined
            descent.fill_block_rows(single, design.penalties, curvatures, place, hessians)
        coefs = np.zeros((n_classes, size))
        inverses = np.zeros((n_classes, size, size))
        for label in range(n_classes):
            for i in range(n_base):
                coefs[label, i] = base_coefs[label, i]
                for j in range(n_base):
                    inverses[label, i, j] = base_inverses[label, i, j]
            border(inverses[label], hessians[label], n_base)
        refresh = _first_refresh(size)
        declined[block] = not descent.minimize(
            design, single, classes, coefs, inverses, refresh, new[:0], only_labels, out[block]
        )
    return declined


@summing_kernel
def _fit_removals(
    design: Design,
    classes: Classes,
    base_coefs: np.ndarray,
    base_inverses: np.ndarray,
    only_labels: bool,
    out: np.ndarray,
    columns: np.ndarray,
    bounds: np.ndarray,
) -> np.ndarray:
    single = design.train.astype(np.float32)
    refresh = _first_refresh(len(single))
    declined = np.empty(len(out), np.bool_)
    for block in range(len(out)):
        if must_stop(base_inverses.size):
            break
        pinned = columns[bounds[block] : bounds[block + 1]]
        coefs = base_coefs.copy()
        inverses = base_inverses.copy()
        for label in range(len(coefs)):
            pin(inverses[label], coefs[label], pinned, np.int64(1))
        descent.centre_classes(coefs)
        declined[block] = not descent.minimize(
            design, single, classes, coefs, inverses, refresh, pinned, only_labels, out[block]
        )
    return declined


@inner_kernel
def _first_refresh(size: int) -> int:
    """The base's blocks serve for as many steps as new ones would cost, and at least for two."""
    return max(size // 2, 2)
