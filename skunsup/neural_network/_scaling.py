"""Bringing a table to zero mean and unit variance, and back."""

from typing import Any, NamedTuple

import numpy as np

from skunsup._numerics.centred import centred, standardized


class Scaling(NamedTuple):
    mean: np.ndarray
    scale: np.ndarray

    @classmethod
    def of(cls, X: np.ndarray, is_shared: bool) -> "Scaling":
        table = centred(X)
        if not is_shared:
            table.refuse_tiny_columns()
        variances = table.squares / len(X)
        typical = variances.mean() or 1.0
        return cls(
            table.means[0], np.sqrt(np.where((variances == 0) | is_shared, typical, variances))
        )

    def applied(self, X: np.ndarray, dtype: Any) -> np.ndarray:
        return standardized(X, self.mean, self.scale, dtype)

    def undone(self, Z: np.ndarray) -> np.ndarray:
        return (Z * self.scale + self.mean).astype(Z.dtype)
