"""GaussianNB without each row, by taking the row out of its class's mean and variance."""

from typing import NamedTuple

import numpy as np
from sklearn.naive_bayes import GaussianNB

from skunsup._core.aliases import Estimator
from skunsup._core.execution.jit import kernel
from skunsup.feature_selection._task.blocks import Blocks
from skunsup.feature_selection.scoring._family import (
    Predictions,
    Response,
    Rows,
    StepPredictor,
    StepwiseFamily,
    Unsupported,
)
from skunsup.feature_selection.scoring._leave_one_out.forms.form import ClosedForm, left_out_priors
from skunsup.feature_selection.scoring._linalg.centring import centre
from skunsup.feature_selection.scoring._models import parameters
from skunsup.feature_selection.scoring._models.naive_bayes import moments
from skunsup.feature_selection.scoring._models.responses import from_row_decisions, posteriors

# What is left of a sum of squares without a row is rounding, if it is under this share of the sum.
_ROUNDING = 1e-13
# Behind a scaler all columns have one variance, to within this share of it.
_SAME_VARIANCE = 1e-11
# Subtracting a larger term would leave its rounding in the sum.
_MAX_REMOVED_TERM = 1e4


class _Tables(NamedTuple):
    # By column and row: the value, the smoothing if the column has the subset's largest variance,
    # and the squared scale, which takes the smoothing back to the column's units.
    values: np.ndarray
    smoothings: np.ndarray
    squared_scales: np.ndarray
    # By class and column.
    means: np.ndarray
    variances: np.ndarray
    counts: np.ndarray
    codes: np.ndarray
    # By class and row.
    log_priors: np.ndarray


class LeftOutGaussianBayes(StepwiseFamily, ClosedForm):
    """The smoothing follows a subset's largest variance, so a step that changes it sums anew."""

    models = (GaussianNB,)

    def __init__(self, model: Estimator, rows: Rows, scales: np.ndarray | None) -> None:
        if rows.weights is not None:
            raise Unsupported("there are weights")
        n_rows = len(rows.y)
        counts = np.bincount(rows.y)
        parameters.checked_priors(model.priors, counts)
        centre(rows.train, None)
        means, variances = moments(rows.train, rows.y, np.ones(n_rows), len(counts))
        values = np.ascontiguousarray(rows.train.T)
        squared_scales = np.ones(values.shape) if scales is None else np.square(scales.T, order="C")
        squares = values**2
        totals = squares.sum(axis=1, keepdims=True)
        left = totals - n_rows / (n_rows - 1) * squares
        overall = np.where(left > _ROUNDING * totals, left, 0.0) / (n_rows - 1)
        smoothings = model.var_smoothing * overall / squared_scales
        log_priors = left_out_priors(model.priors, rows.y)
        by_class = means, variances, counts
        self._tables = _Tables(values, smoothings, squared_scales, *by_class, rows.y, log_priors)

    def step(self, base: np.ndarray, adding: bool, n_subsets: int) -> StepPredictor:
        tables = self._tables
        smoothing = tables.smoothings[base].max(axis=0, initial=0)
        of_base = tables.log_priors.copy()
        _add_terms(tables, base, smoothing, 1.0, of_base)

        def predict(blocks: Blocks, response: Response) -> Predictions:
            subsets = blocks.applied_to(base, adding)
            joint = np.empty((len(blocks), *of_base.shape))
            changes = adding, blocks.columns, blocks.bounds
            _fill_joint(
                tables, of_base, smoothing, *changes, subsets.columns, subsets.bounds, joint
            )
            declined = np.zeros(len(blocks), dtype=bool)
            if response == "labels":
                return from_row_decisions(joint, response, declined)
            return Predictions(posteriors(joint, declined).values, declined)

        return predict


@kernel
def _fill_joint(
    tables: _Tables,
    of_base: np.ndarray,
    base_smoothing: np.ndarray,
    adding: bool,
    changed: np.ndarray,
    changed_bounds: np.ndarray,
    members: np.ndarray,
    member_bounds: np.ndarray,
    out: np.ndarray,
) -> None:
    smoothing = np.empty(len(base_smoothing))
    for subset in range(len(out)):
        own = members[member_bounds[subset] : member_bounds[subset + 1]]
        smoothing[:] = 0.0
        for column in own:
            for row in range(len(smoothing)):
                smoothing[row] = max(smoothing[row], tables.smoothings[column, row])
        joint = out[subset]
        if (np.abs(smoothing - base_smoothing) <= _SAME_VARIANCE * smoothing).all():
            _copy(of_base, joint)
            block = changed[changed_bounds[subset] : changed_bounds[subset + 1]]
            largest = _add_terms(tables, block, base_smoothing, 1.0 if adding else -1.0, joint)
            if adding or largest < _MAX_REMOVED_TERM:
                continue
        _copy(tables.log_priors, joint)
        _add_terms(tables, own, smoothing, 1.0, joint)


@kernel
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for label in range(len(source)):
        for row in range(source.shape[1]):
            target[label, row] = source[label, row]


@kernel
def _add_terms(
    tables: _Tables, columns: np.ndarray, smoothing: np.ndarray, sign: float, joint: np.ndarray
) -> float:
    """Add `sign` times the columns' log-likelihoods, but for a constant. Gives the largest."""
    largest = 0.0
    for column in columns:
        for label in range(len(joint)):
            count = tables.counts[label]
            of_class = tables.variances[label, column]
            factor = count / (count - 1)
            for row in range(len(smoothing)):
                square = (tables.values[column, row] - tables.means[label, column]) ** 2
                variance = of_class
                if tables.codes[row] == label:
                    variance = factor * (of_class - square / (count - 1))
                    variance = variance if variance > _ROUNDING * of_class else 0.0
                    square *= factor**2
                variance += smoothing[row] * tables.squared_scales[column, row]
                term = -0.5 * (np.log(variance) + square / variance)
                joint[label, row] += sign * term
                largest = max(largest, abs(term))
    return largest
