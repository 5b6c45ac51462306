"""AIC, AICc and BIC: the likelihood of a fit to all the rows, less the price of its parameters."""

from typing import TypeGuard

import numpy as np
from sklearn import linear_model
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRequest

from skunsup._core.aliases import Estimator, Table
from skunsup._core.input.numeric import dense
from skunsup.feature_selection._task import likelihood
from skunsup.feature_selection._task.floats import as_floats
from skunsup.feature_selection._task.tweedie import GENERALIZED_LINEAR, tweedie_power

CRITERIA = "aic", "aicc", "bic"
_NORMAL = linear_model.LinearRegression, linear_model.Ridge, linear_model.ElasticNet
# Columns of unit length have lost a dimension if a singular value is under this.
RANK_CUTOFF = 1e-10
# Fewer rows than this leave no degree of freedom beside an intercept and one column.
_LEAST_TOTAL_WEIGHT = 3


def is_criterion(scoring: object) -> TypeGuard[str]:
    return isinstance(scoring, str) and scoring in CRITERIA


def final_model(estimator: Estimator) -> Estimator:
    while isinstance(estimator, Pipeline):
        estimator = estimator[-1]
    return estimator


def is_ordinary_least_squares(model: Estimator) -> bool:
    return type(model) is linear_model.LinearRegression and not model.positive


def check_target(name: str, y: np.ndarray, weights: object) -> None:
    if y.size > len(y):
        raise ValueError(f"scoring={name!r} is for one target; y has {y.shape[1]}.")
    total = len(y) if weights is None else np.asarray(weights).sum()
    if total < min(_LEAST_TOTAL_WEIGHT, len(y)):
        raise ValueError(
            f"scoring={name!r} counts each row as often as its sample_weight says, and these sum "
            f"to {total:.3g}. Scale weights that are only proportions to a mean of one."
        )


class Criterion:
    """A scorer for the rows on which a model was fitted. Higher is better, so it gives minus AIC.

    The parameters are the rank of the model's columns with the intercept, once for each class but
    the first. As in statsmodels, a variance does not count.

    LinearRegression drops the small singular values that columns in different units have. So its
    fit is made here, from columns of unit length.
    """

    def __init__(self, name: str, estimator: Estimator) -> None:
        self.name = name
        model = final_model(estimator)
        self.power = tweedie_power(model) if isinstance(model, GENERALIZED_LINEAR) else 0.0
        kinds = *_NORMAL, *GENERALIZED_LINEAR, linear_model.LogisticRegression
        if not isinstance(model, kinds):
            raise ValueError(
                f"scoring={name!r} needs a likelihood, and {type(model).__name__} has none that "
                "skunsup knows. Use LinearRegression, LogisticRegression, PoissonRegressor, "
                "GammaRegressor or TweedieRegressor, or a metric with folds."
            )
        if not likelihood.has_density(self.power):
            raise ValueError(
                f"scoring={name!r} needs a likelihood, and skunsup has that of TweedieRegressor "
                f"for a power of 0, 1 to 2, or 3; got {self.power!r}."
            )
        self.has_intercept = bool(model.fit_intercept)

    def __call__(
        self, estimator: Estimator, X: Table, y: np.ndarray, sample_weight: np.ndarray | None = None
    ) -> float:
        weights = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight)
        while isinstance(estimator, Pipeline):
            X = estimator[:-1].transform(X) if len(estimator) > 1 else X
            estimator = estimator[-1]
        columns = self.unit_columns(as_floats(dense(X))[0], weights)
        left, values, _ = np.linalg.svd(columns, full_matrices=False)
        basis = left[:, values > RANK_CUTOFF]
        ranks = np.array([basis.shape[1]])
        with np.errstate(all="ignore"):
            if is_classifier(estimator):
                codes = np.searchsorted(estimator.classes_, y)
                of_truth = estimator.predict_proba(X)[np.arange(len(y)), codes].astype(float)
                (score,) = self.of_classes(of_truth[None], len(estimator.classes_), weights, ranks)
                return float(score)
            if is_ordinary_least_squares(estimator):
                means = self._projected(y.ravel().astype(float), basis, weights)
            else:
                means = estimator.predict(X).ravel().astype(float)
            (score,) = self.of_values(y.ravel(), means[None], weights, ranks)
            return float(score)

    def unit_columns(self, X: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Columns of length one or zero, whose rank is what they add to that of the intercept."""
        if self.has_intercept:
            # Going by way of one row makes a constant column exactly zero.
            X = X - X[weights.argmax()]
            X = X - weights @ X / weights.sum()
        X = X * np.sqrt(weights)[:, None]
        lengths = np.linalg.norm(X, axis=0)
        return X / np.where(lengths > 0, lengths, 1.0)

    def of_values(
        self, y: np.ndarray, means: np.ndarray, weights: np.ndarray, ranks: np.ndarray
    ) -> np.ndarray:
        """The score of each row of `means`. `ranks` are those of `unit_columns`."""
        n_parameters = ranks + self.has_intercept
        fits = likelihood.of_values(y, means, weights, self.power, n_parameters)
        return self._scores(fits, ranks, n_parameters, weights)

    def of_classes(
        self, probabilities: np.ndarray, n_classes: int, weights: np.ndarray, ranks: np.ndarray
    ) -> np.ndarray:
        """As `of_values`, from the probability of each row's own class."""
        n_parameters = (ranks + self.has_intercept) * (n_classes - 1)
        return self._scores(
            likelihood.of_classes(probabilities, weights), ranks, n_parameters, weights
        )

    def is_saturated(self, ranks: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """With a coefficient for every row any target is fitted exactly, which shows nothing."""
        return ranks + self.has_intercept >= np.count_nonzero(weights)

    def penalties(self, n_parameters: np.ndarray, n_rows: float) -> np.ndarray:
        """What the criterion adds to minus twice the log-likelihood."""
        if self.name == "aic":
            return 2.0 * n_parameters
        if self.name == "bic":
            return np.log(n_rows) * n_parameters
        spare = n_rows - n_parameters - 1.0
        infinite = np.full(len(spare), np.inf)
        return np.divide(2 * n_parameters * n_rows, spare, out=infinite, where=spare > 0)

    def get_metadata_routing(self) -> MetadataRequest:
        """The name of a criterion leaves the user no object on which to request the weights."""
        request = MetadataRequest(owner=type(self).__name__)
        request.score.add_request(param="sample_weight", alias=True)
        return request

    def _projected(self, y: np.ndarray, basis: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The weighted least-squares fit; anything for a row of no weight."""
        mean = weights @ y / weights.sum() if self.has_intercept else 0.0
        roots = np.sqrt(weights)
        return mean + basis @ (roots * (y - mean) @ basis) / np.where(roots > 0, roots, 1.0)

    def _scores(
        self, fits: np.ndarray, ranks: np.ndarray, n_parameters: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        penalties = self.penalties(n_parameters, weights.sum())
        return np.where(self.is_saturated(ranks, weights), -np.inf, 2 * fits - penalties)
