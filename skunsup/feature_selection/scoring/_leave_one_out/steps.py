"""What leaving out one row changes in the column-wise steps.

A closed form fits the steps once, on all the rows. That is right for steps that learn nothing, for
dummies unless a row is alone in its category, and for a scaler once each row's own scale is known.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn import preprocessing
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline

from skunsup._core.aliases import Estimator
from skunsup._core.input.columns import columns_of, is_missing
from skunsup._core.input.numeric import dense
from skunsup.feature_selection._task.columnwise import is_skipped
from skunsup.feature_selection._task.composites import with_all_parts
from skunsup.feature_selection._task.floats import as_floats
from skunsup.feature_selection._task.folds import Fold, Folds
from skunsup.feature_selection._task.inputs import SCALERS
from skunsup.feature_selection.scoring._family import Unsupported

# A scale that falls under this share without one row has lost its digits, or is zero.
_LEAST_SCALE = 1e-3


class Scaling(NamedTuple):
    """A scaler that is the last step for some model columns."""

    scaler: Estimator
    columns: slice


def scalings_of(folds: Folds, fold: Fold) -> list[Scaling]:
    """Raises Unsupported if any other step learns from the rows."""
    steps = [step.estimator for step in folds.stages.steps]
    if not steps:
        return []
    if fold.encoding.failures:
        raise Unsupported("a step refuses some of the columns")
    if type(steps[-1]) is not ColumnTransformer:
        return _final_scaling(steps, slice(None))
    _require_no_learning(steps[:-1])
    splitter = steps[-1]
    parts = {name: part for name, part, _ in splitter.transformers}
    parts["remainder"] = splitter.remainder
    if not any(type(part) in SCALERS for part in with_all_parts(splitter)):
        _require_no_learning([splitter])
        return []
    if splitter.transformer_weights:
        raise Unsupported("a ColumnTransformer has transformer_weights")
    # Only a fitted one tells which of its outputs each part has made.
    whole = clone(Pipeline([(str(at), step) for at, step in enumerate(steps)]))
    places = whole.fit(folds.task.X, folds.task.y)[-1].output_indices_
    scalings = []
    for name, part in parts.items():
        chain = [step for _, step in part.steps] if type(part) is Pipeline else [part]
        scalings += _final_scaling(chain, places[name])
    return scalings


def left_out_scales(table: np.ndarray, scalings: list[Scaling]) -> np.ndarray:
    """By row and column, the scale without that row over the scale with it.

    It is NaN where the row alone gives the column its scale.
    """
    scales = np.ones(table.shape)
    for scaler, columns in scalings:
        values = table[:, columns]
        if type(scaler) is preprocessing.StandardScaler:
            ratios = _spread_ratios(values) if scaler.with_std else 1.0
        elif type(scaler) is preprocessing.MinMaxScaler:
            ratios = _ratios(
                _largest_without(values) + _largest_without(-values), np.ptp(values, 0)
            )
        elif type(scaler) is preprocessing.MaxAbsScaler:
            ratios = _ratios(_largest_without(np.abs(values)), np.abs(values).max(axis=0))
        else:
            raise Unsupported(f"the scale of a {type(scaler).__name__} changes with each row")
        scales[:, columns] = ratios
    scales[~(scales > _LEAST_SCALE)] = np.nan
    return scales


def odd_rows(folds: Folds, fold: Fold) -> dict[int, np.ndarray]:
    """For some columns of X, the rows for which the steps of all the rows do not stand in."""
    parts = [part for step in folds.stages.steps for part in with_all_parts(step.estimator)]
    rows = {}
    if any(type(part) is preprocessing.OneHotEncoder for part in parts):
        rows = _rows_alone_in_category(fold)
    if any(type(part) is SimpleImputer and not _fills_constant(part) for part in parts):
        X = folds.task.X
        if sparse.issparse(X) or any(getattr(part, "func", None) for part in parts):
            raise Unsupported("what a SimpleImputer learns changes with each row")
        for position, column in enumerate(columns_of(X)):
            if is_missing(column.values).any():
                rows[position] = np.arange(X.shape[0])
    return rows


def _fills_constant(imputer: SimpleImputer) -> bool:
    return imputer.strategy == "constant" and not imputer.add_indicator


def _rows_alone_in_category(fold: Fold) -> dict[int, np.ndarray]:
    """For each column of X that has some, the rows without which its dummies would be others."""
    alone = {}
    for source in np.unique(fold.encoding.sources).tolist():
        block, _ = fold.columns_of(np.flatnonzero(fold.encoding.sources == source))
        values = as_floats(dense(block))[0]
        is_raised = values > values.min(axis=0)
        are_dummies = (values == values.max(axis=0))[is_raised].all()
        categories = np.where(is_raised.any(axis=1), is_raised.argmax(axis=1) + 1, 0)
        rows = np.flatnonzero(np.bincount(categories)[categories] == 1)
        if are_dummies and len(rows):
            alone[source] = rows
    return alone


def _final_scaling(steps: list[Estimator], columns: slice) -> list[Scaling]:
    last = steps[-1]
    is_scaler = type(last) in SCALERS and not getattr(last, "clip", False)
    _require_no_learning(steps[:-1] if is_scaler else steps)
    return [Scaling(last, columns)] if is_scaler else []


def _require_no_learning(steps: list[Estimator]) -> None:
    for step in steps:
        for part in [] if isinstance(step, str) or is_skipped(step) else with_all_parts(step):
            if not _learns_nothing(part):
                raise Unsupported(f"what a {type(part).__name__} learns changes with each row")


def _learns_nothing(step: Estimator) -> bool:
    if type(step) is preprocessing.OneHotEncoder:
        return step.min_frequency is None and step.max_categories is None
    if type(step) is preprocessing.OrdinalEncoder:
        is_listed = not isinstance(step.categories, str)
        return is_listed and step.min_frequency is None and step.max_categories is None
    if type(step) is SimpleImputer:
        # What it learns matters only to the columns with gaps, which are set apart.
        (marker,) = columns_of([step.missing_values])
        fills_gaps = bool(is_missing(marker.values)[0])
        return fills_gaps or _fills_constant(step)
    stateless = (
        Pipeline,
        ColumnTransformer,
        preprocessing.Binarizer,
        preprocessing.FunctionTransformer,
    )
    return type(step) in stateless


def _spread_ratios(values: np.ndarray) -> np.ndarray:
    n_rows = len(values)
    squares = (values - values.mean(axis=0)) ** 2
    totals = np.where(np.ptp(values, axis=0) > 0, squares.sum(axis=0), 0.0)
    factor = n_rows / (n_rows - 1)
    return np.sqrt(_ratios(factor * (totals - factor * squares).clip(min=0), totals))


def _largest_without(values: np.ndarray) -> np.ndarray:
    """By row and column, the column's largest value among the other rows."""
    top_two = np.partition(values, [-2, -1], axis=0)[-2:]
    return np.where(values == top_two[1], top_two[0], top_two[1])


def _ratios(without: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """A scaler leaves a constant column as it is."""
    return np.divide(without, whole, out=np.ones(without.shape), where=whole > 0)
