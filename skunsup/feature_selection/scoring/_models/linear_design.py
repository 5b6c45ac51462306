"""A fold as a least-squares problem without an intercept or weights."""

from typing import NamedTuple

import numpy as np

from skunsup._core.aliases import Estimator
from skunsup.feature_selection.scoring._family import Rows
from skunsup.feature_selection.scoring._linalg.centring import centre
from skunsup.feature_selection.scoring._models import parameters


class LinearDesign(NamedTuple):
    """Centred rows and targets, the training ones times the roots of their weights."""

    train: np.ndarray
    y: np.ndarray
    test: np.ndarray
    # The centred targets without their weights.
    plain_y: np.ndarray
    intercepts: np.ndarray
    # Sample weights times class weights.
    weights: np.ndarray
    # What the intercept adds to each training row's leverage.
    intercept_leverages: np.ndarray


def linear_design(model: Estimator, rows: Rows) -> LinearDesign:
    """A classifier regresses on a target of +1 and -1 for each class, or for the second of two."""
    train = rows.train
    y = rows.y
    weights = rows.weights
    if len(rows.classes):
        weights = parameters.row_weights(rows, model.class_weight, balances_weights=False)
        y = np.where(parameters.class_indicators(rows), 1.0, -1.0)
    intercepts = np.zeros(y.shape[1])
    if model.fit_intercept:
        centre(train, weights, rows.test)
        intercepts = centre(y, weights)
    plain_y = y
    if weights is None:
        weights = np.ones(len(y))
    else:
        train *= np.sqrt(weights)[:, None]
        y = y * np.sqrt(weights)[:, None]
    intercept_leverages = weights * (model.fit_intercept / weights.sum())
    return LinearDesign(train, y, rows.test, plain_y, intercepts, weights, intercept_leverages)
