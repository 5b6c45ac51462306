"""Which columns the user has declared discrete."""

from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from skunsup._core.aliases import Table
from skunsup._core.input.tables import column_names

# "auto", one bool for all the columns, a mask, or the names or positions of the discrete ones.
DiscreteFeatures: TypeAlias = str | bool | ArrayLike


def discrete_mask(
    discrete_features: DiscreteFeatures, X: Table, is_label: np.ndarray, auto: bool
) -> np.ndarray:
    """Tell for each column of X whether it is discrete.

    Columns of labels always are. `auto` is the answer for the others under "auto".
    """
    n_columns = len(is_label)
    is_auto = isinstance(discrete_features, str) and discrete_features == "auto"
    given = np.asarray(auto if is_auto else discrete_features)
    if given.dtype == bool and given.shape in [(), (n_columns,)]:
        return is_label | given

    names = column_names(X) or []
    if given.ndim == 1 and given.dtype.kind in "UO":
        wanted = set(given)
        if wanted <= set(names):
            return is_label | [name in wanted for name in names]

    # NumPy makes floats of an empty list.
    are_positions = given.ndim == 1 and (given.dtype.kind in "iu" or given.size == 0)
    if are_positions and ((-n_columns <= given) & (given < n_columns)).all():
        return is_label | np.isin(np.arange(n_columns), given % n_columns)
    raise ValueError(
        f"discrete_features must be 'auto', True, False, a mask of the {n_columns} columns, or "
        f"their names or positions; got {discrete_features!r}."
    )
