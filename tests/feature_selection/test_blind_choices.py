"""No column is chosen for its position: ties, cut steps, unfit subsets, and a single split."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.cross_decomposition import PLSRegression
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning
from sklearn.linear_model import Lasso, LinearRegression, Ridge, RidgeClassifier
from sklearn.metrics import brier_score_loss
from sklearn.model_selection import ShuffleSplit, StratifiedKFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from skunsup.feature_selection import BackwardSelector, ForwardSelector, WrapperSelector
from skunsup.feature_selection._wrapper.linear_merit import LinearMerit
from skunsup.feature_selection.scoring import Engine, Task


def chosen(selector):
    return selector.get_support(indices=True).tolist()


def separable(seed=0, n_classes=2):
    """Column 9 all but settles the class. Columns 6 to 8 help, and the first six are noise."""
    rng = np.random.default_rng(seed)
    y = np.arange(60) % n_classes
    X = rng.normal(size=(60, 10))
    X[:, 6:9] += 2 * y[:, None]
    X[:, 9] += 9 * y
    return X, y


def sum_of_last_three(n_rows, n_features, seed=0, noise=0.5):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_features))
    return X, X[:, -3:].sum(axis=1) + noise * rng.normal(size=n_rows)


@pytest.mark.parametrize("engine", ["fast", "refit"])
@pytest.mark.parametrize("optimizer", ["forward", "backward", "exhaustive"])
@pytest.mark.parametrize("model", [RidgeClassifier(), GaussianNB()])
@pytest.mark.sweep(every=3)
def test_where_accuracy_saturates_the_columns_order_does_not_matter(model, optimizer, engine):
    X, y = separable()
    X = X[:, 3:]
    selector = WrapperSelector(model, optimizer, n_features_to_select=3, cv=2, engine=engine)
    expected = selector.fit(X, y).support_
    assert selector.best_score_ == 1
    assert not expected[:3].all()
    for seed in range(2):
        order = np.random.default_rng(seed).permutation(7)
        np.testing.assert_array_equal(selector.fit(X[:, order], y).support_, expected[order])


@pytest.mark.parametrize("engine", ["fast", "refit"])
def test_a_tie_goes_to_the_least_brier_score(engine):
    X, y = separable()
    X[:, 9] -= 3 * y
    folds = StratifiedKFold(2)
    selector = ForwardSelector(GaussianNB(), n_features_to_select=2, cv=folds, engine=engine)
    results = pd.DataFrame(selector.fit(X, y).cv_results_).query("n_features == 2")
    tied = results["features"][results["mean_test_score"] == 1].tolist()

    def loss(columns):
        predicted = cross_val_predict(
            GaussianNB(), X[:, columns], y, cv=folds, method="predict_proba"
        )
        return brier_score_loss(y, predicted[:, 1])

    assert tuple(chosen(selector)) == min(tied, key=loss) != tied[0]
    assert selector.best_by_size_[2]["features"] == min(tied, key=loss)


@pytest.mark.parametrize("model", [RidgeClassifier(), GaussianNB()])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_engines_agree_on_the_smooth_loss(model, n_classes):
    X, y = separable(n_classes=n_classes)
    task = Task(model, X, y, cv=2, params={"sample_weight": 1 + np.arange(60) % 4})
    masks = np.eye(10, dtype=bool)[5:8]
    with Engine(task, "fast") as fast, Engine(task, "refit") as refit:
        values = fast.smooth_scorer().score(masks).values
        np.testing.assert_allclose(values, refit.smooth_scorer().score(masks).values, rtol=1e-9)
        assert fast.n_refits == 0
    assert values[0] < min(values[1:]) < 0


def test_a_first_step_in_which_most_columns_tie_is_not_settled_by_position():
    rng = np.random.default_rng(0)
    y = np.arange(200) % 10 == 0
    X = rng.normal(size=(200, 6))
    X[:, 4] += 0.8 * y
    selector = ForwardSelector(RidgeClassifier(), n_features_to_select=1).fit(X, y)
    assert np.ptp(selector.cv_results_["mean_test_score"]) == 0
    assert chosen(selector) == [4]


def accuracy(model, X, y):
    return np.mean(model.predict(X) == y)


class OnlyLabels(NearestCentroid):
    predict_proba = decision_function = property()


@pytest.mark.parametrize("optimizer", ["forward", "backward", "exhaustive"])
def test_without_a_smooth_loss_a_warning_says_that_the_rest_is_arbitrary(optimizer):
    X, y = separable()
    selector = WrapperSelector(OnlyLabels(), optimizer, n_features_to_select=2, cv=2)
    with pytest.warns(UserWarning, match="Part of the selection is arbitrary"):
        assert 9 in chosen(selector.fit(X, y))


def test_ties_that_do_not_shape_the_answer_give_no_warning():
    X, y = sum_of_last_three(100, 8, noise=0.1)
    assert chosen(ForwardSelector(Lasso(0.45, tol=1e-15)).fit(X, y)) == [5, 6, 7]
    assert chosen(BackwardSelector(Lasso(0.45, tol=1e-15)).fit(X, y)) == [5, 6, 7]
    with pytest.warns(UserWarning, match="arbitrary"):
        ForwardSelector(Lasso(0.45, tol=1e-15), n_features_to_select=4).fit(X, y)


def test_a_resumed_search_repeats_no_fit_for_its_ties(tmp_path):
    X, y = separable()
    selector = ForwardSelector(
        RidgeClassifier(), n_features_to_select=2, cv=2, engine="refit", checkpoint=tmp_path / "db"
    )
    expected = chosen(selector.fit(X, y))
    assert selector.n_refits_ > 2 * selector.n_evaluations_
    assert (chosen(selector.fit(X, y)), selector.n_refits_) == (expected, 0)


def flags(seed):
    return (np.random.default_rng(seed).random((100, 8)) < 0.3) * 1.0, np.arange(100) % 2


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("scoring", ["roc_auc", "average_precision"])
@pytest.mark.parametrize("model", [RidgeClassifier(), LinearDiscriminantAnalysis(), GaussianNB()])
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.sweep
def test_the_engines_score_and_choose_alike_on_flags(model, scoring, seed):
    fast, refit = (
        ForwardSelector(model, n_features_to_select=3, scoring=scoring, engine=engine).fit(
            *flags(seed)
        )
        for engine in ("fast", "refit")
    )
    assert fast.cv_results_["features"] == refit.cv_results_["features"]
    np.testing.assert_allclose(*(s.cv_results_["mean_test_score"] for s in (fast, refit)), 1e-9)
    assert chosen(fast) == chosen(refit)


def test_equal_means_of_different_folds_tie_and_the_lowest_column_wins():
    by_column = [[0.3, 0.2, 0.1], [0.1, 0.2, 0.3], [0, 0, 0], [0, 0, 0.1]]
    assert np.mean(by_column[1]) > np.mean(by_column[0])
    X = np.arange(4) + np.repeat([0, 10, 20], 2)[:, None]

    def scoring(model, rows, y):
        fold, column = divmod(int(rows[0, 0]), 10)
        return by_column[column][fold]

    selector = ForwardSelector(Ridge(), n_features_to_select=1, scoring=scoring, cv=3)
    assert chosen(selector.fit(X, np.arange(6))) == [0]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, pd.DataFrame])
@pytest.mark.parametrize("size", ["auto", 3])
def test_a_step_that_the_budget_cuts_tries_the_promising_columns(size, form):
    X, y = sum_of_last_three(100, 300)
    selector = ForwardSelector(Ridge(), n_features_to_select=size, max_evaluations=20, cv=2)
    with pytest.warns(ConvergenceWarning, match=r"first step was cut.* 19 of 300 candidates"):
        selector.fit(form(X), y)
    singles = [subset for subset in selector.cv_results_["features"] if len(subset) == 1]
    assert sorted(singles[:3]) == [(297,), (298,), (299,)]
    assert size == "auto" or chosen(selector) == [297, 298, 299]


@pytest.mark.usefixtures("fine_clock")
def test_a_step_that_the_clock_cuts_does_too():
    X, y = sum_of_last_three(100, 300)
    selector = ForwardSelector(Ridge(), n_features_to_select=3, max_time=1e-9, engine="refit")
    with pytest.warns(ConvergenceWarning, match="first step was cut"):
        assert chosen(selector.fit(X, y)) == [297, 298, 299]


def test_a_cut_backward_step_removes_the_least_promising():
    X, y = sum_of_last_three(200, 40)
    selector = BackwardSelector(Ridge(), n_features_to_select=3, max_evaluations=10)
    with pytest.warns(ConvergenceWarning, match="first step was cut"):
        assert chosen(selector.fit(X[:, ::-1], y)) == [0, 1, 2]


def test_a_budget_that_is_never_reached_changes_nothing():
    X, y = separable()
    X = np.column_stack([X, X[:, 9]])
    selector = ForwardSelector(RidgeClassifier(), n_features_to_select=3)
    limited = clone(selector).set_params(max_time=1e3).fit(X, y)
    np.testing.assert_array_equal(limited.ranking_, selector.fit(X, y).ranking_)


def test_the_merit_beside_a_base_is_the_gain_in_least_squares():
    X, y = sum_of_last_three(50, 6)
    X[:, 1] += X[:, 5]

    def r2(columns):
        return LinearRegression().fit(X[:, columns], y).score(X[:, columns], y)

    expected = [r2([5, column]) - r2([5]) for column in range(6)]
    for table in (X + 1e6, sparse.csr_array(X)):
        merit = LinearMerit(Task(Ridge(), table, y)).beside(np.arange(6) == 5)
        np.testing.assert_allclose(merit, expected, atol=1e-8)


def test_the_merit_reads_text_and_gaps_and_is_not_fooled_by_identifiers():
    rng = np.random.default_rng(0)
    shop = rng.integers(6, size=300)
    price = rng.normal(size=300)
    table = pd.DataFrame(
        {
            "id": np.arange(300).astype(str),
            "junk": rng.choice(["a", "b"], 300),
            "price": np.where(np.arange(300) % 7, price, np.nan),
            "shop": shop.astype(str),
        }
    )
    model = make_pipeline(make_column_transformer((OneHotEncoder(), ["shop"])), Ridge())
    merit = LinearMerit(Task(model, table, 4 * (shop % 2) + price)).alone
    assert merit[3] > 0.7 > merit[2] > 0.1 > 0.02 > merit[:2].max()


def test_where_small_subsets_cannot_be_fitted_the_data_choose_the_start():
    X, y = sum_of_last_three(100, 30)
    selector = ForwardSelector(PLSRegression(4), n_features_to_select=4, cv=2)
    with pytest.warns(FitFailedWarning, match="In 3 of the steps none could be fitted"):
        selector.fit(X, y)
    assert chosen(selector)[1:] == [27, 28, 29]
    # One whole step shows that small subsets fail. Then a few probes do, until a size fits.
    assert selector.n_evaluations_ == 30 + 3 + 3 + 27


@pytest.mark.parametrize("optimizer", ["forward", "backward", "genetic"])
def test_with_one_split_the_size_is_about_the_true_one(optimizer):
    for seed in range(3):
        X, y = sum_of_last_three(500, 40, seed, noise=1)
        split = ShuffleSplit(1, test_size=0.25, random_state=seed)
        selector = WrapperSelector(Ridge(), optimizer, cv=split, random_state=0).fit(X, y)
        assert chosen(selector)[-3:] == [37, 38, 39]
        assert len(chosen(selector)) <= 6


@pytest.mark.parametrize("engine", ["auto", "refit"])
@pytest.mark.parametrize("scoring", ["accuracy", accuracy])
def test_the_error_from_the_rows_is_that_of_a_mean(scoring, engine):
    X, y = separable()
    train, test = np.arange(30), np.arange(30, 60)
    hits = GaussianNB().fit(X[train, 6:7], y[train]).predict(X[test, 6:7]) == y[test]
    with Engine(Task(GaussianNB(), X, y, scoring=scoring, cv=[(train, test)]), engine) as running:
        error = running.row_error(np.arange(10) == 6)
    assert 0 < error == pytest.approx(hits.std(ddof=1) / np.sqrt(30))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("n_copies", [2, 3])
def test_removing_a_column_whose_copy_stays_is_not_arbitrary(n_copies):
    X, y = sum_of_last_three(80, 3)
    selector = BackwardSelector(LinearRegression(), n_features_to_select=3)
    selector.fit(np.tile(X, n_copies), y)
    assert sorted(column % 3 for column in chosen(selector)) == [0, 1, 2]


@pytest.mark.usefixtures("fine_clock")
def test_an_exhaustive_search_that_time_cuts_tries_the_promising_columns():
    X, y = sum_of_last_three(100, 30)
    selector = WrapperSelector(
        Lasso(0.01),
        "exhaustive",
        n_features_to_select=3,
        fixed_features=[28],
        max_time=1e-9,
        engine="refit",
    )
    with pytest.warns(ConvergenceWarning, match="exhaustive search was cut by max_time"):
        assert chosen(selector.fit(X, y)) == [27, 28, 29]


@pytest.mark.parametrize("options", [{}, {"feature_groups": [[0, 4]], "fixed_features": [1]}])
def test_an_exhaustive_search_that_has_time_enough_scores_the_same_subsets(options):
    X, y = sum_of_last_three(100, 6)
    plain, limited = (
        WrapperSelector(Ridge(), "exhaustive", max_time=max_time, **options).fit(X, y)
        for max_time in (None, 1e3)
    )
    assert chosen(plain) == chosen(limited)
    pd.testing.assert_frame_equal(
        *(pd.DataFrame(s.cv_results_).set_index("features").sort_index() for s in (plain, limited))
    )


@pytest.mark.parametrize("optimizer", ["exhaustive", "genetic"])
def test_an_answer_that_is_filled_up_with_idle_columns_gets_a_warning(optimizer):
    X, y = sum_of_last_three(100, 7, noise=0.1)
    model = Lasso(0.45, tol=1e-15)
    selector = WrapperSelector(model, optimizer, n_features_to_select=4, cv=2, random_state=0)
    with pytest.warns(UserWarning, match="arbitrary"):
        assert chosen(selector.fit(X, y))[1:] == [4, 5, 6]
