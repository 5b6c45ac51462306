"""What a fitted model says about test rows, and about its columns."""

from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import sparse
from sklearn.utils.sparsefuncs import mean_variance_axis

from skunsup._core.aliases import Estimator
from skunsup._core.input import tables
from skunsup._core.params import check_choice
from skunsup.feature_selection._task.floats import as_floats
from skunsup.feature_selection._task.routing import rows_of_params, scorer_for
from skunsup.feature_selection.scoring._engines.fitter import Fitted, Fitter, if_any
from skunsup.feature_selection.scoring._metrics.recognition import PREDICTING_METHODS
from skunsup.feature_selection.scoring._metrics.smooth import smooth_scoring

# So many rows rank the columns well enough, and each column costs a prediction of them all.
_MAX_SHUFFLED_ROWS = 2_000


class Importances(NamedTuple):
    """A value for each column of X, and whether they are those of a linear model."""

    values: np.ndarray
    is_linear: bool = False


class PredictionProbe(NamedTuple):
    """Finds what the method `name` gives for the test rows."""

    name: str

    def __call__(self, fitter: Fitter, fitted: Fitted, subset: np.ndarray) -> np.ndarray:
        return _predictions_of(fitted, self.name, fitter.task.classes)


class ImportanceProbe(NamedTuple):
    """Finds the model's own importances, or else shuffles if that predicts few enough cells.

    A fit that is made only for this probe may take a sample of a large table's rows.
    """

    max_shuffled_cells: float = 0
    max_fitted_cells: float = np.inf
    name: str = "importances"

    def __call__(self, fitter: Fitter, fitted: Fitted, subset: np.ndarray) -> Importances | None:
        sources = fitter.fold.encoding.sources
        sources = sources[subset[sources]]
        own = _own_importances(fitted)
        if own is not None:
            return own._replace(values=np.bincount(sources, own.values, minlength=len(subset)))
        n_rows = min(fitted.test.shape[0], _MAX_SHUFFLED_ROWS)
        if np.count_nonzero(subset) * n_rows * len(sources) > self.max_shuffled_cells:
            return None
        return Importances(_losses_from_shuffling(fitter, fitted, sources, len(subset)))


Probe: TypeAlias = PredictionProbe | ImportanceProbe
Finding: TypeAlias = np.ndarray | Importances | None


def mean_importances(by_fold: list[Importances], subset: np.ndarray) -> np.ndarray:
    """In the form of `Scorer.importances`, which has NaN outside the subset."""
    return np.where(subset, np.mean([each.values for each in by_fold], axis=0), np.nan)


def check_method(method: str, estimator: Estimator) -> None:
    check_choice("method", method, PREDICTING_METHODS)
    if not hasattr(estimator, method):
        raise ValueError(f"{type(estimator).__name__} has no {method}.")


def _predictions_of(fitted: Fitted, method: str, classes: np.ndarray | None) -> np.ndarray:
    """A class that the training rows lack gets the probability zero."""
    predictions = np.asarray(getattr(fitted.model, method)(fitted.test))
    if method == "predict" or classes is None or len(fitted.model.classes_) == len(classes):
        return predictions
    if method == "decision_function":
        raise ValueError("A training fold lacks a class, so it has no decision value for that.")
    probabilities = np.zeros((len(predictions), len(classes)))
    probabilities[:, np.searchsorted(classes, fitted.model.classes_)] = predictions
    return probabilities


def _own_importances(fitted: Fitted) -> Importances | None:
    """For each of the model's columns: its importance, or its coefficients times its spread."""
    model, train, _ = fitted
    values = getattr(model, "feature_importances_", None)
    if values is not None and getattr(model, "importance_type", None) == "split":
        # LightGBM counts splits by default, which favours noise that has many values.
        values = model.booster_.feature_importance("gain")
    coefs = getattr(model, "coef_", None) if values is None else None
    if coefs is not None:
        coefs = coefs.toarray() if sparse.issparse(coefs) else np.atleast_2d(coefs)
        if sparse.issparse(train):
            variances = mean_variance_axis(train.astype(float), axis=0)[1]
        else:
            variances = np.nanvar(as_floats(train)[0], axis=0)
        if coefs.shape[1] == len(variances):
            values = np.sqrt((coefs**2).sum(axis=0) * variances)
    if values is None or np.shape(values) != train.shape[1:]:
        return None
    return Importances(values, is_linear=coefs is not None)


def _losses_from_shuffling(
    fitter: Fitter, fitted: Fitted, sources: np.ndarray, n_features: int
) -> np.ndarray:
    """For each column of X, how far the score falls when its block is shuffled among test rows."""
    task = fitter.task
    fold = fitter.fold
    smooth = smooth_scoring(task)
    scorer = task.scorer if smooth is None else scorer_for(task.estimator, smooth)
    n_test = fitted.test.shape[0]
    # One order for all the columns and subsets, so that their losses can be compared.
    rng = np.random.default_rng(0)
    rows = rng.permutation(n_test)[:_MAX_SHUFFLED_ROWS]
    test = tables.take_rows(fitted.test, rows)
    target = if_any(None if fold.y_test is None else fold.y_test[rows])
    params = rows_of_params(fold.score_params, rows, n_test)
    order = rng.permutation(len(rows))
    intact = scorer(fitted.model, test, *target, **params)
    losses = np.zeros(n_features)
    for column in np.unique(sources):
        shuffled = tables.reorder_columns(test, np.flatnonzero(sources == column), order)
        losses[column] = intact - scorer(fitted.model, shuffled, *target, **params)
    return losses
