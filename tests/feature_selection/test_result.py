"""What a fitted wrapper hands back: a model, a ranking, other sizes, and a summary."""

import pickle
import subprocess
import sys
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from skunsup.feature_selection import (
    BackwardSelector,
    ForwardSelector,
    GeneticSelector,
    MIMICSelector,
    WrapperSelector,
)

RNG = np.random.default_rng(0)
X = RNG.normal(size=(200, 6))
# By falling worth: e, b, d, a.
Y = X @ [0.5, 2, 0, 1, 4, 0] + 0.1 * RNG.normal(size=200)
LABELS = np.where(Y > 0, "up", "down")
FRAME = pd.DataFrame(X, columns=list("abcdef"))


@pytest.mark.parametrize(
    "kind", [WrapperSelector, ForwardSelector, BackwardSelector, GeneticSelector, MIMICSelector]
)
def test_a_refitted_selector_answers_as_its_model_on_the_chosen_columns(kind):
    selector = kind(LogisticRegression(), n_features_to_select=2, refit=True, random_state=0)
    selector.fit(FRAME, LABELS)
    chosen = FRAME[["b", "e"]]
    model = LogisticRegression().fit(chosen, LABELS)
    for method in ("predict", "predict_proba", "predict_log_proba", "decision_function"):
        expected = getattr(model, method)(chosen)
        np.testing.assert_array_equal(getattr(selector, method)(FRAME), expected)
    weights = RNG.random(200)
    assert selector.score(FRAME, LABELS, weights) == model.score(chosen, LABELS, weights)
    assert selector.classes_.tolist() == ["down", "up"]


def test_a_selector_has_only_the_methods_that_it_can_serve():
    plain = ForwardSelector(RidgeClassifier()).fit(X, LABELS)
    assert not any(hasattr(plain, name) for name in ("predict", "score", "classes_", "estimator_"))
    assert not is_classifier(plain)
    refitted = ForwardSelector(RidgeClassifier(), refit=True)
    assert is_classifier(refitted)
    assert hasattr(refitted, "decision_function")
    assert not hasattr(refitted, "predict_proba")
    assert is_regressor(ForwardSelector(Ridge(), refit=True))


def test_fitting_again_without_refit_drops_the_old_model():
    selector = ForwardSelector(Ridge(), refit=True).fit(X, Y)
    assert not hasattr(selector.set_params(refit=False).fit(X, Y), "estimator_")


def test_the_final_fit_is_weighted_with_routing_on_or_off():
    weights = RNG.random(200)
    model = Ridge().fit(X[:, [4]], Y, weights)
    selector = ForwardSelector(Ridge(), n_features_to_select=1, refit=True)
    assert selector.fit(X, Y, sample_weight=weights).estimator_.coef_ == model.coef_
    with config_context(enable_metadata_routing=True):
        selector.estimator.set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        pipeline = make_pipeline(selector).fit(X, Y, sample_weight=weights)
        expected = model.score(X[:, [4]], Y, weights)
        assert pipeline.score(X, Y, sample_weight=weights) == pytest.approx(expected)
        assert pipeline.score(X, Y) == pytest.approx(model.score(X[:, [4]], Y))


def test_a_refitted_selector_is_tuned_like_any_model():
    selector = ForwardSelector(LogisticRegression(), refit=True)
    grid = GridSearchCV(selector, {"n_features_to_select": [1, 3]}, scoring="roc_auc", cv=2)
    assert grid.fit(X, LABELS).best_params_ == {"n_features_to_select": 3}


def test_the_model_is_deployed_without_skunsup(tmp_path):
    table = FRAME.assign(e=np.where(X[:, 4] > 0, "high", "low"), f="same")
    encode = make_column_transformer(
        (OneHotEncoder(sparse_output=False), ["e", "f"]),
        (StandardScaler(), make_column_selector(dtype_include="number")),
    )
    booster = HistGradientBoostingRegressor(max_iter=10, monotonic_cst=[0, 0, 0, 1, 1, 0, 1])
    selector = ForwardSelector(
        make_pipeline(encode, booster), n_features_to_select=2, cv=2, refit=True
    )
    selector.fit(table, Y)
    assert selector.estimator_[0].transformers[0][2] == ["e"]
    assert selector.estimator_[1].monotonic_cst == [0, 0, 1]

    stored = tmp_path / "model.pickle"
    stored.write_bytes(pickle.dumps((selector.estimator_, table[["b", "e"]])))
    code = (
        "import pickle, sys; sys.modules['skunsup'] = None; "
        "model, rows = pickle.load(open(sys.argv[1], 'rb')); print(model.predict(rows)[0])"
    )
    printed = subprocess.check_output([sys.executable, "-c", code, stored], text=True)
    assert float(printed) == pytest.approx(selector.predict(table)[0])


@pytest.mark.parametrize(
    ("selector", "expected"),
    [
        (ForwardSelector(Ridge(), n_features_to_select=4), [4, 2, 5, 3, 1, 5]),
        (ForwardSelector(Ridge(), n_features_to_select=3, fixed_features=[2]), [4, 3, 1, 4, 2, 4]),
        (
            ForwardSelector(Ridge(), n_features_to_select=2, feature_groups=[[1, 5]]),
            [3, 2, 3, 3, 1, 2],
        ),
        (
            BackwardSelector(Ridge(), n_features_to_select=2, feature_groups=[[2, 5]]),
            [3, 1, 4, 2, 1, 4],
        ),
    ],
)
def test_the_ranking_is_the_order_of_entering_or_leaving(selector, expected):
    assert selector.fit(X, Y).ranking_.tolist() == expected


@pytest.mark.parametrize("optimizer", ["forward", "backward", "exhaustive", "genetic", "tabu"])
def test_the_kept_columns_rank_first_at_every_size(optimizer):
    noise = np.random.default_rng(1).normal(size=200)
    selector = WrapperSelector(Ridge(), optimizer, random_state=0).fit(X, noise)
    for size in selector.best_by_size_:
        other = selector.with_size(size)
        last_kept = other.ranking_[other.support_].max()
        np.testing.assert_array_equal(other.ranking_ <= last_kept, other.support_)


def test_another_size_equals_a_search_for_that_size_and_costs_no_fit(monkeypatch):
    selector = ForwardSelector(Ridge(), engine="refit").fit(FRAME, Y)
    expected = clone(selector).set_params(n_features_to_select=2).fit(FRAME, Y)
    before = pickle.dumps(selector)
    monkeypatch.delattr(Ridge, "fit")
    other = selector.with_size(2)
    np.testing.assert_array_equal(other.transform(FRAME), expected.transform(FRAME))
    assert other.best_score_ == expected.best_score_
    assert other.n_features_to_select == 2
    assert pickle.dumps(selector) == before


def test_another_size_predicts_only_once_it_has_seen_rows():
    selector = ForwardSelector(Ridge(), refit=True).fit(FRAME, Y)
    with pytest.raises(NotFittedError, match=r"with_size\(k, X, y\)"):
        selector.with_size(1).predict(FRAME)
    expected = Ridge().fit(FRAME[["e"]], Y).predict(FRAME[["e"]])
    np.testing.assert_allclose(selector.with_size(1, FRAME, Y).predict(FRAME), expected)


def test_a_size_without_scores_is_refused():
    selector = ForwardSelector(Ridge(), n_features_to_select=3).fit(X, Y)
    with pytest.raises(ValueError, match="size 4; it has some for 1 to 3"):
        selector.with_size(4)


def test_results_carry_names_beside_positions():
    selector = ForwardSelector(Ridge(), n_features_to_select=2).fit(FRAME, Y)
    assert selector.best_by_size_[2]["feature_names"] == ("b", "e")
    results = pd.DataFrame(selector.cv_results_)
    expected = [tuple(FRAME.columns[list(positions)]) for positions in results["features"]]
    assert results["feature_names"].tolist() == expected


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags = set()
        self.texts = []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, text):
        self.texts.append(text)


def test_a_notebook_shows_the_order_the_gains_and_the_engine():
    hostile = '<marquee title="x">&amp;'
    table = FRAME.rename(columns={"b": hostile})
    selector = ForwardSelector(LinearRegression(), n_features_to_select=2).fit(table, Y)
    first, both = (cross_val_score(LinearRegression(), X[:, c], Y).mean() for c in ([4], [1, 4]))
    for html in (selector._repr_html_(), selector._repr_mimebundle_()["text/html"]):
        page = Page(html)
        start = page.texts.index("e")
        row = ["2", hostile, "yes", f"{both:.4g}", f"{both - first:+.3g}"]
        assert page.texts[start : start + 8] == ["e", "yes", f"{first:.4g}", *row]
        assert "Engine: fast" in html
        assert "marquee" not in page.tags


def test_a_notebook_keeps_scikit_learns_display_until_the_fit_or_when_told():
    selector = ForwardSelector(Ridge())
    assert "Gain" not in selector._repr_html_()
    with config_context(display="text"):
        assert not hasattr(selector.fit(X, Y), "_repr_html_")
        assert selector._repr_mimebundle_().keys() == {"text/plain"}
