"""What a selection is worth on rows that its search never saw."""

import time

import numpy as np
from harness import load, main, row
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import StratifiedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skunsup.feature_selection import WrapperSelector, evaluate_selection
from skunsup.optimize import ForwardSearch

BUDGET = 5_000
OUTER = StratifiedKFold(5, shuffle=True, random_state=0)
MODELS = {
    "neighbours": make_pipeline(StandardScaler(), KNeighborsClassifier()),
    "ridge": make_pipeline(StandardScaler(), RidgeClassifier()),
    "naive Bayes": GaussianNB(),
}
SEARCHES = {
    "forward": "forward",
    "floating": ForwardSearch(floating=True),
    **{
        name: name
        for name in ["backward", "hill_climbing", "annealing", "tabu", "genetic", "mimic"]
    },
}


def report(label, selector, X, y, cv=OUTER):
    start = time.perf_counter()
    found = evaluate_selection(selector, X, y, cv=cv)
    seconds = (time.perf_counter() - start) / len(found.test_scores)
    scores = found.search_scores, found.test_scores, found.baseline_scores
    size = found.selection_frequency.sum()
    row(label, *(f"{each.mean():.3f}" for each in scores), f"{size:.0f}", f"{seconds:.2f} s")


def searches(options):
    """At 5,000 subsets: search score | held-out | all columns | size | time of a fit"""
    real = ["sonar", "ionosphere", "spambase", "colon", "lung_small"]
    for data_name in real if options.data else ["breast_cancer", "wine"]:
        X, y = load(data_name, options)
        for model_name, model in MODELS.items():
            # Minutes a row: each subset needs the distances between all the rows.
            if model_name == "neighbours" and len(X) > 1_000:
                continue
            for name, optimizer in SEARCHES.items():
                if options.only in (label := f"{data_name} | {model_name} | {name}"):
                    selector = WrapperSelector(
                        model, optimizer, max_evaluations=BUDGET, random_state=0
                    )
                    report(label, selector, X, y)


def madelon(options):
    """Scaled neighbours, first 2,000 rows to the last 600: the same columns as above"""
    if (data := load("madelon", options)) is not None:
        for name in ["forward", "floating", "annealing", "genetic", "mimic"]:
            if options.only in name:
                selector = WrapperSelector(MODELS["neighbours"], SEARCHES[name], random_state=0)
                report(name, selector, *data, cv=[np.split(np.arange(2_600), [2_000])])


def noise(options):
    """Random labels on 100 x 1,000 random values: the same columns as above"""
    X, y = np.random.default_rng(0).normal(size=(100, 1_000)), np.arange(100) % 2
    report("forward", WrapperSelector(MODELS["ridge"]), X, y)


if __name__ == "__main__":
    main(__doc__, searches, madelon, noise)
