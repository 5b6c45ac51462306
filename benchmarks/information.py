"""Mutual information, mRMR and relevance, beside their peers."""

import itertools
import logging
import os

import numpy as np
from harness import load, main, race, row
from scipy import integrate, stats
from sklearn import feature_selection
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import BernoulliNB

from skunsup import information
from skunsup.feature_selection import FilterSelector, RelevanceSelector

SUPERVISED = ["information_gain", "mrmr", "jmi", "cmim", "tree"]
MADELON = [28, 48, 64, 105, 128, 153, 241, 281, 318, 336]
MADELON += [338, 378, 433, 442, 451, 453, 455, 472, 475, 493]


def shifted_normal_information(shift):
    def density(x):
        return (stats.norm.pdf(x) + stats.norm.pdf(x, shift)) / 2

    entropy = integrate.quad(lambda x: -density(x) * np.log(density(x)), -10, 13)[0]
    return entropy - stats.norm.entropy()


def scores(options):
    """10,000 x 200: ratio | ours | peer | peak memory | root mean squared error in nats"""
    rng, effects = np.random.default_rng(0), np.linspace(0, 2, 200)
    noise, y = rng.normal(size=(10_000, 200)), rng.normal(size=10_000)
    for name, target, truth in [
        ("mutual_info_classif", y > 0, [shifted_normal_information(e) for e in effects]),
        ("mutual_info_regression", y, np.log1p(effects**2) / 2),
    ]:
        for decimals in [12, 1]:
            X = (noise + target[:, None] * effects).round(decimals)
            ours, theirs = getattr(information, name), getattr(feature_selection, name)
            race(
                f"{name}, {decimals} decimals",
                lambda: ours(X, target),
                {
                    f"n_jobs={n}": lambda n=n: theirs(X, target, n_jobs=n)
                    for n in {1, os.cpu_count()}
                },
                lambda found: f"{np.sqrt(np.mean((found - truth) ** 2)):.4f}",
            )


def mrmr(options):
    """mRMR to 50 columns: ratio | ours | peer | peak memory | naive Bayes on those columns"""
    import pandas as pd
    from fast_select import mRMR
    from mrmr import mrmr_classif

    for name in ["pcmac", "leukemia"] if options.data else ["digits"]:
        X, y = load(name, options)
        X, y = (X - X.min()).astype(int), np.unique(y, return_inverse=True)[1]
        frame, series = pd.DataFrame(X), pd.Series(y)
        mRMR(2, backend="cpu").fit(X[:, :20], y)
        model = BernoulliNB(binarize=np.median(X))
        race(
            name,
            lambda: FilterSelector("mrmr", n_features_to_select=50).fit(X, y).order_,
            {
                "fast-select": lambda: mRMR(50, backend="cpu").fit(X, y).top_features_,
                "mrmr-selection": lambda: mrmr_classif(frame, series, 50, show_progress=False),
            },
            lambda columns: f"{cross_val_score(model, X[:, columns], y).mean():.3f}",
        )


def noise(options):
    """Share of 360 tables of 50 noise columns in which "auto" finds evidence, by criterion"""
    logging.getLogger("skunsup").setLevel(logging.ERROR)
    row("rows, weights", *SUPERVISED)
    for n_rows, weighting in itertools.product([40, 200, 1_000], ["none", "lognormal"]):
        found = []
        shapes = itertools.product([2, 20, None], [2, 12, None], range(40))
        for seed, (n_labels, n_classes, _) in enumerate(shapes):
            rng = np.random.default_rng(seed)
            X, y = rng.random((n_rows, 50)), rng.random(n_rows)
            X = X if n_labels is None else np.floor(X * n_labels)
            y = y if n_classes is None else np.floor(y * n_classes)
            weights = None if weighting == "none" else rng.lognormal(size=n_rows)
            filters = (FilterSelector(c, discrete_features=bool(n_labels)) for c in SUPERVISED)
            found.append([each.fit(X, y, weights).has_evidence_.any() for each in filters])
        row(f"{n_rows}, {weighting}", *(f"{share:.1%}" for share in np.mean(found, axis=0)))


def relevance(options):
    """20 relevant columns of 500: ratio | ours | peer | peak memory | relevant and others kept"""
    from boruta import BorutaPy

    generated = make_classification(2_600, 500, n_informative=5, n_redundant=15, shuffle=False)
    (X, y), truth = (load("madelon", options), MADELON) if options.data else (generated, range(20))
    forest = RandomForestClassifier(max_depth=5, n_jobs=-1)
    race(
        "madelon" if options.data else "generated",
        lambda: RelevanceSelector(random_state=0).fit(X, y).support_,
        {
            "Boruta": lambda: (
                BorutaPy(forest, "auto", early_stopping=True, random_state=0).fit(X, y).support_
            )
        },
        lambda kept: f"{kept[truth].sum()} and {kept.sum() - kept[truth].sum()}",
    )


if __name__ == "__main__":
    main(__doc__, scores, mrmr, noise, relevance)
