"""AutoSelector beside all the columns and the simple methods, on rows that none of them saw."""

import json
import logging
import os
from functools import partial
from pathlib import Path

import auto_cases as cases
import numpy as np
import pandas as pd
from harness import main, row, timed
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from skunsup.feature_selection import AutoSelector, ForwardSelector

# Results are kept in this folder, so that a run can be resumed. Delete a file to repeat its part.
STORE = Path(os.environ.get("SKUNSUP_RESULTS", "build/selection_auto"))
# The size rules of a plain forward search are compared too, on the models for which that is quick.
WRAPPED_MODELS = ["ridge", "neighbours", "naive Bayes"]
# That of AutoSelector's own forward search.
FORWARD_LENGTH = 12
N_NOISE_TABLES = 30
# RFECV's default step makes a fit for each column and fold.
MAX_COLUMNS_FOR_STEP_1 = 350


def table_names(options):
    names = cases.SETTLED_ON + cases.KEPT_APART if options.data else cases.BUNDLED
    return [name for name in names if options.only in name]


def stored(kind, name, measurements):
    """The records of one table. The generator `measurements` runs if the store lacks them."""
    path = STORE / f"{kind}-{name}.json"
    if not path.exists():
        records = [{"table": name} | record for record in measurements]
        STORE.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(records))
    return json.loads(path.read_text())


def simple_records(name, options):
    X, y = cases.table(name, options)
    for train, test in cases.outer_splits(name, y):
        encoder = make_pipeline(*cases.encoder(X))
        known = encoder.fit_transform(cases.rows_of(X, train))
        unseen = encoder.transform(cases.rows_of(X, test))
        l1_model, l1_columns = cases.l1_model(name, known, y[train])
        for model_name, model in cases.models(name).items():
            supports = {
                "all columns": np.ones(known.shape[1], dtype=bool),
                "SelectKBest": cases.k_best(model, known, y[train]),
                "RFECV": cases.rfecv(model, known, y[train]),
                "L1 columns": l1_columns if l1_columns.any() else ~l1_columns,
            }
            for method, support in supports.items():
                fitted = clone(model).fit(known[:, support], y[train])
                score = fitted.score(unseen[:, support], y[test])
                yield {
                    "model": model_name,
                    "method": method,
                    "score": score,
                    "kept": support.mean(),
                }
            score = l1_model.score(unseen, y[test])
            kept = l1_columns.mean()
            yield {"model": model_name, "method": "L1 model", "score": score, "kept": kept}


def own_records(name, options):
    X, y = cases.table(name, options)
    for seed, (train, test) in enumerate(cases.outer_splits(name, y)):
        for model_name, model in cases.models(name).items():
            pipeline = make_pipeline(*cases.encoder(X), model)
            selectors = {"AutoSelector": AutoSelector(pipeline, random_state=seed)}
            if model_name in WRAPPED_MODELS:
                for rule in ["auto", "nested"]:
                    selector = ForwardSelector(pipeline, n_features_to_select=rule, refit=True)
                    selectors[f"forward, {rule}"] = selector
            for method, selector in selectors.items():
                selector.fit(cases.rows_of(X, train), y[train])
                yield {
                    "model": model_name,
                    "method": method,
                    "score": selector.score(cases.rows_of(X, test), y[test]),
                    "kept": selector.support_.mean(),
                    "foretold": getattr(selector, "held_out_score_", selector.best_score_),
                }


def print_means(label, records):
    """A pair of table and model counts once, however many outer splits it has."""
    pairs = records.groupby(["method", "table", "model"]).mean()
    baseline = pairs.loc["all columns", "score"]
    row(f"\n{label}, {len(baseline)} pairs", "score", "kept", "worst pair", "foretold less scored")
    for method in pairs.index.unique("method"):
        own = pairs.loc[method]
        gains = (own["score"] - baseline).dropna()
        worst = f"{gains.min():+.3f} {gains.idxmin()}, {(gains < -0.03).sum()} under -0.03"
        bias = (own["foretold"] - own["score"]).mean()
        row(
            method, f"{own['score'].mean():.3f}", f"{own['kept'].mean():.0%}", worst, f"{bias:+.3f}"
        )


def quality(options):
    """Accuracy or R² on outer folds"""
    records = []
    for name in table_names(options):
        records += stored("simple", name, simple_records(name, options))
        records += stored("own", name, own_records(name, options))
    records = pd.DataFrame(records)
    is_apart = records["table"].isin(cases.KEPT_APART)
    for label, part in [("Settled on", records[~is_apart]), ("Kept apart", records[is_apart])]:
        if len(part):
            print_means(label, part[~part["method"].str.startswith("forward")])
    print_means("Three models", records[records["model"].isin(WRAPPED_MODELS)])
    by_table = records.pivot_table("score", "table", "method", sort=False)
    print(by_table.loc[:, ~by_table.columns.str.startswith("forward")].round(3).to_string())


def noise(options):
    """Random labels on 100 x 500 random values: held_out_score_ | best candidate | kept all"""
    for name, model in cases.CLASSIFIERS.items():
        results = []
        for seed in range(N_NOISE_TABLES):
            X = np.random.default_rng(seed).normal(size=(100, 500))
            selector = AutoSelector(model, refit=False, random_state=seed)
            selector.fit(X, np.arange(100) % 2)
            best = selector.cv_results_["mean_test_score"].max()
            results.append([selector.held_out_score_, best, selector.method_ == "all"])
        held_out, best, kept_all = np.mean(results, axis=0)
        row(name, f"{held_out:.3f}", f"{best:.3f}", f"{kept_all:.0%}")


def cost(options):
    """On one training set: seconds | in plain forward searches | RFECV's time over ours"""
    records = []
    for name in table_names(options):
        records += stored("cost", name, cost_records(name, options))
    costs = pd.DataFrame(records).set_index(["model", "table"])
    ratios = pd.DataFrame({"seconds": costs["own"], "searches": costs["own"] / costs["forward"]})
    for peer in ["RFECV", "RFECV, step=1"]:
        ratios[peer] = costs[peer] / costs["own"]
    print(ratios.round(2).to_string())
    print(ratios.groupby("model").agg(["min", "median", "max"]).round(2).to_string())
    row("\nAll together", *(f"{name} {costs[name].sum():.0f} s" for name in ["own", "RFECV"]))


def cost_records(name, options):
    """The plain search has our own trees, and RFECV an encoded table and its best n_jobs."""
    X, y = cases.table(name, options)
    train, _ = cases.outer_splits(name, y)[0]
    X, y = cases.rows_of(X, train), y[train]
    encoded = make_pipeline(*cases.encoder(X)).fit_transform(X)
    for model_name, model in cases.models(name).items():
        pipeline = make_pipeline(*cases.encoder(X), model)
        own = seconds(AutoSelector(pipeline, refit=False, random_state=0).fit, X, y)
        length = min(FORWARD_LENGTH, X.shape[1] - 1)
        forward = ForwardSelector(pipeline, n_features_to_select=length, engine="fast")
        # Around a forest it could take an hour. Once it is the slower, the question is answered.
        forward.set_params(max_time=own if model_name == "forest" else None)
        record = {"model": model_name, "own": own, "forward": seconds(forward.fit, X, y)}
        record["RFECV"] = min(seconds(cases.rfecv, model, encoded, y, n) for n in [1, 2])
        is_affordable = model_name != "forest" and encoded.shape[1] <= MAX_COLUMNS_FOR_STEP_1
        step_1 = seconds(cases.rfecv, model, encoded, y, 2, 1) if is_affordable else np.nan
        yield record | {"RFECV, step=1": step_1}


def seconds(function, *arguments):
    """A first call may pay for loading loops or starting workers, so a short one is repeated."""
    first = timed(partial(function, *arguments), seconds=0.5)[0]
    return first if first > 5 else min(first, timed(partial(function, *arguments), seconds=0.5)[0])


if __name__ == "__main__":
    logging.getLogger("skunsup").setLevel(logging.ERROR)
    main(__doc__, quality, noise, cost)
