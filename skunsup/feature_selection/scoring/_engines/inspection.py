"""What a fitted model says about test rows, and about its columns."""

import numpy as np
from scipy import sparse
from sklearn.utils.sparsefuncs import mean_variance_axis

from skunsup._core.aliases import Estimator
from skunsup._core.params import check_choice
from skunsup.feature_selection._task.floats import as_floats
from skunsup.feature_selection.scoring._engines.fitter import Fitted
from skunsup.feature_selection.scoring._metrics.recognition import PREDICTING_METHODS


def check_method(method: str, estimator: Estimator) -> None:
    check_choice("method", method, PREDICTING_METHODS)
    if not hasattr(estimator, method):
        raise ValueError(f"{type(estimator).__name__} has no {method}.")


def predictions_of(fitted: Fitted, method: str, classes: np.ndarray | None) -> np.ndarray:
    """A class that the training rows lack gets the probability zero."""
    predictions = np.asarray(getattr(fitted.model, method)(fitted.test))
    if method == "predict" or classes is None or len(fitted.model.classes_) == len(classes):
        return predictions
    if method == "decision_function":
        raise ValueError("A training fold lacks a class, so it has no decision value for that.")
    probabilities = np.zeros((len(predictions), len(classes)))
    probabilities[:, np.searchsorted(classes, fitted.model.classes_)] = predictions
    return probabilities


def own_importances(fitted: Fitted) -> np.ndarray | None:
    """For each of the model's columns: its importance, or its coefficients times its spread."""
    model, train, _ = fitted
    importances = getattr(model, "feature_importances_", None)
    coefs = getattr(model, "coef_", None)
    if importances is None and coefs is not None:
        coefs = coefs.toarray() if sparse.issparse(coefs) else np.atleast_2d(coefs)
        if sparse.issparse(train):
            variances = mean_variance_axis(train.astype(float), axis=0)[1]
        else:
            variances = np.nanvar(as_floats(train)[0], axis=0)
        if coefs.shape[1] == len(variances):
            importances = np.sqrt((coefs**2).sum(axis=0) * variances)
    is_by_column = importances is not None and np.shape(importances) == train.shape[1:]
    return importances if is_by_column else None
