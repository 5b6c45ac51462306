"""How the time and memory of every estimator grow with the rows and with the columns.

Each fit runs in a forked process of its own, so its peak is the system's count of resident memory.
"""

import inspect
import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import numpy as np
import psutil
from harness import main, row
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.linear_model import Ridge

import skunsup
from skunsup import (
    cluster,
    decomposition,
    feature_selection as selection,
    information,
    manifold,
    mixture,
    neural_network,
)
from skunsup.model_selection import OptimizerSearchCV

STEP = 10
# What ten times as many rows or columns multiply a cost by. The logarithm is that of 10,000.
FACTORS = {"1": 1, "n": 10, "n log n": 12.5, "n²": 100, "n³": 1000}
# A table that has outgrown a cache costs up to this much more for each cell.
SLACK = 2
# Smaller readings are mostly noise, so growth is measured from these.
LEAST_SECONDS = 0.01
LEAST_MEGABYTES = 4
# A fit is repeated for the least time, until the runs have taken so long.
SECONDS_OF_REPEATS = 0.3
# A refusal is immediate if it takes no more than reading the table does.
SECONDS_TO_REFUSE = 1
N_GROUPS = 5
N_INFORMATIVE = 5


class Needs(NamedTuple):
    """How the method's cost grows with the rows and with the columns, each called n."""

    rows: str
    columns: str


class Case(NamedTuple):
    estimator: BaseEstimator
    shape: tuple[int, int]
    time: Needs
    memory: Needs = Needs("n", "n")
    # What the estimator takes: "numbers", "classes" as its target, or "symbols" as its columns.
    kind: str = "numbers"
    variant: str = ""

    @property
    def label(self):
        return f"{type(self.estimator).__name__} {self.variant}".strip()


LINEAR = Needs("n", "n")
SORTING = Needs("n log n", "n")
ALL_PAIRS_OF_ROWS = Needs("n²", "n")
ALL_PAIRS_OF_COLUMNS = Needs("n", "n²")
# A matrix of all the pairs of columns is decomposed, or inverted.
DECOMPOSING = Needs("n", "n³")

# Where the number of steps would follow the data, it is fixed, so that sizes can be compared.
EM = {"n_components": N_GROUPS, "max_iter": 10, "tol": 0, "random_state": 0}
EPOCHS = {"max_iter": 5, "random_state": 0}
SEARCH = {"max_evaluations": 300, "random_state": 0}
FIVE = {"n_features_to_select": N_INFORMATIVE}


def ring_lattice(X):
    """Join each row to three later ones, round a ring."""
    rows = np.arange(len(X)).repeat(3)
    others = (rows + np.tile([1, 7, 100], len(X))) % len(X)
    return sparse.coo_array((np.ones(len(rows)), (rows, others)))


CASES = [
    Case(cluster.AgglomerativeClustering(), (2_000, 10), ALL_PAIRS_OF_ROWS),
    Case(
        cluster.AgglomerativeClustering(linkage="average"),
        (2_000, 10),
        ALL_PAIRS_OF_ROWS,
        ALL_PAIRS_OF_ROWS,
        variant="average",
    ),
    Case(
        cluster.AgglomerativeClustering(linkage="genie"),
        (2_000, 20),
        ALL_PAIRS_OF_ROWS,
        variant="genie",
    ),
    *(
        Case(
            cluster.AgglomerativeClustering(linkage=linkage, connectivity=ring_lattice),
            (10_000, 10),
            Needs(rows, "n"),
            variant=f"{linkage} connected",
        )
        # Ward's distances to all of a cluster's neighbours change with each of its merges.
        for linkage, rows in [("ward", "n²"), ("average", "n log n")]
    ),
    Case(
        cluster.ClusterCountSearch(param_range=[2, 5, 6], n_resamples=2, random_state=0),
        (5_000, 10),
        Needs("n log n", "n²"),
    ),
    Case(cluster.HDBSCAN(), (2_000, 20), ALL_PAIRS_OF_ROWS),
    Case(cluster.HDBSCAN(metric="gower"), (2_000, 10), ALL_PAIRS_OF_ROWS, variant="gower"),
    Case(cluster.KMeans(N_GROUPS, random_state=0), (20_000, 20), SORTING),
    Case(cluster.SingleLinkage(), (2_000, 10), ALL_PAIRS_OF_ROWS),
    Case(cluster.SpectralClustering(N_GROUPS, random_state=0), (2_000, 20), ALL_PAIRS_OF_ROWS),
    Case(decomposition.FactorAnalysis(3), (20_000, 30), DECOMPOSING, ALL_PAIRS_OF_COLUMNS),
    Case(
        decomposition.FastICA(5, fun="exp", max_iter=10, tol=0, random_state=0),
        (20_000, 30),
        DECOMPOSING,
        ALL_PAIRS_OF_COLUMNS,
    ),
    Case(
        decomposition.ICA(5, max_iter=10, random_state=0),
        (20_000, 30),
        DECOMPOSING,
        ALL_PAIRS_OF_COLUMNS,
    ),
    Case(
        decomposition.KernelPCA(5, kernel="rbf", n_landmarks=256, random_state=0),
        (10_000, 20),
        LINEAR,
    ),
    Case(
        decomposition.LinearDiscriminantAnalysis(),
        (20_000, 50),
        DECOMPOSING,
        ALL_PAIRS_OF_COLUMNS,
        "classes",
    ),
    Case(decomposition.PCA(5), (20_000, 50), DECOMPOSING, ALL_PAIRS_OF_COLUMNS),
    Case(decomposition.PLS(5), (20_000, 50), LINEAR),
    Case(decomposition.PLSRegression(5), (20_000, 50), LINEAR),
    Case(decomposition.RandomProjection(50, random_state=0), (50_000, 100), LINEAR),
    Case(
        selection.AutoSelector(Ridge(), random_state=0),
        (2_000, 20),
        DECOMPOSING,
        ALL_PAIRS_OF_COLUMNS,
    ),
    Case(
        selection.BackwardSelector(Ridge(), **FIVE), (5_000, 20), DECOMPOSING, ALL_PAIRS_OF_COLUMNS
    ),
    Case(selection.FilterSelector(**FIVE), (10_000, 30), SORTING),
    *(
        Case(selection.FilterSelector(name, **FIVE), (10_000, 30), SORTING, variant=name)
        for name in ["independence", "jmi", "tree"]
    ),
    Case(
        selection.ForwardSelector(Ridge(), **FIVE),
        (10_000, 30),
        ALL_PAIRS_OF_COLUMNS,
        ALL_PAIRS_OF_COLUMNS,
    ),
    Case(
        selection.GeneticSelector(Ridge(), **SEARCH), (5_000, 20), DECOMPOSING, ALL_PAIRS_OF_COLUMNS
    ),
    Case(
        selection.MIMICSelector(Ridge(), **SEARCH), (5_000, 20), DECOMPOSING, ALL_PAIRS_OF_COLUMNS
    ),
    Case(selection.RelevanceSelector(random_state=0), (1_000, 20), SORTING),
    Case(
        selection.SequentialFeatureSelector(Ridge(), **FIVE),
        (10_000, 30),
        ALL_PAIRS_OF_COLUMNS,
        ALL_PAIRS_OF_COLUMNS,
    ),
    Case(
        selection.StabilitySelector(
            selection.ForwardSelector(Ridge(), **FIVE), n_resamples=10, random_state=0
        ),
        (5_000, 20),
        ALL_PAIRS_OF_COLUMNS,
        ALL_PAIRS_OF_COLUMNS,
    ),
    Case(
        selection.WrapperSelector(Ridge(), "annealing", **SEARCH),
        (5_000, 20),
        DECOMPOSING,
        ALL_PAIRS_OF_COLUMNS,
    ),
    Case(
        information.ChowLiuTree(),
        (10_000, 30),
        Needs("n log n", "n²"),
        ALL_PAIRS_OF_COLUMNS,
        "symbols",
    ),
    Case(information.HuffmanEncoder(), (10_000, 30), SORTING, kind="symbols"),
    Case(manifold.TSNE(max_iter=100, random_state=0), (2_000, 20), ALL_PAIRS_OF_ROWS),
    Case(mixture.GaussianMixture(**EM), (10_000, 10), Needs("n log n", "n³"), ALL_PAIRS_OF_COLUMNS),
    Case(mixture.MixtureModel(**EM), (10_000, 10), SORTING),
    Case(
        OptimizerSearchCV(
            Ridge(), {"alpha": np.geomspace(1e-3, 1e3, 100)}, max_evaluations=5, random_state=0
        ),
        (5_000, 20),
        DECOMPOSING,
        ALL_PAIRS_OF_COLUMNS,
    ),
    Case(neural_network.Autoencoder(**EPOCHS), (5_000, 30), LINEAR),
    Case(neural_network.DenoisingAutoencoder(**EPOCHS), (5_000, 30), LINEAR),
]


def unlisted_estimators():
    packages = (getattr(skunsup, name) for name in skunsup.__all__)
    members = (getattr(p, name) for p in packages for name in getattr(p, "__all__", []))
    classes = {m for m in members if inspect.isclass(m) and issubclass(m, BaseEstimator)}
    unlisted = classes - {type(case.estimator) for case in CASES}
    return sorted(cls.__name__ for cls in unlisted if hasattr(cls, "fit"))


def table(shape, kind):
    """Groups of rows, and a target that the first columns decide. No temporary is as large as X."""
    rng = np.random.default_rng(0)
    groups = rng.integers(N_GROUPS, size=shape[0])
    X = rng.normal(size=shape)
    for column in range(N_INFORMATIVE):
        X[:, column] += 4 * (groups == column)
    if kind == "symbols":
        X.clip(-1, 2, out=X).round(out=X)
    y = X[:, :N_INFORMATIVE] @ np.arange(1, N_INFORMATIVE + 1) + rng.normal(size=len(X))
    return X, groups if kind == "classes" else y


def warm_up(case):
    clone(case.estimator).fit(*table((300, case.shape[1]), case.kind))


def cost(case, shape):
    """The processor's seconds for a fit, and the megabytes that it needs beside the table."""
    # A forked process maps the libraries' code anew as it runs it.
    warm_up(case)
    X, y = table(shape, case.kind)
    before = psutil.Process().memory_info().rss
    times = []
    while sum(times) < SECONDS_OF_REPEATS:
        start = time.process_time()
        clone(case.estimator).fit(X, y)
        times.append(time.process_time() - start)
        if len(times) == 1:
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak_bytes = peak if sys.platform == "darwin" else peak * 1024
    return min(times), max(peak_bytes - before, 0) / 1e6


def in_own_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return pool.submit(function, *arguments).result()


def compared(usual, larger, least, need):
    factor = max(larger, least) / max(usual, least)
    verdict = " FASTER" if factor > SLACK * FACTORS[need] else ""
    return f"{factor:.1f}x for {need}{verdict}"


def growth(options):
    """Estimator | usual shape, time and memory | rows: time, memory | columns: time, memory"""
    if unlisted := unlisted_estimators():
        raise SystemExit(f"These estimators have no case: {unlisted}.")
    for case in CASES:
        if options.only not in case.label:
            continue
        # A run that compiled a kernel would count the compiler, so the first is thrown away.
        warm_up(case)
        in_own_process(cost, case, case.shape)
        n_rows, width = case.shape
        seconds, megabytes = in_own_process(cost, case, case.shape)
        cells = [f"{n_rows:,} x {width}, {seconds:.3g} s, {megabytes:.0f} MB"]
        shapes = (STEP * n_rows, width), (n_rows, STEP * width)
        for shape, time_need, memory_need in zip(shapes, case.time, case.memory, strict=True):
            more_seconds, more_megabytes = in_own_process(cost, case, shape)
            cells.append(compared(seconds, more_seconds, LEAST_SECONDS, time_need))
            memory = compared(megabytes, more_megabytes, LEAST_MEGABYTES, memory_need)
            cells.append(f"{memory} ({more_megabytes:.0f} MB)")
        row(case.label, *cells)


def limits(options):
    """What is past a limit | seconds until it is refused | the message"""
    rng = np.random.default_rng(0)
    tall = rng.normal(size=(1_000_000, 2))
    wide = rng.normal(size=(10, 200_000))
    huge = sparse.identity(300_000, format="csr")
    refused = {
        "average linkage": (cluster.AgglomerativeClustering(linkage="average"), tall),
        "an exact kernel": (decomposition.KernelPCA(2, eigen_solver="dense"), tall),
        "full covariances": (mixture.GaussianMixture(2), wide),
        "a tree of dependencies": (information.ChowLiuTree(), wide),
        "symbols of a sparse matrix": (information.HuffmanEncoder(), huge),
        "all principal components": (decomposition.PCA(), huge),
        "all components by SVD": (decomposition.PCA(svd_solver="full"), huge),
        "discriminants": (decomposition.LinearDiscriminantAnalysis(), huge),
        "a dense projection": (decomposition.RandomProjection(100_000), huge),
        "independent columns": (selection.FilterSelector("independence"), huge),
        "relevance": (selection.RelevanceSelector(), huge),
        "an exhaustive search": (selection.WrapperSelector(Ridge(), "exhaustive"), wide[:, :100]),
    }
    for label, (estimator, X) in refused.items():
        if options.only in label:
            seconds, message = in_own_process(refusal, estimator, X)
            row(label, f"{seconds:.2f} s{' SLOW' * (seconds > SECONDS_TO_REFUSE)}", message)


def refusal(estimator, X):
    start = time.process_time()
    try:
        estimator.fit(X, np.arange(X.shape[0]) % 2)
    except (MemoryError, ValueError) as error:
        return time.process_time() - start, str(error)
    return time.process_time() - start, "NOT REFUSED"


if __name__ == "__main__":
    main(__doc__, growth, limits)
