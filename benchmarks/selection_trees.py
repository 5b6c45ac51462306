"""Selection around trees, forests and boosters, beside the usual selectors."""

import threading
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np
import pandas as pd
import psutil
from harness import main, row, timed
from sklearn.base import clone, is_classifier
from sklearn.feature_selection import RFE, RFECV
from sklearn.model_selection import cross_val_score
from tree_cases import CORES, model_for, sequential_support, split, table

from skunsup.feature_selection import (
    BackwardSelector,
    ForwardSelector,
    GeneticSelector,
    MIMICSelector,
)

SIZE = 6
SPLITS = range(3)
# A single tree's held-out score is noisy, and its peer is quick. On madelon the peers are slowest.
SPLITS_OF_TREE = range(6)
SPLITS_OF_MADELON = range(2)
# A peer that would take longer is timed on so many subsets of each size.
MAX_PEER_SECONDS = 600
N_SAMPLED = 5
SEQUENTIAL = {
    "tree": ["breast_cancer", "generated", "spambase", "ames"],
    "forest": ["breast_cancer", "spambase"],
    "LightGBM": ["spambase", "ames", "madelon"],
    "HistGradientBoosting": ["spambase", "ames", "madelon"],
}
SHORTLISTS = {
    "tree": [None],
    "forest": [None, 4, "auto"],
    "LightGBM": [4, "auto"],
    "HistGradientBoosting": [4],
}
ELIMINATION = {"LightGBM": ["spambase", "ames", "madelon"], "forest": ["spambase"]}
STOCHASTIC = {
    "forest": ["breast_cancer", "sonar", "spambase", "ames", "madelon"],
    "LightGBM": ["spambase"],
}


def cases(tables, options):
    for kind, names in tables.items():
        for name in names:
            if options.only in f"{kind} {name}" and (data := table(name, options)) is not None:
                yield kind, name, model_for(kind, name), data


def seeds_for(kind, name):
    if kind == "tree":
        return SPLITS_OF_TREE
    return SPLITS_OF_MADELON if name == "madelon" else SPLITS


def engine_for(kind):
    return {"engine": "fast"} if kind in ("tree", "forest") else {"n_jobs": CORES}


def held_out(model, train, test, support):
    fitted = clone(model).fit(train[0][:, support], train[1])
    return fitted.score(test[0][:, support], test[1])


def sampled_seconds(model, X, y, support, n_jobs, n_sampled):
    """What forward search takes, from some of its subsets of each size on the way to `support`."""
    rng = np.random.default_rng(0)
    members = np.flatnonzero(support)
    cross_val_score(model, X[:, members], y, n_jobs=n_jobs)
    total = 0.0
    for size in range(SIZE):
        start = time.perf_counter()
        for column in rng.choice(np.flatnonzero(~support), n_sampled):
            cross_val_score(model, X[:, [*members[:size], column]], y, n_jobs=n_jobs)
        total += (time.perf_counter() - start) / n_sampled * (X.shape[1] - size)
    return total


def sequential_peer(name, model, splits, support):
    """Its seconds on the first split, how they were taken, and its subset of each split."""
    X, y = splits[0][0]
    forecasts = {n_jobs: sampled_seconds(model, X, y, support, n_jobs, 1) for n_jobs in (1, CORES)}
    n_jobs = min(forecasts, key=forecasts.get)
    how = f"n_jobs={n_jobs}"
    if forecasts[n_jobs] < MAX_PEER_SECONDS:
        seconds, first = timed(lambda: sequential_support(model, X, y, SIZE, n_jobs), 0.01)
    else:
        seconds = sampled_seconds(model, X, y, support, n_jobs, N_SAMPLED)
        how += ", timed on a sample, with the subsets that it finds around LightGBM"
        model = model_for("LightGBM", name)
        first = sequential_support(model, X, y, SIZE, n_jobs)
    later = [sequential_support(model, *train, SIZE, n_jobs) for train, _ in splits[1:]]
    return seconds, how, [first, *later]


def sequential(options):
    """Forward to 6: ratio | ours | SequentialFeatureSelector | subsets | held-out scores"""
    for kind, name, model, data in cases(SEQUENTIAL, options):
        splits = [split(model, *data, seed) for seed in seeds_for(kind, name)]
        ours = {}
        for shortlist in SHORTLISTS[kind]:
            selector = ForwardSelector(model, shortlist=shortlist, **engine_for(kind))
            selector.set_params(n_features_to_select=SIZE)
            later = [selector.fit(*train).support_ for train, _ in splits[1:]]
            seconds, _ = timed(lambda: selector.fit(*splits[0][0]))
            ours[shortlist] = seconds, selector.n_evaluations_, [selector.support_, *later]

        def score(supports):
            pairs = zip(splits, supports, strict=True)
            return np.mean([held_out(model, *parts, support) for parts, support in pairs])

        peer = sequential_peer(name, model, splits, selector.support_)
        peer_seconds, how, theirs = peer
        for shortlist, (seconds, n_subsets, supports) in ours.items():
            row(
                f"{kind} {name} shortlist={shortlist}",
                f"{peer_seconds / seconds:.0f}x",
                f"{seconds:.2f} s",
                f"{peer_seconds:.1f} s at {how}",
                n_subsets,
                f"{score(supports):.4f} against {score(theirs):.4f}",
            )


def seconds_of(fit, X, y):
    """A small fit comes first, since joblib starts its workers anew when their settings change."""
    fit(X[:100, : 2 * SIZE], y[:100])
    return timed(lambda: fit(X, y), 0.01)[0]


def by_rfecv(model, X, y):
    """Its seconds, its step, its subset, and the subset of `SIZE` that lies further on its way."""
    step = X.shape[1] // 10
    peer = RFECV(model, step=step, n_jobs=CORES)
    seconds = seconds_of(peer.fit, X, y)
    small = RFE(model, n_features_to_select=SIZE, step=step).fit(X, y)
    return seconds, step, peer.support_, small.support_


def by_shap(model, X, y):
    from probatus.feature_elimination import ShapRFECV

    step = 0.2
    metric = "accuracy" if is_classifier(model) else "r2"
    options = {"min_features_to_select": SIZE, "cv": 5, "scoring": metric, "n_jobs": CORES}
    peers = []

    def fit(X, y):
        peers.append(ShapRFECV(model, step=step, **options))
        # These are the quickest exact SHAP values. The check fails by rounding on some tables.
        shap = {"feature_perturbation": "tree_path_dependent", "check_additivity": False}
        peers[-1].fit(pd.DataFrame(X).add_prefix("x"), pd.Series(y), **shap)

    seconds = seconds_of(fit, X, y)
    names = [f"x{column}" for column in range(X.shape[1])]
    supports = [np.isin(names, peers[-1].get_reduced_features_set(k)) for k in ("best", SIZE)]
    return seconds, step, *supports


def elimination(options):
    """Beside elimination, at its own size and at 6: ratio | ours | peer | size | held-out scores"""
    for kind, name, model, data in cases(ELIMINATION, options):
        peers = {"RFECV": by_rfecv} | ({"ShapRFECV": by_shap} if kind == "LightGBM" else {})
        results = {}
        for seed in seeds_for(kind, name):
            train, test = split(model, *data, seed)
            score = partial(held_out, model, train, test)
            forward = ForwardSelector(model, n_features_to_select=SIZE, shortlist=4)
            forward.set_params(**engine_for(kind))
            forward_seconds = seconds_of(forward.fit, *train)
            for peer_name, peer in peers.items():
                peer_seconds, step, support, small = peer(model, *train)
                size = int(support.sum())
                # Ours goes on past the peer's size as far as the peer does, to do the same work.
                sizes = min(SIZE if peer is by_shap else 1, size), size
                backward = BackwardSelector(model, n_features_to_select=sizes, shortlist=1)
                backward.set_params(step=step, **engine_for(kind))
                clone(forward).fit(train[0][:100, :SIZE], train[1][:100])
                seconds, _ = timed(lambda: backward.fit(*train), 0.01)
                scores = score(backward.with_size(size).support_), score(support)
                results.setdefault(f"backward, {peer_name}", []).append(
                    [seconds, peer_seconds, size, *scores]
                )
                results.setdefault(f"forward, {peer_name}", []).append(
                    [forward_seconds, peer_seconds, SIZE, score(forward.support_), score(small)]
                )
        for label, figures in results.items():
            seconds, peer_seconds, size, *scores = np.mean(figures, axis=0)
            times = f"{peer_seconds / seconds:.1f}x", f"{seconds:.1f} s", f"{peer_seconds:.1f} s"
            quality = "{:.4f} against {:.4f}".format(*scores)
            row(f"{kind} {name} {label}", *times, f"{size:.0f}", quality)


def stochastic(options):
    """8 columns, with a shortlist and 199 subsets against 600: search's | held-out | refits"""
    for kind, name, model, data in cases(STOCHASTIC, options):
        model.set_params(n_estimators=10)
        for preset in (GeneticSelector, MIMICSelector):
            means = []
            for budget, shortlist in (199, "auto"), (600, None):
                selector = preset(model, n_features_to_select=8, shortlist=shortlist)
                selector.set_params(max_evaluations=budget, **engine_for(kind))
                figures = []
                for seed in SPLITS:
                    train, test = split(model, *data, seed)
                    selector.set_params(random_state=seed).fit(*train)
                    score = held_out(model, train, test, selector.support_)
                    figures.append([selector.best_score_, score, selector.n_refits_])
                means.append(np.mean(figures, axis=0))
            pairs = zip(*means, strict=True)
            cells = [f"{guided:.4g} against {plain:.4g}" for guided, plain in pairs]
            row(f"{kind} {name} {preset.__name__}", *cells)


def on_large_table(kind):
    """In a new process, whose resident memory also counts what compiled code allocates."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((100_000, 200))
    signal = X[:, 10] + X[:, 50] ** 2 - 1 + X[:, 10] * X[:, 90] + np.sin(2 * X[:, 130])
    y = signal + X[:, 170] / 2 + X[:, 199] / 2 + rng.standard_normal(len(X)) / 2 > 0
    model = model_for(kind, "generated").set_params(n_jobs=CORES)
    selector = ForwardSelector(model, n_features_to_select=SIZE, shortlist=4)
    selector.set_params(engine="fast" if kind == "forest" else "auto").fit(X[:200, :20], y[:200])
    process = psutil.Process()
    sizes = [process.memory_info().rss]
    is_done = threading.Event()

    def watch():
        while not is_done.wait(0.01):
            sizes.append(process.memory_info().rss)

    threading.Thread(target=watch).start()
    seconds, _ = timed(lambda: selector.fit(X, y), 0.01)
    is_done.set()
    n_found = selector.support_[[10, 50, 90, 130, 170, 199]].sum()
    return seconds, max(sizes) - sizes[0], X.nbytes, n_found


def scale(options):
    """100,000 x 200, forward to 6 with a shortlist of 4: time | peak memory | true columns found"""
    for kind in ("LightGBM", "forest"):
        if options.only in kind:
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                seconds, peak, n_bytes, n_found = pool.submit(on_large_table, kind).result()
            memory = f"{peak / 1e6:.0f} MB, {peak / n_bytes:.1f} times the table"
            row(kind, f"{seconds:.0f} s", memory, f"{n_found} of {SIZE}")


if __name__ == "__main__":
    main(__doc__, sequential, elimination, stochastic, scale)
