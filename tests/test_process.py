"""A fit leaves the process as it found it, under threads, forks and joblib's back ends."""

import gc
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import numpy as np
import pytest
from public_estimators import ESTIMATORS, data, each, outcome, wraps_a_model
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import LeaveOneOut
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import ThreadpoolController, threadpool_info, threadpool_limits
from tqdm import tqdm

from skunsup._core.execution import threads
from skunsup._core.execution.warning_filters import filtered_in_this_thread
from skunsup.cluster import KMeans
from skunsup.feature_selection import (
    AutoSelector,
    BackwardSelector,
    ForwardSelector,
    GeneticSelector,
)
from skunsup.feature_selection.scoring import Family, Task

pytestmark = pytest.mark.filterwarnings("ignore:Heywood case", "ignore:.*perplexity is lowered")

X, Y = data(60)
TREE = DecisionTreeClassifier(max_depth=2, random_state=0)


@pytest.fixture(autouse=True)
def _two_blas_threads():
    """With one, there would be no limit to restore."""
    with threadpool_limits(2):
        yield


def process_state():
    blas = [each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"]
    own = [thread for thread in threading.enumerate() if thread.name.startswith("skunsup")]
    return blas, own, list(warnings.filters), signal.getsignal(signal.SIGINT)


@each([e for e in ESTIMATORS if not wraps_a_model(e)])
def test_fits_on_threads_agree_and_leave_nothing(estimator):
    expected = outcome(estimator, X, Y)
    before = process_state()
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda _: outcome(estimator, X, Y), range(3)))
    assert process_state() == before
    np.testing.assert_allclose(results, [expected] * 3, atol=1e-9)


def test_a_filter_of_one_thread_does_not_silence_another():
    with filtered_in_this_thread("ignore"), ThreadPoolExecutor(1) as pool:
        warnings.warn("of this thread", stacklevel=1)
        with pytest.raises(UserWarning):
            pool.submit(warnings.warn, "of the other").result()


@pytest.mark.filterwarnings("ignore:.*fork", "ignore:Part of the selection is arbitrary")
@pytest.mark.parametrize("backend", ["sequential", "threading", "multiprocessing", "loky"])
def test_every_back_end_gives_the_same_and_leaves_nothing(backend):
    selectors = [
        ForwardSelector(TREE, n_features_to_select=2, cv=2),
        ForwardSelector(RidgeClassifier(), n_features_to_select="nested", cv=2, engine="refit"),
    ]
    for selector in selectors:
        expected = clone(selector).fit(X[:, :3], Y).cv_results_["mean_test_score"]
        before = process_state()
        with joblib.parallel_config(backend=backend):
            selector.set_params(n_jobs=2).fit(X[:, :3], Y)
        assert process_state() == before
        np.testing.assert_array_equal(selector.cv_results_["mean_test_score"], expected)


def test_ctrl_c_leaves_no_fit_running_on_joblibs_threads():
    calls = []

    def scorer(model, X, y):
        calls.append(threading.current_thread())
        if len(calls) == 3:
            raise KeyboardInterrupt
        return model.score(X, y)

    before = process_state()
    with joblib.parallel_config(backend="threading"), pytest.raises(KeyboardInterrupt):
        ForwardSelector(TREE, n_features_to_select=2, scoring=scorer, n_jobs=2).fit(X, Y)
    n_calls = len(calls)
    for thread in set(calls):
        thread.join()
    assert len(calls) == n_calls < 6 * 5
    assert process_state() == before


def fit_in_child(limits):
    KMeans(2, random_state=0).fit(X)
    os._exit(process_state()[0] != limits)


@pytest.mark.skipif(sys.platform != "linux", reason="forks only there")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fork_while_another_thread_fits():
    KMeans(2, random_state=0).fit(X)
    limits = process_state()[0]
    has_begun, may_end = threading.Event(), threading.Event()

    def be_in_a_fit():
        with threads.thread_map(), tqdm.get_lock():
            has_begun.set()
            may_end.wait()

    other = threading.Thread(target=be_in_a_fit)
    other.start()
    has_begun.wait()
    child = multiprocessing.get_context("fork").Process(target=fit_in_child, args=[limits])
    try:
        child.start()
        # Only a deadlock takes that long.
        child.join(120)
        assert child.exitcode == 0
    finally:
        child.kill()
        may_end.set()
        other.join()


@pytest.mark.parametrize(("variable", "expected"), [("", 6), ("2", 2), ("64", 6)])
def test_without_a_visible_blas_the_usable_cores_work(monkeypatch, variable, expected):
    monkeypatch.setattr(threads, "_blas", lambda: ThreadpoolController().select(user_api="none"))
    monkeypatch.setattr(joblib, "cpu_count", lambda: 6)
    monkeypatch.setenv("OMP_NUM_THREADS", variable)
    with threads.single_threaded_blas() as n_threads:
        assert n_threads == expected


INTERPRETED = """
from public_estimators import ESTIMATORS, data, outcome
for estimator in ESTIMATORS:
    short = {name: 5 for name in ["max_iter"] if name in estimator.get_params()}
    X, y = data(24)
    outcome(estimator.set_params(**short), X[:, :3], y)
    print(type(estimator).__name__)
"""


@pytest.mark.exhaustive
def test_every_estimator_works_with_numba_switched_off():
    code = f"import sys; sys.path.append({str(Path(__file__).parent / 'support')!r})\n{INTERPRETED}"
    names = subprocess.check_output(
        [sys.executable, "-W", "ignore", "-c", code],
        env=os.environ | {"NUMBA_DISABLE_JIT": "1"},
        text=True,
    )
    assert names.split() == [type(estimator).__name__ for estimator in ESTIMATORS]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "selector",
    [
        ForwardSelector(RidgeClassifier(), n_features_to_select="nested"),
        ForwardSelector(LogisticRegression(), racing=True, max_time=1e3),
        ForwardSelector(RidgeClassifier(), cv=LeaveOneOut()),
        BackwardSelector(TREE, shortlist=2, engine="fast"),
        GeneticSelector(TREE, max_evaluations=10, shortlist=2),
        AutoSelector(RidgeClassifier()),
    ],
    ids=lambda selector: type(selector).__name__,
)
def test_the_copies_of_a_fit_are_freed_without_the_collector(selector):
    def n_holders():
        return sum(issubclass(type(each), Task | Family) for each in gc.get_objects())

    # The compiler leaves cycles that hold the frames of its callers.
    selector.fit(X, Y)
    gc.collect()
    before = n_holders()
    gc.disable()
    try:
        selector.fit(X, Y)
        assert n_holders() == before
    finally:
        gc.enable()
