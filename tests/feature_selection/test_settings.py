"""Estimators whose parameters list columns, against the same model written for one subset."""

from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.base import BaseEstimator, RegressorMixin, TransformerMixin
from sklearn.cluster import KMeans
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingRegressor, StackingRegressor
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.metrics import make_scorer, r2_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import (
    FunctionTransformer,
    KBinsDiscretizer,
    Normalizer,
    OneHotEncoder,
    OrdinalEncoder,
    PolynomialFeatures,
    StandardScaler,
)
from sklearn.utils.validation import has_fit_parameter

from skunsup.feature_selection import FilterSelector, ForwardSelector, WrapperSelector
from skunsup.feature_selection.scoring import Task

RNG = np.random.default_rng(0)
X = RNG.integers(5, size=(150, 4)).astype(float)
Y = 3 * X[:, 1] + 3 * X[:, 3] + 3 * (X[:, 3] % 2) + RNG.normal(size=150)
FRAME = pd.DataFrame(X, columns=list("abcd"))


def boosted(**lists):
    return HistGradientBoostingRegressor(max_iter=5, learning_rate=0.5, min_samples_leaf=5, **lists)


def scaling(listed):
    return make_column_transformer((StandardScaler(), listed), remainder="passthrough")


def ridge_after(*steps):
    return make_pipeline(*steps, Ridge())


@pytest.mark.parametrize(
    ("table", "model", "on_subset"),
    [
        (X, boosted(categorical_features=[0, 3]), boosted(categorical_features=[1])),
        (X, boosted(categorical_features=[True, False, False, False]), boosted()),
        (FRAME, boosted(categorical_features=["a", "d"]), boosted(categorical_features=[1])),
        (X, boosted(monotonic_cst=[-1, 1, -1, 0]), boosted(monotonic_cst=[1, 0])),
        (FRAME, boosted(monotonic_cst={"a": 1, "b": 1}), boosted(monotonic_cst=[1, 0])),
        (X, boosted(interaction_cst=[{0, 1}, {2}, {3}]), boosted(interaction_cst=[{0}, {1}])),
        (X, ridge_after(KNNImputer(), scaling([0, 3])), ridge_after(scaling([1]))),
        (X, ridge_after(PCA(), scaling([0])), ridge_after(PCA(), scaling([0]))),
        (
            pd.DataFrame(X),
            ridge_after(scaling(make_column_selector())),
            ridge_after(scaling([0, 1])),
        ),
        (
            FRAME,
            ridge_after(make_column_transformer((scaling(["a", "d"]), list("abcd")))),
            ridge_after(scaling([1])),
        ),
        (
            FRAME,
            ridge_after(scaling(["a"]), scaling(["remainder__c", "remainder__d"])).set_output(
                transform="pandas"
            ),
            ridge_after(scaling([1])),
        ),
    ],
)
def test_lists_follow_the_subset(table, model, on_subset):
    selector = ForwardSelector(model, n_features_to_select=2, cv=2).fit(table, Y)
    assert selector.get_support(indices=True).tolist() == [1, 3]
    expected = cross_val_score(on_subset, X[:, [1, 3]], Y, cv=2).mean()
    assert selector.best_score_ == pytest.approx(expected)


def scores_of(model, table, scoring=None, sizes=(1, 4), **params):
    selector = WrapperSelector(
        model, "exhaustive", n_features_to_select=sizes, cv=2, scoring=scoring
    )
    results = selector.fit(table, Y, **params).cv_results_
    return dict(zip(results["features"], results["mean_test_score"], strict=True))


def by_hand(model, table, scoring=None, **params):
    """The score on the second and the fourth column."""
    own = table.iloc[:, [1, 3]] if hasattr(table, "iloc") else table[:, [1, 3]]
    scores = cross_val_score(
        model, own, Y, cv=2, scoring=scoring, params=params, error_score="raise"
    )
    return pytest.approx(scores.mean())


def with_squares(table):
    return np.hstack([table, table**2])


def tuned(model, **grid):
    return GridSearchCV(model, grid, cv=2)


def neighbours(metric, **parameters):
    return KNeighborsRegressor(metric=metric, metric_params=parameters, algorithm="brute")


def stacked(first, final):
    return StackingRegressor([("first", first), ("ridge", Ridge())], final, cv=2)


def kernel_model(length_scale):
    return GaussianProcessRegressor(RBF(length_scale), alpha=1, optimizer=None)


LEVELS = [[0, 1, 2, 3, 4], [4, 0, 1, 2, 3], [1, 0, 2, 3, 4], [1, 3, 0, 2, 4]]
COVARIANCE = np.eye(4) + np.outer([1, 2, 3, 4], [1, 2, 3, 4])
OWN_COVARIANCE = COVARIANCE[1::2, 1::2]
TEXT = FRAME.astype({"a": str, "d": str})
MONOTONE = "histgradientboostingregressor__monotonic_cst"


@pytest.mark.parametrize(
    ("table", "model", "on_subset"),
    [
        (TEXT, boosted(categorical_features=["a", "d"]), boosted(categorical_features=["d"])),
        (
            FRAME.astype(str),
            ridge_after(OrdinalEncoder(categories=[list(map(str, np.float64(c))) for c in LEVELS])),
            ridge_after(
                OrdinalEncoder(categories=[list(map(str, np.float64(c))) for c in LEVELS[1::2]])
            ),
        ),
        (
            X,
            ridge_after(Normalizer(), KBinsDiscretizer([2, 3, 4, 5], strategy="uniform")),
            ridge_after(Normalizer(), KBinsDiscretizer([3, 5], strategy="uniform")),
        ),
        (FRAME, ridge_after(scaling(np.array(["a", "d"]))), ridge_after(scaling(["d"]))),
        (
            X,
            make_pipeline(scaling([2, 3]), boosted(categorical_features=[3])),
            make_pipeline(scaling([1]), boosted(categorical_features=[1])),
        ),
        (
            X,
            make_pipeline(PolynomialFeatures(), boosted(monotonic_cst=[0, 0, -1] + [0] * 12)),
            make_pipeline(PolynomialFeatures(), boosted(monotonic_cst=[0, -1, 0, 0, 0, 0])),
        ),
        (
            X,
            make_pipeline(FunctionTransformer(with_squares), boosted(monotonic_cst=[0, -1] * 4)),
            make_pipeline(FunctionTransformer(with_squares), boosted(monotonic_cst=[-1] * 4)),
        ),
        (
            X,
            ridge_after(make_union(scaling([0, 3]), PCA(1))),
            ridge_after(make_union(scaling([1]), PCA(1))),
        ),
        (X, neighbours("seuclidean", V=[1, 9, 1, 2]), neighbours("seuclidean", V=[9, 2])),
        (
            X + RNG.random(X.shape),
            neighbours("mahalanobis", VI=np.linalg.inv(COVARIANCE)),
            neighbours("mahalanobis", VI=np.linalg.inv(OWN_COVARIANCE)),
        ),
        (X, kernel_model([1, 2, 3, 4]), kernel_model([2, 4])),
        (
            X,
            ridge_after(KMeans(3, init=X[:3], n_init=1)),
            ridge_after(KMeans(3, init=X[:3, 1::2], n_init=1)),
        ),
        (
            X,
            tuned(make_pipeline(boosted()), **{MONOTONE: [[1, -1, 1, 0], [1, -1, 1, -1]]}),
            tuned(make_pipeline(boosted()), **{MONOTONE: [[-1, 0], [-1, -1]]}),
        ),
        (
            X,
            stacked(boosted(monotonic_cst=[0, 1, 0, -1]), boosted(monotonic_cst=[1, 0])),
            stacked(boosted(monotonic_cst=[1, -1]), boosted(monotonic_cst=[1, 0])),
        ),
        (
            X,
            ridge_after(FilterSelector("variance", n_features_to_select=1, fixed_features=[3])),
            ridge_after(FilterSelector("variance", n_features_to_select=1, fixed_features=[1])),
        ),
    ],
)
@pytest.mark.sweep(every=3)
def test_every_subset_is_scored_as_if_written_by_hand(table, model, on_subset):
    scores = scores_of(model, table)
    assert np.isfinite(list(scores.values())).all()
    assert scores[1, 3] == by_hand(on_subset, table)


def test_a_constant_imputer_on_a_mixed_frame_scores_as_cross_validation_does():
    model = ridge_after(SimpleImputer(strategy="constant"), OneHotEncoder(handle_unknown="ignore"))
    table = TEXT.mask(np.arange(600).reshape(150, 4) % 21 == 0, other=np.nan).assign(
        b=FRAME["b"], c=FRAME["c"]
    )
    assert scores_of(model, table)[1, 3] == by_hand(model, table)


def test_a_scorers_alias_for_the_weights_is_routed_behind_a_scaler():
    weights = RNG.random(150)
    with config_context(enable_metadata_routing=True):
        model = make_pipeline(StandardScaler(), Ridge())
        scoring = make_scorer(r2_score).set_score_request(sample_weight="w")
        scores = scores_of(model, X, scoring=scoring, w=weights)
        assert scores[1, 3] == by_hand(model, X, scoring=scoring, w=weights)


@pytest.mark.skipif(not has_fit_parameter(boosted(), "X_val"), reason="an older scikit-learn")
@pytest.mark.parametrize("is_transformed", [False, True])
def test_a_validation_table_is_cut_before_or_behind_the_steps(is_transformed):
    with config_context(enable_metadata_routing=True):
        model = boosted(early_stopping=True, n_iter_no_change=1)
        model = make_pipeline(
            StandardScaler(),
            model.set_fit_request(X_val=True, y_val=True),
            transform_input=["X_val"] if is_transformed else None,
        )
        scores = scores_of(model, X, X_val=X[:40], y_val=Y[:40])
        assert scores[1, 3] == by_hand(model, X, X_val=X[:40, 1::2], y_val=Y[:40])


class Configured(RegressorMixin, BaseEstimator):
    def __init__(self, setting=None, key_columns=None, hidden_sizes=None):
        self.setting = setting
        self.key_columns = key_columns
        self.hidden_sizes = hidden_sizes

    def fit(self, X, y, held_out=None):
        self.mean_ = np.mean(y)
        return self

    def predict(self, X):
        return np.full(len(X), self.mean_)


def cut_to_b_and_d(model, **params):
    return Task(model, FRAME, Y, params=params).for_subset(np.arange(4) % 2 == 1)


@pytest.mark.parametrize(
    ("entry", "value", "expected"),
    [
        ("columns", ("a", "d"), ("d",)),
        ("columns", [0, -1], [1]),
        ("columns", [True, False, False, True], [False, True]),
        ("columns", slice("c", "d"), [1]),
        ("per column", [5, 6, 7, 8], [6, 8]),
        ("per column", {"a": 1, "d": 2}, {"d": 2}),
        ("groups", [[0, 1], [2], [1, 3]], [[0], [0, 1]]),
        ("unrelated", [5, 6, 7, 8], [5, 6, 7, 8]),
        (lambda text, kept: "".join(text[at] for at in kept), "wxyz", "xz"),
    ],
)
def test_a_class_declares_its_own_parameters(entry, value, expected):
    class Declared(Configured):
        column_parameters: ClassVar = {"setting": entry}

    assert cut_to_b_and_d(Declared(value))[0].setting == expected


def test_a_declared_step_is_skipped_when_it_has_no_column():
    class Logged(TransformerMixin, Configured):
        column_parameters: ClassVar = {"setting": "required columns"}

        def transform(self, X):
            return X.assign(**{name: np.log1p(X[name]) for name in self.setting})

    assert cut_to_b_and_d(ridge_after(Logged(["a", "c"])))[0].steps[0][1] == "passthrough"


def test_a_wrong_declaration_lists_the_right_ones():
    class Declared(Configured):
        column_parameters: ClassVar = {"setting": "colums"}

    with pytest.raises(ValueError, match=r"'setting'.* one of .*'per column'"):
        cut_to_b_and_d(Declared())


@pytest.mark.parametrize(
    ("name", "value", "word", "expected"),
    [
        ("setting", [5.0, 6.0, 7.0, 8.0], "per column", [6.0, 8.0]),
        ("setting", ["a", "d"], "columns", ["d"]),
        ("setting", {"a": 1, "b": 2}, "per column", {"b": 2}),
        ("setting", [["a", "b"], ["c"]], "groups", [["b"]]),
        ("key_columns", [0, 3], "columns", [1]),
    ],
)
def test_an_unknown_parameter_is_named_and_cut(name, value, word, expected):
    with pytest.warns(UserWarning, match=f"column_parameters = {{'{name}': '{word}'}}"):
        model, _ = cut_to_b_and_d(Configured(**{name: value}))
    assert getattr(model, name) == expected


def test_an_unknown_validation_set_is_named_and_cut():
    with pytest.warns(UserWarning, match="'held_out': 'tables'"):
        _, params = cut_to_b_and_d(Configured(), held_out=[(X[:9], Y[:9])])
    np.testing.assert_array_equal(params["held_out"][0][0], X[:9, 1::2])
    np.testing.assert_array_equal(params["held_out"][0][1], Y[:9])


def test_a_length_that_is_a_coincidence_is_left_alone():
    model, _ = cut_to_b_and_d(Configured(setting=[0, 3], hidden_sizes=(8, 8, 8, 8)))
    assert (model.setting, model.hidden_sizes) == ([0, 3], (8, 8, 8, 8))


def test_a_model_that_takes_more_than_its_tags_say_is_believed():
    table = np.where(X == 0, np.nan, X)
    selector = WrapperSelector(Configured(), "exhaustive", n_features_to_select=4)
    np.testing.assert_array_equal(selector.fit_transform(table, Y), table)


def assert_scores_as(model, on_subset, table=X):
    assert scores_of(model, table, sizes=2)[1, 3] == by_hand(on_subset, X)


def less_row_means(table):
    return table - table.mean(axis=1, keepdims=True)


@pytest.mark.parametrize(("function", "kept"), [(np.fliplr, [-1, 1]), (less_row_means, [1, 0])])
def test_settings_behind_a_step_that_keeps_the_width_and_names_nothing(function, kept):
    step = FunctionTransformer(function)
    assert_scores_as(
        make_pipeline(step, boosted(monotonic_cst=[-1, 1, 1, 0])),
        make_pipeline(step, boosted(monotonic_cst=kept)),
    )


@pytest.mark.parametrize("table", [X, FRAME], ids=["array", "frame"])
def test_the_final_estimator_of_a_stack_that_passes_the_columns_through(table):
    def stack(**lists):
        return StackingRegressor([("ridge", Ridge())], boosted(**lists), passthrough=True, cv=2)

    assert_scores_as(
        stack(categorical_features=[4], monotonic_cst=[1, 1, -1, 1, 0]),
        stack(categorical_features=[2], monotonic_cst=[1, -1, 0]),
        table,
    )


def without(table, columns):
    return table.drop(columns=columns)


def negated(table, columns):
    return table * np.where(np.isin(np.arange(table.shape[1]), columns), -1, 1)


@pytest.mark.parametrize("columns", ["a", ["a"]])
def test_a_name_among_a_function_s_arguments(columns):
    model = ridge_after(FunctionTransformer(without, kw_args={"columns": columns}))
    with pytest.warns(UserWarning, match="'kw_args' of FunctionTransformer .* as 'keywords'"):
        assert_scores_as(model, Ridge(), FRAME)


def test_positions_among_a_function_s_arguments():
    def model(columns):
        step = FunctionTransformer(negated, kw_args={"columns": columns})
        return make_pipeline(step, Ridge(positive=True))

    with pytest.warns(UserWarning, match="'kw_args' of FunctionTransformer"):
        assert_scores_as(model([0, 2]), model([]))


def test_one_value_for_all_columns_holds_for_those_that_only_a_subset_makes():
    model = make_pipeline(SelectKBest(f_regression, k=2), boosted(monotonic_cst=[1, 1]))
    assert_scores_as(model, boosted(monotonic_cst=[1, 1]))
