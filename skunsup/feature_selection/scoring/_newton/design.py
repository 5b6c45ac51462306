"""A fold's columns in units in which the tolerances of a fit mean the same for any data."""

from typing import NamedTuple

import numpy as np

from skunsup._core.execution.jit import inner_kernel

# The intercept is the first row of a design, so a column's place is its number plus one.
N_INTERCEPTS = 1


class Design(NamedTuple):
    """A row for each column of a model, the intercept's first."""

    train: np.ndarray
    test: np.ndarray
    penalties: np.ndarray


class StandardizedDesign:
    """The objective is the weighted loss plus ``strength / 2`` times the squared coefficients.

    `weights` sum to one. `intercept_strength` is infinite for a model without an intercept.

    Attributes
    ----------
    whole : Design
        That of all the columns.
    """

    def __init__(
        self,
        train: np.ndarray,
        test: np.ndarray,
        weights: np.ndarray,
        strength: float,
        intercept_strength: float,
    ) -> None:
        self._weights = weights
        self._strength = strength
        self._intercept_strength = intercept_strength
        self.whole, self._scales = self._standardized(train, test)

    def of_columns(self, columns: np.ndarray) -> Design:
        places = np.concatenate([[0], columns + N_INTERCEPTS])
        return Design(*(array.take(places, axis=0) for array in self.whole))

    def rotated(self, columns: np.ndarray) -> Design:
        """As many columns as there are training rows, on which the model predicts the same.

        The optimum lies in the span of those rows, and the penalty is the same in any rotation.
        """
        # With the largest columns first, Householder's reflections keep the small ones accurate.
        columns = columns[np.argsort(self._scales[columns], kind="stable")]
        scales = self._scales[columns, None]
        places = columns + N_INTERCEPTS
        basis, triangle = np.linalg.qr(self.whole.train[places] / scales)
        test = (self.whole.test[places] / scales).T @ basis
        return self._standardized(triangle.T, test)[0]

    def _standardized(self, train: np.ndarray, test: np.ndarray) -> tuple[Design, np.ndarray]:
        """Also gives the factor of each column."""
        squares = np.einsum("i,ij,ij->j", self._weights, train, train)
        is_used = squares > 0
        scales = 1 / np.sqrt(np.where(is_used, squares + self._strength, 1.0))
        # A column of zeros gets a penalty, which holds its coefficient at zero. So does the
        # intercept's, in a model without one.
        penalties = np.where(is_used, self._strength * scales**2, 1.0)
        intercept = 1 / np.sqrt(1 + self._intercept_strength)
        intercept_penalty = self._intercept_strength * intercept**2 if intercept else 1.0
        design = Design(
            train=_by_column(train, scales * is_used, intercept),
            test=_by_column(test, scales * is_used, intercept),
            penalties=np.concatenate([[intercept_penalty], penalties]),
        )
        return design, scales


def _by_column(X: np.ndarray, scales: np.ndarray, intercept: float) -> np.ndarray:
    columns = np.empty((N_INTERCEPTS + X.shape[1], len(X)))
    columns[0] = intercept
    np.multiply(X.T, scales[:, None], out=columns[N_INTERCEPTS:])
    return columns


@inner_kernel
def empty_design(like: Design, n_columns: int) -> Design:
    train = np.empty((n_columns, like.train.shape[1]))
    test = np.empty((n_columns, like.test.shape[1]))
    return Design(train, test, np.empty(n_columns))


@inner_kernel
def copy_column(source: Design, column: int, target: Design, place: int) -> None:
    for row in range(source.train.shape[1]):
        target.train[place, row] = source.train[column, row]
    for row in range(source.test.shape[1]):
        target.test[place, row] = source.test[column, row]
    target.penalties[place] = source.penalties[column]
