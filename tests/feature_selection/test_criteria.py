"""AIC, AICc and BIC against statsmodels, and branch and bound against enumeration."""

import itertools
import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from reference_models import exact_logistic
from scipy import stats
from sklearn import config_context
from sklearn.compose import make_column_transformer
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import (
    GammaRegressor,
    LinearRegression,
    LogisticRegression,
    PoissonRegressor,
    Ridge,
    TweedieRegressor,
)
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, StandardScaler
from sklearn.svm import SVR
from statsmodels.tools.eval_measures import aic, aicc, bic

from skunsup.feature_selection import (
    AutoSelector,
    BackwardSelector,
    ForwardSelector,
    WrapperSelector,
    evaluate_selection,
)
from skunsup.feature_selection._task import likelihood
from skunsup.feature_selection._wrapper import dropping_tree
from skunsup.feature_selection.scoring import check_engine

CRITERIA = {"aic": aic, "aicc": aicc, "bic": bic}
GLM = {"alpha": 0, "solver": "newton-cholesky", "tol": 1e-12}
LOG = sm.families.links.Log()


def table(kind="normal", n_rows=120, n_columns=4, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns))
    X += 0.8 * np.roll(X, 1, axis=1)
    signal = 0.5 * X[:, 0] - 0.4 * X[:, 2]
    targets = {
        "normal": 2 * signal + rng.normal(size=n_rows),
        "two": signal + rng.logistic(size=n_rows) > 0,
        "three": np.digitize(signal + rng.logistic(size=n_rows), [-0.7, 0.7]),
        "counts": rng.poisson(np.exp(signal)),
        "amounts": rng.gamma(4, np.exp(signal)),
    }
    return X, targets[kind]


def glm(family):
    return lambda y, X: sm.GLM(y, X, family).fit(tol=1e-13)


@pytest.mark.parametrize(
    ("scoring", "engine"), [*zip(CRITERIA, ["auto"] * 3, strict=True), ("bic", "refit")]
)
@pytest.mark.parametrize(
    ("model", "kind", "reference"),
    [
        (LinearRegression(), "normal", lambda y, X: sm.OLS(y, X).fit()),
        (TweedieRegressor(**GLM), "normal", glm(sm.families.Gaussian())),
        (exact_logistic(strength=0, tol=1e-12), "two", lambda y, X: sm.Logit(y, X).fit(disp=0)),
        (exact_logistic(strength=0, tol=1e-12), "three", lambda y, X: sm.MNLogit(y, X).fit(disp=0)),
        (PoissonRegressor(**GLM), "counts", glm(sm.families.Poisson())),
        (GammaRegressor(**GLM), "amounts", glm(sm.families.Gamma(LOG))),
        (TweedieRegressor(power=1.4, **GLM), "counts", glm(sm.families.Tweedie(LOG, 1.4))),
        (TweedieRegressor(power=3, **GLM), "amounts", glm(sm.families.InverseGaussian(LOG))),
    ],
    ids=lambda value: type(value).__name__,
)
def test_values_are_those_of_statsmodels(model, kind, reference, scoring, engine):
    X, y = table(kind)
    selector = ForwardSelector(model, scoring=scoring, engine=engine)
    with warnings.catch_warnings(action="ignore"):
        results = selector.fit(X, y).cv_results_
    # The inverse Gaussian loss is not convex, and has no fast form.
    is_refitted = engine == "refit" or getattr(model, "power", None) == 3
    assert selector.n_refits_ == (selector.n_evaluations_ if is_refitted else 0)
    assert "split0_test_score" not in results
    for columns, score in zip(results["features"], results["mean_test_score"], strict=True):
        fit = reference(y * 1, sm.add_constant(X[:, columns]))
        expected = CRITERIA[scoring](fit.llf, len(y), fit.params.size)
        assert -score == pytest.approx(fit.aic if scoring == "aic" else expected, rel=1e-6)
    assert selector.best_score_ == results["mean_test_score"].max()


@pytest.mark.parametrize(
    ("power", "dispersion"), [(1.05, 0.3), (1.5, 2.0), (1.9, 1e-4), (1.5, 1e-3)]
)
def test_tweedies_density_is_a_poisson_mixture_of_gammas(power, dispersion):
    y = np.array([0.3, 2.0, 7.5])
    numbers = np.arange(1, 200_000)[:, None]
    rates = y ** (2 - power) / ((2 - power) * dispersion)
    scales = dispersion * (power - 1) * y ** (power - 1)
    shapes = numbers * (2 - power) / (power - 1)
    densities = (stats.poisson.pmf(numbers, rates) * stats.gamma.pdf(y, shapes, scale=scales)).sum(
        0
    )
    found = likelihood._saturated(y, np.ones(3), power, np.array([dispersion]))
    assert found[0] == pytest.approx(np.log(densities).sum(), abs=1e-7)


def mixed_table(seed=0, n_rows=80):
    X, y = table(n_rows=n_rows, n_columns=8, seed=seed)
    frame = pd.DataFrame(X, columns=list("abcdefgh"))
    frame["a"] = pd.qcut(frame["a"], 4, labels=list("wxyz"))
    frame["b"] = frame["a"].isin(["w", "x"]).map({True: "low", False: "high"})
    frame["d"] = pd.qcut(frame["d"], 3, labels=list("xyz"))
    frame["g"] = frame["c"] - 2 * frame["e"]
    frame["h"] = 5.0
    encoder = make_column_transformer(
        (OneHotEncoder(sparse_output=False), ["a", "b", "d"]), remainder="passthrough"
    )
    return frame, y, make_pipeline(encoder, LinearRegression())


def ols_criterion(frame, y, columns, scoring):
    design = pd.get_dummies(frame.iloc[:, list(columns)], dtype=float).to_numpy()
    design = np.column_stack([np.ones(len(y)), design])
    coefs, _, rank, _ = np.linalg.lstsq(design, y, rcond=1e-11)
    residuals = y - design @ coefs
    return CRITERIA[scoring](stats.norm.logpdf(residuals, 0, residuals.std()).sum(), len(y), rank)


@pytest.mark.parametrize("optimizer", ["forward", "backward", "genetic"])
def test_a_block_costs_its_rank(optimizer):
    frame, y, model = mixed_table()
    budget = 40 if optimizer == "genetic" else None
    selector = WrapperSelector(
        model, optimizer, scoring="bic", max_evaluations=budget, random_state=0
    )
    with warnings.catch_warnings(action="ignore"):
        results = selector.fit(frame, y).cv_results_
    assert selector.n_refits_ == 0
    expected = [ols_criterion(frame, y, columns, "bic") for columns in results["features"]]
    assert_allclose(-results["mean_test_score"], expected, rtol=1e-10)


def test_both_engines_agree_and_any_step_is_counted():
    frame, y, model = mixed_table()
    assert check_engine("fast", model, frame, y, scoring="aicc").n_refits == 0
    X, y = table()
    model = make_pipeline(PolynomialFeatures(2), LinearRegression())
    selector = ForwardSelector(model, n_features_to_select=2, scoring="aic").fit(X, y)
    expected = sm.OLS(y, PolynomialFeatures(2).fit_transform(selector.transform(X))).fit().aic
    assert selector.best_score_ == pytest.approx(-expected)


@pytest.mark.parametrize(
    ("optimizer", "engine"), [("backward", "auto"), ("backward", "refit"), ("exhaustive", "auto")]
)
def test_units_and_origin_change_nothing(optimizer, engine):
    X, y = table()
    selector = WrapperSelector(LinearRegression(), optimizer, scoring="bic", engine=engine)
    plain = selector.fit(X, y).cv_results_["mean_test_score"]
    selector.fit(X * [1e-7, 1, 1e16, 1] + [0, 1e4, 1.7e18, 0], y)
    assert_allclose(selector.cv_results_["mean_test_score"], plain)


def test_units_change_nothing_among_collinear_columns():
    X, y = table()
    X[:, 3] = X[:, 1]
    selector = WrapperSelector(LinearRegression(), n_features_to_select=4, scoring="bic")
    selector.fit(X * [1e-9, 1, 1e9, 1], y)
    assert -selector.best_score_ == pytest.approx(
        ols_criterion(pd.DataFrame(X), y, range(4), "bic")
    )


def test_weights_that_sum_to_one_are_refused():
    X, y = table()
    with pytest.raises(ValueError, match="these sum to 1"):
        ForwardSelector(Ridge(), scoring="bic").fit(X, y, sample_weight=np.full(len(y), 1 / len(y)))


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("optimizer", ["forward", "exhaustive"])
def test_weights_are_repeated_rows(optimizer, routing):
    X, y = table()
    weights = np.random.default_rng(0).integers(4, size=len(y))
    with config_context(enable_metadata_routing=routing):
        model = LinearRegression()
        model = model.set_fit_request(sample_weight=True) if routing else model
        selector = WrapperSelector(model, optimizer, scoring="aicc")
        weighted = selector.fit(X, y, sample_weight=weights).cv_results_["mean_test_score"]
        selector.fit(X.repeat(weights, axis=0), y.repeat(weights))
    assert_allclose(weighted, selector.cv_results_["mean_test_score"])


@pytest.mark.parametrize("optimizer", ["forward", "exhaustive"])
def test_an_exact_fit_takes_no_further_column(optimizer):
    X, _ = table(n_columns=8)
    selector = WrapperSelector(LinearRegression(), optimizer, scoring="aic")
    assert selector.fit(X, X[:, 1] - 2 * X[:, 5]).get_support(indices=True).tolist() == [1, 5]


def test_a_coefficient_for_every_row_never_wins():
    X, y = table(n_rows=30, n_columns=40)
    selector = ForwardSelector(LinearRegression(), scoring="aicc").fit(X, y)
    assert selector.best_by_size_[40]["mean_test_score"] == -np.inf
    assert selector.n_refits_ == 0
    assert selector.support_.sum() < 28


@pytest.mark.parametrize(
    ("selector", "message"),
    [
        (ForwardSelector(SVR(), scoring="aic"), "needs a likelihood, and SVR has none"),
        (
            BackwardSelector(make_pipeline(StandardScaler(), KNeighborsRegressor()), scoring="bic"),
            "KNeighborsRegressor has none",
        ),
        (ForwardSelector(TweedieRegressor(power=2.5), scoring="aic"), "got 2.5"),
        (ForwardSelector(Ridge(), scoring="aic", n_features_to_select="nested"), "has none"),
        (AutoSelector(Ridge(), scoring="bic"), "chooses the size itself"),
    ],
)
def test_what_has_no_likelihood_or_needs_folds_is_refused(selector, message):
    with pytest.raises(ValueError, match=message):
        selector.fit(*table("amounts"))


def test_labels_may_be_a_column_of_text():
    X, y = table("two")
    selector = ForwardSelector(LogisticRegression(), scoring="aic")
    expected = selector.fit(X, y).best_score_
    assert selector.fit(X, pd.Series(np.where(y, "yes", "no"))).best_score_ == expected


def test_two_targets_are_refused():
    X, y = table()
    with pytest.raises(ValueError, match="one target; y has 2"):
        ForwardSelector(LinearRegression(), scoring="aic").fit(X, np.column_stack([y, y]))


def test_held_out_rows_get_the_models_own_score():
    X, y = table()
    report = evaluate_selection(ForwardSelector(LinearRegression(), scoring="bic"), X, y)
    assert (report.test_scores > 0).all()
    assert (report.search_scores < -100).all()


def test_a_criterion_resumes_from_a_checkpoint(tmp_path):
    options = {"engine": "refit", "checkpoint": tmp_path / "scores"}
    fits = [
        ForwardSelector(LinearRegression(), scoring=scoring, **options).fit(*table())
        for scoring in ("aic", "aic", "bic")
    ]
    assert [fit.n_refits_ > 0 for fit in fits] == [True, False, True]


def best_values(selector):
    return {size: best["mean_test_score"] for size, best in selector.best_by_size_.items()}


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.sweep(every=3)
def test_branch_and_bound_finds_what_enumeration_finds(seed):
    rng = np.random.default_rng(seed)
    n_rows, n_columns = 40, 15
    X = rng.normal(size=(n_rows, 4)) @ rng.normal(size=(4, n_columns))
    X += 0.4 * rng.normal(size=X.shape)
    y = X @ rng.normal(size=n_columns) * (seed % 2) + 3 * rng.normal(size=n_rows)
    if seed > 1:
        X[:, 4] = X[:, 9]
        X[:, 0] = X[:, 1] + X[:, 2]
    options = {"feature_groups": [[5, 6, 7]], "fixed_features": [8]} if seed > 3 else {}
    bounded, listed = (
        WrapperSelector(model, "exhaustive", scoring=list(CRITERIA)[seed % 3], **options).fit(X, y)
        # Only LinearRegression is bounded. So small a penalty changes nothing but that.
        for model in (LinearRegression(), Ridge(1e-9))
    )
    assert bounded.n_evaluations_ <= n_columns < listed.n_evaluations_
    assert best_values(bounded) == pytest.approx(best_values(listed), abs=1e-6)


@pytest.mark.parametrize(("seed", "scoring"), list(enumerate(CRITERIA)))
def test_branch_and_bound_prices_dummies_by_their_rank(seed, scoring):
    frame, y, model = mixed_table(seed, n_rows=30)
    selector = WrapperSelector(model, "exhaustive", scoring=scoring).fit(frame, y)
    assert selector.n_evaluations_ == 8
    for size, value in best_values(selector).items():
        subsets = itertools.combinations(range(8), size)
        assert -value == pytest.approx(
            min(ols_criterion(frame, y, each, scoring) for each in subsets)
        )


def test_branch_and_bound_beats_forward_selection_on_a_space_too_large_to_list():
    X, y = table(n_rows=200, n_columns=28)
    noise = X[:, 27].copy()
    X[:, 27] = X[:, 26] + 0.01 * noise
    y += 2 * noise
    options = {"scoring": "bic", "n_features_to_select": (2, 20)}
    exact = WrapperSelector(LinearRegression(), "exhaustive", **options).fit(X, y)
    greedy = best_values(ForwardSelector(LinearRegression(), **options).fit(X, y))
    gains = [value - greedy[size] for size, value in best_values(exact).items()]
    assert list(exact.best_by_size_) == list(range(2, 21))
    assert min(gains) > -1e-9
    assert max(gains) > 10


@pytest.mark.parametrize("limit", [{"max_evaluations": 3}, {"max_time": 1e-9}], ids=repr)
@pytest.mark.usefixtures("fine_clock")
def test_a_limit_says_that_the_answer_is_not_proven(limit):
    selector = WrapperSelector(LinearRegression(), "exhaustive", scoring="bic", **limit)
    with pytest.warns(ConvergenceWarning, match="not proven"):
        selector.fit(*table(n_columns=25))
    assert len(selector.best_by_size_) == 25
    assert selector.support_[[0, 2]].all()


def test_ctrl_c_keeps_the_best_subsets_so_far(monkeypatch):
    def interrupted(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(dropping_tree, "walk", interrupted)
    selector = WrapperSelector(
        LinearRegression(), "exhaustive", n_features_to_select=2, scoring="bic"
    )
    with pytest.raises(KeyboardInterrupt):
        selector.fit(*table(n_columns=25))
    assert selector.get_support(indices=True).tolist() == [0, 2]


def test_a_column_that_the_steps_drop_is_not_a_subset():
    rng = np.random.default_rng(0)
    X = rng.integers(3, size=(60, 3)) * [1, 0, 1]
    model = make_pipeline(OneHotEncoder(drop="first", sparse_output=False), LinearRegression())
    selector = WrapperSelector(model, "exhaustive", n_features_to_select=1, scoring="bic")
    assert not selector.fit(X, rng.normal(size=60)).support_[1]


@pytest.mark.exhaustive
def test_twenty_columns_are_listed_without_a_row_for_each_subset():
    X, y = table(n_rows=40, n_columns=20)
    split = [(np.arange(30), np.arange(30, 40))]
    selector = WrapperSelector(Ridge(), "exhaustive", n_features_to_select=(1, 20), cv=split)
    results = selector.fit(X, y).cv_results_
    assert selector.n_evaluations_ == 2**20 - 1
    assert np.bincount(results["n_features"]).tolist() == [0, 20, *[100] * 17, 20, 1]
    whole = WrapperSelector(Ridge(), "exhaustive", n_features_to_select=4, cv=split).fit(X, y)
    assert len(whole.cv_results_["features"]) == 4845
    assert selector.best_by_size_[4] == whole.best_by_size_[4]
    kept = np.sort(results["mean_test_score"][results["n_features"] == 4])
    assert_array_equal(kept, np.sort(whole.cv_results_["mean_test_score"])[-100:])


@pytest.mark.exhaustive
def test_a_long_listing_holds_little_memory():
    X, y = table(n_rows=20, n_columns=17)
    selector = WrapperSelector(Ridge(), "exhaustive", cv=2)
    selector.fit(X[:, :3], y)
    tracemalloc.start()
    selector.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 150 * 2**17
