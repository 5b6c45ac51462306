"""Which subset a wrapper selector chooses, and what it reports."""

import itertools
import time

import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import KMeans
from sklearn.datasets import load_wine, make_blobs, make_classification
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.metrics import silhouette_score
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeClassifier

from skunsup.feature_selection import (
    BackwardSelector,
    ForwardSelector,
    GeneticSelector,
    MIMICSelector,
    WrapperSelector,
)
from skunsup.optimize import MIMIC, GeneticAlgorithm

STOCHASTIC = ["hill_climbing", "annealing", "tabu", "genetic", "mimic"]
SEARCHES = ["forward", "backward", "exhaustive", *STOCHASTIC]


def chosen(selector):
    return selector.get_support(indices=True).tolist()


def sum_of_columns(columns, n_features=8, n_rows=80, noise=0.0):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_features))
    return X, X[:, columns].sum(axis=1) + noise * rng.normal(size=n_rows)


def numbered(n_features=5):
    """Data whose first row tells a scorer which columns it was given."""
    X, y = sum_of_columns([1, 2], n_features)
    return np.round(X / 100, 3) + np.arange(n_features), y


def columns_of(X):
    return np.round(X[0]).astype(int).tolist()


@pytest.mark.parametrize("direction", ["forward", "backward"])
# None of these meets a tie without gain, which scikit-learn settles by position.
@pytest.mark.parametrize("model", [Ridge(), GaussianNB(), KNeighborsRegressor(weights="distance")])
def test_greedy_search_agrees_with_scikit_learn(model, direction):
    X, y = make_classification(90, 7, n_informative=4, random_state=0)
    theirs = SequentialFeatureSelector(model, n_features_to_select=3, direction=direction, cv=3)
    ours = WrapperSelector(model, direction, n_features_to_select=3, cv=3).fit(X, y)
    assert chosen(ours) == chosen(theirs.fit(X, y))
    assert ours.best_score_ == pytest.approx(
        cross_val_score(model, ours.transform(X), y, cv=3).mean()
    )


@pytest.mark.parametrize("optimizer", SEARCHES)
def test_every_search_finds_the_best_of_a_size(optimizer):
    X, y = sum_of_columns([0, 3, 5], 7, noise=1)
    best = max(
        itertools.combinations(range(7), 3),
        key=lambda columns: cross_val_score(Ridge(), X[:, columns], y, cv=2).mean(),
    )
    selector = WrapperSelector(Ridge(), optimizer, n_features_to_select=3, cv=2, random_state=0)
    assert chosen(selector.fit(X, y)) == list(best)
    if optimizer in STOCHASTIC:
        assert set(selector.cv_results_["n_features"]) == {3}


@pytest.mark.parametrize("optimizer", SEARCHES)
@pytest.mark.parametrize("n_features", [4, 7])
def test_auto_keeps_every_term_of_a_sum_and_no_more(optimizer, n_features):
    X, y = sum_of_columns([0, 1, 2, 3], n_features)
    selector = WrapperSelector(LinearRegression(), optimizer, random_state=0)
    assert chosen(selector.fit(X, y)) == [0, 1, 2, 3]


@pytest.mark.parametrize("optimizer", ["forward", *STOCHASTIC])
@pytest.mark.sweep(every=3)
def test_defaults_work_on_many_columns(optimizer):
    X, y = sum_of_columns([5, 700, 1900], 2_000, 100, noise=0.1)
    found = chosen(WrapperSelector(Ridge(), optimizer, random_state=0).fit(X, y))
    assert {5, 700, 1900} <= set(found)
    assert len(found) < 20


def test_auto_stops_once_steps_do_not_pay():
    X, y = sum_of_columns([0, 1], 60, 200, noise=1)
    assert max(set(ForwardSelector(Ridge()).fit(X, y).best_by_size_) - {60}) < 15


@pytest.mark.parametrize(("wanted", "size"), [(8, 8), (1.0, 8), (0.49, 3), (0.01, 1), ((2, 5), 5)])
def test_sizes(wanted, size):
    X, y = sum_of_columns(list(range(8)))
    assert len(chosen(ForwardSelector(Ridge(), n_features_to_select=wanted).fit(X, y))) == size


def test_tol_stops_at_the_first_useless_step():
    X, _ = sum_of_columns([0])
    y = X[:, :3] @ [3, 2, 0.01]
    assert chosen(ForwardSelector(LinearRegression(), tol=0.01).fit(X, y)) == [0, 1]
    assert chosen(BackwardSelector(LinearRegression(), tol=-0.01).fit(X, y)) == [0, 1]


def test_floating_undoes_a_decoy():
    X, y = sum_of_columns([1, 2, 3], 6, 300)
    X[:, 0] = y + 0.7 * X[:, 0]
    options = {"estimator": LinearRegression(), "n_features_to_select": (1, 4)}
    assert chosen(ForwardSelector(**options).fit(X, y)) == [0, 1, 2, 3]
    assert chosen(ForwardSelector(**options, floating=True).fit(X, y)) == [1, 2, 3]


@pytest.mark.parametrize("engine", ["fast", "refit"])
def test_ties_go_to_the_lowest_column(engine):
    X, y = sum_of_columns([0], 1, noise=1)
    options = {"n_features_to_select": 1, "engine": engine}
    assert chosen(ForwardSelector(Ridge(), **options).fit(X.repeat(3, axis=1), y)) == [0]
    assert chosen(BackwardSelector(Ridge(), **options).fit(X.repeat(3, axis=1), y)) == [2]


@pytest.mark.parametrize("optimizer", SEARCHES)
def test_groups_move_together_and_fixed_columns_stay(optimizer):
    X, y = sum_of_columns([1, 4])
    frame = pd.DataFrame(X, columns=list("abcdefgh"))
    selector = WrapperSelector(
        Ridge(),
        optimizer,
        n_features_to_select=3,
        feature_groups=[["b", 6], ["c", "d"]],
        fixed_features=["h"],
        random_state=0,
    )
    assert selector.fit(frame, y).get_feature_names_out().tolist() == list("begh")
    for features in selector.cv_results_["features"]:
        assert 7 in features
        assert (1 in features, 2 in features) == (6 in features, 3 in features)


def test_only_fixed_columns():
    X, y = sum_of_columns([1, 4])
    for size in [2, "auto"]:
        selector = ForwardSelector(Ridge(), n_features_to_select=size, fixed_features=[1, 4])
        assert chosen(selector.fit(X, y)) == [1, 4]
    assert chosen(ForwardSelector(Ridge(), fixed_features=[0, 1]).fit(X[:, :2], y)) == [0, 1]


def test_results_table():
    X, y = load_wine(return_X_y=True)
    selector = ForwardSelector(GaussianNB(), n_features_to_select=2, cv=3).fit(X, y)
    table = pd.DataFrame(selector.cv_results_)
    assert len(table) == selector.n_evaluations_ == 13 + 12
    for row in table.iloc[[0, 20]].itertuples():
        scores = cross_val_score(GaussianNB(), X[:, row.features], y, cv=3)
        assert (row.mean_test_score, row.std_test_score, row.split2_test_score) == pytest.approx(
            (scores.mean(), scores.std(), scores[2])
        )
    assert selector.best_by_size_[2]["features"] == tuple(chosen(selector))
    assert len(selector.set_params(n_features_to_select=1).fit(X, y).cv_results_["features"]) == 13


@pytest.mark.parametrize(
    ("preset", "optimizer", "options"),
    [
        (GeneticSelector, GeneticAlgorithm, {"selection": "roulette", "population_size": 8}),
        (MIMICSelector, MIMIC, {"model": "chain", "elite_fraction": 0.4}),
    ],
)
def test_presets_equal_the_general_selector(preset, optimizer, options):
    X, y = sum_of_columns([1, 4], 20, noise=1)
    shared = {"max_evaluations": 100, "random_state": 0}
    flat = preset(Ridge(), **options, **shared).fit(X, y)
    nested = WrapperSelector(Ridge(), optimizer(**options), **shared).fit(X, y)
    assert flat.cv_results_["features"] == nested.cv_results_["features"]


def test_a_clusterer_needs_no_target():
    X = np.random.default_rng(0).normal(size=(90, 4))
    X[:, 2] = make_blobs(90, centers=[[0], [9], [18]], random_state=0)[0][:, 0]

    def silhouette(model, X, y=None):
        return silhouette_score(X, model.predict(X))

    selector = ForwardSelector(KMeans(3), n_features_to_select=1, scoring=silhouette, cv=2)
    assert chosen(selector.fit(X)) == [2]


def test_unseeded_folds_are_drawn_once():
    X, y = sum_of_columns([0], 1, noise=1)
    selector = ForwardSelector(
        Ridge(), n_features_to_select=1, cv=KFold(shuffle=True), engine="refit"
    )
    assert len(set(selector.fit(X.repeat(4, axis=1), y).cv_results_["split0_test_score"])) == 1


def test_a_grid_reaches_the_inner_estimator():
    X, y = sum_of_columns([0, 1], noise=0.1)
    steps = [("select", ForwardSelector(Ridge(), n_features_to_select=2)), ("model", Ridge())]
    grid = GridSearchCV(Pipeline(steps), {"select__estimator__alpha": [1e6]}, cv=2).fit(X, y)
    assert grid.best_estimator_["select"].best_score_ < 0.01


@pytest.mark.parametrize("racing", [False, True])
@pytest.mark.parametrize("fault", ["nan", "error"])
def test_subsets_without_a_score_rank_last(fault, racing):
    def scorer(model, X, y):
        if 0 in columns_of(X):
            return np.nan if fault == "nan" else 1 / 0
        return model.score(X, y)

    selector = ForwardSelector(
        LinearRegression(), n_features_to_select=2, scoring=scorer, racing=racing
    )
    with pytest.warns(FitFailedWarning, match="2 of 9 subsets") as caught:
        assert chosen(selector.fit(*numbered())) == [1, 2]
    assert len(caught) == 1


@pytest.mark.parametrize("racing", [False, True])
@pytest.mark.parametrize("optimizer", SEARCHES)
def test_the_real_error_is_raised_if_nothing_scores(optimizer, racing):
    selector = WrapperSelector(Ridge(), optimizer, scoring=lambda *_: {}["absent"], racing=racing)
    with pytest.raises(KeyError, match="absent"):
        selector.fit(*numbered())


@pytest.mark.parametrize("optimizer", STOCHASTIC)
def test_the_budget_holds(optimizer):
    X, y = sum_of_columns([0, 1], 30, noise=1)
    for budget in [1, 3, 57]:
        selector = WrapperSelector(Ridge(), optimizer, max_evaluations=budget, random_state=0)
        assert 0 < selector.fit(X, y).n_evaluations_ <= budget


def test_a_greedy_search_cut_short_finishes_from_its_ranking():
    X, y = sum_of_columns([1, 4, 6], n_rows=400)
    selector = ForwardSelector(Ridge(), n_features_to_select=3, max_evaluations=10)
    with pytest.warns(ConvergenceWarning, match="last ranking"):
        assert chosen(selector.fit(X, y)) == [1, 4, 6]
    assert selector.n_evaluations_ <= 10


@pytest.mark.parametrize("racing", [False, True])
def test_max_time_ends_with_the_best_so_far(monkeypatch, racing):
    now = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])

    def scorer(model, X, y):
        now[0] += 1
        return model.score(X, y)

    X, y = sum_of_columns([0, 1], 40)
    selector = GeneticSelector(Ridge(), scoring=scorer, cv=2, max_time=100, racing=racing)
    assert selector.fit(X, y).support_.any()
    assert 100 <= now[0] <= 100 + 2 * 20 + 2


@pytest.mark.parametrize("racing", [False, True])
def test_ctrl_c_is_raised_again_and_keeps_the_best(racing):
    def scorer(model, X, y):
        if X.shape[1] == 3:
            raise KeyboardInterrupt
        return model.score(X, y)

    selector = ForwardSelector(Ridge(), n_features_to_select=4, scoring=scorer, racing=racing)
    X, y = sum_of_columns([2, 5])
    with pytest.raises(KeyboardInterrupt):
        selector.fit(X, y)
    assert chosen(selector) == [2, 5]
    pipeline = Pipeline([("select", selector), ("model", Ridge())])
    with pytest.raises(KeyboardInterrupt):
        GridSearchCV(pipeline, {"model__alpha": [1, 2]}).fit(X, y)


def test_verbose_shows_the_best_score_and_size(capsys):
    ForwardSelector(LinearRegression(), verbose=1).fit(*sum_of_columns([0, 2], 3))
    assert "best 1.0000 with" in capsys.readouterr().err


class NeverFitted(Ridge):
    def fit(self, X, y):
        pytest.fail("A wrong parameter must be refused before any fit.")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"optimizer": "best"}, "optimizer must be one of 'forward'"),
        ({"optimizer": "newton"}, "only a Box"),
        ({"optimizer": GeneticAlgorithm(elitism=2)}, "elitism must be"),
        ({"optimizer": "exhaustive", "max_evaluations": 100}, "needs 255 evaluations"),
        ({"n_features_to_select": 9}, "more than the 8 columns"),
        ({"n_features_to_select": 0}, "must be a positive integer"),
        ({"n_features_to_select": True}, "must be a positive integer"),
        ({"n_features_to_select": "all"}, "must be a positive integer"),
        ({"n_features_to_select": (4, 2)}, "min <= max"),
        ({"n_features_to_select": 1, "fixed_features": [0, 1]}, "less than the 2 fixed"),
        ({"fixed_features": ["z"]}, "'z', which is not a column"),
        ({"fixed_features": "a"}, "must be a list"),
        ({"fixed_features": [8]}, "positions from 0 to 7"),
        ({"feature_groups": [["a", "b"], [1, 2]]}, "overlap in the column 'b'"),
        ({"feature_groups": [0, 0, 1]}, "Each group"),
        ({"scoring": "best"}, "scoring"),
        ({"scoring": ["r2", "max_error"]}, "one metric"),
        ({"cv": 1}, "at least 2 folds"),
        ({"engine": "turbo"}, "engine must be"),
        ({"engine": "fast"}, "not this NeverFitted"),
        ({"max_evaluations": 0}, "max_evaluations must be"),
        ({"max_time": -1}, "max_time must be"),
        ({"n_jobs": 0}, "n_jobs must be"),
        ({"random_state": "seed"}, "random_state must be"),
        ({"checkpoint": 3}, "checkpoint must be"),
    ],
)
def test_wrong_parameters_are_refused_before_fitting(options, message):
    X, y = sum_of_columns([0])
    with pytest.raises((TypeError, ValueError), match=message):
        WrapperSelector(NeverFitted(), **options).fit(pd.DataFrame(X, columns=list("abcdefgh")), y)


@pytest.mark.parametrize("model", [Ridge(alpha=-1), DecisionTreeClassifier(max_depth=0)])
def test_a_wrong_parameter_of_the_estimator_is_raised(model):
    with pytest.raises(ValueError, match="parameter of"):
        ForwardSelector(model).fit(*load_wine(return_X_y=True))
