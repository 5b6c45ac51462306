"""Leave-one-out in closed form and pooled, against scikit-learn's own loop over the rows."""

import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import metrics
from sklearn.base import clone, is_classifier
from sklearn.compose import make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis as LDA
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Lasso, LinearRegression, LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import KFold, LeaveOneOut, cross_val_predict, cross_val_score
from sklearn.naive_bayes import BernoulliNB, ComplementNB, GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    MaxAbsScaler,
    MinMaxScaler,
    OneHotEncoder,
    RobustScaler,
    StandardScaler,
)

from skunsup.decomposition import LinearDiscriminantAnalysis as OwnLDA
from skunsup.feature_selection import AutoSelector, ForwardSelector, evaluate_selection
from skunsup.feature_selection._task import folds
from skunsup.feature_selection.scoring import Blocks, Engine, Step, Task, check_engine
from skunsup.feature_selection.scoring._checkpoint.fingerprint import fingerprints

pytestmark = pytest.mark.usefixtures("two_threads")

LOO = LeaveOneOut()
CLOSED = "Leave-one-out is in closed form"


def table(n_classes=0, n_rows=24, n_columns=6, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns))
    y = X[:, :3] @ [1, -0.7, 0.5] + 0.7 * rng.normal(size=n_rows)
    X = X * rng.uniform(0.3, 3, n_columns) + rng.normal(size=n_columns)
    return X, np.argsort(np.argsort(y)) * n_classes // n_rows if n_classes else y


def batches(n_columns):
    """Arbitrary subsets, and steps by columns and by a block in both directions."""
    columns = np.arange(n_columns)
    yield np.array([columns == 1, columns >= 0])
    for base, adding in (columns < 3, True), (columns > 0, False):
        yield Step(base, Blocks.of_one(np.array([3, 4])), adding)
        yield Step(base, Blocks(np.array([3, 5]), np.array([0, 2])), adding)


def assert_as_refitted(model, X, y, scoring, params=None, reason=CLOSED + ".", tolerance=1e-9):
    task = Task(model, X, y, scoring=scoring, cv=LOO, params=params)
    with Engine(task, "fast") as fast, Engine(task, "refit") as refit:
        for subsets in batches(X.shape[1]):
            with warnings.catch_warnings(action="ignore"):
                found, expected = (each.scorer.score(subsets) for each in (fast, refit))
            assert np.isfinite(expected.values).any()
            assert_allclose(found.values, expected.values, rtol=tolerance, atol=tolerance)
            if expected.by_fold is not None:
                assert_allclose(found.by_fold, expected.by_fold, rtol=tolerance, atol=tolerance)
    assert reason in fast.reason


MSE = "neg_mean_squared_error"
MODELS = [
    (LinearRegression(), 0, MSE),
    (Ridge(5), 0, "r2"),
    (RidgeClassifier(5, class_weight={0: 2}), 3, None),
    (GaussianNB(var_smoothing=0.05), 3, "neg_log_loss"),
    (LDA(), 3, "neg_log_loss"),
    (KNeighborsRegressor(3, weights="distance"), 0, "neg_mean_absolute_error"),
]


def name_of(value):
    return type(value).__name__ if hasattr(value, "fit") else f"{value}"[:20]


@pytest.mark.parametrize(
    ("model", "n_classes", "scoring"),
    [
        *MODELS,
        (LinearRegression(fit_intercept=False), 0, "neg_root_mean_squared_error"),
        (RidgeClassifier(), 2, "roc_auc"),
        (GaussianNB(priors=[0.3, 0.7]), 2, None),
        (LDA(priors=[0.3, 0.7]), 2, "neg_brier_score"),
        (OwnLDA(), 3, "neg_log_loss"),
        (OwnLDA(), 2, None),
        (KNeighborsClassifier(3, p=1), 3, "f1_macro"),
    ],
    ids=name_of,
)
@pytest.mark.sweep(every=2)
def test_closed_forms(model, n_classes, scoring):
    assert_as_refitted(model, *table(n_classes), scoring)


@pytest.mark.parametrize(("model", "n_classes", "scoring"), MODELS, ids=name_of)
@pytest.mark.sweep(every=3)
def test_behind_a_scaler_that_each_fold_fits_anew(model, n_classes, scoring):
    model = clone(model).set_params(
        **{"class_weight": None} if "class_weight" in vars(model) else {}
    )
    assert_as_refitted(make_pipeline(StandardScaler(), model), *table(n_classes), scoring)


@pytest.mark.parametrize("scaler", [MinMaxScaler((-1, 2)), MaxAbsScaler()], ids=name_of)
def test_other_scalers_and_two_targets(scaler):
    X, y = table()
    assert_as_refitted(make_pipeline(scaler, Ridge(0.3)), X, np.column_stack([y, y**2]), MSE)


@pytest.mark.parametrize("scoring", [None, "neg_log_loss"])
@pytest.mark.parametrize("model", [MultinomialNB(), ComplementNB(), BernoulliNB()], ids=name_of)
@pytest.mark.sweep(every=3)
def test_naive_bayes_on_counts(model, scoring):
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=24)
    X = sparse.csr_matrix(rng.poisson(rng.gamma(1, 1, size=(3, 6))[y]))
    assert_as_refitted(model, X, y, scoring, reason=CLOSED)


@pytest.mark.parametrize("model", [LinearRegression(), Ridge(3)], ids=name_of)
def test_weights_reach_the_fits_and_the_pooled_metric(model):
    X, y = table()
    weights = np.random.default_rng(0).integers(4, size=len(y)) * 0.7
    assert_as_refitted(model, X, y, MSE, {"sample_weight": weights})
    assert_as_refitted(model, X, y, MSE, {"sample_weight": weights + 1})
    selector = ForwardSelector(model, n_features_to_select=6, scoring=MSE, cv=LOO)
    predicted = cross_val_predict(model, X, y, cv=LOO, params={"sample_weight": weights})
    expected = -metrics.mean_squared_error(y, predicted, sample_weight=weights)
    assert selector.fit(X, y, sample_weight=weights).best_score_ == pytest.approx(expected)


@pytest.mark.parametrize(("model", "n_classes", "scoring"), MODELS[:5], ids=name_of)
@pytest.mark.sweep(every=3)
def test_copies_constants_and_a_column_that_one_row_has(model, n_classes, scoring):
    X, y = table(n_classes)
    X[:, 3] = 2 * X[:, 1]
    X[:, 4] = np.arange(len(y)) == 7
    X[:, 5] = 3.0
    assert_as_refitted(model, X, y, scoring, reason=CLOSED, tolerance=1e-8)


@pytest.mark.parametrize("model", [LinearRegression(), Ridge()], ids=name_of)
def test_more_columns_than_rows(model):
    assert_as_refitted(model, *table(0, 14, 30), MSE, reason=CLOSED, tolerance=1e-8)


@pytest.mark.parametrize("model", [RidgeClassifier(), GaussianNB(), LDA()], ids=name_of)
def test_a_class_of_one_row(model):
    X, y = table(2)
    y[5] = -1
    assert_as_refitted(model, X, y, "balanced_accuracy", reason=f"{CLOSED}, but for")


@pytest.mark.filterwarnings("ignore:Found unknown categories")
@pytest.mark.parametrize("drop", [None, "first"])
@pytest.mark.parametrize("model", [LinearRegression(), Ridge()], ids=name_of)
@pytest.mark.sweep(every=3)
def test_a_mixed_table_with_a_category_of_one_row(model, drop):
    X, y = table(n_rows=18)
    frame = pd.DataFrame(X, columns=list("uvwxyz"))
    frame["v"] = ["a", *"bcd" * 5, "b", "c"]
    frame["x"] = list("pq" * 9)
    encoder = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore", drop=drop, sparse_output=False), ["v", "x"]),
        remainder=StandardScaler(),
    )
    assert_as_refitted(make_pipeline(encoder, model), frame, y, MSE, reason=f"{CLOSED}, but for")


@pytest.mark.parametrize(
    ("model", "n_classes", "cause"),
    [
        (Lasso(0.1, tol=1e-13), 0, "Lasso has no closed form"),
        (
            make_pipeline(SimpleImputer(missing_values=-1), Ridge()),
            0,
            "what a SimpleImputer learns",
        ),
        (make_pipeline(RobustScaler(), Ridge()), 0, "the scale of a RobustScaler"),
        (RidgeClassifier(class_weight="balanced"), 2, "class_weight='balanced' changes"),
    ],
    ids=name_of,
)
def test_without_a_closed_form_the_reason_is_given(model, n_classes, cause):
    scoring = "f1" if n_classes else "r2"
    reason = f"fold by fold, because {cause}"
    assert_as_refitted(model, *table(n_classes, 14), scoring, reason=reason)


@pytest.mark.parametrize("engine", ["fast", "refit"])
@pytest.mark.parametrize(
    ("model", "scoring", "metric", "method"),
    [
        (Ridge(), None, metrics.r2_score, "predict"),
        (Ridge(), "explained_variance", metrics.explained_variance_score, "predict"),
        (LDA(), "roc_auc", metrics.roc_auc_score, "decision_function"),
        (LDA(), "matthews_corrcoef", metrics.matthews_corrcoef, "predict"),
        (LDA(), "jaccard", metrics.jaccard_score, "predict"),
        (LogisticRegression(tol=1e-9), "f1", metrics.f1_score, "predict"),
    ],
    ids=name_of,
)
@pytest.mark.sweep(every=3)
def test_what_one_row_cannot_give_is_pooled(model, scoring, metric, method, engine):
    X, y = table(2 * is_classifier(model), 20, 3)
    selector = ForwardSelector(model, scoring=scoring, cv=LOO, engine=engine).fit(X, y)
    predicted = cross_val_predict(model, selector.transform(X), y, cv=LOO, method=method)
    assert selector.best_score_ == pytest.approx(metric(y, predicted))
    assert "pooled" in selector.engine_reason_
    assert selector.cv_results_["std_test_score"].max() > 0


@pytest.mark.parametrize("scoring", [MSE, "neg_median_absolute_error"])
@pytest.mark.parametrize("cv", [LOO, KFold(24, shuffle=True, random_state=0)], ids=["loo", "kfold"])
def test_what_one_row_can_give_keeps_a_score_for_each_fold(cv, scoring):
    X, y = table(n_columns=3)
    options = {"n_features_to_select": 1, "scoring": scoring, "racing": scoring == MSE}
    results = ForwardSelector(Ridge(), cv=cv, **options).fit(X, y).cv_results_
    found = [results[f"split{fold}_test_score"][2] for fold in range(len(y))]
    assert_allclose(found, cross_val_score(Ridge(), X[:, [2]], y, scoring=scoring, cv=cv))


def test_check_engine_compares_pooled_scores():
    report = check_engine("fast", Ridge(), *table(n_rows=12, n_columns=3), cv=LOO)
    assert report.n_refits == 0


def test_memory_is_linear_in_the_rows():
    X, y = table(n_rows=10_000)
    selector = ForwardSelector(LinearRegression(), n_features_to_select=3, scoring=MSE, cv=LOO)
    selector.fit(X[:50], y[:50])
    tracemalloc.start()
    selector.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert selector.get_support(indices=True).tolist() == [0, 1, 2]
    assert peak < 40 * X.nbytes


def test_checkpoints_of_0_1_know_the_splits_as_the_list_that_they_were():
    X, y = table()
    endings = [(Task(Ridge(), X, y, cv=LOO).splits,), (list(LOO.split(X)),)]
    compact, listed = fingerprints((), endings, as_in_0_1=True)
    assert compact == listed


def test_a_pooled_search_resumes_from_its_checkpoint(tmp_path):
    X, y = table(n_rows=12, n_columns=3)
    selector = ForwardSelector(Ridge(), n_features_to_select=2, cv=LOO, engine="refit")
    first = clone(selector).set_params(checkpoint=tmp_path / "scores").fit(X, y)
    again = clone(first).fit(X, y)
    assert (first.n_refits_, again.n_refits_) == (12 * 5, 0)
    assert_array_equal(first.cv_results_["mean_test_score"], again.cv_results_["mean_test_score"])


def test_sizes_are_chosen_on_blocks_of_rows_under_a_pooled_metric():
    X, y = table(2, 60, 8)
    nested = ForwardSelector(LDA(), n_features_to_select="nested", scoring="roc_auc", cv=LOO)
    for selector in nested, AutoSelector(LDA(), scoring="roc_auc", cv=LOO, random_state=0):
        assert selector.fit(X, y).support_[0]
        assert 0.7 < selector.held_out_score_ <= 1


def test_an_outer_leave_one_out_is_pooled_too():
    X, y = table(n_rows=16, n_columns=3)
    selector = ForwardSelector(Ridge(), n_features_to_select=2, cv=2)
    report = evaluate_selection(selector, X, y, cv=LOO)
    predicted = cross_val_predict(make_pipeline(selector, Ridge()), X, y, cv=LOO)
    assert_allclose(report.test_scores, [metrics.r2_score(y, predicted)])
    everything = cross_val_predict(Ridge(), X, y, cv=LOO)
    assert_allclose(report.baseline_scores, [metrics.r2_score(y, everything)])


def test_the_models_own_error_is_raised_when_no_subset_fits():
    with pytest.raises(ValueError, match="n_neighbors"):
        ForwardSelector(KNeighborsRegressor(8), cv=LOO).fit(*table(n_rows=8, n_columns=3))


def test_a_scaler_with_weights_of_its_own_has_no_closed_form():
    X, y = table(n_rows=14)
    model = make_pipeline(StandardScaler(), KNeighborsRegressor())
    params = {"standardscaler__sample_weight": np.arange(14.0) + 1}
    assert_as_refitted(model, X, y, MSE, params, reason="a scaler is fitted with weights")


def test_the_folds_of_a_model_without_a_closed_form_are_kept_within_a_budget(monkeypatch):
    monkeypatch.setattr(folds, "_MIN_CACHE_BYTES", 0)
    X, y = table(2, n_rows=300, n_columns=20)
    selector = ForwardSelector(LogisticRegression(), n_features_to_select=20, cv=LOO)
    selector.fit(X[:30], y[:30])
    tracemalloc.start()
    selector.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100 * X.nbytes


def test_only_the_subsets_with_gaps_need_an_imputer_for_each_row():
    X, y = table(n_rows=12)
    model = make_pipeline(SimpleImputer(), StandardScaler(), Ridge())
    assert_as_refitted(model, X, y, MSE)
    X[[2, 5], 4] = np.nan
    assert_as_refitted(model, X, y, MSE, reason=f"{CLOSED}, but for")
