"""X as the column-wise steps read it, with what need not be found anew for each fold."""

from functools import cached_property

import numpy as np
from sklearn.compose import ColumnTransformer

from skunsup._core.aliases import Estimator, Table
from skunsup._core.input import tables
from skunsup.feature_selection._task.columnwise import ColumnwiseMixin
from skunsup.feature_selection._task.composites import with_all_parts


class Source:
    def __init__(self, X: Table, steps: list[Estimator]) -> None:
        self.X = X
        self._steps = steps

    @cached_property
    def dtype_kinds(self) -> np.ndarray:
        """NumPy's letter for each column of a frame, with "O" for any text."""
        first_row = tables.take_rows(self.X, np.arange(1))
        kinds = [np.asarray(first_row[name]).dtype.kind for name in first_row.columns]
        return np.array(["O" if kind in "US" else kind for kind in kinds])

    @cached_property
    def with_text_as_objects(self) -> Table:
        """X with pandas' ``str`` columns as objects, unless a step could tell the difference.

        scikit-learn converts them so in every fit and transform, which is a third of its time.
        """
        X = self.X
        if not tables.is_frame(X) or tables.frame_library(X) != "pandas":
            return X
        parts = [part for step in self._steps for part in with_all_parts(step)]
        text = [name for name, dtype in X.dtypes.items() if dtype.name == "str"]
        if not text or any(isinstance(part, ColumnwiseMixin) for part in parts):
            return X
        converted = X.astype(dict.fromkeys(text, object))
        for splitter in (part for part in parts if isinstance(part, ColumnTransformer)):
            for _, _, select in splitter.transformers:
                if callable(select) and select(X) != select(converted):
                    return X
        return converted
