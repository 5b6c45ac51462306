"""Column-wise steps in the cases where all columns together do not behave as a subset does."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from reference_models import exact_logistic
from scipy import sparse
from sklearn import config_context, preprocessing as steps
from sklearn.base import BaseEstimator, RegressorMixin, TransformerMixin
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.exceptions import FitFailedWarning
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.linear_model import Lasso, LinearRegression, Ridge
from sklearn.model_selection import KFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor

from skunsup.feature_selection import BackwardSelector, ForwardSelector, WrapperSelector
from skunsup.feature_selection.scoring import ColumnwiseMixin, check_engine

RNG = np.random.default_rng(0)
N = 120
TABLE = pd.DataFrame(
    {
        "size": RNG.gamma(2, size=N),
        "age": np.where(RNG.random(N) < 0.2, np.nan, RNG.gamma(2, size=N)),
        "city": RNG.choice(list("abcdefgh"), N),
        "pet": RNG.choice(["cat", "dog"], N),
        # The first row's category is in no other, so the first fold's training rows lack it.
        "rare": ["z", *RNG.choice(["x", "y"], N - 1)],
    }
)
Y = (TABLE["size"] + 2 * (TABLE["city"] == "a") + RNG.normal(size=N)).to_numpy()
LABELS = (Y > 2) * 1
NUMBERS, WORDS = ["size", "age"], ["city", "pet", "rare"]
RIDGE = Ridge(tol=1e-13, max_iter=10_000)


def encoder(words=None, numbers=None, **options):
    words = steps.OneHotEncoder(handle_unknown="ignore") if words is None else words
    return make_column_transformer((numbers or SimpleImputer(), NUMBERS), (words, WORDS), **options)


def all_scores(model, X, y, engine, cv=2, **options):
    selector = WrapperSelector(
        model, "exhaustive", n_features_to_select=(1, X.shape[1]), cv=cv, engine=engine, **options
    )
    return selector.fit(X, y), selector.cv_results_["mean_test_score"]


def whole_refits(model, X, y):
    """A scorer that reads X makes the engine fit the whole Pipeline on each subset."""

    def scorer(fitted, X, y):
        return fitted.score(X, y) + 0 * X.shape[1]

    return all_scores(model, X, y, "refit", scoring=scorer)[1]


@pytest.mark.parametrize("model", [RIDGE, DecisionTreeRegressor(max_depth=2)], ids=repr)
def test_steps_are_fitted_once_a_fold_on_its_training_rows(model, monkeypatch):
    shapes, fit = [], steps.OneHotEncoder.fit

    def counted(self, X, y=None):
        shapes.append(X.shape)
        return fit(self, X, y)

    monkeypatch.setattr(steps.OneHotEncoder, "fit", counted)
    selector = BackwardSelector(make_pipeline(encoder(), model), cv=3).fit(TABLE, Y)
    assert shapes == [(80, 3)] * 3
    assert selector.n_refits_ == (0 if model is RIDGE else 3 * selector.n_evaluations_)


@pytest.mark.parametrize("engine", ["fast", "refit"])
def test_only_subsets_with_an_unknown_category_fail(engine):
    model = make_pipeline(encoder(steps.OneHotEncoder()), RIDGE)
    with pytest.warns(FitFailedWarning, match="16 of 31 .* unknown categories"):
        selector, scores = all_scores(model, TABLE, Y, engine, cv=3)
    has_rare = [4 in features for features in selector.cv_results_["features"]]
    np.testing.assert_array_equal(np.isnan(scores), has_rare)
    assert selector.n_refits_ == (0 if engine == "fast" else 3 * 31 - 16)
    with pytest.raises(ValueError, match="unknown categories"):
        ForwardSelector(model, engine=engine, fixed_features=["rare"]).fit(TABLE, Y)


FLAGGED = TABLE[NUMBERS].assign(flag=Y > 2)
EMPTY = TABLE.assign(age=np.nan)
ONE_HOT = steps.OneHotEncoder(handle_unknown="ignore", sparse_output=False)
SCALED = make_pipeline(SimpleImputer(), steps.StandardScaler())


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("before", "model", "table", "some_fail"),
    [
        ([encoder()], GaussianNB(), TABLE, True),
        ([encoder(), steps.StandardScaler()], RIDGE, TABLE, True),
        ([encoder(sparse_threshold=0.9), steps.StandardScaler()], RIDGE, TABLE, True),
        ([encoder(numbers=SCALED)], RIDGE, EMPTY, True),
        ([encoder(steps.OneHotEncoder(), SCALED)], RIDGE, EMPTY, True),
        ([encoder(numbers="passthrough")], RIDGE, TABLE, True),
        ([encoder("passthrough")], RIDGE, TABLE, True),
        ([encoder("drop")], RIDGE, TABLE, True),
        ([encoder(numbers=MissingIndicator())], RIDGE, TABLE, True),
        ([SimpleImputer(strategy="constant", fill_value="?"), ONE_HOT], RIDGE, TABLE, None),
        ([SimpleImputer(strategy="most_frequent", add_indicator=True)], RIDGE, FLAGGED, True),
        ([SimpleImputer(strategy="most_frequent"), ONE_HOT], RIDGE, TABLE.round(), False),
        ([encoder(ONE_HOT)], RIDGE, pl.from_pandas(TABLE), False),
        ([encoder(ONE_HOT)], RIDGE, TABLE.convert_dtypes(), False),
        ([encoder(ONE_HOT)], RIDGE, TABLE.astype(dict.fromkeys(WORDS, "category")), False),
        ([ONE_HOT], RIDGE, TABLE[WORDS].to_numpy(), False),
        ([steps.MaxAbsScaler()], RIDGE, sparse.csr_array(TABLE[NUMBERS].fillna(0)), False),
    ],
)
@pytest.mark.sweep(every=3)
def test_scores_and_failures_are_those_of_the_whole(before, model, table, some_fail):
    pipeline = make_pipeline(*before, model)
    y = LABELS if isinstance(model, GaussianNB) else Y
    expected = whole_refits(pipeline, table, y)
    for engine in ("fast", "refit"):
        found = all_scores(pipeline, table, y, engine)[1]
        np.testing.assert_allclose(found, expected, atol=1e-8, err_msg=engine)
    assert some_fail is None or np.isnan(expected).any() == some_fail


class Storage(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        self.is_sparse_ = sparse.issparse(X)
        return self

    def score(self, X, y):
        return self.is_sparse_ + 2.0 * sparse.issparse(X) + 4 * X.shape[1]


@pytest.mark.parametrize(
    "threshold", [0.3, *(pytest.param(at, marks=pytest.mark.exhaustive) for at in (0.2, 0.6))]
)
def test_a_refitted_model_gets_a_subset_stored_as_its_pipeline_would(threshold):
    inner = make_column_transformer((steps.OneHotEncoder(), ["city"]), remainder=ONE_HOT)
    for splitter in [
        encoder(sparse_threshold=threshold),
        make_column_transformer(
            (inner, WORDS), remainder="passthrough", sparse_threshold=threshold
        ),
    ]:
        model = make_pipeline(splitter, Storage())
        table = TABLE.fillna(0).assign(rare=TABLE["pet"])
        expected = whole_refits(model, table, Y)
        np.testing.assert_array_equal(all_scores(model, table, Y, "refit")[1], expected)
        assert {0, 3} <= set(expected % 4)


def test_steps_before_one_that_mixes_columns_are_still_shared():
    model = make_pipeline(encoder(ONE_HOT), PCA(1), Ridge())
    selector, scores = all_scores(model, TABLE, Y, "auto")
    assert "PCA may mix columns" in selector.engine_reason_
    np.testing.assert_allclose(scores, whole_refits(model, TABLE, Y), atol=1e-9)


def test_text_that_is_passed_on_keeps_its_dtype():
    class Dtypes(Storage):
        def score(self, X, y):
            return float((X.dtypes == TABLE["city"].dtype).sum())

    model = make_pipeline(encoder("passthrough"), Dtypes()).set_output(transform="pandas")
    assert all_scores(model, TABLE, Y, "refit")[0].best_score_ == 3


@pytest.mark.parametrize(
    ("step", "table", "reason"),
    [
        (steps.FunctionTransformer(lambda X: X), TABLE[["size"]], "not a NumPy ufunc"),
        (
            make_column_transformer(("passthrough", lambda X: X.columns[:1])),
            TABLE[["size"]],
            "chosen by a function",
        ),
        (
            steps.QuantileTransformer(n_quantiles=5, subsample=20),
            sparse.csr_array(RNG.random((N, 2))),
            "give it subsample=None",
        ),
        (
            make_pipeline(
                SimpleImputer(strategy="most_frequent"),
                make_column_transformer(("passthrough", make_column_selector(dtype_include=float))),
            ).set_output(transform="pandas"),
            TABLE[NUMBERS],
            "chooses by dtype behind an imputer",
        ),
    ],
)
def test_steps_that_may_depend_on_the_subset_are_refitted(step, table, reason):
    selector = ForwardSelector(make_pipeline(step, Ridge()), cv=2).fit(table, Y)
    assert selector.engine_ == "refit"
    assert reason in selector.engine_reason_


def test_a_target_encoder_without_a_seed_gets_one():
    model = make_pipeline(encoder(steps.TargetEncoder(target_type="continuous")), Ridge())
    assert check_engine("fast", model, TABLE, Y, cv=2).n_refits == 0
    first, again, other = (
        all_scores(model, TABLE, Y, "fast", random_state=s)[1] for s in (0, 0, 1)
    )
    np.testing.assert_array_equal(first, again)
    assert (first != other).any()


@pytest.mark.parametrize("is_routed", [False, True])
def test_weights_reach_nested_steps(is_routed):
    weights = RNG.uniform(0.1, 3, N)
    with config_context(enable_metadata_routing=is_routed):
        scaler, ridge = steps.StandardScaler(), Ridge(alpha=50)
        params = {"pipeline__standardscaler__sample_weight": weights, "sample_weight": weights}
        if is_routed:
            scaler.set_fit_request(sample_weight=True)
            ridge.set_fit_request(sample_weight=True)
            params = {"sample_weight": weights}
        model = make_pipeline(make_pipeline(encoder(ONE_HOT), scaler), ridge)
        report = check_engine("fast", model, TABLE, Y, scoring="r2", cv=2, params=params)
        assert report.n_refits == 0


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("search", ["forward", "backward", "genetic"])
@pytest.mark.parametrize("model", [LinearRegression(), Ridge(1e-6), LinearDiscriminantAnalysis()])
@pytest.mark.sweep(every=3)
def test_collinear_dummies_without_a_penalty(model, search):
    rng = np.random.default_rng(0)
    codes = rng.integers(9, size=(200, 5))
    # A copy, a coarser copy, and a category that only test rows have.
    table = np.column_stack([codes, codes[:, 0], codes[:, 1] // 3])
    table[0, 2] = table[1, 5] = 99
    y = codes[:, :3] % 2 @ [1, 2, 3] + rng.normal(size=200)
    y = y if isinstance(model, LinearRegression | Ridge) else np.digitize(y, [2, 4])
    scoring = "r2" if y.dtype == float else "neg_log_loss"
    pipeline = make_pipeline(ONE_HOT, model)
    size = {"forward": 6, "backward": 4}.get(search, (1, 7))
    options = {"cv": KFold(2), "scoring": scoring}
    selector = WrapperSelector(pipeline, search, n_features_to_select=size, **options)
    results = selector.set_params(max_evaluations=30, random_state=0).fit(table, y).cv_results_
    assert selector.n_refits_ == 0
    for columns, score in zip(results["features"], results["mean_test_score"], strict=True):
        expected = cross_val_score(pipeline, table[:, columns], y, **options).mean()
        assert score == pytest.approx(expected, abs=1e-7)


@pytest.mark.filterwarnings("ignore")
def test_logistic_without_a_penalty_refits_only_where_the_optimum_says_nothing():
    model = exact_logistic(strength=0, tol=1e-12)
    rng = np.random.default_rng(0)
    table = rng.integers(3, size=(300, 4))
    y = (table[:, 0] + 2 * rng.normal(size=300) > 1) * 1
    options = {"scoring": "neg_log_loss", "tolerance": 1e-7, "cv": 2}
    assert check_engine("fast", make_pipeline(ONE_HOT, model), table, y, **options).n_refits == 0
    table[0, 1] = 9
    assert check_engine("fast", make_pipeline(ONE_HOT, model), table, y, **options).n_refits > 0


@pytest.mark.parametrize("search", ["forward", "backward"])
def test_five_thousand_categories_stay_sparse(search):
    rng = np.random.default_rng(0)
    table = np.column_stack([np.arange(20_000) % 5_000, rng.integers(4, size=(20_000, 2))])
    y = rng.normal(size=5_000)[table[:, 0]] + table[:, 1] + rng.normal(size=20_000)
    model = make_pipeline(steps.OneHotEncoder(), RIDGE)
    selector = WrapperSelector(model, search, n_features_to_select=2, cv=2).fit(table, y)
    tracemalloc.start()
    selector.fit(table, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    # One fold's dense dummies would take 400 MB.
    assert peak < 20e6
    assert selector.engine_ == "fast"
    assert "too many dummies" in selector.engine_reason_
    assert selector.best_score_ == pytest.approx(
        cross_val_score(model, table[:, :2], y, cv=2).mean()
    )


class WithSquares(ColumnwiseMixin, TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.mean_ = np.nanmean(X, axis=0)
        return self

    def transform(self, X):
        centred = np.nan_to_num(X - self.mean_)
        return np.hstack([centred, centred**2])

    def source_columns(self, n_features):
        return np.tile(np.arange(n_features), 2)


def test_a_declared_step_is_served_inside_a_column_transformer():
    model = make_pipeline(encoder(numbers=WithSquares()), RIDGE)
    assert check_engine("fast", model, TABLE, Y, cv=2).n_refits == 0


def test_a_wrong_declaration_is_named():
    class Undeclared(WithSquares):
        source_columns = ColumnwiseMixin.source_columns

    with pytest.raises(ValueError, match="made 4 columns where 2 were expected"):
        ForwardSelector(make_pipeline(Undeclared(), Ridge()), engine="fast").fit(TABLE[NUMBERS], Y)


def test_workers_make_the_same_blocks():
    model = make_pipeline(encoder(), Lasso(0.01))
    alone, shared = (all_scores(model, TABLE, Y, "refit", n_jobs=n)[1] for n in (1, 2))
    np.testing.assert_array_equal(alone, shared)
