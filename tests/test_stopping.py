"""Every estimator and function works in small pieces, and stops after any. Nothing is timed."""

import copy
import inspect
import itertools
import sys
import threading
import warnings
from contextlib import suppress
from functools import partial

import numpy as np
import pytest
from packaging.version import Version
from public_estimators import ESTIMATORS, data, outcome
from public_functions import FUNCTIONS, call
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import ExtraTreesClassifier, RandomForestRegressor
from sklearn.linear_model import Lasso, LogisticRegression, PoissonRegressor, RidgeCV
from sklearn.model_selection import LeaveOneOut
from sklearn.naive_bayes import BernoulliNB, GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC, SVR
from threadpoolctl import threadpool_info, threadpool_limits

from skunsup._core.execution import polling, stopping
from skunsup._core.execution.dispatcher import KernelDispatcher
from skunsup._core.execution.jit import kernel
from skunsup._numerics.levels import Coarsening, Levels
from skunsup.cluster import AgglomerativeClustering, KMeans, SingleLinkage, _ward
from skunsup.decomposition import ICA, FactorAnalysis
from skunsup.feature_selection import WrapperSelector
from skunsup.information import ChowLiuTree, mutual_info_classif, mutual_information
from skunsup.manifold import TSNE
from skunsup.mixture import GaussianMixture

pytestmark = pytest.mark.filterwarnings("ignore")

FAMILIES = [
    LogisticRegression(),
    PoissonRegressor(),
    Lasso(0.01),
    RidgeCV(),
    LinearDiscriminantAnalysis(),
    GaussianNB(),
    BernoulliNB(),
    KNeighborsClassifier(),
    SVC(),
    SVR(),
    ExtraTreesClassifier(3),
    RandomForestRegressor(2),
]
SEARCHES = [
    WrapperSelector(model, optimizer, cv=2, max_evaluations=5, engine="fast", random_state=0)
    for model in FAMILIES
    for optimizer in ["forward", "backward"]
]
SEARCHES += [
    WrapperSelector(model, cv=LeaveOneOut(), max_evaluations=5)
    for model in [KNeighborsClassifier(), GaussianNB(), LinearDiscriminantAnalysis()]
]
# Enough to get into every stage.
SHORT = {"max_iter": 6, "n_init": 1}
# The lines that a kernel may run for each cell of the table before it asks whether to stop: those
# of a few passes. On so many rows, a loop over all pairs of rows is far past this.
MAX_LINES_PER_CELL = 60
N_ROWS = 200
# These ask once for each block of rows, and one block is a large share of so small a table.
ASK_BY_BLOCKS = {"reassign", "_repel", "_attract", "_keep_nearest", "_walk_leaves"}
# Their work is in products, sorts or a logarithmic factor, which lines do not show. They must ask.
LONG_IN_FEW_LINES = {
    "_code_columns",
    "_explained",
    "_split_nodes",
    "_sums",
    "diagonal_moments",
    "full_log_densities",
    "full_moments",
    "interval_sums",
}
# A kernel that is told to stop asks once more in each loop around it, and does not go on.
MAX_POLLS_AFTER_STOP = 10


def fitting(estimator, table=lambda X: X):
    own = estimator.get_params(deep=False)
    short = clone(estimator).set_params(**{name: SHORT[name] for name in SHORT if name in own})
    return lambda X, y: outcome(short, table(X), y)


def name_of(estimator):
    names = [type(estimator).__name__]
    if any(estimator is search for search in SEARCHES):
        is_single = isinstance(estimator.cv, LeaveOneOut)
        names += [type(estimator.estimator).__name__, "loo" if is_single else estimator.optimizer]
    return "-".join(names)


def with_gaps(X):
    return np.where(np.random.default_rng(0).random(X.shape) < 0.3, np.nan, X)


def star(X):
    """Each row is nearest to the first, so Ward's linkage must follow chains."""
    return np.diag(np.linspace(1, 2, len(X) // 4))[:, 1:] * np.sign(X[0, 0])


def ward_among_centroids(X, y):
    return _ward.ward(star(X), map)


def explain(X, y):
    levels = Levels(X, np.zeros(X.shape[1], bool), Coarsening())
    return levels.explained(X, np.arange(len(y)) // 4)


JOBS = {name_of(estimator): fitting(estimator) for estimator in ESTIMATORS + SEARCHES}
JOBS |= {name: partial(call, name) for name in FUNCTIONS}
# Settings and tables that lead to other loops than the defaults do, or to longer ones.
JOBS |= {
    "average linkage": fitting(AgglomerativeClustering(linkage="average")),
    "Ward from all distances": fitting(AgglomerativeClustering(), star),
    "Ward by chains": ward_among_centroids,
    "a spanning tree in blocks": fitting(SingleLinkage(), lambda X: np.tile(X, 2)),
    "a spanning tree by any metric": fitting(SingleLinkage(metric="cityblock")),
    "Genie by Gower": fitting(AgglomerativeClustering(linkage="genie", metric="gower"), with_gaps),
    **{
        f"{linkage} linkage along edges": fitting(
            AgglomerativeClustering(linkage=linkage, connectivity=lambda X: X @ X.T > 100)
        )
        for linkage in ["ward", "average"]
    },
    "exact t-SNE": fitting(TSNE(method="exact", metric="cityblock", random_state=0)),
    "ICA by deflation": fitting(ICA(algorithm="deflation", random_state=0)),
    "many centres": fitting(KMeans(40, refine=False, random_state=0)),
    "many full Gaussians": fitting(GaussianMixture(12, random_state=0), with_gaps),
    "many diagonal Gaussians": fitting(GaussianMixture(30, covariance_type="diag", random_state=0)),
    "factors with gaps": fitting(FactorAnalysis(2, rotation="oblimin"), with_gaps),
    "a tree of many columns": fitting(ChowLiuTree(), lambda X: X.reshape(4, -1) > 0),
    "many levels in many cells": explain,
    "many neighbours in a class": lambda X, y: mutual_info_classif(X, y, n_neighbors=60),
    "many neighbours in a plane": lambda X, y: mutual_information(*X.T[:2], n_neighbors=20),
}
each_job = pytest.mark.parametrize("job", JOBS.values(), ids=JOBS)
run_compiled = KernelDispatcher.__call__


class Enough(BaseException):
    """The count of lines has shown what it can."""


class LineCounter:
    """Interprets one call of a kernel, and finds the most lines that it runs within a piece."""

    def __init__(self, limit):
        self.longest = 0
        self.n_polls = 0
        self._limit = limit
        self._n_lines = 0
        self._n_in_piece = 0

    def run(self, function, arguments, named):
        tracer = sys.gettrace()
        limits = stopping.Limits(checks=(self._end_piece,))
        with stopping.under(limits), np.errstate(all="ignore"), suppress(Enough):
            sys.settrace(self._trace)
            try:
                function(*arguments, **named)
            finally:
                sys.settrace(tracer)
                self.longest = max(self.longest, self._n_in_piece)

    def _end_piece(self):
        self.longest = max(self.longest, self._n_in_piece)
        self.n_polls += 1
        self._n_in_piece = 0
        # A piece that is too long is followed to the limit, wherever it begins.
        if self._n_lines > self._limit:
            raise Enough

    def _trace(self, frame, event, argument):
        if event == "call" and not frame.f_globals.get("__name__", "").startswith("skunsup."):
            return None
        self._n_lines += 1
        self._n_in_piece += 1
        if self._n_in_piece > self._limit:
            raise Enough
        return self._trace


def ctrl_c_after(n_pieces, numbers):
    """Press Ctrl-C once, after so many pieces. Each piece takes the next of `numbers`."""

    def check():
        if next(numbers) == n_pieces:
            raise KeyboardInterrupt

    return stopping.under(stopping.with_check(check))


@kernel
def report(work):
    return polling.must_stop(work)


def interrupted(compiled, *arguments, **named):
    """Run machine code that meets Ctrl-C at its first poll; give the number of its polls."""
    polls = []

    def note(frame, event, argument):
        if event == "call" and frame.f_code is polling._end_piece_in_kernel.__code__:
            polls.append(frame)

    profiler = sys.getprofile()
    sys.setprofile(note)
    try:
        # The first check is the dispatcher's own, before the kernel begins.
        with ctrl_c_after(1, itertools.count()), pytest.raises(KeyboardInterrupt):
            run_compiled(compiled, *arguments, **named)
    finally:
        sys.setprofile(profiler)
    return len(polls)


def n_polls_to_stop(compiled, arguments, named):
    # The copies may need compiling, and each pass of the compiler is a piece.
    run_compiled(compiled, *copy.deepcopy(arguments), **copy.deepcopy(named))
    report(0)
    # A stop leaves this thread's count of work full, so the very next poll ends a piece.
    interrupted(report, polling._WORK_PER_PIECE)
    return interrupted(compiled, *arguments, **named)


def first_calls(work, monkeypatch):
    """Each kernel that Python calls, with a copy of the first arguments that it gets."""
    calls = {}

    def record(compiled, *arguments, **named):
        if compiled not in calls:
            calls[compiled] = copy.deepcopy((arguments, named))
        return run_compiled(compiled, *arguments, **named)

    with monkeypatch.context() as patch, threadpool_limits(1):
        patch.setattr(KernelDispatcher, "__call__", record)
        work()
    return calls


def interpret(compiled, *arguments, **named):
    return compiled.py_func(*arguments, **named)


@pytest.mark.skipif(
    Version(np.__version__) < Version("2.0"),
    reason="a uint64 plus an int is then a float, so some kernels run only when compiled",
)
@each_job
def test_no_kernel_makes_more_than_a_few_passes_without_asking(job, monkeypatch):
    X, y = data(N_ROWS)
    X = X[:, :3].copy()
    limit = MAX_LINES_PER_CELL * X.size
    for compiled, given in first_calls(lambda: job(X, y), monkeypatch).items():
        counter = LineCounter(limit)
        with monkeypatch.context() as patch:
            patch.setattr(KernelDispatcher, "__call__", interpret)
            counter.run(compiled.py_func, *copy.deepcopy(given))
        is_excused = compiled.__name__ in ASK_BY_BLOCKS and counter.n_polls > 0
        assert counter.longest <= limit or is_excused, compiled
        assert counter.n_polls > 0 or compiled.__name__ not in LONG_IN_FEW_LINES, compiled
        # The interpreter raises at a poll. Only machine code takes the early return.
        if counter.n_polls:
            assert n_polls_to_stop(compiled, *given) <= MAX_POLLS_AFTER_STOP, compiled


def process_state():
    return set(threading.enumerate()), list(warnings.filters), threadpool_info()


def n_pieces_of(work, stop_after=None):
    """Press Ctrl-C once, after so many pieces; give the number that were begun in all."""
    numbers = itertools.count()
    # This empties the thread's count of work, so that each run is cut alike.
    report(polling._WORK_PER_PIECE)
    with ctrl_c_after(stop_after, numbers):
        if stop_after is None:
            work()
        else:
            with pytest.raises(KeyboardInterrupt):
                work()
    return next(numbers)


@each_job
def test_ctrl_c_after_any_piece_ends_the_work_and_leaves_nothing(job):
    work = partial(job, *data(60))
    # This compiles, and each pass of the compiler is a piece.
    work()
    before = process_state()
    with threadpool_limits(1):
        n_pieces = n_pieces_of(work)
        assert n_pieces > 0
        for stop_after in {0, n_pieces // 3, n_pieces - 1}:
            assert n_pieces_of(work, stop_after) == stop_after + 1
    with threadpool_limits(2):
        n_pieces_of(work, n_pieces // 2)
    assert process_state() == before


def test_no_kernel_hands_python_a_named_tuple():
    modules = [module for name, module in sys.modules.items() if name.startswith("skunsup.")]
    members = [member for module in modules for member in vars(module).values()]
    kernels = [member for member in members if isinstance(member, KernelDispatcher)]
    assert len(kernels) > 200
    for compiled in kernels:
        result = inspect.signature(compiled.py_func).return_annotation
        is_inner = compiled.targetoptions["no_cpython_wrapper"]
        assert is_inner or not hasattr(result, "_fields"), compiled
