import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn import feature_selection
from sklearn.datasets import load_diabetes
from sklearn.linear_model import HuberRegressor, LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from skunsup.decomposition import PLSRegression
from skunsup.feature_selection import ForwardSelector, SequentialFeatureSelector
from skunsup.feature_selection.scoring import check_engine

X, Y = load_diabetes(return_X_y=True)
X = X[:, :7]


@pytest.mark.parametrize(
    ("direction", "settings"),
    [
        *(
            (direction, settings)
            for direction in ["forward", "backward"]
            for settings in [
                {},
                {"n_features_to_select": 0.3},
                {"n_features_to_select": 5, "tol": 10},
                {"tol": 10},
                {"tol": 0.002},
                {"tol": 0},
            ]
        ),
        ("backward", {"tol": -0.02}),
        ("backward", {"tol": -10}),
    ],
    ids=str,
)
def test_the_columns_are_scikit_learns(direction, settings):
    ours, theirs = (
        kind(LinearRegression(), direction=direction, cv=3, **settings).fit(X, Y)
        for kind in [SequentialFeatureSelector, feature_selection.SequentialFeatureSelector]
    )
    assert_array_equal(ours.get_support(), theirs.get_support())
    assert (ours.n_features_to_select_, ours.engine_) == (theirs.n_features_to_select_, "fast")


def test_a_forward_search_by_tol_leaves_one_column_out():
    selector = SequentialFeatureSelector(LinearRegression(), tol=0).fit(X, X.sum(axis=1))
    assert selector.n_features_to_select_ == 6


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"tol": -1}, "at least 0"),
        ({"direction": "both"}, "direction"),
        ({"n_features_to_select": "nested"}, "or 'auto'"),
        ({"n_features_to_select": 8}, "more than the 7"),
    ],
)
def test_bad_settings_are_named(settings, words):
    with pytest.raises(ValueError, match=words):
        SequentialFeatureSelector(HuberRegressor(), **settings).fit(X, Y)


def test_the_count_follows_the_answer_of_any_wrapper():
    selector = ForwardSelector(LinearRegression(), n_features_to_select=4)
    assert not hasattr(selector, "n_features_to_select_")
    assert selector.fit(X, Y).n_features_to_select_ == 4
    assert selector.with_size(2).n_features_to_select_ == 2


def test_the_namesake_of_pls_has_the_fast_engine():
    assert check_engine("fast", PLSRegression(1), X, Y, scoring="r2").n_refits == 0


def test_functions_get_an_array_from_a_frame_of_numbers():
    frame = pd.DataFrame(X).add_prefix("x")
    model = make_pipeline(FunctionTransformer(lambda rows: rows[:, ::-1]), LinearRegression())
    selector = SequentialFeatureSelector(model, cv=2, n_features_to_select=1).fit(frame, Y)
    assert selector.get_feature_names_out().tolist() == ["x2"]
    assert_array_equal(selector.transform(frame), X[:, [2]])
