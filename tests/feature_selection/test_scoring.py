"""The parts of a wrapper, and engines of the user's own."""

import logging
import pickle
import time

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import load_wine
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import BayesianRidge, Lasso, LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer

from skunsup.feature_selection import ForwardSelector
from skunsup.feature_selection._items import Items
from skunsup.feature_selection._wrapper.guide import Guide
from skunsup.feature_selection._wrapper.plan import Plan
from skunsup.feature_selection._wrapper.search import SubsetSearch
from skunsup.feature_selection._wrapper.size_rule import SizeRule
from skunsup.feature_selection.scoring import (
    Blocks,
    Engine,
    Family,
    Predictions,
    Scorer,
    Scores,
    Step,
    Task,
    check_engine,
)
from skunsup.optimize import ForwardSearch

RNG = np.random.default_rng(0)
X = RNG.normal(size=(90, 5))
Y = 3 * X[:, 1] + X[:, 3] + RNG.normal(size=90)
SUBSET = np.array([False, True, False, True, True])


@pytest.mark.parametrize("seed", range(5))
def test_blocks_act_as_lists_of_lists(seed):
    rng = np.random.default_rng(seed)
    labels = rng.integers(-1, 6, size=12)
    blocks = Blocks.from_labels(labels, 7)
    lists = [np.flatnonzero(labels == block).tolist() for block in range(7)]
    chosen = rng.permutation(7)[:4]
    assert [block.tolist() for block in blocks[chosen]] == [lists[at] for at in chosen]
    joined = blocks.joined(Blocks(chosen, np.array([0, 1, 4])))
    expected = [lists[chosen[0]], [column for at in chosen[1:] for column in lists[at]]]
    assert [block.tolist() for block in joined] == expected
    masks = np.asarray(Step(np.ones(12, dtype=bool), blocks, adding=False))
    np.testing.assert_array_equal(masks, labels != np.arange(7)[:, None])


class Solved(Family):
    serves = {Ridge: {"alpha": lambda alpha: alpha > 0}}  # noqa: RUF012
    error = 0.0

    def __init__(self, model, rows):
        self.alpha, self.rows = model.alpha, rows

    def predict(self, masks, response):
        values = []
        for mask in masks:
            mean = self.rows.train[:, mask].mean(axis=0)
            A, B = self.rows.train[:, mask] - mean, self.rows.test[:, mask] - mean
            coefs = np.linalg.solve(A.T @ A + self.alpha * np.eye(A.shape[1]), A.T @ self.rows.y)
            values.append((B @ coefs + self.rows.y.mean() + self.error).T)
        return Predictions(np.array(values), self.declines(masks))

    def declines(self, masks):
        return np.zeros(len(masks), dtype=bool)


def test_an_own_family_is_served_with_blocks_racing_and_checkpoints(tmp_path):
    model = make_pipeline(SplineTransformer(), Ridge(0.1))
    assert check_engine(Solved, model, X, Y).n_refits == 0
    options = {"engine": Solved, "racing": True, "checkpoint": tmp_path / "scores.db"}
    selector = ForwardSelector(model, n_features_to_select=2, **options).fit(X, Y)
    assert selector.best_score_ == pytest.approx(cross_val_score(model, X[:, [1, 3]], Y).mean())
    assert pickle.loads(pickle.dumps(clone(selector))).engine is Solved

    class Other(Solved):
        error = 1.0

    assert clone(selector).set_params(engine=Other).fit(X, Y).best_score_ < selector.best_score_


def test_declined_subsets_are_refitted_whatever_their_values():
    class Pairs(Solved):
        def predict(self, masks, response):
            values, _ = super().predict(masks, response)
            declined = masks.sum(axis=1) == 2
            values[declined] = 7.0
            return Predictions(values, declined)

    selector = ForwardSelector(Ridge(), n_features_to_select=2, engine=Pairs).fit(X, Y)
    assert selector.best_score_ == pytest.approx(cross_val_score(Ridge(), X[:, [1, 3]], Y).mean())
    assert selector.n_refits_ == 4 * 5
    assert "20 where only a refit" in selector.engine_reason_


class Biased(Solved):
    error = 1e-5


class Declining(Solved):
    def declines(self, masks):
        return np.ones(len(masks), dtype=bool)


class WrongOnGroups(Solved):
    def step(self, base, adding, n_subsets):
        def predict(blocks, response):
            firsts = Blocks.of_one(blocks.columns[blocks.bounds[:-1]])
            is_in_base = np.isin(np.arange(self.rows.train.shape[1]), base)
            return self.predict(firsts.flipped(is_in_base), response)

        return predict


@pytest.mark.parametrize(
    ("family", "message"),
    [(Biased, "refits score"), (Declining, "Only refits"), (WrongOnGroups, "adds a group")],
)
def test_the_check_finds_faults(family, message):
    with pytest.raises(AssertionError, match=message):
        check_engine(family, Ridge(), X, Y)


class Misshapen(Solved):
    def predict(self, masks, response):
        values, declined = super().predict(masks, response)
        return Predictions(values[:, :, 1:], declined)


class Worth(Scorer):
    """Each column has its worth. The standard error decides which are worth keeping."""

    standard_error = 0.0

    def score(self, subsets):
        values = np.asarray(subsets) @ [0.1, 5, 0.2, 1, 0.3]
        return Scores(values, np.full(len(values), self.standard_error))


class Silent(Scorer):
    def score(self, subsets):
        return np.zeros(len(subsets))


@pytest.mark.parametrize(("standard_error", "kept"), [(0.15, [1, 2, 3, 4]), (0.7, [1, 3])])
def test_the_size_rule_reads_a_scorers_own_standard_error(standard_error, kept, monkeypatch):
    monkeypatch.setattr(Worth, "standard_error", standard_error)
    # There are fewer rows than folds, but this scorer draws none.
    selector = ForwardSelector(DummyRegressor(), engine=Worth).fit(X[:3], Y[:3])
    assert selector.get_support(indices=True).tolist() == kept
    assert (selector.engine_, selector.n_refits_) == ("custom", 0)
    assert "split0_test_score" not in selector.cv_results_


def test_an_engine_goes_through_a_grid_search():
    pipeline = make_pipeline(ForwardSelector(Ridge(), engine=Worth), Ridge())
    grid = GridSearchCV(pipeline, {"forwardselector__n_features_to_select": [1, 2]}).fit(X, Y)
    assert grid.best_estimator_[0].get_support(indices=True).tolist() == [1, 3]


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (Ridge(), {"engine": Misshapen}, "Misshapen must give values of the shape"),
        (Ridge(), {"engine": Silent}, "Silent.score must return Scores"),
        (Lasso(), {"engine": Solved}, "engine=Solved cannot be used: .* not this Lasso"),
        (Ridge(fit_intercept=False), {"engine": Solved}, "fit_intercept=False"),
        (Ridge(), {"engine": Worth, "racing": True}, "needs folds"),
        (Ridge(), {"engine": Worth, "checkpoint": "unused.db"}, "not a CrossValidatingScorer"),
        (Ridge(), {"engine": Worth(None)}, "not an instance"),
        (Ridge(), {"engine": Ridge}, "subclass of Scorer or Family"),
    ],
)
def test_a_misused_engine_is_named(model, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ForwardSelector(model, **options).fit(X, Y)


def test_standard_errors_are_those_of_the_folds():
    with Engine(Task(Ridge(), X, Y), "auto") as engine:
        scores = engine.scorer.score(SUBSET[None])
    expected = cross_val_score(Ridge(), X[:, SUBSET], Y)
    assert scores.standard_errors[0] == pytest.approx(expected.std(ddof=1) / np.sqrt(5))


@pytest.mark.parametrize("engine", ["fast", "refit"])
@pytest.mark.parametrize(
    ("model", "n_classes", "method"),
    [
        (Ridge(), 0, "predict"),
        (RidgeClassifier(), 3, "predict"),
        (RidgeClassifier(), 2, "decision_function"),
        (GaussianNB(), 3, "predict_proba"),
        (KNeighborsClassifier(), 2, "predict_proba"),
        (LogisticRegression(solver="newton-cg", tol=1e-12), 2, "predict_proba"),
    ],
)
def test_held_out_predictions(model, n_classes, method, engine):
    y = np.array(["a", "b", "c"])[np.digitize(Y, [0, 2][: n_classes - 1])] if n_classes else Y
    model, folds = make_pipeline(SplineTransformer(), model), KFold(3, shuffle=True, random_state=0)
    with Engine(Task(model, X, y, cv=folds), engine) as running:
        rows, found = running.scorer.held_out_predictions(SUBSET, method)
    assert running.n_refits == (3 if engine == "refit" else 0)
    expected = cross_val_predict(model, X[:, SUBSET], y, cv=folds, method=method)[rows]
    if expected.dtype.kind == "U":
        np.testing.assert_array_equal(found, expected)
    else:
        np.testing.assert_allclose(found, expected, atol=1e-8)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("engine", ["fast", "refit"])
def test_a_class_that_a_fold_lacks_has_no_probability(engine):
    X, y = load_wine(return_X_y=True)
    with Engine(Task(GaussianNB(), X, y, cv=KFold(3)), engine) as running:
        _, found = running.scorer.held_out_predictions(np.ones(13, dtype=bool), "predict_proba")
    expected = cross_val_predict(GaussianNB(), X, y, cv=KFold(3), method="predict_proba")
    np.testing.assert_allclose(found, expected, atol=1e-9)


@pytest.mark.parametrize(
    ("model", "engine", "n_refits"),
    [
        (Ridge(), "fast", 5),
        (Ridge(), "refit", 5),
        (ExtraTreesRegressor(5), "refit", 5),
        (KNeighborsRegressor(), "refit", 5),
    ],
)
def test_importances_rank_the_columns_of_X(model, engine, n_refits):
    task = Task(make_pipeline(SplineTransformer(), model), X * [1, 1e3, 1, 1e-3, 1], Y)
    with Engine(task, engine) as running:
        importances = running.scorer.importances(SUBSET)
    np.testing.assert_array_equal(np.isnan(importances), ~SUBSET)
    assert importances[1] > importances[3] > importances[4]
    assert running.n_refits == n_refits


def test_a_guide_orders_the_work_and_a_shortlist_limits_it():
    class LastFirst(Guide):
        def order(self, step):
            return np.arange(len(step))[::-1]

    items = Items(5, None, None, None)
    size_rule = SizeRule(items.space(2), n_fixed=0)
    plan = Plan(ForwardSearch(), size_rule.space, np.random.default_rng(0), shortlist=2)
    search = SubsetSearch(plan, items, size_rule, LastFirst(merit=None), Worth(None))
    search.run()
    history = search.recorder.history()
    assert history.table(np.arange(4), None)["features"] == [(4,), (3,), (3, 4), (2, 3)]
    assert search.recorder.n_subsets == 4
    assert search.chosen_row(history) == 2


@pytest.mark.parametrize(
    ("engine", "seconds_per_fit", "n_notices"), [("auto", 1, 1), ("refit", 1, 0), ("auto", 0.1, 0)]
)
def test_a_long_search_by_refits_is_logged_once_and_early(
    engine, seconds_per_fit, n_notices, monkeypatch, caplog
):
    logged_at, fit = [], BayesianRidge.fit

    def counted(self, X, y):
        logged_at.append(len(caplog.records))
        return fit(self, X, y)

    monkeypatch.setattr(BayesianRidge, "fit", counted)
    monkeypatch.setattr(time, "perf_counter", lambda: seconds_per_fit * len(logged_at))
    with caplog.at_level(logging.WARNING, "skunsup"):
        selector = ForwardSelector(BayesianRidge(), n_features_to_select=3, engine=engine).fit(X, Y)
    assert selector.n_refits_ == len(logged_at) == 5 * (5 + 4 + 3)
    assert len(caplog.records) == logged_at[5] == n_notices
    assert all(selector.engine_reason_ in record.message for record in caplog.records)
