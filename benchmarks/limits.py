"""What a selector costs at the edges: a tall table, many classes, a time limit and Ctrl-C."""

import _thread
import tempfile
import threading
import time
from functools import partial
from pathlib import Path

import numpy as np
from harness import main, peak_megabytes, row, timed
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import BernoulliNB, GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from skunsup.cluster import AgglomerativeClustering, SingleLinkage
from skunsup.feature_selection import BackwardSelector, ForwardSelector
from skunsup.information import mutual_information
from skunsup.manifold import TSNE


def table(n_rows, n_columns):
    """Correlated columns, and a noisy sum of the first eight."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_columns))
    X[:, 1:] += 0.5 * X[:, :-1]
    return X, X[:, :8] @ rng.normal(size=8) + rng.logistic(size=n_rows)


def memory(options):
    """1,000,000 x 50, forward to 3: case | extra memory over the table's size | seconds | score"""
    X, values = table(1_000_000, 50)
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "X.npy"), X)
        mapped = np.load(Path(folder, "X.npy"), mmap_mode="r")
        scaled = make_pipeline(StandardScaler(), LogisticRegression())
        for label, model, data, y in [
            ("ridge", Ridge(), X, values),
            ("ridge, float32", Ridge(), X.astype(np.float32), values),
            ("ridge, memmap", Ridge(), mapped, values),
            ("logistic", LogisticRegression(), X, values > 0),
            ("scaler and logistic, memmap", scaled, mapped, values > 0),
        ]:
            if options.only in label:
                selector = ForwardSelector(model, n_features_to_select=3)
                # Enough to compile what the whole table needs.
                clone(selector).set_params(n_features_to_select=1).fit(data[:200_000], y[:200_000])
                seconds, _ = timed(partial(selector.fit, data, y))
                extra = 1e6 * peak_megabytes(partial(selector.fit, data, y)) / data.nbytes
                row(label, f"{extra:.2f}", f"{seconds:.1f} s", f"{selector.best_score_:.4f}")
        del mapped, data


def handing_over(options):
    """Hard tasks: case | engine | time and memory over a refit's | refits | both scores"""
    rng = np.random.default_rng(0)
    classes = np.arange(10_000) % 300
    clusters = 3 * rng.normal(size=(300, 2))[classes] + rng.normal(size=(10_000, 2))
    one_split = [(np.arange(8_000), np.arange(8_000, 10_000))]
    of_both = partial(ForwardSelector, n_features_to_select=2, cv=one_split)
    normal = rng.normal(size=(2_000, 20))
    counts = rng.choice([-2.0, 0.0, 2.0], size=(58, 500))
    uneven = np.repeat(np.arange(9), [1, 2, 2, 7, 8, 8, 10, 10, 10])
    unpenalised = LogisticRegression(C=np.inf)
    for label, selector, X, y in [
        ("logistic, 300 classes", of_both(LogisticRegression()), clusters, classes),
        ("logistic without a penalty, 300 classes", of_both(unpenalised), clusters, classes),
        ("SVC, 300 classes", of_both(SVC()), clusters, classes),
        (
            "logistic without a penalty, separable",
            BackwardSelector(unpenalised, n_features_to_select=16, cv=2),
            normal,
            normal[:, :4].argmax(axis=1),
        ),
        ("GaussianNB, ties", ForwardSelector(GaussianNB(), n_features_to_select=2), counts, uneven),
        (
            "BernoulliNB, ties",
            ForwardSelector(BernoulliNB(), n_features_to_select=2),
            counts,
            uneven,
        ),
    ]:
        if options.only in label:
            refitted = clone(selector).set_params(engine="refit")
            fits = [partial(each.fit, X, y) for each in (selector, refitted)]
            fits[0]()
            own_seconds, their_seconds = (timed(fit)[0] for fit in fits)
            own_peak, their_peak = map(peak_megabytes, fits)
            row(
                label,
                selector.engine_,
                f"{own_seconds / their_seconds:.2g} of the time",
                f"{own_peak:.0f} MB against {their_peak:.0f}",
                f"{selector.n_refits_} against {refitted.n_refits_}",
                f"{selector.best_score_:.4f} against {refitted.best_score_:.4f}",
            )


def time_limit(options):
    """max_time=2: case | seconds | subsets scored | columns kept"""
    X, values = table(30_000, 30)
    separable = X[:, :3].argmax(axis=1)
    for label, selector, y in [
        ("neighbours, forward", ForwardSelector(KNeighborsClassifier()), values > 0),
        ("neighbours, backward", BackwardSelector(KNeighborsClassifier()), values > 0),
        ("declined subsets", BackwardSelector(LogisticRegression(C=np.inf)), separable),
    ]:
        if options.only in label:
            clone(selector).fit(X[:300, :5], y[:300])
            seconds, _ = timed(partial(selector.set_params(max_time=2).fit, X, y))
            row(label, f"{seconds:.2f} s", selector.n_evaluations_, selector.support_.sum())


def ctrl_c(options):
    """100,000 x 30, interrupted after 1, 2 and 4 s: case | the longest wait"""
    X, values = table(100_000, 30)

    def selecting(model):
        return lambda X, values: ForwardSelector(model).fit(X, values > 0)

    for label, work in [
        ("Ward", AgglomerativeClustering().fit),
        ("single linkage", SingleLinkage().fit),
        ("t-SNE", TSNE().fit),
        ("mutual_information", mutual_information),
        ("selection with neighbours", selecting(KNeighborsClassifier())),
        ("selection with SVC", selecting(SVC())),
    ]:
        if options.only in label:
            work(X[:300, :12], values[:300])
            waits = [wait_after_ctrl_c(partial(work, X, values), delay) for delay in (1, 2, 4)]
            row(label, f"{max(waits):.2f} s")


def wait_after_ctrl_c(work, delay):
    """NaN if the work has ended before."""
    timer = threading.Timer(delay, _thread.interrupt_main)
    started = time.perf_counter()
    timer.start()
    try:
        work()
    except KeyboardInterrupt:
        return time.perf_counter() - started - delay
    timer.cancel()
    return np.nan


if __name__ == "__main__":
    main(__doc__, memory, handing_over, time_limit, ctrl_c)
