"""The size rule "nested", and the folds inside folds that it shares with AutoSelector."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import make_classification, make_regression
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning
from sklearn.linear_model import LinearRegression, Ridge, RidgeClassifier
from sklearn.model_selection import (
    GroupKFold,
    GroupShuffleSplit,
    KFold,
    LeaveOneOut,
    RepeatedKFold,
    ShuffleSplit,
    StratifiedGroupKFold,
    StratifiedKFold,
    TimeSeriesSplit,
    cross_val_score,
)
from sklearn.neighbors import KNeighborsRegressor

from skunsup.feature_selection import AutoSelector, ForwardSelector, WrapperSelector
from skunsup.feature_selection._nested.folds import NestedFolds
from skunsup.feature_selection.scoring import Task

X, Y = make_regression(120, 10, n_informative=3, noise=5, shuffle=False, random_state=3)
NESTED = {"n_features_to_select": "nested", "random_state": 0}
SEARCHES = (
    "forward",
    "backward",
    "exhaustive",
    "hill_climbing",
    "annealing",
    "tabu",
    "genetic",
    "mimic",
)
GROUPS = np.arange(120) // 6
SPLITTERS = [
    KFold(2),
    KFold(5),
    KFold(10, shuffle=True, random_state=0),
    RepeatedKFold(n_splits=3, n_repeats=2, random_state=0),
    ShuffleSplit(1, test_size=0.3, random_state=0),
    ShuffleSplit(4, test_size=0.3, random_state=0),
    TimeSeriesSplit(4, gap=2),
    KFold(24),
]


@pytest.mark.parametrize("optimizer", SEARCHES)
@pytest.mark.sweep(every=3)
def test_every_search_keeps_just_the_true_columns(optimizer):
    table = X[:, :6]
    selector = WrapperSelector(Ridge(), optimizer, **NESTED).fit(table, Y)
    assert selector.get_support(indices=True).tolist() == [0, 1, 2]
    assert selector.baseline_score_ == pytest.approx(cross_val_score(Ridge(), table, Y).mean())
    assert selector.held_out_by_size_[6] == selector.baseline_score_


def test_each_size_is_scored_as_a_loop_over_the_folds_would():
    rng = np.random.default_rng(0)
    table = rng.normal(size=(100, 8))
    target = table @ np.linspace(0.6, 0, 8) + rng.normal(size=100)
    selector = ForwardSelector(Ridge(), **NESTED).fit(table, target)
    for size in [1, 3, 6]:
        scores = []
        for train, test in KFold(5).split(table):
            inner = ForwardSelector(Ridge(), n_features_to_select=size, cv=4, engine="refit")
            kept = inner.fit(table[train], target[train]).support_
            model = Ridge().fit(table[train][:, kept], target[train])
            scores.append(model.score(table[test][:, kept], target[test]))
        assert selector.held_out_by_size_[size] == pytest.approx(np.mean(scores))
    plain = ForwardSelector(Ridge(), n_features_to_select=int(selector.support_.sum()))
    assert_array_equal(selector.support_, plain.fit(table, target).support_)


@pytest.mark.parametrize("optimizer", ["forward", "backward", "genetic"])
@pytest.mark.sweep(every=3)
def test_all_columns_are_kept_if_all_are_needed(optimizer):
    target = X.sum(axis=1)
    selector = WrapperSelector(LinearRegression(), optimizer, **NESTED).fit(X, target)
    assert selector.support_.all()
    assert selector.held_out_score_ == selector.baseline_score_ == pytest.approx(1)


def test_a_forward_search_goes_on_while_the_held_out_score_rises():
    rng = np.random.default_rng(0)
    table = rng.normal(size=(400, 150))
    target = table[:, :30].sum(axis=1) + 0.5 * rng.normal(size=400)
    selector = ForwardSelector(Ridge(), **NESTED).fit(table, target)
    assert selector.support_[:30].all()
    assert selector.support_.sum() < 35


@pytest.mark.exhaustive
def test_noise_scores_at_chance_though_the_search_believes_otherwise():
    scores = []
    for seed in range(8):
        noise = np.random.default_rng(seed).normal(size=(80, 200))
        selector = ForwardSelector(RidgeClassifier(), **NESTED).fit(noise, np.arange(80) % 2)
        scores.append(selector.held_out_score_)
    assert np.mean(scores) == pytest.approx(0.5, abs=0.05)


def test_groups_and_fixed_columns_count_as_elsewhere():
    settings = {"feature_groups": [[0, 9]], "fixed_features": [8]}
    selector = ForwardSelector(Ridge(), **settings, **NESTED).fit(X, Y)
    assert selector.get_support(indices=True).tolist() == [0, 1, 2, 8, 9]
    assert list(selector.held_out_by_size_) == list(range(1, 10))


@pytest.mark.exhaustive
def test_the_engines_and_workers_agree():
    selector = ForwardSelector(Ridge(), cv=3, **NESTED)
    fast = clone(selector).fit(X[:, :5], Y)
    refitted = selector.set_params(engine="refit", n_jobs=2).fit(X[:, :5], Y)
    assert fast.held_out_by_size_ == pytest.approx(refitted.held_out_by_size_)
    assert fast.n_refits_ == 0 < refitted.n_refits_


def test_a_checkpoint_replays_the_searches_of_the_folds_too(tmp_path):
    selector = ForwardSelector(Ridge(), cv=3, engine="refit", checkpoint=tmp_path / "db", **NESTED)
    first = clone(selector).fit(X[:, :5], Y)
    second = selector.fit(X[:, :5], Y)
    assert second.n_refits_ == 0 < first.n_refits_
    assert second.held_out_by_size_ == first.held_out_by_size_


def test_a_budget_that_cuts_the_folds_searches_warns():
    with pytest.warns(ConvergenceWarning, match="inside the folds"):
        selector = ForwardSelector(Ridge(), max_evaluations=34, **NESTED).fit(X, Y)
    assert list(selector.held_out_by_size_) == [1, 2, 3, 4, 10]


@pytest.mark.parametrize("budget", [3, 9, 10, 11, 19, 20])
def test_any_budget_that_is_too_small_warns(budget):
    with pytest.warns(ConvergenceWarning) as caught:
        ForwardSelector(Ridge(), max_evaluations=budget, **NESTED).fit(X, Y)
    assert "inside the folds" in str(caught[0].message)


def test_a_budget_that_just_suffices_does_not_warn():
    selector = ForwardSelector(Ridge(), max_evaluations=15, **NESTED).fit(X[:, :5], Y)
    assert list(selector.held_out_by_size_) == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("optimizer", ["forward", "exhaustive", "hill_climbing"])
@pytest.mark.usefixtures("fine_clock")
def test_no_time_keeps_all_columns_and_warns(optimizer):
    with pytest.warns(ConvergenceWarning, match="inside the folds"):
        selector = WrapperSelector(Ridge(), optimizer, max_time=1e-6, **NESTED).fit(X, Y)
    assert selector.support_.all()


def test_searches_that_can_fit_nothing_warn():
    with pytest.warns(FitFailedWarning, match="inside a fold could score no subset"):
        ForwardSelector(KNeighborsRegressor(30), **NESTED).fit(X[:40, :4], Y[:40])


def test_it_says_when_selection_does_not_help(caplog):
    ForwardSelector(LinearRegression(), **NESTED).fit(X, X.sum(axis=1))
    assert "does not help" in caplog.text


def test_another_size_has_no_held_out_score():
    selector = ForwardSelector(Ridge(), **NESTED).fit(X, Y)
    assert not hasattr(selector.with_size(2), "held_out_score_")
    assert not hasattr(selector.set_params(n_features_to_select=2).fit(X, Y), "held_out_score_")


def inner_splits(task):
    """As rows of the whole table, each with the split that it lies in."""
    folds = NestedFolds(task)
    for index, outer in zip(folds.training_set_of, folds.task.splits, strict=True):
        rows, splits = folds.inner(index)
        assert splits
        for train, test in splits:
            yield rows[train], rows[test], outer


@pytest.mark.parametrize("cv", [*SPLITTERS, LeaveOneOut()], ids=repr)
def test_inner_folds_stay_inside_the_training_rows(cv):
    for train, test, outer in inner_splits(Task(Ridge(), X, Y, cv=cv)):
        assert len(train) > 0 < len(test)
        assert not set(train) & set(test)
        assert set(train) | set(test) <= set(outer[0])


@pytest.mark.parametrize(
    "cv", [2, 5, GroupKFold(3), GroupShuffleSplit(1, random_state=0)], ids=repr
)
def test_inner_folds_keep_groups_whole(cv):
    for train, test, _ in inner_splits(Task(Ridge(), X, Y, cv=cv, params={"groups": GROUPS})):
        assert not set(GROUPS[train]) & set(GROUPS[test])


@pytest.mark.parametrize("n_splits", [2, 5, 9, 14])
@pytest.mark.parametrize("gap", [0, 3])
def test_inner_folds_never_learn_from_the_future(n_splits, gap):
    cv = TimeSeriesSplit(n_splits, test_size=6, gap=gap)
    for train, test, outer in inner_splits(Task(Ridge(), X, Y, cv=cv)):
        assert train.max() + gap < test.min()
        assert test.max() + gap < outer[1].min()


@pytest.mark.parametrize("cv", [GroupShuffleSplit(1, random_state=1), StratifiedGroupKFold(2)])
def test_parts_of_whole_groups_have_both_classes(cv):
    groups = np.arange(120) // 4
    labels = groups % 2
    table = X + 3 * np.outer(labels, np.arange(10) == 7)
    selector = ForwardSelector(RidgeClassifier(), scoring="roc_auc", cv=cv, **NESTED)
    selector.fit(table, labels, groups=groups)
    assert selector.support_[7]
    assert selector.support_.sum() < 5


def test_leave_one_out_takes_ten_searches_and_scores_every_row():
    scoring = "neg_mean_squared_error"
    assert NestedFolds(Task(Ridge(), X, Y, cv=LeaveOneOut())).n_training_sets == 10
    selector = AutoSelector(Ridge(), ["elimination"], scoring=scoring, cv=LeaveOneOut()).fit(X, Y)
    found = [selector.cv_results_[f"split{row}_test_score"][2] for row in range(120)]
    assert_allclose(found, cross_val_score(Ridge(), X[:, :3], Y, scoring=scoring, cv=LeaveOneOut()))


@pytest.mark.parametrize("n_splits", [2, 5, 10])
def test_inner_folds_have_every_class_of_a_sorted_table(n_splits):
    table, labels = make_classification(120, 5, weights=[0.8], shuffle=False, random_state=0)
    task = Task(RidgeClassifier(), table, labels, cv=StratifiedKFold(n_splits))
    for _, test, _ in inner_splits(task):
        assert_allclose(labels[test].mean(), labels.mean(), atol=0.06)


@pytest.mark.parametrize("cv", SPLITTERS, ids=repr)
def test_any_splitter_gives_the_true_columns(cv):
    selector = ForwardSelector(Ridge(), cv=cv, **NESTED).fit(X, Y)
    assert selector.support_[:3].all()
    assert selector.support_.sum() <= 4
    assert selector.held_out_score_ > 0.95
