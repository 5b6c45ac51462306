"""Budgets, the cache, interruption and awkward objectives, for every optimizer."""

import time

import numpy as np
import pytest

from skunsup.optimize import (
    MIMIC,
    BitStrings,
    Box,
    GeneticAlgorithm,
    Integers,
    Permutations,
    Subsets,
    _cache,
    _driver,
    maximize,
    minimize,
)

STOCHASTIC = ["hill_climbing", "annealing", "tabu", "genetic", "mimic"]
BOX = Box([0, 0, 0], 1)
PAIRS = [
    *((name, space) for name in STOCHASTIC for space in (BitStrings(6), Permutations(5), BOX)),
    *((name, Subsets(8)) for name in ["forward", "backward", "exhaustive"]),
    ("newton", BOX),
]
every_search = pytest.mark.parametrize(("optimizer", "space"), PAIRS, ids=str)


def weighted(x):
    return float(x @ np.cos(np.arange(len(x))))


def recording(function):
    def objective(x):
        seen.append(tuple(x.tolist()))
        return function(x)

    seen = []
    return objective, seen


@every_search
def test_one_call_a_point_and_a_true_history(optimizer, space):
    objective, seen = recording(weighted)
    result = minimize(objective, space, optimizer, max_evaluations=500, random_state=0)
    assert result.nfev == len(seen) == len(set(seen)) <= 500
    values = [weighted(np.array(x)) for x in seen]
    np.testing.assert_array_equal(result.history, np.minimum.accumulate(values))
    assert result.fun == weighted(result.x) == min(values)


@every_search
def test_a_flat_objective_ends(optimizer, space):
    assert maximize(lambda x: 7, space, optimizer, random_state=0).fun == 7


@every_search
@pytest.mark.parametrize("odd", [np.nan, -np.inf])
def test_nan_ranks_last(optimizer, space, odd):
    result = maximize(lambda x: odd if x[1] > 0.8 else x.sum(), space, optimizer, random_state=0)
    assert result.x[1] <= 0.8
    assert result.fun == result.x.sum()


@every_search
def test_infinity_wins(optimizer, space):
    result = maximize(lambda x: np.inf if x[1] > 0.5 else x[1], space, optimizer, random_state=0)
    assert result.fun == np.inf


@every_search
def test_nothing_but_nan_is_an_error(optimizer, space):
    with pytest.raises(ValueError, match="NaN at all"):
        maximize(lambda x: np.nan, space, optimizer, max_evaluations=300)


@every_search
@pytest.mark.parametrize("vectorized", [False, True])
@pytest.mark.sweep
def test_an_objective_may_change_its_argument(optimizer, space, vectorized):
    def vandal(x):
        value = [weighted(row) for row in x] if vectorized else weighted(x)
        x[:] = 0
        return value

    options = {"max_evaluations": 300, "random_state": 0}
    result = maximize(vandal, space, optimizer, vectorized=vectorized, **options)
    expected = maximize(weighted, space, optimizer, **options)
    np.testing.assert_array_equal(result.history, expected.history)
    np.testing.assert_array_equal(result.x, expected.x)


@pytest.mark.parametrize("optimizer", STOCHASTIC)
@pytest.mark.parametrize(
    "space", [Integers(2, 1), Permutations(1), Subsets(3, 3), Box([2, 2], 2)], ids=repr
)
def test_a_space_of_one_point(optimizer, space):
    assert maximize(sum, space, optimizer).nfev == 1


@pytest.mark.parametrize("optimizer", [*STOCHASTIC, MIMIC(population_size=500)])
@pytest.mark.parametrize("budget", [1, 2, 9])
@pytest.mark.parametrize("space", [BitStrings(50), BOX, Permutations(9)], ids=repr)
def test_a_budget_below_the_population(optimizer, budget, space):
    assert (
        maximize(weighted, space, optimizer, max_evaluations=budget, random_state=0).nfev == budget
    )


@pytest.mark.parametrize(
    ("objective", "vectorized", "message"),
    [
        (lambda x: x, False, "one number for a point"),
        (lambda x: x.sum(), True, "one value for each row"),
        (lambda x: None, False, "real numbers"),
        (lambda x: "3", False, "real numbers"),
        (lambda x: 1j, False, "real numbers"),
    ],
)
def test_a_wrong_answer_is_named(objective, vectorized, message):
    with pytest.raises((TypeError, ValueError), match=message):
        maximize(objective, BitStrings(4), vectorized=vectorized)


@pytest.mark.parametrize("error", [KeyboardInterrupt, ZeroDivisionError])
def test_an_exception_carries_the_best_point(error):
    def fragile(x):
        if len(seen) == 30:
            raise error
        return weighted(x)

    objective, seen = recording(fragile)
    with pytest.raises(error) as caught:
        maximize(objective, BOX, random_state=0)
    assert caught.value.result.fun == max(weighted(np.array(x)) for x in seen[:29])


@pytest.mark.parametrize(("optimizer", "space"), [p for p in PAIRS if "ward" not in p[0]], ids=str)
def test_known_points_come_first(optimizer, space):
    known = space.sample(2, np.random.default_rng(5))
    objective, seen = recording(weighted)
    maximize(objective, space, optimizer, initial_points=known.tolist(), max_evaluations=300)
    np.testing.assert_array_equal(seen[:2], known)


@pytest.mark.parametrize("points", [[0, 1], [0, 1, 1], [0.5, 1, 2], "abc"])
def test_illegal_known_points_are_refused(points):
    with pytest.raises(ValueError, match="initial_points"):
        maximize(sum, Permutations(3), initial_points=points)


def test_target_callback_and_time_stop_a_search(monkeypatch):
    result = maximize(sum, BitStrings(40), target=30, random_state=0)
    assert result.history[-2] < 30 <= result.history[-1]
    assert maximize(sum, BitStrings(40), callback=lambda so_far: so_far.nit == 3).nit == 3
    objective, seen = recording(sum)
    monkeypatch.setattr(time, "monotonic", lambda: len(seen))
    assert maximize(objective, BOX, max_time=25).nfev == 25


@pytest.mark.parametrize("vectorized", [False, True])
def test_workers_change_nothing(vectorized):
    options = {"max_evaluations": 60, "vectorized": vectorized, "random_state": 0}
    alone, shared = (
        maximize(lambda x: x.sum(axis=-1), BOX, n_jobs=n_jobs, **options) for n_jobs in (1, 2)
    )
    np.testing.assert_array_equal(alone.history, shared.history)


def test_the_cache_is_bounded(monkeypatch):
    monkeypatch.setattr(_cache, "MAX_POINTS", 100)
    run = GeneticAlgorithm(population_size=20).start(BOX, 0)
    driver = _driver.Driver(lambda points: (values for values in [points.sum(axis=1)]), BOX)
    driver.drive(run, 5_000)
    assert driver.n_evaluations == 5_000
    assert driver._cache.n_entries <= 100


def test_ask_and_tell():
    run = GeneticAlgorithm().start(BitStrings(20), 0, max_evaluations=400)
    with pytest.raises(RuntimeError, match="call ask"):
        run.tell([1])
    np.testing.assert_array_equal(run.ask(), run.ask())
    with pytest.raises(ValueError, match="Expected 20 values"):
        run.tell([1])
    while (values := run.ask().sum(axis=1)).max() < 20:
        run.tell(values)
        assert run.n_evaluations < 1_000


def test_a_masked_value_ranks_last():
    result = maximize(lambda x: np.ma.masked if x[0] else -1 - x.sum(), BitStrings(3), "exhaustive")
    assert (result.x.tolist(), result.fun) == ([0, 0, 0], -1)
