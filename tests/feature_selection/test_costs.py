"""Selection under a cost, against scoring every subset."""

import itertools
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import cross_val_score

from skunsup.feature_selection import (
    AutoSelector,
    BackwardSelector,
    ForwardSelector,
    GeneticSelector,
    MIMICSelector,
    WrapperSelector,
    _wrapper,
)
from skunsup.optimize import AffordableSubsets, BackwardSearch, ForwardSearch

R = np.random.default_rng
X = pd.DataFrame(R(0).normal(size=(300, 7)), columns=list("abcdefg"))
Y = X @ [3, 2.5, 2.4, 1, 0.6, 0, 0] + R(1).normal(size=300)
COSTS = np.array([10, 5, 4, 2, 0, 0.1, 7])
SEARCHES = ["forward", "backward", "exhaustive", "hill_climbing", "annealing", "tabu", "genetic"]
SEARCHES += ["mimic", ForwardSearch(floating=True), BackwardSearch(floating=True)]


@pytest.fixture(scope="module")
def every_subset():
    subsets = [s for k in range(1, 8) for s in itertools.combinations(range(7), k)]
    scores = [cross_val_score(LinearRegression(), X.values[:, s], Y).mean() for s in subsets]
    costs = [round(COSTS[list(subset)].sum(), 9) for subset in subsets]
    return pd.DataFrame({"features": subsets, "score": scores, "cost": costs})


def wrapper(optimizer="forward", **options):
    options = {"feature_costs": COSTS, "random_state": 0} | options
    return WrapperSelector(LinearRegression(), optimizer, **options)


def all_masks(n):
    return np.array([*itertools.product([False, True], repeat=n)])


@pytest.mark.parametrize("seed", range(12))
def test_the_space_is_exactly_the_affordable_subsets(seed):
    rng = R(seed)
    costs, low = rng.integers(9, size=8).astype(float), int(rng.integers(4))
    limit = np.sort(costs)[:low].sum() + rng.integers(9)
    space = AffordableSubsets(costs, limit, low, low + int(rng.integers(5)))
    masks = all_masks(8)
    sizes = masks.sum(axis=1)
    legal = masks[(masks @ costs <= limit) & (sizes >= low) & (sizes <= space.max_size)]
    listed = np.concatenate([*space.enumerate()])
    assert sorted(listed.tolist()) == sorted(legal.tolist())
    assert space.size == len(legal) == space.contains(masks).sum()
    first, second = space.sample(60, rng), space.sample(60, rng)
    for points in [
        first,
        space.mutate(first, rng),
        space.crossover(first, second, rng),
        space.repair(masks, rng),
        *space.neighbors(first[0], rng, 6),
    ]:
        assert space.contains(points).all()
    for adding, point in itertools.product([True, False], masks[rng.choice(256, 20)]):
        if adding and point.sum() >= space.max_size:
            continue
        flipped = (point ^ np.eye(8, dtype=bool))[:, None]
        leads_to = (flipped <= legal if adding else flipped >= legal).all(axis=2).any(axis=1)
        np.testing.assert_array_equal(space.can_flip(point, adding), leads_to & (point != adding))


@pytest.mark.parametrize("optimizer", SEARCHES, ids=str)
@pytest.mark.parametrize(("size", "max_cost"), [((1, 7), 10), (2, 10), (3, 6.1), ((2, 4), 16)])
def test_each_search_finds_the_best_that_can_be_afforded(optimizer, size, max_cost, every_subset):
    # The best single column uses up a limit of 10, where two others do better.
    selector = wrapper(optimizer, n_features_to_select=size, max_cost=max_cost).fit(X, Y)
    sizes = every_subset.features.map(len).between(*np.broadcast_to(size, 2))
    best = every_subset[sizes & (every_subset.cost <= max_cost)].score.max()
    assert selector.cost_ == pytest.approx(COSTS[selector.support_].sum())
    assert selector.cost_ <= max_cost
    is_greedy = "ward" in str(optimizer)
    assert selector.best_score_ == pytest.approx(best, abs=0.01 if is_greedy else 1e-9)
    assert all(best["cost"] <= max_cost for best in selector.best_by_size_.values())


@pytest.mark.parametrize("is_thinned", [False, True])
def test_an_exhaustive_search_gives_the_true_front(is_thinned, every_subset, monkeypatch):
    if is_thinned:
        monkeypatch.setattr(_wrapper.history, "_MAX_LISTED_ROWS", 0)
        monkeypatch.setattr(_wrapper.history, "_KEPT_PER_SIZE", 1)
    selector = wrapper("exhaustive").fit(X, Y)
    front = {
        row.cost: row.features
        for row in every_subset.itertuples()
        if row.score == every_subset[every_subset.cost <= row.cost].score.max()
    }
    assert {cost: best["features"] for cost, best in selector.best_by_cost_.items()} == front
    assert list(selector.best_by_cost_) == sorted(front)
    results = pd.DataFrame(selector.cv_results_).merge(every_subset, on="features")
    assert (len(results) < 127) == is_thinned
    assert results.cost_x.tolist() == results.cost_y.tolist()


@pytest.mark.parametrize(
    "kind", [ForwardSelector, BackwardSelector, GeneticSelector, MIMICSelector]
)
def test_auto_takes_the_cheap_stand_in(kind):
    table = X.assign(cheap=X.a + R(2).normal(size=300) / 15)[["a", "b", "c", "cheap"]]
    selector = kind(Ridge(), random_state=0).set_params(feature_costs=[50, 1, 1, 2])
    assert clone(selector).fit(table, Y).get_feature_names_out().tolist() == ["b", "c", "cheap"]
    assert "that cost 4" in selector.fit(table, Y)._repr_html_()
    assert not hasattr(selector.set_params(feature_costs=None).fit(table, Y), "cost_")


@pytest.mark.parametrize("optimizer", ["forward", "backward", "genetic", "exhaustive"])
@pytest.mark.parametrize(
    "options",
    [
        {"n_features_to_select": "nested"},
        {"shortlist": 2},
        {"step": 3},
        {"racing": True, "engine": "refit"},
        {"max_evaluations": 1},
        {"max_evaluations": 9, "n_features_to_select": 3},
        {"max_time": 1e-6},
        {"scoring": "bic"},
        {"fixed_features": ["d"], "feature_groups": [["e", "g"]]},
    ],
    ids=str,
)
def test_the_limit_holds_under_every_option(optimizer, options):
    is_refused = {"exhaustive": {"shortlist", "step", "max_evaluations"}, "genetic": {"step"}}
    if is_refused.get(optimizer, set()) & options.keys():
        pytest.skip("The search does not take the option.")
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        selector = wrapper(optimizer, max_cost=11, **options).fit(X, Y)
    assert 0 <= selector.cost_ == COSTS[selector.support_].sum() <= 11
    assert selector.support_.any()


def test_every_way_to_give_costs_is_read_alike():
    singles = {"a": 10, "d": 2, "e": 0, "f": 0.1, 6: 7}
    for groups, costs in [
        ([["b", "c"]], COSTS.tolist()),
        ([["b", "c"]], pd.Series(COSTS, X.columns)[::-1]),
        ([["b", "c"]], singles | {("c", "b"): 9}),
        ({"panel": ["b", "c"]}, singles | {"panel": 9, "dropped before": 1}),
    ]:
        selector = wrapper(feature_groups=groups, feature_costs=costs, max_cost=9).fit(X, Y)
        assert selector.support_[:4].tolist() == [False, True, True, False]
        assert selector.cost_ == 9


def test_auto_selector_refuses_a_method_whose_limit_it_would_not_keep():
    with pytest.raises(ValueError, match="max_cost"):
        AutoSelector(LinearRegression(), methods=[wrapper(max_cost=5)]).fit(X, Y)


def test_sums_that_are_equal_on_paper_are_affordable():
    costs = [0.1, 0.2, 1, 1, 1, 1, 1]
    selector = wrapper(feature_costs=costs, max_cost=0.3).fit(X, Y)
    assert (selector.get_feature_names_out().tolist(), selector.cost_) == (["a", "b"], 0.3)


def test_another_cost_needs_no_new_search():
    selector = pickle.loads(pickle.dumps(wrapper("exhaustive", refit=True).fit(X, Y)))
    cheaper = selector.with_cost(6, X, Y)
    expected = wrapper("exhaustive", n_features_to_select=(1, 7), max_cost=6).fit(X, Y)
    assert cheaper.support_.tolist() == expected.support_.tolist()
    assert clone(cheaper).fit(X, Y).support_.tolist() == cheaper.support_.tolist()
    assert cheaper.estimator_.n_features_in_ == expected.support_.sum()
    assert cheaper.with_size(1).get_feature_names_out().tolist() == ["b"]
    assert selector.with_size(1).get_feature_names_out().tolist() == ["a"]
    with pytest.raises(ValueError, match="cheapest costs 1"):
        wrapper(feature_costs=COSTS + 1).fit(X, Y).with_cost(0.5)
    with pytest.raises(ValueError, match="feature_costs"):
        wrapper(feature_costs=None).fit(X, Y).with_cost(5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"feature_costs": None, "max_cost": 3}, "max_cost needs feature_costs"),
        ({"feature_costs": [1, 2]}, "each of the 7 columns"),
        ({"feature_costs": -COSTS}, "cost of 'a'"),
        ({"feature_costs": COSTS * np.nan}, "cost of 'a'"),
        ({"feature_costs": {"a": 1}}, "no cost for 'b', 'c'"),
        ({"feature_costs": {9: 1}}, "9, which is not a column"),
        ({"feature_costs": pd.Series(COSTS)[::-1]}, "labels or positions"),
        ({"feature_costs": pd.Series([*COSTS, 0], [*X, "a"])}, "two costs"),
        ({"feature_costs": {"a": 1, 0: 1}}, "two costs"),
        ({"feature_costs": {("a", "b"): 1}}, "one of the feature_groups"),
        ({"max_cost": -1}, "max_cost must be"),
        ({"max_cost": 5, "n_features_to_select": 4}, "cheapest of size 4 costs 6.1"),
        ({"max_cost": 5, "fixed_features": ["a"]}, "with the fixed_features, costs 10"),
    ],
)
def test_wrong_costs_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        wrapper(**options).fit(X, Y)
