"""scikit-learn's checks of input, made safe for threads and for arrays that it misreads."""

import narwhals.stable.v1 as nw
import numpy as np
from sklearn import utils
from sklearn.utils import multiclass

from skunsup._core.aliases import Matrix, Table
from skunsup._core.execution.warning_filters import one_at_a_time

# These swap the warning filters.
_check_array = one_at_a_time(utils.check_array)
check_classification_targets = one_at_a_time(multiclass.check_classification_targets)
type_of_target = one_at_a_time(multiclass.type_of_target)


def check_array(array: Table, *, input_name: str = "", **checks: object) -> Matrix:
    """As `sklearn.utils.check_array`, which would read the values that a mask hides."""
    refuse_lazy(array, input_name or "X")
    refuse_masked(array, input_name or "X")
    # It first looks for NaN in the sum of the values, which finite ones can overflow.
    with np.errstate(over="ignore", invalid="ignore"):
        return _check_array(array, input_name=input_name, **checks)


def is_masked(array: object) -> bool:
    """Tell whether this is a masked array of NumPy's that hides any value."""
    # NumPy's own test also takes a nullable array of pandas for one.
    return isinstance(array, np.ma.MaskedArray) and np.ma.is_masked(array)


def refuse_masked(array: object, name: str) -> None:
    """Refuse hidden values in an argument that can have no missing ones."""
    if is_masked(array):
        raise ValueError(f"Input {name} contains NaN, as masked values. Drop or fill them first.")


def refuse_lazy(table: object, name: str) -> None:
    """Refuse a query that has not been run, such as a LazyFrame of polars."""
    if isinstance(table, np.ndarray):
        return
    if isinstance(nw.from_native(table, pass_through=True), nw.LazyFrame):
        raise TypeError(f"{name} is a lazy frame, which holds no values. Pass {name}.collect().")
