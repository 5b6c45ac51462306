"""Support vectors, GLMs, the lasso, PLS and text models; leave-one-out; the best subset."""

import time

import numpy as np
from harness import load, main, peak_megabytes, row, timed
from scipy import sparse
from selection_speed import compare
from sklearn.base import clone
from sklearn.cross_decomposition import PLSRegression
from sklearn.datasets import make_regression
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import (
    ElasticNet,
    Lasso,
    LinearRegression,
    LogisticRegression,
    PoissonRegressor,
    Ridge,
    RidgeClassifier,
    RidgeCV,
)
from sklearn.model_selection import LeaveOneOut
from sklearn.naive_bayes import BernoulliNB, ComplementNB, GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR, LinearSVC

from skunsup.decomposition import PLS
from skunsup.feature_selection import ForwardSelector, WrapperSelector

MSE = "neg_mean_squared_error"


class GrowingPLS(PLSRegression):
    """For the peer, whose first step fails with more than one component."""

    def fit(self, X, y):
        self.n_components = min(self.n_components, X.shape[1])
        return super().fit(X, y)


def scaled(model):
    return make_pipeline(StandardScaler(), model)


def table(name, options, n_columns=None):
    """The first columns of a data set. "counts" has a Poisson target, and pcmac is sparse."""
    data = load("generated_regression" if name == "counts" else name, options)
    if data is None:
        return None
    X = np.ascontiguousarray(data[0][:, :n_columns])
    y = data[1][:, 0] if data[1].ndim > 1 else data[1]
    if name == "counts":
        y = np.random.default_rng(0).poisson(np.exp(0.7 * y / y.std()))
    return sparse.csr_matrix(X) if name == "pcmac" else X, y


# The columns used and the steps taken are cut down so that the peer takes a minute or two. A
# negative number of steps goes backward.
SEARCHES = [
    ("SVC", SVC(), "sonar", 60, 10),
    ("SVC", SVC(), "generated", 30, 5),
    ("SVR", scaled(SVR(C=100)), "diabetes", 10, 8),
    ("LinearSVC", LinearSVC(), "generated", 100, 10),
    ("PoissonRegressor", PoissonRegressor(), "counts", 100, 10),
    ("RidgeCV", RidgeCV(), "generated_regression", 100, 10),
    ("Lasso", Lasso(0.01), "tecator", 100, 10),
    ("ElasticNet", ElasticNet(0.01), "tecator", 100, 10),
    ("PLS", PLS(5), "tecator", 100, 10),
    ("PLSRegression", PLSRegression(5), "tecator", 100, 10),
    ("MultinomialNB", MultinomialNB(), "pcmac", 300, 3),
    ("ComplementNB", ComplementNB(), "pcmac", 300, 3),
    ("BernoulliNB", BernoulliNB(), "pcmac", 300, 3),
    ("LogisticRegression", scaled(LogisticRegression()), "isolet", 150, 4),
    ("LogisticRegression", scaled(LogisticRegression()), "isolet", 60, -1),
    ("RidgeClassifier", RidgeClassifier(), "isolet", 617, 4),
    ("GaussianNB", GaussianNB(), "isolet", 617, 4),
]


def models(options):
    """Beside SequentialFeatureSelector: ratio | ours | peer | peak memory | quality"""
    for name, model, data_name, n_columns, n_steps in SEARCHES:
        direction = "forward" if n_steps > 0 else "backward"
        size = n_steps % n_columns
        label = f"{name} {data_name} {n_columns} columns {direction} to {size}"
        if options.only in label and (data := table(data_name, options, n_columns)):
            of_peer = GrowingPLS(model.n_components) if type(model) is PLSRegression else model
            compare(label, model, *data, size, direction, of_peer)


def leave_one_out(options):
    """Forward to 10 by leave-one-out: its time over five folds' | both times | peak memory"""
    tall = make_regression(20_000, 100, n_informative=15, noise=50, random_state=0)
    for name, model, data_name, scoring in [
        ("LinearRegression", LinearRegression(), "generated_regression", MSE),
        ("LinearRegression", LinearRegression(), "generated_regression", "r2"),
        ("Ridge", Ridge(), "tecator", MSE),
        ("Ridge", Ridge(), "20,000 x 100", MSE),
        ("Ridge behind a scaler", scaled(Ridge()), "generated_regression", MSE),
        ("RidgeClassifier", RidgeClassifier(), "spambase", "accuracy"),
        ("RidgeClassifier", RidgeClassifier(), "spambase", "roc_auc"),
        ("LDA", LinearDiscriminantAnalysis(), "generated", "accuracy"),
        ("GaussianNB", GaussianNB(), "generated", "accuracy"),
        ("Neighbours behind a scaler", scaled(KNeighborsClassifier()), "breast_cancer", "accuracy"),
    ]:
        label = f"{name} {data_name} {scoring}"
        data = tall if data_name[0].isdigit() else table(data_name, options)
        if options.only not in label or data is None:
            continue
        folded = ForwardSelector(model, n_features_to_select=10, scoring=scoring).fit(*data)
        left_out = clone(folded).set_params(cv=LeaveOneOut()).fit(*data)
        five, each = (timed(lambda s=s: s.fit(*data))[0] for s in (folded, left_out))
        megabytes = peak_megabytes(lambda: left_out.fit(*data))
        times = f"{each * 1e3:.0f} ms", f"{five * 1e3:.0f} ms"
        row(label, f"{each / five:.1f}", *times, f"{megabytes:.0f} MB")


def correlated(n_rows, correlation, coefs):
    """40 columns, whose correlation falls by that factor with each place between them."""
    rng = np.random.default_rng(0)
    places = np.arange(40)
    X = rng.multivariate_normal(0 * places, correlation ** abs(places - places[:, None]), n_rows)
    return X, X @ rng.permutation(np.pad(coefs, (0, 40 - len(coefs)))) + 2 * rng.normal(size=n_rows)


def best_subset(options):
    """The best subset of each size of 40 columns, by BIC: time | sizes that beat forward search"""
    tables = {
        "8 of 40 matter": correlated(500, 0.8, np.ones(8)),
        "20 of 40 matter": correlated(300, 0.7, np.ones(20)),
        "none matters": correlated(500, 0.8, np.zeros(40)),
        "all matter, unequally": correlated(500, 0.8, np.random.default_rng(1).normal(size=40)),
        "all matter equally": correlated(200, 0.5, np.ones(40)),
    }
    if spectra := table("tecator", options):
        tables["tecator, every second of 80"] = spectra[0][:, :80:2], spectra[1]
    search = {"estimator": LinearRegression(), "scoring": "bic", "n_features_to_select": (1, 40)}
    limit = 30
    selector = WrapperSelector(optimizer="exhaustive", max_time=limit, **search)
    selector.fit(*tables["8 of 40 matter"])
    for label, data in tables.items():
        start = time.perf_counter()
        best = selector.fit(*data).best_by_size_
        seconds = time.perf_counter() - start
        greedy = ForwardSelector(**search).fit(*data).best_by_size_
        gains = [best[size]["mean_test_score"] - greedy[size]["mean_test_score"] for size in best]
        took = f"{seconds:.2f} s" if seconds < limit else f"not proven in {limit} s"
        row(label, took, sum(gain > 1e-6 for gain in gains))


def listing(options):
    """Every subset of 20 columns, on five folds: time | rows kept"""
    for model, name in (Ridge(), "generated_regression"), (GaussianNB(), "breast_cancer"):
        X, y = table(name, options, 20)
        selector = WrapperSelector(model, "exhaustive")
        selector.fit(X[:, :3], y)
        seconds, _ = timed(lambda: selector.fit(X, y))
        row(f"{model} {name}", f"{seconds:.0f} s", len(selector.cv_results_["features"]))


if __name__ == "__main__":
    main(__doc__, models, leave_one_out, best_subset, listing)
