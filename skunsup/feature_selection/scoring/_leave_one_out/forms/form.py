"""What a closed form of leave-one-out must give."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np

from skunsup._core.aliases import Estimator
from skunsup.feature_selection._task.blocks import Blocks
from skunsup.feature_selection.scoring._family import (
    Family,
    Predictions,
    Response,
    Rows,
    StepPredictor,
)

# Gram and Schmidt's method on more new columns costs more than decomposing all but one of them.
_MAX_NEW_COLUMNS = 24


class ClosedForm(Family):
    """A family whose test rows are its training rows, each predicted by the model without it.

    A prediction may be NaN, which leaves that one row to its own fold.

    `scales` is None, or by row and column the factor by which a scaler's divisor changes when the
    row is left out. The constructor raises `Unsupported` for what it cannot serve.
    """

    # The classes of model. Their usual family has checked the parameters.
    models: ClassVar[tuple[type, ...]]

    @abstractmethod
    def __init__(self, model: Estimator, rows: Rows, scales: np.ndarray | None) -> None: ...

    @staticmethod
    def is_scale_free(model: Estimator) -> bool:
        """Whether no scaler changes the model's predictions, so that it needs no `scales`."""
        return False


class SpanForm(ClosedForm):
    """One that works on the directions of a `Span`, and so treats any subset as a step."""

    @abstractmethod
    def step(self, base: np.ndarray, adding: bool, n_subsets: int) -> StepPredictor | None:
        """Never None for additions."""

    def predict(self, masks: np.ndarray, response: Response) -> Predictions:
        subsets = Blocks.from_masks(masks)
        if subsets.widths.max() <= _MAX_NEW_COLUMNS:
            return self._added(subsets.columns[:0], subsets, response)
        parts = [self._added(own[:-1], Blocks.of_one(own[-1:]), response) for own in subsets]
        return Predictions(*map(np.concatenate, zip(*parts, strict=True)))

    def _added(self, base: np.ndarray, blocks: Blocks, response: Response) -> Predictions:
        predictor = self.step(base, True, len(blocks))
        assert predictor is not None
        return predictor(blocks, response)


def left_out_priors(given: np.ndarray | None, codes: np.ndarray) -> np.ndarray:
    """By class and row, the logarithm of the given prior, or of the share of the other rows."""
    counts = np.bincount(codes)[:, None]
    if given is not None:
        return np.log(np.asarray(given, dtype=float))[:, None].repeat(len(codes), axis=1)
    is_member = codes == np.arange(len(counts))[:, None]
    return np.log((counts - is_member) / (len(codes) - 1))
