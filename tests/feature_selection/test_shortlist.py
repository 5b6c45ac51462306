"""Shortlists and wide steps: few subsets are scored, and the answer is still the right one."""

import os
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMRegressor
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.cluster import KMeans
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.cross_decomposition import PLSRegression
from sklearn.datasets import make_classification, make_regression
from sklearn.ensemble import (
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning
from sklearn.feature_selection import RFE
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Lasso, LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import RepeatedKFold, ShuffleSplit, TimeSeriesSplit, cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from skunsup._core.input import tables
from skunsup._numerics.levels import Coarsening, Levels
from skunsup.feature_selection import (
    BackwardSelector,
    ForwardSelector,
    GeneticSelector,
    MIMICSelector,
    WrapperSelector,
)
from skunsup.feature_selection._task import folds
from skunsup.feature_selection.scoring import Engine, Scorer, Scores, Task
from skunsup.feature_selection.scoring._engines import inspector, refit
from skunsup.optimize import BackwardSearch, ForwardSearch, Subsets, maximize

TREE = DecisionTreeRegressor(min_samples_leaf=10, random_state=0)
USEFUL = [7, 13, 22]


def table(n_rows=600, n_columns=30):
    """One plain column, one without any correlation, and one that matters only with the first."""
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, size=(n_rows, n_columns))
    y = 2 * X[:, 7] + 3 * X[:, 13] ** 2 + 1.5 * np.sign(X[:, 7] * X[:, 22])
    return X, y + 0.1 * rng.normal(size=n_rows)


def chosen(selector):
    return selector.get_support(indices=True).tolist()


class Opaque(RegressorMixin, BaseEstimator):
    """A tree that shows no importances."""

    def fit(self, X, y):
        self.tree_ = clone(TREE).fit(X, y)
        return self

    def predict(self, X):
        return self.tree_.predict(X)


def worth_of(worths):
    """An engine that tells the guide nothing, and whose scores no data foretells."""

    class Worth(Scorer):
        def score(self, subsets):
            return Scores(np.asarray(subsets) @ worths, np.full(len(subsets), 0.01))

    return Worth


@pytest.mark.parametrize("model", [TREE, Opaque()], ids=["importances", "shuffling"])
def test_forward_scores_only_the_shortlist_and_its_scores_are_real(model):
    X, y = table()
    selector = ForwardSelector(model, n_features_to_select=3, shortlist=3).fit(X, y)
    assert chosen(selector) == USEFUL
    assert selector.n_evaluations_ == 9
    # One fit on all the columns. The residuals come from the fits that were scored.
    assert selector.n_refits_ == 9 * 5 + 1
    results = selector.cv_results_
    real = [cross_val_score(model, X[:, columns], y).mean() for columns in results["features"]]
    assert_allclose(results["mean_test_score"], real)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"engine": "fast"},
        {"cv": TimeSeriesSplit(2)},
        {"cv": ShuffleSplit(1, test_size=0.4, random_state=0)},
        {"cv": RepeatedKFold(n_splits=2, n_repeats=2)},
        {"scoring": lambda model, X, y: model.score(X, y)},
    ],
)
def test_residuals_alone_find_curves_and_pairs(options):
    # A shortlist of one never gets to the importances.
    selector = ForwardSelector(TREE, n_features_to_select=3, shortlist=1, **options)
    assert chosen(selector.fit(*table())) == USEFUL


@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_all_the_columns_are_fitted_once_for_their_score_and_their_importances(direction):
    selector = WrapperSelector(TREE, direction, shortlist=1).fit(*table())
    assert selector.n_refits_ <= 5 * selector.n_evaluations_


def test_importances_find_columns_that_matter_only_together():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 25))
    y = (X[:, 4] > 0) ^ (X[:, 19] > 0)
    model = RandomForestClassifier(30, min_samples_leaf=5, max_features=0.5)
    selector = ForwardSelector(model, n_features_to_select=3, shortlist=2, engine="fast")
    assert {4, 19} <= set(chosen(selector.set_params(random_state=0).fit(X, y)))


@pytest.mark.parametrize("n_levels", [2, 5])
@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array])
def test_explained_squares_are_the_products_of_pairs_within_cells(form, n_levels):
    rng = np.random.default_rng(n_levels)
    X = rng.integers(-1, n_levels - 1, size=(40, 3)).astype(float)
    z = rng.integers(3, size=40)
    residuals = rng.normal(size=(40, 2))

    def pairs(cells):
        together = cells[:, None] == cells
        products = residuals @ residuals.T * (together & ~np.eye(40, dtype=bool))
        return (products / together.sum(axis=1)).sum()

    found = Levels(form(X), np.zeros(3, bool), Coarsening()).explained(residuals, z)
    assert_allclose(found, [pairs(10 * column + z) - pairs(z) for column in X.T])


@pytest.mark.parametrize("kind", ["pipeline", "lightgbm", "histograms"])
def test_categories_and_gaps(kind):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(600, 12))).add_prefix("noise")
    X["id"] = pd.Categorical(rng.integers(150, size=600).astype(str))
    X["shop"] = pd.Categorical(rng.choice(list("abcdef"), 600))
    X["income"] = np.where(rng.random(600) < 0.3, np.nan, rng.normal(size=600))
    y = 2.0 * X["shop"].isin(["b", "e"]) + X["income"].isna() + 0.2 * rng.normal(size=600)
    encoder = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_include="category")),
        remainder=SimpleImputer(add_indicator=True),
    )
    model = {
        "pipeline": make_pipeline(encoder, TREE),
        "lightgbm": LGBMRegressor(n_estimators=15, verbose=-1, n_jobs=1),
        "histograms": HistGradientBoostingRegressor(max_iter=10, max_depth=3),
    }[kind]
    forward = ForwardSelector(model, n_features_to_select=2, shortlist=1, cv=3)
    backward = BackwardSelector(model, n_features_to_select=2, shortlist=1, step=0.5, cv=3)
    for selector in (forward, backward):
        assert selector.fit(X, y).get_feature_names_out().tolist() == ["shop", "income"]


@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_groups_and_fixed_features(direction):
    groups = [[0, 13], [1, 2, 3], [20, 21, 22]]
    selector = WrapperSelector(TREE, direction, n_features_to_select=3, shortlist=2)
    selector.set_params(feature_groups=groups, fixed_features=[7]).fit(*table())
    assert chosen(selector) == [0, 7, 13, 20, 21, 22]


@pytest.mark.parametrize(
    "model",
    [DecisionTreeClassifier(min_samples_leaf=5), SVC(), RidgeClassifier(), LogisticRegression()],
    ids=str,
)
def test_many_classes(model):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 15))
    y = np.array(list("abcdefgh"))[(X[:, [3, 8, 12]] > 0) @ [1, 2, 4]]
    selector = ForwardSelector(model, n_features_to_select=3, shortlist=1, cv=3, random_state=0)
    assert chosen(selector.fit(X, y)) == [3, 8, 12]


@pytest.mark.parametrize("model", [TREE, Ridge()], ids=["residuals", "correlation"])
def test_rows_without_weight_do_not_lead_the_guide(model):
    X, y = table()
    is_wrong = np.arange(len(y)) % 2 == 0
    y = np.where(is_wrong, 50 * X[:, 0], y)
    selector = ForwardSelector(model, n_features_to_select=1, shortlist=1)
    assert set(chosen(selector.fit(X, y, sample_weight=~is_wrong))) < set(USEFUL)


@pytest.mark.parametrize("direction", ["forward", "backward"])
@pytest.mark.parametrize("form", [sparse.csr_array, pd.DataFrame, pl.DataFrame, np.ndarray.tolist])
def test_any_form_of_table(direction, form):
    X, y = table(n_rows=400, n_columns=24)
    selector = WrapperSelector(TREE, direction, n_features_to_select=3, shortlist=1, cv=3)
    assert chosen(selector.fit(form(X), y)) == USEFUL


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, pd.DataFrame, pl.DataFrame])
def test_reordering_some_columns_leaves_the_others(form):
    X = np.arange(12.0).reshape(3, 4)
    given = form(X)
    if isinstance(given, pd.DataFrame):
        given.index = [5, 5, 2]
    found = tables.reorder_columns(given, np.array([1, 3]), np.array([2, 0, 1]))
    expected = [[0, 9, 2, 11], [4, 1, 6, 3], [8, 5, 10, 7]]
    assert_array_equal(found.toarray() if sparse.issparse(found) else found, expected)
    assert_array_equal(X, np.arange(12).reshape(3, 4))


@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_both_engines_of_a_linear_model_give_the_full_answer(direction):
    X, y = make_regression(200, 25, n_informative=4, noise=5, random_state=0)
    X *= np.logspace(0, 3, 25)
    full = WrapperSelector(Ridge(), direction, n_features_to_select=4).fit(X, y)
    for engine in ("fast", "refit"):
        guided = clone(full).set_params(shortlist=2, engine=engine).fit(X, y)
        assert chosen(guided) == chosen(full)
        assert guided.n_evaluations_ < full.n_evaluations_ / 5


def test_backward_with_a_shortlist_of_one_is_recursive_elimination():
    X, y = make_regression(300, 20, n_informative=8, noise=5, random_state=1)
    selector = BackwardSelector(
        Lasso(), n_features_to_select=5, shortlist=1, step=3, engine="refit"
    )
    selector.fit(X, y)
    assert_array_equal(selector.support_, RFE(Lasso(), n_features_to_select=5).fit(X, y).support_)
    assert selector.cv_results_["n_features"].tolist() == [17, 14, 11, 8, 5]
    # Only all the columns are fitted for their importances alone.
    assert selector.n_refits_ == 6 * 5


@pytest.mark.parametrize("model", [Opaque(), KNeighborsRegressor()], ids=str)
def test_backward_without_importances(model):
    selector = BackwardSelector(model, n_features_to_select=3, shortlist=1, step=0.3)
    assert chosen(selector.fit(*table(n_rows=1000))) == USEFUL


def test_a_clusterer_without_a_target():
    X = np.random.default_rng(0).normal(size=(60, 8))
    for direction in ("forward", "backward"):
        selector = WrapperSelector(KMeans(2, n_init=1), direction, n_features_to_select=4, cv=2)
        assert selector.set_params(shortlist=2).fit(X).n_evaluations_ == 8


@pytest.mark.parametrize(
    ("optimizer", "space", "sizes"),
    [
        (ForwardSearch(step=3), Subsets(10, 7, 7), [3, 6, 7]),
        (ForwardSearch(step=0.3), Subsets(10, 2, 8), [2, 4, 5, 6, 7, 8]),
        (BackwardSearch(step=4), Subsets(10, 3, 3), [6, 3]),
        (BackwardSearch(step=0.5), Subsets(10, 1, 8), [8, 4, 2, 1]),
    ],
)
def test_a_step_changes_several_of_the_best(optimizer, space, sizes):
    worths = np.arange(1, 11)
    run = optimizer.start(space)
    visited = []
    while len(points := run.ask()):
        if len(points) > 1:
            is_forward = isinstance(optimizer, ForwardSearch)
            visited.append(points.all(axis=0) if is_forward else points.any(axis=0))
        run.tell(points @ worths)
        best = points[(points @ worths).argmax()]
    assert_array_equal([*visited[1:], best], [worths > 10 - size for size in sizes])


@pytest.mark.parametrize("engine", ["fast", "refit"])
@pytest.mark.parametrize("shortlist", [None, 1, 4])
def test_a_wide_removal_keeps_one_of_two_copies(engine, shortlist):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(240, 12))
    y = 2 * X[:, 7] + 1.8 * X[:, 10] + 0.3 * rng.normal(size=240)
    selector = BackwardSelector(Ridge(), n_features_to_select=2, step=2, shortlist=shortlist)
    assert selector.set_params(engine=engine).fit(np.c_[X, X[:, 7]], y).best_score_ > 0.95


def test_our_trees_do_not_prefer_noise_with_many_values_to_flags():
    rng = np.random.default_rng(0)
    X = np.c_[rng.integers(2, size=(400, 3)), rng.normal(size=(400, 9))]
    y = X[:, :3].sum(axis=1) + rng.normal(size=400)
    selector = BackwardSelector(RandomForestRegressor(30), shortlist=1, step=0.2, engine="fast")
    selector.set_params(n_features_to_select=3, random_state=0)
    assert chosen(selector.fit(X, y)) == [0, 1, 2]


def test_tol_judges_the_whole_of_a_wide_step():
    worths = np.array([9, 4, 4, 1, 1, 1, 1])
    found = maximize(lambda mask: mask @ worths, Subsets(7), ForwardSearch(step=2, tol=5))
    assert found.fun == 17


@pytest.mark.parametrize(
    ("selector", "message"),
    [
        (ForwardSelector(TREE, shortlist=0), "shortlist must"),
        (GeneticSelector(TREE, shortlist=0.5), "shortlist must"),
        (ForwardSelector(TREE, shortlist="all"), "shortlist must"),
        (WrapperSelector(TREE, "exhaustive", shortlist=3), "scores every subset"),
        (WrapperSelector(TREE, "genetic", step=2), "forward and backward"),
        (WrapperSelector(TREE, step=1.0), "step must"),
        (BackwardSelector(TREE, step=True), "step must"),
        (BackwardSelector(TREE, step=0), "step must"),
        (BackwardSelector(TREE, step=2, floating=True), "floating"),
    ],
)
def test_wrong_parameters(selector, message):
    with pytest.raises(ValueError, match=message):
        selector.fit(*table(n_rows=30))


def test_the_selectors_step_reaches_an_optimizer_without_changing_it():
    optimizer = BackwardSearch()
    selector = WrapperSelector(TREE, optimizer, n_features_to_select=20, step=10, shortlist=1)
    assert selector.fit(*table()).n_evaluations_ == 1
    assert optimizer.step == 1


@pytest.mark.parametrize("options", [{}, {"tol": 0.1}, {"n_features_to_select": 3}], ids=str)
def test_auto_tries_every_column_before_it_concludes_that_none_helps(options):
    X, y = table(n_columns=60)
    ranked = np.argsort(-np.abs(np.corrcoef(X.T, y)[-1, :-1]))
    worths = -np.linspace(0.1, 0.2, 60)
    worths[[7, *ranked[-2:]]] = 1
    selector = ForwardSelector(TREE, engine=worth_of(worths), shortlist="auto", **options)
    assert chosen(selector.fit(X, y)) == np.flatnonzero(worths > 0).tolist()
    assert not selector.set_params(shortlist=4).fit(X, y).support_[ranked[-1]]


def test_auto_does_not_try_them_all_at_every_step():
    X, y = table(n_columns=100)
    selector = ForwardSelector(TREE, shortlist="auto", engine="fast").fit(X, y)
    assert chosen(selector) == USEFUL
    n_by_size = np.bincount(selector.cv_results_["n_features"])
    assert n_by_size.max() > 90
    assert selector.n_evaluations_ < 160


def test_auto_widens_while_later_candidates_beat_the_first():
    X, y = table(n_columns=64)
    guided = ForwardSelector(TREE, n_features_to_select=1, engine=worth_of(np.ones(64)))
    guided.set_params(shortlist=63)
    with pytest.warns(UserWarning, match="arbitrary"):
        order = np.ravel(guided.fit(X, y).cv_results_["features"])
    for n_rising, n_scored in [(1, 4), (4, 8), (11, 32)]:
        worths = np.zeros(64)
        worths[order[:n_rising]] = np.arange(n_rising) + 1
        guided.set_params(shortlist="auto", engine=worth_of(worths)).fit(X, y)
        assert (chosen(guided), guided.n_evaluations_) == ([order[n_rising - 1]], n_scored)


def test_a_list_in_which_all_fail_is_widened():
    X, y = table()
    worths = np.where(np.isin(np.arange(30), USEFUL), np.nan, np.arange(30.0))

    class Picky(Scorer):
        def score(self, subsets):
            values = [worths[mask].sum() for mask in np.asarray(subsets)]
            return Scores(np.array(values), np.zeros(len(values)))

    with pytest.warns(FitFailedWarning):
        selector = ForwardSelector(TREE, n_features_to_select=1, shortlist=1, engine=Picky).fit(
            X, y
        )
    assert chosen(selector)[0] not in USEFUL


def test_sizes_that_cannot_be_fitted_are_passed():
    X, y = make_regression(100, 20, n_informative=4, random_state=0)
    full, guided = (
        ForwardSelector(PLSRegression(3), n_features_to_select=4, shortlist=size)
        for size in (None, 4)
    )
    with pytest.warns(FitFailedWarning):
        assert chosen(guided.fit(X, y)) == chosen(full.fit(X, y))


def test_a_budget_counts_only_what_is_scored():
    selector = ForwardSelector(TREE, n_features_to_select=3, shortlist=4, max_evaluations=13)
    assert chosen(selector.fit(*table())) == USEFUL
    assert chosen(selector.set_params(max_evaluations=None, max_time=1e3).fit(*table())) == USEFUL
    assert selector.n_evaluations_ == 12
    with pytest.warns(ConvergenceWarning, match="scored 2 of 4 candidates.*guide"):
        selector.set_params(max_evaluations=7).fit(*table())


@pytest.mark.parametrize("optimizer", ["forward", "backward", "genetic"])
@pytest.mark.parametrize("racing", [False, True])
@pytest.mark.exhaustive
def test_jobs_and_checkpoints_change_nothing(optimizer, racing, tmp_path):
    X, y = table(n_rows=300, n_columns=24)
    selector = WrapperSelector(TREE, optimizer, shortlist="auto", racing=racing, random_state=0)
    selector.set_params(max_evaluations=40 if optimizer == "genetic" else None)
    expected = clone(selector).fit(X, y)
    assert chosen(expected) == USEFUL
    selector.set_params(n_jobs=2, checkpoint=tmp_path / "scores")
    for is_resumed in (False, True):
        selector.fit(X, y)
        assert selector.cv_results_["features"] == expected.cv_results_["features"]
        assert (selector.n_refits_ == 0) == is_resumed
    assert chosen(pickle.loads(pickle.dumps(selector))) == USEFUL


def test_floating_search():
    selector = ForwardSelector(TREE, n_features_to_select=(1, 5), floating=True, shortlist=2)
    assert set(USEFUL) <= set(chosen(selector.fit(*table())))
    assert selector.n_evaluations_ < 30


@pytest.mark.parametrize("preset", [GeneticSelector, MIMICSelector])
@pytest.mark.exhaustive
def test_a_guided_population_needs_a_third_of_the_scores(preset):
    X, y = make_classification(400, 60, n_informative=6, n_redundant=0, random_state=0)

    def mean_score(**options):
        selector = preset(DecisionTreeClassifier(max_depth=5), n_features_to_select=6, **options)
        seeded = (selector.set_params(engine="fast", random_state=seed) for seed in range(4))
        return np.mean([each.fit(X, y).best_score_ for each in seeded])

    assert mean_score(shortlist="auto", max_evaluations=100) >= mean_score(max_evaluations=300)


def test_the_surrogate_learns_what_the_guide_does_not_know():
    X, y = table(n_columns=50)
    engine = worth_of(np.random.default_rng(0).normal(size=50))

    def mean_score(shortlist):
        selector = GeneticSelector(TREE, n_features_to_select=8, engine=engine, shortlist=shortlist)
        seeded = (selector.set_params(max_evaluations=150, random_state=seed) for seed in range(5))
        return np.mean([each.fit(X, y).best_score_ for each in seeded])

    assert mean_score("auto") > mean_score(None)


@pytest.mark.parametrize("optimizer", ["genetic", "mimic", "hill_climbing", "annealing", "tabu"])
@pytest.mark.sweep(every=3)
def test_every_stochastic_search_takes_a_shortlist_and_a_smaller_budget(optimizer):
    selector = WrapperSelector(TREE, optimizer, shortlist=3, engine="fast", random_state=0)
    assert chosen(selector.fit(*table())) == USEFUL
    assert selector.n_evaluations_ <= 1_000


def test_a_guided_search_of_a_small_space_ends():
    X, y = table()
    selector = MIMICSelector(TREE, shortlist=2, engine="fast", random_state=0)
    assert chosen(selector.fit(X[:, [0, *USEFUL]], y)) == [1, 2, 3]


def test_a_race_shows_its_progress(capsys, monkeypatch):
    captions = []
    monkeypatch.setattr(
        "tqdm.std.tqdm.set_postfix_str", lambda bar, text, **_: captions.append(text)
    )
    ForwardSelector(TREE, n_features_to_select=1, racing=True, verbose=1).fit(*table(n_rows=100))
    assert any("racing 26/26 on fold 1/5" in caption for caption in captions)


def test_the_caller_shares_a_short_batch_and_every_score_keeps_its_place(monkeypatch):
    X, y = table(n_rows=100)
    monkeypatch.setattr(refit, "_SHORT_FIT_SECONDS", np.inf)
    monkeypatch.setattr(refit, "_SHORT_BATCH_SECONDS", np.inf)
    monkeypatch.setattr(refit, "_SECONDS_TO_DISPATCH", 1e-9)
    masks = np.eye(9, 30, dtype=bool)

    def where_and_what(model, X, y):
        return os.getpid() + model.score(X, y) / 100

    with Engine(Task(TREE, X, y, scoring=where_and_what, cv=2), "refit", n_jobs=2) as engine:
        engine.scorer.score(masks[:1])
        found = engine.scorer.score(masks).by_fold
    assert (found.round() == os.getpid()).sum(axis=1).tolist() == [2] * 5 + [0] * 4
    expected = [cross_val_score(TREE, X[:, mask], y, cv=2) for mask in masks]
    assert_allclose((found - found.round()) * 100, expected, atol=1e-5)


def test_the_fit_on_all_of_a_large_table_takes_a_sample_of_its_rows(monkeypatch):
    monkeypatch.setattr(folds, "_MIN_CACHE_BYTES", 0)
    monkeypatch.setattr(folds, "_MIN_THINNED_ROWS", 1)
    monkeypatch.setattr(inspector, "_MAX_FITTED_CELLS", 200 * 30)
    X, y = table()
    seen = []

    class Spy(DecisionTreeRegressor):
        def fit(self, X, y, sample_weight=None, check_input=True):
            seen.append(X.shape)
            np.testing.assert_allclose(sample_weight, 10 + y)
            return super().fit(X, y, sample_weight, check_input)

    selector = ForwardSelector(Spy(min_samples_leaf=10), n_features_to_select=3, shortlist=2)
    assert chosen(selector.fit(X, y, sample_weight=10 + y)) == USEFUL
    assert seen[0] == (pytest.approx(200, abs=30), 30)
    assert {n_rows for n_rows, _ in seen[1:]} == {480}
