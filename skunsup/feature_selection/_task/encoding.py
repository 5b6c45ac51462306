"""Which model columns each column of X has become on one fold, and for which subsets that holds."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from skunsup.feature_selection._task.blocks import Candidates, totals
from skunsup.feature_selection._task.storage import Storage


class NotColumnwise(Exception):
    """The reason why steps that looked column-wise cannot be run on all columns at once."""


class Requirement(NamedTuple):
    """A subset that has any of the columns `touched` must have one of `needed`; both are masks.

    For example, a step refuses to be given no column, when those before it have dropped all.
    """

    touched: np.ndarray
    needed: np.ndarray
    # If given, the requirement holds only for the subsets that it stores as sparse.
    storage: Storage | None

    def are_broken(self, subsets: Candidates) -> np.ndarray:
        are_broken = (totals(subsets, self.touched) > 0) & (totals(subsets, self.needed) == 0)
        return are_broken if self.storage is None else are_broken & self.storage.are_sparse(subsets)


@dataclass
class Encoding:
    """The model columns of a subset are those whose source it holds, in their order.

    Attributes
    ----------
    n_features : int
        The number of columns of X.
    sources : ndarray of shape (n_model_columns,)
        The column of X that each model column comes from.
    storage : Storage
        Which subsets the model would get as a sparse matrix.
    requirements : list of Requirement
        A subset that breaks one is an exception: its steps must be fitted on it alone.
    dense_inputs : list of Storage
        The inputs of steps that were given dense values here. A subset that would reach one of
        them as a sparse matrix is an exception too.
    failures : dict
        The columns of X that a step refuses on this fold, and its message for each.
    is_converted : bool
        Whether the model columns have been made floats, where the steps gave objects.
    """

    n_features: int
    sources: np.ndarray
    storage: Storage
    requirements: list[Requirement] = field(default_factory=list)
    dense_inputs: list[Storage] = field(default_factory=list)
    failures: dict[int, str] = field(default_factory=dict)
    is_converted: bool = False

    @property
    def is_verbatim(self) -> bool:
        """Whether the model columns are just those that the steps make of all of X."""
        return not (self.failures or self.is_converted)

    def are_exceptions(self, subsets: Candidates) -> np.ndarray:
        """Which subsets the steps would not treat as they treat those columns in all of X."""
        are_exceptions = np.zeros(len(subsets), dtype=bool)
        for requirement in self.requirements:
            are_exceptions |= requirement.are_broken(subsets)
        for storage in self.dense_inputs:
            are_exceptions |= storage.are_sparse(subsets)
        return are_exceptions

    def are_failures(self, subsets: Candidates) -> np.ndarray:
        if not self.failures:
            return np.zeros(len(subsets), dtype=bool)
        return totals(subsets, self.mask_of(list(self.failures))) > 0

    def failure_of(self, subset: np.ndarray) -> str | None:
        return next((text for column, text in self.failures.items() if subset[column]), None)

    def mask_of(self, columns: np.ndarray | list[int]) -> np.ndarray:
        mask = np.zeros(self.n_features, dtype=bool)
        mask[columns] = True
        return mask

    def require(
        self, touched: np.ndarray, needed: np.ndarray, storage: Storage | None = None
    ) -> None:
        """Add a `Requirement` on these lists of columns, unless no subset can break it."""
        requirement = Requirement(self.mask_of(touched), self.mask_of(needed), storage)
        if (requirement.touched & ~requirement.needed).any():
            self.requirements.append(requirement)
