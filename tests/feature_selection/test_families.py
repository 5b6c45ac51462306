"""Support vectors, GLMs, sparse and tuned linear models, PLS and text models, against refits."""

import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.cross_decomposition import PLSRegression
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning
from sklearn.linear_model import (
    ElasticNet,
    GammaRegressor,
    Lasso,
    LogisticRegression,
    PoissonRegressor,
    Ridge,
    RidgeClassifierCV,
    RidgeCV,
    TweedieRegressor,
)
from sklearn.metrics import d2_tweedie_score, make_scorer
from sklearn.model_selection import KFold, cross_val_score
from sklearn.naive_bayes import BernoulliNB, ComplementNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, SVR, LinearSVC

from skunsup._numerics.elementary import double_exp, single_exp
from skunsup.decomposition import PLS
from skunsup.feature_selection import BackwardSelector, ForwardSelector, WrapperSelector
from skunsup.feature_selection.scoring import check_engine
from skunsup.feature_selection.scoring._models import svm

pytestmark = pytest.mark.usefixtures("two_threads")

FOLDS = KFold(3, shuffle=True, random_state=0)
EXACT = {"tol": 1e-13, "max_iter": 100_000}
NEWTON = {"tol": 1e-12, "solver": "newton-cholesky"}
LIBLINEAR = {"tol": 1e-11, "dual": True, "max_iter": 200_000}
LIBSVM = {"tol": 1e-7, "max_iter": 200_000}
# libsvm's kernel is in float32, as ours is, and the two round differently.
SVM_TOLERANCE = 2e-5


def table(seed, target, n_rows=90, n_columns=8):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns))
    y = X[:, :3] @ [1, -0.7, 0.5] + rng.normal(size=n_rows)
    X = (X + 0.5 * np.roll(X, 1, axis=1)) * rng.uniform(0.5, 2, n_columns)
    X += rng.normal(size=n_columns)
    if isinstance(target, int):
        return X, np.searchsorted(np.quantile(y, np.linspace(0, 1, target + 1)[1:-1] ** 1.3), y)
    targets = {
        "values": 10 + 3 * y,
        "two": np.column_stack([y, 5 * X[:, 2] - y**2]),
        "counts": rng.poisson(np.exp(y / 2)),
        "amounts": rng.gamma(2, 500 * np.exp(y / 2)),
    }
    return X, targets[target]


def weights_for(y):
    return {"sample_weight": np.random.default_rng(0).integers(1, 4, size=len(y)) * 0.7}


def check(model, X, y, scoring=None, *, refits=0, cv=FOLDS, tolerance=1e-8, **options):
    # At such tolerances, the references warn of rounding.
    with warnings.catch_warnings(action="ignore"):
        report = check_engine(
            "fast", model, X, y, scoring=scoring, cv=cv, tolerance=tolerance, **options
        )
    assert report.n_refits <= refits, report.reason


CASES = [
    (SVC(**LIBSVM), 2, None),
    (SVC(C=10, gamma="auto", class_weight="balanced", **LIBSVM), 2, "roc_auc"),
    (SVC(gamma=0.3, class_weight={0: 2}, **LIBSVM), 4, "f1_macro"),
    (SVC(break_ties=True, **LIBSVM), 4, None),
    (SVC(**LIBSVM), 3, "average_precision"),
    (SVC(kernel="linear", C=0.3, **LIBSVM), 3, None),
    (SVC(kernel="poly", coef0=1, C=0.1, **LIBSVM), 2, None),
    (SVR(**LIBSVM), "values", None),
    (SVR(C=10, epsilon=1.5, gamma=0.2, **LIBSVM), "values", "neg_mean_absolute_error"),
    # With no free support vector, the intercept has an interval, in which libsvm picks by rounding.
    (SVR(C=1e-3, epsilon=0, **LIBSVM), "values", "explained_variance"),
    (SVR(kernel="linear", C=0.1, **LIBSVM), "values", "explained_variance"),
    (SVR(kernel="poly", degree=2, coef0=0.5, **LIBSVM), "values", None),
    (SVR(kernel="poly", degree=13, gamma=0.003, coef0=1, **LIBSVM), "values", "explained_variance"),
    (LinearSVC(**LIBLINEAR), 2, None),
    (LinearSVC(C=0.02, intercept_scaling=0.3, **LIBLINEAR), 2, "roc_auc"),
    (LinearSVC(class_weight="balanced", **LIBLINEAR), 4, None),
    (LinearSVC(class_weight={1: 3}, fit_intercept=False, **LIBLINEAR), 3, "average_precision"),
    (PoissonRegressor(**NEWTON), "counts", None),
    (PoissonRegressor(alpha=0, **NEWTON), "amounts", "neg_mean_poisson_deviance"),
    (PoissonRegressor(alpha=0.1, fit_intercept=False, **NEWTON), "counts", "r2"),
    (GammaRegressor(alpha=0.1, **NEWTON), "amounts", None),
    (GammaRegressor(alpha=0, **NEWTON), "amounts", "neg_mean_gamma_deviance"),
    (TweedieRegressor(power=1.5, **NEWTON), "counts", None),
    (TweedieRegressor(power=1.2, **NEWTON), "amounts", make_scorer(d2_tweedie_score, power=3)),
    (TweedieRegressor(alpha=0.3, **NEWTON), "values", None),
    (TweedieRegressor(alpha=0.3, fit_intercept=False, **NEWTON), "values", None),
    (Lasso(0.3, **EXACT), "values", None),
    (Lasso(100, **EXACT), "values", None),
    (Lasso(0.01, positive=True, **EXACT), "two", None),
    (ElasticNet(0.2, l1_ratio=0.7, fit_intercept=False, **EXACT), "values", None),
    (ElasticNet(0.2, l1_ratio=0, **EXACT), "values", None),
    (RidgeCV(), "values", None),
    (RidgeCV(np.logspace(-2, 3, 12), fit_intercept=False), "two", None),
    (RidgeCV([1, 30, 1000], alpha_per_target=True), "two", None),
    (RidgeClassifierCV([1, 30, 1000]), 2, "roc_auc"),
    (RidgeClassifierCV([1, 30, 1000], class_weight="balanced"), 4, None),
]


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize(("model", "target", "scoring"), CASES, ids=lambda value: f"{value}"[:30])
@pytest.mark.sweep(every=2)
def test_scores_are_those_of_the_converged_model(model, target, scoring, is_weighted):
    X, y = table(is_weighted + 1, target)
    tolerance = SVM_TOLERANCE if isinstance(model, SVC | SVR) else 1e-8
    params = weights_for(y) if is_weighted else None
    # One fit tries a scorer that has no batch form.
    refits = int(scoring == "explained_variance")
    check(model, X, y, scoring, refits=refits, tolerance=tolerance, params=params)


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (SVC(**LIBSVM), 3),
        (SVR(**LIBSVM), "values"),
        (LinearSVC(**LIBLINEAR), 2),
        (PoissonRegressor(alpha=0.1, **NEWTON), "counts"),
        (Lasso(0.05, **EXACT), "values"),
        (RidgeCV(), "values"),
        (PLS(3), "values"),
    ],
    ids=lambda value: f"{value}"[:12],
)
class TestAwkwardTables:
    def check(self, model, X, y):
        is_svm = isinstance(model[-1] if hasattr(model, "steps") else model, SVC | SVR)
        # On dummies alone, a decision value can be exactly zero.
        check(model, X, y, refits=3 * is_svm, tolerance=SVM_TOLERANCE if is_svm else 1e-7)

    @pytest.mark.sweep(every=3)
    def test_dummies_go_in_and_out_as_blocks(self, model, target):
        X, y = table(3, target, n_columns=5)
        frame = pd.DataFrame(X, columns=list("abcde"))
        for name in "ac":
            frame[name] = pd.qcut(frame[name], 3, labels=list("xyz"))
        encoder = make_column_transformer(
            (OneHotEncoder(), ["a", "c"]), remainder=StandardScaler(), sparse_threshold=0
        )
        self.check(make_pipeline(encoder, model), frame, y)

    @pytest.mark.sweep(every=3)
    def test_copies_and_constants(self, model, target):
        X, y = table(4, target)
        X[:, 3] = X[:, 0]
        X[:, 5] = 2 * X[:, 1] - X[:, 2]
        X[:, 6] = 0.5
        self.check(model, X, y)

    @pytest.mark.sweep(every=3)
    def test_more_columns_than_rows(self, model, target):
        self.check(model, *table(5, target, n_rows=36, n_columns=60))


@pytest.mark.parametrize("model", [SVC(**LIBSVM), SVR(tol=1e-9, C=5)], ids=["SVC", "SVR"])
def test_machines_that_are_solved_on_working_sets(model):
    X, y = table(0, 2 if isinstance(model, SVC) else "values", n_rows=900, n_columns=4)
    split = [(np.arange(700), np.arange(700, 900))]
    check(model, X, y, cv=split, tolerance=SVM_TOLERANCE)


@pytest.mark.parametrize("kernel", ["rbf", "poly"])
def test_removing_a_column_that_rules_the_kernel(kernel):
    X, y = table(0, "values", n_columns=24)
    X[:, 7] *= 1e4
    model = SVR(kernel=kernel, **LIBSVM)
    results = BackwardSelector(model, n_features_to_select=23, cv=FOLDS).fit(X, y).cv_results_
    row = [7 in features for features in results["features"]].index(False)
    expected = cross_val_score(model, np.delete(X, 7, axis=1), y, cv=FOLDS).mean()
    assert results["mean_test_score"][row] == pytest.approx(expected, abs=SVM_TOLERANCE)


def test_groups_too_far_apart_for_float32_are_refitted():
    X, y = table(0, "values", n_columns=3)
    X[::2, 0] += 1e6
    check(SVR(gamma=0.5, **LIBSVM), X, y, refits=np.inf, tolerance=SVM_TOLERANCE)


def test_a_machine_that_needs_more_than_max_iter_is_refitted():
    X, y = table(0, 2, n_columns=3)
    selector = ForwardSelector(SVC(kernel="linear", max_iter=50), n_features_to_select=3, cv=2)
    with pytest.warns(ConvergenceWarning):
        assert selector.fit(X * [1, 1, 1e4], y).n_refits_ == 2


def test_past_the_limit_no_matrix_of_rows_by_rows_is_held(monkeypatch):
    X, y = table(0, 2, n_rows=2_000, n_columns=18)
    split = [(np.arange(1_900), np.arange(1_900, 2_000))]
    selector = BackwardSelector(SVC(), n_features_to_select=17, fixed_features=range(15), cv=split)

    def peak_bytes():
        tracemalloc.start()
        selector.fit(X, y)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    scores = selector.fit(X, y).cv_results_["mean_test_score"]
    matrix_bytes = 4 * 1_900 * 2_000
    assert peak_bytes() > matrix_bytes
    monkeypatch.setattr(svm, "MAX_ROWS_FOR_SUMS", 1_999)
    assert peak_bytes() < matrix_bytes / 2
    assert_allclose(selector.cv_results_["mean_test_score"], scores)


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (SVR(gamma=0.3), "values"),
        (PoissonRegressor(), "counts"),
        (Lasso(0.1), "values"),
        (RidgeCV(), "values"),
        (PLS(), "values"),
    ],
    ids=repr,
)
def test_a_timestamp_offset_changes_nothing(model, target):
    X, y = table(2, target)
    X = np.round(X * 1024) / 1024
    plain, shifted = (ForwardSelector(model).fit(X + offset, y) for offset in (0, 1.7e9))
    assert shifted.n_refits_ == 0
    assert_allclose(*(each.cv_results_["mean_test_score"] for each in (plain, shifted)), atol=1e-6)


@pytest.mark.parametrize("scoring", [None, "neg_log_loss"])
@pytest.mark.parametrize(
    ("shape", "fit_intercept"), [((300, 8), True), ((300, 8), False), ((60, 70), True)]
)
@pytest.mark.sweep(every=3)
def test_logistic_regression_with_many_classes(shape, fit_intercept, scoring):
    X, _ = table(0, 2, *shape)
    y = np.argsort(np.argsort(X[:, 0] + X[:, 1] + X[:, 2] ** 2)) * 12 // len(X)
    X[:, 5] = X[:, 0]
    X[:, 6] = 2.0
    model = LogisticRegression(solver="newton-cg", fit_intercept=fit_intercept, **EXACT)
    check(model, X, y, scoring, cv=2, tolerance=1e-7, params=weights_for(y))


def spectra(n_rows=60, n_columns=30):
    """Smooth curves, whose columns have a condition number of over 1e4."""
    rng = np.random.default_rng(0)
    peaks = np.exp(-((np.linspace(0, 1, n_columns) - rng.random((12, 1))) ** 2) / 0.1)
    amounts = rng.random((n_rows, 12))
    X = amounts @ peaks + 1e-4 * rng.normal(size=(n_rows, n_columns))
    return X, amounts[:, 0] + 0.01 * rng.normal(size=n_rows)


@pytest.mark.parametrize("scale", [True, False])
@pytest.mark.parametrize("kind", [PLS, PLSRegression])
def test_pls(kind, scale):
    check(kind(9, scale=scale), *spectra())
    converged = {} if kind is PLS else {"tol": 1e-26, "max_iter": 10_000}
    check(kind(3, scale=scale, **converged), *table(0, "two"))


@pytest.mark.filterwarnings("ignore")
def test_components_past_the_rank_are_left_to_scikit_learns_rounding():
    X, y = table(0, "values")
    selector = WrapperSelector(
        PLSRegression(2), n_features_to_select=2, fixed_features=[0, 1], cv=2
    )
    assert selector.fit(X[:, [0, 0]], y).n_refits_ == 2


def test_subsets_too_small_for_the_components_fail_without_a_refit():
    selector = ForwardSelector(PLSRegression(3), n_features_to_select=4)
    with pytest.warns(FitFailedWarning, match="PLSRegression needs at least 3 columns"):
        selector.fit(*table(0, "values"))
    assert selector.n_refits_ == 0
    assert selector.support_[:2].all()


def test_the_lasso_reaches_the_optimum_where_coordinate_descent_would_crawl():
    X, y = spectra(n_columns=10)
    selector = WrapperSelector(Lasso(1e-17), n_features_to_select=10).fit(X, y)
    assert selector.n_refits_ == 0
    exact = Ridge(0, solver="svd")
    assert selector.best_score_ == pytest.approx(cross_val_score(exact, X, y).mean(), abs=1e-5)


def test_a_lasso_whose_optima_differ_on_a_test_row_is_refitted():
    X, y = table(0, "values", n_columns=3)
    X[:60, 1] = X[:60, 0]
    split = [(np.arange(60), np.arange(60, 90))]
    assert WrapperSelector(Lasso(0.1), n_features_to_select=3, cv=split).fit(X, y).n_refits_ == 1


def words(n_classes, n_rows=120, n_columns=30):
    rng = np.random.default_rng(n_classes)
    y = np.arange(n_rows) % n_classes
    return rng.poisson(rng.gamma(0.5, 0.5, size=(n_classes, n_columns))[y]), y


TEXT_MODELS = [
    MultinomialNB(),
    MultinomialNB(alpha=0.1, fit_prior=False),
    ComplementNB(alpha=0.3),
    ComplementNB(norm=True),
    BernoulliNB(alpha=0.5),
    BernoulliNB(binarize=1.0, fit_prior=False),
]


@pytest.mark.parametrize("as_stored", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize(("n_classes", "scoring"), [(2, None), (3, None), (3, "neg_log_loss")])
@pytest.mark.parametrize("model", TEXT_MODELS, ids=repr)
@pytest.mark.sweep(every=3)
def test_naive_bayes_on_counts(model, n_classes, scoring, as_stored):
    X, y = words(n_classes)
    # A normed complement of one column is 0 / 0, and a few ties hang on rounding.
    refits = 40 if getattr(model, "norm", False) else 6
    check(model, as_stored(X), y, scoring, cv=4, refits=refits)
    check(model, as_stored(X), y, scoring, params=weights_for(y), refits=refits)


@pytest.mark.parametrize(
    "model",
    [MultinomialNB(class_prior=[0.2, 0.8]), MultinomialNB(fit_prior=False), ComplementNB()],
    ids=repr,
)
def test_the_priors_of_naive_bayes_on_uneven_classes(model):
    X, y = words(3, n_columns=4)
    check(model, X, y > 0, "neg_log_loss", cv=2)


def test_text_is_never_densified():
    rng = np.random.default_rng(0)
    n_rows, n_columns = 4_000, 20_000
    cells = rng.integers(n_rows, size=40_000), rng.integers(n_columns, size=40_000)
    X = sparse.coo_matrix((np.ones(40_000), cells), shape=(n_rows, n_columns)).tolil()
    y = rng.random(n_rows) < 0.4
    X[np.flatnonzero(y)[::2], 77] = 1
    X = X.tocsr()
    selector = ForwardSelector(BernoulliNB(), n_features_to_select=1)
    clone(selector).fit(X[:, 70:80], y)
    tracemalloc.start()
    selector.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (selector.engine_, selector.n_refits_) == ("fast", 0)
    assert selector.get_support(indices=True).tolist() == [77]
    assert peak < n_rows * n_columns


def test_a_negative_count_behind_a_step_fails_its_subsets():
    X, y = words(2, n_columns=4)
    X = X - [0, 0, 1, 0]
    model = make_pipeline(StandardScaler(with_mean=False), MultinomialNB())
    with pytest.warns(FitFailedWarning, match="Negative values"):
        selector = ForwardSelector(model, n_features_to_select=3, scoring="neg_log_loss").fit(X, y)
    assert not selector.support_[2]


@pytest.mark.parametrize(
    ("model", "target", "reason"),
    [
        (SVC(kernel="sigmoid"), 2, "kernel='sigmoid'"),
        (SVC(kernel="poly", coef0=-1), 2, "indefinite"),
        (LinearSVC(loss="hinge", max_iter=10**5), 2, "loss='hinge'"),
        (TweedieRegressor(power=3), "amounts", "not convex"),
        (RidgeCV(cv=2), "values", "cv=2"),
    ],
    ids=repr,
)
def test_what_is_not_understood_is_refitted(model, target, reason):
    selector = ForwardSelector(model, n_features_to_select=1, cv=2)
    selector.fit(*table(0, target, n_columns=3))
    assert selector.engine_ == "refit"
    assert reason in selector.engine_reason_


def test_a_target_out_of_range_raises_the_estimators_own_error():
    X, y = table(0, "counts", n_columns=3)
    with pytest.raises(ValueError, match="out of the valid range"):
        ForwardSelector(GammaRegressor()).fit(X, y)


def test_the_exponentials():
    for x in np.linspace(-60, 60, 1001, dtype=np.float32):
        assert single_exp(x) == pytest.approx(np.exp(float(x)), rel=2.5e-7, abs=0)
        assert double_exp(5.0 * float(x)) == pytest.approx(np.exp(5.0 * float(x)), rel=1e-13, abs=0)
