"""Every public estimator, found without being listed, and small data to try it on."""

import inspect

import numpy as np
import pytest
from sklearn.base import BaseEstimator, clone
from sklearn.linear_model import LinearRegression

import skunsup
from skunsup.cluster import KMeans
from skunsup.feature_selection import ForwardSelector, scoring

PACKAGES = [*(getattr(skunsup, name) for name in skunsup.__all__), scoring]
PUBLIC = [(package, name) for package in PACKAGES for name in getattr(package, "__all__", [])]
CLASSES = [
    member
    for member in (getattr(*entry) for entry in PUBLIC)
    if inspect.isclass(member) and issubclass(member, BaseEstimator) and hasattr(member, "fit")
]
# By parameter name: what an estimator cannot do without, and what keeps the checks short.
ARGUMENTS = {
    "estimator": LinearRegression(),
    "selector": ForwardSelector(LinearRegression(), cv=2),
    "param_space": {"fit_intercept": [True], "n_jobs": list(range(1, 4))},
    "cv": 2,
    "max_evaluations": 30,
    "n_resamples": 3,
    "threshold": 0.3,
    "random_state": 0,
}
# Where an estimator needs other arguments than those above.
OWN_ARGUMENTS = {
    "RandomProjection": {"n_components": 2},
    "FastICA": {"n_components": 2},
    "ICA": {"n_components": 2},
    "ClusterCountSearch": {
        "clusterer": KMeans(refine=False),
        "criterion": "bic",
        "param_range": (2, 3, 4),
    },
}
# Estimators whose mathematical model depends on the units, and why.
NEEDS_UNITS = {"RandomProjection": "It does not centre, so that sparse input stays sparse."}
# Estimators whose output is in the units of the data.
KEEPS_UNITS = {"PCA", "KernelPCA"}
# Estimators that divide by each column's spread.
RESCALES = {
    "Autoencoder",
    "DenoisingAutoencoder",
    "FactorAnalysis",
    "GaussianMixture",
    "ICA",
    "LinearDiscriminantAnalysis",
    "MixtureModel",
    "PLS",
    "PLSRegression",
}


def build(estimator_class):
    names = inspect.signature(estimator_class).parameters
    shared = {name: ARGUMENTS[name] for name in names if name in ARGUMENTS}
    return estimator_class(**shared | OWN_ARGUMENTS.get(estimator_class.__name__, {}))


ESTIMATORS = [build(estimator_class) for estimator_class in CLASSES]
TRANSFORMERS = [estimator for estimator in ESTIMATORS if hasattr(estimator, "transform")]
# Those that read the data themselves. A search for parameters hands it to its estimator as it is.
READERS = [estimator for estimator in ESTIMATORS if not hasattr(estimator, "param_space")]


def wraps_a_model(estimator):
    return hasattr(estimator, "estimator") or hasattr(estimator, "selector")


def each(estimators):
    return pytest.mark.parametrize("estimator", estimators, ids=lambda e: type(e).__name__)


def data(n_rows=120):
    rng = np.random.default_rng(0)
    y = np.arange(n_rows) % 3
    X = rng.normal(size=(n_rows, 6))
    X[:, :2] += 6 * np.array([[0, 1], [1, 0], [2, 2]])[y]
    return X, y


def outcome(estimator, X, y):
    """What a user takes from the fitted estimator."""
    fitted = clone(estimator).fit(X, y)
    if hasattr(fitted, "get_support"):
        return fitted.get_support()
    return fitted.predict(X) if hasattr(fitted, "predict") else fitted.transform(X)


def assert_masked_values_are_missing(work, X):
    """`work` gives for a masked table what it gives for one with NaN: a result or a refusal."""

    def answer(table):
        try:
            return work(table)
        except ValueError as error:
            return "NaN" in str(error)

    X = X.copy()
    X[::9, 0] = -999
    masked = np.ma.masked_equal(X, -999)
    np.testing.assert_array_equal(answer(masked), answer(masked.filled(np.nan)))
