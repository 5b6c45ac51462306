"""What the families share whose models are fitted by Newton's method."""

from abc import abstractmethod

import numpy as np

from skunsup.feature_selection._task.blocks import Blocks
from skunsup.feature_selection.scoring._family import Family, Predictions, Response, StepPredictor
from skunsup.feature_selection.scoring._newton.solver import Logits, Solver


class NewtonFamily(Family):
    """A subclass sets `_solvers`, and turns logits into a response.

    There is one solver, or one for each class against the rest. With `_stops_at_labels`, a fit
    for labels ends as soon as they are settled.
    """

    takes_weights = True
    declines_late = True
    _solvers: list[Solver]
    _stops_at_labels = False

    @abstractmethod
    def _respond(self, logits: Logits, response: Response) -> Predictions: ...

    @staticmethod
    def cost(n_train: int, n_test: int, width: int, size: float, is_step: bool) -> float:
        # A fit from zero takes five times the iterations. An exponential costs ten columns.
        return (2 if is_step else 10) * n_train * width * (size + 10)

    def predict(self, masks: np.ndarray, response: Response) -> Predictions:
        only_labels = self._may_stop_at_labels(response)
        parts = [solver.solve(masks, only_labels) for solver in self._solvers]
        return self._respond(_joined(parts), response)

    def step(self, base: np.ndarray, adding: bool, n_subsets: int) -> StepPredictor | None:
        steps = [step for solver in self._solvers if (step := solver.step(base, adding))]
        if len(steps) < len(self._solvers):
            return None

        def predict(blocks: Blocks, response: Response) -> Predictions:
            only_labels = self._may_stop_at_labels(response)
            return self._respond(_joined([step(blocks, only_labels) for step in steps]), response)

        return predict

    def _may_stop_at_labels(self, response: Response) -> bool:
        return response == "labels" and self._stops_at_labels


def _joined(parts: list[Logits]) -> Logits:
    if len(parts) == 1:
        return parts[0]
    values, declined = zip(*parts, strict=True)
    return Logits(np.concatenate(values, axis=1), np.any(declined, axis=0))
