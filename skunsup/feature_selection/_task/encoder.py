"""Running the column-wise steps of one fold on all the columns at once."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from skunsup._core.aliases import Estimator, Params, Table
from skunsup._core.input import tables
from skunsup._core.input.numeric import dense
from skunsup.feature_selection._task.columnwise import is_skipped
from skunsup.feature_selection._task.encoding import Encoding, NotColumnwise
from skunsup.feature_selection._task.errors import error_text, is_parameter_error
from skunsup.feature_selection._task.floats import as_floats, dense_cell_limit
from skunsup.feature_selection._task.routing import rows_of_params
from skunsup.feature_selection._task.settings.flow import Flow
from skunsup.feature_selection._task.source import Source
from skunsup.feature_selection._task.splits import Split
from skunsup.feature_selection._task.stages import Stage
from skunsup.feature_selection._task.task import Task
from skunsup.feature_selection._task.tracing import Tracer

# Bisection takes about five trials for a column at fault. Past a hundred such columns, the fault
# is hardly with single columns.
_MAX_TRIALS = 500


class Encoded(NamedTuple):
    train: Table
    test: Table
    encoding: Encoding


class _Refusal(Exception):
    """A step has raised on some columns, in fitting them or in transforming their test rows."""

    def __init__(self, error: Exception, is_in_fit: bool) -> None:
        super().__init__(error_text(error))
        self.is_in_fit = is_in_fit


class FoldEncoder:
    """Fits the steps on the training rows alone, just as their Pipeline would."""

    def __init__(self, steps: list[Stage], source: Source, task: Task, split: Split) -> None:
        self._steps = steps
        self._settings = task.settings
        self._source = source
        self._X = source.with_text_as_objects
        self._train, self._test = split
        self._y = None if task.y is None else task.y[self._train]
        self._n_trials = 0

    def encode(self) -> Encoded:
        """Raises NotColumnwise unless any refusal can be traced to single columns.

        Such a column, say one with a category that the training rows lack, is left out and
        listed among the encoding's failures. The subsets without it are still served.
        """
        encoded = self._without_failures()
        has_text = tables.is_frame(encoded.train) and tables.non_numeric_columns(encoded.train)
        if has_text and self._X is not self._source.X:
            # Text that is passed on to the model must keep its dtype.
            self._X = self._source.X
            return self._without_failures()
        return encoded

    def _without_failures(self) -> Encoded:
        everything = np.arange(self._X.shape[1])
        try:
            return self._run(everything)
        except _Refusal as refusal:
            obstacle = NotColumnwise(f"its steps fail on all columns together, with {refusal}")
            failures = self._failures(everything, refusal)
        if not 0 < len(failures) < len(everything):
            raise obstacle
        try:
            encoded = self._run(np.setdiff1d(everything, list(failures)))
        except _Refusal:
            raise obstacle from None
        encoded.encoding.failures = failures
        return encoded

    def _failures(self, everything: np.ndarray, refusal: _Refusal) -> dict[int, str]:
        suspects = self._refused_alone(everything, refusal)
        others = np.setdiff1d(everything, list(suspects))
        # A column may be refused only because it is alone, as when an imputer drops it.
        return {
            column: str(own)
            for column, own in suspects.items()
            if not own.is_in_fit or len(others) == 0 or self._trial(np.union1d(others, [column]))
        }

    def _refused_alone(self, columns: np.ndarray, refusal: _Refusal) -> dict[int, _Refusal]:
        """Bisect `columns`, which are refused together."""
        if len(columns) == 1:
            return {int(columns[0]): refusal}
        if self._n_trials > _MAX_TRIALS:
            raise NotColumnwise(f"its steps fail on many columns, with {refusal}")
        found: dict[int, _Refusal] = {}
        for half in np.array_split(columns, 2):
            own = self._trial(half)
            if own is not None:
                found |= self._refused_alone(half, own)
        return found

    def _trial(self, columns: np.ndarray) -> _Refusal | None:
        self._n_trials += 1
        try:
            self._run(columns)
        except _Refusal as refusal:
            return refusal
        return None

    def _run(self, columns: np.ndarray) -> Encoded:
        X = self._X
        steps = [stage.estimator for stage in self._steps]
        if len(columns) == X.shape[1]:
            steps = [clone(step) for step in steps]
        else:
            flow = Flow(tables.take_rows(X, self._train), self._y)
            chain, _ = self._settings.cut(Stage(make_pipeline(*steps), {}), flow, columns)
            steps = [FunctionTransformer() if is_skipped(step) else step for _, step in chain.steps]
            X = tables.take_columns(X, columns)
        train = tables.take_rows(X, self._train)
        test = tables.take_rows(X, self._test)
        tracer = Tracer(self._source, columns, len(self._train))
        dense_by_step = []
        for step, stage in zip(steps, self._steps, strict=True):
            needs_dense = tracer.needs_dense(step)
            dense_by_step.append(needs_dense)
            params = rows_of_params(stage.params, self._train, X.shape[0])
            if needs_dense:
                train = _dense_within_limit(train)
            train = self._fit_transform(step, train, params)
            tracer.follow(step, train)
        try:
            for step, needs_dense in zip(steps, dense_by_step, strict=True):
                test = step.transform(dense(test) if needs_dense else test)
        except Exception as error:
            raise _Refusal(error, is_in_fit=False) from error
        encoded = Encoded(train, test, tracer.encoding())
        has_objects = isinstance(train, np.ndarray) and train.dtype == object
        return _without_objects(encoded) if has_objects and tables.is_frame(X) else encoded

    def _fit_transform(self, step: Estimator, train: Table, params: Params) -> Table:
        try:
            # A TargetEncoder's fit_transform is not its fit and then its transform.
            if hasattr(step, "fit_transform"):
                return step.fit_transform(train, self._y, **params)
            return step.fit(train, self._y, **params).transform(train)
        except Exception as error:
            if is_parameter_error(error):
                raise NotColumnwise(str(error)) from error
            raise _Refusal(error, is_in_fit=True) from error


def _dense_within_limit(table: Table) -> Table:
    if not sparse.issparse(table):
        return table
    if table.shape[0] * table.shape[1] > dense_cell_limit(table.nnz):
        raise NotColumnwise(
            "a step behind the ColumnTransformer would need its large sparse output as a dense "
            "array; move that step into the ColumnTransformer"
        )
    return table.toarray()


def _without_objects(encoded: Encoded) -> Encoded:
    """One column of text makes objects of all the others, which a subset without it would not."""
    train, is_numeric_in_train = as_floats(encoded.train)
    test, is_numeric_in_test = as_floats(encoded.test)
    text_sources = encoded.encoding.sources[~(is_numeric_in_train & is_numeric_in_test)]
    encoded.encoding.require(touched=text_sources, needed=text_sources[:0])
    encoded.encoding.is_converted = True
    return Encoded(train, test, encoded.encoding)
