"""Our own trees against scikit-learn's: exactly where chance has no part, and else in spread."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from packaging.version import Version
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.exceptions import FitFailedWarning
from sklearn.model_selection import KFold, ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor, ExtraTreeRegressor
from threadpoolctl import threadpool_limits

from skunsup._numerics import trees
from skunsup.feature_selection import ForwardSelector, WrapperSelector
from skunsup.feature_selection._task import folds
from skunsup.feature_selection.scoring import Blocks, Engine, Step, Task
from skunsup.feature_selection.scoring._models.tree_parameters import n_drawn

pytestmark = pytest.mark.usefixtures("two_threads")

FOLDS = KFold(3, shuffle=True, random_state=0)
HOLD_OUT = ShuffleSplit(1, test_size=0.5, random_state=0)
needs_sound_splits_on_gaps = pytest.mark.skipif(
    Version(sklearn.__version__) < Version("1.8"),
    reason="scikit-learn's trees then put some rows on the wrong side of a split with gaps",
)
with_and_without_gaps = pytest.mark.parametrize(
    "gaps", [False, pytest.param(True, marks=needs_sound_splits_on_gaps)]
)


def table(seed, n_classes, n_rows=400, n_columns=5, gaps=False):
    """Plain numbers, counts that are mostly zero, and few distinct values."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns))
    signal = X[:, 0] + X[:, 1] * X[:, 2] + 0.5 * X[:, 3] + 0.5 * rng.normal(size=n_rows)
    X[:, 1] = np.maximum(X[:, 1], 0.3)
    X[:, 3] = X[:, 3].round()
    if gaps:
        X[:, :3][rng.random((n_rows, 3)) < 0.1 + 0.2 * (signal > 1)[:, None]] = np.nan
    if n_classes == 0:
        return X, signal
    cuts = np.quantile(signal, np.linspace(0, 1, n_classes + 1)[1:-1] ** 0.6)
    return X, np.searchsorted(cuts, signal)


def predictions(model, X, y, engine, subset=None, cv=FOLDS, **params):
    subset = np.ones(X.shape[1], dtype=bool) if subset is None else subset
    method = "predict_proba" if is_classifier(model) else "predict"
    with Engine(Task(model, X, y, cv=cv, params=params), engine) as used:
        held_out = used.scorer.held_out_predictions(subset, method)
        assert (used.n_refits == 0) == (engine == "fast")
    return held_out


def assert_same_predictions(model, X, y, **options):
    ours, theirs = (predictions(model, X, y, engine, **options) for engine in ("fast", "refit"))
    assert len(np.unique(theirs.predictions)) > 3
    assert_allclose(ours.predictions, theirs.predictions, rtol=1e-12, atol=1e-9)


@pytest.mark.parametrize(
    "params",
    [
        {"min_samples_split": 40, "min_samples_leaf": 4},
        {"max_depth": 3, "min_samples_leaf": 3},
        {"min_samples_leaf": 0.05},
        {"min_samples_split": 0.2, "min_samples_leaf": 5},
        {"min_weight_fraction_leaf": 0.06},
        {"min_impurity_decrease": 0.012, "min_samples_leaf": 8},
    ],
    ids=str,
)
@with_and_without_gaps
@pytest.mark.parametrize(
    ("n_classes", "criterion"),
    [(0, None), (2, "gini"), (2, "entropy"), (4, "gini"), (4, "log_loss")],
)
def test_a_tree_without_ties_is_scikit_learns(params, gaps, n_classes, criterion):
    X, y = table(0, n_classes, gaps=gaps)
    model = DecisionTreeClassifier(criterion=criterion) if n_classes else DecisionTreeRegressor()
    # Uneven weights keep different splits from gaining the same.
    weights = np.random.default_rng(1).uniform(0.5, 2, len(y))
    assert_same_predictions(model.set_params(**params), X, y, sample_weight=weights)


@pytest.mark.parametrize("column", range(4))
@with_and_without_gaps
def test_a_full_tree_on_one_column_is_scikit_learns(column, gaps):
    X, y = table(2, 0, gaps=gaps)
    assert_same_predictions(DecisionTreeRegressor(), X, y, subset=np.arange(5) == column)


@pytest.mark.parametrize("class_weight", ["balanced", {0: 1.0, 1: 2.5, 2: 0.4}])
def test_class_weights_and_rows_without_weight(class_weight):
    X, y = table(3, 3)
    weights = np.random.default_rng(0).uniform(-0.3, 2, len(y)).clip(0)
    model = DecisionTreeClassifier(min_samples_leaf=12, class_weight=class_weight)
    assert_same_predictions(model, X, y, sample_weight=weights)


def test_a_leaf_in_which_two_classes_tie_predicts_the_first():
    X = np.repeat([0.0, 1.0], 4)[:, None]
    y = np.array([1, 0, 1, 0, 1, 1, 1, 0])
    rows = np.arange(8)
    with Engine(Task(DecisionTreeClassifier(), X, y, cv=[(rows, rows)]), "fast") as engine:
        _, found = engine.scorer.held_out_predictions(np.ones(1, dtype=bool), "predict")
    assert_array_equal(found, DecisionTreeClassifier().fit(X, y).predict(X))


@pytest.mark.parametrize("max_features", ["sqrt", "log2", 0.3, None])
def test_a_node_draws_as_many_columns_as_scikit_learns(max_features):
    sizes = np.array([1, 3, 8, 15, 100])
    model = DecisionTreeRegressor(max_features=max_features)
    expected = [model.fit(np.eye(2, size), [0, 1]).max_features_ for size in sizes]
    assert_array_equal(n_drawn(max_features, sizes), expected)


def test_several_targets():
    X, y = table(4, 0)
    model = DecisionTreeRegressor(min_samples_leaf=10, min_impurity_decrease=0.02)
    assert_same_predictions(model, X, np.column_stack([y, X[:, 4] + 100]))


def test_gaps_that_only_the_test_rows_have_follow_the_most_rows():
    X, y = table(5, 0)
    _, test = next(HOLD_OUT.split(X))
    X[test[::3], 0] = np.nan
    assert_same_predictions(DecisionTreeRegressor(min_samples_leaf=10), X, y, cv=HOLD_OUT)


@pytest.mark.parametrize("form", [sparse.csr_array, np.float32, pd.DataFrame, np.asfortranarray])
def test_any_form_of_table(form):
    X, y = table(6, 0)
    assert_same_predictions(DecisionTreeRegressor(min_samples_leaf=10), form(X), y)


def test_a_forest_without_chance_is_scikit_learns():
    X, y = table(7, 0)
    model = RandomForestRegressor(7, bootstrap=False, min_samples_leaf=10)
    assert_same_predictions(model, X, y)


def test_blocks_of_dummies():
    X, y = table(8, 0)
    frame = pd.DataFrame({"size": X[:, 0], "shop": X[:, 3].clip(-1, 1).astype(str), "z": X[:, 4]})
    encoder = make_column_transformer((OneHotEncoder(), ["shop"]), remainder="passthrough")
    model = make_pipeline(encoder, DecisionTreeRegressor(min_samples_leaf=15))
    fast, refit = (
        WrapperSelector(model, "exhaustive", engine=engine).fit(frame, y)
        for engine in ("fast", "refit")
    )
    assert fast.n_refits_ == 0
    assert_allclose(*(each.cv_results_["mean_test_score"] for each in (fast, refit)), atol=1e-9)


@pytest.mark.parametrize("n_classes", [0, 3])
def test_lists_made_at_each_node_give_the_trees_of_kept_ones(n_classes):
    # Over 64² rows, so that the bits of the places fill several groups of words.
    X, y = table(9, n_classes, n_rows=5_000, gaps=True)
    train = np.ascontiguousarray(X.T, dtype=np.float32)
    columns = trees.Columns(
        train, train[:, ::7] + np.float32(0.01), np.arange(5), np.zeros(5, bool)
    )
    target = trees.Target.of_classes(y) if n_classes else trees.Target.of_numbers(y)
    # Copies of a column are drawn together, so the wide pool's nodes see what the narrow one's do.
    pools = trees.Pools(np.zeros(10, np.int64), np.array([0, 1, 10]), np.array([1, 1]))
    weights = np.random.default_rng(0).poisson(size=(1, len(y))).astype(float)
    grown = trees.grow(
        columns,
        trees.Orders.of(train),
        target,
        trees.Rules(len(y), 2, 1),
        pools,
        weights,
        np.zeros(1, np.uint64),
        np.empty((0, 0)),
    )
    assert len(np.unique(grown.leaves)) > 200
    assert_array_equal(*grown.sums)


@pytest.mark.parametrize(
    ("model", "n_classes", "options"),
    [
        (RandomForestClassifier(), 2, {}),
        (RandomForestClassifier(), 4, {"gaps": True}),
        (RandomForestClassifier(max_features=2), 2, {"n_columns": 30}),
        (RandomForestClassifier(criterion="entropy", max_features="log2"), 3, {}),
        (RandomForestClassifier(class_weight="balanced", min_samples_leaf=5), 2, {}),
        (RandomForestClassifier(class_weight="balanced_subsample", max_depth=3), 3, {}),
        (RandomForestRegressor(), 0, {}),
        (RandomForestRegressor(max_features=0.4, max_samples=0.3), 0, {"is_weighted": True}),
        (RandomForestRegressor(max_samples=30), 0, {}),
        (ExtraTreesClassifier(), 3, {"gaps": True}),
        (ExtraTreesClassifier(criterion="entropy", min_samples_leaf=4), 2, {"is_weighted": True}),
        (ExtraTreesRegressor(bootstrap=True, max_depth=4), 0, {}),
        (ExtraTreeRegressor(max_depth=5), 0, {}),
        (DecisionTreeClassifier(), 2, {}),
        (DecisionTreeRegressor(splitter="random", max_features=2), 0, {}),
    ],
    ids=str,
)
@pytest.mark.exhaustive
def test_predictions_and_errors_are_spread_as_scikit_learns_over_seeds(model, n_classes, options):
    options = dict(options)
    is_weighted = options.pop("is_weighted", False)
    X, y = table(10, n_classes, n_rows=300, **options)
    params = {"sample_weight": 1 + 3.0 * (X[:, 4] > 0)} if is_weighted else {}
    n_seeds = 25
    if hasattr(model, "n_estimators"):
        model.set_params(n_estimators=10)
    truth = y[next(HOLD_OUT.split(X))[1], None]
    truth = truth == np.arange(n_classes) if n_classes else truth

    def over_seeds(engine):
        seeded = (clone(model).set_params(random_state=seed) for seed in range(n_seeds))
        found = [predictions(each, X, y, engine, cv=HOLD_OUT, **params)[1] for each in seeded]
        return np.reshape(found, (n_seeds, *truth.shape))

    def z_scores(ours, theirs):
        variance = (ours.var(axis=0, ddof=1) + theirs.var(axis=0, ddof=1)) / n_seeds
        return (ours.mean(axis=0) - theirs.mean(axis=0)) / np.sqrt(variance + 1e-12)

    ours, theirs = over_seeds("fast"), over_seeds("refit")
    errors = [((each - truth) ** 2).mean(axis=(1, 2)) for each in (ours, theirs)]
    assert abs(z_scores(*errors)) < 3.5
    # Each row's mean prediction agrees too, which one wrong rule would break.
    assert (z_scores(ours, theirs) ** 2).mean() < 1.8
    assert 0.75 < ours.var(axis=0).mean() / theirs.var(axis=0).mean() < 1.33


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_on_the_training_rows_importances_are_scikit_learns(n_classes):
    X, y = table(0, n_classes)
    model = (DecisionTreeClassifier if n_classes else DecisionTreeRegressor)(max_depth=3)
    rows = np.arange(len(y))
    with Engine(Task(model, X, y, cv=[(rows, rows)]), "fast") as engine:
        found = engine.scorer.importances(np.ones(5, dtype=bool))
    assert_allclose(found / found.sum(), model.fit(X, y).feature_importances_, atol=1e-12)


def test_a_score_depends_on_the_subset_alone():
    X, y = table(11, 3, n_columns=8)
    task = Task(RandomForestClassifier(12), X, y, scoring="neg_log_loss", random_state=0)
    step = Step(np.arange(8) % 4 == 1, Blocks.of_one(np.array([7, 0, 3])), adding=True)
    with threadpool_limits(2), Engine(task, "fast") as engine:
        together = engine.scorer.score(step).by_fold
    with threadpool_limits(1), Engine(task, "fast") as engine:
        apart = [engine.scorer.score(mask[None]).by_fold[0] for mask in np.asarray(step)]
    assert_array_equal(together, apart)


def test_shared_draws_make_differences_less_noisy():
    X, y = table(12, 0, n_columns=8)
    subsets = np.array([np.isin(np.arange(8), [0, 1, 2, 3, 6, extra]) for extra in (4, 7)])

    def spread(engine):
        differences = []
        for seed in range(30):
            model = RandomForestRegressor(5, max_features=2, random_state=seed)
            with Engine(Task(model, X, y, cv=HOLD_OUT), engine) as used:
                differences.append(np.diff(used.scorer.score(subsets).values))
        return np.std(differences)

    assert spread("fast") < spread("refit")


def test_auto_refits_and_recommends_the_fast_engine():
    selector = ForwardSelector(RandomForestClassifier(3), n_features_to_select=1).fit(*table(0, 2))
    assert selector.engine_ == "refit"
    assert "Use engine='fast'" in selector.engine_reason_
    selector.set_params(engine="fast").fit(*table(0, 2))
    assert (selector.engine_, selector.n_refits_) == ("fast", 0)
    assert "in distribution" in selector.engine_reason_


@pytest.mark.parametrize("engine", ["auto", "fast"])
@pytest.mark.parametrize(
    "params", [{"ccp_alpha": 0.01}, {"max_leaf_nodes": 4}, {"criterion": "absolute_error"}], ids=str
)
def test_a_parameter_that_is_not_understood_is_named(engine, params):
    model = DecisionTreeRegressor(**params)
    selector = ForwardSelector(model, n_features_to_select=1, engine=engine).fit(*table(0, 0))
    assert selector.engine_ == "refit"
    assert "{}={!r}".format(*next(iter(params.items()))) in selector.engine_reason_


@pytest.mark.parametrize(
    "params", [{"max_depth": 0}, {"min_samples_leaf": 1.0}, {"max_samples": 9, "bootstrap": False}]
)
def test_an_illegal_parameter_raises_the_estimators_error(params):
    with pytest.raises(ValueError, match=next(iter(params))[:10]):
        ForwardSelector(RandomForestRegressor(2, **params), engine="fast").fit(*table(0, 0))


@pytest.mark.filterwarnings("ignore:overflow encountered", "ignore:invalid value encountered")
def test_a_value_beyond_float32_fails_as_in_a_refit():
    X, y = table(0, 0)
    X[3, 0] = 1e300
    selector = ForwardSelector(DecisionTreeRegressor(), n_features_to_select=1, engine="fast")
    with pytest.warns(FitFailedWarning, match="1 of 5 subsets"):
        selector.fit(X, y)


def test_a_checkpoint_keeps_the_two_kinds_of_score_apart(tmp_path):
    X, y = table(0, 2)
    path = tmp_path / "scores"
    selector = ForwardSelector(RandomForestClassifier(3), n_features_to_select=1, random_state=0)

    def scores(**params):
        return clone(selector).set_params(**params).fit(X, y).cv_results_["mean_test_score"]

    expected = {engine: scores(engine=engine) for engine in ("fast", "refit")}
    assert (expected["fast"] != expected["refit"]).any()
    for engine in ("refit", "fast", "refit", "fast"):
        assert_array_equal(scores(engine=engine, checkpoint=path), expected[engine])


@pytest.mark.parametrize("engine", ["fast", "refit"])
@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame])
def test_a_large_table_is_not_copied_for_each_fold(monkeypatch, engine, form):
    X, y = table(0, 0, n_rows=5_000, n_columns=300)
    X = form(X)
    task = Task(DecisionTreeRegressor(max_depth=2), X, y, random_state=0)

    def scores():
        with Engine(task, engine) as used:
            return used.scorer.score(np.eye(3, 300, dtype=bool)).by_fold

    expected = scores()
    monkeypatch.setattr(folds, "_MIN_CACHE_BYTES", 2**20)
    tracemalloc.start()
    found = scores()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert_array_equal(found, expected)
    assert peak < 8 * X.size
