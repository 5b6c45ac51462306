"""AutoSelector: its answer, its scores, and the data and models that it serves."""

import logging
import pickle
import time

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification, make_regression
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning
from sklearn.feature_selection import SelectKBest, VarianceThreshold, f_regression
from sklearn.impute import SimpleImputer
from sklearn.linear_model import BayesianRidge, Lasso, LinearRegression, Ridge, RidgeClassifier
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    LeaveOneOut,
    TimeSeriesSplit,
    cross_val_score,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from skunsup.feature_selection import (
    AutoSelector,
    FilterSelector,
    GeneticSelector,
    MIMICSelector,
    evaluate_selection,
)

RNG = np.random.default_rng(0)
X = RNG.normal(size=(150, 30))
TRUE = [4, 11, 27]
Y = X[:, TRUE] @ [3, -2, 1.5] + 0.5 * RNG.normal(size=150)
OWN = ["filter", "elimination", "forward"]


def auto(estimator=None, *methods, **settings):
    estimator = Ridge() if estimator is None else estimator
    return AutoSelector(estimator, methods or OWN, random_state=0, **settings)


def kept(selector):
    return selector.get_support(indices=True).tolist()


def path(selector, method):
    results = pd.DataFrame(selector.cv_results_)
    return results[results["method"] == method].set_index("n_features")["mean_test_score"]


def assert_same_results(first, second):
    pd.testing.assert_frame_equal(pd.DataFrame(first.cv_results_), pd.DataFrame(second.cv_results_))
    assert_array_equal(first.ranking_, second.ranking_)


@pytest.mark.parametrize("method", OWN)
def test_each_method_finds_the_true_columns_in_order(method):
    selector = auto(Ridge(), method).fit(X, Y)
    assert kept(selector) == TRUE
    assert selector.ranking_[TRUE].tolist() == [1, 2, 3]
    assert sorted(selector.ranking_) == list(range(1, 31))
    assert selector.method_ == method
    assert_allclose(selector.predict(X), Ridge().fit(X[:, TRUE], Y).predict(X[:, TRUE]))


def test_a_path_is_what_a_grid_search_over_a_pipeline_scores():
    selector = auto(Ridge(), SelectKBest(f_regression, k="all")).fit(X, Y)
    scores = path(selector, "SelectKBest")
    pipeline = make_pipeline(SelectKBest(f_regression), Ridge())
    grid = GridSearchCV(pipeline, {"selectkbest__k": scores.index.tolist()}).fit(X, Y)
    assert_allclose(scores, grid.cv_results_["mean_test_score"])
    assert selector.baseline_score_ == pytest.approx(cross_val_score(Ridge(), X, Y).mean())


def test_elimination_tells_a_cause_from_its_echo():
    table = X.copy()
    table[:, 0] = Y + 3 * X[:, 0] + 3 * X[:, 1]
    selector = auto(Ridge(), "elimination", max_features=3).fit(table, Y)
    assert kept(selector) == TRUE


def test_the_filter_sees_columns_that_matter_only_together():
    table = np.random.default_rng(0).uniform(-1, 1, size=(400, 20))
    selector = auto(KNeighborsClassifier()).fit(table, table[:, 3] * table[:, 15] > 0)
    assert kept(selector) == [3, 15]
    assert path(selector, "filter")[2] > 0.9


def test_the_filter_reads_only_the_order_of_values():
    table = X.round(1)
    stretched = auto(Ridge(), "filter", max_features=3).fit(np.exp(4 * table), Y)
    plain = auto(Ridge(), "filter", max_features=3).fit(table, Y)
    assert_array_equal(stretched.ranking_, plain.ranking_)


def test_no_ranking_sees_the_rows_that_score_it():
    held_out = []
    best = []
    for seed in range(12):
        noise = np.random.default_rng(seed).normal(size=(60, 300))
        selector = auto(GaussianNB()).fit(noise, np.arange(60) % 2)
        held_out.append(selector.held_out_score_)
        best.append(selector.cv_results_["mean_test_score"].max())
    assert np.mean(held_out) == pytest.approx(0.5, abs=0.05)
    assert np.mean(best) > np.mean(held_out) + 0.07


@pytest.mark.exhaustive
def test_the_held_out_score_foretells_that_on_new_rows():
    errors = []
    for seed in range(12):
        table, labels = make_classification(2_200, 60, n_informative=5, random_state=seed)
        selector = auto(RidgeClassifier()).fit(table[:200], labels[:200])
        errors.append(selector.held_out_score_ - selector.score(table[200:], labels[200:]))
    # One error is about 0.04, so this is under three standard errors of their mean.
    assert abs(np.mean(errors)) < 0.03


def test_it_says_when_selection_does_not_help(caplog):
    with caplog.at_level(logging.WARNING, "skunsup"):
        selector = auto(LinearRegression()).fit(X, X.sum(axis=1))
    assert selector.support_.all()
    assert selector.method_ == "all"
    assert selector.held_out_score_ == selector.baseline_score_
    assert caplog.messages == [selector.summary().splitlines()[0]]
    assert "does not help" in caplog.text


def test_one_unlucky_fold_does_not_bring_back_every_column():
    # On one fold the filter's third column is a wrong one, and the other folds choose just that.
    table, target = make_regression(
        100, 50, n_informative=3, noise=10, shuffle=False, random_state=3
    )
    selector = auto().fit(table, target)
    assert selector.support_[:3].all()
    assert selector.support_.sum() <= 4


def test_max_features_rules_out_all_columns():
    selector = auto(LinearRegression(), max_features=0.2).fit(X, X.sum(axis=1))
    assert selector.support_.sum() <= 6
    assert selector.held_out_score_ < selector.baseline_score_


def test_groups_of_columns_and_fixed_ones():
    selector = auto(feature_groups=[[4, 5]], fixed_features=[0]).fit(X, Y)
    assert kept(selector) == [0, 4, 5, 11, 27]
    assert selector.ranking_[[0, 4, 5, 11, 27]].tolist() == [1, 2, 2, 3, 4]


@pytest.mark.parametrize("width", [1, 2])
def test_very_few_columns(width):
    assert auto().fit(X[:, TRUE[:width]], Y).support_.all()


@pytest.mark.parametrize(
    "selector",
    [
        GeneticSelector(Ridge(), max_evaluations=1_500),
        MIMICSelector(Ridge(), max_evaluations=1_500),
        FilterSelector("tree"),
    ],
    ids=lambda selector: type(selector).__name__,
)
def test_other_selectors_join_as_methods(selector):
    fitted = auto(Ridge(), selector).fit(X, Y)
    assert set(TRUE) <= set(kept(fitted))
    assert fitted.method_ == type(selector).__name__
    assert not hasattr(selector, "support_")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"methods": "filter"}, "methods must be a list"),
        ({"methods": []}, "methods must be a list"),
        ({"methods": ["lasso"]}, "methods must be a list"),
        ({"methods": [VarianceThreshold()]}, "VarianceThreshold in methods gives no ranking_"),
        ({"max_features": 0}, "max_features=0"),
        ({"max_features": 1, "fixed_features": [0, 1]}, "less than the 2 fixed_features"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        AutoSelector(Ridge(), **settings).fit(X, Y)


def test_many_classes_named_by_text():
    table, labels = make_classification(
        400, 30, n_informative=4, n_redundant=0, n_classes=6, n_clusters_per_class=1,
        class_sep=2, shuffle=False, random_state=0,
    )  # fmt: skip
    selector = auto(KNeighborsClassifier()).fit(table, np.array(list("abcdef"))[labels])
    assert kept(selector) == [0, 1, 2, 3]


def test_several_targets():
    table, targets = make_regression(
        150, 20, n_informative=3, n_targets=2, noise=5, shuffle=False, random_state=0
    )
    assert kept(auto().fit(table, targets)) == [0, 1, 2]


@pytest.mark.parametrize("method", OWN)
@pytest.mark.parametrize("library", ["pandas", "polars"])
@pytest.mark.sweep(every=3)
def test_a_mixed_frame(method, library):
    rng = np.random.default_rng(0)
    towns = rng.choice(["Ys", "Ur", "Oz"], size=150)
    columns = {f"x{at}": X[:, at].copy() for at in range(10)}
    columns["x4"][::15] = np.nan
    columns |= {"town": towns.tolist(), "street": rng.choice(list("abcde"), size=150).tolist()}
    frame = pytest.importorskip(library).DataFrame(columns)
    target = X[:, 4] + 3 * (towns == "Ur") + 0.2 * rng.normal(size=150)
    encode = make_column_transformer(
        (OneHotEncoder(), ["town", "street"]), remainder=SimpleImputer()
    )
    selector = auto(make_pipeline(encode, Ridge()), method).fit(frame, target)
    assert selector.get_feature_names_out().tolist() == ["x4", "town"]
    assert (selector.engine_, selector.n_refits_) == ("fast", 0)
    assert "Best first: town, x4." in str(selector)
    assert selector.score(frame, target) > 0.9


@pytest.mark.parametrize(
    "convert", [sparse.csr_array, sparse.csc_matrix, np.ndarray.tolist, np.asfortranarray]
)
def test_other_containers_give_the_same_answer(convert):
    table = np.where(np.abs(X) > 0.5, X, 0)
    expected = auto().fit(table, Y)
    selector = auto().fit(convert(table), Y)
    assert kept(selector) == kept(expected)
    assert_allclose(path(selector, "filter"), path(expected, "filter"), atol=1e-3)


def test_a_forest_takes_the_fast_engine_unasked():
    selector = auto(RandomForestClassifier(20)).fit(X[:, :12], X[:, 4] > 0)
    assert (selector.engine_, selector.n_refits_) == ("fast", 0)
    assert kept(selector) == [4]


def test_a_model_without_a_fast_family_gets_a_shortlist():
    selector = auto(BayesianRidge(), "forward", cv=3).fit(X, Y)
    assert selector.engine_ == "refit"
    assert kept(selector) == TRUE
    # Twelve full steps in each of three folds would take over 1,700 fits.
    assert selector.n_refits_ < 900


@pytest.mark.parametrize("is_routed", [False, True])
def test_groups_of_rows_hide_a_column_that_only_names_them(is_routed):
    rng = np.random.default_rng(0)
    groups = np.arange(240) // 8
    signal = rng.normal(size=30)
    labels = (signal + 0.7 * rng.normal(size=30) > 0)[groups]
    table = np.c_[signal[groups] + 0.5 * rng.normal(size=240), 100 * rng.permutation(30)[groups]]
    order = rng.permutation(240)
    table, labels, groups = table[order], labels[order], groups[order]
    selector = auto(KNeighborsClassifier(), "forward", max_features=1)
    assert kept(selector.fit(table, labels)) == [1]
    with sklearn.config_context(enable_metadata_routing=is_routed):
        assert kept(selector.set_params(cv=GroupKFold(5)).fit(table, labels, groups=groups)) == [0]


def test_time_ordered_folds_rank_from_the_past_alone():
    lasts = []

    class Spy(BaseEstimator):
        def fit(self, table, target):
            lasts.append(table[:, 0].max())
            self.ranking_ = np.arange(table.shape[1])
            return self

    table = np.c_[np.arange(150), X]
    selector = auto(Ridge(), "forward", Spy(), cv=TimeSeriesSplit(4)).fit(table, Y)
    assert lasts == [29, 59, 89, 119]
    assert kept(selector) == [column + 1 for column in TRUE]


@pytest.mark.parametrize("method", OWN)
def test_rows_without_weight_have_no_say(method):
    is_decoy = np.arange(150) % 2 == 0
    target = np.where(is_decoy, 10 * X[:, 0], 3 * X[:, 4] + 0.3 * X[::-1, 0])
    selector = auto(Ridge(), method, max_features=1)
    assert kept(selector.fit(X, target)) == [0]
    assert kept(selector.fit(X, target, sample_weight=1.0 * ~is_decoy)) == [4]


def test_a_method_that_takes_no_weights_is_named():
    with pytest.warns(UserWarning, match="SelectKBest takes no sample_weight"):
        auto(Ridge(), SelectKBest(f_regression)).fit(X, Y, sample_weight=np.ones(150))


def test_sizes_that_fail_are_not_chosen():
    def needs_five(model, table, target):
        return model.score(table, target) if table.shape[1] >= 5 else np.nan

    with pytest.warns(FitFailedWarning, match="4 of"):
        selector = auto(Ridge(), "filter", scoring=needs_five).fit(X, Y)
    assert selector.support_.sum() >= 5
    assert selector.support_[TRUE].all()


def test_a_model_that_always_fails_raises_its_own_error():
    with pytest.raises(ValueError, match="alpha"):
        auto(Lasso(alpha=-1)).fit(X, Y)


@pytest.mark.usefixtures("fine_clock")
def test_no_time_still_gives_an_answer_and_a_warning():
    with pytest.warns(ConvergenceWarning, match="max_time has cut short or left out forward"):
        selector = auto(max_time=1e-6).fit(X, Y)
    assert selector.support_[TRUE].all()
    assert_same_results(auto(max_time=1e4).fit(X, Y), auto().fit(X, Y))


def test_ample_time_does_not_lengthen_a_stochastic_method():
    selector = auto(Ridge(), GeneticSelector(Ridge()), cv=2)
    unlimited = clone(selector).fit(X[:, :14], Y)
    assert_same_results(selector.set_params(max_time=600).fit(X[:, :14], Y), unlimited)


def test_a_method_that_overruns_is_dropped_and_the_others_are_scored(monkeypatch):
    now = [0.0]
    for name in ["time", "monotonic"]:
        monkeypatch.setattr(time, name, lambda: now[0])

    class Slow(BaseEstimator):
        def fit(self, table, target):
            now[0] += 100
            self.ranking_ = np.arange(table.shape[1])
            return self

    with pytest.warns(ConvergenceWarning, match="left out Slow. "):
        selector = auto(Ridge(), "filter", Slow(), max_time=10).fit(X, Y)
    assert now[0] == 100
    assert kept(selector) == TRUE
    assert "cut the comparison short" in selector.summary()


def test_a_forward_search_that_can_fit_nothing_warns():
    with pytest.warns(FitFailedWarning, match="forward search no subset could be fitted"):
        auto(KNeighborsRegressor(30), "forward").fit(X[:40, :6], Y[:40])


def test_a_sparse_frame_reaches_a_selector():
    frame = pd.DataFrame(np.where(np.abs(X) > 0.3, X, 0)).add_prefix("x")
    selector = auto(Ridge(), SelectKBest(f_regression))
    expected = kept(selector.fit(frame, Y))
    assert kept(selector.fit(frame.astype(pd.SparseDtype(float, 0)), Y)) == expected


@pytest.mark.parametrize(
    "settings",
    [{}, {"scoring": "f1"}, {"scoring": "f1_macro"}, {"cv": LeaveOneOut()}],
    ids=repr,
)
@pytest.mark.exhaustive
def test_noise_is_mostly_called_chance(settings):
    n_called = 0
    for seed in range(10):
        rng = np.random.default_rng(seed)
        selector = auto(GaussianNB(), "filter", **settings)
        selector.fit(rng.normal(size=(40, 20)), rng.permutation(40) % 2)
        n_called += "above chance" in selector.summary()
    assert n_called >= 7


def test_a_broken_run_resumes_from_its_checkpoint(tmp_path, monkeypatch):
    selector = auto(BayesianRidge(), cv=3, refit=False)
    whole = clone(selector).fit(X[:, :8], Y)
    selector.set_params(checkpoint=tmp_path / "scores.db")
    calls = []
    fit = BayesianRidge.fit

    def interrupted(self, X, y, sample_weight=None):
        calls.append(1)
        if len(calls) == whole.n_refits_ // 2:
            raise KeyboardInterrupt
        return fit(self, X, y, sample_weight)

    monkeypatch.setattr(BayesianRidge, "fit", interrupted)
    with pytest.raises(KeyboardInterrupt):
        selector.fit(X[:, :8], Y)
    assert_same_results(selector.fit(X[:, :8], Y), whole)
    assert 0 < selector.n_refits_ < 0.7 * whole.n_refits_
    assert selector.fit(X[:, :8], Y).n_refits_ == 0


@pytest.mark.parametrize("model", [Ridge(), BayesianRidge()], ids=repr)
@pytest.mark.exhaustive
def test_workers_change_nothing(model):
    selector = auto(model, cv=3)
    alone = clone(selector).fit(X[:, :8], Y)
    assert_same_results(selector.set_params(n_jobs=2).fit(X[:, :8], Y), alone)


def test_it_can_be_evaluated_tuned_and_stored():
    report = evaluate_selection(auto(), X, Y, cv=3)
    assert report.test_scores.mean() > report.baseline_scores.mean()
    grid = GridSearchCV(auto(), {"estimator__alpha": [1, 1e4]}, cv=2).fit(X, Y)
    assert grid.best_params_ == {"estimator__alpha": 1}
    stored = pickle.dumps(grid.best_estimator_)
    assert b"feature_selection._" not in stored
    assert pickle.loads(stored).summary() == grid.best_estimator_.summary()


def test_the_summary_is_printed_on_request_and_names_stay_text(capsys):
    frame = pd.DataFrame(X).add_prefix("<b>")
    selector = auto(verbose=1).fit(frame, Y)
    assert capsys.readouterr().out.startswith("Kept 3 of 30 columns.")
    assert "&lt;b&gt;4" in selector._repr_html_()
    assert "<b>4" not in selector._repr_html_()
