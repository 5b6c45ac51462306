"""Which columns the user has declared discrete."""

from typing import Any

import numpy as np

from skunsup._core.input.tables import column_names


def discrete_mask(discrete_features: Any, X: Any, is_label: np.ndarray, auto: bool) -> np.ndarray:
    """Which columns are discrete; `auto` is the answer for numbers under "auto"."""
    is_auto = isinstance(discrete_features, str) and discrete_features == "auto"
    given, n = np.asarray(auto if is_auto else discrete_features), len(is_label)
    if given.dtype == bool and given.shape in [(), (n,)]:
        return is_label | given
    names = column_names(X) or []
    if given.ndim == 1 and given.dtype.kind in "UO" and (wanted := set(given)) <= set(names):
        return is_label | [name in wanted for name in names]
    is_whole = given.dtype.kind in "iu" or given.size == 0
    if given.ndim == 1 and is_whole and ((-n <= given) & (given < n)).all():
        return is_label | np.isin(np.arange(n), given % n)
    raise ValueError(
        f"discrete_features must be 'auto', True, False, a mask of the {n} columns, or their "
        f"names or positions; got {discrete_features!r}."
    )
