"""GaussianNB, whose log-likelihood is a sum over columns."""

from typing import ClassVar

import numpy as np
from sklearn.naive_bayes import GaussianNB

from skunsup._core.aliases import Estimator
from skunsup._core.execution.jit import kernel, summing_kernel
from skunsup._core.execution.polling import must_stop
from skunsup.feature_selection._task.blocks import Blocks
from skunsup.feature_selection.scoring._family import (
    Family,
    Predictions,
    Response,
    Rows,
    StepPredictor,
)
from skunsup.feature_selection.scoring._models import parameters, tied_labels
from skunsup.feature_selection.scoring._models.responses import (
    is_argmax_unclear,
    posteriors,
    start_argmax,
    update_argmax,
)

# Standardized columns have one variance, to within this share of it.
_SAME_VARIANCE = 1e-13
# A variance under this share of the squared mean is rounding, which only a refit repeats.
_LEAST_VARIANCE = 1e-26


class NaiveBayes(Family):
    """The smoothing follows a subset's largest variance, so a step that changes it sums anew.

    A log-likelihood is held with its rounding error, in an array of shape (2, n_classes, n_test).
    A huge term, such as that of a dummy which a class lacks, can then be removed again.
    """

    serves: ClassVar = {
        GaussianNB: {
            "priors": parameters.is_distribution,
            "var_smoothing": parameters.is_non_negative,
        }
    }
    takes_weights = True

    def __init__(self, model: Estimator, rows: Rows) -> None:
        weights = np.ones(len(rows.y)) if rows.weights is None else rows.weights
        means, variances = moments(rows.train, rows.y, weights, len(rows.classes))
        self._model = model
        self._reload = rows.reload
        self._settles_ties = rows.weights is None and model.var_smoothing > 0
        self._test = np.ascontiguousarray(rows.test.T)
        self._means = means.T.copy()
        self._variances = variances.T.copy()
        if rows.weights is None:
            # The law of total variance saves a pass over the rows.
            shares = np.bincount(rows.y) / len(rows.y)
            shifts = means - means[0]
            overall = shares @ (variances + (shifts - shares @ shifts) ** 2)
        else:
            overall = rows.train.var(axis=0)
        self._smoothing = model.var_smoothing * overall
        priors = parameters.checked_priors(model.priors, np.bincount(rows.y, weights))
        self._log_prior = np.zeros((2, len(rows.classes), len(rows.test)))
        self._log_prior[0] = np.log(priors)[:, None]

    @staticmethod
    def cost(n_train: int, n_test: int, width: int, size: float, is_step: bool) -> float:
        # A logarithm and a pass over the test rows, for each class and term.
        return width * (0.4 * n_test + 10) * (2 if is_step else size)

    def predict(self, masks: np.ndarray, response: Response) -> Predictions:
        return self._predict_whole(Blocks.from_masks(masks), response)

    def step(self, base: np.ndarray, adding: bool, n_subsets: int) -> StepPredictor | None:
        if len(base) == 0:
            return self._predict_whole
        smoothing = self._smoothing[base].max()
        start = self._log_prior.copy()
        _add_precisely(self._test, self._means, self._variances, base, smoothing, 1.0, start)
        if adding:
            is_largest = self._smoothing > (1 + _SAME_VARIANCE) * smoothing
        else:
            is_largest = self._smoothing >= (1 - _SAME_VARIANCE) * smoothing

        def update(blocks: Blocks, response: Response) -> Predictions:
            # The smoothing changes with any larger column that comes, or the last that goes.
            n_largest = blocks.reduce(np.add, is_largest.astype(int))
            is_same = n_largest < (1 if adding else np.count_nonzero(is_largest[base]))
            same = blocks[is_same]
            sign = 1.0 if adding else -1.0
            updated = self._respond(start, sign, same, np.full(len(same), smoothing), response)
            if is_same.all():
                return updated
            anew = self._predict_from_prior(blocks[~is_same].applied_to(base, adding), response)
            values = np.empty((len(blocks), *updated.values.shape[1:]))
            declined = np.empty(len(blocks), dtype=bool)
            values[is_same], declined[is_same] = updated
            values[~is_same], declined[~is_same] = anew
            return Predictions(values, declined)

        def predict(blocks: Blocks, response: Response) -> Predictions:
            predictions = update(blocks, response)
            if not predictions.declined.any():
                return predictions
            return self._settled(predictions, blocks.applied_to(base, adding), response)

        return predict

    def _predict_whole(self, subsets: Blocks, response: Response) -> Predictions:
        return self._settled(self._predict_from_prior(subsets, response), subsets, response)

    def _settled(
        self, predictions: Predictions, subsets: Blocks, response: Response
    ) -> Predictions:
        labels, declined = predictions
        if response != "labels" or not (self._settles_ties and declined.any()):
            return predictions
        # With no variance at all the estimator divides by zero, and warns.
        tied = np.flatnonzero(declined & (subsets.reduce(np.maximum, self._smoothing) > 0))
        if len(tied):
            labels[tied, 0] = tied_labels.of_gaussian_bayes(
                self._model, self._reload(), subsets[tied]
            )
            declined[tied] = False
        return predictions

    def _predict_from_prior(self, terms: Blocks, response: Response) -> Predictions:
        """Each block of `terms` lists all the columns of one subset."""
        smoothing = terms.reduce(np.maximum, self._smoothing)
        return self._respond(self._log_prior, 1.0, terms, smoothing, response)

    def _respond(
        self,
        start: np.ndarray,
        sign: float,
        terms: Blocks,
        smoothing: np.ndarray,
        response: Response,
    ) -> Predictions:
        """For each subset, `start` plus `sign` times the log-likelihood of its block of `terms`."""
        wants_labels = response == "labels"
        _, n_classes, n_test = start.shape
        out = np.empty((len(terms), 1 if wants_labels else n_classes, n_test))
        tables = self._test, self._means, self._variances
        declined = _joint(*tables, start, sign, terms.columns, terms.bounds, smoothing, out)
        return Predictions(out, declined) if wants_labels else posteriors(out, declined)


@summing_kernel
def moments(
    X: np.ndarray, y: np.ndarray, weights: np.ndarray, n_classes: int
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the variance of each class and column."""
    means = np.zeros((n_classes, X.shape[1]))
    variances = np.zeros((n_classes, X.shape[1]))
    totals = np.zeros(n_classes)
    for row in range(len(X)):
        mean = means[y[row]]
        weight = weights[row]
        totals[y[row]] += weight
        for column in range(len(mean)):
            mean[column] += weight * X[row, column]
    for label in range(n_classes):
        for column in range(X.shape[1]):
            means[label, column] /= totals[label]
    for row in range(len(X)):
        mean = means[y[row]]
        variance = variances[y[row]]
        share = weights[row] / totals[y[row]]
        for column in range(len(mean)):
            variance[column] += share * (X[row, column] - mean[column]) ** 2
    return means, variances


@kernel
def _add_precisely(
    test: np.ndarray,
    means: np.ndarray,
    variances: np.ndarray,
    columns: np.ndarray,
    smoothing: float,
    sign: float,
    sums: np.ndarray,
) -> None:
    """Add `sign` times the columns' log-likelihoods to `sums`, by Knuth's error-free two-sum."""
    for label in range(sums.shape[1]):
        total = sums[0, label]
        error = sums[1, label]
        for column in columns:
            values = test[column]
            mean = means[column, label]
            variance = variances[column, label] + smoothing
            peak = -0.5 * np.log(2 * np.pi * variance)
            curvature = 0.5 / variance
            for row in range(len(total)):
                term = sign * (peak - curvature * (values[row] - mean) ** 2)
                before = total[row]
                after = before + term
                absorbed = after - before
                total[row] = after
                error[row] += (before - (after - absorbed)) + (term - absorbed)


@kernel
def _joint(
    test: np.ndarray,
    means: np.ndarray,
    variances: np.ndarray,
    start: np.ndarray,
    sign: float,
    columns: np.ndarray,
    bounds: np.ndarray,
    smoothing: np.ndarray,
    out: np.ndarray,
) -> np.ndarray:
    """Fill `out` with each class's log-likelihood, or if it has width 1 with the winning class.

    Returns which subsets to decline.
    """
    _, n_classes, n_test = start.shape
    wants_labels = out.shape[1] == 1
    declined = np.zeros(len(out), np.bool_)
    top_two = np.empty((2, n_test))
    buffer = np.empty(n_test)
    for subset in range(len(out)):
        if must_stop(n_classes * n_test * (bounds[subset + 1] - bounds[subset])):
            break
        first, stop = bounds[subset], bounds[subset + 1]
        sums = start
        if sign < 0 and stop - first > 1:
            # Only the last term to be removed may round.
            sums = start.copy()
            others = columns[first : stop - 1]
            _add_precisely(test, means, variances, others, smoothing[subset], sign, sums)
            first = stop - 1
        if wants_labels:
            start_argmax(top_two, out[subset, 0], -np.inf)
        for label in range(n_classes):
            total = buffer if wants_labels else out[subset, label]
            for at in range(first, stop):
                values = test[columns[at]]
                mean = means[columns[at], label]
                variance = variances[columns[at], label] + smoothing[subset]
                peak = -0.5 * np.log(2 * np.pi * variance)
                curvature = 0.5 / variance
                declined[subset] |= not variance > _LEAST_VARIANCE * mean * mean
                if at == first:
                    for row in range(n_test):
                        term = peak - curvature * (values[row] - mean) ** 2
                        total[row] = (sums[0, label, row] + sign * term) + sums[1, label, row]
                else:
                    for row in range(n_test):
                        total[row] += peak - curvature * (values[row] - mean) ** 2
            if wants_labels:
                update_argmax(top_two, out[subset, 0], label, total)
        if wants_labels:
            declined[subset] |= is_argmax_unclear(top_two)
    return declined
