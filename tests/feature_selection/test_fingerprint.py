"""Two tasks never share a fingerprint, and one task keeps its own."""

import cmath
import functools
import io
import math
import operator
import re
import sqlite3
import sys
import threading
import weakref
from collections import defaultdict, namedtuple
from contextlib import closing, contextmanager
from types import MappingProxyType

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, special, stats
from sklearn.base import clone
from sklearn.compose import make_column_selector
from sklearn.datasets import make_regression
from sklearn.linear_model import Ridge
from sklearn.metrics import make_scorer, r2_score
from sklearn.model_selection import LeaveOneOut, RandomizedSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import Bunch

from skunsup._core.execution import stopping
from skunsup.feature_selection import ForwardSelector
from skunsup.feature_selection._task.leave_one_out import LeaveOneOutSplits
from skunsup.feature_selection.scoring import Task
from skunsup.feature_selection.scoring._checkpoint import fingerprint as module, journal, journaled
from skunsup.feature_selection.scoring._checkpoint.fingerprint import fingerprint, fingerprints

X, Y = make_regression(30, 3, random_state=0)
KEPT_ALIVE = [Ridge(1), Ridge(2)]


def one_step(model, path, **options):
    return ForwardSelector(model, n_features_to_select=1, checkpoint=path, **{"cv": 2} | options)


def search_over(distribution):
    return RandomizedSearchCV(Ridge(), {"alpha": distribution}, n_iter=2, cv=2, random_state=0)


def disguised(factor):
    @functools.wraps(r2_score)
    def score(y, predicted):
        return factor * r2_score(y, predicted)

    return score


def with_default(value):
    return lambda x, y=value: y


def with_keyword(value):
    return lambda x, *, y=value: y


def holding(value):
    return lambda: value


def categories(ordered):
    return pd.DataFrame({"a": pd.Categorical(["x", "y"], ordered=ordered)})


def seeded_normal(seed):
    distribution = stats.norm()
    distribution.random_state = seed
    return distribution


class Chain(list):
    def __call__(self, X):
        return X


class Options(dict):
    pass


def labelled_dict(label):
    options = Options()
    options.label = label
    return options


def cycle_with(value):
    members = [value]
    members.append(members)
    return members


@contextmanager
def within(setting):
    yield setting


def called(function):
    function(0)
    return function


def started(generator):
    next(generator)
    return generator


MAKERS = {
    "ufunc": lambda k: [np.cos, np.sin][k],
    "ufunc of scipy": lambda k: [special.expit, special.logit][k],
    "ufunc method": lambda k: [np.add, np.multiply][k].accumulate,
    "partial": lambda k: functools.partial([np.add, np.multiply][k], 2),
    "vectorized": lambda k: np.vectorize([math.cos, math.sin][k]),
    "one name in two modules": lambda k: [math.sqrt, cmath.sqrt][k],
    "pattern": lambda k: make_column_selector(re.compile("ab"[k])),
    "flags": lambda k: re.compile("a", [0, re.IGNORECASE][k]),
    "method of a pattern": lambda k: re.compile("ab"[k]).match,
    "ordered categories": lambda k: categories(bool(k)),
    "column name": lambda k: pd.DataFrame({"ab"[k]: [1]}),
    "column type": lambda k: pd.DataFrame({"a": [1]}, dtype=["Int64", "int64"][k]),
    "mask": lambda k: np.ma.masked_equal([0, 1], k),
    "values beside a mask": lambda k: np.ma.masked_equal([9, k], 9),
    "values of a frame": lambda k: pd.DataFrame({"a": [k]}),
    "shape of objects": lambda k: np.full([(2, 3), (3, 2)][k], None),
    "sparse width": lambda k: sparse.csr_array(np.eye(1, k + 1)),
    "attribute of a dict": labelled_dict,
    "closure of a library": lambda k: functools.lru_cache(maxsize=k),
    "cycle": cycle_with,
    "seed of a candidate": lambda k: search_over([Ridge(random_state=np.random.RandomState(k))]),
    "index of a lookup": lambda k: holding(pd.DataFrame({"a": [1]}, index=[k])),
    "order of rules": lambda k: holding(dict([(0, 1), (1, 2)][:: 1 - 2 * k])),
    "names of arguments": lambda k: [lambda a, b: a - b, lambda b, a: b - a][k],
    "names of fields": lambda k: namedtuple("named", "ab"[k])(1),
    "method of a dict": lambda k: type("Rules", (dict,), {"__missing__": holding(k)})(),
    "setter": lambda k: type("Model", (), {"alpha": property(abs, holding(k))}),
    "kind of sparse": lambda k: holding([sparse.csr_array, sparse.csr_matrix][k](np.eye(2))),
    "decorating context": lambda k: within(k)(holding(0)),
    "called vectorized": lambda k: called(np.vectorize(with_default(k), otypes=[float])),
    "formula": lambda k: [seeded_normal(None).cdf, seeded_normal(None).sf][k],
    "shape": lambda k: np.zeros([(2, 3), (3, 2)][k]),
    "dtype": lambda k: np.zeros(2, ["i8", "f8"][k]),
    "last piece of an array": lambda k: np.r_[np.zeros(2**20 + 5), k],
    "objects": lambda k: np.array(["a", k], dtype=object),
    "sparse columns": lambda k: sparse.csr_array(np.eye(2)[[k]]),
    "sparse rows": lambda k: sparse.csr_array(np.eye(2)[:, [k]]),
    "sparse values": lambda k: sparse.csr_array(np.eye(2) * (k + 1)),
    "type of a number": lambda k: [1, 1.0][k],
    "nesting": lambda k: [([1], 2), ([1, 2],)][k],
    "list or tuple": lambda k: [list, tuple][k]([1]),
    "set": lambda k: {"a", k},
    "default of a dict": lambda k: defaultdict([int, float][k]),
    "callable list": lambda k: [list, Chain][k]([1]),
    "view": lambda k: MappingProxyType({"a": k}),
    "keys": lambda k: {k: 0}.keys(),
    "weak reference": lambda k: weakref.ref(KEPT_ALIVE[k]),
    "wraps": lambda k: make_scorer(disguised(k)),
    "operator": lambda k: [lambda a: a + a, lambda a: a * a][k],
    "called name": lambda k: [lambda a: np.cos(a), lambda a: np.sin(a)][k],
    "default": with_default,
    "keyword default": with_keyword,
    "module": lambda k: holding([math, cmath][k]),
    "base class": lambda k: type("Model", ([Ridge, FunctionTransformer][k],), {}),
    "property": lambda k: type("Model", (), {"alpha": property(holding(k))}),
    "distribution": lambda k: search_over([stats.uniform, stats.loguniform][k](1, 2)),
    "its parameters": lambda k: search_over(stats.uniform(0, k + 1)),
    "its seed outside a search": lambda k: holding(seeded_normal(k)),
    "order of leaving out": lambda k: LeaveOneOutSplits(np.roll(np.arange(3), k)),
}


@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
def test_a_difference_shows(make):
    assert fingerprint(make(0)) == fingerprint(make(0)) != fingerprint(make(1))


def test_layout_and_order_of_entries_do_not_show(monkeypatch):
    expected = fingerprint(X, {"a": 1, "b": 2})
    monkeypatch.setattr(module, "_BYTES_PER_PIECE", 100)
    assert fingerprint(np.asfortranarray(X), {"b": 2, "a": 1}) == expected


def test_sound_fingerprints_are_those_of_format_1():
    """Release 0.1.0 gives this digest."""
    named = namedtuple("named", "a")(1)
    values = abs, operator.neg, named, Bunch(a=1), {1, 2}, np.ma.array([1.0]), np.zeros(())
    assert fingerprints(values, [()], as_in_0_1=True)[0].hex()[:16] == "5a7a94d28d047c07"


def test_a_formula_of_a_distribution_ignores_its_generator():
    assert fingerprint(seeded_normal(0).cdf) == fingerprint(seeded_normal(1).cdf)
    assert fingerprint(seeded_normal(0).rvs) != fingerprint(seeded_normal(1).rvs)


def test_the_version_of_a_library_shows(monkeypatch):
    before = fingerprint(Ridge)
    monkeypatch.setattr("sklearn.__version__", "99")
    assert fingerprint(Ridge) != before


def test_dates_in_the_index_show_only_to_code_that_could_read_them():
    def digest(year, model):
        frame = pd.DataFrame({"a": [1, 2]}, index=pd.date_range(year, periods=2))
        return fingerprints((frame,), [(model,)])

    own = FunctionTransformer(lambda frame: frame.mul(frame.index.year, axis=0))
    assert digest("2020", own) == digest("2020", own) != digest("2021", own)
    assert digest("2020", Ridge()) == digest("2021", Ridge())


def test_another_function_reuses_no_score(tmp_path):
    def score(function, path):
        model = make_pipeline(FunctionTransformer(function), Ridge())
        return one_step(model, path).fit(X, Y).best_score_

    path = tmp_path / "scores.db"
    assert score(np.cos, path) != score(np.sin, path) == score(np.sin, None)


@pytest.mark.parametrize(
    ("opaque", "name"),
    [
        (np.frompyfunc(abs, 1, 1), "ufunc"),
        (started(number for number in [1, 2]), "generator"),
        (memoryview(b"a"), "memoryview"),
        (io.BufferedReader(io.BytesIO()), "BufferedReader"),
    ],
)
def test_what_cannot_be_read_is_refused_by_name(tmp_path, opaque, name):
    model = make_pipeline(FunctionTransformer(lambda X: X if opaque else None), Ridge())
    with pytest.raises(ValueError, match=rf"this {name} \(in steps > func > .*<lambda>\)"):
        one_step(model, tmp_path / "scores.db").fit(X, Y)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("kind", ["fit_params", "score_params"])
def test_routed_parameters_show(kind):
    def task_id(weight):
        task = Task(Ridge(), X, Y, random_state=0)
        setattr(task, kind, {"sample_weight": np.full(len(Y), weight)})
        return journaled._task_ids(task, [], "fast")[0]

    assert task_id(1) == task_id(1) != task_id(2)


def test_a_score_under_the_own_fingerprint_wins(tmp_path):
    def opened(*task_ids):
        file = journal.Journal(tmp_path / "scores.db", list(task_ids), list, n_folds=1)
        file.open()
        return closing(file)

    key = bytes(journal.KEY_BYTES)
    for task_id, score in [(b"own", 1.0), (b"older", 2.0)]:
        with opened(task_id) as file:
            file.append([0], [key], np.array([[score]]))
    with opened(b"own", b"older") as file:
        assert file.scores == [{key: 1.0}]


def test_locks_and_logs_are_no_obstacle(tmp_path):
    with open(tmp_path / "log", "w") as log:
        assert fingerprint(threading.Lock(), log) == fingerprint(threading.Lock(), sys.__stderr__)


def test_a_random_search_resumes_whatever_the_state_of_the_global_generator(tmp_path):
    def n_refits(seed):
        distribution = stats.loguniform(0.1, 10)
        # What another process would find there.
        distribution.random_state = seed
        return one_step(search_over(distribution), tmp_path / "scores.db").fit(X, Y).n_refits_

    assert (n_refits(0), n_refits(1)) == (6, 0)


@pytest.mark.parametrize(
    "options",
    [
        {"estimator": search_over(stats.uniform())},
        {"scoring": lambda model, X, y: model.score(X, y)},
        {"cv": LeaveOneOut(), "scoring": "neg_max_error"},
    ],
)
def test_scores_under_the_longer_fingerprints_of_0_1_are_read(tmp_path, monkeypatch, options):
    selector = one_step(Ridge(), tmp_path / "scores.db", engine="refit").set_params(**options)
    with monkeypatch.context() as patch:
        patch.setattr(
            journaled, "fingerprints", lambda *task, as_in_0_1: fingerprints(*task, as_in_0_1=True)
        )
        assert selector.fit(X[:12], Y[:12]).n_refits_ > 0
    assert clone(selector).fit(X[:12], Y[:12]).n_refits_ == 0


def test_leave_one_out_was_a_list_in_0_1():
    splits = list(LeaveOneOut().split(X))
    found = fingerprints((LeaveOneOutSplits(np.arange(len(X))),), [()], as_in_0_1=True)
    assert found == [fingerprint([(train.astype(int), test.astype(int)) for train, test in splits])]


def test_the_wait_for_a_locked_file_can_be_stopped_and_ends_with_the_lock(tmp_path, monkeypatch):
    monkeypatch.setattr(journal, "_SECONDS_PER_TRY", 0.001)
    selector = one_step(Ridge(), tmp_path / "scores.db").fit(X, Y)

    def ctrl_c():
        raise KeyboardInterrupt

    with closing(sqlite3.connect(selector.checkpoint, check_same_thread=False)) as other:
        other.execute("BEGIN EXCLUSIVE")
        with stopping.under(stopping.with_check(ctrl_c)), pytest.raises(KeyboardInterrupt) as stop:
            clone(selector).fit(X, Y)
        assert "_when_unlocked" in [entry.name for entry in stop.traceback]
        with stopping.under(stopping.with_check(other.rollback)):
            assert clone(selector).fit(X, Y).best_score_ == selector.best_score_
