"""Selection around Pipelines on tables with text and gaps, beside a loop of cross_val_score.

No other selector runs these Pipelines. The loop scores the subsets that our search scored, at its
best n_jobs. It is timed on an evenly spaced sample of them, and scaled up.
"""

import os
import time

import numpy as np
import pandas as pd
from harness import main, peak_megabytes, row, timed
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from skunsup.feature_selection import WrapperSelector

os.environ["PYTHONWARNINGS"] = "ignore"
CORES = os.cpu_count()
N_SAMPLED = 16
TARGETS = {"ames": "price", "german_credit": "class"}


def load(name, options):
    """The real table; without a folder, a generated one of its size and kind."""
    if options.data is None:
        return generated(*((2930, 36, 43, False) if name == "ames" else (1000, 7, 13, True)))
    # In ames, "None" is a category.
    table = pd.read_csv(options.data / f"{name}.csv", keep_default_na=False, na_values=[""])
    y = table.pop(TARGETS[name])
    return table, y.astype(float) if name == "ames" else (y == "bad").astype(int)


def generated(n_rows, n_numbers, n_words, has_classes):
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(n_rows, n_numbers))
    codes = rng.integers(rng.integers(2, 10, n_words), size=(n_rows, n_words))
    y = numbers[:, :4].sum(axis=1) + (codes[:, :4] % 2).sum(axis=1) + rng.normal(size=n_rows)
    numbers[rng.random(numbers.shape) < 0.02] = np.nan
    words = pd.DataFrame(codes).astype(str).add_prefix("word")
    table = pd.DataFrame(numbers).add_prefix("number").join(words)
    return table, (y > 2).astype(int) if has_classes else y


def encoded(model, *, scale=True, sparse=True):
    numbers = make_pipeline(SimpleImputer(), StandardScaler() if scale else "passthrough")
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=sparse)
    words = make_pipeline(SimpleImputer(strategy="most_frequent"), one_hot)
    splitter = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        (words, make_column_selector(dtype_exclude="number")),
    )
    return make_pipeline(splitter, model)


def loop(model, X, y, scoring, subsets):
    """The seconds for each subset, the scores, and the n_jobs that was fastest."""

    def at(n_jobs):
        cross_val_score(model, X.iloc[:, :1], y, n_jobs=n_jobs)
        start = time.perf_counter()
        scores = [
            cross_val_score(model, X.iloc[:, list(own)], y, scoring=scoring, n_jobs=n_jobs).mean()
            for own in subsets
        ]
        return (time.perf_counter() - start) / len(subsets), scores, n_jobs

    return min(at(1), at(CORES), key=lambda outcome: outcome[0])


def compare(options, name, label, model, direction, scoring=None, **settings):
    label = f"{name} {label} {direction}"
    if options.only not in label:
        return
    X, y = load(name, options)
    selector = WrapperSelector(model, direction, scoring=scoring, **settings)
    is_fast = "n_jobs" not in settings
    if is_fast:
        selector.fit(X, y)
    else:
        WrapperSelector(model, n_features_to_select=1, n_jobs=CORES).fit(X.iloc[:, :2], y)
    seconds, _ = timed(lambda: selector.fit(X, y), 3.0)
    memory = f"{peak_megabytes(lambda: selector.fit(X, y)):.0f} MB" if is_fast else "in workers"
    results = pd.DataFrame(selector.cv_results_)
    sample = results.iloc[((np.arange(N_SAMPLED) + 0.5) * len(results) / N_SAMPLED).astype(int)]
    each, scores, n_jobs = loop(model, X, y, scoring, sample["features"])
    row(
        label,
        f"{each * len(results) / seconds:.1f}x",
        f"{seconds:.2f} s",
        f"{each * len(results):.0f} s at n_jobs={n_jobs}",
        f"{len(results)} subsets, {selector.n_refits_} refits",
        memory,
        f"{selector.best_score_:.4f} with {selector.support_.sum()}",
        f"{np.abs(sample['mean_test_score'] - scores).max():.0e}",
    )


def fast(options):
    """Default search: ratio | ours | loop | work | memory | score | largest difference"""
    cases = [
        ("ames", "Ridge", encoded(Ridge()), None),
        ("ames", "Ridge, unscaled and dense", encoded(Ridge(), scale=False, sparse=False), None),
        ("ames", "LinearRegression", encoded(LinearRegression(), sparse=False), None),
        ("german_credit", "logistic", encoded(LogisticRegression()), None),
        ("german_credit", "logistic, AP", encoded(LogisticRegression()), "average_precision"),
        ("german_credit", "LDA", encoded(LinearDiscriminantAnalysis(), sparse=False), None),
        ("german_credit", "naive Bayes", encoded(GaussianNB(), sparse=False), None),
        ("german_credit", "neighbours", encoded(KNeighborsClassifier(), sparse=False), None),
    ]
    for name, label, model, scoring in cases:
        for direction in ["forward", "backward"]:
            compare(options, name, label, model, direction, scoring)


def forest(options):
    """A forest of 10 trees, three steps forward or one backward; the same columns"""
    for name, kind in [("ames", RandomForestRegressor), ("german_credit", RandomForestClassifier)]:
        model = encoded(kind(10, random_state=0))
        n_features = load(name, options)[0].shape[1]
        for direction, size in [("forward", 3), ("backward", n_features - 1)]:
            compare(
                options, name, "forest", model, direction, n_features_to_select=size, n_jobs=CORES
            )


if __name__ == "__main__":
    main(__doc__, fast, forest)
