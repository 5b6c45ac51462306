"""The test logits of a fold's model on any subset, under one loss."""

from collections.abc import Callable
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np

from skunsup.feature_selection._task.blocks import Blocks
from skunsup.feature_selection.scoring._newton import batches
from skunsup.feature_selection.scoring._newton.design import N_INTERCEPTS, StandardizedDesign
from skunsup.feature_selection.scoring._newton.losses import Loss

# With more coefficients than this, a Hessian costs more than a refit.
MAX_COEFFICIENTS = 700


class Logits(NamedTuple):
    # By subset, logit and test row.
    values: np.ndarray
    declined: np.ndarray


# Takes the blocks to add or remove, and whether a fit may end once no label can change.
StepSolver: TypeAlias = Callable[[Blocks, bool], Logits]


class Solver(Protocol):
    def solve(self, masks: np.ndarray, only_labels: bool) -> Logits: ...

    def step(self, base: np.ndarray, adding: bool) -> StepSolver | None: ...


class NewtonSolver:
    """A step starts from the base's solution and inverse Hessian, bordered or downdated."""

    def __init__(self, design: StandardizedDesign, loss: Loss) -> None:
        self._design = design
        self._loss = loss
        self._max_size = MAX_COEFFICIENTS // len(loss.targets)

    def solve(self, masks: np.ndarray, only_labels: bool) -> Logits:
        logits = self._empty_logits(len(masks))
        n_train = len(self._loss.weights)
        can_rotate = self._loss.is_penalized and n_train <= self._max_size
        max_size = n_train if can_rotate else self._max_size
        declined = batches.fit_subsets(
            *self._design.whole, *self._loss, masks, max_size, only_labels, logits
        )
        if can_rotate:
            whole = np.ones((1, n_train), dtype=bool)
            for row in np.flatnonzero(masks.sum(axis=1) > n_train):
                design = self._design.rotated(np.flatnonzero(masks[row]))
                declined[row] = batches.fit_subsets(
                    *design, *self._loss, whole, n_train, only_labels, logits[row : row + 1]
                )[0]
        return Logits(logits, declined)

    def step(self, base: np.ndarray, adding: bool) -> StepSolver | None:
        """None if the base is too large, or has no optimum."""
        if len(base) > self._max_size:
            return None
        design = self._design.of_columns(base)
        coefs = np.zeros(len(design.train) * len(self._loss.targets))
        inverse = np.zeros((len(coefs), len(coefs)))
        curvatures, is_found = batches.fit_base(*design, *self._loss, coefs, inverse)
        if not is_found:
            return None

        def solve(blocks: Blocks, only_labels: bool) -> Logits:
            logits = self._empty_logits(len(blocks))
            shared = *design, *self._loss, coefs, inverse, only_labels, logits
            if adding:
                room = self._max_size - len(base)
                new = blocks.columns + N_INTERCEPTS
                declined = batches.fit_additions(
                    *shared, *self._design.whole, curvatures, new, blocks.bounds, room
                )
            else:
                old = np.searchsorted(base, blocks.columns) + N_INTERCEPTS
                declined = batches.fit_removals(*shared, old, blocks.bounds)
            return Logits(logits, declined)

        return solve

    def _empty_logits(self, n_subsets: int) -> np.ndarray:
        return np.zeros((n_subsets, len(self._loss.targets), self._design.whole.test.shape[1]))
