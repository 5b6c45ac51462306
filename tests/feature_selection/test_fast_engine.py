"""The fast scorers against scikit-learn's own cross-validation."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference_models import exact_logistic
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone, is_classifier
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis as LDA
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge, RidgeClassifier
from sklearn.metrics import get_scorer
from sklearn.model_selection import KFold, LeaveOneOut
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor, NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, Normalizer, RobustScaler, StandardScaler

from skunsup.decomposition import LinearDiscriminantAnalysis as OwnLDA
from skunsup.feature_selection import WrapperSelector
from skunsup.feature_selection.scoring import check_engine
from skunsup.feature_selection.scoring._engines import refit

pytestmark = pytest.mark.usefixtures("two_threads")

SEARCHES = ["forward", "backward", "genetic"]
REGRESSION = [
    None,
    "neg_mean_squared_error",
    "neg_root_mean_squared_error",
    "neg_mean_absolute_error",
]
OF_LABELS = [None, "balanced_accuracy", "f1_macro"]
FOLDS = KFold(3, shuffle=True, random_state=0)


def data(seed, n_classes=0, n_rows=90, n_columns=6):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns))
    y = X[:, :3] @ [1, -0.7, 0.5] + rng.normal(size=n_rows)
    X = (X + 0.5 * np.roll(X, 1, axis=1)) * rng.uniform(0.3, 3, n_columns) + rng.normal(
        size=n_columns
    )
    if n_classes:
        y = np.searchsorted(np.quantile(y, np.linspace(0, 1, n_classes + 1)[1:-1] ** 1.3), y)
    return X, y


def fold_scores(model, X, y, scoring, cv, weights=None):
    scores = []
    for train, test in cv.split(X, y):
        fit, score = (
            {} if weights is None else {"sample_weight": weights[at]} for at in (train, test)
        )
        try:
            fitted = clone(model).fit(X[train], y[train], **fit)
            scorer = get_scorer(scoring or ("accuracy" if is_classifier(model) else "r2"))
            scores.append(scorer(fitted, X[test], y[test], **score))
        except (ValueError, IndexError):
            scores.append(np.nan)
    return scores


def assert_scores_as_refitted(model, X, y, search, scoring=None, weights=None, tol=1e-9, cv=FOLDS):
    size = {"forward": 3, "backward": X.shape[1] - 2}.get(search, (1, X.shape[1]))
    selector = WrapperSelector(
        model,
        search,
        n_features_to_select=size,
        scoring=scoring,
        cv=cv,
        engine="fast",
        random_state=0,
        max_evaluations=12 if search == "genetic" else None,
    )
    results = selector.fit(X, y, sample_weight=weights).cv_results_
    assert selector.engine_ == "fast"
    # A family that declined everything would pass the comparison. But LDA does decline every
    # subset that holds an awkward column, and a backward search may meet no other.
    if not (search == "backward" and isinstance(model, LDA | OwnLDA)):
        assert selector.n_refits_ < selector.n_evaluations_ * cv.get_n_splits(X)
    with warnings.catch_warnings(action="ignore"):
        for row in range(0, len(results["features"]), 1 + len(results["features"]) // 25):
            columns = list(results["features"][row])
            expected = fold_scores(model, X[:, columns].astype(float), y, scoring, cv, weights)
            found = [results[f"split{fold}_test_score"][row] for fold in range(len(expected))]
            assert_allclose(found, expected, rtol=tol, atol=tol, err_msg=str(columns))


@pytest.fixture
def no_refits(monkeypatch):
    """A scorer that declined everything would pass any comparison with a refit."""
    monkeypatch.setattr(refit, "score_job", lambda *job: pytest.fail("A subset was refitted."))


@pytest.mark.usefixtures("no_refits")
@pytest.mark.parametrize(("n_classes", "fit_intercept"), [(2, True), (3, True), (2, False)])
def test_logistic_regression_on_far_more_columns_than_rows(n_classes, fit_intercept):
    X, y = data(0, n_classes, n_rows=36, n_columns=900)
    X[:, 5] = 0
    X[:, 6] *= 100
    weights = np.random.default_rng(0).uniform(0.5, 2, size=36)
    model = exact_logistic(strength=3.0, fit_intercept=fit_intercept)
    for size in [25, 200, 900]:
        selector = WrapperSelector(
            model, n_features_to_select=size, fixed_features=list(range(size)), cv=FOLDS
        )
        selector.set_params(scoring="neg_log_loss").fit(X, y, sample_weight=weights)
        # At so fine a tolerance, the reference's line search warns of rounding.
        with warnings.catch_warnings(action="ignore"):
            expected = fold_scores(model, X[:, :size], y, "neg_log_loss", FOLDS, weights)
        assert selector.best_score_ == pytest.approx(np.mean(expected), abs=1e-8)


@pytest.mark.usefixtures("no_refits")
@pytest.mark.parametrize("alpha", [1e-6, 0.1, 100])
def test_ridge_on_far_more_columns_than_rows(alpha):
    X, y = data(0, n_rows=36, n_columns=900)
    weights = np.random.default_rng(0).uniform(0.5, 2, size=36)
    selector = WrapperSelector(Ridge(alpha), n_features_to_select=900, cv=FOLDS)
    expected = fold_scores(Ridge(alpha, solver="svd"), X, y, None, FOLDS, weights)
    found = selector.fit(X, y, sample_weight=weights).best_score_
    assert found == pytest.approx(np.mean(expected), abs=1e-9)


@pytest.mark.usefixtures("no_refits")
@pytest.mark.parametrize("search", SEARCHES)
class TestOrdinaryData:
    @pytest.mark.parametrize(("seed", "scoring"), list(enumerate(REGRESSION)))
    @pytest.mark.parametrize(
        "model",
        [
            LinearRegression(),
            Ridge(alpha=7, fit_intercept=False),
            KNeighborsRegressor(3, weights="distance"),
            KNeighborsRegressor(p=1),
        ],
        ids=repr,
    )
    @pytest.mark.sweep(pairs=True)
    def test_regression(self, search, model, scoring, seed):
        X, y = data(seed)
        y = np.column_stack([y, X[:, 4] - y**2]) if seed % 2 else y
        assert_scores_as_refitted(model, X, y, search, scoring)

    @pytest.mark.parametrize(
        ("n_classes", "scoring"),
        [
            (2, None),
            (2, "f1"),
            (2, "roc_auc"),
            (2, "neg_log_loss"),
            (3, "neg_log_loss"),
            *((4, s) for s in OF_LABELS),
        ],
    )
    @pytest.mark.parametrize(
        "model",
        [
            RidgeClassifier(class_weight="balanced"),
            GaussianNB(var_smoothing=0.05),
            LDA(),
            KNeighborsClassifier(4),
            KNeighborsClassifier(weights="distance", metric="manhattan"),
            exact_logistic(strength=3.0),
        ],
        ids=lambda model: type(model).__name__,
    )
    @pytest.mark.filterwarnings("ignore:Part of the selection is arbitrary")
    @pytest.mark.sweep
    def test_classification(self, search, model, scoring, n_classes):
        if scoring == "neg_log_loss" and not hasattr(model, "predict_proba"):
            scoring = "accuracy"
        assert_scores_as_refitted(
            model,
            *data(n_classes, n_classes),
            search,
            scoring,
            tol=1e-8 if hasattr(model, "warm_start") else 1e-9,
        )

    @pytest.mark.parametrize(
        ("model", "n_classes", "scoring"),
        [
            (LinearRegression(), 0, None),
            (Ridge(), 0, "neg_mean_absolute_error"),
            (RidgeClassifier(class_weight="balanced"), 3, "f1_macro"),
            (RidgeClassifier(class_weight={0: 3}), 2, "roc_auc"),
            (GaussianNB(var_smoothing=0.1), 3, "neg_log_loss"),
            (GaussianNB(priors=[0.2, 0.8]), 2, "balanced_accuracy"),
            (exact_logistic(class_weight="balanced"), 3, "neg_log_loss"),
            (
                exact_logistic(strength=0, fit_intercept=False, class_weight={1: 2}),
                2,
                "neg_log_loss",
            ),
            (exact_logistic(strength=0), 3, "neg_log_loss"),
        ],
    )
    @pytest.mark.sweep(every=3)
    def test_sample_weights(self, search, model, n_classes, scoring):
        weights = np.random.default_rng(0).integers(4, size=90) * 0.7
        assert_scores_as_refitted(model, *data(5, n_classes), search, scoring, weights, tol=1e-8)

    @pytest.mark.parametrize("scaler", [StandardScaler(), MinMaxScaler(), RobustScaler()], ids=repr)
    @pytest.mark.sweep
    def test_column_wise_steps(self, search, scaler):
        X, y = data(0, 2)
        X[np.random.default_rng(0).random(X.shape) < 0.1] = np.nan
        model = make_pipeline(SimpleImputer(), scaler, RidgeClassifier(alpha=30))
        assert_scores_as_refitted(model, X, y, search, "roc_auc")

    @pytest.mark.parametrize("model", [LinearRegression(), Ridge(), Ridge(alpha=1e-5)], ids=repr)
    @pytest.mark.parametrize("shape", [(18, 30), (24, 260)])
    @pytest.mark.sweep(every=3)
    def test_more_columns_than_rows(self, search, model, shape):
        assert_scores_as_refitted(model, *data(0, 0, *shape), search, tol=1e-7)

    @pytest.mark.parametrize("kind", [LDA, OwnLDA])
    def test_lda_priors(self, search, kind):
        assert_scores_as_refitted(kind(priors=[0.5, 0.2, 0.3]), *data(0, 3), search, "neg_log_loss")

    def test_many_neighbour_candidates(self, search):
        assert_scores_as_refitted(KNeighborsRegressor(), *data(0, 0, 200, 70), search)

    def test_float32_gives_the_scores_of_float64(self, search):
        X, y = data(0)
        assert_scores_as_refitted(Ridge(), (X + 1e4).astype("float32"), y, search)


def awkward(kind, X):
    X = X.copy()
    match kind:
        case "copies":
            X[:, 3], X[:, 5] = X[:, 0], 2 * X[:, 1] - X[:, 2]
        case "constants":
            X[:, 0], X[:, 4] = 0.0, 0.1
        case "offset":
            X += [1e6, 0, -1e5, 0, 1e4, 0]
        case "units":
            X *= [1e-4, 1, 1e4, 1, 1e-2, 30]
        case "near_copies":
            X[:, 3:] = X[:, :3] + X[:, 3:] * [1e-3, 1e-4, 1e-5]
        case "rare_ones":
            X = (np.quantile(X, 0.85, axis=0) < X) * 1.0
    return X


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("search", SEARCHES)
@pytest.mark.parametrize(
    "kind", ["copies", "constants", "offset", "units", "near_copies", "rare_ones"]
)
@pytest.mark.parametrize(
    ("model", "n_classes", "scoring"),
    [
        (LinearRegression(), 0, None),
        (Ridge(), 0, None),
        (RidgeClassifier(), 3, None),
        (GaussianNB(), 3, None),
        (GaussianNB(), 2, "neg_log_loss"),
        (LDA(), 2, "neg_log_loss"),
        (LDA(), 4, None),
        (OwnLDA(), 2, "neg_log_loss"),
        (OwnLDA(), 4, None),
    ],
)
@pytest.mark.sweep
def test_awkward_columns(model, n_classes, scoring, kind, search):
    X, y = data(1, n_classes)
    assert_scores_as_refitted(model, awkward(kind, X), y, search, scoring, tol=1e-8)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("search", SEARCHES)
def test_lda_with_more_columns_than_rows(search):
    assert_scores_as_refitted(LDA(), data(0, 3, 24, 40)[0], np.arange(24) % 3, search)


@pytest.mark.parametrize("search", ["forward", "backward"])
def test_neighbours_on_mostly_zero_columns_follow_the_tie_rule(search):
    rng = np.random.default_rng(0)
    X, y = rng.poisson(2, (900, 9)) * (rng.random((900, 9)) < 0.15), rng.normal(size=900)
    train, test = np.split(np.arange(900), [800])
    size = 4 if search == "forward" else 6
    options = {"n_features_to_select": size, "scoring": "neg_mean_squared_error"}
    selector = WrapperSelector(KNeighborsRegressor(), search, cv=[(train, test)], **options)
    results = selector.fit(X, y).cv_results_
    for columns, score in zip(results["features"], results["mean_test_score"], strict=True):
        distances = ((X[test, None] - X[train])[..., columns] ** 2).sum(axis=2)
        predicted = y[distances.argsort(axis=1, kind="stable")[:, :5]].mean(axis=1)
        assert score == pytest.approx(-np.mean((predicted - y[test]) ** 2))


@pytest.mark.usefixtures("no_refits")
@pytest.mark.parametrize("model", [Ridge(), LDA(), GaussianNB(), LogisticRegression()], ids=repr)
def test_a_timestamp_offset_changes_nothing(model):
    X, y = data(2, 2 * is_classifier(model))
    X = np.round(X * 1024) / 1024
    plain, shifted = (WrapperSelector(model).fit(X + offset, y) for offset in (0, 1.7e9))
    assert_allclose(
        shifted.cv_results_["mean_test_score"], plain.cv_results_["mean_test_score"], atol=1e-9
    )


@pytest.mark.usefixtures("no_refits")
@pytest.mark.parametrize("search", SEARCHES)
@pytest.mark.parametrize("p", [1, 2])
def test_of_equidistant_rows_the_earlier_is_nearer(search, p):
    rng = np.random.default_rng(0)
    X, y = rng.integers(3, size=(60, 5)), rng.normal(size=60)
    train, test = np.arange(45), np.arange(45, 60)
    model, options = (
        KNeighborsRegressor(4, p=p),
        {"scoring": "neg_mean_squared_error", "cv": [(train, test)]},
    )
    results = (
        WrapperSelector(model, search, n_features_to_select=(1, 5), **options).fit(X, y).cv_results_
    )
    for columns, score in zip(results["features"], results["mean_test_score"], strict=True):
        distances = (abs(X[test, None] - X[train])[..., columns] ** p).sum(axis=2)
        predicted = y[distances.argsort(axis=1, kind="stable")[:, :4]].mean(axis=1)
        assert score == pytest.approx(-np.mean((predicted - y[test]) ** 2))


@pytest.mark.parametrize("direction", ["forward", "backward"])
@pytest.mark.parametrize("model", [RidgeClassifier(), GaussianNB(), LDA()], ids=repr)
@pytest.mark.sweep(every=3)
def test_same_subset_as_scikit_learn_despite_ties(model, direction):
    X, y = load_wine(return_X_y=True)
    X = X[:, [0, 6, 6, 1, 9, 0, 12, 4]] if direction == "forward" else X[:, :8]
    ours = WrapperSelector(model, direction, n_features_to_select=4).fit(X, y)
    theirs = SequentialFeatureSelector(model, n_features_to_select=4, direction=direction).fit(X, y)
    assert_array_equal(ours.support_, theirs.support_)


def test_a_column_beats_its_later_copy():
    X, y = data(0, n_rows=203, n_columns=3)
    selector = WrapperSelector(LinearRegression(), n_features_to_select=3).fit(np.tile(X, 13), y)
    assert selector.get_support(indices=True).tolist() == [0, 1, 2]


@pytest.mark.usefixtures("no_refits")
@pytest.mark.parametrize("search", ["forward", "backward"])
def test_logistic_labels_are_those_of_the_optimum_on_real_data(search):
    X, y = load_breast_cancer(return_X_y=True)
    assert_scores_as_refitted(
        make_pipeline(StandardScaler(), exact_logistic(strength=0.1)), X, y, search
    )


@pytest.mark.filterwarnings("ignore")
@pytest.mark.exhaustive
def test_folds_that_lack_a_class():
    X, y = data(0, 3, n_rows=24)
    y[5] = -1
    for model in [RidgeClassifier(), GaussianNB(), KNeighborsClassifier(3)]:
        assert_scores_as_refitted(model, X, y, "forward", "accuracy", cv=LeaveOneOut())
        assert_scores_as_refitted(model, X, y, "forward", "f1_macro")


def test_sparse_gives_the_dense_result():
    X, y = data(0)
    X[X < 0] = 0
    dense, thin = (
        WrapperSelector(Ridge(), engine="fast").fit(table, y) for table in (X, sparse.csr_array(X))
    )
    assert_allclose(thin.cv_results_["mean_test_score"], dense.cv_results_["mean_test_score"])


@pytest.mark.parametrize("routing", [False, True])
def test_weights_reach_a_scaler_as_repeated_rows(routing):
    X, y = data(0)
    weights = np.random.default_rng(0).integers(1, 4, size=90)
    rows = np.repeat(np.arange(90), weights)
    options = {"scoring": "r2", "n_features_to_select": 2, "engine": "fast"}
    with config_context(enable_metadata_routing=routing):
        steps = [StandardScaler(), Ridge(alpha=50)]
        model = make_pipeline(
            *(s.set_fit_request(sample_weight=True) if routing else s for s in steps)
        )
        weighted = WrapperSelector(model, cv=[(np.arange(60), np.arange(60, 90))], **options)
        repeated = WrapperSelector(model, cv=[(rows < 60, rows >= 60)], **options)
        weighted.fit(X, y, sample_weight=weights)
        assert weighted.best_score_ == pytest.approx(repeated.fit(X[rows], y[rows]).best_score_)


class OwnRidge(RidgeClassifier):
    pass


@pytest.mark.parametrize(
    ("model", "scoring", "reason"),
    [
        (NearestCentroid(), None, "not this NearestCentroid"),
        (OwnRidge(), None, "not this OwnRidge"),
        (RidgeClassifier(positive=True), None, "positive=True"),
        (LogisticRegression(solver="liblinear"), None, "liblinear"),
        (KNeighborsClassifier(metric="cosine"), None, "cosine"),
        (LDA(solver="lsqr", shrinkage=0.3), None, "LinearDiscriminantAnalysis has"),
        (make_pipeline(Normalizer(), GaussianNB()), None, "Normalizer may mix columns"),
        (GaussianNB(), lambda model, X, y: model.theta_.max(), "reads the model's theta_"),
        (GaussianNB(), lambda model, X, y: model.score(X, y) - X.shape[1], "reads X"),
        (GaussianNB(), lambda model, X, y: 1.0 * isinstance(model, GaussianNB), "another value"),
    ],
)
@pytest.mark.filterwarnings("ignore:The solver .liblinear. was deprecated")
def test_what_is_not_understood_is_refitted(model, scoring, reason):
    X, y = data(0, 2)
    selector = WrapperSelector(model, n_features_to_select=1, scoring=scoring)
    assert selector.fit(X, y).engine_ == "refit"
    assert reason in selector.engine_reason_
    with pytest.raises(ValueError, match=reason):
        selector.set_params(engine="fast").fit(X, y)


def test_a_standard_scorer_object_is_recognised():
    assert (
        WrapperSelector(GaussianNB(), scoring=get_scorer("f1")).fit(*data(0, 2)).engine_ == "fast"
    )


@pytest.mark.usefixtures("no_refits")
@pytest.mark.filterwarnings("ignore:Part of the selection is arbitrary")
@pytest.mark.parametrize("search", ["forward", "genetic"])
@pytest.mark.parametrize("n_classes", [2, 9])
@pytest.mark.parametrize("model", [RidgeClassifier(), GaussianNB()], ids=repr)
def test_classes_that_tie_on_paper_get_the_estimators_labels(model, n_classes, search):
    rng = np.random.default_rng(0)
    X = rng.choice([-1.0, 0.3], size=(18 * n_classes, 12), p=[0.7, 0.3])
    y = np.arange(len(X)) % n_classes
    assert_scores_as_refitted(model, X, y, search, cv=KFold(2))


def test_lda_drops_a_direction_between_the_means_that_is_under_its_tol():
    y = np.arange(90) % 3
    X = np.random.default_rng(0).normal(size=(90, 3))
    means = np.array([X[y == label].mean(axis=0) for label in range(3)])
    # The classes lie all but on a line.
    X += (np.array([[0, 0, 0], [1, 1, 1.02], [2, 2, 2]]) - means)[y]
    rows = np.arange(90)
    report = check_engine("fast", LDA(tol=0.05), X, y, scoring="neg_log_loss", cv=[(rows, rows)])
    assert report.n_refits > 0


def test_lda_on_a_column_that_equals_the_label():
    X, y = data(0, 2)
    X[:, 1] = y
    assert check_engine("fast", OwnLDA(), X, y, scoring="neg_brier_score", cv=2).n_refits > 0


@pytest.mark.usefixtures("no_refits")
def test_neighbours_at_no_distance_outweigh_all_others():
    X, y = data(0, n_rows=60)
    X[40:] = X[:20]
    model = KNeighborsRegressor(weights="distance", algorithm="kd_tree")
    check_engine("fast", model, X, y, cv=[(np.arange(40), np.arange(40, 60))])


@pytest.mark.filterwarnings("ignore")
def test_separable_classes_without_a_penalty_have_no_optimum_and_are_refitted():
    X, y = data(0, 2, n_columns=3)
    X[:, 1] += 50 * y
    selector = WrapperSelector(
        exact_logistic(strength=0), n_features_to_select=1, scoring="neg_log_loss", cv=2
    )
    assert selector.fit(X, y).n_refits_ == 2


@pytest.mark.usefixtures("no_refits")
def test_adding_a_near_copy_loses_no_digits():
    X, y = data(0, n_columns=4)
    X[:, 2] = X[:, 0] + 1e-6 * X[:, 2]
    assert_scores_as_refitted(Ridge(1e-14, solver="svd"), X, y, "forward", tol=1e-8)


@pytest.mark.usefixtures("no_refits")
@pytest.mark.filterwarnings("ignore")
def test_logistic_labels_are_right_for_rows_that_graze_the_boundary():
    X, y = data(0, 2, n_columns=3)
    model = exact_logistic().fit(X[:60], y[:60])
    logits = np.where(y[60:], 1e-8, -1e-8)
    X[60:, 0] += (logits - model.decision_function(X[60:])) / model.coef_[0, 0]
    split = [(np.arange(60), np.arange(60, 90))]
    assert WrapperSelector(model, n_features_to_select=3, cv=split).fit(X, y).best_score_ == 1
