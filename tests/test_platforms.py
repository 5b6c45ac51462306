"""What differs on Windows and macOS, as far as any platform can imitate it."""

import os
import pickle
import subprocess
import sys
from contextlib import nullcontext

import numpy as np
import psutil
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import BayesianRidge, Ridge, RidgeClassifier
from sklearn.model_selection import GroupKFold, cross_val_score

from skunsup.feature_selection import AutoSelector, ForwardSelector
from skunsup.information import mutual_information

RNG = np.random.default_rng(0)
X = RNG.normal(size=(60, 4))
Y = X[:, 1] - 2 * X[:, 3] + 0.1 * RNG.normal(size=60)

# A spawned worker runs this file again, and inherits nothing from its parent.
WITHOUT_FORK = """
import multiprocessing, os, pickle, signal, sys
import joblib, numba, sklearn.linear_model

for module, name in [(os, "fork"), (os, "register_at_fork"), (signal, "SIGKILL")]:
    vars(module).pop(name, None)

if __name__ == "__main__":
    selector, X, y = pickle.load(sys.stdin.buffer)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        fitted = pool.apply(selector.fit, (X, y))
    print(fitted.engine_, fitted.best_score_)
"""


@pytest.mark.exhaustive
def test_a_spawned_process_fits_where_there_is_no_fork(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(WITHOUT_FORK, encoding="utf-8")
    selector = ForwardSelector(Ridge(), n_features_to_select=2, checkpoint=tmp_path / "scores.db")
    printed = subprocess.check_output(
        [sys.executable, script], input=pickle.dumps((selector, X, Y))
    )
    engine, score = printed.split()
    assert engine == b"fast"
    assert float(score) == pytest.approx(cross_val_score(Ridge(), X[:, [1, 3]], Y).mean())


def is_open(path):
    """Windows can neither remove nor rename a file that any process has open."""
    this = psutil.Process()
    for process in [this, *this.children(recursive=True)]:
        try:
            files = process.open_files()
        except psutil.NoSuchProcess:
            continue
        if any(file.path == os.path.realpath(path) for file in files):
            return True
    return False


@pytest.mark.parametrize("error", [None, KeyboardInterrupt, ZeroDivisionError])
@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (ForwardSelector, {}),
        (ForwardSelector, {"n_features_to_select": "nested"}),
        (AutoSelector, {}),
    ],
    ids=["forward", "nested", "auto"],
)
def test_a_checkpoint_is_closed_however_the_fit_ends(kind, options, error, tmp_path, monkeypatch):
    path = tmp_path / "scores.db"
    was_open = []
    fit = BayesianRidge.fit

    def watched(self, X, y, sample_weight=None):
        if not any(was_open):
            was_open.append(is_open(path))
        if error and any(was_open):
            raise error
        return fit(self, X, y, sample_weight)

    monkeypatch.setattr(BayesianRidge, "fit", watched)
    selector = kind(BayesianRidge(), cv=2, checkpoint=path, **options)
    # The traceback is kept, as in a notebook, so no garbage collector closes the file.
    with pytest.raises(error) if error else nullcontext() as _kept:
        selector.fit(X, Y)
    assert any(was_open)
    assert not is_open(path)
    path.unlink()


@pytest.mark.exhaustive
def test_workers_keep_no_checkpoint_open(tmp_path):
    path = tmp_path / "scores.db"
    AutoSelector(BayesianRidge(), cv=2, checkpoint=path, n_jobs=2).fit(X, Y)
    assert psutil.Process().children()
    assert not is_open(path)
    path.unlink()


def test_a_refused_checkpoint_is_closed(tmp_path):
    path = tmp_path / "scores.db"
    path.write_bytes(b"a,b\r\n1,2\r\n" * 99)
    with pytest.raises(ValueError, match="not a skunsup checkpoint") as _kept:
        ForwardSelector(Ridge(), checkpoint=path).fit(X, Y)
    assert not is_open(path)


def test_a_checkpoint_may_have_any_name(tmp_path):
    path = tmp_path / "Größe 100% #1" / "尺寸.db"
    path.parent.mkdir()
    selector = ForwardSelector(BayesianRidge(), cv=2, checkpoint=str(path))
    assert selector.fit(X, Y).n_refits_ > 0
    assert selector.fit(X, Y).n_refits_ == 0
    assert list(path.parent.iterdir()) == [path]


def test_labels_positions_and_splits_may_be_32_bit_integers():
    labels = (Y > 0).astype(np.int32)
    splits = list(GroupKFold(3).split(X, groups=np.arange(60) // 5))
    selector = ForwardSelector(
        RidgeClassifier(),
        n_features_to_select=np.int32(2),
        fixed_features=np.int32([0]),
        feature_groups=np.int32([[1, 3]]),
        cv=[(np.int32(train), np.int32(test)) for train, test in splits],
    ).fit(X, labels)
    assert_array_equal(selector.get_support(indices=True), [0, 1, 3])
    expected = cross_val_score(RidgeClassifier(), X[:, [0, 1, 3]], labels, cv=splits)
    assert_allclose(selector.best_score_, expected.mean())


def test_pairs_of_32_bit_labels_do_not_overflow():
    # With 2**17 values on each side, codes of pairs that differ by 2**15 rows would wrap together.
    ids = np.arange(2**17, dtype=np.int32)
    first = np.concatenate([ids, ids])
    second = np.concatenate([ids, np.roll(ids, 2**15)])
    assert mutual_information(first, second) == pytest.approx(16)
