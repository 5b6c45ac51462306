"""Instances of public classes survive every way of copying and storing them."""

import copy
import io
import pickle
import subprocess
import sys
from dataclasses import dataclass
from types import ModuleType
from typing import NamedTuple

import joblib
import numpy as np
import pytest
from scipy import stats
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.naive_bayes import GaussianNB

from skunsup._core.exports import public_module, publish
from skunsup.decomposition import PCA
from skunsup.feature_selection import SelectionReport, WrapperSelector
from skunsup.information import entropy
from skunsup.mixture import MixtureModel, Poisson
from skunsup.model_selection import OptimizerSearchCV
from skunsup.optimize import MIMIC, BitStrings, maximize

X, Y = load_iris(return_X_y=True)


class OwnPCA(PCA):
    pass


class Pair(NamedTuple):
    left: int
    right: list


@dataclass(frozen=True, slots=True)
class Record:
    size: int


class Refusal(Exception):
    pass


def through_a_file(value):
    file = io.BytesIO()
    joblib.dump(value, file)
    file.seek(0)
    return joblib.load(file)


def through_cloudpickle(value):
    return pickle.loads(pytest.importorskip("cloudpickle").dumps(value))


def through_a_worker(value):
    return joblib.Parallel(2)([joblib.delayed(copy.copy)(value)])[0]


def through_pickle(value):
    return pickle.loads(pickle.dumps(value))


WAYS = [copy.copy, copy.deepcopy, through_pickle, through_a_file, through_cloudpickle]


@pytest.mark.parametrize("way", [*WAYS, through_a_worker])
def test_estimators_and_reports_come_back_whole(way):
    fitted = PCA(2).fit(X)
    twin = way(fitted)
    assert type(twin) is PCA
    assert twin is not fitted
    np.testing.assert_array_equal(twin.transform(X), fitted.transform(X))
    report = way(SelectionReport(score=0.5))
    assert type(report) is SelectionReport
    assert report.score == report["score"] == 0.5


@pytest.mark.parametrize("way", [*WAYS, clone])
def test_a_subclass_stays_itself(way):
    twin = way(OwnPCA(2))
    assert type(twin) is OwnPCA
    assert twin.n_components == 2


@pytest.mark.parametrize("way", [copy.deepcopy, through_pickle])
def test_a_cycle_is_kept(way):
    model = PCA()
    model.itself = model
    twin = way(model)
    assert twin.itself is twin is not model


@pytest.mark.parametrize("way", WAYS)
def test_tuples_dataclasses_and_errors_can_be_published(way, monkeypatch):
    package = ModuleType("published")
    vars(package).update(Pair=Pair, Record=Record, Refusal=Refusal)
    package.__all__ = ["Pair", "Record", "Refusal"]
    monkeypatch.setitem(sys.modules, "published", package)
    publish("published")
    for value in [Pair(1, [2]), Record(3)]:
        assert way(value) == value
        assert type(way(value)) is type(value)
        assert __name__.encode() not in pickle.dumps(value)
    assert way(Refusal("why")).args == ("why",)


def test_families_and_optimizers_bring_no_private_name():
    budget = {"max_evaluations": 20, "random_state": 0}
    space = {"var_smoothing": stats.uniform()}
    values = [
        MixtureModel(2, families={0: Poisson(), 1: "categorical"}).fit(X.round()),
        WrapperSelector(GaussianNB(), optimizer=MIMIC(), cv=2, **budget).fit(X, Y),
        OptimizerSearchCV(GaussianNB(), space, MIMIC(), cv=2, **budget).fit(X, Y),
        maximize(sum, BitStrings(8), MIMIC(), **budget),
        entropy,
    ]
    words = pickle.dumps(values, protocol=0).decode("latin-1").split()
    assert [word for word in words if "skunsup" in word and "._" in word] == []
    # In protocol 0, the letter c begins the name of a module to import.
    assert any(word.endswith("cskunsup.information") for word in words)


def test_a_fresh_process_needs_no_import_to_load():
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer))"
    shown = subprocess.check_output([sys.executable, "-c", code], input=pickle.dumps(PCA(2)))
    assert shown.split() == [b"PCA(n_components=2)"]


def test_only_a_published_class_has_a_public_module():
    assert public_module(PCA) == "skunsup.decomposition"
    assert public_module(entropy) == "skunsup.information"
    assert public_module(OwnPCA) == __name__
