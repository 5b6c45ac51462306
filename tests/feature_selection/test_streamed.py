"""Tables that are read in pieces. The thresholds are lowered, so that small ones are."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from reference_models import exact_logistic
from sklearn.base import clone, is_classifier
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge, RidgeClassifier
from sklearn.metrics import get_scorer
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from skunsup.feature_selection import BackwardSelector, ForwardSelector
from skunsup.feature_selection.scoring._streamed import choice, logistic, reader

pytestmark = pytest.mark.filterwarnings("ignore:Part of the selection is arbitrary")

CV = KFold(2, shuffle=True, random_state=0)
EXACT = {"solver": "newton-cholesky", "tol": 1e-12}
N_ROWS = 1_500


@pytest.fixture(autouse=True)
def _stream_everything(monkeypatch):
    monkeypatch.setattr(choice, "MIN_CELLS", 0)
    monkeypatch.setattr(choice, "MIN_ROWS", 0)
    monkeypatch.setattr(reader, "_MAX_ROWS_PER_BLOCK", 200)
    monkeypatch.setattr(logistic, "_MIN_SAMPLE", 200)
    monkeypatch.setattr(logistic, "_MIN_ROWS_PER_COEFFICIENT", 0)


def data(model, n_classes=2):
    """Columns in all kinds of units, a constant one, and one that a sample may lack."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(N_ROWS, 3))
    signal = X[:, 0] - X[:, 1] + rng.logistic(size=N_ROWS)
    X = np.c_[X * [1, 30, 0.01] + [5, 0, 0], np.full(N_ROWS, 0.1), rng.random(N_ROWS) < 0.01]
    if not is_classifier(model):
        return X, np.c_[signal, X[:, 2]] if n_classes > 2 else signal
    return X, np.digitize(signal, [2, 0][: n_classes - 1])


def refitted(model, X, y, scoring, weights):
    steps = getattr(model, "named_steps", None)
    names = [f"{step}__sample_weight" for step in steps] if steps else ["sample_weight"]
    for train, test in CV.split(X):
        fitted = clone(model).fit(X[train], y[train], **dict.fromkeys(names, weights[train]))
        yield get_scorer(scoring)(fitted, X[test], y[test], sample_weight=weights[test])


def assert_scores_are_refits(selector, X, y, weights=None):
    selector.fit(X, y, **({} if weights is None else {"sample_weight": weights}))
    assert "in pieces" in selector.engine_reason_
    # Under balanced weights, the constant column alone gives a tie, which a refit settles.
    assert selector.n_refits_ <= 2 * (getattr(selector.estimator, "class_weight", 0) == "balanced")
    results = selector.cv_results_
    weights = np.ones(len(y)) if weights is None else weights
    for row in range(0, len(results["features"]), 2):
        columns = np.asarray(X, dtype=float)[:, results["features"][row]]
        expected = list(refitted(selector.estimator, columns, y, selector.scoring, weights))
        found = [results[f"split{fold}_test_score"][row] for fold in range(2)]
        np.testing.assert_allclose(found, expected, atol=1e-9)


@pytest.mark.parametrize(
    ("model", "scoring"),
    [
        (Ridge(30), "r2"),
        (LinearRegression(fit_intercept=False), "neg_mean_absolute_error"),
        (make_pipeline(StandardScaler(), Ridge(300, fit_intercept=False)), "r2"),
        (make_pipeline(StandardScaler(with_mean=False), Ridge(300, fit_intercept=False)), "r2"),
        (make_pipeline(StandardScaler(with_std=False), Ridge(300)), "r2"),
        (RidgeClassifier(class_weight="balanced"), "accuracy"),
        (exact_logistic(strength=10, **EXACT), "accuracy"),
        (LogisticRegression(fit_intercept=False, **EXACT), "neg_log_loss"),
        (
            make_pipeline(StandardScaler(), LogisticRegression(class_weight={0: 3}, **EXACT)),
            "neg_log_loss",
        ),
    ],
)
@pytest.mark.parametrize(("kind", "n_classes"), [(ForwardSelector, 2), (BackwardSelector, 3)])
def test_scores_are_those_of_refits(model, scoring, kind, n_classes):
    X, y = data(model, n_classes)
    weights = np.random.default_rng(1).integers(4, size=N_ROWS) if n_classes == 3 else None
    selector = kind(model, n_features_to_select=2, scoring=scoring, cv=CV)
    assert_scores_are_refits(selector, X, y, weights)


def test_collinear_columns_get_the_solution_of_least_norm():
    X, y = data(Ridge())
    selector = BackwardSelector(LinearRegression(), n_features_to_select=4, scoring="r2", cv=CV)
    assert_scores_are_refits(selector, np.c_[X[:, :2], X[:, :2] * 2, X[:, 0] + X[:, 1]], y)


@pytest.mark.parametrize("form", [pd.DataFrame, np.float32, lambda X: np.int16(100 * X)])
def test_tables_as_users_hold_them(form):
    X, y = data(Ridge())
    selector = ForwardSelector(Ridge(), n_features_to_select=2, scoring="r2", cv=CV)
    assert_scores_are_refits(selector, form(X), y)


def test_a_fit_that_does_not_converge_is_refitted(monkeypatch):
    X, y = data(LogisticRegression())
    monkeypatch.setattr(logistic, "_CONVERGED_FOR_LABELS", 0)
    assert ForwardSelector(LogisticRegression(), cv=CV).fit(X[:, :1], y).n_refits_ == 2


@pytest.mark.parametrize(
    "model", [make_pipeline(MinMaxScaler(), RidgeClassifier()), LogisticRegression(C=np.inf)]
)
def test_other_models_get_copies(model):
    X, y = data(model)
    assert "in pieces" not in ForwardSelector(model, cv=CV).fit(X[:, :1], y).engine_reason_


@pytest.mark.parametrize("model", [Ridge(), make_pipeline(StandardScaler(), LogisticRegression())])
def test_a_memmap_is_never_held_whole(model, tmp_path):
    rng = np.random.default_rng(0)
    np.save(tmp_path / "X.npy", rng.normal(size=(20_000, 100)))
    X = np.load(tmp_path / "X.npy", mmap_mode="r")
    y = (X[:, 7] + rng.normal(size=len(X)) > 0).astype(int)
    selector = ForwardSelector(model, n_features_to_select=1, cv=3)
    # The compiler's memory does not count.
    clone(selector).fit(X[:500, :2].copy(), y[:500])
    tracemalloc.start()
    try:
        assert selector.fit(X, y).get_support(indices=True) == [7]
        assert tracemalloc.get_traced_memory()[1] < 0.7 * X.nbytes
    finally:
        tracemalloc.stop()


def test_rare_dummies_and_many_classes_converge():
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=(12_000, 2)), rng.random((12_000, 6)) < 0.001]
    y = np.digitize(X[:, 0] + rng.logistic(size=len(X)), [-2, -1, 1, 2])
    model = make_pipeline(StandardScaler(), LogisticRegression(**EXACT))
    selector = BackwardSelector(model, n_features_to_select=7, scoring="neg_log_loss", cv=CV)
    assert_scores_are_refits(selector, X, y)
