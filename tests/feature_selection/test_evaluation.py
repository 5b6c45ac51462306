"""Nested cross-validation and stability selection."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.base import clone
from sklearn.datasets import load_wine
from sklearn.exceptions import FitFailedWarning
from sklearn.feature_selection import RFE, SelectKBest, f_regression
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

from skunsup.feature_selection import (
    ForwardSelector,
    GeneticSelector,
    StabilitySelector,
    evaluate_selection,
)

RNG = np.random.default_rng(0)
X = RNG.normal(size=(120, 12))
Y = X[:, 2] + X[:, 7] + RNG.normal(size=120) / 2
GROUPS, WEIGHTS = np.arange(120) // 10, RNG.uniform(0.1, 3, size=120)


def test_scores_are_those_of_a_cross_validated_pipeline():
    wine, y = load_wine(return_X_y=True, as_frame=True)
    selector = ForwardSelector(GaussianNB(), n_features_to_select=3, scoring="f1_macro")
    report = evaluate_selection(selector, wine, y, n_jobs=2)
    pipeline = make_pipeline(selector, GaussianNB())
    for scores, model in [(report.test_scores, pipeline), (report.baseline_scores, GaussianNB())]:
        np.testing.assert_allclose(scores, cross_val_score(model, wine, y, scoring="f1_macro"))
    assert "flavanoids (" in str(report)


def test_stability_is_kunchevas_index_at_a_fixed_size():
    report = evaluate_selection(ForwardSelector(Ridge(), n_features_to_select=5), X, Y)
    shared = (report.supports.astype(int) @ report.supports.T)[np.triu_indices(5, 1)].mean()
    assert report.stability == pytest.approx((shared * 12 - 5**2) / (5 * (12 - 5)))
    assert report.selection_frequency[[2, 7]].tolist() == [1, 1]


def test_noise_is_reported_as_chance():
    noise, y = np.random.default_rng(0).normal(size=(200, 500)), np.arange(200) % 2
    report = evaluate_selection(ForwardSelector(RidgeClassifier()), noise, y)
    assert report.search_scores.mean() > 0.68
    assert report.test_scores.mean() == pytest.approx(0.5, abs=0.08)


@pytest.mark.parametrize("is_routed", [False, True])
def test_groups_and_weights_reach_both_loops(is_routed):
    with config_context(enable_metadata_routing=is_routed):
        model = Ridge()
        if is_routed:
            model.set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        selector = ForwardSelector(model, n_features_to_select=2, cv=3)
        params = {"groups": GROUPS, "sample_weight": WEIGHTS}
        report = evaluate_selection(selector, X, Y, cv=GroupKFold(3), params=params)
        train, test = next(GroupKFold(3).split(X, Y, GROUPS))
        selector.fit(X[train], Y[train], groups=GROUPS[train], sample_weight=WEIGHTS[train])
    kept = selector.transform(X)
    model = Ridge().fit(kept[train], Y[train], WEIGHTS[train])
    assert report.search_scores[0] == selector.best_score_
    assert report.test_scores[0] == pytest.approx(model.score(kept[test], Y[test], WEIGHTS[test]))


def test_other_selectors_can_be_evaluated():
    stable = StabilitySelector(ForwardSelector(Ridge()), n_resamples=5, random_state=0)
    for selector in [RFE(Ridge(), n_features_to_select=2), stable]:
        report = evaluate_selection(selector, X, Y, params={"groups": GROUPS})
        assert report.test_scores.mean() > 0.8
        assert "own score" not in str(report)
    with pytest.raises(TypeError, match="no estimator"):
        evaluate_selection(SelectKBest(), X, Y)


@pytest.mark.parametrize(
    "selector", [ForwardSelector(Ridge(), n_features_to_select=4), SelectKBest(f_regression, k=4)]
)
def test_stability_selection_keeps_only_the_real_columns(selector):
    frame = pd.DataFrame(X, columns=list("abcdefghijkl"))
    stable = StabilitySelector(selector, threshold=0.9, random_state=0).fit(frame, Y)
    assert stable.get_feature_names_out().tolist() == ["c", "h"]
    assert stable.selection_frequency_.sum() == pytest.approx(4)


def test_subsamples_keep_classes_and_whole_groups():
    seen = []

    def spy(X, y):
        seen.append(X[:, 0].astype(int))
        return np.ones(1)

    rows, y = np.arange(120.0)[:, None], np.arange(120) < 10
    stable = StabilitySelector(SelectKBest(spy, k=1), n_resamples=5, random_state=0).fit(rows, y)
    assert {(len(set(sample)), y[sample].sum()) for sample in seen} == {(60, 5)}
    seen.clear()
    clone(stable).fit(rows, y, groups=GROUPS)
    assert {count for sample in seen for count in np.bincount(GROUPS[sample])} == {0, 10}


def test_a_model_that_needs_selection_is_still_evaluated():
    class Narrow(Ridge):
        def fit(self, X, y):
            if X.shape[1] > 2:
                raise ValueError("too wide")
            return super().fit(X, y)

    with pytest.warns(FitFailedWarning, match="too wide"):
        report = evaluate_selection(ForwardSelector(Narrow(), n_features_to_select=2), X, Y, cv=2)
    assert np.isnan(report.baseline_scores).all()
    assert report.selection_frequency[[2, 7]].tolist() == [1, 1]


def test_an_unseeded_selector_gives_one_report():
    selector = GeneticSelector(Ridge(), max_evaluations=20)
    np.testing.assert_array_equal(*(evaluate_selection(selector, X, Y).supports for _ in "ab"))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.DataConversionWarning")
def test_stability_reads_a_column_as_y_and_refuses_missing_groups():
    selector = StabilitySelector(SelectKBest(k=5), n_resamples=8, random_state=0)
    np.testing.assert_array_equal(
        *(clone(selector).fit(X, y).selection_frequency_ for y in (Y > 1, (Y > 1)[:, None]))
    )
    with pytest.raises(ValueError, match="groups has missing"):
        selector.fit(X, Y > 1, groups=np.where(GROUPS, GROUPS, np.nan))


@pytest.mark.parametrize("is_routed", [False, True])
def test_a_filter_and_a_wrapper_are_evaluated_together(is_routed):
    steps = SelectKBest(f_regression, k=5), ForwardSelector(Ridge(), n_features_to_select=2)
    params = {"groups": GROUPS}
    with config_context(enable_metadata_routing=is_routed):
        report = evaluate_selection(make_pipeline(*steps), X, Y, cv=GroupKFold(3), params=params)
    with config_context(enable_metadata_routing=True):
        model = make_pipeline(*steps, Ridge())
        expected = cross_val_score(model, X, Y, cv=GroupKFold(3), params=params)
    np.testing.assert_allclose(report.test_scores, expected)
    assert np.flatnonzero(report.selection_frequency == 1).tolist() == [2, 7]
    assert np.isfinite(report.search_scores).all()


def test_a_pipeline_step_that_is_no_selector_is_refused():
    with pytest.raises(TypeError, match=r"get_support; got Ridge\(\)"):
        evaluate_selection(make_pipeline(ForwardSelector(Ridge()), Ridge()), X, Y)


def test_an_empty_stable_choice_names_a_threshold_that_keeps_some():
    noise = np.random.default_rng(1).normal(size=120)
    selector = StabilitySelector(
        SelectKBest(f_regression, k=1), n_resamples=9, threshold=1.0, random_state=0
    )
    with pytest.warns(UserWarning, match="none is kept") as caught:
        selector.fit(X, noise)
    threshold, n_kept = re.search(r"=([\d.]+) would keep (\d+)", str(caught[0].message)).groups()
    selector.set_params(threshold=float(threshold)).fit(X, noise)
    assert selector.support_.sum() == int(n_kept) > 0
