"""skunsup's LinearDiscriminantAnalysis, which is scikit-learn's where the scatter has full rank."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from skunsup.decomposition import LinearDiscriminantAnalysis
from skunsup.feature_selection.scoring import _family as family
from skunsup.feature_selection.scoring._family import Rows
from skunsup.feature_selection.scoring._models.lda import LinearDiscriminant


class _Declining:
    """Stands in for the pseudo-inverse, so that singular subsets are refitted."""

    def solve(self, columns: np.ndarray) -> float:
        return np.nan

    def removals(self, base: np.ndarray) -> None:
        return None


class OwnDiscriminant(LinearDiscriminant):
    serves: ClassVar = {
        LinearDiscriminantAnalysis: {
            "priors": family.is_distribution,
            "solver": family.among("lsqr", "eigen"),
        }
    }
    _singular: Any = _Declining()

    def __init__(self, model: Any, load: Callable[[], Rows], response: str) -> None:
        super().__init__(model, load, response)
        self._is_erratic = self._is_zero

    @staticmethod
    def _is_unbiased() -> bool:
        return False
