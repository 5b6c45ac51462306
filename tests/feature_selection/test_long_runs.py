"""Racing, checkpoints, worker processes and clusters."""

import functools
import multiprocessing
import os
import signal
import sqlite3
import subprocess
import sys
import textwrap
from contextlib import closing
from types import ModuleType

import joblib
import numba
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_info

from skunsup.feature_selection import (
    AutoSelector,
    ForwardSelector,
    GeneticSelector,
    WrapperSelector,
)
from skunsup.feature_selection.scoring._checkpoint.fingerprint import fingerprint

X, Y = make_classification(200, 16, n_informative=3, n_redundant=0, class_sep=2, random_state=0)
TREE = DecisionTreeClassifier(max_depth=3, random_state=0)


def assert_same_search(first, second):
    pd.testing.assert_frame_equal(pd.DataFrame(first.cv_results_), pd.DataFrame(second.cv_results_))
    np.testing.assert_array_equal(first.support_, second.support_)


@pytest.fixture
def fits(monkeypatch):
    """A list that grows with each fit of a tree in this process."""
    calls, fit = [], DecisionTreeClassifier.fit

    def counted(self, X, y, sample_weight=None, check_input=True):
        calls.append(X.shape)
        return fit(self, X, y, sample_weight, check_input)

    monkeypatch.setattr(DecisionTreeClassifier, "fit", counted)
    return calls


def test_racing_saves_fits_and_keeps_the_winner(fits):
    full = ForwardSelector(TREE, n_features_to_select=2).fit(X, Y)
    n_full = len(fits)
    raced = clone(full).set_params(racing=True).fit(X, Y)
    assert len(fits) - n_full < 0.7 * n_full
    assert raced.best_score_ == full.best_score_

    table, complete = pd.DataFrame(raced.cv_results_), pd.DataFrame(full.cv_results_)
    np.testing.assert_array_equal(table["dropped"], table["mean_test_score"].isna())
    np.testing.assert_array_equal(table["split0_test_score"], complete["split0_test_score"])


@pytest.mark.parametrize("optimizer", ["backward", "exhaustive", "annealing", "tabu", "mimic"])
@pytest.mark.sweep(every=3)
def test_a_dropped_subset_is_never_chosen(optimizer):
    selector = WrapperSelector(RidgeClassifier(), optimizer, racing=True, random_state=0)
    table = pd.DataFrame(selector.fit(X[:, :9], Y).cv_results_)
    assert table["dropped"].any()
    assert tuple(selector.get_support(indices=True)) in set(table["features"][~table["dropped"]])


@pytest.mark.parametrize("racing", [False, True])
@pytest.mark.sweep(every=2)
def test_workers_change_nothing(racing):
    alone = GeneticSelector(TREE, max_evaluations=40, racing=racing, random_state=0)
    assert_same_search(clone(alone).set_params(n_jobs=2).fit(X, Y), alone.fit(X, Y))


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_workers_do_not_oversubscribe(backend, two_threads):
    def threads(model, X, y):
        limits = [p["num_threads"] for p in threadpool_info() if p["user_api"] == "blas"]
        return max(limits, default=1)

    with joblib.parallel_config(backend=backend):
        selector = ForwardSelector(TREE, n_features_to_select=1, scoring=threads, n_jobs=2)
        assert selector.fit(X[:, :2], Y).best_score_ <= max(joblib.cpu_count() // 2, 1)


@pytest.mark.parametrize("racing", [False, True])
def test_a_finished_checkpoint_needs_no_fit(tmp_path, fits, racing):
    plain = GeneticSelector(TREE, max_evaluations=40, racing=racing, random_state=0).fit(X, Y)
    journaled = clone(plain).set_params(checkpoint=tmp_path / "scores.db")
    assert_same_search(journaled.fit(X, Y), plain)
    fits.clear()
    assert_same_search(clone(journaled).fit(X, Y), plain)
    assert not fits


KILLED = """
    import os, signal, sys
    from sklearn.datasets import make_classification
    from sklearn.tree import DecisionTreeClassifier
    from skunsup.feature_selection import GeneticSelector

    n_calls = 0
    def scorer(model, X, y):
        global n_calls
        if (n_calls := n_calls + 1) == int(sys.argv[2]):
            os.kill(os.getpid(), signal.SIGKILL)
        return model.score(X, y)

    selector = GeneticSelector(
        DecisionTreeClassifier(max_depth=2), scoring=scorer, cv=2, max_evaluations=150,
        checkpoint=sys.argv[1],
    ).fit(*make_classification(80, 12, random_state=0))
    print(n_calls, selector.cv_results_["features"], selector.cv_results_["mean_test_score"])
"""


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs SIGKILL")
@pytest.mark.exhaustive
def test_a_killed_run_resumes(tmp_path):
    def run(name, fatal_call):
        command = [sys.executable, "-c", textwrap.dedent(KILLED), tmp_path / name, str(fatal_call)]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    n_calls, unbroken = run("unbroken.db", 0).stdout.split(" ", 1)
    assert run("broken.db", 200).returncode == -signal.SIGKILL
    n_further_calls, resumed = run("broken.db", 0).stdout.split(" ", 1)
    assert resumed == unbroken
    assert 200 + int(n_further_calls) <= int(n_calls) + 2 * 20


def scaled_accuracy(factor):
    return lambda model, X, y: factor * model.score(X, y)


@pytest.mark.parametrize(
    ("options", "data", "params"),
    [
        ({}, (X + np.eye(200, 16), Y), {}),
        ({}, (X, np.roll(Y, 1)), {}),
        ({}, (X, Y), {"sample_weight": np.arange(200.0)}),
        ({"estimator__max_depth": 1}, (X, Y), {}),
        ({"cv": KFold(5, shuffle=True)}, (X, Y), {}),
        ({"scoring": "f1"}, (X, Y), {}),
        ({"scoring": scaled_accuracy(2)}, (X, Y), {}),
    ],
)
def test_another_task_reuses_no_score(tmp_path, fits, options, data, params):
    selector = ForwardSelector(clone(TREE), n_features_to_select=1, checkpoint=tmp_path / "a.db")
    clone(selector).set_params(scoring=scaled_accuracy(1)).fit(X, Y)
    selector.fit(X, Y)
    fits.clear()
    selector.set_params(**options).fit(*data, **params)
    assert len(fits) == 16 * 5


def test_the_engines_keep_their_scores_apart(tmp_path, monkeypatch):
    selector = ForwardSelector(RidgeClassifier(), n_features_to_select=1, cv=2)
    selector.set_params(checkpoint=tmp_path / "scores.db")
    with monkeypatch.context() as patch:
        patch.setattr(RidgeClassifier, "predict", lambda self, X: np.zeros(len(X), dtype=int))
        assert selector.set_params(engine="refit").fit(X, Y).best_score_ < 0.6
    assert selector.set_params(engine="fast").fit(X, Y).best_score_ > 0.7


def execute(path, statement):
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(statement)


def replace_with_other_database(path):
    path.unlink()
    execute(path, "CREATE TABLE invoices (amount)")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.write_text("a,b\n1,2\n" * 99), "not a skunsup checkpoint"),
        (lambda path: path.write_text("x"), "not a skunsup checkpoint"),
        (replace_with_other_database, "not a skunsup checkpoint"),
        (lambda path: execute(path, "PRAGMA user_version = 99"), "newer format 99"),
        (lambda path: path.write_bytes(path.read_bytes()[:5000]), "damaged"),
        (lambda path: execute(path, "UPDATE pieces SET scores = zeroblob(640)"), "damaged"),
        (lambda path: execute(path, "DROP TABLE pieces"), "damaged"),
    ],
)
def test_a_bad_file_is_refused_and_left_alone(tmp_path, spoil, message):
    path = tmp_path / "scores.db"
    selector = ForwardSelector(RidgeClassifier(), checkpoint=path).fit(X, Y)
    spoil(path)
    before = path.read_bytes()
    with pytest.raises(ValueError, match=f"scores.db .*{message}"):
        selector.fit(X, Y)
    assert path.read_bytes() == before
    assert os.listdir(tmp_path) == ["scores.db"]


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(OSError, match="absent"):
        ForwardSelector(TREE, checkpoint=tmp_path / "absent" / "scores.db").fit(X, Y)


@pytest.mark.filterwarnings("ignore:Part of the selection is arbitrary")
@pytest.mark.exhaustive
def test_parallel_clones_share_a_file(tmp_path, fits):
    selector = ForwardSelector(TREE, cv=2, checkpoint=tmp_path / "scores.db")
    pipeline = Pipeline([("select", selector), ("model", RidgeClassifier())])
    grid = GridSearchCV(pipeline, {"select__n_features_to_select": [1, 2, 3]}, error_score="raise")
    first = grid.set_params(n_jobs=2).fit(X, Y).cv_results_["mean_test_score"]
    fits.clear()
    second = grid.set_params(n_jobs=1).fit(X, Y).cv_results_["mean_test_score"]
    np.testing.assert_array_equal(first, second)
    assert not fits


def fit_on_cluster(selector, table):
    """A fitted clone, and how often data was sent to the workers."""
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with (
        distributed.LocalCluster(n_workers=2, **options) as cluster,
        distributed.Client(cluster),
        joblib.parallel_config(backend="dask"),
    ):
        fitted = clone(selector).fit(table, Y)
        log = cluster.scheduler.get_events("all")
    return fitted, sum(event["action"] == "scatter" for _, event in log)


@pytest.mark.filterwarnings("ignore")  # Dask's own, about its sockets and the lost worker.
def test_a_cluster_survives_the_loss_of_a_worker(tmp_path):
    marker = tmp_path / "killed"

    def scorer(model, X, y):
        if X.shape[1] == 2 and multiprocessing.current_process().name.startswith("Dask"):
            try:
                marker.touch(exist_ok=False)
                os._exit(1)
            except FileExistsError:
                pass
        return model.score(X, y)

    alone = ForwardSelector(TREE, n_features_to_select=3, scoring=scorer).fit(X, Y)
    clustered, n_scatters = fit_on_cluster(alone, X)
    assert marker.exists()
    assert n_scatters == 1
    assert_same_search(clustered, alone)


@pytest.mark.exhaustive
@pytest.mark.filterwarnings("ignore")  # Dask's own, about its sockets.
def test_breaking_ties_does_not_send_the_table_to_a_cluster_again():
    separable = X[:, :4] + 10 * Y[:, None]
    alone = ForwardSelector(RidgeClassifier(), n_features_to_select=2, cv=2, engine="refit")
    alone.fit(separable, Y)
    clustered, n_scatters = fit_on_cluster(alone, separable)
    assert clustered.n_refits_ == alone.n_refits_ > 2 * alone.n_evaluations_
    assert n_scatters == 1
    assert_same_search(clustered, alone)


@pytest.mark.filterwarnings("ignore")  # Dask's own, about its sockets.
@pytest.mark.exhaustive
def test_nested_folds_send_the_table_to_a_cluster_once():
    alone = AutoSelector(SVC(), cv=3, random_state=0).fit(X[:, :5], Y)
    clustered, n_scatters = fit_on_cluster(alone, X[:, :5])
    assert n_scatters == 1
    assert_same_search(clustered, alone)


def test_a_fit_that_failed_is_tried_again(tmp_path, monkeypatch):
    def exhausted(self, X, y, sample_weight=None, check_input=True):
        raise MemoryError

    selector = ForwardSelector(TREE, n_features_to_select=1, checkpoint=tmp_path / "scores.db")
    with monkeypatch.context() as patch:
        patch.setattr(DecisionTreeClassifier, "fit", exhausted)
        with pytest.raises(MemoryError):
            selector.fit(X, Y)
    assert_same_search(selector.fit(X, Y), clone(selector).set_params(checkpoint=None).fit(X, Y))


@pytest.mark.parametrize(
    "member",
    ["alpha = {}", "def fit(self, alpha={}): pass", "@staticmethod\n def alpha(): return {}"],
)
def test_any_edit_of_a_class_changes_its_fingerprint(member):
    def digest(value):
        exec(f"class Model(RidgeClassifier):\n {member.format(value)}", scope := dict(globals()))
        return fingerprint(scope["Model"]())

    assert digest(1) == digest(1) != digest(2)


def test_the_order_of_categories_changes_the_fingerprint():
    first, second = (pd.DataFrame({"a": pd.Categorical(["x", "y"], list(o))}) for o in ("xy", "yx"))
    assert fingerprint(first) == fingerprint(first.copy()) != fingerprint(second)


@pytest.mark.parametrize("wrap", [lambda function: function, functools.cache, numba.njit])
def test_an_edit_in_a_versioned_project_changes_the_fingerprint(wrap, monkeypatch, tmp_path):
    project = ModuleType("project")
    project.__version__, project.__file__ = "1.0", str(tmp_path / "project.py")
    monkeypatch.setitem(sys.modules, "project", project)

    def digest(factor):
        exec(f"def loss(error): return {factor} * error", vars(project))
        return fingerprint(wrap(project.loss))

    assert digest(1) == digest(1) != digest(2)
