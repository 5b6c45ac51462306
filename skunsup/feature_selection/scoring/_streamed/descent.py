"""BFGS for a batch of models at once, so that one reading of the rows serves them all."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

# From the numbers of some of the models, and a flat point for each, to the gradients there.
Gradients: TypeAlias = Callable[[np.ndarray, list[np.ndarray]], list[np.ndarray]]

# From a good start a fit takes under ten readings. One that takes more is left to a refit.
_MAX_READINGS = 60
# A step may end on an upward slope of this share of the downward one at its start.
_MAX_OVERSHOOT = 0.6
# A step that overshoots is cut by the secant's factor, within these bounds.
_MIN_SHORTENING = 0.1
_MAX_SHORTENING = 0.7


class Descent:
    """One model's. It asks for the gradient at `trial` until it `is_converged`.

    Then `trial` is one step past the last point at which the gradient was taken.
    """

    def __init__(self, start: np.ndarray, inverse_hessian: np.ndarray, tolerance: float) -> None:
        self.trial = start
        self.is_converged = False
        self._inverse = inverse_hessian
        self._tolerance = tolerance
        self._point = start
        self._gradient: np.ndarray | None = None

    def learn(self, gradient: np.ndarray) -> None:
        if self._gradient is not None:
            step = self.trial - self._point
            downward = -self._gradient @ step
            upward = gradient @ step
            if not upward <= _MAX_OVERSHOOT * downward:
                secant = np.nan_to_num(downward / (downward + upward))
                self.trial = self._point + np.clip(secant, _MIN_SHORTENING, _MAX_SHORTENING) * step
                return
            self._update_inverse(step, gradient - self._gradient)
        self._point = self.trial
        self._gradient = gradient
        step = -self._inverse @ gradient
        self.trial = self._point + step
        self.is_converged = bool(0 <= -gradient @ step < self._tolerance)

    def _update_inverse(self, step: np.ndarray, change: np.ndarray) -> None:
        curvature = step @ change
        if curvature > 0:
            foretold = self._inverse @ change
            share = (1 + change @ foretold / curvature) / 2
            half = np.outer(step, (share * step - foretold) / curvature)
            self._inverse += half + half.T


def descend_together(descents: dict[int, Descent], gradients: Gradients) -> None:
    for _ in range(_MAX_READINGS):
        numbers = [number for number, descent in descents.items() if not descent.is_converged]
        if not numbers:
            return
        found = gradients(np.array(numbers), [descents[number].trial for number in numbers])
        for number, gradient in zip(numbers, found, strict=True):
            descents[number].learn(gradient)
