"""Linear models on subsets: from moments where those can be trusted, else by singular values."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from skunsup.feature_selection._task.blocks import Blocks
from skunsup.feature_selection.scoring._linalg.normal_equations import NormalEquations
from skunsup.feature_selection.scoring._linalg.outputs import Outputs, Updater, as_array
from skunsup.feature_selection.scoring._linalg.singular import SingularSolver

# With fewer columns than this, a decomposition of its own costs a subset less than an update.
_MIN_SIZE_TO_UPDATE = 20


class SubsetSolver:
    """Gives the outputs for a batch of subsets, and which subsets it declines.

    `make_singular` is called when first needed. Without it, doubtful subsets are declined.
    """

    def __init__(
        self, equations: NormalEquations, make_singular: Callable[[], SingularSolver] | None
    ) -> None:
        self._equations = equations
        self._make_singular = make_singular

    def solve(self, masks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        outputs, declined = self._equations.solve(masks)
        for row in declined.nonzero()[0]:
            declined[row] = not self._solve_alone(np.flatnonzero(masks[row]), outputs[row])
        return outputs, declined

    def step(self, base: np.ndarray, adding: bool) -> Updater | None:
        """None if each subset of the step is best solved alone."""
        by_moments = self._equations.additions(base) if adding else self._equations.removals(base)
        first_try = by_moments or self._by_singular_values(base, adding)
        if first_try is None:
            return None

        def update(blocks: Blocks) -> tuple[Outputs, np.ndarray]:
            outputs, is_doubtful = first_try(blocks)
            if not is_doubtful.any() or self._singular is None:
                return outputs, is_doubtful
            outputs = as_array(outputs)
            # Without moments, singular values have been the first try.
            second_try = None if by_moments is None else self._by_singular_values(base, adding)
            if second_try is not None:
                rows = np.flatnonzero(is_doubtful)
                retried, is_doubtful[rows] = second_try(blocks[rows])
                outputs[rows] = as_array(retried)
            # What no update can be trusted with gets a decomposition of its own.
            rows = np.flatnonzero(is_doubtful)
            for row, block in zip(rows, blocks[rows], strict=True):
                if adding:
                    columns = np.concatenate([base, block])
                else:
                    columns = np.delete(base, np.searchsorted(base, block))
                is_doubtful[row] = not self._solve_alone(columns, outputs[row])
            return outputs, is_doubtful

        return update

    def _by_singular_values(self, base: np.ndarray, adding: bool) -> Updater | None:
        if self._singular is None or (adding and len(base) < _MIN_SIZE_TO_UPDATE):
            return None
        return self._singular.additions(base) if adding else self._singular.removals(base)

    @cached_property
    def _singular(self) -> SingularSolver | None:
        return None if self._make_singular is None else self._make_singular()

    def _solve_alone(self, columns: np.ndarray, out: np.ndarray) -> bool:
        outputs = None if self._singular is None else self._singular.solve(columns)
        if outputs is not None:
            out[:] = outputs
        return outputs is not None
