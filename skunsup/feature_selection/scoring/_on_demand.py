"""A kind of family for which one subset is so much work that no statistics of all columns pay."""

from abc import abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from skunsup._core.aliases import Estimator
from skunsup._core.execution.threads import Mapper
from skunsup.feature_selection.scoring._family import Family


class FoldColumns(NamedTuple):
    """One fold, whose columns stay in the table until they are asked for.

    Attributes
    ----------
    take : callable
        Gives the training and the test rows of some columns, as floats with NaN for a gap.
    n_columns, n_test : int
    y, weights, classes
        As in `Rows`.
    mapper : callable
        A ``map`` over the engine's threads.
    spare_bytes : float
        How much the family may keep of the fold.
    """

    take: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
    n_columns: int
    n_test: int
    y: np.ndarray
    weights: np.ndarray | None
    classes: np.ndarray
    mapper: Mapper
    spare_bytes: float


class OnDemandFamily(Family):
    """It reads the columns of each batch, takes gaps, and shares its own work among threads."""

    @abstractmethod
    def __init__(self, model: Estimator, fold: FoldColumns) -> None: ...

    @staticmethod
    @abstractmethod
    def n_members(model: Estimator) -> int:
        """How many times `cost` one subset takes."""

    @abstractmethod
    def importances(self, mask: np.ndarray, y_test: np.ndarray) -> np.ndarray:
        """How much each column of `mask` helps their model on the test rows; zero for others."""
