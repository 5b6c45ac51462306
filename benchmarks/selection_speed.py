"""The speed of wrapper selection, beside scikit-learn's SequentialFeatureSelector."""

import os

import numpy as np
from harness import load, main, peak_megabytes, row, timed
from sklearn.base import clone, is_classifier
from sklearn.datasets import make_classification
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from skunsup.feature_selection import GeneticSelector, MIMICSelector, WrapperSelector

os.environ["PYTHONWARNINGS"] = "ignore"
CORES = os.cpu_count()
MODELS = {
    "LinearRegression": LinearRegression(),
    "Ridge": Ridge(),
    "RidgeClassifier": RidgeClassifier(),
    "GaussianNB": GaussianNB(),
    "LDA": LinearDiscriminantAnalysis(),
    "KNeighborsClassifier": make_pipeline(StandardScaler(), KNeighborsClassifier()),
    "KNeighborsRegressor": KNeighborsRegressor(),
    "LogisticRegression": make_pipeline(StandardScaler(), LogisticRegression()),
}
# Columns used, steps forward and steps backward: cut down so that the peer takes under a minute.
CLASSIFICATION = {"generated": (100, 10, 3), "spambase": (57, 10, 3), "isolet": (150, 4, 1)}
REGRESSION = {"generated_regression": (100, 10, 3), "tecator": (100, 10, 5)}
# selection_models.py has these.
ELSEWHERE = "LogisticRegression", "isolet"


def peer_at_its_best(model, X, y, size, direction):
    """A trial on a few columns chooses the peer's n_jobs, and warms its workers."""

    def fit(n_jobs, X, size):
        options = {"n_features_to_select": size, "direction": direction, "n_jobs": n_jobs}
        return SequentialFeatureSelector(model, **options).fit(X, y)

    def trial(n_jobs):
        width = max(size // 2, 1) if direction == "forward" else X.shape[1] - 1
        return timed(lambda: cross_val_score(model, X[:, :width], y, n_jobs=n_jobs), 0.4)[0]

    trial(CORES)
    n_jobs = min([1, CORES], key=trial)
    return *timed(lambda: fit(n_jobs, X, size)), n_jobs


def quality(model, X, y, ours, theirs):
    if (ours.get_support() == theirs.get_support()).all():
        return "same subset"
    scores = [cross_val_score(model, fitted.transform(X), y).mean() for fitted in (ours, theirs)]
    return "score {:.4f} against {:.4f}".format(*scores)


def greedy(options):
    """Greedy search with the fast engine: ratio | ours | peer | peak memory | quality"""
    for name, model in MODELS.items():
        for data_name, plan in (CLASSIFICATION if is_classifier(model) else REGRESSION).items():
            if (data := load(data_name, options)) is None:
                continue
            X, y = np.ascontiguousarray(data[0][:, : plan[0]]), data[1]
            y = y[:, 0] if y.ndim > 1 else y
            for direction, size in [("forward", plan[1]), ("backward", plan[0] - plan[2])]:
                label = f"{name} {data_name} {len(X)}x{X.shape[1]} {direction} to {size}"
                if options.only in label and (name, data_name) != ELSEWHERE:
                    compare(label, model, X, y, size, direction)


def compare(label, model, X, y, size, direction, peer_model=None):
    selector = WrapperSelector(model, direction, n_features_to_select=size, engine="fast")
    selector.fit(X, y)
    megabytes = peak_megabytes(lambda: selector.fit(X, y))
    seconds, ours = timed(lambda: selector.fit(X, y))
    peer_seconds, theirs, n_jobs = peer_at_its_best(
        model if peer_model is None else peer_model, X, y, size, direction
    )
    times = f"{seconds * 1e3:.1f} ms", f"{peer_seconds:.1f} s at n_jobs={n_jobs}"
    ratio = f"{peer_seconds / seconds:.0f}x"
    row(label, ratio, *times, f"{megabytes:.0f} MB", quality(model, X, y, ours, theirs))


def refit(options):
    """A decision tree, forward to 5: ratio | ours | peer | score | loss in score"""
    tree = DecisionTreeClassifier(random_state=0)
    for name in ["generated", "spambase", "breast_cancer"]:
        if options.only not in name or (data := load(name, options)) is None:
            continue
        peer_seconds, theirs, n_jobs = peer_at_its_best(tree, *data, 5, "forward")
        peer_score = cross_val_score(tree, theirs.transform(data[0]), data[1]).mean()
        for racing in [False, True]:
            selector = WrapperSelector(tree, n_features_to_select=5, racing=racing, n_jobs=CORES)
            clone(selector).set_params(n_features_to_select=1).fit(data[0][:, :5], data[1])
            seconds, ours = timed(lambda: selector.fit(*data))
            times = f"{seconds:.2f} s", f"{peer_seconds:.2f} s at n_jobs={n_jobs}"
            scores = f"{ours.best_score_:.4f}", f"{peer_score - ours.best_score_:.4f}"
            row(f"{name} racing={racing}", f"{peer_seconds / seconds:.1f}x", *times, *scores)


def stochastic(options):
    """Subsets scored per second on sonar: ratio | fast | refit at its best n_jobs | scores"""
    X, y = load("sonar", options) or load("breast_cancer", options)
    for name, model in MODELS.items():
        for preset in [GeneticSelector, MIMICSelector]:
            if is_classifier(model) and options.only in (label := f"{name} {preset.__name__}"):
                selector = preset(model, max_evaluations=600, random_state=0).fit(X, y)
                fast, refitted = (rate(selector, engine, X, y) for engine in ["fast", "refit"])
                rates = f"{fast[0]:,.0f}", f"{refitted[0]:,.0f}"
                scores = f"{fast[1]:.4f} and {refitted[1]:.4f}"
                row(label, f"{fast[0] / refitted[0]:.0f}x", *rates, scores)


def rate(selector, engine, X, y):
    def at(n_jobs):
        seconds, fitted = timed(lambda: selector.set_params(engine=engine, n_jobs=n_jobs).fit(X, y))
        return fitted.n_evaluations_ / seconds, fitted.best_score_

    return at(None) if engine == "fast" else max(at(1), at(CORES))


def scale(options):
    """Forward to 10 on wide and on tall data: time | peak memory | score"""
    tables = {
        "leukemia": load("leukemia", options) or make_classification(72, 7070, random_state=0)
    }
    for n_rows in [20_000, 200_000]:
        tables[f"{n_rows:,} x 100"] = make_classification(
            n_rows, 100, n_informative=15, random_state=0
        )
    for name in ["RidgeClassifier", "GaussianNB", "LDA"]:
        for label, data in tables.items():
            selector = WrapperSelector(MODELS[name], n_features_to_select=10).fit(*data)
            seconds, _ = timed(lambda: selector.fit(*data))
            megabytes = peak_megabytes(lambda: selector.fit(*data))
            row(
                f"{name} {label}",
                f"{seconds:.3f} s",
                f"{megabytes:.0f} MB",
                f"{selector.best_score_:.4f}",
            )


if __name__ == "__main__":
    main(__doc__, greedy, refit, stochastic, scale)
