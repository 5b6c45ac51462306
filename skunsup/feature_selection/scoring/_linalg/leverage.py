"""A least-squares fit with its leverages, from which follow its errors on left-out rows.

Without row i, the error on that row is its error with it, over its *slack* ``1 - leverage``.
"""

from typing import NamedTuple

import numpy as np

from skunsup._core.execution.jit import summing_kernel
from skunsup.feature_selection._task.blocks import Blocks
from skunsup.feature_selection.scoring._linalg.outputs import LowRank
from skunsup.feature_selection.scoring._linalg.span import Basis, Change
from skunsup.feature_selection.scoring._linalg.vectors import add_scaled

# A slack is rounded by about 1e-15, so a smaller one would leave an error under nine digits.
LEAST_SLACK = 1e-6


class Fit(NamedTuple):
    """That of a base, on all the rows of a `Span`."""

    # By target and row.
    outputs: np.ndarray
    # For each fitted row.
    slacks: np.ndarray


class ChangedFits(NamedTuple):
    """Those of a step's subsets. `sign` is 1 if they gain their directions, and else -1."""

    outputs: LowRank
    base_slacks: np.ndarray
    sign: float

    def left_out_errors(
        self, y: np.ndarray, first_row: int, least_slacks: np.ndarray, out: np.ndarray
    ) -> np.ndarray:
        """The sums of their squares, by subset and target; NaN if a row has too little slack.

        `y` is by target and row, and goes with the outputs from `first_row` on. Unless `out` is
        empty, it gets the errors by subset, target and row.
        """
        base, coefs, directions, bounds = self.outputs
        errors = y - base[:, first_row : first_row + y.shape[1]]
        changes = coefs, directions, bounds, self.sign
        return _left_out_errors(errors, self.base_slacks, *changes, first_row, least_slacks, out)


def fit_of(basis: Basis, y: np.ndarray, intercept_leverages: np.ndarray) -> Fit:
    """`y` is by fitted row and target."""
    fitted = basis.directions[:, : len(y)]
    leverages = intercept_leverages + np.einsum("ij,ij->j", fitted, fitted)
    return Fit((fitted @ y).T @ basis.directions, 1 - leverages)


def changed_fits(
    fit: Fit, change: Change, adding: bool, blocks: Blocks, y: np.ndarray
) -> ChangedFits:
    sign = 1.0 if adding else -1.0
    coefs = sign * (change.directions[:, : len(y)] @ y)
    return ChangedFits(
        LowRank(fit.outputs, coefs, change.directions, blocks.bounds), fit.slacks, sign
    )


@summing_kernel
def _left_out_errors(
    base_errors: np.ndarray,
    base_slacks: np.ndarray,
    coefs: np.ndarray,
    directions: np.ndarray,
    bounds: np.ndarray,
    sign: float,
    first_row: int,
    least_slacks: np.ndarray,
    out: np.ndarray,
) -> np.ndarray:
    n_targets, n_rows = base_errors.shape
    totals = np.empty((len(bounds) - 1, n_targets))
    factors = np.empty(n_rows)
    buffer = np.empty(n_rows)
    for subset in range(len(totals)):
        first, stop = bounds[subset], bounds[subset + 1]
        least = least_slacks[subset]
        for row in range(n_rows):
            factors[row] = base_slacks[row]
        for at in range(first, stop):
            for row in range(n_rows):
                factors[row] -= sign * directions[at, row] ** 2
        for row in range(n_rows):
            factors[row] = (1.0 if factors[row] > least else np.nan) / factors[row]
        for target in range(n_targets):
            errors = out[subset, target] if len(out) else buffer
            for row in range(n_rows):
                errors[row] = base_errors[target, row]
            for at in range(first, stop):
                add_scaled(errors, -coefs[at, target], directions[at, first_row:])
            total = 0.0
            for row in range(n_rows):
                errors[row] *= factors[row]
                total += errors[row] ** 2
            totals[subset, target] = total
    return totals
