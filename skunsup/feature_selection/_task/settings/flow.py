"""The columns that reach a part of an estimator, found only when a setting asks for them.

Behind a step that moves columns, the only way to know them is to fit that step.
"""

import hashlib
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from functools import cached_property
from typing import TypeAlias

import numpy as np
from sklearn.base import OneToOneFeatureMixin, clone
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from skunsup._core.aliases import Estimator, Table
from skunsup._core.input import tables
from skunsup._core.input.numeric import dense
from skunsup.feature_selection._task.columnwise import why_not_columnwise
from skunsup.feature_selection._task.composites import parts_of
from skunsup.feature_selection._task.floats import as_floats

# Columns as scikit-learn lets users list them: names, positions, a mask, a slice, a selector.
Listed: TypeAlias = Iterable | slice | str | int | Callable


class Flow:
    """A table on its way through an estimator.

    Its `labels` identify the columns: a column has the same label whichever subset it is in.
    Its `names` are those that the receiver sees, and None for an array.
    """

    def __init__(self, table: Table, y: np.ndarray | None) -> None:
        self._table = table
        self.y = y
        self._onward: dict[str, Behind] = {}

    @cached_property
    def table(self) -> Table:
        return self._table

    @cached_property
    def names(self) -> list | None:
        return tables.column_names(self.table)

    @cached_property
    def labels(self) -> np.ndarray:
        if self.names is not None and all(isinstance(name, str) for name in self.names):
            return np.array(self.names, dtype=object)
        return np.array([f"x{at}" for at in range(self.table.shape[1])], dtype=object)

    @cached_property
    def position_of_name(self) -> dict[Hashable, int]:
        return {name: at for at, name in enumerate(self.names or [])}

    @cached_property
    def position_of_label(self) -> dict[str, int]:
        return {label: at for at, label in enumerate(self.labels)}

    def positions(self, listed: Listed) -> np.ndarray:
        if callable(listed):
            listed = listed(self.table)
        return listed_positions(listed, self.position_of_name, len(self.labels))

    def behind(self, step: Estimator, path: str, whole: "Behind | None" = None) -> "Behind":
        """What `step` makes of these columns. The step at one `path` is fitted only once."""
        if path not in self._onward:
            self._onward[path] = Behind(self, step, whole)
        return self._onward[path]


class Branch(Flow):
    """Some of the columns of `source`, at the positions that `find` gives."""

    def __init__(self, source: Flow, find: Callable[[], np.ndarray]) -> None:
        super().__init__(None, source.y)
        self._source = source
        self._find = find

    @cached_property
    def table(self) -> Table:
        return tables.take_columns(self._source.table, self._positions)

    @cached_property
    def names(self) -> list | None:
        names = self._source.names
        return None if names is None else [names[at] for at in self._positions]

    @cached_property
    def labels(self) -> np.ndarray:
        return self._source.labels[self._positions]

    @cached_property
    def _positions(self) -> np.ndarray:
        return self._find()


class Behind(Flow):
    """The output of `step`, fitted on `source`. For a subset, `whole` is that for all columns."""

    def __init__(self, source: Flow, step: Estimator, whole: "Behind | None") -> None:
        super().__init__(None, source.y)
        self._source = source
        self._step = step
        self._whole = whole

    @cached_property
    def fitted(self) -> Estimator:
        return clone(self._step).fit(self._source.table, self.y)

    @cached_property
    def table(self) -> Table:
        return self.fitted.transform(self._source.table)

    @cached_property
    def names(self) -> list | None:
        return self._source.names if self._keeps_columns else super().names

    @cached_property
    def labels(self) -> np.ndarray:
        labels_in = self._source.labels
        if self._keeps_columns:
            return labels_in
        try:
            return np.array(self.fitted.get_feature_names_out(labels_in), dtype=object)
        except (AttributeError, TypeError, ValueError):
            return self._labels_from_output()

    @cached_property
    def _keeps_columns(self) -> bool:
        return _keeps_columns(self._step)

    def _labels_from_output(self) -> np.ndarray:
        """For a step that does not name its outputs."""
        width = self.table.shape[1]
        if hasattr(self._step, "n_components"):
            return np.array([f"component{at}" for at in range(width)], dtype=object)
        if self.names is not None and self._source.names is not None:
            return np.array(list(map(str, self.names)), dtype=object)
        if self._whole is None:
            return self._source.labels if self._keeps_width else _numbered(self._digests)
        if self._seems_in_order(self._whole):
            return self._source.labels
        # A column takes the label of the one with the same values in the whole table's output.
        label_of = dict(zip(_numbered(self._whole._digests), self._whole.labels, strict=True))
        return np.array([label_of.get(own, own) for own in _numbered(self._digests)], dtype=object)

    def _seems_in_order(self, whole: "Behind") -> bool:
        """Whether the step keeps the width, and no column's values show that it has moved."""
        if not (self._keeps_width and whole._keeps_width):
            return False
        expected = dict(zip(whole.labels, whole._digests, strict=True))
        known = set(whole._digests)
        return all(
            digest == expected.get(label) or digest not in known
            for label, digest in zip(self._source.labels, self._digests, strict=True)
        )

    @property
    def _keeps_width(self) -> bool:
        return self.table.shape[1] == len(self._source.labels)

    @cached_property
    def _digests(self) -> list[str]:
        # Narrow floats hide the roundings that depend on the width of the table.
        values = as_floats(np.asarray(dense(self.table)))[0].astype(np.float32)
        return [hashlib.blake2b(column.tobytes()).hexdigest() for column in values.T]


def listed_positions(listed: Listed, position_of: dict, n_columns: int) -> np.ndarray:
    """The positions of names, positions, a mask or a slice, as a ColumnTransformer reads them."""
    everything = np.arange(n_columns)
    if isinstance(listed, slice):
        if isinstance(listed.start, str) or isinstance(listed.stop, str):
            # A slice of names includes its end.
            stop = None if listed.stop is None else position_of[listed.stop] + 1
            return everything[position_of.get(listed.start) : stop]
        return everything[listed]
    members = np.atleast_1d(np.asarray(listed, dtype=object)).tolist()
    if all(isinstance(member, str) for member in members):
        return np.array([position_of[name] for name in members], dtype=int)
    return everything[members]


def _keeps_columns(step: Estimator) -> bool:
    """Whether the step is known to leave each column in its place, without fitting it."""
    if isinstance(step, Pipeline):
        return all(map(_keeps_columns, parts_of(step)))
    if isinstance(step, FunctionTransformer):
        return why_not_columnwise(step) is None
    if isinstance(step, SimpleImputer | KNNImputer):
        # Otherwise it drops a column that holds no value.
        return step.keep_empty_features and not step.add_indicator
    return isinstance(step, OneToOneFeatureMixin)


def _numbered(digests: list[str]) -> np.ndarray:
    """Each column's digest, and which of its copies the column is."""
    n_copies: Counter[str] = Counter()
    labels = []
    for digest in digests:
        labels.append(f"{digest}_{n_copies[digest]}")
        n_copies[digest] += 1
    return np.array(labels, dtype=object)
